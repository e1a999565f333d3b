//! Merging a parent into its child, as Spring's flow models do: the child's attributes win,
//! the parent's actions come first, and its other parts come last.

use rustc_hash::FxHashMap;

use super::{Flow, State, Transition};
use crate::Result;

pub fn merge_flow(child: &mut Flow, parent: &Flow) -> Result<()> {
    inherit(&mut child.start, &parent.start);
    inherit(&mut child.back, &parent.back);
    prepend(&mut child.inputs, &parent.inputs);
    prepend(&mut child.on_start, &parent.on_start);
    prepend(&mut child.on_end, &parent.on_end);
    merge_transitions(&mut child.globals, &parent.globals);
    child.properties.extend_from_slice(&parent.properties);
    child.site.pages.extend_from_slice(&parent.site.pages);
    child.site.pass.extend_from_slice(&parent.site.pass);
    child.site.client_cookies.extend_from_slice(&parent.site.client_cookies);
    child.specs.stated.extend_from_slice(&parent.specs.stated);
    let own: FxHashMap<String, usize> =
        child.states.iter().enumerate().map(|(index, state)| (state.id.clone(), index)).collect();
    for state in &parent.states {
        match own.get(&state.id) {
            Some(&index) => {
                merge_state(&mut child.states[index], state)?;
                inherit(&mut child.states[index].parent, &state.parent);
            }
            None => child.states.push(state.clone()),
        }
    }
    Ok(())
}

pub fn merge_state(child: &mut State, parent: &State) -> Result<()> {
    if child.kind != parent.kind {
        let (id, place) = (&child.id, &parent.place);
        return Err(child
            .place
            .error(format!("`{id}` inherits from another kind of state at {place}")));
    }
    inherit(&mut child.subflow, &parent.subflow);
    child.validates |= parent.validates;
    child.has_handler_bean |= parent.has_handler_bean;
    prepend(&mut child.on_entry, &parent.on_entry);
    prepend(&mut child.on_render, &parent.on_render);
    prepend(&mut child.actions, &parent.actions);
    prepend(&mut child.on_exit, &parent.on_exit);
    merge_transitions(&mut child.transitions, &parent.transitions);
    if child.pages.is_empty() {
        child.pages.clone_from(&parent.pages);
    }
    Ok(())
}

fn merge_transitions(children: &mut Vec<Transition>, parents: &[Transition]) {
    // Reversed, so that the first of two with the same trigger is the one kept.
    let own = children.iter().enumerate().rev();
    let own: FxHashMap<_, _> = own.map(|(index, child)| (child.on.clone(), index)).collect();
    for parent in parents {
        let Some(&index) = own.get(&parent.on) else {
            children.push(Transition { inherited: true, ..parent.clone() });
            continue;
        };
        let child = &mut children[index];
        inherit(&mut child.to, &parent.to);
        inherit(&mut child.history, &parent.history);
        inherit(&mut child.binds, &parent.binds);
        inherit(&mut child.condition, &parent.condition);
        inherit(&mut child.binding, &parent.binding);
        prepend(&mut child.actions, &parent.actions);
    }
}

fn inherit<T: Clone>(child: &mut Option<T>, parent: &Option<T>) {
    if child.is_none() {
        child.clone_from(parent);
    }
}

fn prepend<T: Clone>(child: &mut Vec<T>, parent: &[T]) {
    child.splice(0..0, parent.iter().cloned());
}
