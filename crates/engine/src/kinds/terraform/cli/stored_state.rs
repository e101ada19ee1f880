//! Reads the state, and checks that its workspace is the one that the user means.

use super::remote::Backend;
use std::path::Path;

use stack_hcl_parse::syntax::Diagnostic;
use stack_hcl_parse::terraform::Engine;

use super::workdir::Workdir;
use super::{failure, init};
use crate::failure::Failure;
use crate::kinds::driver::STATE_SERIAL;
use crate::kinds::terraform::formats::state::State;
use crate::kinds::terraform::instance::request::Request;
use crate::kinds::terraform::secrets::sensitivity;
use crate::kinds::terraform::state::direct::{self, Expected, Settings};
use crate::kinds::terraform::state::names::DEFAULT_WORKSPACE;
use crate::kinds::terraform::state::storage::Storage;
use crate::kinds::terraform::state::{env_vars, initialised};
use crate::system::shell::shell_word;

/// Reads the state's file or object itself where it can, which saves a process and an `init`.
pub(crate) async fn read(request: &Request, workdir: &mut Workdir) -> Result<State, Failure> {
    let state = pull(request, workdir).await?;
    workdir.module.provide_for(&state)?;
    Ok(state)
}

async fn pull(request: &Request, workdir: &mut Workdir) -> Result<State, Failure> {
    if let Some(state) = workdir.storage.file.as_deref().and_then(State::from_file) {
        return Ok(workdir.set_last_state(state));
    }
    // Only the code of its child modules tells which of their attributes are made of a secret.
    if sensitivity::reaches_unread_code(&workdir.module) {
        init::ensure(request, workdir).await?;
    }
    if let Some(state) = read_directly(request, workdir).await? {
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

/// A first apply leaves a state whose lineage is not known beforehand. If there is one in its place
/// already, that is not the engine's, and must not be taken for the result.
pub(crate) async fn check_before_apply(
    request: &Request,
    workdir: &mut Workdir,
) -> Result<(), Failure> {
    if expected(request, workdir).lineages.is_empty() {
        let is_taken = read_directly(request, workdir).await?.is_some();
        workdir.is_led_elsewhere |= is_taken;
    }
    Ok(())
}

/// `None` if the engine has to read it.
async fn read_directly(request: &Request, workdir: &Workdir) -> Result<Option<State>, Failure> {
    let (module, storage) = (&workdir.module, &workdir.storage);
    let expected = expected(request, workdir);
    let is_known = !expected.lineages.is_empty();
    // The arguments of an earlier `init` may be out of date, which only the next one would show.
    let rests_on_an_earlier_init = || {
        storage.backend.is_none()
            && initialised::arguments(&module.data_dir, &storage.kind).is_some()
    };
    let has_its_arguments = workdir.is_initialised
        || (!storage.is_resolved_by_init && (is_known || !rests_on_an_earlier_init()));
    let is_plain = module.tree.is_root_complete() && !module.tree.encrypts_state();
    let is_reachable = storage.file.is_none() && workdir.can_run() && !workdir.is_led_elsewhere;
    if !is_reachable || !has_its_arguments || !is_plain {
        return Ok(None);
    }
    let host = workdir.command().into_host();
    let mut settings = Settings::new(&storage.arguments, storage.workspace.as_deref(), host);
    // The lineage shows whether the engine's version has made a difference.
    settings.may_be_old = !is_known
        && module.engine == Engine::Terraform
        && (workdir.version.as_ref()).is_none_or(|it| it.release < (1, 6));
    direct::read(&request.step, &storage.kind, settings, &expected).await
}

/// By the state that was last read in this run, or else by the ledger.
fn expected(request: &Request, workdir: &Workdir) -> Expected {
    match workdir.last_state() {
        Some(last) => Expected {
            // An empty one may never have been stored, and would then get another lineage.
            lineages: Vec::from_iter(
                (!last.is_empty() && !last.lineage().is_empty()).then(|| last.lineage().to_owned()),
            ),
            least_serial: last
                .serial()
                .saturating_add(workdir.may_have_written().into()),
        },
        None => {
            let identity = request.situation.recorded_identity.as_ref();
            Expected {
                lineages: identity.map(|it| it.marks.clone()).unwrap_or_default(),
                least_serial: request.step.memo(STATE_SERIAL).unwrap_or_default(),
            }
        }
    }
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
