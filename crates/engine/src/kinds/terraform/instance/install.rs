//! The data folder and the lock file of a stage whose code is partly generated, or chosen by its inputs.
//!
//! Stages that share a module may generate different versions, modules and backends for it. So each
//! instance installs them for itself, and its lock file starts as a copy of the module's.

use std::io;
use std::path::{Path, PathBuf};

use stack_hcl_parse::eval::View;
use stack_hcl_parse::stack::{StageConfig, ToolConfig};
use stack_hcl_parse::terraform::LOCK_FILE;

use super::request::Request;
use crate::system::folders::{create_private_dir, file_name};

/// In the data folder: the module's folder and its lock file, as they were when that was copied.
const LOCK_ORIGIN: &str = "stack-lock-origin";

/// `None` if the stage uses the data folder of its module, which is in `dir`.
pub(crate) fn own_data_dir(request: &Request, dir: &Path) -> io::Result<Option<PathBuf>> {
    let is_own = request.config.additions.changes_the_code();
    is_own.then(|| prepare(request, dir)).transpose()
}

/// Whether another instance of the run may use the same module.
pub(crate) fn is_shared(request: &Request) -> bool {
    let has_same_source = |other: &StageConfig| {
        other.address != request.common.address
            && matches!(&other.tool, ToolConfig::Terraform(it) if it.source == request.config.source)
    };
    let stages = &request.situation.analysis.checked.stages;
    request.common.address.key.is_some() || stages.iter().any(has_same_source)
}

/// Makes the instance's own data folder, with its lock file.
pub(crate) fn prepare(request: &Request, dir: &Path) -> io::Result<PathBuf> {
    let (shared, additions) = (request.step.shared(), &request.config.additions);
    let names = [&shared.environment, &request.common.address.id()].map(|it| file_name(it));
    let mut data_dir = shared.work.path().join("modules");
    data_dir.extend(names);
    create_private_dir(&data_dir)?;
    let data_dir = fs_err::canonicalize(data_dir)?;

    let generated = (additions.files.iter()).find(|it| it.name.as_os_str() == LOCK_FILE);
    let lock = match generated.map(|it| it.contents.expose()) {
        Some(View::String(text)) => text.to_owned(),
        _ => std::fs::read_to_string(dir.join(LOCK_FILE)).unwrap_or_default(),
    };
    let origin = format!("{}\n{lock}", dir.display());
    if std::fs::read_to_string(data_dir.join(LOCK_ORIGIN)).ok() != Some(origin.clone()) {
        match lock.is_empty() {
            true => drop(std::fs::remove_file(data_dir.join(LOCK_FILE))),
            false => fs_err::write(data_dir.join(LOCK_FILE), lock)?,
        }
        fs_err::write(data_dir.join(LOCK_ORIGIN), origin)?;
    }
    Ok(data_dir)
}
