//! usage: conda-solve CACHE PREFIX PACKAGE...
//!
//! Installs conda-forge packages, and what they depend on, into PREFIX.

use std::env;
use std::path::Path;

use anyhow::{Context, Result, bail};
use rattler::install::Installer;
use rattler::package_cache::PackageCache;
use rattler_conda_types::{Channel, ChannelConfig, MatchSpec, ParseStrictness, Subdir};
use rattler_repodata_gateway::Gateway;
use rattler_solve::resolvo::Solver;
use rattler_solve::{SolverImpl, SolverTask};
use rattler_virtual_packages::{VirtualPackageOverrides, VirtualPackages};

#[tokio::main]
async fn main() -> Result<()> {
    let args: Vec<String> = env::args().skip(1).collect();
    let [cache, prefix, packages @ ..] = args.as_slice() else {
        bail!("usage: conda-solve CACHE PREFIX PACKAGE...");
    };
    let cache = Path::new(cache);
    let specs = packages
        .iter()
        .map(|package| {
            MatchSpec::from_str(package, ParseStrictness::Lenient)
                .with_context(|| format!("{package:?} is not a package and version"))
        })
        .collect::<Result<Vec<_>>>()?;

    let platform = Subdir::current().context("conda-forge has no packages for this platform")?;
    let config = ChannelConfig::default_with_root_dir(cache.to_owned());
    let channel = Channel::from_str("conda-forge", &config)?;
    let available = Gateway::builder()
        .with_cache_dir(cache.join("index"))
        .finish()
        .query([channel], [platform, Subdir::NoArch], specs.clone())
        .recursive(true)
        .await
        .context("cannot read conda-forge's index")?;

    let machine = VirtualPackages::detect(&VirtualPackageOverrides::default(), None)?;
    let solution = Solver.solve(SolverTask {
        specs,
        virtual_packages: machine.into_generic_virtual_packages().collect(),
        ..SolverTask::from_iter(&available.repodata)
    })?;

    Installer::new()
        .with_package_cache(PackageCache::new(cache.join("packages")))
        .with_target_platform(platform)
        .install(prefix, solution.records)
        .await
        .context("cannot install the packages")?;
    Ok(())
}
