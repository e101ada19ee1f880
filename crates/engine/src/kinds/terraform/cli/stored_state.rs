//! Reads the state, and checks that its workspace is the one that the user means.

use super::remote::Backend;
use std::path::Path;

use stack_hcl_parse::syntax::Diagnostic;
use stack_hcl_parse::terraform::Engine;

use super::workdir::Workdir;
use super::{failure, init};
use crate::failure::Failure;
use crate::kinds::terraform::formats::state::State;
use crate::kinds::terraform::instance::request::Request;
use crate::kinds::terraform::state::env_vars;
use crate::kinds::terraform::state::names::DEFAULT_WORKSPACE;
use crate::kinds::terraform::state::storage::Storage;
use crate::system::shell::shell_word;

/// Reads a local state from its file, which saves a process and an `init`.
pub(crate) async fn read(request: &Request, workdir: &mut Workdir) -> Result<State, Failure> {
    let state = pull(request, workdir).await?;
    workdir.module.provide_for(&state)?;
    Ok(state)
}

async fn pull(request: &Request, workdir: &mut Workdir) -> Result<State, Failure> {
    if let Some(state) = workdir.storage.file.as_deref().and_then(State::from_file) {
        return Ok(workdir.set_last_state(state));
    }
    init::ensure(request, workdir).await?;
    let _override = workdir.hold_override("").await?;
    let output = workdir
        .command()
        .args(["state", "pull"])
        .args(workdir.early_variables())
        .secret_stdout()
        .run()
        .await?;
    if !output.success() {
        let program = workdir.module.engine.program();
        let message = format!("{program} could not read the state");
        return Err(failure::tool_failure(&output, message));
    }
    Ok(workdir.set_last_state(State::parse(&output.stdout)?))
}

/// Takes the place that the stage's backend names by itself, if that is where the state is.
pub(crate) async fn find_unmerged(request: &Request, workdir: &mut Workdir) -> Result<(), Failure> {
    let Some(unmerged) = workdir.storage.unmerged.take() else {
        return Ok(());
    };
    if !has_state(workdir, &unmerged).await? {
        return Ok(());
    }
    let (stage, merged) = (&request.common.address, &workdir.storage);
    let places = format!(
        "its own `backend` alone names {}\nwith its module's, that would be {}",
        unmerged.describe(),
        merged.describe()
    );
    let explained = |problem: Diagnostic| {
        problem.at(&request.common.span, "").with_detail(&*places).with_help(
            "say which is meant: set the argument that differs in the stage's `backend`, to `null` for the first",
        )
    };
    if has_state(workdir, merged).await? {
        let error = Diagnostic::error(format!("{stage} has a state in two places"));
        return Err(explained(error).into());
    }
    let warning = format!("{stage} keeps the state that its own `backend` names");
    request.step.notice(explained(Diagnostic::warning(warning)));
    workdir.storage = *unmerged;
    Ok(())
}

async fn has_state(workdir: &Workdir, storage: &Storage) -> Result<bool, Failure> {
    let Some(given) = &storage.backend else {
        return Ok(false);
    };
    let failed = format!(
        "cannot tell whether there is a state in {}",
        storage.describe()
    );
    let (kind, arguments) = (given.kind.as_str(), &given.arguments);
    let remote = workdir
        .connect(Backend::Given { kind, arguments }, &failed)
        .await?;
    let launch = |dir: &Path| workdir.with_workspace(workdir.bare_command(dir));
    Ok(!remote.pull(&launch, &failed).await?.is_empty())
}

/// In a folder with resources that no environment has recorded, `-e NAME` may mean those. It would
/// build them all again in a new workspace, so it stops unless that workspace exists.
pub(crate) async fn check_workspace(
    request: &Request,
    workdir: &mut Workdir,
) -> Result<(), Failure> {
    let shared = request.step.shared();
    let name = &shared.environment;
    let usual = env_vars::usual_workspace(&workdir.module.dir, request.step.host());
    let is_new_here = request.passthrough
        && request.situation.recorded.is_none()
        && request.config.workspace.is_none()
        && workdir.storage.workspace.as_ref() == Some(name)
        && *name != usual;
    if !is_new_here || !workdir.can_run() || exists(request, workdir, name).await? {
        return Ok(());
    }
    let other = workdir
        .storage
        .in_workspace(request, &workdir.module.dir, Some(usual.clone()))
        .await?;
    let ours = (request.situation.analysis.stack(), &*shared.environment);
    let neighbours = shared
        .ledger
        .neighbours(ours, None, &shared.host)
        .await?
        .readable;
    let mut records = neighbours.iter().flat_map(|it| it.records.values());
    if records.any(|record| record.place.as_ref() == Some(&other.place)) {
        return Ok(());
    }
    let own: Storage = std::mem::replace(&mut workdir.storage, other);
    let state = read(request, workdir).await;
    workdir.forget_state();
    workdir.storage = own;
    if state?.managed().next().is_none() {
        return Ok(());
    }
    Err(Diagnostic::error(format!("`-e {name}` means the workspace `{name}`, which does not exist, and the workspace `{usual}` has resources"))
        .with_help(format!("leave `-e` out to act on those; for a second set of them, first run `{} workspace new {}`", workdir.module.engine.program(), shell_word(name)))
        .into())
}

async fn exists(request: &Request, workdir: &mut Workdir, name: &str) -> Result<bool, Failure> {
    if let Some(file) = &workdir.storage.file {
        return Ok(file.parent().is_some_and(Path::is_dir));
    }
    init::ensure(request, workdir).await?;
    let _override = workdir.hold_override("").await?;
    // To open a workspace would be to create it.
    let output = workdir
        .command()
        .env(env_vars::WORKSPACE, DEFAULT_WORKSPACE)
        .args(["workspace", "list"])
        // Terraform's takes no variables.
        .args(
            workdir
                .early_variables()
                .into_iter()
                .filter(|_| workdir.module.engine == Engine::Tofu),
        )
        .run()
        .await?;
    if !output.success() {
        let problem = Diagnostic::error(format!(
            "`-e {name}` needs a workspace of that name, and the backend lists none"
        ));
        return Err(output
            .failure_from(problem.with_help("leave `-e` out to act on the module's own state")));
    }
    let listed = String::from_utf8_lossy(&output.stdout);
    Ok(listed.split_whitespace().any(|listed| listed == name))
}
