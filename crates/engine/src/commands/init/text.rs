//! The text of the stack file.

use std::path::{Path, PathBuf};

use stack_hcl_parse::eval::{object_key, quote};
use stack_hcl_parse::stack::{STACK_FILE, StageKind};
use stack_hcl_parse::syntax::{self, Diagnostic};

use super::names::Taken;
use super::walk::name_of;
use super::{Found, Input, LeftOut, wiring};
use crate::system::paths::relative;

const HEADER: &str = "\
# A reference from one stage to another orders the two. Those in comments are guesses from names.
# Next: stack validate, then stack plan.";

const HELM_NOTE: &str = "\
# A release is named after its stage, in the namespace `default` of the current kube context.
# For one that is installed already, set `release` and `namespace`.";

const NOTHING_FOUND: &str = r#"# terraform "infra" {
#   source = "./infra"
# }
#
# helm "app" {
#   chart  = "./charts/app"
#   values = { database = terraform.infra.outputs.database }
# }"#;

struct Writer<'a> {
    all: &'a [Found],
    /// The folder that was looked through.
    root: &'a Path,
    base: &'a Path,
    taken: Taken,
    variables: Vec<(String, &'a Input)>,
}

/// The formatted text for a file in `base`, and the variables that it declares.
pub(super) fn stack_file(
    found: &[Found],
    left_out: &[LeftOut],
    root: &Path,
    base: &Path,
) -> Result<(String, Vec<String>), Diagnostic> {
    let mut writer = Writer {
        all: found,
        root,
        base,
        taken: Taken::default(),
        variables: Vec::new(),
    };
    let mut stages = Vec::new();
    for kind in found.chunk_by(|a, b| a.kind == b.kind) {
        let is_helm = kind.iter().all(|it| it.kind == StageKind::Helm);
        stages.extend(is_helm.then(|| HELM_NOTE.to_owned()));
        stages.extend(kind.iter().map(|it| writer.stage(it)));
    }
    let name = Taken::default().take(name_of(base));
    let mut parts = vec![
        HEADER.to_owned(),
        format!("stack {{\nname = {}\n}}", quote(&name)),
    ];
    parts.extend(
        writer
            .variables
            .iter()
            .map(|(name, input)| variable(name, input)),
    );
    parts.extend(stages);
    parts.extend(found.is_empty().then(|| NOTHING_FOUND.to_owned()));
    if !left_out.is_empty() {
        let lines = left_out
            .iter()
            .map(|it| comment(&format!("  {}: {}", it.path, it.reason)));
        parts.push(format!("# Left out:\n{}", Vec::from_iter(lines).join("\n")));
    }
    let text = syntax::format((parts.join("\n\n") + "\n").as_bytes(), STACK_FILE)?;
    let names = writer.variables.into_iter().map(|(name, _)| name);
    Ok((String::from_utf8_lossy(&text).into_owned(), names.collect()))
}

/// One line, whatever is in a name.
fn comment(text: &str) -> String {
    format!("# {}", text.replace(char::is_control, "?"))
}

fn variable(name: &str, input: &Input) -> String {
    let mut lines = Vec::new();
    lines.extend(
        input
            .description
            .iter()
            .map(|it| format!("description = {}\n", quote(it))),
    );
    lines.extend(input.type_text.iter().map(|it| format!("type = {it}\n")));
    lines.extend(input.is_sensitive.then(|| "sensitive = true\n".to_owned()));
    let start = if lines.is_empty() { "" } else { "\n" };
    format!("variable {} {{{start}{}}}", quote(name), lines.concat())
}

impl<'a> Writer<'a> {
    fn stage(&mut self, stage: &'a Found) -> String {
        let (place, files, inputs) = match stage.kind {
            StageKind::Terraform => ("source", "var_files", "inputs"),
            StageKind::Helm => ("chart", "values_files", "values"),
            _ => ("file", "var_files", "inputs"),
        };
        let mut lines = vec![format!("{place} = {}", self.path(&stage.path))];
        if self.passes_through_to(stage) {
            lines.push(
                "passthrough = true # its variables, outputs and workspace stay the stack's"
                    .to_owned(),
            );
        } else if let Some(workspace) = &stage.module.workspace {
            lines.push(format!(
                "workspace = {} # as selected in the folder",
                quote(workspace)
            ));
        }
        let one_file = |file: &PathBuf| comment(&format!("{files} = [{}]", self.path(file)));
        lines.extend(stage.optional_files.iter().map(one_file));
        let owners = wiring::read_by(stage, self.all);
        if !owners.is_empty() {
            let owners: Vec<_> = owners.iter().map(|it| it.address().to_string()).collect();
            lines.push(format!(
                "# depends_on = [{}] # it reads their state",
                owners.join(", ")
            ));
        }
        if let Some(kind) = &stage.module.empty_backend {
            let block = format!("backend {} {{ … }}", quote(kind));
            lines.push(comment(&format!(
                "{block} # what you pass as -backend-config"
            )));
        }
        let entries = self.entries(stage, stage.inputs.iter().collect(), 0);
        if !entries.is_empty() {
            lines.push(format!("{inputs} = {{\n{}\n}}", entries.join("\n")));
        }
        format!(
            "{} {} {{\n{}\n}}",
            stage.kind,
            quote(&stage.name),
            lines.join("\n")
        )
    }

    /// The lines for the `inputs` that share their first `depth` keys.
    fn entries(&mut self, stage: &Found, mut inputs: Vec<&'a Input>, depth: usize) -> Vec<String> {
        let mut lines = Vec::new();
        while let Some(&first) = inputs.first() {
            let key = first.keys.get(depth);
            let group = Vec::from_iter(inputs.extract_if(.., |it| it.keys.get(depth) == key));
            let key = object_key(key.map_or("", String::as_str));
            let deeper = Vec::from_iter(group.into_iter().filter(|it| it.keys.len() > depth + 1));
            if deeper.is_empty() {
                lines.extend(self.entry(stage, &key, first));
                continue;
            }
            let inner = self.entries(stage, deeper, depth + 1);
            if !inner.is_empty() {
                lines.push(format!("{key} = {{\n{}\n}}", inner.join("\n")));
            }
        }
        lines
    }

    fn entry(&mut self, stage: &Found, key: &str, input: &'a Input) -> Option<String> {
        let source = wiring::source_of(input, stage, self.all);
        // A template may require a value only under some condition.
        if input.is_required && stage.kind == StageKind::Helm {
            let value = source.as_deref().unwrap_or("\"\"");
            return Some(comment(&format!(
                "{key} = {value} # a template requires it"
            )));
        }
        if !input.is_required || self.passes_through_to(stage) {
            return source.map(|source| comment(&format!("{key} = {source}")));
        }
        // Two stages may mean different things by one name.
        let is_shared = |other: &Found| {
            !std::ptr::eq(other, stage)
                && other.kind != StageKind::Helm
                && other
                    .inputs
                    .iter()
                    .any(|it| it.is_required && it.keys == input.keys)
        };
        let name = self.taken.take(&match self.all.iter().any(is_shared) {
            true => format!("{}_{}", stage.name, input.name()),
            false => input.name(),
        });
        let guess = source.map(|source| comment(&format!("or {source}")));
        let line = format!("{key} = var.{name} {}", guess.unwrap_or_default());
        self.variables.push((name, input));
        Some(line)
    }

    /// So that each command does what it did in that folder before it had a stack file.
    fn passes_through_to(&self, stage: &Found) -> bool {
        stage.kind == StageKind::Terraform && stage.path == self.root
    }

    fn path(&self, path: &Path) -> String {
        let path = relative(path, self.base);
        let is_plain =
            path == "." || path == ".." || path.starts_with('/') || path.starts_with("../");
        quote(&if is_plain { path } else { format!("./{path}") })
    }
}
