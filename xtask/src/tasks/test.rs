//! `cargo xtask test`.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::{env, fs, thread};

use anyhow::{Result, ensure};
use xtask::sandbox::enclosure::{self, Enclosure, Isolation};
use xtask::tools::{Tools, capture};
use xtask::variant::{self, Engine, Helm};
use xtask::{progress, workspace_root};

use super::build::{Built, Cargo};
use super::{macos, semver, tools};

/// The tests that the first pass of the matrix covers: they choose their own engine, use none, or
/// take minutes.
const COVERED_BY_ONE_PASS: [&str; 7] = [
    "cases::",
    "chaos::",
    "eks::",
    "nomad::",
    "data_command::",
    "data_vault::",
    "run_lock::",
];

/// The tests that only need another pass for another Helm.
const OF_HELM_ALONE: [&str; 3] = ["helm::", "tunnel", "data_kubernetes::"];

/// The seeds of the simulation in the default run.
const FEWER_HISTORIES: &str = "0..2000";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Run only the end-to-end tests whose names contain one of these
    pub(super) filters: Vec<String>,
    /// Add the slow tests, every engine and Helm version, and the checks for semver and macOS
    #[arg(long)]
    full: bool,
    /// Use only this engine: terraform, tofu or terraform-1.5
    #[arg(long, value_name = "NAME")]
    engine: Option<Engine>,
    /// Use only this Helm: 4 or 3
    #[arg(long, value_name = "VERSION")]
    helm: Option<Helm>,
    /// Give these seeds to the tests many_moments and many_seeds
    #[arg(long, value_name = "FROM..TO")]
    pub(super) seeds: Option<String>,
    /// Fail where a program is missing or no namespace can be made, instead of skipping
    #[arg(long)]
    strict: bool,
    /// Leave the tests' files and the servers' logs
    #[arg(long)]
    keep: bool,
    /// Options for the binary of the end-to-end tests
    #[arg(last = true)]
    harness_args: Vec<String>,
}

impl Options {
    /// Every engine and every Helm runs once; they do not interact, so not every pair does.
    fn matrix(&self) -> Vec<(Engine, Helm)> {
        if self.full && self.engine.is_none() && self.helm.is_none() {
            return vec![
                (Engine::Terraform, Helm::V4),
                (Engine::Tofu, Helm::V3),
                (Engine::OldTerraform, Helm::V4),
            ];
        }
        vec![(
            self.engine.unwrap_or_default(),
            self.helm.unwrap_or_default(),
        )]
    }
}

pub(crate) fn run(options: &Options) -> Result<bool> {
    let xtask = env::current_exe()?;
    let tools = Tools::locate()?;
    let matrix = options.matrix();
    let mut groups = tools::for_tests(options.full);
    groups.extend(matrix.iter().flat_map(|(e, h)| [e.group(), h.group()]));

    let namespaces = enclosure::check_namespaces();
    if let Err(error) = &namespaces {
        ensure!(!options.strict, "the tests need namespaces: {error:#}");
        eprintln!("Most end-to-end tests will be skipped, as they need namespaces: {error:#}");
    }

    let cargo = Cargo::prepare(&tools)?;
    let mut failed = Vec::new();
    let built = tools::install_during(&tools, &groups, || {
        let built = cargo.build(&["--bin", "stack", "--test", "e2e"])?;
        if options.filters.is_empty() && !run_cargo_test(&cargo, options.full)? {
            failed.push("the tests of `cargo test`".to_owned());
        }
        Ok(built)
    })?;

    let mut skipped = String::new();
    let tests = matching_tests(&built, options)?;
    for (pass, (engine, helm)) in matrix.into_iter().enumerate() {
        let name = format!(
            "end-to-end tests on {} and Helm {}",
            engine.name(),
            helm.name()
        );
        eprintln!("\nRunning the {name}");
        let same_helm = OF_HELM_ALONE.iter().filter(|_| helm == Helm::default());
        let covered = COVERED_BY_ONE_PASS.iter().chain(same_helm);
        let covered = Vec::from_iter(covered.filter(|_| pass > 0));
        let mut command = harness(&built, options)?;
        command.env(variant::ENGINE_VARIABLE, engine.name());
        command.env(variant::HELM_VARIABLE, helm.name());
        let mut runner = Runner {
            xtask: &xtask,
            tools: &tools,
            keeps_files: options.keep,
            skipped: &mut skipped,
        };
        let passed = if namespaces.is_ok() {
            command.args(&options.filters);
            command.args(covered.iter().flat_map(|tests| ["--skip", tests]));
            runner.run(&command, Isolation::Namespaces)?
        } else {
            let is_due = |test: &&String| !covered.iter().any(|it| test.contains(**it));
            runner.run_one_by_one(&command, tests.iter().filter(is_due))?
        };
        if !passed {
            failed.push(format!("the {name}"));
        }
    }

    if options.full && options.filters.is_empty() {
        if !semver::run()? {
            failed.push("the semver check".to_owned());
        }
        // On a Mac, the build above was that check.
        if cfg!(target_os = "linux") && !macos::run(&[])? {
            failed.push("the check for macOS".to_owned());
        }
    }

    if !skipped.is_empty() {
        eprintln!("\nSKIPPED, so NOT TESTED:\n{skipped}");
    }
    ensure!(failed.is_empty(), "these failed: {}", failed.join("; "));
    Ok(true)
}

fn run_cargo_test(cargo: &Cargo, is_full: bool) -> Result<bool> {
    let command = || {
        let mut command = cargo.command("test");
        if !is_full {
            // The optimised build that all histories need would take six minutes more.
            command
                .arg("--profile=dev")
                .env("STACK_SEEDS", FEWER_HISTORIES);
        }
        command
    };
    Built::by(command().arg("--no-run"))?;
    let mut tests = command();
    tests.args(["--no-fail-fast", "--"]);
    tests.args(is_full.then_some("--include-ignored"));
    Ok(progress::during("testing", || tests.status())?.success())
}

struct Runner<'a> {
    xtask: &'a Path,
    tools: &'a Tools,
    keeps_files: bool,
    /// A line for each test that was skipped.
    skipped: &'a mut String,
}

impl Runner<'_> {
    fn run(&mut self, harness: &Command, isolation: Isolation) -> Result<bool> {
        let mut enclosure = Enclosure::new(self.tools, isolation)?;
        if self.keeps_files {
            enclosure.keep_files();
            eprintln!("Files are kept in {}", enclosure.dir().display());
        }
        let passed = progress::during("testing", || enclosure.run(self.xtask, harness))?;
        let list = enclosure.dir().join(variant::SKIP_LIST);
        *self.skipped += &fs::read_to_string(list).unwrap_or_default();
        Ok(passed)
    }

    /// Without namespaces each test has a process, which it ends if it turns out to need them.
    fn run_one_by_one<'t>(
        &mut self,
        harness: &Command,
        tests: impl Iterator<Item = &'t String>,
    ) -> Result<bool> {
        let (earlier, mut failed) = (std::mem::take(self.skipped), Vec::new());
        for test in tests {
            let mut one = Command::new(harness.get_program());
            one.current_dir(harness.get_current_dir().unwrap_or(Path::new(".")))
                .args(harness.get_args())
                .args(["--exact", test])
                .envs(harness.get_envs().filter_map(|(k, v)| Some((k, v?))));
            if !self.run(&one, Isolation::None)? {
                failed.push(test);
            }
        }
        // There are hundreds, and each has printed its own name.
        let mut counts = BTreeMap::<&str, usize>::new();
        for (_, reason) in self.skipped.lines().filter_map(|it| it.split_once("): ")) {
            *counts.entry(reason).or_default() += 1;
        }
        let lines = counts
            .iter()
            .map(|(why, n)| format!("{n} of the tests: {why}\n"));
        *self.skipped = earlier + &lines.collect::<String>();
        failed.iter().for_each(|test| eprintln!("FAILED {test}"));
        Ok(failed.is_empty())
    }
}

/// The test binary, with the options that every pass shares.
fn harness(built: &Built, options: &Options) -> Result<Command> {
    let mut command = Command::new(built.executable("e2e")?);
    command
        .current_dir(workspace_root().join("tests/e2e"))
        .args(&options.harness_args)
        .args(options.full.then_some("--include-ignored"))
        .env(variant::BINARY_VARIABLE, built.executable("stack")?)
        .env("INSTA_WORKSPACE_ROOT", workspace_root())
        .envs(options.strict.then_some((variant::STRICT_VARIABLE, "1")))
        .envs(options.keep.then_some((variant::KEEP_VARIABLE, "1")));
    if let Some(seeds) = &options.seeds {
        command.env(variant::SEEDS_VARIABLE, seeds);
    }
    if env::var_os("RUST_TEST_THREADS").is_none() {
        // Tests spend part of their time waiting for a server.
        let threads = thread::available_parallelism().map_or(1, usize::from) + 2;
        command.env("RUST_TEST_THREADS", threads.to_string());
    }
    Ok(command)
}

/// A mistyped filter must not pass for success.
fn matching_tests(built: &Built, options: &Options) -> Result<Vec<String>> {
    let mut list = Command::new(built.executable("e2e")?);
    let listed = capture(
        list.args(["--list", "--format=terse"])
            .args(&options.filters),
    )?;
    let filters = options.filters.join(" or ");
    ensure!(
        !listed.trim().is_empty(),
        "no end-to-end test matches {filters}"
    );
    let names = listed.lines().filter_map(|it| it.strip_suffix(": test"));
    Ok(names.map(str::to_owned).collect())
}
