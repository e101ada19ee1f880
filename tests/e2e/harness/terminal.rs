//! A command on a pseudo-terminal.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::process::Child;
use std::thread;

use rustix::fs::OFlags;
use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, Winsize};

use super::{Invocation, must, wait_until};

/// All three streams are the terminal. The command is killed when this is dropped.
pub struct Terminal {
    child: Child,
    master: Option<File>,
    written: Vec<u8>,
}

impl Terminal {
    #[track_caller]
    pub fn start(invocation: Invocation, columns: u16) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY;
        // macOS lacks this flag, which leaves no moment for another test's child to inherit it.
        #[cfg(target_os = "linux")]
        let flags = flags | OpenptFlags::CLOEXEC;
        let master = must(pty::openpt(flags));
        must(rustix::io::fcntl_setfd(
            &master,
            rustix::io::FdFlags::CLOEXEC,
        ));
        must(pty::grantpt(&master));
        must(pty::unlockpt(&master));
        must(termios::tcsetwinsize(
            &master,
            Winsize {
                ws_row: 40,
                ws_col: columns,
                ws_xpixel: 0,
                ws_ypixel: 0,
            },
        ));
        must(rustix::fs::fcntl_setfl(&master, OFlags::NONBLOCK));
        let name = must(pty::ptsname(&master, Vec::new()));
        let mut options = File::options();
        options
            .read(true)
            .write(true)
            .custom_flags(OFlags::NOCTTY.bits().cast_signed());
        let open = || must(options.open(OsStr::from_bytes(name.as_bytes())));
        let mut command = invocation.env("TERM", "xterm").into_command();
        let child = must(command.stdin(open()).stdout(open()).stderr(open()).spawn());
        Self {
            child,
            master: Some(master.into()),
            written: Vec::new(),
        }
    }

    /// All that has been written so far, escapes included.
    pub fn raw(&mut self) -> String {
        if let Some(master) = &mut self.master {
            // It ends with an error both when there is nothing more for now and when there never will be.
            let _ = master.read_to_end(&mut self.written);
        }
        String::from_utf8_lossy(&self.written).into_owned()
    }

    /// The same without colours and cursor movements.
    pub fn text(&mut self) -> String {
        let raw = self.raw().replace('\r', "");
        let mut pieces = raw.split("\u{1b}[");
        let first = pieces.next();
        let rest = pieces.map(|piece| {
            piece
                .split_once(|c: char| c.is_ascii_alphabetic())
                .map_or("", |(_, text)| text)
        });
        first.into_iter().chain(rest).collect()
    }

    #[track_caller]
    pub fn wait_for(&mut self, text: &str) {
        wait_until(&format!("the output {text:?}"), || {
            let has_ended = must(self.child.try_wait()).is_some();
            has_ended || self.text().contains(text)
        });
        assert!(
            self.text().contains(text),
            "the command ended without saying {text:?}"
        );
    }

    pub fn type_in(&mut self, keys: &str) {
        must(self.master.as_ref().unwrap().write_all(keys.as_bytes()));
    }

    pub fn signal(&self, signal: Signal) {
        must(kill_process(Pid::from_child(&self.child), signal));
    }

    /// As when an ssh connection drops: the terminal goes, and SIGHUP comes.
    pub fn hang_up(&mut self) {
        self.raw();
        self.master = None;
        self.signal(Signal::HUP);
    }

    /// The exit code; `None` if a signal killed the command.
    #[track_caller]
    pub fn wait(&mut self) -> Option<i32> {
        wait_until("the command to end", || {
            self.raw();
            must(self.child.try_wait()).is_some()
        });
        must(self.child.wait()).code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if thread::panicking() {
            println!("--- terminal\n{}", self.text());
        }
    }
}
