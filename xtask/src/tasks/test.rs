//! `cargo xtask test`.

use std::process::Command;
use std::{env, fs, thread};

use anyhow::{Result, ensure};
use xtask::sandbox::enclosure::{self, Enclosure, Isolation};
use xtask::tools::{Tools, capture};
use xtask::variant::{self, Engine, Helm};
use xtask::workspace_root;

use super::build::{Built, Cargo};
use super::{semver, tools};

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
    /// Add the slow tests, every engine and Helm version, and the semver check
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

    let cargo = Cargo::prepare(&tools)?;
    let mut failed = Vec::new();
    let built = tools::install_during(&tools, &groups, || {
        let built = cargo.build(&["--bin", "stack", "--test", "e2e"])?;
        let mut plain = cargo.command("test");
        if !options.full {
            // The optimised build that all histories need would take six minutes more.
            plain
                .arg("--profile=dev")
                .env("STACK_SEEDS", FEWER_HISTORIES);
        }
        plain.args(["--no-fail-fast", "--"]);
        plain.args(options.full.then_some("--include-ignored"));
        if options.filters.is_empty() && !plain.status()?.success() {
            failed.push("the tests of `cargo test`".to_owned());
        }
        Ok(built)
    })?;

    let mut skipped = String::new();
    if let Err(error) = enclosure::check_namespaces() {
        let reason = format!("they need network namespaces, and {error:#}");
        ensure!(!options.strict, "no end-to-end test can run: {reason}");
        skipped = format!("every end-to-end test: {reason}");
    } else {
        ensure_a_match(&built, options)?;
        for (pass, (engine, helm)) in matrix.into_iter().enumerate() {
            let name = format!(
                "end-to-end tests on {} and Helm {}",
                engine.name(),
                helm.name()
            );
            eprintln!("\nRunning the {name}");
            let mut command = harness(&built, options)?;
            command.env(variant::ENGINE_VARIABLE, engine.name());
            command.env(variant::HELM_VARIABLE, helm.name());
            if pass > 0 {
                let same_helm = OF_HELM_ALONE.iter().filter(|_| helm == Helm::default());
                for tests in COVERED_BY_ONE_PASS.iter().chain(same_helm) {
                    command.args(["--skip", tests]);
                }
            }
            let mut enclosure = Enclosure::new(&tools, Isolation::Namespaces)?;
            if options.keep {
                enclosure.keep_files();
                eprintln!("Files are kept in {}", enclosure.dir().display());
            }
            if !enclosure.run(&xtask, &command)? {
                failed.push(format!("the {name}"));
            }
            let list = enclosure.dir().join(variant::SKIP_LIST);
            skipped += &fs::read_to_string(list).unwrap_or_default();
        }
    }

    if options.full && options.filters.is_empty() && !semver::run()? {
        failed.push("the semver check".to_owned());
    }

    if !skipped.is_empty() {
        eprintln!("\nSKIPPED, so NOT TESTED:\n{skipped}");
    }
    ensure!(failed.is_empty(), "these failed: {}", failed.join("; "));
    Ok(true)
}

/// The test binary, with the options that every pass shares.
fn harness(built: &Built, options: &Options) -> Result<Command> {
    let mut command = Command::new(built.executable("e2e")?);
    command
        .current_dir(workspace_root().join("tests/e2e"))
        .args(&options.filters)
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
fn ensure_a_match(built: &Built, options: &Options) -> Result<()> {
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
    Ok(())
}
