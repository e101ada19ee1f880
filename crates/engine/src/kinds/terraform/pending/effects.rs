//! What a planned stage will do to the things that later stages read for themselves.

use std::sync::Arc;

use stack_hcl_parse::eval::{Value, View, may_read_files};
use stack_hcl_parse::terraform::{InstanceAddress, Mode, NextOutputs, NodeSet};

use crate::kinds::terraform::cli::workdir::Workdir;
use crate::kinds::terraform::state::identity;
use crate::kinds::terraform::state::names::DEFAULT_WORKSPACE;
use crate::plan::{ChangeAction, Effects, NextState, StageAction, StagePlan};
use crate::sources::real;

/// `value` is the stage's once `plan` is applied.
pub(crate) fn add_effects(workdir: &Workdir, value: &Value, plan: &mut StagePlan) {
    let (module, tree) = (&workdir.module, &workdir.module.tree);
    plan.facts.reads_for_itself = tree.nodes().any(|(_, it)| it.mode() == Some(Mode::Data))
        || (tree.files().iter())
            .any(|file| tree.text_of(file).is_some_and(|text| may_read_files(&text)));
    if !plan.action.is_pending() {
        return;
    }
    let mut effects = Effects {
        state: Some(next_state(workdir, value, plan)),
        ..Effects::default()
    };
    let shown = (plan.changes.iter()).map(|it| (&it.address, Some(it.action)));
    let deferred = plan.deferred.iter().map(|it| (&it.address, None));
    let mut changed = NodeSet::new();
    for (address, action) in shown.chain(deferred) {
        let Ok(parsed) = address.parse::<InstanceAddress>() else {
            continue;
        };
        let node = tree.resource(&parsed);
        let Some(resource) = parsed.resource.filter(|it| it.mode == Mode::Managed) else {
            continue;
        };
        changed.extend(node);
        effects.runs_a_command |= action != Some(ChangeAction::Update)
            && node.is_some_and(|node| tree.sets(node, "provisioner"));
        let is_path = |name: &str| is_written(Some(&resource.type_name), name);
        match (plan.facts.values.get(address)).map(|it| it.after.expose()) {
            Some(View::Mapping(attributes)) => {
                for (_, path) in attributes.iter().filter(|(name, _)| is_path(name)) {
                    if let View::String(path) = path.expose() {
                        effects.files.insert(real(&module.dir.join(path)));
                    }
                }
            }
            _ if resource.type_name.starts_with("local_") => {
                let files = node.into_iter().flat_map(|node| tree.files_written(node));
                effects.files.extend(files.map(|it| real(it.as_path())));
            }
            _ => {}
        }
        // Which file is meant shows in its path.
        if !resource.type_name.starts_with("local_") {
            effects.resource_types.insert(resource.type_name);
        }
    }
    // An archive of what is still to change is only made in the apply.
    let mut behind = tree.downstream(changed).into_iter();
    effects.runs_a_command |=
        behind.any(|id| tree.node(id).mode() == Some(Mode::Data) && tree.sets(id, "output_path"));
    plan.facts.effects = Arc::new(effects);
}

/// Whether the argument names a file that its block writes. Elsewhere a `filename` is one to read.
pub(super) fn is_written(resource_type: Option<&str>, argument: &str) -> bool {
    argument == "output_path"
        || (argument == "filename" && resource_type.is_some_and(|it| it.starts_with("local_")))
}

fn next_state(workdir: &Workdir, value: &Value, plan: &StagePlan) -> NextState {
    let (module, storage) = (&workdir.module, &workdir.storage);
    let workspace = storage.workspace.as_deref().unwrap_or(DEFAULT_WORKSPACE);
    let arguments = Value::object(storage.arguments.clone());
    let values = value.get("outputs").unwrap_or_else(Value::unknown);
    let is_kept =
        plan.outputs.is_empty() && values.is_wholly_known() && plan.action != StageAction::Create;
    let flagged = module.tree.root_outputs().iter().filter(|it| it.sensitive);
    NextState {
        name: identity::name(&storage.kind, &arguments, Some(workspace), &module.dir),
        outputs: (!is_kept).then(|| NextOutputs {
            values,
            flagged: flagged.map(|it| it.name.clone()).collect(),
        }),
    }
}
