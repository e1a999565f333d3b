//! Which sources use which. It goes by names, and errs on the side of yes.

use std::collections::HashMap;

use super::outline::Member;
use super::unit::Unit;

/// Some units, by the simple names of their top-level classes.
pub struct Usage<'u> {
    units: Vec<&'u Unit>,
    by_name: HashMap<&'u str, Vec<usize>>,
}

impl<'u> Usage<'u> {
    pub fn of(units: impl IntoIterator<Item = &'u Unit>) -> Self {
        let (units, mut by_name) = (Vec::from_iter(units), HashMap::<_, Vec<_>>::new());
        for (at, unit) in units.iter().enumerate() {
            unit.simple_names().for_each(|name| by_name.entry(name).or_default().push(at));
        }
        Self { units, by_name }
    }

    /// For each unit, whether `users` lead to it. They may name it in a string, for reflection.
    pub fn reached_from<'r>(&self, users: impl IntoIterator<Item = &'r Unit>) -> Vec<bool> {
        let mut open = Vec::new();
        for user in users {
            open.extend(self.used_by(user));
            let quoted = user.outline.members.iter().flat_map(Member::quoted);
            open.extend(quoted.filter_map(|word| self.by_name.get(word)).flatten());
        }
        self.closure(open)
    }

    /// For each unit, whether it is one of these or their code leads to it.
    pub fn closure(&self, mut open: Vec<usize>) -> Vec<bool> {
        let mut reached = vec![false; self.units.len()];
        while let Some(at) = open.pop() {
            if !std::mem::replace(&mut reached[at], true) {
                open.extend(self.used_by(self.units[at]));
            }
        }
        reached
    }

    /// The units whose classes the code of `user` names.
    pub fn used_by(&self, user: &Unit) -> Vec<usize> {
        let mut used = Vec::new();
        for word in &user.words {
            // A class of its own is meant before another file's of that name.
            let declared = self.by_name.get(word.as_str());
            let Some(declared) = declared.filter(|_| !user.simple_names().any(|own| own == word))
            else {
                continue;
            };
            let is_meant = |&&at: &&usize| user.may_mean(&self.units[at].outline.package, word);
            used.extend(declared.iter().filter(is_meant));
        }
        used
    }
}
