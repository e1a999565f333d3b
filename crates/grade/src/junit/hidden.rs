//! Keeps the hidden tests, and all that only they use, out of the visible tests' cells.

use std::collections::{HashMap, HashSet};

use super::fixtures::{Fixtures, Literals};
use super::plan::Class;
use crate::course::Course;
use crate::source::members::{self, Members};
use crate::source::outline::Kind;
use crate::source::unit::Unit;

/// Divides the fixtures, and returns the units that the visible tests are compiled from.
pub fn set_apart(
    course: &Course,
    units: &[Unit],
    classes: &[Class],
    fixtures: &mut Fixtures,
) -> Option<Vec<Unit>> {
    let methods =
        || classes.iter().flat_map(|class| class.methods.iter().map(move |it| (class, it)));
    if !methods().any(|(_, method)| method.is_hidden()) {
        return None;
    }
    let members = Members::of(units);
    let (mut declared, mut tops) = (HashMap::new(), HashMap::new());
    for place in members.all() {
        let (member, outline) = (members.at(place), &units[place.0].outline);
        if member.parent.is_none() {
            tops.insert(outline.qualified(member.name()), place);
        }
        declared.insert((place.0, member.start), place);
    }
    let top = |class: &str| tops.get(class).or(tops.get(class.split('$').next()?)).copied();
    let (mut hidden, mut open) = (HashSet::new(), HashSet::new());
    for (class, method) in methods() {
        let own = top(&method.source.declared_in).zip(method.source.start);
        let own = own.and_then(|((unit, _), start)| declared.get(&(unit, start)).copied());
        if method.is_hidden() { &mut hidden } else { &mut open }
            .extend(own.into_iter().chain(top(&class.name)));
    }
    // A method that one class inherits as hidden, and another as visible, stays.
    let all_hidden = hidden.clone();
    hidden.retain(|place| !open.contains(place));
    let needless = members.needless_without(&hidden, |place| open.contains(&place));
    let literals = |places: &HashSet<_>| {
        Literals::new(
            places.iter().flat_map(|&place| &members.at(place).literals).map(String::as_str),
        )
    };
    // A hidden test's class runs its fields, and its `@BeforeEach` and the like, too.
    let tests: HashSet<_> = all_hidden.iter().chain(&open).copied().collect();
    let hiding: HashSet<_> = all_hidden.iter().map(|&(unit, _)| unit).collect();
    let is_run = |place: &(usize, usize)| {
        let member = members.at(*place);
        let is_hook = member.kind == Kind::Initializer || !member.annotations.is_empty();
        all_hidden.contains(place) || hiding.contains(&place.0) && is_hook && !tests.contains(place)
    };
    let mut used = members.used_by(&members.all().into_iter().filter(is_run).collect());
    used.extend(&needless);
    let of_hidden = literals(&used);
    let mut visible = units.to_vec();
    members::cut(&mut visible, &needless);
    let of_visible = Literals::new(
        visible.iter().chain(&course.provided.units).flat_map(|unit| unit.outline.literals()),
    );
    let mut listed = Vec::new();
    for (_, method) in methods() {
        let files =
            course.scheme.entries_for(&method.test).into_iter().flat_map(|entry| &entry.files);
        listed.extend(files.map(|pattern| (pattern, !method.is_hidden())));
    }
    fixtures.divide(&of_visible, &of_hidden, &listed);
    Some(visible)
}
