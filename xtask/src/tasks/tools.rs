//! `cargo xtask tools`, and getting the tools while cargo builds.

use std::thread;

use anyhow::{Result, anyhow};
use xtask::sandbox::enclosure;
use xtask::servers::pods;
use xtask::tools::{Group, Tools, on_path};

/// The groups that the tests use on this machine.
pub(super) fn for_tests(full: bool) -> Vec<Group> {
    let mut groups = vec![Group::Core, Group::Test];
    groups.extend(
        full.then_some([Group::Older, Group::Aws, Group::Rivals])
            .into_iter()
            .flatten(),
    );
    groups.extend((full && on_path("apt-get").is_some()).then_some(Group::Registry));
    let has_pods = enclosure::check_namespaces().is_ok() && pods::check_machine().is_ok();
    groups.extend(has_pods.then_some(Group::Pods));
    groups.extend(full.then_some(Group::Policies));
    groups.extend(full.then_some(Group::Editors));
    groups
}

/// Installs `groups` while `work` runs: the one needs the network and the other the CPU.
pub(super) fn install_during<T>(
    tools: &Tools,
    groups: &[Group],
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    (groups.iter()).try_for_each(|group| tools.prepare_for(*group))?;
    thread::scope(|scope| {
        let installer = scope.spawn(|| groups.iter().try_for_each(|group| tools.install(*group)));
        let result = work();
        let installed = installer.join();
        installed.map_err(|_| anyhow!("getting the tools panicked"))??;
        result
    })
}

pub(crate) fn lock() -> Result<bool> {
    Tools::locate()?.write_lock()?;
    Ok(true)
}

pub(crate) fn list(full: bool) -> Result<bool> {
    let tools = Tools::locate()?;
    for group in for_tests(full) {
        tools.install(group)?;
        for program in group.programs() {
            println!("{}", tools.path(group, program).display());
        }
    }
    Ok(true)
}
