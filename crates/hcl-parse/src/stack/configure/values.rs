//! The blocks whose value needs nothing to run: locals, outputs and clusters.

use super::cluster::cluster_value;
use super::reader::Reader;
use crate::eval::Value;
use crate::stack::address::BlockAddress;
use crate::stack::model::stack::Block;
use crate::stack::schema::values::{locals, output};
use crate::syntax::{Diagnostic, ProblemKind};

pub fn block_value(reader: &Reader<'_>, block: &Block) -> Value {
    let arguments = reader.arguments(&block.body);
    let value_of = |rule| arguments.get(rule).cloned().unwrap_or_else(Value::unknown);
    let name = match &block.address {
        BlockAddress::Cluster(name) => return cluster_value(name, &arguments),
        BlockAddress::Output(name) => name,
        _ => return value_of(&locals::VALUE),
    };
    let value = value_of(&output::VALUE);
    // A flag that is not known counts as set, so that the value stays hidden.
    let flag = arguments.get(&output::SENSITIVE);
    if flag.is_some_and(|flag| flag.as_bool() != Some(false)) {
        return value.sensitive();
    }
    if value.has_sensitive() {
        let help =
            "add `sensitive = true` to the output, or wrap what is safe to show in nonsensitive()";
        reader.report(
            Diagnostic::error(format!("output `{name}` holds a sensitive value"))
                .of_kind(ProblemKind::Sensitivity)
                .at(&arguments.span(&output::VALUE), "")
                .with_help(help),
        );
    }
    value
}
