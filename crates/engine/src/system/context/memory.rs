//! Starts no more tools at once than the memory allows.
//!
//! A tool takes its memory some time after it starts, so what it is expected to need is set aside
//! for it. Only a running process holds a share, and one may always run, so no wait is for ever.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};
use tokio::sync::Notify;

use crate::system::sync::locked;

/// What Terraform or Helm takes by itself, in bytes.
pub(crate) const TOOL_MEMORY: u64 = 100_000_000;
/// Other programs free memory without telling us.
const RECHECK: Duration = Duration::from_secs(1);

pub(crate) struct Memory {
    /// The free bytes, if the system says.
    measure: fn() -> Option<u64>,
    is_ignored: AtomicBool,
    has_explained: AtomicBool,
    /// Waiters go in order, so that small tools cannot keep a large one out.
    queue: tokio::sync::Mutex<()>,
    shares: Mutex<Shares>,
    returned: Notify,
}

#[derive(Default)]
struct Shares {
    count: usize,
    bytes: u64,
    /// What may be shared out. It is measured while none of the tools runs.
    budget: u64,
}

/// Is given back on drop.
pub(crate) struct Share<'a> {
    memory: &'a Memory,
    bytes: u64,
}

impl Memory {
    pub(super) fn of_this_machine() -> Self {
        Self::new(free_bytes)
    }

    fn new(measure: fn() -> Option<u64>) -> Self {
        Self {
            measure,
            is_ignored: AtomicBool::new(false),
            has_explained: AtomicBool::new(false),
            queue: tokio::sync::Mutex::new(()),
            shares: Mutex::default(),
            returned: Notify::new(),
        }
    }

    /// With `false`, no tool waits for memory.
    pub(crate) fn set_limiting(&self, is_limiting: bool) {
        self.is_ignored.store(!is_limiting, Ordering::Relaxed);
    }

    /// Waits until `bytes` are free. `waits` is called if they are not, with an explanation the
    /// first time in a run.
    pub(super) async fn share(
        &self,
        bytes: u64,
        waits: impl Fn(Option<String>),
    ) -> Option<Share<'_>> {
        if bytes == 0 || self.is_ignored.load(Ordering::Relaxed) {
            return None;
        }
        let _turn = self.queue.lock().await;
        let mut has_waited = false;
        loop {
            let Err(explanation) = self.take(bytes, (self.measure)()?) else {
                return Some(Share {
                    memory: self,
                    bytes,
                });
            };
            if !std::mem::replace(&mut has_waited, true) {
                let is_first = !self.has_explained.swap(true, Ordering::Relaxed);
                waits(is_first.then_some(explanation));
            }
            let _ = tokio::time::timeout(RECHECK, self.returned.notified()).await;
        }
    }

    fn take(&self, bytes: u64, free: u64) -> Result<(), String> {
        // The rest is for errors in the estimates, and for the tools' code.
        let usable = free / 10 * 9;
        let mut shares = locked(&self.shares);
        shares.budget = match shares.count {
            0 => usable,
            _ => shares.budget.max(usable),
        };
        if shares.count > 0 && (shares.bytes + bytes > shares.budget || bytes > usable) {
            return Err(format!(
                "memory limits this run to {} at a time: the next needs about {} MB, and there are {} MB for all; `--parallelism` overrides this",
                match shares.count {
                    1 => "1 tool process".to_owned(),
                    count => format!("{count} tool processes"),
                },
                bytes / 1_000_000,
                shares.budget / 1_000_000,
            ));
        }
        shares.count += 1;
        shares.bytes += bytes;
        Ok(())
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        let mut shares = locked(&self.memory.shares);
        shares.count -= 1;
        shares.bytes -= self.bytes;
        self.memory.returned.notify_one();
    }
}

/// What the machine has free, within the limits of this process's cgroup and those above it.
fn free_bytes() -> Option<u64> {
    let (mut system, pid) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    system.refresh_memory();
    let nothing = ProcessRefreshKind::nothing().without_tasks();
    let _ = system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, nothing);
    let limits = (system.process(pid).and_then(|own| own.cgroup_limits()))
        .or_else(|| system.cgroup_limits());
    // A cgroup's own figure for free memory counts the page cache as used.
    let in_cgroup = limits.map(|it| it.total_memory.saturating_sub(it.rss));
    let on_machine = (system.total_memory() > 0).then(|| system.available_memory());
    in_cgroup.into_iter().chain(on_machine).min()
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    const MB: u64 = 1_000_000;

    /// Takes shares of `bytes` until one has to wait, or there are 8.
    fn fill<'a>(
        memory: &'a Memory,
        bytes: u64,
        said: &Mutex<Vec<String>>,
    ) -> Vec<Option<Share<'a>>> {
        let next = || {
            memory
                .share(bytes, |text| locked(said).extend(text))
                .now_or_never()
        };
        std::iter::from_fn(next).take(8).collect()
    }

    #[tokio::test]
    async fn as_many_tools_start_as_fit_and_always_one() {
        let (memory, said) = (Memory::new(|| Some(2000 * MB)), Mutex::default());
        assert_eq!(fill(&memory, 130 * MB, &said).len(), 8);
        assert!(locked(&said).is_empty());
        assert_eq!(fill(&memory, 800 * MB, &said).len(), 2);
        assert_eq!(fill(&memory, 9000 * MB, &said).len(), 1);
        assert_eq!(locked(&said).len(), 1);
        assert!(locked(&said)[0].contains("2 tool processes at a time"));
        memory.set_limiting(false);
        assert_eq!(fill(&memory, 9000 * MB, &said).len(), 8);
        assert_eq!(fill(&Memory::new(|| None), 9000 * MB, &said).len(), 8);
    }

    #[tokio::test]
    async fn a_waiting_tool_starts_when_another_ends_and_is_not_overtaken() {
        let memory = Memory::new(|| Some(2000 * MB));
        let first = memory.share(1000 * MB, drop).await;
        let mut large = Box::pin(memory.share(1000 * MB, drop));
        assert!((&mut large).now_or_never().is_none());
        assert!(memory.share(MB, drop).now_or_never().is_none());
        drop(first);
        assert!(large.now_or_never().flatten().is_some());
    }

    #[test]
    fn a_tool_that_outgrows_its_share_holds_the_next_back() {
        let memory = Memory::new(|| None);
        assert!(memory.take(200 * MB, 2000 * MB).is_ok());
        assert!(memory.take(200 * MB, 150 * MB).is_err());
        assert!(free_bytes().is_some_and(|bytes| bytes > 0));
    }
}
