//! Unary and binary operators, and the conditional.

use hcl::edit::expr::{BinaryOp, BinaryOperator, Conditional, Expression, UnaryOp, UnaryOperator};

use crate::eval::evaluator::{Evaluator, Outcome, Problem};
use crate::eval::values::equality::{equals, truth_value};
use crate::eval::values::number::NumberError;
use crate::eval::values::unify::unify_values;
use crate::eval::values::{Number, Type, Value, View};
use crate::syntax::Diagnostic;

const INVALID_OPERAND: &str = "invalid operand";

type Tentative = Result<Value, Vec<Problem>>;

impl Evaluator<'_> {
    pub(in crate::eval) fn unary(&mut self, operation: &UnaryOp) -> Outcome {
        let ty = match operation.operator.value() {
            UnaryOperator::Neg => Type::Number,
            UnaryOperator::Not => Type::Bool,
        };
        let operand = self.evaluate_as(&operation.expr, &ty, INVALID_OPERAND)?;
        let result = match operand.expose() {
            View::Bool(truth) => Value::bool(!truth),
            View::Number(number) => self.computed(number.negated(), &operation.expr)?,
            _ => Value::unknown_of(ty),
        };
        Ok(result.sensitive_if(operand.is_sensitive()))
    }

    pub(in crate::eval) fn binary(&mut self, operation: &BinaryOp, node: &Expression) -> Outcome {
        let operator = *operation.operator.value();
        match operator {
            BinaryOperator::And => self.logical(operation, false),
            BinaryOperator::Or => self.logical(operation, true),
            BinaryOperator::Eq | BinaryOperator::NotEq => self.equality(operation, node),
            _ => {
                let left = self.evaluate_as(&operation.lhs_expr, &Type::Number, INVALID_OPERAND);
                let right = self.evaluate_as(&operation.rhs_expr, &Type::Number, INVALID_OPERAND);
                self.numeric(operator, &left?, &right?, node)
            }
        }
    }

    fn numeric(
        &mut self,
        operator: BinaryOperator,
        left: &Value,
        right: &Value,
        node: &Expression,
    ) -> Outcome {
        let numbers = match (left.expose(), right.expose()) {
            (View::Number(left), View::Number(right)) => Some((left, right)),
            _ => None,
        };
        let compare = |test: fn(&Number, &Number) -> bool| {
            truth_value(numbers.map(|(left, right)| test(left, right)))
        };
        let mut compute =
            |operation: fn(&Number, &Number) -> Result<Number, NumberError>| match numbers {
                Some((left, right)) => self.computed(operation(left, right), node),
                None => Ok(Value::unknown_of(Type::Number)),
            };
        let result = match operator {
            BinaryOperator::Less => compare(Number::lt),
            BinaryOperator::LessEq => compare(Number::le),
            BinaryOperator::Greater => compare(Number::gt),
            BinaryOperator::GreaterEq => compare(Number::ge),
            BinaryOperator::Plus => compute(Number::plus)?,
            BinaryOperator::Minus => compute(Number::minus)?,
            BinaryOperator::Mul => compute(Number::times)?,
            BinaryOperator::Div => compute(Number::divided_by)?,
            _ => compute(Number::modulo)?,
        };
        Ok(result.sensitive_if(left.is_sensitive() || right.is_sensitive()))
    }

    fn computed(&mut self, result: Result<Number, NumberError>, node: &Expression) -> Outcome {
        let result =
            result.or_else(|error| self.fail("arithmetic failed", node, error.to_string()));
        let result = Value::number(result?);
        self.spend_on(result.bytes(), node)?;
        Ok(result)
    }

    fn equality(&mut self, operation: &BinaryOp, node: &Expression) -> Outcome {
        let left = self.evaluate(&operation.lhs_expr);
        let right = self.evaluate(&operation.rhs_expr);
        let (left, right) = (left?, right?);
        self.spend_on(left.bytes().min(right.bytes()), node)?;
        let wanted = *operation.operator.value() == BinaryOperator::Eq;
        let result = truth_value(equals(&left, &right).map(|equal| equal == wanted));
        Ok(result.sensitive_if(left.has_sensitive() || right.has_sensitive()))
    }

    /// `&&` or `||`. An operand that equals `deciding` decides the result, and any error in the
    /// other operand is then ignored.
    fn logical(&mut self, operation: &BinaryOp, deciding: bool) -> Outcome {
        let left = self
            .tentatively(|it| it.evaluate_as(&operation.lhs_expr, &Type::Bool, INVALID_OPERAND));
        let right = self
            .tentatively(|it| it.evaluate_as(&operation.rhs_expr, &Type::Bool, INVALID_OPERAND));
        self.combine([left, right], deciding)
    }

    fn combine(&mut self, operands: [Tentative; 2], deciding: bool) -> Outcome {
        let values = || operands.iter().flatten();
        let sensitive = values().any(Value::is_sensitive);
        let result =
            if values().any(|it| matches!(it.expose(), View::Bool(truth) if truth == deciding)) {
                Some(deciding)
            } else if !values().all(Value::is_known) {
                self.report_uncatchable(operands)?;
                None
            } else if values().count() < 2 {
                return self.report_all(operands.into_iter().filter_map(Result::err).flatten());
            } else {
                Some(!deciding)
            };
        Ok(truth_value(result).sensitive_if(sensitive))
    }

    /// These parts may never be needed, so only the problems that no other value could fix are
    /// reported.
    pub(in crate::eval) fn report_uncatchable(
        &mut self,
        parts: impl IntoIterator<Item = Tentative>,
    ) -> Outcome<()> {
        let problems = parts.into_iter().filter_map(Result::err).flatten();
        let problems: Vec<Problem> = problems.filter(|problem| !problem.catchable).collect();
        if problems.is_empty() {
            Ok(())
        } else {
            self.report_all(problems)
        }
    }

    /// Both results are evaluated, since the one that is not chosen still affects the type.
    pub(in crate::eval) fn conditional(&mut self, conditional: &Conditional) -> Outcome {
        let condition = self.evaluate_as(&conditional.cond_expr, &Type::Bool, "invalid condition");
        let if_true = self.tentatively(|this| this.evaluate(&conditional.true_expr));
        let if_false = self.tentatively(|this| this.evaluate(&conditional.false_expr));
        self.choose(condition, [if_true, if_false], conditional)
    }

    fn choose(
        &mut self,
        condition: Outcome,
        results: [Tentative; 2],
        conditional: &Conditional,
    ) -> Outcome {
        let Ok(condition) = condition else {
            self.report_uncatchable(results)?;
            return condition;
        };
        let values = || results.iter().flatten();
        let sensitive = condition.is_sensitive() || values().any(Value::is_sensitive);
        let unified = match &results {
            [Ok(if_true), Ok(if_false)] => {
                Some(self.unify_results(if_true, if_false, conditional)?)
            }
            _ => None,
        };
        let View::Bool(truth) = condition.expose() else {
            let sensitive = sensitive || values().any(Value::has_sensitive);
            let unified = unified.filter(|_| !values().any(|it| self.may_choose_null(it)));
            let ty = unified.map_or(Type::Any, |(ty, _)| ty);
            self.report_uncatchable(results)?;
            return Ok(Value::unknown_of(ty).sensitive_if(sensitive));
        };
        let [if_true, if_false] = results;
        let chosen = match unified.and_then(|(_, both)| both.into_iter().nth(usize::from(!truth))) {
            Some(converted) => converted,
            None => {
                if truth { if_true } else { if_false }.or_else(|found| self.report_all(found))?
            }
        };
        Ok(chosen.sensitive_if(sensitive))
    }

    fn unify_results(
        &mut self,
        if_true: &Value,
        if_false: &Value,
        conditional: &Conditional,
    ) -> Outcome<(Type, Vec<Value>)> {
        if if_true.ty() != if_false.ty()
            || if_true.has_untyped_unknown()
            || if_false.has_untyped_unknown()
        {
            self.spend_on(if_true.bytes() + if_false.bytes(), &conditional.cond_expr)?;
        }
        if let Some(unified) = unify_values(vec![if_true.clone(), if_false.clone()]) {
            return Ok(unified);
        }
        let describe = |value: &Value| match value.ty() {
            ty if self.within_sensitive || value.has_sensitive() || value.bytes() > 2000 => {
                ty.noun().to_owned()
            }
            ty => ty.to_string(),
        };
        self.report(
            Diagnostic::error("the two results of this condition have different types")
                .at(&self.span(&conditional.true_expr), describe(if_true))
                .at(&self.span(&conditional.false_expr), describe(if_false))
                .with_help("both must convert to one type; null fits any"),
        )
    }
}
