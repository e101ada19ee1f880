//! The names by which a module refers to its declarations and its providers.

use hcl::edit::expr::{Expression, FuncCall, ObjectKey};
use hcl::edit::visit::{self, Visit};

use super::body::{Attribute, Body, attribute_name, word};
use crate::syntax::Span;
use crate::terraform::address::Mode;

/// What identifies a declaration within its module.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Name {
    Resource(Mode, String, String),
    Variable(String),
    Local(String),
    Output(String),
    Module(String),
    Provider(ProviderName),
    Check(String),
    Action(String, String),
    /// `import` blocks have no name, so they are numbered.
    Import(usize),
}

/// A provider configuration as a module names it: `vault` or `vault.boot`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ProviderName {
    pub name: String,
    pub alias: Option<String>,
}

impl ProviderName {
    pub fn new(name: &str, alias: Option<&str>) -> Self {
        Self {
            name: name.to_owned(),
            alias: alias.map(str::to_owned),
        }
    }

    /// Reads `vault`, `vault.boot`, `vault.by[each.key]` or the same in quotes.
    pub fn from_expression(expression: &Expression) -> Option<Self> {
        if let Expression::Traversal(traversal) = expression {
            let alias = traversal
                .operators
                .first()
                .and_then(|it| attribute_name(it));
            return Some(Self::new(word(&traversal.expr)?, alias));
        }
        let text = word(expression)?;
        Some(match text.split_once('.') {
            Some((name, alias)) => Self::new(name, Some(alias)),
            None => Self::new(text, None),
        })
    }

    /// The entries of a module call's `providers`: the child's name, then the caller's.
    pub fn passed_by(providers: &Attribute) -> Vec<(Self, Self)> {
        let map = providers.expr.node().as_object().into_iter();
        let entries = map.flat_map(|map| map.iter()).filter_map(|(key, value)| {
            let inner = match key {
                ObjectKey::Ident(name) => Self::new(name.as_str(), None),
                ObjectKey::Expression(key) => Self::from_expression(key)?,
            };
            Some((inner, Self::from_expression(value.expr())?))
        });
        entries.collect()
    }

    /// The providers whose functions `body` calls, as in `provider::vault::f()`.
    pub fn called_by(body: &Body) -> Vec<(Self, Span)> {
        struct Calls<'a>(&'a Span, Vec<(ProviderName, Span)>);
        impl Visit for Calls<'_> {
            fn visit_func_call(&mut self, call: &FuncCall) {
                if let [first, name, rest @ ..] = call.name.namespace.as_slice()
                    && first.as_str() == "provider"
                {
                    let name = ProviderName::new(name.as_str(), rest.first().map(|it| it.as_str()));
                    self.1.push((name, self.0.clone()));
                }
                visit::visit_func_call(self, call);
            }
        }
        let calls_in = |attribute: &Attribute| {
            let mut calls = Calls(&attribute.value_span, Vec::new());
            calls.visit_expr(attribute.expr.node());
            calls.1
        };
        Vec::from_iter(body.all_attributes().into_iter().flat_map(calls_in))
    }
}
