//! Merges a unit's configuration into one that it includes.

use stack_hcl_parse::eval::View;
use stack_hcl_parse::syntax::Span;

use super::block::Block;
use super::reader::Reader;
use crate::commands::import::terragrunt::term::{Kind, Problem, Term};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    Single,
    List,
    Map,
}

impl Reader<'_> {
    pub(super) fn merge(&mut self, beneath: &Block, own: Block, is_deep: bool) -> Block {
        let mut merged = Block {
            span: own.span,
            ..beneath.clone()
        };
        for mut argument in own
            .arguments
            .into_iter()
            .filter(|it| !it.term.value().is_null())
        {
            if let Some(earlier) = merged.get("inputs").filter(|_| argument.name == "inputs") {
                argument.term = match is_deep {
                    true => (self.deep_merge(earlier, &argument.term, &argument.span))
                        .unwrap_or_else(Term::from),
                    false => Term::merged([earlier.clone(), argument.term]),
                };
            }
            merged.put(argument);
        }
        for block in own.blocks {
            let earlier = merged.blocks.iter_mut().find(|it| it.is_like(&block));
            match (earlier, &*block.kind) {
                (None, _) | (_, "dependencies") => merged.blocks.push(block),
                (Some(earlier), "terraform") => *earlier = self.merge(earlier, block, false),
                (Some(earlier), "dependency" | "exclude" | "errors") if is_deep => {
                    *earlier = self.merge(earlier, block, false);
                }
                (Some(earlier), _) => *earlier = block,
            }
        }
        merged
    }

    /// Two objects. Where both have a list, those are joined, and where both have a map, merged.
    fn deep_merge(&mut self, beneath: &Term, own: &Term, at: &Span) -> Result<Term, Problem> {
        let keys = |this: &Self, term: &Term| match term.entries() {
            Some(entries) => Some(Vec::from_iter(entries.into_iter().map(|it| it.0))),
            None => match this.today.value(term).ok()?.expose() {
                View::Mapping(entries) => Some(entries.keys().cloned().collect()),
                _ => None,
            },
        };
        let unknown = || {
            Problem::new(
                at,
                "a deep merge cannot be written for values of an unknown shape",
            )
        };
        let [Some(earlier), Some(later)] = [beneath, own].map(|it| keys(self, it)) else {
            let is_flat = |it: &Term| {
                let is_single = |(_, it): &(String, Term)| self.shape(it) == Some(Shape::Single);
                it.entries()
                    .is_some_and(|entries| entries.iter().all(is_single))
            };
            return match beneath.problem().or(own.problem()) {
                _ if is_flat(beneath) || is_flat(own) => {
                    Ok(Term::merged([beneath.clone(), own.clone()]))
                }
                problem => Err(problem.cloned().unwrap_or_else(unknown)),
            };
        };
        let mut joined = Vec::new();
        for key in later.into_iter().filter(|key| earlier.contains(key)) {
            let both = [beneath, own].map(|it| it.attribute(&key, at));
            let term = match both.each_ref().map(|it| self.shape(it)) {
                [Some(Shape::Single), _] | [_, Some(Shape::Single)] => continue,
                [Some(one), Some(other)] if one != other => continue,
                // What has an empty list or map beneath it stays as it is.
                _ if both[0].items().is_some_and(|it| it.is_empty()) => continue,
                _ if both[0].entries().is_some_and(|it| it.is_empty()) => continue,
                [Some(Shape::List), _] | [_, Some(Shape::List)] => {
                    Term::function("concat", both.into(), at)
                }
                [Some(Shape::Map), _] | [_, Some(Shape::Map)] => self
                    .deep_merge(&both[0], &both[1], at)
                    .unwrap_or_else(Term::from),

                [None, None] => unknown().into(),
            };
            joined.push((key, term));
        }
        let is_joined = |key: &str, _: &Term| joined.iter().any(|it| it.0 == key);
        let own = own.without(&is_joined);
        Ok(Term::merged([beneath.clone(), own, Term::object(joined)]))
    }

    fn shape(&self, term: &Term) -> Option<Shape> {
        match term.unnamed().kind() {
            Kind::Text | Kind::Command { .. } | Kind::Binary(..) | Kind::Failed => {
                return Some(Shape::Single);
            }
            Kind::Splat
            | Kind::For {
                is_object: false, ..
            } => return Some(Shape::List),
            Kind::Pairs | Kind::For { .. } => return Some(Shape::Map),
            Kind::Call(name) if name == "merge" => return Some(Shape::Map),
            Kind::Call(name) if name == "concat" => return Some(Shape::List),
            _ => {}
        }
        let value = match term.value().is_known() {
            true => term.value().clone(),
            false => self.today.value(term).ok()?,
        };
        match value.expose() {
            View::Unknown => None,
            View::Sequence(_) => Some(Shape::List),
            View::Mapping(_) => Some(Shape::Map),
            _ => Some(Shape::Single),
        }
    }
}
