//! Asks Helm what a chart and its values come to.

use serde_json::Value as Json;
use stack_hcl_parse::eval::Value;
use stack_hcl_parse::syntax::Diagnostic;

use super::Helm;
use super::chart::Chart;
use super::cli::Cli;
use super::history::{Condition, History};
use super::manifest::{DEFINITION, Manifest, Object};
use super::site::Site;
use super::values::ValuesFiles;
use crate::failure::Failure;
use crate::system::process::{Command, Output};

/// All that a rendering needs but the stage's `values`.
pub(super) struct Renderer<'a> {
    pub helm: &'a Helm,
    pub cli: &'a Cli,
    /// `None` if there is no cluster to ask yet.
    pub site: Option<&'a Site>,
    pub history: Option<&'a History>,
    pub release: &'a str,
    pub namespace: &'a str,
    pub chart: &'a Chart,
    pub files: &'a ValuesFiles,
}

pub(super) struct Rendering {
    pub manifest: Manifest,
    /// The release that Helm would write; `None` if it could not make a dry run.
    pub release: Option<Json>,
}

impl Renderer<'_> {
    /// `helm VERB… -- RELEASE CHART` with the values. Its stdout holds them all, so it is not logged.
    pub(super) fn command(&self, arguments: &[String], values: &Value) -> Command {
        let command = self.site.map_or_else(|| self.cli.command(), Site::command);
        let command = command
            .args(arguments)
            .arg(format!("--namespace={}", self.namespace));
        let command = self.files.pass(command, values);
        command
            .args(["--", self.release])
            .arg(&self.chart.path)
            .secret_stdout()
    }

    /// Without `--reset-values`, empty values would mean the last ones.
    pub(super) fn upgrade_arguments(&self, as_new: bool) -> Vec<String> {
        let verb: &[&str] = match as_new {
            true => &["install", "--replace"],
            false => &["upgrade", "--install", "--reset-values"],
        };
        let ownership = self
            .helm
            .config
            .take_ownership
            .then_some("--take-ownership");
        verb.iter()
            .copied()
            .chain(ownership)
            .map(String::from)
            .collect()
    }

    /// A dry run against the cluster where Helm can make one, and else the templates alone.
    pub(super) async fn render(&self, values: &Value) -> Result<Rendering, Failure> {
        if !self
            .history
            .is_some_and(|history| history.latest.condition() == Condition::Pending)
        {
            let output = self.dry_run(values, &[]).run().await?;
            if output.success() {
                let release =
                    release_in(&output).ok_or_else(|| output.failure("Helm printed no release"))?;
                let manifest = Manifest::of_release(&release, self.namespace);
                return Ok(Rendering {
                    manifest,
                    release: Some(release),
                });
            }
            // It fails on a kind that is not defined yet, even if the chart's own `crds/` has it.
            if !output.stderr.contains("no matches for kind") {
                return Err(self.failure(&output));
            }
        }
        let output = self.template(values, &[]).await?.run().await?;
        match output.success() {
            true => Ok(Rendering {
                manifest: self.manifest_in(&output),
                release: None,
            }),
            false => Err(self.failure(&output)),
        }
    }

    /// Renders other values in the same way as `first`, quietly: they may well be refused.
    pub(super) async fn render_like(
        &self,
        first: &Rendering,
        values: &Value,
    ) -> Result<Option<Manifest>, Failure> {
        const FLAGS: &[&str] = &["--skip-schema-validation"];
        if first.release.is_none() {
            return self.try_template(values, FLAGS).await;
        }
        let output = self.dry_run(values, FLAGS).secret_output().run().await?;
        Ok(release_in(&output).map(|release| Manifest::of_release(&release, self.namespace)))
    }

    pub(super) async fn try_template(
        &self,
        values: &Value,
        flags: &[&str],
    ) -> Result<Option<Manifest>, Failure> {
        let printed = self.try_template_text(values, flags).await?;
        Ok(printed.map(|text| Manifest::parse(&text, self.namespace)))
    }

    pub(super) async fn try_template_text(
        &self,
        values: &Value,
        flags: &[&str],
    ) -> Result<Option<String>, Failure> {
        let output = self
            .template(values, flags)
            .await?
            .secret_output()
            .run()
            .await?;
        self.helm.step.may_start()?;
        Ok(output
            .success()
            .then(|| String::from_utf8_lossy(&output.stdout).into_owned()))
    }

    /// What lets `helm template` ask the cluster, for a chart that does.
    pub(super) fn lookup_flags(&self) -> Vec<&'static str> {
        let looks_up = self.site.is_some() && self.chart.mentions("lookup");
        Vec::from_iter(looks_up.then_some("--dry-run=server"))
    }

    /// Settles which large numbers every later rendering gets as integers.
    pub(super) async fn choose_integers(&self, values: &Value) -> Result<(), Failure> {
        self.files
            .leave_as_floats(super::integers::floats(self, values).await?);
        Ok(())
    }

    /// What `crds/` holds, in the chart and in the subcharts that are switched on.
    pub(super) async fn definitions(
        &self,
        values: &Value,
        own: &Manifest,
    ) -> Result<Vec<Object>, Failure> {
        if self.chart.files.under("crds").next().is_none() {
            return Ok(Vec::new());
        }
        let mut all = self
            .try_template(values, &["--include-crds"])
            .await?
            .unwrap_or_default()
            .objects;
        all.retain(|object| object.kind() == DEFINITION && object.among(&own.objects).is_none());
        Ok(all)
    }

    fn dry_run(&self, values: &Value, flags: &[&str]) -> Command {
        let mut arguments = self.upgrade_arguments(false);
        arguments.extend(flags.iter().map(|&flag| flag.to_owned()));
        arguments.extend(["--dry-run=server", "--output=json"].map(String::from));
        self.command(&arguments, values).read_only()
    }

    /// Left to itself, `helm template` makes up the cluster's version and APIs.
    async fn template(&self, values: &Value, flags: &[&str]) -> Result<Command, Failure> {
        let mut arguments: Vec<String> = ["template"]
            .iter()
            .chain(flags)
            .map(|&word| word.to_owned())
            .collect();
        arguments.extend(self.history.map(|_| "--is-upgrade".to_owned()));
        if let Some(site) = self.site {
            arguments.extend(
                site.api
                    .server_version()
                    .await?
                    .map(|version| format!("--kube-version={version}")),
            );
            if self.chart.mentions("APIVersions") {
                let mut served = Vec::new();
                for version in site.api.api_versions().await? {
                    let kinds = site.api.kinds(&version).await.unwrap_or_default();
                    served.extend(kinds.iter().map(|kind| format!("{version}/{kind}")));
                    served.push(version);
                }
                arguments.push(format!("--api-versions={}", served.join(",")));
            }
        }
        Ok(self.command(&arguments, values).read_only())
    }

    fn manifest_in(&self, output: &Output) -> Manifest {
        Manifest::parse(&String::from_utf8_lossy(&output.stdout), self.namespace)
    }

    fn failure(&self, output: &Output) -> Failure {
        let said = output.stderr.to_lowercase();
        let config = &self.helm.config;
        if said.contains("cluster unreachable") {
            let failure = output.failure("Helm cannot reach the cluster");
            return Failure {
                log: failure.log,
                ..Failure::unreachable(failure.diagnostics)
            };
        }
        if said.contains("invalid ownership metadata") {
            let message = format!(
                "an object of release {} exists already, and is not the release's",
                self.release
            );
            return output.failure_from(
                Diagnostic::error(message)
                    .at(&self.helm.common.span, "")
                    .with_help("set `take_ownership = true` to adopt it, or rename or delete it"),
            );
        }
        let problem = Diagnostic::error(format!("cannot render the {}", self.chart.description()));
        let mut failure = output.failure_from(problem.at(config.chart.span(), ""));
        // What it looks up may be what an earlier stage is about to make.
        if !output.interrupted
            && !self.helm.situation.waits_for.is_empty()
            && self.chart.mentions("lookup")
        {
            failure.kind = crate::failure::FailureKind::Unreachable;
        }
        failure
    }
}

fn release_in(output: &Output) -> Option<Json> {
    let start = output
        .stdout
        .iter()
        .position(|&byte| byte == b'{')
        .filter(|_| output.success())?;
    serde_json::from_slice(output.stdout.get(start..)?).ok()
}
