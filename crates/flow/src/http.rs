//! How a flow's states and events look over HTTP. The guard gives these their meaning.
//!
//! The guard tells a changed flow from an unchanged one by how these types serialise.

use serde::Serialize;

use crate::SourceLine;

/// A parameter, JSON field or header, with the value that it must have, if any.
pub type Field = (String, Option<String>);

/// Requests that show a state, signal an event, or pass unchecked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct RequestPattern {
    /// In upper case. `*` stands for all.
    pub methods: Vec<String>,
    /// A `*` or a [`Placeholder`] stands for one segment, and a final `**` for all that remain.
    pub path: String,
    /// Query or form parameters.
    pub params: Vec<Field>,
    /// Fields of a JSON body. Dots lead into nested objects.
    pub json: Vec<Field>,
    /// The placeholders that take the request's value. The others must have it already.
    pub binds: Vec<String>,
    #[serde(skip)]
    pub place: SourceLine,
}

/// Responses that mean a transition was taken. Every part given must match.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ResponsePattern {
    /// Inclusive ranges.
    pub statuses: Vec<(u16, u16)>,
    /// A path pattern for the `Location` header, with parameters after a `?`.
    pub location: Option<String>,
    pub header: Option<Field>,
    /// A cookie that the response sets.
    pub cookie: Option<String>,
    pub json: Vec<Field>,
    /// The JSON field that gives the client its next bearer token.
    pub token: Option<String>,
    /// The placeholders that take the response's value.
    pub binds: Vec<String>,
    #[serde(skip)]
    pub place: SourceLine,
}

/// The alternative requests and responses of one transition.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Binding {
    pub requests: Vec<RequestPattern>,
    pub responses: Vec<ResponsePattern>,
}

/// What a flow says of the application as a whole.
#[derive(Clone, Debug, Default)]
pub struct Site {
    /// The pages of every view that names none, which also start the flow.
    pub pages: Vec<RequestPattern>,
    pub pass: Vec<RequestPattern>,
    /// Cookies that the client may choose itself.
    pub client_cookies: Vec<String>,
}

/// `{NAME}` in place of a segment or a value, or `{NAME...}` for several values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placeholder<'a> {
    pub name: &'a str,
    pub is_list: bool,
}

impl<'a> Placeholder<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let inner = text.strip_prefix('{')?.strip_suffix('}')?;
        let list = inner.strip_suffix("...");
        Some(Self { name: list.unwrap_or(inner), is_list: list.is_some() })
    }
}

impl RequestPattern {
    /// The segments and values, each of which may be a placeholder.
    pub(crate) fn parts(&self) -> impl Iterator<Item = &str> {
        self.path.split('/').chain(values(&self.params)).chain(values(&self.json))
    }

    /// The names whose values a request must repeat.
    pub fn needs(&self) -> impl Iterator<Item = &str> {
        names(self.parts()).filter(|name| !self.binds.iter().any(|bound| bound == name))
    }
}

impl ResponsePattern {
    /// The segments and values, each of which may be a placeholder.
    pub(crate) fn parts(&self) -> impl Iterator<Item = &str> {
        let location = self.location.as_deref().unwrap_or_default();
        let (path, query) = location.split_once('?').unwrap_or((location, ""));
        let params = query.split('&').filter_map(|param| Some(param.split_once('=')?.1));
        let others = values(self.header.as_slice()).chain(values(&self.json));
        path.split('/').chain(params).chain(others)
    }

    pub fn reads_body(&self) -> bool {
        !self.json.is_empty() || self.token.is_some()
    }
}

impl Binding {
    /// The names that have a value after the transition. All alternatives agree on them.
    pub(crate) fn binds(&self) -> impl Iterator<Item = &String> {
        let of_requests = self.requests.iter().take(1).flat_map(|request| &request.binds);
        of_requests.chain(self.responses.iter().take(1).flat_map(|response| &response.binds))
    }

    /// The names without whose values no request can signal the transition.
    pub(crate) fn needs(&self) -> impl Iterator<Item = &str> {
        let of_first = self.requests.iter().take(1).flat_map(RequestPattern::needs);
        of_first.filter(|name| self.requests.iter().all(|it| it.needs().any(|own| own == *name)))
    }
}

/// The names of the placeholders among these segments and values.
pub(crate) fn names<'a>(parts: impl Iterator<Item = &'a str>) -> impl Iterator<Item = &'a str> {
    parts.filter_map(Placeholder::parse).map(|placeholder| placeholder.name)
}

fn values(fields: &[Field]) -> impl Iterator<Item = &str> {
    fields.iter().filter_map(|(_, value)| value.as_deref())
}
