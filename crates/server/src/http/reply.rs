//! How a request is refused.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use skep_run::request::Invalid;

use crate::jobs::{Full, SubmitError};
use crate::log;

pub type Reply<T = Response> = Result<T, Failure>;

pub struct Failure {
    pub status: StatusCode,
    pub body: Value,
    /// In seconds, if the status invites another try.
    retry_after: u64,
}

impl Failure {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self::with_body(status, json!({"error": message.into()}))
    }

    pub fn with_body(status: StatusCode, body: Value) -> Self {
        Self { status, body, retry_after: 1 }
    }

    /// The request was understood, and asks for what cannot be done.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, message)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(self.body)).into_response();
        let advice = match self.status {
            StatusCode::UNAUTHORIZED => {
                Some((header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")))
            }
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                Some((header::RETRY_AFTER, self.retry_after.into()))
            }
            _ => None,
        };
        response.headers_mut().extend(advice);
        response
    }
}

impl From<SubmitError> for Failure {
    fn from(error: SubmitError) -> Self {
        let (unavailable, too_many) =
            (StatusCode::SERVICE_UNAVAILABLE, StatusCode::TOO_MANY_REQUESTS);
        match error {
            SubmitError::Full(Full::Server) => Self::new(unavailable, "queue is full"),
            SubmitError::Full(Full::Token) => {
                Self::new(too_many, "this token's part of the queue is full")
            }
            SubmitError::Full(Full::Rate(wait)) => Self {
                retry_after: wait.as_secs() + 1,
                ..Self::new(too_many, "this token has had its jobs for the minute")
            },
            SubmitError::Full(Full::Beyond(most)) => {
                Self::invalid(format!("this token may submit at most {most} jobs at once"))
            }
            SubmitError::Draining => Self::new(unavailable, "the server is stopping"),
            SubmitError::KeyReused => {
                Self::invalid("this Idempotency-Key was used for another request")
            }
            SubmitError::Store(error) => {
                log::failure("use the store", error);
                Self::new(unavailable, "the server cannot use its store")
            }
        }
    }
}

impl From<Invalid> for Failure {
    fn from(Invalid { field, message, is_malformed }: Invalid) -> Self {
        if is_malformed {
            return Self::new(StatusCode::BAD_REQUEST, format!("the body is not JSON: {message}"));
        }
        let mut failure = Self::invalid(message);
        if let Some(field) = field {
            failure.body["field"] = field.into();
        }
        failure
    }
}

impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Self {
        SubmitError::from(error).into()
    }
}
