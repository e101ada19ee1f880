//! For `stack init`: whether a file is a jobspec or a folder a pack, and what it asks for.

use std::path::Path;
use std::sync::Arc;

use hcl::edit::structure::Block;
use stack_hcl_parse::eval::Constraint;
use stack_hcl_parse::stack::StageKind;
use stack_hcl_parse::syntax::{SourceFile, Span, parse_body, parse_expression};

use crate::kinds::nomad::pack::{Pack, Variable, is_pack, variables_of};
use crate::kinds::starter::{Candidate, Folder, Input, StarterRules, name_of};

pub(crate) static STARTER: StarterRules = StarterRules {
    find,
    is_inner_folder: |folder| {
        matches!(name_of(folder), "deps" | "templates") && folder.parent().is_some_and(is_pack)
    },
    file_endings: &[".nomad.json", ".nomad.hcl", ".nomad", ".hcl"],
    deploys_others_as: None,
    heading: None,
    arguments: ["file", "var_files", "inputs"],
};

fn find(folder: &Folder) -> Vec<Candidate> {
    let jobs = folder.files.iter().filter_map(|file| job(file));
    jobs.chain(pack(&folder.path)).collect()
}

fn pack(dir: &Path) -> Option<Candidate> {
    if !is_pack(dir) || !dir.join("variables.hcl").is_file() {
        return None;
    }
    let mut found = Candidate::new(StageKind::Nomad, dir, "main");
    found.path_argument = Some("pack");
    let Ok(pack) = Pack::read(dir, dir) else {
        found.unfit = Some("it is not a valid pack, or its dependencies are not in deps/");
        return Some(found);
    };
    let input = |(name, variable): (String, &Variable)| Input {
        keys: name.split('.').map(str::to_owned).collect(),
        is_required: variable.default.is_none(),
        type_text: variable.constraint.as_ref().map(Constraint::to_string),
        description: variable.description.clone(),
        ..Input::default()
    };
    found.inputs = variables_of(&pack).into_iter().map(input).collect();
    found.name = pack.name;
    Some(found)
}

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
