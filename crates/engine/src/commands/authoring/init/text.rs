//! The text of the stack file.

use std::path::{Path, PathBuf};

use stack_hcl_parse::eval::{object_key, quote};
use stack_hcl_parse::stack::STACK_FILE;
use stack_hcl_parse::syntax::{self, Diagnostic};

use super::choose::LeftOut;
use super::wiring;
use crate::commands::authoring::identifiers::Taken;
use crate::kinds;
use crate::kinds::starter::{Candidate, Input, StarterRules, name_of};
use crate::system::paths::relative;

const HEADER: &str = "\
# A reference from one stage to another orders the two. Those in comments are guesses from names.
# Next: stack validate, then stack plan.";

const NOTHING_FOUND: &str = r#"# terraform "infra" {
#   source = "./infra"
# }
#
# helm "app" {
#   chart  = "./charts/app"
#   values = { database = terraform.infra.outputs.database }
# }"#;

struct Writer<'a> {
    all: &'a [Candidate],

    base: &'a Path,
    taken: Taken,
    variables: Vec<(String, &'a Input)>,
}

/// The formatted text for a file in `base`, and the variables that it declares.
pub(super) fn stack_file(
    found: &[Candidate],
    left_out: &[LeftOut],
    base: &Path,
) -> Result<(String, Vec<String>), Diagnostic> {
    let mut writer = Writer {
        all: found,
        base,
        taken: Taken::default(),
        variables: Vec::new(),
    };
    let mut stages = Vec::new();
    for group in found.chunk_by(|a, b| a.kind == b.kind) {
        if let Some(rules) = group.first().and_then(|it| kinds::traits(it.kind).starter) {
            stages.extend(rules.heading.map(str::to_owned));
            stages.extend(group.iter().map(|it| writer.stage(it, rules)));
        }
    }
    let name = Taken::default().take(name_of(base));
    let mut parts = vec![
        HEADER.to_owned(),
        format!("stack {{\nname = {}\n}}", quote(&name)),
    ];
    for (name, input) in &writer.variables {
        parts.push(variable(name, input));
    }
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
    let description = input.description.as_deref().map(quote);
    lines.extend(description.map(|it| format!("description = {it}\n")));
    lines.extend(input.type_text.iter().map(|it| format!("type = {it}\n")));
    lines.extend(input.is_sensitive.then(|| "sensitive = true\n".to_owned()));
    let start = if lines.is_empty() { "" } else { "\n" };
    format!("variable {} {{{start}{}}}", quote(name), lines.concat())
}

impl<'a> Writer<'a> {
    fn stage(&mut self, stage: &'a Candidate, rules: &StarterRules) -> String {
        let [source, files, inputs] = rules.arguments;
        let source = stage.path_argument.unwrap_or(source);
        let mut lines = vec![format!("{source} = {}", self.path(&stage.path))];
        lines.extend(stage.setting.clone());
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
        lines.extend(stage.hint.as_deref().map(comment));
        let entries = self.entries(stage, stage.inputs.iter().collect(), 0);
        if !entries.is_empty() {
            lines.push(format!("{inputs} = {{\n{}\n}}", entries.join("\n")));
        }
        let (name, body) = (quote(&stage.name), lines.join("\n"));
        format!("{} {name} {{\n{body}\n}}", stage.kind)
    }

    /// The lines for the `inputs` that share their first `depth` keys.
    fn entries(
        &mut self,
        stage: &Candidate,
        mut inputs: Vec<&'a Input>,
        depth: usize,
    ) -> Vec<String> {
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

    fn entry(&mut self, stage: &Candidate, key: &str, input: &'a Input) -> Option<String> {
        let source = wiring::source_of(input, stage, self.all);
        if let Some(why) = input.may_be_required {
            let value = source.as_deref().unwrap_or("\"\"");
            return Some(comment(&format!("{key} = {value} # {why}")));
        }
        if !input.is_required || stage.passes_through {
            return source.map(|source| comment(&format!("{key} = {source}")));
        }
        // Two stages may mean different things by one name.
        let is_shared = |other: &Candidate| {
            let is_same = |it: &Input| it.is_required && it.keys == input.keys;
            !std::ptr::eq(other, stage) && other.inputs.iter().any(is_same)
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

    fn path(&self, path: &Path) -> String {
        let path = relative(path, self.base);
        let is_plain =
            path == "." || path == ".." || path.starts_with('/') || path.starts_with("../");
        quote(&if is_plain { path } else { format!("./{path}") })
    }
}
