//! Locks a mutex even if another thread panicked while holding it.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No update under the CLI's locks can be left half done, so a poisoned lock is safe to use.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
