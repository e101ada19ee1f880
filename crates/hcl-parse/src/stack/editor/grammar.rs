//! What the schema says of a place in an outline.

use super::field::{Field, Role};
use super::outline::node::{Form, Node};
use crate::stack::address::{DataKind, StageKind};
use crate::stack::decode::references::Position;
use crate::stack::decode::top_level;
use crate::stack::kinds;
use crate::stack::schema::block::Schema;
use crate::stack::schema::rule::{Fallback, Needed, Rule};
use crate::stack::schema::stage::{FOR_EACH, removed};

/// The kind of a stage's block, or of the stages that a `defaults` or `removed` block is about.
pub(super) fn stage_kind(block: &Node) -> Option<StageKind> {
    StageKind::from_keyword(match block.name.text.as_str() {
        "defaults" | "removed" => block.label(0)?,
        keyword => keyword,
    })
}

/// The schema of the blocks with this keyword, and for `data` this kind.
pub(super) fn top_schema(keyword: &str, label: Option<&str>) -> Option<&'static Schema> {
    let mut all = top_level::schemas().into_iter();
    all.find(|it| {
        it.keyword == keyword && (keyword != "data" || it.labels.first() == label.as_ref())
    })
}

/// The schema of the innermost block of `path`, and the rest of the path.
pub(super) fn schema_at<'a, 'b>(path: &'a [&'b Node]) -> Option<(&'static Schema, &'a [&'b Node])> {
    let (top, mut rest) = path.split_first()?;
    let of_kind = stage_kind(top).map(|kind| kinds::of(kind).schema);
    let mut schema = of_kind.or_else(|| top_schema(&top.name.text, top.label(0)))?;
    while let Some((node, inner)) = rest.split_first().filter(|it| it.0.form == Form::Block) {
        (schema, rest) = (schema.nested(&node.name.text)?, inner);
    }
    Some((schema, rest))
}

/// The rule of the argument that `path` leads into.
pub(super) fn rule_at(path: &[&Node]) -> Option<&'static Rule> {
    let (schema, rest) = schema_at(path)?;
    schema.rule(&rest.first()?.name.text)
}

/// The arguments and blocks that the last block of `path` takes.
pub(super) fn contents(path: &[&Node]) -> Vec<Field> {
    if path.is_empty() {
        let mut all = top_level::schemas();
        all.dedup_by_key(|it| it.keyword);
        return all.into_iter().map(block).collect();
    }
    let Some((schema, [])) = schema_at(path) else {
        return Vec::new();
    };
    let is_removed = matches!(path, [only] if only.is(removed::SCHEMA.keyword));
    let own = removed::SCHEMA.rules().filter(|_| is_removed);
    let of_kind =
        (schema.rules()).filter(|it| !is_removed || removed::SCHEMA.rule(it.name).is_none());
    let blocks = schema.blocks.iter().copied().map(block);
    own.chain(of_kind).map(argument).chain(blocks).collect()
}

/// What the first label of a block with this keyword can be.
pub(super) fn kinds_of(keyword: &str) -> Vec<Field> {
    let field =
        |name, schema: &Schema| Field::new(name, Role::Block).described(&text(schema.description));
    match keyword {
        "data" => (DataKind::ALL.iter().map(|it| it.as_str()))
            .filter_map(|name| Some(field(name, top_schema(keyword, Some(name))?)))
            .collect(),
        "defaults" | "removed" => (StageKind::ALL.iter())
            .map(|kind| field(kind.as_str(), kinds::of(*kind).schema))
            .collect(),
        _ => Vec::new(),
    }
}

pub(super) fn block(schema: &Schema) -> Field {
    Field::new(schema.keyword, Role::Block).described(&text(schema.description))
}

pub(super) fn argument(rule: &Rule) -> Field {
    let mut description = text(rule.description);
    if let Fallback::Described(words) = rule.default {
        description += &format!("\n\nDefault: {}", text(words));
    }
    Field {
        type_name: Some(rule.type_in_words().replace('`', "")),
        default: rule.default.value(),
        is_required: rule.required,
        is_secret: rule.secret,
        ..Field::new(rule.name, Role::Argument).described(&description)
    }
}

/// A description without its links, which lead to other pages of the manual.
fn text(mut description: &str) -> String {
    let mut plain = String::new();
    while let Some((before, after)) = description.split_once("](")
        && let Some((lead, words)) = before.rsplit_once('[')
        && let Some((_, rest)) = after.split_once(')')
    {
        plain.extend([lead, words]);
        description = rest;
    }
    plain + description
}

/// What decides which references an expression at `path` can have.
pub(super) fn position_at(path: &[&Node]) -> Position {
    let Some(top) = path.first() else {
        return Position::OutsideStage;
    };
    let is_in = |keyword| path.get(1).is_some_and(|it| it.is(keyword));
    match (top.name.text.as_str(), rule_at(path).map(|it| it.needed)) {
        ("moved", _) => Position::OutsideStage,
        ("variable", _) if is_in("validation") => Position::Validation,
        ("variable" | "environment", _) | (_, Some(Needed::AtLoad)) => Position::BeforeVariables,
        (_, Some(Needed::ForInstances)) => Position::Instances,
        ("backend" | "provider" | "defaults", _) => Position::StackBackend,
        _ if stage_kind(top).is_some() => Position::Stage {
            keyed: top.child(FOR_EACH.name).is_some(),
        },
        _ => Position::OutsideStage,
    }
}
