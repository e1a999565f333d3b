//! A request that the application might read differently from the guard does not reach it.

use skep_guard::Settings;

use crate::Client;

const CART: &str = "<flow><skep:pass path='/**'/>
    <view-state id='cart'><skep:page path='/cart'/>
      <transition on='add' to='cart'><skep:request method='POST' path='/cart' params='do_it=add'/></transition>
    </view-state>
    <view-state id='till'><skep:page path='/pay'/>
      <transition on='pay' to='cart'><skep:request method='GET POST' path='/cart' params='do_it=pay'/></transition>
    </view-state></flow>";

/// Each is refused, and each gets through a guard that only reports.
async fn assert_refused(requests: &[&str]) {
    for request in requests {
        assert!(!Client::new(CART).send(request).await, "{request}");
        let reporting = Settings { report_only: true, ..Settings::default() };
        assert!(Client::with(CART, reporting).send(request).await, "{request}");
    }
}

fn form(body: &str) -> String {
    format!("POST /cart | content-type: application/x-www-form-urlencoded; charset=UTF-8\n\n{body}")
}

fn multipart(dispositions: &[(&str, &str)]) -> String {
    let part = |(names, value): &(&str, &str)| {
        format!("--B\r\nContent-Disposition: form-data; {names}\r\n\r\n{value}\r\n")
    };
    let parts = String::from_iter(dispositions.iter().map(part));
    format!("POST /cart | content-type: multipart/form-data; boundary=B\n\n{parts}--B--\r\n")
}

#[tokio::test]
async fn plain_requests_pass() {
    let upload = multipart(&[
        (r#"name="none"; filename="""#, ""),
        (r#"name="photo"; filename="é.png""#, "…"),
        (r#"name="do_it""#, "add"),
    ]);
    let requests = [
        "GET /",
        "HEAD /a/b%20c.css?x=1",
        "GET /payment",
        "GET /c%61rt?page=2",
        "POST /cart?do_it=add",
    ];
    for request in
        requests.into_iter().chain([&*form("n=1;2&do_it=%61dd"), &upload, "GET /cart;jsessionid=1"])
    {
        assert!(Client::new(CART).send(request).await, "{request}");
    }
}

#[tokio::test]
async fn a_path_cannot_be_disguised() {
    let paths = "/pay /p%61y /PAY /pay/ /pay/x /pay.json //pay /x/../pay /x/%2e%2e/pay /x%2f..%2fpay /./pay \
        /x\\..\\pay /pay;x /pay%00 /pay%20 /%2570ay /pay%3f /%c0%af /pay;jsessionid=1 http://other.test/pay";
    for path in paths.split(' ') {
        assert_refused(&[&format!("GET {path}")]).await;
    }
    assert_refused(&[
        "POST /static/x",
        "GET /x | x-original-url: /pay",
        "GET /x | x_rewrite_url: /pay",
    ])
    .await;
}

#[tokio::test]
async fn an_event_cannot_be_disguised() {
    for hidden in [
        "do_it=pay",
        "do.it=pay",
        "DO_IT=pay",
        "+do_it=pay",
        "do_it[]=pay",
        "do%5Fit=pay",
        "x=1;do_it=pay",
    ] {
        assert_refused(&[&format!("GET /cart?{hidden}"), &form(&format!("do_it=add&{hidden}"))])
            .await;
    }
    assert_refused(&[
        &form("do_it=pay").replace("/cart", "/cart?do_it=add"),
        &form("do_it=pay").replace("POST", "GET"),
        &form("do_it=add&_method=DELETE"),
        &form(r#"{"do_it": "pay", "x": "&do_it=add&"}"#),
        &form("do_it=add").replace("UTF-8", "utf-16"),
        &form("do_it=add").replace(" | ", " | content-encoding: gzip | "),
        "POST /cart?do_it=add | content-type: application/json\n\n{\"do_it\": \"pay\"}",
        "POST /cart?do_it=add | x-http-method-override: PUT",
        "GET /cart | upgrade: websocket",
        &multipart(&[(r#"name="do_it""#, "add"), (r#"name="do_it""#, "pay")]),
        &multipart(&[(r#"name="do_it""#, "add"), (r#"name="x"; name="do_it""#, "pay")]),
        &form(&("x=1&".repeat(1000) + "do_it=add")),
        &multipart(&[
            (r#"name="do_it""#, "add"),
            (r#"name="x""#, "1\n--B\nContent-Disposition: form-data; name=do_it\n\npay"),
        ]),
        &multipart(&[(r#"name="do_it""#, "add")]).replace("boundary=B", "boundary=B; boundary=C"),
        &form(&format!("do_it=add&x={}", "y".repeat(Settings::default().max_body))),
    ])
    .await;
}
