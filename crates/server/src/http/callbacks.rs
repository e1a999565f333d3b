//! Sends Judge0's callbacks.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use base64::Engine;
use hyper::{Request, header};
use hyper_util::rt::TokioIo;
use percent_encoding::percent_decode_str;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};
use url::{Position, Url};

use super::app::App;
use super::body::BASE64;
use super::judge0;
use crate::sync::{blocking, lock};
use crate::{limits, log};

type Sent = Result<(), Box<dyn std::error::Error + Send + Sync>>;

pub async fn send_all(app: Arc<App>) {
    let Some(mut due) = lock(&app.jobs.callbacks).take() else { return };
    let room = Arc::new(Semaphore::new(limits::CALLBACKS));
    while let Some((owner, id)) = due.recv().await {
        let (app, permit) = (app.clone(), room.clone().acquire_owned().await);
        tokio::spawn(async move {
            if let Err(error) = deliver(&app, owner, id.clone()).await {
                log::failure(&format!("send the callback of {id}"), error);
            }
            if let Err(error) = blocking(move || app.jobs.store.settle_callback(&id)).await {
                log::failure("note a callback", error);
            }
            drop(permit);
        });
    }
}

/// As in Judge0, any answer counts, and only a failure to get one is tried again.
async fn deliver(app: &App, owner: String, id: String) -> Sent {
    let jobs = app.jobs.clone();
    let Some(job) = blocking(move || jobs.find(&owner, &id)).await? else { return Ok(()) };
    let Some((url, body)) = judge0::callback(&job.record()) else { return Ok(()) };
    // The list may have changed since the job was stored.
    let url = app.callbacks.permit(&url).map_err(|why| format!("its URL {why}"))?;
    let mut tries = 1;
    loop {
        let sent = tokio::time::timeout(limits::CALLBACK_TIME, connect(&url, body.clone())).await;
        match sent.unwrap_or_else(|late| Err(late.into())) {
            Err(_) if tries < limits::CALLBACK_TRIES => {
                tokio::time::sleep(Duration::from_secs(tries.into())).await
            }
            sent => return sent,
        }
        tries += 1;
    }
}

async fn connect(url: &Url, body: String) -> Sent {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange; NATS uses it too")]
    static TLS: LazyLock<TlsConnector> = LazyLock::new(|| {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        Arc::new(ClientConfig::builder().with_root_certificates(roots).with_no_client_auth()).into()
    });
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let stream =
        TcpStream::connect((host, url.port_or_known_default().unwrap_or_default())).await?;
    match url.scheme() {
        "https" => put(TLS.connect(host.to_owned().try_into()?, stream).await?, url, body).await,
        _ => put(stream, url, body).await,
    }
}

/// No redirection is followed, and the answer's body is not read.
async fn put(stream: impl AsyncRead + AsyncWrite + Unpin, url: &Url, body: String) -> Sent {
    let mut request = Request::put(&url[Position::BeforePath..Position::AfterQuery])
        .header(header::HOST, &url[Position::BeforeHost..Position::AfterPort])
        .header(header::CONTENT_TYPE, "application/json");
    if let Some(password) = url.password() {
        let pair: Vec<u8> = percent_decode_str(&format!("{}:{password}", url.username())).collect();
        request = request.header(header::AUTHORIZATION, format!("Basic {}", BASE64.encode(pair)));
    }
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    let mut answer = std::pin::pin!(sender.send_request(request.body(body)?));
    let answer = tokio::select! {
        answer = &mut answer => answer,
        _ = connection => answer.await,
    };
    Ok(answer.map(drop)?)
}
