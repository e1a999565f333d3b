//! A request's parameters. As in Judge0, they may be in the query or in the body, and the body may
//! be JSON or either kind of form.

use axum::http::StatusCode;
use base64::Engine;
use futures_util::FutureExt;
use percent_encoding::percent_decode;
use serde_json::{Map, Value};

use crate::http::body::{BASE64, Body};
use crate::http::caller::Caller;
use crate::http::reply::{Failure, Reply};

/// The parameters that are about the exchange, and not about a submission.
#[derive(Clone, Default)]
pub struct Parameters {
    pub waits: bool,
    pub is_base64: bool,
    /// Separated by commas.
    pub fields: String,
}

impl Parameters {
    pub fn of(caller: &Caller) -> Reply<Self> {
        Self::default().take_from(caller, &mut Value::Null)
    }

    /// Takes these parameters out of a body. The query's win over them, and they over `self`.
    pub fn take_from(&self, caller: &Caller, body: &mut Value) -> Reply<Self> {
        let mut take = |name: &str| {
            let own = body.as_object_mut().and_then(|body| body.remove(name));
            match caller.parameter(name).map(Value::from).or(own)? {
                Value::Null => None,
                Value::String(text) => Some(text),
                other => Some(other.to_string()),
            }
        };
        let mut flag = |name: &str, default: bool| {
            let why =
                || Failure::new(StatusCode::BAD_REQUEST, format!("{name} is not true or false"));
            take(name).map_or(Ok(default), |text| parse_flag(&text).ok_or_else(why))
        };
        let (waits, is_base64) =
            (flag("wait", self.waits)?, flag("base64_encoded", self.is_base64)?);
        Ok(Self { waits, is_base64, fields: take("fields").unwrap_or_else(|| self.fields.clone()) })
    }
}

pub fn parse_flag(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "1" => Some(true),
        "false" | "0" | "" => Some(false),
        _ => None,
    }
}

pub fn read_body(body: &Body) -> Reply<Value> {
    if let Ok(boundary) = multer::parse_boundary(&body.content_type) {
        let read = multipart(body.bytes.clone(), boundary).now_or_never();
        return read.expect("the whole body is in memory");
    }
    // `curl -d` calls JSON a form, so the content type cannot tell these two apart.
    match body.text().trim_ascii_start() {
        [b'{' | b'[', ..] => body.json(),
        form if percent_decode(form).decode_utf8().is_err() => Err(not_text("the form")),
        form => Ok(url::form_urlencoded::parse(form).collect()),
    }
}

async fn multipart(bytes: Vec<u8>, boundary: String) -> Reply<Value> {
    let malformed =
        |error| Failure::new(StatusCode::BAD_REQUEST, format!("the form is malformed: {error}"));
    let whole = futures_util::stream::iter([Ok::<_, std::convert::Infallible>(bytes)]);
    let (mut form, mut fields) = (multer::Multipart::new(whole, boundary), Map::new());
    while let Some(field) = form.next_field().await.map_err(malformed)? {
        let name = field.name().unwrap_or_default().to_owned();
        let bytes = field.bytes().await.map_err(malformed)?;
        // Base64 of a zip never starts as the zip does.
        let text = if name == "additional_files" && bytes.starts_with(b"PK") {
            BASE64.encode(bytes)
        } else {
            String::from_utf8(bytes.into()).map_err(|_| not_text(&name))?
        };
        fields.insert(name, text.into());
    }
    Ok(fields.into())
}

fn not_text(what: &str) -> Failure {
    Failure::invalid(format!("{what} is not UTF-8; send it in base64, with base64_encoded=true"))
}
