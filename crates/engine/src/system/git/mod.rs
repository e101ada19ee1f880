//! Fetches git sources, and reads the repository that the stack is in.

pub(crate) mod cache;
mod history;
mod ignores;
mod library;
mod program;
mod remote;
#[cfg(test)]
mod tests;
mod work_tree;

use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use stack_hcl_parse::stack::Source;
use stack_hcl_parse::syntax::{Diagnostic, Span};

use crate::failure::Failure;
use crate::system::context::pins::Topic;
use crate::system::context::{Delay, ToolContext};
use crate::system::folders::create_private_dir;
use crate::system::process::FileLock;
use cache::Cache;
pub(crate) use history::{changed_since, file_at};
pub(crate) use ignores::Ignores;
pub(crate) use remote::without_credentials;
pub(crate) use work_tree::{WorkTree, head_commit};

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
    let wanted = git.reference.as_deref().unwrap_or("HEAD");
    let (pins, may_move) = (context.pins(), !cache::is_commit_id(wanted));
    let pin = may_move
        .then(|| pins.get(Topic::Git, &shown, wanted))
        .transpose();
    let pin = pin.map_err(|problem| problem.at(span, ""))?.flatten();
    let reference = pin.as_deref().unwrap_or(wanted);
    let question = ["git", &git.url, reference].map(String::from).into();
    let fetched = shared
        .once(question, fetch(context, &git.url, reference, &home))
        .await;
    let explain = |problem: Diagnostic| match pin.is_some() && problem.message().contains(reference)
    {
        true => problem.with_help(format!(
            "`{wanted}` is pinned to it; `stack lock --upgrade` pins it anew"
        )),
        false => problem,
    };
    let commit = fetched.map_err(|it| it.map(explain).or_at(span).masked(context.secrets()))?;
    if may_move {
        pins.record(Topic::Git, &shown, wanted, &commit);
    }
    let revision = format!("commit {commit:.12}");
    let dir = folder_in(&home.join(&commit), &git.subdir, &shown, &revision);
    Ok(Checkout {
        dir: dir.map_err(|problem| problem.at(span, ""))?,
        commit: Some(commit),
    })
}

/// The folder or file `subdir` of `tree`, which holds the files of `origin` at `revision`.
pub(crate) fn folder_in(
    tree: &Path,
    subdir: &Path,
    origin: &str,
    revision: &str,
) -> Result<PathBuf, Diagnostic> {
    let dir: PathBuf = tree.join(subdir).components().collect();
    let is_inside = dir
        .canonicalize()
        .and_then(|dir| Ok(dir.starts_with(tree.canonicalize()?)));
    let wanted = subdir.display().to_string();
    let message = match is_inside {
        Ok(true) => return Ok(dir),
        Ok(false) => format!("`{wanted}` is a link that leads out of {origin}"),
        Err(_) => format!("{origin} has no `{wanted}` at {revision}"),
    };
    let siblings = dir.parent().and_then(|it| std::fs::read_dir(it).ok());
    let siblings = siblings.into_iter().flatten().flatten().map(|entry| {
        let sibling = subdir.with_file_name(entry.file_name());
        sibling.display().to_string()
    });
    Err(Diagnostic::error(message).suggest(&wanted, siblings.filter(|name| *name != wanted)))
}

/// Puts the commit's files in `home/COMMIT`, and returns the commit. The repository is the
/// machine's, but the files are the stack's own, as tools write beside them.
async fn fetch(
    context: &ToolContext,
    url: &str,
    reference: &str,
    home: &Path,
) -> Result<String, Failure> {
    create_private_dir(home)?;
    let _turn = FileLock::acquire(home, context).await?;
    let (shared, shown) = (context.shared(), without_credentials(url));
    let commit = if cache::is_commit_id(reference) && home.join(reference).is_dir() {
        reference.to_owned()
    } else {
        // A relative path is another repository for each stack.
        let digest = hex::encode(Sha256::digest(
            remote::Remote::new(url, &shared.root).shown(),
        ));
        let repository = shared.cache().join(format!("git/{digest:.32}"));
        let cache = Cache::open(&repository, context).await?;
        context.status(format!("fetching {shown}"));
        let _timed = context.time(Delay::Fetch);
        (cache.check_out(url, Some(reference), &shared.root, home)).await?
    };
    cache::remove_unused_checkouts(home, &commit);
    context.log(&format!("{shown} is at commit {commit}"));
    Ok(commit)
}
