//! Finds the units below a folder, and connects each to those that it reads.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::config::{Block, Reader, UNIT_FILE};
use super::term::{Kind, Problem, Term};
use super::unit::{Unit, is_excluded};

/// Files that stand for units too, and what to do about them.
const OTHER_FORMS: [(&str, &str); 2] = [
    ("terragrunt.hcl.json", "a unit in JSON is not read"),
    (
        "terragrunt.stack.hcl",
        "its units are not read: run `terragrunt stack generate`, and import again",
    ),
];
const GENERATED_UNITS: &str = ".terragrunt-stack";

#[derive(Default)]
pub(super) struct Units {
    /// Each after those that it depends on.
    pub stages: Vec<Unit>,
    /// The `data "terraform_state"` for each unit that is read but has no stage.
    pub states: BTreeMap<PathBuf, Block>,
    /// Why a unit has no stage.
    pub failed: Vec<(PathBuf, Problem)>,
    /// The folders of the units that Terragrunt does not apply.
    pub excluded: Vec<PathBuf>,
}

impl Units {
    pub fn read(reader: &mut Reader, root: &Path) -> Self {
        let mut all = Self::default();
        let dirs = all.find(reader, root);
        let included = BTreeSet::from_iter(dirs.iter().flat_map(|it| reader.included_files(it)));
        for dir in dirs
            .into_iter()
            .filter(|it| !included.contains(&it.join(UNIT_FILE)))
        {
            match is_excluded(reader, &dir) {
                Ok(Some(at)) => {
                    let name = reader.name_of(&dir);
                    reader.notes.insert(format!(
                        "{name} has no stage, as Terragrunt does not apply it ({at})."
                    ));
                    all.excluded.push(dir);
                }
                Ok(None) => match Unit::read(reader, &dir) {
                    Ok(unit) => all.stages.extend(unit),
                    Err(problem) => all.failed.push((dir, problem)),
                },
                Err(problem) => all.failed.push((dir, problem)),
            }
        }
        while !all.connect(reader) {}
        all.order();
        let has_block = |dir: &PathBuf| {
            all.states.contains_key(dir) || all.stages.iter().any(|it| it.dir == *dir)
        };
        for dir in all
            .stages
            .iter()
            .flat_map(|it| &it.dependencies)
            .filter(|it| !has_block(it))
        {
            let name = reader.name_of(dir);
            reader
                .notes
                .insert(format!("Nothing waits for {name} now, as it has no stage."));
        }
        all
    }

    fn find(&mut self, reader: &Reader, root: &Path) -> Vec<PathBuf> {
        let entries = WalkDir::new(root)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(|it| {
                let name = it.file_name().to_string_lossy();
                it.depth() == 0
                    || name == GENERATED_UNITS
                    || !name.starts_with('.') && name != "node_modules"
            });
        let mut dirs = Vec::new();
        for entry in entries {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    let path = error.path().unwrap_or(root);
                    let problem = Problem::new(&reader.start_of(path), "the folder cannot be read");
                    self.failed.push((path.to_owned(), problem));
                    continue;
                }
            };
            let dir = entry.path().parent().unwrap_or(root).to_owned();
            match OTHER_FORMS.iter().find(|it| entry.file_name() == it.0) {
                Some(_) if dir.join(GENERATED_UNITS).exists() => {}
                Some((_, why)) => self
                    .failed
                    .push((dir, Problem::new(&reader.start_of(entry.path()), *why))),
                None => dirs.extend((entry.file_name() == UNIT_FILE).then_some(dir)),
            }
        }
        dirs
    }

    /// Finds a state for each unit that is read but has no stage. What reads one that has neither is left out.
    /// False if that has cost a unit its stage, which others may read.
    fn connect(&mut self, reader: &mut Reader) -> bool {
        let count = self.stages.len();
        let mut known: BTreeMap<_, Result<(), String>> =
            BTreeMap::from_iter(self.stages.iter().map(|it| (it.dir.clone(), Ok(()))));
        let mut stages = std::mem::take(&mut self.stages);
        stages.retain_mut(|unit| {
            let mut link = |term: &Term| {
                if !term.contains(|it| matches!(it, Kind::Outputs(..))) {
                    return term.clone();
                }
                term.rewritten(&mut |it| {
                    let Kind::Outputs(dir, at) = it.kind() else {
                        return it.is_constant().then(|| it.clone());
                    };
                    let found = known.entry(dir.clone()).or_insert_with(|| {
                        self.states.insert(dir.clone(), state(reader, dir)?);
                        Ok(())
                    });
                    let why: String = found.clone().err()?;
                    Some(Term::unsupported(
                        &at.0,
                        format!("the state of {} is not known: {why}", reader.name_of(dir)),
                    ))
                })
            };
            unit.stage = unit.stage.rewritten(&mut link);
            let backend = unit.backend.as_mut().and_then(|it| it.given.as_mut());
            let backend = backend.map(|it| {
                *it = it.rewritten(&mut link);
                &*it
            });
            let source = unit.stage.get("source").and_then(Term::problem);
            let fatal = source.or(backend.and_then(Block::problem)).cloned();
            unit.drop_what_failed();
            fatal
                .map(|it| self.failed.push((unit.dir.clone(), it)))
                .is_none()
        });
        self.stages = stages;
        self.stages.len() == count
    }

    /// Keeps the order of the folders where dependencies allow it.
    fn order(&mut self) {
        let mut waiting = std::mem::take(&mut self.stages);
        let mut unplaced = BTreeSet::from_iter(waiting.iter().map(|it| it.dir.clone()));
        while !waiting.is_empty() {
            let is_ready = |unit: &Unit| !unit.dependencies.iter().any(|it| unplaced.contains(it));
            let next = waiting.remove(waiting.iter().position(is_ready).unwrap_or(0));
            unplaced.remove(&next.dir);
            self.stages.push(next);
        }
    }
}

fn state(reader: &mut Reader, dir: &Path) -> Result<Block, String> {
    let unit = Unit::read(reader, dir).map_err(|it| it.message)?;
    let unit = unit.ok_or("it has no module")?;
    let backend = unit
        .backend
        .ok_or("only its module says where it is")?
        .whole;
    let nested = backend
        .blocks
        .iter()
        .map(|it| (it.kind.clone(), it.to_term()));
    let config = Term::merged([backend.to_term(), Term::object(nested)]);
    let config = config.rewritten(&mut |it| {
        matches!(it.kind(), Kind::Path(_)).then(|| Term::call("abspath", [it.clone()]))
    });
    if config.contains(|it| matches!(it, Kind::Outputs(..))) {
        return Err("its backend reads another unit".to_owned());
    }
    let kind = Term::string(backend.label.unwrap_or_default());
    let inherited = ["engine", "env"].map(|name| Some((name, unit.stage.get(name)?.clone())));
    let is_plain = |(_, it): &(&str, Term)| {
        it.problem().is_none() && !it.contains(|it| matches!(it, Kind::Outputs(..)))
    };
    let entries = [("backend", kind), ("config", config)].into_iter();
    let entries = entries.chain(inherited.into_iter().flatten().filter(is_plain));
    Ok(Block::new("data", Some("terraform_state"), &backend.span).with(entries))
}
