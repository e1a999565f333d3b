//! Tells a flow from another, and from what it was before a change.

use serde::Serialize;
use skep_flow::model::{Edge, Model, Role};

/// A position means something only in the version of the flow that it was reached in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FlowVersion {
    /// A hash of the flow's id.
    pub flow: u64,
    /// A hash of its states, steps and bindings. Layout, comments, formulas and passed paths
    /// do not count.
    pub content: u64,
}

impl FlowVersion {
    pub fn of(model: &Model) -> Self {
        let mut hasher = blake3::Hasher::new();
        add(&mut hasher, &model.site.pages);
        add(&mut hasher, &Vec::from_iter(model.variables.iter().map(|variable| &variable.name)));
        add(&mut hasher, &model.locations.len());
        for (at, location) in model.locations.iter().enumerate() {
            let state = model.state_at(at);
            let waits = (state.kind == skep_flow::Kind::View, model.is_final(at));
            add(&mut hasher, &(&state.name, location.depth, waits, &*state.pages));
        }
        for edge in model.edges.iter().chain([&model.start]) {
            let Edge { from, to, event, role, ops, binding, place: _ } = edge;
            let event = event.map(|event| &model.events[event]);
            add(&mut hasher, &(from, to, event, role_name(role), ops, binding.as_deref()));
        }
        Self { flow: short(blake3::hash(model.id.as_bytes())), content: short(hasher.finalize()) }
    }
}

/// The first 64 bits.
pub fn short(hash: blake3::Hash) -> u64 {
    u64::from_le_bytes(std::array::from_fn(|at| hash.as_bytes()[at]))
}

fn add(hasher: &mut blake3::Hasher, part: &impl Serialize) {
    hasher.update(&postcard::to_stdvec(part).expect("every part has a known length"));
}

fn role_name(role: &Role) -> &'static str {
    match role {
        Role::Transition => "transition",
        Role::Branch(_) => "branch",
        Role::Stay => "stay",
        Role::Exception => "exception",
        Role::Back => "back",
        Role::Summary => "summary",
        Role::Fault(_) => "fault",
    }
}
