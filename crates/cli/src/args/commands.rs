//! The arguments of the commands, except for those of `ci` and `watch`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::ArgExt;
use clap::{ArgAction, Args, ValueEnum};
use stack_engine::Options;
use stack_engine::plan::Goal;
use stack_hcl_parse::stack::{DurationError, parse_duration};

/// Marks an argument whose value a shell can complete with names from the stack file.
#[derive(Clone, Copy, Debug)]
pub(super) enum StackNames {
    Stages,
    Labels,
    Outputs,
    Environments,
}

impl ArgExt for StackNames {}

#[derive(Debug, Args)]
pub(crate) struct PlanArgs {
    /// Plan to destroy instead
    #[arg(long, conflicts_with = "replace")]
    pub destroy: bool,
    /// Exit with 2 if there are changes
    #[arg(long)]
    pub detailed_exitcode: bool,
    /// How to print the plan; markdown is a pull-request comment, and html a page with the graph
    #[arg(long, value_enum)]
    pub format: Option<PlanFormat>,
    /// Save the plan, for `stack apply FILE`
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    /// With --destroy, plan to forget the stages that match, and not to destroy them; may be repeated
    #[arg(long, value_name = "PATTERN", requires = "destroy")]
    pub forget: Vec<String>,
    /// With false, take each Terraform state as it is stored, and do not look for changes made outside
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, default_value_t = true)]
    pub refresh: bool,
    /// Show where the time went, and the critical path
    #[arg(long)]
    pub timings: bool,
    #[command(flatten)]
    pub repair: RepairArgs,
    #[command(flatten)]
    pub run: RunArgs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum PlanFormat {
    Text,
    Json,
    Markdown,
    Html,
}

#[derive(Debug, Args)]
pub(crate) struct ApplyArgs {
    /// A plan from `stack plan --out`: what it showed is approved
    #[arg(value_name = "FILE", conflicts_with = "destroy")]
    pub plan: Option<PathBuf>,
    /// Apply one CI job's part of the saved plan: begin, a stage, or end
    #[arg(long, value_name = "PART", requires = "plan", add = StackNames::Stages)]
    pub part: Option<String>,
    #[command(flatten)]
    pub change: ChangeArgs,
    /// Destroy instead, as `stack destroy` does
    #[arg(long, conflicts_with = "replace")]
    pub destroy: bool,
    #[command(flatten)]
    pub repair: RepairArgs,
    #[command(flatten)]
    pub run: RunArgs,
}

#[derive(Debug, Args)]
pub(crate) struct DestroyArgs {
    /// Forget the stages that match: stop managing them and destroy nothing of them, as when their server is gone
    #[arg(long, value_name = "PATTERN", add = StackNames::Stages)]
    pub forget: Vec<String>,
    #[command(flatten)]
    pub change: ChangeArgs,
    #[command(flatten)]
    pub run: RunArgs,
}

/// What the commands that change things take.
#[derive(Debug, Args)]
pub(crate) struct ChangeArgs {
    /// Go ahead without a preview or a question
    #[arg(long)]
    pub auto_approve: bool,
    /// With false, take each Terraform state as it is stored, and do not look for changes made outside
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, default_value_t = true)]
    pub refresh: bool,
    /// Write an HTML page with the graph, the changes and the timeline
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
    /// Show where the time went, and the critical path
    #[arg(long)]
    pub timings: bool,
}

#[derive(Debug, Args)]
pub(crate) struct RepairArgs {
    /// Replace this Terraform resource; may be repeated
    #[arg(long, value_name = "STAGE:ADDRESS")]
    pub replace: Vec<String>,
    /// Move the state of each Terraform stage whose backend or workspace has changed
    #[arg(long, conflicts_with = "destroy")]
    pub migrate_state: bool,
    /// Skip the stages whose sources and inputs have not changed since their last apply; drift in them is not found
    #[arg(long, conflicts_with = "destroy")]
    pub changed: bool,
}

#[derive(Debug, Args)]
pub(crate) struct LockArgs {
    /// Move each pin to the newest that is allowed, also in a module's own .terraform.lock.hcl
    #[arg(long)]
    pub upgrade: bool,
    /// Pin only the stages that match this address or glob; may be repeated
    #[arg(long, value_name = "PATTERN", add = StackNames::Stages)]
    pub only: Vec<String>,
}

#[derive(Debug, Args)]
pub(crate) struct UnlockArgs {
    /// Look only at the releases that match this address or glob; may be repeated
    #[arg(long, value_name = "PATTERN", add = StackNames::Stages)]
    pub only: Vec<String>,
    /// Look only at the releases that have this label; may be repeated
    #[arg(long, value_name = "NAME", add = StackNames::Labels)]
    pub label: Vec<String>,
}

#[derive(Debug, Args)]
pub(crate) struct ExecArgs {
    /// A stage, such as terraform.infra or helm.app["api"]
    #[arg(add = StackNames::Stages)]
    pub stage: String,
    /// The program and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    pub command: Vec<std::ffi::OsString>,
}

/// What every command that plans takes.
#[derive(Debug, Args)]
#[command(next_help_heading = "Run options")]
#[command(group = clap::ArgGroup::new("selection").args(["only", "label", "since"]).multiple(true))]
pub(crate) struct RunArgs {
    /// Act only on the stages that match this address or glob; may be repeated
    #[arg(long, value_name = "PATTERN", add = StackNames::Stages)]
    pub only: Vec<String>,
    /// Act only on the stages that have this label; may be repeated
    #[arg(long, value_name = "NAME", add = StackNames::Labels)]
    pub label: Vec<String>,
    /// Act only on the stages that changed since this commit, committed or not, and their dependents
    #[arg(long, value_name = "GIT_REF")]
    pub since: Option<String>,
    /// Also act on what the selected stages depend on
    #[arg(long, requires = "selection")]
    pub with_dependencies: bool,
    /// Also act on what depends on the selected stages
    #[arg(long, requires = "selection")]
    pub with_dependents: bool,
    /// Work on at most N stage instances, data sources and tunnels at a time [default: 8, with no more tools running than the memory allows]
    #[arg(long, value_name = "N", value_parser = positive)]
    pub parallelism: Option<NonZeroUsize>,
    /// Wait this long for a lock that another run holds, such as 30s or 5m
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub lock_timeout: Option<Duration>,
    /// Start nothing new after the first failure
    #[arg(long)]
    pub fail_fast: bool,
    /// With false, never ask a question, even on a terminal
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, default_value_t = true)]
    pub input: bool,
}

impl RunArgs {
    /// The engine's options for these arguments.
    pub fn options(&self, repair: Option<&RepairArgs>) -> Options {
        let mut options = Options::default();
        options.only.clone_from(&self.only);
        options.labels.clone_from(&self.label);
        options.with_dependencies = self.with_dependencies;
        options.with_dependents = self.with_dependents;
        options.parallelism = self.parallelism.map_or(options.parallelism, usize::from);
        options.fit_memory = self.parallelism.is_none();
        options.lock_timeout = self.lock_timeout.unwrap_or(options.lock_timeout);
        options.fail_fast = self.fail_fast;
        options.since.clone_from(&self.since);
        if let Some(repair) = repair {
            options.replace.clone_from(&repair.replace);
            options.migrate_state = repair.migrate_state;
            options.changed = repair.changed;
        }
        options
    }
}

/// The goal that the flag `--destroy` selects.
pub(crate) fn goal(destroy: bool) -> Goal {
    if destroy { Goal::Destroy } else { Goal::Apply }
}

#[derive(Debug, Args)]
pub(crate) struct OutputArgs {
    /// An output, or a stage's value such as terraform.infra.outputs.id; shown even if sensitive
    #[arg(add = StackNames::Outputs)]
    pub name: Option<String>,
    /// Print a string, number or bool as it is, with no quotes or newline
    #[arg(long, requires = "name")]
    pub raw: bool,
}

#[derive(Debug, Args)]
pub(crate) struct RenderArgs {
    /// An address or a glob, such as helm.api [default: every helm and nomad stage]
    #[arg(add = StackNames::Stages)]
    pub stage: Option<String>,
    /// Render only the stages that have this label; may be repeated
    #[arg(long, value_name = "NAME", add = StackNames::Labels)]
    pub label: Vec<String>,
    /// Write a file for each stage into this folder, and print their names
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    pub out: Option<PathBuf>,
    /// Do not mask secrets
    #[arg(long)]
    pub show_sensitive: bool,
    /// Also plan what the stages depend on, and use the values that it would have
    #[arg(long)]
    pub with_dependencies: bool,
}

#[derive(Debug, Args)]
pub(crate) struct GraphArgs {
    /// How to print the graph
    #[arg(long, value_enum)]
    pub format: Option<GraphFormat>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum GraphFormat {
    Text,
    Dot,
    Mermaid,
    Json,
}

#[derive(Debug, Args)]
pub(crate) struct RoundsArgs {
    /// A stack's folder, or a Terraform root module
    #[arg(conflicts_with = "file", value_hint = clap::ValueHint::DirPath)]
    pub dir: Option<PathBuf>,
}

#[derive(Debug, Args)]
pub(crate) struct InitArgs {
    /// Print the file, and write nothing
    #[arg(long)]
    pub stdout: bool,
}

#[derive(Debug, Args)]
pub(crate) struct ImportArgs {
    /// The tool whose files are in this folder
    #[arg(value_enum)]
    pub tool: OldTool,
    /// Also plan, and exit with 2 unless each stage is the old one, is not empty and shows no change; a stack file that exists is kept
    #[arg(long)]
    pub verify: bool,
    /// Print the files, and write nothing
    #[arg(long, conflicts_with = "verify")]
    pub stdout: bool,
    /// For Helmfile: the helmfile, or a folder of them [default: as Helmfile finds it]
    #[arg(long, value_name = "PATH")]
    pub from: Option<PathBuf>,
    /// For Helmfile: let templates run commands and fetch remote files; what the commands print is written to the files
    #[arg(long)]
    pub allow_exec: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum OldTool {
    Terragrunt,
    Helmfile,
}

#[derive(Debug, Args)]
pub(crate) struct FmtArgs {
    /// HCL files, stacks' folders, or - for stdin [default: the stack file and those that it includes]
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Also format the stacks in the folders below
    #[arg(long)]
    pub recursive: bool,
    /// Change nothing, and exit with 1 if a file would change
    #[arg(long)]
    pub check: bool,
}

#[derive(Debug, Args)]
pub(crate) struct CompletionsArgs {
    /// The shell to complete for
    #[arg(value_enum)]
    pub shell: Shell,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum Shell {
    Bash,
    Elvish,
    Fish,
    Zsh,
}

fn positive(text: &str) -> Result<NonZeroUsize, &'static str> {
    text.parse().map_err(|_| "expected a whole number from 1")
}

pub(super) fn duration(text: &str) -> Result<Duration, &'static str> {
    parse_duration(text).map_err(|error| match error {
        DurationError::LongerThanAYear => "expected at most a year",
        DurationError::Malformed => "expected a duration with a unit, such as 30s, 5m or 1h30m",
    })
}
