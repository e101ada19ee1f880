//! The files that a text names: an argument of a provider, a command, or a script.

use std::io::Read;
use std::path::Path;

use super::files::{Sources, Use};
use super::paths::{has_extension, is_working_file, real};

/// A longer text is a document, and a longer file is no script.
const LONGEST_TEXT: usize = 256 << 10;
const LONGEST_PATH: usize = 1024;

/// Adds the files of an argument that may be one path from `dir`, or have paths among its words.
pub(crate) fn add_argument(sources: &mut Sources, text: &str, dir: &Path) {
    let whole =
        (text.len() < LONGEST_PATH && text.contains(['/', '.'])).then(|| real(&dir.join(text)));
    if whole.is_some_and(|it| {
        it.is_dir() && sources.is_too_wide(&it) && (text.contains("..") || it == sources.root)
    }) {
        sources.is_unsure = true;
    }
    add_words(sources, text, &[dir]);
}

/// Among the words of a command, a folder's bare name counts too.
pub(super) fn add_command_line(sources: &mut Sources, text: &str, dirs: &[&Path]) {
    add_words(sources, text, dirs);
    let is_name = |word: &&str| {
        word.len() < LONGEST_PATH && word.starts_with(char::is_alphanumeric) && !word.contains('/')
    };
    for word in words_of(text).filter(is_name) {
        let folders = dirs.iter().filter(|dir| dir.join(word).is_dir());
        folders.for_each(|dir| add_path(sources, &format!("./{word}"), dir, dirs));
    }
}

fn words_of(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| c.is_whitespace() || "\"'`=,;:|&<>()".contains(c));
    words.filter(move |_| text.len() < LONGEST_TEXT)
}

pub(crate) fn add_words(sources: &mut Sources, text: &str, dirs: &[&Path]) {
    // A name may have spaces in it.
    for word in std::iter::once(text).chain(words_of(text)) {
        if word.len() < LONGEST_PATH && !word.contains('\n') && !word.is_empty() {
            dirs.iter()
                .for_each(|dir| add_path(sources, word, dir, dirs));
        }
    }
}

/// A script counts with all that it names, from where it runs or from its own folder.
pub(super) fn add_script(sources: &mut Sources, script: &Path, usage: Use, dir: &Path) {
    let is_new = sources
        .files
        .get(&real(script))
        .is_none_or(|known| *known < Use::Read);
    sources.add(script, usage);
    let mut text = String::new();
    let read = |file: std::fs::File| file.take(LONGEST_TEXT as u64).read_to_string(&mut text);
    if is_new && std::fs::File::open(script).and_then(read).is_ok() {
        let own = real(script).parent().unwrap_or(dir).to_owned();
        // As in `"$(dirname "$0")/lib.sh"`, `$HERE/lib.sh` and `${HERE}/lib.sh`.
        let computed = regex::Regex::new(r#"(\$\{?\w+\}?|\))"?/"#).ok();
        let text = computed.map_or(text.as_str().into(), |it| it.replace_all(&text, " "));
        let code = text
            .lines()
            .filter(|line| !line.trim_start().starts_with('#'));
        code.for_each(|line| add_command_line(sources, line, &[dir, &own]));
    }
}

fn add_path(sources: &mut Sources, word: &str, dir: &Path, dirs: &[&Path]) {
    // A path that is partly unknown, or a shell's pattern, may mean any file in its known folder.
    let word = match word.split_once(['\0', '*']) {
        Some((known, _)) => known
            .rfind('/')
            .and_then(|end| known.get(..=end))
            .unwrap_or_default(),
        None => word,
    };
    let path = dir.join(word);
    let target = real(&path);
    // `/` and `/data` are more often a server's paths than folders here.
    let is_near = Path::new(word).is_relative() || target.starts_with(&sources.root);
    let is_path =
        word.starts_with("./") || word.starts_with("../") || (is_near && word.starts_with('/'));
    if word.is_empty() || is_working_file(Path::new(word)) {
        return;
    }
    match path.metadata() {
        Ok(about) if about.is_file() && is_near && is_script(&path) => {
            add_script(sources, &path, Use::Read, dirs.first().unwrap_or(&dir));
        }
        Ok(about) if about.is_file() && !is_system_file(&target) => sources.add(&path, Use::Named),
        Ok(about)
            if about.is_dir()
                && is_near
                && word.contains('/')
                && !sources.is_too_wide(&target)
                && !sources.own_folders.contains(&target) =>
        {
            sources.add(&path, Use::Named);
        }
        // It may have been deleted just now.
        Err(_) if is_path => sources.add(&path, Use::Named),
        _ => {}
    }
}

/// Whether it is an installed program, or a file of the kernel's that differs at each read.
fn is_system_file(path: &Path) -> bool {
    [
        "/bin",
        "/sbin",
        "/usr/bin",
        "/usr/sbin",
        "/usr/local/bin",
        "/proc",
        "/sys",
    ]
    .iter()
    .any(|it| path.starts_with(it))
}

fn is_script(file: &Path) -> bool {
    let mut start = [0; 2];
    let has_shebang =
        |mut file: std::fs::File| file.read_exact(&mut start).is_ok() && start == *b"#!";
    has_extension(file, &["sh", "bash", "py", "js", "rb", "ps1"])
        || std::fs::File::open(file).is_ok_and(has_shebang)
}
