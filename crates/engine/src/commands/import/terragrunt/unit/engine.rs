//! Which program Terragrunt runs for a unit.

use std::path::Path;

use stack_hcl_parse::syntax::SourceFile;
use stack_hcl_parse::terraform::LOCK_FILE;

use super::source::Source;
use crate::commands::import::terragrunt::config::{Block, Reader};
use crate::commands::import::terragrunt::term::Problem;
use crate::system::host::find_program;

pub(super) fn of(
    reader: &mut Reader,
    config: &Block,
    dir: &Path,
    source: &Source,
) -> Result<&'static str, Problem> {
    let env = &reader.assignments.process_env;
    let in_env = ["TG_TF_PATH", "TERRAGRUNT_TFPATH"]
        .into_iter()
        .find_map(|it| env.get(it).cloned());
    let named = |program: &str| {
        let name = program.rsplit('/').next().unwrap_or(program);
        ["tofu", "terraform"]
            .into_iter()
            .find(|it| name.contains(it))
    };
    if let Some(engine) = in_env.as_deref().and_then(named) {
        return Ok(engine);
    }
    if let Some(program) = reader
        .text_of(config, "terraform_binary")?
        .filter(|it| !it.is_empty())
    {
        let at = config
            .find("terraform_binary")
            .map_or(&config.span, |it| &it.span);
        let message =
            "a stage runs Terraform or OpenTofu: say which with TG_TF_PATH, and import again";
        return named(&program).ok_or_else(|| Problem::new(at, message));
    }
    let mut folders = [dir].into_iter().chain(source.dir.as_deref());
    if let Some(lock) = folders.find_map(|it| SourceFile::read(&it.join(LOCK_FILE), "").ok()) {
        return Ok(if lock.text().contains("\"tofu init\"") {
            "tofu"
        } else {
            "terraform"
        });
    }
    let path = env.get("PATH").map(|path| ("PATH".into(), path.into()));
    let has_tofu = find_program(&path.into_iter().collect(), "tofu".as_ref()).is_some();
    let (engine, why) = if has_tofu {
        ("tofu", "is")
    } else {
        ("terraform", "is not")
    };
    reader.notes.insert(format!(
        "Where no file names the engine it is {engine}, as for Terragrunt here: tofu {why} on PATH."
    ));
    Ok(engine)
}
