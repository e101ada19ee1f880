//! Durations, as both the stack file and the command line spell them.

use std::time::Duration;

const YEAR: Duration = Duration::from_secs(365 * 24 * 60 * 60);

#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DurationError {
    Malformed,
    LongerThanAYear,
}

/// Reads `90s`, `1h 30m`, `1.5h`, `2 days`, `01:30:00` or `PT1H30M`.
#[doc(hidden)]
pub fn parse_duration(text: &str) -> Result<Duration, DurationError> {
    // Only jiff reads ISO 8601 and clock times, and only humantime reads days and longer units.
    let duration = match text.parse::<jiff::SignedDuration>() {
        Ok(signed) => Duration::try_from(signed).ok(),
        Err(_) if has_term_over_a_year(text) => return Err(DurationError::LongerThanAYear),
        Err(_) => humantime::parse_duration(text).ok(),
    };
    match duration {
        Some(duration) if duration > YEAR => Err(DurationError::LongerThanAYear),
        Some(duration) => Ok(duration),
        None => Err(DurationError::Malformed),
    }
}

/// humantime can panic while it adds up enormous terms, so it is given each term alone first.
fn has_term_over_a_year(text: &str) -> bool {
    let letters: Vec<char> = text.chars().collect();
    letters
        .chunk_by(|one, next| !one.is_alphabetic() || next.is_alphabetic())
        .filter_map(|term| humantime::parse_duration(&String::from_iter(term)).ok())
        .any(|term| term > YEAR)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_has_its_length() {
        const MINUTE: u64 = 60_000;
        const DAY: u64 = 24 * 60 * MINUTE;
        for (text, milliseconds) in [
            ("0", 0),
            ("0s", 0),
            ("250ms", 250),
            ("90s", 90_000),
            ("5m", 5 * MINUTE),
            ("5 mins", 5 * MINUTE),
            ("+5m", 5 * MINUTE),
            ("1h30m", 90 * MINUTE),
            ("1h 30m", 90 * MINUTE),
            ("30m 1h", 90 * MINUTE),
            ("1 hour, 30 minutes", 90 * MINUTE),
            ("1.5h", 90 * MINUTE),
            ("1,5h", 90 * MINUTE),
            ("01:30:00", 90 * MINUTE),
            ("PT1H30M", 90 * MINUTE),
            ("1d", DAY),
            ("2 days", 2 * DAY),
            ("1d 12h", DAY * 3 / 2),
            ("1w", 7 * DAY),
            ("1month", DAY * 3044 / 100),
            ("365d", 365 * DAY),
        ] {
            let expected = Duration::from_millis(milliseconds);
            assert_eq!(parse_duration(text), Ok(expected), "{text}");
        }
    }

    #[test]
    fn other_text_is_refused() {
        for text in ["", "30", "soon", "5x", "-5m", "5m ago"] {
            let parsed = parse_duration(text);
            assert_eq!(parsed, Err(DurationError::Malformed), "{text}");
        }
        for text in [
            "366d",
            "8761h",
            "365d 1s",
            "2years",
            "18446744073709551615s 1000000000ns",
        ] {
            let parsed = parse_duration(text);
            assert_eq!(parsed, Err(DurationError::LongerThanAYear), "{text}");
        }
    }
}
