//! `apply --migrate-state`: moves a state to where its stage now keeps it.
//!
//! The old state stays whole until the new one has been read back.

use std::path::{Path, PathBuf};

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::syntax::Diagnostic;

use super::apply::Ticket;
use crate::failure::Failure;
use crate::kinds::driver::Planned;
use crate::kinds::place::describe_place;
use crate::kinds::terraform::cli::remote::{Backend, Remote};
use crate::kinds::terraform::cli::workdir::Workdir;
use crate::kinds::terraform::formats::state::State;
use crate::kinds::terraform::instance::module::Module;
use crate::kinds::terraform::instance::request::Request;
use crate::kinds::terraform::report::stage_plan;
use crate::kinds::terraform::secrets::backend::{self, is_credential};
use crate::kinds::terraform::state::origin::Origin;
use crate::ledger::Place;
use crate::plan::{Deferred, Sends, StageAction, StagePlan};
use crate::step::Step;
use crate::system::folders::{create_private_dir, file_name};
use crate::system::paths::relative;

const ABANDONED: &str = "abandoned_places";

/// The backends that the stage's state was moved out of. Each still has a stale copy.
pub(crate) fn abandoned_places(step: &Step) -> Vec<Place> {
    step.memo(ABANDONED).unwrap_or_default()
}

/// Nothing is planned against a place that is still empty.
pub(crate) fn plan(origin: Origin, request: &Request, workdir: &Workdir) -> Planned<Ticket> {
    let mut plan = StagePlan::new(request.common.address.clone(), StageAction::Update);
    plan.notes.push(format!(
        "its state is moved here from {}",
        origin.name(&workdir.module.step)
    ));
    plan.deferred.push(Deferred {
        address: plan.address.to_string(),
        waits_for: vec!["--migrate-state".to_owned()],
    });
    // The ledger keeps the old place until the move is made.
    Planned {
        place: None,
        ticket: Some(Ticket::Migration(origin)),
        sends: Sends::Later,
        ..stage_plan::planned(Some(workdir), plan, Value::unknown())
    }
}

pub(crate) async fn apply(
    origin: &Origin,
    request: &Request,
    workdir: &Workdir,
) -> Result<(), Failure> {
    let step = &request.step;
    step.status("moving the state");
    let state = read(origin, workdir).await?;
    let backup = back_up(&workdir.module, &state)?;
    let destination = Destination::open(workdir).await?;
    let present = destination.read(workdir).await?;
    if present.is_empty() {
        destination.write(workdir, &backup).await?;
    }
    if !destination.read(workdir).await?.has_same_content(&state) {
        let address = &request.common.address;
        let place = describe_place(&workdir.storage.place);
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
            origin.name(&workdir.module.step)
        ))
        .into());
    }
    let kept = match origin {
        Origin::File(file) => {
            let aside =
                file.with_added_extension(format!("{}.backup", jiff::Timestamp::now().as_second()));
            fs_err::rename(file, &aside)?;
            fs_err::remove_file(backup)?;
            aside
        }
        Origin::Backend { place, .. } => {
            let mut abandoned = abandoned_places(&workdir.module.step);
            abandoned.retain(|old| old != place && *old != workdir.storage.place);
            abandoned.push(place.clone());
            step.set_memo(ABANDONED, Some(&abandoned)).await?;
            backup
        }
    };
    let kept = relative(&kept, &workdir.module.step.shared().root);
    step.notice(Diagnostic::warning(format!(
        "the state was moved; its backup {kept} may hold secrets"
    )));
    Ok(())
}

async fn read(origin: &Origin, workdir: &Workdir) -> Result<State, Failure> {
    let (settings, place) = match origin {
        Origin::File(file) => return Ok(State::parse(&fs_err::read(file)?)?),
        Origin::Backend { settings, place } => (settings, place),
    };
    let (workspace, here) = (place.get("workspace"), &workdir.storage.place);
    let lost = place
        .iter()
        .find(|(name, value)| backend::is_digest(value) && here.get(*name) != Some(*value));
    if let Some((name, _)) = lost {
        return Err(Diagnostic::error(format!("the state cannot be moved: its old `{name}` was sensitive, so the ledger does not have it"))
                .with_help("move it by hand, with `state pull` and `state push` through `stack exec`")
                .into());
    }
    // The ledger has no secrets, so a backend of the same type lends its own.
    let is_withheld = |name: &str| {
        let kept = workdir.storage.settings.as_ref();
        place.get(name) == here.get(name)
            && kept.is_some_and(|kept| !kept.arguments.contains_key(name))
    };
    let mut arguments = settings.arguments.clone();
    let current = workdir.storage.backend.as_ref();
    let current = current.filter(|backend| backend.kind == settings.kind);
    let current = current.and_then(|backend| backend.arguments.expose_json());
    let current = current.iter().filter_map(|it| it.as_object()).flatten();
    for (name, value) in current.filter(|(name, _)| is_credential(name) || is_withheld(name)) {
        arguments.entry(name).or_insert(value.clone());
    }
    let name = origin.name(&workdir.module.step);
    let failed = format!("the state in {name} cannot be read");
    let (kind, arguments) = (&settings.kind, &Value::from_json(&arguments.into()));
    let backend = Backend::Given { kind, arguments };
    let remote = workdir.connect(backend, &failed).await?;
    let workspace = workspace.map(|name| ("TF_WORKSPACE", name));
    let launch = |dir: &Path| workdir.bare_command(dir).envs(workspace);
    remote.pull(&launch, &failed).await
}

fn back_up(module: &Module, state: &State) -> Result<PathBuf, Failure> {
    let shared = module.step.shared();
    let dir = shared.work.path().join("backups");
    create_private_dir(&dir)?;
    let name = format!(
        "{}-{}-{}",
        shared.environment,
        module.step.name(),
        jiff::Timestamp::now().as_second()
    );
    let backup = dir.join(file_name(&name)).with_added_extension("tfstate");
    module
        .step
        .private_file(".tfstate", &state.copy_with(|_| true))?
        .persist(&backup)
        .map_err(|error| error.error)?;
    Ok(backup)
}

enum Destination<'a> {
    File(&'a Path),
    Backend(Remote),
}

impl<'a> Destination<'a> {
    const FAILED: &'static str = "the state's new place cannot be reached";

    async fn open(workdir: &'a Workdir) -> Result<Self, Failure> {
        let written = workdir.module.tree.backend().map(|backend| backend.text);
        let written = written.unwrap_or_default();
        let resolved = Value::object(workdir.storage.arguments.clone());
        let backend = match (&workdir.storage.file, &workdir.storage.backend) {
            (None, None) if workdir.storage.is_resolved_by_init => Backend::Given {
                kind: &workdir.storage.kind,
                arguments: &resolved,
            },
            (Some(file), _) => return Ok(Self::File(file)),
            (None, Some(given)) => Backend::Given {
                kind: &given.kind,
                arguments: &given.arguments,
            },
            (None, None) => Backend::Written(&written),
        };
        Ok(Self::Backend(workdir.connect(backend, Self::FAILED).await?))
    }

    async fn read(&self, workdir: &Workdir) -> Result<State, Failure> {
        match self {
            Self::File(file) if !file.exists() => Ok(State::default()),
            Self::File(file) => Ok(State::parse(&fs_err::read(file)?)?),
            Self::Backend(remote) => {
                let launch = |dir: &Path| workdir.with_workspace(workdir.bare_command(dir));
                remote.pull(&launch, Self::FAILED).await
            }
        }
    }

    async fn write(&self, workdir: &Workdir, state: &Path) -> Result<(), Failure> {
        match self {
            Self::File(file) => {
                fs_err::create_dir_all(file.parent().unwrap_or(file))?;
                Ok(fs_err::copy(state, file).map(drop)?)
            }
            Self::Backend(remote) => {
                let launch = |dir: &Path| workdir.with_workspace(workdir.bare_command(dir));
                remote.push(&launch, state, Self::FAILED).await
            }
        }
    }
}
