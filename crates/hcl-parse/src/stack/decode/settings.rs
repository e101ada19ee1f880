//! The settings in the `stack` block.

use super::constants::Constants;
use crate::stack::configure::literal;
use crate::stack::model::body::Body;
use crate::stack::model::stack::Stack;
use crate::stack::schema::values::{environment, settings};
use crate::syntax::{Diagnostic, Diagnostics};

const LEDGER_SCHEMES: [&str; 4] = ["s3", "gs", "az", "file"];

/// `body` is the `stack` block of the first file, if that has one.
pub fn apply(body: Option<&Body>, stack: &mut Stack, problems: &mut Diagnostics) {
    if let Some(body) = body {
        // `ledger` can read the name, so the name is set first.
        let name = Constants { stack, problems }.parsed(body, &settings::NAME, stack_name);
        if let Some((name, _)) = name {
            (stack.name, stack.is_named) = (name, true);
        }
        let engine = Constants { stack, problems }.parsed(body, &settings::ENGINE, literal::engine);
        stack.engine = engine.map(|(engine, _)| engine);
        stack.ledger = Constants { stack, problems }.parsed(body, &settings::LEDGER, ledger_url);
    }
    let mut environments = std::mem::take(&mut stack.environments);
    for it in &mut environments {
        it.ledger =
            Constants { stack, problems }.parsed(&it.body, &environment::LEDGER, ledger_url);
    }
    stack.environments = environments;
    let argument = |rule| body?.argument(rule);
    let of_environments = stack.environments.iter();
    let mut of_environments =
        of_environments.filter_map(|it| it.body.argument(&environment::LEDGER));
    let ledger = argument(&settings::LEDGER).or(of_environments.next());
    let ledger = ledger.map(|it| ("ledger", &it.name_span));
    let backend = stack.backend.as_ref().map(|it| ("backend", &it.header));
    if let (None, Some((what, span))) = (argument(&settings::NAME), ledger.or(backend)) {
        let label = "shared between checkouts, whose folders may be named differently";
        let name = &stack.name;
        let help = format!("set it in the `stack` block: stack {{ name = {name:?} }}");
        let problem = Diagnostic::error(format!("a stack with a `{what}` needs a `name`"));
        problems.push(problem.at(span, label).with_help(help));
    }
}

fn stack_name(name: &str) -> Result<String, String> {
    if name.starts_with('.') || name.contains(|c: char| c.is_control() || "/\\".contains(c)) {
        return Err("it names a folder, so it cannot start with a dot or hold a slash or a control character".into());
    }
    Ok(name.to_owned())
}

fn ledger_url(url: &str) -> Result<String, String> {
    match url.split_once("://") {
        Some((scheme, rest)) if LEDGER_SCHEMES.contains(&scheme) && !rest.is_empty() => {
            Ok(url.to_owned())
        }
        _ => Err("it must be a URL that starts with s3://, gs://, az:// or file://".into()),
    }
}
