//! What a kind can tell of a stage without running anything.

use std::collections::BTreeSet;
use std::path::Path;

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::{Block, CommandSetting, StageConfig};
use stack_hcl_parse::syntax::{Diagnostics, Span};

use crate::graph::Links;
use crate::sources::{Search, Sources};
use crate::system::host::Host;

/// Implemented by each kind's own arguments, any of which may be unknown.
pub(crate) trait Inspect {
    /// Adds the local files that these arguments stand for.
    fn add_sources(&self, sources: &mut Sources, stage: &StageConfig, search: &mut Search);

    /// What is wrong with the stage's local contents, where the engine renders those itself.
    fn check_contents(&self, stage: &StageConfig, root: &Path, host: &Host) -> Diagnostics;

    /// What a CI job needs to run the stage.
    fn needs(&self, host: &Host) -> Needs<'_>;

    /// Another program that the job has to install, because of what the stage holds.
    fn second_tool(&self) -> Option<&'static str> {
        None
    }

    /// `None` if the engine does not look inside what the stage runs.
    fn module(&self) -> Option<&dyn Module>;
}

/// Code that the engine reads itself, and that keeps a state. `root` is the stack's folder.
pub(crate) trait Module {
    /// The inputs that the code takes for secrets. A saved plan must not hold them.
    fn secret_inputs(&self, search: &mut Search) -> BTreeSet<String>;

    /// Which of the block's references each export needs. `None` if the stage runs only as a whole.
    fn links(
        &self,
        block: &Block,
        root: &Path,
        host: &Host,
    ) -> Result<Option<Box<dyn Links>>, Diagnostics>;

    /// The block's problems that only the code shows.
    fn check(&self, block: &Block, root: &Path, host: &Host) -> Diagnostics;

    fn state_store(&self, root: &Path, host: &Host) -> StateStore;

    /// The folder that the tool runs in, and the code's constraints on the tool's version. `None`
    /// if the code has to be fetched.
    fn required_versions(&self, root: &Path, host: &Host) -> Option<(&Path, Vec<(String, Span)>)>;
}

pub(crate) struct Needs<'a> {
    /// The program that the job has to install.
    pub tool: Option<&'static str>,
    /// The environment variables for reaching the tool's server.
    pub login: Login,
    /// The user's own commands, whose programs have to be on `PATH`.
    pub commands: Vec<&'a CommandSetting>,
}

/// The names of environment variables: the plain ones, then the secret ones.
pub(crate) type Login = (&'static [&'static str], &'static [&'static str]);

pub(crate) const NO_LOGIN: Login = (&[], &[]);

pub(crate) enum StateStore {
    /// Only fetching the stage's code would tell.
    Unknown,
    /// A file, with its path if the stage gives one.
    File(Option<Value>),
    /// A backend of this type.
    Remote(String),
}
