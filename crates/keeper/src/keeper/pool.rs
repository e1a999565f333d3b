//! Spare cells, kept for the plans that were asked for last.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use skep_jail::Plan;

use super::factory::Built;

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
    shelves: VecDeque<Shelf>,
    building: usize,
    is_closed: bool,
}

struct Shelf {
    plan: Plan,
    spares: VecDeque<Built>,
    building: usize,
    wanted: usize,
}

impl Pool {
    pub fn new(depth: usize) -> Self {
        Self { state: Mutex::default(), changed: Condvar::new(), depth }
    }

    /// A spare for `plan`, if there is one or one is nearly made.
    pub fn take(&self, plan: &Plan) -> Option<Built> {
        let mut state = self.lock();
        loop {
            let shelf = state.shelf(plan)?;
            shelf.wanted = self.depth;
            if !shelf.spares.is_empty() || shelf.building == 0 {
                return shelf.spares.pop_front();
            }
            state = self.wait(state);
        }
    }

    /// Has spares made for `plan`, at the cost of those for the plan that was used longest ago.
    pub fn restock(&self, plan: &Plan) {
        let mut state = self.lock();
        let known = state.shelves.iter().position(|shelf| shelf.plan == *plan);
        let shelf = known.and_then(|at| state.shelves.remove(at));
        let new = || Shelf { plan: plan.clone(), spares: VecDeque::new(), building: 0, wanted: 1 };
        if !state.is_closed {
            state.shelves.push_front(shelf.unwrap_or_else(new));
        }
        let evicted = (state.shelves.len() > MAX_PLANS).then(|| state.shelves.pop_back());
        drop(state);
        self.changed.notify_all();
        drop(evicted);
    }

    /// Waits until `plan` has its spares, or making them has failed.
    pub fn await_stock(&self, plan: &Plan) {
        let mut state = self.lock();
        while state.shelf(plan).is_some_and(|shelf| shelf.spares.len() < shelf.wanted) {
            state = self.wait(state);
        }
    }

    /// Makes spares with `build` until the pool is closed.
    pub fn fill(&self, build: impl Fn(&Plan) -> Option<Built>) {
        let mut state = self.lock();
        while !state.is_closed {
            let is_short = |shelf: &&mut Shelf| shelf.spares.len() + shelf.building < shelf.wanted;
            let Some(shelf) = state.shelves.iter_mut().find(is_short) else {
                state = self.wait(state);
                continue;
            };
            shelf.building += 1;
            let plan = shelf.plan.clone();
            state.building += 1;
            drop(state);
            let mut spare = build(&plan);
            if let Some(shelf) = self.lock().shelf(&plan) {
                shelf.building = shelf.building.saturating_sub(1);
                match spare.take() {
                    Some(spare) => shelf.spares.push_back(spare),
                    // The next caller makes its own cell, and so hears what is wrong.
                    None => shelf.wanted = 0,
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
        let shelves = std::mem::take(&mut self.lock().shelves);
        self.changed.notify_all();
        drop(shelves);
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
    fn shelf(&mut self, plan: &Plan) -> Option<&mut Shelf> {
        self.shelves.iter_mut().find(|shelf| shelf.plan == *plan)
    }
}
