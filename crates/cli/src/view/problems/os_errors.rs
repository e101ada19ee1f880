//! Puts the operating system's errors into plain words, wherever in a message they stand.
//!
//! The code that fails says what it was doing, and to which path. Why it failed and what to do are
//! the same for each kind of error, so they are added here, on the way to every view.

use std::io::{self, ErrorKind};

use rustix::io::Errno;
use stack_hcl_parse::syntax::Diagnostic;

const NUMBER_START: &str = " (os error ";

/// A detail may be a tool's own text, so it only loses the numbers. Help that is there stays.
pub(crate) fn explained(diagnostic: &Diagnostic) -> Diagnostic {
    let message = diagnostic.message();
    let Some((error, text)) = errors_in(message).next() else {
        return diagnostic.clone().map_text(without_numbers);
    };
    let (why, help) = meaning(&error);
    let plain = why.map_or_else(|| message.to_owned(), |why| message.replace(&text, why));
    // A library may give the path after the reason, or nothing but the reason.
    let plain = match message.strip_prefix(&text) {
        Some(rest) => {
            let why = why.unwrap_or(&text);
            match rest.strip_prefix(" at path ") {
                Some(path) => format!("cannot write {}: {why}", path.trim_matches('"')),
                None => {
                    format!("cannot use a working file, pipe or socket of this run: {why}{rest}")
                }
            }
        }
        None => plain,
    };
    let reword = |it: &str| without_numbers(if it == message { plain.as_str() } else { it });
    let reworded = diagnostic.clone().map_text(reword);
    match diagnostic.help() {
        Some(_) => reworded,
        None => reworded.with_help(help),
    }
}

pub(crate) fn without_numbers(text: &str) -> String {
    errors_in(text).fold(text.to_owned(), |text, (_, full)| {
        text.replace(&full, full.split(NUMBER_START).next().unwrap_or(&full))
    })
}

/// Each error that `text` has in the very form in which Rust prints it, with that form.
fn errors_in(text: &str) -> impl Iterator<Item = (io::Error, String)> {
    text.split(NUMBER_START).skip(1).filter_map(move |rest| {
        let error = io::Error::from_raw_os_error(rest.split_once(')')?.0.parse().ok()?);
        let full = error.to_string();
        text.contains(&full).then_some((error, full))
    })
}

/// Other words for the reason, where the system's own are jargon, and what to do.
fn meaning(error: &io::Error) -> (Option<&'static str>, &'static str) {
    match (error.kind(), Errno::from_io_error(error)) {
        (ErrorKind::NotFound, _) => (
            Some("there is no such file or folder"),
            "check the spelling, and that each folder in the path exists",
        ),
        (ErrorKind::IsADirectory, _) => (
            Some("it is a folder, not a file"),
            "give a file's path, or move that folder away",
        ),
        (ErrorKind::NotADirectory, _) => (
            Some("a file stands where a folder is needed"),
            "check the path, or move that file away",
        ),
        (ErrorKind::AlreadyExists | ErrorKind::DirectoryNotEmpty, _) => (
            Some("something is already there"),
            "move it away, or choose another name",
        ),
        (ErrorKind::PermissionDenied, _) => (
            None,
            "give this user access to it and to the folders above it; `ls -ld PATH` shows who has",
        ),
        (ErrorKind::ReadOnlyFilesystem, _) => {
            (None, "work in a copy on a disk that can be written")
        }
        (ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge, _) => {
            (None, "make room on that disk, and run the command again")
        }
        (ErrorKind::InvalidFilename, _) => (None, "use a shorter name or path"),
        (_, Some(Errno::LOOP)) => (
            Some("its symbolic links lead in a circle"),
            "mend the link; `ls -l PATH` shows where it leads",
        ),
        (_, Some(Errno::MFILE | Errno::NFILE)) => (
            None,
            "lower --parallelism, or raise the limit with `ulimit -n`",
        ),
        (ErrorKind::OutOfMemory | ErrorKind::WouldBlock, _) => (
            None,
            "lower --parallelism, or give the machine more memory or processes",
        ),
        (ErrorKind::AddrInUse, _) => (None, "stop what is using the port, or choose another"),
        (
            ErrorKind::ConnectionRefused
            | ErrorKind::ConnectionReset
            | ErrorKind::HostUnreachable
            | ErrorKind::NetworkUnreachable
            | ErrorKind::TimedOut,
            _,
        ) => (
            None,
            "check the address, and that the server is up and can be reached from here",
        ),
        _ => (
            None,
            "the operating system refused this; mend the cause, and run the command again",
        ),
    }
}
