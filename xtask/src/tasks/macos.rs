//! `cargo xtask macos`: type-checks the workspace and its tests for macOS, from Linux.
//!
//! Nothing is linked or run, so no C has to be compiled and Apple's SDK is not needed.

use std::os::unix::fs::PermissionsExt;
use std::{env, fs, iter};

use anyhow::Result;
use xtask::progress;
use xtask::sandbox::files;
use xtask::tools::{Group, Tools};

use super::build::Cargo;

const TARGET: &str = "aarch64-apple-darwin";

/// Compiles nothing. It does preprocess, since openssl-sys reads its version from the headers.
const C_COMPILER: &str = r#"#!/bin/sh
case " $* " in *" -E "*) ;; *) exit 0 ;; esac
for file; do :; done
exec cc -E -I "$OPENSSL_DIR/include" "$file"
"#;

pub(crate) fn run(packages: &[String]) -> Result<bool> {
    let tools = Tools::locate()?;
    tools.install(Group::MacOs)?;
    tools.install(Group::OpenSsl)?;
    let build_dir = tools.cache().join("macos-build");
    let compiler = build_dir.join("cc");
    files::write(&compiler, C_COMPILER)?;
    fs::set_permissions(&compiler, fs::Permissions::from_mode(0o755))?;
    let path = env::var_os("PATH").unwrap_or_default();
    let path = iter::once(tools.bin(Group::MacOs)).chain(env::split_paths(&path));

    let mut check = Cargo::prepare(&tools)?.plugin(&tools.path(Group::MacOs, "cargo"));
    check
        .args(["check", "--locked", "--all-targets", "--target", TARGET])
        .args(packages.is_empty().then_some("--workspace"))
        .args(packages.iter().map(|name| format!("--package={name}")))
        .env("PATH", env::join_paths(path)?)
        .env("RUSTC", tools.path(Group::MacOs, "rustc"))
        .env(format!("CC_{TARGET}"), compiler)
        .env(format!("AR_{TARGET}"), "true")
        .env("OPENSSL_NO_VENDOR", "1")
        .env("OPENSSL_DIR", tools.prefix(Group::OpenSsl))
        .env("OPENSSL_STATIC", "1")
        .env("CARGO_TARGET_DIR", &build_dir)
        .env("CARGO_BUILD_BUILD_DIR", &build_dir);
    Ok(progress::during("checking for macOS", || check.status())?.success())
}
