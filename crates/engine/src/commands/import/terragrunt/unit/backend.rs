//! Where Terragrunt keeps a unit's state.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::files::{Generated, backends};
use super::source::{Source, code_in};
use crate::commands::import::terragrunt::config::{Block, Reader};
use crate::commands::import::terragrunt::term::{Problem, Term};
use crate::system::paths::{normalize, relative};

const STATE_FILE: &str = "terraform.tfstate";
const WORKSPACE: &str = "TF_WORKSPACE";

/// The arguments that tell one state from another, by their names in a plan.
const PLACE: [&str; 8] = [
    "address",
    "bucket",
    "container_name",
    "key",
    "path",
    "prefix",
    "secret_suffix",
    "storage_account_name",
];

/// What `remote_state` takes only so that Terragrunt can make the bucket: whole names, or how they start.
const FOR_BOOTSTRAP: [(&str, &[&str]); 2] = [
    (
        "s3",
        &[
            "accesslogging_",
            "bucket_sse_",
            "disable_aws_client_checksums",
            "disable_bucket_update",
            "dynamodb_table_tags",
            "enable_lock_table_ssencryption",
            "s3_bucket_tags",
            "skip_accesslogging_",
            "skip_bucket_",
        ],
    ),
    (
        "gcs",
        &[
            "enable_bucket_policy_only",
            "gcs_bucket_labels",
            "location",
            "project",
            "skip_bucket_",
        ],
    ),
];

#[derive(Clone)]
pub struct Backend {
    /// What the stack file has to say. `None` if the module says it all.
    pub given: Option<Block>,
    /// With what the module says.
    pub whole: Block,
}

impl Backend {
    /// Where the state is today, as far as that can be told.
    pub fn place(&self, reader: &Reader) -> BTreeMap<String, String> {
        let text = |name: &str| {
            let value = reader.today.value(self.whole.get(name)?).ok();
            Term::known(value.filter(|it| !it.has_sensitive())?).as_text()
        };
        let mut place = BTreeMap::new();
        if self.whole.label.as_deref() == Some("local") {
            let path = text("path").map(|it| relative(&normalize(Path::new(&it)), reader.base));
            place.extend(path.map(|it| ("state".to_owned(), it)));
            return place;
        }
        place.extend(
            PLACE
                .iter()
                .filter_map(|name| Some(((*name).to_owned(), text(name)?))),
        );
        place.extend(
            self.whole
                .label
                .clone()
                .map(|it| ("backend".to_owned(), it)),
        );
        place
    }
}

pub(super) fn of(
    reader: &mut Reader,
    config: &Block,
    dir: &Path,
    source: &Source,
    generated: &Generated,
    problems: &mut Vec<Problem>,
) -> Result<Option<Backend>, Problem> {
    let (mut given, mut own) = match generated.backend.clone() {
        Some((block, true)) => (Some(block), None),
        Some((block, false)) => (None, Some(block)),
        None => (None, in_code(reader, dir, source, &generated.replaced)),
    };
    if let Some(state) = config.all("remote_state").next()
        && !generated.skips_remote_state
    {
        let block = remote_state(reader, state)?;
        given = Some(overlaid(given, block));
        let encryption = state
            .find("encryption")
            .filter(|it| !it.term.value().is_null());
        let message = "state encryption is not carried over: put it in a `generate` block, or in TF_ENCRYPTION";
        problems.extend(encryption.map(|it| Problem::new(&it.span, message)));
    }
    if let Some(problem) = given.as_ref().and_then(Block::problem) {
        return Err(problem.clone());
    }
    let local = Block::new("backend", Some("local"), &config.span);
    let whole = match (own.take(), &given) {
        (own, Some(given)) => overlaid(own, given.clone()),
        (Some(own), None) => own,
        (None, None) if source.dir.is_some() || !in_cache(dir, STATE_FILE).is_empty() => local,
        (None, None) if dir.join(STATE_FILE).exists() => local,
        (None, None) => {
            let note = "A fetched module whose unit has no `remote_state` keeps its own backend, if it has one.";
            reader.notes.insert(note.to_owned());
            return Ok(None);
        }
    };
    if whole.label.as_deref() != Some("local") {
        return Ok(Some(Backend { given, whole }));
    }
    let whole = with_state_file(reader, whole, dir)?;
    let is_default = source.dir.as_deref() == Some(dir) && given.is_none();
    let stays = is_default && whole.get("path") == Some(&Term::path(&dir.join(STATE_FILE)));
    let given = (!stays).then(|| whole.clone());
    Ok(Some(Backend { given, whole }))
}

/// A workspace's local state is not at `path`, but below the folder in which the engine ran.
pub(super) fn lost_workspace(
    reader: &Reader,
    backend: Option<&Backend>,
    stage: &Block,
    dir: &Path,
    source: &Source,
) -> Option<Problem> {
    let today = |term: &Term| reader.today.value(term).ok().map(Term::known);
    let in_stage = stage.get("env").and_then(|env| {
        env.select(WORKSPACE)
            .or_else(|| today(env)?.select(WORKSPACE))
    });
    let in_shell = reader.assignments.process_env.get(WORKSPACE);
    let workspace = in_stage.or_else(|| in_shell.map(Term::string))?;
    let name = today(&workspace).and_then(|it| it.as_text());
    if matches!(name.as_deref(), Some("" | "default")) {
        return None;
    }
    let state = format!(
        "terraform.tfstate.d/{}/{STATE_FILE}",
        name.unwrap_or_default()
    );
    let is_cached = !in_cache(dir, &state).is_empty();
    let is_in_unit = dir.join(&state).is_file();
    let is_lost = match backend.map(|it| &it.whole) {
        None => is_cached || is_in_unit,
        Some(whole) if whole.label.as_deref() != Some("local") => false,
        Some(whole) => match whole.get("workspace_dir") {
            Some(folder) => !folder.start().starts_with('/'),
            None => is_cached || !is_in_unit || source.dir.as_deref() != Some(dir),
        },
    };
    let message = "the local state of a workspace is not carried over: move terraform.tfstate.d out of \
                   .terragrunt-cache, and give its absolute path as the backend's `workspace_dir`";
    is_lost.then(|| Problem::new(&stage.span, message))
}

fn overlaid(beneath: Option<Block>, block: Block) -> Block {
    let Some(mut beneath) = beneath.filter(|it| it.is_like(&block)) else {
        return block;
    };
    block.arguments.into_iter().for_each(|it| beneath.put(it));
    beneath.blocks.extend(block.blocks);
    beneath
}

fn remote_state(reader: &mut Reader, state: &Block) -> Result<Block, Problem> {
    let kind = reader.text_of(state, "backend")?.unwrap_or_default();
    let entries = state
        .get("config")
        .map(|it| reader.entries(it, &state.span));
    let mut entries = entries.transpose()?.unwrap_or_default();
    let ignored = FOR_BOOTSTRAP
        .iter()
        .filter(|it| it.0 == kind)
        .flat_map(|it| it.1);
    entries.retain(|(key, it)| {
        !it.value().is_null() && !ignored.clone().any(|start| key.starts_with(start))
    });
    let mut block = Block::new("backend", Some(&kind), &state.span).with(entries);
    if let Some(table) = block.take("lock_table") {
        block.set("dynamodb_table", table);
    }
    Ok(block)
}

/// The backend that the module, or a file of the unit, declares. Only constants count.
fn in_code(reader: &mut Reader, dir: &Path, source: &Source, replaced: &[String]) -> Option<Block> {
    let files = [dir]
        .into_iter()
        .chain(source.dir.as_deref())
        .flat_map(code_in);
    let mut files =
        files.filter(|(name, text)| !replaced.contains(name) && text.contains("backend \""));
    let mut block = files.find_map(|(_, text)| {
        let file = reader.generated_file(&Term::string(text), false)?;
        backends(&file.root).next().cloned()
    })?;
    block.arguments.retain(|it| it.term.is_constant());
    Some(block)
}

/// A relative path starts from where the engine ran: the unit's folder, or a copy in the cache.
fn with_state_file(reader: &mut Reader, mut backend: Block, dir: &Path) -> Result<Block, Problem> {
    let at = backend.span.clone();
    let path = backend
        .get("path")
        .cloned()
        .unwrap_or_else(|| Term::string(STATE_FILE));
    let today = reader.today.value(&path).ok().map(Term::known);
    let text = today
        .and_then(|it| it.as_text())
        .unwrap_or_else(|| path.start());
    let found = if text.starts_with('/') {
        Vec::new()
    } else {
        in_cache(dir, &text)
    };
    let path = match &found[..] {
        [] if path.is_constant() || !text.starts_with('/') => reader.located(&path, dir, &at)?,
        [] => path,
        [only] => {
            reader.decide(&path, &at)?;
            let note = "A state in a .terragrunt-cache folder is used where it is. Before you delete that folder, \
                        give the stage another `path` and run `stack apply --migrate-state`.";
            reader.notes.insert(note.to_owned());
            Term::path(only)
        }
        _ => {
            return Err(Problem::new(
                &at,
                "the unit's .terragrunt-cache holds several states: keep the right one, and import again",
            ));
        }
    };

    backend.set("path", path);
    Ok(backend)
}

/// The files at `path`, from any folder of the unit's cache in which the engine has run.
fn in_cache(dir: &Path, path: &str) -> Vec<PathBuf> {
    let folders = WalkDir::new(dir.join(".terragrunt-cache")).into_iter();
    let is_plain = |it: &walkdir::DirEntry| {
        it.depth() == 0 || !it.file_name().to_string_lossy().starts_with('.')
    };
    let folders = folders
        .filter_entry(|it| it.file_type().is_dir() && is_plain(it))
        .flatten();
    let ran_in = folders.filter(|it| {
        it.path().join(".terragrunt-module-manifest").exists()
            || it.path().join(".terraform").exists()
    });
    let mut found = Vec::from_iter(
        ran_in
            .map(|it| normalize(&it.path().join(path)))
            .filter(|it| it.is_file()),
    );
    found.sort();
    found.dedup();
    found
}
