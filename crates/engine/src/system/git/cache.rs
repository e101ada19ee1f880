//! One URL's bare repository, and a folder of files for each commit that is used.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use git2::build::CheckoutBuilder;
use git2::{Commit, Oid, Repository};
use stack_hcl_parse::syntax::Diagnostic;

use super::remote::Remote;
use super::{library, program};
use crate::failure::Failure;
use crate::system::context::ToolContext;
use crate::system::folders::create_private_dir;
use crate::system::process::FileLock;
use crate::system::sync::off_thread;

/// A checkout that has been unused for this long is removed. No run lasts as long.
const UNUSED_FOR: Duration = Duration::from_secs(7 * 24 * 3600);
const DEEPEST_SUBMODULE: usize = 8;
const BRANCHES_AND_TAGS: [&str; 2] = [
    "+refs/heads/*:refs/source/heads/*",
    "+refs/tags/*:refs/source/tags/*",
];

pub(crate) struct Cache<'a> {
    /// Holds the repository.
    home: &'a Path,
    context: &'a ToolContext,
    /// A thread that outlives its caller keeps the lock.
    lock: Arc<FileLock>,
}

impl<'a> Cache<'a> {
    /// Waits until nobody else uses `home`.
    pub(crate) async fn open(home: &'a Path, context: &'a ToolContext) -> Result<Self, Failure> {
        create_private_dir(home)?;
        let cache = Self {
            home,
            context,
            lock: Arc::new(FileLock::acquire(home, context).await?),
        };
        // A fetch that was killed may have left lock files, and it is only a cache.
        if home.join("fetching").exists() || !cache.is_whole() {
            remove_dir(&cache.git_dir())?;
            let _ = std::fs::remove_file(home.join("fetching"));
            Repository::init_bare(cache.git_dir()).map_err(|error| damaged(&error))?;
        }
        Ok(cache)
    }

    /// Puts the files of `reference` in `trees/COMMIT`, and returns the commit. Nobody else may be
    /// using `trees`. A relative URL starts at `root`.
    pub(crate) async fn check_out(
        &self,
        url: &str,
        reference: Option<&str>,
        root: &Path,
        trees: &Path,
    ) -> Result<String, Failure> {
        let remote = Remote::new(url, root);
        let commit = self.resolve(&remote, reference).await?;
        let tree = trees.join(commit.to_string());
        if !tree.is_dir() {
            let partial = trees.join("partial");
            remove_dir(&partial)?;
            self.write_with_submodules(remote, commit, &partial).await?;
            fs_err::rename(partial, tree)?;
        }
        Ok(commit.to_string())
    }

    pub(crate) fn detach_head(&self, commit: &str) -> Result<(), Failure> {
        let id = Oid::from_str(commit).map_err(|error| damaged(&error))?;
        (self.repository()?.set_head_detached(id)).map_err(|error| damaged(&error))
    }

    fn git_dir(&self) -> PathBuf {
        self.home.join("repository")
    }

    fn repository(&self) -> Result<Repository, Failure> {
        Repository::open_bare(self.git_dir()).map_err(|error| damaged(&error))
    }

    /// Git cannot fetch into a repository with a ref to a lost object, as a half-restored cache has.
    fn is_whole(&self) -> bool {
        let Ok(repository) = self.repository() else {
            return false;
        };
        let Ok(mut references) = repository.references() else {
            return false;
        };
        references.all(|found| found.is_ok_and(|it| it.peel(git2::ObjectType::Any).is_ok()))
    }

    async fn resolve(&self, remote: &Remote, reference: Option<&str>) -> Result<Oid, Failure> {
        let shown = remote.shown();
        let Some(reference) = reference.filter(|name| *name != "HEAD") else {
            let exists = self.fetch(remote, &["+HEAD:refs/source/default"]).await?;
            return self.named("default").filter(|_| exists).ok_or_else(|| {
                Diagnostic::error(format!("{shown} has no default branch"))
                    .with_help("name a branch, tag or commit with `?ref=`")
                    .into()
            });
        };
        let is_full_id = is_commit_id(reference);
        // A commit never changes, so a known one needs no network.
        if let Some(commit) = self.with_id(reference).filter(|_| is_full_id) {
            return Ok(commit);
        }
        self.fetch(remote, &BRANCHES_AND_TAGS).await?;
        let mut names = match reference.strip_prefix("refs/") {
            Some(name) => vec![name.to_owned()],
            None => vec![format!("tags/{reference}"), format!("heads/{reference}")],
        };
        // Such as `refs/pull/7/head`, or a commit that no branch holds.
        if reference.starts_with("refs/") && git2::Reference::is_valid_name(reference) {
            let refspec = format!("+{reference}:refs/source/{}", names.concat());
            if !self.fetch(remote, &[&refspec]).await? {
                names.clear();
            }
        } else if is_full_id && self.with_id(reference).is_none() {
            // Not every server allows it; then the commit is reported as missing.
            let _ = self.fetch(remote, &[reference]).await;
        } else if let Some(branch) = reference.strip_prefix("origin/") {
            // Terraform looks the name up in a clone.
            names.push(format!("heads/{branch}"));
        }
        let named = names.iter().filter(|_| !is_full_id);
        (named.filter_map(|name| self.named(name)).next())
            .or_else(|| self.with_id(reference))
            .ok_or_else(|| {
                Diagnostic::error(format!(
                    "{shown} has no branch, tag or commit `{reference}`"
                ))
                .suggest(reference, self.names())
                .into()
            })
    }

    fn with_id(&self, prefix: &str) -> Option<Oid> {
        let is_hex = prefix.len() >= 4 && prefix.bytes().all(|byte| byte.is_ascii_hexdigit());
        let repository = self.repository().ok().filter(|_| is_hex)?;
        Some(repository.find_commit_by_prefix(prefix).ok()?.id())
    }

    fn named(&self, name: &str) -> Option<Oid> {
        let (name, repository) = (format!("refs/source/{name}"), self.repository().ok()?);
        let reference = repository.find_reference(&name).ok()?;
        Some(reference.peel_to_commit().ok()?.id())
    }

    fn names(&self) -> Vec<String> {
        let Ok(repository) = self.repository() else {
            return Vec::new();
        };
        let references = repository.references().into_iter().flatten().flatten();
        references
            .filter_map(|reference| Some(reference.name().ok()?.splitn(4, '/').nth(3)?.to_owned()))
            .collect()
    }

    /// `false` if the remote says that it lacks a ref that was asked for by name.
    async fn fetch(&self, remote: &Remote, refspecs: &[&str]) -> Result<bool, Failure> {
        let refspecs = Vec::from_iter(refspecs.iter().map(|&it| it.to_owned()));
        let marker = self.home.join("fetching");
        fs_err::write(&marker, "")?;
        let result = match self.context.host().which("git") {
            Some(_) => program::fetch(self.context, &self.git_dir(), remote, &refspecs).await,
            None => self.fetch_with_library(remote, refspecs).await,
        };
        self.context.may_start()?;
        fs_err::remove_file(marker)?;
        result
    }

    async fn fetch_with_library(
        &self,
        remote: &Remote,
        refspecs: Vec<String>,
    ) -> Result<bool, Failure> {
        let (sender, receiver) = tokio::sync::oneshot::channel();
        let (host, remote) = (self.context.host().clone(), remote.clone());
        let (git_dir, lock) = (self.git_dir(), Arc::clone(&self.lock));
        // libgit2 can block on the network, and the runtime would wait for one of its own threads.
        std::thread::Builder::new().spawn(move || {
            let result = library::fetch(&host, &git_dir, &remote, &refspecs);
            drop(lock);
            let _ = sender.send(result);
        })?;
        let fetched = self.context.until_stopped(receiver).await?;
        fetched.map_err(std::io::Error::other)??;
        Ok(true)
    }

    async fn write_with_submodules(
        &self,
        remote: Remote,
        commit: Oid,
        dir: &Path,
    ) -> Result<(), Failure> {
        let mut to_write = vec![(remote, commit, dir.to_owned(), 0)];
        while let Some((remote, commit, dir, depth)) = to_write.pop() {
            fs_err::create_dir_all(&dir)?;
            let (git_dir, to) = (self.git_dir(), dir.clone());
            let written = off_thread(move || write_files(&git_dir, commit, &to)).await;
            let written = written.map_err(std::io::Error::other)?;
            for (path, url, id) in written.map_err(|error| damaged(&error))? {
                let inner = remote.submodule(&url);
                if depth >= DEEPEST_SUBMODULE || (inner.is_local() && !remote.is_local()) {
                    let message = format!(
                        "the submodule {} is nested too deeply, or points at a local folder",
                        path.display()
                    );
                    return Err(Diagnostic::error(message).into());
                }
                // Objects are named by their content, so one repository can hold them all.
                let commit = self.resolve(&inner, Some(&id.to_string())).await?;
                to_write.push((inner, commit, dir.join(path), depth + 1));
            }
        }
        Ok(())
    }
}

pub(super) fn is_commit_id(text: &str) -> bool {
    text.len() == 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The path, URL and commit of a submodule.
type Submodule = (PathBuf, String, Oid);

/// Returns the commit's submodules, which it leaves empty.
fn write_files(git_dir: &Path, commit: Oid, dir: &Path) -> Result<Vec<Submodule>, git2::Error> {
    let mut options = CheckoutBuilder::new();
    options.force().recreate_missing(true).update_index(false);
    // Only this handle gets a work tree: the repository stays bare.
    let repository = Repository::open_bare(git_dir)?;
    repository.set_workdir(dir, false)?;
    let commit = repository.find_commit(commit)?;
    repository.checkout_tree(commit.as_object(), Some(&mut options))?;
    submodules(&commit, dir)
}

/// The folder of each commit in `home`.
pub(crate) fn checkouts(home: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = std::fs::read_dir(home).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_name().to_str().is_some_and(is_commit_id))
        .map(|entry| entry.path())
}

/// Marks `commit` as used, and removes the checkouts that a branch has long moved on from.
pub(super) fn remove_unused_checkouts(home: &Path, commit: &str) {
    let used = std::fs::File::open(home.join(commit));
    let _ = used.and_then(|dir| dir.set_modified(SystemTime::now()));
    for dir in checkouts(home).filter(|dir| !dir.ends_with(commit)) {
        let used = dir.metadata().and_then(|dir| dir.modified());
        if used.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > UNUSED_FOR)) {
            let _ = remove_checkout(home, &dir);
        }
    }
}

/// The folder is renamed first, so that a half-removed checkout is never taken for a whole one.
pub(crate) fn remove_checkout(home: &Path, checkout: &Path) -> std::io::Result<()> {
    let aside = home.join("partial");
    let _ = std::fs::remove_dir_all(&aside);
    fs_err::rename(checkout, &aside)?;
    fs_err::remove_dir_all(aside)
}

/// Those that `git submodule update --init` would fetch. The commit's files are in `dir`.
fn submodules(commit: &Commit, dir: &Path) -> Result<Vec<Submodule>, git2::Error> {
    let file = dir.join(".gitmodules");
    if !file.symlink_metadata().is_ok_and(|file| file.is_file()) {
        return Ok(Vec::new());
    }
    let (config, tree) = (git2::Config::open(&file)?, commit.tree()?);
    let mut found = Vec::new();
    config
        .entries(Some(r"^submodule\..*\.path$"))?
        .for_each(|entry| {
            let path = PathBuf::from(&*String::from_utf8_lossy(entry.value_bytes()));
            let key = String::from_utf8_lossy(entry.name_bytes());
            let section = key.strip_suffix(".path").unwrap_or(&key);
            let url = config.get_string(&format!("{section}.url"));
            let is_inside = path
                .components()
                .all(|part| matches!(part, Component::Normal(_)));
            if let (true, Ok(url), Ok(link)) = (is_inside, url, tree.get_path(&path))
                && link.kind() == Some(git2::ObjectType::Commit)
                && !(config.get_string(&format!("{section}.update"))).is_ok_and(|it| it == "none")
            {
                found.push((path, url, link.id()));
            }
        })?;
    Ok(found)
}

fn remove_dir(dir: &Path) -> std::io::Result<()> {
    if dir.exists() {
        fs_err::remove_dir_all(dir)
    } else {
        Ok(())
    }
}

fn damaged(error: &git2::Error) -> Failure {
    Diagnostic::error(format!("cannot check out the source: {}", error.message()))
        .with_help(
            "`.stack/git` and `~/.cache/stack-cli/v1/git` are only caches, and may be deleted",
        )
        .into()
}
