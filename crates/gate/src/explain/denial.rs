//! A refusal as users read it. The guest chose its target, so every part is escaped.

use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use skep_logic::{Source, Value};
use skep_text::terminal;

use super::remedy::{Grant, Remedy};
use crate::Event;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Denial {
    /// `read`, `write`, `delete`, `exec`, `load`, `resolve`, `connect` or `send`; or, under a
    /// rule, the name of the event.
    pub action: String,
    pub target: String,
    pub count: u64,
    /// What would allow it. In JSON this is the options, quoted for a shell.
    pub grant: Option<Remedy>,
    pub rule: Option<String>,
    /// Why there is no such option, or why the grants given were not enough.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Denial {
    /// How many different denials a job reports.
    pub const MOST: usize = 100;
    /// A host's event may have any argument. No path is longer.
    const LONGEST_TARGET: usize = 4096;

    pub(crate) fn new(action: &str, target: &[u8]) -> Self {
        let target = terminal::line(&String::from_utf8_lossy(
            &target[..target.len().min(Self::LONGEST_TARGET)],
        ))
        .into_owned();
        Self { action: action.into(), target, count: 1, grant: None, rule: None, reason: None }
    }

    /// For a file that the manifest of `jar` names. Under rules, no grant brings that in.
    pub fn of_manifest(path: &Path, jar: &Path, is_grantable: bool) -> Self {
        let option = if is_grantable { Grant::Read } else { Grant::ClassPath };
        let denial = Self::new("read", path.as_os_str().as_bytes());
        denial
            .because(&format!("the manifest of {jar:?} names it"))
            .allowed_by([option(path.into())])
    }

    pub(crate) fn by_rule(event: &Event, rule: &str) -> Self {
        let spell = |value: &Value| match value {
            Value::Text(text) => text.to_vec(),
            other => other.to_string().into(),
        };
        let args: Vec<_> = event.args.iter().map(spell).collect();
        let target = match (&*event.name, &args[..]) {
            // Without the size of a `send`, all on one connection are one denial.
            ("connect" | "send" | "accept", [host, port, ..]) if host.contains(&b':') => {
                [b"[", &**host, b"]:", port].concat()
            }
            ("connect" | "send" | "accept", [host, port, ..]) => [&**host, b":", port].concat(),
            _ => args.join(&b", "[..]),
        };
        let reason = (event.source == Source::Guest)
            .then(|| "the guest's own code reported this call; hostile code could hide it".into());
        Self { rule: Some(rule.into()), reason, ..Self::new(&event.name, &target) }
    }

    pub(crate) fn by_deny_entry(self) -> Self {
        self.because("a deny entry of the policy covers it")
    }

    pub(crate) fn because(self, reason: &str) -> Self {
        Self { reason: Some(reason.into()), ..self }
    }

    pub(crate) fn allowed_by(self, grants: impl IntoIterator<Item = Grant>) -> Self {
        let grants = Vec::from_iter(grants);
        // An option would split `/a:/etc` into two grants.
        if grants
            .iter()
            .filter_map(Grant::path)
            .any(|path| path.as_os_str().as_bytes().contains(&b':'))
        {
            return self.because("a path with a colon can be granted only in a policy file");
        }
        Self { grant: Some(Remedy(grants)), ..self }
    }
}

/// The first line says what was denied, and any further ones what to do.
impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "denied: {} {}", self.action, self.target)?;
        self.rule
            .iter()
            .try_for_each(|rule| write!(f, "\nit would break the rule {}", terminal::line(rule)))?;
        self.reason.iter().try_for_each(|reason| write!(f, "\n{reason}"))?;
        self.grant.iter().try_for_each(|grant| write!(f, "\nallow it with {grant}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_colon_suggests_no_grant() {
        let denial = Denial::new("read", b"/a:/etc").allowed_by([Grant::Read("/a:/etc".into())]);
        assert_eq!(
            denial.to_string(),
            "denied: read /a:/etc\na path with a colon can be granted only in a policy file"
        );
    }
}
