//! Merges the problems that several instances or environments have in common.

use std::collections::{HashMap, HashSet};

use crate::syntax::{Diagnostic, Diagnostics};

/// Merges what was found in each environment. If only some environments have a problem, it gets a
/// note that names them.
pub fn across_environments(found: Vec<(String, Diagnostics)>) -> Diagnostics {
    let all = found.len();
    let mut merged: Vec<(Diagnostic, Vec<String>)> = Vec::new();
    let mut positions = HashMap::new();
    for (environment, problems) in found {
        for problem in distinct(problems) {
            let position = *positions.entry(identity(&problem)).or_insert(merged.len());
            match merged.get_mut(position) {
                Some((_, environments)) => environments.push(environment.clone()),
                None => merged.push((problem, vec![environment.clone()])),
            }
        }
    }
    let noted = merged
        .into_iter()
        .map(|(problem, names)| match names.len() == all {
            true => problem,
            false => with_note(problem, &format!("In environment {}.", names.join(", "))),
        });
    noted.collect()
}

fn identity(problem: &Diagnostic) -> impl std::hash::Hash + Eq + use<> {
    (
        problem.message().to_owned(),
        problem.is_error(),
        problem.labels().first().map(|(span, _)| span.start_key()),
    )
}

/// Keeps one copy of a problem that several instances have.
pub fn distinct(problems: Diagnostics) -> Diagnostics {
    let mut seen = HashSet::new();
    problems
        .into_iter()
        .filter(|problem| seen.insert(identity(problem)))
        .collect()
}

/// Makes a warning of each error that is not found again `without_defaults`.
#[doc(hidden)]
pub fn softened(found: Diagnostics, without_defaults: &Diagnostics) -> Diagnostics {
    const NOTE: &str = "That is so while a variable of the stack is left to its default.";
    // A message may quote the values, so only the places are compared.
    let place = |it: &Diagnostic| it.labels().first().map(|(span, _)| span.start_key());
    let errors = without_defaults.iter().filter(|it| it.is_error());
    let sure: HashSet<_> = errors.map(place).collect();
    let judge = |it: Diagnostic| match it.is_error() && !sure.contains(&place(&it)) {
        true => with_note(it.into_warning(), NOTE),
        false => it,
    };
    found.into_iter().map(judge).collect()
}

pub fn with_note(problem: Diagnostic, note: &str) -> Diagnostic {
    let detail = problem
        .detail()
        .map_or(note.to_owned(), |detail| format!("{detail}\n{note}"));
    problem.with_detail(detail)
}
