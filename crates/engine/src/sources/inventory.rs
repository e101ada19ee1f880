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
            if written > since && !file.ends_with(LOCK_FILE) {
                return None;
            }
            digests.insert(relative(file, root), hex::encode(Sha256::digest(content)));
        }
        Some(digests)
    }
}
