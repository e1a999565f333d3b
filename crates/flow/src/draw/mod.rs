//! A flow as SVG. Each state carries `data-state`, and each arrow `data-from` and `data-to`,
//! so that a page can mark a run on the drawing. Global transitions begin at the state `*`.

mod compose;
mod graph;
mod layout;
mod shapes;

use std::collections::BTreeSet;

use graph::{Graph, Shape};
use shapes::{Figure, INK, Picture};

use crate::error::did_you_mean;
use crate::limits::{DRAWN_ARROWS, DRAWN_NESTING, DRAWN_STATES};
use crate::read::Family;
use crate::{Error, Result, markup};

/// The subflows that a drawing shows inside the states that call them.
#[derive(Clone, Debug)]
pub enum Open {
    All,
    /// Each is a subflow's id, or the name of a subflow state. One that is not drawn is an error.
    Named(Vec<String>),
    /// The names of subflow states, of which any may have gone.
    States(Vec<String>),
}

pub(crate) fn svg(family: &Family, open: &Open) -> Result<String> {
    let mut drawer =
        Drawer { family, open, names: BTreeSet::new(), stack: Vec::new(), states: 0, arrows: 0 };
    let Picture { svg, width, height } = drawer.picture(0)?;
    if let Open::Named(wanted) = open
        && let Some(name) = wanted.iter().find(|name| !drawer.names.contains(*name))
    {
        let hint = did_you_mean(name, drawer.names.iter().map(|name| (&**name, &**name)));
        return Err(Error::new(format!("the drawing has no subflow `{name}` to open{hint}")));
    }
    let title = markup(&family.flows[0].id);
    Ok(format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0}" height="{height:.0}" viewBox="0 0 {width:.0} {height:.0}" font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="12">
<title>{title}</title>
<defs><marker id="head" viewBox="0 0 10 10" refX="9" refY="5" markerWidth="9" markerHeight="9" markerUnits="userSpaceOnUse" orient="auto"><path d="M0 0L10 5L0 10z" fill="{INK}"/></marker></defs>
<rect width="100%" height="100%" fill="#fff"/>
{svg}</svg>
"##
    ))
}

struct Drawer<'a> {
    family: &'a Family,
    open: &'a Open,
    /// The names by which the subflows drawn so far can be opened.
    names: BTreeSet<String>,
    /// The flows whose drawings are being made, outermost first.
    stack: Vec<usize>,
    states: usize,
    arrows: usize,
}

impl Drawer<'_> {
    fn picture(&mut self, member: usize) -> Result<Picture> {
        let (flow, graph) = (&self.family.flows[member], Graph::new(self.family, member));
        self.states += flow.states.len();
        self.arrows += graph.arrows.len();
        if self.states > DRAWN_STATES
            || self.arrows > DRAWN_ARROWS
            || self.stack.len() > DRAWN_NESTING
        {
            return Err(Error::new(format!(
                "a drawing holds {DRAWN_STATES} states and {DRAWN_ARROWS} arrows at most, in subflows {DRAWN_NESTING} deep"
            )));
        }
        let prefix = if member == 0 { String::new() } else { format!("{}#", flow.id) };
        self.stack.push(member);
        let figures = graph
            .boxes
            .iter()
            .map(|&shape| Ok(Figure::new(shape, &prefix, self.inner(shape, member, &prefix)?)));
        let figures = figures.collect::<Result<Vec<_>>>()?;
        self.stack.pop();
        compose::picture(&graph, &figures)
    }

    /// `None` unless the shape calls a flow that can be shown, and then its drawing if it is open.
    fn inner(
        &mut self,
        shape: Shape,
        member: usize,
        prefix: &str,
    ) -> Result<Option<Option<Picture>>> {
        let Shape::State(state) = shape else { return Ok(None) };
        let callee =
            state.subflow.as_ref().and_then(|id| self.family.callees[member].get_key_value(id));
        // A recursive call leads to a drawing that is already there.
        let Some((id, &callee)) = callee.filter(|(_, callee)| !self.stack.contains(callee)) else {
            return Ok(None);
        };
        let names = [format!("{prefix}{}", state.id), id.clone()];
        let is_open = match self.open {
            Open::All => true,
            Open::Named(wanted) => names.iter().any(|name| wanted.contains(name)),
            Open::States(wanted) => wanted.contains(&names[0]),
        };
        self.names.extend(names);
        Ok(Some(is_open.then(|| self.picture(callee)).transpose()?))
    }
}
