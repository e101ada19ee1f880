//! The entries of a module's `.terraform.lock.hcl`.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::LazyLock;

use regex::Regex;

use crate::kinds::terraform::instance::module::Module;

pub(super) type Hashes = BTreeSet<String>;

/// A provider's entry in a lock file.
pub(super) struct Pin {
    pub version: String,
    pub hashes: Hashes,
    /// Where the lines with the hashes are, if it has any.
    lines: Option<std::ops::Range<usize>>,
}

/// The version of each provider in the module's lock file, by address.
pub(crate) fn locked_versions(module: &Module) -> impl Iterator<Item = (String, String)> {
    let pins = pins(module).into_iter();
    pins.map(|(address, pin)| (address, pin.version))
}

/// The address, version and checksums of each provider whose checksums hold on every platform.
/// Only a registry lists all platforms' archives; a mirror gives the checksum of one package.
pub(crate) fn portable_checksums(module: &Module) -> Vec<(String, String, Hashes)> {
    let pins = pins(module).into_iter();
    pins.filter(|(_, pin)| of_archives(&pin.hashes).len() > 1)
        .map(|(address, pin)| (address, pin.version, pin.hashes))
        .collect()
}

/// Only a download can be checked against these. The others are of unpacked packages.
pub(super) fn of_archives(hashes: &Hashes) -> Hashes {
    let hashes = hashes.iter().filter(|hash| hash.starts_with("zh:"));
    hashes.cloned().collect()
}

/// What goes between the brackets of `hashes`.
pub(crate) fn hash_lines(hashes: &Hashes) -> String {
    let lines = hashes.iter().map(|hash| format!("\n    \"{hash}\","));
    lines.collect::<String>() + "\n  "
}

/// Adds to the hashes of an entry that has some.
pub(super) fn add_hashes(module: &Module, address: &str, hashes: &Hashes) -> io::Result<()> {
    let mut text = fs_err::read_to_string(module.lock_file())?;
    let pin = parse(&text).remove(address);
    let Some(pin) = pin.filter(|pin| !hashes.is_subset(&pin.hashes)) else {
        return Ok(());
    };
    if let Some(lines) = pin.lines {
        let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
        let all = hash_lines(&(&pin.hashes | hashes)).replace('\n', line_end);
        text.replace_range(lines, &all);
    }
    fs_err::write(module.lock_file(), text)
}

/// The entries by provider address.
pub(super) fn pins(module: &Module) -> BTreeMap<String, Pin> {
    parse(&std::fs::read_to_string(module.lock_file()).unwrap_or_default())
}

/// The engine writes the file, so its layout is fixed.
fn parse(text: &str) -> BTreeMap<String, Pin> {
    static ENTRY: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r#"provider\s+"([^"]+)"\s*\{[^}]*?version\s*=\s*"([^"]+)"(?:[^}]*?hashes\s*=\s*\[([^\]]*)\])?"#).ok()
    });
    let pin = |found: regex::Captures<'_>| {
        let list = found.get(3);
        // A hash that is commented out vouches for nothing.
        let lines = list.map_or("", |it| it.as_str()).lines();
        let lines = lines.filter(|line| !line.trim_start().starts_with(['#', '/']));
        let quoted = lines.flat_map(|line| line.split('"').skip(1).step_by(2));
        let pin = Pin {
            version: found.get(2)?.as_str().to_owned(),
            hashes: quoted.map(String::from).collect(),
            lines: list.map(|it| it.range()),
        };
        Some((found.get(1)?.as_str().to_owned(), pin))
    };
    let entries = ENTRY.iter().flat_map(|entry| entry.captures_iter(text));
    entries.filter_map(pin).collect()
}
