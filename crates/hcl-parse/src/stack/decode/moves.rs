//! `moved` blocks, and whether they and the `removed` blocks agree with the stages.

use std::collections::{HashMap, HashSet};

use crate::eval::{Step, Traversal};
use crate::stack::address::{BlockAddress, StageAddress, StageKind};
use crate::stack::model::body::Body;
use crate::stack::model::stack::{Moved, Stack};
use crate::stack::schema::stage::moved;
use crate::syntax::{Diagnostic, Diagnostics, Expr};

pub(super) fn decode(body: &Body, problems: &mut Diagnostics) -> Option<Moved> {
    let [from, to] =
        [moved::FROM, moved::TO].map(|rule| problems.keep(address(rule.name, body.expr(&rule)?)));
    let (from, to) = (from?, to?);
    let mistake = if from.kind != to.kind {
        format!("`{from}` cannot become a {} stage", to.kind)
    } else if from == to {
        format!("`{from}` is moved to itself")
    } else {
        return Some(Moved {
            from,
            to,
            span: body.header.clone(),
        });
    };
    problems.push(Diagnostic::error(mistake).at(&body.header, ""));
    None
}

fn address(argument: &str, expr: &Expr) -> Result<StageAddress, Diagnostic> {
    let parse = || {
        let traversal = Traversal::of(expr)?;
        let kind = StageKind::from_keyword(&traversal.root)?;
        let (name, key) = match &traversal.steps[..] {
            [Step::Attribute(name)] => (name, None),
            [Step::Attribute(name), Step::Key(key)] => (name, Some(key.clone())),
            _ => return None,
        };
        Some(StageAddress::new(kind, name, key))
    };
    parse().ok_or_else(|| {
        Diagnostic::error(format!("`{argument}` must be a stage's address"))
            .at(&expr.span(), "")
            .with_help("write it without quotes, as terraform.network or helm.app[\"api\"]")
    })
}

pub(super) fn check(stack: &Stack, problems: &mut Diagnostics) {
    let mut by_origin = HashMap::new();
    let mut by_destination = HashMap::new();
    for moved in &stack.moves {
        for (seen, address, way) in [
            (&mut by_origin, &moved.from, "from"),
            (&mut by_destination, &moved.to, "to"),
        ] {
            if let Some(first) = seen.insert(address, moved) {
                let problem =
                    Diagnostic::error(format!("two `moved` blocks lead {way} `{address}`"));
                problems.push(problem.at(&moved.span, "").at(&first.span, ""));
            }
        }
    }
    let origins: HashSet<_> = by_origin.keys().map(|address| address.block()).collect();
    for moved in &stack.moves {
        problems.extend(check_ends(stack, moved, &origins));
    }

    let mut walked = HashSet::new();
    for start in &stack.moves {
        let mut moved = start;
        while walked.insert(&moved.from)
            && let Some(next) = by_origin.get(&moved.to)
        {
            let Moved { from, span, .. } = start;
            if next.from == *from {
                let message = format!("the `moved` blocks lead from `{from}` back to itself");
                problems.push(Diagnostic::error(message).at(span, "").at(&moved.span, ""));
            }
            moved = next;
        }
    }

    for removed in &stack.blocks {
        if let BlockAddress::Removed(kind, name) = &removed.address
            && let Some(stage) = stack.block(&BlockAddress::Stage(*kind, name.clone()))
        {
            problems.push(
                Diagnostic::error(format!("`{}` is both declared and removed", stage.address))
                    .at(removed.span(), "removed here")
                    .at(stage.span(), "declared here")
                    .with_help("delete one of the two blocks"),
            );
        }
    }
}

fn check_ends(stack: &Stack, moved: &Moved, origins: &HashSet<BlockAddress>) -> Option<Diagnostic> {
    let Moved { from, to, span } = moved;
    if let Some(old) = stack.block(&from.block())
        && from.key.is_none()
        && !(old.is_keyed() && to.key.is_some())
    {
        let problem = Diagnostic::error(format!("`{from}` is moved, but still declared"))
            .at(span, "")
            .at(old.span(), "declared here");
        return Some(problem.with_help("rename or delete that block"));
    }
    let block = to.block();
    // A further `moved` block leads on from there.
    if origins.contains(&block) {
        return None;
    }
    if let Some(new) = stack.block(&block) {
        return (to.key.is_some() && !new.is_keyed()).then(|| {
            Diagnostic::error(format!(
                "`{block}` has no `for_each`, so there is no `{to}`"
            ))
            .at(span, "")
            .at(new.span(), "declared here")
        });
    }
    (!stack.is_removed(&block) && !stack.may_have_lost(block.name())).then(|| {
        let declared = stack.blocks.iter().map(|it| it.address.to_string());
        Diagnostic::error(format!(
            "`{from}` is moved to `{to}`, which is not declared"
        ))
        .at(span, "")
        .suggest(&block.to_string(), declared)
    })
}
