//! What a kind tells `stack init`: what a folder holds, and how its block is written.

use std::path::{Path, PathBuf};

use stack_hcl_parse::stack::{StageAddress, StageKind};

pub(crate) struct StarterRules {
    pub find: fn(&Folder) -> Vec<Candidate>,
    /// Whether a folder belongs to the candidate in its parent, and so is not searched.
    pub is_inner_folder: fn(&Path) -> bool,
    /// The endings that are dropped from a path to name its stage, the longest first.
    pub file_endings: &'static [&'static str],
    /// The word for a candidate, if it can deploy those of other kinds.
    pub deploys_others_as: Option<&'static str>,
    /// A comment that stands above the blocks of this kind.
    pub heading: Option<&'static str>,
    /// The names of the block's arguments for a candidate's `path`, `optional_files` and `inputs`.
    pub arguments: [&'static str; 3],
}

pub(crate) struct Folder<'a> {
    /// Where the search began.
    pub root: &'a Path,
    pub path: PathBuf,
    /// Sorted, without those that git ignores.
    pub files: Vec<PathBuf>,
}

impl Folder<'_> {
    pub(crate) fn files_named(&self, wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
        let files = self.files.iter().filter(|file| wanted(name_of(file)));
        files.cloned().collect()
    }
}

pub(crate) fn name_of(path: &Path) -> &str {
    path.file_name()
        .and_then(|name| name.to_str())
        .unwrap_or_default()
}

/// Something that may become a stage, such as a root module, a chart or a jobspec.
pub(crate) struct Candidate {
    pub kind: StageKind,
    pub path: PathBuf,
    /// The argument that takes `path`, if it is not the kind's usual one.
    pub path_argument: Option<&'static str>,
    /// What it calls itself, until all are found. Then it is the stage's name.
    pub name: String,
    pub inputs: Vec<Input>,
    pub outputs: Vec<String>,
    /// Var files or values files beside it, which its tool reads only when told to.
    pub optional_files: Vec<PathBuf>,
    /// What it calls, includes or deploys itself. None of those becomes a stage.
    pub uses: Vec<PathBuf>,
    /// Why it is no stage, whatever else is found.
    pub unfit: Option<&'static str>,
    /// Why it is no stage, unless all the others of its kind are in doubt too.
    pub doubt: Option<&'static str>,
    /// The key or path of its state, and of each state that it reads.
    pub state: Option<PathBuf>,
    pub states_read: Vec<PathBuf>,
    /// Its variables are the stack's own, so the stack file declares none for it.
    pub passes_through: bool,
    /// A line of its block that follows its path.
    pub setting: Option<String>,
    /// A comment in its block that comes before its inputs.
    pub hint: Option<String>,
}

impl Candidate {
    pub(crate) fn new(kind: StageKind, path: &Path, name: &str) -> Self {
        Self {
            kind,
            path: path.to_owned(),
            path_argument: None,
            name: name.to_owned(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            optional_files: Vec::new(),
            uses: Vec::new(),
            unfit: None,
            doubt: None,
            state: None,
            states_read: Vec::new(),
            passes_through: false,
            setting: None,
            hint: None,
        }
    }

    pub(crate) fn address(&self) -> StageAddress {
        StageAddress::new(self.kind, &self.name, None)
    }

    pub(crate) fn lies_under(&self, root: &Path, folders: &[&str]) -> bool {
        let below = self.path.strip_prefix(root).unwrap_or(&self.path);
        (below.iter()).any(|part| folders.iter().any(|it| part == *it))
    }
}

#[derive(Default)]
pub(crate) struct Input {
    /// A variable's name, or the keys that lead to a nested value.
    pub keys: Vec<String>,
    pub is_required: bool,
    /// Why it may be required, where that is not certain.
    pub may_be_required: Option<&'static str>,
    pub is_sensitive: bool,
    pub type_text: Option<String>,
    pub description: Option<String>,
}

impl Input {
    pub(crate) fn name(&self) -> String {
        self.keys.join("_")
    }
}
