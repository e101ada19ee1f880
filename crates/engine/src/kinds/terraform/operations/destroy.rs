//! Plans the next round of a destroy, also of a module that is half built.

use crate::kinds::terraform::formats::moves;
use crate::kinds::terraform::formats::plan_file::PlanFile;
use crate::kinds::terraform::instance::module::Module;
use crate::kinds::terraform::secrets::sensitivity::Sensitivity;
use std::collections::{BTreeMap, BTreeSet};

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::syntax::Diagnostic;
use stack_hcl_parse::terraform::{InstanceAddress, NodeSet};

use super::apply::{SavedRound, Ticket};
use super::gather;
use super::planner::Planner;
use super::provider_settings::{self, Against};
use crate::failure::{Failure, FailureKind};
use crate::kinds::driver::Planned;
use crate::kinds::terraform::cli::plan::{self, Folder, PlanCommand};
use crate::kinds::terraform::cli::workdir::Workdir;
use crate::kinds::terraform::cli::{init, stored_state};
use crate::kinds::terraform::instance::inputs::Placeholders;
use crate::kinds::terraform::instance::request::Request;
use crate::kinds::terraform::report::{
    changes, diagnosis, omissions, outside, stage_plan, warnings,
};
use crate::kinds::terraform::rounds::destroy::{self, Refresh, Unrefreshed};
use crate::kinds::terraform::rounds::facts::{Facts, History};
use crate::kinds::terraform::rounds::triggers::Triggered;
use crate::plan::{Change, ChangeAction, Sends, StageAction, StagePlan};
use crate::system::env_changes::EnvChanges;

pub(crate) async fn plan(
    request: &Request,
    workdir: &mut Workdir,
    history: &History,
) -> Result<Planned<Ticket>, Failure> {
    let mut state = stored_state::read(request, workdir).await?;
    if state.is_empty() {
        return Ok(stage_plan::unchanged(request, workdir, Value::unknown()));
    }
    if workdir.can_run() {
        init::ensure(request, workdir).await?;
    }
    workdir.module.check_providers()?;
    request.step.status("planning");
    let scope = &gather::scope(request, &workdir.module.inputs);
    let mut has_refreshed = false;
    loop {
        let tree = &workdir.module.tree;
        let gates = &gather::gates(request, tree, &state)?;
        let facts = Facts {
            tree,
            gates,
            state: &state,
            scope,
            history,
        };
        if let Some(planned) = plan_from(request, workdir, facts, has_refreshed).await? {
            return Ok(planned);
        }
        (state, has_refreshed) = (stored_state::read(request, workdir).await?, true);
    }
}

/// Gives `None` if it had to refresh a part of the state first. The caller then reads the state
/// again, and sets `has_refreshed`.
async fn plan_from(
    request: &Request,
    workdir: &Workdir,
    facts: Facts<'_>,
    has_refreshed: bool,
) -> Result<Option<Planned<Ticket>>, Failure> {
    let (state, scope, history) = (facts.state, facts.scope, facts.history);
    let (module, tree) = (&workdir.module, facts.tree);
    let objects = destroy::objects(facts);
    if scope.destroy_only.is_some() && objects.is_empty() {
        let unchanged = stage_plan::unchanged(request, workdir, Value::unknown());
        return Ok(Some(unchanged));
    }
    let mut plan = StagePlan::new(request.common.address.clone(), StageAction::Delete);
    let sensitivity = Sensitivity::for_display(module);
    plan.changes = (objects.iter())
        .map(|object| Change {
            fields: changes::stored_id(module, state, &object.address, &sensitivity),
            ..Change::new(
                moves::new_address(tree, &object.address).to_string(),
                ChangeAction::Delete,
            )
        })
        .collect();
    plan.changes.dedup();
    plan.rounds = destroy::rounds(facts, objects);
    let planned = |plan, ticket| Planned {
        ticket,
        ..stage_plan::planned(Some(workdir), plan, Value::unknown())
    };
    let unknown = match workdir.can_run() {
        true => destroy::unknown_value(facts),
        false => Some("its `env`, `cluster` or `var_files` are not known yet".to_owned()),
    };
    if let Some(unknown) = unknown {
        plan.notes.push(unknown);
        return Ok(Some(planned(plan, None)));
    }

    provider_settings::check(request, workdir, state, Against::Stored(state))?;
    let placeholders = Placeholders::new(request, tree, &module.inputs)?;
    let no_replacements = BTreeSet::new();
    let planner = Planner {
        gates_only: true,
        ..Planner::new(request, workdir, facts, &placeholders, &no_replacements)
    };
    let env = request.env_of_all_gates();
    let targets: Vec<InstanceAddress> = (plan.rounds.first().into_iter())
        .flat_map(|round| &round.targets)
        .filter_map(|target| target.parse().ok())
        .collect();
    let is_last = targets.is_empty();
    let run = async |refresh: bool, targets: &[InstanceAddress]| {
        let flags = vec!["-destroy".to_owned(), format!("-refresh={refresh}")];
        let (folder, env) = (Folder::Real(&placeholders), &env);
        let command = PlanCommand {
            folder,
            targets,
            flags,
            env,
        };
        command.run(request, workdir).await
    };
    let mut refreshed = None;
    if !has_refreshed && !request.situation.skips_refresh && may_refresh(&planner).await? {
        refreshed = Some(run(true, &targets).await?).filter(|it| it.errors.is_empty());
    }
    let refresh = refreshed.is_some();
    let mut outcome = match refreshed {
        Some(outcome) => outcome,
        None => match destroy::without_refresh(facts, !is_last, has_refreshed)
            .map_err(|stuck| planner.explain(stuck))?
        {
            Unrefreshed::Plan => run(false, &targets).await?,
            Unrefreshed::ListOnly => {
                return Ok(Some(Planned {
                    sends: Sends::Later,
                    ..planned(plan, Some(Ticket::PlanAgain))
                }));
            }
            Unrefreshed::RefreshFirst(stale) => {
                return refresh_only(&planner, &stale, &env).await.map(|()| None);
            }
        },
    };
    // The engine's `prevent_destroy` has to stop the first round, not only the last.
    if !is_last && history.rounds == 0 {
        let whole = run(refresh, &[]).await?;
        // The later rounds do not refresh, and a provider may fail to delete what is gone.
        let has_lost_some = |refreshed| !destroy::vanished(facts, &refreshed).is_empty();
        if refresh
            && !scope.preview
            && whole.errors.is_empty()
            && whole.refreshed_state().is_some_and(has_lost_some)
        {
            return refresh_only(&planner, &[], &env).await.map(|()| None);
        }
        if scope.preview {
            // A policy is shown all rounds at once, or none yet.
            let is_whole = whole.errors.is_empty();
            outcome.sends = if is_whole { whole.sends } else { Sends::Later };
            add_fields(module, &whole.plan, &mut plan);
        }
        let errors = whole.errors.into_iter();
        (outcome.errors)
            .extend(errors.filter(|problem| problem.says("Instance cannot be destroyed")));
    }
    if !outcome.errors.is_empty() {
        let errors = &outcome.errors;
        return Err(diagnosis::failure(request, module, state, &[], errors, &[]));
    }
    if let Some(refreshed) = outcome.refreshed_state() {
        provider_settings::check(request, workdir, state, Against::Stored(&refreshed))?;
    }
    if !is_last && outcome.plan.deletes().next().is_none() && history.rounds > 0 {
        let error = Diagnostic::error("the targets of the next round match nothing to destroy");
        return Err(error.at(&request.common.span, "").into());
    }
    // A preview shows the later rounds' deletes too.
    if is_last || !scope.preview {
        changes::list(module, &outcome.plan, &mut plan);
        outside::keep_marks_of(&outside::in_plan(module, &outcome.plan), &mut plan.changes);
        omissions::check(&outcome, |_| false, &mut plan);
    }
    warnings::add(module, &outcome.warnings, !is_last, &mut plan);
    let round = |file| SavedRound {
        file,
        plan: outcome.plan,
        warnings: outcome.warnings,
        env,
        placeholders,
        is_last,
        destroys: true,
        triggered: Triggered::new(),
        blocked: NodeSet::new(),
    };
    let ticket = outcome.file.map(round).map(Box::new).map(Ticket::Round);
    Ok(Some(Planned {
        sends: outcome.sends,
        ..planned(plan, ticket)
    }))
}

/// Gives the deletes that were listed from the state all that the engine's plan shows of them.
fn add_fields(module: &Module, whole: &PlanFile, plan: &mut StagePlan) {
    let sensitivity = Sensitivity::for_display(module);
    let deletes = whole
        .deletes()
        .map(|it| changes::describe(module, it, &sensitivity));
    let mut fields = BTreeMap::from_iter(deletes.map(|it| (it.address, it.fields)));
    for change in &mut plan.changes {
        if let Some(fields) = fields.remove(&change.address) {
            change.fields = fields;
        }
    }
}

async fn may_refresh(planner: &Planner<'_>) -> Result<bool, Failure> {
    match destroy::may_refresh(planner.facts) {
        Refresh::Yes => Ok(true),
        Refresh::No => Ok(false),
        Refresh::IfGatesAreOpen => match planner.plan_all_it_can().await {
            Ok((trial, _)) => destroy::gates_are_open(planner.facts, &trial)
                .map_err(|stuck| planner.explain(stuck)),
            Err(failure) if failure.kind == FailureKind::Interrupted => Err(failure),
            Err(_) => Ok(false),
        },
    }
}

/// Such a plan has no pending change, so nothing in it is unknown. If it fails, the stored values have to do.
async fn refresh_only(
    planner: &Planner<'_>,
    targets: &[InstanceAddress],
    env: &EnvChanges,
) -> Result<(), Failure> {
    let (request, workdir, facts) = (planner.request, planner.workdir, planner.facts);
    let placeholders = planner.placeholders;
    let (folder, flags) = (Folder::Real(placeholders), vec!["-refresh-only".to_owned()]);
    let command = PlanCommand {
        folder,
        targets,
        flags,
        env,
    };
    let outcome = command.run(request, workdir).await?;
    if outcome.errors.is_empty()
        && (outcome.refreshed_state()).is_none_or(|it| destroy::keeps_providers(facts, &it))
        && let Some(file) = &outcome.file
    {
        plan::apply(request, workdir, file, placeholders, env).await?;
    }
    Ok(())
}
