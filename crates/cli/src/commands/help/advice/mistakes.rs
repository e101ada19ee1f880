//! Finds out which habit is behind a command line that `stack` does not take.

use std::cmp::Reverse;
use std::path::Path;

use clap::CommandFactory;
use clap::error::ErrorKind;
use stack_engine::shell_word;
use stack_hcl_parse::stack::{Stack, StageKind};
use stack_hcl_parse::syntax::Diagnostic;
use stack_hcl_parse::terraform::InstanceAddress;

use super::answer::{Blanks, filled};
use super::lines::{joined, retyped};
use super::stages::{Stage, Stages};
use crate::args::habits::{self, COMMANDS, CommandHabit, Tool};
use crate::args::{Cli, Item, Typed};
use crate::view::text::words::listed;

/// `None` where clap's own message says more.
pub(crate) fn for_a_mistake(
    kind: ErrorKind,
    typed: &Typed,
    shell_dir: &Path,
) -> Option<Diagnostic> {
    let advisor = || Advisor::new(typed, shell_dir);
    let mut arguments = typed.items.iter().filter_map(Item::word).skip(1);
    match (typed.command.as_deref(), kind) {
        (Some("import"), _) if arguments.clone().next().is_some_and(is_resource) => {
            let problem = "`stack import` writes a stack file, and imports no resource";
            Some(Diagnostic::error(problem).with_help(advisor().of_command()?))
        }
        (Some("exec"), ErrorKind::UnknownArgument) if arguments.nth(1).is_some() => {
            advisor().of_exec()
        }
        (Some("exec"), ErrorKind::MissingRequiredArgument) => advisor().of_exec(),
        (None, ErrorKind::InvalidSubcommand) => {
            let word = typed.items.iter().find_map(Item::word)?;
            let problem = Diagnostic::error(format!("stack has no command `{word}`"));
            Some(problem.with_help(advisor().of_command()?))
        }
        (_, ErrorKind::UnknownArgument) => advisor().of_argument(),
        _ => None,
    }
}

/// For the argument of `stack apply`, if that is a folder or does not exist.
pub(crate) fn no_saved_plan(word: &str, typed: &Typed, shell_dir: &Path) -> Diagnostic {
    let advisor = Advisor::new(typed, shell_dir);
    let problem =
        format!("the argument of `stack apply` is a saved plan, and there is no file `{word}`");
    let otherwise = || {
        let blanks = Blanks {
            value: Some(word),
            ..Blanks::default()
        };
        advisor.fill(
            "`stack plan --out VALUE` saves one; `--only PATTERN` selects stages",
            &blanks,
        )
    };
    Diagnostic::error(problem).with_help(advisor.of_word("apply", word).unwrap_or_else(otherwise))
}

/// For the argument of `stack rounds`, if that is no folder. `None` unless it is a stage or a stack file.
pub(crate) fn no_folder(word: &str, typed: &Typed, shell_dir: &Path) -> Option<Diagnostic> {
    let help = Advisor::new(typed, shell_dir).of_word("rounds", word)?;
    let problem = format!("the argument of `stack rounds` is a folder, and `{word}` is none");
    Some(Diagnostic::error(problem).with_help(help))
}

struct Advisor<'a> {
    typed: &'a Typed,
    stack: Stages,
    cli: clap::Command,
}

impl<'a> Advisor<'a> {
    fn new(typed: &'a Typed, shell_dir: &Path) -> Self {
        let mut cli = Cli::command();
        // This gives each command the shared options.
        cli.build();
        Self {
            typed,
            stack: Stages::load(typed, shell_dir),
            cli,
        }
    }

    fn fill(&self, answer: &str, blanks: &Blanks<'_>) -> String {
        filled(answer, blanks, self.typed, &self.stack)
    }

    fn of_kind(&self, kind: StageKind) -> Vec<&Stage> {
        Vec::from_iter(self.stack.all.iter().filter(|it| it.address.kind == kind))
    }

    /// All that was typed, but for the flags that chose the stack.
    fn own_items(&self) -> Vec<Item> {
        let items = self.typed.items.iter().filter(|it| !it.chooses_the_stack());
        let rest = self.typed.rest.iter().map(|word| Item::Word(word.clone()));
        items.cloned().chain(rest).collect()
    }

    /// The answer for another tool's command, which may follow that tool's name or Terragrunt's `run`.
    fn of_command(&self) -> Option<String> {
        let mut items = self.own_items();
        let (mut tool, mut fallback) = (None, None);
        loop {
            let at = items.iter().position(|it| it.word().is_some());
            let Some(found) = at.and_then(|at| items.get(at..)) else {
                return fallback;
            };
            let word = found.first()?.word()?;
            if let Some(named) = tool_named(word) {
                tool = Some(named);
            } else if matches!(word, "run" | "run-all") {
                fallback = self.of_habit(None, found);
                tool = Some(Tool::Terraform);
            } else if word != "stack" {
                return self.of_habit(tool, found).or(fallback);
            }
            items = found.get(1..)?.to_vec();
        }
    }

    /// `items` start with the command. If several tools have it, the one that was named goes first,
    /// and then one whose kind of stage the stack has.
    fn of_habit(&self, tool: Option<Tool>, items: &[Item]) -> Option<String> {
        let words = Vec::from_iter(items.iter().map_while(Item::word));
        let names = COMMANDS.iter().flat_map(|habit| {
            let names = habit.names.iter();
            names.map(move |name| (habit, Vec::from_iter(name.split(' '))))
        });
        let rank = |(habit, name): &(&CommandHabit, Vec<&str>)| {
            let is_used = !self.of_kind(habit.tool.kind()).is_empty();
            Reverse((name.len(), Some(habit.tool) == tool, is_used))
        };
        let (habit, name) = (names.filter(|(_, name)| words.starts_with(name))).min_by_key(rank)?;
        let mut arguments = items.get(name.len()..)?.to_vec();
        let value = items.iter().filter_map(Item::word).nth(name.len());
        let mut stages = self.of_kind(habit.tool.kind());
        // Helm's commands start with the release, and one that no stage has is not guessed at.
        if habit.tool == Tool::Helm {
            if let Some(release) = words.get(name.len()) {
                stages = self.stack.named(release);
                stages.retain(|it| it.address.kind == StageKind::Helm);
            } else if value.is_some() {
                stages.clear();
            }
            if let [
                Stage {
                    release: Some(release),
                    ..
                },
            ] = stages.as_slice()
            {
                let given = usize::from(value.is_some());
                arguments.splice(..given, [Item::Word(release.clone())]);
            }
        }
        let command = name.iter().map(|word| (*word).to_owned());
        let command = joined(command.chain(arguments.iter().map(retyped)));
        let blanks = Blanks {
            stages,
            command,
            value,
        };
        Some(self.fill(habit.answer, &blanks))
    }

    fn of_exec(&self) -> Option<Diagnostic> {
        let items = self.own_items();
        let mut words = items
            .iter()
            .enumerate()
            .filter(|(_, it)| it.word().is_some());
        let (at, stage) = words.nth(1)?;
        let stage = stage.word()?;
        let named = self.stack.named(stage);
        let lacks_stage = named.is_empty() && tool_named(stage).is_some();
        let command = items.iter().skip(at + usize::from(!lacks_stage));
        let command = joined(command.map(retyped));
        let blanks = Blanks {
            stages: match named.is_empty() {
                true => self.stack.all.iter().collect(),
                false => named,
            },
            command: match command.is_empty() {
                true => "COMMAND".to_owned(),
                false => command,
            },
            value: None,
        };
        let help = self.fill("run `stack exec STAGE -- COMMAND`", &blanks);
        let problem = Diagnostic::error("`stack exec` takes a stage, then `--`, then the command");
        self.typed.rest.is_empty().then(|| problem.with_help(help))
    }

    /// A flag that the command does not have goes first, as a word after it may be its value.
    fn of_argument(&self) -> Option<Diagnostic> {
        let name = self.typed.command.as_deref();
        let command = name.and_then(|it| self.cli.find_subcommand(it));
        let items = &self.typed.items;
        let is_foreign = |it: &Item| {
            it.flag()
                .is_some_and(|it| !takes(command.unwrap_or(&self.cli), it))
        };
        let Some(at) = items.iter().position(is_foreign) else {
            let (name, command) = name.zip(command)?;
            let taken = command.get_positionals().count();
            let word = items.iter().filter_map(Item::word).nth(1 + taken)?;
            let problem = Diagnostic::error(format!("`stack {name}` takes no argument `{word}`"));
            return Some(problem.with_help(self.of_word(name, word)?));
        };
        let Item::Flag {
            name: flag,
            value,
            typed,
        } = items.get(at)?
        else {
            return None;
        };
        let value = value.as_deref().or_else(|| items.get(at + 1)?.word());
        let spelt = typed.first()?.split('=').next()?;
        let program = joined(["stack", name.unwrap_or_default()].map(str::to_owned));
        let problem = Diagnostic::error(format!("`{program}` has no option `{spelt}`"));
        Some(problem.with_help(self.of_flag(flag, value)?))
    }

    fn of_flag(&self, flag: &str, value: Option<&str>) -> Option<String> {
        let Some(answer) = habits::of_flag(flag) else {
            let takers = self.cli.get_subcommands().filter(|it| takes(it, flag));
            let takers = Vec::from_iter(takers.map(|it| format!("`stack {}`", it.get_name())));
            return (!takers.is_empty() && self.typed.command.is_some())
                .then(|| format!("leave it out; it is for {}", listed(&takers, 5)));
        };
        // Helmfile selects one release with `name=NAME`.
        let stage = value.map(|it| it.strip_prefix("name=").unwrap_or(it));
        let named = stage.map(|it| self.stack.named(it)).unwrap_or_default();
        if matches!(flag, "target" | "selector" | "l" | "filter") && !named.is_empty() {
            return Some(format!("pass `{}`", only(&named, &self.stack)));
        }
        let kind = match answer.contains("terraform") {
            true => StageKind::Terraform,
            false => StageKind::Helm,
        };
        let blanks = Blanks {
            stages: self.of_kind(kind),
            value,
            ..Blanks::default()
        };
        Some(self.fill(answer, &blanks))
    }

    /// For a stage or a folder that was given as the argument of `command`: the same line, mended.
    fn of_word(&self, command: &str, word: &str) -> Option<String> {
        let selects = takes(self.cli.find_subcommand(command)?, "only");
        let named = self.stack.named(word);
        let kind = word.split('.').next().and_then(StageKind::from_keyword);
        let folder = self.stack.dir.join(word);
        let is_stack_file = folder.is_file() && word.ends_with(".hcl");
        let is_here = folder.canonicalize().ok() == self.stack.dir.canonicalize().ok();
        let (instead, replaced) = if is_here && folder.is_dir() {
            (String::new(), None)
        } else if !named.is_empty() {
            (
                if selects {
                    only(&named, &self.stack)
                } else {
                    String::new()
                },
                None,
            )
        } else if is_stack_file {
            (format!("-f {}", shell_word(word)), Some("file"))
        } else if folder.is_dir()
            && Stack::load(&self.stack.dir, Some(Path::new(word)))
                .0
                .is_some()
        {
            let from_shell = Path::new(self.typed.choice("chdir").unwrap_or("")).join(word);
            (
                format!("-C {}", shell_word(&from_shell.to_string_lossy())),
                Some("chdir"),
            )
        } else if selects && (word.contains('*') || (kind.is_some() && word.contains('.'))) {
            (format!("--only {}", shell_word(word)), None)
        } else {
            return None;
        };
        let mut items = self.typed.items.iter().enumerate();
        let (at, _) = items.rfind(|(_, it)| it.word() == Some(word))?;
        let items = self.typed.items.iter().enumerate();
        let kept = items.filter(|(_, it)| replaced.is_none() || it.flag() != replaced);
        let words = kept.map(|(here, it)| {
            if here == at {
                instead.clone()
            } else {
                retyped(it)
            }
        });
        let line = joined(["stack".to_owned()].into_iter().chain(words));
        Some(match instead.is_empty() {
            true => format!("it covers every stage, so run `{line}`"),
            false => format!("run `{line}`"),
        })
    }
}

fn tool_named(word: &str) -> Option<Tool> {
    let program = if word == "tofu" { "terraform" } else { word };
    Tool::ALL.into_iter().find(|it| it.program() == program)
}

fn is_resource(word: &str) -> bool {
    word.parse::<InstanceAddress>().is_ok() && !Path::new(word).exists()
}

fn takes(command: &clap::Command, flag: &str) -> bool {
    let is_it = |it: &clap::Arg| {
        it.get_long() == Some(flag) || it.get_short().is_some_and(|it| flag.chars().eq([it]))
    };
    command.get_arguments().any(is_it)
}

/// The flags that select these stages. All the instances of a block are selected as that block.
fn only(stages: &[&Stage], stack: &Stages) -> String {
    let pattern = |stage: &&Stage| {
        let is_sibling = |it: &Stage| it.address.block() == stage.address.block();
        let siblings = stack.all.iter().filter(|it| is_sibling(it)).count();
        match stages.iter().filter(|it| is_sibling(it)).count() == siblings {
            true => stage.address.block().to_string(),
            false => stage.address.to_string(),
        }
    };
    let mut patterns = Vec::from_iter(stages.iter().map(pattern));
    patterns.dedup();
    joined(
        patterns
            .iter()
            .map(|it| format!("--only {}", shell_word(it))),
    )
}
