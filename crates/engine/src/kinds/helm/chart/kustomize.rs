//! Builds a kustomization, with the same flags and overrides as Helmfile.

use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};
use stack_hcl_parse::stack::HelmConfig;
use stack_hcl_parse::syntax::Diagnostic;

use crate::failure::Failure;
use crate::kinds::helm::cli::Cli;
use crate::kinds::helm::kubernetes::yaml;
use crate::system::paths::normalize;

const OVERRIDES: [&str; 4] = ["images", "namePrefix", "nameSuffix", "namespace"];

/// The folder's kustomization file, unless it is a chart.
pub(crate) fn file_in(folder: &Path) -> Option<PathBuf> {
    let names = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
    let found = names
        .iter()
        .map(|it| folder.join(it))
        .find(|it| it.is_file());
    found.filter(|_| !folder.join("Chart.yaml").is_file())
}

/// The files and folders that the kustomization in `folder` names, in whichever of its fields.
pub(crate) fn local_references(folder: &Path) -> Vec<PathBuf> {
    let bytes = file_in(folder).and_then(|file| std::fs::read(file).ok());
    let document = yaml::document(&bytes.unwrap_or_default());
    let (mut pending, mut found) = (vec![&document], Vec::new());
    while let Some(json) = pending.pop() {
        match json {
            Json::Array(items) => pending.extend(items),
            Json::Object(fields) => pending.extend(fields.values()),
            // A generator's file may be written as `key=path`.
            Json::String(text) => found.extend(text.rsplit('=').next().map(Path::new)),
            _ => {}
        }
    }
    found.retain(|path| path.is_relative() && folder.join(path).exists());
    Vec::from_iter(found.iter().map(|path| normalize(&folder.join(path))))
}

/// The objects as YAML. `None` while an override is unknown.
pub(super) async fn build(
    cli: &Cli,
    folder: &Path,
    config: &HelmConfig,
) -> Result<Option<String>, Failure> {
    let (Some(Json::Object(mut overlay)), Some(namespace)) =
        (config.values.value.expose_json(), config.namespace.known())
    else {
        return Ok(None);
    };
    if overlay.keys().any(|key| !OVERRIDES.contains(&key.as_str())) {
        let message = format!(
            "a kustomization takes only these `values`: {}",
            OVERRIDES.join(", ")
        );
        return Err(Diagnostic::error(message)
            .at(&config.values.span, "")
            .into());
    }
    if config.names_its_namespace {
        overlay.insert("namespace".to_owned(), json!(namespace));
    }
    // kustomize refuses an absolute path.
    let dir = cli.step.temp_dir()?;
    let mut base = PathBuf::from_iter(
        fs_err::canonicalize(dir.path())?
            .iter()
            .skip(1)
            .map(|_| ".."),
    );
    base.extend(fs_err::canonicalize(folder)?.iter().skip(1));
    overlay.insert("resources".to_owned(), json!([base.to_string_lossy()]));
    let overlay = yaml::from_json(&overlay.into());
    fs_err::write(dir.path().join("kustomization.yaml"), overlay)?;

    let problem = |message: String| Diagnostic::error(message).at(config.chart.span(), "");
    let command = (cli.program("kustomize").map(|it| it.arg("build")))
        .or_else(|| cli.program("kubectl").map(|it| it.arg("kustomize")))
        .ok_or_else(|| {
            problem("a kustomization needs `kustomize` or `kubectl`, and neither is on PATH".into())
        })?;
    cli.step.status("building the kustomization");
    let flags = ["--load-restrictor=LoadRestrictionsNone", "--enable-helm"];
    let command = command.args(flags).arg(dir.path()).read_only();
    let output = command.secret_stdout().run().await?;
    if !output.success() {
        let message = format!("cannot build the kustomization {}", folder.display());
        return Err(output.failure_from(problem(message)));
    }
    Ok(Some(String::from_utf8_lossy(&output.stdout).into_owned()))
}
