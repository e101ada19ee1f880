//! Values from outside the stack file. Weakest first: `STACK_VAR_name`, var files, `--var`.

use std::collections::BTreeMap;

use super::file;
use crate::eval::{Value, evaluate_constant};
use crate::stack::address::is_name;
use crate::stack::model::context::{Assignments, is_secret};
use crate::stack::model::stack::Stack;
use crate::syntax::{Diagnostic, Diagnostics, SourceFile, Span, parse_expression};

#[derive(Clone, Default)]
pub struct Given {
    pub values: BTreeMap<String, GivenValue>,
    /// Something could not be read, so a value that is missing may have been in it.
    pub incomplete: bool,
}

#[derive(Clone)]
pub struct GivenValue {
    pub value: Value,
    /// "from --var"
    pub origin: String,
    /// Set only for a value in a stack file. Other sources may hold secrets, so they are never
    /// shown.
    pub span: Option<Span>,
}

pub fn given(stack: &Stack, assignments: &Assignments, problems: &mut Diagnostics) -> Given {
    let mut given = Given::default();
    // What an unreadable file may declare is passed on unchecked.
    let takes = |name: &str| stack.variables.contains_key(name) || stack.may_have_lost(name);
    let env = &assignments.process_env;
    for name in stack.variables.keys() {
        let keys = variable_env_names(name, |other| stack.variables.contains_key(other));
        if let Some((key, text)) = keys.iter().find_map(|key| env.get_key_value(key)) {
            let origin = format!("from {key}");
            let value = read_text(stack, name, text, &origin, problems);
            given.add(name, value.sensitive_if(is_secret(env, key)), origin);
        }
    }
    for key in env.keys() {
        if let Some(name) = key.strip_prefix("STACK_VAR_")
            && !takes(name)
            && !stack
                .variables
                .keys()
                .any(|it| it.replace('-', "_") == name)
            && !stack.mentions(&format!("{key}\""))
        {
            let message = format!("{key} is ignored, since `var.{name}` is not declared");
            problems.push(with_suggestion(Diagnostic::warning(message), name, stack));
        }
    }
    for path in &assignments.var_files {
        let entries = problems.keep(file::read(path));
        given.incomplete |= entries.is_none();
        for entry in entries.unwrap_or_default() {
            let declared = stack.variables.get(&entry.name);
            problems.extend(declared.and_then(|it| entry.misread_as(&it.constraint)));
            let (name, place) = (entry.name, entry.place);
            if takes(&name) {
                given.add(&name, entry.value, format!("at {place}"));
            } else {
                let warning = Diagnostic::warning(not_declared(&place, &name));
                problems.push(with_suggestion(warning, &name, stack));
            }
        }
    }
    for (assignment, number) in assignments.vars.iter().zip(1..) {
        let parts = assignment.split_once('=');
        match parts.map(|(name, text)| (name.trim(), text)) {
            Some((name, text)) if takes(name) => {
                let origin = "from --var".to_owned();
                given.add(
                    name,
                    read_text(stack, name, text, &origin, problems),
                    origin,
                );
            }
            // Padded base64 with no name before it is a secret, not a name.
            Some((name, text)) if is_name(name) && !matches!(text, "" | "=") => {
                let problem =
                    Diagnostic::error(format!("--var sets `var.{name}`, which is not declared"));
                problems.push(with_suggestion(problem, name, stack));
            }
            _ => problems.push(
                Diagnostic::error(format!(
                    "the {} `--var` is not NAME=VALUE with the name of a declared variable",
                    ordinal(number)
                ))
                .with_detail("Its text is not shown, as it may be a secret.")
                .with_help("write --var region=eu-west-1; for a file, use --var-file"),
            ),
        }
    }
    given
}

/// The warning for an entry of a `--var-file` that sets nothing of the stack.
pub fn not_declared(place: &str, name: &str) -> String {
    format!("{place} sets `var.{name}`, which is not declared")
}

fn ordinal(number: usize) -> String {
    let ending = match (number % 100, number % 10) {
        (11..=13, _) => "th",
        (_, 1) => "st",
        (_, 2) => "nd",
        (_, 3) => "rd",
        _ => "th",
    };
    format!("{number}{ending}")
}

/// The environment variables that set `var.NAME`, strongest first. A shell cannot export a dash,
/// so the last has `_` instead, unless another variable has that name.
pub fn variable_env_names(name: &str, is_declared: impl Fn(&str) -> bool) -> Vec<String> {
    let plain = Some(name.replace('-', "_")).filter(|plain| plain != name && !is_declared(plain));
    let names = [name].into_iter().chain(plain.as_deref());
    names.map(|name| format!("STACK_VAR_{name}")).collect()
}

/// As in Terraform, text is the value itself unless the variable's type is more than a string,
/// number or bool. Then it is an expression.
fn read_text(
    stack: &Stack,
    name: &str,
    text: &str,
    origin: &str,
    problems: &mut Diagnostics,
) -> Value {
    let Some(variable) = stack.variables.get(name).filter(|it| it.parses_text) else {
        return Value::string(text);
    };
    let file = SourceFile::new(stack.root.join(name), name, text.trim());
    if let Ok(expr) = parse_expression(&file)
        && let Ok(value) = evaluate_constant(&expr)
    {
        return value;
    }
    let message =
        format!("invalid value for `var.{name}` {origin}: it is not a constant HCL expression");
    let ty = variable.constraint.ty();
    let label = format!("its type is {ty}, so the text is read as HCL");
    let help =
        r#"quote strings, and protect them from the shell: '["a", "b"]' or '{ key = "value" }'"#;
    let problem = variable.locate(Diagnostic::error(message), &variable.span, &label);
    problems.push(problem.with_help(help));
    Value::unknown()
}

impl Given {
    fn add(&mut self, name: &str, value: Value, origin: String) {
        let source = GivenValue {
            value,
            origin,
            span: None,
        };
        self.values.insert(name.to_owned(), source);
    }
}

pub fn with_suggestion(problem: Diagnostic, name: &str, stack: &Stack) -> Diagnostic {
    let help = format!("declare it with variable \"{name}\" {{}}, or leave it out");
    let declared = stack.variables.keys();
    problem.with_help(help).suggest(name, declared)
}
