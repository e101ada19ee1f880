//! `for` expressions, and the loop that they share with templates.

use std::collections::BTreeMap;

use hcl::edit::expr::{Expression, ForExpr};
use hcl::edit::{Decorated, Ident};

use crate::eval::evaluator::{Evaluator, Outcome};
use crate::eval::values::quote::object_key;
use crate::eval::values::{Type, Value, View};
use crate::syntax::Diagnostic;

/// `for key, value in collection`
#[derive(Clone, Copy)]
#[doc(hidden)]
pub struct Loop<'a> {
    pub key: Option<&'a Decorated<Ident>>,
    pub value: &'a Decorated<Ident>,
    pub collection: &'a Expression,
}

/// Whether any part of a result was unknown or sensitive. The whole result inherits both.
#[derive(Default)]
pub(in crate::eval) struct Inherited {
    pub unknown: bool,
    pub sensitive: bool,
}

impl Inherited {
    pub fn absorb(&mut self, value: &Value) {
        self.unknown |= !value.is_known();
        self.sensitive |= value.is_sensitive();
    }
}

#[derive(Default)]
struct Gathered {
    inherited: Inherited,
    bytes: usize,
    items: Vec<Value>,
    groups: BTreeMap<String, Vec<Value>>,
}

impl Evaluator<'_> {
    /// Runs `body` for each element, up to the first that fails. Returns the collection.
    pub(in crate::eval) fn repeat(
        &mut self,
        head: Loop<'_>,
        body: &mut dyn FnMut(&mut Self) -> Outcome<()>,
    ) -> Outcome {
        let collection = self.evaluate(head.collection)?;
        let entries = self.entries(&collection, head.collection)?;
        let (outer_bindings, outer_sensitive) = (self.bindings.len(), self.within_sensitive);
        self.within_sensitive |= collection.is_sensitive();
        let outcome = entries.into_iter().try_for_each(|(key, value)| {
            self.bindings.truncate(outer_bindings);
            self.bindings
                .extend(head.key.map(|name| (name.as_str().to_owned(), key)));
            self.bindings.push((head.value.as_str().to_owned(), value));
            body(self)
        });
        self.bindings.truncate(outer_bindings);
        self.within_sensitive = outer_sensitive;
        outcome.map(|()| collection)
    }

    fn entries(&mut self, collection: &Value, node: &Expression) -> Outcome<Vec<(Value, Value)>> {
        let entries = match collection.entries() {
            Some(entries) => entries,
            None if !collection.is_known() && !collection.ty().is_primitive() => Vec::new(),
            None => {
                let message = format!("cannot loop over {}", collection.noun());
                let label = "a list, set, tuple, map or object is required";
                return self.fail(&message, node, label);
            }
        };
        self.spend(entries.len(), node)?;
        Ok(entries)
    }

    pub(in crate::eval) fn for_expression(
        &mut self,
        expression: &ForExpr,
        node: &Expression,
    ) -> Outcome {
        let head = Loop {
            key: expression.intro.key_var.as_ref(),
            value: &expression.intro.value_var,
            collection: &expression.intro.collection_expr,
        };
        let mut gathered = Gathered::default();
        let collection = self.repeat(head, &mut |this| {
            this.gather(expression, &mut gathered)?;
            this.admit_bytes(gathered.bytes, node)
        })?;
        gathered.inherited.absorb(&collection);
        if gathered.inherited.unknown {
            for part in expression.key_expr.iter().chain([&expression.value_expr]) {
                self.report_skipped_reads(self.span(part).text());
            }
        }
        Ok(gathered.into_value(expression))
    }

    fn gather(&mut self, expression: &ForExpr, gathered: &mut Gathered) -> Outcome<()> {
        if let Some(condition) = &expression.cond {
            let condition = self.evaluate_as(&condition.expr, &Type::Bool, "invalid condition")?;
            gathered.inherited.absorb(&condition);
            if !matches!(condition.expose(), View::Bool(true)) {
                return Ok(());
            }
        }
        let key = expression.key_expr.as_ref();
        let key = key.map(|node| Ok((self.evaluate_as(node, &Type::String, "invalid key")?, node)));
        let value = self.evaluate(&expression.value_expr);
        let (key, value) = (key.transpose()?, value?);
        gathered.bytes += value.bytes();
        let Some((key, node)) = key else {
            gathered.items.push(value);
            return Ok(());
        };
        gathered.inherited.absorb(&key);
        gathered.bytes += key.bytes();
        let View::String(name) = key.expose() else {
            gathered.items.push(value);
            return Ok(());
        };
        let group = gathered.groups.entry(name.to_owned()).or_default();
        group.push(value);
        if group.len() == 1 || expression.grouping {
            return Ok(());
        }
        let label = if self.may_quote(&key) && !gathered.inherited.sensitive {
            format!("two elements give the key `{}`", object_key(name))
        } else {
            "two elements give the same key".to_owned()
        };
        self.report(
            Diagnostic::error("duplicate key")
                .at(&self.span(node), label)
                .with_help("to group the values by key, write `...` after the value"),
        )
    }
}

impl Gathered {
    fn into_value(self, expression: &ForExpr) -> Value {
        let value = if self.inherited.unknown {
            let mut values = self.items.iter().chain(self.groups.values().flatten());
            Value::unknown().sensitive_if(values.any(Value::has_sensitive))
        } else if expression.key_expr.is_none() {
            Value::tuple(self.items)
        } else if expression.grouping {
            let groups = self.groups.into_iter();
            Value::object(groups.map(|(key, all)| (key, Value::tuple(all))).collect())
        } else {
            let only = |(key, mut group): (_, Vec<_>)| Some((key, group.pop()?));
            Value::object(self.groups.into_iter().filter_map(only).collect())
        };
        value.sensitive_if(self.inherited.sensitive)
    }
}
