//! Some values decide what the stack file is made of: which file is read, or whether a unit runs.
//! Where one comes from the environment or a data file, the import takes today's, and leaves a guard.

use hcl::edit::expr::BinaryOperator;
use stack_hcl_parse::eval::View;
use stack_hcl_parse::syntax::Span;

use super::block::Block;
use super::reader::{Guard, Reader};
use crate::commands::import::terragrunt::term::{Kind, Problem, Term};

impl Reader<'_> {
    /// The term as a constant.
    pub fn decide(&mut self, term: &Term, at: &Span) -> Result<Term, Problem> {
        if let Some(problem) = term.problem() {
            return Err(problem.clone());
        }
        if term.is_constant() {
            return Ok(term.clone());
        }
        // The guards are then about the pieces, which many units share.
        match term.unnamed().kind() {
            Kind::Text => {
                let pieces = term.unnamed().parts().iter().map(|it| self.decide(it, at));
                return Ok(Term::text(pieces.collect::<Result<Vec<_>, _>>()?));
            }
            Kind::Conditional => return self.branch(term, at).and_then(|it| self.decide(&it, at)),
            _ => {}
        }
        let needed =
            |why: &str| Problem::new(at, format!("the import needs this value, but {why}"));
        let value = self.today.value(term).map_err(|why| needed(&why))?;
        if !value.is_wholly_known() {
            return Err(needed(
                "it comes from a command, another unit or a file that git ignores",
            ));
        }
        let (decided, condition) = match value.expose() {
            View::Bool(true) => (Term::bool(true), term.clone()),
            View::Bool(false) => (Term::bool(false), term.negated()),
            _ if value.has_sensitive() => return Err(needed("it is made of a secret")),
            View::Sequence(_) | View::Mapping(_) => {
                let encoded = Term::call("jsonencode", [term.clone()]);
                // Keys are written out anyway. Values, such as those of flags, may be secrets.
                let checked = match term.is_call("keys") {
                    true => encoded,
                    false => Term::call("sha256", [encoded]),
                };
                let expected = self.today.value(&checked).map_err(|why| needed(&why))?;
                (
                    Term::known(value.clone()),
                    equals(checked, Term::known(expected)),
                )
            }
            _ => (
                Term::known(value.clone()),
                equals(term.clone(), Term::known(value)),
            ),
        };
        let is_late = |kind: &Kind| matches!(kind, Kind::Outputs(..) | Kind::Command { .. });
        if self.guards.iter().all(|it| it.condition != condition) && !term.contains(is_late) {
            let span = at.clone();
            self.guards.push(Guard { condition, span });
        }
        Ok(decided)
    }

    pub fn decide_text(&mut self, term: &Term, at: &Span) -> Result<String, Problem> {
        let text = self.decide(term, at)?.as_text();
        text.ok_or_else(|| Problem::new(at, "a string is required here"))
    }

    /// An argument of `block`, if it is given.
    pub fn text_of(&mut self, block: &Block, name: &str) -> Result<Option<String>, Problem> {
        let argument = block.find(name).filter(|it| !it.term.value().is_null());
        argument
            .map(|it| self.decide_text(&it.term, &it.span))
            .transpose()
    }

    pub fn flag_of(&mut self, block: &Block, name: &str) -> Result<Option<bool>, Problem> {
        Ok(self.text_of(block, name)?.map(|text| text == "true"))
    }

    pub fn texts_of(&mut self, block: &Block, name: &str) -> Result<Vec<String>, Problem> {
        let items = self.items_of(block, name)?;
        items
            .iter()
            .map(|it| self.decide_text(it, &block.span))
            .collect()
    }

    pub fn items_of(&mut self, block: &Block, name: &str) -> Result<Vec<Term>, Problem> {
        let Some(list) = block.get(name) else {
            return Ok(Vec::new());
        };
        let list = self.branch(list, &block.span)?;
        let items = match list.items() {
            Some(items) => Some(items),
            None => self.decide(&list, &block.span)?.items(),
        };
        items.ok_or_else(|| Problem::new(&block.span, format!("`{name}` must be a list")))
    }

    /// The entries of an object. Only its keys are decided.
    pub fn entries(&mut self, term: &Term, at: &Span) -> Result<Vec<(String, Term)>, Problem> {
        let term = self.branch(term, at)?;
        if let Some(entries) = term.entries() {
            return Ok(entries);
        }
        if term.unnamed().is_call("merge") {
            let layers = term.unnamed().parts().iter().map(|it| self.entries(it, at));
            let layers = layers.collect::<Result<Vec<_>, _>>()?;
            return Ok(Term::object(layers.concat()).entries().unwrap_or_default());
        }
        let keys = self.decide(&Term::function("keys", vec![term.clone()], at), at)?;
        let keys = keys
            .items()
            .into_iter()
            .flatten()
            .filter_map(|it| it.as_text());
        Ok(keys
            .map(|key| (key.clone(), term.attribute(&key, at)))
            .collect())
    }

    /// The term, or the branch that it takes if it is a conditional.
    pub fn branch(&mut self, term: &Term, at: &Span) -> Result<Term, Problem> {
        let inner = term.unnamed();
        match (inner.kind(), inner.parts(), inner.problem()) {
            (Kind::Failed, _, Some(problem)) => Err(problem.clone()),
            (Kind::Conditional, [test, yes, no], _) => {
                let is_true = self.decide(test, at)?.as_bool() == Some(true);
                self.branch(if is_true { yes } else { no }, at)
            }
            _ => Ok(term.clone()),
        }
    }
}

fn equals(left: Term, right: Term) -> Term {
    let operator = BinaryOperator::Eq;
    Term::new(
        Kind::Binary(operator.as_str(), operator.precedence()),
        vec![left, right],
    )
}
