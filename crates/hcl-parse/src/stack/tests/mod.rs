mod reference;
mod schema;

use super::decode::top_level;
use super::schema::block::Schema;

/// Every block's schema, once: those of the top level, then the nested ones.
fn all_schemas() -> Vec<&'static Schema> {
    let mut all = top_level::schemas();
    let mut next = 0;
    while let Some(schema) = all.get(next).copied() {
        for nested in schema.blocks {
            if !all.iter().any(|known| std::ptr::eq(*known, *nested)) {
                all.push(nested);
            }
        }
        next += 1;
    }
    all
}

/// `helm`, or `data "vault"`.
fn title(schema: &Schema) -> String {
    match schema.labels {
        [kind, _] if kind.starts_with(char::is_lowercase) => format!("{} {kind:?}", schema.keyword),
        _ => schema.keyword.to_owned(),
    }
}
