//! The engine's warnings, without those that only `stack`'s own flags and copies cause.

use stack_hcl_parse::syntax::Diagnostic;

use crate::kinds::terraform::formats::problem::Problem;
use crate::kinds::terraform::instance::module::Module;
use crate::plan::{Location, StagePlan, Warning};

/// `is_targeted` says that `stack` gave the plan targets.
pub(crate) fn add(module: &Module, problems: &[Problem], is_targeted: bool, plan: &mut StagePlan) {
    for problem in of_the_module(module, problems, is_targeted) {
        let span = module.span_of(problem);
        let warning = Warning {
            detail: problem.detail.trim().to_owned(),
            address: problem.address.clone(),
            location: span.as_ref().map(Location::from),
            ..Warning::new(&problem.summary)
        };
        if plan.warnings.iter().all(|it| it.message != warning.message) {
            let position = span.map(|span| format!(" ({span})")).unwrap_or_default();
            (plan.notes).push(format!("warning: {}{position}", problem.summary));
        }
        // The engine repeats a warning for each time that it walks the module.
        if !plan.warnings.contains(&warning) {
            plan.warnings.push(warning);
        }
    }
}

/// The warnings of an apply that its plan did not have, such as a check that fails only now.
pub(crate) fn of_apply(module: &Module, now: &[Problem], planned: &[Problem]) -> Vec<Diagnostic> {
    let is_new = |problem: &&Problem| {
        let is_same = |it: &Problem| it.summary == problem.summary && it.detail == problem.detail;
        !planned.iter().any(is_same)
    };
    let notice = |problem: &Problem| {
        let notice =
            Diagnostic::warning(problem.summary.clone()).with_detail(problem.detail.trim());
        match module.span_of(problem) {
            Some(span) => notice.at(&span, problem.address.clone().unwrap_or_default()),
            None => notice,
        }
    };
    let own = of_the_module(module, now, true).into_iter();
    own.filter(is_new).map(notice).collect()
}

fn of_the_module<'a>(module: &Module, all: &'a [Problem], is_targeted: bool) -> Vec<&'a Problem> {
    // A scratch copy turns the variables that are not known yet into locals.
    let names_a_variable = |problem: &Problem| {
        let mut declared = module.tree.root_variables().iter();
        declared.any(|it| problem.says(&format!("variable named \"{}\"", it.name)))
    };
    let is_undeclared = |problem: &Problem| problem.summary == "Value for undeclared variable";
    let has_undeclared = all
        .iter()
        .any(|it| is_undeclared(it) && !names_a_variable(it));
    let is_ours = |problem: &Problem| match problem.summary.as_str() {
        "Resource targeting is in effect" | "Applied changes may be incomplete" => is_targeted,
        "Value for undeclared variable" => names_a_variable(problem),
        "Values for undeclared variables" => !has_undeclared,
        // These are about `-replace`, and about the var files that an apply is given again.
        summary => {
            summary.starts_with("Incompletely-matched") || summary.starts_with("Ignoring variable")
        }
    };
    all.iter().filter(|problem| !is_ours(problem)).collect()
}
