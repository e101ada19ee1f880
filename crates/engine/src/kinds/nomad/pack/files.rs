//! A pack's folder: its metadata, its variables, its templates and the packs that it depends on.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hcl::edit::structure::{Block, Body};
use stack_hcl_parse::eval::{Type, Value, View};
use stack_hcl_parse::syntax::{Diagnostic, Diagnostics, SourceFile, Span, parse_body};
use walkdir::WalkDir;

use super::variables::{self, Variable, constant};
use crate::system::paths::relative;

const METADATA: &str = "metadata.hcl";
/// Only a link or a `..` can nest packs this deep.
const DEEPEST: usize = 16;

pub(crate) struct Pack {
    pub dir: PathBuf,
    pub name: String,
    /// What `meta` reads.
    pub(super) metadata: Value,
    pub variables: Vec<Variable>,
    /// The files that only define templates.
    pub(super) helpers: Vec<Arc<SourceFile>>,
    /// The files that each give one job, or nothing.
    pub(super) jobs: Vec<Arc<SourceFile>>,
    /// Those that are enabled, by alias.
    pub dependencies: Vec<(String, Pack)>,
}

pub(crate) fn is_pack(dir: &Path) -> bool {
    dir.join(METADATA).is_file()
}

impl Pack {
    /// Messages name its files from `base`.
    pub(crate) fn read(dir: &Path, base: &Path) -> Result<Self, Diagnostics> {
        Self::read_nested(dir, base, 0)
    }

    /// This pack and all below it.
    pub(crate) fn all(&self) -> Vec<&Self> {
        let below = self.dependencies.iter().flat_map(|(_, pack)| pack.all());
        below.chain([self]).collect()
    }

    fn read_nested(dir: &Path, base: &Path, depth: usize) -> Result<Self, Diagnostics> {
        let read = |path: &Path| SourceFile::read(path, relative(path, base));
        let file = read(&dir.join(METADATA))?;
        let body = parse_body(&file)?;
        let section = |keyword: &str, keys: &[&str]| -> Result<Value, Diagnostics> {
            let block = body.get_blocks(keyword).next();
            let entry = |key: &&str| {
                let text = block
                    .map(|block| text(&file, &block.body, key))
                    .transpose()?;
                Ok(((*key).to_owned(), Value::string(text.unwrap_or_default())))
            };
            let entries = keys.iter().map(entry).collect::<Result<_, Diagnostics>>();
            entries.map(Value::object)
        };
        let about = section("pack", &["name", "description", "version"])?;
        let name = match about.get("name").as_ref().map(Value::expose) {
            Some(View::String(name)) if !name.is_empty() => name.to_owned(),
            _ => {
                let problem = Diagnostic::error(format!("{} names no pack", file.name()));
                return Err(problem.with_help("add `pack { name = \"…\" }`").into());
            }
        };
        let metadata = [
            ("app", section("app", &["url"])?),
            (
                "integration",
                section("integration", &["identifier", "name"])?,
            ),
            ("pack", about),
        ];

        let mut pack = Self {
            dir: dir.to_owned(),
            name,
            metadata: Value::object(metadata.map(|(key, it)| (key.to_owned(), it)).into()),
            variables: variables::declared(&read(&dir.join("variables.hcl"))?)?,
            helpers: Vec::new(),
            jobs: Vec::new(),
            dependencies: Vec::new(),
        };
        let templates = dir.join("templates");
        let entries = WalkDir::new(&templates)
            .follow_links(true)
            .sort_by_file_name();
        for entry in entries.into_iter().filter(|_| templates.exists()) {
            let entry = entry.map_err(|error| Diagnostic::error(error.to_string()))?;
            let inside = relative(entry.path(), &templates);
            if entry.file_type().is_dir() {
                continue;
            } else if inside.starts_with('_') {
                pack.helpers.push(read(entry.path())?);
            } else if inside.ends_with(".nomad.tpl") {
                pack.jobs.push(read(entry.path())?);
            }
        }
        for block in body.get_blocks("dependency") {
            pack.add_dependency(&file, block, base, depth)?;
        }
        Ok(pack)
    }

    fn add_dependency(
        &mut self,
        file: &Arc<SourceFile>,
        block: &Block,
        base: &Path,
        depth: usize,
    ) -> Result<(), Diagnostics> {
        if text(file, &block.body, "enabled")? == "false" {
            return Ok(());
        }
        let name = block.labels.first().map_or("", |label| label.as_str());
        let alias = Some(text(file, &block.body, "alias")?).filter(|alias| !alias.is_empty());
        let alias = alias.unwrap_or_else(|| name.to_owned());
        let dir = self.dir.join("deps").join(name);
        let (message, help) = if !is_pack(&dir) {
            (
                format!("the dependency `{name}` is not in {}", relative(&dir, base)),
                "put it there, as `nomad-pack deps vendor` does, and commit it",
            )
        } else if depth >= DEEPEST {
            (
                format!("the dependency `{name}` depends on itself"),
                "remove one of the dependencies",
            )
        } else if self.dependencies.iter().any(|(other, _)| *other == alias) {
            (
                format!("two dependencies are called `{alias}`"),
                "give one of them an `alias`",
            )
        } else {
            let pack = Self::read_nested(&dir, base, depth + 1)?;
            self.dependencies.push((alias, pack));
            return Ok(());
        };
        let problem = Diagnostic::error(message).at(&Span::of(file, &block.ident), "");
        Err(problem.with_help(help).into())
    }
}

/// Empty if the argument is left out.
fn text(file: &Arc<SourceFile>, body: &Body, key: &str) -> Result<String, Diagnostics> {
    let Some(attribute) = body.get_attribute(key) else {
        return Ok(String::new());
    };
    let value = constant(file, &attribute.value)?.convert(&Type::String);
    let value = value.map_err(|why| {
        Diagnostic::error(format!("invalid `{key}`")).at(&Span::of(file, &attribute.value), why)
    })?;
    Ok(match value.expose() {
        View::String(text) => text.to_owned(),
        _ => String::new(),
    })
}
