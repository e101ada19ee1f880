//! `for` expressions and templates. A loop is unrolled where its elements and conditions are known.

use std::collections::BTreeMap;

use hcl::edit::expr::{Expression, ForExpr};
use stack_hcl_parse::eval::{Loop, Piece, Value, View, template_pieces};
use stack_hcl_parse::syntax::Span;

use super::expression::literal;
use super::reader::{Reader, Scope};
use crate::commands::import::terragrunt::term::{Kind, Term};

/// A loop's variable would hide these in the stack file.
const ROOTS: [&str; 6] = ["data", "local", "stack", "stage", "terraform", "var"];

impl Reader<'_> {
    pub(super) fn for_expression(&mut self, node: &ForExpr, scope: &Scope, at: &Span) -> Term {
        let head = Loop {
            key: node.intro.key_var.as_ref(),
            value: &node.intro.value_var,
            collection: &node.intro.collection_expr,
        };
        let collection = self.evaluate(head.collection, scope);
        if let Some(term) = turns(head, &collection, scope).and_then(|it| self.unrolled(node, &it))
        {
            return term;
        }
        if collection.value().is_known() && elements(&collection).is_none() {
            return Term::mistake(at, "`for` needs a collection");
        }
        let (names, inner) = any_turn(head, scope);
        let condition = node.cond.as_ref().map(|it| &it.expr);
        let nodes = [node.key_expr.as_ref(), Some(&node.value_expr), condition];
        let parts = nodes
            .into_iter()
            .flatten()
            .map(|it| self.evaluate(it, &inner));
        let kind = Kind::For {
            names,
            is_object: node.key_expr.is_some(),
            is_grouped: node.grouping,
        };
        Term::deferred(kind, [collection].into_iter().chain(parts).collect())
    }

    fn unrolled(&mut self, node: &ForExpr, turns: &[Scope]) -> Option<Term> {
        let (mut items, mut groups) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for turn in turns {
            if let Some(condition) = &node.cond {
                let condition = self.evaluate(&condition.expr, turn);
                match (condition.problem(), condition.as_bool()) {
                    (Some(_), _) => return Some(condition),
                    (_, is_kept) if !is_kept? => continue,
                    _ => {}
                }
            }
            let value = self.evaluate(&node.value_expr, turn);
            match node.key_expr.as_ref().map(|it| self.evaluate(it, turn)) {
                Some(key) if key.problem().is_some() => return Some(key),
                Some(key) => groups.entry(key.as_text()?).or_default().push(value),
                None => items.push(value),
            }
        }
        let groups = groups.into_iter();
        Some(match (&node.key_expr, node.grouping) {
            (None, _) => Term::list(items),
            (_, true) => Term::object(groups.map(|(key, all)| (key, Term::list(all)))),
            (_, false) => Term::object(groups.filter_map(|(key, mut all)| Some((key, all.pop()?)))),
        })
    }

    pub(super) fn template(&mut self, node: &Expression, scope: &Scope) -> Term {
        match &template_pieces(node, &scope.source)[..] {
            // A lone interpolation keeps its type.
            [Piece::Interpolation(only)] => self.evaluate(only, scope),
            pieces => self.pieces(pieces, scope),
        }
    }

    fn pieces(&mut self, mut pieces: &[Piece], scope: &Scope) -> Term {
        let mut parts = Vec::new();
        while let Some((piece, rest)) = pieces.split_first() {
            pieces = rest;
            let part = match piece {
                Piece::Text(text) => literal(text, scope),
                Piece::Interpolation(node) => {
                    let part = self.evaluate(node, scope);
                    match part.value().expose() {
                        View::Null | View::Sequence(_) | View::Mapping(_) => {
                            Term::mistake(&scope.span(*node), "this cannot be part of a string")
                        }
                        _ => part,
                    }
                }
                Piece::If(test) => {
                    let [yes, no, after] = directive(rest);
                    pieces = after;
                    let test = self.evaluate(test, scope);
                    match test.as_bool() {
                        Some(is_true) => self.pieces(if is_true { yes } else { no }, scope),
                        None => Term::either(
                            test,
                            [yes, no].map(|it| self.pieces(it, &scope.optional())),
                        ),
                    }
                }
                Piece::For(head) => {
                    let [body, _, after] = directive(rest);
                    pieces = after;
                    self.repeated(*head, body, scope)
                }
                Piece::Else | Piece::End => continue,
            };
            if let Some(problem) = part.problem() {
                return problem.clone().into();
            }
            parts.push(part);
        }
        Term::text(parts)
    }

    fn repeated(&mut self, head: Loop, body: &[Piece], scope: &Scope) -> Term {
        let collection = self.evaluate(head.collection, scope);
        if let Some(turns) = turns(head, &collection, scope) {
            return Term::text(turns.iter().map(|it| self.pieces(body, it)));
        }
        let (names, inner) = any_turn(head, scope);
        let kind = Kind::For {
            names,
            is_object: false,
            is_grouped: false,
        };
        let each = Term::new(kind, vec![collection, self.pieces(body, &inner)]);
        Term::call("join", [Term::string(""), each])
    }
}

/// Splits what follows the start of a directive: its body, its `else`, and what comes after it.
fn directive<'p, 'a>(pieces: &'p [Piece<'a>]) -> [&'p [Piece<'a>]; 3] {
    let (mut depth, mut middle, mut end) = (0, None, pieces.len());
    for (at, piece) in pieces.iter().enumerate() {
        match piece {
            Piece::If(_) | Piece::For(_) => depth += 1,
            Piece::Else if depth == 0 => middle = Some(at),
            Piece::End if depth == 0 => {
                end = at;
                break;
            }
            Piece::End => depth -= 1,
            _ => {}
        }
    }
    let middle = middle.unwrap_or(end);
    [&pieces[..middle], &pieces[middle..end], &pieces[end..]]
}

/// The keys and values, in the order in which `for` sees them.
fn elements(collection: &Term) -> Option<Vec<(Term, Term)>> {
    if let Some(items) = collection.items() {
        let keys = match collection.is_set() {
            true => items.clone(),
            false => (0..)
                .map(|at| Term::known(Value::int(at)))
                .take(items.len())
                .collect(),
        };
        return Some(keys.into_iter().zip(items).collect());
    }
    let sorted = BTreeMap::from_iter(collection.entries()?);
    Some(
        sorted
            .into_iter()
            .map(|(key, it)| (Term::string(key), it))
            .collect(),
    )
}

fn turns(head: Loop, collection: &Term, scope: &Scope) -> Option<Vec<Scope>> {
    let turn = |(key, value)| {
        let mut turn = scope.clone();
        turn.bindings
            .extend(head.key.map(|name| (name.as_str().to_owned(), key)));
        turn.bindings.push((head.value.as_str().to_owned(), value));
        turn
    };
    Some(elements(collection)?.into_iter().map(turn).collect())
}

/// The scope of a loop that stays a loop, and its variables as they are written.
fn any_turn(head: Loop, scope: &Scope) -> (String, Scope) {
    let (mut inner, mut names) = (scope.optional(), Vec::new());
    for name in head.key.into_iter().chain([head.value]) {
        let mut free = name.as_str().to_owned();
        let is_bound = |name: &str| inner.bindings.iter().any(|it| it.1 == Term::raw(name));
        while ROOTS.contains(&&*free) || is_bound(&free) {
            free.push('_');
        }
        inner
            .bindings
            .push((name.as_str().to_owned(), Term::raw(&free)));
        names.push(free);
    }
    (names.join(", "), inner)
}
