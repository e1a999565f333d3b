//! The guard as a layer, in front of an application that answers as each request tells it to.

mod data;
mod flows;
mod keys;
mod outcomes;
mod paths;
mod refusals;
mod requests;
mod sessions;
mod stored;

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use bytes::Bytes;
use http::{HeaderMap, Request, Response, request};
use http_body_util::{BodyExt, Full};
use skep_flow::model::Model;
use skep_flow::{Options, Project, Registry};
use skep_guard::{Guard, Guarded, Settings};
use tokio::sync::Semaphore;
use tower_layer::Layer;
use tower_service::Service;

const SHOP: &str = include_str!("../../../../examples/shop/shop.xml");

/// Replies with the status in `reply`, with each `reply-NAME` header as `NAME`, and with the
/// body in `answer`.
#[derive(Clone)]
struct Application {
    seen: Arc<Mutex<Vec<request::Parts>>>,
    /// A request with a `wait` header takes a permit from this before it is answered.
    gate: Arc<Semaphore>,
}

impl<B> Service<Request<B>> for Application {
    type Response = Response<Full<Bytes>>;
    type Error = Infallible;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, Infallible>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let (head, gate) = (request.into_parts().0, self.gate.clone());
        let status = head.headers.get("reply").map_or(&b"200"[..], |status| status.as_bytes());
        let mut response = Response::builder().status(status).header("reached", "yes");
        for (name, value) in &head.headers {
            if let Some(name) = name.as_str().strip_prefix("reply-") {
                response = response.header(name, value);
            }
        }
        let body = head.headers.get("answer").map(|body| body.as_bytes().to_vec());
        let waits = head.headers.contains_key("wait");
        self.seen.lock().unwrap().push(head);
        Box::pin(async move {
            if waits {
                gate.acquire().await.unwrap().forget();
            }
            Ok(response.body(body.unwrap_or_default().into()).unwrap())
        })
    }
}

/// Keeps the guard's cookie, as a browser does.
#[derive(Clone)]
struct Client {
    service: Guarded<Application>,
    application: Application,
    guard: Guard,
    cookie: String,
    /// Of the last response.
    last: HeaderMap,
    body: String,
}

fn model(flow: &str) -> Model {
    named_model("f", flow)
}

fn named_model(id: &str, flow: &str) -> Model {
    let mut registry = Registry::default();
    let flow = flow.replacen("<flow>", "<flow xmlns:skep='urn:skep:flow:1'>", 1);
    registry.add_text(&format!("{id}.xml"), &flow).unwrap();
    Project::new(registry, Options::default()).unwrap().into_model().unwrap()
}

impl Client {
    fn new(flow: &str) -> Self {
        Self::with(flow, Settings::default())
    }

    fn with(flow: &str, settings: Settings) -> Self {
        Self::of(Guard::new(model(flow), settings).unwrap())
    }

    fn of(guard: Guard) -> Self {
        let application = Application { seen: Arc::default(), gate: Arc::new(Semaphore::new(0)) };
        let service = guard.layer(application.clone());
        let (cookie, last, body) = Default::default();
        Self { service, application, guard, cookie, last, body }
    }

    /// Takes `METHOD TARGET | NAME: VALUE | …`, with any body after a blank line. Returns
    /// whether the request reached the application.
    async fn send(&mut self, text: &str) -> bool {
        let (head, body) = text.split_once("\n\n").unwrap_or((text, ""));
        let mut parts = head.split(" | ");
        let (method, target) = parts.next().unwrap().split_once(' ').unwrap();
        let mut request =
            Request::builder().method(method).uri(target).header("cookie", &self.cookie);
        for (name, value) in parts.map(|header| header.split_once(": ").unwrap()) {
            request = request.header(name, value);
        }
        let request = request.body(Full::<Bytes>::from(body.to_owned())).unwrap();
        let (head, body) = self.service.call(request).await.unwrap().into_parts();
        self.last = head.headers;
        self.body = String::from_utf8(body.collect().await.unwrap().to_bytes().into()).unwrap();
        let mut cookies = self.last.get_all("set-cookie").iter().map(|line| line.to_str().unwrap());
        if let Some(own) = cookies.find(|line| line.starts_with("skep-flow=")) {
            self.cookie = own.split(';').next().unwrap().to_owned();
        }
        self.last.contains_key("reached")
    }

    /// Sends each line. One that starts with `+` must reach the application, and `-` must not.
    /// One that starts with a reason must be refused for that reason.
    async fn run(&mut self, script: &[&str]) {
        for line in script {
            let (expected, request) = line.split_once(' ').unwrap();
            assert_eq!(self.send(request).await, expected == "+", "{line}: {}", self.body);
            if expected.len() > 1 {
                assert_eq!(self.last["skep-refusal"], expected, "{line}: {}", self.body);
            }
        }
    }

    /// Sends a request from a clone, and lets it run until it waits.
    async fn begin(&self, request: &str) -> tokio::task::JoinHandle<Client> {
        let (mut client, request) = (self.clone(), request.to_owned());
        let task = tokio::spawn(async move {
            client.send(&request).await;
            client
        });
        tokio::task::yield_now().await;
        task
    }

    /// How many requests have reached the application.
    fn reached(&self) -> usize {
        self.application.seen.lock().unwrap().len()
    }

    /// A header of the last request that reached the application.
    fn forwarded(&self, name: &str) -> Option<String> {
        let seen = self.application.seen.lock().unwrap();
        seen.last()?.headers.get(name).map(|value| value.to_str().unwrap().to_owned())
    }
}

const LOG_IN: &str = "+ POST /login.php | reply: 303 | reply-location: /members.php";
const FORM: &str = "content-type: application/x-www-form-urlencoded\n\n";
const JSON: &str = "content-type: application/json\n\n";
const PAY: &str = "POST /pay.php | reply: 303 | reply-location: /members.php | wait: yes";

async fn at_the_till(settings: Settings) -> Client {
    let mut client = Client::with(SHOP, settings);
    client.run(&["+ GET /login.php", LOG_IN, "+ GET /pay.php"]).await;
    client
}
