//! The folder of downloads that all of a user's stacks share. All of it may be deleted between runs.
//!
//! ```text
//! providers/  git/  charts/
//! tmp/        what is being written, and is renamed into place when it is whole
//! ```

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempDir;

use crate::system::folders::{create_private_dir, entries};
use crate::system::host::Host;

const VARIABLE: &str = "STACK_CACHE_DIR";
/// A release that changes the layout takes the next folder.
const VERSION: &str = "v1";
/// A lock could not tell that a folder is abandoned, as a killed run's tool goes on writing to it.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone)]
pub(crate) struct CacheDir(PathBuf);

impl CacheDir {
    /// The machine's cache, or one in `dot_stack` if that cannot be used.
    pub(super) fn open(host: &Host, dot_stack: &Path, warn: &dyn Fn(String)) -> Self {
        let shared = location(host).map(|dir| prepare(&dir.join(VERSION)));
        if let (Some(Err(error)), Some(_)) = (&shared, host.var(VARIABLE)) {
            warn(format!(
                "{VARIABLE} cannot be used, so downloads are kept in `.stack`: {error}"
            ));
        }
        let own = || dot_stack.join("cache").join(VERSION);
        let cache = Self(shared.and_then(Result::ok).unwrap_or_else(own));
        cache.remove_abandoned();
        cache
    }

    pub(crate) fn join(&self, path: impl AsRef<Path>) -> PathBuf {
        self.0.join(path)
    }

    /// Holds the folders that [`Self::stage`] makes.
    pub(crate) fn staging_area(&self) -> PathBuf {
        self.join("tmp")
    }

    /// A new folder on the cache's file system, deleted on drop.
    pub(crate) fn stage(&self) -> io::Result<TempDir> {
        create_private_dir(&self.staging_area())?;
        tempfile::tempdir_in(self.staging_area())
    }

    /// Writes a file of the cache all at once.
    pub(crate) fn write(&self, file: &Path, content: &[u8]) -> io::Result<()> {
        let staging = self.stage()?;
        let staged = staging.path().join("file");
        fs_err::write(&staged, content)?;
        create_private_dir(file.parent().unwrap_or(&self.0))?;
        fs_err::rename(staged, file)
    }

    fn remove_abandoned(&self) {
        for dir in entries(&self.staging_area()) {
            let written = dir.metadata().and_then(|dir| dir.modified());
            if written.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > ABANDONED_AFTER)) {
                let _ = std::fs::remove_dir_all(dir);
            }
        }
    }
}

fn location(host: &Host) -> Option<PathBuf> {
    let absolute = |name| host.var(name).map(Path::new).filter(|it| it.is_absolute());
    if let Some(chosen) = host.var(VARIABLE) {
        return std::path::absolute(chosen).ok();
    }
    let caches = (absolute("XDG_CACHE_HOME").map(Path::to_owned))
        .or_else(|| Some(absolute("HOME")?.join(".cache")));
    Some(caches?.join("stack-cli"))
}

/// Programs are run from the folder, so nobody else may be able to write to it.
fn prepare(dir: &Path) -> io::Result<PathBuf> {
    create_private_dir(dir)?;
    let found = fs_err::metadata(dir)?;
    if found.uid() != rustix::process::geteuid().as_raw() {
        let message = format!("{} belongs to another user", dir.display());
        return Err(io::Error::other(message));
    }
    if found.mode() & 0o077 != 0 {
        fs_err::set_permissions(dir, Permissions::from_mode(found.mode() & 0o700))?;
    }
    let probe = tempfile::NamedTempFile::new_in(dir)?;
    fs_err::set_permissions(probe.path(), Permissions::from_mode(0o700))?;
    check_can_run(probe.path(), dir)?;
    // Some CI systems only cache folders of the checkout.
    if !dir.join(".gitignore").exists() {
        fs_err::write(dir.join(".gitignore"), "*\n")?;
    }
    fs_err::canonicalize(dir)
}

/// On a file system that is mounted `noexec`, no file can be run, whatever its mode.
fn check_can_run(program: &Path, dir: &Path) -> io::Result<()> {
    rustix::fs::access(program, rustix::fs::Access::EXEC_OK)
        .map_err(|_| io::Error::other(format!("no program can be run from {}", dir.display())))
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn the_cache_must_be_able_to_run_programs() {
        let temp = tempfile::tempdir().unwrap();
        let dir = prepare(temp.path()).unwrap();
        assert_eq!(entries(&dir), [dir.join(".gitignore")]);
        let refusal = check_can_run(&dir.join(".gitignore"), &dir).unwrap_err();
        assert!(refusal.to_string().starts_with("no program can be run"));
    }

    #[test]
    fn the_cache_is_where_the_variables_say_or_else_in_the_stack() {
        let temp = tempfile::tempdir().unwrap();
        let top = temp.path().canonicalize().unwrap();
        std::fs::write(top.join("file"), "").unwrap();
        let open = |variables: &[(&str, &str)]| {
            let env = variables
                .iter()
                .map(|(k, v)| (k.into(), top.join(v).into()));
            let (host, warned) = (
                Host::new(env.collect(), Default::default()),
                Cell::new(false),
            );
            let cache = CacheDir::open(&host, &top.join(".stack"), &|_| warned.set(true));
            let dir = cache.0.strip_prefix(&top).unwrap();
            (dir.display().to_string(), warned.get())
        };
        let all = [(VARIABLE, "a"), ("XDG_CACHE_HOME", "b"), ("HOME", "c")];
        assert_eq!(open(&all), ("a/v1".into(), false));
        assert_eq!(open(&all[1..]), ("b/stack-cli/v1".into(), false));
        assert_eq!(open(&all[2..]), ("c/.cache/stack-cli/v1".into(), false));
        assert_eq!(open(&[]), (".stack/cache/v1".into(), false));
        assert_eq!(open(&[("HOME", "file")]), (".stack/cache/v1".into(), false));
        assert_eq!(
            open(&[(VARIABLE, "file")]),
            (".stack/cache/v1".into(), true)
        );
        assert_eq!(top.join("a/v1").metadata().unwrap().mode() & 0o777, 0o700);
    }
}
