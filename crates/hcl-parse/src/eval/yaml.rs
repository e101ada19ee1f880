//! Reads YAML as Terraform's `yamldecode` does.
//!
//! Values are built from the parser's events, so that numbers stay exact and an alias shares its
//! anchor's value: a document of aliases to aliases is measured, never expanded.

use std::collections::BTreeMap;

use base64::Engine;
use num_bigint::BigInt;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

use super::limits::{MIB, VALUE_BYTES, VALUE_DEPTH, too_deep};
use super::values::{Number, Type, Value, View};

/// Decodes one YAML document; an empty one is null. The error gives the line.
pub fn yaml_decode(text: &str) -> Result<Value, String> {
    let mut builder = Builder::default();
    for event in Parser::new_from_str(text.trim_start_matches('\u{feff}')) {
        let (event, span) =
            event.map_err(|error| format!("line {}: {}", error.marker().line(), error.info()))?;
        builder
            .accept(&event)
            .map_err(|problem| format!("line {}: {problem}", span.start.line()))?;
    }
    Ok(builder.document.unwrap_or_else(Value::null))
}

#[derive(Default)]
struct Builder {
    open: Vec<Open>,
    anchors: BTreeMap<usize, Value>,
    bytes: usize,
    document: Option<Value>,
}

/// A sequence or mapping whose end has not come yet. A mapping's items alternate: key, value.
struct Open {
    anchor: Option<usize>,
    is_mapping: bool,
    items: Vec<Value>,
    /// The positions of unquoted `<<` among the items.
    merges: Vec<usize>,
}

impl Builder {
    fn accept(&mut self, event: &Event<'_>) -> Result<(), String> {
        let (anchor, value) = match event {
            Event::SequenceStart { .. } | Event::MappingStart { .. } => {
                if self.open.len() >= VALUE_DEPTH {
                    return Err(too_deep());
                }
                self.open.push(Open {
                    anchor: event.anchor_id(),
                    is_mapping: matches!(event, Event::MappingStart { .. }),
                    items: Vec::new(),
                    merges: Vec::new(),
                });
                return self.count(&Value::null());
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let open = self
                    .open
                    .pop()
                    .ok_or("a collection ends that never began")?;
                (open.anchor, open.close()?)
            }
            Event::Alias { anchor_id, .. } => {
                let value = self.anchors.get(anchor_id).cloned();
                let value = value.ok_or("an alias cannot be used inside its own anchor")?;
                self.count(&value)?;
                (None, value)
            }
            _ => {
                let Some((text, style)) = event.scalar() else {
                    return Ok(());
                };
                let is_plain = matches!(style, ScalarStyle::Plain { .. });
                if let Some(open) = self.open.last_mut().filter(|_| is_plain && text == "<<") {
                    open.merges.push(open.items.len());
                }
                let value = match event.tag() {
                    Some(tag) => {
                        let core_tag = tag.suffix_in_namespace("tag:yaml.org,2002:");
                        tagged(text, is_plain, core_tag.as_deref())?
                    }
                    None if is_plain => plain(text),
                    None => Value::string(text),
                };
                self.count(&value)?;
                (event.anchor_id(), value)
            }
        };
        if value.depth() > VALUE_DEPTH {
            return Err(too_deep());
        }
        self.anchors
            .extend(anchor.map(|anchor| (anchor, value.clone())));
        match self.open.last_mut() {
            Some(open) => open.items.push(value),
            None if self.document.is_none() => self.document = Some(value),
            None => return Err("a second document starts here, and only one is allowed".into()),
        }
        Ok(())
    }

    fn count(&mut self, value: &Value) -> Result<(), String> {
        self.bytes += value.bytes();
        if self.bytes <= VALUE_BYTES {
            return Ok(());
        }
        Err(format!(
            "too large with its aliases expanded: the limit is {} MiB",
            VALUE_BYTES / MIB
        ))
    }
}

impl Open {
    fn close(self) -> Result<Value, String> {
        if !self.is_mapping {
            return Ok(Value::tuple(self.items));
        }
        let mut attributes = BTreeMap::new();
        for (index, [key, value]) in self.items.as_chunks().0.iter().enumerate() {
            if self.merges.binary_search(&(index * 2)).is_ok() {
                merge(&mut attributes, value)?;
                continue;
            }
            let key = key.convert(&Type::String).unwrap_or_else(|_| Value::null());
            let View::String(key) = key.expose() else {
                return Err("in the mapping that ends here, a key is null or a collection".into());
            };
            attributes.insert(key.to_owned(), value.clone());
        }
        Ok(Value::object(attributes))
    }
}

fn merge(attributes: &mut BTreeMap<String, Value>, source: &Value) -> Result<(), String> {
    let sources = match source.expose() {
        View::Sequence(sources) => sources,
        _ => std::slice::from_ref(source),
    };
    // Among several sources the first wins.
    for source in sources.iter().rev() {
        let View::Mapping(items) = source.expose() else {
            return Err("in the mapping that ends here, `<<` is given no mapping".into());
        };
        attributes.extend(items.clone());
    }
    Ok(())
}

fn tagged(text: &str, is_plain: bool, core_tag: Option<&str>) -> Result<Value, String> {
    let value = plain(text);
    match (core_tag, value.expose()) {
        (Some("str"), _) => Ok(Value::string(text)),
        (Some("binary"), _) => {
            let text: String = text.split_whitespace().collect();
            let decoded = base64::engine::general_purpose::STANDARD.decode(&text);
            decoded
                .map(|_| Value::string(text))
                .map_err(|_| "!!binary needs base64".into())
        }
        // In Terraform, a quoted scalar is a string even if it has this tag.
        (Some(_), _) if !is_plain => Ok(Value::string(text)),
        (Some("int" | "float"), View::Number(_))
        | (Some("bool"), View::Bool(_))
        | (Some("null"), View::Null)
        | (Some("timestamp"), View::String(_)) => Ok(value),
        (Some(_), _) => Err("the value does not fit its tag".into()),
        (None, _) => Err("only YAML's standard tags are supported".into()),
    }
}

fn plain(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::null(),
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            Value::bool(true)
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            Value::bool(false)
        }
        _ => match number(text) {
            Some(number) => Value::number(number),
            None => Value::string(timestamp(text).unwrap_or_else(|| text.to_owned())),
        },
    }
}

fn number(text: &str) -> Option<Number> {
    let (digits, radix) = match text.split_at_checked(2) {
        Some(("0x", digits)) => (digits, 16),
        Some(("0o", digits)) => (digits, 8),
        _ => return Number::parse(text).ok(),
    };
    let is_number = digits.len() < 1000 && digits.chars().all(|digit| digit.is_digit(radix));
    Number::from_integer(BigInt::parse_bytes(digits.as_bytes(), radix).filter(|_| is_number)?).ok()
}

/// A date or time, rewritten as RFC 3339.
fn timestamp(text: &str) -> Option<String> {
    if text.as_bytes().get(4) != Some(&b'-')
        || !text.starts_with(|first: char| first.is_ascii_digit())
    {
        return None;
    }
    let read = |format: &str, text: &str| {
        let parsed = jiff::fmt::strtime::parse(format, text).ok()?;
        let time = parsed
            .to_date()
            .ok()?
            .to_datetime(parsed.to_time().unwrap_or_default());
        let zone = match parsed.offset() {
            Some(offset) if !offset.is_zero() => text.get(text.len().checked_sub(6)?..)?,
            _ => "Z",
        };
        Some(format!("{}{zone}", time.strftime("%Y-%m-%dT%H:%M:%S")))
    };
    let zoned = text.replace('t', "T").replace('Z', "+00:00");
    read("%Y-%m-%d", text)
        .or_else(|| read("%Y-%m-%d %H:%M:%S%.f", text))
        .or_else(|| read("%Y-%m-%dT%H:%M:%S%.f%:z", &zoned))
}
