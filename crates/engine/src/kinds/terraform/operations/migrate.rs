//! `apply --migrate-state`: moves a state to where its stage now keeps it.
//!
//! The old state stays whole until the new one has been read back.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use stack_hcl_parse::eval::Value;
use stack_hcl_parse::syntax::Diagnostic;

use crate::failure::Failure;
use crate::kinds::driver::Planned;
use crate::kinds::place::describe_place;
use crate::kinds::terraform::cli::remote::{Backend, Remote};
use crate::kinds::terraform::cli::workdir::Site;
use crate::kinds::terraform::formats::state::State;
use crate::kinds::terraform::report::stage_plan;
use crate::kinds::terraform::secrets::backend;
use crate::kinds::terraform::state::storage::{self, is_credential};
use crate::kinds::terraform::{Request, Ticket};
use crate::ledger::Place;
use crate::plan::{Deferred, StageAction, StagePlan};
use crate::step::Step;
use crate::system::folders::{create_private_dir, file_name};
use crate::system::paths::{normalize, relative};

/// The memo that says how to reach the backend again once the stack file no longer does.
pub(crate) const BACKEND: &str = "backend";

const ABANDONED: &str = "abandoned_places";

/// The backends that the stage's state was moved out of. Each still has a stale copy.
pub(crate) fn abandoned_places(step: &Step) -> Vec<Place> {
    step.memo(ABANDONED).unwrap_or_default()
}

/// A backend's settings, without its credentials.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Settings {
    pub(crate) kind: String,
    pub(crate) arguments: serde_json::Map<String, serde_json::Value>,
}

/// Where a state was left.
pub(crate) enum Origin {
    File(PathBuf),
    Backend { settings: Settings, place: Place },
}

impl Origin {
    /// `None` if the state is where it should be.
    pub(crate) fn of(request: &Request, site: &Site) -> Option<Self> {
        let has_resources = |file: &PathBuf| {
            State::from_file(file).is_none_or(|state| state.managed().next().is_some())
        };
        let recorded = request
            .situation
            .recorded
            .as_ref()
            .filter(|_| !request.passthrough || storage::instance_name(request).is_some());
        match recorded {
            Some(recorded) if *recorded == site.location.place => None,
            Some(_) if site.is_where_recorded && site.location.file.is_none() => None,
            Some(recorded) => match recorded.get("state") {
                Some(file) => Some(normalize(&site.step.shared().root.join(file)))
                    .filter(has_resources)
                    .map(Self::File),
                None => site.step.memo(BACKEND).map(|settings| Self::Backend {
                    settings,
                    place: recorded.clone(),
                }),
            },
            // With no record to go by: where the state would be with no backend, or under a former name.
            None => {
                let workspace = site
                    .location
                    .workspace
                    .clone()
                    .or_else(|| storage::instance_name(request));
                let has_backend = site.location.backend.is_some() || site.location.file.is_none();
                let usual = has_backend.then(|| storage::local_file(workspace.as_deref()));
                let (leads, shared) = (&request.leads, site.step.shared());
                let is_recorded = |file: &PathBuf| {
                    let file = relative(file, &shared.root);
                    let records = shared.ledger.records();
                    let mut places = records.values().filter_map(|record| record.place.as_ref());
                    !request.passthrough && places.any(|place| place.get("state") == Some(&file))
                };
                (usual.iter().chain(&leads.former))
                    .filter(|file| !leads.taken.contains(*file))
                    .map(|file| site.dir.join(file))
                    .find(|file| {
                        site.location.file.as_ref() != Some(file)
                            && has_resources(file)
                            && !is_recorded(file)
                    })
                    .map(Self::File)
            }
        }
    }

    fn name(&self, site: &Site) -> String {
        match self {
            Self::File(file) => relative(file, &site.step.shared().root),
            Self::Backend { place, .. } => describe_place(place),
        }
    }

    pub(crate) fn left_behind(&self, request: &Request, site: &Site) -> Diagnostic {
        let span = request
            .config
            .backend
            .as_ref()
            .map_or(&request.common.span, |backend| &backend.span);
        Diagnostic::error(format!("the state of {} has to be moved", request.common.address))
            .at(span, "")
            .with_detail(format!("it is in {}\nit would now be in {}", self.name(site), describe_place(&site.location.place)))
            .with_help("move it with `stack apply --migrate-state`, or set the arguments that keep it where it is")
    }

    /// Nothing is planned against a place that is still empty.
    pub(crate) fn plan(self, request: &Request, site: &Site) -> Planned<Ticket> {
        let mut plan = StagePlan::new(request.common.address.clone(), StageAction::Update);
        plan.notes
            .push(format!("its state is moved here from {}", self.name(site)));
        plan.deferred.push(Deferred {
            address: plan.address.to_string(),
            waits_for: vec!["--migrate-state".to_owned()],
        });
        // The ledger keeps the old place until the move is made.
        Planned {
            place: None,
            ticket: Some(Ticket::Migration(self)),
            ..stage_plan::planned(Some(site), plan, Value::unknown())
        }
    }

    pub(crate) async fn migrate(&self, request: &Request, site: &Site) -> Result<(), Failure> {
        site.step.status("moving the state");
        let state = self.read(site).await?;
        let backup = self.back_up(site, &state)?;
        let destination = Destination::open(site).await?;
        let present = destination.read(site).await?;
        if present.is_empty() {
            destination.write(site, &backup).await?;
        }
        if !destination.read(site).await?.has_same_content(&state) {
            let (address, place) = (
                &request.common.address,
                describe_place(&site.location.place),
            );
            let problem = if present.is_empty() {
                "it did not arrive whole"
            } else {
                "that is not empty"
            };
            return Err(Diagnostic::error(format!(
                "the state of {address} cannot move to {place}: {problem}"
            ))
            .at(&request.common.span, "")
            .with_help(format!(
                "nothing was taken from {}; choose a place that no other state uses",
                self.name(site)
            ))
            .into());
        }
        let kept = match self {
            Self::File(file) => {
                let aside = file
                    .with_added_extension(format!("{}.backup", jiff::Timestamp::now().as_second()));
                fs_err::rename(file, &aside)?;
                fs_err::remove_file(backup)?;
                aside
            }
            Self::Backend { place, .. } => {
                let mut abandoned = abandoned_places(&site.step);
                abandoned.retain(|old| old != place && *old != site.location.place);
                abandoned.push(place.clone());
                site.step.set_memo(ABANDONED, Some(&abandoned)).await?;
                backup
            }
        };
        let kept = relative(&kept, &site.step.shared().root);
        site.step.notice(Diagnostic::warning(format!(
            "the state was moved; its backup {kept} may hold secrets"
        )));
        Ok(())
    }

    async fn read(&self, site: &Site) -> Result<State, Failure> {
        let (settings, place) = match self {
            Self::File(file) => return Ok(State::parse(&fs_err::read(file)?)?),
            Self::Backend { settings, place } => (settings, place),
        };
        let (workspace, here) = (place.get("workspace"), &site.location.place);
        let lost = place
            .iter()
            .find(|(name, value)| backend::is_sealed(value) && here.get(*name) != Some(*value));
        if let Some((name, _)) = lost {
            return Err(Diagnostic::error(format!("the state cannot be moved: its old `{name}` was sensitive, so the ledger does not have it"))
                .with_help("move it by hand, with `state pull` and `state push` through `stack exec`")
                .into());
        }
        // The ledger has no secrets, so a backend of the same type lends its own.
        let is_withheld = |name: &str| {
            let kept = site.location.settings.as_ref();
            place.get(name) == here.get(name)
                && kept.is_some_and(|kept| !kept.arguments.contains_key(name))
        };
        let mut arguments = settings.arguments.clone();
        let current = site
            .location
            .backend
            .as_ref()
            .filter(|backend| backend.kind == settings.kind);
        let current = current
            .and_then(|backend| backend.arguments.expose_json())
            .unwrap_or_default();
        for (name, value) in current
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, _)| is_credential(name) || is_withheld(name))
        {
            arguments.entry(name).or_insert(value.clone());
        }
        let (arguments, failed) = (
            Value::from_json(&arguments.into()),
            format!("the state in {} cannot be read", self.name(site)),
        );
        let backend = Backend::Given {
            kind: &settings.kind,
            arguments: &arguments,
        };
        let remote =
            Remote::connect(&site.step, &|dir| site.bare_command(dir), backend, &failed).await?;
        remote
            .pull(
                &|dir| {
                    site.bare_command(dir)
                        .envs(workspace.map(|name| ("TF_WORKSPACE", name)))
                },
                &failed,
            )
            .await
    }

    fn back_up(&self, site: &Site, state: &State) -> Result<PathBuf, Failure> {
        let shared = site.step.shared();
        let dir = shared.work.path().join("backups");
        create_private_dir(&dir)?;
        let name = format!(
            "{}-{}-{}",
            shared.environment,
            site.step.name(),
            jiff::Timestamp::now().as_second()
        );
        let backup = dir.join(file_name(&name)).with_added_extension("tfstate");
        site.step
            .private_file(".tfstate", &state.copy_with(|_| true))?
            .persist(&backup)
            .map_err(|error| error.error)?;
        Ok(backup)
    }
}

enum Destination<'a> {
    File(&'a Path),
    Backend(Remote),
}

impl<'a> Destination<'a> {
    const FAILED: &'static str = "the state's new place cannot be reached";

    async fn open(site: &'a Site) -> Result<Self, Failure> {
        let written = site
            .tree
            .backend()
            .map(|backend| backend.text)
            .unwrap_or_default();
        let resolved = Value::object(site.location.arguments.clone());
        let backend = match (&site.location.file, &site.location.backend) {
            (None, None) if site.location.is_steered => Backend::Given {
                kind: &site.location.kind,
                arguments: &resolved,
            },
            (Some(file), _) => return Ok(Self::File(file)),
            (None, Some(given)) => Backend::Given {
                kind: &given.kind,
                arguments: &given.arguments,
            },
            (None, None) => Backend::Written(&written),
        };
        Ok(Self::Backend(
            Remote::connect(
                &site.step,
                &|dir| site.bare_command(dir),
                backend,
                Self::FAILED,
            )
            .await?,
        ))
    }

    async fn read(&self, site: &Site) -> Result<State, Failure> {
        match self {
            Self::File(file) if !file.exists() => Ok(State::default()),
            Self::File(file) => Ok(State::parse(&fs_err::read(file)?)?),
            Self::Backend(remote) => {
                remote
                    .pull(
                        &|dir| site.with_workspace(site.bare_command(dir)),
                        Self::FAILED,
                    )
                    .await
            }
        }
    }

    async fn write(&self, site: &Site, state: &Path) -> Result<(), Failure> {
        match self {
            Self::File(file) => {
                fs_err::create_dir_all(file.parent().unwrap_or(file))?;
                Ok(fs_err::copy(state, file).map(drop)?)
            }
            Self::Backend(remote) => {
                remote
                    .push(
                        &|dir| site.with_workspace(site.bare_command(dir)),
                        state,
                        Self::FAILED,
                    )
                    .await
            }
        }
    }
}
