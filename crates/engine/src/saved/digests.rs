//! Digests of the files and the `TF_VAR_*` that a plan was made from.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use stack_hcl_parse::stack::Context;
use stack_hcl_parse::syntax::{SourceFile, Span, parse_body};
use stack_hcl_parse::terraform::LOCK_FILE;

use crate::sources::{self, Sources, Use};
use crate::system::git::WorkTree;
use crate::system::paths::relative;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Digests {
    pub salt: String,
    /// By path from the stack's folder, or by the name of an environment variable.
    files: BTreeMap<String, String>,
    /// One digest of all that git tracks, if a stage may read any file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    repository: Option<String>,
}

impl Digests {
    pub(super) fn of(context: &Context, sources: &Sources, salt: String) -> Self {
        let (root, repository) = (context.stack().root(), repository_of(context));
        let mut digests = Self {
            salt,
            files: BTreeMap::new(),
            repository: None,
        };
        for (file, _) in tied_files(context, sources, repository.as_ref()) {
            if let Some(digest) = digests.of_file(&file, sources) {
                digests.files.insert(relative(&file, root), digest);
            }
        }
        let (plain, secret) = (&sources.plain_variables, &sources.secret_variables);
        for name in plain.difference(secret).map(|it| format!("TF_VAR_{it}")) {
            if !is_secret(context, &name)
                && let Some(digest) = digests.of_variable(context, &name)
            {
                digests.files.insert(name, digest);
            }
        }
        digests.repository = repository
            .filter(|_| sources.is_unsure)
            .map(|it| digests.of_all(&it, sources));
        digests
    }

    /// A line for each difference. A plan of the first format lists only a module's or chart's own
    /// files, so only those can be new to it.
    pub(super) fn differences(
        &self,
        context: &Context,
        sources: &Sources,
        is_first_format: bool,
    ) -> Vec<String> {
        let (root, repository) = (context.stack().root(), repository_of(context));
        let mut lines = BTreeMap::new();
        for (name, then) in &self.files {
            let now = match name.starts_with("TF_VAR_") {
                true => self.of_variable(context, name),
                false => self.of_file(&root.join(name), sources),
            };
            let what = match now {
                // `init` writes it, so a fresh clone may lack it.
                None if Path::new(name).ends_with(LOCK_FILE) => continue,
                None => "is gone",
                Some(now) if now == *then => continue,
                Some(_) => "has changed",
            };
            lines.insert(name.clone(), what);
        }
        let now = Self::of(context, sources, self.salt.clone());
        let must_have_been_listed = |(file, is_source): &(PathBuf, bool)| {
            let is_own = || {
                sources.files.get(file) == Some(&Use::Code)
                    || (sources.is_in_own_folder(file)
                        && sources.files.get(file) != Some(&Use::Read)
                        && sources::real(file) == *file)
            };
            *is_source && !file.ends_with(LOCK_FILE) && (!is_first_format || is_own())
        };
        let files = tied_files(context, sources, repository.as_ref()).into_iter();
        let files = files
            .filter(must_have_been_listed)
            .map(|(file, _)| relative(&file, root));
        let names = now.files.keys();
        let variables = names.filter(|name| name.starts_with("TF_VAR_")).cloned();
        let new = files
            .chain(variables)
            .filter(|name| now.files.contains_key(name) && !self.files.contains_key(name));
        lines.extend(new.map(|name| (name, "is new")));

        let mut lines: Vec<String> = lines
            .iter()
            .map(|(name, what)| format!("{name} {what}"))
            .collect();
        let all_now = repository
            .filter(|_| self.repository.is_some() && lines.is_empty())
            .map(|it| self.of_all(&it, sources));
        if all_now.is_some() && all_now != self.repository {
            lines.push("a file of the repository has changed, and a stage reads a path that is not known before it runs".to_owned());
        }
        lines
    }

    fn of_file(&self, file: &Path, sources: &Sources) -> Option<String> {
        let bytes = file
            .is_file()
            .then(|| compared_part(file, &sources.secret_variables))??;
        Some(digest(&bytes, file.ends_with(LOCK_FILE), &self.salt))
    }

    fn of_variable(&self, context: &Context, name: &str) -> Option<String> {
        Some(digest(context.env(name)?.as_bytes(), false, &self.salt))
    }

    fn of_all(&self, repository: &WorkTree, sources: &Sources) -> String {
        let counts = |file: &&PathBuf| {
            !sources::is_working_file(file) && sources.files.get(*file) != Some(&Use::Input)
        };
        let tracked = repository.tracked();
        let files = tracked.iter().filter(counts);
        let all: String = files.filter_map(|it| self.of_file(it, sources)).collect();
        digest(all.as_bytes(), false, &self.salt)
    }
}

fn is_secret(context: &Context, variable: &str) -> bool {
    let names = context.env("STACK_SECRET_ENV").unwrap_or_default();
    names.split(',').any(|name| name.trim() == variable)
}

fn repository_of(context: &Context) -> Option<WorkTree> {
    let file = context.stack().files().first()?;
    WorkTree::around(context.stack().root()).filter(|it| !it.ignores(file.path()))
}

/// Each file that a plan is tied to, and whether it is sure to be source, which no run writes.
/// An apply leaves different files in each clone, so only git can tell which ones are source.
fn tied_files(
    context: &Context,
    sources: &Sources,
    repository: Option<&WorkTree>,
) -> Vec<(PathBuf, bool)> {
    let tracked: BTreeSet<PathBuf> = repository.iter().flat_map(|it| it.tracked()).collect();
    let tie = |file: &PathBuf, usage: Use| {
        // A file from elsewhere, such as a token in the home folder, may differ between machines.
        let is_near = file.starts_with(context.stack().root()) || sources.is_in_own_folder(file);
        match (usage, repository) {
            (Use::Input, _) => None,
            (Use::Code, _) => Some(true),
            _ if tracked.contains(file) || tracked.contains(&sources::real(file)) => Some(true),
            (Use::Given, _) => {
                (is_near && repository.is_none_or(|it| !it.ignores(file))).then_some(true)
            }
            (Use::Read, None) => is_near.then_some(false),
            (Use::Named, None) => sources.is_in_own_folder(file).then_some(false),
            _ => None,
        }
    };
    (sources.files.iter())
        .filter_map(|(file, usage)| Some((file.clone(), tie(file, *usage)?)))
        .collect()
}

/// All of a file, except what a tfvars file gives to sensitive variables. `None` if that is nothing.
fn compared_part(path: &Path, secret: &BTreeSet<String>) -> Option<Vec<u8>> {
    let bytes = std::fs::read(path).ok()?;
    let name = path.to_string_lossy();
    let entries = || -> Option<Vec<(String, String)>> {
        if name.ends_with(".tfvars.json") {
            let json: BTreeMap<String, serde_json::Value> = serde_json::from_slice(&bytes).ok()?;
            let entries = json.into_iter().map(|(name, it)| (name, it.to_string()));
            return Some(entries.collect());
        }
        let file = name
            .ends_with(".tfvars")
            .then(|| SourceFile::read(path, "").ok())??;
        let body = parse_body(&file).ok()?;
        let entries = body.attributes().map(|entry| {
            let text = Span::of(&file, entry).text().to_owned();
            (entry.key.as_str().to_owned(), text)
        });
        Some(entries.collect())
    };
    let Some(mut entries) = entries() else {
        return Some(bytes);
    };
    entries.retain(|(name, _)| !secret.contains(name));
    serde_json::to_vec(&entries)
        .ok()
        .filter(|_| !entries.is_empty())
}

fn digest(bytes: &[u8], is_lock_file: bool, salt: &str) -> String {
    let mut digest = Sha256::new_with_prefix(salt);
    // Line ends vary between clones, and each platform adds its own hashes to a lock file.
    for line in bytes.split(|byte| *byte == b'\n') {
        let is_a_pin = [&b"provider"[..], b"version"]
            .iter()
            .any(|word| line.trim_ascii().starts_with(word));
        if is_a_pin || !is_lock_file {
            digest.update(line.strip_suffix(b"\r").unwrap_or(line));
            digest.update(b"\n");
        }
    }
    hex::encode(digest.finalize())
}
