//! Holds the values that a stage gives against the variables that its module or jobspec declares.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::eval::{Constraint, Misfit, Value, View};
use crate::stack::address::BlockAddress;
use crate::stack::config::{Entries, Setting, StageConfig};
use crate::stack::disk::paths;
use crate::stack::model::context::Context;
use crate::stack::variables::file::{self, Entry};
use crate::syntax::{Diagnostic, Diagnostics, SourceFile, Span};
use crate::terraform::{Outline, RootVariable};

/// Each var file is read once.
#[derive(Default)]
pub struct VarFiles(HashMap<PathBuf, Option<Rc<[Entry]>>>);

impl VarFiles {
    pub fn read(&mut self, root: &Path, path: &Path) -> Option<Rc<[Entry]>> {
        let read = || {
            let source = SourceFile::read(path, paths::shown(root, path)).ok()?;
            Some(file::parse(source).ok()?.into())
        };
        self.0.entry(path.to_owned()).or_insert_with(read).clone()
    }
}

/// One instance, as the checks that only `stack validate` makes see it.
pub struct Subject<'a> {
    pub context: &'a Context,
    pub config: &'a StageConfig,
    /// Those of its `inputs` that can be evaluated, if a mistake in another has made them unknown.
    pub intact_inputs: Option<Value>,
    /// It reads an output whose type is known.
    pub is_typed: bool,
    /// The stage waits for one that may write its files.
    pub files_may_appear: bool,
}

pub struct GivenValue {
    pub value: Value,
    pub span: Span,
    /// Its place in a var file, if that is where it comes from.
    pub place: Option<String>,
}

pub struct Given {
    pub block: BlockAddress,
    pub values: BTreeMap<String, GivenValue>,
    /// Neither `inputs` nor `var_files` can set anything else.
    pub is_all: bool,
}

impl Given {
    pub fn of(
        subject: &Subject<'_>,
        inputs: &Entries,
        var_files: &Setting<Vec<PathBuf>>,
        files: &mut VarFiles,
    ) -> Self {
        let root = subject.context.stack().root();
        let may_change = |paths: &&Vec<PathBuf>| subject.files_may_appear && !paths.is_empty();
        let listed = var_files.known().filter(|paths| !may_change(paths));
        let read: Option<Vec<_>> = (listed.filter(|_| inputs.value.is_known()))
            .and_then(|paths| paths.iter().map(|path| files.read(root, path)).collect());
        let mut values = BTreeMap::new();
        for entry in read.iter().flatten().flat_map(|entries| entries.iter()) {
            let given = GivenValue {
                // A var file's text is never shown.
                value: entry.value.clone().sensitive(),
                span: var_files.span().clone(),
                place: Some(entry.place.clone()),
            };
            values.insert(entry.name.clone(), given);
        }
        let all = subject.intact_inputs.as_ref().unwrap_or(&inputs.value);
        if let View::Mapping(entries) = all.expose() {
            for (name, value) in entries {
                let given = GivenValue {
                    value: value.clone().sensitive_if(all.is_sensitive()),
                    span: inputs.span_of(name).clone(),
                    place: None,
                };
                values.insert(name.clone(), given);
            }
        }
        Self {
            block: subject.config.address.block(),
            values,
            is_all: read.is_some(),
        }
    }

    /// `owner` is what declares `variable`: "module" or "jobspec".
    pub fn misfit(
        &self,
        variable: &RootVariable,
        constraint: &Constraint,
        owner: &str,
    ) -> Option<Diagnostic> {
        let given = self.values.get(&variable.name)?;
        let misfit = constraint.misfit(&given.value)?;
        let (Misfit::Always(why) | Misfit::UnlessEmpty(why)) = &misfit;
        let why = match given.value.has_sensitive() || variable.sensitive {
            true => format!("it must be of type {constraint}"),
            false => why.clone(),
        };
        let mut detail = format!("The {owner} declares it at {}.", variable.span);
        let mut problem = self.invalid(&variable.name, &why);
        if let Misfit::UnlessEmpty(_) = misfit {
            detail += "\nIt fits only as long as the collection is empty.";
            problem = problem.into_warning();
        }
        Some(given.locate(problem, detail, variable.sensitive))
    }

    /// What the `validation` blocks refuse. `is_set_elsewhere` says whether the tool may find a
    /// value for a variable by itself.
    pub fn refused(
        &self,
        outline: &Outline,
        variables: &[RootVariable],
        is_set_elsewhere: &dyn Fn(&str) -> bool,
    ) -> Diagnostics {
        let known = self.values.iter().filter(|(_, it)| it.value.is_known());
        let known = BTreeMap::from_iter(known.map(|(name, it)| (name.as_str(), &it.value)));
        if known.is_empty() {
            return Diagnostics::new();
        }
        let has_default =
            |name: &str| self.is_all && !self.values.contains_key(name) && !is_set_elsewhere(name);
        let refusals = outline.refusals(&known, &has_default).into_iter();
        let problems = refusals.filter_map(|refusal| {
            let (name, condition) = (&refusal.variable, &refusal.condition);
            let given = self.values.get(name)?;
            let why = refusal.message.as_deref();
            let mut problem = self.invalid(name, why.unwrap_or("it fails a validation"));
            let mut detail = Vec::new();
            let is_secret = refusal.is_secret
                || (variables.iter()).any(|it| it.name == *name && (it.sensitive || it.ephemeral));
            if !refusal.is_sure {
                detail.push("That is so while the other variables have their defaults.".into());
                problem = problem.into_warning();
            }
            // The lines around the condition may show a secret default.
            if is_secret {
                detail.push(format!("The condition at {condition} is false."));
            }
            let problem = given.locate(problem, detail.join("\n"), is_secret);
            Some(match is_secret {
                true => problem,
                false => problem.at(condition, "this condition is false"),
            })
        });
        problems.collect()
    }

    fn invalid(&self, name: &str, why: &str) -> Diagnostic {
        Diagnostic::error(format!(
            "invalid input `{name}` for `{}`: {why}",
            self.block
        ))
    }
}

impl GivenValue {
    /// Points at the value, unless its line may spell out a secret that the stack does not know as one.
    fn locate(&self, problem: Diagnostic, detail: String, is_secret: bool) -> Diagnostic {
        let starts_a_literal = |c: char| matches!(c, '"' | '<' | '0'..='9');
        let would_show =
            is_secret && !self.value.is_sensitive() && self.span.text().contains(starts_a_literal);
        let place = (self.place.clone()).or_else(|| would_show.then(|| self.span.to_string()));
        let detail = match place {
            Some(place) => format!("The value is at {place}.\n{detail}"),
            None => detail,
        };
        let problem = problem.with_detail(detail.trim_end());
        match would_show {
            true => problem,
            false => problem.at(&self.span, ""),
        }
    }
}
