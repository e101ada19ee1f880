//! The variables that a pack declares in `variables.hcl`.

use std::sync::Arc;

use hcl::edit::expr::Expression;
use hcl::edit::structure::Block;
use stack_hcl_parse::eval::{
    Constraint, Scope, Traversal, Value, View, evaluate, evaluate_constant,
};
use stack_hcl_parse::syntax::{Diagnostic, Diagnostics, Expr, SourceFile, Span, parse_body};

pub(crate) struct Variable {
    pub name: String,
    pub description: Option<String>,
    pub constraint: Option<Constraint>,
    pub default: Option<Value>,
    /// Each condition, with its message.
    validations: Vec<(Expr, String)>,
}

pub(super) fn constant(file: &Arc<SourceFile>, node: &Expression) -> Result<Value, Diagnostics> {
    evaluate_constant(&Expr::new(file, node.clone()))
}

pub(super) fn declared(file: &Arc<SourceFile>) -> Result<Vec<Variable>, Diagnostics> {
    let mut problems = Diagnostics::new();
    let mut variables: Vec<Variable> = Vec::new();
    for block in parse_body(file)?.blocks() {
        if let (true, [name]) = (block.has_ident("variable"), &block.labels[..]) {
            // The last declaration of a name counts.
            variables.retain(|earlier| earlier.name != name.as_str());
            variables.extend(problems.keep(Variable::read(file, name.as_str(), block)));
        } else {
            let help = match block.has_ident("nomad_variable") {
                true => "`stack` does not write Nomad variables: write it in an earlier stage",
                false => "each block here must be `variable \"NAME\"`",
            };
            let problem =
                Diagnostic::error(format!("cannot use this `{}` block", block.ident.as_str()));
            problems.push(
                problem
                    .at(&Span::of(file, &block.ident), "")
                    .with_help(help),
            );
        }
    }
    problems.or(variables)
}

impl Variable {
    fn read(file: &Arc<SourceFile>, name: &str, block: &Block) -> Result<Self, Diagnostics> {
        let argument = |block: &Block, key: &str| {
            let attribute = block.body.get_attribute(key)?;
            Some(Expr::new(file, attribute.value.clone()))
        };
        let text = |block: &Block, key: &str| match evaluate_constant(&argument(block, key)?)
            .ok()?
            .expose()
        {
            View::String(text) => Some(text.trim().to_owned()),
            _ => None,
        };
        let validation = |rule: &Block| {
            let message = text(rule, "error_message").unwrap_or_default();
            Some((argument(rule, "condition")?, message))
        };
        let constraint = argument(block, "type").map(|it| Constraint::parse(&it));
        let mut variable = Self {
            name: name.to_owned(),
            description: text(block, "description"),
            constraint: constraint.transpose()?,
            default: None,
            validations: (block.body.get_blocks("validation").filter_map(validation)).collect(),
        };
        if let Some(default) = argument(block, "default") {
            let value = evaluate_constant(&default)?;
            variable.default = Some(match variable.converted(&value) {
                Ok(converted) => converted,
                // nomad-pack takes `{}` for any object.
                Err(_) if value == Value::object(Default::default()) => value,
                Err(why) => {
                    let problem =
                        Diagnostic::error(format!("the default of `{name}` does not fit its type"));
                    return Err(problem.at(&default.span(), why).into());
                }
            });
        }
        Ok(variable)
    }

    pub(super) fn converted(&self, value: &Value) -> Result<Value, String> {
        let constraint = self.constraint.as_ref();
        constraint.map_or_else(|| Ok(value.clone()), |it| it.apply(value))
    }

    /// A rule that cannot be judged yet passes.
    pub(super) fn validate(&self, shown_name: &str, value: &Value) -> Result<(), Diagnostics> {
        let scope = OwnValue(Value::object([(self.name.clone(), value.clone())].into()));
        let mut problems = Diagnostics::new();
        for (condition, message) in &self.validations {
            let verdict = problems.keep(evaluate(condition, &scope));
            let detail = match verdict.as_ref().map(Value::expose) {
                None | Some(View::Bool(true) | View::Unknown) => continue,
                Some(View::Bool(false)) => message.as_str(),
                Some(_) => "The condition is neither true nor false.",
            };
            let problem = Diagnostic::error(format!(
                "invalid value for the pack's variable `{shown_name}`"
            ));
            problems.push(problem.at(&condition.span(), "").with_detail(detail));
        }
        problems.or(())
    }
}

/// `var`, with the one variable that a condition may read.
struct OwnValue(Value);

impl Scope for OwnValue {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        if traversal.root != "var" {
            let problem = Diagnostic::error("a condition can read only its own variable");
            return Err(problem.at(&traversal.span, ""));
        }
        Ok((self.0.clone(), 0))
    }

    fn env(&self, _: &str) -> Option<String> {
        None
    }

    fn has_env(&self) -> bool {
        false
    }
}
