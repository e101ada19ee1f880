//! A run as a snapshot holds it: the exit code and both streams, less what differs between runs.

use regex::Regex;

use crate::{Run, Test};

pub fn of(t: &Test, run: &Run) -> String {
    steady(t, &run.to_string())
}

/// For a run whose progress on stderr is the engine's to word.
pub fn of_stdout(t: &Test, run: &Run) -> String {
    steady(t, &format!("exit {}\n{}", run.code, run.stdout))
}

pub fn steady(t: &Test, text: &str) -> String {
    let mut text = text.replace(&t.dir().display().to_string(), "PROJECT");
    for (pattern, stand_in) in [
        (r"terraform \d+\.\d+\.\d+", "ENGINE"),
        (r"\b(\d+\.\ds|\d+m\d\ds)\b *", "TIME "),
        (r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "UUID"),
        (r#"(_seconds": ?)[0-9.]+"#, "${1}0"),
        (r"\.stack/logs/[^\s\x22]+", "LOG"),
        (r"skipped {2,}because", "skipped  because"),
        (r"TIME ([).:\n])", "TIME$1"),
    ] {
        text = Regex::new(pattern)
            .unwrap()
            .replace_all(&text, stand_in)
            .into_owned();
    }
    text
}
