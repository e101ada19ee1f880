//! Rewrites a command line into the form that clap reads: Terraform's single-dash flags get a
//! second dash, and the command moves to the front, so that any flag may stand before it.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use clap::{Arg, Command};

use super::habits;
use super::typed::{Item, Typed};

pub(super) struct CommandLine {
    pub arguments: Vec<OsString>,
    pub typed: Typed,
    /// The long flags that were given, with their values.
    flags: Vec<(String, Option<OsString>)>,
}

impl CommandLine {
    pub fn has(&self, flag: &str, value: Option<&str>) -> bool {
        self.flags
            .iter()
            .any(|(name, given)| name == flag && given.as_deref() == value.map(OsStr::new))
    }
}

pub(super) fn normalise(
    cli: &Command,
    arguments: impl IntoIterator<Item = OsString>,
) -> CommandLine {
    let mut known: Vec<&Arg> = cli
        .get_arguments()
        .chain(cli.get_subcommands().flat_map(Command::get_arguments))
        .collect();
    let mut rest = arguments.into_iter();
    let mut words = CommandLine {
        arguments: Vec::from_iter(rest.next()),
        typed: Typed::default(),
        flags: Vec::new(),
    };
    let mut awaits_command = true;
    while let Some(word) = rest.next() {
        if word == "--" {
            words.arguments.push(word);
            break;
        }
        let Some(flag) = Flag::read(&word, &known) else {
            let command = cli.find_subcommand(&word).filter(|_| awaits_command);
            words.typed.items.push(Item::Word(text(&word)));
            if let Some(command) = command {
                words.typed.command = Some(command.get_name().to_owned());
                // Its own flags go first: `--check` takes a value in `ci`, and none in `fmt`.
                known = command.get_arguments().chain(known).collect();
                words.arguments.insert(1, word);
            } else if awaits_command && word == "version" {
                words.arguments.insert(1, "--version".into());
            } else {
                words.arguments.push(word);
            }
            awaits_command = false;
            continue;
        };
        let next = if flag.awaits_value { rest.next() } else { None };
        let (name, value) = match &flag.long {
            Some(name) => (name.clone(), flag.value.as_deref().map(text)),
            None => short_name(&text(&word), &known),
        };
        words.typed.items.extend(flag.spelling.is_some().then(|| {
            Item::Flag {
                name,
                value: value.or(next.as_deref().map(text)),
                typed: [&word]
                    .into_iter()
                    .chain(&next)
                    .map(|it| text(it))
                    .collect(),
            }
        }));
        if let Some(name) = flag.long {
            words.flags.push((name, flag.value.or(next.clone())));
        }
        words
            .arguments
            .extend(flag.spelling.into_iter().chain(next));
    }
    for word in rest {
        words.typed.rest.push(text(&word));
        words.arguments.push(word);
    }
    // With no command, this is Terraform's way to ask for the version.
    if let [_, only] = words.arguments.as_mut_slice()
        && *only == "-v"
    {
        *only = "--version".into();
    }
    words
}

fn text(word: &OsStr) -> String {
    word.to_string_lossy().into_owned()
}

/// The name of the last flag in a word such as `-ve` or `-eprod`, and its value if the word has it.
fn short_name(word: &str, known: &[&Arg]) -> (String, Option<String>) {
    let mut letters = word.trim_start_matches('-').chars();
    let mut name = String::new();
    while let Some(letter) = letters.next() {
        let argument = known.iter().find(|it| it.get_short() == Some(letter));
        name = (argument.and_then(|it| it.get_long())).map_or(letter.into(), str::to_owned);
        if argument.is_some_and(|it| it.get_action().takes_values()) {
            let value = letters.as_str().trim_start_matches('=');
            return (name, (!value.is_empty()).then(|| value.to_owned()));
        }
    }
    (name, None)
}

#[derive(Default)]
struct Flag {
    /// `None` for a switch that is turned off, as in `-json=false`.
    spelling: Option<OsString>,
    long: Option<String>,
    value: Option<OsString>,
    awaits_value: bool,
}

impl Flag {
    fn read(word: &OsStr, known: &[&Arg]) -> Option<Self> {
        let body = word
            .as_bytes()
            .strip_prefix(b"-")
            .filter(|body| !body.is_empty())?;
        let long_body = body.strip_prefix(b"-").unwrap_or(body);
        let mut halves = long_body.splitn(2, |byte| *byte == b'=');
        let name = String::from_utf8_lossy(halves.next()?).into_owned();
        let value = halves
            .next()
            .map(|value| OsStr::from_bytes(value).to_owned());
        let argument = known
            .iter()
            .find(|argument| argument.get_long() == Some(&name));

        let is_long = long_body != body
            || argument.is_some()
            || name == "version"
            || (name.len() > 1 && habits::of_flag(&name).is_some());
        if !is_long && let Some(awaits_value) = short_cluster(body, known) {
            return Some(Self {
                spelling: Some(word.to_owned()),
                awaits_value,
                ..Self::default()
            });
        }
        let takes_value = argument.map(|argument| argument.get_action().takes_values());
        let (written, value) = match (takes_value, value.as_deref().and_then(OsStr::to_str)) {
            (Some(false), Some("false")) => return Some(Self::default()),
            (Some(false), Some("true")) => (OsStr::new(&name), None),
            _ => (OsStr::from_bytes(long_body), value),
        };
        let mut spelling = OsString::from("--");
        spelling.push(written);
        Some(Self {
            spelling: Some(spelling),
            long: Some(name),
            awaits_value: takes_value == Some(true) && value.is_none(),
            value,
        })
    }
}

/// Returns whether the next word is the value of the last flag in `letters`, such as `ve` or
/// `eprod`. Returns `None` if the letters are not short flags.
fn short_cluster(letters: &[u8], known: &[&Arg]) -> Option<bool> {
    for (index, letter) in letters.iter().enumerate() {
        match known
            .iter()
            .find(|argument| argument.get_short() == Some(char::from(*letter)))
        {
            Some(argument) if argument.get_action().takes_values() => {
                return Some(index + 1 == letters.len());
            }
            Some(_) => {}
            // A single unknown letter is `-h`, `-V`, or a mistake that clap should quote as it was
            // typed.
            None if letters.len() == 1 => {}
            None => return None,
        }
    }
    Some(false)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn only_flags_are_rewritten() {
        for (typed, read) in [
            (
                "-chdir=x apply -auto-approve -no-color",
                "apply --chdir=x --auto-approve --no-color",
            ),
            (
                "plan -var a=-json -var-file=-v -var=b=c",
                "plan --var a=-json --var-file=-v --var=b=c",
            ),
            (
                "plan -var -json --only -destroy -f -json",
                "plan --var -json --only -destroy -f -json",
            ),
            ("output -raw -- -json", "output --raw -- -json"),
            (
                "-ve apply -C graph plan -eprod",
                "plan -ve apply -C graph -eprod",
            ),
            (
                "apply -auto-approve=false -json=true -input=false",
                "apply --json --input=false",
            ),
            (
                "plan -exclude=a -refresh=false -help -h",
                "plan --exclude=a --refresh=false --help -h",
            ),
            ("fmt -check -recursive", "fmt --check --recursive"),
            ("-version", "--version"),
            ("-v", "--version"),
            ("-C x version", "--version -C x"),
            ("output version", "output version"),
            ("output plan", "output plan"),
            ("help plan", "help plan"),
        ] {
            let typed = std::iter::once("stack")
                .chain(typed.split(' '))
                .map(OsString::from);
            let words = normalise(&crate::args::Cli::command(), typed).arguments;
            assert_eq!(words[1..].join(OsStr::new(" ")), read);
        }
    }
}
