//! The providers that `stack.lock` pins. They reach the engine as the module's lock file, which is
//! written before each `init`.

use regex::Regex;
use sha2::{Digest, Sha256};
use stack_hcl_parse::eval::View;
use stack_hcl_parse::stack::Source;
use stack_hcl_parse::syntax::Diagnostic;
use stack_hcl_parse::terraform::LOCK_FILE;
use std::io;

use super::providers;
use crate::kinds::terraform::instance::module::Module;
use crate::kinds::terraform::instance::request::Request;
use crate::system::context::pins::Answers;
use crate::system::git::{WorkTree, without_credentials};
use crate::system::paths::relative;

/// What `stack.lock` calls the module. Stages that share a lock file have the same name.
pub(super) fn name(request: &Request, module: &Module) -> String {
    let source = match (request.config.source.known(), &module.revision) {
        (Some(Source::Git(source)), Some(revision)) => {
            let (url, (_, revision)) = (without_credentials(&source.url), revision.entry());
            let folder = format!("{url}//{}", source.subdir.display());
            format!("{} {revision:.20}", folder.trim_end_matches('/'))
        }
        _ => relative(&module.dir, &module.step.shared().root),
    };
    if !module.has_own_install() {
        return source;
    }
    let (block, digest) = (
        request.common.address.block(),
        requirements(request, module),
    );
    format!("{source} as {block} generates it, {digest:.8}")
}

/// A digest of the sources and versions that generated code asks for, and that the module's own lock
/// file starts it from. The rest of that code may differ from one environment to the next.
fn requirements(request: &Request, module: &Module) -> String {
    let own = module.dir.join(LOCK_FILE);
    let is_own = module.revision.is_none() && own.is_file() && is_tracked(module);
    let own = is_own.then(|| std::fs::read_to_string(own).ok()).flatten();
    let generated = (request.config.additions.files.iter())
        .filter(|file| file.is_code() || file.name.as_os_str() == LOCK_FILE)
        .filter_map(|file| match file.contents.expose() {
            View::String(text) => Some(text),
            _ => None,
        });
    let argument = Regex::new(r#"\b(?:source|version)"?\s*[=:]\s*("[^"]*")"#);
    let mut digest = Sha256::new();
    for text in generated.chain(own.as_deref()) {
        for found in argument.iter().flat_map(|it| it.captures_iter(text)) {
            digest.update(&found[1]);
        }
    }
    hex::encode(digest.finalize())
}

fn is_tracked(module: &Module) -> bool {
    let file = module.dir.join(LOCK_FILE);
    WorkTree::around(&module.dir).is_some_and(|it| it.tracked().contains(&file))
}

/// Changes when the module's pins do. `None` if there is no `stack.lock`.
pub(crate) fn summary(request: &Request, module: &Module) -> Option<String> {
    let pins = request.step.pins();
    (pins.are_in_use()).then(|| format!("{:?}", pins.providers(&name(request, module))))
}

/// Whether the module's lock file is only a copy of its pins, which a fresh clone lacks.
pub(crate) fn is_a_copy(request: &Request, module: &Module) -> bool {
    let pins = request.step.pins();
    pins.are_in_use()
        && pins.providers(&name(request, module)).is_some()
        && !has_own_file(request, module)
}

/// Whether the module's lock file is the user's, and so decides. An `init` leaves one in every
/// module, so one that git does not track counts only if nothing else pins the providers.
pub(super) fn has_own_file(request: &Request, module: &Module) -> bool {
    let file = module.lock_file();
    if module.revision.is_some() || module.has_own_install() || !file.is_file() {
        return false;
    }
    let is_pinned = (request.step.pins().providers(&name(request, module))).is_some();
    let is_ignored = || WorkTree::around(&module.dir).is_some_and(|it| it.ignores(&file));
    is_tracked(module) || !(is_pinned || is_ignored())
}

/// An `init` that `stack.lock` governs.
pub(super) struct Pinned {
    versions: Answers,
    had_file: bool,
}

impl Pinned {
    /// Writes the module's lock file. `None` if `stack.lock` has no say in it.
    pub(super) fn before_init(request: &Request, module: &Module) -> io::Result<Option<Self>> {
        let pins = request.step.pins();
        if !pins.are_in_use() || has_own_file(request, module) {
            return Ok(None);
        }
        let had_file = module.lock_file().exists();
        let versions = pins.providers(&name(request, module));
        if let Some(versions) = versions {
            write(module, versions)?;
        }
        let versions = versions.cloned().unwrap_or_default();
        Ok(Some(Self { versions, had_file }))
    }

    /// Reports each provider whose version the `init` had to choose.
    pub(super) fn after_init(self, request: &Request, module: &Module) -> Result<(), Diagnostic> {
        let pins = request.step.pins();
        for (address, version) in providers::locked_versions(module) {
            if self.versions.get(&address) == Some(&version) {
                continue;
            }
            let mut used = (module.tree.nodes()).filter_map(|(_, node)| node.provider_type());
            // `stack lock` reads no state, so it could not pin one that only a state names.
            if !used.any(|name| address.rsplit('/').next() == Some(name)) {
                pins.warn_once(format!(
                    "the provider {address} is not pinned, so {version} is used"
                ));
            } else if let Err(missing) = pins.report_missing(&format!("the provider {address}")) {
                if !self.had_file {
                    // The next run would take it for the module's own.
                    drop(std::fs::remove_file(module.lock_file()));
                }
                return Err(missing.at(&request.common.span, ""));
            }
        }
        Ok(())
    }
}

/// Writes a lock file with these versions, and the checksums that `stack.lock` has for them.
pub(super) fn write(module: &Module, versions: &Answers) -> io::Result<()> {
    // The choice of an engine looks for the quoted command.
    let program = module.engine.program();
    let mut text = format!(
        "# Written by stack from its own lock file, for \"{program} init\". Do not commit it.\n"
    );
    for (address, version) in versions {
        text += &format!("\nprovider \"{address}\" {{\n  version = \"{version}\"\n");
        let pins = module.step.pins();
        if let Some(sums) = pins.checksums(address, version).filter(|it| !it.is_empty()) {
            text += &format!("  hashes = [{}]\n", providers::hash_lines(sums));
        }
        text += "}\n";
    }
    fs_err::write(module.lock_file(), text)
}
