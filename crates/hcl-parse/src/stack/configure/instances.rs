//! `for_each` and `enabled`.

use super::reader::Reader;
use super::shape;
use crate::eval::{Type, Value, View};
use crate::stack::address::StageAddress;
use crate::stack::model::instance::{Instance, Instances, keyless};
use crate::stack::model::stack::Block;
use crate::stack::schema::stage::{ENABLED, FOR_EACH};
use crate::syntax::{Diagnostic, ProblemKind, Span};

/// How many instances one `for_each` may make.
const MOST_INSTANCES: usize = 10_000;

pub fn instances(reader: &Reader<'_>, block: &Block) -> Instances {
    known_instances(reader, block).unwrap_or(Instances::Unknown)
}

fn known_instances(reader: &Reader<'_>, block: &Block) -> Option<Instances> {
    let address = keyless(block)?;
    if block.body.expr(&ENABLED).is_some() && !reader.truth(&block.body, &ENABLED)? {
        return Some(Instances::Disabled);
    }
    let Some(expr) = block.body.expr(&FOR_EACH) else {
        return Some(Instances::Single(Instance::new(address, Value::null())));
    };
    let entries = reader.keep(entries(&reader.evaluate(expr)?, &expr.span()))??;
    let instances = entries.into_iter().map(|(key, value)| {
        let address = StageAddress::new(address.kind, &address.name, Some(key));
        Instance::new(address, value)
    });
    Some(Instances::Keyed(instances.collect()))
}

/// `None` while a key is unknown.
fn entries(collection: &Value, span: &Span) -> Result<Option<Vec<(String, Value)>>, Diagnostic> {
    let is_set = matches!(collection.ty(), Type::Set(_));
    if collection.is_sensitive() || (is_set && collection.has_sensitive()) {
        return Err(Diagnostic::error("the keys of `for_each` cannot be sensitive")
            .of_kind(ProblemKind::Sensitivity)
            .at(span, "")
            .with_help("keys are shown in addresses; if they are no secret, use nonsensitive(toset(keys(…)))"));
    }
    let wrong = |label: String| {
        Diagnostic::error("`for_each` must be a map, or a set of strings").at(span, label)
    };
    let check_count = |count: usize| match count {
        0..=MOST_INSTANCES => Ok(()),
        _ => Err(Diagnostic::error(format!(
            "`for_each` makes {count} instances, and the limit is {MOST_INSTANCES}"
        ))
        .at(span, "")),
    };
    match (collection.expose(), collection.ty()) {
        (View::Mapping(entries), _) => {
            check_count(entries.len())?;
            Ok(Some(Vec::from_iter(entries.clone())))
        }
        (View::Sequence(items), Type::Set(_)) => {
            check_count(items.len())?;
            let help = "turn each key into a string: toset([for key in … : tostring(key)])";
            let keys = items.iter().map(|item| match item.expose() {
                View::String(key) => Ok(Some((key.to_owned(), item.clone()))),
                View::Unknown => Ok(None),
                _ => {
                    Err(wrong(format!("this set holds {}", shape::describe(item))).with_help(help))
                }
            });
            keys.collect()
        }
        (View::Unknown, Type::Any | Type::Set(_) | Type::Map(_) | Type::Object(_)) => Ok(None),
        (View::Sequence(_) | View::Unknown, Type::List(_) | Type::Tuple(_)) => {
            Err(wrong("this is a list".into()).with_help("wrap a list of strings in toset(…)"))
        }
        _ => Err(wrong(format!("this is {}", shape::describe(collection)))),
    }
}
