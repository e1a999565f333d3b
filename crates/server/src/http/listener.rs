//! Connections: how many, how slow, and how they end.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use serde_json::json;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{Semaphore, watch};

use super::app::App;
use super::callbacks;
use super::router::{respond, router};
use crate::error::Error;
use crate::{limits, log};

/// How long the last replies have to leave.
const CLOSING_TIME: Duration = Duration::from_secs(2);

pub struct Server {
    is_closing: watch::Sender<bool>,
}

pub fn bind(address: SocketAddr) -> Result<TcpListener, Error> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() };
    let listener = socket.and_then(|socket| {
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(limits::CONNECTIONS as u32)
    });
    listener.map_err(Error::doing(format!("listen on {address}")))
}

pub fn start(listener: TcpListener, app: Arc<App>) -> Server {
    let url = listener.local_addr().map(|address| format!("http://{address}/"));
    log::info("listening", json!({"url": url.ok()}));
    tokio::spawn(callbacks::send_all(app.clone()));
    let (is_closing, mut closing) = watch::channel(false);
    let (router, room, each) =
        (router(&app), Arc::new(Semaphore::new(limits::CONNECTIONS)), closing.clone());
    let accept = async move {
        while let Ok(permit) = room.clone().acquire_owned().await {
            match listener.accept().await {
                Ok((stream, _)) => {
                    let served =
                        serve_connection(stream, app.clone(), router.clone(), each.clone());
                    tokio::spawn(async move { (served.await, permit) });
                }
                Err(error) => {
                    log::failure("accept a connection", error);
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        }
    };
    tokio::spawn(async move {
        tokio::select! {
            () = accept => {}
            _ = closing.changed() => {}
        }
    });
    Server { is_closing }
}

impl Server {
    pub async fn close(self) {
        self.is_closing.send_replace(true);
        let _ = tokio::time::timeout(CLOSING_TIME, self.is_closing.closed()).await;
    }
}

async fn serve_connection(
    stream: TcpStream,
    app: Arc<App>,
    router: Router,
    mut closing: watch::Receiver<bool>,
) {
    // With this failing, or the connection below, only that client is the worse.
    let _ = stream.set_nodelay(true);
    let service = hyper::service::service_fn(|request: hyper::Request<_>| async {
        Ok::<_, Infallible>(respond(&app, router.clone(), request.map(Body::new)).await)
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(limits::HEAD_TIME)
        .max_buf_size(limits::HEAD_BYTES)
        .serve_connection(TokioIo::new(stream), service);
    let mut connection = std::pin::pin!(connection);
    tokio::select! {
        _ = &mut connection => return,
        _ = closing.changed() => connection.as_mut().graceful_shutdown(),
    }
    let _ = connection.await;
}
