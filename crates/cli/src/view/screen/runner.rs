//! The commands that a CI runner obeys in a job's log, and how to keep other text from being taken
//! for one.

use std::time::{Duration, SystemTime};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Runner {
    GitHub,
    GitLab,
}

/// Lines that collapse under a title. The title and the body must have no unprintable characters.
pub(crate) struct Section<'a> {
    pub number: usize,
    pub title: &'a str,
    pub body: String,
    pub elapsed: Duration,
    pub open: bool,
}

impl Runner {
    pub fn from_environment() -> Option<Self> {
        let is_set = |name| std::env::var_os(name).is_some_and(|value| value == "true");
        (is_set("GITHUB_ACTIONS").then_some(Self::GitHub))
            .or_else(|| is_set("GITLAB_CI").then_some(Self::GitLab))
    }

    /// Escapes whatever the runner would obey. GitLab's commands need control characters, which are
    /// already escaped.
    pub fn escape_commands(self, text: String) -> String {
        match self {
            Self::GitHub => break_commands(&text, |c| format!("\\{c}")),
            Self::GitLab => text,
        }
    }

    /// Escapes commands in a JSON document. They can only be inside its strings, so its value stays
    /// the same.
    pub fn escape_commands_in_json(self, document: String) -> String {
        match self {
            Self::GitHub => break_commands(&document, |c| format!("\\u{:04x}", u32::from(c))),
            Self::GitLab => document,
        }
    }

    pub(crate) fn section(self, section: Section<'_>) -> String {
        let (title, body) = (section.title, self.escape_commands(section.body));
        match self {
            Self::GitHub => format!("::group::{}\n{body}::endgroup::\n", data(title)),
            Self::GitLab => {
                let end = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
                let (start, end) = (end.saturating_sub(section.elapsed).as_secs(), end.as_secs());
                let name = format!("stack_{}_{}", std::process::id(), section.number);
                let options = if section.open { "" } else { "[collapsed=true]" };
                format!(
                    "\x1b[0Ksection_start:{start}:{name}{options}\r\x1b[0K{title}\n\
                     {body}\x1b[0Ksection_end:{end}:{name}\r\x1b[0K\n"
                )
            }
        }
    }
}

/// Encodes the message of a GitHub workflow command. The runner copies the message to the log, so
/// commands inside it are escaped too.
pub(crate) fn data(text: &str) -> String {
    let escaped = Runner::GitHub.escape_commands(text.to_owned());
    (escaped.replace('%', "%25"))
        .replace('\r', "%0D")
        .replace('\n', "%0A")
}

pub(crate) fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}

/// GitHub obeys `::` at the start of a line, after any spaces, and `##[` anywhere in one.
fn break_commands(text: &str, escape: impl Fn(char) -> String) -> String {
    let mut safe = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        let (mut visible, mut last_two) = (0, [' '; 2]);
        for c in line.chars() {
            let opens = (c == ':' && visible == 1 && last_two[1] == ':')
                || (c == '[' && last_two == ['#'; 2]);
            if opens {
                safe.push_str(&escape(c));
            } else {
                safe.push(c);
            }
            // The runner may ignore zero-width characters when it looks for a command.
            if c.is_ascii() || console::measure_text_width(c.encode_utf8(&mut [0; 4])) > 0 {
                visible += usize::from(!c.is_whitespace());
                last_two = [last_two[1], c];
            }
        }
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_would_be_obeyed_is_changed() {
        for (text, safe) in [
            ("a\n \u{a0}\t::error::x\n", "a\n \u{a0}\t:\\:error::x\n"),
            ("\u{200b}:\u{200b}:x", "\u{200b}:\u{200b}\\:x"),
            ("a ###[group] ##[b]", "a ###\\[group] ##\\[b]"),
            ("arn:aws:iam::1 ::1 # [a]", "arn:aws:iam::1 ::1 # [a]"),
        ] {
            assert_eq!(Runner::GitHub.escape_commands(text.to_owned()), safe);
        }
        assert_eq!(property("a,b:%0A\n"), "a%2Cb%3A%250A%0A");
    }
}
