//! Which query parameters each route obeys. Any other is refused, so that a misspelt one has no
//! silent effect.

use axum::http::{Method, StatusCode};

use super::caller::Caller;
use super::judge0;
use super::reply::{Failure, Reply};

/// Judge0's two credentials, and what jQuery adds to get past a cache.
const ANYWHERE: &str = "X-Auth-Token X-Auth-User _";
/// Judge0's clients may add these to every request. An answer that has no submission is as they ask.
const OF_JUDGE0: &str = "wait base64_encoded";

pub fn check(method: &Method, route: &str, caller: &Caller) -> Reply<()> {
    let known = || obeyed(method, route).iter().flat_map(|names| names.split(' '));
    let refuse = |why: String| Err(Failure::new(StatusCode::BAD_REQUEST, why));
    for (name, value) in caller.parameters() {
        if !known().chain(ANYWHERE.split(' ')).any(|known| known == name) {
            let known = Some(Vec::from_iter(known()).join(", ")).filter(|it| !it.is_empty());
            let (name, known) = (shortened(name), known.unwrap_or("none".into()));
            return refuse(format!("{route} has no parameter {name:?}; it takes {known}"));
        } else if caller.parameter(name) != Some(value) {
            return refuse(format!("the parameter {name:?} is given twice"));
        }
    }
    Ok(())
}

fn obeyed(method: &Method, route: &str) -> &'static [&'static str] {
    match (method.as_str(), route) {
        ("POST", "/v1/run" | "/v1/test" | "/v1/check") => &["wait"],
        ("GET" | "HEAD", "/v1/jobs/{id}") => &["wait"],
        (_, "/v1/jobs") => &["offset limit"],
        ("POST", "/submissions" | "/submissions/batch") => &[OF_JUDGE0, "fields", judge0::INPUTS],
        (_, "/submissions") => &[OF_JUDGE0, "fields page per_page"],
        (_, "/submissions/batch") => &[OF_JUDGE0, "fields tokens"],
        (_, "/submissions/{token}") => &[OF_JUDGE0, "fields"],
        (_, "/run_code" | "/metrics") => &[],
        _ if route.starts_with("/v1/") => &[],
        _ => &[OF_JUDGE0],
    }
}

fn shortened(name: &str) -> String {
    name.chars().take(100).collect()
}
