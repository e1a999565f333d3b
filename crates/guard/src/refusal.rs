//! Why a request did not get the application's answer.

use http::StatusCode;

/// A refusal, or a failure to reach the application.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RefusedRequest {
    pub status: StatusCode,
    pub reason: Reason,
    /// A clause about the request, such as "its body is too large".
    pub detail: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    AlreadyDone,
    NotYet,
    NoLonger,
    OtherValue,
    Expired,
    NotInFlow,
    Unclear,
    /// Nothing reached the application.
    Unavailable,
    /// The application may have acted.
    OutcomeUnknown,
}

/// Marks a response that the proxy made because the application gave none.
#[derive(Clone)]
pub struct Unanswered {
    pub refusal: RefusedRequest,
    /// For the operator.
    pub cause: String,
}

impl Reason {
    pub const ALL: [Self; 9] = [
        Self::AlreadyDone,
        Self::NotYet,
        Self::NoLonger,
        Self::OtherValue,
        Self::Expired,
        Self::NotInFlow,
        Self::Unclear,
        Self::Unavailable,
        Self::OutcomeUnknown,
    ];

    /// As programs see it: in JSON, logs and metrics.
    pub fn code(self) -> &'static str {
        match self {
            Self::AlreadyDone => "already-done",
            Self::NotYet => "not-yet",
            Self::NoLonger => "no-longer",
            Self::OtherValue => "other-value",
            Self::Expired => "expired",
            Self::NotInFlow => "not-in-flow",
            Self::Unclear => "unclear",
            Self::Unavailable => "unavailable",
            Self::OutcomeUnknown => "outcome-unknown",
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::AlreadyDone => "Already done",
            Self::NotYet => "Not yet",
            Self::NoLonger => "No longer possible",
            Self::OtherValue => "Not what you chose",
            Self::Expired => "Session expired",
            Self::NotInFlow | Self::Unclear => "Request refused",
            Self::Unavailable => "Service unavailable",
            Self::OutcomeUnknown => "Outcome unknown",
        }
    }
}

impl RefusedRequest {
    pub const ALREADY_DONE: Self = Self::forbidden(
        Reason::AlreadyDone,
        "the application has already handled the same request",
    );
    pub const EXPIRED: Self = Self::forbidden(Reason::Expired, "its session has expired");
    pub const TOO_LARGE: Self =
        Self::unclear("its body is too large").with_status(StatusCode::PAYLOAD_TOO_LARGE);

    /// A request that the application might read differently from the guard.
    pub const fn unclear(detail: &'static str) -> Self {
        Self { status: StatusCode::BAD_REQUEST, reason: Reason::Unclear, detail }
    }

    pub const fn forbidden(reason: Reason, detail: &'static str) -> Self {
        Self { status: StatusCode::FORBIDDEN, reason, detail }
    }

    pub const fn failed(reason: Reason, detail: &'static str) -> Self {
        Self { status: StatusCode::BAD_GATEWAY, reason, detail }
    }

    pub const fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    /// What the client is told. It claims nothing that the guard does not know.
    pub fn message(self) -> String {
        let detail = self.detail;
        match self.reason {
            Reason::AlreadyDone => format!("This request was not sent again: {detail}."),
            Reason::OutcomeUnknown => format!(
                "This request may have been carried out: {detail}. Check before you send it again."
            ),
            Reason::Unavailable => {
                format!("This request was not sent: {detail}. It is safe to send it again.")
            }
            Reason::Expired => format!(
                "This request was not sent: {detail}. What you sent before may have been carried out."
            ),
            _ => format!("This request was not sent: {detail}."),
        }
    }
}
