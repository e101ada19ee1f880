//! Values from outside the stack file. Weakest first: `STACK_VAR_name`, var files, `--var`.

use std::collections::BTreeMap;

use super::file;
use crate::eval::{Value, evaluate_constant};
use crate::stack::model::context::{Assignments, is_secret};
use crate::stack::model::stack::{Stack, Variable};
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
    let takes = |name: &str| stack.variables.contains_key(name) || stack.incomplete;
    let env = &assignments.process_env;
    for name in stack.variables.keys() {
        let keys = variable_env_names(name, |other| stack.variables.contains_key(other));
        if let Some((key, text)) = keys.iter().find_map(|key| env.get_key_value(key)) {
            given.add_text(stack, name, text, format!("from {key}"), problems);
            if let Some(source) = given.values.get_mut(name) {
                source.value = source.value.clone().sensitive_if(is_secret(env, key));
            }
        }
    }
    for path in &assignments.var_files {
        let entries = problems.keep(file::read(path));
        given.incomplete |= entries.is_none();
        for entry in entries.unwrap_or_default() {
            let declared = stack.variables.get(&entry.name);
            problems.extend(declared.and_then(|it| entry.misread_as(&it.constraint)));
            let file::Entry {
                name, value, place, ..
            } = entry;
            if takes(&name) {
                given.values.insert(
                    name,
                    GivenValue {
                        value,
                        origin: format!("at {place}"),
                        span: None,
                    },
                );
            } else {
                let warning = Diagnostic::warning(format!(
                    "{place} sets `var.{name}`, which is not declared"
                ));
                problems.push(with_suggestion(warning, &name, stack));
            }
        }
    }
    for (assignment, number) in assignments.vars.iter().zip(1..) {
        match assignment
            .split_once('=')
            .map(|(name, text)| (name.trim(), text))
        {
            Some((name, text)) if takes(name) => {
                given.add_text(stack, name, text, "from --var".to_owned(), problems)
            }
            // Padded base64 with no name before it is a secret, not a name.
            Some((name, text))
                if crate::stack::address::is_name(name) && !matches!(text, "" | "=") =>
            {
                let problem =
                    Diagnostic::error(format!("--var sets `var.{name}`, which is not declared"));
                problems.push(with_suggestion(problem, name, stack));
            }
            _ => problems.push(
                Diagnostic::error(format!(
                    "--var number {number} is not NAME=VALUE with the name of a declared variable"
                ))
                .with_help("write --var region=eu-west-1; for a file, use --var-file"),
            ),
        }
    }
    given
}

/// The environment variables that set `var.NAME`, strongest first. A shell cannot export a dash,
/// so the last has `_` instead, unless another variable has that name.
pub fn variable_env_names(name: &str, is_declared: impl Fn(&str) -> bool) -> Vec<String> {
    let plain = Some(name.replace('-', "_")).filter(|plain| plain != name && !is_declared(plain));
    let names = [name].into_iter().chain(plain.as_deref());
    names.map(|name| format!("STACK_VAR_{name}")).collect()
}

fn not_an_expression(name: &str, variable: &Variable, origin: &str) -> Diagnostic {
    let message =
        format!("invalid value for `var.{name}` {origin}: it is not a constant HCL expression");
    let label = format!(
        "its type is {}, so the text is read as HCL",
        variable.constraint.ty()
    );
    let help =
        r#"quote strings, and protect them from the shell: '["a", "b"]' or '{ key = "value" }'"#;
    variable
        .locate(Diagnostic::error(message), &variable.span, &label)
        .with_help(help)
}

impl Given {
    pub fn names(&self) -> std::collections::BTreeSet<String> {
        self.values.keys().cloned().collect()
    }

    /// As in Terraform, text is the value itself unless the variable's type is more than a
    /// string, number or bool. Then it is an expression.
    fn add_text(
        &mut self,
        stack: &Stack,
        name: &str,
        text: &str,
        origin: String,
        problems: &mut Diagnostics,
    ) {
        let value = match stack
            .variables
            .get(name)
            .filter(|variable| variable.parses_text)
        {
            None => Value::string(text),
            Some(variable) => {
                let file = SourceFile::new(stack.root.join(name), name, text.trim());
                let value = parse_expression(&file)
                    .ok()
                    .and_then(|expr| evaluate_constant(&expr).ok());
                value.unwrap_or_else(|| {
                    problems.push(not_an_expression(name, variable, &origin));
                    Value::unknown()
                })
            }
        };
        self.values.insert(
            name.to_owned(),
            GivenValue {
                value,
                origin,
                span: None,
            },
        );
    }
}

pub fn with_suggestion(problem: Diagnostic, name: &str, stack: &Stack) -> Diagnostic {
    problem
        .with_help(format!(
            "declare it with variable \"{name}\" {{}}, or leave it out"
        ))
        .suggest(name, stack.variables.keys())
}
