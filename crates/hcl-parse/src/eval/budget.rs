//! Limits the work and the size of many expressions together, on top of the limits on each.

use std::cell::{Cell, OnceCell};

use super::evaluator::evaluate_counting;
use super::limits::{ALL_STEPS, ALL_VALUE_BYTES, MIB, STEPS};
use super::scope::Scope;
use super::values::Value;
use crate::syntax::{Diagnostic, Diagnostics, Expr};

#[derive(Default)]
pub(crate) struct Budget {
    steps: Cell<usize>,
    bytes: Cell<usize>,
    refusal: OnceCell<Diagnostics>,
}

impl Budget {
    /// Once it is used up nothing is evaluated, and only [`Self::into_refusal`] says why.
    pub fn evaluate(&self, expr: &Expr, scope: &dyn Scope) -> Result<Value, Diagnostics> {
        if self.refusal.get().is_some() {
            return Err(Diagnostics::new());
        }
        let (result, steps) = evaluate_counting(expr, scope);
        self.steps.update(|sum| sum.saturating_add(steps));
        self.bytes
            .update(|sum| sum + result.as_ref().map_or(0, Value::bytes));
        let exceeded = |what: &str, limit: String| {
            Diagnostic::error(format!("all the stack's expressions together {what}"))
                .at(&expr.span(), format!("the limit of {limit} is passed here"))
                .with_help("give each instance only the part that it needs, or split the stack")
                .into()
        };
        let refusal = match result {
            // Evaluation stops here, since each further instance would take just as long to fail.
            Err(problems) if steps > STEPS => problems,
            _ if self.steps.get() > ALL_STEPS => {
                exceeded("take too much work", format!("{ALL_STEPS} steps"))
            }
            _ if self.bytes.get() > ALL_VALUE_BYTES => {
                exceeded("are too large", format!("{} MiB", ALL_VALUE_BYTES / MIB))
            }
            result => return result,
        };
        self.refusal.get_or_init(|| refusal);
        Err(Diagnostics::new())
    }

    pub fn into_refusal(self) -> Diagnostics {
        self.refusal.into_inner().unwrap_or_default()
    }
}
