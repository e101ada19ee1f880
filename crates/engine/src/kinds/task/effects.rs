//! The files that a task is expected to write. It may write any, but those that it names, and those
//! that it wrote the last time, are likely.

use std::path::PathBuf;

use stack_hcl_parse::eval::Value;

use super::instance::Task;
use crate::plan::Effects;
use crate::sources::{Sources, Use, add_command};

pub(super) fn of(task: &Task, is_expected_to_run: bool) -> Effects {
    let mut effects = Effects {
        runs_a_command: true,
        ..Effects::default()
    };
    if is_expected_to_run {
        effects.files.extend(named_files(task));
        effects.last_run = task.memo().and_then(|memo| memo.ran);
    }
    effects
}

/// By its command or its scripts. To name a folder is not to name all that is in it.
fn named_files(task: &Task) -> Vec<PathBuf> {
    let (config, mut sources) = (&task.config, Sources::new(&task.step.shared().root));
    let mut texts = config.command.known().cloned().unwrap_or_default();
    let words = Some(Value::tuple(texts.iter().map(Value::string).collect()));
    add_command(&mut sources, &config.command, words, &config.dir, Use::Code);
    let scripts = sources.files.iter().filter(|(_, it)| **it >= Use::Read);
    texts.extend(scripts.filter_map(|(script, _)| std::fs::read_to_string(script).ok()));
    let is_named = |file: &PathBuf| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        texts.iter().any(|text| text.contains(&*name))
    };
    sources.files.into_keys().filter(is_named).collect()
}
