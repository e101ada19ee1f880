//! Two laws, tried on every function and operator with seeded random operands.
//!
//! Operands start from the calls in the table, since random ones would mostly be refused.

use std::cell::Cell;
use std::collections::BTreeMap;

use proptest::prelude::any;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use super::{TABLE, Variables, eval, functions, parse, table, told};
use crate::eval::{Type, Value, View, evaluate};
use crate::syntax::{Diagnostics, Expr, Span};

/// Forms over `a`, `b` and `c`, each with operands that it accepts.
const FORMS: &[(&str, &str)] = &[
    ("[a + b, a - b, a * b, a / b, a % b, -a]", "[7, 2]"),
    ("[a < b, a <= b, a > b, a >= b]", "[1, 2]"),
    ("[a == b, a != b]", "[[1, { k = 2 }], [1, { k = 2 }]]"),
    ("[a && b, a || b, !a]", "[true, false]"),
    (
        "a ? b : c",
        r#"[true, { k = 1, l = [2] }, { k = "x", l = [] }]"#,
    ),
    ("a ? b : c", r#"[true, [2, 1], toset(["x"])]"#),
    ("(a ? b : c) == b", r#"[true, 1, "x"]"#),
    ("(a ? b : c).l", "[false, { k = 1 }, { l = 2 }]"),
    (
        "(a ? b : c).m.l",
        "[false, { m = { k = \"x\" } }, { m = { l = 2 } }]",
    ),
    ("a[b]", "[[1, 2], 1]"),
    ("a[b]", r#"[tomap({ k = 1, l = 2 }), "k"]"#),
    ("[a[*].k, a.*.k]", "[tolist([{ k = 1 }, { k = 2 }])]"),
    ("{ (a) = b, k = c }", r#"["k", 1, 2]"#),
    (
        "[for k, v in a : [k, v, b] if v != c]",
        "[{ k = 1, l = 2 }, 3, 2]",
    ),
    ("{ for v in a : v => b... }", r#"[["x", "y", "x"], 1]"#),
    (
        r#""${a}-%{if b}x%{else}y%{endif}%{for v in c}${v}%{endfor}""#,
        "[1, true, [1, 2]]",
    ),
    ("tfvarsdecode(a)", r#"["k = [1]"]"#),
    ("merge(a...)", "[[{ k = 1 }, { l = 2 }]]"),
    (
        "deepmerge(a, b, c)",
        "[{ k = { l = 1, m = [2] } }, { k = { m = null }, n = 3 }, { n = { o = 4 } }]",
    ),
    (
        "convert(a, list(object({ k = optional(string, 1) })))",
        r#"[[{ k = "x" }, { k = null }]]"#,
    ),
    ("base64gzip(a)", r#"["x"]"#),
    ("env(a, b)", r#"["HOME", 1]"#),
];

/// These are meant to tell whether a value is sensitive, or fits.
const DECLASSIFYING: &[(&str, &str)] = &[
    ("try(a.k, b)", "[{ k = [1] }, 2]"),
    ("can(a.k + b)", "[{ k = 1 }, 2]"),
];

const NAMES: [&str; 8] = ["a", "b", "c", "d", "e", "f", "g", "h"];

struct Sample {
    form: Expr,
    operands: Vec<Value>,
}

impl Sample {
    fn of(form: &str, operands: &str) -> Option<Self> {
        let operands = eval(operands)
            .ok()?
            .parts()
            .into_iter()
            .map(Value::without_marks)
            .collect();
        Some(Self {
            form: parse(form),
            operands,
        })
    }

    fn with(&self, operands: &[Value]) -> Result<Value, Diagnostics> {
        let names = NAMES.iter().map(ToString::to_string);
        evaluate(
            &self.form,
            &Variables(names.zip(operands.iter().cloned()).collect()),
        )
    }
}

/// The samples for each function and form.
fn samples(forms: &[(&str, &str)]) -> BTreeMap<String, Vec<Sample>> {
    let mut all: BTreeMap<String, Vec<Sample>> = BTreeMap::new();
    for case in table::cases(TABLE) {
        let expr = parse(&case.expression);
        let Some(call) = expr.node().as_func_call() else {
            continue;
        };
        let name = call.name.name.as_str();
        let operands: Vec<_> = call
            .args
            .iter()
            .map(|it| Span::of(expr.file(), it).text().to_owned())
            .collect();
        let form = format!("{name}({})", NAMES[..operands.len()].join(", "));
        let sample = Sample::of(&form, &format!("[{}]", operands.join(", ")));
        if let Some(sample) =
            sample.filter(|it| functions::find(name).is_some() && it.with(&it.operands).is_ok())
        {
            all.entry(name.to_owned()).or_default().push(sample);
        }
    }
    for (form, operands) in forms {
        all.entry((*form).to_owned())
            .or_default()
            .push(Sample::of(form, operands).unwrap());
    }
    all
}

/// Random bytes, read as decisions.
struct Dice<'a> {
    bytes: std::iter::Cycle<std::slice::Iter<'a, u8>>,
    spare: &'a [Value],
}

impl Dice<'_> {
    fn below(&mut self, sides: usize) -> usize {
        usize::from(*self.bytes.next().unwrap()) % sides
    }

    fn any_value(&mut self) -> Value {
        self.spare[self.below(self.spare.len())].clone()
    }

    /// Replaces about one part in `rarity`. Lists, sets and maps take only parts of their type.
    fn change(
        &mut self,
        value: &Value,
        rarity: usize,
        fixed_type: bool,
        replace: &mut dyn FnMut(&mut Self, &Value, bool) -> Value,
    ) -> Value {
        if self.below(rarity) == 0 {
            return replace(self, value, fixed_type);
        }
        let fixed_type = fixed_type || !matches!(value.ty(), Type::Tuple(_) | Type::Object(_));
        let parts: Vec<_> = value
            .parts()
            .into_iter()
            .map(|part| self.change(part, rarity, fixed_type, replace))
            .collect();
        match (value.expose(), value.ty()) {
            (View::Sequence(_), Type::List(element)) => Value::list((*element).clone(), parts),
            (View::Sequence(_), Type::Set(element)) => Value::set((*element).clone(), parts),
            (View::Sequence(_), _) => Value::tuple(parts),
            (View::Mapping(items), Type::Map(element)) => Value::map(
                (*element).clone(),
                items.keys().cloned().zip(parts).collect(),
            ),
            (View::Mapping(items), _) => Value::object(items.keys().cloned().zip(parts).collect()),
            _ => value.clone(),
        }
    }

    fn of_same_type(&mut self, value: &Value) -> Value {
        let other = self.any_value().convert(&value.ty());
        other
            .ok()
            .filter(|it| it.ty() == value.ty())
            .unwrap_or_else(|| value.clone())
    }

    fn operands(&mut self, sample: &Sample) -> Vec<Value> {
        let mut replace = |dice: &mut Self, value: &Value, fixed_type| {
            if fixed_type {
                dice.of_same_type(value)
            } else {
                dice.any_value()
            }
        };
        sample
            .operands
            .iter()
            .map(|it| self.change(it, 8, false, &mut replace))
            .collect()
    }
}

/// Tries `law` on each subject. It says whether the case was one that it could judge.
fn check(subjects: &BTreeMap<String, Vec<Sample>>, law: impl Fn(&Sample, &mut Dice) -> bool) {
    let spare = eval(
        r#"[0, 1, 2, -1, 1.5, "", "a", "k", "1", "é😀", "%s", "canary", true, false, null, [], [1], ["b", "a"],
            [1, "a"], [[1], []], {}, { k = 1 }, { canary = "x" }, toset(["b", "a"]), tolist([1, 2]), tomap({ k = "1" })]"#,
    );
    let spare: Vec<Value> = spare.unwrap().parts().into_iter().cloned().collect();
    let mut faults = Vec::new();
    for (name, samples) in subjects {
        let config = Config {
            failure_persistence: None,
            max_shrink_iters: 0,
            ..Config::default()
        };
        let mut runner =
            TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
        let judged = Cell::new(0);
        let outcome = runner.run(&any::<[u8; 32]>(), |bytes| {
            let mut dice = Dice {
                bytes: bytes.iter().cycle(),
                spare: &spare,
            };
            let sample = &samples[dice.below(samples.len())];
            judged.set(judged.get() + usize::from(law(sample, &mut dice)));
            Ok(())
        });
        match outcome {
            Err(error) => faults.push(format!("{name}: {error}")),
            Ok(()) if judged.get() < 10 => faults.push(format!("{name} was hardly tried")),
            Ok(()) => {}
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// Whether `early` could turn out to be `actual`.
fn allows(early: &Value, actual: &Value) -> bool {
    let all = |early: Vec<&Value>, actual: Vec<&Value>| {
        early.len() == actual.len()
            && early
                .iter()
                .zip(actual)
                .all(|(early, actual)| allows(early, actual))
    };
    match (early.expose(), actual.expose()) {
        (View::Unknown, _) => {
            actual.is_null() || !early.ty().is_primitive() || early.ty() == actual.ty()
        }
        (View::Null, View::Null) => true,
        (View::Sequence(_), View::Sequence(_)) => all(early.parts(), actual.parts()),
        (View::Mapping(left), View::Mapping(right)) => {
            left.keys().eq(right.keys()) && all(early.parts(), actual.parts())
        }
        _ => early.without_marks() == actual.without_marks(),
    }
}

fn shown(operands: &[Value]) -> Vec<String> {
    operands
        .iter()
        .map(|it| format!("{}: {}", it.expose_hcl("?"), it.ty()))
        .collect()
}

#[test]
fn every_function_has_samples() {
    let samples = samples(&[FORMS, DECLASSIFYING].concat());
    let is_tried = |name: &&str| {
        samples
            .keys()
            .any(|it| it == name || it.starts_with(&format!("{name}(")))
    };
    assert_eq!(
        functions::names()
            .filter(|name| !is_tried(name))
            .collect::<Vec<_>>(),
        [""; 0]
    );
}

#[test]
fn a_result_with_unknowns_never_contradicts_the_one_with_values() {
    check(
        &samples(&[FORMS, DECLASSIFYING].concat()),
        |sample, dice| {
            let operands = dice.operands(sample);
            let Ok(actual) = sample.with(&operands) else {
                return false;
            };
            let mut forget = |dice: &mut Dice, value: &Value, fixed_type: bool| {
                Value::unknown_of(if fixed_type || dice.below(2) == 0 {
                    value.ty()
                } else {
                    Type::Any
                })
            };
            let partial: Vec<_> = operands
                .iter()
                .map(|it| dice.change(it, 3, false, &mut forget))
                .collect();
            let early = sample.with(&partial).map_err(|problems| told(&problems));
            assert!(
                early.as_ref().is_ok_and(|early| allows(early, &actual)),
                "{}\n{:?} gave {early:?}\n{:?} gave {actual:?}",
                sample.form.span().text(),
                shown(&partial),
                shown(&operands)
            );
            true
        },
    );
}

/// What can be seen of a result does not depend on the secrets that went in, and no error shows one.
#[test]
fn sensitivity_survives() {
    let mut subjects = samples(FORMS);
    subjects.remove("nonsensitive");
    check(&subjects, |sample, dice| {
        let operands = dice.operands(sample);
        let is_canary = |value: &Value| value.expose_hcl("").contains("canary");
        let marked = |vary: bool| {
            let mut places = Dice {
                bytes: dice.bytes.clone(),
                spare: dice.spare,
            };
            let mut others = Dice {
                bytes: dice.bytes.clone(),
                spare: dice.spare,
            };
            let mut mark = |_: &mut Dice, value: &Value, _| {
                if vary {
                    others.of_same_type(value)
                } else {
                    value.clone()
                }
                .sensitive()
            };
            operands
                .iter()
                .map(|it| places.change(it, 3, false, &mut mark))
                .collect::<Vec<_>>()
        };
        let (first, second) = (marked(false), marked(true));
        let results = [sample.with(&first), sample.with(&second)];
        if let (Err(problems), false) = (&results[1], operands.iter().any(is_canary)) {
            assert!(!told(problems).contains("canary"), "{}", told(problems));
        }
        let [Ok(one), Ok(other)] = &results else {
            return false;
        };
        assert_eq!(
            one.masked(),
            other.masked(),
            "{} {:?} {:?}",
            sample.form.span().text(),
            shown(&first),
            shown(&second)
        );
        first.iter().any(Value::has_sensitive)
    });
}
