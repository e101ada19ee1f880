//! What `local`, `include`, `dependency`, `feature` and `values` stand for. Each is worked out when
//! it is first read, so the order in which Terragrunt evaluates a file does not matter.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use hcl::edit::structure::Attribute;
use stack_hcl_parse::eval::Value;
use stack_hcl_parse::syntax::Span;

use super::block::Block;
use super::reader::{FrameId, Include, Reader, Scope, Strategy, UNIT_FILE};
use crate::commands::import::terragrunt::term::{Aside, Kind, Problem, Term};
use crate::system::paths::normalize;

const VALUES_FILE: &str = "terragrunt.values.hcl";

impl Reader<'_> {
    /// What `root` and the first of `names` stand for, and how many names that took.
    pub(super) fn resolve(
        &mut self,
        frame: FrameId,
        root: &str,
        names: &[String],
        at: &Span,
    ) -> (Term, usize) {
        let found = match (root, names) {
            ("local", [name, ..]) => Ok((self.local(frame, name, at), 1)),
            ("local", []) => Ok((self.locals(frame), 0)),
            ("include", _) => self.exposed(frame, names, at),
            ("dependency", [name, ..]) => Ok((self.dependency(frame, name, at), 1)),
            ("feature", [name, ..]) => self.feature(frame, name, at).map(|it| (it, 1)),
            ("values", _) => self.values(frame, at).map(|it| (it, 0)),
            ("dependency" | "feature", []) => Err(Problem::new(
                at,
                format!("`{root}` can only be read by a name that is written out"),
            )),
            _ => Ok((Term::mistake(at, format!("there is no `{root}`")), 0)),
        };
        found.unwrap_or_else(|problem| (problem.into(), 0))
    }

    fn once(
        &mut self,
        frame: FrameId,
        name: String,
        at: &Span,
        work: impl FnOnce(&mut Self) -> Term,
    ) -> Term {
        match self.frames[frame].values.get(&name) {
            Some(Some(term)) => return term.clone(),
            Some(None) => return Term::unsupported(at, format!("`{name}` depends on itself")),
            None => drop(self.frames[frame].values.insert(name.clone(), None)),
        }
        let term = work(self);
        self.frames[frame].values.insert(name, Some(term.clone()));
        term
    }

    fn local(&mut self, frame: FrameId, name: &str, at: &Span) -> Term {
        self.once(frame, format!("local.{name}"), at, |this| {
            let file = Rc::clone(&this.frames[frame].file);
            let mut blocks = file.body.get_blocks("locals");
            let Some(found) = blocks.find_map(|it| it.body.get_attribute(name)) else {
                return Term::mistake(at, format!("there is no `local.{name}`"));
            };
            let term = this.evaluate(&found.value, &this.scope(frame));
            match file.is_private {
                true => withheld(name, &term, &Span::of(&file.source, found)),
                false => term.named(name, file.source.path()),
            }
        })
    }

    pub(super) fn locals(&mut self, frame: FrameId) -> Term {
        let file = Rc::clone(&self.frames[frame].file);
        let all = file
            .body
            .get_blocks("locals")
            .flat_map(|it| it.body.attributes());
        let entry = |it: &Attribute| {
            let name = it.key.as_str();
            (
                name.to_owned(),
                self.local(frame, name, &Span::of(&file.source, it)),
            )
        };
        Term::object(all.map(entry))
    }

    fn exposed(
        &mut self,
        frame: FrameId,
        names: &[String],
        at: &Span,
    ) -> Result<(Term, usize), Problem> {
        let includes = self.includes(frame)?;
        let (include, used) = match &includes[..] {
            [only] if only.label.is_empty() => (Some(only), 0),
            all => (all.iter().rfind(|it| Some(&it.label) == names.first()), 1),
        };
        Ok(match include {
            None if names.is_empty() => {
                return Err(Problem::new(at, "an include can only be read by its label"));
            }
            None => (Term::mistake(at, "there is no such include"), 0),
            // The rest of the file may need what these locals are read for.
            Some(it) if names.get(used).is_some_and(|name| name == "locals") => {
                match names.get(used + 1) {
                    Some(name) => (self.local(it.frame, name, at), used + 2),
                    None => (self.locals(it.frame), used + 1),
                }
            }
            Some(it) => (self.config_term(it.frame)?, used),
        })
    }

    pub(super) fn includes(&mut self, frame: FrameId) -> Result<Vec<Include>, Problem> {
        if let Some(known) = &self.frames[frame].includes {
            return known.clone();
        }
        // A path cannot depend on an include.
        self.frames[frame].includes = Some(Ok(Vec::new()));
        let (file, scope) = (Rc::clone(&self.frames[frame].file), self.scope(frame));
        let all = file.body.get_blocks("include").map(|it| {
            let block = self.block(it, &scope);
            self.include(frame, &block)
        });
        let all = Result::<Vec<_>, _>::from_iter(all);
        self.frames[frame].includes = Some(all.clone());
        all
    }

    fn include(&mut self, frame: FrameId, block: &Block) -> Result<Include, Problem> {
        let (dir, unit) = (
            self.frames[frame].dir.clone(),
            self.frames[frame].unit.clone(),
        );
        if self.frames[frame].included_by.is_some() {
            return Err(Problem::new(
                &block.span,
                "an included file cannot include another",
            ));
        }
        let path = normalize(&dir.join(self.text_of(block, "path")?.unwrap_or_default()));
        let included = self.open(&path, &dir, &unit, &block.span)?;
        self.frames[included].included_by = Some(frame);
        Ok(Include {
            label: block.label.clone().unwrap_or_default(),
            frame: included,
            strategy: match self.text_of(block, "merge_strategy")?.as_deref() {
                None | Some("shallow") => Strategy::Shallow,
                Some("deep") => Strategy::Deep,
                Some("no_merge") => Strategy::NoMerge,
                Some(_) => {
                    return Err(Problem::new(
                        &block.span,
                        "this merge strategy is not known",
                    ));
                }
            },
        })
    }

    /// The files that the unit in `dir` includes.
    pub fn included_files(&mut self, dir: &Path) -> Vec<PathBuf> {
        let includes = self.unit_frame(dir).and_then(|it| self.includes(it));
        let path = |it: &Include| self.frames[it.frame].file.source.path().to_owned();
        includes.iter().flatten().map(path).collect()
    }

    /// The block of that name, which the unit and all that it includes share.
    fn shared_block(
        &mut self,
        frame: FrameId,
        kind: &str,
        name: &str,
    ) -> Result<Option<Block>, Problem> {
        let unit = self.frames[frame].included_by.unwrap_or(frame);
        let includes = self.includes(unit)?.into_iter().rev();
        let includes = includes.filter(|it| it.strategy != Strategy::NoMerge || it.frame == frame);
        let mut found: Option<Block> = None;
        for (frame, strategy) in [(unit, Strategy::Deep)]
            .into_iter()
            .chain(includes.map(|it| (it.frame, it.strategy)))
        {
            if found.is_some() && strategy != Strategy::Deep {
                continue;
            }
            let file = Rc::clone(&self.frames[frame].file);
            if let Some(written) = file
                .body
                .get_blocks(kind)
                .find(|it| it.has_exact_labels(&[name]))
            {
                let mut block = self.block(written, &self.scope(frame));
                found
                    .into_iter()
                    .flat_map(|it| it.arguments)
                    .for_each(|it| block.put(it));
                found = Some(block);
            }
        }
        Ok(found)
    }

    pub(super) fn dependency(&mut self, frame: FrameId, name: &str, at: &Span) -> Term {
        self.once(frame, format!("dependency.{name}"), at, |this| {
            let term = this
                .shared_block(frame, "dependency", name)
                .and_then(|block| match block {
                    Some(block) => this.outputs(frame, &block),
                    None => Ok(Term::mistake(
                        at,
                        format!("there is no `dependency.{name}`"),
                    )),
                });
            term.unwrap_or_else(Term::from)
        })
    }

    fn outputs(&mut self, frame: FrameId, block: &Block) -> Result<Term, Problem> {
        let is_enabled = self.flag_of(block, "enabled")? != Some(false);
        let commands = self.texts_of(block, "mock_outputs_allowed_terraform_commands")?;
        let is_applied = commands.is_empty() || commands.iter().any(|it| it == "apply");
        let outputs = if is_enabled && self.flag_of(block, "skip_outputs")? != Some(true) {
            let path = self.text_of(block, "config_path")?.unwrap_or_default();
            let dir = unit_folder(&self.frames[frame].dir, &path);
            let strategy = block.get("mock_outputs_merge_strategy_with_state");
            let is_merged = strategy.is_some_and(|it| it.as_text().as_deref() != Some("no_merge"))
                || block
                    .get("mock_outputs_merge_with_state")
                    .and_then(Term::as_bool)
                    == Some(true);
            if is_merged && is_applied {
                let note = "A mock no longer stands in for an output that a state lacks. Where one did, use `try`.";
                self.notes.insert(note.to_owned());
            }
            Some(Term::new(
                Kind::Outputs(dir, Aside(block.span.clone())),
                Vec::new(),
            ))
        } else {
            // Terragrunt applies these, so they are no mocks.
            block
                .get("mock_outputs")
                .filter(|_| is_applied || !is_enabled)
                .cloned()
        };
        let path = block.get("config_path").cloned();
        let entries = [("outputs", outputs), ("config_path", path)].into_iter();
        Ok(Term::object(
            entries.filter_map(|(key, it)| Some((key.to_owned(), it?))),
        ))
    }

    /// A flag becomes a variable. `--var` gives it another default, as `--feature` would.
    fn feature(&mut self, frame: FrameId, name: &str, at: &Span) -> Result<Term, Problem> {
        let block = self.shared_block(frame, "feature", name)?;
        let Some(default) = block.as_ref().and_then(|it| it.get("default")) else {
            return Ok(Term::mistake(at, format!("there is no `feature.{name}`")));
        };
        let mut given = self.assignments.vars.iter().rev();
        let given = given.find_map(|it| it.strip_prefix(name)?.strip_prefix('='));
        let given = given.map(|text| Value::string(text).convert(&default.value().ty()));
        let given = given
            .transpose()
            .map_err(|_| Problem::new(at, "--var gives this flag another type"))?;
        let kind = Kind::Variable {
            name: name.to_owned(),
            is_sensitive: false,
            private_file: None,
            span: Aside(at.clone()),
        };
        let value = match given {
            Some(given) => Term::new(kind, vec![Term::known(given)]),
            None if default.is_constant() => {
                Term::new(kind, vec![Term::known(default.value().clone())])
            }
            // A variable's default cannot read other names.
            None => default.clone(),
        };
        Ok(Term::object([("value".to_owned(), value)]))
    }

    fn values(&mut self, frame: FrameId, at: &Span) -> Result<Term, Problem> {
        let file = self.parsed(&self.frames[frame].dir.join(VALUES_FILE), at)?;
        let scope = Scope::new(&file.source, Some(frame));
        let entry = |it: &Attribute| (it.key.as_str().to_owned(), self.evaluate(&it.value, &scope));
        Ok(Term::object(file.body.attributes().map(entry)))
    }
}

/// The folder of the unit that a dependency of the unit in `dir` names.
pub fn unit_folder(dir: &Path, path: &str) -> PathBuf {
    let mut folder = normalize(&dir.join(path));
    if folder.ends_with(UNIT_FILE) {
        folder.pop();
    }
    folder
}

/// Stands in for a value from a file that git ignores, which must not get into one that is committed.
pub(super) fn withheld(name: &str, term: &Term, at: &Span) -> Term {
    if matches!(term.kind(), Kind::Variable { .. } | Kind::Failed) {
        return term.clone();
    }
    let kind = Kind::Variable {
        name: name.to_owned(),
        is_sensitive: true,
        private_file: Some(at.file().path().to_owned()),
        span: Aside(at.clone()),
    };
    Term::new(kind, Vec::new())
}
