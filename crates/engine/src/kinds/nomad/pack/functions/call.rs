//! How a template function takes its arguments.

use std::sync::Arc;

use gotmpl::{TemplateError, ValueFunc};

use crate::kinds::nomad::pack::data::{Data, Dict};

/// No job has a text or a list this long.
const LARGEST_COUNT: i64 = 1 << 20;

pub(crate) type Outcome = Result<Data, String>;

/// Its name, and its number of arguments if that is fixed.
pub(crate) type Function = (&'static str, Option<usize>, fn(&Args) -> Outcome);

pub(crate) struct Args(Vec<Data>);

pub(crate) fn checked(
    name: String,
    arity: Option<usize>,
    function: impl Fn(&Args) -> Outcome + Send + Sync + 'static,
) -> ValueFunc {
    Arc::new(move |args: &[Data]| {
        let outcome = match arity.filter(|arity| *arity != args.len()) {
            Some(arity) => Err(format!(
                "it got {} arguments, and takes {arity}",
                args.len()
            )),
            None => function(&Args(args.to_vec())),
        };
        // The functions that only a rewritten template calls have a space in front.
        outcome.map_err(|why| match name.starts_with(' ') {
            true => TemplateError::Exec(why),
            false => TemplateError::Exec(format!("{name}: {why}")),
        })
    })
}

impl Args {
    pub(crate) fn all(&self) -> &[Data] {
        &self.0
    }

    pub(crate) fn after(&self, index: usize) -> &[Data] {
        self.0.get(index + 1..).unwrap_or_default()
    }

    pub(crate) fn get(&self, index: usize) -> Result<&Data, String> {
        let found = self.0.get(index);
        found.ok_or_else(|| "it got too few arguments".to_owned())
    }

    pub(crate) fn text(&self, index: usize) -> Result<&str, String> {
        self.get(index)?
            .as_str()
            .ok_or_else(|| self.misfit(index, "a string"))
    }

    pub(crate) fn int(&self, index: usize) -> Result<i64, String> {
        match self.get(index)? {
            Data::Int(integer) => Ok(*integer),
            _ => Err(self.misfit(index, "a whole number")),
        }
    }

    /// How many times something is repeated.
    pub(crate) fn count(&self, index: usize) -> Result<usize, String> {
        let count = Some(self.int(index)?).filter(|count| *count <= LARGEST_COUNT);
        let count = count.and_then(|count| usize::try_from(count).ok());
        count.ok_or_else(|| format!("argument {} must be from 0 to {LARGEST_COUNT}", index + 1))
    }

    pub(crate) fn list(&self, index: usize) -> Result<&[Data], String> {
        match self.get(index)? {
            Data::List(items) => Ok(items),
            _ => Err(self.misfit(index, "a list")),
        }
    }

    /// As in Go, nil is an empty one.
    pub(crate) fn dict(&self, index: usize) -> Result<&Dict, String> {
        static EMPTY: Dict = Dict::new();
        match self.get(index)? {
            Data::Map(entries) => Ok(entries),
            Data::Nil => Ok(&EMPTY),
            _ => Err(self.misfit(index, "a dict")),
        }
    }

    /// All the arguments from `first` on.
    pub(crate) fn dicts(&self, first: usize) -> Result<Vec<&Dict>, String> {
        (first..self.0.len())
            .map(|index| self.dict(index))
            .collect()
    }

    pub(crate) fn misfit(&self, index: usize, wanted: &str) -> String {
        let found = self.0.get(index).map_or("nothing", Data::type_name);
        format!(
            "argument {} must be {wanted}, and is of type {found}",
            index + 1
        )
    }
}
