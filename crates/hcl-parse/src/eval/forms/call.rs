//! Function calls: arguments, unknowns and marks are handled here, once for all functions.

use hcl::edit::expr::{Expression, FuncCall};

use crate::eval::constraint::Constraint;
use crate::eval::evaluator::{Evaluator, Outcome, Problem};
use crate::eval::functions::{self, Accepts, Call, Fault, Function};
use crate::eval::limits::ELEMENT_BYTES;
use crate::eval::references::{Step, as_variable};
use crate::eval::values::{Type, Value, View};
use crate::syntax::{Diagnostic, Expr};

impl Evaluator<'_> {
    pub(in crate::eval) fn call(&mut self, call: &FuncCall, node: &Expression) -> Outcome {
        match call.name.name.as_str() {
            "try" if is_core(call) => self.first_success(call, node),
            "convert" if is_core(call) => self.convert(call, node),
            "can" if is_core(call) => self.succeeds(call, node),
            name if self.may_differ(name) => Ok(Value::unknown()),
            name if self.scope.tools_dir().is_some()
                && functions::find(name).filter(|_| is_core(call)).is_none() =>
            {
                self.evaluate_all(call.args.iter())
                    .map(|_| Value::unknown())
            }
            _ => {
                let function = self.function(call);
                let arguments = self.evaluate_all(call.args.iter());
                if let Ok(arguments) = &arguments {
                    self.report_unknown_path(call, arguments);
                }
                self.apply(function?, arguments?, call, node)
            }
        }
    }

    fn function(&mut self, call: &FuncCall) -> Outcome<&'static Function> {
        let name = call.name.name.as_str();
        if let Some(function) = functions::find(name).filter(|_| is_core(call)) {
            return Ok(function);
        }
        let span = self.span(&call.name.name);
        let diagnostic = if !is_core(call) {
            Diagnostic::error("provider functions are not offered")
                .at(&span, "providers run only inside Terraform")
                .with_help("call it in a Terraform module, and read the result from an output")
        } else if let Some((why, instead)) = functions::not_offered(name) {
            Diagnostic::error(format!("`{name}` is not offered"))
                .at(&span, why)
                .with_help(instead)
        } else {
            Diagnostic::error(format!("there is no function `{name}`"))
                .at(&span, "")
                .suggest(name, functions::names())
        };
        self.refuse(diagnostic)
    }

    fn apply(
        &mut self,
        function: &Function,
        mut arguments: Vec<Value>,
        call: &FuncCall,
        node: &Expression,
    ) -> Outcome {
        if call.args.expand_final()
            && let Some(last) = arguments.pop()
        {
            match last.expose() {
                View::Sequence(items) => {
                    let marked = |it: &Value| it.clone().sensitive_if(last.is_sensitive());
                    arguments.extend(items.iter().map(marked));
                }
                View::Unknown if !last.ty().is_primitive() => {
                    let sensitive =
                        last.is_sensitive() || arguments.iter().any(Value::has_sensitive);
                    return Ok(Value::unknown().sensitive_if(sensitive));
                }
                _ => {
                    let label = format!("a list, set or tuple is required, not {}", last.noun());
                    let culprit = call.args.iter().last().unwrap_or(node);
                    return self.fail("cannot expand this argument", culprit, label);
                }
            }
        }
        if let Err(label) = function.check_count(arguments.len()) {
            let message = format!("wrong number of arguments to `{}`", function.name);
            return self.fail(&message, node, label);
        }
        let read = match function.is_quick {
            true => arguments.len() * ELEMENT_BYTES,
            false => (arguments.iter().map(Value::bytes)).fold(0, usize::saturating_add),
        };
        self.spend_on(read, node)?;

        let secret = self.within_sensitive || arguments.iter().any(Value::has_sensitive);
        let mut converted = Vec::new();
        for (index, argument) in arguments.iter().enumerate() {
            let argument = function.convert_argument(index, argument);
            converted.push(
                argument.or_else(|fault| self.report_fault(fault, function, secret, call, node)),
            );
        }
        let arguments: Vec<Value> = converted.into_iter().collect::<Outcome<_>>()?;
        let result = self.run(function, arguments, node);
        let result =
            result.or_else(|fault| self.report_fault(fault, function, secret, call, node))?;
        if !function.is_quick {
            self.spend_on(result.bytes(), node)?;
        }
        Ok(result)
    }

    fn run(
        &mut self,
        function: &Function,
        arguments: Vec<Value>,
        node: &Expression,
    ) -> Result<Value, Fault> {
        let any_sensitive = arguments.iter().any(Value::has_sensitive);
        let (ready, sensitive, arguments) = match function.accepts {
            Accepts::Content => (
                arguments.iter().all(Value::is_wholly_known),
                any_sensitive,
                arguments.iter().map(Value::without_marks).collect(),
            ),
            Accepts::Structure => (
                arguments.iter().all(Value::is_known),
                arguments.iter().any(Value::is_sensitive),
                arguments.iter().map(Value::without_own_mark).collect(),
            ),
            Accepts::Everything => (true, false, arguments),
        };
        if !ready {
            return Ok(Value::unknown_of(function.returns.ty()).sensitive_if(any_sensitive));
        }
        let mut call = Call {
            arguments,
            evaluator: self,
            node,
        };
        Ok((function.run)(&mut call)?.sensitive_if(sensitive))
    }

    fn report_fault<T>(
        &mut self,
        fault: Fault,
        function: &Function,
        secret: bool,
        call: &FuncCall,
        node: &Expression,
    ) -> Outcome<T> {
        let Fault::New {
            argument,
            problem,
            detail,
            is_limit,
        } = fault
        else {
            return self.report_all([]);
        };
        let name = function.name;
        let (message, culprit) = match argument {
            Some(index) => (
                format!("invalid argument to `{name}`"),
                call.args.iter().take(index + 1).last(),
            ),
            None => (format!("`{name}` failed"), None),
        };
        let label = match detail.filter(|_| !secret) {
            Some(detail) => format!("{problem}: {}", shortened(&detail)),
            None => problem,
        };
        let diagnostic = Diagnostic::error(message).at(&self.span(culprit.unwrap_or(node)), label);
        self.report_all([Problem {
            diagnostic,
            catchable: !is_limit,
        }])
    }

    /// `convert`, whose second argument is a type.
    fn convert(&mut self, call: &FuncCall, node: &Expression) -> Outcome {
        let (Some(source), Some(ty), 2) = (call.args.get(0), call.args.get(1), call.args.len())
        else {
            let message = "wrong number of arguments to `convert`";
            return self.fail(message, node, "it takes a value and a type");
        };
        let value = self.evaluate(source);
        let constraint = Constraint::parse(&Expr::new(&self.file, ty.clone())).or_else(|found| {
            self.report_all(found.into_iter().map(|diagnostic| Problem {
                diagnostic,
                catchable: true,
            }))
        });
        let (value, constraint) = (value?, constraint?);
        self.spend_on(value.bytes(), node)?;
        let converted = constraint.apply(&value.clone().sensitive_if(self.within_sensitive));
        converted.or_else(|problem| self.fail("invalid argument to `convert`", source, problem))
    }

    /// `try`
    fn first_success(&mut self, call: &FuncCall, node: &Expression) -> Outcome {
        if call.args.is_empty() || call.args.expand_final() {
            let label = "write out one or more expressions";
            return self.fail("wrong arguments to `try`", node, label);
        }
        let mut failures = Vec::new();
        for (index, argument) in call.args.iter().enumerate() {
            match self.tentatively(|this| this.evaluate(argument)) {
                Ok(value) if cannot_fail_later(argument, &value) => return Ok(value),
                Ok(value) => {
                    for fallback in call.args.iter().skip(index + 1) {
                        self.report_skipped_reads(self.span(fallback).text());
                    }
                    return Ok(Value::unknown().sensitive_if(value.has_sensitive()));
                }
                Err(problems) if problems.iter().all(|it| it.catchable) => {
                    failures.extend(problems)
                }
                Err(problems) => {
                    return self.report_all(problems.into_iter().filter(|it| !it.catchable));
                }
            }
        }
        self.report_all(failures)
    }

    /// `can`
    fn succeeds(&mut self, call: &FuncCall, node: &Expression) -> Outcome {
        let is_single = call.args.len() == 1 && !call.args.expand_final();
        let Some(argument) = call.args.get(0).filter(|_| is_single) else {
            return self.fail("wrong number of arguments to `can`", node, "it takes 1");
        };
        match self.tentatively(|this| this.evaluate(argument)) {
            Ok(value) if cannot_fail_later(argument, &value) => Ok(Value::bool(true)),
            Ok(_) => Ok(Value::unknown_of(Type::Bool)),
            failed => self
                .report_uncatchable([failed])
                .map(|()| Value::bool(false)),
        }
    }
}

fn is_core(call: &FuncCall) -> bool {
    match &call.name.namespace[..] {
        [] => true,
        [only] => only.as_str() == "core",
        _ => false,
    }
}

/// An expression with an unknown part may still fail once that part is known, unless it only looks
/// a value up.
fn cannot_fail_later(node: &Expression, value: &Value) -> bool {
    let is_lookup =
        as_variable(node).is_some_and(|(_, steps)| steps.iter().all(|it| Step::of(it).is_some()));
    value.is_wholly_known() || is_lookup && value.is_known()
}

fn shortened(text: &str) -> String {
    const SHOWN: usize = 300;
    let mut short: String = text
        .chars()
        .take(SHOWN)
        .map(|it| if it.is_control() { ' ' } else { it })
        .collect();
    if text.chars().nth(SHOWN).is_some() {
        short.push('…');
    }
    short
}
