//! A block whose arguments are terms: one of Terragrunt's, or one for the stack file.

use stack_hcl_parse::syntax::Span;

use crate::commands::import::terragrunt::term::{Problem, Term};

#[derive(Clone)]
pub struct Block {
    pub kind: String,
    pub label: Option<String>,
    pub span: Span,
    pub arguments: Vec<Argument>,
    pub blocks: Vec<Block>,
}

#[derive(Clone)]
pub struct Argument {
    pub name: String,
    pub term: Term,
    pub span: Span,
}

/// Where two blocks were written makes no difference.
impl PartialEq for Block {
    fn eq(&self, other: &Self) -> bool {
        self.is_like(other)
            && self.blocks == other.blocks
            && self.arguments.len() == other.arguments.len()
            && self
                .arguments
                .iter()
                .all(|it| other.find(&it.name).is_some_and(|own| own.term == it.term))
    }
}

impl Block {
    pub fn new(kind: &str, label: Option<&str>, span: &Span) -> Self {
        Self {
            kind: kind.to_owned(),
            label: label.map(str::to_owned),
            span: span.clone(),
            arguments: Vec::new(),
            blocks: Vec::new(),
        }
    }

    pub fn with(mut self, entries: impl IntoIterator<Item = (impl AsRef<str>, Term)>) -> Self {
        entries
            .into_iter()
            .for_each(|(name, term)| self.set(name.as_ref(), term));
        self
    }

    pub fn is_like(&self, other: &Self) -> bool {
        (&self.kind, &self.label) == (&other.kind, &other.label)
    }

    pub fn find(&self, name: &str) -> Option<&Argument> {
        self.arguments.iter().find(|it| it.name == name)
    }

    /// A `null` counts as left out.
    pub fn get(&self, name: &str) -> Option<&Term> {
        let term = self.find(name).map(|it| &it.term);
        term.filter(|it| !it.value().is_null())
    }

    pub fn set(&mut self, name: &str, term: Term) {
        let (name, span) = (name.to_owned(), self.span.clone());
        self.put(Argument { name, term, span });
    }

    pub fn put(&mut self, argument: Argument) {
        match self
            .arguments
            .iter_mut()
            .find(|it| it.name == argument.name)
        {
            Some(earlier) => *earlier = argument,
            None => self.arguments.push(argument),
        }
    }

    pub fn take(&mut self, name: &str) -> Option<Term> {
        let at = self.arguments.iter().position(|it| it.name == name)?;
        Some(self.arguments.remove(at).term)
    }

    pub fn all(&self, kind: &str) -> impl DoubleEndedIterator<Item = &Self> {
        self.blocks.iter().filter(move |it| it.kind == kind)
    }

    /// Those of nested blocks too.
    pub fn terms(&self) -> Vec<&Term> {
        let own = self.arguments.iter().map(|it| &it.term);
        own.chain(self.blocks.iter().flat_map(Self::terms))
            .collect()
    }

    pub fn rewritten(&self, rewrite: &mut dyn FnMut(&Term) -> Term) -> Self {
        let mut new = self.clone();
        new.arguments
            .iter_mut()
            .for_each(|it| it.term = rewrite(&it.term));
        new.blocks
            .iter_mut()
            .for_each(|it| *it = it.rewritten(rewrite));
        new
    }

    pub fn problem(&self) -> Option<&Problem> {
        self.terms().into_iter().find_map(Term::problem)
    }

    /// The arguments, as an object.
    pub fn to_term(&self) -> Term {
        Term::object(
            self.arguments
                .iter()
                .map(|it| (it.name.clone(), it.term.clone())),
        )
    }
}
