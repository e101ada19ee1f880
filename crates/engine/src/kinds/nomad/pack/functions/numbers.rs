//! Arithmetic. As in Sprig, what is no number counts as 0.

use super::call::{Args, Function, Outcome};
use crate::kinds::nomad::pack::data::{Data, list};

pub(super) const FUNCTIONS: &[Function] = &[
    ("int", Some(1), |args| Ok(Data::Int(integer(args.get(0)?)))),
    ("int64", Some(1), |args| {
        Ok(Data::Int(integer(args.get(0)?)))
    }),
    ("float64", Some(1), |args| {
        Ok(Data::Float(float(args.get(0)?)))
    }),
    ("atoi", Some(1), |args| {
        Ok(Data::Int(args.text(0)?.parse().unwrap_or_default()))
    }),
    ("add1", Some(1), |args| {
        Ok(Data::Int(integer(args.get(0)?).wrapping_add(1)))
    }),
    ("add", None, |args| fold(args, i64::checked_add)),
    ("sub", Some(2), |args| fold(args, i64::checked_sub)),
    ("mul", None, |args| fold(args, i64::checked_mul)),
    ("div", Some(2), |args| fold(args, i64::checked_div)),
    ("mod", Some(2), |args| fold(args, i64::checked_rem)),
    ("max", None, |args| {
        fold(args, |one, other| Some(one.max(other)))
    }),
    ("min", None, |args| {
        fold(args, |one, other| Some(one.min(other)))
    }),
    ("floor", Some(1), |args| {
        Ok(Data::Float(float(args.get(0)?).floor()))
    }),
    ("ceil", Some(1), |args| {
        Ok(Data::Float(float(args.get(0)?).ceil()))
    }),
    ("until", Some(1), |args| {
        let end = args.int(0)?;
        steps(0, end, if end < 0 { -1 } else { 1 })
    }),
    ("untilStep", Some(3), |args| {
        steps(args.int(0)?, args.int(1)?, args.int(2)?)
    }),
];

const MOST_STEPS: usize = 1 << 20;

fn float(data: &Data) -> f64 {
    match data {
        Data::Bool(truth) => u8::from(*truth).into(),
        Data::String(text) => text.parse().unwrap_or_default(),
        other => other.as_float().unwrap_or_default(),
    }
}

fn integer(data: &Data) -> i64 {
    match data {
        Data::Int(integer) => *integer,
        Data::String(text) => (text.strip_suffix(".0").unwrap_or(text).parse()).unwrap_or_default(),
        other => float(other) as i64,
    }
}

fn fold(args: &Args, operation: fn(i64, i64) -> Option<i64>) -> Outcome {
    let mut others = args.after(0).iter().map(integer);
    let result = others.try_fold(integer(args.get(0)?), operation);
    result
        .map(Data::Int)
        .ok_or_else(|| "it divides by zero, or the result is too large".to_owned())
}

fn steps(start: i64, end: i64, step: i64) -> Outcome {
    let all = std::iter::successors(Some(start), |number| number.checked_add(step));
    let all = all.take_while(|number| (step > 0 && *number < end) || (step < 0 && *number > end));
    let all = Vec::from_iter(all.take(MOST_STEPS + 1).map(Data::Int));
    match all.len() > MOST_STEPS {
        true => Err(format!("it would give more than {MOST_STEPS} numbers")),
        false => Ok(list(all)),
    }
}
