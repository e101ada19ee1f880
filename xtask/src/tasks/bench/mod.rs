//! `cargo xtask bench`: races `stack` against its rivals and the bare tools.

mod aws;
mod editor;
mod helm;
mod report;
mod roots;
mod scale;
mod terraform;
mod track;

use std::env;
use std::num::NonZeroUsize;
use std::path::{self, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use xtask::sandbox::enclosure::{self, Enclosure, Isolation};
use xtask::sandbox::network::Network;
use xtask::tools::{Group, Tools};

use self::report::Row;
use self::track::Track;
use super::build::Cargo;
use super::tools;

/// The command that [`run`] starts again inside the enclosure.
pub(crate) const INSIDE: &str = "bench-inside";

type Workload = fn(&Track) -> Result<Vec<Row>>;

const WORKLOADS: [(&str, Workload); 8] = [
    ("aws", aws::independent),
    ("aws-layers", aws::layers),
    ("wide", terraform::wide),
    ("deep", terraform::deep),
    ("helm", helm::releases),
    ("stages", scale::stages),
    ("rounds", scale::rounds),
    ("editor", editor::typing),
];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Run only these
    #[arg(value_parser = WORKLOADS.map(|(name, _)| name))]
    workloads: Vec<String>,
    /// Take the median of this many runs
    #[arg(long, value_name = "N", default_value = "3")]
    runs: NonZeroUsize,
    /// Run only these rows of the aws workloads
    #[arg(long, value_delimiter = ',', value_parser = aws::ROWS)]
    rows: Vec<String>,
    /// Run the aws workloads without the rival and the bare tool
    #[arg(long)]
    alone: bool,
    /// Measure this binary, and build none
    #[arg(long, value_name = "FILE", value_parser = existing_file)]
    stack: Option<PathBuf>,
}

fn existing_file(path: &str) -> Result<PathBuf> {
    let path = path::absolute(path)?;
    ensure!(path.is_file(), "{} is not a file", path.display());
    Ok(path)
}

pub(crate) fn run(options: Options) -> Result<bool> {
    enclosure::check_namespaces().context("the benchmark needs network namespaces")?;
    let xtask = env::current_exe()?;
    let tools = Tools::locate()?;
    let cargo = Cargo::prepare(&tools)?;
    let mut groups = vec![Group::Core, Group::Test, Group::Rivals];
    let has_aws =
        options.workloads.is_empty() || options.workloads.iter().any(|it| it.starts_with("aws"));
    groups.extend(has_aws.then_some(Group::Aws));
    let stack = tools::install_during(&tools, &groups, || match options.stack {
        Some(stack) => Ok(stack),
        None => cargo.release(),
    })?;
    let mut inside = Command::new(&xtask);
    inside.arg(INSIDE).args(options.workloads);
    inside.arg(format!("--runs={}", options.runs));
    inside.args(options.rows.iter().map(|row| format!("--rows={row}")));
    inside.args(options.alone.then_some("--alone"));
    inside.arg("--stack").arg(stack);
    Enclosure::new(&tools, Isolation::Namespaces)?.run(&xtask, &inside)
}

/// A missed target is a result. Only a workload that cannot be run, or runs wrongly, is a failure.
pub(crate) fn run_inside(options: Options) -> Result<bool> {
    let runs = options.runs.get();
    let chosen = WORKLOADS.into_iter().filter(|(name, _)| {
        options.workloads.is_empty() || options.workloads.iter().any(|given| given == name)
    });
    let stack = options.stack.context("--stack is missing")?;
    let _network = Network::enter_new()?;
    let (mut rows, mut failed) = (Vec::new(), Vec::new());
    for (position, (name, workload)) in chosen.enumerate() {
        let mut track = Track::new(&format!("bench-{position}"), &stack, runs)?;
        (track.rows, track.is_alone) = (options.rows.clone(), options.alone);
        match workload(&track) {
            Ok(found) => rows.extend(found),
            Err(error) => {
                eprintln!("error in the workload {name}: {error:#}");
                failed.push(name);
            }
        }
    }
    print!("{}", report::page(&rows, runs));
    ensure!(failed.is_empty(), "these failed: {}", failed.join(", "));
    Ok(true)
}
