//! `moved` blocks, and whether they and the `removed` blocks agree with the stages.

use std::collections::{HashMap, HashSet};

use hcl::edit::expr::Expression;

use super::traversal::{Part, parts_of};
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
        let Expression::Traversal(traversal) = expr.node() else {
            return None;
        };
        let kind = StageKind::from_keyword(traversal.expr.as_variable()?.as_str())?;
        match &parts_of(traversal)[..] {
            [Part::Attribute(name)] => Some(StageAddress::new(kind, name, None)),
            [Part::Attribute(name), Part::Key(key)] => {
                Some(StageAddress::new(kind, name, Some(key.clone())))
            }
            _ => None,
        }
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
    problems.extend(
        stack
            .moves
            .iter()
            .filter_map(|moved| check_ends(stack, moved, &origins)),
    );

    let mut walked = HashSet::new();
    for start in &stack.moves {
        let mut moved = start;
        while walked.insert(&moved.from) {
            let Some(next) = by_origin.get(&moved.to) else {
                break;
            };
            if next.from == start.from {
                let message = format!(
                    "the `moved` blocks lead from `{}` back to itself",
                    start.from
                );
                problems.push(
                    Diagnostic::error(message)
                        .at(&start.span, "")
                        .at(&moved.span, ""),
                );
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
        let problem = Diagnostic::error(format!("`{from}` is moved, but still declared"));
        return Some(
            problem
                .at(span, "")
                .at(old.span(), "declared here")
                .with_help("rename or delete that block"),
        );
    }
    match stack.block(&to.block()) {
        Some(new) if to.key.is_some() && !new.is_keyed() && !origins.contains(&to.block()) => Some(
            Diagnostic::error(format!(
                "`{}` has no `for_each`, so there is no `{to}`",
                new.address
            ))
            .at(span, "")
            .at(new.span(), "declared here"),
        ),
        Some(_) => None,
        None => {
            let goes_on = origins.contains(&to.block());
            let is_removed = stack
                .block(&BlockAddress::Removed(to.kind, to.name.clone()))
                .is_some();
            (!goes_on && !is_removed && !stack.incomplete).then(|| {
                Diagnostic::error(format!(
                    "`{from}` is moved to `{to}`, which is not declared"
                ))
                .at(span, "")
                .suggest(
                    &to.block().to_string(),
                    stack.blocks.iter().map(|block| block.address.to_string()),
                )
            })
        }
    }
}
