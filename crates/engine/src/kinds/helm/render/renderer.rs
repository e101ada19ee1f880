//! Renders a chart with its values, by a dry run or by `helm template`.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value as Json;
use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::Crds;
use stack_hcl_parse::syntax::Diagnostic;

use super::values::ValuesFiles;
use crate::failure::Failure;
use crate::kinds::helm::chart::Chart;
use crate::kinds::helm::cli::Cli;
use crate::kinds::helm::forecast::{FutureCluster, Lookup};
use crate::kinds::helm::instance::Helm;
use crate::kinds::helm::kubernetes::precheck::Method;
use crate::kinds::helm::kubernetes::{DEFINITION, Manifest, Object};
use crate::kinds::helm::release::{Condition, Connection, History};
use crate::plan::Definition;
use crate::system::kube::relay;
use crate::system::process::{Command, Output};

/// What Helm says of an object that exists, and is not the release's.
pub(crate) const NOT_OURS: &str = "invalid ownership metadata";
const ON_THE_SERVER: &str = "--dry-run=server";

/// All that a rendering needs but the stage's `values`.
pub(crate) struct Renderer<'a> {
    pub helm: &'a Helm,
    pub cli: &'a Cli,
    /// `None` if there is no cluster to ask yet.
    pub connection: Option<&'a Connection>,
    /// What a plan renders against, if there is a connection.
    pub cluster: Option<&'a FutureCluster<'a>>,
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
    /// What Helm read of the cluster, as far as that was watched.
    pub lookups: BTreeSet<Lookup>,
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
            cluster: None,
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

    /// The chart's actions, and the values, which it may run as templates too.
    pub(crate) fn texts(&self) -> Vec<String> {
        if self.chart.is_plain() {
            return Vec::new();
        }
        let values = self.files.merged_with(&self.helm.config.values.value);
        let defaults = self.chart.files.get("values.yaml").unwrap_or_default();
        let defaults = String::from_utf8_lossy(defaults);
        let defaults = (defaults.lines()).filter(|line| !line.trim_start().starts_with('#'));
        let mut texts = self.chart.actions();
        texts.extend([values.to_string(), Vec::from_iter(defaults).join("\n")]);
        texts
    }

    pub(crate) fn mentions(&self, word: &str) -> bool {
        self.texts().iter().any(|text| text.contains(word))
    }

    /// How Helm writes the objects. A release of Helm 3 stays client-side.
    pub(crate) fn method(&self) -> Method {
        let was_server_side = (self.history).is_none_or(|it| it.latest.is_applied_server_side());
        match self.helm.config.force_replace {
            true => Method::Replace,
            false if self.cli.applies_server_side() && was_server_side => Method::ServerSide,
            false => Method::Patch,
        }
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
            self.take_lookups();
            let output = self.run(self.dry_run(&[]), values, |it| it).await?;
            if output.success() {
                let release =
                    release_in(&output).ok_or_else(|| output.failure("Helm printed no release"))?;
                let manifest = Manifest::of_release(&release, self.namespace);
                return Ok(Rendering {
                    manifest,
                    release: Some(release),
                    lookups: self.take_lookups(),
                });
            }
            // It fails if a kind that the release has now is no longer served.
            if !output.stderr.contains("no matches for kind") {
                return Err(self.failure(&output));
            }
        }
        let output = self.run(self.template(&[]).await?, values, |it| it).await?;
        match output.success() {
            true => Ok(Rendering {
                manifest: Manifest::parse(&String::from_utf8_lossy(&output.stdout), self.namespace),
                release: None,
                lookups: BTreeSet::new(),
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
        let output = self
            .run(self.dry_run(FLAGS), values, Command::secret_output)
            .await?;
        Ok(release_in(&output).map(|release| Manifest::of_release(&release, self.namespace)))
    }

    /// The objects, whoever has them now.
    pub(crate) async fn render_as_owner(&self, values: &Value) -> Result<Manifest, Failure> {
        let arguments = self.dry_run(&["--take-ownership"]);
        let output = self.run(arguments, values, Command::secret_output).await?;
        let release = release_in(&output).unwrap_or_default();
        Ok(Manifest::of_release(&release, self.namespace))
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
        let arguments = self.template(flags).await?;
        let output = self.run(arguments, values, Command::secret_output).await?;
        self.helm.step.may_start()?;
        Ok(output
            .success()
            .then(|| String::from_utf8_lossy(&output.stdout).into_owned()))
    }

    /// What lets `helm template` ask the cluster, for a chart that does.
    pub(crate) fn lookup_flags(&self) -> Vec<&'static str> {
        let looks_up = self.connection.is_some() && self.mentions("lookup");
        Vec::from_iter(looks_up.then_some(ON_THE_SERVER))
    }

    /// What `crds/` holds, in the chart and in the subcharts that are switched on.
    pub(crate) async fn definitions(&self, values: &Value) -> Result<Vec<Object>, Failure> {
        let config = &self.helm.config;
        if config.crds == Crds::Skip || self.chart.files.under("crds").next().is_none() {
            return Ok(Vec::new());
        }
        let dir = self.helm.step.temp_dir()?;
        let chart = (self.chart).only_definitions(dir.path(), config.chart.span())?;
        let renderer = Renderer {
            chart: &chart,
            cluster: None,
            ..*self
        };
        let arguments = renderer.template(&["--include-crds"]).await?;
        let output = renderer.run(arguments, values, |it| it).await?;
        if !output.success() {
            return Err(self.failure(&output));
        }
        let printed = Manifest::parse(&String::from_utf8_lossy(&output.stdout), self.namespace);
        let mut all = Vec::new();
        for object in printed.objects.into_iter().chain(printed.hooks) {
            if object.kind() == DEFINITION && object.find_in(&all).is_none() {
                all.push(object);
            }
        }
        Ok(all)
    }

    fn dry_run(&self, flags: &[&str]) -> Vec<String> {
        let mut arguments = self.upgrade_arguments(false);
        arguments.extend(flags.iter().map(|&flag| flag.to_owned()));
        arguments.extend([ON_THE_SERVER, "--output=json"].map(String::from));
        arguments
    }

    /// Left to itself, `helm template` makes up the cluster's version and APIs.
    async fn template(&self, flags: &[&str]) -> Result<Vec<String>, Failure> {
        let mut arguments = vec!["template".to_owned()];
        arguments.extend(flags.iter().map(|&flag| flag.to_owned()));
        arguments.extend(self.history.map(|_| "--is-upgrade".to_owned()));
        if let Some(connection) = self.connection {
            let version = connection.api.server_version().await?;
            arguments.extend(version.map(|it| format!("--kube-version={it}")));
        }
        if let Some(cluster) = self.cluster.filter(|_| self.mentions("APIVersions")) {
            let served = cluster.served().await?.join(",");
            arguments.push(format!("--api-versions={served}"));
        }
        Ok(arguments)
    }

    /// Helm asks the real cluster, unless the future one differs or `lookup` has to be watched.
    async fn run(
        &self,
        arguments: Vec<String>,
        values: &Value,
        finish: fn(Command) -> Command,
    ) -> Result<Output, Failure> {
        let command = |arguments: &[String]| finish(self.command(arguments, values).read_only());
        let asks = arguments.iter().any(|it| it == ON_THE_SERVER);
        let Some(cluster) = self.cluster.filter(|_| asks) else {
            return command(&arguments).run().await;
        };
        let watches = !cluster.forecast.stages.is_empty() && self.mentions("lookup");
        // No server has the schema of a kind that is yet to come.
        let relayed = [&arguments[..], &["--disable-openapi-validation".to_owned()]].concat();
        loop {
            let output = match watches || cluster.differs() {
                true => relay::run(&self.helm.step, command(&relayed), cluster).await?,
                false => command(&arguments).run().await?,
            };
            // The release can only be applied once its kinds are served, whoever brings them.
            if output.success() || !cluster.assume(missing_kinds(&output.stderr)) {
                return Ok(output);
            }
        }
    }

    fn take_lookups(&self) -> BTreeSet<Lookup> {
        (self.cluster.map(FutureCluster::take_lookups)).unwrap_or_default()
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
        if said.contains(NOT_OURS) {
            let message = format!(
                "an object of release {} exists already, and is not the release's",
                self.release
            );
            let help = "set `take_ownership = true` to adopt it, or rename or delete it; if another stage drops it, add that stage to `depends_on`";
            return output.failure_from(self.helm.error(message).with_help(help));
        }
        let problem = Diagnostic::error(format!("cannot render the {}", self.chart.description()));
        output.failure_from(problem.at(config.chart.span(), ""))
    }
}

/// The kinds that the chart renders, and that Helm found no API for.
fn missing_kinds(stderr: &str) -> Vec<Definition> {
    static MISSING: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r#"no matches for kind "([^"]+)" in version "([^"]+)""#).ok());
    let missing = (MISSING.iter()).filter(|_| !stderr.contains("current release manifest"));
    let found = missing.flat_map(|missing| missing.captures_iter(stderr));
    found.map(|it| Definition::named(&it[2], &it[1])).collect()
}

fn release_in(output: &Output) -> Option<Json> {
    let start = output.stdout.iter().position(|&byte| byte == b'{')?;
    let json = output.stdout.get(start..).filter(|_| output.success())?;
    serde_json::from_slice(json).ok()
}
