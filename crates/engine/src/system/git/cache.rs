//! One URL's bare repository, and a folder of files for each commit that is used.

use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use git2::build::CheckoutBuilder;
use git2::{
    Commit, ErrorClass, ErrorCode, FetchOptions, FetchPrune, Oid, ProxyOptions, Repository,
};
use stack_hcl_parse::stack::GitSource;
use stack_hcl_parse::syntax::Diagnostic;

use super::credentials::{self, without_credentials};
use crate::failure::Failure;
use crate::system::host::Host;

/// A checkout that has been unused for this long is removed. No run lasts as long.
const UNUSED_FOR: Duration = Duration::from_secs(7 * 24 * 3600);
const DEEPEST_SUBMODULE: usize = 8;
const BRANCHES_AND_TAGS: [&str; 2] = [
    "+refs/heads/*:refs/source/heads/*",
    "+refs/tags/*:refs/source/tags/*",
];

/// The caller must hold a lock on `home`.
pub(crate) struct Cache<'a> {
    home: &'a Path,
    host: &'a Host,
    repository: Repository,
}

impl<'a> Cache<'a> {
    pub(crate) fn open(home: &'a Path, host: &'a Host) -> Result<Self, Failure> {
        let dir = home.join("repository");
        // A fetch that was killed may have left lock files, and it is only a cache.
        let repository = match Repository::open_bare(&dir) {
            Ok(repository) if !home.join("fetching").exists() => repository,
            _ => {
                remove_dir(&dir)?;
                let _ = std::fs::remove_file(home.join("fetching"));
                Repository::init_bare(&dir).map_err(|error| damaged(&error))?
            }
        };
        Ok(Self {
            home,
            host,
            repository,
        })
    }

    /// Puts the source's files in `home/COMMIT`, and returns the commit. A relative URL starts at `root`.
    pub(crate) fn check_out(&self, source: &GitSource, root: &Path) -> Result<String, Failure> {
        let url = if source.url.starts_with('.') {
            root.join(&source.url).display().to_string()
        } else {
            source.url.clone()
        };
        let commit = self.resolve(&url, source.reference.as_deref())?;
        let tree = self.home.join(commit.id().to_string());
        if !tree.is_dir() {
            let partial = self.home.join("partial");
            remove_dir(&partial)?;
            self.write_files(&url, &commit, &partial, 0)?;
            fs_err::rename(partial, tree)?;
        }
        Ok(commit.id().to_string())
    }

    pub(crate) fn detach_head(&self, commit: &str) -> Result<(), Failure> {
        let id = Oid::from_str(commit).map_err(|error| damaged(&error))?;
        (self.repository.set_head_detached(id)).map_err(|error| damaged(&error))
    }

    fn resolve(&self, url: &str, reference: Option<&str>) -> Result<Commit<'_>, Failure> {
        let shown = without_credentials(url);
        let Some(reference) = reference.filter(|name| *name != "HEAD") else {
            self.fetch(url, &["+HEAD:refs/source/default"])?;
            return self.named("default").ok_or_else(|| {
                Diagnostic::error(format!("{shown} has no default branch"))
                    .with_help("name a branch, tag or commit with `?ref=`")
                    .into()
            });
        };
        let is_hex = reference.len() >= 4 && reference.bytes().all(|byte| byte.is_ascii_hexdigit());
        let by_id = || {
            self.repository
                .find_commit_by_prefix(reference)
                .ok()
                .filter(|_| is_hex)
        };
        let is_full_id = is_hex && reference.len() == 40;
        // A commit never changes, so a known one needs no network.
        if let Some(commit) = by_id().filter(|_| is_full_id) {
            return Ok(commit);
        }
        self.fetch(url, &BRANCHES_AND_TAGS)?;
        let names = match reference.strip_prefix("refs/") {
            Some(name) => vec![name.to_owned()],
            None => vec![format!("tags/{reference}"), format!("heads/{reference}")],
        };
        // Such as `refs/pull/7/head`, or a commit that no branch holds.
        if reference.starts_with("refs/") && git2::Reference::is_valid_name(reference) {
            let refspec = format!("+{reference}:refs/source/{}", names.concat());
            self.fetch(url, &[&refspec])?;
        } else if is_full_id && by_id().is_none() {
            // Not every server allows it; then the commit is reported as missing.
            let _ = self.fetch(url, &[reference]);
        }
        names
            .iter()
            .find_map(|name| self.named(name))
            .or_else(by_id)
            .ok_or_else(|| {
                Diagnostic::error(format!(
                    "{shown} has no branch, tag or commit `{reference}`"
                ))
                .suggest(reference, self.names())
                .into()
            })
    }

    fn named(&self, name: &str) -> Option<Commit<'_>> {
        let name = format!("refs/source/{name}");
        let reference = self.repository.find_reference(&name).ok()?;
        reference.peel_to_commit().ok()
    }

    fn names(&self) -> Vec<String> {
        let references = self.repository.references().into_iter().flatten().flatten();
        references
            .filter_map(|reference| Some(reference.name().ok()?.splitn(4, '/').nth(3)?.to_owned()))
            .collect()
    }

    fn fetch(&self, url: &str, refspecs: &[&str]) -> Result<(), Failure> {
        let mut proxy = ProxyOptions::new();
        proxy.auto();
        let mut options = FetchOptions::new();
        options
            .remote_callbacks(credentials::callbacks(self.host))
            .proxy_options(proxy)
            .prune(FetchPrune::On)
            .download_tags(git2::AutotagOption::None)
            .update_fetchhead(false);
        let marker = self.home.join("fetching");
        fs_err::write(&marker, "")?;
        // An anonymous remote, so that a URL with a password is written nowhere.
        let remote = self.repository.remote_anonymous(url);
        let result =
            remote.and_then(|mut remote| remote.fetch(refspecs, Some(&mut options), Some("fetch")));
        fs_err::remove_file(marker)?;
        result.map_err(|error| cannot_fetch(url, &error))
    }

    fn write_files(
        &self,
        url: &str,
        commit: &Commit,
        dir: &Path,
        depth: usize,
    ) -> Result<(), Failure> {
        fs_err::create_dir_all(dir)?;
        let mut options = CheckoutBuilder::new();
        options.force().recreate_missing(true).update_index(false);
        let mut write = || {
            // Only this handle gets a work tree: the repository stays bare.
            let repository = Repository::open_bare(self.repository.path())?;
            repository.set_workdir(dir, false)?;
            let object = repository.find_object(commit.id(), None)?;
            repository.checkout_tree(&object, Some(&mut options))
        };
        write().map_err(|error| damaged(&error))?;
        for (path, relative_url, id) in submodules(commit, dir).map_err(|error| damaged(&error))? {
            let inner_url = submodule_url(url, &relative_url);
            if depth >= DEEPEST_SUBMODULE || (is_local(&inner_url) && !is_local(url)) {
                let message = format!(
                    "the submodule {} is nested too deeply, or points at a local folder",
                    path.display()
                );
                return Err(Diagnostic::error(message).into());
            }
            // Objects are named by their content, so one repository can hold them all.
            let inner = self.resolve(&inner_url, Some(&id.to_string()))?;
            self.write_files(&inner_url, &inner, &dir.join(path), depth + 1)?;
        }
        Ok(())
    }
}

/// The folder of each commit in `home`.
pub(crate) fn checkouts(home: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = std::fs::read_dir(home).into_iter().flatten().flatten();
    let is_commit = |name: &[u8]| name.len() == 40 && name.iter().all(u8::is_ascii_hexdigit);
    entries
        .filter(move |entry| is_commit(entry.file_name().as_encoded_bytes()))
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

/// The path, URL and commit of each submodule of `commit`, whose files are in `dir`.
fn submodules(commit: &Commit, dir: &Path) -> Result<Vec<(PathBuf, String, Oid)>, git2::Error> {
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
            {
                found.push((path, url, link.id()));
            }
        })?;
    Ok(found)
}

fn submodule_url(parent: &str, url: &str) -> String {
    if !url.starts_with("./") && !url.starts_with("../") {
        return url.to_owned();
    }
    let mut resolved = format!("{}/", parent.trim_end_matches('/'));
    for part in url.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part == ".." {
            resolved.pop();
            resolved.truncate(resolved.rfind(['/', ':']).map_or(0, |at| at + 1));
        } else {
            resolved.extend([part, "/"]);
        }
    }
    resolved.trim_end_matches('/').to_owned()
}

fn is_local(url: &str) -> bool {
    let start = url.split('/').next().unwrap_or_default();
    url.starts_with("file:") || !start.contains(':')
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
        .with_help("`.stack/git` is only a cache, and may be deleted")
        .into()
}

fn cannot_fetch(url: &str, error: &git2::Error) -> Failure {
    let problem = Diagnostic::error(format!(
        "cannot fetch {}: {}",
        without_credentials(url),
        error.message().trim()
    ));
    match (error.code(), error.class()) {
        (ErrorCode::Auth, _) if url.starts_with("http") => {
            problem.with_help("set up a git credential helper for this host; `git ls-remote URL` must work without a prompt")
        }
        (ErrorCode::Auth, _) => problem.with_help("add a key that may read it to ssh-agent (`ssh-add`)"),
        (ErrorCode::Certificate, ErrorClass::Ssh) => {
            problem.with_help("the host's key must be in ~/.ssh/known_hosts: connect once with `ssh`")
        }
        _ => problem,
    }
    .into()
}
