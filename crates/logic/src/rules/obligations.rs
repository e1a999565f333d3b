//! The clauses that a run has yet to meet, indexed by what can change them.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use smallvec::SmallVec;

use super::clause::{Clause, Pending};
use super::lists::{Link, List, Lists};
use crate::event::atoms;
use crate::heap::{Marks, Word};
use crate::plan::{Program, Watch};

pub(super) struct Obligations {
    /// A free place holds `None`.
    clauses: Vec<Option<Held>>,
    free: Vec<usize>,
    /// The places in use, by their alternatives.
    places: HashTable<usize>,
    /// The clauses that wait for each key. A key is a hash, since a needless waking does no harm.
    waiting: HashTable<(u64, List)>,
    /// For each operator, deadlines in the order of time, which is how nearly all of them come.
    deadlines: Vec<List>,
    /// The deadlines that came out of order.
    unordered: BTreeSet<(u64, usize)>,
    lists: Lists,
    /// For each predicate, the sets of columns by which clauses wait for it.
    watched: Vec<Vec<Vec<usize>>>,
    waits_for_any_point: bool,
    seed: RandomState,
    /// For each rule, its number of clauses.
    pub open: Vec<usize>,
    pub bytes: usize,
}

pub(super) struct Held {
    pub rule: usize,
    pub clause: Clause,
    pub bytes: usize,
    hash: u64,
    waiting_links: SmallVec<[Link; 4]>,
    /// `None` if it has no deadline, or if that came out of order.
    due: Option<Link>,
}

/// The key of a clause that any time point may change.
const ANY_POINT: u64 = 0;

impl Obligations {
    pub fn new(program: &Program, rules: usize) -> Self {
        let mut watched = vec![Vec::new(); program.wanted.len()];
        for watch in
            program.future_operators.iter().flat_map(|operator| operator.watches.iter().flatten())
        {
            if !watched[watch.predicate].contains(&watch.columns) {
                watched[watch.predicate].push(watch.columns.clone());
            }
        }
        Self {
            clauses: Vec::new(),
            free: Vec::new(),
            places: HashTable::new(),
            waiting: HashTable::new(),
            deadlines: vec![List::EMPTY; program.future_operators.len()],
            unordered: BTreeSet::new(),
            lists: Lists::default(),
            watched,
            waits_for_any_point: program
                .future_operators
                .iter()
                .any(|operator| operator.watches.is_none()),
            seed: RandomState::default(),
            open: vec![0; rules],
            bytes: 0,
        }
    }

    #[inline]
    pub fn get(&self, place: usize) -> &Held {
        held(&self.clauses, place)
    }

    pub fn find(&self, alternatives: &[Pending]) -> Option<usize> {
        self.find_hashed(self.hash(alternatives), alternatives)
    }

    /// Fills `keys` with the keys of these events, sorted.
    #[inline]
    pub fn keys_of(&self, events: &[Word], keys: &mut Vec<u64>) {
        keys.clear();
        if self.waits_for_any_point {
            keys.push(ANY_POINT);
        }
        for (predicate, args) in atoms(events) {
            for columns in &self.watched[predicate] {
                keys.push(key(&self.seed, predicate, columns.iter().map(|&at| args[at])));
            }
        }
        sort_distinct(keys);
    }

    /// Fills `places` with those of the clauses that wait for these keys, sorted.
    #[inline]
    pub fn woken(&self, keys: &[u64], places: &mut Vec<usize>) {
        places.clear();
        for &key in keys {
            if let Some(&(_, list)) = self.waiting.find(key, |entry| entry.0 == key) {
                self.lists.iter(list).for_each(|(_, place)| places.push(place));
            }
        }
        sort_distinct(places);
    }

    /// Whether a time point whose events have these keys leaves an instance as it is.
    #[inline]
    pub fn is_unaffected(&self, program: &Program, pending: &Pending, event_keys: &[u64]) -> bool {
        event_keys.is_empty()
            || keys(&self.seed, program, pending).all(|key| event_keys.binary_search(&key).is_err())
    }

    /// The earliest deadline, and the place of its clause.
    #[inline]
    pub fn first_deadline(&self) -> Option<(u64, usize)> {
        let firsts = self.deadlines.iter().filter_map(|&list| self.lists.iter(list).next());
        firsts.chain(self.unordered.first().copied()).min_by_key(|&(time, _)| time)
    }

    /// Adds a clause, unless one with the same alternatives is there.
    #[inline]
    pub fn insert(&mut self, program: &Program, rule: usize, clause: Clause) {
        let hash = self.hash(&clause.alternatives);
        if self.find_hashed(hash, &clause.alternatives).is_some() {
            return;
        }
        let place = self.free.pop().unwrap_or_else(|| {
            self.clauses.push(None);
            self.clauses.len() - 1
        });
        let mut waiting_links = SmallVec::new();
        for pending in &clause.alternatives {
            keys(&self.seed, program, pending).for_each(|key| {
                let entry = self.waiting.entry(key, |entry| entry.0 == key, |entry| entry.0);
                let (_, list) = entry.or_insert((key, List::EMPTY)).into_mut();
                waiting_links.push(self.lists.push(list, (key, place)));
            });
        }
        let due = most_urgent(&clause).and_then(|pending| self.schedule(pending, place));
        let bytes = clause.bytes();
        self.bytes += bytes;
        self.open[rule] += 1;
        self.clauses[place] = Some(Held { rule, clause, bytes, hash, waiting_links, due });
        self.places.insert_unique(hash, place, |&place| held(&self.clauses, place).hash);
    }

    #[inline]
    pub fn remove(&mut self, place: usize) -> Held {
        let held = self.clauses[place].take().expect("only places in use are indexed");
        if let Ok(entry) = self.places.find_entry(held.hash, |&found| found == place) {
            entry.remove();
        }
        for &link in &held.waiting_links {
            let (key, _) = self.lists.item(link);
            if let Ok(mut entry) = self.waiting.find_entry(key, |entry| entry.0 == key) {
                self.lists.remove(&mut entry.get_mut().1, link);
                if entry.get().1.is_empty() {
                    entry.remove();
                }
            }
        }
        match (most_urgent(&held.clause), held.due) {
            (Some(pending), Some(link)) => {
                self.lists.remove(&mut self.deadlines[pending.operator], link)
            }
            (Some(pending), None) => drop(self.unordered.remove(&(pending.until, place))),
            (None, _) => {}
        }
        self.bytes -= held.bytes;
        self.open[held.rule] -= 1;
        self.free.push(place);
        held
    }

    pub fn iter(&self) -> impl Iterator<Item = &Held> {
        self.clauses.iter().flatten()
    }

    pub fn into_clauses(self) -> impl Iterator<Item = (usize, Clause)> {
        self.clauses.into_iter().flatten().map(|held| (held.rule, held.clause))
    }

    pub fn mark(&self, marks: &mut Marks) {
        for Held { clause, .. } in self.clauses.iter().flatten() {
            clause.alternatives.iter().for_each(|pending| marks.keep(&pending.values));
            marks.keep(
                clause.explanation.seen.iter().chain(clause.values.iter().map(|(_, word)| word)),
            );
        }
    }

    #[inline]
    fn schedule(&mut self, pending: &Pending, place: usize) -> Option<Link> {
        let (list, item) = (&mut self.deadlines[pending.operator], (pending.until, place));
        if self.lists.last(*list).is_none_or(|(last, _)| last <= pending.until) {
            return Some(self.lists.push(list, item));
        }
        self.unordered.insert(item);
        None
    }

    #[inline]
    fn find_hashed(&self, hash: u64, alternatives: &[Pending]) -> Option<usize> {
        let same = |&place: &usize| self.get(place).clause.alternatives[..] == *alternatives;
        self.places.find(hash, same).copied()
    }

    #[inline]
    fn hash(&self, alternatives: &[Pending]) -> u64 {
        self.seed.hash_one(alternatives)
    }
}

#[inline]
fn held(clauses: &[Option<Held>], place: usize) -> &Held {
    clauses[place].as_ref().expect("only places in use are indexed")
}

/// The keys that an instance waits for.
#[inline]
fn keys(seed: &RandomState, program: &Program, pending: &Pending) -> impl Iterator<Item = u64> {
    let watches = &program.future_operators[pending.operator].watches;
    let of_watch = |watch: &Watch| {
        key(seed, watch.predicate, watch.captures.iter().map(|&at| pending.values[at]))
    };
    let watched = watches.as_deref().unwrap_or_default().iter().map(of_watch);
    watched.chain(watches.is_none().then_some(ANY_POINT))
}

#[inline]
fn key(seed: &RandomState, predicate: usize, words: impl Iterator<Item = Word>) -> u64 {
    let mut hasher = seed.build_hasher();
    hasher.write_usize(predicate);
    words.for_each(|word| hasher.write_u64(word.bits()));
    hasher.finish()
}

/// The alternative whose time runs out first, if any does.
#[inline]
fn most_urgent(clause: &Clause) -> Option<&Pending> {
    let first = clause.alternatives.iter().min_by_key(|pending| pending.until);
    first.filter(|pending| pending.until != u64::MAX)
}

#[inline]
fn sort_distinct<T: Ord>(items: &mut Vec<T>) {
    if items.len() > 1 {
        items.sort_unstable();
        items.dedup();
    }
}
