use std::sync::Arc;
use std::time::Duration;

use stack_hcl_parse::syntax::Diagnostic;

use super::testing::{Recorder, step, step_reporting_to};
use crate::event::Event;

#[tokio::test]
async fn a_speculative_step_is_silent_until_it_is_revealed() {
    let recorder = Arc::new(Recorder::default());
    let (step, _root) = step_reporting_to(Arc::clone(&recorder)).await;
    let speculative = step.speculative();
    speculative.status("busy");
    speculative.log("token-7f3k9q2x");
    speculative.notice(Diagnostic::warning("careful"));
    speculative.sleep(Duration::ZERO).await.unwrap();
    assert!(recorder.0.lock().unwrap().is_empty() && step.log_path().is_none());

    step.secrets().add("token-7f3k9q2x");
    speculative.reveal();
    let events = recorder.0.lock().unwrap();
    assert!(
        matches!(&events[..], [Event::Output { line, .. }, Event::Notice { .. }] if line == "(sensitive)"),
        "{events:?}"
    );
}

#[tokio::test]
async fn cancelling_stops_only_the_speculative_copy() {
    let (step, _root) = step().await;
    let speculative = step.speculative();
    let copy = speculative.with_deadline(None);
    let (slept, ()) = tokio::join!(biased; copy.sleep(Duration::from_secs(600)), async {
        speculative.cancel();
    });
    assert!(slept.is_err() && step.may_start().is_ok());
}
