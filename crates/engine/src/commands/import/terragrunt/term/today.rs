//! Hands a term to the stack's own evaluator, with the environment and the files as they are now.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

use stack_hcl_parse::eval::{Scope, Traversal, Value, evaluate};
use stack_hcl_parse::syntax::{Diagnostic, Diagnostics, SourceFile, parse_expression};

use super::model::{Kind, Term};

const LEAF: &str = "leaf__";

pub struct Today<'a> {
    env: &'a BTreeMap<String, String>,
    values: RefCell<HashMap<u64, Result<Value, String>>>,
}

impl<'a> Today<'a> {
    pub fn new(env: &'a BTreeMap<String, String>) -> Self {
        let values = RefCell::default();
        Self { env, values }
    }

    /// Outputs and commands are unknown. An error quotes no value.
    pub fn value(&self, term: &Term) -> Result<Value, String> {
        if term.is_constant() {
            return Ok(term.value().clone());
        }
        if let Some(known) = self.values.borrow().get(&term.digest()) {
            return known.clone();
        }
        let value = self.work_out(term);
        self.values
            .borrow_mut()
            .insert(term.digest(), value.clone());
        value
    }

    fn work_out(&self, term: &Term) -> Result<Value, String> {
        match (term.kind(), term.parts(), term.problem()) {
            (Kind::Failed, _, Some(problem)) => Err(problem.message.clone()),
            (Kind::Named(..), [inner], _) => self.value(inner),
            (Kind::Path(path), ..) => Ok(Value::string(path.to_string_lossy())),
            (Kind::Variable { is_sensitive, .. }, [default], _) => {
                Ok(self.value(default)?.sensitive_if(*is_sensitive))
            }
            (Kind::Call(name), [variable], _) if name == "env" && variable.is_constant() => {
                let name = variable.as_text().unwrap_or_default();
                let value = self.env.get(&name).map(Value::string);
                value.ok_or_else(|| format!("{name} is not set: set it, and import again"))
            }
            (kind, ..) if is_leaf(kind) => Ok(Value::unknown()),
            _ => {
                let mut leaves = Vec::new();
                let outline = term.rewritten(&mut |it| {
                    (it.is_constant() || is_leaf(it.kind())).then(|| {
                        leaves.push(it.clone());
                        leaf(leaves.len() - 1)
                    })
                });
                let value = |at: usize| {
                    leaves
                        .get(at)
                        .map_or(Ok(Value::unknown()), |it: &Term| self.value(it))
                };
                evaluated(&outline, &value, Some(self.env)).map_err(|errors| reason(&errors))
            }
        }
    }
}

fn is_leaf(kind: &Kind) -> bool {
    use Kind::{Command, Failed, Named, Outputs, Path, Variable};
    matches!(
        kind,
        Failed | Named(..) | Path(_) | Outputs(..) | Variable { .. } | Command { .. }
    )
}

/// A name that [`evaluated`] asks for by its number.
pub(super) fn leaf(number: usize) -> Term {
    Term::raw(format!("{LEAF}{number}"))
}

pub(super) fn evaluated(
    outline: &Term,
    leaves: &dyn Fn(usize) -> Result<Value, String>,
    env: Option<&BTreeMap<String, String>>,
) -> Result<Value, Diagnostics> {
    let expr = parse_expression(&SourceFile::new("/", "", outline.expression()))?;
    evaluate(&expr, &Leaves { leaves, env })
}

pub(super) fn reason(errors: &Diagnostics) -> String {
    errors
        .first()
        .map(Diagnostic::message)
        .unwrap_or_default()
        .to_owned()
}

struct Leaves<'a> {
    leaves: &'a dyn Fn(usize) -> Result<Value, String>,
    env: Option<&'a BTreeMap<String, String>>,
}

impl Scope for Leaves<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        let number = traversal
            .root
            .strip_prefix(LEAF)
            .and_then(|it| it.parse().ok());
        let value = number.map_or(Ok(Value::unknown()), self.leaves);
        Ok((value.map_err(Diagnostic::error)?, 0))
    }

    fn env(&self, name: &str) -> Option<String> {
        self.env?.get(name).cloned()
    }
}
