//! What the ledger keeps of each provider's settings.

use crate::kinds::terraform::rounds::provider_nodes;
use std::collections::BTreeMap;
use std::ffi::OsString;

use serde::{Deserialize, Serialize};
use stack_hcl_parse::eval::{Value, View};

use super::values::{Setting, evaluate, has_value};
use crate::kinds::terraform::cli::workdir::Workdir;
use crate::kinds::terraform::formats::state;
use crate::kinds::terraform::instance::request::Request;
use crate::system::env_changes::EnvChanges;

/// The memo of what each setting was, by provider and by name.
pub(crate) const MEMO: &str = "provider_settings";
pub(crate) type Memo = BTreeMap<String, BTreeMap<String, Recorded>>;

/// Among a provider's settings, this says that the stack file gave them.
const GIVEN: &str = "(given by the stack)";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Recorded {
    /// Whether it has had a value at every apply since the provider has had resources.
    Set(bool),
    /// It has always had a value, and the last one was this address of a server.
    Server(String),
}

impl Recorded {
    /// Whether going without it now may lead the provider elsewhere. It does not if an
    /// environment variable names the same server.
    pub(super) fn is_missed(&self, request: &Request) -> bool {
        let Self::Server(address) = self else {
            return *self == Self::Set(true);
        };
        let own = EnvChanges::of(&request.common.arguments);
        let is_kept = |name: &&OsString| {
            name.to_str()
                .is_some_and(|it| !own.unset.contains(it) && !own.set.contains_key(it))
        };
        let mut inherited = request.step.host().env.iter().filter(|it| is_kept(&it.0));
        !own.set.values().any(|it| it == address)
            && !inherited.any(|(_, it)| it == address.as_str())
    }
}

/// A setting that named the server, and that the provider's block no longer has. If the stack file
/// gave the block and it is gone, any setting may have named the server or the account.
pub(super) fn dropped_server<'a>(
    request: &Request,
    recorded: &'a BTreeMap<String, Recorded>,
    settings: &[Setting],
) -> Option<&'a String> {
    // A setting that is new may name the server in its place.
    let is_new = |(name, value, _): &Setting| match recorded.get(name) {
        None if !value.is_wholly_known() => true,
        None | Some(Recorded::Set(false)) => has_value(value) == Some(true),
        Some(_) => false,
    };
    if settings.iter().any(is_new) {
        return None;
    }
    let is_written = |name: &str| {
        settings
            .iter()
            .any(|(it, ..)| it == name || name.starts_with(&format!("{it}.")))
    };
    let is_gone = settings.is_empty() && recorded.contains_key(GIVEN);
    let is_dropped = |(name, past): &(&String, &Recorded)| {
        (is_gone || matches!(past, Recorded::Server(_)))
            && !is_written(name)
            && past.is_missed(request)
    };
    Some(recorded.iter().find(is_dropped)?.0)
}

/// Whether the state may have resources of a provider that the stack configures, and that the
/// module no longer names. Reading the state settles that.
pub(crate) fn may_lack_a_provider(request: &Request, workdir: &Workdir) -> bool {
    let tree = &workdir.module.tree;
    let is_lacking = |label: &String| provider_nodes(tree).all(|it| tree.label(it) != *label);
    let memo = request.step.memo::<Memo>(MEMO).unwrap_or_default();
    let is_memo_whole = request.situation.recorded.is_some() && workdir.storage.file.is_none();
    workdir.module.has_spare_providers() && (!is_memo_whole || memo.keys().any(is_lacking))
}

/// Makes the memo from the state as it was last read.
pub(crate) fn memo(
    request: &Request,
    workdir: &Workdir,
) -> Option<(&'static str, Option<serde_json::Value>)> {
    let state = workdir.last_state()?;
    let module = &workdir.module;
    let mut earlier = request.step.memo::<Memo>(MEMO).unwrap_or_default();
    let resources = state.resources();
    let mut memo = Memo::new();
    for provider in state::providers(&module.tree, state.managed()) {
        let label = module.tree.label(provider);
        let mut own = earlier.remove(&label).unwrap_or_default();
        let settings = evaluate(request, workdir, provider, &resources, false).0;
        own.retain(|name, _| {
            settings
                .iter()
                .any(|(it, value, _)| it == name || (!value.is_known() && name.starts_with(it)))
        });
        for (name, value, _) in settings
            .into_iter()
            .filter(|(name, ..)| !module.step.secrets().appears_in_plan(name))
        {
            if let Some(is_set) = has_value(&value) {
                let always = is_set && own.get(&name) != Some(&Recorded::Set(false));
                let is_secret = |text: &str| {
                    module.step.secrets().appears_in(text)
                        || module.tree.added_parts(provider).any(|it| it.is_sensitive)
                };
                let server = server_in(&value).filter(|it| always && !is_secret(it));
                own.insert(name, server.map_or(Recorded::Set(always), Recorded::Server));
            }
        }
        if !own.is_empty() && module.tree.added_parts(provider).next().is_some() {
            own.insert(GIVEN.to_owned(), Recorded::Set(false));
        }
        memo.extend((!own.is_empty()).then_some((label, own)));
    }
    let json = serde_json::to_value(&memo).ok();
    Some((MEMO, json.filter(|_| !memo.is_empty())))
}

/// A URL with no path or login, or `HOST:PORT`: nothing that could hold a secret.
fn server_in(value: &Value) -> Option<String> {
    let View::String(text) = value.expose() else {
        return None;
    };
    let url = url::Url::parse(text).ok().filter(url::Url::has_host);
    let url = url.or_else(|| {
        url::Url::parse(&format!("tcp://{text}")).ok().filter(|it| {
            it.port().is_some()
                && it
                    .host_str()
                    .is_some_and(|host| host.contains('.') || host == "localhost")
        })
    })?;
    let is_bare = url.path().len() <= 1 && url.query().is_none() && !text.contains(['@', '#']);
    (is_bare && !value.is_sensitive()).then(|| text.to_owned())
}
