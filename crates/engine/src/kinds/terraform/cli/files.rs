//! Who may read, and who may write, the files that the engine works with.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::fs::{Access, access};
use stack_hcl_parse::syntax::Diagnostic;

use crate::kinds::terraform::instance::module::Module;
use crate::kinds::terraform::state::storage::Storage;
use crate::system::paths::relative;

/// Writes a new file that only this user can read.
pub(super) fn write_private(path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    let mut file = fs_err::File::create_new(path)?;
    make_private(path)?;
    file.write_all(content.as_ref())
}

pub(super) fn make_private(path: &Path) -> io::Result<()> {
    fs_err::set_permissions(path, Permissions::from_mode(0o600))
}

pub(super) fn check_data_dir(module: &Module) -> Result<(), Diagnostic> {
    check_writable(module, &module.data_dir).map_err(|error| {
        error.with_help("`init` installs modules and providers there: make the folder writable, or run a copy of the module")
    })
}

/// The engine would only say that it cannot get the state's lock.
pub(super) fn check_state_dir(module: &Module, storage: &Storage) -> Result<(), Diagnostic> {
    let Some(dir) = storage.file.as_deref().and_then(Path::parent) else {
        return Ok(());
    };
    check_writable(module, dir).map_err(|error| {
        error.with_help("the state and its lock are kept there: make the folder writable, or keep the state in a backend")
    })
}

/// Where it cannot make that file, Terraform says that it did, and the state is lost.
pub(super) fn check_module_dir(module: &Module) -> Result<(), Diagnostic> {
    check_writable(module, &module.dir).map_err(|error| {
        error.with_help("if the backend fails during an apply, errored.tfstate has to be saved there: make the folder writable, or run a copy of the module")
    })
}

/// A folder that is yet to be made needs a parent that can be written.
fn check_writable(module: &Module, dir: &Path) -> Result<(), Diagnostic> {
    let dir = dir.ancestors().find(|dir| dir.exists()).unwrap_or(dir);
    access(dir, Access::WRITE_OK).map_err(|error| {
        let name = relative(dir, &module.step.shared().root);
        Diagnostic::error(format!("cannot write in the folder `{name}`: {error}"))
    })
}
