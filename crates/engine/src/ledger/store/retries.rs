//! Tries a conditional write again when another run wrote first.

use std::time::Duration;

use stack_hcl_parse::syntax::Diagnostic;

use crate::failure::Failure;

/// Counts the tries. The pauses between them are random, so that two runs stop colliding.
#[derive(Default)]
pub(crate) struct Retries(u32);

impl Retries {
    const MOST: u32 = 60;
    const LONGEST_PAUSE_MS: u32 = 2000;

    /// Pauses unless this is the first try, and returns whether another try is allowed.
    pub(crate) async fn next(&mut self) -> bool {
        if self.0 > 0 {
            let longest = (10 << self.0.min(10)).min(Self::LONGEST_PAUSE_MS);
            let pause = uuid::Uuid::new_v4().as_fields().0 % longest;
            tokio::time::sleep(Duration::from_millis(pause.into())).await;
        }
        self.0 += 1;
        self.0 <= Self::MOST
    }

    pub(crate) fn exhausted(location: &str) -> Failure {
        let message = format!("cannot write {location}: other runs keep changing it");
        Diagnostic::error(message).into()
    }
}
