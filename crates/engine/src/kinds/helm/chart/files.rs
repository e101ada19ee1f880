//! What is inside a chart, subcharts included, whether it is a folder or an archive.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use sha2::{Digest, Sha256};
use stack_hcl_parse::syntax::{drafts, read_bytes};

use super::helmignore::HelmIgnore;
use crate::sources::has_extension;

/// Helm's own limit on an unpacked chart.
const LARGEST_CHART: u64 = 100 << 20;
const DEEPEST_ARCHIVE: usize = 8;

pub(crate) struct Files(BTreeMap<PathBuf, Vec<u8>>);

impl Files {
    pub(crate) fn read(chart: &Path) -> io::Result<Self> {
        Self::read_without(chart, HelmIgnore::of(chart))
    }

    pub(super) fn read_without(chart: &Path, ignored: HelmIgnore) -> io::Result<Self> {
        let mut reader = Reader {
            files: BTreeMap::new(),
            bytes_left: LARGEST_CHART,
        };
        if chart.is_dir() {
            for file in walk(chart, ignored) {
                let (path, name) = file?;
                // What does not fit is refused by Helm.
                if fs_err::metadata(&path)?.len() < reader.bytes_left / 4 {
                    // This gives an editor's unsaved text.
                    let content = read_bytes(&path, &name.to_string_lossy());
                    let content =
                        content.map_err(|it| io::Error::other(it.message().to_owned()))?;
                    reader.add(name, content.as_slice(), 0)?;
                }
            }
        } else {
            reader.unpack(Path::new(""), fs_err::File::open(chart)?, 0)?;
        }
        Ok(Self(reader.files))
    }

    pub(crate) fn get(&self, name: &str) -> Option<&[u8]> {
        self.0.get(Path::new(name)).map(Vec::as_slice)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&Path, &[u8])> {
        (self.0.iter()).map(|(path, content)| (path.as_path(), content.as_slice()))
    }

    /// The files in each folder of that name, of the chart and of its subcharts.
    pub(crate) fn under(&self, folder: &str) -> impl Iterator<Item = &[u8]> {
        let inside = move |path: &Path| path.components().any(|part| part.as_os_str() == folder);
        self.0
            .iter()
            .filter(move |(path, _)| inside(path))
            .map(|(_, content)| content.as_slice())
    }

    /// The files that decide which CRDs are in `crds/`, each with its path in a folder.
    pub(super) fn behind_definitions(&self) -> impl Iterator<Item = (PathBuf, &[u8])> {
        self.0.iter().filter_map(|(path, content)| {
            let (mut subchart, mut rest) = (PathBuf::new(), path.as_path());
            while let Ok(below) = rest.strip_prefix("charts") {
                let mut parts = below.iter();
                // Helm would take a folder that is named like an archive for one.
                subchart.push(format!("charts/{}-files", parts.next()?.display()));
                rest = parts.as_path();
            }
            let choose = ["Chart.yaml", "requirements.yaml", "values.yaml"].map(Path::new);
            let stays_inside = rest.iter().all(|part| part != "..");
            (choose.contains(&rest) || (rest.starts_with("crds") && stays_inside))
                .then(|| (subchart.join(rest), content.as_slice()))
        })
    }

    /// Short enough for a label. Lock files are left out, as they hold the time of their making.
    pub(super) fn digest(&self) -> String {
        let mut digest = Sha256::new();
        for (path, content) in self.0.iter().filter(|it| !has_extension(it.0, &["lock"])) {
            digest.update(format!("{}\0{}\0", path.display(), content.len()));
            digest.update(content);
        }
        hex::encode(digest.finalize()).chars().take(40).collect()
    }
}

/// Each file below `chart`, with its name there. Working folders such as `.git` are left out.
pub(super) fn walk(
    chart: &Path,
    ignored: HelmIgnore,
) -> impl Iterator<Item = io::Result<(PathBuf, PathBuf)>> {
    let is_left_out = move |entry: &walkdir::DirEntry| {
        let inside = entry.path().strip_prefix(chart).unwrap_or(chart);
        match entry.file_name().to_str() {
            _ if entry.depth() == 0 => false,
            Some(".git" | ".stack" | ".terraform") => true,
            // A copy of the chart needs these to build the same dependencies.
            Some(".helmignore" | "Chart.lock" | "requirements.lock") => false,
            _ => ignored.leaves_out(inside, entry.file_type().is_dir()),
        }
    };
    let entries = walkdir::WalkDir::new(chart).follow_links(true).into_iter();
    entries
        .filter_entry(move |entry| !is_left_out(entry))
        // An editor's check has to notice a new template.
        .inspect(|entry| drop(entry.as_ref().map(|it| drafts::look_at(it.path()))))
        .filter_map(move |entry| match entry {
            Ok(entry) if entry.file_type().is_file() => {
                let name = entry.path().strip_prefix(chart).ok()?.to_owned();
                Some(Ok((entry.into_path(), name)))
            }
            Ok(_) => None,
            Err(error) => Some(Err(io::Error::other(error.to_string()))),
        })
}

struct Reader {
    files: BTreeMap<PathBuf, Vec<u8>>,
    bytes_left: u64,
}

impl Reader {
    fn add(&mut self, name: PathBuf, source: impl Read, depth: usize) -> io::Result<()> {
        let mut content = Vec::new();
        let size = source.take(self.bytes_left + 1).read_to_end(&mut content)? as u64;
        self.bytes_left = (self.bytes_left.checked_sub(size)).ok_or_else(|| {
            io::Error::other(format!("it holds more than {} MiB", LARGEST_CHART >> 20))
        })?;
        let is_subchart = has_extension(&name, &["tgz"])
            && name.parent().is_some_and(|it| it.ends_with("charts"));
        if is_subchart && depth < DEEPEST_ARCHIVE {
            return self.unpack(&name, content.as_slice(), depth + 1);
        }
        self.files.insert(name, content);
        Ok(())
    }

    fn unpack(&mut self, into: &Path, mut archive: impl Read, depth: usize) -> io::Result<()> {
        // Through `dyn`, so that the recursion needs no new type at each level.
        let mut archive = tar::Archive::new(GzDecoder::new(&mut archive as &mut dyn Read));
        for entry in archive.entries()? {
            let mut entry = entry?;
            if entry.header().entry_type().is_file() {
                let name: PathBuf = entry.path()?.components().skip(1).collect();
                self.add(into.join(name), &mut entry as &mut dyn Read, depth)?;
            }
        }
        Ok(())
    }
}
