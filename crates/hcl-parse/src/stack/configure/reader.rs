//! Evaluates the expressions of one block, and collects their mistakes.

use std::cell::RefCell;

use super::scope::Names;
use crate::eval::{Budget, Value, evaluate};
use crate::stack::model::context::{Context, Results};
use crate::stack::model::instance::Instance;
use crate::syntax::{Diagnostics, Expr};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Run,
    /// Nothing has run, so any value may be unknown.
    Check,
    /// The instance is to be destroyed, and what it read may be gone. A mistake is not reported, and
    /// only makes the argument unknown.
    Leaving,
}

pub struct Reader<'a> {
    names: Names<'a>,
    pub mode: Mode,
    budget: Option<&'a Budget>,
    problems: RefCell<Diagnostics>,
}

impl<'a> Reader<'a> {
    pub fn new(context: &'a Context, results: &'a dyn Results, mode: Mode) -> Self {
        Self {
            names: Names {
                context,
                results,
                instance: None,
            },
            mode,
            budget: None,
            problems: RefCell::default(),
        }
    }

    /// Counts the work of each expression against `budget`.
    pub fn limited_by(mut self, budget: &'a Budget) -> Self {
        self.budget = Some(budget);
        self
    }

    /// Brings `stage` and `each` into scope.
    pub fn within(mut self, instance: &'a Instance) -> Self {
        if instance.is_leaving() {
            self.mode = Mode::Leaving;
        }
        self.names.instance = Some(instance);
        self
    }

    /// A reader with the same names in scope, in which a mistake only makes a value unknown.
    pub fn lenient(&self) -> Self {
        Self {
            names: Names { ..self.names },
            mode: Mode::Leaving,
            budget: self.budget,
            problems: RefCell::default(),
        }
    }

    pub fn context(&self) -> &'a Context {
        self.names.context
    }

    pub fn run<T>(self, read: impl FnOnce(&Self) -> T) -> Result<T, Diagnostics> {
        let value = read(&self);
        self.problems.into_inner().or(value)
    }

    /// As [`Reader::run`], but gives a result even after a mistake.
    pub fn run_into<T>(self, problems: &mut Diagnostics, read: impl FnOnce(&Self) -> T) -> T {
        let value = read(&self);
        problems.extend(self.problems.into_inner());
        value
    }

    pub fn report(&self, problems: impl Into<Diagnostics>) {
        if self.mode != Mode::Leaving {
            self.problems.borrow_mut().extend(problems.into());
        }
    }

    /// The value of `result`, or `None` after reporting its problems.
    pub fn keep<T>(&self, result: Result<T, impl Into<Diagnostics>>) -> Option<T> {
        result.map_err(|problems| self.report(problems)).ok()
    }

    pub fn evaluate(&self, expr: &Expr) -> Option<Value> {
        self.keep(match self.budget {
            Some(budget) => budget.evaluate(expr, &self.names),
            None => evaluate(expr, &self.names),
        })
    }
}
