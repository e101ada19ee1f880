//! Whatever has a name that can be completed, described and gone to.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::outline::node::COMPUTED;
use crate::eval::{Type, Value};
use crate::syntax::{SourceFile, Span};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    Block,
    Argument,
    Function,
    /// A variable or a local.
    Value,
    /// A stage, or another block that expressions read.
    Stage,
    #[default]
    Attribute,
}

#[derive(Clone, Default)]
pub struct Field {
    pub name: String,
    pub role: Role,
    /// The type in words, where `ty` does not say it.
    pub type_name: Option<String>,
    pub ty: Option<Type>,
    /// Markdown.
    pub description: Option<String>,
    /// It may be a secret, so only a hover's own text of it is for showing.
    pub default: Option<Value>,
    pub is_required: bool,
    pub is_secret: bool,
    /// Where it is declared.
    pub span: Option<Span>,
    /// The fields inside it, where `ty` does not say them.
    pub fields: Vec<Field>,
}

/// The local code that a stage runs.
#[derive(Clone, Debug)]
pub enum Code {
    Module(PathBuf),
    Chart(PathBuf),
    Pack(PathBuf),
    Jobspec(Arc<SourceFile>),
}

/// What some code takes and gives.
#[derive(Default)]
pub struct Interface {
    pub inputs: Vec<Field>,
    pub outputs: Vec<Field>,
    /// The file to open for the code as a whole.
    pub entry: Option<PathBuf>,
}

impl Field {
    pub fn new(name: impl Into<String>, role: Role) -> Self {
        Self {
            name: name.into(),
            role,
            ..Self::default()
        }
    }

    #[must_use]
    pub(super) fn described(mut self, description: &str) -> Self {
        self.description = Some(description.to_owned());
        self
    }

    pub fn type_text(&self) -> Option<String> {
        (self.type_name.clone()).or_else(|| self.ty.as_ref().map(Type::to_string))
    }

    /// The fields at `path` below `fields`. The items of a list need no step of their own.
    pub(super) fn below(fields: &[Self], path: &[&str]) -> Vec<Self> {
        let Some((name, rest)) = path.split_first() else {
            return fields.to_vec();
        };
        match fields.iter().find(|it| it.name == *name) {
            Some(field) if !field.fields.is_empty() => Self::below(&field.fields, rest),
            Some(field) => field.attributes_at(rest),
            None => Vec::new(),
        }
    }

    /// The attributes of the object at `path` in its type.
    pub(super) fn attributes_at(&self, path: &[&str]) -> Vec<Self> {
        let attributes = self.ty.as_ref().and_then(|ty| attributes(ty, path));
        let field = |(name, ty): (&String, &Type)| Self {
            ty: Some(ty.clone()),
            is_secret: self.is_secret,
            span: self.span.clone(),
            ..Self::new(name, Role::Attribute)
        };
        attributes.into_iter().flatten().map(field).collect()
    }
}

fn attributes<'a>(ty: &'a Type, path: &[&str]) -> Option<&'a BTreeMap<String, Type>> {
    match (ty, path) {
        (Type::Object(all), []) => Some(all),
        (Type::Object(all), [name, rest @ ..]) => attributes(all.get(*name)?, rest),
        (Type::Map(item), [_, rest @ ..])
        | (Type::List(item) | Type::Set(item), [COMPUTED, rest @ ..] | rest) => {
            attributes(item, rest)
        }
        (Type::Tuple(items), [COMPUTED, rest @ ..]) => attributes(items.first()?, rest),
        _ => None,
    }
}
