//! Rewrites a chart's schema into one that refuses only what every Helm is sure to refuse.
//!
//! A value may be unknown, and a keyword may be one that cannot be checked here or that versions of
//! Helm disagree on. So each part has two forms: one passes what *may* be valid, and the other what
//! *must* be. `not`, `if` and `oneOf` turn one into the other.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value as Json, json};

use super::merged::{OPEN, UNKNOWN};
use crate::system::json::{items, text};

/// Keywords that depend on the draft, the version of Helm or the network.
const UNSURE: [&str; 13] = [
    "format",
    "contentEncoding",
    "contentMediaType",
    "prefixItems",
    "additionalItems",
    "unevaluatedItems",
    "unevaluatedProperties",
    "dependentRequired",
    "dependentSchemas",
    "minContains",
    "maxContains",
    "$dynamicRef",
    "$recursiveRef",
];

/// The result is of draft 7.
pub(super) fn rewrite(schema: &Json) -> Json {
    let name = text(&schema["$schema"]);
    let draft = [4, 6, 7]
        .into_iter()
        .find(|it| name.contains(&format!("draft-0{it}")));
    let mut rewriter = Rewriter {
        whole: schema,
        draft: draft.unwrap_or(2020),
        numbers: BTreeMap::new(),
        pending: Vec::new(),
        has_inner_ids: schema.as_object().is_some_and(|it| it.values().any(has_id)),
    };
    let top = rewriter.shared(schema, Form::May);
    let mut definitions = Map::new();
    while let Some((number, part, form)) = rewriter.pending.pop() {
        definitions.insert(number.to_string(), rewriter.part(part, form));
    }
    json!({ "allOf": [top], "definitions": definitions })
}

/// Whether a part has an address of its own, which changes what its `$ref`s mean.
fn has_id(part: &Json) -> bool {
    let is_own = |id: &Json| id.as_str().is_some_and(|it| !it.starts_with('#'));
    let mut inner = part
        .as_object()
        .into_iter()
        .flat_map(|it| it.values())
        .chain(items(part));
    is_own(&part["$id"]) || inner.any(has_id)
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Form {
    May,
    Must,
}

impl Form {
    fn other(self) -> Self {
        match self {
            Self::May => Self::Must,
            Self::Must => Self::May,
        }
    }

    fn unsure(self) -> Json {
        Json::Bool(self == Self::May)
    }

    /// `check`, which tells only for a value that passes `is_settled`.
    fn given(self, is_settled: Json, check: Json) -> Json {
        json!({ "if": is_settled, "then": check, "else": self.unsure() })
    }
}

fn known() -> Json {
    json!({ "not": { "type": "object", "required": [UNKNOWN] } })
}

fn closed() -> Json {
    json!({ "properties": { OPEN: false } })
}

struct Rewriter<'a> {
    whole: &'a Json,
    draft: u16,
    /// Of the parts that are definitions, by their address in memory.
    numbers: BTreeMap<(usize, Form), usize>,
    pending: Vec<(usize, &'a Json, Form)>,
    has_inner_ids: bool,
}

impl<'a> Rewriter<'a> {
    /// A reference to `part`, which is then rewritten only once.
    fn shared(&mut self, part: &'a Json, form: Form) -> Json {
        let next = self.numbers.len();
        let number = *self
            .numbers
            .entry((std::ptr::from_ref(part).addr(), form))
            .or_insert(next);
        self.pending
            .extend((number == next).then_some((number, part, form)));
        json!({ "$ref": format!("#/definitions/{number}") })
    }

    /// For an entry or an item, which may be unknown.
    fn inner(&mut self, part: &'a Json, form: Form) -> Json {
        form.given(known(), self.part(part, form))
    }

    fn part(&mut self, part: &'a Json, form: Form) -> Json {
        let Some(keywords) = part.as_object() else {
            return part.as_bool().map_or(form.unsure(), Json::Bool);
        };
        // Up to draft 7, and in Helm 3 before 3.18.5, a `$ref` hides the keywords beside it.
        let only_ref = keywords.contains_key("$ref") && form == Form::May;
        let mut all = Vec::new();
        for (keyword, value) in keywords.iter().filter(|it| !only_ref || it.0 == "$ref") {
            let check = self.keyword(part, keyword, value, form);
            all.push(check.unwrap_or_else(|| form.unsure()));
        }
        all.retain(|it| *it != true);
        match all.len() {
            0 | 1 => all.pop().unwrap_or(Json::Bool(true)),
            _ => json!({ "allOf": all }),
        }
    }

    /// `None` if there is no telling what it does.
    fn keyword(
        &mut self,
        part: &'a Json,
        keyword: &str,
        value: &'a Json,
        form: Form,
    ) -> Option<Json> {
        let same = || json!({ keyword: value });
        let is_scalar = |it: &Json| !it.is_object() && !it.is_array();
        let all_known = || json!({ "additionalProperties": known() });
        Some(match keyword {
            "const" | "contains" | "propertyNames" if self.draft < 6 => return None,
            "if" if self.draft < 7 => return None,
            "type" | "minLength" | "maxLength" | "minItems" | "maxItems" => same(),
            "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => {
                value.is_number().then(same)?
            }
            "multipleOf" => value.is_u64().then(same)?,
            "const" => is_scalar(value).then(same)?,
            "enum" => items(value).all(is_scalar).then(same)?,
            "uniqueItems" if form == Form::May => form.given(
                json!({ "items": { "not": { "type": ["object", "array"] } } }),
                same(),
            ),
            "uniqueItems" => return None,
            "pattern" if is_portable(text(value)) => {
                form.given(json!({ "pattern": "^[ -~]*$" }), same())
            }
            "pattern" => return None,
            "minProperties" | "maxProperties" => form.given(all_known(), same()),
            "propertyNames" => form.given(all_known(), json!({ keyword: self.part(value, form) })),
            "required" => required(value.as_array()?, form)?,
            "properties" | "patternProperties" => {
                let mut entries = Map::new();
                for (name, inner) in value.as_object()? {
                    (keyword == "properties" || is_portable(name)).then_some(())?;
                    entries.insert(name.clone(), self.inner(inner, form));
                }
                let check = json!({ keyword: entries });
                if form == Form::May {
                    check
                } else {
                    json!({ "allOf": [check, closed()] })
                }
            }
            "additionalProperties" => {
                let names = |keyword: &str| {
                    let names = part[keyword]
                        .as_object()
                        .into_iter()
                        .flat_map(|it| it.keys());
                    Map::from_iter(names.map(|name| (name.clone(), Json::Bool(true))))
                };
                let patterns = names("patternProperties");
                patterns.keys().all(|it| is_portable(it)).then_some(())?;
                let inner = self.inner(value, form);
                json!({ "properties": names("properties"), "patternProperties": patterns, keyword: inner })
            }
            "items" if value.is_array() || part.get("prefixItems").is_some() => return None,
            "contains" if part.get("minContains").is_some() => return None,
            "items" | "contains" => json!({ keyword: self.inner(value, form) }),
            "dependencies" => {
                let mut all = vec![Json::Bool(true)];
                for (name, needs) in value.as_object().filter(|_| self.draft <= 7)? {
                    let then = match needs.as_array() {
                        Some(names) => required(names, form)?,
                        None => self.part(needs, form),
                    };
                    let has_it = required(&[name.as_str().into()], form.other())?;
                    all.push(
                        json!({ "if": { "type": "object", "allOf": [has_it] }, "then": then }),
                    );
                }
                json!({ "allOf": all })
            }
            "allOf" | "anyOf" => json!({ keyword: self.each(value, form) }),
            "not" => json!({ "not": self.shared(value, form.other()) }),
            "oneOf" => {
                let rivals = self.each(value, form.other());
                let at_most_one = json!({ "if": { "anyOf": rivals }, "then": { "oneOf": rivals } });
                json!({ "allOf": [{ "anyOf": self.each(value, form) }, at_most_one] })
            }
            "if" => {
                let mut all = vec![Json::Bool(true)];
                for (branch, condition) in [("then", form.other()), ("else", form)] {
                    if let Some(inner) = part.get(branch) {
                        all.push(json!({ "if": self.shared(value, condition), branch: self.part(inner, form) }));
                    }
                }
                json!({ "allOf": all })
            }
            "$ref" => {
                let pointer = text(value)
                    .strip_prefix('#')
                    .filter(|_| !self.has_inner_ids)?;
                let target = self
                    .whole
                    .pointer(&percent_decode_str(pointer).decode_utf8().ok()?)?;
                self.shared(target, form)
            }
            _ if UNSURE.contains(&keyword) => return None,
            _ => Json::Bool(true),
        })
    }

    fn each(&mut self, parts: &'a Json, form: Form) -> Vec<Json> {
        items(parts).map(|it| self.shared(it, form)).collect()
    }
}

fn required(names: &[Json], form: Form) -> Option<Json> {
    let check = json!({ "required": names });
    if form == Form::May {
        return Some(form.given(closed(), check));
    }
    let known = names
        .iter()
        .map(|it| Some((it.as_str()?.to_owned(), known())));
    Some(json!({ "required": names, "properties": known.collect::<Option<Map<_, _>>>()? }))
}

/// Whether Go and JSON Schema read the pattern alike, on printable ASCII.
fn is_portable(pattern: &str) -> bool {
    let plain = pattern.replace("(?:", "(");
    let (mut chars, mut in_class) = (plain.chars(), false);
    while let Some(c) = chars.next() {
        match c {
            '\\' if !chars
                .next()
                .is_some_and(|it| "dDwWsS.-+*?^$|/\\()[]{}".contains(it)) =>
            {
                return false;
            }
            '[' if in_class => return false,
            '[' | ']' => in_class = c == '[',
            _ => {}
        }
    }
    let odd = ["(?", "[]", "[^]", "&&", "--", "~~", "{,"];
    plain.is_ascii()
        && !odd.iter().any(|it| plain.contains(it))
        && regex::Regex::new(pattern).is_ok()
}
