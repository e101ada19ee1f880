//! `cargo xtask`: the tasks that need more than cargo.

mod tasks;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use xtask::sandbox::enclosure;

use crate::tasks::{bench, chaos, demo, dist, lint, picture, semver, test};

/// Builds, tests and measures stack.
///
/// The tools are cached in ~/.cache/stack-cli/tools, or in $STACK_TOOLS_DIR.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Race stack against Terragrunt, Helmfile and the bare tools
    Bench(bench::Options),
    #[command(name = bench::INSIDE, hide = true)]
    BenchInside(bench::Options),
    /// Kill or interrupt the flagship example at 100 random moments, and rerun it
    Chaos(test::Options),
    /// Plan and apply the flagship example on private servers
    Demo,
    #[command(name = demo::INSIDE, hide = true)]
    DemoInside {
        stack: PathBuf,
        #[arg(long)]
        own_network: bool,
    },
    /// Write the release archive to target/dist
    Dist {
        /// Also run the flagship with stack from it, from git and from the packages
        #[arg(long)]
        check: bool,
    },
    #[command(hide = true)]
    Init {
        program: OsString,
        args: Vec<OsString>,
    },
    /// Run clippy on the workspace and the fuzz targets, and fail on any warning
    Lint,
    /// Run the demo, and draw its apply for the README
    Picture,
    /// Check that the library crates still export all that was released
    Semver,
    /// Run every test, or the end-to-end tests that match a filter
    Test(test::Options),
    /// Get the tools that the tests use, and list them
    Tools {
        /// Also get those of `test --full`
        #[arg(long)]
        full: bool,
    },
}

fn main() -> ExitCode {
    match run(Task::parse()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// `Ok(false)` is a failure that has been reported already.
fn run(task: Task) -> Result<bool> {
    match task {
        Task::Bench(options) => bench::run(options),
        Task::BenchInside(options) => bench::run_inside(options),
        Task::Chaos(options) => chaos::run(options),
        Task::Demo => demo::run(),
        Task::DemoInside { stack, own_network } => demo::run_inside(&stack, own_network),
        Task::Dist { check } => dist::run(check),
        Task::Init { program, args } => enclosure::init(&program, &args),
        Task::Lint => lint::run(),
        Task::Picture => picture::run(),
        Task::Semver => semver::run(),
        Task::Test(options) => test::run(&options),
        Task::Tools { full } => tasks::tools::list(full),
    }
}
