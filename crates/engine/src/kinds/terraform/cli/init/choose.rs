//! `stack lock` has an `init` choose a module's providers.

use super::{create_data_dir, failed, find_version, init_command, pinned, providers, run_init};
use crate::failure::Failure;

use crate::kinds::terraform::cli::workdir::Workdir;
use crate::kinds::terraform::instance::request::Request;
use crate::system::context::pins::{Answers, Topic};
use crate::system::paths::relative;
use crate::system::process::{FileLock, Output};

/// Records the providers' versions, or upgrades them in the module's own lock file.
pub(super) async fn providers(request: &Request, workdir: &mut Workdir) -> Result<(), Failure> {
    let (step, pins) = (&request.step, request.step.pins());
    create_data_dir(&workdir.module.data_dir)?;
    let _turn = FileLock::acquire(&workdir.module.data_dir, step).await?;
    // In the module's data folder, `init` would reach for the backend that it was set up with.
    let (data_dir, usual_file) = (step.temp_dir()?, workdir.module.lock_file());
    workdir.module.data_dir = fs_err::canonicalize(data_dir.path())?;
    let file = workdir.module.lock_file();
    if file != usual_file && usual_file.is_file() {
        fs_err::copy(usual_file, &file)?;
    }

    if pinned::has_own_file(request, &workdir.module) {
        if pins.upgrades() {
            let name = relative(&file, &step.shared().root);
            let upgrade = async {
                let before = providers::locked_versions(&workdir.module).collect();
                let output = init(request, workdir).await?;
                pins.record_own_file(&name, before, chosen(request, workdir, &output)?);
                Ok(String::new())
            };
            (step
                .shared()
                .once(vec!["upgrade".into(), name.clone()], upgrade))
            .await?;
        }
        return Ok(());
    }
    let name = pinned::name(request, &workdir.module);
    let versions = match pins.recorded_providers(&name) {
        Some(versions) => versions,
        None => {
            let before = std::fs::read(&file).ok();
            let versions = choose(request, workdir, &name).await;
            // Nothing has changed until `stack.lock` is written.
            match before {
                Some(before) => fs_err::write(&file, before)?,
                None => drop(std::fs::remove_file(&file)),
            }
            versions?
        }
    };
    for (address, version) in &versions {
        pins.record(Topic::Providers, &name, address, version);
    }
    Ok(())
}

/// Keeps each version that has been in use, as long as the module allows it.
async fn choose(request: &Request, workdir: &mut Workdir, name: &str) -> Result<Answers, Failure> {
    let pins = request.step.pins();
    let in_file = Answers::from_iter(providers::locked_versions(&workdir.module));
    let earlier = pins.earlier_providers().filter(|_| in_file.is_empty());
    let pinned = pins.providers(name).or(earlier);
    if let Some(versions) = pinned {
        pinned::write(&workdir.module, versions)?;
    }
    let mut kept = pinned.cloned().unwrap_or(in_file);
    loop {
        let output = init(request, workdir).await?;
        let count = kept.len();
        if !output.success() && output.stderr.contains("-upgrade") {
            let words = Vec::from_iter(output.stderr.split_whitespace());
            let is_refused = |address: &str| {
                words
                    .windows(3)
                    .any(|it| it == ["locked", "provider", address])
            };
            kept.retain(|address, _| !is_refused(address));
        }
        if kept.len() < count {
            pinned::write(&workdir.module, &kept)?;
            continue;
        }
        let versions = chosen(request, workdir, &output)?;
        for (address, version, checksums) in providers::portable_checksums(&workdir.module) {
            pins.record_checksums(&address, &version, checksums);
        }
        return Ok(versions);
    }
}

async fn init(request: &Request, workdir: &mut Workdir) -> Result<Output, Failure> {
    request.step.status("choosing the providers");
    find_version(request, workdir).await?;
    let _held = workdir.hold_for_init().await?;
    let upgrade = request.step.pins().upgrades().then_some("-upgrade");
    let workdir = &*workdir;
    let command = || {
        let command = workdir.with_data_dir(workdir.bare_command(&workdir.init_dir()));
        let command = init_command(workdir, command);
        command.arg("-backend=false").args(upgrade)
    };
    run_init(request, workdir, &command).await
}

fn chosen(request: &Request, workdir: &Workdir, init: &Output) -> Result<Answers, Failure> {
    match init.success() {
        true => Ok(providers::locked_versions(&workdir.module).collect()),
        false => Err(failed(request, &workdir.module, init)),
    }
}
