//! The `provider` and `generate` blocks of a Terraform stage.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use super::schema::generate;
use crate::eval::{Type, Value, View};
use crate::stack::address::is_name;
use crate::stack::configure::arguments::Arguments;
use crate::stack::configure::shape;
use crate::stack::model::body::Body;
use crate::stack::model::dynamic;
use crate::stack::model::stack::Block;
use crate::stack::schema::provider;
use crate::syntax::{Diagnostic, Diagnostics, Span};
use crate::terraform::{
    Additions, DATA_DIR, GeneratedFile, GivenProvider, OVERRIDE_FILE, PROVIDERS_FILE,
    PROVIDERS_OVERRIDE_FILE, SCRATCH_FILE,
};

/// The variable through which a `provider` block's values enter the module.
pub fn variable_of(provider: &Body) -> String {
    GivenProvider::variable_for(provider.name(), provider.alias())
}

/// False for a block that the stage has from the top level, or from its defaults.
pub fn is_own(provider: &Body, stage: &Block) -> bool {
    let (header, whole) = (&provider.header, &stage.whole);
    header.file().path() == whole.file().path() && whole.range().contains(&header.range().start)
}

/// What is wrong with a `provider` block, whatever its values are.
pub fn check_provider(body: &Body, problems: &mut Diagnostics) {
    if !is_name(body.name()) {
        let message = format!("{:?} cannot be the name of a provider", body.name());
        let help = "use its type or the module's name for it, as in provider \"aws\"";
        problems.push(
            Diagnostic::error(message)
                .at(&body.header, "")
                .with_help(help),
        );
    }
    if let Some(alias) = body.expr(&provider::ALIAS)
        && !body.alias().is_some_and(is_name)
    {
        let problem = shape::invalid("alias", "it must be a name, written out", &alias.span());
        problems.push(problem.with_help("write it as in alias = \"shared\""));
    }
    for argument in &body.arguments {
        let help = match argument.name.as_str() {
            "version" | "source" => "put a `required_providers` block in a `generate` block",
            "for_each" | "count" => "write one block for each alias, or use `generate`",
            "depends_on" => "make the provider wait with a `gate` block",
            _ => continue,
        };
        let message = format!("a `provider` block cannot set `{}`", argument.name);
        let problem = Diagnostic::error(message).at(&argument.name_span, "");
        problems.push(problem.with_help(help));
    }
}

/// What is wrong with the names of a stage's generated files.
pub fn check_file_names(stage: &Body, problems: &mut Diagnostics) {
    let all: Vec<&Body> = stage.nested(&generate::SCHEMA).collect();
    for body in &all {
        let path = Path::new(body.name());
        let holds = |other: &&Body| {
            other.name() != body.name() && Path::new(other.name()).starts_with(path)
        };
        let why = flaw(body.name())
            .or_else(|| (all.iter().any(holds)).then_some("another generated file is inside it"));
        problems.extend(why.map(|why| {
            Diagnostic::error(format!("{:?} cannot be generated: {why}", body.name()))
                .at(&body.header, "")
                .with_help("use a name such as \"versions.tf\" or \"files/policy.json\"")
        }));
    }
}

fn flaw(name: &str) -> Option<&'static str> {
    const OF_STACK: [&str; 6] = [
        OVERRIDE_FILE,
        PROVIDERS_FILE,
        PROVIDERS_OVERRIDE_FILE,
        SCRATCH_FILE,
        ".stack",
        "stack.tfstate.d",
    ];
    let mut components = Path::new(name).components();
    if components.any(|it| matches!(it, Component::RootDir | Component::ParentDir)) {
        return Some("it must be a path inside the module's folder, with no `..`");
    }
    if name.split('/').any(|part| matches!(part, "" | ".")) || name.contains(char::is_control) {
        return Some("it is not the name of a file");
    }
    match name.split('/').next().unwrap_or_default() {
        first if OF_STACK.contains(&first) => Some("`stack` keeps that name for itself"),
        DATA_DIR | "errored.tfstate" => Some("the engine writes there"),
        first if first.starts_with("terraform.tfstate") => Some("the engine writes there"),
        _ => None,
    }
}

/// Reads the blocks, and lists them in `arguments` by their names, which they would lose otherwise.
pub fn configure(arguments: &mut Arguments<'_>, block: &Block) -> Additions {
    let files = arguments.take_nested(&generate::SCHEMA);
    let files: Vec<_> = files.iter().filter_map(generated_file).collect();
    let taken = arguments.take_nested(&provider::SCHEMA);
    let mut providers: Vec<_> = (taken.iter())
        .map(|it| given_provider(it.body, it.to_value(), block))
        .collect();

    let by_name = |it: &GeneratedFile| (it.name.display().to_string(), it.contents.clone());
    arguments.set_blocks(&generate::SCHEMA, files.iter().map(by_name).collect());
    let by_name = |it: &GivenProvider| {
        let name = it.label().replacen("provider.", "", 1);
        (name, it.settings.clone())
    };
    arguments.set_blocks(&provider::SCHEMA, providers.iter().map(by_name).collect());

    // These are for resources that only the state still has, so a mistake in them may not matter.
    let lenient = arguments.reader.lenient();
    let spare = block.spare_providers.iter();
    providers.extend(spare.map(|it| given_provider(it, lenient.arguments(it).to_value(), block)));
    providers.extend(block.withheld_providers.iter().map(|it| GivenProvider {
        is_withheld: true,
        ..given_provider(it, Value::unknown(), block)
    }));
    Additions { files, providers }
}

fn generated_file(arguments: &Arguments<'_>) -> Option<GeneratedFile> {
    let (body, rule) = (arguments.body, &generate::CONTENTS);
    let value = arguments.get(rule).filter(|it| !it.is_null())?;
    let contents = value.convert(&Type::String).unwrap_or_else(|_| {
        let label = format!("this is {}", shape::describe(value));
        let problem = Diagnostic::error("`contents` must be a string")
            .at(&arguments.span(rule), label)
            .with_help("turn a value into text with jsonencode() or yamlencode()");
        arguments.reader.report(problem);
        Value::unknown()
    });
    flaw(body.name()).is_none().then(|| GeneratedFile {
        name: body.name().into(),
        contents: contents.sensitive_if(value.has_sensitive()),
        span: body.header.clone(),
    })
}

fn given_provider(body: &Body, settings: Value, stage: &Block) -> GivenProvider {
    let mut lines = Vec::new();
    let at = Position {
        path: format!("var.{}", variable_of(body)),
        value: settings.clone(),
        copies: Vec::new(),
    };
    add_lines(body, &at, &mut lines);
    GivenProvider {
        name: body.name().to_owned(),
        alias: body.alias().map(str::to_owned),
        settings,
        span: body.header.clone(),
        is_own: is_own(body, stage),
        is_withheld: false,
        lines,
    }
}

/// Where a block's values are, inside the provider's variable.
#[derive(Clone)]
struct Position {
    path: String,
    value: Value,
    /// For each `dynamic` block around it, which of its copies this is.
    copies: Vec<usize>,
}

fn item(list: &Value, index: usize) -> Value {
    let item = list.parts().get(index).copied().cloned();
    item.unwrap_or_else(Value::unknown)
}

/// Writes `body` so that it takes each value from the variable.
fn add_lines(body: &Body, at: &Position, lines: &mut Vec<(String, Span)>) {
    let copies: String = at.copies.iter().map(|it| format!("[{it}]")).collect();
    for argument in &body.arguments {
        let name = &argument.name;
        if argument.rule.name != provider::ALIAS.name && name != dynamic::COPIES {
            let line = format!("{name} = {}.{name}{copies}", at.path);
            lines.push((line, argument.name_span.clone()));
        }
    }
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for nested in &body.blocks {
        let (keyword, mut inside) = (&nested.keyword, at.clone());
        let index = *counts.entry(keyword).and_modify(|it| *it += 1).or_default();
        inside.path += &format!(".{keyword}[{index}]");
        inside.value = item(&at.value.get(keyword).unwrap_or_else(Value::unknown), index);
        let line = |text: &str| (text.to_owned(), nested.header.clone());
        let positions = copies_of(nested, &inside);
        if positions.is_empty() {
            // This lets a run see that a block which it once had is gone.
            let header = format!("dynamic {keyword:?} {{");
            lines.extend([&header, "for_each = []", "content {}", "}"].map(line));
        }
        for position in positions {
            lines.push(line(&format!("{keyword} {{")));
            add_lines(nested, &position, lines);
            lines.push(line("}"));
        }
    }
}

/// A block that is not `dynamic` has one copy. So has one whose `for_each` is unknown, as its
/// provider is not configured until that is known.
fn copies_of(block: &Body, at: &Position) -> Vec<Position> {
    if block.named(dynamic::COPIES).is_none() {
        return vec![at.clone()];
    }
    let all = at.value.get(dynamic::COPIES).unwrap_or_else(Value::unknown);
    let count = match at
        .copies
        .iter()
        .fold(all, |it, index| item(&it, *index))
        .expose()
    {
        View::Sequence(items) => items.len(),
        _ => 1,
    };
    let copy = |index| Position {
        copies: [&at.copies[..], &[index]].concat(),
        ..at.clone()
    };
    (0..count).map(copy).collect()
}
