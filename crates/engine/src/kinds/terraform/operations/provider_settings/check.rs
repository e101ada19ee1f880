//! Compares each provider's settings with those that it had.

use std::collections::BTreeMap;

use stack_hcl_parse::eval::{Value, View};
use stack_hcl_parse::syntax::{Diagnostic, Span};
use stack_hcl_parse::terraform::{
    Edge, InstanceAddress, ModuleTree, ModuleValues, NodeId, NodeSet,
};

use super::past::{MEMO, Memo, Recorded, dropped_server};
use super::values::{Resources, Setting, evaluate, has_value, planned};
use crate::kinds::terraform::cli::workdir::Workdir;
use crate::kinds::terraform::formats::outcome::PlanOutcome;

use crate::kinds::terraform::formats::moves;
use crate::kinds::terraform::formats::state::{self, Object, State};
use crate::kinds::terraform::instance::module::Module;
use crate::kinds::terraform::instance::request::Request;
use crate::kinds::terraform::rounds::{self, dependencies};

/// Where the values of the module's resources come from.
pub(crate) enum Against<'a> {
    /// Nothing is planned yet, so only variables and the instances that they call for are known.
    Nothing,
    /// A destroy, which takes them from the state, as it is stored or once it is refreshed.
    Stored(&'a State),
    Planned {
        outcome: &'a PlanOutcome,
        /// The providers that wait for a round.
        waiting: NodeSet,
    },
}

pub(crate) fn check(
    request: &Request,
    workdir: &Workdir,
    state: &State,
    against: Against<'_>,
) -> Result<(), Diagnostic> {
    let tree = &workdir.module.tree;
    let memo = request.step.memo::<Memo>(MEMO).unwrap_or_default();
    for provider in state::providers(tree, state.managed()) {
        let reads_resources = !dependencies::reads(tree, provider).is_empty();
        let (now, may_run) = match &against {
            Against::Planned { .. } if !reads_resources => continue,
            Against::Planned { outcome, waiting } => {
                (planned(state, outcome), !waiting.contains(&provider))
            }
            Against::Stored(state) if reads_resources => (state.resources(), false),
            _ => (Resources::new(), false),
        };
        let is_stored = matches!(against, Against::Stored(_));
        let (settings, looked_up) = evaluate(request, workdir, provider, &now, is_stored);
        let recorded = memo.get(&tree.label(provider));
        if let Some(name) =
            recorded.and_then(|recorded| dropped_server(request, recorded, &settings))
        {
            let setting = (name.as_str(), &Value::null(), &tree.node(provider).span);
            return Err(refusal(request, tree, provider, setting, None));
        }
        // Without a record of the provider, the state tells what it was last configured from.
        let stored = match reads_resources {
            true => Some(evaluate(request, workdir, provider, &state.resources(), true).0),
            false => by_default(request, &workdir.module, provider),
        };
        for (name, value, span) in &settings {
            let sources = sources_of(&workdir.module, state, provider, span);
            let is_lost = |object: &&&Object| {
                let address = moves::new_address(tree, &object.address);
                let is_read =
                    looked_up.contains(&address) || looked_up.contains(&address.keyless());
                !is_read || (may_run && !now.contains_key(&address.to_string()))
            };
            let lost: Vec<_> = sources.iter().filter(is_lost).collect();
            let had_value = match recorded {
                Some(recorded) => is_missed(request, recorded, name, value),
                None => {
                    !lost.is_empty()
                        || stored
                            .iter()
                            .flatten()
                            .any(|(it, value, _)| it == name && has_value(value) == Some(true))
                }
            };
            let is_in_doubt =
                may_run && !value.is_known() && !lost.is_empty() && lost.len() == sources.len();
            if (had_value && is_empty(value)) || is_in_doubt {
                let (setting, lost) = ((&**name, value, span), lost.first().map(|it| &it.address));
                return Err(refusal(request, tree, provider, setting, lost));
            }
        }
    }
    Ok(())
}

/// The settings with the module's own defaults, for a stage that was recorded without its settings.
fn by_default(request: &Request, module: &Module, provider: NodeId) -> Option<Vec<Setting>> {
    let is_of_an_earlier_release = request.situation.recorded.is_some()
        && request.situation.recorded_identity.is_none()
        && !request.situation.interrupted_before;
    is_of_an_earlier_release.then(|| {
        let given = module.tree.given_settings().collect();
        ModuleValues::new(&module.tree, &given, &|_| None).provider_settings(provider)
    })
}

/// Whether [`check`] has anything to look for.
pub(crate) fn need_state(request: &Request, workdir: &Workdir) -> bool {
    let memo = request.step.memo::<Memo>(MEMO).unwrap_or_default();
    let module = &workdir.module;
    rounds::provider_nodes(&module.tree).any(|provider| {
        let settings = evaluate(request, workdir, provider, &Resources::new(), false).0;
        let mut empty = settings.iter().filter(|(_, value, _)| is_empty(value));
        let is_in_question = match memo.get(&module.tree.label(provider)) {
            Some(recorded) => {
                dropped_server(request, recorded, &settings).is_some()
                    || empty.any(|(name, value, _)| is_missed(request, recorded, name, value))
            }
            None => empty.next().is_some() && by_default(request, module, provider).is_some(),
        };
        is_in_question || !dependencies::reads(&module.tree, provider).is_empty()
    })
}

/// The instances in the state whose blocks the expression at `span` reads.
fn sources_of<'a>(
    module: &Module,
    state: &'a State,
    provider: NodeId,
    span: &Span,
) -> Vec<&'a Object> {
    let is_inside = |edge: &Edge| dependencies::is_inside(&edge.span, span);
    let reads = dependencies::reads_by(&module.tree, provider, is_inside);
    let is_read = |object: &&Object| {
        let block = moves::block_of(&module.tree, &object.address);
        reads
            .iter()
            .any(|(node, _)| Some(*node) == block && module.tree.node(*node).mode().is_some())
    };
    state
        .objects()
        .iter()
        .filter(|_| !reads.is_empty())
        .filter(is_read)
        .collect()
}

/// Whether the provider would miss what `recorded` has for the setting `name`. If that has become
/// null or empty as a whole, its parts count too.
fn is_missed(
    request: &Request,
    recorded: &BTreeMap<String, Recorded>,
    name: &str,
    value: &Value,
) -> bool {
    let is_part = |it: &str| is_empty(value) && it.starts_with(&format!("{name}."));
    (recorded.iter()).any(|(it, past)| (it == name || is_part(it)) && past.is_missed(request))
}

fn is_empty(value: &Value) -> bool {
    has_value(value) == Some(false)
}

fn refusal(
    request: &Request,
    tree: &ModuleTree,
    provider: NodeId,
    (name, value, span): (&str, &Value, &Span),
    lost: Option<&InstanceAddress>,
) -> Diagnostic {
    let what = match value.expose() {
        View::Unknown => "may become null",
        View::Null => "would become null",
        _ => "would become empty",
    };
    let provider = tree.label(provider);
    let message = format!("{provider} still has resources, and its `{name}` {what}");
    let error = tree.point_at(Diagnostic::error(message), span, "");
    let fallback = "the provider would fall back to its default server or login, and act there";
    match lost {
        Some(lost) => error
            .with_detail(format!("it is configured from {lost}, which would be deleted: {fallback}"))
            .with_help("first remove this provider's resources and apply, then the server; or use `stack destroy` with the settings that built them"),
        None => error.with_detail(fallback).with_help(format!(
            "give it a value, also in a `removed` block, or first remove this provider's resources; if the default is what you mean, run `{}` and apply again",
            request.situation.forget_command
        )),
    }
}
