//! What is read and checked of a stage once it has its defaults.

use super::constants::Constants;
use crate::stack::address::BlockAddress;
use crate::stack::config::GateDeclaration;
use crate::stack::kinds;
use crate::stack::kinds::terraform::schema::gate;
use crate::stack::model::stack::{Block, Stack};
use crate::stack::schema::stage::LABELS;
use crate::syntax::Diagnostics;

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
            block.body.check_required(problems);
        } else {
            block.body.check_needs(problems);
            block.body.check_nested_required(problems);
        }
        read_constants(block, &mut Constants { stack, problems });
    }
    stack.blocks = blocks;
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
