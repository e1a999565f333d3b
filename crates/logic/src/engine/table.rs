//! A set of tuples with hash indexes. Every operation takes constant time.

use std::collections::VecDeque;
use std::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::running::Running;
use crate::explanation::Seen;
use crate::heap::{Marks, Word, weight};
use crate::plan::{IndexLayout, Layout};

pub(crate) type Row = u32;

/// When a tuple was seen.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Stamp {
    pub time: u64,
    pub point: u64,
}

pub(crate) struct Table {
    tuples: Tuples,
    rows: HashTable<Row>,
    stamps: Vec<Stamp>,
    /// The events behind each row. It stays empty unless causes are wanted.
    causes: Vec<Seen>,
    free: Vec<Row>,
    indexes: Vec<Index>,
    /// Tuples that were lately ended, each followed by the events that ended it.
    pub endings: VecDeque<Box<[Word]>>,
    pub bytes: usize,
}

/// The rows that share a key.
pub(crate) struct Group {
    pub head: Row,
    pub len: u32,
    pub running: Option<Box<Running>>,
}

struct Tuples {
    width: usize,
    words: Vec<Word>,
    /// Random, because the guest chooses the keys.
    seed: RandomState,
}

/// Links each group's rows into a list, newest first.
struct Index {
    layout: IndexLayout,
    groups: HashTable<Group>,
    links: Vec<Link>,
}

#[derive(Clone, Copy, Default)]
struct Link {
    newer: Row,
    older: Row,
}

const NONE: Row = Row::MAX;

/// What a row costs besides its words, and what it costs in each index.
const ROW_BYTES: usize = 56;
const LINK_BYTES: usize = 32;

impl Tuples {
    #[inline]
    fn get(&self, row: Row) -> &[Word] {
        &self.words[row as usize * self.width..][..self.width]
    }

    #[inline]
    fn hash(&self, words: impl IntoIterator<Item = Word>) -> u64 {
        let mut hasher = self.seed.build_hasher();
        words.into_iter().for_each(|word| hasher.write_u64(word.bits()));
        hasher.finish()
    }

    #[inline]
    fn key<'a>(&'a self, row: Row, columns: &'a [usize]) -> impl Iterator<Item = Word> + Clone {
        let tuple = self.get(row);
        columns.iter().map(move |&column| tuple[column])
    }
}

impl Table {
    pub fn new(layout: &Layout) -> Self {
        let index = |layout: &IndexLayout| Index {
            layout: layout.clone(),
            groups: HashTable::new(),
            links: Vec::new(),
        };
        Self {
            tuples: Tuples { width: layout.width, words: Vec::new(), seed: RandomState::default() },
            rows: HashTable::new(),
            stamps: Vec::new(),
            causes: Vec::new(),
            free: Vec::new(),
            indexes: layout.indexes.iter().map(index).collect(),
            endings: VecDeque::new(),
            bytes: 0,
        }
    }

    pub fn width(&self) -> usize {
        self.tuples.width
    }

    pub fn key_width(&self, index: usize) -> usize {
        self.indexes[index].layout.columns.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    #[inline]
    pub fn tuple(&self, row: Row) -> &[Word] {
        self.tuples.get(row)
    }

    #[inline]
    pub fn stamp(&self, row: Row) -> Stamp {
        self.stamps[row as usize]
    }

    pub fn cause(&self, row: Row) -> &[Word] {
        self.causes.get(row as usize).map_or(&[], |cause| cause)
    }

    /// The key of a row in an index.
    pub fn key(&self, index: usize, row: Row) -> impl Iterator<Item = Word> + Clone {
        self.tuples.key(row, &self.indexes[index].layout.columns)
    }

    #[inline]
    pub fn find(&self, tuple: impl Iterator<Item = Word> + Clone) -> Option<Row> {
        let same = |&row: &Row| tuple.clone().zip(self.tuple(row)).all(|(a, &b)| a == b);
        self.rows.find(self.tuples.hash(tuple.clone()), same).copied()
    }

    #[inline]
    pub fn row(&self, tuple: &[Word]) -> Option<Row> {
        self.find(tuple.iter().copied())
    }

    #[inline]
    pub fn group(&self, index: usize, key: impl Iterator<Item = Word> + Clone) -> Option<&Group> {
        let same = |group: &Group| self.key(index, group.head).eq(key.clone());
        self.indexes[index].groups.find(self.tuples.hash(key.clone()), same)
    }

    pub fn rows(&self) -> impl Iterator<Item = Row> {
        self.rows.iter().copied()
    }

    pub fn groups(&self, index: usize) -> impl Iterator<Item = &Group> {
        self.indexes[index].groups.iter()
    }

    /// The rows of a group, newest first.
    #[inline]
    pub fn members(
        &self,
        index: usize,
        group: Option<&Group>,
    ) -> impl Iterator<Item = Row> + use<'_> {
        self.members_from(index, group.map(|group| group.head))
    }

    #[inline]
    pub fn members_from(
        &self,
        index: usize,
        head: Option<Row>,
    ) -> impl Iterator<Item = Row> + use<'_> {
        let links = &self.indexes[index].links;
        let older = |&row: &Row| Some(links[row as usize].older).filter(|&older| older != NONE);
        std::iter::successors(head, older)
    }

    /// Adds a tuple, or replaces the stamp and cause of `row`, which is where it already is.
    pub fn put(&mut self, row: Option<Row>, tuple: &[Word], stamp: Stamp, cause: &[Word]) {
        let row = row.unwrap_or_else(|| self.insert(tuple));
        self.stamps[row as usize] = stamp;
        self.set_cause(row, cause);
    }

    /// Adds a tuple that needs no stamp, unless it is there.
    pub fn add(&mut self, tuple: &[Word]) {
        self.put(self.row(tuple), tuple, Stamp::default(), &[]);
    }

    pub fn remove(&mut self, row: Row) {
        let hash = self.tuples.hash(self.tuple(row).iter().copied());
        if let Ok(entry) = self.rows.find_entry(hash, |&found| found == row) {
            entry.remove();
            self.indexes.iter_mut().for_each(|index| index.unlink(&self.tuples, row));
            self.set_cause(row, &[]);
            self.bytes -= self.cost(self.tuple(row));
            self.free.push(row);
            self.shrink();
        }
    }

    pub fn clear(&mut self) {
        let rows: Vec<Row> = self.rows().collect();
        rows.into_iter().for_each(|row| self.remove(row));
    }

    pub fn mark(&self, marks: &mut Marks) {
        self.rows.iter().for_each(|&row| marks.keep(self.tuple(row)));
        self.causes.iter().for_each(|words| marks.keep(words));
        self.endings.iter().for_each(|words| marks.keep(words));
    }

    fn insert(&mut self, tuple: &[Word]) -> Row {
        let row = if let Some(row) = self.free.pop() {
            self.tuples.words[row as usize * tuple.len()..][..tuple.len()].copy_from_slice(tuple);
            row
        } else {
            self.tuples.words.extend_from_slice(tuple);
            self.stamps.push(Stamp::default());
            self.indexes.iter_mut().for_each(|index| index.links.push(Link::default()));
            (self.stamps.len() - 1) as Row
        };
        let hash = |&row: &Row| self.tuples.hash(self.tuples.get(row).iter().copied());
        self.rows.insert_unique(hash(&row), row, hash);
        self.indexes.iter_mut().for_each(|index| index.link(&self.tuples, row));
        self.bytes += self.cost(tuple);
        row
    }

    /// Visiting all groups takes time in proportion to the index's capacity, so that must follow
    /// the number of groups down.
    fn shrink(&mut self) {
        for Index { layout, groups, .. } in &mut self.indexes {
            if groups.capacity() > 64 + 16 * groups.len() {
                let hash =
                    |group: &Group| self.tuples.hash(self.tuples.key(group.head, &layout.columns));
                groups.shrink_to(2 * groups.len(), hash);
            }
        }
    }

    fn cost(&self, tuple: &[Word]) -> usize {
        ROW_BYTES + LINK_BYTES * self.indexes.len() + weight(tuple)
    }

    #[inline]
    fn set_cause(&mut self, row: Row, cause: &[Word]) {
        if !cause.is_empty() || !self.cause(row).is_empty() {
            self.bytes = self.bytes + weight(cause) - weight(self.cause(row));
            if self.causes.len() < self.stamps.len() {
                self.causes.resize_with(self.stamps.len(), Seen::new);
            }
            self.causes[row as usize] = Seen::from_slice(cause);
        }
    }
}

impl Index {
    fn link(&mut self, tuples: &Tuples, row: Row) {
        let key = |row| tuples.key(row, &self.layout.columns);
        let same = |group: &Group| key(group.head).eq(key(row));
        let entry = self.groups.entry(tuples.hash(key(row)), same, |g| tuples.hash(key(g.head)));
        let running = || self.layout.running.map(|(_, reducer)| Box::new(Running::new(reducer)));
        let group =
            entry.or_insert_with(|| Group { head: NONE, len: 0, running: running() }).into_mut();
        self.links[row as usize] = Link { newer: NONE, older: group.head };
        if let Some(head) = self.links.get_mut(group.head as usize) {
            head.newer = row;
        }
        (group.head, group.len) = (row, group.len + 1);
        if let Some(((column, _), running)) = self.layout.running.zip(group.running.as_mut()) {
            running.add(tuples.get(row)[column]);
        }
    }

    fn unlink(&mut self, tuples: &Tuples, row: Row) {
        let key = |row| tuples.key(row, &self.layout.columns);
        let same = |group: &Group| key(group.head).eq(key(row));
        let Ok(mut entry) = self.groups.find_entry(tuples.hash(key(row)), same) else { return };
        let group = entry.get_mut();
        if group.len == 1 {
            entry.remove();
            return;
        }
        group.len -= 1;
        let Link { newer, older } = self.links[row as usize];
        match self.links.get_mut(newer as usize) {
            Some(link) => link.older = older,
            None => group.head = older,
        }
        if let Some(link) = self.links.get_mut(older as usize) {
            link.newer = newer;
        }
        if let Some(((column, _), running)) = self.layout.running.zip(group.running.as_mut()) {
            running.remove(tuples.get(row)[column]);
        }
    }
}
