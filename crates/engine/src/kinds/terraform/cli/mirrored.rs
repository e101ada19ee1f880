//! Runs the engine in a mirror of the module's folder, which also has what the stack adds to it.
//!
//! Each stage instance has its own, so those that share a folder never wait for each other. It is
//! made afresh for each command, at the same path.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value as Json;
use stack_hcl_parse::syntax::Diagnostic;
use stack_hcl_parse::terraform::{DATA_DIR, LOCK_FILE, OVERRIDE_FILE, real_path};
use tempfile::TempDir;

use super::files::write_private;
use crate::failure::Failure;
use crate::kinds::terraform::instance::module::Module;
use crate::step::Step;
use crate::system::context::mirror::{Layout, Mirror};
use crate::system::paths::{normalize, relative};

/// How far above a module its `../` paths are made to work, outside a git repository.
const LEVELS_UP: usize = 4;

/// In the mirror's folder: the files that the stack adds.
const GIVEN: &str = "given";

/// In the data folder: where each called module is.
const MANIFEST: &str = "modules/modules.json";

/// The private folder in which an instance's mirror is made.
#[derive(Clone)]
pub(crate) struct MirrorHome(Arc<TempDir>);

/// What a command does in the mirror.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Intent {
    /// It gets no providers: until all modules are fetched, the tree has more than are used.
    Install,
    Read,
    WriteState,
}

/// The mirror, for as long as one command runs.
pub(crate) struct Mirrored {
    mirror: Mirror,
    home: MirrorHome,
    step: Step,
    /// The state's file, if it was made for this command.
    new_state: Option<PathBuf>,
    manifest: Manifest,
}

/// The list of installed modules, as it was before a command.
struct Manifest {
    dir: PathBuf,
    data_dir: PathBuf,
    before: Vec<u8>,
}

impl MirrorHome {
    pub(crate) fn new(step: &Step) -> io::Result<Self> {
        Ok(Self(Arc::new(step.temp_dir()?)))
    }

    pub(crate) fn copy_of(&self, dir: &Path) -> PathBuf {
        Mirror::prefix(self.0.path()).join(dir.strip_prefix("/").unwrap_or(dir))
    }

    /// `state` is the state's file, if it is one.
    pub(crate) async fn open(
        &self,
        module: &Module,
        state: Option<&Path>,
        overrides: &str,
        intent: Intent,
    ) -> Result<Mirrored, Failure> {
        module.step.shared().wait_for_dead_runs().await?;
        let given = self.0.path().join(GIVEN);
        drop(std::fs::remove_dir_all(&given));
        fs_err::create_dir(&given)?;
        let mut redirects = BTreeMap::new();
        for (number, (path, text)) in self.texts(module, overrides, intent).enumerate() {
            let file = given.join(number.to_string());
            text.map(|text| write_private(&file, text)).transpose()?;
            redirects.insert(path, file);
        }
        if module.has_own_install() {
            redirects.insert(module.dir.join(DATA_DIR), module.data_dir.clone());
            redirects.insert(module.dir.join(LOCK_FILE), module.lock_file());
        }
        // A state never waits in the mirror to be handed back, and a plan leaves none.
        let mut new_state = state.filter(|file| !file.exists()).map(Path::to_owned);
        if let Some(file) = new_state.take_if(|_| intent != Intent::WriteState) {
            redirects.insert(file, given.join("state"));
        }
        if let Some(file) = &new_state {
            fs_err::create_dir_all(file.parent().unwrap_or(file))?;
            fs_err::File::create_new(file)?;
        }
        let top = top_of(&module.dir).to_owned();
        Ok(Mirrored {
            mirror: Mirror::open(
                self.0.path(),
                Layout {
                    top,
                    solid: module.dir.clone(),
                    redirects,
                },
            )?,
            home: self.clone(),
            step: module.step.clone(),
            new_state,
            manifest: Manifest {
                dir: module.dir.clone(),
                data_dir: module.data_dir.clone(),
                before: std::fs::read(module.data_dir.join(MANIFEST)).unwrap_or_default(),
            },
        })
    }

    /// The files that are not the folder's own. One with no text is left out of the mirror.
    fn texts(
        &self,
        module: &Module,
        overrides: &str,
        intent: Intent,
    ) -> impl Iterator<Item = (PathBuf, Option<String>)> + use<> {
        let mut texts = BTreeMap::new();
        for (path, file) in module.tree.added_files() {
            if file.is_generated() || intent != Intent::Install {
                texts.insert(path.clone(), file.text().map(str::to_owned));
            }
        }
        if intent != Intent::Install {
            let rewritten = module
                .tree
                .without_path_prefix(&Mirror::prefix(self.0.path()));
            for (path, text) in rewritten {
                texts.insert(module.as_the_engine_sees(&path), Some(text));
            }
        }
        let overrides = Some(overrides.to_owned()).filter(|it| !it.is_empty());
        texts.insert(module.dir.join(OVERRIDE_FILE), overrides);
        texts.into_iter()
    }
}

impl Drop for Mirrored {
    fn drop(&mut self) {
        let closed = self.mirror.close();
        if let Err(error) = restore_module_paths(&self.manifest) {
            self.step.notice(Diagnostic::warning(error.to_string()));
        }
        if let Some(file) = &self.new_state
            && file.metadata().is_ok_and(|it| it.len() == 0)
        {
            drop(std::fs::remove_file(file));
        }
        let Err(error) = closed else { return };
        let name = format!("left-{}", uuid::Uuid::new_v4().simple());
        let kept = self.step.shared().work.path().join(name);
        let warning = Diagnostic::warning(format!(
            "a file that the module wrote could not be moved to its folder: {error}"
        ));
        let is_kept = std::fs::rename(Mirror::prefix(self.home.0.path()), &kept).is_ok();
        self.step.notice(match is_kept {
            true => warning.with_help(format!("it is kept below {}", kept.display())),
            false => warning,
        });
    }
}

/// The highest folder that the module's relative paths may lead to.
pub(super) fn top_of(dir: &Path) -> &Path {
    let repository = (dir.ancestors()).position(|folder| folder.join(".git").exists());
    let levels = repository.unwrap_or(0).max(LEVELS_UP);
    dir.ancestors().take(levels + 1).last().unwrap_or(dir)
}

/// `init` follows the mirror's links, and records where they lead. That would become each local
/// module's `path.module`, so this puts back the paths that it records in a real folder.
fn restore_module_paths(of: &Manifest) -> io::Result<()> {
    let file = of.data_dir.join(MANIFEST);
    let manifest = std::fs::read(&file).unwrap_or_default();
    if manifest == of.before {
        return Ok(());
    }
    let mut manifest: Json = serde_json::from_slice(&manifest).unwrap_or_default();
    let Some(records) = manifest.get_mut("Modules").and_then(Json::as_array_mut) else {
        return Ok(());
    };
    let text = |record: &Json, name: &str| record[name].as_str().unwrap_or_default().to_owned();
    // A caller's key comes before those of the modules that it calls.
    records.sort_by_key(|record| text(record, "Key"));
    let mut dirs = BTreeMap::from([(String::new(), PathBuf::new())]);
    for record in records {
        let (key, source) = (text(record, "Key"), text(record, "Source"));
        let mut dir = PathBuf::from(text(record, "Dir"));
        let caller = dirs.get(key.rsplit_once('.').map_or("", |it| it.0));
        if let Some(caller) = caller.filter(|_| dir.is_absolute() && source.starts_with('.')) {
            let written = without_dots(&caller.join(source));
            dir = match normalize(&real_path(&of.dir, &of.data_dir, &written)) == dir {
                true => written,
                false => relative(&dir, &of.dir).into(),
            };
            record["Dir"] = dir.to_string_lossy().into();
        }
        dirs.insert(key, dir);
    }
    fs_err::write(file, manifest.to_string())
}

/// As [`normalize`], but it keeps each `..` at the start.
fn without_dots(path: &Path) -> PathBuf {
    let mut clean = PathBuf::new();
    for part in path.iter().filter(|part| *part != ".") {
        match part == ".." && clean.file_name().is_some() {
            true => drop(clean.pop()),
            false => clean.push(part),
        }
    }
    clean
}
