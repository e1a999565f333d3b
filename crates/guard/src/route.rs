//! Paths. Each belongs to one route, and one that a server might route elsewhere is refused.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use percent_encoding::percent_decode_str;
use skep_flow::http::{Field, RequestPattern};

use crate::refusal::RefusedRequest;

/// All that a flow says about one path pattern.
#[derive(Default)]
pub struct Route {
    /// With `*` for each placeholder.
    pub path: String,
    /// The parameters that tell its requests apart, with each value that some binding names.
    pub params: Vec<Field>,
    /// The same for fields of a JSON body.
    pub json: Vec<Field>,
    pub pass_methods: Vec<String>,
    /// Some page or event has this path.
    pub in_flow: bool,
    /// Some page has this path.
    pub has_page: bool,
    rank: Rank,
    /// The rank of `/a/**` for the path `/a/`, where it comes after `/a` and `/a/`.
    rank_as_folder: Rank,
}

/// Lower is more specific.
pub type Rank = (Vec<u8>, Reverse<usize>);

pub struct Routes {
    /// Most specific first.
    list: Vec<Route>,
    literal: HashMap<String, usize>,
}

/// Where a path belongs.
#[derive(Default)]
pub struct Found<'a> {
    pub route: Option<&'a Route>,
    /// A more specific route, for which a lenient server might take the path. A wildcard must
    /// not take in `/PAY`, `/pay/` or `/pay.json` when `/pay` is a route.
    pub lookalike: Option<&'a Route>,
}

impl Routes {
    pub fn new(
        pages: &[&RequestPattern],
        requests: &[&RequestPattern],
        pass: &[RequestPattern],
    ) -> skep_flow::Result<Self> {
        let mut routes: BTreeMap<String, Route> = BTreeMap::new();
        for pattern in pass {
            let route = routes.entry(shape(pattern)?).or_default();
            route.pass_methods.extend_from_slice(&pattern.methods);
        }
        for (index, pattern) in pages.iter().chain(requests).enumerate() {
            let route = routes.entry(shape(pattern)?).or_default();
            let is_passed = |method: &String| {
                route.passes(method) || (method == "*" && !route.pass_methods.is_empty())
            };
            if pattern.params.is_empty()
                && pattern.json.is_empty()
                && pattern.methods.iter().any(is_passed)
            {
                return Err(pattern.place.error("this request is also listed in <skep:pass>"));
            }
            route.in_flow = true;
            route.has_page |= index < pages.len();
            route.params.extend_from_slice(&pattern.params);
            route.json.extend_from_slice(&pattern.json);
        }
        let mut list = Vec::from_iter(routes.into_iter().map(|(path, mut route)| {
            for fields in [&mut route.params, &mut route.json] {
                fields.sort();
                fields.dedup();
            }
            let mut rank_as_folder = specificity(path.trim_end_matches("**"));
            rank_as_folder.0.push(0);
            Route { rank: specificity(&path), rank_as_folder, path, ..route }
        }));
        list.sort_by(|one, other| one.rank.cmp(&other.rank));
        let literal = list.iter().enumerate().filter(|(_, route)| !route.path.contains('*'));
        let literal = literal.map(|(index, route)| (route.path.clone(), index)).collect();
        Ok(Self { list, literal })
    }

    /// `path` is canonical.
    pub fn find(&self, path: &str) -> Found<'_> {
        if let Some(&index) = self.literal.get(path) {
            return Found { route: Some(&self.list[index]), lookalike: None };
        }
        let mut found = Found::default();
        for route in &self.list {
            if found.route.is_some_and(|best| *best.rank_for(path) <= route.rank) {
                break;
            }
            if !resembles(&route.path, path) {
                // Many servers take `/admin` for `/admin/`.
                let folder = route.path.strip_suffix("/**").filter(|_| route.in_flow);
                if folder.is_some_and(|folder| resembles(folder, path)) {
                    found.lookalike = found.lookalike.or(Some(route));
                }
                continue;
            }
            if matches(&route.path, path) {
                found.route = Some(route);
            } else if route.in_flow || found.route.is_none() {
                found.lookalike = found.lookalike.or(Some(route));
            }
        }
        found
    }

    /// Whether the flow could have this folder, which ends with a slash, or a path in it.
    pub fn guards_within(&self, folder: &str) -> bool {
        let depth = folder.matches('/').count();
        self.list.iter().filter(|route| route.in_flow).any(|route| {
            let ends = route.path.match_indices('/').map(|(end, _)| end);
            let end = ends.chain([route.path.len()]).nth(depth - 1);
            end.is_some_and(|end| resembles(&route.path[..end], folder))
        })
    }
}

impl Route {
    /// How closely the route describes a path that it matches or resembles.
    pub fn rank_for(&self, path: &str) -> &Rank {
        let depth = |path: &str| path.matches('/').count();
        let is_folder =
            path.ends_with('/') && self.path.ends_with("**") && depth(path) == depth(&self.path);
        if is_folder { &self.rank_as_folder } else { &self.rank }
    }

    pub fn passes(&self, method: &str) -> bool {
        self.pass_methods.iter().any(|passed| passed == method || passed == "*")
    }

    /// Whether a pattern's path is this one, whatever it calls its placeholders.
    pub fn is_of(&self, pattern: &RequestPattern) -> bool {
        pattern.path == self.path
            || (pattern.path.contains('{')
                && pattern.path.split('/').map(unnamed).eq(self.path.split('/')))
    }
}

/// The pattern's path, with `*` for each placeholder.
fn shape(pattern: &RequestPattern) -> skep_flow::Result<String> {
    let starred = |segment: &str| segment.contains('*') && segment != "*";
    let fixed = pattern.path.strip_suffix("/**").unwrap_or(&pattern.path);
    if fixed.split('/').any(starred) {
        return Err(pattern.place.error("in a path, * is a whole segment, and ** the last one"));
    }
    if canonical(&pattern.path).is_err() || pattern.path.contains('%') {
        return Err(pattern.place.error("write the path decoded, without `..`, `//` or `;`"));
    }
    Ok(Vec::from_iter(pattern.path.split('/').map(unnamed)).join("/"))
}

fn unnamed(segment: &str) -> &str {
    if segment.starts_with('{') { "*" } else { segment }
}

/// For a path that is not canonical: the folder that it stays in, however a server reads it.
pub fn sure_folder(raw: &str) -> Option<Cow<'_, str>> {
    const MOST_DECODINGS: usize = 3;
    const MOST_DEPTH: usize = 16;
    let mut decoded = raw.to_owned();
    for _ in 0..MOST_DECODINGS {
        decoded = percent_decode_str(&decoded).decode_utf8().ok()?.into_owned();
    }
    // IIS reads `%u002e` as a dot.
    let may_climb = decoded.contains("..") || decoded.contains("%u") || decoded.contains("%U");
    let is_stable = percent_decode_str(&decoded).eq(decoded.bytes());
    if may_climb || !is_stable || decoded.contains(char::is_control) {
        return None;
    }
    let folders = raw.match_indices('/').take(MOST_DEPTH).map(|(end, _)| canonical(&raw[..=end]));
    folders.map_while(Result::ok).last()
}

/// Decodes a path, unless servers disagree on what it means.
pub fn canonical(raw: &str) -> Result<Cow<'_, str>, RefusedRequest> {
    let refusal = RefusedRequest::unclear("its path can be read in more than one way");
    let path = percent_decode_str(raw).decode_utf8().map_err(|_| refusal)?;
    let slashes = |text: &str| text.bytes().filter(|&byte| byte == b'/').count();
    let ends_oddly = |pair: &[u8]| matches!(pair, [b'.' | b' ' | b'/', b'/']);
    let is_odd = |c: char| c.is_control() || matches!(c, '\\' | ';' | '%' | '?' | '#');
    // Windows drops a final dot or space, which also covers `.` and `..`.
    let sound = path.starts_with('/')
        && slashes(raw) == slashes(&path)
        && !path.contains(is_odd)
        && !path.as_bytes().windows(2).any(ends_oddly)
        && !path.ends_with(['.', ' ']);
    sound.then_some(path).ok_or(refusal)
}

/// A servlet container puts its session in the path until it has seen a cookie.
pub fn without_session(path: &str) -> &str {
    path.split_once(';')
        .filter(|(_, rest)| rest.starts_with("jsessionid=") && !rest.contains('/'))
        .map_or(path, |(path, _)| path)
}

pub fn matches(pattern: &str, path: &str) -> bool {
    let mut segments = path.split('/');
    for wanted in pattern.split('/') {
        match (unnamed(wanted), segments.next()) {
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
    // Most differ in their first letter, which is quicker to see.
    if let (Some(wanted), Some(found)) = (pattern.as_bytes().get(1), path.as_bytes().get(1))
        && *wanted != b'*'
        && !wanted.eq_ignore_ascii_case(found)
    {
        return false;
    }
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
fn specificity(pattern: &str) -> Rank {
    let rank =
        |segment| ["*", "**"].iter().position(|&star| star == segment).map_or(0, |at| at as u8 + 1);
    let ranks = pattern.trim_end_matches('/').split('/').map(rank).chain([3]);
    (ranks.collect(), Reverse(pattern.len()))
}
