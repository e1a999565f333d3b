//! Collects refusals, and explains each once.
//!
//! Refusals wait a moment, and are explained together on a thread of their own. So the guest's
//! answers never wait for a look at the host, and the steps that led to one refusal are told as one.

mod denial;
mod files;
mod probes;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, SystemTime};

use skep_broker::{Need, Obstacle};

use crate::lock;
pub use denial::Denial;
use files::{Files, Refused, Told};

/// Who reads the explanations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Audience {
    /// Whoever wrote the guest. Nothing in an explanation depends on what exists on the host.
    #[default]
    Author,
    /// Whoever runs it. Files that the host does not have either are left out.
    Owner,
}

pub(crate) struct Explainer {
    desk: Arc<Desk>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

/// A refusal that the guest may know of, and that the explainer has yet to hear.
pub(crate) struct Expected(Arc<Desk>);

pub type OnDenial = Box<dyn Fn(&Denial) + Send + Sync>;

struct Desk {
    audience: Audience,
    files: OnceLock<Files>,
    on_denial: Option<OnDenial>,
    queue: Mutex<Queue>,
    changed: Condvar,
    /// Rung when an [`Expected`] is dropped.
    heard: Condvar,
    ledger: Mutex<Ledger>,
    /// Held while a batch is in neither the queue nor the ledger.
    explaining: Mutex<()>,
}

/// Refusals not yet explained, each with its place in their order and its count.
#[derive(Default)]
struct Queue {
    waiting: HashMap<Matter, (usize, u64)>,
    arrivals: usize,
    latest: Option<SystemTime>,
    /// How many [`Expected`] have been made, and dropped.
    expected: u64,
    heard: u64,
    omitted: u64,
    is_closed: bool,
}

#[derive(PartialEq, Eq, Hash)]
enum Matter {
    File(Refused),
    Plain(Denial),
}

#[derive(Default)]
struct Ledger {
    /// Each with the name under which its repeats are counted.
    denials: Vec<(PathBuf, Denial)>,
    omitted: u64,
    told: Told,
}

const PAUSE: Duration = Duration::from_millis(200);
/// With paths of the greatest length, these hold 16 MB.
const MOST_WAITING: usize = 4096;

impl Explainer {
    pub fn new(audience: Audience, on_denial: Option<OnDenial>) -> Self {
        let desk = Desk {
            audience,
            files: OnceLock::new(),
            on_denial,
            queue: Mutex::default(),
            changed: Condvar::new(),
            heard: Condvar::new(),
            ledger: Mutex::default(),
            explaining: Mutex::default(),
        };
        Self { desk: Arc::new(desk), thread: Mutex::new(None) }
    }

    pub fn begin(&self, launch_directory: PathBuf, probes: Vec<PathBuf>) {
        self.desk.files.get_or_init(|| Files {
            audience: self.desk.audience,
            launch_directory,
            probes,
        });
    }

    pub fn may_look(&self) -> bool {
        self.desk.audience == Audience::Owner
    }

    pub fn tried(&self, need: Need, path: PathBuf, obstacle: Obstacle) {
        // Whether the host has a file of that name is all that there would be to tell.
        if !self.is_probe(need, &path) && (obstacle != Obstacle::Private || self.may_look()) {
            self.enqueue(Matter::File(Refused { need, path, obstacle }));
        }
    }

    pub fn is_probe(&self, need: Need, path: &Path) -> bool {
        probes::is_the_systems(need, path)
            || (need == Need::Look
                && self
                    .desk
                    .files
                    .get()
                    .is_some_and(|files| files.probes.iter().any(|probe| probe == path)))
    }

    /// Drops the places where the loader looked for this library before it found it.
    pub fn loaded(&self, library: &Path) {
        let is_search = |refused: &Refused| {
            refused.need == Need::Read && probes::is_name_of(&refused.path, library)
        };
        lock(&self.desk.queue)
            .waiting
            .retain(|matter, _| !matches!(matter, Matter::File(refused) if is_search(refused)));
    }

    pub fn refused(&self, denial: Denial) {
        self.enqueue(Matter::Plain(denial));
    }

    /// Takes back a denial that no rule made, and that turned out to need no grant.
    pub fn withdraw(&self, action: &str, target: &str) {
        let stays = |denial: &Denial| {
            denial.action != action || denial.target != target || denial.grant.is_none()
        };
        lock(&self.desk.queue)
            .waiting
            .retain(|matter, _| !matches!(matter, Matter::Plain(denial) if !stays(denial)));
        lock(&self.desk.ledger).denials.retain(|(_, denial)| stays(denial));
    }

    /// Starts the thread, unless it runs. Without one, all is explained when the job ends.
    pub fn start(&self) {
        let mut thread = lock(&self.thread);
        if thread.is_none() {
            let desk = self.desk.clone();
            *thread = std::thread::Builder::new()
                .name("skep-explain".into())
                .spawn(move || desk.run())
                .ok();
        }
    }

    pub fn expect(&self) -> Expected {
        lock(&self.desk.queue).expected += 1;
        Expected(self.desk.clone())
    }

    /// Includes each file that the guest has been refused by now, so that what it has thrown can
    /// be put down to that.
    pub fn so_far(&self) -> (Vec<Denial>, Option<SystemTime>) {
        /// The thread that is to tell may be held up by a judge, which may be the caller.
        const PATIENCE: Duration = Duration::from_secs(5);
        let queue = lock(&self.desk.queue);
        let expected = queue.expected;
        drop(self.desk.heard.wait_timeout_while(queue, PATIENCE, |queue| queue.heard < expected));
        self.desk.explain_waiting();
        let denials =
            lock(&self.desk.ledger).denials.iter().map(|(_, denial)| denial.clone()).collect();
        (denials, lock(&self.desk.queue).latest)
    }

    /// Gives the denials, and the number of refusals beyond them.
    pub fn finish(&self) -> (Vec<Denial>, u64) {
        self.stop();
        self.desk.explain_waiting();
        let ledger = std::mem::take(&mut *lock(&self.desk.ledger));
        (
            ledger.denials.into_iter().map(|(_, denial)| denial).collect(),
            ledger.omitted + lock(&self.desk.queue).omitted,
        )
    }

    fn enqueue(&self, matter: Matter) {
        let mut queue = lock(&self.desk.queue);
        queue.latest = Some(SystemTime::now());
        let (place, length) = (queue.arrivals, queue.waiting.len());
        if queue.is_closed {
            return;
        } else if length < MOST_WAITING || queue.waiting.contains_key(&matter) {
            queue.arrivals += 1;
            queue.waiting.entry(matter).or_insert((place, 0)).1 += 1;
        } else if !matches!(matter, Matter::File(Refused { obstacle: Obstacle::Private, .. })) {
            queue.omitted += 1;
        }
        drop(queue);
        if (length == 0 && self.desk.on_denial.is_some()) || length == MOST_WAITING / 2 {
            self.start();
        }
        if length == 0 || length == MOST_WAITING / 2 {
            self.desk.changed.notify_one();
        }
    }

    fn stop(&self) {
        lock(&self.desk.queue).is_closed = true;
        self.desk.changed.notify_one();
        // A panic there, in `on_denial`, has been printed.
        let _ = lock(&self.thread).take().map(JoinHandle::join);
    }
}

impl Drop for Expected {
    fn drop(&mut self) {
        lock(&self.0.queue).heard += 1;
        self.0.heard.notify_all();
    }
}

impl Drop for Explainer {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Desk {
    fn run(&self) {
        loop {
            let is_idle = |queue: &mut Queue| queue.waiting.is_empty() && !queue.is_closed;
            let can_wait =
                |queue: &mut Queue| queue.waiting.len() < MOST_WAITING / 2 && !queue.is_closed;
            let queue = self
                .changed
                .wait_while(lock(&self.queue), is_idle)
                .unwrap_or_else(PoisonError::into_inner);
            if self
                .changed
                .wait_timeout_while(queue, PAUSE, can_wait)
                .unwrap_or_else(PoisonError::into_inner)
                .0
                .is_closed
            {
                return;
            }
            self.explain_waiting();
        }
    }

    fn explain_waiting(&self) {
        let _explaining = lock(&self.explaining);
        let mut batch = Vec::from_iter(std::mem::take(&mut lock(&self.queue).waiting));
        batch.sort_by_key(|(_, (place, _))| *place);
        let explain = |(matter, (_, count))| {
            let verdict = match matter {
                Matter::File(refused) => self.files.get()?.explain(&refused)?,
                Matter::Plain(denial) => {
                    files::Verdict { file: denial.target.clone().into(), denial, is_prelude: false }
                }
            };
            Some((verdict, count))
        };
        let batch: Vec<_> = batch.into_iter().filter_map(explain).collect();
        let new = lock(&self.ledger).enter(batch);
        self.on_denial.iter().for_each(|on_denial| new.iter().for_each(on_denial));
    }
}

impl Ledger {
    /// Counts a batch in, and gives the denials that are new.
    fn enter(&mut self, batch: Vec<(files::Verdict, u64)>) -> Vec<Denial> {
        if self.told.len() > MOST_WAITING {
            self.told = Told::default();
        }
        batch.iter().for_each(|(verdict, _)| self.told.add(verdict));
        let known = self.denials.len();
        let mut counts = [0; Denial::MOST];
        for (verdict, count) in
            batch.into_iter().filter(|(verdict, _)| !self.told.supersedes(verdict))
        {
            let files::Verdict { file, denial, .. } = verdict;
            let is_same = |(name, other): &(PathBuf, Denial)| {
                other.action == denial.action && other.rule == denial.rule && *name == file
            };
            let index = self.denials.iter().position(is_same).unwrap_or(self.denials.len());
            if index == Denial::MOST {
                self.omitted += count;
                continue;
            }
            if index == self.denials.len() {
                self.denials.push((file, Denial { count: 0, ..denial }));
            }
            // One try at a program goes through each folder of PATH, and these may be one folder.
            counts[index] = count.max(counts[index]);
        }
        self.denials.iter_mut().zip(counts).for_each(|((_, denial), count)| denial.count += count);
        self.denials[known..].iter().map(|(_, denial)| denial.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_denials_so_far_include_one_that_is_on_its_way() {
        let explainer = Explainer::new(Audience::Author, None);
        let expected = explainer.expect();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                std::thread::sleep(Duration::from_millis(20));
                explainer.refused(Denial::new("read", b"/late"));
                drop(expected);
            });
            assert_eq!(explainer.so_far().0.len(), 1);
        });
    }
}
