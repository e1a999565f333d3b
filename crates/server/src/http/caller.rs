//! A client whose token is known.

use axum::extract::{FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{StatusCode, Uri};

use super::reply::{Failure, Reply};
use crate::tokens::Tokens;

#[derive(Clone)]
pub struct Caller {
    pub owner: String,
    query: Vec<(String, String)>,
}

impl Caller {
    /// Finds the request's token, and takes it and any last slash out of the path.
    pub fn identify(tokens: &Tokens, request: &mut Request) -> Option<Self> {
        let uri = request.uri().clone();
        let query = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        let query: Vec<_> = query.into_owned().collect();
        let path = uri.path().trim_matches('/');
        let (first, rest) = path.split_once('/').unwrap_or((path, ""));
        let by_path = tokens.owner(&Vec::from_iter(percent_encoding::percent_decode_str(first)));
        *request.uri_mut() = Uri::try_from(format!("/{}", by_path.map_or(path, |_| rest))).ok()?;

        let text = |name| request.headers().get(name).and_then(|value| value.to_str().ok());
        let bearer = text("authorization").and_then(|value| value.split_once(' '));
        let bearer = bearer
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .map(|(_, token)| token);
        let offered = [bearer, text("x-auth-token"), value_in(&query, "X-Auth-Token")];
        let by_field = || {
            offered.into_iter().flatten().find_map(|secret| tokens.owner(secret.trim().as_bytes()))
        };
        let owner = by_path.or_else(by_field)?.to_owned();
        Some(Self { owner, query })
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        value_in(&self.query, name)
    }

    pub fn parameters(&self) -> impl Iterator<Item = (&str, &str)> {
        self.query.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub fn number(&self, name: &str, default: u32) -> Reply<u32> {
        let invalid =
            |text| Failure::new(StatusCode::BAD_REQUEST, format!("invalid {name}: {text}"));
        self.parameter(name).map_or(Ok(default), |text| text.parse().map_err(|_| invalid(text)))
    }
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Reply<Self> {
        let why = "a token is required; send it as `Authorization: Bearer TOKEN` or `X-Auth-Token: TOKEN`";
        parts.extensions.get().cloned().ok_or_else(|| Failure::new(StatusCode::UNAUTHORIZED, why))
    }
}

fn value_in<'q>(query: &'q [(String, String)], name: &str) -> Option<&'q str> {
    query.iter().find(|(own, _)| own == name).map(|(_, value)| value.as_str())
}
