//! What a request says, as far as the flow is concerned.

use bytes::Bytes;
use http::{HeaderMap, Method, StatusCode, header};
use skep_flow::http::{Field, Placeholder, RequestPattern};

use crate::data::{Bound, Data, Matcher, Value};
use crate::json::Json;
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
    RefusedRequest::unclear("a parameter is repeated, or oddly written");
const OVERRIDDEN: RefusedRequest = RefusedRequest::unclear("it overrides its own method or path");
const UNREADABLE: RefusedRequest = RefusedRequest::unclear("its body is not a plain form or JSON")
    .with_status(StatusCode::UNSUPPORTED_MEDIA_TYPE);

#[derive(Clone)]
pub struct Signal<'a> {
    pub route: &'a Route,
    pub method: Method,
    pub execution: Option<String>,
    ignores_data: bool,
    /// Canonical.
    path: &'a str,
    /// Only those that the route tells requests apart by, and the event.
    params: Fields<'a>,
    json: Fields<'a>,
    /// How many of `params` came in the query, once the body is being read.
    from_query: usize,
}

type Fields<'a> = Vec<(&'a str, Value)>;

impl<'a> Signal<'a> {
    pub fn new(
        route: &'a Route,
        method: Method,
        path: &'a str,
        query: Option<&str>,
    ) -> Result<Self, RefusedRequest> {
        let mut signal = Self {
            route,
            method,
            execution: None,
            ignores_data: false,
            path,
            params: Vec::new(),
            json: Vec::new(),
            from_query: 0,
        };
        query.map_or(Ok(()), |query| signal.read_form(query.as_bytes()))?;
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
                detail: "its charset could hide a parameter",
                ..UNREADABLE
            });
        }
        if kinds.next().is_some() || headers.contains_key(header::CONTENT_ENCODING) {
            return Err(UNREADABLE);
        }
        // Servers differ on whether the body of a GET has parameters.
        if matches!(self.method, Method::GET | Method::HEAD) {
            return Err(RefusedRequest::unclear("it is a GET with a body"));
        }
        self.from_query = self.params.len();
        let has_fields = !self.route.params.is_empty() || !self.route.json.is_empty();
        match lower.split([';', ',', ' ']).next().unwrap_or_default() {
            "" | "multipart/mixed" => Err(UNREADABLE),
            json if has_fields && (json == "application/json" || json.ends_with("+json")) => {
                self.read_json(body)
            }
            // Laravel takes the method from a JSON body too.
            _ if !has_fields && lower.contains("json") && overrides_method(body) => Err(OVERRIDDEN),
            // Some servers read JSON whatever the body is said to be.
            _ if has_fields && may_be_json(body) => Err(UNREADABLE),
            "application/x-www-form-urlencoded" => self.read_form(body),
            "multipart/form-data" => {
                match lower.split(';').skip(1).filter(|p| p.contains("boundary")).count() {
                    1 => self.read_multipart(kind, body.clone()).await,
                    _ => Err(UNREADABLE),
                }
            }
            _ if has_fields => Err(UNREADABLE),
            _ => Ok(()),
        }
    }

    /// The same request, as if it had each value that a step has bound.
    pub fn ignoring_data(&self) -> Self {
        Self { ignores_data: true, ..self.clone() }
    }

    pub fn event(&self) -> Option<&str> {
        match get(&self.params, EVENT)? {
            Value::One(event) => Some(event),
            _ => None,
        }
    }

    pub fn is_read(&self) -> bool {
        matches!(self.method, Method::GET | Method::HEAD)
    }

    /// Whether it may do something, and not only show a page.
    pub fn acts(&self) -> bool {
        !self.is_read() || !self.route.has_page || self.event().is_some()
    }

    pub fn passes(&self) -> bool {
        let is_plain = self.params.is_empty() && self.json.is_empty() && self.execution.is_none();
        self.route.passes(if self.is_read() { "GET" } else { self.method.as_str() })
            && (!self.route.in_flow || is_plain)
    }

    /// If the request is one of the pattern's, what it binds.
    pub fn matches(&self, pattern: &RequestPattern, held: &Data) -> Option<Bound> {
        let names = |method: &String| {
            method == self.method.as_str() || (method == "*" && self.method != Method::HEAD)
        };
        pattern.methods.iter().any(names).then(|| self.is_at(pattern, None, held))?
    }

    /// If this is the pattern's path with exactly its fields, apart from the parameter `ignored`,
    /// what it binds.
    pub fn is_at(
        &self,
        pattern: &RequestPattern,
        ignored: Option<&str>,
        held: &Data,
    ) -> Option<Bound> {
        let mut matcher = Matcher::new((!self.ignores_data).then_some(held), &pattern.binds);
        let fits = self.route.is_of(pattern)
            && self
                .params
                .iter()
                .all(|(name, _)| Some(*name) == ignored || has(&pattern.params, name))
            && self.json.iter().all(|(name, _)| has(&pattern.json, name))
            && matcher.segments(&pattern.path, self.path)
            && all_fit(&mut matcher, &pattern.params, &self.params, &self.route.params)
            && all_fit(&mut matcher, &pattern.json, &self.json, &self.route.json);
        fits.then_some(matcher.bound)
    }

    fn read_json(&mut self, body: &[u8]) -> Result<(), RefusedRequest> {
        let unclear = RefusedRequest::unclear("its JSON is ill-formed, or can be read in two ways");
        let json = Json::parse(body).ok_or(unclear)?;
        // Some servers give the members of a JSON body as parameters.
        let is_harmless = |name: &str, _| match self.significant(name) {
            None | Some(EVENT | EXECUTION) => true,
            Some(_) => self.route.json.iter().any(|(field, _)| first_step(field) == name),
        };
        json.members(is_harmless).map_err(|_| unclear)?;
        for (name, _) in &self.route.json {
            if get(&self.json, name).is_none() {
                let value = json.field(name).map_err(|_| unclear)?;
                self.json.extend(value.map(|value| (name.as_str(), value)));
            }
        }
        Ok(())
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
        Err(RefusedRequest { detail: "its form has too many parts", ..RefusedRequest::TOO_LARGE })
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
        if known == EXECUTION {
            let earlier = self.execution.replace(value.to_owned());
            return if earlier.is_none_or(|earlier| earlier == value) {
                Ok(())
            } else {
                Err(UNCLEAR)
            };
        }
        if known != EVENT && !has(&self.route.params, known) {
            return Err(RefusedRequest::unclear("it has a parameter in place of a JSON field"));
        }
        let Some(index) = self.params.iter().position(|(name, _)| *name == known) else {
            self.params.push((known, Value::One(value.to_owned())));
            return Ok(());
        };
        let is_list = self.route.params.iter().any(|(name, wanted)| {
            name == known
                && wanted.as_deref().and_then(Placeholder::parse).is_some_and(|it| it.is_list)
        });
        let earlier = &mut self.params[index].1;
        match earlier {
            // Servers differ on whether the query and the body add up.
            _ if is_list && index < self.from_query => return Err(UNCLEAR),
            Value::List(items) => items.push(value.to_owned()),
            Value::One(first) if is_list => {
                *earlier = Value::List(vec![std::mem::take(first), value.to_owned()]);
            }
            Value::One(first) if first == value => {}
            _ => return Err(UNCLEAR),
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
        let json = self.route.json.iter().flat_map(|(field, _)| [field, first_step(field)]);
        let mut all = own.chain([EVENT, EXECUTION, "_method"]).chain(json);
        let button = name.starts_with("_eventId_").then_some(EVENT);
        let base = name.split_once('[').map_or(name, |(base, _)| base);
        button
            .or(exact)
            .or_else(|| all.find(|known| [name, base].iter().any(|n| folded(n).eq(folded(known)))))
    }
}

/// Whether `found` has each wanted field. `named` has all that the route's bindings want.
fn all_fit(matcher: &mut Matcher, wanted: &[Field], found: &Fields, named: &[Field]) -> bool {
    let is_text = |wanted: &&String| Placeholder::parse(wanted).is_none();
    // "Any value" and a placeholder leave out the values that other bindings have claimed.
    let is_claimed = |name: &str, value: &String| {
        let claims = named.iter().filter(|(other, _)| other == name);
        let mut texts = claims.filter_map(|(_, wanted)| wanted.as_ref()).filter(is_text);
        texts.any(|text| text.eq_ignore_ascii_case(value.trim()))
    };
    wanted.iter().all(|(name, wanted)| {
        let Some(value) = get(found, name) else { return false };
        let items = match value {
            Value::One(only) => std::slice::from_ref(only),
            Value::List(items) => items,
            Value::Null | Value::Nested => &[],
        };
        (wanted.iter().any(|it| is_text(&it)) || !items.iter().any(|item| is_claimed(name, item)))
            && matcher.field(wanted.as_deref(), value)
    })
}

fn get<'f>(fields: &'f Fields, name: &str) -> Option<&'f Value> {
    fields.iter().find(|(known, _)| *known == name).map(|(_, value)| value)
}

fn has(fields: &[Field], name: &str) -> bool {
    fields.iter().any(|(known, _)| known == name)
}

fn first_step(field: &str) -> &str {
    field.split_once('.').map_or(field, |(first, _)| first)
}

fn overrides_method(body: &[u8]) -> bool {
    let mut is_found = false;
    let look = |name: &str, _| {
        is_found |= name == "_method";
        true
    };
    // What is not JSON has no members.
    let _ = Json::parse(body).map(|json| json.members(look));
    is_found
}

/// Also true after a byte-order mark or a comment, or in UTF-16.
fn may_be_json(body: &[u8]) -> bool {
    matches!(body.trim_ascii_start().first(), Some(b'{' | b'[' | b'/' | 0 | 0xef | 0xfe | 0xff))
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
