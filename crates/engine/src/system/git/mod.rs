//! The only place that clones, and that reads the stack's own git history.

mod cache;
mod credentials;
mod follower;
mod history;
mod mirror;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};
use stack_hcl_parse::stack::{GitSource, Source};
use stack_hcl_parse::syntax::{Diagnostic, Span};

use super::folders::create_private_dir;
use super::process::FileLock;

use crate::failure::Failure;
use crate::secrets::url_credentials;
use crate::system::context::{Delay, ToolContext};
use cache::Cache;
pub(crate) use follower::Follower;
pub(crate) use history::{WorkTree, changed_since, file_at, head_commit};

/// No run lasts this long, so none needs a checkout that has lain unused for it.
const UNUSED_FOR: Duration = Duration::from_secs(7 * 24 * 3600);

pub(crate) struct Checkout {
    /// The source's own folder or file, inside the work tree.
    pub dir: PathBuf,
    pub commit: Option<String>,
}

/// Where `source` is on disk. A branch or tag is resolved once a run, so what is applied is what
/// was planned. Stages that use one commit share its work tree.
pub(crate) async fn checkout(
    context: &ToolContext,
    source: &Source,
    span: &Span,
) -> Result<Checkout, Failure> {
    let git = match source {
        Source::Local(dir) => {
            return Ok(Checkout {
                dir: dir.clone(),
                commit: None,
            });
        }
        Source::Git(git) => git,
    };
    let shown = without_credentials(&git.url);
    let digest: Vec<u8> = Sha256::digest(&shown).into_iter().take(10).collect();
    let home = context
        .shared()
        .work
        .path()
        .join("git")
        .join(hex::encode(digest));
    let question = vec![
        "git".to_owned(),
        git.url.clone(),
        git.reference.clone().unwrap_or_default(),
    ];
    let commit = context
        .shared()
        .once(question, materialise(context, git, home.clone(), span))
        .await?;

    let tree = home.join(&commit);
    let dir: PathBuf = tree.join(&git.subdir).components().collect();
    let is_inside = dir
        .canonicalize()
        .and_then(|dir| Ok(dir.starts_with(tree.canonicalize()?)));
    let subdir = git.subdir.display();
    let message = match is_inside {
        Ok(true) => {
            return Ok(Checkout {
                dir,
                commit: Some(commit),
            });
        }
        Ok(false) => format!("`{subdir}` is a link that leads out of {shown}"),
        Err(_) => format!("{shown} has no `{subdir}` at commit {commit:.12}"),
    };
    let siblings = dir
        .parent()
        .and_then(|parent| std::fs::read_dir(parent).ok())
        .into_iter()
        .flatten()
        .flatten();
    let siblings = siblings.map(|entry| {
        git.subdir
            .with_file_name(entry.file_name())
            .display()
            .to_string()
    });
    let wanted = subdir.to_string();
    Err(Diagnostic::error(message)
        .at(span, "")
        .suggest(&wanted, siblings.filter(|name| *name != wanted))
        .into())
}

/// Puts the commit's files in `home/COMMIT`, and returns the commit.
async fn materialise(
    context: &ToolContext,
    git: &GitSource,
    home: PathBuf,
    span: &Span,
) -> Result<String, Failure> {
    create_private_dir(&home)?;
    let lock = FileLock::acquire(&home, context).await?;
    let shown = without_credentials(&git.url);
    context.status(format!("fetching {shown}"));
    let _timed = context.time(Delay::Fetch);
    let (sender, receiver) = tokio::sync::oneshot::channel();
    let (git, host, root) = (
        git.clone(),
        context.host().clone(),
        context.shared().root.clone(),
    );
    // libgit2 can block on the network, and the runtime would wait for one of its own threads.
    std::thread::Builder::new().spawn(move || {
        let result = Cache::open(&home, &host).and_then(|cache| cache.materialise(&git, &root));
        result.iter().for_each(|commit| sweep(&home, commit));
        drop(lock);
        let _ = sender.send(result);
    })?;
    match context
        .until_stopped(receiver)
        .await?
        .map_err(std::io::Error::other)?
    {
        Ok(commit) => {
            context.log(&format!("{shown} is at commit {commit}"));
            Ok(commit)
        }
        Err(mut failure) => {
            context.may_start()?;
            let locate = |problem: Diagnostic| {
                problem
                    .at(span, "")
                    .map_text(|text| context.secrets().mask(text))
            };
            failure.diagnostics = failure.diagnostics.into_iter().map(locate).collect();
            Err(failure)
        }
    }
}

/// The folder of each commit in `home`.
fn checkouts(home: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = std::fs::read_dir(home).into_iter().flatten().flatten();
    let is_commit = |name: &[u8]| name.len() == 40 && name.iter().all(u8::is_ascii_hexdigit);
    entries
        .filter(move |entry| is_commit(entry.file_name().as_encoded_bytes()))
        .map(|entry| entry.path())
}

/// Marks `commit` as used, and removes the checkouts that a branch has long moved on from.
fn sweep(home: &Path, commit: &str) {
    let used = std::fs::File::open(home.join(commit));
    let _ = used.and_then(|dir| dir.set_modified(SystemTime::now()));
    for dir in checkouts(home).filter(|dir| !dir.ends_with(commit)) {
        let used = dir.metadata().and_then(|dir| dir.modified());
        if used.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > UNUSED_FOR)) {
            let _ = discard(home, &dir);
        }
    }
}

/// Half a checkout must not pass for a whole one.
fn discard(home: &Path, checkout: &Path) -> std::io::Result<()> {
    let aside = home.join("partial");
    let _ = std::fs::remove_dir_all(&aside);
    fs_err::rename(checkout, &aside)?;
    fs_err::remove_dir_all(aside)
}

/// `url` as it may be shown and stored.
pub(crate) fn without_credentials(url: &str) -> String {
    let mut url = url.to_owned();
    for range in url_credentials(&url).into_iter().rev() {
        url.replace_range(range.start..=range.end, "");
    }
    url
}
