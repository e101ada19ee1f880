//! Finds a state that is not where its stage keeps it.

use std::path::PathBuf;

use stack_hcl_parse::stack::{StageAddress, StageConfig, TerraformConfig, ToolConfig};
use stack_hcl_parse::syntax::Diagnostic;

use super::names::{self, local_file, workspace_of};
use super::storage::{Settings, Storage};
use crate::graph::analysis::Analysis;
use crate::kinds::place::describe_place;
use crate::kinds::terraform::formats::state::State;
use crate::kinds::terraform::instance::module::Module;
use crate::kinds::terraform::instance::request::{OtherStates, Request};
use crate::ledger::Place;
use crate::step::Step;
use crate::system::paths::{normalize, relative};

fn stays_in_the_folder(stage: &TerraformConfig) -> bool {
    stage.backend.as_ref().is_none_or(|backend| {
        backend.kind == "local" && backend.arguments.value.get("path").is_none()
    })
}

/// The memo that says how to reach the backend again once the stack file no longer does.
pub(crate) const BACKEND: &str = "backend";

/// Where a state was left.
pub(crate) enum Origin {
    File(PathBuf),
    Backend { settings: Settings, place: Place },
}

impl Origin {
    /// `None` if the state is where it should be.
    pub(crate) fn of(request: &Request, module: &Module, storage: &Storage) -> Option<Self> {
        let has_resources = |file: &PathBuf| {
            State::from_file(file).is_none_or(|state| state.managed().next().is_some())
        };
        let recorded = request
            .situation
            .recorded
            .as_ref()
            .filter(|_| !request.passthrough || names::instance_name(request).is_some());
        match recorded {
            Some(recorded) if *recorded == storage.place => None,
            Some(_) if storage.is_where_recorded && storage.file.is_none() => None,
            Some(recorded) => match recorded.get("state") {
                Some(file) => Some(normalize(&request.step.shared().root.join(file)))
                    .filter(has_resources)
                    .map(Self::File),
                None => request.step.memo(BACKEND).map(|settings| Self::Backend {
                    settings,
                    place: recorded.clone(),
                }),
            },
            // With no record to go by: where the state would be with no backend, or under a former name.
            None => {
                let workspace = storage
                    .workspace
                    .clone()
                    .or_else(|| names::instance_name(request));
                let has_backend = storage.backend.is_some() || storage.file.is_none();
                let usual = has_backend.then(|| names::local_file(workspace.as_deref()));
                let (other_states, shared) = (&request.other_states, request.step.shared());
                let is_recorded = |file: &PathBuf| {
                    let file = relative(file, &shared.root);
                    let records = shared.ledger.records();
                    let mut places = records.values().filter_map(|record| record.place.as_ref());
                    !request.passthrough && places.any(|place| place.get("state") == Some(&file))
                };
                (usual.iter().chain(&other_states.former))
                    .filter(|file| !other_states.taken.contains(*file))
                    .map(|file| module.dir.join(file))
                    .find(|file| {
                        storage.file.as_ref() != Some(file)
                            && has_resources(file)
                            && !is_recorded(file)
                    })
                    .map(Self::File)
            }
        }
    }

    pub(crate) fn name(&self, step: &Step) -> String {
        match self {
            Self::File(file) => relative(file, &step.shared().root),
            Self::Backend { place, .. } => describe_place(place),
        }
    }

    pub(crate) fn left_behind(&self, request: &Request, storage: &Storage) -> Diagnostic {
        let span = request
            .config
            .backend
            .as_ref()
            .map_or(&request.common.span, |backend| &backend.span);
        Diagnostic::error(format!("the state of {} has to be moved", request.common.address))
            .at(span, "")
            .with_detail(format!("it is in {}\nit would now be in {}", self.name(&request.step), describe_place(&storage.place)))
            .with_help("move it with `stack apply --migrate-state`, or set the arguments that keep it where it is")
    }
}

/// Where a stage that the ledger does not know may have left a local state.
pub(crate) fn other_states(
    config: &StageConfig,
    own: &TerraformConfig,
    analysis: &Analysis,
) -> OtherStates {
    let (stages, context) = (&analysis.checked.stages, &analysis.context);
    let (moves, environment) = (context.stack().moves(), context.environment());
    let file = |stage: &TerraformConfig, address: &StageAddress| match &stage.workspace {
        Some(workspace) => Some(local_file(Some(workspace.known()?.as_str()))),
        None => Some(local_file(workspace_of(environment, address).as_deref())),
    };
    let earlier = |name: &StageAddress| {
        moves
            .iter()
            .find_map(|moved| match (&moved.from.key, &moved.to.key) {
                _ if moved.to == *name => Some(moved.from.clone()),
                (None, None) if moved.to.block() == name.block() => Some(StageAddress {
                    key: name.key.clone(),
                    ..moved.from.clone()
                }),
                _ => None,
            })
    };
    let former = std::iter::successors(earlier(&config.address), earlier).take(moves.len());
    let neighbours = stages
        .iter()
        .filter(|other| other.address.block() != config.address.block());
    let taken = neighbours.filter_map(|other| match &other.tool {
        ToolConfig::Terraform(stage)
            if stage.source.known() == own.source.known() && stays_in_the_folder(stage) =>
        {
            file(stage, &other.address)
        }
        _ => None,
    });
    OtherStates {
        former: former.filter_map(|name| file(own, &name)).collect(),
        taken: taken.collect(),
    }
}
