//! What a function declares about itself, what it is handed, and how it fails.

use std::collections::BTreeMap;
use std::fmt::Display;

use hcl::edit::expr::Expression;

use crate::eval::evaluator::{Evaluator, Reported};
use crate::eval::limits::{ELEMENTS, MIB, TEXT_BYTES};
use crate::eval::values::number::NumberError;
use crate::eval::values::{Number, Type, Value, View};

pub(super) type Answer<T = Value> = Result<T, Fault>;

pub(in crate::eval) struct Function {
    pub name: &'static str,
    pub parameters: &'static [Kind],
    /// How many of the parameters must be given.
    pub required: usize,
    /// Whether the last parameter may be repeated.
    pub is_variadic: bool,
    pub returns: Kind,
    pub accepts: Accepts,
    /// Its time does not grow with the size of its arguments.
    pub is_quick: bool,
    pub run: fn(&mut Call) -> Answer,
}

/// The type of a parameter or result. Only `Nullable` admits null.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::eval) enum Kind {
    Text,
    Num,
    Bool,
    Texts,
    Bools,
    AnyList,
    AnySet,
    Any,
    Nullable,
}

#[derive(Clone, Copy, PartialEq)]
pub(in crate::eval) enum Accepts {
    /// The function runs once every argument is wholly known, and gets them without their marks.
    /// Any mark in an argument marks the whole result.
    Content,
    /// The function runs once each argument's top level is known. A mark there marks the whole
    /// result; the function itself looks after unknowns and marks further in.
    Structure,
    /// The function gets its arguments as they are.
    Everything,
}

impl Kind {
    pub fn ty(self) -> Type {
        match self {
            Self::Text => Type::String,
            Self::Num => Type::Number,
            Self::Bool => Type::Bool,
            Self::Texts => Type::list(Type::String),
            Self::Bools => Type::list(Type::Bool),
            Self::AnyList => Type::list(Type::Any),
            Self::AnySet => Type::set(Type::Any),
            Self::Any | Self::Nullable => Type::Any,
        }
    }
}

pub(super) const fn function(
    name: &'static str,
    parameters: &'static [Kind],
    returns: Kind,
    run: fn(&mut Call) -> Answer,
) -> Function {
    Function {
        name,
        parameters,
        required: parameters.len(),
        is_variadic: false,
        returns,
        accepts: Accepts::Content,
        is_quick: false,
        run,
    }
}

impl Function {
    pub(super) const fn last_optional(mut self) -> Self {
        self.required -= 1;
        self
    }

    pub(super) const fn variadic(mut self) -> Self {
        self.is_variadic = true;
        self
    }

    pub(super) const fn structural(mut self) -> Self {
        self.accepts = Accepts::Structure;
        self
    }

    pub(super) const fn unfiltered(mut self) -> Self {
        self.accepts = Accepts::Everything;
        self
    }

    pub(super) const fn quick(mut self) -> Self {
        self.is_quick = true;
        self
    }

    pub fn check_count(&self, given: usize) -> Result<(), String> {
        let (least, most) = (self.required, self.parameters.len());
        let takes = match () {
            () if given >= least && (self.is_variadic || given <= most) => return Ok(()),
            () if self.is_variadic => format!("{least} or more"),
            () if least == most => least.to_string(),
            () => format!("{least} to {most}"),
        };
        Err(format!("it takes {takes}, not {given}"))
    }

    pub fn convert_argument(&self, index: usize, argument: &Value) -> Answer {
        let kind = self.parameters.get(index).or(self.parameters.last());
        let kind = kind.copied().unwrap_or(Kind::Any);
        if argument.is_null() && kind != Kind::Nullable {
            return Err(Fault::argument(index, "it must not be null"));
        }
        argument
            .convert(&kind.ty())
            .map_err(|problem| Fault::argument(index, problem))
    }
}

pub(in crate::eval) enum Fault {
    New {
        argument: Option<usize>,
        /// Never quotes a value.
        problem: String,
        /// May quote values, so it is left out when any argument is sensitive.
        detail: Option<String>,
        is_limit: bool,
    },
    /// The evaluator holds the reason already.
    Reported,
}

impl Fault {
    fn of(argument: Option<usize>, problem: String, is_limit: bool) -> Self {
        Self::New {
            argument,
            problem,
            detail: None,
            is_limit,
        }
    }

    pub(super) fn new(problem: impl Into<String>) -> Self {
        Self::of(None, problem.into(), false)
    }

    pub(super) fn argument(index: usize, problem: impl Into<String>) -> Self {
        Self::of(Some(index), problem.into(), false)
    }

    pub(super) fn limit(problem: impl Into<String>) -> Self {
        Self::of(None, problem.into(), true)
    }

    pub(super) fn quoting(mut self, text: impl Display) -> Self {
        if let Self::New { detail, .. } = &mut self {
            *detail = Some(text.to_string());
        }
        self
    }
}

impl From<Reported> for Fault {
    fn from(_: Reported) -> Self {
        Self::Reported
    }
}

impl From<NumberError> for Fault {
    fn from(error: NumberError) -> Self {
        Self::new(error.to_string())
    }
}

/// Refuses a text before it is built.
pub(super) fn check_length(bytes: usize) -> Answer<()> {
    if bytes <= TEXT_BYTES {
        return Ok(());
    }
    Err(Fault::limit(format!(
        "the text is too large: the limit is {} MiB",
        TEXT_BYTES / MIB
    )))
}

/// Refuses a collection before it is built.
pub(super) fn check_count(elements: usize) -> Answer<()> {
    if elements <= ELEMENTS {
        return Ok(());
    }
    Err(Fault::limit(format!(
        "the result is too large: the limit is {ELEMENTS} elements"
    )))
}

pub(super) fn text_list(texts: impl IntoIterator<Item = impl Into<String>>) -> Answer {
    let items = Vec::from_iter(texts.into_iter().take(ELEMENTS + 1).map(Value::string));
    check_count(items.len())?;
    Ok(Value::list(Type::String, items))
}

pub(super) fn count_value(count: usize) -> Value {
    Value::int(i64::try_from(count).unwrap_or(i64::MAX))
}

/// One call, with its arguments converted to the declared types.
pub(in crate::eval) struct Call<'a, 'b> {
    pub arguments: Vec<Value>,
    pub evaluator: &'a mut Evaluator<'b>,
    pub node: &'a Expression,
}

impl Call<'_, '_> {
    pub(super) fn value(&self, index: usize) -> Answer<&Value> {
        self.arguments
            .get(index)
            .ok_or_else(|| Fault::new("an argument is missing"))
    }

    pub(super) fn wrong_type(&self, index: usize, wanted: &str) -> Fault {
        let given = self.arguments.get(index).map_or("nothing", Value::noun);
        Fault::argument(index, format!("{wanted} is required, not {given}"))
    }

    pub(super) fn text(&self, index: usize) -> Answer<&str> {
        let text = self.value(index)?.as_str();
        text.ok_or_else(|| self.wrong_type(index, "a string"))
    }

    pub(super) fn number(&self, index: usize) -> Answer<&Number> {
        match self.value(index)?.expose() {
            View::Number(number) => Ok(number),
            _ => Err(self.wrong_type(index, "a number")),
        }
    }

    pub(super) fn integer(&self, index: usize) -> Answer<i64> {
        let integer = self.number(index)?.as_i64();
        integer.ok_or_else(|| {
            Fault::argument(index, "a whole number that fits in 64 bits is required")
        })
    }

    pub(super) fn size(&self, index: usize) -> Answer<usize> {
        usize::try_from(self.integer(index)?)
            .map_err(|_| Fault::argument(index, "it must not be negative"))
    }

    /// The elements of a list, tuple or set.
    pub(super) fn sequence(&self, index: usize) -> Answer<&[Value]> {
        match self.value(index)?.expose() {
            View::Sequence(items) => Ok(items),
            _ => Err(self.wrong_type(index, "a list, set or tuple")),
        }
    }

    /// The elements of a list or tuple.
    pub(super) fn ordered(&self, index: usize) -> Answer<&[Value]> {
        let value = self.value(index)?;
        match value.expose() {
            View::Sequence(items) if !matches!(value.ty(), Type::Set(_)) => Ok(items),
            _ => Err(self.wrong_type(index, "a list or tuple")),
        }
    }

    pub(super) fn mapping(&self, index: usize) -> Answer<&BTreeMap<String, Value>> {
        match self.value(index)?.expose() {
            View::Mapping(items) => Ok(items),
            _ => Err(self.wrong_type(index, "a map or object")),
        }
    }

    pub(super) fn texts(&self, index: usize) -> Answer<Vec<&str>> {
        let texts: Option<_> = self.sequence(index)?.iter().map(Value::as_str).collect();
        texts.ok_or_else(|| Fault::argument(index, "no element may be null"))
    }

    /// An unknown result, for when unknown parts of the arguments keep the function from deciding.
    pub(super) fn undecided(&self, ty: Type) -> Value {
        Value::unknown_of(ty).sensitive_if(self.arguments.iter().any(Value::has_sensitive))
    }
}
