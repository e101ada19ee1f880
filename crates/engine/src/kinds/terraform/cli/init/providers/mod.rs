//! Downloads each provider once for the machine.
//!
//! A locked provider is linked into the module before `init`, which then only checks it against
//! the lock file. Through a plugin cache, Terraform would hash it twice more.
//!
//! Inits that share a plugin cache corrupt it. So each gets a private one, where it finds the
//! stored packages that the lock file has no checksums for. What it downloads there is stored afterwards.

mod lock_file;
mod origin;
mod package;
mod plugin_cache;
mod store;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use self::lock_file::{Hashes, Pin, of_archives};
pub(crate) use self::lock_file::{hash_lines, locked_versions, portable_checksums};
use self::origin::Origin;
use self::package::{address_of, packages, symlink, version_of};
use self::store::{Store, Stored, short_digest};
use crate::failure::Failure;
use crate::kinds::terraform::cli::workdir::Workdir;
use crate::kinds::terraform::instance::module::Module;
use crate::kinds::terraform::instance::request::Request;
use crate::system::folders::{create_private_dir, file_name};
use crate::system::process::{Command, FileLock, Output};
use crate::system::sync::off_thread;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reuse {
    Stored,
    Nothing,
}

/// The providers of one `init`.
pub(super) struct Installation<'a> {
    module: &'a Module,
    platform: &'a str,
    store: Store,
    origin: Origin,
    private_cache: TempDir,
    users_cache: Option<PathBuf>,
    /// The lock file as it was found, and its entries.
    lock: Option<Vec<u8>>,
    pins: BTreeMap<String, Pin>,
    /// The lock file as it was handed to the engine, if a checksum was added to it.
    completed_lock: Option<Vec<u8>>,
    /// The packages in the private cache, with the checksums that a download would have locked.
    offers: BTreeMap<PathBuf, (Stored, Hashes)>,
    /// For the providers that this `init` is the first to want: the lock, and the mark to leave.
    turns: Vec<(FileLock, PathBuf)>,
}

/// `false` if a link to a provider leads nowhere, as when the cache has been deleted.
pub(super) fn are_in_place(module: &Module) -> bool {
    let installed = module.data_dir.join("providers");
    (packages(&installed).iter()).all(|package| installed.join(package).exists())
}

impl<'a> Installation<'a> {
    /// Waits for the inits that are downloading what this module needs, and links what is stored.
    pub(super) async fn begin(
        request: &Request,
        workdir: &'a Workdir,
        init: &Command,
        reuse: Reuse,
    ) -> Result<Self, Failure> {
        let module = &workdir.module;
        let cache = module.step.shared().cache();
        let mut this = Self {
            module,
            platform: workdir.version.as_ref().map_or("", |it| &it.platform),
            store: Store(cache.clone()),
            origin: Origin::of(module, init),
            private_cache: cache.stage()?,
            users_cache: plugin_cache::find(request),
            lock: std::fs::read(module.lock_file()).ok(),
            pins: lock_file::pins(module),
            completed_lock: None,
            offers: BTreeMap::new(),
            turns: Vec::new(),
        };
        this.remove_stale_links()?;
        if reuse == Reuse::Stored && !this.platform.is_empty() {
            this.take_turns().await?;
            this.link_locked()?;
            this.offer_unlocked()?;
        }
        Ok(this)
    }

    fn installed(&self) -> PathBuf {
        self.module.data_dir.join("providers")
    }

    fn package(&self, address: &str, pin: &Pin) -> PathBuf {
        PathBuf::from_iter([address, &pin.version, self.platform])
    }

    fn stored(&self, address: &str, pin: &Pin) -> Option<Stored> {
        let package = self.package(address, pin);
        let mut builds = self.store.builds(&package);
        builds.find(|build| match self.origin.may_lock {
            true => build.is_allowed_by(&pin.hashes),
            false => pin.hashes.contains(&build.checksum),
        })
    }

    /// A killed run leaves links into its private cache, and `init` cannot unpack over dead ones.
    fn remove_stale_links(&self) -> io::Result<()> {
        let (installed, staging) = (self.installed(), self.store.0.staging_area());
        for link in packages(&installed).iter().map(|it| installed.join(it)) {
            if link
                .read_link()
                .is_ok_and(|to| to.starts_with(&staging) || !link.exists())
            {
                fs_err::remove_file(link)?;
            }
        }
        Ok(())
    }

    /// Turns go by a provider's name, as a module with no lock file may want any version. All
    /// runs take them in the same order.
    async fn take_turns(&mut self) -> Result<(), Failure> {
        let types = (self.module.tree.nodes()).filter_map(|(_, node)| node.provider_type());
        let mut needs: BTreeMap<&str, _> = types.map(|name| (name, None)).collect();
        needs.remove("terraform");
        for (address, pin) in &self.pins {
            needs.extend((address.rsplit('/').next()).map(|name| (name, Some((address, pin)))));
        }
        let (step, dir) = (&self.module.step, self.store.0.join("turns"));
        let mut turns = Vec::new();
        for (name, pin) in needs {
            let wanted = pin.map(|(_, pin)| (&pin.version, &pin.hashes));
            let mark = format!("provider-{}", short_digest(&format!("{name} {wanted:?}")));
            let mark = step.shared().work.temp().join(mark);
            let is_at_hand = |(address, pin): (&String, &Pin)| {
                let package = self.package(address, pin);
                self.stored(address, pin).is_some()
                    || self.origin.unpacked(&package).is_some()
                    || self.installed().join(package).exists()
            };
            let may_download = || !mark.exists() && !pin.is_some_and(is_at_hand);
            if may_download() {
                create_private_dir(&dir)?;
                let lock = FileLock::acquire(&dir.join(file_name(name)), step).await?;
                if may_download() {
                    turns.push((lock, mark));
                }
            }
        }
        self.turns = turns;
        Ok(())
    }

    /// The engine replaces a link that does not match the lock file, and never writes through it.
    fn link_locked(&mut self) -> io::Result<()> {
        for (address, pin) in self.pins.iter().filter(|(_, pin)| !pin.hashes.is_empty()) {
            let (package, stored) = (self.package(address, pin), self.stored(address, pin));
            // A lock file from another platform gains the checksum that a download would add.
            let is_locked = |stored: &Stored| {
                let sum = Hashes::from([stored.checksum.clone()]);
                lock_file::add_hashes(self.module, address, &sum).is_ok()
            };
            let (stored, link) = (stored.filter(is_locked), self.installed().join(&package));
            let in_users_cache = || Some(self.users_cache.as_ref()?.join(&package));
            if link.exists() {
                continue;
            } else if let Some(stored) = stored {
                stored.link_to(&link)?;
            } else if let Some(dir) = self.origin.unpacked(&package).or_else(in_users_cache)
                && dir.is_dir()
            {
                symlink(&dir, &link)?;
            }
        }
        let now = std::fs::read(self.module.lock_file()).ok();
        self.completed_lock = now.filter(|now| Some(now) != self.lock.as_ref());
        Ok(())
    }

    fn offer_unlocked(&mut self) -> io::Result<()> {
        for package in self.store.packages() {
            let address = address_of(&package);
            let is_open = |pin: &Pin| pin.hashes.is_empty() && pin.version == version_of(&package);
            if !package.ends_with(self.platform) || !self.pins.get(&address).is_none_or(is_open) {
                continue;
            }
            let origin = self.origin.digest(&address);
            let offer = (self.store.builds(&package))
                .find_map(|build| build.locked_from(&origin).map(|hashes| (build, hashes)));
            if let Some((stored, hashes)) = offer {
                symlink(&stored.files(), &self.private_cache.path().join(&package))?;
                self.offers.insert(package, (stored, hashes));
            }
        }
        Ok(())
    }

    pub(super) fn offer_to(&self, init: Command) -> Command {
        init.env("TF_PLUGIN_CACHE_DIR", self.private_cache.path())
            // Without it, a module with no lock file downloads again. `finish` completes that file.
            .env("TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE", "1")
    }

    /// Stores what was downloaded, and leaves the module as an `init` with no cache would have.
    /// `false` if the engine was given a damaged package, so that it has to run again.
    pub(super) async fn finish(self, init: Option<&Output>) -> Result<bool, Failure> {
        let init = init.filter(|init| init.success());
        let (installed, locked) = (self.installed(), lock_file::pins(self.module));
        let private_cache = fs_err::canonicalize(self.private_cache.path())?;
        let mut is_sound = true;
        for package in packages(&installed) {
            let (link, cached) = (installed.join(&package), private_cache.join(&package));
            let target = link.canonicalize().ok();
            let is_from_cache = target.is_some() && target == cached.canonicalize().ok();
            if !is_from_cache || !link.is_symlink() {
                continue;
            }
            let address = address_of(&package);
            let pin = (locked.get(&address)).filter(|pin| pin.version == version_of(&package));
            let outcome = init.zip(pin.map(|pin| &pin.hashes));
            fs_err::remove_file(&link)?;
            let offer = self.offers.get(&package);
            match offer.filter(|(stored, _)| stored.files().canonicalize().ok() == target) {
                Some((stored, _))
                    if outcome.is_some_and(|(_, it)| !it.contains(&stored.checksum)) =>
                {
                    stored.discard()?;
                    is_sound = false;
                }
                Some((stored, hashes)) => {
                    stored.link_to(&link)?;
                    if outcome.is_some() {
                        lock_file::add_hashes(self.module, &address, hashes)?;
                    }
                }
                None => match cached.read_link() {
                    Ok(mirror) => symlink(&mirror, &link)?,
                    Err(_) => self.keep(&package, cached, outcome).await?.link_to(&link)?,
                },
            }
        }
        let is_untouched =
            |ours: &Vec<u8>| std::fs::read(self.module.lock_file()).is_ok_and(|it| it == *ours);
        if !is_sound || init.is_none() && self.completed_lock.as_ref().is_some_and(is_untouched) {
            match &self.lock {
                Some(found) => fs_err::write(self.module.lock_file(), found)?,
                None => fs_err::remove_file(self.module.lock_file())?,
            }
        }
        (self.turns.iter()).try_for_each(|(_, mark)| fs_err::write(mark, ""))?;
        Ok(is_sound)
    }

    /// Stores a download. `outcome` is the `init` and the checksums that it locked, if it succeeded.
    async fn keep(
        &self,
        package: &Path,
        unpacked: PathBuf,
        outcome: Option<(&Output, &Hashes)>,
    ) -> io::Result<Stored> {
        let locked = outcome.filter(|_| self.origin.may_lock).map(|(_, it)| it);
        let sums = Vec::from_iter(
            locked
                .into_iter()
                .flatten()
                .filter(|it| it.starts_with("h1:")),
        );
        let known = (sums.len() == 1).then(|| sums[0].clone());
        let (store, users_cache) = (self.store.clone(), self.users_cache.clone());
        let path = package.to_owned();
        let add = off_thread(move || {
            if let Some(users) = users_cache {
                // That cache may be read-only, or another run may have just added the same.
                drop(plugin_cache::add(&users, &path, &unpacked));
            }
            let sum = known.map_or_else(|| package::checksum(&unpacked), Ok)?;
            store.add(&path, &unpacked, sum)
        });
        let stored = add.await.map_err(io::Error::other)??;
        if let Some((init, locked)) = outcome.filter(|(_, it)| it.contains(&stored.checksum)) {
            self.learn(package, &stored, init, locked)?;
        }
        Ok(stored)
    }

    /// Notes only what the engine has checked: a lock file may list any hashes side by side.
    fn learn(
        &self,
        package: &Path,
        stored: &Stored,
        init: &Output,
        locked: &Hashes,
    ) -> io::Result<()> {
        let (address, version) = (address_of(package), version_of(package));
        let before = self.pins.get(&address);
        match before.filter(|pin| pin.version == version && !pin.hashes.is_empty()) {
            None => {
                stored.note_archives(&of_archives(locked))?;
                stored.note_origin(&self.origin.digest(&address), locked)
            }
            // Nothing but its archive's checksum can have let it in.
            Some(pin) if !pin.hashes.contains(&stored.checksum) => {
                stored.note_archives(&of_archives(&pin.hashes))
            }
            // The engine locks all the checksums that a signature covers.
            Some(_) if is_signed(&String::from_utf8_lossy(&init.stdout), &address, version) => {
                stored.note_archives(&of_archives(locked))
            }
            Some(_) => Ok(()),
        }
    }
}

/// Whether `init` printed that it checked the provider's signature.
fn is_signed(printed: &str, address: &str, version: &str) -> bool {
    // The engine leaves out its own registry's host.
    let short = address.split_once('/').map_or(address, |(_, rest)| rest);
    printed.lines().any(|line| {
        let how = [address, short]
            .iter()
            .find_map(|name| line.strip_prefix(&format!("- Installed {name} v{version} (")));
        how.is_some_and(|how| how.starts_with("signed") || how.starts_with("self-signed"))
    })
}

#[test]
fn only_a_checked_signature_counts() {
    let says = |line: &str| is_signed(line, "registry.terraform.io/hashicorp/aws", "6.2.0");
    assert!(says(
        "- Installed hashicorp/aws v6.2.0 (signed by HashiCorp)"
    ));
    assert!(says(
        "- Installed registry.terraform.io/hashicorp/aws v6.2.0 (signed, key ID 0C0A)"
    ));
    assert!(!says(
        "- Installed hashicorp/aws v6.2.0 (verified checksum)"
    ));
    assert!(!says("- Installed hashicorp/aws v6.2.0 (unauthenticated)"));
    assert!(!says("- Installed hashicorp/aws v6.2.0 (signing skipped)"));
    assert!(!says(
        "- Installed hashicorp/awscc v6.2.0 (signed by HashiCorp)"
    ));
}
