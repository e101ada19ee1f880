//! What a person does beside a run: `stack exec` and `stack unlock`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use stack_hcl_parse::stack::{BlockAddress, ClusterConfig, StageAddress, StageKind, ToolConfig};
use stack_hcl_parse::syntax::Diagnostic;

use super::Run;
use super::expand::{Expansion, declared};
use super::forward::{Forward, Pass, Reached};
use super::select::{Role, with_reads};
use super::stage::StageWork;
use super::walk::failure_of;
use crate::event::{Event, Phase};
use crate::failure::Failure;
use crate::kinds::helm::Helm;
use crate::kinds::terraform::Terraform;
use crate::ledger::Unlocked;
use crate::plan::Goal;
use crate::system::kube::Access;
use crate::system::process::Command;

/// Where a command has to run to see what a stage's own tool sees.
#[non_exhaustive]
pub struct Workplace {
    pub dir: PathBuf,
    /// The whole environment. It may hold secrets.
    pub env: BTreeMap<OsString, OsString>,
}

impl Run {
    /// The stage's private files and tunnels last until `work` ends.
    pub(crate) async fn exec<T>(
        self: &Arc<Self>,
        stage: &str,
        work: impl AsyncFnOnce(Workplace) -> T,
    ) -> Result<T, Failure> {
        let known = || {
            self.analysis
                .checked
                .stages
                .iter()
                .map(|config| config.address.to_string())
        };
        let no_stage =
            || Diagnostic::error(format!("there is no stage `{stage}`")).suggest(stage, known());
        let address: StageAddress = stage.parse().map_err(|_| no_stage())?;
        let node = self
            .last_parts(|block| *block == address.block())
            .pop()
            .ok_or_else(no_stage)?;
        let (reached, failure) = self.read_for(&[node], Role::Act).await;
        failure.map_or(Ok(()), Err)?;

        let works = self.works(node, &reached)?;
        let Some(stage) = works.iter().find(|work| work.config.address == address) else {
            let instances: Vec<String> = works
                .iter()
                .map(|work| work.config.address.to_string())
                .collect();
            let help = if instances.is_empty() {
                "it has no instances yet".to_owned()
            } else {
                format!("name one of {}", instances.join(", "))
            };
            return Err(no_stage().with_help(help).into());
        };
        let unreachable = || {
            let error = Diagnostic::error(format!(
                "{address} cannot be reached, as a value that it needs is not known"
            ));
            let unknown = format!(
                "not known: {}",
                stage.config.arguments.unknown_paths().join(", ")
            );
            error
                .with_detail(unknown)
                .with_help("apply the stages that it reads from first")
        };
        let run = async |command: Command| {
            let (dir, env) = command.into_surroundings();
            work(Workplace { dir, env }).await
        };
        if let ToolConfig::Terraform(config) = &stage.config.tool {
            let mut driver = Terraform::new(
                stage.step.clone(),
                &stage.config,
                config,
                stage.situation.clone(),
                stage.scope.clone(),
            );
            let (command, _folder) = driver.by_hand().await?.ok_or_else(unreachable)?;
            return Ok(run(command).await);
        }
        let (command, cluster) = surroundings(stage).ok_or_else(unreachable)?;
        let access = Access::new(
            &stage.step,
            cluster,
            &stage.config.env.known().cloned().unwrap_or_default(),
        )?;
        Ok(run(access.apply_to(command)).await)
    }

    /// Clears a dead run's lock, and the releases that it left pending. Gives a line for each.
    pub(crate) async fn unlock(self: &Arc<Self>) -> Result<Vec<String>, Failure> {
        let scope = self.lock_scope(Goal::Apply);
        let Unlocked { cleared, rival } = self.shared.ledger.force_unlock(&scope).await?;
        let line = |holder| format!("cleared the lock of {holder}");
        let mut done: Vec<String> = cleared.iter().map(line).collect();
        if let Some(rival) = rival {
            let message = format!("pending releases were not looked for, as {rival} is alive");
            self.notice(
                Diagnostic::warning(message).with_help("run `stack unlock` again after it"),
            );
            return Ok(done);
        }
        let lock = self.lock("unlock", Goal::Apply).await?;
        let releases = async {
            self.shared.wait_for_dead_runs().await?;
            self.recover_releases(&mut done).await
        };
        let result = releases.await;
        lock.release().await?;
        result.map(|()| done)
    }

    async fn recover_releases(self: &Arc<Self>, done: &mut Vec<String>) -> Result<(), Failure> {
        let mut nodes =
            self.last_parts(|block| matches!(block, BlockAddress::Stage(StageKind::Helm, _)));
        nodes.retain(|node| self.selection.has_block(self, *node));
        let (reached, mut failure) = self.read_for(&nodes, Role::Read).await;
        for node in nodes {
            for work in self.works(node, &reached)? {
                let (ToolConfig::Helm(config), address) = (&work.config.tool, &work.config.address)
                else {
                    continue;
                };
                if self.selection.has_instance(self, node, address) {
                    match Helm::new(
                        work.step.clone(),
                        &work.config,
                        config,
                        work.situation.clone(),
                    )
                    .unlock()
                    .await
                    {
                        Ok(recovered) => {
                            done.extend(recovered.map(|line| format!("{address}: {line}")))
                        }
                        Err(failed) => failure = failure.or(Some(failed)),
                    }
                }
            }
        }
        // The lock is cleared all the same, and that is what most people came for.
        for diagnostic in failure.into_iter().flat_map(|failure| failure.diagnostics) {
            let message = format!("not every release could be checked: {diagnostic}");
            self.notice(
                Diagnostic::warning(message).with_detail(diagnostic.detail().unwrap_or_default()),
            );
        }
        Ok(())
    }

    fn last_parts(&self, wanted: impl Fn(&BlockAddress) -> bool) -> Vec<usize> {
        let nodes = self.analysis.graph.nodes.iter().enumerate();
        nodes
            .filter(|(node, part)| part.early.is_none() && wanted(self.block(*node).address()))
            .map(|(node, _)| node)
            .collect()
    }

    /// Reads what `nodes` would need in that role, but not themselves. The tunnels stay open.
    async fn read_for(self: &Arc<Self>, nodes: &[usize], role: Role) -> (Reached, Option<Failure>) {
        self.emit(Event::PhaseStarted { phase: Phase::Read });
        let roles = (0..self.analysis.graph.nodes.len()).map(|node| {
            if nodes.contains(&node) {
                role
            } else {
                Role::Skip
            }
        });
        let mut roles = with_reads(self, roles.collect());
        let is_needed = |node: &usize| {
            nodes.iter().any(|other| {
                other != node && self.analysis.graph.upstream([*other].into()).contains(node)
            })
        };
        nodes.iter().for_each(|node| {
            roles[*node] = if is_needed(node) {
                Role::Read
            } else {
                Role::Skip
            }
        });
        let (reached, walked) = Forward::new(self, Pass::Read, roles).walk().await;
        (reached, failure_of(self, walked.reports))
    }

    fn works(self: &Arc<Self>, node: usize, reached: &Reached) -> Result<Vec<StageWork>, Failure> {
        let expansion = Expansion {
            run: self,
            node,
            values: &reached.values,
            tunnels: reached.tunnels.addresses(),
            preview: false,
        };
        declared(&expansion.instances()?)
            .iter()
            .map(|instance| expansion.work(instance, Goal::Apply))
            .collect()
    }
}

/// The variables and the cluster of a Helm, Nomad or task stage; `None` if one of them is unknown.
fn surroundings(stage: &StageWork) -> Option<(Command, Option<&ClusterConfig>)> {
    let mut command = stage.step.command("").envs(stage.config.env.known()?);
    let cluster = match &stage.config.tool {
        ToolConfig::Helm(helm) => {
            command = command.env("HELM_NAMESPACE", helm.namespace.known()?);
            &helm.cluster
        }
        ToolConfig::Task(task) => {
            command = command.dir(task.dir.known()?);
            &task.cluster
        }
        ToolConfig::Nomad(nomad) => {
            let settings = [
                ("ADDR", &nomad.address),
                ("TOKEN", &nomad.token),
                ("NAMESPACE", &nomad.namespace),
                ("REGION", &nomad.region),
            ];
            for (name, setting) in settings
                .into_iter()
                .filter_map(|(name, setting)| Some((name, setting.as_ref()?)))
            {
                command = command.env(format!("NOMAD_{name}"), setting.known()?);
            }
            &None
        }
        ToolConfig::Terraform(terraform) => &terraform.cluster,
    };
    match cluster {
        Some(cluster) => Some((command, Some(cluster.known()?))),
        None => Some((command, None)),
    }
}
