//! Sentences on what a prediction could not see.

use std::path::Path;

use stack_hcl_parse::terraform::{Engine, ModuleId, ModuleTree, NodeId};

use crate::kinds::terraform::rounds::gates::explanation::subject_name;
use crate::kinds::terraform::rounds::gates::links::{is_unread_module, nearest_applied};
use crate::kinds::terraform::rounds::gates::providers::provider_nodes;
use crate::kinds::terraform::rounds::gates::route;

pub(super) fn unread_modules(tree: &ModuleTree, engine: Engine) -> Vec<String> {
    let unread = tree.nodes().filter(|(id, _)| is_unread_module(tree, *id));
    let (local, remote): (Vec<_>, Vec<_>) =
        unread.partition(|(_, node)| tree.local_source(node.module).is_some());
    let unknown = |modules: &[(NodeId, _)], why: &str| {
        let names = Vec::from_iter(modules.iter().map(|(id, _)| tree.label(*id)));
        let names = names.join(", ");
        format!("The resources and gates of these modules are unknown, as they {why}: {names}.")
    };
    let mut notes = Vec::new();
    if !remote.is_empty() {
        notes.push(format!(
            "{} To install them, run `{} get` in {}.",
            unknown(&remote, "are not installed"),
            engine.program(),
            root_folder(tree)
        ));
    }
    if !local.is_empty() {
        notes.push(unknown(&local, "cannot be read"));
    }
    notes
}

/// The root module's folder, named as its files are.
fn root_folder(tree: &ModuleTree) -> String {
    let first = tree.nodes().find(|(_, node)| node.module == ModuleId::ROOT);
    let folder = first.and_then(|(_, node)| Path::new(node.span.file().name()).parent());
    match folder.filter(|it| !it.as_os_str().is_empty()) {
        Some(folder) => format!("the folder {}", folder.display()),
        None => "the root module's folder".to_owned(),
    }
}

pub(super) fn missing_keys(tree: &ModuleTree, module: ModuleId) -> String {
    let module = tree.module_address(module);
    format!(
        "The source does not give the instance keys of {module}: repeat its targets with each key in place of [*]."
    )
}

/// A note on each provider that would be a gate if anything used it.
pub(super) fn unused_providers(tree: &ModuleTree) -> Vec<String> {
    let is_whole = !tree.modules().any(|(_, module)| module.opaque);
    let nothing = if is_whole {
        "nothing"
    } else {
        "nothing that could be read"
    };
    let unused = provider_nodes(tree).filter(|id| tree.dependents(*id).is_empty());
    let note = |provider| {
        let ends = nearest_applied(tree, [provider]).into_iter().collect();
        let dependency = tree.label(route::by_value(tree, provider, None, &ends).last()?.to);
        let name = subject_name(tree, provider);
        Some(format!(
            "Provider {name} is configured from {dependency}, but {nothing} uses it."
        ))
    };
    unused.filter_map(note).collect()
}
