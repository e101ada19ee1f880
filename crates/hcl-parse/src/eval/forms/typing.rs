//! What the checks for types ask of the evaluator beyond what a run does.

use hcl::edit::expr::{Expression, FuncCall, TraversalOperator};

use crate::eval::evaluator::Evaluator;
use crate::eval::scope::Typing;
use crate::eval::values::{Type, Value};

impl Evaluator<'_> {
    /// A loop, a splat or a call gives the same kind of collection whatever it is made from.
    pub(in crate::eval) fn with_evident_type(&self, value: Value, node: &Expression) -> Value {
        if value.is_known() || self.scope.typing() == Typing::Plain || value.ty() != Type::Any {
            return value;
        }
        match evident_type(node) {
            Some(ty) => Value::unknown_of(ty).sensitive_if(value.is_sensitive()),
            None => value,
        }
    }

    /// Whether the source of another tool is being judged, where a failure of ours is not its own.
    pub(in crate::eval) fn judges_another_tool(&self) -> bool {
        self.scope.typing() != Typing::Plain && self.scope.tools_dir().is_some()
    }

    /// Whether that tool may give another result: it runs later, and has other decoders.
    pub(in crate::eval) fn may_differ(&self, function: &str) -> bool {
        const OTHERS: [&str; 9] = [
            "abspath",
            "deepmerge",
            "env",
            "issensitive",
            "pathexpand",
            "templatefile",
            "textdecodebase64",
            "textencodebase64",
            "yamldecode",
        ];
        self.judges_another_tool() && (function.starts_with("file") || OTHERS.contains(&function))
    }

    /// Whether a choice that is not made yet has to lose its type, as `result` may hold a null.
    pub(in crate::eval) fn may_choose_null(&self, result: &Value) -> bool {
        fn may_hold_null(value: &Value) -> bool {
            value.is_null()
                || value.ty() == Type::Any
                || value.parts().into_iter().any(may_hold_null)
        }
        self.scope.typing() == Typing::Sure && may_hold_null(result)
    }
}

fn evident_type(node: &Expression) -> Option<Type> {
    match node {
        Expression::Array(_) => Some(Type::list(Type::Any)),
        Expression::Object(_) => Some(Type::map(Type::Any)),
        Expression::ForExpr(it) if it.key_expr.is_some() => Some(Type::map(Type::Any)),
        Expression::ForExpr(_) => Some(Type::list(Type::Any)),
        Expression::Parenthesis(inner) => evident_type(inner.inner()),
        Expression::Conditional(it) => common([&it.true_expr, &it.false_expr].into_iter()),
        Expression::FuncCall(call) => result_type(call),
        Expression::Traversal(traversal) => {
            let mut is_list = false;
            for operator in &traversal.operators {
                match operator.value() {
                    // All that follows applies to each element.
                    TraversalOperator::FullSplat(_) => return Some(Type::list(Type::Any)),
                    TraversalOperator::AttrSplat(_) => is_list = true,
                    TraversalOperator::Index(_) => is_list = false,
                    _ => {}
                }
            }
            is_list.then(|| Type::list(Type::Any))
        }
        _ => None,
    }
}

fn result_type(call: &FuncCall) -> Option<Type> {
    if !call.name.namespace.is_empty() {
        return None;
    }
    match call.name.name.as_str() {
        "chunklist" | "coalescelist" | "concat" | "distinct" | "flatten" | "keys" | "matchkeys"
        | "regexall" | "reverse" | "slice" | "values" => Some(Type::list(Type::Any)),
        "setintersection" | "setsubtract" | "setunion" => Some(Type::set(Type::Any)),
        "deepmerge" | "merge" | "transpose" | "zipmap" => Some(Type::map(Type::Any)),
        "file" | "templatefile" | "timestamp" | "plantimestamp" | "uuid" => Some(Type::String),
        "try" | "coalesce" if !call.args.expand_final() => common(call.args.iter()),
        _ => None,
    }
}

/// The kind of collection that all of `nodes` give.
fn common<'a>(mut nodes: impl Iterator<Item = &'a Expression>) -> Option<Type> {
    let first = evident_type(nodes.next()?)?;
    let is_same = |node| evident_type(node).as_ref() == Some(&first);
    nodes.all(is_same).then_some(first)
}
