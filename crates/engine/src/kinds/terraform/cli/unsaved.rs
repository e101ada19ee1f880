//! Keeps a state that the engine could not save to its backend, and lets nothing go on without it.

use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::de::IgnoredAny;
use stack_hcl_parse::syntax::{Diagnostic, Diagnostics};

use super::files;
use super::workdir::Workdir;
use crate::failure::Failure;
use crate::kinds::terraform::formats::problem::Problem;
use crate::kinds::terraform::instance::module::Module;
use crate::kinds::terraform::instance::request::Request;
use crate::kinds::terraform::state::names;
use crate::system::folders::{create_private_dir, file_name};
use crate::system::paths::relative;
use crate::system::shell::shell_word;

/// The engine writes it in the module's folder, over any earlier one.
const FILE: &str = "errored.tfstate";
const NOT_SAVED: &str = "Failed to persist state to backend";
const MOST_CAUSES: usize = 10;

/// What an apply has said about its state. It counts however the apply ends.
#[derive(Default)]
pub(crate) struct SaveErrors {
    is_unsaved: bool,
    causes: Vec<Problem>,
    /// The engine prints the state if it cannot write the file either.
    dump: Option<String>,
}

impl SaveErrors {
    pub(crate) fn add(&mut self, problem: &Problem) {
        if problem.summary == NOT_SAVED {
            self.is_unsaved = true;
        } else if problem.is_error() && self.causes.len() < MOST_CAUSES {
            self.causes.push(problem.clone());
        }
    }

    /// Takes the event's `state` as text, which keeps large numbers exact.
    pub(super) fn add_dump(&mut self, event: &str) {
        let Some((_, rest)) = event.split_once("\"state\":") else {
            return;
        };
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<IgnoredAny>();
        if let Some(Ok(_)) = values.next() {
            self.dump = rest.get(..values.byte_offset()).map(str::to_owned);
            self.is_unsaved = true;
        }
    }
}

/// Puts the state where nothing overwrites it, and says where that is.
pub(crate) fn keep(
    request: &Request,
    workdir: &Workdir,
    save_errors: SaveErrors,
) -> Result<(), Failure> {
    if !save_errors.is_unsaved {
        return Ok(());
    }
    let in_module = workdir.module.dir.join(FILE);
    let kept = match &save_errors.dump {
        Some(state) => store(request, state.as_bytes()).inspect_err(|_| print(request, state)),
        None => files::make_private(&in_module).and_then(|()| {
            if !is_shared(request, workdir) {
                return Ok(in_module.clone());
            }
            let file = store(request, &fs_err::read(&in_module)?)?;
            fs_err::remove_file(&in_module).map(|()| file)
        }),
    };
    let mut diagnostics = Diagnostics::from(match kept {
        Ok(file) => advice(request, workdir, &file),
        Err(_) if is_whole(&in_module) => advice(request, workdir, &in_module),
        Err(error) => lost(request, &error, save_errors.dump.is_some()),
    });
    diagnostics.extend(
        (save_errors.causes.iter()).map(|problem| workdir.module.diagnostic(request, problem)),
    );
    Err(diagnostics.into())
}

/// The error for a state that an earlier apply left unsaved. A plan without it would make things twice.
pub(crate) fn left(request: &Request, workdir: &Workdir) -> Option<Diagnostic> {
    let in_module = workdir.module.dir.join(FILE);
    let mut own = own_files(request).into_iter();
    match own.find(|file| file.is_file() && is_ours(request, file)) {
        Some(file) => Some(advice(request, workdir, &file)),
        None if is_whole(&in_module) => Some(advice(request, workdir, &in_module)),
        None => in_module
            .is_file()
            .then(|| cut_short(&workdir.module, &in_module)),
    }
}

/// On a full disk the engine leaves a part of the state, or none.
fn is_whole(file: &Path) -> bool {
    std::fs::read(file).is_ok_and(|bytes| serde_json::from_slice::<IgnoredAny>(&bytes).is_ok())
}

/// Anyone can make a folder among the temporary files.
fn is_ours(request: &Request, file: &Path) -> bool {
    let folder = file.parent().and_then(|dir| dir.symlink_metadata().ok());
    file.starts_with(&request.step.shared().root)
        || folder.is_some_and(|it| it.is_dir() && it.uid() == rustix::process::geteuid().as_raw())
}

/// Whether other states may use the module's folder, or the folder is a cache.
fn is_shared(request: &Request, workdir: &Workdir) -> bool {
    names::instance_name(request).is_some()
        || workdir.storage.has_private_backend()
        || request.config.workspace.is_some()
        || workdir.module.revision.is_some()
}

/// The files that may keep an unsaved state, best first.
/// The second is for a stack whose folder is read-only, and the rest for a full disk.
fn own_files(request: &Request) -> Vec<PathBuf> {
    let (shared, host) = (request.step.shared(), request.step.host());
    let beside_the_stack = [
        shared.root.join(names::STATES),
        shared.work.path().join("backups"),
    ]
    .map(|folder| names::instance_folder(request, &folder));
    let name = file_name(&format!("stack-unsaved-{}", beside_the_stack[0].display()));
    let elsewhere = [host.var("TMPDIR").unwrap_or("/tmp"), "/dev/shm"]
        .into_iter()
        .map(Path::new)
        .filter(|folder| folder.is_dir())
        .map(|folder| folder.join(&name));
    (beside_the_stack.into_iter().chain(elsewhere))
        .map(|folder| folder.join(FILE))
        .collect()
}

fn store(request: &Request, state: &[u8]) -> io::Result<PathBuf> {
    let write = |file: PathBuf| {
        file.parent().map_or(Ok(()), create_private_dir)?;
        if !is_ours(request, &file) {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        let mut new = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(&file))?;
        new.write_all(state)?;
        new.as_file().sync_all()?;
        new.persist_noclobber(&file)?;
        Ok(file)
    };
    let nowhere = Err(io::ErrorKind::NotFound.into());
    (own_files(request).into_iter()).fold(nowhere, |kept, file| kept.or_else(|_| write(file)))
}

/// The last resort, as it is the engine's. It is packed, so that masking cannot damage it.
fn print(request: &Request, state: &str) {
    let mut packer = GzEncoder::new(Vec::new(), Compression::default());
    let packed = packer
        .write_all(state.as_bytes())
        .and_then(|()| packer.finish());
    let lines = packed.iter().flat_map(|packed| packed.chunks(45));
    let lines: Vec<String> = lines.map(|line| BASE64_STANDARD.encode(line)).collect();
    request.step.notice(
        Diagnostic::warning("this is the only copy of the new state, and it may hold secrets")
            .with_detail(lines.join("\n"))
            .with_help("pass these lines through `base64 -di | gunzip`, and save the result"),
    );
}

fn advice(request: &Request, workdir: &Workdir, file: &Path) -> Diagnostic {
    let root = &workdir.module.step.shared().root;
    let is_beside_the_stack = file.starts_with(root) || file.starts_with(&workdir.module.dir);
    let name = match is_beside_the_stack {
        true => relative(file, root),
        false => file.display().to_string(),
    };
    let is_in_module = file.parent() == Some(&workdir.module.dir);
    let argument = if is_in_module {
        FILE.to_owned()
    } else {
        shell_word(&file.to_string_lossy())
    };
    // The engine will not push over a local state that it has torn.
    let restore = match &workdir.storage.file {
        Some(state) => format!(
            "when the disk has room, copy it over {}",
            relative(state, root)
        ),
        None => format!(
            "when the backend is back, run `{} state push {argument}`",
            workdir.by_hand(request)
        ),
    };
    let stub = Some(workdir.module.dir.join(FILE)).filter(|stub| stub.is_file() && !is_whole(stub));
    let stub = stub.map(|stub| format!(", and {} too", relative(&stub, root)));
    let error = Diagnostic::error(format!(
        "{name} holds changes that could not be saved to the backend"
    ))
    .with_help(format!(
        "{restore}, then delete the file{}",
        stub.unwrap_or_default()
    ));
    if is_in_module && is_shared(request, workdir) {
        error.with_detail("it may belong to another stage or environment that uses this folder: push it to the one whose apply was cut short")
    } else if !is_beside_the_stack {
        error.with_detail(
            "the stack's own disk could not take it. Act soon: a restart may clear that folder",
        )
    } else {
        error
    }
}

fn cut_short(module: &Module, file: &Path) -> Diagnostic {
    let name = relative(file, &module.step.shared().root);
    Diagnostic::error(format!("an apply could not save its state, and {name} is cut short, as on a full disk"))
        .with_help("do not push that file. Restore the copy that the failed run named or printed, or import what it changed; then delete the file")
}

fn lost(request: &Request, error: &io::Error, was_printed: bool) -> Diagnostic {
    Diagnostic::error(format!(
        "the state of {} was not saved to the backend, and no file could keep it",
        request.common.address
    ))
    .with_detail(error.to_string())
    .with_help(match was_printed {
        true => "it is printed above: restore it before the next apply",
        false => "the log lists what was changed: import it before the next apply. If another stage of this module failed at the same moment, check whose errored.tfstate that one kept",
    })
}
