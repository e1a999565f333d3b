//! Spare cells, kept for the plans that were asked for last.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use rustix::process::Pid;
use skep_jail::Plan;

use super::cell::LiveCell;

const MAX_PLANS: usize = 6;

pub struct Pool {
    state: Mutex<State>,
    changed: Condvar,
    /// How many spares a plan gets once it has been asked for twice.
    depth: usize,
}

#[derive(Default)]
struct State {
    /// The latest first.
    queues: VecDeque<Queue>,
    building: usize,
    is_closed: bool,
}

/// The spares for one plan.
struct Queue {
    plan: Plan,
    spares: VecDeque<LiveCell>,
    building: usize,
    wanted: usize,
}

impl Pool {
    pub fn new(depth: usize) -> Self {
        Self { state: Mutex::default(), changed: Condvar::new(), depth }
    }

    /// A spare for `plan`, if there is one or one is nearly made.
    pub fn take(&self, plan: &Plan) -> Option<LiveCell> {
        let mut state = self.lock();
        loop {
            let queue = state.queue(plan)?;
            // A resident cell comes back, so it needs no successor.
            queue.wanted = if plan.resident.is_some() { 0 } else { self.depth };
            if !queue.spares.is_empty() || queue.building == 0 {
                return queue.spares.pop_front();
            }
            state = self.wait(state);
        }
    }

    /// Has spares made for `plan`, at the cost of those for the plan that was used longest ago.
    pub fn restock(&self, plan: &Plan) {
        self.update(plan, |queue| queue.wanted = queue.wanted.max(1));
    }

    /// Takes back a resident cell. It is the next to be used, since its JIT has learnt the most.
    pub fn put_back(&self, cell: LiveCell) {
        let (plan, mut surplus) = (cell.plan.clone(), Some(cell));
        self.update(&plan, |queue| {
            queue.spares.extend(surplus.take());
            queue.spares.rotate_right(1);
            if queue.spares.len() > self.depth {
                surplus = queue.spares.pop_back();
            }
        });
    }

    /// The guest process of each spare, and its user id if it has its own.
    pub fn guests(&self) -> Vec<(Pid, Option<u32>)> {
        let state = self.lock();
        let spares = state.queues.iter().flat_map(|queue| &queue.spares);
        spares.map(|spare| (spare.guest.pid, spare.id)).collect()
    }

    /// Makes `plan` the latest, and changes its queue. Cells are slow to drop, so that is done
    /// without the lock.
    fn update(&self, plan: &Plan, change: impl FnOnce(&mut Queue)) {
        let mut state = self.lock();
        let known = state.queues.iter().position(|queue| queue.plan == *plan);
        let queue = known.and_then(|at| state.queues.remove(at));
        let new = || Queue { plan: plan.clone(), spares: VecDeque::new(), building: 0, wanted: 0 };
        if !state.is_closed {
            let mut queue = queue.unwrap_or_else(new);
            change(&mut queue);
            state.queues.push_front(queue);
        }
        let evicted = (state.queues.len() > MAX_PLANS).then(|| state.queues.pop_back());
        drop(state);
        self.changed.notify_all();
        drop(evicted);
    }

    /// Waits until `plan` has its spares, or making them has failed.
    pub fn await_stock(&self, plan: &Plan) {
        let mut state = self.lock();
        while state.queue(plan).is_some_and(|queue| queue.spares.len() < queue.wanted) {
            state = self.wait(state);
        }
    }

    /// Makes spares with `build` until the pool is closed.
    pub fn fill(&self, build: impl Fn(&Plan) -> Option<LiveCell>) {
        let mut state = self.lock();
        while !state.is_closed {
            let is_short = |queue: &&mut Queue| queue.spares.len() + queue.building < queue.wanted;
            let Some(queue) = state.queues.iter_mut().find(is_short) else {
                state = self.wait(state);
                continue;
            };
            queue.building += 1;
            let plan = queue.plan.clone();
            state.building += 1;
            drop(state);
            let mut spare = build(&plan);
            if let Some(queue) = self.lock().queue(&plan) {
                queue.building = queue.building.saturating_sub(1);
                match spare.take() {
                    Some(spare) => queue.spares.push_back(spare),
                    // The next caller makes its own cell, and so hears what is wrong.
                    None => queue.wanted = 0,
                }
            }
            self.changed.notify_all();
            drop(spare);
            state = self.lock();
            state.building -= 1;
            if state.is_closed {
                self.changed.notify_all();
            }
        }
    }

    /// Throws away every spare.
    pub fn clear(&self) {
        let queues = std::mem::take(&mut self.lock().queues);
        self.changed.notify_all();
        drop(queues);
    }

    /// Returns once no spare is left, and none will be made.
    pub fn close(&self) {
        self.lock().is_closed = true;
        self.clear();
        drop(self.changed.wait_while(self.lock(), |state| state.building > 0));
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait<'s>(&self, state: MutexGuard<'s, State>) -> MutexGuard<'s, State> {
        self.changed.wait(state).unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn queue(&mut self, plan: &Plan) -> Option<&mut Queue> {
        self.queues.iter_mut().find(|queue| queue.plan == *plan)
    }
}
