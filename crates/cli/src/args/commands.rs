//! Each command and its own arguments.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgAction, Args, Subcommand, ValueEnum};
use clap_complete::ArgValueCandidates;
use stack_hcl_parse::stack::{DurationError, parse_duration};

use super::names;

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Show what an apply would change, in every stage
    #[command(after_help = "Examples:
  stack plan
  stack plan -e prod --only 'helm.*' --detailed-exitcode
  stack plan --format markdown > comment.md
  stack plan --format html > plan.html")]
    Plan(PlanArgs),

    /// Plan, ask once, and apply
    #[command(after_help = "Examples:
  stack apply
  stack apply -e dev --var replicas=3 --auto-approve
  stack apply --replace terraform.infra:aws_instance.vault")]
    Apply(ApplyArgs),

    /// Plan, ask once, and destroy the stages in reverse order
    #[command(after_help = "Examples:
  stack destroy
  stack destroy --only helm.vault --with-dependents")]
    Destroy(DestroyArgs),

    /// Report what was changed outside, apart from edits to the source; exit with 2 on drift
    #[command(after_help = "Examples:
  stack drift
  stack drift -e prod --only 'helm.*' --json")]
    Drift(RunArgs),

    /// Plan again on each edit, or follow a git repository and correct drift
    #[command(after_help = "Examples:
  stack watch
  stack watch -e dev --approve auto
  stack watch --git https://example.com/infra.git --ref main --interval 5m --approve safe")]
    Watch(super::WatchArgs),

    /// Print the stack's outputs, or one value
    #[command(after_help = "Examples:
  stack output
  stack output --json
  stack output --raw terraform.infra.outputs.endpoint")]
    Output(OutputArgs),

    /// Report every mistake in the stack, with no credentials
    #[command(after_help = "Examples:
  stack validate
  stack validate -e prod --json")]
    Validate,

    /// Show the order of the stages and what each waits for
    #[command(after_help = "Examples:
  stack graph
  stack graph --format dot | dot -Tsvg > stack.svg")]
    Graph(GraphArgs),

    /// Explain the -target rounds that each Terraform stage needs, from source alone
    #[command(after_help = "Examples:
  stack rounds
  stack rounds path/to/module --json")]
    Rounds(RoundsArgs),

    /// Show when, and from which commit, each stage was applied, and what is orphaned
    #[command(after_help = "Examples:
  stack status
  stack status -e prod --json")]
    Status,

    /// Clear a dead run's lock, and the Helm releases that it left pending
    #[command(after_help = "Examples:
  stack unlock -e prod
  stack unlock --only helm.api")]
    Unlock(UnlockArgs),

    /// Run a command with a stage's folder, inputs, backend and cluster
    #[command(after_help = "Examples:
  stack exec -e prod terraform.infra -- terraform state list
  stack exec helm.api -- helm history api")]
    Exec(ExecArgs),

    /// Write a pipeline: plan on pull requests, apply after approval, look for drift on a schedule
    #[command(after_help = "Examples:
  stack ci github
  stack -C infra ci gitlab --fan-out --auto-apply dev")]
    Ci(Box<super::CiArgs>),

    /// Write a first stack.hcl for the modules, charts and jobspecs in this folder
    #[command(after_help = "Examples:
  stack init
  stack -C infra init --stdout")]
    Init(InitArgs),

    /// Lay the stack's files out as terraform fmt would
    #[command(after_help = "Examples:
  stack fmt
  stack fmt --check
  stack fmt prod.tfvars")]
    Fmt(FmtArgs),

    /// Print a shell's script for completing commands, flags, stages and environments
    #[command(after_help = "Examples:
  source <(stack completions bash)
  stack completions fish | source")]
    Completions(CompletionsArgs),
}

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
    /// With --destroy, plan to give up on the stages that match; may be repeated
    #[arg(long, value_name = "PATTERN", requires = "destroy")]
    pub forget: Vec<String>,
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
    #[arg(long, value_name = "PART", requires = "plan", add = ArgValueCandidates::new(names::stages))]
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
    /// Give up on the stages that match, whose server is gone, and drop them from the ledger
    #[arg(long, value_name = "PATTERN", add = ArgValueCandidates::new(names::stages))]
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
    /// Skip the stages whose sources and inputs are as at their last apply; finds no drift in them
    #[arg(long, conflicts_with = "destroy")]
    pub changed: bool,
}

#[derive(Debug, Args)]
pub(crate) struct UnlockArgs {
    /// Look only at the releases that match this address or glob; may be repeated
    #[arg(long, value_name = "PATTERN", add = ArgValueCandidates::new(names::stages))]
    pub only: Vec<String>,
}

#[derive(Debug, Args)]
pub(crate) struct ExecArgs {
    /// A stage, such as terraform.infra or helm.app["api"]
    #[arg(add = ArgValueCandidates::new(names::stages))]
    pub stage: String,
    /// The program and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    pub command: Vec<std::ffi::OsString>,
}

/// What every command that plans takes.
#[derive(Debug, Args)]
#[command(next_help_heading = "Run options")]
#[command(group = clap::ArgGroup::new("selection").args(["only", "since"]).multiple(true))]
pub(crate) struct RunArgs {
    /// Act only on the stages that match this address or glob; may be repeated
    #[arg(long, value_name = "PATTERN", add = ArgValueCandidates::new(names::stages))]
    pub only: Vec<String>,
    /// Act only on the stages that changed since this commit, committed or not, and their dependents
    #[arg(long, value_name = "GIT_REF")]
    pub since: Option<String>,
    /// Also act on what the selected stages depend on
    #[arg(long, requires = "selection")]
    pub with_dependencies: bool,
    /// Also act on what depends on the selected stages
    #[arg(long, requires = "selection")]
    pub with_dependents: bool,
    /// Run at most N steps at a time [default: 8]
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

#[derive(Debug, Args)]
pub(crate) struct OutputArgs {
    /// An output, or a stage's value such as terraform.infra.outputs.id; shown even if sensitive
    #[arg(add = ArgValueCandidates::new(names::outputs))]
    pub name: Option<String>,
    /// Print a string, number or bool as it is, with no quotes or newline
    #[arg(long, requires = "name")]
    pub raw: bool,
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
pub(crate) struct FmtArgs {
    /// HCL files, or - for stdin [default: the stack file and those that it includes]
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,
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
