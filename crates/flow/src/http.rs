//! How a flow's states and events look over HTTP. The guard gives these their meaning.

use crate::SourceLine;

/// Requests that show a state, signal an event, or pass unchecked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RequestPattern {
    /// In upper case.
    pub methods: Vec<String>,
    /// A `*` segment stands for any one segment, and a final `**` for all that remain.
    pub path: String,
    /// Query or form parameters, each with the value that it must have, if any.
    pub params: Vec<(String, Option<String>)>,
    pub place: SourceLine,
}

/// Responses that mean a transition was taken. Every part given must match.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResponsePattern {
    /// Inclusive ranges.
    pub statuses: Vec<(u16, u16)>,
    /// A path pattern for the `Location` header, with parameters after a `?`.
    pub location: Option<String>,
    /// A header, with the value that it must have, if any.
    pub header: Option<(String, Option<String>)>,
    /// A cookie that the response sets.
    pub cookie: Option<String>,
    pub place: SourceLine,
}

/// The alternative requests and responses of one transition.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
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
