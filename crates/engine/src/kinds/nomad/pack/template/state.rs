//! What the templates of a pack see while they run, and what they leave behind.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use gotmpl::parse::ListNode;
use stack_hcl_parse::eval::Value;
use stack_hcl_parse::syntax::{SourceFile, Span};

/// Each template by its name, with the file that it is written in.
pub(super) type Trees = BTreeMap<String, (ListNode, Arc<SourceFile>)>;

#[derive(Clone, Default)]
pub(crate) struct Setup {
    /// The folder of the stage's own pack.
    pub pack: PathBuf,
    /// Where the path of `fileContents` starts.
    pub dir: PathBuf,
    /// `None` if the environment variables are not known.
    pub env: Option<BTreeMap<String, Value>>,
    /// Runs with the same seed get the same UUIDs.
    pub seed: u128,
    /// Whether a condition that is not known yet counts as false, and such a list as empty.
    pub skips_unknown_branches: bool,
    pub disguises_secrets: bool,
}

#[derive(Default)]
pub(crate) struct Trace {
    /// The files that a template read, or tried to.
    pub files: BTreeSet<PathBuf>,
    pub reads_an_unknown_file: bool,
    pub reads_env: bool,
    pub uuids: u64,
    /// A branch was chosen on a value that is not known yet.
    pub has_guessed: bool,
    /// The action that ran last.
    pub(super) action: Option<Span>,
    /// How many calls of `tpl` are under way.
    pub(super) depth: usize,
}

impl Trace {
    /// Whether more than the pack and its variables went into the jobspecs.
    pub(crate) fn looks_outside(&self) -> bool {
        !self.files.is_empty() || self.reads_an_unknown_file || self.reads_env || self.uuids > 0
    }
}

pub(super) struct Run {
    pub trees: Trees,
    pub setup: Setup,
    pub trace: Mutex<Trace>,
}
