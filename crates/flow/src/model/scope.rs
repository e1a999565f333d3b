//! Tracked variables, and how long each lives.

use super::expression::{self, is_identifier};

#[derive(Clone, Debug)]
pub struct Variable {
    /// Unique in the model: `NAME`, or `FLOW#NAME` in a subflow.
    pub name: String,
    /// As the flow writes it, without a scope.
    pub id: String,
    pub scope: Scope,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    Request,
    Flash,
    View,
    Flow,
    Conversation,
    /// Declared with `<skep:property>`.
    Property,
    /// The model's own record of where the back button leads.
    History,
}

pub(super) const PREFIXES: [(Scope, &str); 5] = [
    (Scope::Flow, "flowScope"),
    (Scope::Conversation, "conversationScope"),
    (Scope::View, "viewScope"),
    (Scope::Flash, "flashScope"),
    (Scope::Request, "requestScope"),
];

impl Scope {
    /// Splits `flowScope.x` or `flowScope['x']`. A bare name has no scope.
    pub(crate) fn split(text: &str) -> Option<(Option<Scope>, &str)> {
        let text = expression::unwrap(text);
        let scoped = PREFIXES.iter().find_map(|&(scope, prefix)| {
            let rest = text.strip_prefix(prefix)?;
            let indexed = || rest.strip_prefix("['")?.strip_suffix("']");
            Some((Some(scope), rest.strip_prefix('.').or_else(indexed)?))
        });
        Some(scoped.unwrap_or((None, text))).filter(|(_, name)| is_identifier(name))
    }

    pub(super) fn prefix(self) -> &'static str {
        PREFIXES.iter().find(|(scope, _)| *scope == self).map_or("", |(_, prefix)| prefix)
    }
}
