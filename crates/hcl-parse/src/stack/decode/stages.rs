//! What is read and checked of a stage once it has its defaults.

use super::constants::Constants;
use crate::stack::address::{BlockAddress, StageKind};
use crate::stack::config::GateDeclaration;
use crate::stack::kinds;
use crate::stack::kinds::terraform::local_module::{self, Module};
use crate::stack::kinds::terraform::schema::gate;
use crate::stack::model::stack::{Block, Stack};
use crate::stack::schema::stage::LABELS;
use crate::syntax::{Diagnostic, Diagnostics};

const AS_IT_WAS: &str = "a module is needed to destroy what it built: give this block the `source`, `inputs` and \
                         other arguments that the stage had; `destroy = false` needs none, and leaves it running";

pub(super) fn complete(stack: &mut Stack, problems: &mut Diagnostics) {
    let mut blocks = std::mem::take(&mut stack.blocks);
    for block in &mut blocks {
        let is_whole = match block.address {
            BlockAddress::Stage(..) => true,
            BlockAddress::Removed(kind, _) => {
                block.removal_destroys == Some(true) && kinds::of(kind).needs_arguments_to_destroy
            }
            _ => continue,
        };
        if is_whole {
            let mut missing = Diagnostics::new();
            block.body.check_required(&mut missing);
            problems.extend(missing.into_iter().map(|problem| {
                let header = block.body.header.start_key();
                match problem.labels() {
                    [(span, _)]
                        if block.removal_destroys.is_some() && span.start_key() == header =>
                    {
                        problem.with_help(AS_IT_WAS)
                    }
                    _ => problem,
                }
            }));
        } else {
            block.body.check_needs(problems);
            block.body.check_nested_required(problems);
        }
        point_to_inputs(stack, block, problems);
        read_constants(block, &mut Constants { stack, problems });
    }
    stack.blocks = blocks;
}

/// A `module` block takes its variables as arguments. Where an unknown argument is a variable of
/// the stage's module, that explains it better than any likeness to another name.
fn point_to_inputs(stack: &Stack, block: &Block, problems: &mut Diagnostics) {
    let strays = &block.body.strays;
    if strays.is_empty() || block.body.schema.keyword != StageKind::Terraform.as_str() {
        return;
    }
    let key = local_module::written_key(stack, block);
    let Some(module) = key.and_then(|key| Module::interface(&key, stack.root())) else {
        return;
    };
    let explain = |problem: Diagnostic| {
        let start = problem.labels().first().map(|(span, _)| span.start_key());
        match (strays.iter()).find(|(_, span)| Some(span.start_key()) == start) {
            Some((name, _)) if module.variable(name).is_some() => problem.with_help(format!(
                "it is a variable of the module, so write inputs = {{ {name} = … }}"
            )),
            _ => problem,
        }
    };
    *problems = std::mem::take(problems).into_iter().map(explain).collect();
}

fn read_constants(block: &mut Block, constants: &mut Constants<'_>) {
    let labels = constants.texts(&block.body, &LABELS).into_iter();
    block.labels = labels.map(|(label, _)| label).collect();
    block.labels.sort();
    block.labels.dedup();
    for gate in block.body.nested(&gate::SCHEMA) {
        block
            .alongside
            .push(constants.texts(gate, &gate::ALONGSIDE));
        block.gates.push(GateDeclaration {
            subject: gate.name().to_owned(),
            span: gate.header.clone(),
            after: constants.texts(gate, &gate::AFTER),
        });
    }
}
