//! For `stack init`: whether a file is a jobspec, and what it asks for.

use std::path::Path;
use std::sync::Arc;

use hcl::edit::structure::Block;
use stack_hcl_parse::eval::Constraint;
use stack_hcl_parse::stack::StageKind;
use stack_hcl_parse::syntax::{SourceFile, Span, parse_body, parse_expression};

use crate::kinds::starter::{Candidate, Input, StarterRules, name_of};

pub(crate) static STARTER: StarterRules = StarterRules {
    find: |folder| folder.files.iter().filter_map(|file| job(file)).collect(),
    is_inner_folder: |_| false,
    file_endings: &[".nomad.json", ".nomad.hcl", ".nomad", ".hcl"],
    deploys_others_as: None,
    heading: None,
    arguments: ["file", "var_files", "inputs"],
};

fn job(path: &Path) -> Option<Candidate> {
    let ending = *(STARTER.file_endings.iter()).find(|end| name_of(path).ends_with(**end))?;
    let mut found = Candidate::new(StageKind::Nomad, path, "main");
    if ending == ".nomad.json" {
        return Some(found);
    }
    let parsed = SourceFile::read(path, "").and_then(|file| Ok((parse_body(&file)?, file)));
    let Ok((body, file)) = parsed else {
        found.unfit = Some("it is not valid HCL");
        return (ending != ".hcl").then_some(found);
    };
    let job = body.get_blocks("job").next()?;
    found.name = job.labels.first()?.as_str().to_owned();
    let variables = body.get_blocks("variable");
    found.inputs = variables.filter_map(|block| input(block, &file)).collect();
    Some(found)
}

fn input(variable: &Block, file: &Arc<SourceFile>) -> Option<Input> {
    let name = variable.labels.first()?.as_str().to_owned();
    let argument = |name| Some(&variable.body.get_attribute(name)?.value);
    let type_text = argument("type").and_then(|value| {
        let alone = SourceFile::new(file.path(), "", Span::of(file, value).text());
        let constraint = Constraint::parse(&parse_expression(&alone).ok()?).ok()?;
        Some(constraint.to_string())
    });
    Some(Input {
        type_text,
        description: argument("description")
            .and_then(|it| it.as_str())
            .map(str::to_owned),
        keys: vec![name],
        is_required: argument("default").is_none(),
        ..Input::default()
    })
}
