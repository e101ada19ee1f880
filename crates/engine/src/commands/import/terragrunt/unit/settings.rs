//! The rest of a unit: extra arguments, hooks, retries, and whatever is not known.

use std::path::Path;

use stack_hcl_parse::eval::Value;

use super::source::Source;
use crate::commands::import::terragrunt::config::{Block, Reader};
use crate::commands::import::terragrunt::term::{Kind, Problem, Term};

/// What is carried over elsewhere, or only concerns Terragrunt's own work.
const SETTLED: [&str; 15] = [
    "catalog",
    "copy_terraform_lock_file",
    "dependencies",
    "dependency",
    "download_dir",
    "generate",
    "include_in_copy",
    "inputs",
    "remote_state",
    "retry_max_attempts",
    "retry_sleep_interval_sec",
    "skip",
    "source",
    "terraform_binary",
    "terragrunt_version_constraint",
];

/// The commands that a run takes the place of, and the moments at which hooks run for them.
const COMMANDS: [&str; 7] = [
    "init",
    "plan",
    "apply",
    "destroy",
    "init-from-module",
    "read-config",
    "terragrunt-read-config",
];

/// Flags for what `stack` sees to itself.
const NEEDLESS_FLAGS: [&str; 8] = [
    "-auto-approve",
    "-backend",
    "-compact-warnings",
    "-input",
    "-migrate-state",
    "-no-color",
    "-reconfigure",
    "-upgrade",
];

struct Settings<'r, 'a> {
    reader: &'r mut Reader<'a>,
    dir: &'r Path,
    source: &'r Source,
    stage: &'r mut Block,
    /// Lists of paths, to be joined.
    var_files: Vec<Term>,
    env: Vec<Term>,
}

pub(super) fn add(
    reader: &mut Reader,
    config: &Block,
    (dir, source): (&Path, &Source),
    var_files: Vec<Term>,
    stage: &mut Block,
    problems: &mut Vec<Problem>,
) {
    let (var_files, env) = (vec![Term::list(var_files)], Vec::new());
    let mut all = Settings {
        reader,
        dir,
        source,
        stage,
        var_files,
        env,
    };
    all.read(config, problems);
    let is_empty = |list: &Term| list.items().is_some_and(|it| it.is_empty());
    all.var_files.retain(|it| !is_empty(it));
    let written_out = Option::<Vec<_>>::from_iter(all.var_files.iter().map(Term::items));
    match (written_out, &all.var_files[..]) {
        (_, []) => {}
        (Some(lists), _) => all.stage.set("var_files", Term::list(lists.concat())),
        (None, [only]) => all.stage.set("var_files", only.clone()),
        (None, lists) => all
            .stage
            .set("var_files", Term::call("concat", lists.to_vec())),
    }
    let env = Term::merged(all.env);
    if env != Term::object([]) {
        all.stage.set("env", env);
    }
}

impl Settings<'_, '_> {
    fn read(&mut self, config: &Block, problems: &mut Vec<Problem>) {
        let is_given =
            |term: &Term| !term.value().is_null() && term.as_text().is_none_or(|it| !it.is_empty());
        for argument in config.arguments.iter().filter(|it| is_given(&it.term)) {
            let outcome = match &*argument.name {
                name if SETTLED.contains(&name) => Ok(()),
                "terraform_version_constraint" => {
                    let at = &argument.span;
                    self.reader.notes.insert(format!(
                        "{at}: only a module's `required_version` limits the engine's version now."
                    ));
                    Ok(())
                }
                "prevent_destroy" if argument.term.as_bool() == Some(false) => Ok(()),
                "prevent_destroy" => {
                    self.stage.put(argument.clone());
                    Ok(())
                }
                "retryable_errors" => {
                    self.retry([config], ["retry_max_attempts", "retry_sleep_interval_sec"])
                }
                "iam_role" => Err(Problem::new(
                    &argument.span,
                    "`iam_role` is not carried over: add `assume_role` to the provider and the backend",
                )),
                name => Err(Problem::new(
                    &argument.span,
                    format!("`{name}` is not carried over"),
                )),
            };
            problems.extend(outcome.err());
        }
        for block in &config.blocks {
            let outcome = match &*block.kind {
                kind if SETTLED.contains(&kind) => Ok(()),
                "terraform" => {
                    self.read(block, problems);
                    Ok(())
                }
                "errors" => {
                    let ignored = block.all("ignore").map(|it| &it.span);
                    problems.extend(ignored.map(|at| Problem::new(at, "a stage ignores no error")));
                    self.retry(block.all("retry"), ["max_attempts", "sleep_interval_sec"])
                }
                "exclude" => self.exclude(block),
                "extra_arguments" => self.extra_arguments(block, problems),
                "before_hook" | "after_hook" | "error_hook" => self.hook(block),
                kind => Err(Problem::new(
                    &block.span,
                    format!("`{kind}` is not carried over"),
                )),
            };
            problems.extend(outcome.err());
        }
    }

    fn commands(&mut self, block: &Block) -> Result<Vec<String>, Problem> {
        let mut commands = self.reader.texts_of(block, "commands")?;
        commands.retain(|it| COMMANDS.contains(&&**it));
        Ok(commands)
    }

    /// Only a unit that is applied comes here.
    fn exclude(&mut self, block: &Block) -> Result<(), Problem> {
        let stops_destroy = self
            .reader
            .texts_of(block, "actions")?
            .iter()
            .any(|it| it == "destroy");
        if stops_destroy && self.reader.flag_of(block, "if")? == Some(true) {
            let message = "a stage cannot be passed over by a destroy: `prevent_destroy` stops one";
            return Err(Problem::new(&block.span, message));
        }
        Ok(())
    }

    /// A hook runs on every command and may be unsafe to repeat, so a person has to choose its task.
    fn hook(&mut self, block: &Block) -> Result<(), Problem> {
        if self.commands(block)?.is_empty()
            || block.get("if").and_then(Term::as_bool) == Some(false)
        {
            return Ok(());
        }
        let advice = match &*block.kind {
            "before_hook" => "write a `task` that the stage depends on",
            "after_hook" => "write a `task` that depends on the stage",
            _ => "let your pipeline act on the exit code",
        };
        let name = block.label.as_deref().unwrap_or_default();
        Err(Problem::new(
            &block.span,
            format!("the hook `{name}` is not carried over: {advice}"),
        ))
    }

    /// A stage has one rule, so it gets all the patterns and the highest numbers.
    fn retry<'b>(
        &mut self,
        rules: impl IntoIterator<Item = &'b Block>,
        numbers: [&str; 2],
    ) -> Result<(), Problem> {
        let (mut patterns, mut most) = (Vec::new(), [None; 2]);
        for rule in rules {
            patterns.extend(self.reader.items_of(rule, "retryable_errors")?);
            for (most, name) in most.iter_mut().zip(numbers) {
                *most = self
                    .reader
                    .text_of(rule, name)?
                    .and_then(|it| it.parse::<i64>().ok())
                    .max(*most);
            }
        }
        if !patterns.is_empty() {
            let attempts = most[0].map(|it| ("attempts", Term::known(Value::int(it))));
            let delay = most[1].map(|it| ("delay", Term::string(format!("{it}s"))));
            let entries = attempts
                .into_iter()
                .chain(delay)
                .chain([("on", Term::list(patterns))]);
            self.stage.blocks.retain(|it| it.kind != "retry");
            self.stage
                .blocks
                .push(Block::new("retry", None, &self.stage.span).with(entries));
        }
        Ok(())
    }

    fn extra_arguments(
        &mut self,
        block: &Block,
        problems: &mut Vec<Problem>,
    ) -> Result<(), Problem> {
        let (commands, at) = (self.commands(block)?, &block.span);
        match &commands[..] {
            [] => return Ok(()),
            [only] if only == "destroy" => {
                return Err(Problem::new(
                    at,
                    "a stage has the same arguments for a destroy as for an apply",
                ));
            }
            _ => self.env.extend(block.get("env_vars").cloned()),
        }
        let (mut required, mut passed) = (Vec::new(), Vec::new());
        let mut words = self.reader.items_of(block, "arguments")?.into_iter();
        while let Some(word) = words.next() {
            let start = word.start();
            match start.split('=').next().unwrap_or_default() {
                flag if NEEDLESS_FLAGS.contains(&flag) => {}
                "-var-file" if start == "-var-file" => required.extend(words.next()),
                "-var-file" => required.push(Term::function(
                    "trimprefix",
                    vec![word, Term::string("-var-file=")],
                    at,
                )),
                "-lock-timeout" | "-parallelism" if start.contains('=') && word.is_constant() => {
                    passed.push(start.clone())
                }
                flag if flag.starts_with('-') => {
                    problems.push(Problem::new(
                        at,
                        format!("the flag `{flag}` is not carried over"),
                    ));
                }
                _ => problems.push(Problem::new(at, "an argument here is not carried over")),
            }
        }
        let told = commands
            .iter()
            .filter(|it| !passed.is_empty() && matches!(&***it, "init" | "plan" | "apply"));
        self.env.push(Term::object(told.map(|it| {
            (format!("TF_CLI_ARGS_{it}"), Term::string(passed.join(" ")))
        })));
        required.extend(self.reader.items_of(block, "required_var_files")?);
        let optional = self.reader.items_of(block, "optional_var_files")?;
        let required = self.paths(required, block)?;
        self.var_files.push(required);
        if !optional.is_empty() {
            let (name, kind) = (
                Term::raw("path"),
                Kind::For {
                    names: "path".to_owned(),
                    is_object: false,
                    is_grouped: false,
                },
            );
            let parts = vec![
                self.paths(optional, block)?,
                name.clone(),
                Term::call("fileexists", [name]),
            ];
            self.var_files.push(Term::new(kind, parts));
        }
        Ok(())
    }

    /// A relative one starts from a copy of the module, with the unit's files over it.
    fn paths(&mut self, paths: Vec<Term>, block: &Block) -> Result<Term, Problem> {
        let located = paths.iter().map(|path| {
            let is_modules = path.as_text().is_some_and(|it| {
                !self.dir.join(&it).exists() && self.source.has_file(&it) == Some(true)
            });
            let dir = self
                .source
                .dir
                .as_deref()
                .filter(|_| is_modules)
                .unwrap_or(self.dir);
            self.reader.located(path, dir, &block.span)
        });
        Ok(Term::list(located.collect::<Result<Vec<_>, _>>()?))
    }
}
