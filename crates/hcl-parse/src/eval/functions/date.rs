//! Timestamps, written as in RFC 3339.

use jiff::SignedDuration;
use jiff::civil::DateTime;

use super::signature::Kind::{Num, Text};
use super::signature::{Answer, Call, Fault, Function, function};
use crate::eval::values::Value;

pub(super) const FUNCTIONS: &[Function] = &[
    function("formatdate", &[Text, Text], Text, format_date),
    function("timeadd", &[Text, Text], Text, add),
    function("timecmp", &[Text, Text], Num, |call| {
        let (left, right) = (moment(call, 0)?, moment(call, 1)?);
        let offsets = SignedDuration::from_mins(left.offset_minutes - right.offset_minutes);
        Ok(Value::int(
            left.local.duration_since(right.local).cmp(&offsets) as i64,
        ))
    }),
];

struct Moment {
    local: DateTime,
    offset_minutes: i64,
}

fn moment(call: &Call, index: usize) -> Answer<Moment> {
    let text = call.text(index)?;
    let problem = "a timestamp such as 2030-01-31T12:00:00Z is required";
    Moment::parse(text).ok_or_else(|| Fault::argument(index, problem).quoting(text))
}

/// Whether `text` is `shape` with a digit for each `0`.
fn has_shape(text: &str, shape: &str) -> bool {
    text.len() == shape.len()
        && text
            .bytes()
            .zip(shape.bytes())
            .all(|(byte, wanted)| byte == wanted || wanted == b'0' && byte.is_ascii_digit())
}

impl Moment {
    fn parse(text: &str) -> Option<Self> {
        let (local, offset_minutes) = match text.strip_suffix('Z') {
            Some(local) => (local, 0),
            None => {
                let (local, zone) = text.split_at_checked(text.len().checked_sub(6)?)?;
                let (hours, minutes) = zone.get(1..)?.split_once(':')?;
                let (hours, minutes): (i64, i64) = (hours.parse().ok()?, minutes.parse().ok()?);
                let sign = [("+00:00", 1), ("-00:00", -1)]
                    .into_iter()
                    .find(|(shape, _)| has_shape(zone, shape))?
                    .1;
                (hours < 24 && minutes < 60).then_some((local, sign * (hours * 60 + minutes)))?
            }
        };
        let (whole, fraction) = local.split_once('.').unwrap_or((local, "0"));
        let is_valid = has_shape(whole, "0000-00-00T00:00:00")
            && !whole.ends_with("60")
            && fraction.bytes().all(|it| it.is_ascii_digit());
        let local = format!("{whole}.{}", fraction.get(..9).unwrap_or(fraction));
        Some(Self {
            local: local.parse().ok().filter(|_| is_valid)?,
            offset_minutes,
        })
    }

    fn offset(&self, separator: &str) -> String {
        let sign = if self.offset_minutes < 0 { '-' } else { '+' };
        let minutes = self.offset_minutes.abs();
        format!("{sign}{:02}{separator}{:02}", minutes / 60, minutes % 60)
    }

    fn field(&self, letters: &str) -> Option<String> {
        let directive = match letters {
            "YYYY" => return Some(format!("{:04}", self.local.year())),
            "YY" => return Some(format!("{:02}", self.local.year() % 100)),
            "Z" if self.offset_minutes == 0 => "Z",
            "ZZZ" if self.offset_minutes == 0 => "UTC",
            "Z" | "ZZZZZ" => return Some(self.offset(":")),
            "ZZZ" | "ZZZZ" => return Some(self.offset("")),
            "MMMM" => "%B",
            "MMM" => "%b",
            "MM" => "%m",
            "M" => "%-m",
            "DD" => "%d",
            "D" => "%-d",
            "EEEE" => "%A",
            "EEE" => "%a",
            "hh" => "%H",
            "h" => "%-H",
            "HH" => "%I",
            "H" => "%-I",
            "AA" => "%p",
            "aa" => "%P",
            "mm" => "%M",
            "m" => "%-M",
            "ss" => "%S",
            "s" => "%-S",
            _ => return None,
        };
        jiff::fmt::strtime::format(directive, self.local).ok()
    }
}

fn format_date(call: &mut Call) -> Answer {
    let moment = moment(call, 1)?;
    let mut characters = call.text(0)?.chars().peekable();
    let (mut out, mut in_quotes) = (String::new(), false);
    while let Some(character) = characters.next() {
        match character {
            '\'' if characters.next_if_eq(&'\'').is_some() => out.push('\''),
            '\'' => in_quotes = !in_quotes,
            _ if in_quotes || !character.is_ascii_alphabetic() => out.push(character),
            _ => {
                let mut letters = String::from(character);
                letters.extend(std::iter::from_fn(|| characters.next_if_eq(&character)));
                let problem = "these letters name no field; put literal text in single quotes";
                let field = moment.field(&letters);
                out += &field.ok_or_else(|| Fault::argument(0, problem).quoting(&letters))?;
            }
        }
    }
    if in_quotes {
        return Err(Fault::argument(0, "a single quote is not closed"));
    }
    Ok(Value::string(out))
}

fn add(call: &mut Call) -> Answer {
    let (moment, text) = (moment(call, 0)?, call.text(1)?);
    let problem = "a duration such as 90m or -1h30m is required; the largest unit is h";
    let nanoseconds = duration(text).ok_or_else(|| Fault::argument(1, problem).quoting(text))?;
    let added = SignedDuration::from_nanos(nanoseconds);
    let local = (moment.local.checked_add(added).ok())
        .filter(|it| it.year() >= 0)
        .ok_or_else(|| Fault::new("the result is outside the years 0 to 9999"))?;
    let zone = moment.field("Z").unwrap_or_default();
    Ok(Value::string(format!("{:.0}{zone}", local)))
}

/// A duration as Go writes it, in nanoseconds.
fn duration(text: &str) -> Option<i64> {
    let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
    if rest == "0" {
        return Some(0);
    }
    let is_numeric = |it: char| it.is_ascii_digit() || it == '.';
    let mut total = 0i64;
    loop {
        let (amount, after) = rest.split_at(rest.find(|it| !is_numeric(it))?);
        let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        let unit: i64 = match unit {
            "ns" => 1,
            "us" | "µs" | "μs" => 1_000,
            "ms" => 1_000_000,
            "s" => 1_000_000_000,
            "m" => 60_000_000_000,
            "h" => 3_600_000_000_000,
            _ => return None,
        };
        amount.parse::<f64>().ok()?;
        let (whole, fraction) = amount.split_once('.').unwrap_or((amount, ""));
        let whole = format!("0{whole}").parse::<i64>().ok()?.checked_mul(unit)?;
        let fraction = format!("0.{fraction}").parse::<f64>().ok()? * unit as f64;
        total = total
            .checked_add(whole)?
            .checked_add(fraction.round() as i64)?;
        rest = after;
        if rest.is_empty() {
            return Some(if text.starts_with('-') { -total } else { total });
        }
    }
}
