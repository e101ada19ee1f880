//! Adds defaults to a stage's body. What the source shows to have no effect is taken out of them, so
//! that it makes no edge in the graph.

use crate::stack::model::dynamic;
use hcl::edit::expr::Expression;

use super::reach::Reach;
use crate::stack::address::BlockAddress;
use crate::stack::model::body::{Argument, Body, literal_key};
use crate::stack::schema::purpose::Purpose;
use crate::stack::schema::rule::Shape;
use crate::syntax::Expr;

pub(super) struct Merge<'a> {
    pub stage: &'a BlockAddress,
    pub reach: &'a Reach<'a>,
}

impl Merge<'_> {
    pub fn body(&self, own: &mut Body, defaults: &Body) {
        own.misspelt.extend(defaults.misspelt.iter().cloned());
        for default in &defaults.arguments {
            self.argument(own, default);
        }
        let mut added = Vec::new();
        for default in &defaults.blocks {
            // Blocks that nothing tells apart are a list, and a list is replaced whole.
            let is_single = |body: &Body| {
                let alike =
                    Vec::from_iter(body.blocks.iter().filter(|it| it.is_same_block(default)));
                matches!(alike[..], [only] if only.named(dynamic::COPIES).is_none())
            };
            let is_list = default.schema.repeats
                && default.labels.is_empty()
                && !(default.schema.open && is_single(own) && is_single(defaults));
            // Without a part of its provider or backend, a stage would quietly reach another server.
            let is_kept_whole = default.schema.open && !own.schema.open;
            let is_argument = own.named(&default.keyword).is_some();
            match own.blocks.iter_mut().find(|it| it.is_same_block(default)) {
                Some(block) if !is_list && block.labels == default.labels => {
                    self.body(block, default);
                }
                None if is_kept_whole => added.push(default.clone()),
                None if !is_argument => added.extend(self.block(default)),
                _ => {}
            }
        }
        own.blocks.extend(added);
    }

    fn argument(&self, own: &mut Body, default: &Argument) {
        let excludes = |one: &Argument, other: &Argument| one.rule.excludes.contains(&&*other.name);
        let rules_it_out = |it: &Argument| excludes(it, default) || excludes(default, it);
        if own.arguments.iter().any(rules_it_out)
            || own.blocks.iter().any(|it| it.keyword == default.name)
        {
            return;
        }
        let Some(mut default) = self.without_own_results(default) else {
            return;
        };
        match own.arguments.iter_mut().find(|it| it.name == default.name) {
            None => own.arguments.push(default),
            Some(own) if own.rule.merges() => {
                let mut node = default.expr.node().clone();
                let has_layers =
                    own.rule.layered && (node.is_array() || own.expr.node().is_array());
                if has_layers || drop_overridden(&mut node, own.expr.node()) {
                    default.expr = Expr::new(default.expr.file(), node);
                    own.default = Some(default.expr);
                }
            }
            Some(_) => {}
        }
    }

    /// A block that the stage has none of. Without one of its arguments it would mean something else.
    fn block(&self, default: &Body) -> Option<Body> {
        let arguments = default.arguments.iter();
        let arguments = arguments.map(|it| self.without_own_results(it));
        Some(Body {
            arguments: arguments.collect::<Option<_>>()?,
            blocks: (default.blocks.iter().filter_map(|it| self.block(it))).collect(),
            ..default.clone()
        })
    }

    /// The default, less what reads the stage itself. `None` if that is all of it.
    fn without_own_results(&self, default: &Argument) -> Option<Argument> {
        let (file, rule) = (default.expr.file(), default.rule);
        let reads_itself = |node: &Expression| {
            (self.reach).any(&Expr::new(file, node.clone()), |it| it == self.stage)
        };
        let mut node = default.expr.node().clone();
        if !reads_itself(&node) {
            return Some(default.clone());
        }
        match &mut node {
            Expression::Array(items) if rule.shape == Shape::Dependencies => {
                for position in (0..items.len()).rev() {
                    if items.get(position).is_some_and(reads_itself) {
                        items.remove(position);
                    }
                }
            }
            Expression::Array(layers) if rule.layered => {
                (layers.iter_mut()).for_each(|layer| drop_entries(layer, &reads_itself));
            }
            Expression::Object(_) => drop_entries(&mut node, &reads_itself),
            // Without it the stage would lose other entries too, or quietly reach another server.
            // So it stays, and the cycle is reported.
            _ if matches!(rule.shape, Shape::Object | Shape::Env)
                || rule.layered
                || (rule.purpose == Purpose::Server && rule.shape != Shape::Cluster) => {}
            _ => return None,
        }
        Some(Argument {
            expr: Expr::new(file, node),
            ..default.clone()
        })
    }
}

/// Takes the innermost entries that are `unwanted` out of an object that is written out.
fn drop_entries(node: &mut Expression, is_unwanted: &dyn Fn(&Expression) -> bool) {
    retain_entries(node, |_, value| {
        drop_entries(value, is_unwanted);
        !is_unwanted(value)
    });
}

/// Takes out of `default` what `own` is sure to replace. Returns false if that is all of it.
fn drop_overridden(default: &mut Expression, own: &Expression) -> bool {
    if !may_be_object(default) || !may_be_object(own) {
        return false;
    }
    retain_entries(default, |name, value| {
        let own = name.and_then(|name| entry(own, name));
        own.is_none_or(|own| drop_overridden(value, own))
    });
    true
}

fn may_be_object(node: &Expression) -> bool {
    match node {
        // "${x}" is x itself.
        Expression::StringTemplate(template) => template.len() == 1,
        Expression::Null(_)
        | Expression::Bool(_)
        | Expression::Number(_)
        | Expression::String(_)
        | Expression::Array(_)
        | Expression::HeredocTemplate(_)
        | Expression::UnaryOp(_)
        | Expression::BinaryOp(_) => false,
        _ => true,
    }
}

/// The value of `name`, in an object that is written out.
pub(super) fn entry<'a>(node: &'a Expression, name: &str) -> Option<&'a Expression> {
    let mut entries = node.as_object()?.iter();
    let (_, value) = entries.find(|(key, _)| literal_key(key) == Some(name))?;
    Some(value.expr())
}

/// `keep` gets each entry's name, if that is written out. What stays keeps its place in the file.
pub(super) fn retain_entries(
    node: &mut Expression,
    mut keep: impl FnMut(Option<&str>, &mut Expression) -> bool,
) {
    let Expression::Object(object) = node else {
        return;
    };
    let mut dropped = Vec::new();
    for (key, value) in object.iter_mut() {
        if !keep(literal_key(key.get()), value.expr_mut()) {
            dropped.push(key.get().clone());
        }
    }
    for key in dropped {
        object.remove(&key);
    }
}
