//! Guarding only some paths, and several flows in one session.

use skep_guard::{Guard, Settings};

use crate::{Client, named_model};

const LOGIN: &str = "<flow><skep:pass path='/**' method='*'/>
    <view-state id='out'><transition on='in' to='in'>
      <skep:request method='POST' path='/login'/><skep:response status='200'/></transition></view-state>
    <view-state id='in'><transition on='work'>
      <skep:request method='*' path='/admin/**'/><skep:response status='2xx'/></transition></view-state></flow>";

/// Two steps, at `PREFIX/ask` and `PREFIX/do`.
fn two_steps(prefix: &str) -> String {
    format!(
        "<flow><view-state id='a'><transition on='ask' to='b'>
          <skep:request method='POST' path='{prefix}/ask'/><skep:response status='200'/></transition></view-state>
        <view-state id='b'><transition on='do' to='c'>
          <skep:request method='POST' path='{prefix}/do'/><skep:response status='200'/></transition></view-state>
        <end-state id='c'/></flow>"
    )
}

fn guard(flows: &[(&str, &str)]) -> skep_flow::Result<Guard> {
    let models = flows.iter().map(|(id, flow)| named_model(id, flow));
    Guard::with_flows(models.collect(), Settings::default())
}

#[tokio::test]
async fn the_rest_passes_and_leaves_the_position_alone() {
    let flow = two_steps("/shop").replace("<flow>", "<flow><skep:pass path='/**' method='*'/>");
    let mut client = Client::new(&flow);
    client.run(&["+ PUT /other", "not-yet POST /shop/do", "+ POST /shop/ask"]).await;
    client
        .run(&["+ GET /", "+ DELETE /shop/x", "+ GET /wiki/a%2Fb%3F", "+ GET /wiki/x/Inc."])
        .await;
    for disguised in [
        "/SHOP/do",
        "/shop/do/",
        "/shop/do;x",
        "/shop/.%2Fdo",
        "/shop%2Fdo",
        "/Shop/%2564o",
        "/wiki/..%2Fshop/do",
        "/wiki/%252e%252e/shop/do",
        "/wiki/.%09./shop/do",
        "/wiki/%u002e%u002e/shop/do",
    ] {
        client.run(&[&format!("- POST {disguised}")]).await;
    }
    client.run(&["not-in-flow GET /shop/do", "+ POST /shop/do"]).await;
}

#[tokio::test]
async fn passing_what_is_beneath_a_path_does_not_pass_the_path() {
    let beneath = "<skep:pass path='/*/do/**' method='*'/>";
    for step in ["/*/do", "/*/do/"] {
        let flow = two_steps("/*").replace("/*/do", step);
        let one = guard(&[("a", &flow.replace("<flow>", &format!("<flow>{beneath}")))]);
        let other =
            two_steps("/b").replace("/b/do", "/c").replace("<flow>", &format!("<flow>{beneath}"));
        for guard in [one, guard(&[("a", &flow), ("b", &other)])] {
            Client::of(guard.unwrap())
                .run(&["+ POST /x/do/more", "- POST /x/do/", "- POST /x/do/.", "- POST /x/do"])
                .await;
        }
    }
}

#[tokio::test]
async fn each_flow_keeps_its_own_position_and_all_that_have_a_path_must_agree() {
    let (inner, outer) = (two_steps("/admin"), two_steps("/shop"));
    let mut client = Client::of(guard(&[("login", LOGIN), ("a", &inner), ("b", &outer)]).unwrap());
    client.run(&["- GET /admin", "- GET /admin.json"]).await;
    let hidden = format!("unclear POST /shop/ask | {}{{\"_method\": \"PUT\"}}", crate::JSON);
    client.run(&[&hidden, "not-yet POST /admin/ask", "+ POST /shop/ask", "+ POST /login"]).await;
    client.run(&["not-yet POST /admin/do", "+ POST /admin/ask", "+ PUT /admin/x", "+ GET /"]).await;
    client.run(&["not-in-flow POST /admin/DO", "+ POST /shop/do", "+ POST /admin/do"]).await;
    client.run(&["already-done POST /admin/do", "+ POST /admin/ask", "+ POST /admin/do"]).await;

    Client::new(&inner).run(&["+ POST /admin/ask"]).await;
    let twins = guard(&[("a", &inner), ("a", &outer)]).err().unwrap();
    assert!(twins.to_string().contains("a second flow has the id `a`"));
}

#[tokio::test]
async fn a_reload_ends_only_the_positions_in_a_flow_that_has_changed() {
    let (a, b) = (two_steps("/a"), two_steps("/b"));
    let mut client = Client::of(guard(&[("a", &a), ("b", &b)]).unwrap());
    client.run(&["+ POST /a/ask", "+ POST /b/ask"]).await;
    let same = a.replace("<flow>", "<flow>\n<!-- moved -->\n<skep:pass path='/new'/>");
    let changed = b.replace("status='200'", "status='2xx'");
    client.guard.reload(vec![named_model("b", &changed), named_model("a", &same)]).unwrap();
    assert!(
        client.guard.reload(vec![named_model("a", "<flow><view-state id='a'/></flow>")]).is_err()
    );
    client.run(&["+ GET /new", "+ POST /a/do", "expired POST /b/do"]).await;
    client.run(&["+ POST /b/ask", "+ POST /b/do"]).await;
}
