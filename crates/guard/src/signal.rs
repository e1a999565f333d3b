//! What a request says, as far as the flow is concerned.

use bytes::Bytes;
use http::{HeaderMap, Method, StatusCode, header};
use skep_flow::http::RequestPattern;

use crate::refusal::RefusedRequest;
use crate::route::Route;

/// Spring Web Flow's parameters: the event, and the snapshot that it applies to.
pub const EVENT: &str = "_eventId";
const EXECUTION: &str = "execution";

/// With these, a framework acts on another method or path than the request line's.
const OVERRIDES: [&str; 5] = [
    "x-http-method-override",
    "x-http-method",
    "x-method-override",
    "x-original-url",
    "x-rewrite-url",
];
/// Servers silently drop the fields of a form that come after about this many.
const MOST_FIELDS: usize = 1000;

const UNCLEAR: RefusedRequest =
    RefusedRequest::ambiguous("a parameter is repeated, or oddly written");
const OVERRIDDEN: RefusedRequest = RefusedRequest::ambiguous("it overrides its own method or path");
const UNREADABLE: RefusedRequest = RefusedRequest {
    status: StatusCode::UNSUPPORTED_MEDIA_TYPE,
    reason: "its body is not a plain form",
};

pub struct Signal<'a> {
    pub route: &'a Route,
    pub method: Method,
    pub execution: Option<String>,
    /// Only those that the route tells requests apart by, and the event.
    params: Vec<(&'a str, String)>,
}

impl<'a> Signal<'a> {
    pub fn new(
        route: &'a Route,
        method: Method,
        query: Option<&str>,
    ) -> Result<Self, RefusedRequest> {
        let mut signal = Self { route, method, execution: None, params: Vec::new() };
        signal.read_form(query.unwrap_or_default().as_bytes())?;
        Ok(signal)
    }

    pub async fn read_body(
        &mut self,
        headers: &HeaderMap,
        body: &Bytes,
    ) -> Result<(), RefusedRequest> {
        let mut kinds = headers.get_all(header::CONTENT_TYPE).iter();
        let kind = kinds.next().map_or(Ok(""), |kind| kind.to_str()).map_err(|_| UNREADABLE)?;
        let lower = kind.to_ascii_lowercase();
        // Another charset or a compressed body would hide parameters.
        let charset =
            lower.split("charset").skip(1).map(|rest| rest.trim_start_matches([' ', '=', '"']));
        let extends_ascii = ["utf-8", "utf8", "us-ascii", "iso-8859-", "windows-125"];
        if charset.into_iter().any(|name| !extends_ascii.iter().any(|it| name.starts_with(it))) {
            return Err(RefusedRequest {
                reason: "its charset could hide a parameter",
                ..UNREADABLE
            });
        }
        if kinds.next().is_some() || headers.contains_key(header::CONTENT_ENCODING) {
            return Err(UNREADABLE);
        }
        // Servers differ on whether the body of a GET has parameters.
        if matches!(self.method, Method::GET | Method::HEAD) {
            return Err(RefusedRequest::ambiguous("it is a GET with a body"));
        }
        match lower.split([';', ',', ' ']).next() {
            Some("application/x-www-form-urlencoded") => self.read_form(body),
            Some("multipart/form-data")
                if lower.split(';').skip(1).filter(|p| p.contains("boundary")).count() == 1 =>
            {
                self.read_multipart(kind, body.clone()).await
            }
            Some("multipart/form-data" | "multipart/mixed" | "") | None => Err(UNREADABLE),
            _ if self.route.params.is_empty() => Ok(()),
            _ => Err(UNREADABLE),
        }
    }

    pub fn event(&self) -> Option<&str> {
        self.get(EVENT)
    }

    pub fn is_read(&self) -> bool {
        matches!(self.method, Method::GET | Method::HEAD)
    }

    pub fn passes(&self) -> bool {
        let method = if self.is_read() { "GET" } else { self.method.as_str() };
        self.route.pass_methods.iter().any(|passed| passed == method)
            && (!self.route.in_flow || (self.params.is_empty() && self.execution.is_none()))
    }

    pub fn matches(&self, pattern: &RequestPattern) -> bool {
        pattern.methods.iter().any(|method| method == self.method.as_str())
            && self.is_at(pattern, None)
    }

    /// Whether this is the pattern's path with exactly its parameters, apart from `ignored`.
    pub fn is_at(&self, pattern: &RequestPattern, ignored: Option<&str>) -> bool {
        let wanted =
            |name: &str| Some(name) == ignored || pattern.params.iter().any(|(n, _)| n == name);
        // "Any value" leaves out the values that other bindings have claimed.
        let claimed = |name: &str, value: &str| {
            let same = |known: &String| known.eq_ignore_ascii_case(value.trim());
            self.route.params.iter().any(|(n, known)| n == name && known.as_ref().is_some_and(same))
        };
        pattern.path == self.route.path
            && self.params.iter().all(|(name, _)| wanted(name))
            && pattern.params.iter().all(|(name, wanted)| match (self.get(name), wanted) {
                (Some(value), Some(wanted)) => value == wanted,
                (Some(value), None) => !claimed(name, value),
                (None, _) => false,
            })
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.params.iter().find(|(known, _)| *known == name).map(|(_, value)| value.as_str())
    }

    fn read_form(&mut self, form: &[u8]) -> Result<(), RefusedRequest> {
        for (index, pair) in form.split(|&byte| byte == b'&').enumerate() {
            // Some servers also split at semicolons.
            let pieces = pair.split(|&byte| byte == b';').skip(usize::from(index < MOST_FIELDS));
            if pieces
                .flat_map(form_urlencoded::parse)
                .any(|(name, _)| self.significant(&name).is_some())
            {
                return Err(UNCLEAR);
            }
            form_urlencoded::parse(pair).try_for_each(|(name, value)| self.add(&name, &value))?;
        }
        Ok(())
    }

    async fn read_multipart(&mut self, kind: &str, body: Bytes) -> Result<(), RefusedRequest> {
        let boundary = multer::parse_boundary(kind).map_err(|_| UNREADABLE)?;
        let delimiters = memchr::memmem::find_iter(&body, &format!("--{boundary}")).count();
        let stream = http_body_util::BodyDataStream::new(http_body_util::Full::new(body));
        let mut form = multer::Multipart::new(stream, boundary);
        for parts in 0..=MOST_FIELDS {
            let Some(field) = form.next_field().await.map_err(|_| UNREADABLE)? else {
                // A laxer parser would find another part at a delimiter that this one passed over.
                return if delimiters == parts + 1 { Ok(()) } else { Err(UNREADABLE) };
            };
            let name = field.name().ok_or(UNREADABLE)?.to_owned();
            // Parsers differ on a part with two names, so only the form that browsers write is taken.
            let mut dispositions = field.headers().get_all(header::CONTENT_DISPOSITION).iter();
            let mut plain = format!("form-data; name=\"{name}\"");
            plain.extend(field.file_name().map(|file| format!("; filename=\"{file}\"")));
            if dispositions.next().is_none_or(|d| d != &plain)
                || dispositions.next().is_some()
                || plain.contains('\\')
            {
                return Err(UNCLEAR);
            }
            if self.significant(&name).is_some() {
                if field.headers().len() > 1 || field.file_name().is_some() {
                    return Err(UNCLEAR);
                }
                self.add(&name, &field.text().await.map_err(|_| UNREADABLE)?)?;
            }
        }
        Err(RefusedRequest {
            status: StatusCode::PAYLOAD_TOO_LARGE,
            reason: "its form has too many parts",
        })
    }

    fn add(&mut self, name: &str, value: &str) -> Result<(), RefusedRequest> {
        let Some(known) = self.significant(name) else { return Ok(()) };
        let value = match name.strip_prefix("_eventId_") {
            _ if known == "_method" => return Err(OVERRIDDEN),
            // A button's name carries the event. An image button adds `.x` and `.y`.
            Some(event) => event.strip_suffix(".x").or(event.strip_suffix(".y")).unwrap_or(event),
            None if name == known => value,
            None => return Err(UNCLEAR),
        };
        let earlier = if known == EXECUTION { self.execution.as_deref() } else { self.get(known) };
        match earlier {
            Some(earlier) if earlier != value => return Err(UNCLEAR),
            Some(_) => {}
            None if known == EXECUTION => self.execution = Some(value.to_owned()),
            None => self.params.push((known, value.to_owned())),
        }
        Ok(())
    }

    /// The parameter of the flow that some server would take this name for.
    fn significant(&self, name: &str) -> Option<&'a str> {
        if !self.route.in_flow {
            return folded(name).eq(folded("_method")).then_some("_method");
        }
        let own = self.route.params.iter().map(|(known, _)| known.as_str());
        let exact = own.clone().find(|&known| known == name);
        let mut all = own.chain([EVENT, EXECUTION, "_method"]);
        let button = name.starts_with("_eventId_").then_some(EVENT);
        let base = name.split_once('[').map_or(name, |(base, _)| base);
        button
            .or(exact)
            .or_else(|| all.find(|known| [name, base].iter().any(|n| folded(n).eq(folded(known)))))
    }
}

pub fn refuse_overrides(headers: &HeaderMap) -> Result<(), RefusedRequest> {
    // CGI gives `X_A` and `X-A` the same name.
    let overrides = |name: &str| OVERRIDES.iter().any(|known| same_header(known, name));
    if headers.keys().any(|name| overrides(name.as_str())) { Err(OVERRIDDEN) } else { Ok(()) }
}

pub fn same_header(a: &str, b: &str) -> bool {
    let fold = |byte: u8| if byte == b'_' { b'-' } else { byte.to_ascii_lowercase() };
    a.len() == b.len() && a.bytes().map(fold).eq(b.bytes().map(fold))
}

/// A browser that fetches ahead has not been told to by its user.
pub fn is_speculative(headers: &HeaderMap) -> bool {
    ["sec-purpose", "purpose", "x-moz"].iter().any(|name| headers.contains_key(*name))
}

/// A name as PHP rewrites it, and without case, as ASP.NET reads it.
fn folded(name: &str) -> impl Iterator<Item = char> {
    let rewrite = |c: char| if matches!(c, '.' | ' ' | '[') { '_' } else { c.to_ascii_lowercase() };
    name.trim_start().chars().take_while(|&c| c != '\0').map(rewrite)
}
