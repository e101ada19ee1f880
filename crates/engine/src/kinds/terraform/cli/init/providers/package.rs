//! An unpacked provider, as the engine lays it out in a data folder, a plugin cache or a mirror.

use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use ring::digest::{Context, SHA256, digest};
use walkdir::WalkDir;

/// A package is at `HOST/NAMESPACE/TYPE/VERSION/PLATFORM`.
const DEPTH: usize = 5;

/// The packages below `folder`, by their paths from it.
pub(super) fn packages(folder: &Path) -> Vec<PathBuf> {
    let entries = WalkDir::new(folder).min_depth(DEPTH).max_depth(DEPTH);
    (entries.into_iter().flatten())
        .filter(|entry| !entry.file_type().is_file())
        .filter_map(|entry| Some(entry.path().strip_prefix(folder).ok()?.to_owned()))
        .collect()
}

pub(super) fn address_of(package: &Path) -> String {
    let address = package.ancestors().nth(2).unwrap_or(package);
    address.to_string_lossy().into_owned()
}

pub(super) fn version_of(package: &Path) -> &str {
    let version = package.iter().nth_back(1).and_then(|it| it.to_str());
    version.unwrap_or_default()
}

/// The `h1:` checksum by which a lock file vouches for the package in `dir`.
pub(super) fn checksum(dir: &Path) -> io::Result<String> {
    let mut lines = Vec::new();
    for entry in WalkDir::new(dir).follow_links(true) {
        let entry = entry.map_err(io::Error::other)?;
        if let (true, Ok(name)) = (entry.file_type().is_file(), entry.path().strip_prefix(dir)) {
            lines.push((name.to_string_lossy().into_owned(), sha256(entry.path())?));
        }
    }
    lines.sort();
    let text: String = lines
        .iter()
        .map(|(name, sum)| format!("{sum}  {name}\n"))
        .collect();
    let sum = BASE64_STANDARD.encode(digest(&SHA256, text.as_bytes()));
    Ok(format!("h1:{sum}"))
}

/// A provider may not fit in the memory.
fn sha256(file: &Path) -> io::Result<String> {
    let mut reader = BufReader::with_capacity(1 << 20, fs_err::File::open(file)?);
    let mut sum = Context::new(&SHA256);
    loop {
        let chunk = reader.fill_buf()?;
        let length = chunk.len();
        if length == 0 {
            return Ok(hex::encode(sum.finish()));
        }
        sum.update(chunk);
        reader.consume(length);
    }
}

/// Makes the folders of `from` again in `to`, and each of their files with `copy`.
pub(super) fn copy_tree(
    from: &Path,
    to: &Path,
    copy: fn(&Path, &Path) -> io::Result<()>,
) -> io::Result<()> {
    for entry in WalkDir::new(from) {
        let entry = entry.map_err(io::Error::other)?;
        let target = to.join(entry.path().strip_prefix(from).map_err(io::Error::other)?);
        match entry.file_type().is_dir() {
            true => fs_err::create_dir_all(target)?,
            false => copy(entry.path(), &target)?,
        }
    }
    Ok(())
}

pub(super) fn symlink(from: &Path, to: &Path) -> io::Result<()> {
    fs_err::create_dir_all(to.parent().unwrap_or(to))?;
    fs_err::os::unix::fs::symlink(from, to)
}
