//! Turns the `dynamic` blocks of a provider into plain ones, in which each argument is a list with
//! one value for each copy of the block. Nothing else then needs to know of iterators.

use std::sync::Arc;

use hcl::edit::Ident;
use hcl::edit::expr::{Expression, ForExpr, ForIntro, Object, ObjectKey};
use hcl::edit::structure::{Block, Body};

use crate::syntax::{Diagnostic, Diagnostics, SourceFile, Span};

/// The argument that marks such a block. It has one item for each copy.
pub const COPIES: &str = "dynamic";

/// A `dynamic` block that is not well formed is reported, and left out.
pub fn flatten(file: &Arc<SourceFile>, body: &mut Body, problems: &mut Diagnostics) {
    for mut item in std::mem::take(body) {
        if let Some(block) = item.as_block_mut() {
            let header = Span::of_header(file, block);
            // The inner ones come first, so that an outer iterator is in scope in their `for_each`.
            flatten(file, &mut block.body, problems);
            if block.has_ident("dynamic") && make_plain(block).is_none() {
                let help = "write dynamic \"NAME\" { for_each = …  content { … } }";
                let problem = Diagnostic::error("this `dynamic` block is not well formed");
                problems.push(problem.at(&header, "").with_help(help));
                continue;
            }
        }
        body.push(item);
    }
}

fn make_plain(block: &mut Block) -> Option<()> {
    let [label] = &block.labels[..] else {
        return None;
    };
    let keyword = Ident::try_new(label.as_str()).ok()?;
    let iterator = match block.body.remove_attribute("iterator") {
        Some(named) => named.value.as_variable()?.clone(),
        None => keyword.clone(),
    };
    let mut copies = block.body.remove_attribute("for_each")?;
    let [content] = <[Block; 1]>::try_from(block.body.remove_blocks("content")).ok()?;
    if !block.body.is_empty() {
        return None;
    }
    let items = pairs(std::mem::replace(&mut copies.value, true.into()));
    *copies.key = Ident::new(COPIES);
    block.body = content.body;
    block.body.push(copies);
    for_each_item(&mut block.body, &iterator, &items);
    block.labels.clear();
    *block.ident = keyword;
    Some(())
}

/// `[for key, value in COLLECTION : { key = key, value = value }]`
fn pairs(collection: Expression) -> Expression {
    let mut pair = Object::new();
    for name in ["key", "value"].map(Ident::new) {
        pair.insert(ObjectKey::from(name.clone()), Expression::from(name));
    }
    let mut intro = ForIntro::new(Ident::new("value"), collection);
    intro.key_var = Some(Ident::new("key").into());
    ForExpr::new(intro, pair).into()
}

/// Turns each value in `body` into `[for ITERATOR in ITEMS : VALUE]`.
fn for_each_item(body: &mut Body, iterator: &Ident, items: &Expression) {
    for mut attribute in body.attributes_mut() {
        let intro = ForIntro::new(iterator.clone(), items.clone());
        let value = attribute.value_mut();
        *value = ForExpr::new(intro, value.clone()).into();
    }
    for block in body.blocks_mut() {
        for_each_item(&mut block.body, iterator, items);
    }
}
