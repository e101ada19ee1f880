//! Makes a chart of plain manifests. Its one template only prints them, so their text is never run.
//!
//! A folder's manifests are files of the chart. Those of `manifests` are its values, so that their
//! unknown and sensitive parts are followed like any others.

use std::path::Path;

use serde_json::json;
use stack_hcl_parse::eval::{Value, View};
use stack_hcl_parse::stack::HelmConfig;
use stack_hcl_parse::syntax::{Diagnostic, SourceFile};
use tempfile::TempDir;

use super::kustomize;
use crate::failure::Failure;
use crate::kinds::helm::cli::Cli;
use crate::kinds::helm::kubernetes::yaml;
use crate::sources::has_extension;

/// The stand-in for a sensitive text has no `apiVersion`, so only that text's objects go missing.
/// YAML does not take the two replaced characters as they are.
const TEMPLATE: &str = r#"{{- range $path, $_ := .Files.Glob "files/*" }}
---
{{ $.Files.Get $path | trimSuffix "\n" }}
{{- end }}
{{- range .Values.manifests }}
{{- if contains "apiVersion" (default "" .text) }}
---
{{ trimSuffix "\n" .text }}
{{- else if .object }}
---
{{ toJson .object | replace "\u007f" "\\u007f" | replace "\u0085" "\\u0085" }}
{{- end }}
{{- end }}
"#;

/// Helm deletes these words from all that it renders.
const NO_VALUE: &str = "<no value>";

/// The values that carry a stage's `manifests`.
pub(crate) fn values(manifests: &Value) -> Value {
    let entry = |key: &str, value| Value::object([(key.to_owned(), value)].into());
    let item = |item: &Value| {
        let is_secret = manifests.is_sensitive() || item.is_sensitive();
        let (key, value) = match item.expose() {
            View::String(text) => ("text", Value::string(protected(text))),
            View::Mapping(_) => ("object", item.clone()),
            _ => ("nothing", item.clone()),
        };
        entry(key, value.sensitive_if(is_secret))
    };
    let items = match manifests.expose() {
        View::Sequence(items) => items.iter().map(item).collect(),
        _ => vec![item(manifests)],
    };
    entry("manifests", Value::tuple(items))
}

pub(super) fn of_manifests(
    cli: &Cli,
    manifests: &Value,
    config: &HelmConfig,
) -> Result<TempDir, Failure> {
    if let View::Sequence(items) = manifests.expose() {
        for (item, number) in items.iter().zip(1..) {
            if let View::String(text) = item.expose() {
                let checked = check(text, &format!("item {number} of `manifests`"));
                checked.map_err(|problem| problem.at(config.chart.span(), ""))?;
            }
        }
    }
    write(cli, "manifests", &[])
}

/// `None` while it is unknown what a kustomization holds.
pub(super) async fn of_folder(
    cli: &Cli,
    folder: &Path,
    config: &HelmConfig,
) -> Result<Option<TempDir>, Failure> {
    let is_kustomization = kustomize::file_in(folder).is_some();
    let has_values = matches!(config.values.value.expose(), View::Mapping(it) if !it.is_empty());
    let has_files = config.values_files.known().is_some_and(|it| !it.is_empty());
    if has_files || (has_values && !is_kustomization) {
        let name = if has_files { "values_files" } else { "values" };
        let message = format!(
            "{} has no Chart.yaml, so it takes no `{name}`",
            folder.display()
        );
        let help = "plain manifests are not templates: to fill in values, use `manifests`";
        let problem = Diagnostic::error(message).with_help(help);
        return Err(problem.at(config.chart.span(), "").into());
    }
    let texts = match is_kustomization {
        true => match kustomize::build(cli, folder, config).await? {
            Some(text) => vec![text],
            None => return Ok(None),
        },
        false => read(cli, folder).map_err(|failure| failure.or_at(config.chart.span()))?,
    };
    // Helmfile names the chart so, and a release of another chart is not adopted.
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    write(cli, &name, &texts).map(Some)
}

/// The YAML files below `folder`, without those that Helm would not render as templates.
fn read(cli: &Cli, folder: &Path) -> Result<Vec<String>, Failure> {
    let counts = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_partial = name.starts_with('_') && entry.file_type().is_file();
        entry.depth() == 0 || !(name.starts_with('.') || is_partial)
    };
    let shown = |path: &Path| {
        let inside = path.strip_prefix(&cli.step.shared().root).unwrap_or(path);
        inside.display().to_string()
    };
    let entries = walkdir::WalkDir::new(folder).follow_links(true);
    let mut texts = Vec::new();
    for entry in entries.sort_by_file_name().into_iter().filter_entry(counts) {
        let is_broken = |path: &&Path| path.is_symlink() && !path.exists();
        let failed = entry.as_ref().err().and_then(walkdir::Error::path);
        if let Some(link) = failed.filter(is_broken) {
            let name = link.file_name().unwrap_or_default().to_string_lossy();
            if name.starts_with(['.', '_']) || !has_extension(link, &["yaml", "yml"]) {
                continue;
            }
            let message = format!("{} is a link that leads nowhere", shown(link));
            let problem = Diagnostic::error(message).with_help("mend the link, or delete it");
            return Err(problem.into());
        }
        let path = entry.map_err(std::io::Error::from)?.into_path();
        let name = shown(&path);
        if has_extension(&path, &["gotmpl"]) {
            let help =
                "plain manifests are never run as templates: use `manifests` with templatefile()";
            let problem = Diagnostic::error(format!("{name} is a template"));
            return Err(problem.with_help(help).into());
        }
        if has_extension(&path, &["yaml", "yml"]) && path.is_file() {
            let file = SourceFile::read(&path, &name)?;
            let help =
                "a folder with no Chart.yaml holds plain manifests, and nothing else in YAML";
            check(file.text(), &name).map_err(|problem| problem.with_help(help))?;
            texts.push(file.text().to_owned());
        }
    }
    if texts.is_empty() {
        let flaw = "has no Chart.yaml, no kustomization and no manifests";
        let problem = Diagnostic::error(format!("the chart {} {flaw}", shown(folder)));
        // An earlier stage may be about to write them.
        return Err(Failure::unreachable(problem));
    }
    Ok(texts)
}

/// Helm's own errors would not say which text is wrong, and may quote it.
fn check(text: &str, name: &str) -> Result<(), Diagnostic> {
    let documents = yaml::documents(text.trim_start_matches('\u{feff}'))
        .map_err(|line| Diagnostic::error(format!("{name} is not valid YAML at line {line}")))?;
    for (document, number) in documents.iter().zip(1..) {
        let mut fields = ["apiVersion", "kind"].into_iter();
        if let Some(field) = fields.find(|field| !document[field].is_string()) {
            return Err(Diagnostic::error(format!(
                "{name} is not a Kubernetes manifest: document {number} has no `{field}`"
            )));
        }
    }
    Ok(())
}

/// `text` in a form that Helm leaves as it is.
fn protected(text: &str) -> String {
    let text = text.trim_start_matches('\u{feff}');
    let parsed = text.contains(NO_VALUE).then(|| yaml::documents(text));
    let Some(Ok(documents)) = parsed else {
        return text.to_owned();
    };
    let as_json = Vec::from_iter(documents.iter().map(yaml::from_json)).join("---\n");
    as_json.replace(NO_VALUE, r"\u003cno value>")
}

fn write(cli: &Cli, name: &str, texts: &[String]) -> Result<TempDir, Failure> {
    let dir = cli.step.temp_dir()?;
    let about = json!({"apiVersion": "v2", "name": name, "version": "1.0.0"});
    fs_err::write(dir.path().join("Chart.yaml"), yaml::from_json(&about))?;
    for folder in ["templates", "files"] {
        fs_err::create_dir(dir.path().join(folder))?;
    }
    fs_err::write(dir.path().join("templates/manifests.yaml"), TEMPLATE)?;
    for (index, text) in texts.iter().enumerate() {
        let path = dir.path().join(format!("files/{index:05}.yaml"));
        fs_err::write(path, protected(text))?;
    }
    Ok(dir)
}
