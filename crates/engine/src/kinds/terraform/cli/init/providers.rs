//! Downloads each provider once for all the modules of a stack.
//!
//! Inits that share a plugin cache corrupt it. So each gets a private one, filled with hard links
//! to the finished packages in `.stack/providers/`, and what it downloads is added there afterwards.
//! A module ends up with hard links too, so it does not depend on either folder.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use walkdir::WalkDir;

use super::plugin_cache;
use crate::failure::Failure;
use crate::kinds::terraform::instance::module::Module;
use crate::kinds::terraform::instance::request::Request;
use crate::system::folders::{create_private_dir, file_name};
use crate::system::process::{Command, FileLock};

/// A package is at `HOST/NAMESPACE/TYPE/VERSION/PLATFORM`.
const PACKAGE_DEPTH: usize = 5;

/// Begins a lock file that was made from `stack.lock`.
pub(super) const WRITTEN_BY_STACK: &str = "# Written by stack from its own lock file, for";

/// One `init`'s plugin cache.
pub(crate) struct PrivateCache {
    store: PathBuf,
    cache: TempDir,
    users_cache: Option<PathBuf>,
    /// The lock file before the `init`.
    pins: BTreeMap<String, Pin>,
    /// For the providers that this `init` is the first to want: the lock, and the mark to leave.
    turns: Vec<(FileLock, PathBuf)>,
}

/// A provider's entry in a lock file.
struct Pin {
    version: String,
    hashes: BTreeSet<String>,
    /// Where the lines with the hashes are, if it has any.
    lines: Option<std::ops::Range<usize>>,
}

impl PrivateCache {
    /// Makes a cache that offers no package.
    pub(crate) fn empty(module: &Module) -> io::Result<Self> {
        Ok(Self {
            store: module.step.shared().work.path().join("providers"),
            cache: module.step.temp_dir()?,
            users_cache: None,
            pins: pins(&lock_text(module)),
            turns: Vec::new(),
        })
    }

    /// Waits for the inits that are downloading what this module needs.
    pub(crate) async fn open(request: &Request, module: &Module) -> Result<Self, Failure> {
        let work = &module.step.shared().work;
        let store = work.path().join("providers");
        create_private_dir(&store.join(".turns"))?;
        let pins = pins(&lock_text(module));
        let types = module
            .tree
            .nodes()
            .filter_map(|(_, node)| node.provider_type());
        let mut needs: BTreeMap<&str, &str> = types.map(|name| (name, "")).collect();
        needs.remove("terraform");
        for (address, pin) in &pins {
            needs.extend(address.rsplit('/').next().map(|name| (name, &*pin.version)));
        }
        let mut turns = Vec::new();
        for (name, version) in needs {
            let turn = file_name(&format!("{name}-{version}"));
            // By name alone, as a module with no lock file may want any version.
            let lock = store.join(".turns").join(file_name(name));
            let lock = FileLock::acquire(&lock, &module.step).await?;
            let mark = work.temp().join(format!("provider-{turn}"));
            let is_stored = |package: &PathBuf| {
                (package.parent()).is_some_and(|it| it.ends_with(format!("{name}/{version}")))
            };
            if !mark.exists() && !packages(&store).iter().any(is_stored) {
                turns.push((lock, mark));
            }
        }
        let mut private = Self {
            store,
            cache: module.step.temp_dir()?,
            users_cache: plugin_cache::find(request),
            pins,
            turns,
        };
        let is_from_stack_lock = lock_text(module).starts_with(WRITTEN_BY_STACK);
        for package in packages(&private.store) {
            if is_from_stack_lock {
                private.vouch_for(module, &package)?;
            }
            let offer = private.cache.path().join(&package);
            if private.suits(&package) && link_all(&private.store.join(&package), &offer).is_err() {
                drop(std::fs::remove_dir_all(offer));
            }
        }
        private.lend_from_users_cache()?;
        // A killed run leaves links into a cache that is gone, and `init` cannot unpack over them.
        let installed = module.data_dir.join("providers");
        for link in packages(&installed).iter().map(|it| installed.join(it)) {
            if !link.exists() {
                fs_err::remove_file(link)?;
            }
        }
        Ok(private)
    }

    /// `stack.lock` may be from another platform, and lack the checksum of what is unpacked here.
    /// A stored package that was checked against the same archives' checksums need not be
    /// downloaded again to learn it.
    fn vouch_for(&mut self, module: &Module, package: &Path) -> io::Result<()> {
        let (mut text, stored) = (lock_text(module), self.stored_hashes(package));
        let pin = pins(&text).remove(&address_of(package));
        let Some(Pin {
            hashes,
            lines: Some(lines),
            ..
        }) = pin
        else {
            return Ok(());
        };
        let of_archives = Vec::from_iter(stored.iter().filter(|it| is_of_archive(it)));
        let is_the_same =
            !of_archives.is_empty() && of_archives.iter().all(|it| hashes.contains(*it));
        if is_the_same && !stored.is_subset(&hashes) {
            text.replace_range(lines, &hash_lines(&(&hashes | &stored)));
            fs_err::write(module.lock_file(), &text)?;
            self.pins = pins(&text);
        }
        Ok(())
    }

    /// Lends only the packages that the lock file vouches for, as the engine would.
    fn lend_from_users_cache(&self) -> io::Result<()> {
        let Some(users) = &self.users_cache else {
            return Ok(());
        };
        for package in packages(users) {
            let (from, offer) = (users.join(&package), self.cache.path().join(&package));
            let is_wanted = |pin: &Pin| {
                package
                    .parent()
                    .is_some_and(|it| it.ends_with(&pin.version))
                    && !offer.exists()
                    && plugin_cache::checksum(&from).is_ok_and(|sum| pin.hashes.contains(&sum))
            };
            if self.pins.get(&address_of(&package)).is_some_and(is_wanted) {
                fs_err::create_dir_all(offer.parent().unwrap_or(&offer))?;
                symlink(from, offer)?;
            }
        }
        Ok(())
    }

    pub(crate) fn offer_to(&self, init: Command) -> Command {
        init.env("TF_PLUGIN_CACHE_DIR", self.cache.path())
            // Without it, a module with no lock file downloads again. `finish` completes that file.
            .env("TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE", "1")
    }

    /// Stores what was downloaded, and leaves the module as an `init` with no cache would have.
    pub(crate) fn finish(self, module: &Module) -> io::Result<()> {
        let cache = fs_err::canonicalize(self.cache.path())?;
        let installed = module.data_dir.join("providers");
        for package in packages(&installed) {
            let (link, cached) = (installed.join(&package), cache.join(&package));
            let folder = link
                .read_link()
                .ok()
                .and_then(|to| to.parent()?.canonicalize().ok());
            if !folder.is_some_and(|folder| folder.starts_with(&cache)) {
                continue;
            }
            fs_err::remove_file(&link)?;
            if let Ok(mirror) = cached.read_link() {
                symlink(mirror, link)?;
                continue;
            }
            link_all(&cached, &link)?;
            if let Some(users) = &self.users_cache {
                // That cache may be read-only, or another run may have just added the same.
                drop(plugin_cache::add(users, &package, &cached));
            }
            self.exchange(module, &package, &cached)?;
        }
        (self.turns.iter()).try_for_each(|(_, mark)| fs_err::write(mark, ""))
    }

    /// Adds a new package to the store, or a stored one's checksums to a new entry of the lock file.
    fn exchange(&self, module: &Module, package: &Path, cached: &Path) -> io::Result<()> {
        let (mut text, address) = (lock_text(module), address_of(package));
        let Some(pin) = pins(&text).remove(&address) else {
            return Ok(());
        };
        let stored = self.store.join(package);
        if !stored.exists() {
            fs_err::create_dir_all(stored.parent().unwrap_or(&self.store))?;
            let list = module
                .step
                .private_file("", Vec::from_iter(pin.hashes).join("\n").as_bytes())?;
            list.persist(stored.with_extension("hashes"))?;
            // It fails if another run has just stored the same.
            drop(std::fs::rename(cached, stored));
        } else if !self.pins.contains_key(&address) {
            let hashes = self.stored_hashes(package);
            if let Some(lines) = pin.lines
                && pin.hashes.is_subset(&hashes)
                && pin.hashes != hashes
            {
                text.replace_range(lines, &hash_lines(&hashes));
                fs_err::write(module.lock_file(), text)?;
            }
        }
        Ok(())
    }

    /// The engine would unpack over a package that its lock file does not vouch for.
    fn suits(&self, package: &Path) -> bool {
        let hashes = self.stored_hashes(package);
        let pin = self.pins.get(&address_of(package));
        let vouches = |pin: &Pin| match pin.hashes.is_empty() {
            true => (package.parent()).is_some_and(|it| it.ends_with(&pin.version)),
            false => hashes.is_subset(&pin.hashes),
        };
        !hashes.is_empty() && pin.is_none_or(vouches)
    }

    fn stored_hashes(&self, package: &Path) -> BTreeSet<String> {
        let list = std::fs::read_to_string(self.store.join(package).with_extension("hashes"));
        list.unwrap_or_default().lines().map(String::from).collect()
    }
}

/// The packages below `folder`, by their paths from it.
fn packages(folder: &Path) -> Vec<PathBuf> {
    let entries = WalkDir::new(folder)
        .min_depth(PACKAGE_DEPTH)
        .max_depth(PACKAGE_DEPTH);
    (entries.into_iter().flatten())
        .filter(|entry| !entry.file_type().is_file())
        .filter_map(|entry| Some(entry.path().strip_prefix(folder).ok()?.to_owned()))
        .collect()
}

fn address_of(package: &Path) -> String {
    let address = package.ancestors().nth(2).unwrap_or(package);
    address.to_string_lossy().into_owned()
}

/// Copies where the file system has no hard link to offer.
fn link_all(from: &Path, to: &Path) -> io::Result<()> {
    plugin_cache::copy_tree(from, to, |from, to| {
        std::fs::hard_link(from, to).or_else(|_| fs_err::copy(from, to).map(drop))
    })
}

/// The version of each provider in the module's lock file, by address.
pub(crate) fn locked_versions(module: &Module) -> impl Iterator<Item = (String, String)> {
    pins(&lock_text(module))
        .into_iter()
        .map(|(address, pin)| (address, pin.version))
}

/// The address, version and checksums of each provider whose checksums hold on every platform.
/// Only a registry lists all platforms' archives; a mirror gives the checksum of one package.
pub(super) fn portable_checksums(module: &Module) -> Vec<(String, String, BTreeSet<String>)> {
    let pins = pins(&lock_text(module)).into_iter();
    pins.filter(|(_, pin)| pin.hashes.iter().filter(|it| is_of_archive(it)).count() > 1)
        .map(|(address, pin)| (address, pin.version, pin.hashes))
        .collect()
}

fn is_of_archive(hash: &str) -> bool {
    hash.starts_with("zh:")
}

/// What goes between the brackets of `hashes`.
pub(super) fn hash_lines(hashes: &BTreeSet<String>) -> String {
    let lines = hashes.iter().map(|hash| format!("\n    \"{hash}\","));
    lines.collect::<String>() + "\n  "
}

fn lock_text(module: &Module) -> String {
    std::fs::read_to_string(module.lock_file()).unwrap_or_default()
}

/// A lock file's entries by provider address. The engine writes it, so its layout is fixed.
fn pins(text: &str) -> BTreeMap<String, Pin> {
    let entry = r#"provider\s+"([^"]+)"\s*\{[^}]*?version\s*=\s*"([^"]+)"(?:[^}]*?hashes\s*=\s*\[([^\]]*)\])?"#;
    let Ok(entry) = regex::Regex::new(entry) else {
        return BTreeMap::new();
    };
    let pin = |found: regex::Captures<'_>| {
        let list = found.get(3);
        let quoted = list
            .map_or("", |it| it.as_str())
            .split('"')
            .skip(1)
            .step_by(2);
        let pin = Pin {
            version: found.get(2)?.as_str().to_owned(),
            hashes: quoted.map(String::from).collect(),
            lines: list.map(|it| it.range()),
        };
        Some((found.get(1)?.as_str().to_owned(), pin))
    };
    entry.captures_iter(text).filter_map(pin).collect()
}
