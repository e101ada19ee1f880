//! Where a called module's files are.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

/// The engine's usual data folder, from the root module's.
pub const DATA_DIR: &str = ".terraform";

/// What a path that the engine names stands for. A data folder that is kept outside the root
/// module's may still go by its usual name.
pub fn real_path(root: &Path, data_dir: &Path, path: &Path) -> PathBuf {
    match path.strip_prefix(DATA_DIR) {
        Ok(inside) => data_dir.join(inside),
        Err(_) => root.join(path),
    }
}

/// The modules that `init` has installed, from `modules/modules.json`.
#[derive(Default)]
pub(crate) struct Manifest(HashMap<String, PathBuf>);

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Document {
    modules: Vec<Record>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Record {
    key: String,
    dir: PathBuf,
}

impl Manifest {
    /// A missing or damaged file means that nothing is installed.
    pub fn read(root: &Path, data_dir: &Path) -> Self {
        let bytes = std::fs::read(data_dir.join("modules/modules.json")).unwrap_or_default();
        let records = serde_json::from_slice(&bytes).map_or(Vec::new(), |d: Document| d.modules);
        let dirs = (records.into_iter()).map(|it| (it.key, real_path(root, data_dir, &it.dir)));
        Self(dirs.collect())
    }

    /// The folder of the call at `path`. A local source needs no `init`, and is never stale.
    pub fn locate(&self, path: &[String], caller: &Path, source: Option<&str>) -> Option<PathBuf> {
        let is_local = |source: &&str| {
            matches!(source.split(['/', '\\']).next(), Some("." | ".."))
                || Path::new(source).is_absolute()
        };
        match source.filter(is_local) {
            // Terraform resolves `..` before it follows links.
            Some(local) => Some(path_clean::clean(caller.join(local.replace('\\', "/")))),
            None => self.0.get(&path.join(".")).cloned(),
        }
    }
}
