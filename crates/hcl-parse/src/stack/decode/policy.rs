//! The arguments of a `policy` block.

use super::constants::Constants;
use crate::stack::configure::{literal, shape};
use crate::stack::model::body::Body;
use crate::stack::model::policy::Policy;
use crate::stack::schema::policy::{ADVISORY, COMMAND, STAGES, TIMEOUT};

/// `None` after a mistake, which has been reported.
pub(super) fn decode(body: &Body, constants: &mut Constants<'_>) -> Option<Policy> {
    let command = constants.texts(body, &COMMAND);
    let stages = constants.texts(body, &STAGES);
    if let Some(expr) = body.expr(&STAGES).filter(|_| stages.is_empty())
        && !constants.problems.has_errors()
    {
        let problem = shape::invalid(STAGES.name, "it names no stage", &expr.span());
        let help = "leave it out to check all stages but tasks";
        constants.problems.push(problem.with_help(help));
    }
    let is_advisory = constants.flag(body, &ADVISORY);
    let timeout = match body.expr(&TIMEOUT) {
        Some(_) => constants.parsed(body, &TIMEOUT, literal::timeout)?.0,
        None => literal::timeout(TIMEOUT.default.value()?.as_str()?).ok()?,
    };
    Some(Policy {
        name: body.name().to_owned(),
        span: body.header.clone(),
        command: command.into_iter().map(|(word, _)| word).collect(),
        stages,
        is_advisory: is_advisory?,
        timeout,
    })
}
