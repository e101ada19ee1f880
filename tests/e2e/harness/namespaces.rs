//! Leaves out the tests that a machine without namespaces cannot run.

use std::io::{self, Write};
use std::{fs, process, thread};

use xtask::sandbox::enclosure;
use xtask::variant;

use super::must;

/// Without namespaces, reports the test as skipped and ends it. It has a process to itself there.
pub(super) fn needs_namespaces(reason: &str) {
    if !enclosure::has_namespaces() {
        report_skip("without namespaces", reason);
        process::exit(0);
    }
}

#[track_caller]
pub(super) fn report_skip(setting: &str, reason: &str) {
    let thread = thread::current();
    let line = format!(
        "{} ({setting}): {reason}\n",
        thread.name().unwrap_or("a test")
    );
    // Not eprintln!, whose output is hidden for a test that passes.
    must(io::stderr().write_all(format!("SKIPPED {line}").as_bytes()));
    let list = must(enclosure::current_dir()).join(variant::SKIP_LIST);
    let mut list = must(fs::File::options().create(true).append(true).open(list));
    must(list.write_all(line.as_bytes()));
}
