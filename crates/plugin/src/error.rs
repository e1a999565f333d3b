//! Why a plugin did not open, or a call gave no result.

use std::time::Duration;

use skep_channel::Error as Lost;
use skep_run::{Denial, Report};
use skep_text::units::show_duration;

use crate::value::Value;
use crate::wire::{RETURN, THROW, Transport, Wire};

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

    pub(crate) fn refusal(message: impl Into<String>) -> Self {
        Self::new("java.lang.SecurityException", message)
    }

    pub(crate) fn failure(message: impl ToString) -> Self {
        Self::new("java.lang.RuntimeException", message.to_string())
    }

    /// The values of a `THROW`. `Throwables.java` describes the list among them.
    fn into_values(self) -> Vec<Value> {
        let (class, message) = (Value::from(self.class), Value::from(self.message));
        let none = Vec::<Value>::new();
        let copy = (class.clone(), class.clone(), message.clone(), self.fields, (), (), none, ());
        vec![class, message, Value::Null, copy.into(), Value::Null]
    }

    pub(crate) fn from_values(values: Vec<Value>) -> Option<Self> {
        type Text = Option<String>;
        type Copy = (Value, Value, Value, Vec<Value>, Value, Value, Value, Value);
        let (class, message, trace, copy, _): (Text, Text, Text, Option<Copy>, Value) =
            Value::List(values).to()?;
        let [class, message, trace] = [class, message, trace].map(Option::unwrap_or_default);
        Some(Self { class, message, trace, fields: copy.map(|copy| copy.3).unwrap_or_default() })
    }
}

/// Answers the call with this id.
pub(crate) fn reply(
    wire: &mut Wire<impl Transport>,
    id: i64,
    answer: Result<Value, Thrown>,
) -> Result<(), Lost> {
    let sent = match answer {
        Ok(value) => wire.send(RETURN, id, &[value])?,
        Err(thrown) => wire.send(THROW, id, &thrown.into_values())?,
    };
    sent.or_else(|bad| {
        wire.send(THROW, id, &Thrown::failure(bad).into_values())?.map_err(|_| Lost::Broken)
    })
}
