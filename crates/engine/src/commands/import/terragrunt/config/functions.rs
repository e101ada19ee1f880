//! Terragrunt's own functions, and those that read files.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use stack_hcl_parse::syntax::Span;

use super::blocks::short_name;
use super::reader::{FrameId, Reader, Scope, UNIT_FILE};
use crate::commands::import::terragrunt::term::{Aside, Kind, Problem, Term};
use crate::system::git::WorkTree;
use crate::system::paths::normalize;

/// An environment variable whose name has one of these words is taken for a secret.
const SECRET_WORDS: [&str; 9] = [
    "APIKEY",
    "AUTH",
    "CREDENTIAL",
    "CREDENTIALS",
    "KEY",
    "PASS",
    "PASSPHRASE",
    "PAT",
    "WEBHOOK",
];

/// So is one that has any of these anywhere in its name, as `PGPASSWORD` does.
const SECRET_PARTS: [&str; 5] = ["PASSWD", "PASSWORD", "SECRET", "TOKEN", "_PWD"];

/// What `get_default_retryable_errors` stands for: failures of the network.
const TRANSIENT: &str = "(?i)timeout|connection reset|connection closed|429 Too Many Requests";

impl Reader<'_> {
    pub(super) fn function(
        &mut self,
        name: &str,
        arguments: Vec<Term>,
        scope: &Scope,
        at: &Span,
    ) -> Term {
        let reads_files = name.starts_with("file") || name == "templatefile";
        let term = match scope.frame {
            None if reads_files || name == "abspath" => {
                Err(Problem::new(at, "this path is the module's"))
            }
            Some(_) if reads_files => self.file_function(name, arguments, scope, at),
            _ if name == "pathexpand" => Ok(Term::deferred(Kind::Call(name.to_owned()), arguments)),
            Some(frame) => self.own_function(name, arguments, (frame, scope), at),
            None => Ok(Term::function(name, arguments, at)),
        };
        term.unwrap_or_else(Term::from)
    }

    /// The file stays where it is, and is read by each run.
    fn file_function(
        &mut self,
        name: &str,
        mut arguments: Vec<Term>,
        scope: &Scope,
        at: &Span,
    ) -> Result<Term, Problem> {
        if let Some(path) = arguments.first_mut() {
            *path = self.located(path, scope.source.dir(), at)?;
        }
        Ok(Term::deferred(Kind::Call(name.to_owned()), arguments))
    }

    /// A path that starts from `dir`, as one that a stack file can use.
    pub fn located(&mut self, path: &Term, dir: &Path, at: &Span) -> Result<Term, Problem> {
        let start = path.start();
        if start.starts_with('~') || path.unnamed().is_call("pathexpand") {
            return Ok(path.clone());
        }
        if let Some(text) = path.as_text() {
            let path = normalize(&dir.join(text));
            return Ok(Term::path(&path));
        }
        if let Some(problem) = path.problem() {
            return Err(problem.clone());
        }
        let inside = |dir: &Path, rest: Vec<Term>| {
            Term::text(
                [Term::path(&normalize(dir)), Term::string("/")]
                    .into_iter()
                    .chain(rest),
            )
        };
        let (pieces, is_text) = (
            path.unnamed().parts(),
            matches!(path.unnamed().kind(), Kind::Text),
        );
        let known = pieces
            .iter()
            .take_while(|it| is_text && it.is_constant())
            .count();
        let head = String::from_iter(pieces[..known].iter().filter_map(Term::as_text));
        let joined = inside(dir, vec![path.clone()]);
        Ok(match (head.rsplit_once('/'), start.chars().next()) {
            // Spelt in one way, so that units which reach the same folder share the term.
            (Some((folder, name)), _) if !folder.is_empty() => inside(
                &dir.join(folder),
                [&[Term::string(name)], &pieces[known..]].concat(),
            ),
            (_, Some('/')) => path.clone(),
            (_, Some(_)) => joined,
            (_, None) => {
                let is_absolute =
                    Term::function("startswith", vec![path.clone(), Term::string("/")], at);
                Term::either(is_absolute, [path.clone(), joined])
            }
        })
    }

    fn own_function(
        &mut self,
        name: &str,
        arguments: Vec<Term>,
        (frame, scope): (FrameId, &Scope),
        at: &Span,
    ) -> Result<Term, Problem> {
        let (dir, unit) = (
            self.frames[frame].dir.clone(),
            self.frames[frame].unit.clone(),
        );
        let repository = || {
            let top = WorkTree::around(&dir).map(|it| it.top().to_owned());
            top.ok_or_else(|| Problem::new(at, "this is not in a git repository"))
        };
        let words = |words: &str| Term::list(words.split(' ').map(Term::string));
        let identity = |field: &str| {
            let command = format!("aws sts get-caller-identity --query {field} --output text");
            command_term(
                name.trim_start_matches("get_"),
                words(&command),
                None,
                false,
            )
        };
        Ok(match (name, &arguments[..]) {
            ("get_terragrunt_dir", []) => self.absolute(&dir),
            ("get_original_terragrunt_dir", []) => {
                self.asked_for_unit += 1;
                self.absolute(&unit)
            }
            ("get_repo_root", []) => self.absolute(&repository()?),
            ("get_path_from_repo_root", []) => way(&repository()?, &dir),
            ("get_path_to_repo_root", []) => way(&dir, &repository()?),
            ("get_parent_terragrunt_dir", label) => {
                let included = self.included_dir(frame, label, at)?;
                self.absolute(&included)
            }
            ("path_relative_to_include", label) => way(&self.included_dir(frame, label, at)?, &dir),
            ("path_relative_from_include", label) => {
                way(&dir, &self.included_dir(frame, label, at)?)
            }
            ("find_in_parent_folders", _) => self.find_in_parents(&dir, &arguments, at)?,
            ("abspath", [path]) if !path.start().starts_with('/') => {
                self.asked_for_unit += 1;
                match path.as_text() {
                    Some(text) => self.absolute(&normalize(&unit.join(text))),
                    None => Term::deferred(
                        Kind::Call(name.to_owned()),
                        vec![self.located(path, &unit, at)?],
                    ),
                }
            }
            ("read_terragrunt_config", [path, default @ ..]) => {
                let mut path = normalize(&dir.join(self.decide_text(path, at)?));
                if path.is_dir() {
                    path.push(UNIT_FILE);
                }
                match default.first() {
                    Some(default) if !path.exists() => default.clone(),
                    _ => self.read_config(&path, &unit, at)?,
                }
            }
            ("read_tfvars_file", [path]) => {
                let is_json = path.as_text().is_some_and(|it| it.ends_with("json"));
                let text = Term::call("file", [self.located(path, &dir, at)?]);
                match is_json {
                    true => text,
                    false => Term::call("jsonencode", [Term::call("tfvarsdecode", [text])]),
                }
            }
            ("get_env", [variable, default @ ..]) => {
                environment(variable, default.first(), scope, at)
            }
            ("run_cmd" | "sops_decrypt_file", _) if scope.is_in_try => {
                return Err(Problem::new(
                    at,
                    "a command that fails stops a run, even inside `try`: write a `data \"command\"` that cannot fail",
                ));
            }
            ("run_cmd", _) => run_cmd(&arguments, &dir, at)?,
            ("sops_decrypt_file", [path]) => {
                let name = path
                    .as_text()
                    .map_or("secrets".to_owned(), |it| short_name(Path::new(&it)));
                let words = [
                    Term::string("sops"),
                    Term::string("--decrypt"),
                    self.located(path, &dir, at)?,
                ];
                command_term(&name, Term::list(words), None, true)
            }
            ("get_aws_account_id", []) => identity("Account"),
            ("get_aws_caller_identity_arn", []) => identity("Arn"),
            ("get_aws_caller_identity_user_id", []) => identity("UserId"),
            ("get_terraform_command", []) => {
                self.notes.insert(format!(
                    "{at}: `get_terraform_command()` is taken to be `apply`."
                ));
                Term::string("apply")
            }
            ("get_terraform_cli_args", []) => Term::list([]),
            ("get_terragrunt_source_cli_flag", []) => Term::string(""),
            ("get_default_retryable_errors", []) => Term::list([Term::string(TRANSIENT)]),
            ("mark_as_read", [path]) => path.clone(),
            (_, []) if name.starts_with("get_terraform_commands_that_need_") => {
                words("apply destroy import plan refresh")
            }
            (
                "get_platform"
                | "get_working_dir"
                | "get_aws_account_alias"
                | "constraint_check"
                | "env",
                _,
            ) => {
                return Err(Problem::new(
                    at,
                    format!("a stack file has nothing like `{name}`"),
                ));
            }
            _ => Term::function(name, arguments, at),
        })
    }

    /// The folder of the included file that the path functions speak of.
    fn included_dir(
        &mut self,
        frame: FrameId,
        label: &[Term],
        at: &Span,
    ) -> Result<PathBuf, Problem> {
        let label = label.first().and_then(Term::as_text);
        let chosen = match &self.includes(frame)?[..] {
            _ if self.frames[frame].included_by.is_some() => frame,
            [] => return Ok(self.frames[frame].dir.clone()),
            [only] => only.frame,
            all => {
                let found = all.iter().rfind(|it| Some(&it.label) == label.as_ref());
                found
                    .ok_or_else(|| Problem::new(at, "this needs the label of an include"))?
                    .frame
            }
        };
        Ok(self.frames[chosen].file.source.dir().to_owned())
    }

    fn find_in_parents(
        &mut self,
        dir: &Path,
        arguments: &[Term],
        at: &Span,
    ) -> Result<Term, Problem> {
        let name = arguments
            .first()
            .map(|it| self.decide_text(it, at))
            .transpose()?;
        let name = name
            .filter(|it| !it.is_empty())
            .unwrap_or(UNIT_FILE.to_owned());
        let mut candidates = dir
            .ancestors()
            .skip(1)
            .map(|it| normalize(&it.join(name.trim_start_matches('/'))));
        Ok(
            match (candidates.find(|it| it.exists()), arguments.get(1)) {
                (Some(found), _) => self.absolute(&found),
                (None, Some(fallback)) => fallback.clone(),
                (None, None) => Term::mistake(at, format!("no folder above has {name}")),
            },
        )
    }

    fn read_config(&mut self, path: &Path, unit: &Path, at: &Span) -> Result<Term, Problem> {
        if let Some(known) = self.read_configs.get(path) {
            return Ok(known.clone());
        }
        let frame = self.open(path, path.parent().unwrap_or(path), unit, at)?;
        let (asked_before, itself) = (
            self.asked_for_unit,
            Term::unsupported(at, "this file reads itself"),
        );
        self.read_configs.insert(path.to_owned(), itself);
        let term = self.config_term(frame).unwrap_or_else(Term::from);
        self.read_configs.remove(path);
        if self.asked_for_unit == asked_before {
            self.read_configs.insert(path.to_owned(), term.clone());
        }
        Ok(term)
    }
}

/// The relative path between two folders, with no `./`.
fn way(from: &Path, to: &Path) -> Term {
    let shared = from.iter().zip(to).take_while(|(a, b)| a == b).count();
    let up = from.iter().skip(shared).map(|_| OsStr::new(".."));
    let path = PathBuf::from_iter(up.chain(to.iter().skip(shared)));
    Term::string(path.to_str().filter(|it| !it.is_empty()).unwrap_or("."))
}

/// `get_env`: a variable, unless each run would then need a value that Terragrunt could do without.
fn environment(variable: &Term, default: Option<&Term>, scope: &Scope, at: &Span) -> Term {
    let name = variable.as_text();
    let is_secret = |name: &String| {
        let name = name.to_uppercase();
        SECRET_PARTS.iter().any(|it| name.contains(*it))
            || name.split('_').any(|it| SECRET_WORDS.contains(&it))
    };
    let is_sensitive = name.as_ref().is_none_or(is_secret);
    let plain = |it: &Term| it.as_text().map_or(it.clone(), Term::string);
    let call = Term::deferred(
        Kind::Call("env".to_owned()),
        [variable].into_iter().chain(default).map(plain).collect(),
    );
    match name.filter(|_| default.map_or(!scope.is_optional, Term::is_constant)) {
        Some(name) => {
            let kind = Kind::Variable {
                name: name.strip_prefix("TF_VAR_").unwrap_or(&name).to_lowercase(),
                is_sensitive,
                private_file: None,
                span: Aside(at.clone()),
            };
            Term::new(kind, vec![call])
        }
        None if is_sensitive => Term::deferred(Kind::Call("sensitive".to_owned()), vec![call]),
        None => call,
    }
}

fn run_cmd(arguments: &[Term], dir: &Path, at: &Span) -> Result<Term, Problem> {
    let flags = Vec::from_iter(
        arguments
            .iter()
            .map_while(|it| it.as_text().filter(|it| it.starts_with("--terragrunt-"))),
    );
    let words = &arguments[flags.len()..];
    let command = Term::list(words.to_vec());
    if command.contains(|it| matches!(it, Kind::Raw(_))) {
        return Err(Problem::new(
            at,
            "a command cannot run for each element of a collection that only a run knows",
        ));
    }
    let program = words
        .first()
        .and_then(Term::as_text)
        .unwrap_or("command".to_owned());
    // Terragrunt prints what any other command gives.
    let is_quiet = flags.iter().any(|it| it == "--terragrunt-quiet");
    Ok(command_term(
        &short_name(Path::new(&program)),
        command,
        Some(dir),
        is_quiet,
    ))
}

fn command_term(name: &str, words: Term, dir: Option<&Path>, is_sensitive: bool) -> Term {
    let kind = Kind::Command {
        name: name.to_owned(),
        dir: dir.map(Path::to_owned),
        is_sensitive,
    };
    Term::deferred(kind, vec![words])
}
