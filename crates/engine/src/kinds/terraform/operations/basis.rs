//! What decides a module's plan beside the stage's arguments and the module's files.

use regex::Regex;
use stack_hcl_parse::eval::View;
use stack_hcl_parse::terraform::ModuleTree;

use crate::failure::Failure;
use crate::kinds::driver::Basis;
use crate::kinds::terraform::cli::init::pinned;
use crate::kinds::terraform::cli::workdir::Workdir;
use crate::kinds::terraform::instance::request::Request;

/// Inherited variables that lead common providers to another account or server.
const SELECTORS: [&str; 13] = [
    "ARM_SUBSCRIPTION_ID",
    "AWS_DEFAULT_REGION",
    "AWS_PROFILE",
    "AWS_REGION",
    "CONSUL_HTTP_ADDR",
    "GOOGLE_PROJECT",
    "GOOGLE_REGION",
    "KUBE_CONFIG_PATH",
    "KUBE_CTX",
    "NOMAD_ADDR",
    "PGHOST",
    "VAULT_ADDR",
    "VAULT_NAMESPACE",
];

/// `None` if an `init` may fetch other code than the last apply had.
pub(crate) async fn of(request: &Request, workdir: &Workdir) -> Result<Option<Basis>, Failure> {
    let module = &workdir.module;
    if !workdir.is_initialised && lacks_an_unpinned_module(&module.tree) {
        return Ok(None);
    }
    let version = workdir.ask_version().await?;
    let mut basis = Basis::default();
    basis.facts.extend([
        format!("{} {}", module.engine.program(), version.text),
        module.revision.iter().map(|it| it.entry().1).collect(),
        workdir.storage.describe(),
    ]);
    basis.facts.extend(pinned::summary(request, module));
    (basis.derived_files).extend(pinned::is_a_copy(request, module).then(|| module.lock_file()));
    for name in SELECTORS {
        basis.add_variable(&module.step, name);
    }
    for variable in module.tree.root_variables() {
        let is_inherited = basis.add_variable(&module.step, &format!("TF_VAR_{}", variable.name));
        basis.may_hold_a_secret |= is_inherited || variable.sensitive || variable.ephemeral;
    }

    Ok(Some(basis))
}

/// No lock file pins a child module, so one that is not installed counts only by its call.
fn lacks_an_unpinned_module(tree: &ModuleTree) -> bool {
    let missing = tree.modules().filter(|(_, module)| module.opaque);
    missing.filter_map(|(_, module)| module.call).any(|call| {
        let text = |name: &str| match tree.constant_argument(call, name)?.expose() {
            View::String(text) => Some(text.to_owned()),
            _ => None,
        };
        let (source, version) = (text("source"), text("version"));
        !is_pinned(&source.unwrap_or_default(), &version.unwrap_or_default())
    })
}

/// Whether a call has an exact `version`, or a `ref` that is a commit or has a full version number.
fn is_pinned(source: &str, version: &str) -> bool {
    let has = |pattern: &str, text: &str| Regex::new(pattern).is_ok_and(|it| it.is_match(text));
    has(
        r"^=? *v?[0-9]+\.[0-9]+\.[0-9]+[-+.0-9A-Za-z]*$",
        version.trim(),
    ) || has(
        r"[?&]ref=([0-9a-f]{7,}(&|$)|[^&]*[0-9]\.[0-9]+\.[0-9])",
        source,
    )
}

#[test]
fn a_child_module_that_is_not_installed_has_to_be_pinned() {
    for (source, version, is_unpinned) in [
        ("a/b/c", "1.2.3", false),
        ("a/b/c", "= 1.2.3-rc1", false),
        ("git::https://git.test/m?ref=vpc-v1.2.3", "", false),
        ("git::https://git.test/m?depth=1&ref=0a1b2c3d", "", false),
        ("a/b/c", "", true),
        ("a/b/c", "~> 1.2.3", true),
        ("git::https://git.test/m", "", true),
        ("git::https://git.test/m?ref=main", "", true),
        ("git::https://git.test/m?ref=v1", "", true),
    ] {
        let dir = tempfile::tempdir().unwrap();
        let call = format!("module \"m\" {{\nsource = {source:?}\nversion = {version:?}\n}}\n");
        std::fs::write(dir.path().join("main.tf"), &call).unwrap();
        let engine = stack_hcl_parse::terraform::Engine::Terraform;
        let tree = ModuleTree::read(dir.path(), engine, None, dir.path());
        assert_eq!(lacks_an_unpinned_module(&tree), is_unpinned, "{call}");
    }
}
