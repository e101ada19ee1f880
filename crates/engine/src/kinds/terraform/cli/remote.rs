//! A backend on its own, with no module: enough to read and write a state.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use stack_hcl_parse::eval::Value;
use tempfile::TempDir;

use super::failure::tool_failure;
use super::files;
use crate::failure::Failure;
use crate::kinds::terraform::formats::state::State;
use crate::step::Step;
use crate::step::pins::Pins;
use crate::system::process::Command;

pub(crate) enum Backend<'a> {
    Given {
        kind: &'a str,
        arguments: &'a Value,
    },
    /// A `backend` or `cloud` block as a module writes it.
    Written(&'a str),
}

/// Starts the engine in a folder, with the credentials that the backend needs.
pub(crate) type Launcher<'a> = &'a (dyn Fn(&Path) -> Command + Sync);

/// Its folder holds the backend's arguments in clear text, and goes when this is dropped.
pub(crate) struct Remote {
    dir: PathBuf,
    _temp: TempDir,
}

impl Remote {
    /// The engine has the same version in the new folder as in `like`.
    fn new(step: &Step, like: &Path) -> std::io::Result<Self> {
        let temp = step.temp_dir()?;
        let dir = Pins::of(like, &step.shared().root).repeat_in(temp.path())?;
        Ok(Self { dir, _temp: temp })
    }

    /// Makes a folder in which no backend is set up yet.
    pub(crate) fn blank(step: &Step) -> std::io::Result<Self> {
        let remote = Self::new(step, &step.shared().root)?;
        fs_err::create_dir(remote.data_dir())?;
        Ok(remote)
    }

    /// It runs the engine that is pinned in the folder `like`. Its failures say `failed`.
    pub(crate) async fn connect(
        step: &Step,
        like: &Path,
        launch: Launcher<'_>,
        backend: Backend<'_>,
        failed: &str,
    ) -> Result<Self, Failure> {
        let remote = Self::new(step, like)?;
        let dir = remote.dir.as_path();
        // `init` goes on to install the providers that the state names. Given none, it stops there.
        fs_err::create_dir(dir.join("none"))?;
        let mut init = launch(dir).args(["init", "-input=false", "-no-color", "-plugin-dir=none"]);
        let block = match backend {
            Backend::Written(text) => text.to_owned(),
            Backend::Given { kind, arguments } => {
                let mut json = arguments.expose_json().unwrap_or_default();
                json.as_object_mut()
                    .into_iter()
                    .for_each(|entries| entries.retain(|_, value| !value.is_null()));
                let file = dir.join("arguments.tfbackend.json");
                files::write_private(&file, format!("{json:#}"))?;
                let mut flag = OsString::from("-backend-config=");
                flag.push(file);
                init = init.arg(flag);
                format!("backend {kind:?} {{}}")
            }
        };
        fs_err::write(
            dir.join("main.tf"),
            format!("terraform {{\n  {block}\n}}\n"),
        )?;
        let output = init.secret_output().run().await?;
        let connected =
            String::from_utf8_lossy(&output.stdout).contains("Successfully configured the backend");
        if output.success() || (connected && !output.interrupted) {
            // It would keep a later `init` from finding any provider too.
            drop(std::fs::remove_file(remote.data_dir().join("plugin_path")));
            // The engine's own copy of the arguments. The folder is private in any case.
            drop(files::make_private(
                &remote.data_dir().join("terraform.tfstate"),
            ));
            return Ok(remote);
        }
        let mut output = output;
        output.stderr = without_excerpts(&output.stderr);
        step.log(&output.stderr);
        Err(tool_failure(&output, failed.to_owned()))
    }

    pub(crate) fn data_dir(&self) -> PathBuf {
        self.dir.join(".terraform")
    }

    pub(crate) async fn pull(&self, launch: Launcher<'_>, failed: &str) -> Result<State, Failure> {
        let output = launch(&self.dir)
            .args(["state", "pull"])
            .secret_stdout()
            .run()
            .await?;
        if !output.success() {
            return Err(tool_failure(&output, failed.to_owned()));
        }
        Ok(State::parse(&output.stdout)?)
    }

    pub(crate) async fn push(
        &self,
        launch: Launcher<'_>,
        file: &Path,
        failed: &str,
    ) -> Result<(), Failure> {
        let output = launch(&self.dir)
            .args(["state", "push"])
            .arg(file)
            .run()
            .await?;
        if output.success() {
            Ok(())
        } else {
            Err(tool_failure(&output, failed.to_owned()))
        }
    }
}

/// The engine quotes the line of an argument that it rejects, from a file that nobody will see.
fn without_excerpts(complaint: &str) -> String {
    let is_excerpt = |line: &&str| {
        let is_quoted = line
            .trim_start()
            .split_once(':')
            .is_some_and(|(number, _)| number.parse::<usize>().is_ok());
        is_quoted || (line.starts_with("  on ") && line.contains(" line "))
    };
    let mut lines: Vec<&str> = complaint.lines().filter(|line| !is_excerpt(line)).collect();
    lines.dedup();
    lines.join("\n")
}
