//! The list of commands, with their examples, and the options that all of them take.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use super::ci::CiArgs;
use super::commands::{
    ApplyArgs, CompletionsArgs, DestroyArgs, ExecArgs, FmtArgs, GraphArgs, ImportArgs, InitArgs,
    LockArgs, OutputArgs, PlanArgs, RenderArgs, RoundsArgs, RunArgs, StackNames, UnlockArgs,
};
use super::typed::Typed;
use super::watch::WatchArgs;

const EXAMPLES: &str = "\
Examples:
  stack plan
  stack apply -e prod --only 'helm.*'
  stack -C infra rounds

Exit codes:
  0      done
  1      error, also in the arguments
  2      changes (plan --detailed-exitcode), drift (drift), or no proof (import --verify)
  3      stopped for approval
  128+N  stopped by signal N";

/// One plan and one apply for Terraform, Helm and Nomad, with the -target rounds worked out.
#[derive(Debug, Parser)]
#[command(name = "stack", bin_name = "stack", version, after_help = EXAMPLES, max_term_width = 100)]
#[command(args_override_self = true)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub shared: SharedArgs,
}

#[derive(Debug, Default, Args)]
#[command(next_help_heading = "Shared options")]
pub(crate) struct SharedArgs {
    /// Run as if started in DIR
    #[arg(short = 'C', long, global = true, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    pub chdir: Option<PathBuf>,
    /// Read this stack file instead of stack.hcl, or the stack or module in this folder
    #[arg(short, long, global = true, value_name = "FILE")]
    pub file: Option<PathBuf>,
    /// Choose an environment: one copy of the stack, such as prod
    #[arg(
        short,
        long,
        global = true,
        value_name = "NAME",
        env = "STACK_ENV",
        hide_env_values = true
    )]
    #[arg(add = StackNames::Environments)]
    pub env: Option<String>,
    /// Set a variable; may be repeated
    #[arg(long, global = true, value_name = "NAME=VALUE")]
    pub var: Vec<String>,
    /// Set variables from an HCL, JSON or YAML file; may be repeated
    #[arg(long, global = true, value_name = "FILE")]
    pub var_file: Vec<PathBuf>,
    /// Print the result, and any error, as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Print no colours, as NO_COLOR does
    #[arg(long, global = true)]
    pub no_color: bool,
    /// Show the tools' commands and output, and every field of a plan
    #[arg(short, long, global = true)]
    pub verbose: bool,
    #[arg(skip)]
    pub typed: Typed,
}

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
    Watch(WatchArgs),

    /// Print the stack's outputs, or one value
    #[command(after_help = "Examples:
  stack output
  stack output --json
  stack output --raw terraform.infra.outputs.endpoint")]
    Output(OutputArgs),

    /// Print the objects or the job that a Helm or Nomad stage would send
    #[command(after_help = "Examples:
  stack render helm.api
  stack render -e prod --out rendered")]
    Render(RenderArgs),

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

    /// Pin git refs and the versions of modules, charts and providers in stack.lock
    #[command(after_help = "Examples:
  stack lock
  stack lock --upgrade
  stack lock --upgrade --only terraform.network")]
    Lock(LockArgs),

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
    Ci(Box<CiArgs>),

    /// Write a first stack.hcl for the modules, charts and jobspecs in this folder
    #[command(after_help = "Examples:
  stack init
  stack -C infra init --stdout")]
    Init(InitArgs),

    /// Write a stack.hcl that takes over from Terragrunt or Helmfile
    #[command(after_help = "Examples:
  stack import terragrunt
  stack -C live/prod import terragrunt --verify
  stack import helmfile --stdout")]
    Import(ImportArgs),

    /// Lay the stack's files out as terraform fmt would
    #[command(after_help = "Examples:
  stack fmt
  stack fmt --check --recursive
  stack fmt prod.tfvars")]
    Fmt(FmtArgs),

    /// Serve diagnostics, completion, hovers and renames to an editor, on stdin and stdout
    #[command(after_help = "Examples:
  stack lsp
  stack lsp -f platform.hcl --var-file shared.tfvars")]
    Lsp {
        /// Has no effect; some editors pass it
        #[arg(long)]
        stdio: bool,
    },

    /// Print a shell's script for completing commands, flags, stages and environments
    #[command(after_help = "Examples:
  source <(stack completions bash)
  stack completions fish | source")]
    #[command(alias = "completion")]
    Completions(CompletionsArgs),
}
