//! Where an `init` gets providers from. With no checksum in the lock file, a stored package may
//! stand in for a download only if it came from the same place.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use walkdir::WalkDir;

use super::store::short_digest;
use crate::kinds::terraform::instance::module::Module;
use crate::system::folders::entries;
use crate::system::process::Command;

static CREDENTIALS: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"credentials\s+"[^"]*"\s*\{[^}]*\}"#).ok());
static MIRROR: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r#"\bpath"?\s*[=:]\s*"([^"]+)"|-plugin-dir[= ]+["']?([^\s"']+)"#).ok()
});

pub(super) struct Origin {
    /// The engine's name and its CLI configuration, without the logins.
    settings: String,
    /// The folders on this machine that the engine may install from.
    mirrors: Vec<PathBuf>,
    /// Whether `init` may write the lock file.
    pub may_lock: bool,
}

impl Origin {
    pub(super) fn of(module: &Module, init: &Command) -> Self {
        let var = |name: &str| {
            let value = init.variables().get(OsStr::new(name))?.to_str()?;
            Some(value).filter(|it| !it.is_empty())
        };
        let home = Path::new(var("HOME").unwrap_or_default());
        let or_in_home = |name, usual| var(name).map_or_else(|| home.join(usual), PathBuf::from);

        let chosen = ["TF_CLI_CONFIG_FILE", "TERRAFORM_CONFIG"].map(var);
        let mut files = Vec::from_iter(chosen.iter().flatten().map(|it| module.dir.join(it)));
        if files.is_empty() {
            let tofu = or_in_home("XDG_CONFIG_HOME", ".config").join("opentofu");
            files.extend([home.join(".terraformrc"), home.join(".tofurc")]);
            let more = [entries(&home.join(".terraform.d")), entries(&tofu)].concat();
            files.extend(more.into_iter().filter(|file| is_configuration(file)));
        }
        let texts = files.iter().filter_map(|file| std::fs::read(file).ok());
        let mut text = String::from_utf8_lossy(&Vec::from_iter(texts).concat()).into_owned();
        if let Some(credentials) = &*CREDENTIALS {
            text = credentials.replace_all(&text, "").into_owned();
        }
        let flags = ["TF_CLI_ARGS", "TF_CLI_ARGS_init"].map(|it| var(it).unwrap_or_default());
        let flags = flags.join(" ");

        let named = MIRROR.iter().flat_map(|mirror| {
            let found = mirror
                .captures_iter(&flags)
                .chain(mirror.captures_iter(&text));
            found.filter_map(|it| Some(module.dir.join(it.get(1).or(it.get(2))?.as_str())))
        });
        let mut mirrors = Vec::from_iter(named);
        if !text.contains("provider_installation") {
            let shared = var("XDG_DATA_DIRS").unwrap_or("/usr/local/share:/usr/share");
            let data = std::env::split_paths(shared);
            let data = data.chain([or_in_home("XDG_DATA_HOME", ".local/share")]);
            mirrors.extend(
                data.flat_map(|it| {
                    ["terraform/plugins", "opentofu/plugins"].map(|dir| it.join(dir))
                }),
            );
            let on_a_mac = "Library/Application Support/io.terraform/plugins";
            mirrors.extend([
                module.dir.join("terraform.d/plugins"),
                home.join(".terraform.d/plugins"),
                home.join(on_a_mac),
                Path::new("/").join(on_a_mac),
            ]);
        }
        mirrors.retain(|dir| dir.is_absolute() && dir.is_dir());
        Self {
            settings: format!("{}\n{text}", module.engine.program()),
            mirrors,
            may_lock: !flags.contains("-lockfile"),
        }
    }

    /// Names the origin of one provider. It changes when a local mirror's files for it do.
    pub(super) fn digest(&self, address: &str) -> String {
        let mut text = self.settings.clone();
        for mirror in &self.mirrors {
            let files = WalkDir::new(mirror.join(address)).follow_links(true);
            for file in files.sort_by_file_name().into_iter().flatten() {
                let facts = file
                    .metadata()
                    .ok()
                    .map(|it| (it.len(), it.modified().ok()));
                text += &format!("\n{} {facts:?}", file.path().display());
            }
        }
        short_digest(&text)
    }

    /// The folder of `package` in a mirror that holds it unpacked.
    pub(super) fn unpacked(&self, package: &Path) -> Option<PathBuf> {
        let mut folders = self.mirrors.iter().map(|mirror| mirror.join(package));
        folders.find(|dir| dir.is_dir())
    }
}

fn is_configuration(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let is_listed = ["tofurc", ".tfrc", ".tfrc.json"]
        .iter()
        .any(|end| name.ends_with(end));
    is_listed && name != "credentials.tfrc.json"
}
