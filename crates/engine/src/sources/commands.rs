//! The files that the commands of tasks, data sources and `ready` checks name.

use std::path::PathBuf;

use stack_hcl_parse::eval::{Value, View};
use stack_hcl_parse::stack::{CommandSetting, DataConfig, DataSource, Probe, Setting, StageConfig};

use super::files::{Sources, Use};
use super::mentions;

pub(super) fn add_probes(sources: &mut Sources, stage: &StageConfig) {
    for ready in &stage.ready {
        if let Probe::Command { command, dir } = &ready.probe {
            for word in command.known().into_iter().flatten() {
                mentions::add_words(sources, word, &[dir]);
            }
        }
    }
}

pub(super) fn add_data(sources: &mut Sources, data: &DataConfig) {
    if let DataSource::Command(command) = &data.source {
        // An approval checks what the command prints. The files that it names may hold secrets that rotate.
        let mut own = Sources::new(&sources.root);
        let words = data.arguments.get("command");
        add_command(&mut own, &command.command, words, &command.dir, Use::Read);
        for usage in own.files.values_mut().filter(|usage| **usage < Use::Read) {
            *usage = Use::Input;
        }
        sources.merge(own);
    }
}

/// `words` is the command as far as it is known.
pub(crate) fn add_command(
    sources: &mut Sources,
    command: &CommandSetting,
    words: Option<Value>,
    dir: &Setting<PathBuf>,
    usage: Use,
) {
    let Some(dir) = dir.known() else {
        sources.is_unsure = true;
        return;
    };
    // Only the first two words can be the script. A later one may be a file that the command writes.
    let first = command.known().into_iter().flatten().take(2).enumerate();
    let program = command.known().and_then(|words| words.first());
    let is_a_shell = program.is_some_and(|it| it.ends_with("sh"));
    let candidates = first.filter(|(position, word)| {
        *position == 0 || is_a_shell || (word.contains('.') && usage == Use::Code)
    });
    let mut paths = candidates.map(|(_, word)| dir.join(word));
    if let Some(script) = paths.find(|path| path.starts_with(dir) && path.is_file()) {
        mentions::add_script(sources, &script, usage, dir);
    }
    for text in words.iter().flat_map(texts_in) {
        mentions::add_command_line(sources, text, &[dir]);
    }
}

/// Every string in `value`, at any depth.
pub(crate) fn texts_in(value: &Value) -> Vec<&str> {
    match value.expose() {
        View::String(text) => vec![text],
        View::Sequence(items) => items.iter().flat_map(texts_in).collect(),
        View::Mapping(entries) => entries.values().flat_map(texts_in).collect(),
        _ => Vec::new(),
    }
}
