//! Offers the names in the stack file to a shell that is completing a command line.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use clap::{Arg, Command, CommandFactory};
use clap_complete::{ArgValueCandidates, CompletionCandidate};
use stack_hcl_parse::stack::{BlockAddress, Stack};

use super::cli::Cli;
use super::commands::StackNames;
use super::spelling;

/// The command line, with candidates for each argument that is marked with [`StackNames`].
pub(crate) fn command() -> Command {
    Cli::command()
        .mut_args(with_candidates)
        .mut_subcommands(|command| command.mut_args(with_candidates))
}

fn with_candidates(argument: Arg) -> Arg {
    let candidates = match argument.get::<StackNames>() {
        Some(StackNames::Stages) => stages,
        Some(StackNames::Labels) => labels,
        Some(StackNames::Outputs) => outputs,
        Some(StackNames::Environments) => environments,
        None => return argument,
    };
    argument.add(ArgValueCandidates::new(candidates))
}

fn stages() -> Vec<CompletionCandidate> {
    blocks(|address| matches!(address, BlockAddress::Stage(..)).then(|| address.to_string()))
}

fn labels() -> Vec<CompletionCandidate> {
    let stack = stack();
    let blocks = stack.iter().flat_map(Stack::blocks);
    let all: BTreeSet<_> = blocks.flat_map(|block| block.labels()).cloned().collect();
    candidates(all.into_iter())
}

fn outputs() -> Vec<CompletionCandidate> {
    blocks(|address| match address {
        BlockAddress::Output(name) => Some(name.clone()),
        _ => None,
    })
}

fn environments() -> Vec<CompletionCandidate> {
    let stack = stack();
    let declared = stack.iter().flat_map(Stack::environments);
    candidates(declared.map(|environment| environment.pattern().to_string()))
}

fn blocks(name: impl Fn(&BlockAddress) -> Option<String>) -> Vec<CompletionCandidate> {
    let stack = stack();
    let blocks = stack.iter().flat_map(Stack::blocks);
    candidates(blocks.filter_map(|block| name(block.address())))
}

/// A shell may insert a candidate unquoted, so only plain names are offered, and no glob.
fn candidates(names: impl Iterator<Item = String>) -> Vec<CompletionCandidate> {
    let is_plain = |name: &String| {
        name.chars()
            .all(|c| c.is_alphanumeric() || "._-".contains(c))
    };
    names
        .filter(is_plain)
        .map(CompletionCandidate::new)
        .collect()
}

/// The stack that the words typed so far point at. The shell passes them after `--`.
fn stack() -> Option<Stack> {
    let typed = std::env::args_os().skip_while(|word| word != "--").skip(1);
    let words = spelling::normalise(&Cli::command(), typed).arguments;
    let given = Cli::command()
        .ignore_errors(true)
        .try_get_matches_from(words)
        .ok()?;
    let path = |id| given.try_get_one::<PathBuf>(id).ok().flatten();
    let dir = path("chdir")
        .map_or(Path::new("."), PathBuf::as_path)
        .canonicalize()
        .ok()?;
    Stack::load(&dir, path("file").map(|file| dir.join(file)).as_deref()).0
}
