//! Collects refusals, and explains each once.
//!
//! Refusals wait a moment, and are explained together on a thread of their own. So the guest's
//! answers never wait for a look at the host, and the steps that led to one refusal are told as one.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, SystemTime};

use skep_broker::{Need, Obstacle};

use super::files::{self, Audience, Files, Refused, Told};
use super::{Denial, probes};
use crate::lock::lock;

pub struct Explainer {
    state: Arc<State>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

/// A refusal that the guest may know of, and that the explainer has yet to decide.
pub struct Expected(Arc<State>);

pub type OnDenial = Box<dyn Fn(&Denial) + Send + Sync>;

struct State {
    audience: Audience,
    files: OnceLock<Files>,
    on_denial: Option<OnDenial>,
    queue: Mutex<Queue>,
    changed: Condvar,
    /// Notified when an [`Expected`] is dropped.
    heard: Condvar,
    explained: Mutex<Explained>,
    /// Held while a batch is in neither the queue nor the explained.
    explaining: Mutex<()>,
}

/// Refusals not yet explained, each with its place in their order and its count.
#[derive(Default)]
struct Queue {
    waiting: HashMap<Pending, (usize, u64)>,
    arrivals: usize,
    latest: Option<SystemTime>,
    /// How many [`Expected`] have been made, and dropped.
    expected: u64,
    heard: u64,
    omitted: u64,
    is_closed: bool,
}

#[derive(PartialEq, Eq, Hash)]
enum Pending {
    File(Refused),
    Plain(Denial),
}

#[derive(Default)]
struct Explained {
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
        let state = State {
            audience,
            files: OnceLock::new(),
            on_denial,
            queue: Mutex::default(),
            changed: Condvar::new(),
            heard: Condvar::new(),
            explained: Mutex::default(),
            explaining: Mutex::default(),
        };
        Self { state: Arc::new(state), thread: Mutex::new(None) }
    }

    pub fn begin(&self, launch_directory: PathBuf, probes: Vec<PathBuf>) {
        self.state.files.get_or_init(|| Files {
            audience: self.state.audience,
            launch_directory,
            probes,
        });
    }

    pub fn has_listener(&self) -> bool {
        self.state.on_denial.is_some()
    }

    pub fn may_look(&self) -> bool {
        self.state.audience == Audience::Owner
    }

    pub fn tried(&self, need: Need, path: PathBuf, obstacle: Obstacle) {
        // Whether the host has a file of that name is all that there would be to tell.
        if !self.is_probe(need, &path) && (obstacle != Obstacle::Private || self.may_look()) {
            self.enqueue(Pending::File(Refused { need, path, obstacle }));
        }
    }

    pub fn is_probe(&self, need: Need, path: &Path) -> bool {
        probes::is_the_systems(need, path)
            || (need == Need::Look
                && self
                    .state
                    .files
                    .get()
                    .is_some_and(|files| files.probes.iter().any(|probe| probe == path)))
    }

    /// Drops the places where the loader looked for this library before it found it.
    pub fn loaded(&self, library: &Path) {
        let is_search = |refused: &Refused| {
            refused.need == Need::Read && probes::is_name_of(&refused.path, library)
        };
        lock(&self.state.queue)
            .waiting
            .retain(|pending, _| !matches!(pending, Pending::File(refused) if is_search(refused)));
    }

    pub fn refused(&self, denial: Denial) {
        self.enqueue(Pending::Plain(denial));
    }

    /// Takes back a denial that no rule made, and that turned out to need no grant.
    pub fn withdraw(&self, action: &str, target: &str) {
        let stays = |denial: &Denial| {
            denial.action != action || denial.target != target || denial.grant.is_none()
        };
        lock(&self.state.queue)
            .waiting
            .retain(|pending, _| !matches!(pending, Pending::Plain(denial) if !stays(denial)));
        lock(&self.state.explained).denials.retain(|(_, denial)| stays(denial));
    }

    /// Starts the thread, unless it runs. Without one, all is explained when the job ends.
    pub fn start(&self) {
        let mut thread = lock(&self.thread);
        if thread.is_none() {
            let state = self.state.clone();
            *thread = std::thread::Builder::new()
                .name("skep-explain".into())
                .spawn(move || state.run())
                .ok();
        }
    }

    pub fn expect(&self) -> Expected {
        lock(&self.state.queue).expected += 1;
        Expected(self.state.clone())
    }

    /// Includes each file that the guest has been refused by now, so that what it has thrown can
    /// be put down to that.
    pub fn so_far(&self) -> (Vec<Denial>, Option<SystemTime>) {
        /// The thread that is to tell may be held up by a judge, which may be the caller.
        const PATIENCE: Duration = Duration::from_secs(5);
        let queue = lock(&self.state.queue);
        let expected = queue.expected;
        drop(self.state.heard.wait_timeout_while(queue, PATIENCE, |queue| queue.heard < expected));
        self.state.explain_waiting();
        let denials =
            lock(&self.state.explained).denials.iter().map(|(_, denial)| denial.clone()).collect();
        (denials, lock(&self.state.queue).latest)
    }

    /// Gives the denials, and the number of refusals beyond them.
    pub fn finish(&self) -> (Vec<Denial>, u64) {
        self.stop();
        self.state.explain_waiting();
        let explained = std::mem::take(&mut *lock(&self.state.explained));
        (
            explained.denials.into_iter().map(|(_, denial)| denial).collect(),
            explained.omitted + lock(&self.state.queue).omitted,
        )
    }

    fn enqueue(&self, pending: Pending) {
        let mut queue = lock(&self.state.queue);
        queue.latest = Some(SystemTime::now());
        let (place, length) = (queue.arrivals, queue.waiting.len());
        if queue.is_closed {
            return;
        } else if length < MOST_WAITING || queue.waiting.contains_key(&pending) {
            queue.arrivals += 1;
            queue.waiting.entry(pending).or_insert((place, 0)).1 += 1;
        } else if !matches!(pending, Pending::File(Refused { obstacle: Obstacle::Private, .. })) {
            queue.omitted += 1;
        }
        drop(queue);
        if (length == 0 && self.state.on_denial.is_some()) || length == MOST_WAITING / 2 {
            self.start();
        }
        if length == 0 || length == MOST_WAITING / 2 {
            self.state.changed.notify_one();
        }
    }

    fn stop(&self) {
        lock(&self.state.queue).is_closed = true;
        self.state.changed.notify_one();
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

impl State {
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
        let explain = |(pending, (_, count))| {
            let explanation = match pending {
                Pending::File(refused) => self.files.get()?.explain(&refused)?,
                Pending::Plain(denial) => files::Explanation {
                    file: denial.target.clone().into(),
                    denial,
                    is_preparation: false,
                },
            };
            Some((explanation, count))
        };
        let batch: Vec<_> = batch.into_iter().filter_map(explain).collect();
        let new = lock(&self.explained).enter(batch);
        self.on_denial.iter().for_each(|on_denial| new.iter().for_each(on_denial));
    }
}

impl Explained {
    /// Counts a batch in, and gives the denials that are new.
    fn enter(&mut self, batch: Vec<(files::Explanation, u64)>) -> Vec<Denial> {
        if self.told.len() > MOST_WAITING {
            self.told = Told::default();
        }
        batch.iter().for_each(|(explanation, _)| self.told.add(explanation));
        let known = self.denials.len();
        let mut counts = [0; Denial::MOST];
        for (explanation, count) in
            batch.into_iter().filter(|(explanation, _)| !self.told.supersedes(explanation))
        {
            let files::Explanation { file, denial, .. } = explanation;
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
