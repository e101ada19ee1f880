//! `cargo xtask demo`.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, thread};

use anyhow::{Context, Result, anyhow, ensure};
use xtask::sandbox::enclosure::{self, Enclosure, Isolation};
use xtask::sandbox::{Sandbox, files, network, wait_until};
use xtask::servers::{Env, Kubernetes, Nomad, NomadOptions};
use xtask::tools::{Group, Tools, capture};
use xtask::{progress, workspace_root};

use super::build::Cargo;
use super::tools;

/// The command that [`run`] starts again inside the enclosure, with the path of `stack`.
pub(crate) const INSIDE: &str = "demo-inside";

/// How the user wants output to look.
const TERMINAL_VARIABLES: [&str; 5] = ["TERM", "COLORTERM", "NO_COLOR", "CLICOLOR_FORCE", "CI"];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Do not wait for Enter before each step
    #[arg(long)]
    no_pause: bool,
    /// Run this binary, and build none
    #[arg(long, value_name = "FILE")]
    stack: Option<PathBuf>,
}

pub(crate) fn run(options: Options) -> Result<bool> {
    let tools = Tools::locate()?;
    let cargo = Cargo::prepare(&tools)?;
    let stack = tools::install_during(&tools, &[Group::Core], || match options.stack {
        Some(stack) => Ok(std::path::absolute(stack)?),
        None => cargo.build(&["--bin", "stack"])?.executable("stack"),
    })?;
    let pauses = !options.no_pause && io::stdin().is_terminal() && io::stdout().is_terminal();
    let succeeded = run_with(&tools, &stack, pauses)?;
    if succeeded {
        print_next_steps(&stack);
    }
    Ok(succeeded)
}

fn print_next_steps(stack: &Path) {
    let here = env::current_dir().unwrap_or_default();
    let stack = stack.strip_prefix(here).unwrap_or(stack).display();
    println!(
        "
What to try next:
  Install the stack that just ran   mkdir -p ~/.local/bin && cp '{stack}' ~/.local/bin/
  Plan a Terraform folder of yours  stack -C FOLDER plan
  See the example's order           stack -C stacks/examples/flagship graph
  Write a stack of your own         docs/tutorial.md
  Run the tests, on this build      cargo xtask test"
    );
}

/// Runs the flagship with this `stack`, on a copy outside the checkout.
pub(super) fn run_with(tools: &Tools, stack: &Path, pauses: bool) -> Result<bool> {
    let xtask = env::current_exe()?;
    let isolation = match enclosure::check_namespaces() {
        Ok(()) => Isolation::Namespaces,
        Err(error) => {
            println!(
                "The demo cannot have namespaces: {}",
                error.to_string().trim()
            );
            println!(
                "So it skips the private network, and uses free ports on this machine's loopback."
            );
            Isolation::None
        }
    };
    let mut inside = Command::new(&xtask);
    inside.arg(INSIDE).arg(stack);
    inside.args(pauses.then_some("--pause"));
    let succeeded = Enclosure::new(tools, isolation)?.run(&xtask, &inside)?;
    println!("\nThe servers are stopped and their files are removed.");
    Ok(succeeded)
}

pub(crate) fn run_inside(stack: &Path, pauses: bool) -> Result<bool> {
    let own_network = enclosure::has_namespaces();
    let _network = own_network.then(network::Network::enter_new).transpose()?;
    let sandbox = Sandbox::new("demo")?;
    println!("Starting etcd, kube-apiserver and Nomad on loopback");
    // Without ACLs, any user of a shared loopback could run programs through Nomad.
    let options = NomadOptions {
        acl: true,
        ..NomadOptions::default()
    };
    let (kubernetes, nomad) = progress::during("starting the servers", || {
        thread::scope(|scope| {
            let nomad = scope.spawn(|| Nomad::start(&sandbox, &options));
            (Kubernetes::start(&sandbox), nomad.join())
        })
    });
    let (kubernetes, nomad) = (
        kubernetes?,
        nomad.map_err(|_| anyhow!("Nomad's start panicked"))??,
    );

    let mut env = [kubernetes.env(), nomad.env()].concat();
    if !own_network {
        env.push(("STACK_VAR_vault_port", network::free_port()?.to_string()));
    }
    let project = sandbox.dir().join("flagship");
    files::copy_sources(&workspace_root().join("stacks/examples/flagship"), &project)?;
    let shell = Shell {
        sandbox: &sandbox,
        stack: stack.into(),
        project,
        env,
        pauses,
    };
    tour(&shell)?;
    Ok(true)
}

fn tour(shell: &Shell) -> Result<()> {
    shell.show("The plan for stacks/examples/flagship", &["stack", "plan"])?;
    let apply = ["stack", "apply", "--auto-approve"];
    shell.show("From nothing to running", &apply)?;

    let values = ["helm", "get", "values", "web"];
    shell.show("The release has Vault's address and its role", &values)?;

    let log = ["nomad", "alloc", "logs", "-job", "-task=billing", "billing"];
    let has_logged = || Ok(shell.capture(&log)?.contains('\n'));
    progress::during("waiting for the job", || {
        wait_until("the job's log", has_logged)
    })?;
    shell.show("The job has logged in to Vault and read the secret", &log)?;
    let fingerprint = shell.capture(&["stack", "output", "--raw", "password_fingerprint"])?;
    ensure!(
        shell.capture(&log)?.contains(fingerprint.trim()),
        "the job did not read the password that Terraform wrote"
    );

    shell.show("A second apply changes nothing", &apply)?;
    shell.show(
        "And back to nothing",
        &["stack", "destroy", "--auto-approve"],
    )
}

/// Runs commands in the example's folder, as its user would.
struct Shell<'a> {
    sandbox: &'a Sandbox,
    stack: PathBuf,
    project: PathBuf,
    env: Env,
    pauses: bool,
}

impl Shell<'_> {
    fn show(&self, comment: &str, words: &[&str]) -> Result<()> {
        let line = words.join(" ");
        if io::stdout().is_terminal() && env::var_os("NO_COLOR").is_none() {
            println!("\n\x1b[2m# {comment}\x1b[0m\n\x1b[1m$ {line}\x1b[0m");
        } else {
            println!("\n# {comment}\n$ {line}");
        }
        if self.pauses {
            wait_for_enter()?;
        }
        let terminal = TERMINAL_VARIABLES.iter();
        let terminal = terminal.filter_map(|name| Some((name, env::var_os(name)?)));
        let status = self.command(words)?.envs(terminal).status()?;
        ensure!(status.success(), "`{line}` failed ({status})");
        Ok(())
    }

    fn capture(&self, words: &[&str]) -> Result<String> {
        capture(&mut self.command(words)?)
    }

    fn command(&self, words: &[&str]) -> Result<Command> {
        let (program, args) = words.split_first().context("an empty command")?;
        let program: OsString = match *program {
            "stack" => self.stack.clone().into(),
            tool => tool.into(),
        };
        let mut command = self.sandbox.command(program);
        command.args(args).envs(self.env.clone());
        command.current_dir(&self.project);
        Ok(command)
    }
}

fn wait_for_enter() -> Result<()> {
    print!("Press Enter to run it, or Ctrl-C to stop. ");
    io::stdout().flush()?;
    // An enclosure's standard input is not the user's.
    BufReader::new(File::open("/dev/tty")?).read_line(&mut String::new())?;
    Ok(())
}
