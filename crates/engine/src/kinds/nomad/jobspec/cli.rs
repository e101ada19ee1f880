//! Asks `nomad job run -output` for the job that a jobspec describes.

use std::path::PathBuf;

use serde_json::Value as Json;
use stack_hcl_parse::stack::StageConfig;
use stack_hcl_parse::syntax::{Diagnostic, Span};
use tempfile::TempPath;

use super::stand_ins::{Filling, Holes};
use crate::failure::Failure;
use crate::kinds::nomad::api::connection;
use crate::step::Step;

pub(super) struct Cli<'a> {
    pub step: &'a Step,
    pub common: &'a StageConfig,
    /// Of the argument that the jobspec comes from.
    pub span: &'a Span,
    /// Nomad's `file()` starts from the working directory.
    pub dir: PathBuf,
    /// Private files, each with its name in messages. A later one overrides an earlier one.
    pub var_files: Vec<(TempPath, String)>,
}

/// The job, or Nomad's complaint.
pub(super) type Answer = Result<Json, String>;

impl Cli<'_> {
    pub(super) async fn run(&self, jobspec: &str, flags: &[&str]) -> Result<Answer, Failure> {
        let mut command = self.step.command("nomad");
        command = command.args(["job", "run", "-output"]).args(flags);
        for (file, _) in &self.var_files {
            command = command.arg("-var-file").arg(file);
        }
        command = command.envs(self.common.env.known().into_iter().flatten());
        for name in connection::VARIABLES {
            command = command.env_remove(name);
        }
        // On stdin, since Nomad takes a path for a URL and cannot read UTF-16.
        let command = command.arg("-").stdin(jobspec.as_bytes().to_vec());
        let command = command.dir(&self.dir).secret_stdout().read_only();
        let output = command.run().await?;
        if output.interrupted {
            return Err(output.failure("interrupted while rendering the job"));
        }
        let mut json: Json = serde_json::from_slice(&output.stdout).unwrap_or_default();
        let job = json.get_mut("Job").map(Json::take);
        let job = job.filter(|job| job.is_object() && output.success());
        Ok(job.ok_or_else(|| output.stderr.clone()))
    }

    /// Tries stand-ins of other types for as long as Nomad asks for them.
    pub(super) async fn fill(&self, mut holes: Holes, filling: Filling) -> Result<Answer, Failure> {
        loop {
            let Some(text) = holes.fill(filling) else {
                return Ok(Err(String::new()));
            };
            // The files may set variables whose declarations are gone.
            match self.run(&text, &["-hcl2-strict=false"]).await? {
                Err(complaint) if holes.learn_from(&complaint) => {}
                answer => return Ok(answer),
            }
        }
    }

    /// `name` is what messages call the jobspec.
    pub(super) fn refusal(&self, name: &str, complaint: &str) -> Failure {
        let mut lines = Vec::from_iter(complaint.lines());
        lines.retain(|line| !line.ends_with("Error parsing job file from -:"));
        let mut words = lines
            .join("\n")
            .replace("stdin:", &format!("{name}:"))
            .replace("<nil>: ", "");
        for (file, name) in &self.var_files {
            words = words.replace(&*file.to_string_lossy(), name);
        }
        let mut refusal =
            Diagnostic::error(format!("Nomad cannot render {name}")).at(self.span, "");
        if words.contains("Unset variable") {
            refusal = refusal.with_help("give the variable a value in `inputs`");
        }
        refusal.with_detail(words).into()
    }
}
