//! Redraws the board in place at the bottom of a terminal.

use std::fmt::Write;
use std::io::{self, IsTerminal};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressState, ProgressStyle};
use rustix::termios::{self, LocalModes, OptionalActions};

use super::board::SharedBoard;

const TICK: Duration = Duration::from_millis(100);
const SPINNER: &str = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";

/// The board stays on the terminal until this value is dropped.
pub(crate) struct Live {
    bar: ProgressBar,
    hid_control_keys: bool,
}

impl Live {
    pub fn start(board: SharedBoard, color: bool) -> Option<Self> {
        let draw = move |state: &ProgressState, text: &mut dyn Write| {
            let (height, width) = console::Term::stderr().size();
            let tick = usize::try_from(state.elapsed().as_millis() / TICK.as_millis()).unwrap_or(0);
            let spinner = SPINNER
                .chars()
                .nth(tick % SPINNER.chars().count())
                .unwrap_or(' ');
            let lines = board
                .lock()
                .lines(spinner, usize::from(height).saturating_sub(2));
            let fit = |row: String| {
                console::truncate_str(&row, usize::from(width).saturating_sub(1), "…").into_owned()
            };
            let rows: Vec<String> = lines
                .iter()
                .map(|line| fit(line.render(color).replace('\t', " ")))
                .collect();
            let _ = text.write_str(&rows.join("\n"));
        };
        let style = ProgressStyle::with_template("{board}")
            .ok()?
            .with_key("board", draw);
        let bar =
            ProgressBar::with_draw_target(None, ProgressDrawTarget::stderr()).with_style(style);
        bar.enable_steady_tick(TICK);
        // An echoed `^C` would move the cursor, and leave a stale row behind.
        Some(Self {
            bar,
            hid_control_keys: io::stdout().is_terminal() && echo_control_keys(false),
        })
    }

    /// Clears the board, runs `write`, and draws the board again below what was written.
    pub fn above<T>(&self, write: impl FnOnce() -> T) -> T {
        self.bar.suspend(write)
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        self.bar.disable_steady_tick();
        self.bar.finish_and_clear();
        if self.hid_control_keys {
            echo_control_keys(true);
        }
    }
}

/// Turns the echo of keys such as `^C` on or off, and returns whether that changed the setting. A
/// background job does not try, because the terminal would stop it.
fn echo_control_keys(echo: bool) -> bool {
    let terminal = io::stderr();
    let in_front =
        termios::tcgetpgrp(&terminal).is_ok_and(|group| group == rustix::process::getpgrp());
    let Ok(mut settings) = termios::tcgetattr(&terminal) else {
        return false;
    };
    if !in_front || settings.local_modes.contains(LocalModes::ECHOCTL) == echo {
        return false;
    }
    settings.local_modes.set(LocalModes::ECHOCTL, echo);
    termios::tcsetattr(&terminal, OptionalActions::Now, &settings).is_ok()
}
