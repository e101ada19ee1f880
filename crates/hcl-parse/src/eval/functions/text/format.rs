//! `format` and `formatlist`.

use unicode_segmentation::UnicodeSegmentation;

use crate::eval::functions::signature::Kind::{Nullable, Text, Texts};
use crate::eval::functions::signature::{Answer, Call, Fault, Function, check_length, function};
use crate::eval::values::number::positional;
use crate::eval::values::{Number, Type, Value, View};

pub(in crate::eval) const FUNCTIONS: &[Function] = &[
    function("format", &[Text, Nullable], Text, format)
        .last_optional()
        .variadic(),
    function("formatlist", &[Text, Nullable], Texts, format_list)
        .last_optional()
        .variadic(),
];

const PRECISION: usize = 10_000;

fn format(call: &mut Call) -> Answer {
    let values = call.arguments.get(1..).unwrap_or_default();
    let (text, steps) = render(call.text(0)?, values)?;
    call.evaluator.spend(steps, call.node)?;
    Ok(Value::string(text))
}

/// Lists are walked together; any other argument is repeated.
fn format_list(call: &mut Call) -> Answer {
    let spec = call.text(0)?.to_owned();
    let values = call.arguments.get(1..).unwrap_or_default().to_vec();
    let mut count = None;
    for (index, value) in values.iter().enumerate() {
        if let View::Sequence(items) = value.expose()
            && *count.get_or_insert(items.len()) != items.len()
        {
            let problem = "all lists must have the same length";
            return Err(Fault::argument(index + 1, problem));
        }
    }
    let (mut lines, mut bytes) = (Vec::new(), 0);
    for position in 0..count.unwrap_or(1) {
        let row = values.iter().map(|value| match value.expose() {
            View::Sequence(items) => items.get(position).unwrap_or(value).clone(),
            _ => value.clone(),
        });
        let (line, steps) = render(&spec, &row.collect::<Vec<_>>())?;
        bytes += line.len();
        call.evaluator.spend(steps + values.len(), call.node)?;
        call.evaluator.admit_bytes(bytes, call.node)?;
        lines.push(Value::string(line));
    }
    Ok(Value::list(Type::String, lines))
}

/// The text, and the steps that it took.
fn render(spec: &str, values: &[Value]) -> Answer<(String, usize)> {
    let (mut out, mut rest) = (String::new(), spec);
    let (mut next, mut used, mut steps) = (0, 0, 0);
    while let Some((before, after)) = rest.split_once('%') {
        out.push_str(before);
        rest = after;
        if let Some(after) = rest.strip_prefix('%') {
            out.push('%');
            rest = after;
            continue;
        }
        let verb = Verb::parse(&mut rest)?;
        let index = verb.argument.unwrap_or(next);
        let Some(value) = values.get(index) else {
            let problem = "the format needs more values than are given; write %% for a literal %";
            return Err(Fault::argument(0, problem));
        };
        out.push_str(&verb.render(value, index + 1)?);
        check_length(out.len())?;
        next = index + 1;
        used = used.max(next);
        steps += 4 + value.bytes() / 32 + verb.precision.unwrap_or(0) / 8;
        if steps > crate::eval::limits::STEPS {
            return Ok((out, steps));
        }
    }
    if used < values.len() {
        let problem = "the format has no verb for this value";
        return Err(Fault::argument(used + 1, problem));
    }
    Ok((out + rest, steps))
}

/// `%[flags][width][.precision][[argument]]letter`
struct Verb<'a> {
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    argument: Option<usize>,
    letter: char,
}

fn take_while<'a>(rest: &mut &'a str, wanted: impl Fn(char) -> bool) -> &'a str {
    let (taken, after) = rest.split_at(rest.find(|it| !wanted(it)).unwrap_or(rest.len()));
    *rest = after;
    taken
}

fn take_number(rest: &mut &str) -> usize {
    match take_while(rest, |it| it.is_ascii_digit()) {
        "" => 0,
        digits => digits.parse().unwrap_or(usize::MAX),
    }
}

impl<'a> Verb<'a> {
    fn parse(rest: &mut &'a str) -> Answer<Self> {
        let malformed = || Fault::argument(0, "a verb is incomplete; write %% for a literal %");
        let flags = take_while(rest, |it| "+-# 0".contains(it));
        let width = take_number(rest);
        check_length(width)?;
        let precision = rest.strip_prefix('.').map(|after| {
            *rest = after;
            take_number(rest)
        });
        if precision.is_some_and(|it| it > PRECISION) {
            return Err(Fault::limit(format!(
                "the precision is too large: the limit is {PRECISION}"
            )));
        }
        let mut argument = None;
        if let Some(after) = rest.strip_prefix('[') {
            *rest = after;
            argument = Some(take_number(rest).checked_sub(1).ok_or_else(malformed)?);
            *rest = rest.strip_prefix(']').ok_or_else(malformed)?;
        }
        let mut characters = rest.chars();
        let letter = characters.next().ok_or_else(malformed)?;
        *rest = characters.as_str();
        Ok(Self {
            flags,
            width,
            precision,
            argument,
            letter,
        })
    }

    fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    fn render(&self, value: &Value, index: usize) -> Answer<String> {
        let ty = match self.letter {
            'v' => Type::Any,
            't' => Type::Bool,
            's' | 'q' => Type::String,
            'b' | 'd' | 'o' | 'x' | 'X' | 'e' | 'E' | 'f' | 'g' | 'G' => Type::Number,
            other => {
                let fault = Fault::argument(0, "there is no such verb; write %% for a literal %");
                return Err(fault.quoting(format!("%{other}")));
            }
        };
        let value = value
            .convert(&ty)
            .map_err(|problem| Fault::argument(index, problem))?;
        let json = |value: &Value| value.expose_json_text().unwrap_or_default();
        Ok(match (self.letter, value.expose()) {
            ('v', View::String(text)) if !self.has('#') => self.padded(text),
            ('v', View::Number(number)) if !self.has('#') => {
                let sign = if number.is_negative() { "-" } else { "" };
                self.padded(&format!("{sign}{}", general(number, None)))
            }
            ('v', _) => self.padded(&json(&value)),
            (_, View::Bool(truth)) => truth.to_string(),
            (letter, View::String(text)) => {
                let kept = self.precision.filter(|it| *it > 0).unwrap_or(usize::MAX);
                let text: String = text.graphemes(true).take(kept).collect();
                match letter {
                    'q' => self.padded(&json(&Value::string(text))),
                    _ => self.padded(&text),
                }
            }
            ('b' | 'd' | 'o' | 'x' | 'X', View::Number(number)) => self.integer(number, index)?,
            (_, View::Number(number)) => self.float(number),
            _ => return Err(Fault::argument(index, "only %v can format null")),
        })
    }

    fn padded(&self, text: &str) -> String {
        let length = text.graphemes(true).take(self.width).count();
        let missing = self.width - length;
        let padding = if self.has('0') { "0" } else { " " }.repeat(missing);
        if self.has('-') {
            format!("{text}{padding}")
        } else {
            padding + text
        }
    }

    fn integer(&self, number: &Number, index: usize) -> Answer<String> {
        let integer = number
            .to_integer()
            .ok_or_else(|| Fault::argument(index, "a whole number is required"))?;
        let (radix, prefix) = match self.letter {
            'b' => (2, "0b"),
            'o' => (8, "0"),
            'x' | 'X' => (16, "0x"),
            _ => (10, ""),
        };
        let digits = integer.magnitude().to_str_radix(radix);
        let zeros = "0".repeat(self.precision.unwrap_or(0).saturating_sub(digits.len()));
        let prefix = if self.has('#') { prefix } else { "" };
        Ok(self.signed(number, prefix, &(zeros + &digits), self.precision.is_none()))
    }

    fn float(&self, number: &Number) -> String {
        let places = self.precision.unwrap_or(6) as i64;
        let digits = match self.letter {
            'f' => {
                let digits = number.scaled(places).to_string();
                positional(&digits, digits.len() as i64 - places)
            }
            'e' | 'E' => {
                let (digits, point) = number.significant_digits(places + 1);
                scientific(&digits, point)
            }
            _ => general(number, self.precision),
        };
        self.signed(number, "", &digits, true)
    }

    fn signed(
        &self,
        number: &Number,
        prefix: &str,
        digits: &str,
        may_fill_with_zeros: bool,
    ) -> String {
        let sign = match () {
            () if number.is_negative() => "-",
            () if self.has('+') => "+",
            () if self.has(' ') => " ",
            () => "",
        };
        let missing = self
            .width
            .saturating_sub(sign.len() + prefix.len() + digits.len());
        let text = if self.has('-') {
            [sign, prefix, digits, &" ".repeat(missing)].concat()
        } else if self.has('0') && may_fill_with_zeros {
            [sign, prefix, &"0".repeat(missing), digits].concat()
        } else {
            [&" ".repeat(missing), sign, prefix, digits].concat()
        };
        if self.letter.is_ascii_uppercase() {
            text.to_ascii_uppercase()
        } else {
            text
        }
    }
}

fn scientific(digits: &str, point: i64) -> String {
    format!("{}e{:+03}", positional(digits, 1), point - 1)
}

/// `%g`, without the sign: an exponent only for large and small numbers.
fn general(number: &Number, precision: Option<usize>) -> String {
    let precision = precision.map(|it| it.max(1) as i64);
    let (digits, point) = match precision {
        Some(count) => number.significant_digits(count),
        None => number.shortest_digits(),
    };
    match digits.trim_end_matches('0') {
        "" => "0".to_owned(),
        digits if point < -3 || point > precision.unwrap_or(6) => scientific(digits, point),
        digits => positional(digits, point),
    }
}
