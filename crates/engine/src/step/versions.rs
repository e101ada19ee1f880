//! What each tool says its version is: asked once a run, and kept for `--changed`, which starts no tool.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use sha2::{Digest, Sha256};

use super::Step;
use crate::failure::Failure;
use crate::system::folders::create_private_dir;
use crate::system::process::Command;

/// What makes a version manager's shim start another program, while the shim stays the same.
const PIN_FILES: [&str; 5] = [
    ".mise.toml",
    ".opentofu-version",
    ".terraform-version",
    ".tool-versions",
    "mise.toml",
];

impl Step {
    /// What `command`, which starts `program`, prints.
    pub(crate) async fn tool_version(
        &self,
        program: &str,
        command: Command,
    ) -> Result<String, Failure> {
        let ask = async {
            let output = command.run().await?;
            if !output.success() {
                return Err(output.failure(format!("`{program}` does not say its version")));
            }
            Ok(String::from_utf8_lossy(&output.stdout).into_owned())
        };
        self.version_from(program, None, ask).await
    }

    /// The answer to `ask`, which starts `program` with `path` as its `PATH`, or the host's.
    pub(crate) async fn version_from(
        &self,
        program: &str,
        path: Option<&str>,
        ask: impl Future<Output = Result<String, Failure>>,
    ) -> Result<String, Failure> {
        let answer = async {
            let Some((file, identity)) = self.version_file(program, path) else {
                return ask.await;
            };
            let kept = std::fs::read_to_string(&file).unwrap_or_default();
            let kept = (kept.strip_prefix(&identity)).and_then(|rest| rest.strip_suffix(&identity));
            if let Some(kept) = kept.filter(|_| self.shared.reuses_versions) {
                return Ok(kept.to_owned());
            }
            let answer = ask.await?;
            if kept != Some(&answer) && file.parent().map(create_private_dir).is_some() {
                // The identity stands at both ends, so a torn file matches nothing.
                drop(std::fs::write(
                    file,
                    format!("{identity}{answer}{identity}"),
                ));
            }
            Ok(answer)
        };
        let question = ["version", program, path.unwrap_or_default()];
        self.shared
            .once(question.map(String::from).into(), answer)
            .await
    }

    /// Where the answer is kept, and a digest of all that would change it.
    fn version_file(&self, program: &str, path: Option<&str>) -> Option<(PathBuf, String)> {
        let mut env = self.host().env.clone();
        env.extend(path.map(|path| ("PATH".into(), path.into())));
        let found = crate::system::host::find_program(&env, program.as_ref())?;
        let file = found.metadata().ok()?;
        let mut digest = Sha256::new_with_prefix(format!(
            "{found:?} {} {} {}.{}",
            file.ino(),
            file.len(),
            file.ctime(),
            file.ctime_nsec()
        ));
        for folder in self.shared.root.ancestors() {
            for name in PIN_FILES {
                digest.update(std::fs::read(folder.join(name)).unwrap_or_default());
            }
        }
        for (name, value) in &env {
            if name.as_encoded_bytes().ends_with(b"_VERSION") {
                digest.update(value.as_encoded_bytes());
            }
        }
        let file = self.shared.work.path().join("versions").join(program);
        Some((file, hex::encode(digest.finalize())))
    }
}
