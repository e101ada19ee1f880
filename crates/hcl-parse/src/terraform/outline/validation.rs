//! The values that the `validation` blocks of a module, or of those that it calls, refuse.

use std::collections::BTreeMap;

use super::evaluation::{Argument, Evaluation};
use super::parts::{Outline, Validation};
use crate::eval::{Type, Typing, Value, View};
use crate::syntax::Span;
use crate::terraform::node::ModuleId;

pub(crate) struct Refusal {
    /// The variable of the root whose value is refused.
    pub variable: String,
    pub condition: Span,
    /// `None` if it is made of a secret, or of what is not known.
    pub message: Option<String>,
    /// False if it rests on the default of another variable, which a run may yet be given.
    pub is_sure: bool,
    /// The variable that has the `validation` block is `sensitive` or `ephemeral`.
    pub is_secret: bool,
}

impl Outline {
    /// `has_default` says whether a variable that is not `given` seems to be left to its default.
    pub fn refusals(
        &self,
        given: &BTreeMap<&str, &Value>,
        has_default: &dyn Fn(&str) -> bool,
    ) -> Vec<Refusal> {
        let argument = |name: &str, takes_default: bool| match given.get(name) {
            Some(value) => Argument::Value(through_json(value)),
            None if takes_default && has_default(name) => Argument::Nothing,
            None => Argument::Value(Value::unknown()),
        };
        let all = |name: &str| argument(name, true);
        let evaluation = Evaluation::new(self, Typing::Sure, &all);
        let mut refusals = Vec::new();
        for (module, part) in self.parts().filter(|(id, _)| self.always_runs(*id)) {
            for validation in &part.validations {
                let is_given = |name: &String| given.contains_key(name.as_str());
                let reads = (validation.reads.as_ref()).filter(|_| module == ModuleId::ROOT);
                if reads.is_some_and(|reads| !reads.iter().any(is_given))
                    || !refuses(&evaluation, module, validation)
                {
                    continue;
                }
                let refuses_with = |arguments: &dyn Fn(&str) -> Argument| {
                    let evaluation = Evaluation::new(self, Typing::Sure, arguments);
                    refuses(&evaluation, module, validation)
                };
                let without = |is_hidden: &dyn Fn(&str) -> bool, name: &str| match is_hidden(name) {
                    true => Argument::Value(Value::unknown()),
                    false => all(name),
                };
                let decides = |one: &&str| !refuses_with(&|name| without(&|it| it == *one, name));
                let own = given.keys().filter(|name| **name == validation.variable);
                let Some(variable) = own.chain(given.keys()).copied().find(decides) else {
                    continue;
                };
                // The message is made without the secrets, so it cannot show one by any way.
                let is_secret = |name: &str| {
                    given.get(name).is_some_and(|it| it.has_sensitive())
                        || self.is_secret(ModuleId::ROOT, name)
                };
                let harmless = |name: &str| without(&is_secret, name);
                let message = validation.message.as_ref().map(|message| {
                    Evaluation::new(self, Typing::Sure, &harmless).evaluate(module, message)
                });
                let message = message.filter(|it| !it.has_sensitive());
                let message = message.as_ref().and_then(Value::as_str);
                refusals.push(Refusal {
                    variable: variable.to_owned(),
                    condition: validation.span.clone(),
                    message: message.map(|text| text.trim().to_owned()),
                    is_sure: refuses_with(&|name| argument(name, false)),
                    is_secret: self.is_secret(module, &validation.variable),
                });
            }
        }
        refusals
    }

    /// Whether a variable of the root has a `validation` block.
    pub fn validates(&self, name: &str) -> bool {
        let root = self.part(ModuleId::ROOT);
        root.is_some_and(|root| root.validations.iter().any(|it| it.variable == name))
    }

    fn is_secret(&self, module: ModuleId, name: &str) -> bool {
        let variable = self.part(module).and_then(|it| it.variables.get(name));
        variable.is_some_and(|it| it.is_secret)
    }

    /// A module with `count` or `for_each` may have no instance, and then refuses nothing.
    fn always_runs(&self, module: ModuleId) -> bool {
        self.part(module).is_some_and(|part| {
            let call = part.call.as_ref();
            call.is_none_or(|it| it.collection.is_none() && self.always_runs(it.caller))
        })
    }
}

fn refuses(evaluation: &Evaluation<'_>, module: ModuleId, validation: &Validation) -> bool {
    evaluation.evaluate(module, &validation.condition).as_bool() == Some(false)
}

/// What the tool reads from the JSON that it is given, which has no lists, sets or maps.
fn through_json(value: &Value) -> Value {
    let read = match value.expose() {
        View::Null => Value::null(),
        View::Unknown => Value::unknown(),
        View::Sequence(_) if !value.is_wholly_known() && matches!(value.ty(), Type::Set(_)) => {
            Value::unknown()
        }
        View::Sequence(items) => Value::tuple(items.iter().map(through_json).collect()),
        View::Mapping(items) => {
            let entries = items
                .iter()
                .map(|(key, it)| (key.clone(), through_json(it)));
            Value::object(entries.collect())
        }
        _ => value.clone(),
    };
    read.sensitive_if(value.is_sensitive())
}
