//! Runs `init` when something that it depends on has changed, and never two in one folder at once.

pub(crate) mod by_hand;
mod choose;
pub(crate) mod lock;
pub(crate) mod pinned;
pub(crate) mod providers;

use crate::system::context::TOOL_MEMORY;
use std::path::Path;

use fs_err::os::unix::fs::symlink;
use sha2::{Digest, Sha256};
use stack_hcl_parse::eval::View;
use stack_hcl_parse::stack::STACK_FILE;
use stack_hcl_parse::syntax::Diagnostic;
use stack_hcl_parse::terraform::ModuleBackend;

use self::pinned::Pinned;
use self::providers::{Installation, Reuse};
use super::remote::{Backend, Remote};
use super::workdir::Workdir;
use super::{failure, files, unsaved};
use crate::event::Activity;
use crate::failure::Failure;
use crate::kinds::terraform::instance::engine;
use crate::kinds::terraform::instance::module::Module;
use crate::kinds::terraform::instance::request::Request;
use crate::kinds::terraform::state::initialised;
use crate::kinds::terraform::state::names::DEFAULT_WORKSPACE;
use crate::kinds::terraform::state::origin::Origin;
use crate::system::process::{Command, FileLock, Output};
use crate::system::shell::shell_word;

/// In the data folder: a digest of what the last `init` saw.
const STAMP: &str = "stack-init";

pub(crate) async fn ensure(request: &Request, workdir: &mut Workdir) -> Result<(), Failure> {
    if workdir.is_initialised {
        return Ok(());
    }
    warn_of_variables_and_unsaved_state(request, workdir).await;
    ensure_installed(request, workdir, !workdir.storage.has_private_backend()).await?;
    connect_backend(request, workdir).await?;
    follow_backend(request, workdir).await?;
    let is_local_module_of_a_stack = !request.implicit && workdir.module.revision.is_none();
    if is_local_module_of_a_stack && let Some(file) = &request.stack_file {
        initialised::register_stack_file(&workdir.module.dir, file);
    }
    workdir.is_initialised = true;
    Ok(())
}

/// From here on, the state's place is the one that the engine has been set up for.
async fn follow_backend(request: &Request, workdir: &mut Workdir) -> Result<(), Failure> {
    let module = &workdir.module;
    let storage = &workdir.storage;
    if !storage.is_resolved_by_init
        && (storage.backend.is_some() || module.tree.backend().is_none())
    {
        return Ok(());
    }
    let data_dir = workdir
        .remote
        .as_ref()
        .map_or(module.data_dir.clone(), Remote::data_dir);
    let Some(found) = initialised::arguments(&data_dir, &storage.kind) else {
        let message = format!(
            "`{} init` has not set up the {} backend of {}",
            module.engine.program(),
            storage.kind,
            request.common.address
        );
        return Err(Diagnostic::error(message)
            .at(&request.common.span, "")
            .with_help(format!(
                "take `-backend=false` out of the stage's `env`, or delete {}",
                module.data_dir.join(STAMP).display()
            ))
            .into());
    };
    let mut storage = storage.as_initialised(request, &module.dir, found).await?;
    storage.is_where_recorded = storage
        .is_recorded_as(request, &module.dir, &module.tree)
        .await?;
    workdir.storage = storage;
    Ok(())
}

/// Installs modules and providers for a stage that cannot run yet, so that a saved plan can pin them.
pub(crate) async fn without_backend(
    request: &Request,
    workdir: &mut Workdir,
) -> Result<(), Failure> {
    ensure_installed(request, workdir, false).await
}

/// Installs before the stage's turn, unless that would reach for a backend that may not exist yet.
pub(crate) async fn speculatively(request: &Request, workdir: &mut Workdir) -> Result<(), Failure> {
    let has_remote_of_its_own =
        !workdir.storage.has_private_backend() && workdir.storage.file.is_none();
    if has_remote_of_its_own && request.guessed_inputs.is_none() {
        return Ok(());
    }
    ensure_installed(request, workdir, !workdir.storage.has_private_backend()).await
}

async fn ensure_installed(
    request: &Request,
    workdir: &mut Workdir,
    with_backend: bool,
) -> Result<(), Failure> {
    find_version(request, workdir).await?;
    if is_installed(request, workdir, with_backend) {
        return Ok(());
    }
    install(request, workdir, with_backend, false).await
}

async fn find_version(request: &Request, workdir: &mut Workdir) -> Result<(), Failure> {
    let version = workdir.ask_version().await;
    workdir.version = Some(version.map_err(|failure| failure.or_at(&request.common.span))?);
    Ok(())
}

pub(crate) fn failure_asks_for_init(module: &Module, failure: &Failure) -> bool {
    let text = failure
        .text()
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    let hints = [
        &format!("{} init", module.engine.program()),
        "Required plugins are not installed",
        "there is no package for",
    ];
    hints.iter().any(|hint| text.contains(hint))
}

/// Runs `init` whatever the stamp says, as the engine has asked for it.
pub(crate) async fn again(request: &Request, workdir: &mut Workdir) -> Result<(), Failure> {
    let with_backend = !workdir.storage.has_private_backend();
    install(request, workdir, with_backend, true).await?;
    if workdir.remote.is_some() {
        // The state may name a provider that the module no longer does.
        let _turn = FileLock::acquire(&workdir.module.data_dir, &workdir.module.step).await?;
        let _override = workdir.hold_override("").await?;
        let command = || init_command(workdir, workdir.command());
        let output = run_init(request, workdir, &command).await?;
        if !output.success() {
            return Err(failed(request, &workdir.module, &output).or_at(&request.common.span));
        }
    }
    follow_backend(request, workdir).await
}

async fn warn_of_variables_and_unsaved_state(request: &Request, workdir: &Workdir) {
    let step = &workdir.module.step;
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
    if let Some(errored) = unsaved::left(request, workdir) {
        step.notice(
            Diagnostic::warning(errored.message()).with_help(errored.help().unwrap_or_default()),
        );
    }
}

fn is_installed(request: &Request, workdir: &Workdir, with_backend: bool) -> bool {
    let module = &workdir.module;
    let stamp = std::fs::read_to_string(module.data_dir.join(STAMP)).unwrap_or_default();
    let (digest, has_backend) = stamp.split_once(' ').unwrap_or_default();
    let is_set_up =
        |own: ModuleBackend| initialised::arguments(&module.data_dir, &own.kind).is_some();
    digest == fingerprint(request, workdir)
        && providers::are_in_place(module)
        && (!with_backend || (has_backend == "true" && module.tree.backend().is_none_or(is_set_up)))
}

fn fingerprint(request: &Request, workdir: &Workdir) -> String {
    let mut digest = Sha256::new();
    let module = &workdir.module;
    digest.update(module.engine.program());
    digest.update(pinned::summary(request, module).unwrap_or_default());
    digest.update(&workdir.const_values);
    digest.update(workdir.version.as_ref().map_or("", |it| &it.text));
    for file in module.tree.files().into_iter().chain([module.lock_file()]) {
        let bytes = match module.tree.added_file(&file) {
            // Stages with different providers share one `init`.
            Some(added) if !added.is_generated() => continue,
            Some(added) => added.text().unwrap_or_default().into(),
            None => std::fs::read(&file).unwrap_or_default(),
        };
        digest.update(file.as_os_str().as_encoded_bytes());
        digest.update(Sha256::digest(bytes));
    }
    hex::encode(digest.finalize())
}

/// Installs modules and providers once for all the instances that share the folder.
async fn install(
    request: &Request,
    workdir: &mut Workdir,
    with_backend: bool,
    force: bool,
) -> Result<(), Failure> {
    workdir.module.step.status("initialising");
    let _timed = workdir.module.step.stopwatch(Activity::Init);
    files::check_data_dir(&workdir.module)?;
    create_data_dir(&workdir.module.data_dir)?;
    let _turn = FileLock::acquire(&workdir.module.data_dir, &workdir.module.step).await?;
    workdir.module.reread_tree()?;
    if !force && is_installed(request, workdir, with_backend) {
        return Ok(());
    }

    let pinned = Pinned::before_init(request, &workdir.module)?;
    let held = workdir.hold_for_init().await?;
    let command = || {
        let command = workdir.with_data_dir(workdir.bare_command(&workdir.init_dir()));
        let command = init_command(workdir, command);
        in_existing_workspace(workdir, command).args((!with_backend).then_some("-backend=false"))
    };
    let mut output = run_init(request, workdir, &command).await?;
    if !output.success()
        && output.stderr.contains("Backend configuration changed")
        && state_is_in_place(request, workdir)
    {
        output = run_init(request, workdir, &|| command().arg("-reconfigure")).await?;
    }
    drop(held);
    if !output.success() {
        return Err(failed(request, &workdir.module, &output));
    }
    workdir.module.reread_tree()?;
    if let Some(pinned) = pinned {
        pinned.after_init(request, &workdir.module)?;
    }
    if let Some(own) = workdir.module.tree.backend().filter(|_| with_backend) {
        initialised::save_block_digest(&workdir.module.data_dir, &own)?;
    }
    let stamp = format!("{} {with_backend}", fingerprint(request, workdir));
    Ok(fs_err::write(workdir.module.data_dir.join(STAMP), stamp)?)
}

/// Most backends cannot be initialised in a workspace that does not exist yet; HCP needs its own.
fn in_existing_workspace(workdir: &Workdir, init: Command) -> Command {
    match &workdir.storage.workspace {
        Some(_) if matches!(workdir.storage.kind.as_str(), "cloud" | "remote") => {
            workdir.with_workspace(init)
        }
        Some(_) => init.env("TF_WORKSPACE", DEFAULT_WORKSPACE),
        None => init,
    }
}

/// Runs an `init` that may install providers, with a plugin cache of its own.
async fn run_init(
    request: &Request,
    workdir: &Workdir,
    command: &(dyn Fn() -> Command + Sync),
) -> Result<Output, Failure> {
    let run = async |reuse: Reuse| {
        let init = command();
        let installation = Installation::begin(request, workdir, &init, reuse).await?;
        let output = installation.offer_to(init).run().await;
        let is_sound = installation.finish(output.as_ref().ok()).await?;
        Ok::<_, Failure>((output?, is_sound))
    };
    match run(Reuse::Stored).await? {
        (output, true) if output.success() || !output.stderr.contains("cache") => Ok(output),
        _ => Ok(run(Reuse::Nothing).await?.0),
    }
}

/// The ledger shows that the state is where the module says, whatever an earlier `init` was told.
fn state_is_in_place(request: &Request, workdir: &Workdir) -> bool {
    let is_partial = workdir.module.tree.backend().is_some_and(|it| it.is_empty);
    !request.passthrough
        && !is_partial
        && request.situation.recorded.is_some()
        && Origin::of(request, &workdir.module, &workdir.storage).is_none()
}

fn init_command(workdir: &Workdir, command: Command) -> Command {
    command
        .needs_memory(TOOL_MEMORY)
        .args(["init", "-input=false", "-no-color"])
        .args(workdir.early_variables())
}

fn failed(request: &Request, module: &Module, output: &Output) -> Failure {
    let failure = failure::of_command(module.engine, "init", output);
    if !output.stderr.contains("-upgrade") {
        return failure;
    }
    let file = request.stack_file.as_deref().and_then(Path::file_name);
    let file = file.filter(|it| *it != STACK_FILE);
    let file = file.map(|it| format!(" -f {}", shell_word(&it.to_string_lossy())));
    let (file, block) = (file.unwrap_or_default(), request.common.address.block());
    failure.map(|it| it.with_help(format!("run `stack lock{file} --upgrade --only {block}`")))
}

fn create_data_dir(data_dir: &Path) -> Result<(), Failure> {
    if data_dir.is_dir() {
        return Ok(());
    }
    fs_err::create_dir_all(data_dir)?;
    Ok(fs_err::write(data_dir.join(".gitignore"), "*\n")?)
}

/// Sets up the instance's own backend in a private data folder.
async fn connect_backend(request: &Request, workdir: &mut Workdir) -> Result<(), Failure> {
    let Some(given) = &workdir.storage.backend else {
        return match workdir.storage.is_resolved_by_init {
            true => connect_modules_backend(request, workdir).await,
            false => Ok(()),
        };
    };
    if let Some(folder) = workdir.storage.file.as_deref().and_then(Path::parent) {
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
    let remote = workdir.connect(backend, &failed).await;
    let remote = remote.map_err(|failure| point_at_argument(request, failure))?;
    use_remote(workdir, remote)
}

/// The engine works out the arguments. In the shared data folder, each instance would undo the last.
async fn connect_modules_backend(request: &Request, workdir: &mut Workdir) -> Result<(), Failure> {
    use_remote(workdir, Remote::blank(&workdir.module.step)?)?;
    let _timed = workdir.module.step.stopwatch(Activity::Init);
    let _turn = FileLock::acquire(&workdir.module.data_dir, &workdir.module.step).await?;
    let _override = workdir.hold_override("").await?;
    let command = || {
        in_existing_workspace(workdir, init_command(workdir, workdir.command())).arg("-get=false")
    };
    match run_init(request, workdir, &command).await? {
        output if output.success() => Ok(()),
        output => Err(failed(request, &workdir.module, &output).or_at(&request.common.span)),
    }
}

/// The private data folder borrows the installed modules and providers.
fn use_remote(workdir: &mut Workdir, remote: Remote) -> Result<(), Failure> {
    let installed = &workdir.module.data_dir;
    for name in ["modules", "providers"] {
        if !installed.join(name).is_dir() {
            files::check_data_dir(&workdir.module)?;
            create_data_dir(installed)?;
            fs_err::create_dir_all(installed.join(name))?;
        }
        symlink(installed.join(name), remote.data_dir().join(name))?;
    }
    workdir.remote = Some(remote);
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
