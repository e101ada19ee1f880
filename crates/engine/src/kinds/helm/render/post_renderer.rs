//! Gives ignored fields the cluster's values just before Helm writes them.
//!
//! Helm has no flag for that, but it can pipe what it has rendered through a program. That program
//! is a script which hands the text over in a file, and prints the answer.

use std::pin::pin;
use std::time::Duration;

use stack_hcl_parse::stack::IgnoredFields;
use tempfile::TempDir;

use crate::failure::Failure;
use crate::kinds::helm::kubernetes::ignored;
use crate::kinds::helm::release::Connection;
use crate::system::process::{Command, Output};

const POLL: Duration = Duration::from_millis(20);

/// It gives up once `stack`, whose process is `$1`, is gone. Helm has then changed nothing.
const SCRIPT: &str = r#"set -e
cd "${0%/*}"
cat >partial
mv partial rendered
until [ -e answer ]; do
  kill -0 "$1"
  test ! -e failed
  sleep 0.05
done
cat answer
rm answer
"#;

const PLUGIN: &str = r#"apiVersion: v1
type: postrenderer/v1
name: stack
version: 1.0.0
runtime: subprocess
runtimeConfig:
  platformCommand:
  - command: sh
"#;

pub(crate) struct PostRenderer<'a> {
    connection: &'a Connection,
    entries: &'a [IgnoredFields],
    /// Helm 4 finds the plugin in a folder of this one.
    dir: TempDir,
}

impl<'a> PostRenderer<'a> {
    pub(crate) fn new(
        connection: &'a Connection,
        entries: &'a [IgnoredFields],
    ) -> Result<Self, Failure> {
        let dir = connection.cli.step.temp_dir()?;
        fs_err::create_dir(dir.path().join("stack"))?;
        fs_err::write(dir.path().join("stack/plugin.yaml"), PLUGIN)?;
        fs_err::write(dir.path().join("script"), SCRIPT)?;
        Ok(Self {
            connection,
            entries,
            dir,
        })
    }

    pub(crate) fn flags(&self) -> [String; 3] {
        let is_plugin = self.connection.cli.post_renderers_are_plugins();
        let script = self.dir.path().join("script");
        [
            format!("--post-renderer={}", if is_plugin { "stack" } else { "sh" }),
            format!("--post-renderer-args={}", script.display()),
            format!("--post-renderer-args={}", std::process::id()),
        ]
    }

    /// Runs `helm`, which must have the [flags](Self::flags), and answers its script.
    pub(crate) async fn run(&self, helm: Command) -> Result<Output, Failure> {
        let mut running = pin!(helm.env("HELM_PLUGINS", self.dir.path()).run());
        let answering = async {
            loop {
                if let Err(failure) = self.answer().await {
                    return failure;
                }
                tokio::time::sleep(POLL).await;
            }
        };
        let failure = tokio::select! {
            output = &mut running => return output,
            failure = answering => failure,
        };
        fs_err::write(self.dir.path().join("failed"), "")?;
        running.await.and(Err(failure))
    }

    async fn answer(&self) -> Result<(), Failure> {
        let file = |name| self.dir.path().join(name);
        if !file("rendered").exists() {
            return Ok(());
        }
        let rendered = fs_err::read_to_string(file("rendered"))?;
        fs_err::remove_file(file("rendered"))?;
        let Connection { api, namespace, .. } = self.connection;
        let answer = ignored::fill_text(api, self.entries, &rendered, namespace).await?;
        fs_err::write(file("partial"), answer)?;
        Ok(fs_err::rename(file("partial"), file("answer"))?)
    }
}
