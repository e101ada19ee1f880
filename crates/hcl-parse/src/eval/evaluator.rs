//! The walk over an expression: its state, its limits, and the literal forms.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use hcl::edit::expr::{Array, Expression, Object, ObjectKey};

use super::limits::{
    ERRORS, EXPRESSION_DEPTH, MIB, STEP_BYTES, STEPS, TEXT_BYTES, VALUE_BYTES, VALUE_DEPTH,
};
use super::references::{Step, Traversal};
use super::scope::Scope;
use super::values::{Number, Type, Value, View};
use crate::syntax::{Diagnostic, Diagnostics, Expr, SourceFile, Span};

/// Evaluates `expr`. File functions start from the folder of its file.
pub fn evaluate(expr: &Expr, scope: &dyn Scope) -> Result<Value, Diagnostics> {
    evaluate_counting(expr, scope).0
}

/// Also gives the steps that it took.
pub(super) fn evaluate_counting(
    expr: &Expr,
    scope: &dyn Scope,
) -> (Result<Value, Diagnostics>, usize) {
    let mut evaluator = Evaluator {
        scope,
        dir: scope.tools_dir().unwrap_or(expr.file().dir()),
        file: Arc::clone(expr.file()),
        bindings: Vec::new(),
        template_depth: 0,
        within_sensitive: false,
        patterns: BTreeMap::new(),
        problems: Vec::new(),
        exhausted: None,
        depth: 0,
        steps: 0,
    };
    let outcome = evaluator.evaluate(expr.node());
    let found = evaluator.problems.into_iter().map(|it| it.diagnostic);
    let diagnostics: Diagnostics = found.chain(evaluator.exhausted).collect();
    let result = match outcome {
        Ok(value) => diagnostics.or(value),
        Err(Reported) => Err(diagnostics),
    };
    (result, evaluator.steps)
}

/// Evaluates an expression in which no variable is allowed.
pub fn evaluate_constant(expr: &Expr) -> Result<Value, Diagnostics> {
    evaluate(expr, &NoVariables)
}

struct NoVariables;

impl Scope for NoVariables {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        Err(Diagnostic::error("variables are not allowed here")
            .at(&traversal.span, "this must be a constant")
            .with_help("write the value itself; text needs double quotes"))
    }

    fn env(&self, _name: &str) -> Option<String> {
        None
    }

    fn has_env(&self) -> bool {
        false
    }
}

/// Evaluation failed, and the evaluator holds the reason.
#[derive(Clone, Copy)]
pub(super) struct Reported;

pub(super) type Outcome<T = Value> = Result<T, Reported>;

pub(super) struct Problem {
    pub diagnostic: Diagnostic,
    /// False for a limit or a missing function, which `try` must not turn into a default.
    pub catchable: bool,
}

pub(super) struct Evaluator<'a> {
    pub scope: &'a dyn Scope,
    pub dir: &'a Path,
    /// Where the nodes come from: the expression's file, or a template.
    pub file: Arc<SourceFile>,
    /// The names bound by `for` and a template's variables, innermost last.
    pub bindings: Vec<(String, Value)>,
    pub template_depth: usize,
    /// Set inside a loop over a sensitive collection, whose elements carry no mark of their own.
    pub within_sensitive: bool,
    /// Compiled once, however often a loop uses them.
    pub patterns: BTreeMap<String, regex::Regex>,
    problems: Vec<Problem>,
    exhausted: Option<Diagnostic>,
    depth: usize,
    steps: usize,
}

impl Evaluator<'_> {
    pub fn evaluate(&mut self, node: &Expression) -> Outcome {
        self.spend(1, node)?;
        let value = self.deeper(node, |this| this.dispatch(node))?;
        self.admit(&value, node)?;
        Ok(self.with_evident_type(value, node))
    }

    fn dispatch(&mut self, node: &Expression) -> Outcome {
        match node {
            Expression::Null(_) => Ok(Value::null()),
            Expression::Bool(truth) => Ok(Value::bool(*truth.value())),
            Expression::Number(_) => self.number(node),
            Expression::String(text) => self.string(text, node),
            Expression::Array(items) => self.tuple(items),
            Expression::Object(items) => self.object(items),
            Expression::StringTemplate(template) => self.quoted_template(template, node),
            Expression::HeredocTemplate(heredoc) => self.heredoc(heredoc, node),
            Expression::Parenthesis(inner) => self.evaluate(inner.inner()),
            Expression::Variable(root) => self.variable(root, &[]),
            Expression::Conditional(conditional) => self.conditional(conditional),
            Expression::FuncCall(call) => self.call(call, node),
            Expression::Traversal(traversal) => self.traversal(traversal),
            Expression::UnaryOp(operation) => self.unary(operation),
            Expression::BinaryOp(operation) => self.binary(operation, node),
            Expression::ForExpr(expression) => self.for_expression(expression, node),
        }
    }

    /// Reads the literal again, since the parser rounds it to 64 bits.
    fn number(&mut self, node: &Expression) -> Outcome {
        let text = self.span(node).text().replace([' ', '\t'], "");
        match Number::parse(&text) {
            Ok(number) => Ok(Value::number(number)),
            Err(error) => self.fail("invalid number", node, error.to_string()),
        }
    }

    fn string(&mut self, text: &str, node: &Expression) -> Outcome {
        self.spend_on(text.len(), node)?;
        Ok(Value::string(text))
    }

    fn tuple(&mut self, items: &Array) -> Outcome {
        self.evaluate_all(items.iter()).map(Value::tuple)
    }

    /// Goes on after an error, so that all are reported.
    pub fn evaluate_all<'n>(
        &mut self,
        nodes: impl Iterator<Item = &'n Expression>,
    ) -> Outcome<Vec<Value>> {
        let outcomes: Vec<Outcome> = nodes.map(|node| self.evaluate(node)).collect();
        outcomes.into_iter().collect()
    }

    fn object(&mut self, items: &Object) -> Outcome {
        let mut entries = Vec::new();
        for (key, value) in items.iter() {
            let key = self.object_key(key);
            let value = self.evaluate(value.expr());
            entries.push(key.and_then(|key| Ok((key, value?))));
        }
        let entries: Vec<(Value, Value)> = entries.into_iter().collect::<Outcome<_>>()?;
        let sensitive_key = entries.iter().any(|(key, _)| key.is_sensitive());
        let mut attributes = BTreeMap::new();
        for (key, value) in &entries {
            let View::String(key) = key.expose() else {
                let sensitive = sensitive_key || entries.iter().any(|it| it.1.has_sensitive());
                return Ok(Value::unknown().sensitive_if(sensitive));
            };
            attributes.insert(key.to_owned(), value.clone());
        }
        Ok(Value::object(attributes).sensitive_if(sensitive_key))
    }

    fn object_key(&mut self, key: &ObjectKey) -> Outcome {
        match key {
            ObjectKey::Ident(name) => Ok(Value::string(name.as_str())),
            ObjectKey::Expression(Expression::Null(_)) => Ok(Value::string("null")),
            ObjectKey::Expression(node @ Expression::Traversal(traversal))
                if traversal.expr.is_variable()
                    && traversal.operators.iter().all(|it| Step::of(it).is_some()) =>
            {
                self.report(
                    Diagnostic::error("ambiguous key")
                        .at(&self.span(node), "a reference, or a name with dots?")
                        .with_help("put a reference in parentheses, and a name in quotes"),
                )
            }
            ObjectKey::Expression(node) => self.evaluate_as(node, &Type::String, "invalid key"),
        }
    }

    /// A value of the primitive type `ty`, which may be unknown but not null.
    pub fn evaluate_as(&mut self, node: &Expression, ty: &Type, message: &str) -> Outcome {
        let value = self.evaluate(node)?;
        if value.is_null() {
            let label = format!("{} is required, not null", ty.noun());
            return self.fail(message, node, label);
        }
        if value.ty() != *ty {
            self.spend_on(value.bytes(), node)?;
        }
        value
            .convert(ty)
            .or_else(|problem| self.fail(message, node, problem))
    }

    /// Runs `attempt` and hands back its problems, unreported.
    pub fn tentatively(
        &mut self,
        attempt: impl FnOnce(&mut Self) -> Outcome,
    ) -> Result<Value, Vec<Problem>> {
        let earlier = std::mem::take(&mut self.problems);
        let outcome = attempt(self);
        let found = std::mem::replace(&mut self.problems, earlier);
        outcome.map_err(|Reported| found)
    }

    pub fn span(&self, node: &impl hcl::edit::Span) -> Span {
        Span::of(&self.file, node)
    }

    /// Whether a message may quote what is in `value`.
    pub fn may_quote(&self, value: &Value) -> bool {
        !self.within_sensitive && !value.is_sensitive()
    }

    pub fn fail<T>(
        &mut self,
        message: &str,
        node: &impl hcl::edit::Span,
        label: impl Into<String>,
    ) -> Outcome<T> {
        self.report(Diagnostic::error(message).at(&self.span(node), label))
    }

    pub fn report<T>(&mut self, diagnostic: Diagnostic) -> Outcome<T> {
        self.report_all([Problem {
            diagnostic,
            catchable: true,
        }])
    }

    /// Reports a problem that `try` and `can` do not catch.
    pub fn refuse<T>(&mut self, diagnostic: Diagnostic) -> Outcome<T> {
        self.report_all([Problem {
            diagnostic,
            catchable: false,
        }])
    }

    pub fn report_all<T>(&mut self, problems: impl IntoIterator<Item = Problem>) -> Outcome<T> {
        self.problems.extend(problems);
        self.problems.truncate(ERRORS);
        Err(Reported)
    }

    pub fn deeper<T>(
        &mut self,
        node: &impl hcl::edit::Span,
        inner: impl FnOnce(&mut Self) -> Outcome<T>,
    ) -> Outcome<T> {
        if self.depth >= EXPRESSION_DEPTH {
            return self.too_deep("the expression", EXPRESSION_DEPTH, node);
        }
        self.depth += 1;
        let outcome = inner(self);
        self.depth -= 1;
        outcome
    }

    fn too_deep<T>(&mut self, what: &str, limit: usize, node: &impl hcl::edit::Span) -> Outcome<T> {
        let diagnostic = Diagnostic::error(format!("{what} is nested too deeply"));
        self.refuse(diagnostic.at(&self.span(node), format!("the limit is {limit} levels")))
    }

    /// Counts work. Once the budget is used up, nothing more is evaluated.
    pub fn spend(&mut self, steps: usize, node: &impl hcl::edit::Span) -> Outcome<()> {
        self.steps = self.steps.saturating_add(steps);
        if self.steps <= STEPS {
            return Ok(());
        }
        if self.exhausted.is_none() {
            let diagnostic = Diagnostic::error("the expression takes too much work")
                .at(&self.span(node), format!("the limit is {STEPS} steps"))
                .with_help("look for nested loops over large collections");
            self.exhausted = Some(diagnostic);
        }
        Err(Reported)
    }

    pub fn spend_on(&mut self, bytes: usize, node: &impl hcl::edit::Span) -> Outcome<()> {
        self.spend(bytes / STEP_BYTES, node)
    }

    /// Moves the error about too much work to `span`, because its own span lies in text that must
    /// not be shown.
    pub fn relocate_exhaustion(&mut self, span: &Span) {
        if let Some(found) = &mut self.exhausted {
            *found =
                Diagnostic::error(found.message()).at(span, format!("the limit is {STEPS} steps"));
        }
    }

    fn admit(&mut self, value: &Value, node: &Expression) -> Outcome<()> {
        if value.depth() > VALUE_DEPTH {
            return self.too_deep("the value", VALUE_DEPTH, node);
        }
        match value.expose() {
            View::String(text) => self.admit_text(text.len(), node),
            _ => self.admit_bytes(value.bytes(), node),
        }
    }

    pub fn admit_bytes(&mut self, bytes: usize, node: &impl hcl::edit::Span) -> Outcome<()> {
        self.admit_up_to(VALUE_BYTES, "value", bytes, node)
    }

    pub fn admit_text(&mut self, bytes: usize, node: &impl hcl::edit::Span) -> Outcome<()> {
        self.admit_up_to(TEXT_BYTES, "text", bytes, node)
    }

    fn admit_up_to(
        &mut self,
        limit: usize,
        what: &str,
        bytes: usize,
        node: &impl hcl::edit::Span,
    ) -> Outcome<()> {
        if bytes <= limit {
            return Ok(());
        }
        let label = format!("the limit is {} MiB", limit / MIB);
        let diagnostic = Diagnostic::error(format!("the {what} is too large"));
        self.refuse(diagnostic.at(&self.span(node), label))
    }
}
