//! The local files that a module is made of.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use stack_hcl_parse::stack::{Source, StageConfig, TerraformConfig, is_automatic_var_file};
use stack_hcl_parse::terraform::{Engine, LOCK_FILE, ModuleTree, Reads};

use super::variables::variable_values;
use crate::kinds::terraform::state::env_vars::declared_workspace;
use crate::sources::{Search, Sources, Use, has_extension, mentions, texts_in};

pub(super) fn add(
    sources: &mut Sources,
    stage: &StageConfig,
    config: &TerraformConfig,
    search: &mut Search,
) {
    sources.add_var_files(&config.var_files);
    let mut paths = texts_in(&config.inputs.value);
    paths.retain(|text| Path::new(text).is_absolute());
    match config.source.known() {
        Some(Source::Local(dir)) => {
            add_module(sources, dir, stage, config, search);
            // The module may hand a path on to a program that reads it.
            for path in paths {
                mentions::add_words(sources, path, &[dir]);
            }
        }
        // The module's code is not at hand, so any input may be a path that it reads.
        Some(Source::Git(_)) => {
            for path in paths {
                mentions::add_argument(sources, path, search.context.stack().root());
            }
        }
        None => sources.is_unsure = true,
    }
}

fn add_module(
    sources: &mut Sources,
    dir: &Path,
    stage: &StageConfig,
    config: &TerraformConfig,
    search: &mut Search,
) {
    let (dir, context) = (sources.follow(dir), search.context);
    let generated = &config.additions.files;
    let tree = search.module_with(&dir, generated);
    if !generated.is_empty() {
        sources.merge(own_files(&tree, context.stack().root()));
    } else if !sources.own_folders.contains(&dir) {
        let own = search.own_files.entry(dir.clone());
        let own = own.or_insert_with(|| own_files(&tree, context.stack().root()));
        sources.merge(own.clone());
    }
    let variables = variable_values(stage, config, &tree, &|name| context.env(name));
    let workspace = declared_workspace(stage, context.environment());
    let Reads { files, texts, .. } = search.reads(&tree, &variables, workspace);
    for path in &files {
        sources.add_looked_at(path, Use::Read);
    }
    for text in &texts {
        mentions::add_argument(sources, text, &dir);
    }
}

/// The files of the module and of the local modules that it calls. These name the versions of the rest.
fn own_files(tree: &ModuleTree, root: &Path) -> Sources {
    let mut sources = Sources::new(root);
    for folder in folders_of(tree) {
        let use_of = |file: &Path| {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            let plain = Path::new(name.strip_suffix(".json").unwrap_or(&name));
            let is_code = has_extension(plain, &["tf", "tofu"])
                || is_automatic_var_file(&name)
                || name == LOCK_FILE;
            if is_code && file.parent() == Some(&folder) {
                Use::Code
            } else {
                Use::Nearby
            }
        };
        sources.add_own_folder(&folder, is_a_module, &use_of);
    }
    for source in tree.local_sources() {
        sources.follow(&source);
    }
    for variable in tree.root_variables() {
        match variable.sensitive || variable.ephemeral {
            true => sources.secret_variables.insert(variable.name.clone()),
            false => sources.plain_variables.insert(variable.name.clone()),
        };
    }
    sources
}

/// The folders of the module in `dir`, and of the local modules that it calls.
pub(crate) fn module_folders(dir: &Path) -> BTreeSet<PathBuf> {
    folders_of(&ModuleTree::read(dir, Engine::Tofu, None, dir))
}

fn folders_of(tree: &ModuleTree) -> BTreeSet<PathBuf> {
    let folders = tree.modules().map(|(_, module)| module.dir.clone());
    folders.filter(|dir| dir.is_dir()).collect()
}

fn is_a_module(dir: &Path) -> bool {
    let mut entries = std::fs::read_dir(dir).into_iter().flatten().flatten();
    entries.any(|entry| has_extension(&entry.path(), &["tf", "tofu"]))
}
