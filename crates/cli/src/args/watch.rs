//! The arguments of `stack watch`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};

use super::commands::{RunArgs, duration};

#[derive(Debug, Args)]
pub(crate) struct WatchArgs {
    /// What may be applied; safe is all but deletes and replaces
    #[arg(long, value_enum, value_name = "POLICY", default_value = "never")]
    pub approve: ApprovePolicy,
    /// Follow this repository instead of the local files; -f and --var-file start from its top
    #[arg(long, value_name = "URL", conflicts_with = "since")]
    pub git: Option<String>,
    /// The branch, tag or commit to follow [default: the repository's default branch]
    #[arg(long = "ref", value_name = "REF", requires = "git")]
    pub reference: Option<String>,
    /// Plan every stage this often, such as 30s or 5m [default: 5m with --git, else only on edits]
    #[arg(long, value_name = "DURATION", value_parser = interval)]
    pub interval: Option<Duration>,
    /// Keep the repository's files, local state and the ledger here [default: stack-watch]
    #[arg(long, value_name = "DIR", requires = "git", value_hint = clap::ValueHint::DirPath)]
    pub dir: Option<PathBuf>,
    #[command(flatten)]
    pub run: RunArgs,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum ApprovePolicy {
    Never,
    Safe,
    Auto,
}

fn interval(text: &str) -> Result<Duration, &'static str> {
    Some(duration(text)?)
        .filter(|time| !time.is_zero())
        .ok_or("expected more than zero, such as 30s")
}
