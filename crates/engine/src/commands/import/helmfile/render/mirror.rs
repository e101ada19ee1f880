//! A private copy of the repository for Helmfile to run in. Most of its files are links; its
//! folders never are, so nothing that is written there reaches the real ones.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use fs_err as fs;
use fs_err::os::unix::fs::symlink;
use serde_json::{Value as Json, json};
use tempfile::TempDir;

use super::disguise;
use super::markers::{Marker, Markers, Spelling, decoded};
use super::private::{Private, Reading};
use super::variables::Variables;
use crate::commands::import::helmfile::files::{AROUND_PATHS, Files, is_helmfile, is_template};
use crate::kinds::helm::yaml;
use crate::system::json::merge;

/// The key under which a values template hands over its text.
const TEXT_KEY: &str = "stackImportText";
/// The key of a layer that could not be rendered. Its value says why.
pub(crate) const FAILURE_KEY: &str = "stackImportFailure";

pub(super) struct Mirror {
    /// Deletes it all on drop.
    _temporary: TempDir,
    pub dir: PathBuf,
    allows_exec: bool,
    /// The templates that are not in git, and whether `readFile` names them. Their text may be
    /// secret, but no marker can stand for it.
    pub private_templates: Vec<(PathBuf, bool)>,
    /// The files that are not in git, and that a template which is found later may read.
    undecided: BTreeMap<PathBuf, Reading>,
    placed: BTreeSet<PathBuf>,
    /// The files that are no links, by where they are in `dir`, with markers in letters.
    copies: BTreeMap<PathBuf, String>,
    /// These are written over the others, for one environment.
    overrides: BTreeMap<PathBuf, String>,
}

impl Mirror {
    pub fn new(allows_exec: bool) -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        let temporary = (builder.permissions(PermissionsExt::from_mode(0o700))).tempdir()?;
        Ok(Self {
            dir: temporary.path().canonicalize()?,
            _temporary: temporary,
            allows_exec,
            private_templates: Vec::new(),
            undecided: BTreeMap::new(),
            placed: BTreeSet::new(),
            copies: BTreeMap::new(),
            overrides: BTreeMap::new(),
        })
    }

    /// Where the real `path` is in the copy.
    pub fn path(&self, path: &Path) -> PathBuf {
        self.below("files", path)
    }

    fn below(&self, folder: &str, path: &Path) -> PathBuf {
        (self.dir.join(folder)).join(path.strip_prefix("/").unwrap_or(path))
    }

    /// `text` with the real paths in place of the copy's.
    pub fn with_real_paths(&self, text: &str) -> String {
        text.replace(&*self.dir.join("files").to_string_lossy(), "")
    }

    /// Takes in the files that it does not have yet.
    pub fn fill(
        &mut self,
        files: &Files,
        variables: &Variables<'_>,
        markers: &mut Markers,
    ) -> io::Result<()> {
        let private = Private::new(files, self.allows_exec);
        for path in files
            .all
            .keys()
            .filter(|it| !files.unreadable.contains(*it))
        {
            let before = self.undecided.get(path).copied();
            if !self.placed.insert(path.clone()) && before.is_none() {
                continue;
            }
            let is_private = before.is_some() || private.covers(path);
            let reading = is_private.then(|| private.reading(path));
            if before.is_some() && before == reading {
                continue;
            }
            match reading {
                Some(open @ (Reading::Possible { .. } | Reading::Never)) => {
                    self.undecided.insert(path.clone(), open)
                }
                _ => self.undecided.remove(path),
            };
            let reading = reading.unwrap_or(Reading::Never);
            let (text, place) = (files.text(path), self.path(path));
            self.copies.remove(&place);
            let is_rendered = is_template(path) || is_helmfile(text) || text.contains("{{");
            if is_rendered && reading != Reading::Never {
                // No marker can stand for it. Without it, a template that reads it fails and is listed.
                if matches!(reading, Reading::Possible { .. }) {
                    make_room(&place)?;
                    continue;
                }
                let is_named = reading != Reading::Values;
                self.private_templates.push((path.clone(), is_named));
            }
            let is_program =
                fs::metadata(path).is_ok_and(|it| it.permissions().mode() & 0o111 != 0);
            let copy = if let Some(plain) = disguise::decrypted(path, text, markers) {
                self.copies.insert(self.below("decrypted", path), plain);
                None
            } else if !is_rendered && reading != Reading::Never {
                let by_key = match reading {
                    Reading::Named { is_parsed } | Reading::Possible { is_parsed } => is_parsed,
                    _ => true,
                };
                let keys = match by_key && matches!(files.all.get(path), Some(Some(_))) {
                    true => disguise::private(path, text, markers, &|it| variables.is_public(it)),
                    false => None,
                };
                Some(keys.unwrap_or_else(|| markers.word(Marker::File(path.clone()))))
            } else if text.starts_with("#!") && self.allows_exec {
                None
            } else {
                let copy = disguise::disarmed(path, files, markers, self.allows_exec);
                let copy = self.with_own_paths(&copy, files);
                // A copy cannot be run.
                (copy != text || is_program && !text.is_empty()).then_some(copy)
            };
            match copy {
                Some(copy) => drop(self.copies.insert(place, copy)),
                None => link(path, &place)?,
            }
        }
        match markers.are_too_many() {
            true => Err(io::Error::other(
                "the files that are not in git hold too many values to follow; move away those \
                 that Helmfile does not need",
            )),
            false => Ok(()),
        }
    }

    /// An absolute path would lead Helmfile to a file that is not disarmed.
    fn with_own_paths(&self, text: &str, files: &Files) -> String {
        let mut own = String::with_capacity(text.len());
        for piece in text.split_inclusive(AROUND_PATHS) {
            let word = piece.trim_end_matches(AROUND_PATHS);
            if word.starts_with('/') && files.used.contains(Path::new(word)) {
                own.push_str(&self.dir.join("files").to_string_lossy());
            }
            own.push_str(piece);
        }
        own
    }

    /// Has a values template give its text, since Helm reads `yes` and dates in it otherwise than
    /// `helmfile build` does. It is not rendered for `skipped` releases, as in a sync.
    pub fn wrap(&mut self, path: &Path, files: &Files, skipped: &BTreeSet<String>) {
        let (place, body) = (self.path(path), self.below("templates", path));
        let text = self.copies.get(&place).map_or(files.text(path), |it| it);
        self.overrides.insert(body.clone(), text.to_owned());
        let render = format!("tpl (readFile {}) .", json!(body.to_string_lossy()));
        let names = String::from_iter(skipped.iter().map(|it| format!(" {}", json!(it))));
        let test = format!("not (has .Release.Name (list{names}))");
        let wrapper = format!(
            "{{{{ if not (hasSuffix \"releaseTemplateData\" (typeOf .)) }}}}{{{{ {render} }}}}\
             {{{{ else if {test} }}}}{TEXT_KEY}: {{{{ {render} | b64enc | quote }}}}{{{{ end }}}}"
        );
        self.overrides.insert(place, wrapper);
    }

    /// Puts a note of why it cannot be rendered in a file's place, or else nothing.
    pub fn replace(&mut self, path: &Path, failure: Option<&str>) {
        let note = failure.map(|why| json!({ FAILURE_KEY: why.replace("{{", "{ {") }));
        let text = note.map(|it| it.to_string()).unwrap_or_default();
        self.overrides.insert(self.path(path), text);
    }

    /// Undoes [`wrap`](Self::wrap) and [`replace`](Self::replace).
    pub fn restore(&mut self, files: &Files) -> io::Result<()> {
        for place in std::mem::take(&mut self.overrides).into_keys() {
            drop(fs::remove_file(&place));
            let real = PathBuf::from(self.with_real_paths(&place.to_string_lossy()));
            if files.all.contains_key(&real) && !files.unreadable.contains(&real) {
                link(&real, &place)?;
            }
        }
        Ok(())
    }

    pub fn write(&self, markers: &Markers, spelling: Spelling) -> io::Result<()> {
        for (place, text) in self.copies.iter().chain(&self.overrides) {
            make_room(place)?;
            fs::write(
                place,
                markers.replaced(text, |id| markers.spell(id, spelling)),
            )?;
        }
        Ok(())
    }

    /// Puts the values in place of the text that a wrapped template gave.
    pub fn read_texts(&self, value: &mut Json) {
        match value {
            Json::Array(items) => items.iter_mut().for_each(|it| self.read_texts(it)),
            Json::Object(entries) => {
                entries.values_mut().for_each(|it| self.read_texts(it));
                let Some(text) = entries.shift_remove(TEXT_KEY) else {
                    return;
                };
                let text = text.as_str().and_then(decoded).unwrap_or_default();
                let documents = match yaml::documents(&self.with_real_paths(&text)) {
                    Ok(documents) if documents.iter().all(Json::is_object) => documents,
                    _ => vec![json!({ FAILURE_KEY: "what it renders is not a map in YAML" })],
                };
                for mut document in documents {
                    self.read_texts(&mut document);
                    merge(value, &document);
                }
            }
            _ => {}
        }
    }
}

fn link(real: &Path, place: &Path) -> io::Result<()> {
    make_room(place)?;
    symlink(real, place)
}

/// Writing to a link would change the real file.
fn make_room(place: &Path) -> io::Result<()> {
    fs::create_dir_all(place.parent().unwrap_or(place))?;
    match fs::remove_file(place) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => Ok(()),
    }
}
