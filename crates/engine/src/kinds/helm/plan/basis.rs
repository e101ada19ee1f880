//! What decides a release's plan beside the stage's arguments and its local files.

use stack_hcl_parse::stack::Chart;

use crate::failure::Failure;
use crate::kinds::driver::Basis;
use crate::kinds::helm::chart::kustomize;
use crate::kinds::helm::chart::range::{Range, is_exact};
use crate::kinds::helm::cli::Cli;
use crate::kinds::helm::instance::Helm;
use crate::secrets::url_credentials;
use crate::system::git;
use crate::system::kube::Access;

/// `None` if the chart may have a newer version than last time.
pub(crate) async fn of(helm: &Helm) -> Result<Option<Basis>, Failure> {
    let (step, config) = (&helm.step, &helm.config);
    let (Some(cluster), Some(env)) = (helm.cluster(), helm.common.env.known()) else {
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
        chart => match chart.and_then(|it| Range::of(it, version)?.pinned(step).ok()?) {
            None => return Ok(None),
            pinned => pinned,
        },
    };
    let mut basis = Basis::default();
    basis.facts.push(Cli::find(step, env).await?.version);
    basis.facts.extend(commit);
    // A kubeconfig may lead to another cluster than last time, which has a release of this name too.
    let server = Access::new(step, cluster, env)?.server().to_owned();
    basis.may_hold_a_secret = !url_credentials(&server).is_empty();
    basis.facts.push(server);
    Ok(Some(basis))
}
