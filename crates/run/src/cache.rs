//! Recent compilations. Graders and trainers send one source again with each case.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::Serialize;

use crate::project::Compilation;

/// The most that the cache holds.
const BYTES: usize = 32 << 20;
/// What an entry costs besides its content.
const OVERHEAD: usize = 1024;

#[derive(Clone)]
pub struct Output {
    pub compilation: Compilation,
    /// In the order in which the compiler wrote them. `None` if the sources do not compile.
    pub files: Option<Vec<(String, Vec<u8>)>>,
}

/// It is locked while it is being built, so that equal jobs wait for one compiler.
type Entry = Arc<Mutex<Option<Output>>>;

#[derive(Default)]
pub struct Cache(Mutex<Generations>);

/// When the young generation is full, it takes the place of the old.
#[derive(Default)]
struct Generations {
    young: HashMap<blake3::Hash, Entry>,
    old: HashMap<blake3::Hash, Entry>,
    young_bytes: usize,
}

impl Cache {
    /// What was built from `inputs` before, or else what `build` gives.
    pub fn get_or_build<E>(
        &self,
        inputs: &impl Serialize,
        build: impl FnOnce() -> Result<Output, E>,
    ) -> Result<Output, E> {
        let key = blake3::hash(&postcard::to_stdvec(inputs).expect("the inputs are plain data"));
        let mut generations = lock(&self.0);
        let is_young = generations.young.contains_key(&key);
        let aged = generations.old.remove(&key);
        let entry = generations.young.entry(key).or_insert(aged.unwrap_or_default()).clone();
        generations.charge(if is_young { 0 } else { OVERHEAD });
        drop(generations);

        let mut held = lock(&entry);
        let (mut built, was_cached) = match &*held {
            Some(built) => (built.clone(), true),
            None => (build()?, false),
        };
        // A compiler that ran out of time may do better on a machine that is less busy.
        if !was_cached && !built.compilation.timed_out {
            *held = Some(built.clone());
        }
        if !is_young || !was_cached {
            let files = built.files.iter().flatten().map(|(path, bytes)| path.len() + bytes.len());
            lock(&self.0).charge(files.sum::<usize>() + built.compilation.messages.len());
        }
        if was_cached {
            let compilation = &mut built.compilation;
            (compilation.was_cached, compilation.warm) = (true, true);
            compilation.took = Default::default();
        }
        Ok(built)
    }
}

impl std::fmt::Debug for Cache {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Cache")
    }
}

impl Generations {
    fn charge(&mut self, bytes: usize) {
        self.young_bytes += bytes;
        if self.young_bytes > BYTES / 2 {
            self.old = std::mem::take(&mut self.young);
            self.young_bytes = 0;
        }
    }
}

/// A build that panicked has left its entry empty, which is sound.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
