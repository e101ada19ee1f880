//! Reads the text of a `.tfvars` file. It may hold secrets, so no error quotes it.

use hcl::edit::expr::FuncCall;
use hcl::edit::structure::Structure;
use hcl::edit::visit::Visit;

use super::signature::{Answer, Fault};
use crate::eval::evaluator::evaluate_constant;
use crate::eval::values::Value;
use crate::syntax::{Expr, SourceFile, Span, parse_body};

/// Terraform allows no call in such a file, and one could read the file again.
struct HasCall(bool);

impl Visit for HasCall {
    fn visit_func_call(&mut self, _: &FuncCall) {
        self.0 = true;
    }
}

pub(super) fn read(text: &str) -> Answer {
    let file = SourceFile::new("", "", text.trim_start_matches('\u{feff}'));
    let body = parse_body(&file).map_err(|_| Fault::argument(0, "this is not valid HCL"))?;
    let entry = |item: Structure| {
        let (line, mut has_call) = (Span::of(&file, &item).line(), HasCall(false));
        has_call.visit_structure(&item);
        let attribute = item.into_attribute().ok().filter(|_| !has_call.0);
        let entry = attribute.and_then(|it| {
            let value = evaluate_constant(&Expr::new(&file, it.value)).ok()?;
            Some((it.key.as_str().to_owned(), value))
        });
        entry.ok_or_else(|| Fault::argument(0, format!("line {line} is not NAME = CONSTANT")))
    };
    Ok(Value::object(
        body.into_iter().map(entry).collect::<Answer<_>>()?,
    ))
}
