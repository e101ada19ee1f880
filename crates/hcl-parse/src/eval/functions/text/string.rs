//! Strings. Lengths and positions count characters as a reader sees them.

use unicode_segmentation::UnicodeSegmentation;

use crate::eval::functions::signature::Kind::{Bool, Num, Text, Texts};
use crate::eval::functions::signature::{
    Answer, Call, Function, check_length, function, text_list,
};
use crate::eval::values::Value;

pub(in crate::eval) const FUNCTIONS: &[Function] = &[
    function("chomp", &[Text], Text, |call| {
        Ok(Value::string(call.text(0)?.trim_end_matches(['\r', '\n'])))
    }),
    function("endswith", &[Text, Text], Bool, |call| {
        Ok(Value::bool(call.text(0)?.ends_with(call.text(1)?)))
    }),
    function("indent", &[Num, Text], Text, indent),
    function("join", &[Text, Texts], Text, join).variadic(),
    function("lower", &[Text], Text, lower),
    function("split", &[Text, Text], Texts, split),
    function("startswith", &[Text, Text], Bool, |call| {
        Ok(Value::bool(call.text(0)?.starts_with(call.text(1)?)))
    }),
    function("strcontains", &[Text, Text], Bool, |call| {
        Ok(Value::bool(call.text(0)?.contains(call.text(1)?)))
    }),
    function("strrev", &[Text], Text, |call| {
        Ok(Value::string(
            call.text(0)?.graphemes(true).rev().collect::<String>(),
        ))
    }),
    function("substr", &[Text, Num, Num], Text, substr),
    function("title", &[Text], Text, title),
    function("trim", &[Text, Text], Text, trim),
    function("trimprefix", &[Text, Text], Text, |call| {
        let text = call.text(0)?;
        Ok(Value::string(
            text.strip_prefix(call.text(1)?).unwrap_or(text),
        ))
    }),
    function("trimspace", &[Text], Text, |call| {
        Ok(Value::string(call.text(0)?.trim()))
    }),
    function("trimsuffix", &[Text, Text], Text, |call| {
        let text = call.text(0)?;
        Ok(Value::string(
            text.strip_suffix(call.text(1)?).unwrap_or(text),
        ))
    }),
    function("upper", &[Text], Text, |call| {
        Ok(Value::string(
            call.text(0)?.chars().map(uppercase).collect::<String>(),
        ))
    }),
];

/// One character for one, as in Go: `ß` stays.
fn uppercase(character: char) -> char {
    let mut upper = character.to_uppercase();
    upper
        .next()
        .filter(|_| upper.next().is_none())
        .unwrap_or(character)
}

fn lower(call: &mut Call) -> Answer {
    let lower = call
        .text(0)?
        .chars()
        .filter_map(|it| it.to_lowercase().next());
    Ok(Value::string(lower.collect::<String>()))
}

fn title(call: &mut Call) -> Answer {
    let mut starts_word = true;
    let title = call.text(0)?.chars().map(|character| {
        let separates = if character.is_ascii() {
            !character.is_ascii_alphanumeric() && character != '_'
        } else {
            character.is_whitespace()
        };
        if std::mem::replace(&mut starts_word, separates) {
            uppercase(character)
        } else {
            character
        }
    });
    Ok(Value::string(title.collect::<String>()))
}

fn indent(call: &mut Call) -> Answer {
    let (width, text) = (call.size(0)?, call.text(1)?);
    check_length(width.saturating_mul(text.matches('\n').count().max(1)))?;
    Ok(Value::string(
        text.replace('\n', &format!("\n{}", " ".repeat(width))),
    ))
}

fn join(call: &mut Call) -> Answer {
    let separator = call.text(0)?;
    let lists = (1..call.arguments.len()).map(|index| call.texts(index));
    let texts = lists.collect::<Answer<Vec<_>>>()?.concat();
    let gaps = texts.len().saturating_sub(1);
    check_length(separator.len().saturating_mul(gaps))?;
    Ok(Value::string(texts.join(separator)))
}

fn split(call: &mut Call) -> Answer {
    match (call.text(0)?, call.text(1)?) {
        ("", text) => text_list(text.chars()),
        (separator, text) => text_list(text.split(separator)),
    }
}

/// A negative offset counts from the end, and a negative length reaches to it.
fn substr(call: &mut Call) -> Answer {
    let (text, offset) = (call.text(0)?, call.integer(1)?);
    let distance = usize::try_from(offset.unsigned_abs()).unwrap_or(usize::MAX);
    let start = if offset < 0 {
        text.graphemes(true).count().saturating_sub(distance)
    } else {
        distance
    };
    let length = usize::try_from(call.integer(2)?).unwrap_or(usize::MAX);
    let kept = text.graphemes(true).skip(start).take(length);
    Ok(Value::string(kept.collect::<String>()))
}

fn trim(call: &mut Call) -> Answer {
    let unwanted: std::collections::BTreeSet<char> = call.text(1)?.chars().collect();
    Ok(Value::string(
        call.text(0)?.trim_matches(|it| unwanted.contains(&it)),
    ))
}
