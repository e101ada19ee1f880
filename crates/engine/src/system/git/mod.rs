//! Fetches git sources, and reads the repository that the stack is in.

pub(crate) mod cache;
mod credentials;
mod ignores;
#[cfg(test)]
mod tests;
mod work_tree;

use std::path::PathBuf;

use sha2::{Digest, Sha256};
use stack_hcl_parse::stack::{GitSource, Source};
use stack_hcl_parse::syntax::{Diagnostic, Span};

use super::folders::create_private_dir;
use super::process::FileLock;

use crate::failure::Failure;
use crate::system::context::{Delay, ToolContext};
use cache::Cache;
pub(crate) use credentials::without_credentials;
pub(crate) use ignores::Ignores;
pub(crate) use work_tree::{WorkTree, changed_since, file_at, head_commit};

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
    let (shared, digest) = (context.shared(), hex::encode(Sha256::digest(&shown)));
    let home = shared.work.path().join(format!("git/{digest:.20}"));
    let question = vec![
        "git".to_owned(),
        git.url.clone(),
        git.reference.clone().unwrap_or_default(),
    ];
    let fetch = fetch(context, git, home.clone(), span);
    let commit = shared.once(question, fetch).await?;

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
    let siblings = dir.parent().and_then(|it| std::fs::read_dir(it).ok());
    let siblings = siblings.into_iter().flatten().flatten().map(|entry| {
        let sibling = git.subdir.with_file_name(entry.file_name());
        sibling.display().to_string()
    });
    let wanted = subdir.to_string();
    Err(Diagnostic::error(message)
        .at(span, "")
        .suggest(&wanted, siblings.filter(|name| *name != wanted))
        .into())
}

/// Puts the commit's files in `home/COMMIT`, and returns the commit.
async fn fetch(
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
    let (git, host) = (git.clone(), context.host().clone());
    let root = context.shared().root.clone();
    // libgit2 can block on the network, and the runtime would wait for one of its own threads.
    std::thread::Builder::new().spawn(move || {
        let result = Cache::open(&home, &host).and_then(|cache| cache.check_out(&git, &root));
        result
            .iter()
            .for_each(|commit| cache::remove_unused_checkouts(&home, commit));
        drop(lock);
        let _ = sender.send(result);
    })?;
    let fetched = context.until_stopped(receiver).await?;
    match fetched.map_err(std::io::Error::other)? {
        Ok(commit) => {
            context.log(&format!("{shown} is at commit {commit}"));
            Ok(commit)
        }
        Err(failure) => {
            context.may_start()?;
            let located = failure.map(|problem| problem.at(span, ""));
            Err(located.masked(context.secrets()))
        }
    }
}
