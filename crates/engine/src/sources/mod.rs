//! The one answer to "which local files is this stage made of?", for saved plans, `--since`,
//! `--changed` and `watch`.

mod files;
mod inventory;
mod mentions;
mod stages;
#[cfg(test)]
mod tests;
mod variables;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use stack_hcl_parse::stack::{BlockAddress, Context, StageConfig};
use stack_hcl_parse::terraform::OVERRIDE_FILE;
use walkdir::WalkDir;

pub(crate) use self::files::{Sources, Use};
pub(crate) use self::inventory::Inventory;
use self::stages::Finder;
pub(crate) use self::stages::module_folders;
pub(crate) use self::variables::{secret_inputs, variable_values};
use crate::graph::analysis::Analysis;
use crate::system::paths::normalize;

/// Of each block, with all its instances.
pub(crate) fn by_block(analysis: &Analysis) -> BTreeMap<BlockAddress, Sources> {
    let Analysis {
        context, checked, ..
    } = analysis;
    let mut finder = Finder::new(context);
    let mut all = BTreeMap::new();
    let blank = || Sources::new(context.stack().root());
    for config in &checked.stages {
        finder.add_stage(
            all.entry(config.address.block()).or_insert_with(blank),
            config,
        );
    }
    for block in context.stack().blocks().iter().map(|block| block.address()) {
        let has_instances = all.contains_key(block);
        let sources = all.entry(block.clone()).or_insert_with(blank);
        if let Some(example) = checked.stage_of(block).filter(|_| !has_instances) {
            finder.add_stage(sources, example);
        }
        if let Some(data) = checked.data.get(block) {
            stages::add_data(sources, data);
        }
        for path in checked.files_read.get(block).into_iter().flatten() {
            sources.add_looked_at(path, Use::Given);
        }
    }
    all
}

/// Of one instance. What the stack file's own expressions read is among its arguments.
pub(crate) fn of_stage(config: &StageConfig, context: &Context) -> Sources {
    let mut sources = Sources::new(context.stack().root());
    Finder::new(context).add_stage(&mut sources, config);
    sources
}

/// Of every block, and the stack files.
pub(crate) fn of_stack(analysis: &Analysis) -> Sources {
    let stack = analysis.context.stack();
    let mut all = Sources::new(stack.root());
    (all.files).extend(
        stack
            .files()
            .iter()
            .map(|file| (file.path().to_owned(), Use::Code)),
    );
    by_block(analysis)
        .into_values()
        .for_each(|sources| all.merge(sources));
    all
}

pub(crate) fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| normalize(path))
}

/// The files that a stack in `dir` might be made of, by their names alone.
pub(crate) fn likely_below(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    const ENDINGS: [&str; 7] = ["hcl", "tf", "tofu", "tfvars", "nomad", "yaml", "yml"];
    let entries = WalkDir::new(dir).max_depth(4).into_iter();
    let entries =
        entries.filter_entry(|it| it.depth() == 0 || !is_working_file(Path::new(it.file_name())));
    (entries.flatten().map(walkdir::DirEntry::into_path))
        .filter(|file| has_extension(file, &ENDINGS) && file.is_file())
}

/// What the tools and `stack` itself leave in a folder.
pub(crate) fn is_working_file(path: &Path) -> bool {
    path.iter().map(|part| part.to_string_lossy()).any(|name| {
        matches!(&*name, ".terraform" | ".stack" | ".git" | OVERRIDE_FILE)
            || name.contains(".tfstate")
    })
}

fn has_extension(file: &Path, extensions: &[&str]) -> bool {
    (file.extension()).is_some_and(|found| extensions.iter().any(|wanted| found == *wanted))
}
