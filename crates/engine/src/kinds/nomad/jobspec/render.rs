//! Turns a jobspec and its variables into the job's JSON, through `nomad job run -output`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use super::cli::Cli;
use super::fields::{self, FieldPath};
use super::rendered::Rendered;
use super::stand_ins::{Filling, ParsedJobspec, Parts};
use super::submission::{self, Variables};
use crate::failure::Failure;
use crate::kinds::nomad::api::Submission;
use crate::kinds::var_file;
use crate::step::Step;
use crate::system::env_changes::secret_variables;
use serde_json::Value as Json;
use stack_hcl_parse::eval::{Value, View};
use stack_hcl_parse::stack::{Jobspec, NomadConfig, StageConfig, read_var_file};
use stack_hcl_parse::syntax::{Diagnostic, Diagnostics, SourceFile};

/// An environment variable with this prefix sets a variable of the jobspec.
pub(crate) const ENV_PREFIX: &str = "NOMAD_VAR_";

/// The names of the values that the job needs and that are not known yet.
pub(crate) fn unknown_arguments(config: &NomadConfig) -> Vec<String> {
    let inputs = config.inputs.value.unknown_paths().into_iter();
    let inputs = inputs.map(|path| match &*path {
        "" => "inputs".to_owned(),
        _ => format!("inputs.{path}"),
    });
    let jobspec = match &config.pack {
        Some(pack) => pack.known().is_none().then_some("pack"),
        None => config.jobspec.known().is_none().then_some("jobspec"),
    };
    let var_files = config.var_files.known().is_none().then_some("var_files");
    let names = jobspec.into_iter().chain(var_files);
    names.map(str::to_owned).chain(inputs).collect()
}

/// `None` if too much is unknown to say anything of the job.
pub(crate) async fn render(
    step: &Step,
    common: &StageConfig,
    config: &NomadConfig,
) -> Result<Option<Rendered>, Failure> {
    let Some(jobspec) = config.jobspec.known() else {
        return Ok(None);
    };
    let renderer = Renderer::new(step, common, config, jobspec)?;
    let unknown = renderer.unknown_variables();
    let (job, unknown_fields) = match &unknown {
        Some(names) if names.is_empty() => (renderer.render_as_written().await?, Vec::new()),
        Some(names) => match renderer.trace(names).await? {
            Some(traced) => traced,
            None => return Ok(None),
        },
        None => return Ok(None),
    };

    let whole_job = || vec![FieldPath::new()];
    let secret = renderer.sensitive_variables();
    let sensitive = if config.jobspec.is_sensitive() {
        whole_job()
    } else if secret.is_empty() {
        Vec::new()
    } else {
        let unknown = unknown.unwrap_or_default();
        let is_only_unknown =
            |path: &FieldPath| unknown.is_disjoint(&secret) && unknown_fields.contains(path);
        match renderer.trace(&(&secret | &unknown)).await? {
            Some((_, mut paths)) => {
                paths.retain(|path| !is_only_unknown(path));
                paths
            }
            None => whole_job(),
        }
    };
    Ok(Some(Rendered {
        job,
        unknown: unknown_fields,
        sensitive,
        submission: renderer.submission(&secret),
    }))
}

struct Renderer<'a> {
    step: &'a Step,
    common: &'a StageConfig,
    config: &'a NomadConfig,
    source: Arc<SourceFile>,
    parsed: Option<ParsedJobspec>,
    inputs: BTreeMap<String, Value>,
    cli: Cli<'a>,
}

impl<'a> Renderer<'a> {
    fn new(
        step: &'a Step,
        common: &'a StageConfig,
        config: &'a NomadConfig,
        jobspec: &Jobspec,
    ) -> Result<Self, Failure> {
        let (source, dir) = match jobspec {
            Jobspec::File(path) => {
                let file = read(step, path).map_err(|error| error.at(config.jobspec.span(), ""))?;
                let dir = file.dir().to_owned();
                (file, dir)
            }
            Jobspec::Text { text, dir } => (
                SourceFile::new(dir.join("jobspec"), "jobspec", format!("{text}\n")),
                dir.clone(),
            ),
        };
        let inputs = &config.inputs.value;
        let inputs = match inputs.expose() {
            View::Mapping(entries) => entries
                .keys()
                .filter_map(|name| Some((name.clone(), inputs.get(name)?)))
                .collect(),
            _ => BTreeMap::new(),
        };
        let parsed = ParsedJobspec::parse(&source);
        let mut renderer = Self {
            step,
            common,
            config,
            source,
            parsed,
            inputs,
            cli: Cli {
                step,
                common,
                span: config.jobspec.span(),
                dir,
                var_files: Vec::new(),
            },
        };
        renderer.check_inputs()?;
        renderer.write_var_files()?;
        Ok(renderer)
    }

    /// It also leaves out the defaults that the jobspec does not declare.
    fn check_inputs(&mut self) -> Result<(), Diagnostics> {
        let declared = match &self.parsed {
            Some(parsed) => parsed.variables(),
            None if self.is_api_json() => BTreeSet::new(),
            None => return Ok(()),
        };
        let given = &self.config.inputs;
        (self.inputs).retain(|name, _| declared.contains(name) || !given.is_default(name));
        let undeclared = self.inputs.keys().filter(|name| !declared.contains(*name));
        let errors = undeclared.map(|name| {
            Diagnostic::error(format!("{} has no variable `{name}`", self.source.name()))
                .at(self.config.inputs.span_of(name), "")
                .with_help("declare it in the jobspec, or remove the input")
                .suggest(name, &declared)
        });
        errors.collect::<Diagnostics>().or(())
    }

    fn write_var_files(&mut self) -> Result<(), Failure> {
        let span = self.config.var_files.span();
        for path in self.config.var_files.known().into_iter().flatten() {
            let file = read(self.step, path).map_err(|error| error.at(span, ""))?;
            let copy = var_file::plain_copy(self.step, &file, |_| None);
            let copy = copy.map_err(|failure| failure.or_at(span))?;
            self.cli
                .var_files
                .extend(copy.map(|copy| (copy, file.name().to_owned())));
        }
        // In JSON, `${x}` is text; in a file, it is on no command line.
        if !self.inputs.is_empty()
            && let Some(json) =
                without_unknown(&Value::object(self.inputs.clone())).expose_json_text()
        {
            let file = self.step.private_file(".json", json.as_bytes())?;
            self.cli.var_files.push((file, "inputs".to_owned()));
        }
        Ok(())
    }

    /// `None` if some may be unknown and we cannot tell which.
    fn unknown_variables(&self) -> Option<Parts> {
        let mut unknown = parts_of(&[], &self.inputs, |value| !value.is_wholly_known());
        if !self.config.inputs.value.is_known()
            || self.config.var_files.known().is_none()
            || self.common.env.known().is_none()
        {
            let declared = self.parsed.as_ref()?.variables().into_iter();
            let others = declared.filter(|name| !self.inputs.contains_key(name));
            unknown.extend(others.map(|name| vec![name]));
        }
        Some(unknown)
    }

    fn sensitive_variables(&self) -> Parts {
        let mut sensitive = parts_of(&[], &self.inputs, Value::has_sensitive);
        let declared = self.parsed.as_ref().map(ParsedJobspec::variables);
        let is_read = |name: &String| {
            !self.inputs.contains_key(name)
                && declared.as_ref().is_none_or(|all| all.contains(name))
        };
        let names = secret_variables(&self.common.arguments, self.step.host(), ENV_PREFIX);
        sensitive.extend(names.into_iter().filter(is_read).map(|name| vec![name]));
        sensitive
    }

    /// A job in the API's own form, as against HCL's JSON syntax, whose keys are lower case.
    fn is_api_json(&self) -> bool {
        let json: Json = serde_json::from_str(self.source.text()).unwrap_or_default();
        let keys = ["Job", "ID", "TaskGroups"];
        keys.iter().any(|key| json.get(key).is_some())
    }

    async fn render_as_written(&self) -> Result<Json, Failure> {
        let flags: &[&str] = if self.is_api_json() { &["-json"] } else { &[] };
        let answer = self.cli.run(self.source.text(), flags).await?;
        answer.map_err(|complaint| self.cli.refusal(self.source.name(), &complaint))
    }

    /// The job with stand-ins for `variables`, and the fields that depend on them.
    async fn trace(&self, variables: &Parts) -> Result<Option<(Json, Vec<FieldPath>)>, Failure> {
        let Some(holes) = self.parsed.as_ref().and_then(|it| it.holes(variables)) else {
            return Ok(None);
        };
        let (first, second) = tokio::join!(
            self.cli.fill(holes.clone(), Filling::First),
            self.cli.fill(holes, Filling::Second)
        );
        // No stand-in can be the cause of these.
        let mistakes = [
            "Unset variable",
            "Unsupported argument",
            "Unsupported block type",
        ];
        match (first?, second?) {
            (Ok(first), Ok(second)) => {
                let paths = fields::differing_paths(&first, &second);
                Ok(Some((first, paths)))
            }
            (Err(complaint), _) if mistakes.iter().any(|words| complaint.contains(words)) => {
                Err(self.cli.refusal(self.source.name(), &complaint))
            }
            _ => Ok(None),
        }
    }

    fn submission(&self, secret: &Parts) -> Submission {
        let files = self.config.var_files.known().into_iter().flatten();
        let entries = files.flat_map(|file| read_var_file(file).unwrap_or_default());
        let mut variables = Variables::default();
        variables
            .values
            .extend(entries.map(|it| (it.name, it.value)));
        variables.values.extend(self.inputs.clone());
        for name in self.parsed.iter().flat_map(ParsedJobspec::variables) {
            let key = format!("{ENV_PREFIX}{name}");
            let own = self.common.env.known().and_then(|env| env.get(&key));
            let text = own.map(String::as_str).or(self.step.host().var(&key));
            if let Some(text) = text.filter(|_| !variables.values.contains_key(&name)) {
                let value = Value::string(text).sensitive_if(secret.contains(&vec![name.clone()]));
                variables.from_env.insert(name, value);
            }
        }
        let source = (!self.config.jobspec.is_sensitive()).then(|| self.source.text());
        submission::of_jobspec(source, self.is_api_json(), &variables, self.step.secrets())
    }
}

/// The smallest parts of `entries` that `matches`, going by the keys of objects.
fn parts_of(
    above: &[String],
    entries: &BTreeMap<String, Value>,
    matches: fn(&Value) -> bool,
) -> Parts {
    let mut parts = Parts::new();
    for (key, value) in entries.iter().filter(|(_, value)| matches(value)) {
        let path = [above, std::slice::from_ref(key)].concat();
        match value.expose() {
            View::Mapping(entries) if !value.is_sensitive() => {
                parts.extend(parts_of(&path, entries, matches))
            }
            _ => parts.extend([path]),
        }
    }
    parts
}

/// Null fits any type, and no expression that is rendered reads it.
fn without_unknown(value: &Value) -> Value {
    match value.expose() {
        _ if value.is_wholly_known() => value.clone(),
        View::Mapping(entries) => {
            let entries = entries
                .iter()
                .map(|(key, value)| (key.clone(), without_unknown(value)));
            Value::object(entries.collect())
        }
        _ => Value::null(),
    }
}

/// A job is the same with either line ending, and a script in a heredoc only runs with LF.
fn read(step: &Step, path: &Path) -> Result<Arc<SourceFile>, Diagnostic> {
    let name = path.strip_prefix(&step.shared().root).unwrap_or(path);
    let file = SourceFile::read(path, name.display().to_string())?;
    let text = file.text().replace("\r\n", "\n") + "\n";
    Ok(SourceFile::new(path, file.name(), text))
}
