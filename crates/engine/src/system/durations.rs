//! Lengths of time, as messages give them.

use std::time::Duration;

/// Such as `1m 30s`.
pub(crate) fn duration_text(duration: Duration) -> String {
    format!(
        "{:#}",
        jiff::SignedDuration::try_from(duration).unwrap_or(jiff::SignedDuration::MAX)
    )
}
