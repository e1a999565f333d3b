//! What all the hand-ins of one run have in common. It can only turn a mark into an error.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use crate::files::Files;

/// Fewer may well share a mistake.
const LEAST: usize = 3;

pub struct Peers<'p> {
    count: usize,
    read: &'p (dyn Fn(usize) -> Files + Sync),
    lacked: Mutex<HashMap<String, bool>>,
}

impl<'p> Peers<'p> {
    /// `read` gives the files of the hand-in at a place.
    pub fn new(count: usize, read: &'p (dyn Fn(usize) -> Files + Sync)) -> Self {
        Self { count, read, lacked: Mutex::default() }
    }

    /// Whether no Java source of any of them has this name, but for copies of tests.
    pub fn all_lack(&self, name: &str) -> bool {
        let has_it = |(path, bytes): &(String, Vec<u8>)| {
            let text = String::from_utf8_lossy(bytes);
            skep_run::has_extension(path, "java")
                && !text.contains("junit.")
                && text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name)
        };
        let mut lacked = self.lacked.lock().unwrap_or_else(PoisonError::into_inner);
        *lacked.entry(name.into()).or_insert_with(|| {
            self.count >= LEAST && !(0..self.count).any(|at| (self.read)(at).iter().any(has_it))
        })
    }
}
