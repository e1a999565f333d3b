//! What came of a question on one node, as text and as JSON.

use std::fmt::{self, Display};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use skep_text::terminal;

use crate::text::printable;
use crate::{Name, PublicKey};

#[derive(Clone, Debug)]
pub struct Answer {
    pub node: Name,
    pub key: PublicKey,
    /// Whether another node, whose answer came before, has the same name.
    pub is_namesake: bool,
    /// A report's status, or `refused`, or `no-answer`.
    pub status: String,
    pub exit_code: Option<u8>,
    pub message: Option<String>,
    pub output: Vec<u8>,
    pub errors: Vec<u8>,
}

/// How many nodes had each kind of answer.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    pub ok: usize,
    pub failed: usize,
    pub refused: usize,
    pub silent: usize,
    /// Of all these, the nodes that have the name of an earlier one.
    pub namesakes: usize,
}

pub(super) const REFUSED: &str = "refused";
pub(super) const NO_ANSWER: &str = "no-answer";

impl Answer {
    pub(super) fn without_output(key: PublicKey, node: Name, status: &str, message: &str) -> Self {
        let message = Some(printable(message.as_bytes()));
        let message = message.filter(|message| !message.is_empty() || status == REFUSED);
        let (exit_code, output, errors) = Default::default();
        Self {
            node,
            key,
            is_namesake: false,
            status: status.into(),
            exit_code,
            message,
            output,
            errors,
        }
    }

    /// The output and the errors. Each line has the node's name in front, and cannot steer a
    /// terminal or pass for another node's.
    pub fn to_text(&self) -> [String; 2] {
        let label = self.label();
        [&self.output, &self.errors].map(|bytes| {
            let text = String::from_utf8_lossy(bytes);
            let text = terminal::lines(&text);
            text.lines().flat_map(|line| [label.as_str(), ": ", line, "\n"]).collect()
        })
    }

    /// What to say of it, unless the program succeeded.
    pub fn remark(&self) -> Option<String> {
        let what = match &*self.status {
            "ok" => return None,
            REFUSED => "refused",
            NO_ANSWER => "did not answer",
            _ => "failed",
        };
        let exited = self.exit_code.map(|code| format!("the program exited with code {code}"));
        let why = self.message.as_ref().or(exited.as_ref()).unwrap_or(&self.status);
        Some(format!("{} {what}: {why}", self.label()))
    }

    fn label(&self) -> String {
        match self.is_namesake {
            true => format!("{}/{}", self.node, self.key.short()),
            false => self.node.to_string(),
        }
    }

    /// A stream that is not UTF-8 is in base64, under a name that says so.
    pub fn to_json(&self) -> Value {
        let Self { node, key, status, exit_code, message, .. } = self;
        let mut object = json!({
            "format": 1, "node": node, "key": key, "status": status,
            "exit_code": exit_code, "message": message,
        });
        for (name, bytes) in [("output", &self.output), ("errors", &self.errors)] {
            match str::from_utf8(bytes) {
                Ok(text) => object[name] = text.into(),
                Err(_) => object[format!("{name}_base64")] = STANDARD.encode(bytes).into(),
            }
        }
        object
    }
}

impl Counts {
    pub(super) fn add(&mut self, answer: &Answer) {
        *match &*answer.status {
            "ok" => &mut self.ok,
            REFUSED => &mut self.refused,
            NO_ANSWER => &mut self.silent,
            _ => &mut self.failed,
        } += 1;
        self.namesakes += usize::from(answer.is_namesake);
    }

    pub fn is_all_ok(&self) -> bool {
        self.failed + self.refused + self.silent == 0
    }
}

impl Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { ok, failed, refused, silent, namesakes } = *self;
        write!(f, "{ok} of {} nodes answered", ok + failed + refused + silent)?;
        let others = [(failed, "failed"), (refused, "refused"), (silent, "did not answer")];
        let mut others = others.into_iter().filter(|(count, _)| *count > 0);
        others.try_for_each(|(count, what)| write!(f, ", {count} {what}"))?;
        match namesakes {
            0 => Ok(()),
            count => write!(f, "; {count} had another's name, and are shown as NAME/KEY"),
        }
    }
}
