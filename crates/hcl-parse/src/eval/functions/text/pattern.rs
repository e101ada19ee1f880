//! Regular expressions, in Go's syntax.

use std::collections::BTreeMap;

use regex::{Captures, Regex};

use crate::eval::functions::signature::Kind::{Any, Text};
use crate::eval::functions::signature::{
    Answer, Call, Fault, Function, check_count, check_length, function,
};
use crate::eval::values::{Type, Value};
use crate::syntax::regex_problem;

pub(in crate::eval) const FUNCTIONS: &[Function] = &[
    function("regex", &[Text, Text], Any, first_match),
    function("regexall", &[Text, Text], Any, all_matches),
    function("replace", &[Text, Text, Text], Text, replace),
];

const PATTERN_BYTES: usize = 64 * 1024;
const STEPS_TO_COMPILE: usize = 1000;

fn compile(call: &mut Call, pattern: &str, argument: usize) -> Answer<Regex> {
    if let Some(regex) = call.evaluator.patterns.get(pattern) {
        return Ok(regex.clone());
    }
    if pattern.len() > PATTERN_BYTES {
        return Err(Fault::limit(format!(
            "the pattern is too long: the limit is {PATTERN_BYTES} bytes"
        )));
    }
    call.evaluator
        .spend(STEPS_TO_COMPILE + 10 * pattern.len(), call.node)?;
    let regex = Regex::new(&translate(pattern)).map_err(|error| {
        let problem = "the regular expression is not valid";
        match call.evaluator.judges_another_tool() {
            // Go may take it, so `can` must not make that a verdict.
            true => Fault::limit(problem),
            false => Fault::argument(argument, problem).quoting(regex_problem(&error)),
        }
    })?;
    call.evaluator
        .patterns
        .insert(pattern.to_owned(), regex.clone());
    Ok(regex)
}

/// Rewrites what Go reads differently: its classes are ASCII, it has `\Q…\E`, and it takes more
/// characters literally.
fn translate(pattern: &str) -> String {
    let mut out = String::new();
    let mut rest = pattern;
    let mut in_class = false;
    while let Some(character) = take_char(&mut rest) {
        match character {
            '\\' => translate_escape(&mut rest, &mut out),
            '[' if !in_class => {
                in_class = true;
                out.push('[');
                for (first, written) in [('^', "^"), (']', "\\]")] {
                    if let Some(after) = rest.strip_prefix(first) {
                        rest = after;
                        out.push_str(written);
                    }
                }
            }
            '[' if rest.starts_with(':') && rest.contains(":]") => {
                let (name, after) = rest.split_once(":]").unwrap_or_default();
                out.push_str(&format!("[{name}:]"));
                rest = after;
            }
            ']' => {
                in_class = false;
                out.push(']');
            }
            '[' | '&' | '~' if in_class => out.extend(['\\', character]),
            '-' if in_class && out.ends_with('-') => out.push_str("\\-"),
            '{' if !in_class && !starts_repetition(rest) => out.push_str("\\{"),
            _ => out.push(character),
        }
    }
    out
}

fn take_char(rest: &mut &str) -> Option<char> {
    let mut characters = rest.chars();
    let first = characters.next();
    *rest = characters.as_str();
    first
}

fn translate_escape(rest: &mut &str, out: &mut String) {
    match take_char(rest) {
        Some('d') => out.push_str("[0-9]"),
        Some('D') => out.push_str("[^0-9]"),
        Some('w') => out.push_str("[0-9A-Za-z_]"),
        Some('W') => out.push_str("[^0-9A-Za-z_]"),
        Some('s') => out.push_str(r"[\t\n\f\r ]"),
        Some('S') => out.push_str(r"[^\t\n\f\r ]"),
        Some('b') => out.push_str(r"(?-u:\b)"),
        Some('B') => out.push_str(r"(?-u:\B)"),
        Some(literal @ ('<' | '>')) => out.push(literal),
        Some('Q') => {
            let (literal, after) = rest.split_once(r"\E").unwrap_or((rest, ""));
            out.push_str(&regex::escape(literal));
            *rest = after;
        }
        Some(letter @ ('p' | 'P' | 'x')) if rest.starts_with('{') => {
            let (name, after) = rest.split_once('}').unwrap_or((rest, ""));
            out.push_str(&format!("\\{letter}{name}}}"));
            *rest = after;
        }
        other => out.extend(std::iter::once('\\').chain(other)),
    }
}

fn starts_repetition(after_brace: &str) -> bool {
    let after_counts = after_brace.trim_start_matches(|it: char| it.is_ascii_digit() || it == ',');
    after_brace.starts_with(|it: char| it.is_ascii_digit()) && after_counts.starts_with('}')
}

/// A string with no groups, a tuple with unnamed ones, an object with named ones.
fn match_value(regex: &Regex, captures: Option<&Captures>) -> Answer {
    let group = |index| {
        let found = captures.and_then(|captures| captures.get(index));
        found.map_or(Value::null_of(Type::String), |it| {
            Value::string(it.as_str())
        })
    };
    let names = regex.capture_names().enumerate();
    let named: BTreeMap<_, _> = names
        .filter_map(|(index, name)| Some((name?.to_owned(), group(index))))
        .collect();
    match (regex.captures_len() - 1, named.len()) {
        (0, _) => Ok(group(0)),
        (groups, 0) => Ok(Value::tuple((1..=groups).map(group).collect())),
        (groups, names) if groups == names => Ok(Value::object(named)),
        _ => Err(Fault::argument(
            0,
            "either all groups must have a name, or none",
        )),
    }
}

fn first_match(call: &mut Call) -> Answer {
    let pattern = call.text(0)?.to_owned();
    let regex = compile(call, &pattern, 0)?;
    let captures = regex.captures(call.text(1)?);
    let value = match_value(&regex, captures.as_ref())?;
    captures
        .map(|_| value)
        .ok_or_else(|| Fault::new("the pattern matches no part of the text"))
}

fn all_matches(call: &mut Call) -> Answer {
    let (pattern, text) = (call.text(0)?.to_owned(), call.text(1)?.to_owned());
    let regex = compile(call, &pattern, 0)?;
    let element = match_value(&regex, None)?.ty();
    let (mut matches, mut bytes) = (Vec::new(), 0);
    for captures in regex.captures_iter(&text) {
        call.evaluator.spend(4 * regex.captures_len(), call.node)?;
        let found = match_value(&regex, Some(&captures))?;
        bytes += found.bytes();
        call.evaluator.admit_bytes(bytes, call.node)?;
        matches.push(found);
        check_count(matches.len())?;
    }
    Ok(Value::list(element, matches))
}

/// Between slashes, what is sought is a regular expression.
fn replace(call: &mut Call) -> Answer {
    let (text, sought) = (call.text(0)?.to_owned(), call.text(1)?.to_owned());
    let replacement = call.text(2)?.to_owned();
    let Some(pattern) = sought.strip_prefix('/').and_then(|it| it.strip_suffix('/')) else {
        let count = text.matches(&sought).count();
        call.evaluator.spend(count, call.node)?;
        check_length(count.saturating_mul(replacement.len()))?;
        return Ok(Value::string(text.replace(&sought, &replacement)));
    };
    let regex = compile(call, pattern, 1)?;
    let references = replacement.matches('$').count();
    let (mut out, mut done) = (String::new(), 0);
    for captures in regex.captures_iter(&text) {
        call.evaluator.spend(4 + references, call.node)?;
        let found = captures.get(0).map_or(done..done, |it| it.range());
        check_length(out.len().max(found.len().saturating_mul(references)))?;
        out.push_str(text.get(done..found.start).unwrap_or_default());
        captures.expand(&replacement, &mut out);
        done = found.end;
    }
    out.push_str(text.get(done..).unwrap_or_default());
    Ok(Value::string(out))
}
