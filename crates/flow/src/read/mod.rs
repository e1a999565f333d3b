//! Flow definitions as their files give them, for both dialects of Spring Web Flow.

mod beans;
mod catalog;
mod extension;
mod files;
mod ids;
mod inherit;
mod locations;
mod registry;
mod resolver;
mod schema;
mod spring;
mod xml;

use std::sync::Arc;

pub use registry::Registry;
pub(crate) use resolver::{Family, Resolver};

use crate::http::{Binding, RequestPattern, Site};
use crate::report::Child;
use crate::{Back, SourceLine, Specs};

/// The five kinds of state. Only a view waits for the client.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    View,
    Action,
    Decision,
    Subflow,
    End,
    /// Where a run goes when Spring would throw. No file declares it.
    Error,
}

#[derive(Clone, Debug)]
pub(crate) struct Flow {
    pub id: String,
    pub place: SourceLine,
    /// Written in the 1.0 dialect.
    pub legacy: bool,
    pub is_abstract: bool,
    pub parents: Vec<String>,
    pub start: Option<(String, SourceLine)>,
    pub states: Vec<State>,
    pub globals: Vec<Transition>,
    /// Variables and inputs, which are filled before the start actions run.
    pub inputs: Vec<Action>,
    pub on_start: Vec<Action>,
    pub on_end: Vec<Action>,
    pub inline: Vec<Flow>,
    pub properties: Vec<Property>,
    pub back: Option<Back>,
    pub site: Site,
    pub specs: Specs,
}

#[derive(Clone, Debug)]
pub(crate) struct State {
    pub id: String,
    pub kind: Kind,
    pub place: SourceLine,
    pub parent: Option<String>,
    pub subflow: Option<String>,
    /// A view with a model, whose validation can keep the client where it is.
    pub validates: bool,
    /// It has an `<exception-handler>`, which Spring asks before the global handlers.
    pub has_handler_bean: bool,
    pub on_entry: Vec<Action>,
    pub on_render: Vec<Action>,
    /// An action state's actions, or what a subflow state takes back from its subflow.
    pub actions: Vec<Action>,
    pub on_exit: Vec<Action>,
    pub transitions: Vec<Transition>,
    pub pages: Vec<RequestPattern>,
}

/// A `<transition>`, or one branch of an `<if>`.
#[derive(Clone, Debug)]
pub(crate) struct Transition {
    pub on: Trigger,
    pub to: Option<String>,
    pub place: SourceLine,
    pub actions: Vec<Action>,
    pub history: Option<History>,
    pub binds: Option<bool>,
    /// `skep:if`.
    pub condition: Option<String>,
    pub binding: Option<Arc<Binding>>,
    pub inherited: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Trigger {
    Any,
    Event(String),
    Test(String),
    Exception(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum History {
    Preserve,
    Discard,
    Invalidate,
}

#[derive(Clone, Debug)]
pub(crate) enum Action {
    /// An assignment. Without a value, it comes from outside the flow.
    Set { target: String, value: Option<String> },
    /// Application code. Its result is an event, which a name qualifies.
    Evaluate { expression: String, result: Option<String>, named: bool },
    /// `<skep:set>`.
    Property { name: String, value: String, condition: Option<String>, place: SourceLine },
}

#[derive(Clone, Debug)]
pub(crate) struct Property {
    pub name: String,
    pub initial: bool,
    pub place: SourceLine,
}

/// Whether Spring computes this attribute at run time.
pub(crate) fn is_computed(text: &str) -> bool {
    text.contains("${") || text.contains("#{") || text.starts_with("bean:")
}

impl From<&Flow> for Child {
    fn from(flow: &Flow) -> Self {
        Self { flow: flow.id.clone(), file: flow.place.file.clone() }
    }
}

impl Flow {
    pub fn has_no_states(&self) -> crate::Error {
        self.place.error(format!("the flow `{}` has no states", self.id))
    }

    pub fn transitions(&self) -> impl Iterator<Item = &Transition> {
        self.states.iter().flat_map(|state| &state.transitions).chain(&self.globals)
    }

    pub fn actions(&self) -> impl Iterator<Item = &Action> {
        let of_states = self.states.iter().flat_map(State::actions);
        let of_globals = self.globals.iter().flat_map(|transition| &transition.actions);
        self.inputs
            .iter()
            .chain(&self.on_start)
            .chain(of_states)
            .chain(of_globals)
            .chain(&self.on_end)
    }

    /// The number of parts, for limits.
    pub fn size(&self) -> usize {
        let Site { pages, pass, client_cookies } = &self.site;
        let declared = [self.specs.stated.len(), pages.len(), pass.len()];
        declared.iter().sum::<usize>()
            + client_cookies.len()
            + self.properties.len()
            + self.states.iter().map(State::size).sum::<usize>()
            + self.globals.iter().map(Transition::size).sum::<usize>()
            + self
                .inputs
                .iter()
                .chain(&self.on_start)
                .chain(&self.on_end)
                .map(Action::size)
                .sum::<usize>()
    }
}

impl State {
    fn own_actions(&self) -> impl Iterator<Item = &Action> {
        [&self.on_entry, &self.on_render, &self.actions, &self.on_exit].into_iter().flatten()
    }

    fn actions(&self) -> impl Iterator<Item = &Action> {
        self.own_actions().chain(self.transitions.iter().flat_map(|transition| &transition.actions))
    }

    fn size(&self) -> usize {
        weight([self.parent.as_ref(), self.subflow.as_ref()])
            + self.pages.iter().map(|page| weight([Some(&page.path)])).sum::<usize>()
            + self.own_actions().map(Action::size).sum::<usize>()
            + self.transitions.iter().map(Transition::size).sum::<usize>()
    }
}

impl Transition {
    pub fn size(&self) -> usize {
        let on = match &self.on {
            Trigger::Any => None,
            Trigger::Event(text) | Trigger::Test(text) | Trigger::Exception(text) => Some(text),
        };
        weight([on, self.to.as_ref(), self.condition.as_ref()])
            + self.actions.iter().map(Action::size).sum::<usize>()
    }
}

impl Action {
    pub fn size(&self) -> usize {
        weight(match self {
            Action::Set { target, value } => [Some(target), value.as_ref()],
            Action::Evaluate { expression, result, .. } => [Some(expression), result.as_ref()],
            Action::Property { value, condition, .. } => [Some(value), condition.as_ref()],
        })
    }
}

/// Long expressions count as several parts, since each copy costs their length.
fn weight<const N: usize>(texts: [Option<&String>; N]) -> usize {
    1 + texts.into_iter().flatten().map(String::len).sum::<usize>() / 32
}
