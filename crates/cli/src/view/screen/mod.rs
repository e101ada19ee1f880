//! Writes to stdout and stderr. A stream that was closed never stops a run.

pub(crate) mod board;
pub(crate) mod live;
pub(crate) mod runner;

use std::io::{self, IsTerminal};
use std::sync::{Mutex, MutexGuard};

use self::runner::Runner;
use super::text::{Appearance, Page, escape};
use crate::sync::locked;
use live::Live;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stream {
    Out,
    Err,
}

pub(crate) struct Screen {
    color: bool,
    runner: Option<Runner>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    live: Option<Live>,
    /// Output that waits until the open question is answered. It is `None` if no question is open.
    buffered: Option<Vec<(Stream, String)>>,
    stdout_error: Option<io::Error>,
    /// The stream that was written to last. It is `None` if that write was an empty line.
    last_stream: Option<Stream>,
}

impl Screen {
    pub fn new(no_color: bool) -> Self {
        let refused = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        Self {
            color: !no_color && !refused && !is_dumb(),
            runner: Runner::from_environment(),
            state: Mutex::default(),
        }
    }

    /// The CI system that reads both streams.
    pub fn runner(&self) -> Option<Runner> {
        self.runner
    }

    pub fn out_appearance(&self) -> Appearance {
        self.appearance(io::stdout().is_terminal(), &console::Term::stdout())
    }

    pub fn err_appearance(&self) -> Appearance {
        self.appearance(io::stderr().is_terminal(), &console::Term::stderr())
    }

    fn appearance(&self, is_terminal: bool, terminal: &console::Term) -> Appearance {
        Appearance {
            color: self.color && is_terminal,
            width: is_terminal.then(|| usize::from(terminal.size().1)),
        }
    }

    /// Whether progress can be redrawn in place.
    pub fn can_redraw(&self) -> bool {
        io::stderr().is_terminal() && !is_dumb()
    }

    /// Prints a result.
    pub fn out(&self, page: &Page) {
        self.out_markup(page.render(self.out_appearance()));
    }

    /// Prints a result in Markdown or HTML.
    pub fn out_markup(&self, text: String) {
        self.write(Stream::Out, self.escaped(text, Runner::escape_commands));
    }

    /// Prints a result byte for byte, with no escaping.
    pub fn out_exact(&self, text: String) {
        self.write(Stream::Out, text);
    }

    pub fn document(&self, json: &serde_json::Value) {
        self.out_json(&format!("{json:#}\n"));
    }

    pub fn json_line(&self, json: &serde_json::Value) {
        self.out_json(&format!("{json}\n"));
    }

    fn out_json(&self, text: &str) {
        let text = self.escaped(escape::json(text), Runner::escape_commands_in_json);
        self.write(Stream::Out, text);
    }

    /// Prints progress or a problem.
    pub fn err(&self, page: &Page) {
        let text = page.render(self.err_appearance());
        self.write(Stream::Err, self.escaped(text, Runner::escape_commands));
    }

    /// Prints commands for the CI runner, without escaping them.
    pub fn err_commands(&self, text: String) {
        self.write(Stream::Err, text);
    }

    fn escaped(&self, text: String, escape_commands: fn(Runner, String) -> String) -> String {
        match self.runner {
            Some(runner) => escape_commands(runner, text),
            None => text,
        }
    }

    /// Prints an empty line, unless nothing was printed yet or the last line was empty.
    pub fn blank_line(&self) {
        let last_stream = self.state().last_stream;
        if let Some(stream) = last_stream {
            self.write(stream, "\n".to_owned());
        }
    }

    /// Replaces the live display; `None` takes it away.
    pub fn set_live(&self, live: Option<Live>) {
        self.state().live = live;
    }

    /// Shows `question` with the cursor after it, and buffers all other output until `answer`
    /// returns.
    pub fn while_asking<T>(&self, question: &Page, answer: impl FnOnce() -> T) -> T {
        {
            let mut state = self.state();
            let text = question.render(self.err_appearance());
            let text = self.escaped(text, Runner::escape_commands);
            state.emit(Stream::Err, &format!("{} ", text.trim_end()));
            state.buffered = Some(Vec::new());
        }
        let answer = answer();
        let mut state = self.state();
        state.emit(Stream::Err, "\n");
        for (stream, text) in state.buffered.take().unwrap_or_default() {
            state.emit(stream, &text);
        }
        answer
    }

    /// Returns the first error in writing to stdout, such as a full disk. A reader that has gone
    /// away does not count.
    pub fn take_stdout_error(&self) -> Option<io::Error> {
        self.state().stdout_error.take()
    }

    fn write(&self, stream: Stream, text: String) {
        if text.is_empty() {
            return;
        }
        let mut state = self.state();
        match &mut state.buffered {
            Some(buffered) => buffered.push((stream, text)),
            None => state.emit(stream, &text),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        locked(&self.state)
    }
}

impl State {
    fn emit(&mut self, stream: Stream, text: &str) {
        self.last_stream = Some(stream).filter(|_| text != "\n");
        let write = || match stream {
            Stream::Out => write_fully(io::stdout(), text),
            Stream::Err => write_fully(io::stderr(), text),
        };
        let written = match &self.live {
            Some(live) => live.above(write),
            None => write(),
        };
        if let (Stream::Out, Err(error)) = (stream, written)
            && !reader_is_gone(&error)
        {
            self.stdout_error.get_or_insert(error);
        }
    }
}

/// Some CI runners use non-blocking pipes, on which `write_all` would fail and lose text.
fn write_fully(stream: impl std::os::fd::AsFd, text: &str) -> io::Result<()> {
    use rustix::io::Errno;
    let mut rest = text.as_bytes();
    while !rest.is_empty() {
        match rustix::io::write(&stream, rest) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(count) => rest = rest.get(count..).unwrap_or_default(),
            Err(Errno::INTR) => {}
            Err(Errno::AGAIN) => std::thread::sleep(std::time::Duration::from_millis(5)),
            Err(errno) => return Err(errno.into()),
        }
    }
    Ok(())
}

/// Whether the error means a closed pipe or a terminal that has hung up.
fn reader_is_gone(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset
    ) || rustix::io::Errno::from_io_error(error) == Some(rustix::io::Errno::IO)
}

fn is_dumb() -> bool {
    std::env::var_os("TERM").is_some_and(|name| name == "dumb")
}
