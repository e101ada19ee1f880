//! A digest of each file of one stage, for `--changed`.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use sha2::{Digest, Sha256};
use stack_hcl_parse::stack::{Context, StageConfig};
use stack_hcl_parse::terraform::LOCK_FILE;

use super::files::{Sources, Use};
use super::paths::has_extension;
use super::search::{AddOwn, Search};
use crate::system::paths::relative;

/// Past this, reading the files would cost more than planning the stage.
const MOST_BYTES: u64 = 256 << 20;

#[derive(Clone)]
pub(crate) struct Inventory {
    files: BTreeSet<PathBuf>,
    /// Some file is neither a module's nor a chart's code.
    pub may_hold_a_secret: bool,
}

impl Inventory {
    /// `None` if there is no telling what the stage reads.
    pub(crate) fn of(stage: &StageConfig, context: &Context, add_own: AddOwn) -> Option<Self> {
        let mut sources = Sources::new(context.stack().root());
        Search::new(context).add_stage(&mut sources, stage, add_own);
        if sources.is_unsure {
            return None;
        }
        // The stage's arguments already stand for its part of the stack files.
        for file in context.stack().files() {
            sources.files.remove(file.path());
        }
        sources.files.retain(|file, _| file.is_file());
        let is_code = |(file, usage): (&PathBuf, &Use)| {
            *usage == Use::Given
                || file.ends_with(LOCK_FILE)
                || has_extension(file, &["tf", "tofu", "md"])
        };
        Some(Self {
            may_hold_a_secret: !sources.files.iter().all(is_code),
            files: sources.files.into_keys().collect(),
        })
    }

    pub(crate) fn without(&self, files: &[PathBuf]) -> Self {
        let mut rest = self.clone();
        rest.files.retain(|file| !files.contains(file));
        rest
    }

    pub(crate) fn has_all_of(&self, earlier: &Self) -> bool {
        earlier.files.is_subset(&self.files)
    }

    /// By path from `root`. `None` if a file was written after `since`: a plan may have missed that.
    pub(crate) fn digests(
        &self,
        root: &Path,
        since: Timestamp,
    ) -> Option<BTreeMap<String, String>> {
        let (mut digests, mut bytes) = (BTreeMap::new(), 0);
        for file in &self.files {
            let Ok(about) = file.metadata() else { continue };
            bytes += about.len();
            let content = (bytes <= MOST_BYTES).then(|| std::fs::read(file).ok())??;
            let about = file.metadata().ok()?;
            let written =
                Timestamp::new(about.ctime(), about.ctime_nsec().try_into().ok()?).ok()?;
            let content = match file.ends_with(LOCK_FILE) {
                true => without_checksums(&content),
                false if written > since => return None,
                false => content,
            };
            digests.insert(relative(file, root), hex::encode(Sha256::digest(content)));
        }
        Some(digests)
    }
}

/// A lock file's choices. An `init` adds this platform's checksums to a committed file and writes
/// it anew, and the next clone has the file as it was.
fn without_checksums(lock_file: &[u8]) -> Vec<u8> {
    let text = String::from_utf8_lossy(lock_file);
    let is_noise = |line: &&str| {
        let starts = ["\"h1:", "\"zh:", "hashes", "]", "constraints"];
        starts.iter().any(|start| line.starts_with(start))
    };
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    let words = lines
        .filter(|it| !is_noise(it))
        .flat_map(str::split_whitespace);
    Vec::from_iter(words).join(" ").into_bytes()
}

#[test]
fn a_lock_file_counts_by_its_versions() {
    let committed = "provider \"a/b\" {\r\n  version = \"1.0.0\"\r\n}\r\n";
    let rewritten = "provider \"a/b\" {\n  version     = \"1.0.0\"\n  constraints = \"1.0.0\"\n  hashes = [\n    \"h1:x\",\n    \"zh:y\",\n  ]\n}\n";
    let choices = |text: &str| without_checksums(text.as_bytes());
    assert_eq!(choices(committed), choices(rewritten));
    assert_ne!(
        choices(committed),
        choices(&rewritten.replace("1.0.0", "1.0.1"))
    );
}
