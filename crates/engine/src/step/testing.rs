//! A step in a temporary folder, for unit tests.

use std::sync::{Arc, Mutex};

use tempfile::TempDir;

use super::{RunShared, Step, WorkDir};
use crate::event::{Answer, Event, Frontend, Question};
use crate::ledger::Ledger;
use crate::secrets::Secrets;
use crate::system::host::Host;

#[derive(Default)]
pub(crate) struct Recorder(pub Mutex<Vec<Event>>);

impl Frontend for Recorder {
    fn event(&self, event: Event) {
        self.0.lock().unwrap().push(event);
    }

    fn ask(&self, _: &Question) -> Answer {
        Answer::Nobody
    }
}

/// The step `task.test`, with only `PATH` in its environment, and the folder that is its root.
pub(crate) async fn step() -> (Step, TempDir) {
    step_reporting_to(Arc::default()).await
}

pub(crate) async fn step_reporting_to(frontend: Arc<Recorder>) -> (Step, TempDir) {
    let root = tempfile::tempdir().unwrap();
    let mut host = Host::default();
    host.env
        .extend(std::env::vars_os().filter(|(name, _)| name == "PATH"));
    let work = WorkDir::open(root.path(), "default").unwrap();
    let ledger = Ledger::open(None, root.path(), "test", "default", &host)
        .await
        .unwrap();

    let shared = RunShared::new(
        host,
        frontend,
        Secrets::default(),
        ledger,
        work,
        "test",
        "default",
    );
    (
        Step::new(
            Arc::new(shared),
            "task.test".into(),
            "task.test".parse().ok(),
        ),
        root,
    )
}
