//! Paths. Each belongs to one route, and one that a server might route elsewhere is refused.

use std::borrow::Cow;
use std::collections::BTreeMap;

use foldhash::HashMap;
use skep_flow::http::RequestPattern;

use crate::refusal::RefusedRequest;

/// All that the flow says about one path pattern.
#[derive(Default)]
pub struct Route {
    pub path: String,
    /// The parameters that tell its requests apart, with each value that some binding names.
    pub params: Vec<(String, Option<String>)>,
    pub pass_methods: Vec<String>,
    /// Some page or event has this path.
    pub in_flow: bool,
}

pub struct Routes {
    /// Most specific first.
    list: Vec<Route>,
    literal: HashMap<String, usize>,
}

impl Routes {
    pub fn new(flow: &[&RequestPattern], pass: &[RequestPattern]) -> skep_flow::Result<Self> {
        let mut routes: BTreeMap<&str, Route> = BTreeMap::new();
        for pattern in pass {
            routes
                .entry(&pattern.path)
                .or_default()
                .pass_methods
                .extend_from_slice(&pattern.methods);
        }
        for pattern in flow {
            let route = routes.entry(&pattern.path).or_default();
            if pattern.params.is_empty()
                && pattern.methods.iter().any(|m| route.pass_methods.contains(m))
            {
                return Err(pattern.place.error("this request is also listed in <skep:pass>"));
            }
            route.in_flow = true;
            route.params.extend_from_slice(&pattern.params);
        }
        for pattern in flow.iter().copied().chain(pass) {
            let starred = |segment: &str| segment.contains('*') && segment != "*";
            let fixed = pattern.path.strip_suffix("/**").unwrap_or(&pattern.path);
            if fixed.split('/').any(starred) {
                return Err(pattern
                    .place
                    .error("in a path, * is a whole segment, and ** the last one"));
            }
            if canonical(&pattern.path).is_err() || pattern.path.contains('%') {
                return Err(pattern
                    .place
                    .error("write the path decoded, without `..`, `//` or `;`"));
            }
        }
        let mut list = Vec::from_iter(routes.into_iter().map(|(path, mut route)| {
            route.params.sort();
            route.params.dedup();
            Route { path: path.to_owned(), ..route }
        }));
        list.sort_by_cached_key(|route| specificity(&route.path));
        let literal = list.iter().enumerate().filter(|(_, route)| !route.path.contains('*'));
        let literal = literal.map(|(index, route)| (route.path.clone(), index)).collect();
        Ok(Self { list, literal })
    }

    /// The route of a path as it is written in a URL.
    pub fn find(&self, raw: &str) -> Result<&Route, RefusedRequest> {
        let path = canonical(raw)?;
        if let Some(&index) = self.literal.get(&*path) {
            return Ok(&self.list[index]);
        }
        // A wildcard must not take in `/PAY`, `/pay/` or `/pay.json` when `/pay` is a route.
        let nearest = self.list.iter().find(|route| resembles(&route.path, &path));
        let route = nearest.filter(|route| matches(&route.path, &path));
        route.ok_or(RefusedRequest::forbidden("the flow has no such path"))
    }
}

/// Decodes a path, unless servers disagree on what it means.
pub fn canonical(raw: &str) -> Result<Cow<'_, str>, RefusedRequest> {
    let refusal = RefusedRequest::ambiguous("its path can be read in more than one way");
    let path = percent_encoding::percent_decode_str(raw).decode_utf8().map_err(|_| refusal)?;
    let slashes = |text: &str| text.bytes().filter(|&byte| byte == b'/').count();
    let is_odd = |c: char| c.is_control() || matches!(c, '\\' | ';' | '%' | '?' | '#');
    // Windows drops a final dot or space, which also covers `.` and `..`.
    let sound = path.starts_with('/')
        && slashes(raw) == slashes(&path)
        && !path.contains(is_odd)
        && !path.contains("//")
        && !path.split('/').any(|segment| segment.ends_with(['.', ' ']));
    sound.then_some(path).ok_or(refusal)
}

/// A servlet container puts its session in the path until it has seen a cookie.
pub fn without_session(path: &str) -> &str {
    path.split_once(";jsessionid=")
        .filter(|(_, id)| !id.contains('/'))
        .map_or(path, |(path, _)| path)
}

pub fn matches(pattern: &str, path: &str) -> bool {
    let mut segments = path.split('/');
    for wanted in pattern.split('/') {
        match (wanted, segments.next()) {
            ("**", Some(_)) => return true,
            ("*", Some(segment)) if !segment.is_empty() => {}
            (wanted, Some(segment)) if wanted == segment => {}
            _ => return false,
        }
    }
    segments.next().is_none()
}

/// Whether a lenient server might take the path for the pattern.
fn resembles(pattern: &str, path: &str) -> bool {
    let mut segments = path.split('/');
    pattern.trim_end_matches('/').split('/').all(|wanted| {
        segments.next().is_some_and(|segment| {
            let (head, rest) = segment.split_at_checked(wanted.len()).unwrap_or((segment, ""));
            let same =
                head.eq_ignore_ascii_case(wanted) && (rest.is_empty() || rest.starts_with('.'));
            same || wanted == "**" || (wanted == "*" && !segment.is_empty())
        })
    })
}

/// Segment by segment: a literal, then `*`, then `**`, then the end of the pattern.
fn specificity(pattern: &str) -> (Vec<u8>, std::cmp::Reverse<usize>) {
    let rank =
        |segment| ["*", "**"].iter().position(|&star| star == segment).map_or(0, |at| at as u8 + 1);
    let ranks = pattern.trim_end_matches('/').split('/').map(rank).chain([3]);
    (ranks.collect(), std::cmp::Reverse(pattern.len()))
}
