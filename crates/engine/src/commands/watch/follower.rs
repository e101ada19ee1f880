//! Follows a branch of a repository, in a folder that is kept for good.
//!
//! ```text
//! tree/     the commit's files, and beside them the local states and `.stack/`
//! cache/    the repository, which may be deleted
//! origin    the URL
//! ```

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use stack_hcl_parse::syntax::Diagnostic;

use super::mirror;
use crate::failure::Failure;
use crate::system::context::ToolContext;
use crate::system::folders::create_private_dir;
use crate::system::git::cache::{Cache, checkouts, remove_checkout};
use crate::system::git::without_credentials;
use crate::system::host::Host;

const FETCH_TIMEOUT: Duration = Duration::from_secs(300);
/// Each fetch adds a pack and its index. A new clone has one of each.
const MOST_PACK_FILES: usize = 100;

pub(super) struct Follower {
    home: PathBuf,
    url: String,
    reference: Option<String>,
    host: Host,
    /// What `tree/` holds in full.
    commit: Option<String>,
    _lock: File,
}

impl Follower {
    pub(super) fn open(
        home: &Path,
        url: &str,
        reference: Option<String>,
        host: &Host,
    ) -> Result<Self, Failure> {
        create_private_dir(home)?;
        let home = fs_err::canonicalize(home)?;
        let refusal = |what: &str| Diagnostic::error(format!("{} {what}", home.display()));
        let (lock, _) = fs_err::File::open(&home)?.into_parts();
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => refusal("is in use by another `stack watch`")
                .with_help("give each its own folder with --dir"),
            TryLockError::Error(error) => refusal(&format!("cannot be locked: {error}")),
        })?;

        let (origin, shown) = (home.join("origin"), without_credentials(url));
        let is_taken = |name: &&str| home.join(name).exists();
        match fs_err::read_to_string(&origin) {
            Ok(earlier) if earlier.trim_end() != shown && is_taken(&mirror::FILE_LIST) => {
                let refusal = refusal(&format!("holds the state of {}", earlier.trim_end()));
                return Err(refusal
                    .with_help(format!(
                        "choose another folder with --dir or, if the repository has moved, write its new URL into {}",
                        origin.display()
                    ))
                    .into());
            }
            Err(_) if ["tree", "cache", mirror::FILE_LIST].iter().any(is_taken) => {
                let refusal = refusal("has files that `stack watch` did not put there");
                return Err(refusal.with_help("name a new folder with --dir").into());
            }
            _ => fs_err::write(&origin, format!("{shown}\n"))?,
        }
        Ok(Self {
            home,
            url: url.to_owned(),
            reference,
            host: host.clone(),
            commit: None,
            _lock: lock,
        })
    }

    pub(super) fn tree(&self) -> PathBuf {
        self.home.join("tree")
    }

    /// `None` until a fetch has succeeded: what an earlier process left may be long out of date.
    pub(super) fn commit(&self) -> Option<String> {
        self.commit.clone()
    }

    pub(super) async fn update(&mut self) -> Result<(), Failure> {
        let commit = self.fetch().await?;
        if self.commit.as_ref() == Some(&commit) {
            return Ok(());
        }
        self.commit = None;
        let cache = self.home.join("cache");
        for old in checkouts(&cache).filter(|old| !old.ends_with(&commit)) {
            remove_checkout(&cache, &old)?;
        }
        mirror::update(&cache.join(&commit), &self.tree(), &self.home)?;
        // With this the ledger, and `git log` in the tree, know the commit.
        fs_err::write(self.tree().join(".git"), "gitdir: ../cache/repository\n")?;
        self.commit = Some(commit);
        Ok(())
    }

    async fn fetch(&self) -> Result<String, Failure> {
        let home = self.home.join("cache");
        let packs = std::fs::read_dir(home.join("repository/objects/pack"));
        if packs.is_ok_and(|packs| packs.count() > MOST_PACK_FILES) {
            fs_err::remove_dir_all(home.join("repository"))?;
        }
        let context = ToolContext::silent(self.host.clone(), &home, "fetch")?;
        let context = context.with_deadline(Some(FETCH_TIMEOUT));
        let fetch = async {
            let (cache, here) = (
                Cache::open(&home, &context).await?,
                std::env::current_dir()?,
            );
            let reference = self.reference.as_deref();
            let commit = cache.check_out(&self.url, reference, &here, &home).await?;
            cache.detach_head(&commit)?;
            Ok::<_, Failure>(commit)
        };
        match fetch.await {
            Err(_) if context.is_overdue() => {
                let url = without_credentials(&self.url);
                Err(Diagnostic::error(format!("the fetch of {url} has not finished")).into())
            }
            fetched => fetched,
        }
    }
}
