//! The exact files of the usual groups on Linux x86-64, which can be installed without a solver.
//!
//! Each line of `linux-64.lock` is `GROUP SUBDIR/FILE=SHA256`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use super::pins::Group;

/// Whether this is the platform that the versions are pinned for.
pub(super) const IS_OWN_PLATFORM: bool = cfg!(all(target_os = "linux", target_arch = "x86_64"));

pub(super) const GROUPS: [Group; 3] = [Group::Core, Group::Test, Group::OpenSsl];
pub(super) const FILE: &str = "xtask/src/tools/linux-64.lock";

/// `None` unless the lock has the group at its present versions.
pub(super) fn files(group: Group) -> Option<Vec<&'static str>> {
    let lines = include_str!("linux-64.lock").lines();
    let of_group = lines.filter_map(|line| line.strip_prefix(group.name())?.strip_prefix(' '));
    let files = Vec::from_iter(of_group);
    let is_locked = |package: &&str| {
        let start = format!("/{}-", package.replace("==", "-"));
        files.iter().any(|file| file.contains(&start))
    };
    group.packages().iter().all(is_locked).then_some(files)
}

/// The lines for a group that a solver has installed in `prefix`.
pub(super) fn lines(group: Group, prefix: &Path) -> Result<Vec<String>> {
    let records = fs::read_dir(prefix.join("conda-meta"));
    let records = records.with_context(|| {
        let prefix = prefix.display();
        format!("{prefix} came from the lock itself: remove it, and put micromamba on PATH")
    })?;
    let mut lines = Vec::new();
    for entry in records {
        let path = entry?.path();
        if path.extension().is_some_and(|it| it == "json") {
            let record: Value = serde_json::from_slice(&fs::read(&path)?)?;
            let field = |name: &str| {
                let value = record[name].as_str();
                value.with_context(|| format!("{} has no {name}", path.display()))
            };
            let (subdir, file, sha256) = (field("subdir")?, field("fn")?, field("sha256")?);
            lines.push(format!("{} {subdir}/{file}={sha256}\n", group.name()));
        }
    }
    lines.sort();
    Ok(lines)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_lock_has_the_pinned_versions() {
        for group in super::GROUPS {
            assert!(
                super::files(group).is_some(),
                "run `cargo xtask tools --lock`"
            );
        }
    }
}
