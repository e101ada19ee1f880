//! Reads the version that a version manager would give a tool in a folder.

use std::path::Path;
use std::sync::Arc;

use stack_hcl_parse::syntax::{Diagnostic, SourceFile, Span, relative_name};

use super::constraint::Constraint;
use crate::step::pins::PIN_FILES;

#[derive(Clone, Debug)]
pub(super) struct Pin {
    pub text: String,
    /// The file or the variable that holds it.
    pub origin: String,
    pub constraint: Constraint,
}

impl Pin {
    /// A variable counts first, and then the nearest folder up to `top` that names the tool.
    pub fn find(
        tool: &str,
        dir: &Path,
        top: &Path,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Option<Self>, Diagnostic> {
        let name = if tool == "tofu" { "opentofu" } else { tool };
        let variables = [
            ("TFENV", tool),
            ("TOFUENV", tool),
            ("ASDF", name),
            ("MISE", name),
        ]
        .map(|(manager, tool)| format!("{manager}_{}_VERSION", tool.to_uppercase()));
        let set = |name: String| Some((variable(&name).filter(|it| !it.is_empty())?, name));
        let mut found = Vec::from_iter(variables.into_iter().filter_map(set));

        // mise's local files are not committed.
        let files = PIN_FILES.iter().filter(|it| !it.contains(".local."));
        for folder in dir.ancestors().take_while(|it| it.starts_with(top)) {
            if !found.is_empty() {
                break;
            }
            for path in files.clone().map(|file| folder.join(file)) {
                if path.is_file() {
                    let origin = relative_name(&path, top);
                    let file = SourceFile::read(&path, &origin)?;
                    found.extend(version_in(&file, name)?.map(|text| (text, origin)));
                }
            }
        }

        let mut pins = found.into_iter().map(|(text, origin)| {
            let Some(constraint) = Constraint::of_pin(&text) else {
                return Err(Diagnostic::error(format!(
                    "{origin} pins {tool} to {text:?}, which names no version to install"
                )));
            };
            Ok(Self {
                text,
                origin,
                constraint,
            })
        });
        let Some(first) = pins.next().transpose()? else {
            return Ok(None);
        };
        for other in pins {
            let other = other?;
            if other.constraint != first.constraint {
                return Err(Diagnostic::error(format!(
                    "{} pins {tool} to {}, and {} to {}",
                    first.origin, first.text, other.origin, other.text
                )));
            }
        }
        Ok(Some(first))
    }
}

/// Where a file lists several versions, the first is the one that runs.
fn version_in(file: &Arc<SourceFile>, tool: &str) -> Result<Option<String>, Diagnostic> {
    let lines = file.text().lines().filter_map(|it| it.split('#').next());
    let mut lines = lines.map(str::trim).filter(|line| !line.is_empty());
    let path = file.path();
    let version = if path.ends_with(format!(".{tool}-version")) {
        lines.next()
    } else if path.ends_with(".tool-versions") {
        let mut entries = lines.map(str::split_whitespace);
        entries.find_map(|mut words| (words.next()? == tool).then(|| words.next())?)
    } else if path.extension().is_some_and(|it| it == "toml") {
        return version_for_mise(file, tool);
    } else {
        None
    };
    Ok(version.map(str::to_owned))
}

fn version_for_mise(file: &Arc<SourceFile>, tool: &str) -> Result<Option<String>, Diagnostic> {
    let config: toml::Table = toml::from_str(file.text()).map_err(|error| {
        let span = Span::new(file, error.span().unwrap_or_default());
        Diagnostic::error(format!("{} is not TOML", file.name())).at(&span, error.message())
    })?;
    let tools = config.get("tools").and_then(toml::Value::as_table);
    // A name may say where the tool comes from, as `aqua:hashicorp/terraform` does.
    let is_it = |name: &str| name.rsplit([':', '/']).next() == Some(tool);
    let entry = tools.into_iter().flatten().find(|(name, _)| is_it(name));
    Ok(entry.map(|(_, value)| {
        let value = value.get(0).unwrap_or(value);
        let version = value.get("version").unwrap_or(value);
        version.as_str().unwrap_or_default().to_owned()
    }))
}
