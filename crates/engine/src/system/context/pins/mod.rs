//! The pins of `stack.lock`: what each ref and version range stands for.
//!
//! Whatever fetches a source asks for its pin, and tells what it got. A run obeys the pins, and
//! `stack lock` fetches the same way and records them, so the two cannot disagree.

mod file;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Mutex;

use stack_hcl_parse::syntax::Diagnostic;

pub(crate) use self::file::{Answers, PinFile, Topic};
use super::shared::SharedContext;
use crate::system::sync::locked;

#[derive(Default)]
pub(crate) struct Pins {
    /// `None` if the stack has no such file.
    file: Option<PinFile>,
    name: String,
    /// Set for `stack lock`.
    recording: Option<Mutex<Recording>>,
    upgrades: bool,
    warned: Mutex<BTreeSet<String>>,
}

#[derive(Default)]
pub(crate) struct Recording {
    pub pins: PinFile,
    /// The providers in the modules' own lock files, before and after an upgrade.
    pub own_before: PinFile,
    pub own_after: PinFile,
}

impl Pins {
    /// For a run.
    pub(crate) fn to_obey(path: &Path) -> Result<Self, Diagnostic> {
        Ok(Self {
            file: PinFile::read(path)?,
            name: path.file_name().unwrap_or_default().display().to_string(),
            ..Self::default()
        })
    }

    /// For `stack lock`. The `earlier` pins stand, unless it `upgrades`.
    pub(crate) fn to_record(earlier: PinFile, upgrades: bool) -> Self {
        Self {
            file: Some(earlier),
            recording: Some(Mutex::default()),
            upgrades,
            ..Self::default()
        }
    }

    pub(crate) fn take_recording(&self) -> Recording {
        let take = |it: &Mutex<Recording>| std::mem::take(&mut *locked(it));
        self.recording.as_ref().map(take).unwrap_or_default()
    }
}

/// The pins as one block sees them.
pub(crate) struct Pinning<'a> {
    pub(super) pins: &'a Pins,
    pub(super) shared: &'a SharedContext,
    pub(super) block: &'a str,
}

impl Pinning<'_> {
    pub(crate) fn are_in_use(&self) -> bool {
        self.pins.file.is_some()
    }

    pub(crate) fn upgrades(&self) -> bool {
        self.pins.upgrades
    }

    /// What `wanted` of `subject` is pinned to. `None` leaves the choice to the source.
    pub(crate) fn get(
        &self,
        topic: Topic,
        subject: &str,
        wanted: &str,
    ) -> Result<Option<String>, Diagnostic> {
        let Some(file) = &self.pins.file else {
            return Ok(None);
        };
        if self.is_secret(wanted) {
            let block = self.block;
            self.warn_once(format!(
                "a ref or version of {block} is sensitive, so it is not pinned"
            ));
            return Ok(None);
        }
        let (subject, wanted) = (self.storable(subject), self.storable(wanted));
        let find = |file: &PinFile| {
            file.answers(self.block, topic, &subject)?
                .get(&wanted)
                .cloned()
        };
        if let Some(recording) = &self.pins.recording {
            let earlier = find(file).filter(|_| !self.pins.upgrades);
            return Ok(find(&locked(recording).pins).or(earlier));
        }
        let pin = find(file);
        if pin.is_none() {
            self.report_missing(&format!("`{wanted}` of {subject}"))?;
        }
        Ok(pin)
    }

    pub(crate) fn record(&self, topic: Topic, subject: &str, wanted: &str, answer: &str) {
        if let Some(recording) = (self.pins.recording.as_ref()).filter(|_| !self.is_secret(wanted))
        {
            let (subject, wanted) = (self.storable(subject), self.storable(wanted));
            let mut recording = locked(recording);
            let answers = recording.pins.answers_mut(self.block, topic, &subject);
            answers.insert(wanted, answer.to_owned());
        }
    }

    /// A block that the file pins in full stops, as the stack file has changed since. Any other
    /// gets a warning.
    pub(crate) fn report_missing(&self, what: &str) -> Result<(), Diagnostic> {
        let (Some(file), name, block) = (&self.pins.file, &self.pins.name, self.block) else {
            return Ok(());
        };
        let message = format!("{name} does not pin {what} for {block}");
        let advice = "run `stack lock`, and commit the file";
        let is_incomplete = file.incomplete.contains(block);
        if file.stages.contains_key(block) && !is_incomplete {
            let own = file.entries().filter(|pin| pin.block == block);
            let own = own.map(|pin| format!("it pins `{}` of {}", pin.wanted, pin.subject));
            return Err(Diagnostic::error(message)
                .with_detail(Vec::from_iter(own).join("\n"))
                .with_help(format!(
                    "{advice}; give it the same `-e` and variables if they choose the source"
                )));
        }
        self.warn_once(match is_incomplete {
            true => format!("{message}, as only a run can tell its source"),
            false => format!("{message}: {advice}"),
        });
        Ok(())
    }

    pub(crate) fn warn_once(&self, message: String) {
        if locked(&self.pins.warned).insert(message.clone()) {
            self.shared.warn(message);
        }
    }

    /// The version of each provider of `module`, as the file has it.
    pub(crate) fn providers(&self, module: &str) -> Option<&Answers> {
        self.pins.file.as_ref()?.providers(&self.storable(module))
    }

    /// The providers of this block's first module, which may be an earlier version of the one at hand.
    pub(crate) fn earlier_providers(&self) -> Option<&Answers> {
        let topics = self.pins.file.as_ref()?.stages.get(self.block)?;
        topics.get(&Topic::Providers)?.values().next()
    }

    pub(crate) fn checksums(&self, address: &str, version: &str) -> Option<&BTreeSet<String>> {
        let all = &self.pins.file.as_ref()?.checksums;
        all.get(&file::package(address, version))
    }

    /// What this `stack lock` has found for `module` already, in any block or environment.
    pub(crate) fn recorded_providers(&self, module: &str) -> Option<Answers> {
        let recording = locked(self.pins.recording.as_ref()?);
        recording.pins.providers(&self.storable(module)).cloned()
    }

    pub(crate) fn record_checksums(&self, address: &str, version: &str, sums: BTreeSet<String>) {
        if let Some(recording) = &self.pins.recording {
            let package = file::package(address, version);
            locked(recording).pins.checksums.insert(package, sums);
        }
    }

    /// Notes, for the report, what an upgrade did to a module's own lock file.
    pub(crate) fn record_own_file(&self, file: &str, before: Answers, after: Answers) {
        if let Some(recording) = self.pins.recording.as_ref().filter(|_| before != after) {
            let mut recording = locked(recording);
            *(recording.own_before).answers_mut(self.block, Topic::Providers, file) = before;
            *(recording.own_after).answers_mut(self.block, Topic::Providers, file) = after;
        }
    }

    /// Masked, two such refs would be one.
    fn is_secret(&self, wanted: &str) -> bool {
        self.shared.secrets.appears_in_plan(wanted)
    }

    /// `text` with no secret, and the same in every clone.
    fn storable(&self, text: &str) -> String {
        let root = format!("{}/", self.shared.root.display());
        let text = match root.as_str() {
            "//" => text.to_owned(),
            root => text.replace(root, "${stack.root}/"),
        };
        self.shared.secrets.mask_in_plan(&text)
    }
}
