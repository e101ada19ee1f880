//! Numbers.

use num_bigint::BigInt;

use super::signature::Kind::{Any, Num};
use super::signature::{Answer, Call, Fault, Function, check_count, function};
use crate::eval::values::number::NumberError;
use crate::eval::values::{Number, Type, Value, View};

pub(super) const FUNCTIONS: &[Function] = &[
    function("abs", &[Num], Num, |call| {
        let number = call.number(0)?;
        Ok(Value::number(number.negated()?.max(number.clone())))
    }),
    function("ceil", &[Num], Num, |call| {
        Ok(Value::number(call.number(0)?.ceil()?))
    }),
    function("floor", &[Num], Num, |call| {
        Ok(Value::number(call.number(0)?.floor()?))
    }),
    function("log", &[Num, Num], Num, |call| {
        in_floats(call, |number, base| number.ln() / base.ln())
    }),
    function("max", &[Num], Num, |call| extreme(call, Number::max)).variadic(),
    function("min", &[Num], Num, |call| extreme(call, Number::min)).variadic(),
    function("parseint", &[Any, Num], Num, parse_integer),
    function("pow", &[Num, Num], Num, |call| in_floats(call, power)),
    function("range", &[Num, Num, Num], Any, range)
        .last_optional()
        .last_optional(),
    function("signum", &[Num], Num, |call| {
        Ok(Value::int(call.integer(0)?.signum()))
    }),
    function("sum", &[Any], Num, sum),
];

/// Terraform computes these in 64 bits too.
fn in_floats(call: &Call, operation: fn(f64, f64) -> f64) -> Answer {
    let result = operation(call.number(0)?.to_f64(), call.number(1)?.to_f64());
    if !result.is_finite() {
        return Err(Fault::new("the result is too large, or not a real number"));
    }
    Ok(Value::number(Number::from_f64(result)?))
}

/// Whole powers are found by squaring, as in Go, whose last digit can differ from `powf`'s.
fn power(base: f64, exponent: f64) -> f64 {
    if exponent.fract() != 0.0 || exponent.abs() > 1024.0 {
        return base.powf(exponent);
    }
    let (mut result, mut square, mut left) = (1.0, base, exponent.abs() as u32);
    while left > 0 {
        if left % 2 == 1 {
            result *= square;
        }
        square *= square;
        left /= 2;
    }
    if exponent < 0.0 { 1.0 / result } else { result }
}

fn extreme(call: &Call, pick: fn(Number, Number) -> Number) -> Answer {
    let mut best = call.number(0)?.clone();
    for index in 1..call.arguments.len() {
        best = pick(best, call.number(index)?.clone());
    }
    Ok(Value::number(best))
}

/// Above base 36, capital letters are the higher digits.
fn parse_integer(call: &mut Call) -> Answer {
    let (text, base) = (call.text(0)?, call.integer(1)?);
    let base = u32::try_from(base)
        .ok()
        .filter(|base| (2..=62).contains(base));
    let base = base.ok_or_else(|| Fault::argument(1, "the base must be from 2 to 62"))?;
    let malformed = || Fault::argument(0, "this is not a whole number in that base").quoting(text);
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    if digits.is_empty() {
        return Err(malformed());
    }
    let mut integer = BigInt::ZERO;
    for character in digits.chars() {
        let is_higher = base > 36 && character.is_ascii_uppercase();
        let digit = character.to_digit(36);
        let digit = digit.map(|digit| if is_higher { digit + 26 } else { digit });
        integer = integer * base + digit.filter(|digit| *digit < base).ok_or_else(malformed)?;
        if integer.bits() > 4000 {
            return Err(NumberError::Range.into());
        }
    }
    if text.starts_with('-') {
        integer = -integer;
    }
    Ok(Value::number(Number::from_integer(integer)?))
}

fn range(call: &mut Call) -> Answer {
    let (start, end) = match call.arguments.len() {
        1 => (Number::from(0), call.number(0)?),
        _ => (call.number(0)?.clone(), call.number(1)?),
    };
    let step = match call.arguments.len() {
        3 => call.number(2)?.clone(),
        _ => Number::from(if *end < start { -1 } else { 1 }),
    };
    if step == Number::from(0) {
        return Err(Fault::argument(2, "the step must not be zero"));
    }
    let count = end.minus(&start)?.divided_by(&step)?.ceil()?;
    if start != *end && count <= Number::from(0) {
        return Err(Fault::argument(2, "the step leads away from the end"));
    }
    let count = count
        .as_i64()
        .and_then(|it| usize::try_from(it).ok())
        .unwrap_or(usize::MAX);
    check_count(count)?;
    let (end, is_whole) = (end.clone(), start.as_i64().and(step.as_i64()).is_some());
    call.evaluator
        .spend(if is_whole { count } else { count * 20 }, call.node)?;

    let (mut items, mut next) = (Vec::new(), start);
    // The count bounds a step that is too small to change a large number.
    while items.len() <= count && next != end && (next > end) == step.is_negative() {
        let after = next.plus(&step)?;
        items.push(Value::number(std::mem::replace(&mut next, after)));
    }
    Ok(Value::list(Type::Number, items))
}

fn sum(call: &mut Call) -> Answer {
    let items = call.sequence(0)?;
    if items.is_empty() {
        return Err(Fault::argument(0, "it must not be empty"));
    }
    let mut total = Number::from(0);
    for item in items {
        let item = item
            .convert(&Type::Number)
            .unwrap_or_else(|_| Value::null());
        let View::Number(number) = item.expose() else {
            return Err(Fault::argument(0, "every element must be a number"));
        };
        total = total.plus(number)?;
    }
    Ok(Value::number(total))
}
