//! Gives each variable its value: the strongest one, converted to its type and validated.

use std::collections::BTreeMap;

use super::given::{self, Given, GivenValue};
use crate::eval::{Value, View};
use crate::stack::address::BlockAddress;
use crate::stack::configure::reader::{Mode, Reader};
use crate::stack::configure::values::block_value;
use crate::stack::model::context::Context;
use crate::stack::model::environment::Environment;
use crate::stack::model::order;
use crate::stack::model::stack::Variable;
use crate::stack::schema::values::{environment, validation};
use crate::syntax::{Diagnostic, Diagnostics};

pub fn resolve(
    context: &mut Context,
    environment: Option<&Environment>,
    given: &Given,
    problems: &mut Diagnostics,
) {
    let stack = std::sync::Arc::clone(context.stack());
    let mut sources = given.clone();
    if let Some(environment) = environment {
        context.protected = read_environment(context, environment, &mut sources, problems);
    }
    let mut values = BTreeMap::new();
    for (name, variable) in &stack.variables {
        let source = sources.values.remove(name);
        // Terraform looks for this value itself, in its own var files and environment variables.
        let passthrough = stack.passthrough.as_ref();
        if source.is_none() && passthrough.is_some_and(|it| it.only_in_module.contains(name)) {
            continue;
        }
        let default = default(context, name, variable, source.is_none(), problems);
        let value = match (source, default) {
            (Some(source), Some(default)) if source.value.is_null() && !variable.nullable => {
                default
            }
            (Some(source), _) => converted(name, variable, &source, problems),
            (None, Some(default)) => {
                context.defaulted.insert(name.clone());
                default
            }
            (None, None) => {
                if let Some(missing) = &mut context.missing {
                    missing.insert(name.clone());
                } else if !context.only_checking && !sources.incomplete {
                    problems.push(missing(name, variable));
                }
                unknown(variable)
            }
        };
        values.insert(name.clone(), value);
    }
    if stack.passthrough.is_some() {
        let undeclared = sources.values.into_iter();
        values.extend(undeclared.map(|(name, source)| (name, source.value)));
    }
    context.variables = values;
    validate(context, problems);
}

/// Adds the block's variables below those that were given. Returns `protected`.
fn read_environment(
    context: &Context,
    environment: &Environment,
    sources: &mut Given,
    problems: &mut Diagnostics,
) -> bool {
    let nothing = BTreeMap::new();
    Reader::new(context, &nothing, Mode::Check).run_into(problems, |reader| {
        let arguments = reader.arguments(&environment.body);
        let entries = arguments.entries(&environment::VARIABLES);
        let View::Mapping(values) = entries.value.expose() else {
            sources.incomplete = true;
            let unknown = || GivenValue {
                value: Value::unknown(),
                origin: String::new(),
                span: None,
            };
            for name in context.stack().variables.keys() {
                sources.values.entry(name.clone()).or_insert_with(unknown);
            }
            return arguments.flag(&environment::PROTECTED);
        };
        for (name, value) in values {
            let span = entries.span_of(name);
            if context.stack().variables.contains_key(name) {
                let source = GivenValue {
                    value: value.clone().sensitive_if(entries.value.is_sensitive()),
                    origin: format!("from {}", environment.body.title()),
                    span: Some(span.clone()),
                };
                sources.values.entry(name.clone()).or_insert(source);
            } else if !context.stack().may_have_lost(name) {
                let problem =
                    Diagnostic::error(format!("`var.{name}` is not declared")).at(span, "");
                reader.report(given::with_suggestion(problem, name, context.stack()));
            }
        }
        arguments.flag(&environment::PROTECTED)
    })
}

/// A default that is overridden must still fit the type, but may fail to evaluate, as `env()` can.
fn default(
    context: &Context,
    name: &str,
    variable: &Variable,
    is_used: bool,
    problems: &mut Diagnostics,
) -> Option<Value> {
    let expr = variable.default.as_ref()?;
    let nothing = BTreeMap::new();
    let value =
        match Reader::new(context, &nothing, Mode::Check).run(|reader| reader.evaluate(expr)) {
            Ok(value) => value?,
            Err(found) if is_used => {
                problems.extend(found);
                Value::unknown()
            }
            Err(_) => return None,
        };
    let source = GivenValue {
        value,
        origin: "in its default".to_owned(),
        span: Some(expr.span()),
    };
    Some(converted(name, variable, &source, problems))
}

pub fn unknown(variable: &Variable) -> Value {
    Value::unknown_of(variable.constraint.ty()).sensitive_if(variable.sensitive)
}

fn converted(
    name: &str,
    variable: &Variable,
    source: &GivenValue,
    problems: &mut Diagnostics,
) -> Value {
    let value = source.value.clone().sensitive_if(variable.sensitive);
    let is_secret = value.has_sensitive();
    let why = match variable.constraint.apply(&value) {
        Ok(value) if value.is_null() && !variable.nullable => {
            "it is null, and the variable says `nullable = false`".into()
        }
        Ok(value) => return value.sensitive_if(variable.sensitive),
        Err(_) if is_secret => format!("it must be of type {}", variable.constraint.ty()),
        Err(why) => why,
    };
    let origin = &source.origin;
    let problem = Diagnostic::error(format!("invalid value for `var.{name}` {origin}: {why}"));
    problems.push(match &source.span {
        // A span would print the line, and with it the secret.
        Some(span) if is_secret => problem.with_detail(format!("The value is at {span}.")),
        Some(span) => problem.at(span, ""),
        None => variable.locate(problem, &variable.span, "declared here"),
    });
    unknown(variable)
}

pub fn missing(name: &str, variable: &Variable) -> Diagnostic {
    let plain = name.replace('-', "_");
    Diagnostic::error(format!("`var.{name}` has no value"))
        .at(&variable.span, "it has no default")
        .with_detail(variable.description.clone().unwrap_or_default())
        .with_help(match variable.sensitive {
            true => format!("set STACK_VAR_{plain}, or pass `--var-file FILE`"),
            false => {
                format!("pass `--var {name}=VALUE` or `--var-file FILE`, or set STACK_VAR_{plain}")
            }
        })
}

fn validate(context: &Context, problems: &mut Diagnostics) {
    let stack = context.stack();
    let read = stack.variables.values().flat_map(|it| &it.references);
    let mut locals = BTreeMap::new();
    for block in order::dependencies_first(stack, read.map(|reference| &reference.target)) {
        if let BlockAddress::Local(_) = block.address {
            // A local's own mistakes are reported later, when the stack is checked.
            let value =
                Reader::new(context, &locals, Mode::Check).run(|reader| block_value(reader, block));
            locals.insert(block.address.clone(), value.unwrap_or(Value::unknown()));
        }
    }
    for (name, variable) in &stack.variables {
        for validation in &variable.validations {
            Reader::new(context, &locals, Mode::Check).run_into(problems, |reader| {
                if reader.truth(validation, &validation::CONDITION)? {
                    return None;
                }
                let message = validation.expr(&validation::ERROR_MESSAGE);
                let message = message.and_then(|message| reader.evaluate(message));
                let why = match &message {
                    Some(message) if message.has_sensitive() => {
                        "its `error_message` is sensitive, so it is not shown"
                    }
                    Some(message) if let Some(text) = message.as_str() => text.trim(),
                    _ => "it fails its validation",
                };
                let problem = Diagnostic::error(format!("invalid value for `var.{name}`: {why}"));
                let span = validation.expr(&validation::CONDITION)?.span();
                reader.report(variable.locate(problem, &span, "this condition is false"));
                Some(())
            });
        }
    }
}
