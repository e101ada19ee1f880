//! Puts parts of what was typed back together, for a shell.

use std::path::Path;

use stack_engine::shell_word;

use crate::args::{Item, Typed};

/// The value of a `--var` is left out, as it may be a secret.
pub(super) fn retyped(item: &Item) -> String {
    match item {
        Item::Word(word) => shell_word(word),
        Item::Flag { name, value, .. } if name == "var" => match variable(value.as_deref()) {
            Some(name) => format!("--var {}=…", shell_word(name)),
            None => "--var …".to_owned(),
        },
        Item::Flag { typed, .. } => joined(typed.iter().map(|word| shell_word(word))),
    }
}

/// Padded base64 with no name before it is a secret, not a name.
fn variable(assignment: Option<&str>) -> Option<&str> {
    let (name, text) = assignment?.split_once('=')?;
    (!matches!(text, "" | "=")).then_some(name)
}

pub(super) fn joined(words: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(words.into_iter().filter(|word| !word.is_empty())).join(" ")
}

/// `stack`, with the flags that chose the stack.
pub(super) fn program(typed: &Typed, keep: impl Fn(&Item) -> bool) -> String {
    let choices = (typed.items.iter()).filter(|it| it.chooses_the_stack() && keep(it));
    joined(["stack".to_owned()].into_iter().chain(choices.map(retyped)))
}

/// The command that applies the plan that `typed` has saved. `to_give_again` are the variables
/// that the plan does not hold, such as `var.token`.
pub(crate) fn to_apply(typed: &Typed, file: &Path, to_give_again: &[String]) -> String {
    let is_needed = |item: &Item| match item.flag() {
        Some("var") => variable(item.value())
            .is_some_and(|name| to_give_again.contains(&format!("var.{}", name.trim()))),
        Some("var-file") => !to_give_again.is_empty(),
        // The plan knows its environment, unless the shell names another.
        Some("env") => std::env::var_os("STACK_ENV").is_some(),
        _ => true,
    };
    let file = file.to_string_lossy();
    let lead = if file.starts_with('-') { "./" } else { "" };
    let file = shell_word(&format!("{lead}{file}"));
    format!("{} apply {file}", program(typed, is_needed))
}
