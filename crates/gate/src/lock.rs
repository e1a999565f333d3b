use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic under one of these locks leaves counts and lists that are still fit to report.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
