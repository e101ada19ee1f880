//! What the targets share: an input as a folder of files, and a check of what is reported.

use std::fs;
use std::path::PathBuf;

use stack_hcl_parse::syntax::Diagnostics;

/// Divides an input into files.
const SEPARATOR: u8 = b'\x0c';

/// Writes the parts of `input` to a fresh folder. `name` is given each part's position and bytes.
///
/// `None` for an input that names a path outside that folder, whose result would not repeat.
pub fn folder(input: &[u8], name: fn(usize, &[u8]) -> Option<&'static str>) -> Option<PathBuf> {
    let text = String::from_utf8_lossy(input);
    let outside = ["\"/", "../", "..\"", "\"~", "dirname"];
    if outside.iter().any(|start| text.contains(start)) {
        return None;
    }
    let dir = std::env::temp_dir().join(format!("stack-fuzz-{}", std::process::id()));
    let _ = fs::remove_dir_all(&dir);
    fs::create_dir_all(dir.join("m")).expect("a temporary folder");
    for (position, part) in input.split(|byte| *byte == SEPARATOR).enumerate() {
        fs::write(dir.join(name(position, part)?), part).expect("a temporary file");
    }
    Some(dir)
}

/// Views cut the source at these spans, so each must lie between two characters of its file.
pub fn check_spans(diagnostics: &Diagnostics) {
    for diagnostic in diagnostics.iter() {
        for (span, _) in diagnostic.labels() {
            let text = span.file().text();
            assert!(text.get(span.range()).is_some(), "{diagnostic} at {span:?}");
        }
    }
}
