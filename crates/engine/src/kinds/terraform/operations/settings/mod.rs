//! Keeps a provider that still has resources from running with a setting that has become null or
//! empty. It would fall back to its default server, and act on whatever is there.

mod past;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;

use stack_hcl_parse::eval::{Value, View};
use stack_hcl_parse::syntax::{Diagnostic, Span};
use stack_hcl_parse::terraform::{InstanceAddress, ModuleValues, NodeId, NodeSet};

use crate::kinds::terraform::Request;
use crate::kinds::terraform::cli::plan::Attempt;
use crate::kinds::terraform::cli::workdir::Site;
use crate::kinds::terraform::formats::moves;
use crate::kinds::terraform::formats::plan_file::Verb;
use crate::kinds::terraform::formats::state::{Object, State};
use crate::kinds::terraform::project::variables::variable_values;
use crate::kinds::terraform::report::value;
use crate::kinds::terraform::rounds::reads;
pub(crate) use past::memo;
use past::{MEMO, Memo, dropped_server};

type Resources = BTreeMap<String, Value>;
type Setting = (String, Value, Span);

/// Where the values of the module's resources come from.
pub(crate) enum Against<'a> {
    /// Nothing is planned yet, so only variables and the instances that they call for are known.
    Nothing,
    /// A destroy, which takes them from the state, as it is stored or once it is refreshed.
    Stored(&'a State),
    Planned {
        attempt: &'a Attempt,
        /// The providers that wait for a round.
        waiting: NodeSet,
    },
}

pub(crate) fn check(
    request: &Request,
    site: &Site,
    state: &State,
    against: Against<'_>,
) -> Result<(), Diagnostic> {
    let (tree, memo) = (
        &site.tree,
        request.step.memo::<Memo>(MEMO).unwrap_or_default(),
    );
    for provider in in_use(site, state) {
        let reads_resources = !reads::reads(tree, provider).is_empty();
        let (now, may_run) = match &against {
            Against::Planned { .. } if !reads_resources => continue,
            Against::Planned { attempt, waiting } => {
                (planned(state, attempt), !waiting.contains(&provider))
            }
            Against::Stored(state) if reads_resources => (state.resources(), false),
            _ => (Resources::new(), false),
        };
        let (settings, looked_up) = evaluate(
            request,
            site,
            provider,
            &now,
            matches!(against, Against::Stored(_)),
        );
        let recorded = memo.get(&tree.label(provider));
        if let Some(name) =
            recorded.and_then(|recorded| dropped_server(request, recorded, &settings))
        {
            let setting = (name.as_str(), &Value::null(), &tree.node(provider).span);
            return Err(refusal(request, &tree.label(provider), setting, None));
        }
        // Without a record of the provider, the state tells what it was last configured from.
        let stored = match reads_resources {
            true => Some(evaluate(request, site, provider, &state.resources(), true).0),
            false => by_default(request, site, provider),
        };
        for (name, value, span) in &settings {
            let sources = sources_of(site, state, provider, span);
            let is_lost = |object: &&&Object| {
                let address = moves::new_address(tree, &object.address);
                let is_read =
                    looked_up.contains(&address) || looked_up.contains(&address.keyless());
                !is_read || (may_run && !now.contains_key(&address.to_string()))
            };
            let lost: Vec<_> = sources.iter().filter(is_lost).collect();
            let had_value = match recorded {
                Some(recorded) => recorded
                    .iter()
                    .any(|(it, past)| is_within(it, name, value) && past.is_missed(request)),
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
                return Err(refusal(
                    request,
                    &tree.label(provider),
                    (name, value, span),
                    lost.first().map(|it| &it.address),
                ));
            }
        }
    }
    Ok(())
}

/// The settings with the module's own defaults, for a stage that was recorded without its settings.
fn by_default(request: &Request, site: &Site, provider: NodeId) -> Option<Vec<Setting>> {
    let is_of_an_earlier_release = request.situation.recorded.is_some()
        && request.situation.recorded_identity.is_none()
        && !request.situation.interrupted_before;
    is_of_an_earlier_release.then(|| {
        ModuleValues::new(&site.tree, &BTreeMap::new(), &|_| None).provider_settings(provider)
    })
}

/// Whether [`check`] has anything to look for.
pub(crate) fn need_state(request: &Request, site: &Site) -> bool {
    let memo = request.step.memo::<Memo>(MEMO).unwrap_or_default();
    let mut providers = site
        .tree
        .nodes()
        .filter(|(_, node)| node.provider_type().is_some());
    providers.any(|(provider, _)| {
        let settings = evaluate(request, site, provider, &Resources::new(), false).0;
        let mut empty = settings.iter().filter(|(_, value, _)| is_empty(value));
        let is_in_question = match memo.get(&site.tree.label(provider)) {
            Some(recorded) => {
                dropped_server(request, recorded, &settings).is_some()
                    || empty.any(|(name, value, _)| {
                        recorded
                            .iter()
                            .any(|(it, past)| is_within(it, name, value) && past.is_missed(request))
                    })
            }
            None => empty.next().is_some() && by_default(request, site, provider).is_some(),
        };
        is_in_question || !reads::reads(&site.tree, provider).is_empty()
    })
}

fn in_use(site: &Site, state: &State) -> NodeSet {
    let providers: BTreeSet<&str> = state
        .managed()
        .map(|object| object.provider.as_str())
        .collect();
    providers
        .iter()
        .filter_map(|it| site.tree.provider_in_state(it))
        .collect()
}

/// The provider's settings, and the resource instances that went into them.
fn evaluate(
    request: &Request,
    site: &Site,
    provider: NodeId,
    resources: &Resources,
    has_stored_keys: bool,
) -> (Vec<Setting>, BTreeSet<InstanceAddress>) {
    let looked_up = RefCell::new(BTreeSet::new());
    let look_up = |address: &InstanceAddress| {
        looked_up.borrow_mut().insert(address.clone());
        resources.get(&address.to_string()).cloned()
    };
    let variables = variable_values(&request.common, &request.config, &site.tree, &|name| {
        request.step.host().env.get(OsStr::new(name))?.to_str()
    });
    let mut values = ModuleValues::new(&site.tree, &variables, &look_up);
    values.workspace = Some(
        site.location
            .workspace
            .clone()
            .unwrap_or_else(|| "default".to_owned()),
    );
    values.has_stored_keys = has_stored_keys;
    values.home = request.step.host().var("HOME").map(str::to_owned);
    (values.provider_settings(provider), looked_up.take())
}

/// The resources as they will be once the plan is applied.
fn planned(state: &State, attempt: &Attempt) -> Resources {
    let refreshed = attempt.refreshed_state();
    let state = refreshed.as_ref().unwrap_or(state);
    let stored = state
        .objects()
        .iter()
        .map(|object| (object.address.clone(), state.attributes(object)));
    let mut all: BTreeMap<InstanceAddress, Value> = stored.collect();
    for change in attempt
        .plan
        .resources
        .iter()
        .filter(|change| !change.is_deposed)
    {
        match change.verb {
            Verb::Delete | Verb::Forget => all.remove(&change.address),
            _ => all.insert(change.address.clone(), change.sides.after()),
        };
    }
    value::by_address(all.into_iter())
}

/// The instances in the state whose blocks the expression at `span` reads.
fn sources_of<'a>(site: &Site, state: &'a State, provider: NodeId, span: &Span) -> Vec<&'a Object> {
    let is_inside = |inner: &Span| {
        inner.file().path() == span.file().path() && span.range().contains(&inner.range().start)
    };
    let reads = reads::reads_by(&site.tree, provider, |edge| is_inside(&edge.span));
    let is_read = |object: &&Object| {
        let home = moves::home(&site.tree, &object.address);
        reads
            .iter()
            .any(|(node, _)| Some(*node) == home && site.tree.node(*node).mode().is_some())
    };
    state
        .objects()
        .iter()
        .filter(|_| !reads.is_empty())
        .filter(is_read)
        .collect()
}

/// Whether `recorded` is the setting `name` or, where that has become null as a whole, a part of it.
fn is_within(recorded: &str, name: &str, value: &Value) -> bool {
    recorded == name
        || (value.is_null()
            && recorded
                .strip_prefix(name)
                .is_some_and(|rest| rest.starts_with('.')))
}

/// `None` for an unknown, and for what names no server or login, such as a flag or a map of tags.
fn has_value(value: &Value) -> Option<bool> {
    match value.expose() {
        View::Null => Some(false),
        View::String(text) => Some(!text.trim().is_empty()),
        View::Sequence(items) => Some(!items.is_empty()),
        _ => None,
    }
}

fn is_empty(value: &Value) -> bool {
    has_value(value) == Some(false)
}

fn refusal(
    request: &Request,
    provider: &str,
    (name, value, span): (&str, &Value, &Span),
    lost: Option<&InstanceAddress>,
) -> Diagnostic {
    let what = match value.expose() {
        View::Unknown => "may become null",
        View::Null => "would become null",
        _ => "would become empty",
    };
    let error = Diagnostic::error(format!(
        "{provider} still has resources, and its `{name}` {what}"
    ))
    .at(span, "");
    let fallback = "the provider would fall back to its default server or login, and act there";
    match lost {
        Some(lost) => error
            .with_detail(format!("it is configured from {lost}, which would be deleted: {fallback}"))
            .with_help("first remove this provider's resources and apply, then the server; or use `stack destroy` with the settings that built them"),
        None => error.with_detail(fallback).with_help(format!(
            "give it a value, or first remove this provider's resources; if the default is what you mean, run `{}` and apply again",
            request.situation.forget_command
        )),
    }
}
