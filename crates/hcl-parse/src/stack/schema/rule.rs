//! What the schema says of an argument.

use super::purpose::Purpose;
use crate::eval::Value;

/// Declares a constant for each of a block's arguments, and `ARGUMENTS`, which lists them in order.
macro_rules! arguments {
    ($($name:ident = $rule:expr;)*) => {
        $(pub const $name: $crate::stack::schema::rule::Rule = $rule;)*
        const ARGUMENTS: &[$crate::stack::schema::rule::Rule] = &[$($name),*];
    };
}
pub(crate) use arguments;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Any,
    /// A string that is not empty.
    Text,
    /// A string that cannot be written as a number, since 1.10 would become "1.1".
    Quoted,
    Flag,
    Integer,
    /// A whole number, or a list of them.
    Integers,
    Texts,
    Command,
    Object,
    Env,
    Cluster,
    /// `depends_on`: references that are never evaluated.
    Dependencies,
}

/// When an argument's value is needed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Needed {
    /// When the file is loaded, before any variable has a value.
    AtLoad,
    /// Before the stage has instances, so `each` and `stage` are not in scope.
    ForInstances,
    /// Before anything runs. The config cannot hold it as unknown, so it cannot wait for a stage.
    BeforeRun,
    /// When the block's turn comes. Until then it may be unknown.
    InTurn,
}

/// What holds when an argument is left out.
#[derive(Clone, Copy)]
pub enum Fallback {
    Nothing,
    Flag(bool),
    Text(&'static str),
    Integer(i64),
    Integers(&'static [i64]),
    /// A default that is worked out elsewhere, in the manual's words.
    Described(&'static str),
}

impl Fallback {
    pub fn value(self) -> Option<Value> {
        match self {
            Self::Nothing | Self::Described(_) => None,
            Self::Flag(flag) => Some(Value::bool(flag)),
            Self::Text(text) => Some(Value::string(text)),
            Self::Integer(number) => Some(Value::int(number)),
            Self::Integers(numbers) => Some(Value::tuple(
                numbers.iter().copied().map(Value::int).collect(),
            )),
        }
    }
}

pub struct Rule {
    pub name: &'static str,
    pub shape: Shape,
    /// The manual's name for the type, where that says more than the shape does.
    pub type_name: Option<&'static str>,
    pub purpose: Purpose,
    pub needed: Needed,
    pub required: bool,
    pub default: Fallback,
    pub description: &'static str,
    /// Null is an error. The argument says which server is meant, or how to log in to it, and a
    /// null that counted as left out would reach the default server.
    pub connection: bool,
    /// The value is sensitive whether or not it is marked.
    pub secret: bool,
    /// A reference inside an entry of a literal object is needed by that entry alone.
    pub per_entry: bool,
    /// The value is an object or a list of them, which is merged. A default adds layers below it.
    pub layered: bool,
    /// From each group, one argument must be set as well.
    pub needs: &'static [&'static [&'static str]],
    pub excludes: &'static [&'static str],
}

pub const fn rule(name: &'static str, shape: Shape, description: &'static str) -> Rule {
    Rule {
        name,
        shape,
        type_name: None,
        purpose: Purpose::Other,
        needed: Needed::InTurn,
        required: false,
        default: Fallback::Nothing,
        description,
        connection: false,
        secret: false,
        per_entry: false,
        layered: false,
        needs: &[],
        excludes: &[],
    }
}

pub const fn text(name: &'static str, description: &'static str) -> Rule {
    rule(name, Shape::Text, description)
}

pub const fn flag(name: &'static str, default: bool, description: &'static str) -> Rule {
    rule(name, Shape::Flag, description)
        .needed(Needed::BeforeRun)
        .default(Fallback::Flag(default))
}

impl Rule {
    /// Whether a stage's own value is merged with the default, if both are objects.
    pub fn merges(&self) -> bool {
        use Shape::{Cluster, Command, Dependencies, Flag, Integer, Integers, Quoted, Text, Texts};
        !matches!(
            self.shape,
            Text | Quoted | Flag | Integer | Integers | Texts | Command | Cluster | Dependencies
        )
    }
    /// The type, in the manual's words.
    pub fn type_in_words(&self) -> &'static str {
        self.type_name.unwrap_or(match self.shape {
            Shape::Any => "any",
            Shape::Text | Shape::Quoted => "string",
            Shape::Flag => "bool",
            Shape::Integer => "number",
            Shape::Integers => "number, or list of numbers",
            Shape::Texts => "list of strings",
            Shape::Command => "command",
            Shape::Object => "object",
            Shape::Env => "map of strings",
            Shape::Cluster => "`cluster` block",
            Shape::Dependencies => "list of blocks",
        })
    }

    /// Gives a shared argument the description that it has in one block.
    pub const fn described(self, description: &'static str) -> Self {
        Self {
            description,
            ..self
        }
    }

    pub const fn typed(self, type_name: &'static str) -> Self {
        Self {
            type_name: Some(type_name),
            ..self
        }
    }

    pub const fn purpose(self, purpose: Purpose) -> Self {
        Self { purpose, ..self }
    }

    pub const fn needed(self, needed: Needed) -> Self {
        Self { needed, ..self }
    }

    pub const fn required(mut self) -> Self {
        self.required = true;
        self
    }

    pub const fn default(self, default: Fallback) -> Self {
        Self { default, ..self }
    }

    /// Describes a default that is not a constant.
    pub const fn otherwise(self, description: &'static str) -> Self {
        self.default(Fallback::Described(description))
    }

    pub const fn connection(mut self) -> Self {
        self.connection = true;
        self
    }

    pub const fn secret(mut self) -> Self {
        self.secret = true;
        self
    }

    pub const fn layered(mut self) -> Self {
        self.layered = true;
        self
    }

    pub const fn per_entry(mut self) -> Self {
        self.per_entry = true;
        self
    }

    pub const fn needs(self, needs: &'static [&'static [&'static str]]) -> Self {
        Self { needs, ..self }
    }

    pub const fn excludes(self, excludes: &'static [&'static str]) -> Self {
        Self { excludes, ..self }
    }
}
