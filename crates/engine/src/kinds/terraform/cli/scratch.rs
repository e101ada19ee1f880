//! A throw-away view of a module, with a copy of its state and no backend. Its plans are never applied.

use crate::kinds::terraform::instance::memory;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use fs_err::os::unix::fs::symlink;
use serde_json::Value as Json;
use stack_hcl_parse::eval::Value;
use stack_hcl_parse::terraform::{DATA_DIR, LOCK_FILE, ModuleId, OVERRIDE_FILE, scratch_root_from};
use tempfile::TempDir;

use super::files::write_private;
use super::workdir::Workdir;
use super::{mirrored, overlay};
use crate::failure::Failure;
use crate::kinds::terraform::instance::module::Module;
use crate::kinds::terraform::state::names;
use crate::system::process::Command;

/// A resource that every probed module gains, and one that depends on it.
pub(crate) const PROBE: &str = "stack_probe";
pub(crate) const PROBE_USER: &str = "stack_probe_user";

pub(crate) struct Scratch {
    temp: TempDir,
    dir: PathBuf,
}

impl Scratch {
    /// Unknown inputs are truly unknown in it. `reads` are root outputs to expose as resources.
    pub(crate) fn new(
        workdir: &Workdir,
        state: &[u8],
        reads: &[String],
        probed: &[ModuleId],
    ) -> Result<Self, Failure> {
        let module = &workdir.module;
        let temp = module.step.temp_dir()?;
        let unknown = module.inputs.unknown_expressions(&module.tree);
        let rewritten = &module.pending_reads.files;
        let files = scratch_root_from(&module.tree, rewritten, &unknown, reads)?;
        let is_own = |name: &OsStr| {
            let name = name.to_string_lossy();
            files.iter().any(|(file, _)| *file == name)
                || name == OVERRIDE_FILE
                || name.contains("terraform.tfstate")
        };
        let dir = mirror(&module.dir, &temp.path().join("root"), is_own)?;
        add_generated(module, temp.path(), &dir, &is_own)?;
        let mut added = rewritten.clone();
        added.retain(|path, _| !path.file_name().is_some_and(is_own));
        overlay::write(&dir, &module.dir, &added)?;
        for (name, text) in &files {
            match name.ends_with(".json") {
                true => write_private(&dir.join(name), text)?,
                false => write_private(&dir.join(name), with_real_paths(text, &module.dir))?,
            }
        }
        let state_file = dir.join(names::local_file(workdir.storage.workspace.as_deref()));
        fs_err::create_dir_all(state_file.parent().unwrap_or(&dir))?;
        write_private(&state_file, state)?;

        let scratch = Self { temp, dir };
        scratch.install(module, probed)?;
        Ok(scratch)
    }

    pub(crate) fn command(&self, workdir: &Workdir) -> Command {
        workdir
            .with_workspace(workdir.bare_command(&self.dir))
            .needs_memory(memory::with_providers(
                &workdir.module,
                workdir.version.as_ref(),
            ))
            .env("TF_DATA_DIR", self.data_dir())
            // The copy of the state is in clear text.
            .env_remove("TF_ENCRYPTION")
    }

    /// `json` with each path into this copy turned into the real one.
    pub(super) fn restore_paths(&self, real: &Path, json: Vec<u8>) -> Vec<u8> {
        let base = self.temp.path().join("root");
        let depth = self
            .dir
            .strip_prefix(&base)
            .map_or(0, |inside| inside.components().count());
        let top = real.ancestors().nth(depth).unwrap_or(real);
        let quoted = |path: &Path| {
            Json::from(path.to_string_lossy().trim_end_matches('/'))
                .to_string()
                .trim_matches('"')
                .to_owned()
        };
        String::from_utf8_lossy(&json)
            .replace(&quoted(&base), &quoted(top))
            .into_bytes()
    }

    fn data_dir(&self) -> PathBuf {
        self.temp.path().join("data")
    }

    /// Borrows the installed providers and modules, so that no `init` is needed.
    fn install(&self, root: &Module, probed: &[ModuleId]) -> io::Result<()> {
        let (real, modules) = (&root.data_dir, self.data_dir().join("modules"));
        fs_err::create_dir_all(&modules)?;
        symlink(real.join("providers"), self.data_dir().join("providers"))?;
        let manifest = std::fs::read(real.join("modules/modules.json")).unwrap_or_default();
        let Ok(mut manifest) = serde_json::from_slice::<Json>(&manifest) else {
            return Ok(());
        };

        let mut copies = BTreeMap::new();
        for (number, module) in probed.iter().map(|id| root.tree.module(*id)).enumerate() {
            let base = self.temp.path().join(format!("probe-{number}"));
            let copy = mirror(&module.dir, &base, |_| false)?;
            overlay::write(&copy, &module.dir, &generated(root))?;
            overlay::write(&copy, &module.dir, &root.pending_reads.files)?;
            let probes = format!(
                "resource \"terraform_data\" \"{PROBE}\" {{}}\n\
                 resource \"terraform_data\" \"{PROBE_USER}\" {{\n  depends_on = [terraform_data.{PROBE}]\n}}\n"
            );
            fs_err::write(copy.join(format!("{PROBE}.tf")), probes)?;
            copies.insert(module.path.join("."), copy);
        }
        let records = manifest.get_mut("Modules").and_then(Json::as_array_mut);
        for record in records.into_iter().flatten() {
            let (Some(key), Some(dir)) = (record["Key"].as_str(), record["Dir"].as_str()) else {
                continue;
            };
            let (real, rewritten) = (root.real_path(Path::new(dir)), &root.pending_reads.files);
            let out_of_reach = match real.canonicalize() {
                Ok(real) if !key.is_empty() && overlay::has_files_in(&real, rewritten) => {
                    let own = overlay::own_folder(self.temp.path(), &self.dir, Path::new(dir))?;
                    let elsewhere = self.temp.path().join(format!("module-{key}"));
                    let copy = own
                        .clone()
                        .map_or_else(|| mirror(&real, &elsewhere, |_| false), Ok)?;
                    overlay::write(&copy, &real, rewritten)?;
                    own.is_none().then_some(copy)
                }
                _ => (!self.dir.join(dir).exists()).then_some(real),
            };
            if let Some(dir) = copies.remove(key).or(out_of_reach) {
                record["Dir"] = dir.to_string_lossy().into();
            }
        }
        fs_err::write(modules.join("modules.json"), manifest.to_string())
    }
}

fn generated(module: &Module) -> BTreeMap<PathBuf, String> {
    let files = module.tree.added_files();
    (files.filter_map(|(path, file)| Some((path.clone(), file.text()?.to_owned())))).collect()
}

/// Adds the generated files to the copy in `dir`, except the root's code, which `is_rewritten`.
fn add_generated(
    module: &Module,
    top: &Path,
    dir: &Path,
    is_rewritten: &dyn Fn(&OsStr) -> bool,
) -> io::Result<()> {
    let mut texts = generated(module);
    texts.retain(|path, _| {
        path.parent() != Some(&module.dir) || !path.file_name().is_some_and(is_rewritten)
    });
    for folder in BTreeSet::from_iter(texts.keys().filter_map(|path| path.parent())) {
        let mut copy = dir.to_owned();
        for name in folder.strip_prefix(&module.dir).into_iter().flatten() {
            overlay::own_folder(top, &copy, Path::new(name))?;
            copy.push(name);
            fs_err::create_dir_all(&copy)?;
        }
        overlay::write(&copy, folder, &texts)?;
    }
    if module.has_own_install() {
        for (name, real) in [
            (DATA_DIR, &module.data_dir),
            (LOCK_FILE, &module.lock_file()),
        ] {
            drop(std::fs::remove_file(dir.join(name)));
            if real.exists() {
                symlink(real, dir.join(name))?;
            }
        }
    }
    Ok(())
}

/// Spells out the root's absolute path where it asks for it, or that would seem to have changed.
fn with_real_paths(text: &str, dir: &Path) -> String {
    const USES: &str =
        r#"(abspath\(\s*(?:"\$\{)?)path\.(?:module|root|cwd)\b|((?:\$\{|[(=,\[])\s*)path\.cwd\b"#;
    let Ok(uses) = regex::Regex::new(USES) else {
        return text.to_owned();
    };
    let literal = Value::string(dir.to_string_lossy()).expose_hcl("");
    let spell = |found: &regex::Captures<'_>| {
        let before = found.get(1).or(found.get(2)).map_or("", |it| it.as_str());
        format!("{before}{literal}")
    };
    uses.replace_all(text, spell).into_owned()
}

/// Makes a folder below `base` whose entries, and those of its parents, are links to the real ones.
fn mirror(dir: &Path, base: &Path, skip: impl Fn(&OsStr) -> bool) -> io::Result<PathBuf> {
    let top = mirrored::top_of(dir);
    let levels: Vec<&Path> = (dir.ancestors().take_while(|it| it.starts_with(top))).collect();
    let mut copy = base.to_owned();
    for (depth, real) in levels.iter().enumerate().rev() {
        fs_err::create_dir_all(&copy)?;
        let below = depth
            .checked_sub(1)
            .and_then(|below| levels[below].file_name());
        // A parent that cannot be listed is one that the module cannot be relying on much.
        for entry in std::fs::read_dir(real).into_iter().flatten().flatten() {
            let name = entry.file_name();
            if Some(&*name) != below && name != ".stack" && !(depth == 0 && skip(&name)) {
                symlink(entry.path(), copy.join(name))?;
            }
        }
        copy.extend(below);
    }
    Ok(copy)
}
