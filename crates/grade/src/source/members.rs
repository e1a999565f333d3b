//! Cuts members out of sources, together with all that only they use.

use std::collections::{HashMap, HashSet};

use super::outline::{Kind, Member, simple_name};
use super::unit::Unit;

/// A unit, and a place in its outline.
pub type MemberId = (usize, usize);

/// Annotations by which no framework finds a member.
const PLAIN: [&str; 4] = ["SuppressWarnings", "Deprecated", "SafeVarargs", "FunctionalInterface"];

/// The members of some units, by their names.
pub struct Members<'u> {
    units: &'u [Unit],
    by_name: HashMap<&'u str, Vec<MemberId>>,
    children: HashMap<MemberId, Vec<MemberId>>,
}

impl<'u> Members<'u> {
    pub fn of(units: &'u [Unit]) -> Self {
        let mut members = Self { units, by_name: HashMap::new(), children: HashMap::new() };
        for place in members.all() {
            let member = members.at(place);
            for name in &member.names {
                members.by_name.entry(name).or_default().push(place);
            }
            if let Some(parent) = member.parent {
                members.children.entry((place.0, parent)).or_default().push(place);
            }
        }
        members
    }

    pub fn at(&self, (unit, member): MemberId) -> &'u Member {
        &self.units[unit].outline.members[member]
    }

    pub fn all(&self) -> Vec<MemberId> {
        let places =
            |(at, unit): (usize, &Unit)| (0..unit.outline.members.len()).map(move |it| (at, it));
        self.units.iter().enumerate().flat_map(places).collect()
    }

    /// The `unwanted` members and their classes, and all that these lead to.
    pub fn used_by(&self, unwanted: &HashSet<MemberId>) -> HashSet<MemberId> {
        self.closure(unwanted.iter().copied().collect(), unwanted, |_| false)
    }

    /// What can go if the `unwanted` members do. The `wanted` stay, and so does what they lead to.
    pub fn needless_without(
        &self,
        unwanted: &HashSet<MemberId>,
        wanted: impl Fn(MemberId) -> bool,
    ) -> HashSet<MemberId> {
        let mut needless = self.used_by(unwanted);
        // An instance method of any other class may be called by the JDK, as `toString` is.
        let owners: HashSet<_> = unwanted.iter().filter_map(|&place| self.parent(place)).collect();
        let is_optional = |place: MemberId| {
            let member = self.at(place);
            let is_found_by_name =
                member.annotations.iter().all(|it| PLAIN.contains(&simple_name(it)))
                    && member.kind != Kind::Initializer
                    && (member.is_static
                        || member.kind == Kind::Class
                        || self.parent(place).is_some_and(|parent| owners.contains(&parent)));
            unwanted.contains(&place) || is_found_by_name && needless.contains(&place)
        };
        let is_root = |&place: &MemberId| {
            wanted(place) && !unwanted.contains(&place)
                || self.parent(place).is_none() && !needless.contains(&place)
        };
        let roots = self.all().into_iter().filter(is_root).collect();
        let needed = self.closure(roots, unwanted, |place| !is_optional(place));
        needless.retain(|place| !needed.contains(place));
        needless
    }

    fn parent(&self, place: MemberId) -> Option<MemberId> {
        self.at(place).parent.map(|parent| (place.0, parent))
    }

    /// A member leads to its class and to what it names. A class leads to the members that
    /// `goes_with_class` picks, and to those that are named once the class is in use.
    fn closure(
        &self,
        mut open: Vec<MemberId>,
        unwanted: &HashSet<MemberId>,
        goes_with_class: impl Fn(MemberId) -> bool,
    ) -> HashSet<MemberId> {
        let (mut found, mut names) = (HashSet::new(), HashSet::new());
        let mut waiting = HashMap::<MemberId, Vec<MemberId>>::new();
        while let Some(place) = open.pop() {
            if !found.insert(place) {
                continue;
            }
            let member = self.at(place);
            open.extend(
                self.parent(place).into_iter().chain(waiting.remove(&place).into_iter().flatten()),
            );
            let children = self.children.get(&place).into_iter().flatten().copied();
            open.extend(children.filter(|&child| goes_with_class(child)));
            // `@MethodSource` alone names the method of the test's own name.
            let own =
                member.names.iter().filter(|_| member.bare.iter().any(|it| it.ends_with("Source")));
            let imports = self.units[place.0].outline.imports.iter();
            let imports = imports.filter(|import| member.parent.is_none() && import.is_static);
            let imported = imports.filter_map(|import| import.name.rsplit('.').nth(1));
            let others = member.selected.iter().chain(own).map(String::as_str);
            let others = others.chain(member.quoted()).chain(imported).map(|name| (name, false));
            for (name, is_bare) in
                member.bare.iter().map(|name| (name.as_str(), true)).chain(others)
            {
                if !names.insert((name, is_bare)) {
                    continue;
                }
                for &named in self.by_name.get(name).into_iter().flatten() {
                    // A test is often named like the method that it tests.
                    match self.parent(named) {
                        _ if unwanted.contains(&named) && !is_bare => {}
                        Some(parent) if !found.contains(&parent) => {
                            waiting.entry(parent).or_default().push(named)
                        }
                        _ => open.push(named),
                    }
                }
            }
        }
        found
    }
}

/// Removes these members from the units, and the imports that only they needed.
pub fn cut(units: &mut [Unit], needless: &HashSet<MemberId>) {
    for (at, unit) in units.iter_mut().enumerate() {
        let members: HashSet<_> = (0..unit.outline.members.len())
            .filter(|&member| needless.contains(&(at, member)))
            .collect();
        if members.is_empty() {
            continue;
        }
        unit.cut(&members, &HashSet::new());
        let used: HashSet<_> = unit.outline.members.iter().flat_map(|it| &it.bare).collect();
        let is_unused = |name: &str| name != "*" && !used.contains(&name.to_owned());
        let imports = unit.outline.imports.iter().enumerate();
        let unused = imports.filter(|(_, import)| is_unused(simple_name(&import.name)));
        let unused = unused.map(|(at, _)| at).collect();
        unit.cut(&HashSet::new(), &unused);
    }
}
