//! The hashes themselves. A key stands for a class, and each thread has a sequence for each key.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// How many hashes a thread has taken.
struct Counts {
    thread: Option<u32>,
    by_key: BTreeMap<u32, u32>,
}

/// 0 before the job, and 1 in it. So the job's hashes do not repeat those of the JVM's start.
static EPOCH: AtomicU32 = AtomicU32::new(0);

thread_local! {
    static COUNTS: RefCell<Counts> =
        const { RefCell::new(Counts { thread: None, by_key: BTreeMap::new() }) };
}

/// The hash of something that has a number of its own, in any thread and at any time.
pub fn fixed(key: u32, number: u32) -> u32 {
    mix(key, 0, number)
}

/// This thread's next hash for `key`. It stays the next until [`take`] is called.
pub fn next(key: u32, thread_id: impl FnOnce() -> u32) -> u32 {
    let next = |counts: &RefCell<Counts>| {
        let Counts { thread, by_key } = &mut *counts.borrow_mut();
        let stream = *thread.get_or_insert_with(thread_id) << 1 | EPOCH.load(Relaxed);
        mix(key, stream, by_key.get(&key).copied().unwrap_or(0))
    };
    // It fails only while the thread is ending.
    COUNTS.try_with(next).unwrap_or(key)
}

pub fn take(key: u32) {
    let _ = COUNTS.try_with(|counts| {
        let by_key = &mut counts.borrow_mut().by_key;
        let count = by_key.entry(key).or_default();
        *count = count.wrapping_add(1);
    });
}

/// Starts this thread's sequences for a job.
pub fn restart() {
    EPOCH.store(1, Relaxed);
    // Freeing a template's counts would only copy their pages.
    COUNTS.with_borrow_mut(|counts| std::mem::forget(std::mem::take(&mut counts.by_key)));
}

/// Spreads three numbers over all bits, by the last steps of MurmurHash3.
fn mix(key: u32, stream: u32, count: u32) -> u32 {
    let spread = |word: u64| {
        let word = (word ^ word >> 33).wrapping_mul(0xff51_afd7_ed55_8ccd);
        let word = (word ^ word >> 33).wrapping_mul(0xc4ce_b9fe_1a85_ec53);
        word ^ word >> 33
    };
    spread(spread(u64::from(key) << 32 | u64::from(stream)).wrapping_add(count.into())) as u32
}
