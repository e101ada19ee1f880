//! The text of the stack file, and the list of what is not in it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use stack_hcl_parse::eval::{Type, quote};
use stack_hcl_parse::stack::{STACK_FILE, StageAddress, StageKind};
use stack_hcl_parse::syntax::Diagnostic;

use super::declarations::{Declarations, User};
use super::{names, sharing};
use crate::commands::authoring::identifiers::Taken;
use crate::commands::import::result::{Import, ImportedFile, ImportedStage, LeftOver, Request};
use crate::commands::import::terragrunt::config::{Block, Guard, Reader};
use crate::commands::import::terragrunt::term::{Kind, Problem, Term};
use crate::commands::import::terragrunt::unit::Unit;
use crate::commands::import::terragrunt::units::Units;
use crate::commands::import::writer::{self, Body};

struct Writer<'a> {
    declarations: Declarations<'a>,
    base: &'a Path,
    file: Body,
    left_over: Vec<LeftOver>,
}

pub fn stack_file(
    request: &Request,
    reader: &Reader,
    mut units: Units,
) -> Result<Import, Diagnostic> {
    let stage_names = names::of_folders(units.stages.iter().map(|it| &it.dir));
    let state_names = names::of_folders(units.states.keys());
    let names = Vec::from_iter(
        units
            .stages
            .iter()
            .filter_map(|it| stage_names.get(&it.dir).cloned()),
    );
    let stages = Vec::from_iter(units.stages.iter().zip(&names).map(|(unit, name)| {
        ImportedStage {
            address: StageAddress::new(StageKind::Terraform, name, None),
            origin: reader.name_of(&unit.dir),
            releases: None,
            place: unit
                .backend
                .as_ref()
                .map(|it| it.place(reader))
                .unwrap_or_default(),
        }
    }));

    let start = reader.start_of(request.file);
    let engine = sharing::engine(&mut units.stages);
    let mut shared = Vec::from_iter(sharing::backend(&mut units.stages, &names, request.root));
    shared.extend(sharing::providers(&mut units.stages));
    let defaults = Block::new("defaults", Some("terraform"), &start)
        .with([("loose_inputs", Term::bool(true))]);
    shared.push(sharing::defaults(&mut units.stages, defaults));
    for state in units
        .states
        .values_mut()
        .filter(|it| it.get("engine") == engine.as_ref())
    {
        state.take("engine");
    }

    let mut users: Vec<User> = vec![(None, reader.guards.iter().map(|it| &it.condition).collect())];
    users.extend(
        shared
            .iter()
            .chain(units.states.values())
            .map(|it| (None, it.terms())),
    );
    users.extend(
        units
            .stages
            .iter()
            .map(|it| (Some(&*it.dir), it.stage.terms())),
    );
    let stage_outputs = stage_names
        .iter()
        .map(|(dir, it)| (dir.clone(), format!("terraform.{it}.outputs")));
    let state_outputs = state_names
        .iter()
        .map(|(dir, it)| (dir.clone(), format!("data.terraform_state.{it}.outputs")));
    let outputs = stage_outputs.chain(state_outputs).collect();
    let mut writer = Writer {
        declarations: Declarations::new(&users, (request.base, &reader.top), outputs),
        base: request.base,
        file: Body::default(),
        left_over: Vec::new(),
    };

    writer.header(request.file, engine.as_ref());
    writer.variables();
    writer.guards(&reader.guards);
    writer.locals();
    for block in &shared {
        writer.block(block, None);
    }
    writer.commands();
    for (dir, state) in &units.states {
        writer.block(state, state_names.get(dir));
    }
    for (unit, stage) in units.stages.iter().zip(&stages) {
        writer.stage(unit, stage, &stage_names);
    }
    for (dir, problem) in &units.failed {
        let message = format!("{} has no stage: {}", reader.name_of(dir), problem.message);
        let left = writer.left_over(&Problem::new(&problem.span, message), None);
        writer.file.mark_missing(&left);
    }
    for dir in &units.excluded {
        writer.file.comment(&format!(
            "{} has no stage, as Terragrunt does not apply it.",
            reader.name_of(dir)
        ));
    }
    let (path, text) = (request.file.to_owned(), writer.file.file()?);
    Ok(Import {
        files: vec![ImportedFile { path, text }],
        environments: Vec::new(),
        stages,
        left_over: writer.left_over,
        notes: reader.notes.iter().cloned().collect(),
    })
}

impl Writer<'_> {
    fn text(&self, term: &Term, depth: usize) -> String {
        self.declarations.spelt(term).hcl(depth)
    }

    fn left_over(&mut self, problem: &Problem, stage: Option<&StageAddress>) -> LeftOver {
        let left = LeftOver {
            file: problem.span.file().name().to_owned(),
            line: problem.span.line(),
            message: problem.message.clone(),
            stages: stage.into_iter().cloned().collect(),
        };
        self.left_over.push(left.clone());
        left
    }

    fn header(&mut self, file: &Path, engine: Option<&Term>) {
        // Two stacks in one folder need two names, should they share a ledger.
        let own = file.file_stem().filter(|_| !file.ends_with(STACK_FILE));
        let words = self.base.file_name().into_iter().chain(own);
        let name = Vec::from_iter(words.map(OsStr::to_string_lossy)).join("_");
        let mut body = Body::default();
        body.attribute("name", quote(&Taken::default().take(&name)));
        if let Some(engine) = engine {
            body.attribute("engine", engine.hcl(1));
        }
        self.file.block("stack", &[], &body);
    }

    fn variables(&mut self) {
        for (name, term) in self.declarations.declared.clone() {
            let Kind::Variable {
                is_sensitive,
                private_file,
                span,
                ..
            } = term.kind()
            else {
                continue;
            };
            if private_file.is_some() {
                let message = format!(
                    "git ignores this file, so the value is not copied: give `var.{name}` with STACK_VAR_{name} or --var-file"
                );
                let left = self.left_over(&Problem::new(&span.0, message), None);
                self.file.mark_missing(&left);
            }
            let mut body = Body::default();
            for default in term.parts() {
                // Or `--var` would give it a string.
                if let ty @ (Type::Bool | Type::Number) = default.value().ty() {
                    body.attribute("type", ty.to_string());
                }
                body.attribute("default", self.text(default, 1));
            }
            if *is_sensitive {
                body.attribute("sensitive", "true");
            }
            self.file.block("variable", &[&name], &body);
        }
    }

    fn guards(&mut self, guards: &[Guard]) {
        if guards.is_empty() {
            return;
        }
        let mut body = Body::default();
        body.attribute("default", "true");
        for Guard { condition, span } in guards {
            let mut check = Body::default();
            check.attribute("condition", self.text(condition, 2));
            check.attribute(
                "error_message",
                quote(&format!("{span} was imported for another value.")),
            );
            body.block("validation", &[], &check);
        }
        self.file.comment("These values chose files, modules or units. For others, import into another file with -f.");
        self.file.block("variable", &["as_imported"], &body);
    }

    fn locals(&mut self) {
        let mut body = Body::default();
        for (name, term) in &self.declarations.declared {
            if let (Kind::Named(..), [inner]) = (term.kind(), term.parts()) {
                body.attribute(name, self.text(inner, 1));
            }
        }
        if !body.is_empty() {
            self.file.block("locals", &[], &body);
        }
    }

    fn commands(&mut self) {
        for (name, term) in &self.declarations.declared {
            let (
                Kind::Command {
                    dir, is_sensitive, ..
                },
                [words],
            ) = (term.kind(), term.parts())
            else {
                continue;
            };
            let mut body = Body::default();
            body.attribute("command", self.text(words, 1));
            if let Some(dir) = dir {
                body.attribute("dir", quote(&writer::path(dir, self.base)));
            }
            if !is_sensitive {
                body.attribute("sensitive", "false");
            }
            self.file.block("data", &["command", name], &body);
        }
    }

    fn block(&mut self, block: &Block, name: Option<&String>) {
        let mut body = Body::default();
        self.fill(&mut body, block, 1);
        if block.find("loose_inputs").is_some() {
            self.file
                .comment("With loose_inputs, a module gets its inputs as it did from Terragrunt.");
        }
        let labels = Vec::from_iter(block.label.iter().chain(name).map(String::as_str));
        self.file.block(&block.kind, &labels, &body);
    }

    fn fill(&self, body: &mut Body, block: &Block, depth: usize) {
        for argument in &block.arguments {
            let text = self.text(&argument.term, depth);
            if argument.name != "inputs" || text != "{}" {
                body.attribute(&argument.name, text);
            }
        }
        for nested in &block.blocks {
            let mut inner = Body::default();
            self.fill(&mut inner, nested, depth + 1);
            body.block(
                &nested.kind,
                &Vec::from_iter(nested.label.as_deref()),
                &inner,
            );
        }
    }

    fn stage(&mut self, unit: &Unit, stage: &ImportedStage, names: &BTreeMap<PathBuf, String>) {
        let mut read = BTreeSet::from([unit.dir.clone()]);
        for term in unit.stage.terms() {
            term.walk(&mut |it| {
                if let Kind::Outputs(dir, _) = it.kind() {
                    read.insert(dir.clone());
                }
            });
        }
        let unread = unit
            .dependencies
            .iter()
            .filter(|it| read.insert((*it).clone()));
        let earlier = Vec::from_iter(
            unread.filter_map(|it| Some(Term::raw(format!("terraform.{}", names.get(it)?)))),
        );
        let mut block = unit.stage.clone();
        let inputs = block.take("inputs");
        let earlier = (!earlier.is_empty()).then(|| ("depends_on", Term::list(earlier)));
        let block = block.with(earlier.into_iter().chain(inputs.map(|it| ("inputs", it))));
        let mut body = Body::default();
        self.fill(&mut body, &block, 1);
        for problem in &unit.problems {
            let left = self.left_over(problem, Some(&stage.address));
            body.mark_missing(&left);
        }
        self.file.block("terraform", &[&stage.address.name], &body);
    }
}
