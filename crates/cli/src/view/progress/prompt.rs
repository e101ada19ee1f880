//! Asks for approval. Only `yes`, typed at a terminal, approves.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use stack_engine::Interrupts;
use stack_engine::event::Answer;

use crate::view::screen::Screen;
use crate::view::text::{Line, Page, Tone};

const SIGNAL_CHECK: Duration = Duration::from_millis(50);

pub(crate) fn has_terminal() -> bool {
    io::stdin().is_terminal()
}

/// `context` is shown above the question.
pub(crate) fn confirm(
    screen: &Screen,
    interrupts: &Interrupts,
    mut context: Page,
    question: Line,
) -> Answer {
    context.push(question);
    context.push(
        Line::of(Tone::Plain, "Only ")
            .add(Tone::Strong, "yes")
            .plain(" is accepted:"),
    );
    screen.while_asking(&context.spaced(), || read_answer(interrupts))
}

fn read_answer(interrupts: &Interrupts) -> Answer {
    // A read from stdin cannot be cancelled, so it runs on a thread that is abandoned if a signal
    // comes.
    let (sender, typed) = mpsc::channel();
    let reader = std::thread::Builder::new().spawn(move || {
        let mut line = String::new();
        let _ = sender.send(io::stdin().read_line(&mut line).map(|_| line));
    });
    if reader.is_err() {
        return Answer::Nobody;
    }
    loop {
        let received = typed.recv_timeout(SIGNAL_CHECK);
        if interrupts.count() > 0 {
            return Answer::No;
        }
        match received {
            Ok(Ok(line)) if line.trim() == "yes" => return Answer::Yes,
            Err(RecvTimeoutError::Timeout) => {}
            _ => return Answer::No,
        }
    }
}
