//! A stage acts only in its own place, and is not built again because that has moved.

use std::collections::BTreeSet;

use stack_hcl_parse::stack::{Block, BlockAddress, StageAddress, StageConfig, StageKind};
use stack_hcl_parse::syntax::Diagnostic;

use super::Run;
use super::stage::StageWork;
use crate::failure::Failure;
use crate::kinds::Occupant;
use crate::kinds::terraform::{self, Leads};
use crate::kinds::{Planned, describe_place};
use crate::ledger::Place;
use crate::plan::{Goal, StageAction, StagePlan};
use crate::system::sync::locked;

/// The parts of a place that name a server, which may get another address or be replaced.
const SERVER_KEYS: [&str; 7] = [
    "cluster",
    "address",
    "conn_str",
    "config_context",
    "endpoint",
    "endpoints.s3",
    "host",
];

/// What the stack file says of where a stage with no record may have left a state.
pub(super) fn leads(run: &Run, config: &StageConfig) -> Leads {
    let context = &run.analysis.context;
    Leads::of(
        config,
        &run.analysis.checked.stages,
        context.stack().moves(),
        context.environment(),
    )
}

impl StageWork {
    pub(super) async fn check_place(
        &self,
        planned: &mut Planned<()>,
        found: Option<&Occupant>,
    ) -> Result<(), Failure> {
        let Some(place) = planned.place.clone() else {
            return Ok(());
        };
        let address = &self.config.address;
        let record = self.run.record(address).unwrap_or_default();
        if let Some(rival) = self.rival(&place, found).await? {
            let is_recorded_here = record.place.as_ref() == Some(&place);
            if self.goal == Goal::Apply || is_recorded_here {
                return Err(rival.refusal.at(&self.config.span, "").into());
            }
            if record.place.is_none() || self.follows_the_shell() {
                planned.ticket = None;
                planned.plan = StagePlan::new(address.clone(), StageAction::None);
                let note = format!("what is in its place belongs to {}, and stays", rival.name);
                self.warn(note, &mut planned.plan);
                return Ok(());
            }
            return Err(rival.refusal.at(&self.config.span, "").into());
        }
        let Some(recorded) = record.place.as_ref().filter(|_| !self.follows_the_shell()) else {
            return Ok(());
        };
        let identities = record.identity.as_ref().zip(found.map(|it| &it.identity));
        let is_other_server = identities.is_some_and(|(then, now)| then.is_on_another_server(now));
        if !is_other_server && (*recorded == place || found.is_some_and(|it| it.is_where_recorded))
        {
            return Ok(self.check_not_lost(&place, &mut planned.plan)?);
        }
        let is_stale =
            !self.scope.migrate_state && terraform::abandoned_places(&self.step).contains(&place);
        let is_another_thing =
            found.is_some() && !identities.is_some_and(|(then, now)| then.is(now));
        // A state may get a new lineage when it is moved by hand. A release or job cannot be moved.
        let is_a_twin =
            is_another_thing && identities.is_some() && address.kind != StageKind::Terraform;
        if !is_stale
            && !is_a_twin
            && self.may_move(recorded, &place, planned.plan.action, is_another_thing)
        {
            return Ok(());
        }
        let now = match *recorded == place {
            true => "that address now leads to another cluster".to_owned(),
            false => format!("it would now use {}", describe_place(&place)),
        };
        let forget = &self.situation.forget_command;
        Err(Diagnostic::error(format!("{address} would move away from what it built"))
            .at(&self.config.span, "")
            .with_detail(format!("it was applied to {}\n{now}", describe_place(recorded)))
            .with_help(match address.kind {
                _ if is_stale => "its state was moved away from there, and what is left is a stale copy: bring this checkout up to date".to_owned(),
                _ if is_another_thing => format!("what is there is not what it built: point it at its own place again or, to adopt what is there instead, run `{forget}` first"),
                StageKind::Terraform => "move its state with `stack apply --migrate-state`, or set the arguments that keep it where it is".to_owned(),
                _ => format!("set the arguments that keep it where it is, or destroy it there first; if that server is gone, run `{forget}`"),
            })
            .into())
    }

    /// As plain Terraform does, it acts on whichever workspace and backend the folder has selected.
    fn follows_the_shell(&self) -> bool {
        self.scope.passthrough && self.run.shared.environment == "default"
    }

    /// The ledger says that something was built, and the state has nothing.
    fn check_not_lost(&self, place: &Place, plan: &mut StagePlan) -> Result<(), Diagnostic> {
        let (run, address) = (&self.run, &self.config.address);
        let is_empty = matches!(
            (self.goal, plan.action),
            (Goal::Apply, StageAction::Create) | (Goal::Destroy, StageAction::None)
        );
        let has_built = || {
            run.record(address)
                .is_some_and(|record| record.seconds.is_some())
        };
        let has_begun = self.interleaved || locked(&run.rounds_applied).contains_key(address);
        if address.kind != StageKind::Terraform || !is_empty || has_begun || !has_built() {
            return Ok(());
        }
        // A destroy by hand leaves the file, so one that is missing is in another clone.
        let missing = place
            .get("state")
            .filter(|file| !run.shared.root.join(file).exists());
        if let Some(file) = missing.filter(|_| run.analysis.context.stack().ledger().is_some()) {
            return Err(Diagnostic::error(format!("{address} was applied, but its state {file} is not in this checkout"))
                .at(&self.config.span, "")
                .with_help(format!("where the state is, add a `backend` and run `stack apply --migrate-state`; if it is lost, give the stage up with `{}`", self.situation.forget_command)));
        }
        let note = "the ledger says that it was applied, but its state is empty: unless it was destroyed by hand, check the credentials and the backend";
        self.warn(note.to_owned(), plan);
        Ok(())
    }

    fn warn(&self, note: String, plan: &mut StagePlan) {
        match self.scope.preview {
            true => plan.notes.push(note),
            false => self.step.notice(Diagnostic::warning(note)),
        }
    }

    fn may_move(
        &self,
        recorded: &Place,
        place: &Place,
        action: StageAction,
        is_another_thing: bool,
    ) -> bool {
        let is_terraform = self.config.address.kind == StageKind::Terraform;
        let only_the_server = differs_only_in_server(recorded, place);
        match (self.goal, action) {
            // It was moved by hand, and is all there.
            (Goal::Apply, StageAction::None) => true,
            (Goal::Apply, StageAction::Create) | (Goal::Destroy, StageAction::None) => {
                only_the_server && self.server_may_be_new()
            }
            _ => {
                (only_the_server && !is_another_thing) || (self.scope.migrate_state && is_terraform)
            }
        }
    }

    /// A stage that says where the server is has changed since this one was applied.
    fn server_may_be_new(&self) -> bool {
        let sources = self.sources_of_the_server();
        let applied_at = self
            .run
            .record(&self.config.address)
            .and_then(|record| record.applied_at);
        let pending = self
            .wake
            .pending
            .iter()
            .filter_map(|stage| stage.parse::<StageAddress>().ok());
        let records = self.run.records();
        let newer = records
            .iter()
            .filter(|(_, record)| record.applied_at > applied_at);
        pending
            .chain(newer.map(|(stage, _)| stage.clone()))
            .any(|stage| sources.contains(&stage.block()))
    }

    /// The blocks that the connection is made from, as far back as the nearest stages.
    fn sources_of_the_server(&self) -> BTreeSet<&BlockAddress> {
        let stack = self.run.analysis.context.stack();
        let arguments: &[&str] = match self.config.address.kind {
            StageKind::Terraform => &["backend"],
            _ => &["cluster", "address", "env"],
        };
        let references = self
            .block_of(&self.config.address)
            .into_iter()
            .flat_map(Block::references);
        let mut open: Vec<_> = references
            .filter(|reference| arguments.contains(&reference.argument.as_str()))
            .collect();
        let mut sources = BTreeSet::new();
        while let Some(reference) = open.pop() {
            if sources.insert(&reference.target)
                && !matches!(reference.target, BlockAddress::Stage(..))
            {
                open.extend(
                    stack
                        .block(&reference.target)
                        .into_iter()
                        .flat_map(Block::references),
                );
            }
        }
        sources
    }

    pub(super) fn block_of(&self, stage: &StageAddress) -> Option<&Block> {
        let stack = self.run.analysis.context.stack();
        stack
            .block(&stage.block())
            .or_else(|| stack.block(&BlockAddress::Removed(stage.kind, stage.name.clone())))
    }
}

pub(super) fn differs_only_in_server(one: &Place, other: &Place) -> bool {
    let same = |key: &String| {
        let (one_value, other_value) = (one.get(key), other.get(key));
        if !SERVER_KEYS.contains(&key.as_str()) {
            return one_value == other_value;
        }
        // A backend's URL goes on to name the state or the database.
        !one.contains_key("backend")
            || one_value.and_then(|url| url_path(url)) == other_value.and_then(|url| url_path(url))
    };
    one.keys().chain(other.keys()).all(same)
}

/// Whether the same words mean the same place, whatever the environment and the tunnels are.
pub(super) fn names_its_server(place: &Place) -> bool {
    let global = ["state", "bucket", "storage_account_name", "organization"];
    let mut names = SERVER_KEYS
        .iter()
        .chain(&global)
        .filter_map(|key| place.get(*key));
    names.any(|name| name != "a tunnel")
}

fn url_path(text: &str) -> Option<String> {
    let url = url::Url::parse(text).ok().filter(url::Url::has_host)?;
    Some(url.path().trim_matches('/').to_owned()).filter(|path| !path.is_empty())
}
