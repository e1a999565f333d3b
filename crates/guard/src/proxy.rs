//! The reverse proxy: one thread for each core, each with its own connections on both sides.

use std::convert::Infallible;
use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use http::{HeaderMap, HeaderName, HeaderValue, Request, StatusCode, Uri, Version, header};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::runtime::{Builder, Handle};
use tower_layer::Layer;
use tower_service::Service;

use crate::body::Counted;
use crate::upstream::Pool;
use crate::{BoxError, Event, Guard, Guarded, Upstream, answer};

/// For the head of a request, and so also for an idle connection.
const HEAD_TIME: Duration = Duration::from_secs(30);
const LAST_WRITE_TIME: Duration = Duration::from_secs(2);
const MOST_HEAD_BYTES: usize = 64 << 10;
const FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");

/// A guard in front of an upstream server. It serves until the process ends.
pub struct Proxy {
    guard: Guard,
    workers: Vec<Worker>,
}

struct Worker {
    runtime: Handle,
    service: Guarded<Pool>,
    /// Each request has a clone, until its response is written.
    responses: Arc<()>,
}

impl Proxy {
    pub fn start(
        listener: TcpListener,
        guard: &Guard,
        upstream: &Upstream,
        threads: usize,
    ) -> io::Result<Self> {
        let worker = |_| {
            let service = guard.layer(upstream.pool());
            Ok(Worker { runtime: start_worker()?, service, responses: Arc::default() })
        };
        let workers = (0..threads.max(1)).map(worker).collect::<io::Result<Vec<_>>>()?;
        let proxy = Self { guard: guard.clone(), workers };
        let seats = proxy
            .workers
            .iter()
            .map(|it| (it.runtime.clone(), it.service.clone(), Arc::downgrade(&it.responses)));
        let (seats, mut turn) = (Vec::from_iter(seats), 0);
        proxy.accept(listener, move |stream, peer| {
            turn = (turn + 1) % seats.len();
            let (runtime, service, responses) = &seats[turn];
            runtime.spawn(connection(stream, peer, service.clone(), responses.clone()));
        })?;
        Ok(proxy)
    }

    /// Answers `GET /metrics` there.
    pub fn serve_metrics(&self, listener: TcpListener) -> io::Result<()> {
        let (guard, runtime) = (self.guard.clone(), start_worker()?);
        self.accept(listener, move |stream, _| drop(runtime.spawn(scrape(stream, guard.clone()))))
    }

    /// Stops the guard, and then gives the last responses a moment to be written.
    pub fn stop(self) -> skep_flow::Result<()> {
        let stopped = self.guard.stop();
        let start = Instant::now();
        for Worker { runtime, responses, .. } in &self.workers {
            while Arc::strong_count(responses) > 1 && start.elapsed() < LAST_WRITE_TIME {
                std::thread::sleep(Duration::from_millis(10));
            }
            // hyper drops a body just before it writes it, and this task runs after that.
            let (done, wait) = std::sync::mpsc::channel();
            runtime.spawn(async move { done.send(()) });
            let _ = wait.recv_timeout(LAST_WRITE_TIME);
        }
        stopped
    }

    fn accept(
        &self,
        listener: TcpListener,
        mut serve: impl FnMut(TcpStream, SocketAddr) + Send + 'static,
    ) -> io::Result<()> {
        let log = self.guard.0.settings.log.clone();
        let accepting = move || {
            loop {
                match listener.accept() {
                    Ok((stream, peer)) => serve(stream, peer),
                    // Most likely out of descriptors, until some connection ends.
                    Err(error) => {
                        log(&Event::notice(
                            "error",
                            &format!("cannot accept a connection: {error}"),
                        ));
                        std::thread::sleep(Duration::from_millis(100));
                    }
                }
            }
        };
        std::thread::Builder::new().spawn(accepting).map(drop)
    }
}

fn start_worker() -> io::Result<Handle> {
    // Under load, a longer interval means fewer calls of epoll, and more requests served by each.
    let runtime = Builder::new_current_thread().event_interval(511).enable_all().build()?;
    let handle = runtime.handle().clone();
    std::thread::Builder::new().spawn(move || runtime.block_on(std::future::pending::<()>()))?;
    Ok(handle)
}

/// An error here is the client's, and ends only its connection.
async fn connection(
    stream: TcpStream,
    peer: SocketAddr,
    service: Guarded<Pool>,
    responses: Weak<()>,
) -> Result<(), BoxError> {
    let (stream, service) = (adopt(stream)?, service.for_peer(peer.ip()));
    let peer = HeaderValue::try_from(peer.ip().to_string())?;
    let handler = hyper::service::service_fn(move |mut request: Request<Incoming>| {
        let upgrade = prepare(&mut request, &peer);
        let (response, counted) = (service.clone().call(request), responses.upgrade());
        async move {
            let mut response = response.await?;
            strip_hop_by_hop(response.headers_mut());
            *response.version_mut() = Version::HTTP_11;
            if let Some(client) =
                upgrade.filter(|_| response.status() == StatusCode::SWITCHING_PROTOCOLS)
            {
                offer_websocket(response.headers_mut());
                tokio::spawn(tunnel(client, hyper::upgrade::on(&mut response)));
            }
            Ok::<_, Infallible>(response.map(|body| Counted { body, _count: counted }))
        }
    });
    let mut server = server();
    // Watching for a hang-up would take a new read buffer for each request, and copying a small
    // response costs less than gathering it in the kernel.
    server.half_close(true).writev(false);
    Ok(server.serve_connection(stream, handler).with_upgrades().await?)
}

async fn scrape(stream: TcpStream, guard: Guard) -> Result<(), BoxError> {
    let handler = hyper::service::service_fn(|request: Request<Incoming>| {
        let (status, text) = match request.uri().path() {
            "/metrics" => (StatusCode::OK, guard.metrics()),
            _ => (StatusCode::NOT_FOUND, "The metrics are at /metrics.\n".to_owned()),
        };
        let response = answer::own(status, "text/plain; version=0.0.4; charset=utf-8", text);
        std::future::ready(Ok::<_, Infallible>(response.map(Full::new)))
    });
    Ok(server().serve_connection(adopt(stream)?, handler).await?)
}

fn server() -> http1::Builder {
    let mut server = http1::Builder::new();
    server.timer(TokioTimer::new()).header_read_timeout(HEAD_TIME).max_buf_size(MOST_HEAD_BYTES);
    server
}

fn adopt(stream: TcpStream) -> io::Result<TokioIo<tokio::net::TcpStream>> {
    stream.set_nonblocking(true)?;
    stream.set_nodelay(true)?;
    tokio::net::TcpStream::from_std(stream).map(TokioIo::new)
}

/// Makes a request fit to send on. This comes before the guard, so that no header that the
/// guard reads or writes is removed after it.
fn prepare(request: &mut Request<Incoming>, peer: &HeaderValue) -> Option<OnUpgrade> {
    // Another protocol, such as h2c, would carry requests past the guard.
    let upgrade = request.headers().get(header::UPGRADE);
    let websocket =
        upgrade.is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket"));
    *request.version_mut() = Version::HTTP_11;
    if request.uri().authority().is_some() {
        *request.uri_mut() =
            request.uri().path_and_query().cloned().map(Uri::from).unwrap_or_default();
    }
    let headers = request.headers_mut();
    strip_hop_by_hop(headers);
    // hyper has already told the client to continue, or will when the body is read.
    headers.remove(header::EXPECT);
    headers.append(FORWARDED_FOR, peer.clone());
    websocket.then(|| {
        offer_websocket(request.headers_mut());
        hyper::upgrade::on(request)
    })
}

fn strip_hop_by_hop(headers: &mut HeaderMap) {
    const HOP_BY_HOP: [&str; 8] = [
        "connection",
        "keep-alive",
        "proxy-authenticate",
        "proxy-authorization",
        "proxy-connection",
        "te",
        "transfer-encoding",
        "upgrade",
    ];
    // hyper frames the body anew, and a length sent beside chunks is not the body's.
    if headers.contains_key(header::TRANSFER_ENCODING) {
        headers.remove(header::CONTENT_LENGTH);
    }
    if let header::Entry::Occupied(entry) = headers.entry(header::CONNECTION) {
        let (_, lists) = entry.remove_entry_mult();
        for list in Vec::from_iter(lists) {
            let names = list.to_str().unwrap_or_default().split(',').map(str::trim);
            names.for_each(|name| drop(headers.remove(name)));
        }
    }
    while let Some(name) = headers.keys().find(|name| HOP_BY_HOP.contains(&name.as_str())).cloned()
    {
        headers.remove(name);
    }
}

fn offer_websocket(headers: &mut HeaderMap) {
    headers.insert(header::CONNECTION, HeaderValue::from_static("upgrade"));
    headers.insert(header::UPGRADE, HeaderValue::from_static("websocket"));
}

async fn tunnel(client: OnUpgrade, server: OnUpgrade) -> Result<(), BoxError> {
    let (mut client, mut server) = (TokioIo::new(client.await?), TokioIo::new(server.await?));
    tokio::io::copy_bidirectional(&mut client, &mut server).await?;
    Ok(())
}
