//! The types of a module's outputs.

use std::collections::BTreeSet;

use super::evaluation::{Argument, Evaluation, shape};
use super::parts::Outline;
use crate::eval::{Type, Typing, Value};
use crate::terraform::graph::tree::ModuleTree;
use crate::terraform::node::ModuleId;

impl Outline {
    /// Each of these outputs, with its attributes and types but no constant: a check must not take
    /// a path from a stage that has yet to write the file. `nullable` has the variables that may be null.
    pub fn outputs(
        &self,
        names: &[&str],
        typing: Typing,
        nullable: &BTreeSet<String>,
    ) -> Vec<Value> {
        let arguments = |name: &str| match nullable.contains(name) {
            true => Argument::Value(Value::unknown()),
            false => Argument::NotNull,
        };
        let evaluation = Evaluation::new(self, typing, &arguments);
        let output = |name: &&str| shape(&evaluation.output(ModuleId::ROOT, name));
        names.iter().map(output).collect()
    }
}

impl ModuleTree {
    /// The type of each of [`Self::root_outputs`] when it is not null, as declared or as the source shows.
    #[doc(hidden)]
    pub fn output_types(&self) -> Vec<Type> {
        let names = Vec::from_iter(self.root_outputs().iter().map(|it| it.name.as_str()));
        let outputs = Outline::of(self).outputs(&names, Typing::UnlessNull, &BTreeSet::new());
        outputs.iter().map(Value::ty).collect()
    }
}
