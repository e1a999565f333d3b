//! Notices when this process was paused: by a stop signal, a frozen cgroup or a paused machine.
//!
//! A thread sleeps in short steps and does nothing else. The kernel says how long that thread ran
//! and how long it waited for a processor. Any other lateness is a pause. So a guest that loads the
//! machine cannot fake one. A suspended machine needs no care, since the monotonic clock stops too.

use std::collections::VecDeque;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

const STEP: Duration = Duration::from_millis(50);
/// A container's CPU quota, which a guest can use up, holds every thread for up to 100 ms.
const SHORTEST_PAUSE: Duration = Duration::from_millis(150);
/// The thread stays for this many steps without a watch, so that a series of jobs starts it once.
const IDLE_STEPS: u32 = 20;
const PAUSES_KEPT: usize = 256;

/// Pauses are recorded for as long as one of these exists.
pub struct PauseWatch(());

struct Record {
    watches: usize,
    /// When the thread last woke, or `None` if there is no thread.
    last_step: Option<Instant>,
    /// When each pause ended, and its length.
    pauses: VecDeque<(Instant, Duration)>,
}

static RECORD: Mutex<Record> =
    Mutex::new(Record { watches: 0, last_step: None, pauses: VecDeque::new() });
static STEPPED: Condvar = Condvar::new();

impl PauseWatch {
    pub fn start() -> Self {
        let mut record = lock();
        record.watches += 1;
        if record.last_step.is_none() {
            let thread = std::thread::Builder::new().name("skep-pauses".into());
            record.last_step = thread.spawn(record_pauses).ok().map(|_| Instant::now());
        }
        Self(())
    }

    /// For how long the process has been paused since `start`.
    pub fn paused_since(&self, start: Instant) -> Duration {
        let mut record = lock();
        // After a pause, the caller may run before the thread has recorded it.
        let overdue = record.last_step.filter(|step| step.elapsed() > STEP + SHORTEST_PAUSE);
        while overdue.is_some() && record.last_step == overdue {
            record = STEPPED.wait(record).unwrap_or_else(PoisonError::into_inner);
        }
        let overlap =
            |&(end, length): &(Instant, Duration)| end.saturating_duration_since(start).min(length);
        record.pauses.iter().map(overlap).sum()
    }
}

impl Drop for PauseWatch {
    fn drop(&mut self) {
        lock().watches -= 1;
    }
}

fn lock() -> MutexGuard<'static, Record> {
    RECORD.lock().unwrap_or_else(PoisonError::into_inner)
}

fn record_pauses() {
    let statistics = File::open("/proc/thread-self/schedstat").ok();
    let busy = || statistics.as_ref().and_then(time_running_or_waiting).unwrap_or_default();
    // The first step began when the thread was made, and each other begins where the last ended. So a
    // pause cannot fall between two.
    let mut started = lock().last_step.unwrap_or_else(Instant::now);
    let (mut busy_before, mut idle_steps) = (Duration::ZERO, 0);
    loop {
        std::thread::sleep(STEP);
        let (busy_by_now, woke) = (busy(), Instant::now());
        let lost = (woke - started).saturating_sub(STEP + busy().saturating_sub(busy_before));
        (busy_before, started) = (busy_by_now, woke);
        let mut record = lock();
        if lost > SHORTEST_PAUSE {
            if record.pauses.len() == PAUSES_KEPT {
                record.pauses.pop_front();
            }
            record.pauses.push_back((woke, lost));
        }
        idle_steps = if record.watches == 0 { idle_steps + 1 } else { 0 };
        record.last_step = (idle_steps < IDLE_STEPS).then(Instant::now);
        STEPPED.notify_all();
        if record.last_step.is_none() {
            return;
        }
    }
}

/// The first two numbers of a `schedstat` file, which are nanoseconds.
fn time_running_or_waiting(statistics: &File) -> Option<Duration> {
    let mut text = [0; 80];
    let length = statistics.read_at(&mut text, 0).ok()?;
    let numbers = str::from_utf8(&text[..length]).ok()?.split(' ').take(2);
    numbers.map(|number| number.parse().ok().map(Duration::from_nanos)).sum()
}
