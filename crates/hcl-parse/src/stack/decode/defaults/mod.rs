//! `defaults` blocks: each is decoded with its kind's schema, and merged into the stages of that kind.

mod declared;
mod merge;
mod reach;

use std::collections::BTreeMap;

use self::declared::DeclaredInputs;
use self::merge::Merge;
use self::reach::Reach;
use crate::stack::address::{BlockAddress, StageKind};
use crate::stack::kinds::terraform::schema::PASSTHROUGH;
use crate::stack::model::body::Body;
use crate::stack::model::stack::Stack;
use crate::stack::schema::stage::FOR_EACH;
use crate::syntax::{Diagnostic, Diagnostics};

/// Takes out the arguments that only one stage can have, and marks the others as defaults.
pub(super) fn prepare(body: &mut Body, problems: &mut Diagnostics) {
    body.arguments.retain(|argument| {
        let name = argument.name.as_str();
        let is_refused = [FOR_EACH.name, PASSTHROUGH.name].contains(&name);
        problems.extend(is_refused.then(|| {
            Diagnostic::error(format!("`{name}` cannot have a default"))
                .at(&argument.name_span, "")
                .with_help("set it in each stage that needs it")
        }));
        !is_refused
    });
    mark(body);
}

fn mark(body: &mut Body) {
    for argument in &mut body.arguments {
        argument.is_default = true;
    }
    body.blocks.iter_mut().for_each(mark);
}

/// From here on, a stage's body holds its defaults as if they were written there.
pub(super) fn apply(stack: &mut Stack) {
    let (reach, declared) = (Reach::new(stack), DeclaredInputs::new(stack));
    let mut merged = BTreeMap::new();
    for (position, block) in stack.blocks.iter().enumerate() {
        let (BlockAddress::Stage(kind, _) | BlockAddress::Removed(kind, _)) = block.address else {
            continue;
        };
        if let Some(defaults) = of(stack, kind) {
            let merge = Merge {
                stage: &block.address,
                reach: &reach,
            };
            let mut body = block.body.clone();
            merge.body(&mut body, defaults);
            declared.drop_unread(&block.address, &mut body, &reach);
            merged.insert(position, body);
        }
    }
    for (position, block) in stack.blocks.iter_mut().enumerate() {
        if let Some(body) = merged.remove(&position) {
            block.body = body;
        }
    }
}

pub(super) fn of(stack: &Stack, kind: StageKind) -> Option<&Body> {
    stack.defaults.iter().find(|it| it.name() == kind.as_str())
}
