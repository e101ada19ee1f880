//! Where the contenders run, and how one run is measured.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use xtask::sandbox::Sandbox;
use xtask::tools::{Group, capture};

/// For every contender. It is also the default of `stack`.
pub(super) const PARALLELISM: usize = 8;

const MEMORY_INTERVAL: Duration = Duration::from_millis(5);

/// Adds a line to `calls` for each run, and one more for an `init` that downloads.
const SHIM: &str = r#"#!/bin/sh
printf '%s\t%s\n' "$PWD" "$*" >>"${0%/*}/calls"
[ "$1" = init ] || exec "$0.real" "$@"
said=$("$0.real" "$@")
code=$?
case $said in *"- Installing "*) echo download >>"${0%/*}/calls" ;; esac
printf '%s\n' "$said"
exit $code
"#;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Contender {
    Stack,
    /// Terragrunt or Helmfile.
    Rival,
    /// The bare tool: one command a stage, with every input given, so in no order.
    Floor,
}

impl Contender {
    pub const ALL: [Self; 3] = [Self::Stack, Self::Rival, Self::Floor];

    /// Each goes first in turn, so that none always meets a warm or a cold machine.
    pub fn in_turn(run: usize) -> [Self; 3] {
        let mut all = Self::ALL;
        all.rotate_left(run % Self::ALL.len());
        all
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Stack => "stack",
            Self::Rival => "rival",
            Self::Floor => "floor",
        }
    }
}

#[derive(Clone)]
pub(super) struct Sample {
    pub time: Duration,
    /// Each run of `terraform` or `helm`: its folder and its arguments.
    pub calls: Vec<(String, String)>,
    /// How many of those installed a provider that no cache had.
    pub downloads: usize,
    /// Of the contender's own process, without the tools that it starts.
    pub peak_bytes: Option<u64>,
}

impl Sample {
    pub fn count(&self, subcommand: &str) -> usize {
        let is_one = |args: &str| args.split(' ').next() == Some(subcommand);
        self.calls.iter().filter(|(_, args)| is_one(args)).count()
    }

    /// Two commands as one run.
    pub fn followed_by(self, next: Self) -> Self {
        Self {
            time: self.time + next.time,
            calls: [self.calls, next.calls].concat(),
            downloads: self.downloads + next.downloads,
            peak_bytes: self.peak_bytes.max(next.peak_bytes),
        }
    }
}

pub(super) struct Track {
    pub sandbox: Sandbox,
    pub runs: usize,
    /// The rows of the aws workloads to run. Empty for all.
    pub rows: Vec<String>,
    /// The aws workloads run only `stack`.
    pub is_alone: bool,
    stack: PathBuf,
    calls: PathBuf,
    output: PathBuf,
}

impl Track {
    pub fn new(name: &str, stack: &Path, runs: usize) -> Result<Self> {
        let sandbox = Sandbox::new(name)?;
        for program in ["terraform", "helm"] {
            let shim = sandbox.bin().join(program);
            fs::rename(&shim, shim.with_extension("real"))?;
            fs::write(&shim, SHIM)?;
            fs::set_permissions(&shim, fs::Permissions::from_mode(0o755))?;
        }
        Ok(Self {
            runs,
            rows: Vec::new(),
            is_alone: false,
            stack: stack.to_owned(),
            calls: sandbox.bin().join("calls"),
            output: sandbox.dir().join("output"),
            sandbox,
        })
    }

    pub fn stack(&self, dir: &Path, args: &[&str]) -> Command {
        self.command(&self.stack, dir, args)
    }

    pub fn rival(&self, program: &str, dir: &Path, args: &[&str]) -> Command {
        let program = self.sandbox.tools().path(Group::Rivals, program);
        let mut command = self.command(&program, dir, args);
        command
            .env("TG_TF_PATH", "terraform")
            .env("HELMFILE_UPGRADE_NOTICE_DISABLED", "true");
        command
    }

    /// `terraform` or `helm`, counted as it is when a contender runs it.
    pub fn tool(&self, program: &str, dir: &Path, args: &[&str]) -> Command {
        self.command(&self.sandbox.bin().join(program), dir, args)
    }

    fn command(&self, program: &Path, dir: &Path, args: &[&str]) -> Command {
        let mut command = self.sandbox.command(program);
        command.current_dir(dir).args(args).stdin(Stdio::null());
        command
    }

    /// Runs a command, which has to succeed.
    pub fn time(&self, command: &mut Command) -> Result<Sample> {
        let output = File::create(&self.output)?;
        command.stdout(output.try_clone()?).stderr(output);
        let name = command.get_program().display().to_string();
        self.sample(|| {
            let mut child = (command.spawn()).with_context(|| format!("cannot run {name}"))?;
            let (pid, (running, ended)) = (child.id(), mpsc::channel());
            let watcher = thread::spawn(move || peak_memory(pid, &ended));
            let status = child.wait()?;
            drop(running);
            if !status.success() {
                let output = self.output()?;
                let lines: Vec<_> = output.lines().collect();
                let end = lines[lines.len().saturating_sub(30)..].join("\n");
                return Err(anyhow!("{name} failed ({status}). It ended with:\n{end}"));
            }
            Ok(watcher.join().ok().flatten())
        })
    }

    /// What the command that was last timed has printed.
    pub fn output(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(&self.output)?).into_owned())
    }

    /// Runs each stage's commands in order, and [`PARALLELISM`] stages at once.
    pub fn time_floor(&self, stages: Vec<Vec<Command>>) -> Result<Sample> {
        let queue = Mutex::new(stages.into_iter());
        let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
        let work = || {
            let mut commands = std::iter::from_fn(next).flatten();
            commands.try_for_each(|mut command| capture(&mut command).map(drop))
        };
        self.sample(|| {
            thread::scope(|scope| {
                let workers: Vec<_> = (0..PARALLELISM).map(|_| scope.spawn(work)).collect();
                for worker in workers {
                    worker.join().map_err(|_| anyhow!("a worker panicked"))??;
                }
                Ok(None)
            })
        })
    }

    /// `work` gives its peak memory.
    pub fn sample(&self, work: impl FnOnce() -> Result<Option<u64>>) -> Result<Sample> {
        fs::write(&self.calls, "")?;
        let start = Instant::now();
        let peak_bytes = work()?;
        let time = start.elapsed();
        let log = fs::read_to_string(&self.calls)?;
        let calls = log.lines().filter_map(|line| line.split_once('\t'));
        let calls = calls.map(|(dir, args)| (dir.to_owned(), args.to_owned()));
        Ok(Sample {
            time,
            calls: calls.collect(),
            downloads: log.lines().filter(|line| *line == "download").count(),
            peak_bytes,
        })
    }

    /// As [`Self::time`], where `text` has to be printed `times` times.
    pub fn time_saying(&self, command: &mut Command, text: &str, times: usize) -> Result<Sample> {
        let sample = self.time(command)?;
        let found = self.output()?.matches(text).count();
        let args: Vec<_> = command.get_args().collect();
        ensure!(
            found == times,
            "{args:?} said {text:?} {found} times, not {times}"
        );
        Ok(sample)
    }
}

/// Watched while it runs, as the figure that `wait` gives is that of the largest child.
fn peak_memory(pid: u32, ended: &Receiver<()>) -> Option<u64> {
    let high_water_mark = || {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        let (_, rest) = status.split_once("VmHWM:")?;
        Some(rest.split_whitespace().next()?.parse::<u64>().ok()? << 10)
    };
    let mut peak = None;
    while ended.recv_timeout(MEMORY_INTERVAL) == Err(RecvTimeoutError::Timeout) {
        peak = peak.max(high_water_mark());
    }
    peak
}
