//! Values that one step binds and a later one must repeat, and outcomes in JSON.

use skep_guard::Settings;

use crate::{Client, FORM, JSON};

/// `ASK` and `CONFIRM` are the attributes of the two requests.
fn deletion(ask: &str, confirm: &str) -> Client {
    Client::new(&format!(
        "<flow><view-state id='list'/>
        <view-state id='sure'><transition on='yes' to='list'>
          <skep:request method='DELETE' {confirm}/><skep:response status='200'/></transition></view-state>
        <global-transitions><transition on='ask' to='sure'>
          <skep:request method='POST' {ask} bind='id'/><skep:response status='200'/></transition>
        </global-transitions></flow>"
    ))
}

#[tokio::test]
async fn confirming_one_item_does_not_allow_deleting_another() {
    let mut client = deletion("path='/item/{id}/ask'", "path='/item/{id}'");
    client.run(&["not-yet DELETE /item/1", "+ POST /item/1/ask"]).await;
    for other in ["2", "01", "1.json", "%2531"] {
        client.run(&[&format!("- DELETE /item/{other}")]).await;
    }
    client.run(&["+ POST /item/2/ask | reply: 404", "other-value DELETE /item/2"]).await;
    client.run(&["+ POST /item/2/ask", "other-value DELETE /item/1", "+ DELETE /item/%32"]).await;

    let mut careless = deletion("path='/item/{id}/ask'", "path='/item/*'");
    careless.run(&["+ POST /item/1/ask", "+ DELETE /item/2"]).await;
}

#[tokio::test]
async fn a_value_may_move_between_a_parameter_and_a_json_field() {
    let mut client = deletion("path='/ask' params='n={id}'", "path='/do' json='item.id={id}'");
    let long = "9".repeat(400);
    client.run(&[&format!("+ POST /ask | {FORM}n={long}1")]).await;
    let delete = |id: &str| format!("DELETE /do | {JSON}{{\"item\": {{\"id\": {id}}}}}");
    client.run(&[&format!("other-value {}", delete(&format!("{long}2")))]).await;
    client.run(&[&format!("+ {}", delete(&format!("{long}1"))), "+ POST /ask?n=1"]).await;
    for unclear in [
        delete("1, \"id\": 2"),
        delete("1, \"ID\": 2"),
        delete("1}, \"Item\": {\"id\": 2"),
        delete("1") + delete("2").split_once("\n\n").unwrap().1,
        delete("1").replace("/do", "/do?item[id]=2"),
        delete("1").replace("{\"item", "{\"_method\": \"PUT\", \"item"),
        delete("2").replace("application/json", "text/plain"),
        delete("2").replace(JSON, FORM),
    ] {
        client.run(&[&format!("unclear {unclear}")]).await;
    }
    for other in ["2", "1.0", "[1]", "null", "{}", "true"] {
        client.run(&[&format!("- {}", delete(other))]).await;
    }
    client.run(&[&format!("+ {}", delete("\"1\"")), "- POST /ask?n=%E9"]).await;
}

#[tokio::test]
async fn a_list_must_have_the_same_items() {
    let mut client = deletion("path='/ask' params='n={id...}'", "path='/do' json='n={id...}'");
    client.run(&[&format!("unclear POST /ask?n=3 | {FORM}n=1"), "+ POST /ask?n=1&n=2"]).await;
    for (expected, list) in [("-", "[1]"), ("-", "[1,2,3]"), ("-", "[12]"), ("+", "[2,1]")] {
        client.run(&[&format!("{expected} DELETE /do | {JSON}{{\"n\": {list}}}")]).await;
    }
}

#[tokio::test]
async fn a_response_can_bind_what_a_page_then_needs() {
    let flow = |response: &str| {
        format!(
            "<flow><view-state id='cart'><transition on='order' to='placed'>
            <skep:request method='POST' path='/orders'/><skep:response {response} bind='n'/></transition></view-state>
            <view-state id='placed'><skep:page path='/orders/{{n}}'/>
            <transition on='drop'><skep:request method='POST' path='/drop'/><skep:response status='200'/>
              <skep:set property='n' value='false'/></transition></view-state></flow>"
        )
    };
    for (response, reply) in [
        ("location='/orders/{n}'", "reply: 303 | reply-location: /orders/a%20b"),
        ("status='201' location='/o?n={n}'", "reply: 201 | reply-location: /o?n=a+b"),
        ("header='X-Order: {n}'", "reply-x-order: a b"),
        ("json='order.id={n}'", r#"answer: {"order": {"id": "a b"}}"#),
    ] {
        let mut client = Client::new(&flow(response));
        client.run(&["+ POST /orders", "not-yet GET /orders/a%20b"]).await;
        client.run(&[&format!("+ POST /orders | {reply}"), "other-value GET /orders/8"]).await;
        assert!(client.body.contains(r#""page":"/orders/a%20b""#), "{}", client.body);
        client.run(&["+ GET /orders/a%20b", "+ POST /drop", "- GET /orders/a%20b"]).await;
    }
}

const CODE: &str = "<flow><view-state id='code'><transition on='send' to='inside'>
    <skep:request method='POST' path='/code'/><skep:response status='200' json='ok=true'/></transition></view-state>
    <view-state id='inside'><skep:page path='/inside'/></view-state></flow>";

#[tokio::test]
async fn a_wrong_code_does_not_unlock_the_next_step() {
    let mut client = Client::with(CODE, Settings { max_body: 40, ..Settings::default() });
    let too_large = format!(r#"{{"ok": true, "more": "{}"}}"#, "x".repeat(40));
    let wrong =
        [r#"{"ok": false}"#, r#"{"ok": false, "ok": true}"#, r#"{"a": {"ok": true}}"#, "ok=true"];
    for answer in wrong.into_iter().chain([&*too_large]) {
        client.run(&[&format!("+ POST /code | accept-encoding: gzip | answer: {answer}")]).await;
        assert_eq!(client.body, answer);
        client.run(&["not-yet GET /inside"]).await;
    }
    assert_eq!(client.forwarded("accept-encoding").unwrap(), "identity");
    client.run(&[r#"+ POST /code | answer: {"ok": true}"#, "+ GET /inside"]).await;

    let by_status = CODE.replace(" json='ok=true'", "");
    Client::new(&by_status)
        .run(&[r#"+ POST /code | answer: {"ok": false}"#, "+ GET /inside"])
        .await;
}

#[tokio::test]
async fn a_body_that_cannot_be_read_does_not_leave_the_other_outcome_to_win() {
    let wrong = "<transition on='wrong'><skep:request method='POST' path='/code'/>
        <skep:response json='error'/></transition></view-state>";
    let flow = CODE.replace(" json='ok=true'", "").replacen("</view-state>", wrong, 1);
    let mut client = Client::new(&flow);
    client.run(&[r#"+ POST /code | answer: {"error": "wr"#, "- GET /inside"]).await;
    client.run(&[r#"+ POST /code | answer: {"error": null}"#, "+ GET /inside"]).await;
}
