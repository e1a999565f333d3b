//! Works on a stream of items with several threads, in bounded memory.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::{Condvar, Mutex, PoisonError};

/// While results of this size wait behind a slow item, no new item is started.
const MAX_WAITING_BYTES: usize = 32 << 20;
const BYTES_PER_RESULT: usize = 1 << 10;

struct Queue<R, D, E> {
    waiting: BTreeMap<usize, (R, usize)>,
    bytes: usize,
    delivered: usize,
    deliver: D,
    error: Option<E>,
}

/// Delivers the result of `work` for each item, in the items' order, until `deliver` fails.
pub fn in_order<T, R: Send, E: Send>(
    items: impl Iterator<Item = T> + Send,
    threads: usize,
    work: impl Fn(T) -> R + Sync,
    size: impl Fn(&R) -> usize + Sync,
    deliver: impl FnMut(R) -> Result<(), E> + Send,
) -> Result<(), E> {
    let threads = threads.min(items.size_hint().1.unwrap_or(usize::MAX));
    let items = Mutex::new(items.fuse().enumerate());
    let queue = Queue { waiting: BTreeMap::new(), bytes: 0, delivered: 0, deliver, error: None };
    let (queue, drained) = (Mutex::new(queue), Condvar::new());
    let worker = || {
        // A lock is poisoned only by a panic, which the scope passes on.
        while let Some((index, item)) = items.lock().ok().and_then(|mut items| items.next()) {
            let result = work(item);
            let bytes = size(&result) + BYTES_PER_RESULT;
            let Ok(mut queue) = queue.lock() else { return };
            queue.add(index, result, bytes);
            drained.notify_all();
            let is_full = |queue: &mut Queue<_, _, _>| {
                queue.bytes > MAX_WAITING_BYTES && queue.error.is_none()
            };
            if !drained.wait_while(queue, is_full).is_ok_and(|queue| queue.error.is_none()) {
                return;
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..threads {
            scope.spawn(worker);
        }
        worker();
    });
    queue.into_inner().unwrap_or_else(PoisonError::into_inner).error.map_or(Ok(()), Err)
}

pub fn map<T: Sync, R: Send>(items: &[T], threads: usize, work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let mut results = Vec::new();
    let keep = |result| {
        results.push(result);
        Ok::<_, Infallible>(())
    };
    let Ok(()) = in_order(items.iter(), threads, work, |_| 0, keep);
    results
}

impl<R, D: FnMut(R) -> Result<(), E>, E> Queue<R, D, E> {
    fn add(&mut self, index: usize, result: R, bytes: usize) {
        self.waiting.insert(index, (result, bytes));
        self.bytes += bytes;
        while self.error.is_none()
            && let Some((result, bytes)) = self.waiting.remove(&self.delivered)
        {
            (self.bytes, self.delivered) = (self.bytes - bytes, self.delivered + 1);
            self.error = (self.deliver)(result).err();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_slow_item_holds_back_only_so_many_others() {
        let (started, mut seen) = (AtomicUsize::new(0), Vec::new());
        let work = |item: usize| {
            started.fetch_add(1, SeqCst);
            if item == 0 {
                std::thread::sleep(Duration::from_millis(200));
                assert!(started.load(SeqCst) < 10);
            }
            item
        };
        let keep = |item| {
            seen.push(item);
            if item == 49 { Err("full") } else { Ok(()) }
        };
        assert_eq!(in_order(0.., 3, work, |_| MAX_WAITING_BYTES / 4, keep), Err("full"));
        assert_eq!(seen, Vec::from_iter(0..50));
    }
}
