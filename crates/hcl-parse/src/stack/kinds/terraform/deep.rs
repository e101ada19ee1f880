//! What only `stack validate` holds against a local module: its syntax, its `validation` blocks,
//! and the types of its outputs.

use std::collections::{BTreeMap, BTreeSet};

use super::inputs::in_environment;
use super::local_module::Module;
use crate::eval::{Type, Typing, Value};
use crate::stack::config::TerraformConfig;
use crate::stack::configure::scope::missing_entry;
use crate::stack::configure::shape;
use crate::stack::kinds::given::{Given, Subject};
use crate::stack::model::stack::{Reads, Reference};
use crate::stack::schema::purpose::Purpose;
use crate::syntax::Diagnostics;

pub fn check(
    subject: &Subject<'_>,
    config: &TerraformConfig,
    module: &Module,
    mut given: Given,
) -> Diagnostics {
    let mut problems = Diagnostics::new();
    if !subject.files_may_appear && !subject.context.stack().is_implicit() {
        problems.extend(module.syntax_problems.iter().cloned());
        problems.extend(surely_undeclared(config, module, &given));
    }
    let Some(outline) = &module.outline else {
        return problems;
    };
    let has_own_files =
        !module.automatic_var_files.is_empty() || !config.additions.files.is_empty();
    let is_set_elsewhere = |name: &str| {
        has_own_files || in_environment(subject.context, subject.config, &format!("TF_VAR_{name}"))
    };
    if config.has_loose_inputs {
        // Such an input is passed as text, and loses to every other source.
        let has_var_files = config.var_files.known().is_none_or(|it| !it.is_empty());
        given.is_all = false;
        given.values.retain(|name, it| {
            let is_passed = it.value.is_wholly_known() && !has_var_files && !is_set_elsewhere(name);
            let variable = module.variable(name).filter(|_| is_passed);
            let passed = variable.map(|variable| variable.through_environment(&it.value));
            passed.map(|passed| it.value = passed).is_some()
        });
    }
    // The types of other values have been checked as they are before every run.
    let unchecked = given.values.iter().filter(|(_, it)| {
        it.place.is_some() || subject.intact_inputs.is_some() || subject.is_typed
    });
    for variable in unchecked.filter_map(|(name, _)| module.variable(name)) {
        problems.extend(given.misfit(variable, &variable.constraint, "module"));
    }
    problems.extend(given.refused(outline, &module.variables, &is_set_elsewhere));
    problems
}

/// The inputs that not even the text of the module's broken files has a word for.
fn surely_undeclared(config: &TerraformConfig, module: &Module, given: &Given) -> Diagnostics {
    let is_checked = !config.has_loose_inputs && !config.inputs.value.is_sensitive();
    let Some(broken) = module.broken_files.as_ref().filter(|_| is_checked) else {
        return Diagnostics::new();
    };
    let inputs = given.values.iter().filter(|(name, it)| {
        it.place.is_none()
            && !config.inputs.is_default(name)
            && module.variable(name).is_none()
            && broken.iter().all(|it| !it.text().contains(name.as_str()))
    });
    let problems = inputs.map(|(name, it)| {
        let names = module.variables.iter().map(|variable| &variable.name);
        (missing_entry(&given.block, "input", name, names).into_warning())
            .at(&it.span, "its module has no such variable")
            .with_help("the module could be read only in part, but no part of it has this name")
    });
    problems.collect()
}

/// The outputs that others read of a stage.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Wanted {
    named: BTreeSet<String>,
    is_all: bool,
}

impl Wanted {
    /// `None` if no output is read.
    pub fn by(readers: &[&Reference]) -> Option<Self> {
        let (mut named, mut is_all) = (BTreeSet::new(), false);
        for reader in readers.iter().filter(|it| it.purpose != Purpose::Order) {
            match &reader.reads {
                Reads::Output(name) => drop(named.insert(name.clone())),
                Reads::Whole => is_all = true,
                Reads::Resource(_) => {}
            }
        }
        (is_all || !named.is_empty()).then_some(Self { named, is_all })
    }
}

/// The variables that may be null in this instance.
pub fn nullable(module: &Module, given: &Given) -> BTreeSet<String> {
    let may_be_null = |(name, is_by_default): &(&String, bool)| match given.values.get(*name) {
        Some(it) => it.value.is_null() || it.value.ty() == Type::Any,
        None => *is_by_default || !given.is_all,
    };
    let variables = module.outline.iter().flat_map(|it| it.nullable_variables());
    let names = variables.filter(may_be_null).map(|(name, _)| name.clone());
    names.collect()
}

/// An instance's value with the types of its outputs. `None` if the source shows none.
pub fn value(
    module: &Module,
    wanted: &Wanted,
    typing: Typing,
    nullable: BTreeSet<String>,
) -> Option<Value> {
    let outline = module.outline.as_ref()?;
    let declared = module.outputs.iter();
    let read = declared.filter(|it| wanted.is_all || wanted.named.contains(&it.name));
    let names = Vec::from_iter(read.map(|it| it.name.clone()));
    let key = (names, typing, nullable);
    let mut cache = module.output_types.borrow_mut();
    let types = cache.entry(key).or_insert_with_key(|(names, _, nullable)| {
        let asked = Vec::from_iter(names.iter().map(String::as_str));
        let types = outline.outputs(&asked, typing, nullable);
        // Even with no type, the names are of use to a loop over the instances.
        let says_nothing = !wanted.is_all && types.iter().all(|it| it.ty() == Type::Any);
        (!says_nothing).then(|| names.iter().cloned().zip(types).collect())
    });
    let types = types.as_ref()?;
    // An output that the module lacks is reported by name, and only once.
    let lacking = wanted.named.iter().map(|it| (it.clone(), Value::unknown()));
    let mut outputs = BTreeMap::from_iter(lacking);
    outputs.extend(types.clone());
    let outputs = Value::object(outputs);
    Some(shape::object([
        ("outputs", outputs),
        ("resources", Value::unknown()),
    ]))
}
