//! Request bodies, bounded one by one and all together.

use std::sync::Arc;

use axum::body::HttpBody;
use axum::extract::{FromRequest, Request};
use axum::http::{StatusCode, header};
pub use base64::engine::general_purpose::STANDARD as BASE64;
use futures_util::StreamExt;
use serde::de::DeserializeOwned;
use tokio::sync::OwnedSemaphorePermit;

use super::app::App;
use super::reply::{Failure, Reply};
use crate::limits;

pub struct Body {
    pub bytes: Vec<u8>,
    pub content_type: String,
    /// Held until what was parsed from the bytes counts against the queue instead.
    pub room: Option<OwnedSemaphorePermit>,
    /// Parsing and unzipping can take many times the body's size, so few are done at once.
    turn: Option<OwnedSemaphorePermit>,
}

impl FromRequest<Arc<App>> for Body {
    type Rejection = Failure;

    async fn from_request(request: Request, app: &Arc<App>) -> Reply<Self> {
        let too_large = || {
            let message = format!("a request is limited to {} MiB", limits::BODY_BYTES >> 20);
            Failure::new(StatusCode::PAYLOAD_TOO_LARGE, message)
        };
        if request.body().size_hint().lower() > limits::BODY_BYTES as u64 {
            return Err(too_large());
        }
        let read = async {
            let mut body = Self::unmetered(Vec::new());
            let content_type = request.headers().get(header::CONTENT_TYPE);
            body.content_type =
                content_type.and_then(|it| it.to_str().ok()).unwrap_or_default().into();
            let mut chunks = request.into_body().into_data_stream();
            while let Some(chunk) = chunks.next().await {
                let chunk = chunk
                    .map_err(|_| Failure::new(StatusCode::BAD_REQUEST, "the body is cut short"))?;
                if body.bytes.len() + chunk.len() > limits::BODY_BYTES {
                    return Err(too_large());
                }
                let busy = |_| {
                    Failure::new(StatusCode::SERVICE_UNAVAILABLE, "too many uploads are under way")
                };
                let room =
                    app.bodies.clone().try_acquire_many_owned(chunk.len() as u32).map_err(busy)?;
                match &mut body.room {
                    Some(held) => held.merge(room),
                    None => body.room = Some(room),
                }
                body.bytes.extend_from_slice(&chunk);
            }
            Ok(body)
        };
        let slow = |_| Failure::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly");
        let mut body = tokio::time::timeout(limits::BODY_TIME, read).await.map_err(slow)??;
        body.turn = app.parsers.clone().acquire_owned().await.ok();
        Ok(body)
    }
}

impl Body {
    pub fn unmetered(bytes: Vec<u8>) -> Self {
        Self { bytes, content_type: String::new(), room: None, turn: None }
    }

    /// Without the byte order mark that a file saved on Windows may begin with.
    pub fn text(&self) -> &[u8] {
        self.bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.bytes)
    }

    pub fn json<T: DeserializeOwned>(&self) -> Reply<T> {
        serde_json::from_slice(self.text()).map_err(|error| {
            let message: String = error.to_string().chars().take(1000).collect();
            match error.is_data() {
                true => Failure::invalid(message),
                false => Failure::new(
                    StatusCode::BAD_REQUEST,
                    format!("the body is not JSON: {message}"),
                ),
            }
        })
    }
}
