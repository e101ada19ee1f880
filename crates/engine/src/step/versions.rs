//! Keeps each tool's version in `.stack/versions/`, so that `--changed` need not start the tool.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use sha2::{Digest, Sha256};

use super::pins::PIN_FILES;
use crate::failure::Failure;
use crate::system::context::SharedContext;
use crate::system::folders::create_private_dir;
use crate::system::host::{Host, find_program};

pub(super) struct VersionFile {
    path: PathBuf,
    /// A digest of all that could change the version.
    key: String,
}

impl VersionFile {
    /// `path` replaces the host's `PATH`. The result is `None` if `program` is not found.
    pub(super) fn of(
        shared: &SharedContext,
        host: &Host,
        program: &str,
        path: Option<&str>,
        pins: &str,
    ) -> Option<Self> {
        let mut env = host.env.clone();
        env.extend(path.map(|path| ("PATH".into(), path.into())));
        let found = find_program(&env, program.as_ref())?;
        let file = found.metadata().ok()?;
        let mut digest = Sha256::new_with_prefix(format!(
            "{found:?} {} {} {}.{}",
            file.ino(),
            file.len(),
            file.ctime(),
            file.ctime_nsec()
        ));
        for folder in shared.root.ancestors() {
            for name in PIN_FILES {
                digest.update(std::fs::read(folder.join(name)).unwrap_or_default());
            }
        }
        for (name, value) in &env {
            if name.as_encoded_bytes().ends_with(b"_VERSION") {
                digest.update(value.as_encoded_bytes());
            }
        }
        let name = match pins {
            "" => program.to_owned(),
            _ => format!("{program}-{}", hex::encode(&Sha256::digest(pins)[..8])),
        };
        Some(Self {
            path: shared.work.path().join("versions").join(name),
            key: hex::encode(digest.finalize()),
        })
    }

    /// The stored version, if `may_reuse` is set and it still holds. Otherwise asks, and stores
    /// the answer.
    pub(super) async fn read_or_ask(
        self,
        may_reuse: bool,
        ask: impl Future<Output = Result<String, Failure>>,
    ) -> Result<String, Failure> {
        let Self { path, key } = self;
        let text = std::fs::read_to_string(&path).unwrap_or_default();
        let stored = (text.strip_prefix(&key)).and_then(|rest| rest.strip_suffix(&key));
        if let Some(stored) = stored.filter(|_| may_reuse) {
            return Ok(stored.to_owned());
        }
        let answer = ask.await?;
        if stored != Some(&answer) && path.parent().map(create_private_dir).is_some() {
            // The key stands at both ends, so a half-written file matches nothing.
            let _ = std::fs::write(path, format!("{key}{answer}{key}"));
        }
        Ok(answer)
    }
}
