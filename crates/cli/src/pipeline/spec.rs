//! Combines what the stack needs with the flags of `stack ci`, and refuses a pipeline that could
//! not work.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use stack_engine::Pipeline;
use stack_hcl_parse::syntax::{Diagnostic, Diagnostics};

use super::names::{Names, slug};
use super::quoting::word;
use super::tools::{self, Tools};
use crate::args::{self, CiArgs, CiSystem, SharedArgs};
use crate::view::text::escape;

pub(crate) struct Spec<'a> {
    pub warnings: Diagnostics,
    pub(super) requirements: &'a Pipeline,
    pub(super) args: &'a CiArgs,
    /// The command that fails once the pipeline no longer fits the stack.
    pub(super) check: String,
    /// The pipeline's name. It is safe in a file name, a job id and a comment's marker.
    pub(super) name: String,
    /// The top of the repository, where the jobs start.
    top: PathBuf,
    /// The command `stack`, with the flags that find the stack from the top of the repository.
    pub(super) stack: String,
    /// The command that writes this pipeline again, from the top of the repository.
    pub(super) command: String,
    pub(super) setup: Option<String>,
    /// The branch to apply. With `None`, GitLab uses the project's default branch.
    pub(super) branch: Option<String>,
    pub(super) tools: Tools<'a>,
    pub(super) inputs: Vec<Input>,
}

pub(super) struct Input {
    /// The name of the CI secret or variable. A CI system allows fewer names than a stack does.
    pub name: String,
    /// The environment variable that `stack` or a tool reads.
    pub variable: String,
    pub secret: bool,
    pub required: bool,
}

impl<'a> Spec<'a> {
    pub fn new(
        requirements: &'a Pipeline,
        args: &'a CiArgs,
        shared: &SharedArgs,
        root: &Path,
    ) -> Result<Self, Diagnostics> {
        check_flags(requirements, args, shared)?;
        let mut warnings = check_storage(requirements, args)?;
        let top = requirements.repository.clone().unwrap_or_else(|| {
            warnings.push(Diagnostic::warning(
                "the stack is in no git repository, so its folder is taken for the top of one",
            ));
            root.to_owned()
        });
        let paths = Paths { top: &top, root };
        let mut stack = vec!["stack".to_owned()];
        if root != top {
            stack.extend(["-C".to_owned(), paths.in_repository(root)?]);
        }
        if let Some(file) = shared.file.as_deref().and_then(Path::file_name) {
            stack.extend(["-f".to_owned(), paths.in_stack(&root.join(file))?]);
        }
        for file in &shared.var_file {
            stack.extend(["--var-file".to_owned(), paths.in_stack(file)?]);
        }
        let command = [stack.clone(), flags(requirements, args, shared, &paths)?].concat();
        let unprintable =
            |c| escape::is_unprintable(c) || matches!(c, '\u{feff}' | '\u{fffe}' | '\u{ffff}');
        if let Some(bad_word) = command.iter().find(|word| word.contains(unprintable)) {
            let error = Diagnostic::error(format!("{bad_word:?} has a control character"));
            return Err(error
                .with_help("a pipeline's file cannot hold one: rename it")
                .into());
        }
        let line = |words: &[String]| Vec::from_iter(words.iter().map(|one| word(one))).join(" ");
        let setup = args.setup.as_deref().map(|file| paths.in_repository(file));
        let tools = tools::choose(requirements, args, &mut warnings)?;
        let check = [
            stack.clone(),
            check(requirements, args, shared),
            tools::flags(&tools, args),
        ];
        Ok(Self {
            warnings,
            requirements,
            args,
            check: line(&check.concat()),
            name: name(requirements, args, shared),
            stack: line(&stack),
            command: line(&command),
            setup: setup.transpose()?,
            branch: branch(requirements, args)?,
            tools,
            inputs: inputs(requirements, args),
            top,
        })
    }

    /// The file to write, or `None` for stdout.
    pub fn destination(&self) -> Option<PathBuf> {
        match (&self.args.out, self.args.system) {
            (Some(out), _) if out.as_os_str() == "-" => None,
            (Some(out), _) => Some(std::path::absolute(out).unwrap_or_else(|_| out.clone())),
            (None, CiSystem::Gitlab) => Some(self.top.join(".gitlab-ci.yml")),
            (None, CiSystem::Github) => Some(
                self.top
                    .join(format!(".github/workflows/{}.yml", self.name)),
            ),
        }
    }

    pub(super) fn needs_approval(&self, environment: &str) -> bool {
        !self.args.auto_apply.iter().any(|name| name == environment)
    }
}

struct Paths<'a> {
    top: &'a Path,
    root: &'a Path,
}

impl Paths<'_> {
    /// Returns the path relative to the top of the repository.
    fn in_repository(&self, path: &Path) -> Result<String, Diagnostic> {
        let cannot = |why: String| {
            Diagnostic::error(format!("the jobs cannot use {}: {why}", path.display()))
        };
        let real = path
            .canonicalize()
            .map_err(|error| cannot(error.to_string()))?;
        let inside = real.strip_prefix(self.top);
        let inside = inside.map_err(|_| cannot("it is outside the repository".to_owned()))?;
        let inside = (inside.to_str()).ok_or_else(|| cannot("its name is not UTF-8".to_owned()))?;
        Ok(format!("./{inside}"))
    }

    /// Returns the path relative to the stack's folder.
    fn in_stack(&self, path: &Path) -> Result<String, Diagnostic> {
        Ok(self.rebased(&self.in_repository(path)?))
    }

    fn rebased(&self, from_top: &str) -> String {
        let folder = self.root.strip_prefix(self.top).unwrap_or(self.root);
        let from_top = from_top.strip_prefix("./").unwrap_or(from_top);
        match Path::new(from_top).strip_prefix(folder) {
            Ok(inside) => format!("./{}", inside.display()),
            Err(_) => "../".repeat(folder.components().count()) + from_top,
        }
    }
}

fn check_flags(
    requirements: &Pipeline,
    args: &CiArgs,
    shared: &SharedArgs,
) -> Result<(), Diagnostics> {
    let mut problems = Diagnostics::new();
    let mut refuse = |is_wrong: bool, message: &str, help: &str| {
        if is_wrong {
            problems.push(Diagnostic::error(message).with_help(help));
        }
    };
    refuse(
        !shared.var.is_empty(),
        "`--var` would put its value in the pipeline's file",
        "use an `environment` block, a committed --var-file, or the CI's secrets and variables",
    );
    refuse(
        args.schedule.is_some() && args.system == CiSystem::Gitlab,
        "GitLab keeps schedules in a project's settings, not in its pipeline",
        "leave out `--schedule`, and add one under Build > Pipeline schedules",
    );
    refuse(
        args.image.is_some() && args.system == CiSystem::Github,
        "`--image` is for GitLab",
        "choose GitHub's runners with `--runner`",
    );
    let authority = (args.stack_url.as_deref()).map(|url| {
        url.split_once("://")
            .and_then(|(_, rest)| rest.split('/').next())
    });
    refuse(
        authority.is_some_and(|authority| authority.is_none_or(|text| text.contains('@'))),
        "`--stack-url` must be a URL with no credentials",
        "put one that has them in the secret STACK_ARCHIVE_URL",
    );
    let served = &requirements.environments;
    let names = || served.iter().map(|one| one.name.to_lowercase());
    for taken in names().flat_map(|name| [format!("{name}-plan"), format!("{name}-approval")]) {
        refuse(
            names().any(|name| name == taken),
            &format!(
                "the environment `{taken}` would share its credentials with another one's jobs"
            ),
            "rename it: a pipeline adds `-plan` and `-approval` to each name",
        );
    }
    for name in &args.auto_apply {
        match served.iter().find(|one| one.name == *name) {
            Some(one) if !one.protected => {}
            Some(_) => problems.push(
                Diagnostic::error(format!("`{name}` is protected, so it needs an approval"))
                    .with_help("leave it out of `--auto-apply`"),
            ),
            None => problems.push(
                Diagnostic::error(format!(
                    "`--auto-apply {name}`: the pipeline has no such environment"
                ))
                .suggest(name, served.iter().map(|one| &one.name)),
            ),
        }
    }
    problems.or(())
}

/// Refuses local state unless `--allow-local` is given, and returns the warnings. A local ledger is
/// refused only with `--fan-out`, whose jobs must share one.
fn check_storage(requirements: &Pipeline, args: &CiArgs) -> Result<Diagnostics, Diagnostics> {
    let mut fatal = requirements.local_states.clone();
    fatal.extend(requirements.local_ledger.clone().filter(|_| args.fan_out));
    if !fatal.is_empty() && !args.allow_local {
        let error = Diagnostic::error("no pipeline was written, as it would forget what it built");
        fatal.push(error.with_help("to write it all the same, add `--allow-local`"));
        return Err(fatal);
    }
    let as_warning = |error: &Diagnostic| {
        let warning =
            Diagnostic::warning(error.message()).with_detail(error.detail().unwrap_or_default());
        match error.help() {
            Some(help) => warning.with_help(help),
            None => warning,
        }
    };
    let local = requirements.local_states.iter();
    let local = local.chain(&requirements.local_ledger).map(as_warning);
    Ok(local.chain(requirements.warnings.iter().cloned()).collect())
}

/// The environment that `-e` chose, unless `--environments` overrules it.
fn only_environment<'a>(args: &CiArgs, shared: &'a SharedArgs) -> Option<&'a str> {
    (shared.env.as_deref()).filter(|name| !name.is_empty() && args.environments.is_empty())
}

fn name(requirements: &Pipeline, args: &CiArgs, shared: &SharedArgs) -> String {
    let usual = || {
        let environment = only_environment(args, shared).unwrap_or_default();
        format!("stack {} {environment}", requirements.stack)
    };
    let name = slug(&args.name.clone().unwrap_or_else(usual), "-");
    if name.is_empty() {
        "stack".to_owned()
    } else {
        name
    }
}

fn branch(requirements: &Pipeline, args: &CiArgs) -> Result<Option<String>, Diagnostic> {
    if args.branch.is_some() || args.system == CiSystem::Gitlab {
        return Ok(args.branch.clone());
    }
    let found = requirements.default_branch.as_deref().unwrap_or("main");
    args::branch(found).map(Some).map_err(|why| {
        Diagnostic::error(format!(
            "a pipeline cannot follow the branch {found:?}: {why}"
        ))
        .with_help("name another with `--branch`")
    })
}

fn inputs(requirements: &Pipeline, args: &CiArgs) -> Vec<Input> {
    let mut wanted = BTreeMap::new();
    for (name, input) in &requirements.inputs {
        wanted.insert(name, (input.secret, input.required));
    }
    wanted.extend(args.secret.iter().map(|name| (name, (true, true))));
    let mut names = Names::default();
    let input = |(variable, (secret, required)): (&String, (bool, bool))| Input {
        name: if slug(variable, "_") == *variable && names.reserve(variable) {
            variable.clone()
        } else {
            let prefixed = format!("VAR_{variable}");
            names.take(variable.strip_prefix("STACK_").unwrap_or(&prefixed), "_")
        },
        variable: variable.clone(),
        secret,
        required,
    };
    wanted.into_iter().map(input).collect()
}

fn system(args: &CiArgs) -> String {
    match args.system {
        CiSystem::Github => "github".to_owned(),
        CiSystem::Gitlab => "gitlab".to_owned(),
    }
}

/// The arguments that check the pipeline. They repeat the flags that its digest depends on.
fn check(requirements: &Pipeline, args: &CiArgs, shared: &SharedArgs) -> Vec<String> {
    let mut words = vec!["ci".to_owned(), system(args)];
    words.extend(args.fan_out.then(|| "--fan-out".to_owned()));
    words.extend(only_environment(args, shared).map(|name| format!("--env={name}")));
    if !args.environments.is_empty() {
        words.push(format!("--environments={}", args.environments.join(",")));
    }
    words.push(format!("--check={}", requirements.digest(args.fan_out)));
    words
}

/// The arguments that write the same pipeline again.
fn flags(
    requirements: &Pipeline,
    args: &CiArgs,
    shared: &SharedArgs,
    paths: &Paths<'_>,
) -> Result<Vec<String>, Diagnostic> {
    let mut words = vec!["ci".to_owned(), system(args)];
    words.extend(args.fan_out.then(|| "--fan-out".to_owned()));
    words.extend(args.allow_local.then(|| "--allow-local".to_owned()));
    let joined = |names: &[String]| Vec::from_iter((!names.is_empty()).then(|| names.join(",")));
    let one = |value: &Option<String>| Vec::from_iter(value.clone());
    let setup = args.setup.as_deref().map(|file| paths.in_stack(file));
    let env = only_environment(args, shared).map(str::to_owned);
    let out = (args.out.as_deref().filter(|out| out.as_os_str() != "-"))
        .and_then(|out| std::path::absolute(out).ok())
        .and_then(|out| Some(paths.rebased(out.strip_prefix(paths.top).ok()?.to_str()?)));
    let tools = args
        .tool
        .iter()
        .map(|(tool, version)| format!("{tool}={version}"));
    // The default branch is spelled out, because another clone may have a different one.
    let found = (requirements.default_branch.clone())
        .filter(|name| name != "main" && args.system == CiSystem::Github);
    for (flag, values) in [
        ("env", one(&env)),
        ("environments", joined(&args.environments)),
        ("auto-apply", joined(&args.auto_apply)),
        ("branch", one(&args.branch.clone().or(found))),
        ("schedule", one(&args.schedule)),
        ("secret", args.secret.clone()),
        ("setup", one(&setup.transpose()?)),
        ("oidc", one(&args.oidc)),
        (
            "job-timeout",
            one(&args.job_timeout.map(|it| it.to_string())),
        ),
        ("stack-url", one(&args.stack_url)),
        ("tool", tools.collect()),
        ("runner", args.runner.clone()),
        ("image", one(&args.image)),
        ("name", one(&args.name)),
        ("out", one(&out)),
    ] {
        words.extend(values.iter().map(|value| format!("--{flag}={value}")));
    }
    Ok(words)
}
