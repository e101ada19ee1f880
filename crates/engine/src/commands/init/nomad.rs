//! Whether a file is a jobspec, and what it asks for.

use std::path::Path;
use std::sync::Arc;

use hcl::edit::structure::Block;
use stack_hcl_parse::eval::Constraint;
use stack_hcl_parse::stack::StageKind;
use stack_hcl_parse::syntax::{SourceFile, Span, parse_body, parse_expression};

use super::walk::name_of;
use super::{Found, Input};

/// The longest first.
pub(super) const ENDINGS: [&str; 4] = [".nomad.json", ".nomad.hcl", ".nomad", ".hcl"];

pub(super) fn job(path: &Path) -> Option<Found> {
    let ending = ENDINGS
        .into_iter()
        .find(|end| name_of(path).ends_with(end))?;
    let mut found = Found::new(StageKind::Nomad, path, "main");
    if ending == ".nomad.json" {
        return Some(found);
    }
    let parsed = SourceFile::read(path, "").and_then(|file| Ok((parse_body(&file)?, file)));
    let Ok((body, file)) = parsed else {
        found.unfit = Some("it is not valid HCL");
        return (ending != ".hcl").then_some(found);
    };
    found.title = body
        .get_blocks("job")
        .next()?
        .labels
        .first()?
        .as_str()
        .to_owned();
    let variables = body.get_blocks("variable");
    found.inputs = variables.filter_map(|block| input(block, &file)).collect();
    Some(found)
}

fn input(variable: &Block, file: &Arc<SourceFile>) -> Option<Input> {
    let name = variable.labels.first()?.as_str().to_owned();
    let argument = |name| Some(&variable.body.get_attribute(name)?.value);
    let type_text = argument("type").and_then(|value| {
        let alone = SourceFile::new(file.path(), "", Span::of(file, value).text());
        Some(
            Constraint::parse(&parse_expression(&alone).ok()?)
                .ok()?
                .to_string(),
        )
    });
    Some(Input {
        type_text,
        description: argument("description")
            .and_then(|it| it.as_str())
            .map(str::to_owned),
        ..Input::new(vec![name], argument("default").is_none())
    })
}
