//! What decides a release's plan beside the stage's arguments and its local files.

use stack_hcl_parse::stack::Chart;

use crate::failure::Failure;
use crate::kinds::driver::Basis;
use crate::kinds::helm::chart::kustomize;
use crate::kinds::helm::cli::Cli;
use crate::kinds::helm::instance::Helm;
use crate::system::git;

/// `None` if the chart may have a newer version than last time.
pub(crate) async fn of(helm: &Helm) -> Result<Option<Basis>, Failure> {
    let (step, config) = (&helm.step, &helm.config);
    let Some(env) = helm.common.env.known() else {
        return Ok(None);
    };
    let version = config.version.as_ref().and_then(|version| version.known());
    let commit = match config.chart.known() {
        None if config.manifests.is_some() => None,
        Some(Chart::Source(source)) => {
            let checkout = git::checkout(step, source, config.chart.span()).await?;
            // It may name what is on a server.
            if kustomize::file_in(&checkout.dir).is_some() {
                return Ok(None);
            }
            checkout.commit
        }
        Some(_) if version.is_some_and(|version| is_exact(version)) => None,
        _ => return Ok(None),
    };
    let mut basis = Basis::default();
    basis.facts.push(Cli::find(step, env).await?.version);
    basis.facts.extend(commit);
    Ok(Some(basis))
}

fn is_exact(version: &str) -> bool {
    let release = version.trim_start_matches('v').split(['-', '+']).next();
    let numbers: Vec<&str> = release.unwrap_or_default().split('.').collect();
    numbers.len() == 3
        && numbers.iter().all(|number| number.parse::<u64>().is_ok())
        && !version.contains([' ', ',', '|'])
}

#[test]
fn a_range_is_not_exact() {
    for exact in ["1.2.3", "v1.2.3", "1.2.3-rc.1", "1.2.3+build"] {
        assert!(is_exact(exact), "{exact}");
    }
    for range in [
        "1.2",
        "1.2.x",
        "^1.2.3",
        "~1.2.3",
        ">=1.2.3",
        "1.2.3 - 1.4.0",
        "1.2.3-0 || 2.0.0",
        "",
    ] {
        assert!(!is_exact(range), "{range}");
    }
}
