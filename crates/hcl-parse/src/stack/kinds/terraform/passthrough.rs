//! `passthrough = true`: a stage whose module's variables are the stack's.

use std::collections::BTreeMap;
use std::path::Path;

use super::schema;
use crate::eval::{Value, View, evaluate_constant};
use crate::stack::configure::remote_source;
use crate::stack::disk::{module_folder, paths};
use crate::stack::model::context::Context;
use crate::stack::model::stack::{Block, Passthrough, Stack, Variable};
use crate::syntax::{Diagnostic, Diagnostics};
use crate::terraform::ModuleTree;

/// Adds the module's variables to the stack's.
pub fn declare(stack: &mut Stack, problems: &mut Diagnostics) {
    let mut found = None;
    for block in &stack.blocks {
        if let Some(source) = problems.keep(source_of(block, found.is_some())).flatten() {
            let written = block.body.expr(&schema::SOURCE);
            let file = written.map_or(block.span().file(), |it| it.file());
            let dir = paths::resolve(file.dir(), Path::new(source));
            found = Some((block.address.clone(), dir));
        }
    }
    let Some((stage, dir)) = found else { return };
    let module = ModuleTree::read(&dir, module_folder::likely_engine(&dir), None, &stack.root);
    stack.incomplete |= !module.is_root_complete();
    let names = module.root_variables().iter().map(|it| it.name.clone());
    let (in_both, only_in_module) = names.partition(|name| stack.variables.contains_key(name));
    stack.passthrough = Some(Passthrough {
        stage,
        only_in_module,
        in_both,
    });
    for declared in module.root_variables() {
        let variable = Variable {
            span: declared.span.clone(),
            constraint: declared.constraint.clone(),
            parses_text: declared.typed && Variable::is_complex(&declared.constraint),
            default: None,
            description: None,
            sensitive: declared.sensitive || declared.ephemeral,
            nullable: true,
            validations: Vec::new(),
            references: Vec::new(),
        };
        stack
            .variables
            .entry(declared.name.clone())
            .or_insert(variable);
    }
}

/// The module's folder, if the block has `passthrough = true`.
fn source_of(block: &Block, has_another: bool) -> Result<Option<&str>, Diagnostic> {
    let (Some(flag), None) = (
        block.body.expr(&schema::PASSTHROUGH),
        block.removal_destroys,
    ) else {
        return Ok(None);
    };
    let refuse = |why: &str, help: &str| {
        Err(Diagnostic::error(format!("`passthrough` {why}"))
            .at(&flag.span(), "")
            .with_help(help))
    };
    let source = block.body.expr(&schema::SOURCE);
    let source = source.and_then(|it| it.node().as_str());
    let is_fetched = |source: &str| {
        source.contains("::")
            || source.contains("://")
            || remote_source::is_git(source)
            || block.body.expr(&schema::VERSION).is_some()
    };
    let elsewhere = "leave it out, and pass the module's variables in `inputs`";
    match evaluate_constant(flag).as_ref().map(Value::expose) {
        Ok(View::Bool(false)) => Ok(None),
        Ok(View::Bool(true)) if has_another => refuse("is set on two stages", elsewhere),
        Ok(View::Bool(true)) if block.has_for_each() => {
            refuse("cannot go with `for_each`", elsewhere)
        }
        Ok(View::Bool(true)) => match source.filter(|source| !is_fetched(source)) {
            None => refuse(
                "needs a `source` that is a local path, written out",
                elsewhere,
            ),
            local => Ok(local),
        },
        _ => refuse("must be `true` or `false`", "write the value out"),
    }
}

/// The block's `inputs` with the stack's variables added, if it has `passthrough = true`.
pub fn inputs(context: &Context, block: &Block, written: Option<&Value>) -> Option<Value> {
    let stack = context.stack();
    let passthrough = (stack.passthrough.as_ref()).filter(|it| it.stage == block.address)?;
    let mut inputs = match written.map(|written| (written, written.expose())) {
        None => BTreeMap::new(),
        Some((all, View::Mapping(entries))) => (entries.keys())
            .filter_map(|name| Some((name.clone(), all.get(name)?)))
            .collect(),
        Some((unknown, _)) => return Some(unknown.clone()),
    };
    for (name, value) in &context.variables {
        // A variable that only the module declares was given by name, so it wins over `inputs`.
        if passthrough.only_in_module.contains(name) || !stack.variables.contains_key(name) {
            inputs.insert(name.clone(), value.clone());
        } else if passthrough.in_both.contains(name) {
            inputs.entry(name.clone()).or_insert_with(|| value.clone());
        }
    }
    Some(Value::object(inputs))
}
