//! Runs `init` when something that it depends on has changed, and never two in one folder at once.

pub(crate) mod plugin_cache;
pub(crate) mod providers;

use std::os::unix::fs::symlink;
use std::path::Path;

use sha2::{Digest, Sha256};
use stack_hcl_parse::eval::View;
use stack_hcl_parse::syntax::Diagnostic;

use super::overlay::Overlay;
use super::remote::{Backend, Remote};
use super::workdir::Site;
use super::{files, unsaved};
use crate::event::Activity;
use crate::failure::Failure;
use crate::kinds::terraform::Request;
use crate::kinds::terraform::formats::problem;
use crate::kinds::terraform::instance::engine;
use crate::kinds::terraform::operations::migrate::Origin;
use crate::kinds::terraform::state::initialised;
use crate::kinds::terraform::state::storage::DEFAULT_WORKSPACE;
use crate::system::process::{Command, FileLock, Output};
use providers::Supply;
use stack_hcl_parse::terraform::LOCK_FILE;
use stack_hcl_parse::terraform::ModuleBackend;

/// In the data folder: a digest of what the last `init` saw.
const STAMP: &str = "stack-init";

pub(crate) async fn ensure(request: &Request, site: &mut Site) -> Result<(), Failure> {
    if site.is_initialised {
        return Ok(());
    }
    warn_of_surroundings(request, site).await;
    ensure_installed(request, site, !site.location.has_private_backend()).await?;
    connect_backend(request, site).await?;
    follow_backend(request, site).await?;
    if let Some(file) = request
        .stack_file
        .as_ref()
        .filter(|_| !request.implicit && site.commit.is_none())
    {
        initialised::note_user(&site.dir, file);
    }
    site.is_initialised = true;
    Ok(())
}

/// From here on, the state's location is the one that the engine has been set up for.
async fn follow_backend(request: &Request, site: &mut Site) -> Result<(), Failure> {
    let location = &site.location;
    if !location.is_steered && (location.backend.is_some() || site.tree.backend().is_none()) {
        return Ok(());
    }
    let data_dir = site
        .remote
        .as_ref()
        .map_or(site.data_dir.clone(), Remote::data_dir);
    let Some(found) = initialised::arguments(&data_dir, &location.kind) else {
        let message = format!(
            "`{} init` has not set up the {} backend of {}",
            site.engine.program(),
            location.kind,
            request.common.address
        );
        return Err(Diagnostic::error(message)
            .at(&request.common.span, "")
            .with_help(format!(
                "take `-backend=false` out of the stage's `env`, or delete {}",
                site.data_dir.join(STAMP).display()
            ))
            .into());
    };
    site.location = location.as_initialised(request, &site.dir, found).await?;
    site.is_where_recorded = site
        .location
        .is_recorded_as(request, &site.dir, &site.tree)
        .await?;
    Ok(())
}

/// Installs modules and providers for a stage that cannot run yet, so that a saved plan can pin them.
pub(crate) async fn without_backend(request: &Request, site: &mut Site) -> Result<(), Failure> {
    ensure_installed(request, site, false).await
}

/// Installs before the stage's turn, unless that would reach for a backend that may not exist yet.
pub(crate) async fn ahead(request: &Request, site: &mut Site) -> Result<(), Failure> {
    let has_remote_of_its_own =
        !site.location.has_private_backend() && site.location.file.is_none();
    if has_remote_of_its_own && request.guessed_inputs.is_none() {
        return Ok(());
    }
    ensure_installed(request, site, !site.location.has_private_backend()).await
}

async fn ensure_installed(
    request: &Request,
    site: &mut Site,
    with_backend: bool,
) -> Result<(), Failure> {
    let version = engine::version(&site.step, site.engine).await;
    site.version = Some(version.map_err(|failure| failure.or_at(&request.common.span))?);
    if is_installed(site, with_backend) {
        return Ok(());
    }
    install(request, site, with_backend, false).await
}

pub(crate) fn is_asked_for(site: &Site, failure: &Failure) -> bool {
    let text = failure
        .text()
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    let hints = [
        &format!("{} init", site.engine.program()),
        "Required plugins are not installed",
        "there is no package for",
    ];
    hints.iter().any(|hint| text.contains(hint))
}

/// For when the engine says that it is not initialised, whatever the stamp says.
pub(crate) async fn again(request: &Request, site: &mut Site) -> Result<(), Failure> {
    install(request, site, !site.location.has_private_backend(), true).await?;
    if site.remote.is_some() {
        // The state may name a provider that the module no longer does.
        let _overlay = site.overlay("").await?;
        let output = run_init(request, site, &|| init_command(site, site.command())).await?;
        if !output.success() {
            return Err(failed(site, &output).or_at(&request.common.span));
        }
    }
    follow_backend(request, site).await
}

async fn warn_of_surroundings(request: &Request, site: &Site) {
    let step = &site.step;
    let mut ignored = engine::redirecting_variables(step.host());
    ignored.retain(|name| {
        step.host().var(name).is_some() && (!request.passthrough || name.starts_with("TF_CLI_ARGS"))
    });
    let warn = async {
        let message = format!(
            "{} in the environment: not passed on, as the stack decides that",
            ignored.join(", ")
        );
        step.notice(Diagnostic::warning(message));
        Ok(String::new())
    };
    if !ignored.is_empty() && !step.is_speculative() {
        drop(
            step.shared()
                .once(vec!["redirecting variables".to_owned()], warn)
                .await,
        );
    }
    if let Some(errored) = unsaved::left(request, site) {
        step.notice(
            Diagnostic::warning(errored.message()).with_help(errored.help().unwrap_or_default()),
        );
    }
}

fn is_installed(site: &Site, with_backend: bool) -> bool {
    let stamp = std::fs::read_to_string(site.data_dir.join(STAMP)).unwrap_or_default();
    let (digest, has_backend) = stamp.split_once(' ').unwrap_or_default();
    let is_set_up =
        |own: ModuleBackend| initialised::arguments(&site.data_dir, &own.kind).is_some();
    digest == fingerprint(site)
        && (!with_backend || (has_backend == "true" && site.tree.backend().is_none_or(is_set_up)))
}

fn fingerprint(site: &Site) -> String {
    let mut digest = Sha256::new();
    digest.update(site.engine.program());
    digest.update(
        site.version
            .as_ref()
            .map(|version| version.text.as_str())
            .unwrap_or_default(),
    );
    for file in site
        .tree
        .files()
        .into_iter()
        .chain([site.dir.join(LOCK_FILE)])
    {
        digest.update(file.as_os_str().as_encoded_bytes());
        digest.update(Sha256::digest(std::fs::read(file).unwrap_or_default()));
    }
    hex::encode(digest.finalize())
}

/// Installs modules and providers once for all the instances that share the folder.
async fn install(
    request: &Request,
    site: &mut Site,
    with_backend: bool,
    force: bool,
) -> Result<(), Failure> {
    site.step.status("initialising");
    let _timed = site.step.stopwatch(Activity::Init);
    files::check_data_dir(site)?;
    create_data_dir(&site.data_dir)?;
    let _turn = FileLock::acquire(&site.data_dir, &site.step).await?;
    site.reread_tree();
    if !force && is_installed(site, with_backend) {
        return Ok(());
    }

    let overlay = Overlay::hold(&site.step, &site.dir, "").await?;
    let command = || {
        let command = init_command(site, site.with_data_dir(site.bare_command(&site.dir)));
        in_existing_workspace(site, command).args((!with_backend).then_some("-backend=false"))
    };
    let mut output = run_init(request, site, &command).await?;
    if !output.success()
        && output.stderr.contains("Backend configuration changed")
        && state_is_in_place(request, site)
    {
        output = run_init(request, site, &|| command().arg("-reconfigure")).await?;
    }
    drop(overlay);
    if !output.success() {
        return Err(failed(site, &output));
    }
    site.reread_tree();
    if let Some(own) = site.tree.backend().filter(|_| with_backend) {
        initialised::note_block(&site.data_dir, &own)?;
    }
    Ok(fs_err::write(
        site.data_dir.join(STAMP),
        format!("{} {with_backend}", fingerprint(site)),
    )?)
}

/// Most backends cannot be initialised in a workspace that does not exist yet; HCP needs its own.
fn in_existing_workspace(site: &Site, init: Command) -> Command {
    match &site.location.workspace {
        Some(_) if matches!(site.location.kind.as_str(), "cloud" | "remote") => {
            site.with_workspace(init)
        }
        Some(_) => init.env("TF_WORKSPACE", DEFAULT_WORKSPACE),
        None => init,
    }
}

/// Runs an `init` that may install providers, with a plugin cache of its own.
async fn run_init(
    request: &Request,
    site: &Site,
    command: &(dyn Fn() -> Command + Sync),
) -> Result<Output, Failure> {
    let run = async |supply: Supply| {
        let output = supply.offer_to(command()).run().await;
        supply.settle(site)?;
        output
    };
    match run(Supply::open(request, site).await?).await? {
        output if !output.success() && output.stderr.contains("cache") => {
            run(Supply::empty(site)?).await
        }
        output => Ok(output),
    }
}

/// The ledger shows that the state is where the module says, whatever an earlier `init` was told.
fn state_is_in_place(request: &Request, site: &Site) -> bool {
    let is_partial = site.tree.backend().is_some_and(|backend| backend.is_empty);
    !request.passthrough
        && !is_partial
        && request.situation.recorded.is_some()
        && Origin::of(request, site).is_none()
}

fn init_command(site: &Site, command: Command) -> Command {
    command
        .args(["init", "-input=false", "-no-color"])
        .args(site.early_variables())
}

fn failed(site: &Site, output: &Output) -> Failure {
    problem::tool_failure(output, format!("`{} init` failed", site.engine.program()))
}

fn create_data_dir(data_dir: &Path) -> Result<(), Failure> {
    if data_dir.is_dir() {
        return Ok(());
    }
    fs_err::create_dir_all(data_dir)?;
    Ok(fs_err::write(data_dir.join(".gitignore"), "*\n")?)
}

/// Sets up the instance's own backend in a private data folder.
async fn connect_backend(request: &Request, site: &mut Site) -> Result<(), Failure> {
    let Some(given) = &site.location.backend else {
        return match site.location.is_steered {
            true => connect_modules_backend(request, site).await,
            false => Ok(()),
        };
    };
    if let Some(folder) = site.location.file.as_deref().and_then(Path::parent) {
        fs_err::create_dir_all(folder)?;
    }
    let backend = Backend::Given {
        kind: &given.kind,
        arguments: &given.arguments,
    };
    let failed = format!(
        "the {} backend of {} cannot be used",
        given.kind, request.common.address
    );
    let remote = Remote::connect(&site.step, &|dir| site.bare_command(dir), backend, &failed).await;
    use_remote(
        site,
        remote.map_err(|failure| point_at_argument(request, failure))?,
    )
}

/// The engine works out the arguments. In the shared data folder, each instance would undo the last.
async fn connect_modules_backend(request: &Request, site: &mut Site) -> Result<(), Failure> {
    use_remote(site, Remote::blank(&site.step)?)?;
    let _timed = site.step.stopwatch(Activity::Init);
    let _turn = FileLock::acquire(&site.data_dir, &site.step).await?;
    let _overlay = site.overlay("").await?;
    let command =
        || in_existing_workspace(site, init_command(site, site.command())).arg("-get=false");
    match run_init(request, site, &command).await? {
        output if output.success() => Ok(()),
        output => Err(failed(site, &output).or_at(&request.common.span)),
    }
}

/// The private data folder borrows the installed modules and providers.
fn use_remote(site: &mut Site, remote: Remote) -> Result<(), Failure> {
    if !site.data_dir.join("providers").is_dir() {
        files::check_data_dir(site)?;
        fs_err::create_dir_all(site.data_dir.join("providers"))?;
    }
    for name in ["modules", "providers"] {
        symlink(site.data_dir.join(name), remote.data_dir().join(name))?;
    }
    site.remote = Some(remote);
    Ok(())
}

/// The engine blames a temporary file, so the argument that it names is looked up in the stack file.
fn point_at_argument(request: &Request, failure: Failure) -> Failure {
    let complaint = failure.text();
    let Some(backend) = &request.config.backend else {
        return failure;
    };
    let named = match backend.arguments.value.expose() {
        View::Mapping(entries) => entries
            .keys()
            .find(|name| complaint.contains(&format!("\"{name}\"")))
            .cloned(),
        _ => None,
    };
    failure.or_at(named.map_or(&backend.span, |name| backend.arguments.span_of(&name)))
}
