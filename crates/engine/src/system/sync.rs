//! Locks a mutex even after another thread has panicked.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No update under these locks can be left half done, so a poisoned one is still good.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
