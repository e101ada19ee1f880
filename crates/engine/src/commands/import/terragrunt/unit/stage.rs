//! A unit, in the words of a stack file.

use std::path::{Path, PathBuf};

use stack_hcl_parse::syntax::Span;

use super::backend::{self, Backend};
use super::source::Source;
use super::{copied, engine, files, settings};
use crate::commands::import::terragrunt::config::{Block, Reader, unit_folder};
use crate::commands::import::terragrunt::term::{Kind, Problem, Term};

pub struct Unit {
    pub dir: PathBuf,
    /// Its `terraform` block, with no backend and no `depends_on`.
    pub stage: Block,
    /// `None` if it is up to a module that is not here to read.
    pub backend: Option<Backend>,
    pub dependencies: Vec<PathBuf>,
    /// What its stage lacks.
    pub problems: Vec<Problem>,
}

impl Unit {
    /// Fails where a stage could act on another module or another state than Terragrunt did.
    /// `None` if the folder has nothing to run.
    pub fn read(reader: &mut Reader, dir: &Path) -> Result<Option<Self>, Problem> {
        let config = reader.unit(dir)?;
        let Some(source) = Source::of(reader, &config, dir)? else {
            return Ok(None);
        };
        let mut stage = Block::new("terraform", None, &config.span);
        let mut problems = Vec::new();
        stage.set("source", source.term.clone());
        stage.set(
            "engine",
            Term::string(engine::of(reader, &config, dir, &source)?),
        );
        let copied = copied::files(reader, &config, dir, &source, &mut problems);
        let generated = files::generated(reader, &config, (dir, &source), copied, &mut problems)?;
        let backend = backend::of(reader, &config, dir, &source, &generated, &mut problems)?;
        stage.blocks.clone_from(&generated.blocks);
        let inputs = inputs(&config, &mut problems);
        let var_files = files::beside(
            reader,
            dir,
            &source,
            &generated,
            &inputs,
            &mut stage,
            &mut problems,
        );
        settings::add(
            reader,
            &config,
            (dir, &source),
            var_files,
            &mut stage,
            &mut problems,
        );
        problems.extend(backend::lost_workspace(
            reader,
            backend.as_ref(),
            &stage,
            dir,
            &source,
        ));
        stage.set("inputs", inputs);
        let dependencies = dependencies(reader, &config, dir).unwrap_or_else(|problem| {
            problems.push(problem);
            Vec::new()
        });
        Ok(Some(Self {
            dir: dir.to_owned(),
            stage,
            backend,
            dependencies,
            problems,
        }))
    }

    /// Leaves out each input, argument and block that holds a problem, and lists it.
    pub fn drop_what_failed(&mut self) {
        let problems = &mut self.problems;
        if let Some(inputs) = self.stage.find("inputs") {
            let sound = without_failures(&inputs.term, problems);
            self.stage.set("inputs", sound);
        }
        let mut is_sound = |what: String, problem: Option<&Problem>| {
            problems.extend(problem.map(|it| left_out(&what, it)));
            problem.is_none()
        };
        (self.stage.arguments).retain(|it| is_sound(format!("`{}`", it.name), it.term.problem()));
        self.stage.blocks.retain(|it| {
            is_sound(
                format!(
                    "`{} {:?}`",
                    it.kind,
                    it.label.as_deref().unwrap_or_default()
                ),
                it.problem(),
            )
        });
    }
}

/// Where `skip` or `exclude` keeps Terragrunt from applying the unit.
pub fn is_excluded(reader: &mut Reader, dir: &Path) -> Result<Option<Span>, Problem> {
    let config = reader.unit(dir)?;
    // A `skip` is not inherited.
    let skip = config.find("skip").filter(|it| it.span.file().dir() == dir);
    if let Some(skip) = skip
        && reader.flag_of(&config, "skip")? == Some(true)
    {
        return Ok(Some(skip.span.clone()));
    }
    for block in config.all("exclude") {
        let actions = reader.texts_of(block, "actions")?;
        let stops_apply = actions
            .iter()
            .any(|it| matches!(&**it, "all" | "all_except_output" | "apply"));
        if stops_apply && reader.flag_of(block, "if")? == Some(true) {
            return Ok(Some(block.span.clone()));
        }
    }
    Ok(None)
}

fn inputs(config: &Block, problems: &mut Vec<Problem>) -> Term {
    let inputs = config
        .get("inputs")
        .cloned()
        .unwrap_or_else(|| Term::object([]));
    without_failures(&inputs, problems)
}

fn without_failures(inputs: &Term, problems: &mut Vec<Problem>) -> Term {
    let Some(problem) = inputs.problem() else {
        return inputs.clone();
    };
    match (inputs.kind(), inputs.parts(), inputs.entries()) {
        (Kind::Named(name, file), [inner], _) => {
            without_failures(inner, problems).named(name, &file.0)
        }
        (_, layers, _) if inputs.is_call("merge") => {
            let mut sound: Vec<Term> = Vec::new();
            for layer in layers {
                // What it would have replaced must not show through.
                let fails = |key: &str, _: &Term| {
                    layer.select(key).is_some_and(|it| it.problem().is_some())
                };
                sound = sound.iter().map(|it| it.without(&fails)).collect();
                sound.push(without_failures(layer, problems));
            }
            Term::merged(sound)
        }
        (.., Some(entries)) => {
            let failed = entries
                .iter()
                .filter_map(|(key, it)| Some((key, it.problem()?)));
            problems.extend(failed.map(|(key, it)| left_out(&format!("the input `{key}`"), it)));
            inputs.without(&|_, it| it.problem().is_some())
        }
        _ => {
            problems.push(left_out("a set of inputs", problem));
            Term::object([])
        }
    }
}

fn left_out(what: &str, problem: &Problem) -> Problem {
    Problem::new(
        &problem.span,
        format!("{what} is left out: {}", problem.message),
    )
}

fn dependencies(reader: &mut Reader, config: &Block, dir: &Path) -> Result<Vec<PathBuf>, Problem> {
    let mut paths: Vec<String> = Vec::new();
    for block in config.all("dependency") {
        if reader.flag_of(block, "enabled")? != Some(false) {
            paths.extend(reader.text_of(block, "config_path")?);
        }
    }
    for block in config.all("dependencies") {
        paths.extend(reader.texts_of(block, "paths")?);
    }
    Ok(paths.iter().map(|path| unit_folder(dir, path)).collect())
}
