//! Adds what to do next to the engine's errors.

use std::collections::BTreeSet;

use stack_hcl_parse::syntax::{Diagnostic, Diagnostics};
use stack_hcl_parse::terraform::{InstanceAddress, ModuleTree, NodeId};

use crate::failure::Failure;
use crate::kinds::terraform::formats::moves;
use crate::kinds::terraform::formats::problem::Problem;
use crate::kinds::terraform::formats::state::{Object, State};
use crate::kinds::terraform::instance::module::Module;
use crate::kinds::terraform::instance::request::Request;
use crate::kinds::terraform::rounds::Gate;
use crate::kinds::terraform::rounds::facts::Facts;
use crate::kinds::terraform::rounds::wait::{Cause, Stuck, Wait};
use crate::system::shell::shell_word;

/// Each instance of a resource repeats its error. The log has them all.
const MOST_SHOWN: usize = 10;

const NO_CURE: &str =
    "nothing that is still to be applied would change that, so no order of rounds can help";

/// `by_hand` is the command that runs the engine on this instance's state.
pub(crate) fn of_stuck(
    request: &Request,
    module: &Module,
    facts: Facts<'_>,
    by_hand: &str,
    stuck: Stuck,
) -> Failure {
    let Facts {
        tree, state, gates, ..
    } = facts;
    match stuck {
        Stuck::Mistakes { problems, pending } => {
            failure(request, module, state, gates, &problems, &pending)
        }
        Stuck::NeverKnown(problem) => module
            .diagnostic(request, &problem)
            .with_help(NO_CURE)
            .into(),
        Stuck::NoProgress(waits) => no_progress(request, module, &waits),
        Stuck::Moves(stuck) => deadlock(tree, by_hand, state, &stuck).into(),
        Stuck::EmptyRound(targets) => {
            let names: Vec<String> = targets.iter().map(ToString::to_string).collect();
            Diagnostic::error(
                "the targets of the next round match no change, so nothing was applied",
            )
            .at(&request.common.span, "")
            .with_detail(names.join("\n"))
            .into()
        }
        Stuck::Unconfigured { provider, missing } => unconfigured(tree, provider, &missing).into(),
    }
}

fn unconfigured(tree: &ModuleTree, provider: NodeId, missing: &str) -> Diagnostic {
    Diagnostic::error(format!("{} is configured from {missing}, which is not in the state", tree.label(provider)))
        .at(&tree.node(provider).span, "")
        .with_detail("without it, the provider would fall back to its default server, and destroy things there")
        .with_help("run `stack apply` first, or remove this provider's resources from the state if their server is gone")
}

/// `pending` is what the plan would have created or changed.
pub(crate) fn failure(
    request: &Request,
    module: &Module,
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
        let diagnostic = module.diagnostic(request, problem);
        let provider = provider_of(module, problem).filter(|_| problem.got_no_answer());
        let help = provider.and_then(|provider| {
            match gates.iter().find(|gate| gate.subject == provider) {
                Some(gate) => replace_the_server(request, module, state, gate),
                None => add_a_gate(request, module, provider, pending),
            }
        });
        match help.or_else(|| placeholder_rejected(module, problem)) {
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

fn provider_of(module: &Module, problem: &Problem) -> Option<NodeId> {
    let id = *module.nodes_of(problem).first()?;
    let node = module.tree.node(id);
    node.provider_type()
        .map(|_| id)
        .or_else(|| node.providers().next())
}

fn replace_the_server(
    request: &Request,
    module: &Module,
    state: &State,
    gate: &Gate,
) -> Option<String> {
    let is_dependency = |object: &&Object| {
        let block = module.tree.resource(&object.address);
        block.is_some_and(|node| gate.direct.contains(&node))
    };
    let stage = &request.common.address;
    let flags: Vec<String> = (state.managed().filter(is_dependency))
        .map(|it| {
            format!(
                "--replace {}",
                shell_word(&format!("{stage}:{}", it.address))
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
    module: &Module,
    provider: NodeId,
    pending: &[InstanceAddress],
) -> Option<String> {
    let behind = module.tree.downstream([provider]);
    let after: BTreeSet<String> = (pending.iter())
        .filter(|address| {
            module
                .tree
                .resource(address)
                .is_some_and(|node| !behind.contains(&node))
        })
        .map(|address| format!("{:?}", address.keyless().to_string()))
        .collect();
    let after =
        Some(after.into_iter().collect::<Vec<_>>().join(", ")).filter(|list| !list.is_empty())?;
    let gate = format!(
        "gate {:?} {{ after = [{after}] }}",
        module.tree.label(provider)
    );
    Some(format!(
        "if this module starts that server, nothing in it tells the provider to wait; {}",
        how_to_add(request, &gate)
    ))
}

/// Says where to write the block `gate`.
pub(super) fn how_to_add(request: &Request, gate: &str) -> String {
    if request.implicit {
        format!(
            "write a stack.hcl beside it:\nterraform \"main\" {{\n  source = \".\"\n  {gate}\n}}"
        )
    } else {
        format!("add this to {}:\n{gate}", request.common.address.block())
    }
}

fn placeholder_rejected(module: &Module, problem: &Problem) -> Option<String> {
    let rejected =
        problem.says("Invalid value for variable") || problem.says("precondition failed");
    let names: Vec<String> = module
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
fn no_progress(request: &Request, module: &Module, waits: &[Wait]) -> Failure {
    let explain = |wait: &Wait| {
        let Cause::Changes(changes, problem) = &wait.cause else {
            return None;
        };
        let names: Vec<String> = changes.iter().map(ToString::to_string).collect();
        let help = match names.as_slice() {
            [] => NO_CURE.to_owned(),
            _ => format!(
                "{} {} on every plan, so no order of rounds can help",
                names.join(" and "),
                if names.len() == 1 {
                    "changes"
                } else {
                    "change"
                }
            ),
        };
        let diagnostic = match problem {
            Some(problem) => module.diagnostic(request, problem),
            None if names.is_empty() => return None,
            None => {
                let mut message = format!("this never becomes known: {}", wait.reason.message);
                let location = wait.reason.location.iter();
                message.extend(location.map(|at| format!(" ({}:{})", at.file, at.line)));
                Diagnostic::error(message)
            }
        };
        Some(diagnostic.with_help(help))
    };
    let mut diagnostics: Diagnostics = waits.iter().filter_map(explain).collect();
    if diagnostics.is_empty() {
        let reasons: Vec<&str> = waits
            .iter()
            .map(|wait| wait.reason.message.as_str())
            .collect();
        let error = Diagnostic::error("no part of the module that is left can be planned")
            .at(&request.common.span, "");
        diagnostics.push(error.with_detail(reasons.join("\n")));
    }
    diagnostics.into()
}

/// The error for moves that can neither be left out of a round nor be part of it.
fn deadlock(
    tree: &ModuleTree,
    by_hand: &str,
    state: &State,
    stuck: &[InstanceAddress],
) -> Diagnostic {
    let mut commands = Vec::new();
    for object in state
        .managed()
        .filter(|object| stuck.iter().any(|target| target.contains(&object.address)))
    {
        let new = moves::new_address(tree, &object.address);
        if new != object.address {
            let [from, to] = [&object.address, &new].map(|it| shell_word(&it.to_string()));
            commands.push(format!("{by_hand} state mv {from} {to}"));
        }
    }
    let names: Vec<String> = stuck.iter().map(ToString::to_string).collect();
    Diagnostic::error(format!(
        "a pending move cannot wait for a later round, and cannot be planned yet: {}",
        names.join(", ")
    ))
    .with_detail(commands.join("\n"))
    .with_help("make the move in the state with the commands above, then run again")
}
