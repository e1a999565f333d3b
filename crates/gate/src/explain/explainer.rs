//! Collects refusals, and explains each once.
//!
//! Refusals wait a moment, and are explained together on a thread of their own. So the guest's
//! answers never wait for a look at the host, and the steps that led to one refusal are told as one.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, SystemTime};

use skep_broker::{Attempt, Need, Obstacle};

use super::files::{Audience, Explanation, Files, Refused};
use super::list::DenialList;
use super::{Denial, Intent, probes};
use crate::lock::lock;

pub struct Explainer {
    state: Arc<State>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

/// A refusal that the guest may know of, and that the explainer has not been told of yet.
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
    explained: Mutex<DenialList>,
    /// Refusals that are told only if the job fails.
    optional: Mutex<Vec<(Explanation, u64)>>,
    /// The names of the programs that the job has started.
    programs: Mutex<Vec<String>>,
    /// Held while a batch is in neither the queue nor the list.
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

const PAUSE: Duration = Duration::from_millis(200);
/// With paths of the greatest length, these hold 16 MB.
const MOST_WAITING: usize = 4096;
const MOST_OPTIONAL: usize = 256;
const MOST_PROGRAMS: usize = 64;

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
            optional: Mutex::default(),
            programs: Mutex::default(),
            explaining: Mutex::default(),
        };
        Self { state: Arc::new(state), thread: Mutex::new(None) }
    }

    pub fn begin(&self, launch_directory: PathBuf, probes: Vec<PathBuf>) {
        self.state.files.get_or_init(|| Files {
            audience: self.state.audience,
            launch_directory,
            began: SystemTime::now(),
            probes,
        });
    }

    pub fn has_listener(&self) -> bool {
        self.state.on_denial.is_some()
    }

    pub fn may_look(&self) -> bool {
        self.state.audience == Audience::Owner
    }

    pub fn tried(&self, attempt: Attempt, obstacle: Obstacle) {
        let is_optional = match self.intent(&attempt) {
            Intent::Harmless => return,
            // An author can grant nothing, and would be told of settings that no host has.
            Intent::Optional if !self.may_look() && attempt.need != Need::TestExec => return,
            intent => intent == Intent::Optional,
        };
        // Whether the host has a file of that name is all that there would be to tell.
        if obstacle != Obstacle::Private || self.may_look() {
            let Attempt { need, path, .. } = attempt;
            self.enqueue(Pending::File(Refused { need, path, obstacle, is_optional }));
        }
    }

    pub fn intent(&self, attempt: &Attempt) -> Intent {
        let is_listed = |files: &Files| files.probes.contains(&attempt.path);
        if attempt.need == Need::Look && self.state.files.get().is_some_and(is_listed) {
            return Intent::Harmless;
        }
        probes::intent(attempt, &lock(&self.state.programs))
    }

    pub fn started(&self, program: &Path) {
        let (mut programs, stem) = (lock(&self.state.programs), probes::stem(program));
        if programs.len() < MOST_PROGRAMS && !programs.contains(&stem) {
            programs.push(stem);
        }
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
        lock(&self.state.explained).entries.retain(|entry| stays(&entry.denial));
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
        let denials = lock(&self.state.explained).denials();
        (denials, lock(&self.state.queue).latest)
    }

    /// Gives the denials, and the number of refusals beyond them.
    pub fn finish(&self, has_failed: bool) -> (Vec<Denial>, u64) {
        self.stop();
        self.state.explain_waiting();
        let optional = std::mem::take(&mut *lock(&self.state.optional));
        if has_failed {
            self.state.tell(optional);
        }
        let explained = std::mem::take(&mut *lock(&self.state.explained));
        (explained.denials(), explained.omitted + lock(&self.state.queue).omitted)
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
        let programs = lock(&self.programs).clone();
        let (mut wanted, mut optional) = (Vec::new(), Vec::new());
        for (pending, (_, count)) in batch {
            match pending {
                Pending::File(refused) => {
                    let explanation =
                        self.files.get().and_then(|it| it.explain(&refused, &programs));
                    let list = if refused.is_optional { &mut optional } else { &mut wanted };
                    list.extend(explanation.map(|explanation| (explanation, count)));
                }
                Pending::Plain(denial) => {
                    let file = denial.target.clone().into();
                    wanted.push((
                        Explanation { file, denial, is_preparation: false, is_wide: false },
                        count,
                    ));
                }
            }
        }
        let mut held = lock(&self.optional);
        held.append(&mut optional);
        // The latest are the likeliest cause of a failure.
        let excess = held.len().saturating_sub(MOST_OPTIONAL);
        held.drain(..excess);
        drop(held);
        self.tell(wanted);
    }

    fn tell(&self, batch: Vec<(Explanation, u64)>) {
        let new = lock(&self.explained).add(batch);
        self.on_denial.iter().for_each(|on_denial| new.iter().for_each(on_denial));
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
