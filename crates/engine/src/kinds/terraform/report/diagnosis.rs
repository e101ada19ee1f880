//! Adds what to do next to the engine's errors.

use std::collections::BTreeSet;

use stack_hcl_parse::syntax::{Diagnostic, Diagnostics};
use stack_hcl_parse::terraform::{InstanceAddress, NodeId};

use crate::failure::Failure;
use crate::kinds::terraform::Request;
use crate::kinds::terraform::cli::workdir::Site;
use crate::kinds::terraform::formats::problem::Problem;
use crate::kinds::terraform::formats::state::State;
use crate::kinds::terraform::operations::planner::{Cause, Hold};
use crate::kinds::terraform::rounds::Gate;
use crate::system::shell::shell_word;

/// Each instance of a resource repeats its error. The log has them all.
const MOST_SHOWN: usize = 10;

const NO_CURE: &str =
    "nothing that is still to be applied would change that, so no order of rounds can help";

/// `pending` is what the plan would have created or changed.
pub(crate) fn failure(
    request: &Request,
    site: &Site,
    state: &State,
    gates: &[Gate],
    problems: &[Problem],
    pending: &[InstanceAddress],
) -> Failure {
    let mut seen = BTreeSet::new();
    let distinct = problems
        .iter()
        .filter(|problem| seen.insert((&problem.summary, problem.for_log())));
    let explain = |problem: &Problem| {
        let diagnostic = problem.to_diagnostic(request, site);
        let provider = provider_of(site, problem).filter(|_| problem.got_no_answer());
        let help = provider.and_then(|provider| {
            match gates.iter().find(|gate| gate.subject == provider) {
                Some(gate) => replace_the_server(request, site, state, gate),
                None => add_a_gate(request, site, provider, pending),
            }
        });
        match help.or_else(|| stand_in_rejected(site, problem)) {
            Some(help) => diagnostic.with_help(help),
            None => diagnostic,
        }
    };
    let diagnostics: Diagnostics = distinct.take(MOST_SHOWN).map(explain).collect();
    if problems.iter().all(Problem::got_no_answer) {
        Failure::unreachable(diagnostics)
    } else {
        diagnostics.into()
    }
}

fn provider_of(site: &Site, problem: &Problem) -> Option<NodeId> {
    let id = *problem.nodes(site).first()?;
    let node = site.tree.node(id);
    node.provider_type()
        .map(|_| id)
        .or_else(|| node.providers().next())
}

fn replace_the_server(
    request: &Request,
    site: &Site,
    state: &State,
    gate: &Gate,
) -> Option<String> {
    let feeds = |address: &InstanceAddress| {
        site.tree
            .resource(address)
            .is_some_and(|node| gate.direct.contains(&node))
    };
    let flags: Vec<String> = (state.managed().filter(|object| feeds(&object.address)))
        .map(|object| {
            format!(
                "--replace {}",
                shell_word(&format!("{}:{}", request.common.address, object.address))
            )
        })
        .collect();
    (!flags.is_empty()).then(|| {
        format!(
            "if the server is gone and the state does not know, build it again: `stack apply {}`",
            flags.join(" ")
        )
    })
}

fn add_a_gate(
    request: &Request,
    site: &Site,
    provider: NodeId,
    pending: &[InstanceAddress],
) -> Option<String> {
    let behind = site.tree.downstream([provider]);
    let after: BTreeSet<String> = (pending.iter())
        .filter(|address| {
            site.tree
                .resource(address)
                .is_some_and(|node| !behind.contains(&node))
        })
        .map(|address| format!("{:?}", address.keyless().to_string()))
        .collect();
    let after =
        Some(after.into_iter().collect::<Vec<_>>().join(", ")).filter(|list| !list.is_empty())?;
    let gate = format!(
        "gate {:?} {{ after = [{after}] }}",
        site.tree.label(provider)
    );
    let block = if request.implicit {
        format!(
            "write a stack.hcl beside it:\nterraform \"main\" {{\n  source = \".\"\n  {gate}\n}}"
        )
    } else {
        format!("add this to {}:\n{gate}", request.common.address.block())
    };
    Some(format!(
        "if this module starts that server, nothing in it tells the provider to wait; {block}"
    ))
}

fn stand_in_rejected(site: &Site, problem: &Problem) -> Option<String> {
    let rejected =
        problem.says("Invalid value for variable") || problem.says("precondition failed");
    let names: Vec<String> = site
        .inputs
        .unknown()
        .map(|(name, _)| format!("var.{name}"))
        .collect();
    (rejected && !names.is_empty()).then(|| {
        format!(
            "{} is not known at this point, and the module checks it all the same: give the variable a default that passes",
            names.join(" or ")
        )
    })
}

/// Applying more would not help: says which expression never becomes known.
pub(crate) fn no_progress(request: &Request, site: &Site, holds: &[Hold]) -> Failure {
    let explain = |hold: &Hold| {
        let Cause::Changes(changes, problem) = &hold.cause else {
            return None;
        };
        let names: Vec<String> = changes.iter().map(ToString::to_string).collect();
        let help = match names.as_slice() {
            [] => NO_CURE.to_owned(),
            _ => format!(
                "{} changes on every plan, so no order of rounds can help",
                names.join(" and ")
            ),
        };
        let diagnostic = match problem {
            Some(problem) => problem.to_diagnostic(request, site),
            None if names.is_empty() => return None,
            None => {
                let place = hold
                    .reason
                    .location
                    .as_ref()
                    .map(|at| format!(" ({}:{})", at.file, at.line))
                    .unwrap_or_default();
                Diagnostic::error(format!(
                    "this never becomes known: {}{place}",
                    hold.reason.message
                ))
            }
        };
        Some(diagnostic.with_help(help))
    };
    let mut diagnostics: Diagnostics = holds.iter().filter_map(explain).collect();
    if diagnostics.is_empty() {
        let reasons: Vec<&str> = holds
            .iter()
            .map(|hold| hold.reason.message.as_str())
            .collect();
        let error = Diagnostic::error("no part of the module that is left can be planned")
            .at(&request.common.span, "");
        diagnostics.push(error.with_detail(reasons.join("\n")));
    }
    diagnostics.into()
}

pub(crate) fn never_known(request: &Request, site: &Site, problem: &Problem) -> Diagnostic {
    problem.to_diagnostic(request, site).with_help(NO_CURE)
}
