//! The names that an expression refers to, found without evaluating it.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use hcl::edit::expr::{Expression, ObjectKey, TraversalOperator};
use hcl::edit::template::{Directive, Element, Template};
use hcl::edit::{Decorated, Ident, Span as _};

use super::values::quote::quote;
use crate::syntax::{Expr, SourceFile, Span};

/// A variable and the literal steps after it: `terraform.app["api"].outputs`.
#[derive(Clone, Debug)]
pub struct Traversal {
    pub root: String,
    pub steps: Vec<Step>,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Attribute(String),
    Key(String),
    Index(u64),
}

impl Step {
    /// The name in `.name` or `["name"]`.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Attribute(name) | Self::Key(name) => Some(name),
            Self::Index(_) => None,
        }
    }

    pub(super) fn of(operator: &TraversalOperator) -> Option<Self> {
        match operator {
            TraversalOperator::GetAttr(name) => Some(Self::Attribute(name.as_str().to_owned())),
            TraversalOperator::LegacyIndex(index) => Some(Self::Index(*index.value())),
            TraversalOperator::Index(Expression::String(key)) => {
                Some(Self::Key(key.value().clone()))
            }
            TraversalOperator::Index(Expression::Number(index)) => index.as_u64().map(Self::Index),
            _ => None,
        }
    }
}

impl Traversal {
    /// The name in the step at `position`, if that step is `.name` or `["name"]`.
    pub(crate) fn name(&self, position: usize) -> Option<&str> {
        self.steps.get(position)?.name()
    }

    /// The traversal that `expr` consists of, if it is nothing else, as in `depends_on`.
    pub fn of(expr: &Expr) -> Option<Self> {
        let (root, operators) = as_variable(expr.node())?;
        let traversal = Self::starting_at(expr.file(), root, operators);
        (traversal.steps.len() == operators.len()).then_some(traversal)
    }

    pub(super) fn starting_at(
        file: &Arc<SourceFile>,
        root: &Decorated<Ident>,
        operators: &[Decorated<TraversalOperator>],
    ) -> Self {
        let mut steps = Vec::new();
        let mut range = root.span().unwrap_or(0..0);
        for operator in operators {
            let Some(step) = Step::of(operator) else {
                break;
            };
            steps.push(step);
            range.end = operator.span().map_or(range.end, |span| span.end);
        }
        Self {
            root: root.as_str().to_owned(),
            steps,
            span: Span::new(file, range),
        }
    }
}

impl fmt::Display for Traversal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.root)?;
        self.steps.iter().try_for_each(|step| match step {
            Step::Attribute(name) => write!(f, ".{name}"),
            Step::Key(key) => write!(f, "[{}]", quote(key)),
            Step::Index(index) => write!(f, "[{index}]"),
        })
    }
}

pub(crate) type Operators = [Decorated<TraversalOperator>];

/// A variable and all the operators after it.
pub(crate) fn as_variable(node: &Expression) -> Option<(&Decorated<Ident>, &Operators)> {
    match node {
        Expression::Variable(root) => Some((root, &[])),
        Expression::Traversal(traversal) => match &traversal.expr {
            Expression::Variable(root) => Some((root, &traversal.operators)),
            _ => None,
        },
        _ => None,
    }
}

/// The free variables of `expr`, in source order. Names bound by a `for` are left out.
pub fn references(expr: &Expr) -> Vec<Traversal> {
    free_variables(expr.file(), Task::Expression(expr.node()))
}

pub(crate) fn template_references(file: &Arc<SourceFile>, template: &Template) -> Vec<Traversal> {
    free_variables(file, Task::Template(template))
}

/// The first argument of each call of a file function in `expr`.
pub(crate) fn file_arguments(expr: &Expr) -> Vec<Span> {
    let paths = file_paths(expr).into_iter();
    paths.map(|path| Span::of(expr.file(), path)).collect()
}

/// As [`file_arguments`], as expressions.
pub(crate) fn file_paths(expr: &Expr) -> Vec<&Expression> {
    let (mut found, mut pending) = (Vec::new(), vec![Task::Expression(expr.node())]);
    while let Some(task) = pending.pop() {
        if let Task::Expression(Expression::FuncCall(call)) = task
            && let name = call.name.name.as_str()
            && (name.starts_with("file") || name == "templatefile")
        {
            found.extend(call.args.get(0));
        }
        pending.extend(match task {
            Task::Expression(node) => inside_expression(node),
            Task::Template(template) => template.iter().map(Task::Element).collect(),
            Task::Element(element) => inside_element(element),
            Task::Bind(..) | Task::Unbind => Vec::new(),
        });
    }
    found
}

/// The parts of `expr` that an error at the bytes `at` can come from: the smallest expression around
/// them, and the conditions and collections that lead to it.
pub(crate) fn parts_behind(expr: &Expr, at: &Range<usize>) -> Vec<Range<usize>> {
    let range = |node: &Expression| Span::of(expr.file(), node).range();
    let (mut parts, mut node, mut call) = (Vec::new(), expr.node(), None);
    loop {
        let mut inside = inside_expression(node);
        if let [Task::Template(template)] = inside[..] {
            let values = template.iter().filter_map(Element::as_interpolation);
            inside = values.map(|it| Task::Expression(&it.expr)).collect();
        }
        let holds = |child: Range<usize>| child.start <= at.start && at.end <= child.end;
        let child = inside.into_iter().find_map(|task| match task {
            Task::Expression(child) if holds(range(child)) => Some(child),
            _ => None,
        });
        let Some(child) = child else {
            // A function blames a whole argument, the text between its quotes, or the first part of that.
            let is_blamed = at.len() + 2 >= range(node).len() || node.is_string_template();
            parts.push(range(call.filter(|_| is_blamed).unwrap_or(node)));
            return parts;
        };
        call = match node {
            Expression::FuncCall(_) => Some(node),
            Expression::StringTemplate(_) | Expression::Parenthesis(_) => call,
            _ => None,
        };
        match node {
            Expression::Conditional(it) => parts.push(range(&it.cond_expr)),
            Expression::ForExpr(it) => parts.push(range(&it.intro.collection_expr)),
            _ => {}
        }
        node = child;
    }
}

/// The walk keeps its own stack, since chains of operators make deep trees.
enum Task<'a> {
    Expression(&'a Expression),
    Template(&'a Template),
    Element(&'a Element),
    Bind(Option<&'a Decorated<Ident>>, &'a Decorated<Ident>),
    Unbind,
}

fn free_variables(file: &Arc<SourceFile>, start: Task<'_>) -> Vec<Traversal> {
    let mut found = Vec::new();
    let mut bound: Vec<[Option<&str>; 2]> = Vec::new();
    let mut pending = vec![start];
    while let Some(task) = pending.pop() {
        let next = match task {
            Task::Expression(node) => {
                let variable = as_variable(node);
                if let Some((root, operators)) = variable
                    && !bound.as_flattened().contains(&Some(root.as_str()))
                {
                    found.push(Traversal::starting_at(file, root, operators));
                }
                inside_expression(node)
            }
            Task::Template(template) => template.iter().map(Task::Element).collect(),
            Task::Element(element) => inside_element(element),
            Task::Bind(key, value) => {
                bound.push([key.map(|key| key.as_str()), Some(value.as_str())]);
                continue;
            }
            Task::Unbind => {
                bound.pop();
                continue;
            }
        };
        pending.extend(next.into_iter().rev());
    }
    found
}

fn inside_expression(node: &Expression) -> Vec<Task<'_>> {
    let children: Vec<&Expression> = match node {
        Expression::Null(_)
        | Expression::Bool(_)
        | Expression::Number(_)
        | Expression::String(_)
        | Expression::Variable(_) => Vec::new(),
        Expression::Array(items) => items.iter().collect(),
        Expression::Object(items) => items
            .iter()
            .flat_map(|(key, value)| match key {
                ObjectKey::Ident(_) => vec![value.expr()],
                ObjectKey::Expression(key) => vec![key, value.expr()],
            })
            .collect(),
        Expression::StringTemplate(template) => return vec![Task::Template(template)],
        Expression::HeredocTemplate(heredoc) => return vec![Task::Template(&heredoc.template)],
        Expression::Parenthesis(inner) => vec![inner.inner()],
        Expression::Conditional(it) => vec![&it.cond_expr, &it.true_expr, &it.false_expr],
        // The second argument is a type, whose words are no variables.
        Expression::FuncCall(call) if call.name.name.as_str() == "convert" => {
            call.args.iter().take(1).collect()
        }
        Expression::FuncCall(call) => call.args.iter().collect(),
        Expression::Traversal(traversal) => {
            let keys = traversal
                .operators
                .iter()
                .filter_map(|operator| match operator.value() {
                    TraversalOperator::Index(key) => Some(key),
                    _ => None,
                });
            let source = Some(&traversal.expr).filter(|source| !source.is_variable());
            source.into_iter().chain(keys).collect()
        }
        Expression::UnaryOp(operation) => vec![&operation.expr],
        Expression::BinaryOp(operation) => vec![&operation.lhs_expr, &operation.rhs_expr],
        Expression::ForExpr(it) => {
            let mut tasks = vec![
                Task::Expression(&it.intro.collection_expr),
                Task::Bind(it.intro.key_var.as_ref(), &it.intro.value_var),
            ];
            let condition = it.cond.as_ref().map(|condition| &condition.expr);
            let body = it.key_expr.iter().chain([&it.value_expr]).chain(condition);
            tasks.extend(body.map(Task::Expression).chain([Task::Unbind]));
            return tasks;
        }
    };
    children.into_iter().map(Task::Expression).collect()
}

fn inside_element(element: &Element) -> Vec<Task<'_>> {
    match element {
        Element::Literal(_) => Vec::new(),
        Element::Interpolation(interpolation) => vec![Task::Expression(&interpolation.expr)],
        Element::Directive(directive) => match &**directive {
            Directive::If(it) => {
                let otherwise = it.else_expr.iter().map(|other| &other.template);
                let branches = [&it.if_expr.template].into_iter().chain(otherwise);
                let mut tasks = vec![Task::Expression(&it.if_expr.cond_expr)];
                tasks.extend(branches.map(Task::Template));
                tasks
            }
            Directive::For(it) => vec![
                Task::Expression(&it.for_expr.collection_expr),
                Task::Bind(it.for_expr.key_var.as_ref(), &it.for_expr.value_var),
                Task::Template(&it.for_expr.template),
                Task::Unbind,
            ],
        },
    }
}
