//! Asks for approval, and for variables. Only `yes`, typed at a terminal, approves.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use rustix::termios::{self, LocalModes, OptionalActions};
use stack_engine::Interrupts;
use stack_engine::event::Answer;
use stack_hcl_parse::stack::MissingVariable;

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

/// `None` if the input ends. A sensitive value is not shown as it is typed.
pub(crate) fn variable(screen: &Screen, variable: &MissingVariable) -> Option<String> {
    let mut question = Page::from(Line::of(Tone::Strong, format!("var.{}", variable.name)));
    if let Some(description) = &variable.description {
        question.paragraph(Line::indented(2), Tone::Plain, description);
    }
    question.push(Line::indented(2).plain(match variable.is_sensitive {
        true => "Enter a value (it is not shown):",
        false => "Enter a value:",
    }));
    // The echo is off before the question shows, so that nothing that is pasted early appears.
    let usual = termios::tcgetattr(io::stdin()).ok()?;
    if variable.is_sensitive {
        let mut hidden = usual.clone();
        hidden.local_modes.remove(LocalModes::ECHO);
        termios::tcsetattr(io::stdin(), OptionalActions::Now, &hidden).ok()?;
    }
    let line = screen.while_asking(&question, || io::stdin().lines().next());
    termios::tcsetattr(io::stdin(), OptionalActions::Now, &usual).ok()?;
    line?.ok()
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
