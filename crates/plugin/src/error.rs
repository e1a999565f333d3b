//! Why a plugin did not open, or a call gave no result.

use std::time::Duration;

use skep_text::units::show_duration;

use super::Value;
use skep_run::{Denial, Report};

/// After the first four, the plugin can be called again.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the plugin threw {0}")]
    Thrown(Box<Thrown>),
    /// It threw, after it was refused something during this call.
    #[error("{}", .0.iter().map(Denial::to_string).collect::<Vec<_>>().join("\n"))]
    Denied(Vec<Denial>, Box<Thrown>),
    /// A value is not of the type asked for, or is over a limit.
    #[error("{0}")]
    BadValue(String),
    /// A rule or the veto refused an event of the host's.
    #[error("{0}")]
    Refused(String),
    /// The call took too long, and the cell was ended.
    #[error("a call reached its time limit of {}", show_duration(*.0))]
    TimedOut(Duration),
    /// The cell never started, or it exited, reached a limit or was ended by a rule.
    #[error("{}", .0.message.clone().unwrap_or(format!("the plugin exited with code {}", .0.exit_code.unwrap_or_default())))]
    Ended(Box<Report>),
    #[error(transparent)]
    Runner(#[from] skep_run::Error),
}

/// A Java exception. One from a plugin is the plugin's word.
#[derive(Clone, Debug, Default, PartialEq, thiserror::Error)]
#[error("{}: {}", .class.escape_debug(), .message.escape_debug())]
pub struct Thrown {
    pub class: String,
    pub message: String,
    pub trace: String,
    /// Those of its own, if the method declares it.
    pub fields: Vec<Value>,
}

impl Thrown {
    /// The plugin gets this class if the method declares it, and else a `RuntimeException`.
    pub fn new(class: &str, message: impl Into<String>) -> Self {
        Self { class: class.into(), message: message.into(), ..Self::default() }
    }

    pub(super) fn refusal(message: impl Into<String>) -> Self {
        Self::new("java.lang.SecurityException", message)
    }

    pub(super) fn failure(message: impl ToString) -> Self {
        Self::new("java.lang.RuntimeException", message.to_string())
    }

    pub(super) fn into_values(self) -> Vec<Value> {
        let class = Value::from(self.class);
        vec![class.clone(), self.message.into(), Value::Null, class, self.fields.into()]
    }

    pub(super) fn from_values(values: Vec<Value>) -> Option<Self> {
        type Text = Option<String>;
        let (class, message, trace, _, fields): (Text, Text, Text, Text, _) =
            Value::List(values).to()?;
        let [class, message, trace] = [class, message, trace].map(Option::unwrap_or_default);
        Some(Self { class, message, trace, fields })
    }
}
