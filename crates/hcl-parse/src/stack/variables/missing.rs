//! The variables that a block reads and that have no value, for the commands that only read.

use std::collections::BTreeSet;

use super::resolve;
use crate::eval::references;
use crate::stack::address::BlockAddress;
use crate::stack::model::body::Body;
use crate::stack::model::context::Context;
use crate::stack::model::stack::Block;
use crate::stack::schema::backend;
use crate::stack::schema::purpose::Purpose;
use crate::stack::schema::rule::Needed;
use crate::syntax::Diagnostic;

impl Context {
    /// The error for each such variable, with the purpose of the argument that reads it.
    #[doc(hidden)]
    pub fn missing_variables(&self, block: &Block) -> Vec<(Purpose, Diagnostic)> {
        let Some(missing) = self.missing.as_ref().filter(|it| !it.is_empty()) else {
            return Vec::new();
        };
        let (stack, body) = (self.stack(), &block.body);
        let mut found = Vec::new();
        add_reads(body, missing, &mut found);
        if let Some(shared) = &stack.backend
            && body.schema.nested(backend::SCHEMA.keyword).is_some()
            && body.nested(&backend::SCHEMA).next().is_none()
        {
            add_reads(shared, missing, &mut found);
        }
        if let Some(passthrough) = &stack.passthrough
            && passthrough.stage == block.address
        {
            let passed = missing.intersection(&passthrough.in_both);
            found.extend(passed.map(|name| (Purpose::Inputs, name)));
        }
        let error = |(purpose, name): (Purpose, &String)| {
            Some((purpose, resolve::missing(name, stack.variables.get(name)?)))
        };
        found.into_iter().filter_map(error).collect()
    }

    /// The same context with some value given for each variable that is left to its default.
    /// `None` if there is no such variable.
    #[doc(hidden)]
    pub fn without_defaults(&self) -> Option<Self> {
        let mut filled = (!self.defaulted.is_empty()).then(|| self.clone())?;
        for name in &self.defaulted {
            let value = resolve::unknown(self.stack().variables.get(name)?);
            filled.variables.insert(name.clone(), value);
        }
        Some(filled)
    }

    /// Whether the stack file has a secret of its own, or a way to get one.
    #[doc(hidden)]
    pub fn may_have_secrets(&self) -> bool {
        let stack = self.stack();
        let is_data = |block: &Block| matches!(block.address, BlockAddress::Data(..));
        stack.variables.values().any(|it| it.sensitive)
            || stack.blocks.iter().any(is_data)
            || stack.mentions("sensitive(")
            || self.env("STACK_SECRET_ENV").is_some()
    }
}

fn add_reads<'a>(
    body: &Body,
    missing: &'a BTreeSet<String>,
    found: &mut Vec<(Purpose, &'a String)>,
) {
    for argument in &body.arguments {
        let purpose = match argument.rule.needed {
            Needed::BeforeRun => Purpose::Other,
            _ => argument.rule.purpose,
        };
        let variables = (argument.exprs().flat_map(references)).filter(|it| it.root == "var");
        let names = variables.filter_map(|it| missing.get(it.name(0)?));
        found.extend(names.map(|name| (purpose, name)));
    }
    for nested in &body.blocks {
        add_reads(nested, missing, found);
    }
}
