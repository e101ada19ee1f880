//! `passthrough = true`: a stage whose module's variables are the stack's.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::model::Variable;
use super::{Block, BlockAddress, Stack, module_folder, paths};
use crate::eval::{Value, View, evaluate_constant};
use crate::syntax::{Diagnostic, Diagnostics};
use crate::terraform::ModuleTree;

pub(super) struct Passthrough {
    pub stage: BlockAddress,
    /// The module's variables that the stack file does not declare itself.
    only_in_module: BTreeSet<String>,
    in_both: BTreeSet<String>,
}

impl Passthrough {
    /// Whether the variable may be left without a value, for Terraform to find one.
    pub fn is_only_in_module(&self, name: &str) -> bool {
        self.only_in_module.contains(name)
    }

    /// A variable that only the module declares was given by name, so it wins over `inputs`.
    pub fn inputs(
        &self,
        stack: &Stack,
        written: Option<&Value>,
        variables: &BTreeMap<String, Value>,
    ) -> Value {
        let mut inputs = match written.map(|written| (written, written.expose())) {
            None => BTreeMap::new(),
            Some((all, View::Mapping(entries))) => (entries.keys())
                .filter_map(|name| Some((name.clone(), all.get(name)?)))
                .collect(),
            Some((unknown, _)) => return unknown.clone(),
        };
        for (name, value) in variables {
            if self.is_only_in_module(name) || !stack.variables.contains_key(name) {
                inputs.insert(name.clone(), value.clone());
            } else if self.in_both.contains(name) {
                inputs.entry(name.clone()).or_insert_with(|| value.clone());
            }
        }
        Value::object(inputs)
    }
}

/// Adds the module's variables to the stack's.
pub(super) fn declare(stack: &mut Stack, problems: &mut Diagnostics) {
    let mut found = None;
    for block in &stack.blocks {
        if let Some(source) = problems.keep(source_of(block, found.is_some())).flatten() {
            let dir = paths::resolve(block.span().file().dir(), Path::new(source));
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
    let Some(flag) = block
        .body
        .expr("passthrough")
        .filter(|_| block.removal_destroys.is_none())
    else {
        return Ok(None);
    };
    let refuse = |why: &str, help: &str| {
        Err(Diagnostic::error(format!("`passthrough` {why}"))
            .at(&flag.span(), "")
            .with_help(help))
    };
    let source = block.body.expr("source").and_then(|it| it.node().as_str());
    let elsewhere = "leave it out, and pass the module's variables in `inputs`";
    match evaluate_constant(flag).as_ref().map(Value::expose) {
        Ok(View::Bool(false)) => Ok(None),
        Ok(View::Bool(true)) if has_another => refuse("is set on two stages", elsewhere),
        Ok(View::Bool(true)) if block.has_for_each() => {
            refuse("cannot go with `for_each`", elsewhere)
        }
        Ok(View::Bool(true)) => match source.filter(|source| !source.contains("::")) {
            None => refuse(
                "needs a `source` that is a local path, written out",
                elsewhere,
            ),
            local => Ok(local),
        },
        _ => refuse("must be `true` or `false`", "write the value out"),
    }
}
