//! One contender's copy of the aws roots, and its checked runs.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rustix::fs::{Mode, OFlags, open};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::pty::{self, OpenptFlags};
use xtask::sandbox::files::write;

use super::account::{Account, BUCKET};
use crate::tasks::bench::roots::Roots;
use crate::tasks::bench::track::{Contender, PARALLELISM, Sample, Track};

/// Without these, Terragrunt cannot plan a root before those that it reads are applied.
const MOCKS: &str = r#"  mock_outputs = { id = "mock" }
  mock_outputs_allowed_terraform_commands = ["plan"]
"#;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Action {
    LookThenApply,
    FirstApply,
    Plan,
    Apply,
    Destroy,
}

/// What all the checkouts share.
pub(super) struct World<'a> {
    pub track: &'a Track,
    account: Account,
    pub roots: Roots,
    /// For Terragrunt and the bare tool. It is full from the start, as two inits cannot safely fill it.
    plugin_cache: PathBuf,
}

impl<'a> World<'a> {
    pub fn new(track: &'a Track, layers: usize, width: usize, module: &str) -> Result<Self> {
        let plugin_cache = track.sandbox.subdir("plugins")?;
        Ok(Self {
            track,
            account: Account::start(&track.sandbox)?,
            roots: Roots::locked(track, layers, width, module.to_owned(), Some(&plugin_cache))?,
            plugin_cache,
        })
    }
}

pub(super) struct Checkout<'a> {
    world: &'a World<'a>,
    pub who: Contender,
    /// Sets its states, ledger and parameters apart from those of the other checkouts.
    name: String,
    dir: PathBuf,
    home: PathBuf,
    /// Variables for all that it runs.
    pub env: Vec<(&'static str, &'static str)>,
}

impl<'a> Checkout<'a> {
    /// Nothing of it is applied yet. A contender's checkouts share a home, and so its caches.
    pub fn new(world: &'a World<'a>, who: Contender) -> Result<Self> {
        let sandbox = &world.track.sandbox;
        let dir = sandbox.subdir(who.name())?;
        let name = dir.file_name().context("the folder has no name")?;
        let name = name.to_string_lossy().to_lowercase();
        let home = sandbox.dir().join("home").join(who.name());
        Self::write(world, who, name, dir, home)
    }

    /// The same files in another folder, with nothing that a run left and an empty home.
    pub fn fresh_clone(&self) -> Result<Self> {
        let sandbox = &self.world.track.sandbox;
        let (dir, home) = (sandbox.subdir("clone")?, sandbox.subdir("home")?);
        Self::write(self.world, self.who, self.name.clone(), dir, home)
    }

    fn write(
        world: &'a World<'a>,
        who: Contender,
        name: String,
        dir: PathBuf,
        home: PathBuf,
    ) -> Result<Self> {
        let World { account, roots, .. } = world;
        fs::create_dir_all(&home)?;
        roots.write(who, &dir)?;
        for root in 0..roots.count() {
            let (own, folder) = (Roots::name(root), dir.join(Roots::name(root)));
            let mut text = format!("locals {{ name = \"/{name}/{own}\" }}\n");
            if who != Contender::Stack {
                let backend = account.backend(&format!("{name}/{own}"));
                text += &format!("terraform {{\n{backend}}}\n");
            }
            write(&folder.join("own.tf"), text)?;
            if who == Contender::Rival {
                write(&folder.join("terragrunt.hcl"), roots.unit(root, MOCKS)?)?;
            }
        }
        if who == Contender::Stack {
            let stages = fs::read_to_string(dir.join("stack.hcl"))?;
            let backend = account.backend(&format!("{name}/${{stage.id}}"));
            let ledger = format!("s3://{BUCKET}/ledgers-{name}");
            let stack = format!("stack {{\n  name = \"{name}\"\n  ledger = \"{ledger}\"\n}}\n");
            write(&dir.join("stack.hcl"), [stack, backend, stages].join("\n"))?;
        }
        Ok(Self {
            world,
            who,
            name,
            dir,
            home,
            env: Vec::new(),
        })
    }

    /// Fails unless the account and the states hold afterwards what they should.
    pub fn run(&self, action: Action) -> Result<Sample> {
        let sample = self.time(action)?;
        self.check(action != Action::Destroy)?;
        Ok(sample)
    }

    /// Times a command of `stack` that has to say `text` and change nothing.
    pub fn stack_saying(&self, args: &[&str], text: &str) -> Result<Sample> {
        let track = self.world.track;
        let sample = track.time(&mut self.stack(args))?;
        let said = track.output()?;
        ensure!(
            said.contains(text),
            "{args:?} did not say {text:?}:\n{said}"
        );
        self.check(true)?;
        Ok(sample)
    }

    /// Makes a plan of `root` show one update.
    pub fn edit(&self, root: &str) -> Result<()> {
        let edited = (self.world.roots.module).replace("\"Benchmark\"", "\"Edited\"");
        write(&self.dir.join(root).join("main.tf"), edited)
    }

    fn check(&self, is_built: bool) -> Result<()> {
        let (World { account, roots, .. }, name) = (self.world, &self.name);
        let parameters = account.parameters(name)?;
        for root in 0..roots.count() {
            let own = Roots::name(root);
            let stored = account.stored_resources(&format!("{name}/{own}"))?;
            let is_right = match parameters.get(&own) {
                Some(made) => {
                    let inputs = roots.inputs(root);
                    let is_wired = inputs.iter().all(|(_, from)| made.value.contains(from));
                    is_built && stored == 1 && made.version == 1 && is_wired
                }
                None => !is_built && stored == 0,
            };
            ensure!(
                is_right,
                "{} did not leave {own} as it should",
                self.who.name()
            );
        }
        Ok(())
    }

    fn time(&self, action: Action) -> Result<Sample> {
        let track = self.world.track;
        let words: &[&str] = match action {
            Action::LookThenApply => return self.look_then_apply(),
            // With this, a plan that finds changes fails.
            Action::Plan => &["plan", "-detailed-exitcode"],
            Action::FirstApply | Action::Apply => &["apply", "-auto-approve"],
            Action::Destroy => &["destroy", "-auto-approve"],
        };
        match self.who {
            Contender::Stack => track.time(&mut self.stack(words)),
            Contender::Rival => track.time(&mut self.terragrunt(words)),
            Contender::Floor => {
                let roots = &self.world.roots;
                let all =
                    roots.bare_commands(track, &self.dir, words, action == Action::FirstApply);
                let in_env = |root: Vec<_>| root.into_iter().map(|it| self.in_env(it)).collect();
                track.time_floor(all.into_iter().map(in_env).collect())
            }
        }
    }

    fn look_then_apply(&self) -> Result<Sample> {
        let track = self.world.track;
        if self.who == Contender::Rival {
            let look = track.time(&mut self.terragrunt(&["plan"]))?;
            return Ok(look.followed_by(self.time(Action::FirstApply)?));
        }
        // Only a terminal is asked. The answer waits there until the question comes.
        let mut keyboard = File::from(pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?);
        fcntl_setfd(&keyboard, FdFlags::CLOEXEC)?;
        pty::grantpt(&keyboard)?;
        pty::unlockpt(&keyboard)?;
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let terminal = open(pty::ptsname(&keyboard, Vec::new())?, flags, Mode::empty())?;
        keyboard.write_all(b"yes\n")?;
        let question = "Only yes is accepted";
        track.time_saying(self.stack(&["apply"]).stdin(terminal), question, 1)
    }

    fn stack(&self, args: &[&str]) -> Command {
        self.in_env(self.world.track.stack(&self.dir, args))
    }

    fn terragrunt(&self, words: &[&str]) -> Command {
        let parallelism = format!("--parallelism={PARALLELISM}");
        let all = ["run", "--all", "--non-interactive", &parallelism, "--"];
        let mut command = self.world.track.rival("terragrunt", &self.dir, &all);
        command.args(words);
        self.in_env(command)
    }

    fn in_env(&self, mut command: Command) -> Command {
        command.env("HOME", &self.home);
        command.envs(self.world.account.env());
        command.envs(self.env.iter().copied());
        if self.who != Contender::Stack {
            command.env("TF_PLUGIN_CACHE_DIR", &self.world.plugin_cache);
        }
        command
    }
}
