//! `cargo xtask`: the tasks that need more than cargo.

mod tasks;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use xtask::sandbox::enclosure;

use crate::tasks::{bench, chaos, demo, dist, lint, macos, picture, semver, test};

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
    Demo(demo::Options),
    #[command(name = demo::INSIDE, hide = true)]
    DemoInside {
        stack: PathBuf,
        #[arg(long)]
        pause: bool,
    },
    /// Write the release archive to target/dist
    Dist(dist::Options),
    #[command(hide = true)]
    Init {
        program: OsString,
        args: Vec<OsString>,
    },
    /// Run clippy on the workspace and the fuzz targets, and fail on any warning
    Lint,
    /// Type-check the workspace and its tests for macOS
    Macos {
        /// Check only these packages
        packages: Vec<String>,
    },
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
        /// Record their exact files, after a change of their versions
        #[arg(long, conflicts_with = "full")]
        lock: bool,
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
        Task::Demo(options) => demo::run(options),
        Task::DemoInside { stack, pause } => demo::run_inside(&stack, pause),
        Task::Dist(options) => dist::run(options),
        Task::Init { program, args } => enclosure::init(&program, &args),
        Task::Lint => lint::run(),
        Task::Macos { packages } => macos::run(&packages),
        Task::Picture => picture::run(),
        Task::Semver => semver::run(),
        Task::Test(options) => test::run(&options),
        Task::Tools { lock: true, .. } => tasks::tools::lock(),
        Task::Tools { full, .. } => tasks::tools::list(full),
    }
}
