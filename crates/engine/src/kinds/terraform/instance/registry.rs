//! Has the engine download a registry's module, as the child of a scratch module. So the
//! constraints, tokens, `host` blocks and kinds of download are exactly those that the engine has.
//!
//! ```text
//! .stack/registry/DIGEST/VERSION/package/   what was downloaded
//! .stack/registry/DIGEST/VERSION/folder     where in that the registry says the module is
//! ```

use std::path::{Path, PathBuf};

use serde_json::json;
use sha2::{Digest, Sha256};
use stack_hcl_parse::stack::GitSource;
use stack_hcl_parse::syntax::Diagnostic;
use stack_hcl_parse::terraform::Engine;

use super::engine::base_command;
use super::request::Request;
use crate::event::Activity;
use crate::failure::Failure;
use crate::system::context::pins::Topic;
use crate::system::env_changes::EnvChanges;
use crate::system::folders::create_private_dir;
use crate::system::git;
use crate::system::process::Output;

/// Where the engine puts the scratch module's child.
const PACKAGE: &str = ".terraform/modules/source";

/// The module's folder and version. A constraint is resolved once a run.
pub(super) async fn fetch(
    request: &Request,
    engine: Engine,
    source: &GitSource,
) -> Result<(PathBuf, String), Failure> {
    let shared = request.step.shared();
    let address = match (source.registry_address().unwrap_or_default(), engine) {
        (("", path), Engine::Terraform) => format!("registry.terraform.io/{path}"),
        (("", path), Engine::Tofu) => format!("registry.opentofu.org/{path}"),
        ((host, path), _) => format!("{host}/{path}"),
    };
    let digest = hex::encode(Sha256::digest(&address));
    let home = shared.work.path().join(format!("registry/{digest:.20}"));
    let wanted = source.reference.as_deref().unwrap_or("*");
    let (pins, may_move) = (request.step.pins(), exact(wanted).is_none());
    let pin = may_move.then(|| pins.get(Topic::Registry, &address, wanted));
    let pin = pin.transpose()?.flatten();
    let constraint = pin.as_deref().or(source.reference.as_deref());
    let version = match constraint.and_then(exact) {
        Some(version) if home.join(version).is_dir() => version.to_owned(),
        _ => {
            let question = ["registry", &address, constraint.unwrap_or_default()];
            let download = download(request, engine, &address, constraint, &home);
            (shared.once(question.map(String::from).into(), download)).await?
        }
    };
    if may_move {
        pins.record(Topic::Registry, &address, wanted, &version);
    }
    let stored = home.join(&version);
    let subdir = Path::new(&fs_err::read_to_string(stored.join("folder"))?).join(&source.subdir);
    let revision = format!("version {version}");
    let dir = git::folder_in(&stored.join("package"), &subdir, &address, &revision)?;
    Ok((dir, version))
}

/// The one version that `constraint` allows, if it is written as one.
fn exact(constraint: &str) -> Option<&str> {
    let version = constraint.trim_start_matches(['=', ' ', 'v']);
    semver::Version::parse(version).is_ok().then_some(version)
}

/// Puts the newest version that `constraint` allows in `home`, and returns it.
async fn download(
    request: &Request,
    engine: Engine,
    address: &str,
    constraint: Option<&str>,
    home: &Path,
) -> Result<String, Failure> {
    let step = &request.step;
    step.status(format!("fetching {address}"));
    let _timed = step.stopwatch(Activity::Init);
    let scratch = step.temp_dir()?;
    let call = match constraint {
        Some(version) => json!({ "source": address, "version": version }),
        None => json!({ "source": address }),
    };
    let caller = json!({ "module": { "source": call } });
    fs_err::write(scratch.path().join("main.tf.json"), format!("{caller:#}"))?;
    let get = base_command(step, engine, scratch.path())
        .env_changes(&EnvChanges::of(&request.common.arguments))
        .env_remove("TF_DATA_DIR")
        .env_remove("TF_WORKSPACE");
    let output = get.args(["get", "-no-color"]).run().await?;
    step.may_start()?;
    // The exit code says nothing, as a valid root module may be no valid child.
    let Some((version, folder)) = installed(&String::from_utf8_lossy(&output.stdout)) else {
        return Err(cannot_fetch(engine, address, &output));
    };

    let (package, whole) = (scratch.path().join(PACKAGE), scratch.path().join("whole"));
    // A clone's settings may hold the credential of its URL.
    if !package.is_symlink() && package.join(".git").is_dir() {
        fs_err::remove_dir_all(package.join(".git"))?;
    }
    fs_err::create_dir(&whole)?;
    fs_err::rename(package, whole.join("package"))?;
    fs_err::write(whole.join("folder"), folder)?;
    create_private_dir(home)?;
    let stored = home.join(&version);
    match fs_err::rename(whole, &stored) {
        Err(error) if !stored.is_dir() => Err(error.into()),
        _ => Ok(version),
    }
}

/// The version and the folder in the package, from what `get` prints once it has the whole of it.
fn installed(printed: &str) -> Option<(String, String)> {
    let downloading = printed.lines().find_map(|line| {
        let download = line.strip_prefix("Downloading ")?;
        download.strip_suffix(" for source...")?.rsplit(' ').next()
    });
    let version = downloading.filter(|it| semver::Version::parse(it).is_ok())?;
    let mut lines = printed.lines();
    let folder = lines.find_map(|it| it.strip_prefix("- source in ")?.strip_prefix(PACKAGE))?;
    Some((version.into(), folder.trim_start_matches('/').into()))
}

fn cannot_fetch(engine: Engine, address: &str, output: &Output) -> Failure {
    let problem = Diagnostic::error(format!("cannot fetch the module {address}"));
    let host = address.split('/').next().unwrap_or_default();
    let variable = host.replace('-', "__").replace('.', "_");
    let program = engine.program();
    let mut words = output.stderr.split_whitespace();
    output.failure_from(match words.any(|it| matches!(it, "401" | "403")) {
        true => problem.with_help(format!(
            "run `{program} login {host}`, or set TF_TOKEN_{variable}"
        )),
        false => problem,
    })
}

#[test]
fn only_one_whole_version_is_exact() {
    for constraint in ["1.2.3", "= 1.2.3", "v1.2.3"] {
        assert_eq!(exact(constraint), Some("1.2.3"));
    }
    for constraint in ["1.2", "~> 1.2.3", ">= 1.2.3", "1.2.3, 1.2.4", "!= 1.2.3"] {
        assert_eq!(exact(constraint), None, "{constraint}");
    }
}
