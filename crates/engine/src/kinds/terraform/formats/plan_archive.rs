//! The members of a plan file, which is a zip archive unless it is encrypted.

use std::io::{Cursor, Read, Write};
use std::path::Path;

use serde_json::Value as Json;

use super::state::State;

/// A copy of a plan file whose states have no resources. `None` if the file is encrypted.
///
/// `show` fails on any resource that has an older provider's schema, and a plan only upgrades the
/// resources that it gets to.
pub(crate) fn without_states(plan: &Path) -> Option<Vec<u8>> {
    let mut archive = zip::ZipArchive::new(std::fs::File::open(plan).ok()?).ok()?;
    let mut copy = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for index in 0..archive.len() {
        let member = archive.by_index(index).ok()?;
        let name = member.name().ok()?.into_owned();
        if name.starts_with("tfstate") {
            let mut state: Json = serde_json::from_reader(std::io::BufReader::new(member)).ok()?;
            *state.get_mut("resources")? = Json::Array(Vec::new());
            copy.start_file(name, zip::write::SimpleFileOptions::default())
                .ok()?;
            copy.write_all(state.to_string().as_bytes()).ok()?;
        } else {
            copy.raw_copy_file(member).ok()?;
        }
    }
    Some(copy.finish().ok()?.into_inner())
}

/// The refreshed state inside a plan file, which saves a process. `None` if the file is encrypted.
pub(crate) fn state_inside(plan: &Path) -> Option<State> {
    State::parse(&member(plan, "tfstate")?).ok()
}

/// The changes, in the engine's own format. `None` if the file is encrypted.
pub(crate) fn changes_inside(plan: &Path) -> Option<Vec<u8>> {
    member(plan, "tfplan")
}

fn member(plan: &Path, name: &str) -> Option<Vec<u8>> {
    let mut archive = zip::ZipArchive::new(std::fs::File::open(plan).ok()?).ok()?;
    let (mut member, mut bytes) = (archive.by_name(name).ok()?, Vec::new());
    member.read_to_end(&mut bytes).ok()?;
    Some(bytes)
}
