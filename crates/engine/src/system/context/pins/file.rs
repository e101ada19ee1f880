//! The format of `stack.lock`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use stack_hcl_parse::stack::{STACK_FILE, Stack};
use stack_hcl_parse::syntax::{Diagnostic, SourceFile};

const VERSION: u64 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Topic {
    /// By URL: the commit of each ref.
    Git,
    /// By address: the version for each constraint.
    Registry,
    /// By address: the version for each range.
    Charts,
    /// By module: the version of each provider.
    Providers,
}

/// What each thing that was asked for has resolved to.
pub(crate) type Answers = BTreeMap<String, String>;

/// The pins of one block, for all its instances and environments.
pub(crate) type BlockPins = BTreeMap<Topic, BTreeMap<String, Answers>>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PinFile {
    version: u64,
    pub stages: BTreeMap<String, BlockPins>,
    /// The blocks with a source that only a run can tell.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub incomplete: BTreeSet<String>,
    /// By a provider's `ADDRESS VERSION`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub checksums: BTreeMap<String, BTreeSet<String>>,
}

impl Default for PinFile {
    fn default() -> Self {
        Self {
            version: VERSION,
            stages: BTreeMap::new(),
            incomplete: BTreeSet::new(),
            checksums: BTreeMap::new(),
        }
    }
}

impl PinFile {
    /// It is named after the stack file, as a folder may hold several stacks.
    pub(crate) fn path(stack: &Stack) -> PathBuf {
        let file = stack.files().first().and_then(|it| it.path().file_name());
        let name = file.map_or(Path::new(STACK_FILE), Path::new);
        stack.root().join(name.with_extension("lock"))
    }

    /// `None` if there is no such file.
    pub(crate) fn read(path: &Path) -> Result<Option<Self>, Diagnostic> {
        if path.symlink_metadata().is_err() {
            return Ok(None);
        }
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        Self::parse(SourceFile::read(path, &*name)?.text(), &name).map(Some)
    }

    pub(crate) fn parse(text: &str, name: &str) -> Result<Self, Diagnostic> {
        #[derive(Deserialize)]
        struct Header {
            version: u64,
        }
        let damaged = |why: String| {
            Diagnostic::error(format!("{name} is damaged: {why}")).with_help(
                "restore it from git, or either side of a merge conflict, and run `stack lock`",
            )
        };
        let header = serde_json::from_str(text).map_err(|error| damaged(error.to_string()));
        let Header { version } = header?;
        if version != VERSION {
            let message = format!("{name} has format {version}, and this stack reads {VERSION}");
            return Err(Diagnostic::error(message).with_help("install a newer stack"));
        }
        let file: Self = serde_json::from_str(text).map_err(|error| damaged(error.to_string()))?;
        match file.invalid_word() {
            Some(word) => Err(damaged(format!(
                "{word:?} is no commit, version or checksum"
            ))),
            None => Ok(file),
        }
    }

    /// These words go into paths, command lines and the engine's own lock file.
    fn invalid_word(&self) -> Option<String> {
        let is_made_of = |text: &str, marks: &str| {
            text.starts_with(|c: char| c.is_ascii_alphanumeric())
                && (text.chars()).all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
        };
        let is_valid = |pin: &Entry<'_>| match pin.topic {
            Topic::Git => pin.answer.len() == 40 && hex::decode(pin.answer).is_ok(),
            Topic::Providers if !is_made_of(pin.wanted, "._:/-") => false,
            _ => is_made_of(pin.answer, ".+_-"),
        };
        let pin = self.entries().find(|pin| !is_valid(pin));
        let mut checksums = self.checksums.values().flatten();
        (pin.map(|pin| format!("{}: {}", pin.wanted, pin.answer)))
            .or_else(|| checksums.find(|sum| !is_made_of(sum, ":+/=")).cloned())
    }

    pub(crate) fn text(&self) -> String {
        serde_json::to_string_pretty(self).unwrap_or_default() + "\n"
    }

    pub(crate) fn answers(&self, block: &str, topic: Topic, subject: &str) -> Option<&Answers> {
        self.stages.get(block)?.get(&topic)?.get(subject)
    }

    pub(crate) fn answers_mut(&mut self, block: &str, topic: Topic, subject: &str) -> &mut Answers {
        let block = self.stages.entry(block.to_owned()).or_default();
        let subjects = block.entry(topic).or_default();
        subjects.entry(subject.to_owned()).or_default()
    }

    /// The stages of one module share its folder, and so its providers.
    pub(crate) fn providers(&self, module: &str) -> Option<&Answers> {
        let mut blocks = self.stages.keys();
        blocks.find_map(|block| self.answers(block, Topic::Providers, module))
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        let mut entries = Vec::new();
        for (block, topics) in &self.stages {
            for (&topic, subjects) in topics {
                for (subject, answers) in subjects {
                    entries.extend(answers.iter().map(|(wanted, answer)| Entry {
                        block,
                        topic,
                        subject,
                        wanted,
                        answer,
                    }));
                }
            }
        }
        entries.into_iter()
    }

    /// Takes in `newer`, whose pins replace all those of the `whole` blocks.
    pub(crate) fn update(&mut self, newer: Self, whole: impl Fn(&str) -> bool) {
        self.stages.retain(|block, _| !whole(block));
        self.incomplete.retain(|block| !whole(block));
        for pin in newer.entries() {
            let answers = self.answers_mut(pin.block, pin.topic, pin.subject);
            answers.insert(pin.wanted.to_owned(), pin.answer.to_owned());
        }
        let modules = (self.stages.values_mut()).filter_map(|it| it.get_mut(&Topic::Providers));
        for (module, providers) in modules.flatten() {
            if let Some(newer) = newer.providers(module) {
                providers.clone_from(newer);
            }
        }
        self.incomplete.extend(newer.incomplete);
        // Those that are there stay, so that another platform writes the same file.
        for (package, checksums) in newer.checksums {
            self.checksums.entry(package).or_insert(checksums);
        }
        let providers = self.entries().filter(|pin| pin.topic == Topic::Providers);
        let used = BTreeSet::from_iter(providers.map(|pin| package(pin.wanted, pin.answer)));
        self.checksums.retain(|package, _| used.contains(package));
    }
}

/// A provider's key in `checksums`.
pub(super) fn package(address: &str, version: &str) -> String {
    format!("{address} {version}")
}

pub(crate) struct Entry<'a> {
    pub block: &'a str,
    pub topic: Topic,
    pub subject: &'a str,
    pub wanted: &'a str,
    pub answer: &'a str,
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = include_str!("samples/stack-1.lock");
    const NULL: &str = "registry.terraform.io/hashicorp/null";

    #[test]
    fn the_first_format_is_read_and_written_as_it_was() {
        let file = PinFile::parse(SAMPLE, "stack.lock").unwrap();
        let chart = file.answers("helm.api", Topic::Charts, "https://charts.example.com/api");
        assert_eq!(chart.unwrap()["^1.2"], "1.4.0");
        assert_eq!(file.providers("modules/app").unwrap()[NULL], "3.2.1");
        assert_eq!(file.text(), SAMPLE);
    }

    #[test]
    fn a_damaged_or_newer_file_is_refused() {
        for (from, to, why) in [
            ("\"version\": 1", "\"version\": 2, \"more\": 1", "format 2"),
            ("  \"stages\"", "<<<<<<< HEAD\n\"stages\"", "line 3"),
            ("\"1.4.0\"", "\"../x\"", "../x"),
            ("4b825dc642", "main", "no commit"),
            ("zh:", "\\\"", "no commit"),
            ("\"charts\"", "\"chart\"", "chart"),
        ] {
            let error = PinFile::parse(&SAMPLE.replace(from, to), "stack.lock").unwrap_err();
            assert!(error.message().contains(why), "{error}");
        }
    }

    #[test]
    fn an_update_keeps_other_stages_but_moves_those_of_the_same_module() {
        let before = PinFile::parse(SAMPLE, "stack.lock").unwrap();
        let (mut file, mut newer) = (before.clone(), PinFile::default());
        let providers = newer.answers_mut("terraform.vpc", Topic::Providers, "modules/app");
        providers.insert(NULL.into(), "4.0.0".into());
        file.update(newer, |block| block == "terraform.vpc");
        assert_eq!(file.stages["helm.api"], before.stages["helm.api"]);
        assert_eq!(
            Vec::from_iter(file.stages["terraform.vpc"].keys()),
            [&Topic::Providers]
        );
        let shared = file.answers("terraform.app", Topic::Providers, "modules/app");
        assert_eq!(shared.unwrap()[NULL], "4.0.0");
        assert!(file.checksums.is_empty());
    }
}
