//! Stops a submission's grading, which takes many cells, from another thread.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use skep_run::{Control, Error};

#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    is_cancelled: bool,
    running: HashMap<u64, Control>,
    next: u64,
}

impl Cancel {
    /// Kills the cells that are running. The tests that remain get the status `signal`.
    pub fn cancel(&self) {
        let mut state = self.lock();
        state.is_cancelled = true;
        state.running.values().for_each(Control::kill);
    }

    pub fn is_cancelled(&self) -> bool {
        self.lock().is_cancelled
    }

    /// Lends the control for one job.
    pub(super) fn with_control<T>(
        &self,
        job: impl FnOnce(&Control) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let control = Control::new().map_err(Error::doing("make a pipe"))?;
        let mut state = self.lock();
        if state.is_cancelled {
            control.kill();
        }
        state.next += 1;
        let key = state.next;
        state.running.insert(key, control.clone());
        drop(state);
        let result = job(&control);
        self.lock().running.remove(&key);
        result
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
