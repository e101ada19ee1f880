//! Finds the stacks that use a folder as a module, so that their guards hold in the folder too.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::{
    Assignments, Block, Context, STACK_FILE, Source, Stack, StageConfig, ToolConfig,
};
use stack_hcl_parse::syntax::{Diagnostic, Diagnostics};

use crate::graph::analysis::OuterGuards;
use crate::kinds::terraform::state::env_vars::{may_use_workspace, usual_workspace};
use crate::kinds::terraform::state::initialised::stack_files_using;
use crate::sources::has_extension;
use crate::system::folders::{entries, project_folders};
use crate::system::git::WorkTree;
use crate::system::host::Host;
use crate::system::paths::relative;
use crate::system::shell::shell_word;

/// Warns of each such stack: run alone, the module lacks the inputs and the backend that it gives.
pub(crate) fn guards(
    dir: &Path,
    assignments: &Assignments,
    host: &Host,
    warnings: &mut Diagnostics,
) -> OuterGuards {
    let above = dir.ancestors().skip(1).map(|above| above.join(STACK_FILE));
    let files = above.chain(stack_files_using(dir));
    let files: BTreeSet<PathBuf> = files
        .chain(guarded_stack_files(dir))
        .filter(|file| file.is_file() && file.parent() != Some(dir))
        .collect();
    let chosen = (assignments.environment.as_deref()).or(host.var("STACK_ENV"));
    let usual = usual_workspace(dir, host);
    let workspaces: Vec<&str> = chosen.into_iter().chain([usual.as_str()]).collect();

    let mut guards = OuterGuards::default();
    for file in files {
        let name = relative(&file, dir);
        let use_it = format!("to work on that stack, pass `-f {}`", shell_word(&name));
        let Some(stack) = load(dir, &file) else {
            let text = std::fs::read_to_string(&file).unwrap_or_default();
            let doubt =
                format!("{name} cannot be read, and may have `prevent_destroy` on this module");
            guards.prevent_destroy = guards.prevent_destroy.or(text
                .contains("prevent_destroy")
                .then(|| Diagnostic::error(doubt).with_help("mend that file first")));
            guards.protected_environment = guards.protected_environment.or(text
                .contains("protected")
                .then(|| format!("an environment of {name}")));
            continue;
        };
        let mut is_used = false;
        for context in contexts(stack, &workspaces, assignments) {
            for stage in stages_in(&context, dir) {
                is_used = true;
                let has_for_each = context
                    .stack()
                    .block(&stage.address.block())
                    .is_some_and(Block::has_for_each);
                if !may_use_workspace(&stage, has_for_each, context.environment(), &workspaces) {
                    continue;
                }
                if context.is_protected() {
                    guards.protected_environment = Some(context.environment().to_owned());
                }
                if stage
                    .arguments
                    .get("prevent_destroy")
                    .is_some_and(|it| it != Value::bool(false))
                {
                    let message = format!(
                        "this folder is the module of {} in {name}, which has `prevent_destroy` set",
                        stage.address
                    );
                    guards.prevent_destroy = Some(Diagnostic::error(message).with_help(&use_it));
                }
            }
        }
        let message = format!(
            "this module runs alone, without the inputs and the backend of {name}, which seems to use it"
        );
        if is_used && warnings.iter().all(|warning| warning.message() != message) {
            warnings.push(Diagnostic::warning(message).with_help(use_it));
        }
    }
    guards
}

/// `None` if the file has a syntax error, as a guard may be in the part that was lost.
fn load(dir: &Path, file: &Path) -> Option<Stack> {
    let (stack, _) = Stack::load(dir, Some(file));
    stack.filter(|stack| !stack.has_broken_main_file())
}

/// The stack files of any name, above `dir` or in its checkout, that have a guard. A fresh clone has
/// no other trace of which stacks use the folder.
fn guarded_stack_files(dir: &Path) -> BTreeSet<PathBuf> {
    let has_guard = |text: &str| text.contains("prevent_destroy") || text.contains("protected");
    let checkout = WorkTree::around(dir).map(|it| project_folders(it.top()));
    let above = dir.ancestors().skip(1).map(Path::to_owned);
    let folders = BTreeSet::from_iter(above.chain(checkout.into_iter().flatten()));
    let files = folders.iter().flat_map(|folder| entries(folder));
    let (mut guarded, mut included) = (BTreeSet::new(), BTreeSet::new());
    for file in files.filter(|file| has_extension(file, &["hcl"]) && file.is_file()) {
        let Some(stack) = load(dir, &file) else {
            continue;
        };
        included.extend(stack.files().iter().skip(1).map(|it| it.path().to_owned()));
        if stack.files().iter().any(|it| has_guard(it.text())) {
            guarded.insert(file);
        }
    }
    &guarded - &included
}

/// Each declared environment, and each that would have one of these workspaces.
fn contexts(stack: Stack, workspaces: &[&str], assignments: &Assignments) -> Vec<Context> {
    let stack = Arc::new(stack);
    let mut process_env = assignments.process_env.clone();
    process_env.remove("STACK_ENV");
    let named = workspaces
        .iter()
        .filter(|name| stack.takes_environment(name));
    let names = named.map(|name| Some((*name).to_owned())).chain([None]);
    let contexts_of = |environment| {
        let process_env = process_env.clone();
        let assignments = Assignments {
            environment,
            process_env,
            ..Assignments::default()
        };
        Context::for_checking(Arc::clone(&stack), &assignments).0
    };
    // Any variable may have been given another value when the stack was applied.
    names
        .flat_map(contexts_of)
        .map(|context| context.with_unknown_variables())
        .collect()
}

/// The stages whose module is, or may be, the one in `dir`.
fn stages_in(context: &Context, dir: &Path) -> Vec<StageConfig> {
    let checked = context.check();
    let blocks = context.stack().blocks().iter();
    let examples = blocks.filter_map(|block| checked.stage_of(block.address()));
    let is_here = |stage: &&StageConfig| match &stage.tool {
        ToolConfig::Terraform(tool) => match tool.source.known() {
            Some(Source::Local(source)) => source.canonicalize().is_ok_and(|it| it == dir),
            Some(Source::Git(_)) => false,
            None => {
                stack_files_using(dir).any(|file| file.parent() == Some(context.stack().root()))
            }
        },
        _ => false,
    };
    let stages = checked.stages.iter().chain(examples);
    stages.filter(is_here).cloned().collect()
}

/// With no environment the selected workspace counts, so `-e default` could mean either.
pub(crate) fn ambiguous_default(
    dir: &Path,
    assignments: &Assignments,
    host: &Host,
) -> Option<Diagnostic> {
    let chosen = assignments.environment.as_deref().or(host.var("STACK_ENV"));
    let usual = usual_workspace(dir, host);
    (chosen == Some("default") && usual != "default").then(|| {
        Diagnostic::error(format!(
            "the environment `default` is asked for, but the workspace `{usual}` is selected"
        ))
        .with_help(format!(
            "select the workspace `default`, or choose no environment to act on `{usual}`"
        ))
    })
}
