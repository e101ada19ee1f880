//! What is known of a task without running anything.

use std::path::Path;

use stack_hcl_parse::stack::{CommandSetting, StageConfig, TaskConfig};
use stack_hcl_parse::syntax::Diagnostics;

use crate::kinds::inspect::{Inspect, Module, NO_LOGIN, Needs};
use crate::sources::{Search, Sources, Use, add_command, mentions, texts_in};
use crate::system::host::Host;

impl Inspect for TaskConfig {
    fn add_sources(&self, sources: &mut Sources, stage: &StageConfig, _: &mut Search) {
        if let Some((dir, env)) = self.dir.known().zip(stage.arguments.get("env")) {
            for text in texts_in(&env) {
                mentions::add_words(sources, text, &[dir]);
            }
        }
        for (name, command) in commands(self) {
            let words = stage.arguments.get(name);
            add_command(sources, command, words, &self.dir, Use::Code);
        }
    }

    fn check_contents(&self, _: &StageConfig, _: &Path, _: &Host) -> Diagnostics {
        Diagnostics::new()
    }

    fn needs(&self, _: &Host) -> Needs<'_> {
        Needs {
            tool: None,
            login: NO_LOGIN,
            commands: commands(self).map(|(_, command)| command).collect(),
        }
    }

    fn module(&self) -> Option<&dyn Module> {
        None
    }
}

/// Each command that the task has, with the name of its argument.
fn commands(task: &TaskConfig) -> impl Iterator<Item = (&str, &CommandSetting)> {
    let all = [
        ("command", Some(&task.command)),
        ("unless", task.unless.as_ref()),
        ("destroy", task.destroy.as_ref()),
    ];
    all.into_iter().filter_map(|(name, it)| Some((name, it?)))
}
