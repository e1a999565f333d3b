//! The application's cookies, as the guard remembers them.
//!
//! The application sees only the cookies that it gave to this session of the guard. A client
//! therefore cannot pair its place in the flow with another session of the application.

use std::collections::BTreeMap;

use cookie::Cookie;
use cookie::time::OffsetDateTime;
use http::{HeaderMap, HeaderValue, header};

/// About what servers accept in one header.
const MOST_BYTES: usize = 16 << 10;

#[derive(Default)]
pub struct Jar {
    /// Each cookie's value and expiry, by its name.
    pub cookies: BTreeMap<String, (String, Option<OffsetDateTime>)>,
}

impl Jar {
    pub fn is_empty(&self) -> bool {
        self.cookies.is_empty()
    }

    /// Records what a response sets and removes. Returns whether any value changed.
    pub fn update(&mut self, response: &HeaderMap, client_cookies: &[String]) -> bool {
        let mut changed = false;
        for (name, new) in set_by(response).filter(|(name, _)| !client_cookies.contains(name)) {
            let old = self.cookies.remove(&name);
            changed |= old.map(|old| old.0).as_ref() != new.as_ref().map(|new| &new.0);
            let used: usize =
                self.cookies.iter().map(|(name, (value, _))| name.len() + value.len()).sum();
            if let Some(new) = new.filter(|new| used + name.len() + new.0.len() <= MOST_BYTES) {
                self.cookies.insert(name, new);
            }
        }
        changed
    }

    /// Replaces a request's cookies with the jar's, and those that are the client's to choose.
    pub fn apply(&self, request: &mut HeaderMap, client_cookies: &[String]) {
        let is_live =
            |end: &Option<OffsetDateTime>| end.is_none_or(|end| end > OffsetDateTime::now_utc());
        let held = self.cookies.iter().filter(|(_, (_, end))| is_live(end));
        let held = held.map(|(name, (value, _))| (name.as_str(), value.as_str()));
        // Some servers also split cookies at commas or spaces.
        let chosen = sent_by(request).filter(|(name, value)| {
            client_cookies.iter().any(|known| known == name)
                && !value.contains([',', ' ', '\t', '"'])
        });
        let mut line = String::new();
        for (name, value) in held.chain(chosen) {
            line.extend([if line.is_empty() { "" } else { "; " }, name, "=", value]);
        }
        match HeaderValue::try_from(line) {
            Ok(line) if !line.is_empty() => request.insert(header::COOKIE, line),
            _ => request.remove(header::COOKIE),
        };
    }
}

pub fn sent_by(request: &HeaderMap) -> impl Iterator<Item = (&str, &str)> {
    let pairs = request
        .get_all(header::COOKIE)
        .iter()
        .flat_map(|line| line.as_bytes().split(|&b| b == b';'));
    pairs.filter_map(|pair| std::str::from_utf8(pair).ok()?.trim().split_once('='))
}

/// Each cookie's name, with its value and expiry, or `None` if the response removes it.
pub fn set_by(
    response: &HeaderMap,
) -> impl Iterator<Item = (String, Option<(String, Option<OffsetDateTime>)>)> {
    response.get_all(header::SET_COOKIE).iter().filter_map(|line| {
        let cookie = Cookie::parse(std::str::from_utf8(line.as_bytes()).ok()?).ok()?;
        let now = OffsetDateTime::now_utc();
        let end = cookie.max_age().map(|age| now.saturating_add(age)).or(cookie.expires_datetime());
        let value = end.is_none_or(|end| end > now).then(|| (cookie.value().to_owned(), end));
        Some((cookie.name().to_owned(), value))
    })
}
