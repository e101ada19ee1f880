//! The files that blocks write and read, as names that can be compared without values.

use std::collections::HashSet;
use std::path::Path;

use hcl::edit::expr::Expression;
use hcl::edit::template::Element;

use super::tree::ModuleTree;
use crate::eval::{Step, Traversal, file_paths};
use crate::syntax::{Expr, Span};
use crate::terraform::address::Mode;
use crate::terraform::node::{ModuleId, NodeId, NodeKind, Role};
use crate::terraform::source::body::Attribute;
use crate::terraform::source::name::Name;

/// The arguments by which a resource names a file that it writes.
const WRITTEN: [&str; 5] = [
    "filename",
    "output_path",
    "kubeconfig_path",
    "kube_config_path",
    "kubeconfig_file",
];

/// This is far more steps than a real path takes. It bounds the work on a long chain of locals.
const MAX_STEPS: usize = 200;

/// A path in which each part that is not constant is a placeholder. Equal expressions get equal
/// placeholders, so two paths can be compared without their values.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FileName(String);

impl FileName {
    /// Absolute. It names no real file unless all of it is constant.
    pub fn as_path(&self) -> &Path {
        Path::new(&self.0)
    }
}

impl ModuleTree {
    /// The files that a managed resource writes.
    pub fn files_written(&self, resource: NodeId) -> Vec<FileName> {
        let node = self.node(resource);
        let block = self
            .declaration(resource)
            .filter(|_| node.mode() == Some(Mode::Managed));
        let arguments = block.into_iter().flat_map(|block| &block.body.attributes);
        arguments
            .filter(|argument| WRITTEN.contains(&argument.name.as_str()))
            .filter_map(|argument| self.file_name(node.module, argument, argument.expr.node()))
            .collect()
    }

    /// The files that the block's own calls of file functions open during a plan.
    #[doc(hidden)]
    pub fn files_opened(&self, id: NodeId) -> Vec<(FileName, Span)> {
        let Some(body) = self.declaration(id).map(|block| &block.body) else {
            return Vec::new();
        };
        let nested = (body.blocks.iter())
            .filter(|block| !matches!(&*block.kind, "provisioner" | "connection"))
            .flat_map(|block| block.body.all_attributes());
        let mut found = Vec::new();
        for argument in body.attributes.iter().chain(nested) {
            let paths = file_paths(&argument.expr).into_iter();
            let names = paths.filter_map(|it| self.file_name(self.node(id).module, argument, it));
            found.extend(names.map(|name| (name, argument.value_span.clone())));
        }
        found
    }

    /// Every expression that may name a file, in the arguments of `reader`, and in the locals,
    /// variables and data sources that they come from.
    pub fn files_read(&self, reader: NodeId) -> Vec<(FileName, Span)> {
        let mut found = Vec::new();
        let (mut seen, mut pending) = (HashSet::from([reader]), vec![reader]);
        while let Some(id) = pending.pop() {
            let node = self.node(id);
            let (module, arguments) = match self.value_of(id) {
                Some((module, value)) => (module, vec![value]),
                None => (node.module, self.all_attributes(id)),
            };
            for argument in arguments {
                for part in parts(argument.expr.node()) {
                    let name = self.file_name(module, argument, part);
                    found.extend(name.map(|name| (name, argument.value_span.clone())));
                }
            }
            for edge in &node.edges {
                let source = self.node(edge.to);
                let is_value = matches!(edge.role, Role::Value | Role::Argument(_));
                let is_read = !source.is_applied() && source.kind != NodeKind::Whole;
                if is_value && is_read && seen.insert(edge.to) {
                    pending.push(edge.to);
                }
            }
        }
        found
    }

    /// The text of the expression that gives a local, an output or a variable its value.
    #[doc(hidden)]
    pub fn value_text(&self, id: NodeId) -> Option<&str> {
        Some(self.value_of(id)?.1.value_span.text())
    }

    /// The expression that gives a local, an output or a variable its value, and the module in
    /// which it is evaluated.
    pub(crate) fn value_of(&self, id: NodeId) -> Option<(ModuleId, &Attribute)> {
        let (module, block) = (self.node(id).module, self.declaration(id)?);
        match &block.name {
            Name::Local(_) | Name::Output(_) => Some((module, block.body.attribute("value")?)),
            Name::Variable(name) => {
                let passed = self
                    .module(module)
                    .call
                    .and_then(|call| Some((self.node(call).module, self.attribute(call, name)?)));
                passed.or_else(|| Some((module, block.body.attribute("default")?)))
            }
            _ => None,
        }
    }

    fn file_name(
        &self,
        module: ModuleId,
        within: &Attribute,
        part: &Expression,
    ) -> Option<FileName> {
        let text = PathBuilder {
            tree: self,
            steps: 0,
        }
        .spell(module, within, part)?;
        let path = path_clean::clean(self.module(ModuleId::ROOT).dir.join(&text));
        (!text.is_empty()).then(|| FileName(path.display().to_string()))
    }
}

/// `expression` and the expressions in it whose value may be passed on as it is.
fn parts(expression: &Expression) -> Vec<&Expression> {
    let inner: Vec<&Expression> = match expression {
        Expression::Array(items) => items.iter().collect(),
        Expression::Object(items) => items.iter().map(|(_, value)| value.expr()).collect(),
        Expression::FuncCall(call) => call.args.iter().collect(),
        Expression::Conditional(choice) => vec![&choice.true_expr, &choice.false_expr],
        Expression::Parenthesis(inner) => vec![inner.inner()],
        Expression::Traversal(traversal) if !traversal.expr.is_variable() => vec![&traversal.expr],
        _ => Vec::new(),
    };
    std::iter::once(expression)
        .chain(inner.into_iter().flat_map(parts))
        .collect()
}

struct PathBuilder<'a> {
    tree: &'a ModuleTree,
    steps: usize,
}

impl PathBuilder<'_> {
    fn spell(&mut self, module: ModuleId, within: &Attribute, part: &Expression) -> Option<String> {
        self.steps += 1;
        if self.steps > MAX_STEPS {
            return None;
        }
        match part {
            Expression::String(text) => Some(text.value().clone()),
            Expression::Parenthesis(inner) => self.spell(module, within, inner.inner()),
            Expression::StringTemplate(template) => template
                .iter()
                .map(|element| match element {
                    Element::Literal(text) => Some(text.value().clone()),
                    Element::Interpolation(value) => self.spell(module, within, &value.expr),
                    Element::Directive(_) => Some(symbol(module, within, element)),
                })
                .collect(),
            Expression::FuncCall(call) => {
                let arguments = call.args.iter().map(|it| self.spell(module, within, it));
                let arguments = arguments.collect::<Option<Vec<_>>>()?.join("\0");
                Some(match call.name.name.as_str() {
                    "abspath" | "pathexpand" | "tostring" | "sensitive" | "nonsensitive" => {
                        arguments
                    }
                    name => format!("\0{name}({})", arguments.replace('/', "\0")),
                })
            }
            Expression::Traversal(_) => {
                match Traversal::of(&Expr::new(within.expr.file(), part.clone())) {
                    Some(traversal) => self.reference(module, &traversal),
                    None => Some(symbol(module, within, part)),
                }
            }
            Expression::Null(_) | Expression::Bool(_) => None,
            _ => Some(symbol(module, within, part)),
        }
    }

    fn reference(&mut self, module: ModuleId, traversal: &Traversal) -> Option<String> {
        if traversal.root == "path" {
            let dir = self.tree.path_dir(module, traversal.name(0));
            return Some(dir.display().to_string());
        }
        let Some((id, rest)) = self.tree.resolve(module, traversal) else {
            return Some(format!("\0{traversal}\0"));
        };
        let value = match rest {
            [] => self.tree.value_of(id),
            [.., Step::Attribute(name)] if WRITTEN.contains(&name.as_str()) => {
                let node = Some(self.tree.node(id)).filter(|node| node.is_applied());
                node.map(|node| node.module)
                    .zip(self.tree.attribute(id, name))
            }
            _ => None,
        };
        let spelled =
            value.and_then(|(module, value)| self.spell(module, value, value.expr.node()));
        let spelled = spelled.filter(|text| !text.is_empty());
        Some(spelled.unwrap_or_else(|| format!("\0{id:?}{rest:?}\0")))
    }
}

/// A placeholder for an expression. The same text in the same module has the same value.
fn symbol(module: ModuleId, within: &Attribute, part: &impl hcl::edit::Span) -> String {
    let span = Span::of(within.expr.file(), part);
    let text: String = span.text().split_whitespace().collect();
    format!("\0{module:?}{}\0", text.replace('/', "\0"))
}
