//! Fills an answer from the tables of habits with the user's own stages and arguments.

use stack_engine::shell_word;

use super::lines;
use super::stages::{Stage, Stages};
use crate::args::Typed;
use crate::view::text::words::listed;

/// The commands that need no environment.
const FOR_ANY_ENVIRONMENT: [&str; 6] = ["validate", "graph", "rounds", "fmt", "init", "lock"];

/// What is known of an answer's words in capitals.
#[derive(Default)]
pub(super) struct Blanks<'a> {
    /// Those that may be meant. With several, they are listed and none is chosen.
    pub stages: Vec<&'a Stage>,
    pub command: String,
    pub value: Option<&'a str>,
}

pub(super) fn filled(answer: &str, blanks: &Blanks<'_>, typed: &Typed, stack: &Stages) -> String {
    let stage = match blanks.stages.as_slice() {
        [only] => Some(*only),
        _ => None,
    };
    let address = stage.map_or("STAGE".to_owned(), |it| it.address.to_string());
    let word = |word: &str| match word {
        "terraform" => stage.and_then(|it| it.engine).unwrap_or(word).to_owned(),
        "COMMAND" => blanks.command.clone(),
        _ if word.contains("STAGE") || word.contains("VALUE") => {
            // The value is put in last, so that its own text is not taken for a blank.
            let parts = word.split("VALUE").map(|it| it.replace("STAGE", &address));
            shell_word(&Vec::from_iter(parts).join(blanks.value.unwrap_or("VALUE")))
        }
        _ => word.to_owned(),
    };
    let mut lacks_environment = false;
    let mut code = |code: &str| {
        let Some(rest) = code.strip_prefix("stack ") else {
            return match code.starts_with('-') {
                true => lines::joined(code.split(' ').map(word)),
                false => code.to_owned(),
            };
        };
        let has_environment = rest.contains(" -e ");
        let lacks = !has_environment
            && !stack.environments.is_empty()
            && !FOR_ANY_ENVIRONMENT.iter().any(|it| rest.starts_with(it));
        lacks_environment |= lacks;
        let program = lines::program(typed, |it| !has_environment || it.flag() != Some("env"));
        let environment = lacks.then(|| "-e ENVIRONMENT".to_owned());
        let words = [program].into_iter().chain(environment);
        lines::joined(words.chain(rest.split(' ').map(word)))
    };
    let pieces = answer.split('`').enumerate();
    let pieces = pieces.map(|(at, piece)| match at % 2 {
        0 => piece.to_owned(),
        _ => code(piece),
    });
    let mut text = Vec::from_iter(pieces).join("`");
    if answer.contains("STAGE") && blanks.stages.len() > 1 {
        let addresses = blanks.stages.iter().map(|it| it.address.to_string());
        let addresses = Vec::from_iter(addresses.map(|it| shell_word(&it)));
        text += &format!("; for STAGE, the stack has {}", listed(&addresses, 8));
    }
    if lacks_environment {
        text += &format!(
            "; for ENVIRONMENT, it has {}",
            listed(&stack.environments, 8)
        );
    }
    text
}
