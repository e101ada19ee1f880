//! The backend's arguments as `init` has worked them out, from the module, its variables and any
//! `-backend-config`.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde_json::Value as Json;
use sha2::{Digest, Sha256};
use stack_hcl_parse::eval::Value;
use stack_hcl_parse::terraform::ModuleBackend;

use crate::system::paths::{normalize, relative};

/// In the data folder: a digest of the `backend` block that our last `init` saw.
const BLOCK: &str = "stack-backend";
/// In the data folder: the stack files that have used the module, one a line.
const USERS: &str = "stack-files";

pub(crate) type Arguments = BTreeMap<String, Value>;

/// `None` unless the data folder has been set up for a backend of that kind.
pub(crate) fn arguments(data_dir: &Path, kind: &str) -> Option<Arguments> {
    let saved: Json =
        serde_json::from_slice(&std::fs::read(data_dir.join("terraform.tfstate")).ok()?).ok()?;
    let backend = Some(&saved["backend"]).filter(|backend| backend["type"] == kind)?;
    let set = backend["config"]
        .as_object()?
        .iter()
        .filter(|(_, json)| !json.is_null());
    Some(
        set.map(|(name, json)| (name.clone(), Value::from_json(json)))
            .collect(),
    )
}

/// What the next `init` will come to, as far as an earlier one tells: one by hand may have added
/// arguments, or overridden some.
pub(crate) fn expected(data_dir: &Path, own: &ModuleBackend) -> Arguments {
    let mut arguments = arguments(data_dir, &own.kind).unwrap_or_default();
    let seen = std::fs::read_to_string(data_dir.join(BLOCK)).ok();
    match seen.map(|seen| seen == digest(own)) {
        Some(true) if !arguments.is_empty() => {}
        Some(_) if !own.is_empty => arguments.clone_from(&own.literal),
        _ => arguments.extend(own.literal.clone()),
    }
    arguments
}

pub(crate) fn save_block_digest(data_dir: &Path, own: &ModuleBackend) -> io::Result<()> {
    fs_err::write(data_dir.join(BLOCK), digest(own))
}

fn digest(own: &ModuleBackend) -> String {
    hex::encode(Sha256::digest(&own.text))
}

/// Lets a command in the module's folder find that stack, wherever its file is.
pub(crate) fn register_stack_file(dir: &Path, stack_file: &Path) {
    let mut users: Vec<PathBuf> = stack_files_using(dir).collect();
    if !users.iter().any(|known| known == stack_file) {
        users.push(stack_file.to_owned());
        let lines: String = users
            .iter()
            .map(|file| relative(file, dir) + "\n")
            .collect();
        // The folder may be read-only, and then no run can start in it either.
        drop(std::fs::write(dir.join(".terraform").join(USERS), lines));
    }
}

pub(crate) fn stack_files_using(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let text = std::fs::read_to_string(dir.join(".terraform").join(USERS)).unwrap_or_default();
    Vec::from_iter(text.lines().map(|line| normalize(&dir.join(line)))).into_iter()
}
