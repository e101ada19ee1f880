//! Renders a chart with its values, by a dry run or by `helm template`.

use serde_json::Value as Json;
use stack_hcl_parse::eval::Value;
use stack_hcl_parse::syntax::Diagnostic;

use super::values::ValuesFiles;
use crate::failure::Failure;
use crate::kinds::helm::chart::Chart;
use crate::kinds::helm::cli::Cli;
use crate::kinds::helm::instance::Helm;
use crate::kinds::helm::kubernetes::{DEFINITION, Manifest, Object};
use crate::kinds::helm::release::{Condition, Connection, History};
use crate::system::process::{Command, Output};

/// All that a rendering needs but the stage's `values`.
pub(crate) struct Renderer<'a> {
    pub helm: &'a Helm,
    pub cli: &'a Cli,
    /// `None` if there is no cluster to ask yet.
    pub connection: Option<&'a Connection>,
    pub history: Option<&'a History>,
    pub release: &'a str,
    pub namespace: &'a str,
    pub chart: &'a Chart,
    pub files: &'a ValuesFiles,
}

pub(crate) struct Rendering {
    pub manifest: Manifest,
    /// The release that Helm would write; `None` if it could not make a dry run.
    pub release: Option<Json>,
}

impl<'a> Renderer<'a> {
    /// For a release whose cluster can be asked.
    pub(crate) fn connected(
        helm: &'a Helm,
        connection: &'a Connection,
        history: Option<&'a History>,
        chart: &'a Chart,
        files: &'a ValuesFiles,
    ) -> Self {
        Self {
            helm,
            cli: &connection.cli,
            connection: Some(connection),
            history,
            release: &connection.release,
            namespace: &connection.namespace,
            chart,
            files,
        }
    }

    /// `helm VERB… -- RELEASE CHART` with the values. Its stdout holds them all, so it is not logged.
    pub(crate) fn command(&self, arguments: &[String], values: &Value) -> Command {
        let command = self
            .connection
            .map_or_else(|| self.cli.command(), Connection::command);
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
    pub(crate) fn upgrade_arguments(&self, as_new: bool) -> Vec<String> {
        let verb: &[&str] = match as_new {
            true => &["install", "--replace"],
            false => &["upgrade", "--install", "--reset-values"],
        };
        let adopts = self.helm.config.take_ownership;
        let words = verb.iter().copied();
        let words = words.chain(adopts.then_some("--take-ownership"));
        words.map(String::from).collect()
    }

    /// A dry run against the cluster where Helm can make one, and else the templates alone.
    pub(crate) async fn render(&self, values: &Value) -> Result<Rendering, Failure> {
        let condition = self.history.map(|it| it.latest.condition());
        if condition != Some(Condition::Pending) {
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
                manifest: Manifest::parse(&String::from_utf8_lossy(&output.stdout), self.namespace),
                release: None,
            }),
            false => Err(self.failure(&output)),
        }
    }

    /// Renders other values in the same way as `first`, quietly: they may well be refused.
    pub(crate) async fn render_like(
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

    pub(crate) async fn try_template(
        &self,
        values: &Value,
        flags: &[&str],
    ) -> Result<Option<Manifest>, Failure> {
        let printed = self.try_template_text(values, flags).await?;
        Ok(printed.map(|text| Manifest::parse(&text, self.namespace)))
    }

    pub(crate) async fn try_template_text(
        &self,
        values: &Value,
        flags: &[&str],
    ) -> Result<Option<String>, Failure> {
        let command = self.template(values, flags).await?;
        let output = command.secret_output().run().await?;
        self.helm.step.may_start()?;
        Ok(output
            .success()
            .then(|| String::from_utf8_lossy(&output.stdout).into_owned()))
    }

    /// What lets `helm template` ask the cluster, for a chart that does.
    pub(crate) fn lookup_flags(&self) -> Vec<&'static str> {
        let looks_up = self.connection.is_some() && self.chart.mentions("lookup");
        Vec::from_iter(looks_up.then_some("--dry-run=server"))
    }

    /// What `crds/` holds, in the chart and in the subcharts that are switched on.
    pub(crate) async fn definitions(
        &self,
        values: &Value,
        own: &Manifest,
    ) -> Result<Vec<Object>, Failure> {
        if self.chart.files.under("crds").next().is_none() {
            return Ok(Vec::new());
        }
        let rendered = self.try_template(values, &["--include-crds"]).await?;
        let mut all = rendered.unwrap_or_default().objects;
        all.retain(|object| object.kind() == DEFINITION && object.find_in(&own.objects).is_none());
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
        let mut arguments = vec!["template".to_owned()];
        arguments.extend(flags.iter().map(|&flag| flag.to_owned()));
        arguments.extend(self.history.map(|_| "--is-upgrade".to_owned()));
        if let Some(connection) = self.connection {
            let version = connection.api.server_version().await?;
            arguments.extend(version.map(|it| format!("--kube-version={it}")));
            if self.chart.mentions("APIVersions") {
                let mut served = Vec::new();
                for version in connection.api.api_versions().await? {
                    let kinds = connection.api.kinds(&version).await.unwrap_or_default();
                    served.extend(kinds.iter().map(|kind| format!("{version}/{kind}")));
                    served.push(version);
                }
                arguments.push(format!("--api-versions={}", served.join(",")));
            }
        }
        Ok(self.command(&arguments, values).read_only())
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
            let help = "set `take_ownership = true` to adopt it, or rename or delete it";
            return output.failure_from(self.helm.error(message).with_help(help));
        }
        let problem = Diagnostic::error(format!("cannot render the {}", self.chart.description()));
        let mut failure = output.failure_from(problem.at(config.chart.span(), ""));
        // The chart may look up an object that an earlier stage is about to make.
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
    let start = output.stdout.iter().position(|&byte| byte == b'{')?;
    let json = output.stdout.get(start..).filter(|_| output.success())?;
    serde_json::from_slice(json).ok()
}
