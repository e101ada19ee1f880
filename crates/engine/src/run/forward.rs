//! Walks the graph from dependencies to dependents, handing values on.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::{BlockAddress, Instance, Instances, StageAddress, ToolConfig};
use stack_hcl_parse::stack::{DataKind, StageKind};
use stack_hcl_parse::syntax::Diagnostic;

use super::ahead::Ahead;
use super::expand::{Expansion, declared, stage_of};
use super::removal::Leaving;
use super::select::Role;
use super::tunnels::Tunnels;
use super::values::{Values, Wake};
use super::walk::{Errand, Finding, Job, Sighting, Walked, Walker, walk};
use super::{Run, part, removal, sources};
use crate::failure::Failure;
use crate::plan::{Deferred, Goal, StageAction, StagePlan};
use crate::step::Step;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pass {
    Preview,
    Apply,
    /// Reads outputs; what does not exist is unknown.
    Read,
    /// Reads what a destroy needs. A failure only matters to a stage that turns out to need the value.
    BeforeDestroy {
        preview: bool,
    },
}

/// What a walk leaves for the next.
pub(super) struct Reached {
    pub values: Values,
    pub tunnels: Tunnels,
    /// The selected instances that have to go. No forward walk destroys them.
    pub leaving: Leaving,
    /// For each stage whose keys are known, the instances that were not found to be absent.
    pub found: BTreeMap<usize, Vec<StageAddress>>,
}

/// How the findings of a node's jobs make up its value.
enum Shape {
    Ready {
        value: Value,
        with_dropped: Option<Value>,
    },
    Source,
    /// The jobs are those of `instances`, then those of `dropped`.
    Stage {
        instances: Instances,
        dropped: Vec<StageAddress>,
        leaving: Vec<Instance>,
    },
}

impl Shape {
    fn unknown() -> Self {
        Self::Ready {
            value: Value::unknown(),
            with_dropped: None,
        }
    }
}

pub(super) struct Forward<'a> {
    run: &'a Arc<Run>,
    pass: Pass,
    roles: Vec<Role>,
    values: Values,
    tunnels: Tunnels,
    leaving: Leaving,
    found: BTreeMap<usize, Vec<StageAddress>>,
    open: BTreeMap<usize, (Shape, Wake)>,
    ahead: Option<Ahead<'a>>,
}

impl<'a> Forward<'a> {
    pub(super) fn new(run: &'a Arc<Run>, pass: Pass, roles: Vec<Role>) -> Self {
        // `--changed` is there to start no tool for most stages.
        let works_ahead = matches!(pass, Pass::Preview | Pass::Apply)
            && !run.choice.changed
            && run.selection.converges();
        Self {
            ahead: works_ahead.then(|| Ahead::new(run, &roles, pass == Pass::Preview)),
            run,
            pass,
            roles,
            values: Values::default(),
            tunnels: Tunnels::default(),
            leaving: Leaving::new(),
            found: BTreeMap::new(),
            open: BTreeMap::new(),
        }
    }

    pub(super) async fn walk(mut self) -> (Reached, Walked) {
        let run = self.run;
        let dependencies: Vec<Vec<usize>> = (run.analysis.graph.nodes.iter().zip(&self.roles))
            .map(|(node, role)| {
                if *role == Role::Skip {
                    Vec::new()
                } else {
                    node.dependencies()
                }
            })
            .collect();
        let walked = walk(run, &dependencies, &mut self).await;
        (
            Reached {
                values: self.values,
                tunnels: self.tunnels,
                leaving: self.leaving,
                found: self.found,
            },
            walked,
        )
    }

    fn previews(&self) -> bool {
        matches!(
            self.pass,
            Pass::Preview | Pass::BeforeDestroy { preview: true }
        )
    }

    fn is_lenient(&self) -> bool {
        matches!(self.pass, Pass::BeforeDestroy { .. })
    }

    fn jobs(&self, node: usize, wake: &Wake) -> Result<(Shape, Vec<Job>), Failure> {
        let run = self.run;
        let (block, seen) = (run.block(node), self.values.seen_by(run, node));
        let can_read = |arguments: &Value| {
            run.shared.secrets.add_value(arguments);
            arguments.is_wholly_known()
                && !wake.absent
                && (wake.pending.is_empty() || !self.previews())
        };
        let is_traced = self.roles[node] == Role::Trace;
        let job = match block.address() {
            // None of these is run just to learn what is known without it.
            BlockAddress::Stage(StageKind::Helm | StageKind::Nomad | StageKind::Task, _)
            | BlockAddress::Tunnel(_)
                if is_traced =>
            {
                None
            }
            BlockAddress::Data(DataKind::Vault | DataKind::Command, _) if is_traced => {
                let value = run.analysis.context.data(block, &seen)?.unread_value();
                return Ok((
                    Shape::Ready {
                        value,
                        with_dropped: None,
                    },
                    Vec::new(),
                ));
            }
            BlockAddress::Stage(..) | BlockAddress::Removed(..) => {
                return self.stage_jobs(node, wake);
            }
            address @ BlockAddress::Data(..) => {
                let config = run.analysis.context.data(block, &seen)?;
                can_read(&config.arguments)
                    .then(|| sources::read(run, address, config, wake.pending.is_empty()))
            }
            address @ BlockAddress::Tunnel(_) => {
                let config = run.analysis.context.tunnel(block, &seen)?;
                can_read(&config.arguments).then(|| sources::open(run, address, config))
            }
            _ => {
                let value = run.analysis.context.value(block, &seen)?;
                run.shared.secrets.add_value(&value);
                let with_dropped = self
                    .values
                    .has_dropped()
                    .then(|| {
                        let seen = self.values.seen_when_leaving(run, node);
                        run.analysis.context.value(block, &seen).ok()
                    })
                    .flatten();
                with_dropped
                    .iter()
                    .for_each(|value| run.shared.secrets.add_value(value));
                return Ok((
                    Shape::Ready {
                        value,
                        with_dropped,
                    },
                    Vec::new(),
                ));
            }
        };
        Ok(job.map_or_else(
            || (Shape::unknown(), Vec::new()),
            |job| (Shape::Source, vec![job]),
        ))
    }

    fn stage_jobs(&self, node: usize, wake: &Wake) -> Result<(Shape, Vec<Job>), Failure> {
        let run = self.run;
        let preview = self.previews();
        let expansion = Expansion {
            run,
            node,
            values: &self.values,
            tunnels: self.tunnels.addresses(),
            preview,
        };
        let instances = expansion.instances()?;
        let acts = self.roles[node] == Role::Act;
        let converges = acts && !self.is_lenient();
        let is_removal = matches!(run.block(node).address(), BlockAddress::Removed(..));
        if matches!(instances, Instances::Unknown) && converges && !is_removal {
            return Ok((Shape::unknown(), vec![self.defer_block(&expansion, wake)?]));
        }

        let selected =
            |instance: &Instance| run.selection.has_instance(run, node, &instance.address);
        let live = if is_removal {
            &[]
        } else {
            declared(&instances)
        };
        let mut jobs = Vec::new();
        for instance in live {
            let work = expansion.work(instance, Goal::Apply)?;
            let runs_first = self.is_lenient()
                && acts
                && !wake.absent
                && matches!(&work.config.tool, ToolConfig::Task(task) if task.before_destroy)
                && !run.selection.forgets(run, node, &instance.address);
            if converges && !run.selection.converges() && selected(instance) {
                part::check_done(run, &instance.address)?;
            }
            let is_due = converges && run.selection.converges() && selected(instance);
            jobs.push(if runs_first || is_due {
                work.converge(preview)
            } else {
                // Instances that are left out of a selection may well not exist yet.
                work.observe(
                    matches!(self.pass, Pass::Preview | Pass::Apply)
                        && self.roles[node] == Role::Read,
                )
            });
        }
        let (mut dropped, mut leaving) = (Vec::new(), Vec::new());
        if self.is_lenient() && !is_removal {
            for instance in removal::undeclared(run, node, &instances) {
                if let Ok(work) = expansion.work(&instance, Goal::Apply) {
                    jobs.push(work.observe(false));
                    dropped.push(instance.address);
                }
            }
        }
        if converges && run.selection.removes() && run.analysis.graph.nodes[node].early.is_none() {
            leaving = removal::instances_to_remove(run, node, &instances);
            leaving.retain(selected);
            // In an apply, what the preview matched may have gone already.
            let is_checked = preview || !run.removals().was_previewed;
            if is_checked
                && run.selection.names_keys(run, node)
                && leaving.is_empty()
                && !live.iter().any(selected)
            {
                let block = run.block(node);
                let error = Diagnostic::error(format!(
                    "`--only` matches no instance of {}",
                    block.address()
                ));
                return Err(error.at(block.span(), "").into());
            }
        }
        let instances = if is_removal {
            Instances::Disabled
        } else {
            instances
        };
        Ok((
            Shape::Stage {
                instances,
                dropped,
                leaving,
            },
            jobs,
        ))
    }

    /// An unknown `for_each` or `enabled` is one deferred entry, and existing instances are left alone.
    fn defer_block(&self, expansion: &Expansion<'_>, wake: &Wake) -> Result<Job, Failure> {
        let block = self.run.block(expansion.node);
        let stage: Option<StageAddress> = stage_of(block.address()).filter(|_| self.previews());
        let Some(stage) = stage else {
            let error = Diagnostic::error(format!(
                "the instances of {} are not known",
                block.address()
            ));
            return Err(error
                .at(block.span(), "")
                .with_help("apply the stages that it reads from first")
                .into());
        };
        let mut plan = StagePlan::new(stage.clone(), StageAction::Deferred);
        plan.depends_on = expansion.depends_on();
        plan.deferred.push(Deferred {
            address: stage.to_string(),
            waits_for: wake.pending.iter().cloned().collect(),
        });
        plan.notes.push(
            "its instances are not known yet; those that exist are left as they are".to_owned(),
        );
        let finding = Finding {
            plan: Some(plan),
            pending: true,
            ..Finding::of(Value::unknown())
        };
        let step = Step::new(Arc::clone(&self.run.shared), stage.to_string(), None);
        Ok(Job {
            step,
            stage: Some(stage),
            listed: true,
            work: Box::pin(async { finding }),
        })
    }
}

/// A stage's value, and its value with the instances that were dropped, if it has any.
pub(super) fn stage_values(
    instances: &Instances,
    mut found: Vec<(StageAddress, Value)>,
) -> (Value, Option<Value>) {
    let by_key = |entries: &[(StageAddress, Value)]| {
        let entries = entries
            .iter()
            .filter_map(|(stage, value)| Some((stage.key.clone()?, value.clone())));
        Value::object(entries.collect())
    };
    let all = found.clone();
    let dropped = found.split_off(declared(instances).len().min(found.len()));
    let value = match instances {
        Instances::Single(_) => found.pop().map_or_else(Value::unknown, |(_, value)| value),
        Instances::Keyed(_) => by_key(&found),
        Instances::Disabled => Value::null(),
        Instances::Unknown => Value::unknown(),
    };
    let with_dropped = match (instances, dropped.as_slice()) {
        (Instances::Single(_), _) | (_, []) => None,
        (Instances::Disabled | Instances::Unknown, [(stage, value)]) if stage.key.is_none() => {
            Some(value.clone())
        }
        _ => Some(by_key(&all)),
    };
    (value, with_dropped)
}

impl Walker for Forward<'_> {
    fn expand(&mut self, node: usize) -> Result<Vec<Job>, Failure> {
        self.ahead.iter_mut().for_each(|ahead| ahead.expanded(node));
        if self.roles[node] == Role::Skip {
            return Ok(Vec::new());
        }
        let mut wake = self
            .values
            .wake(self.run.analysis.graph.nodes[node].dependencies());
        let is_lenient = self.is_lenient() || self.roles[node] == Role::Trace;
        let (shape, jobs) = match self.jobs(node, &wake) {
            Err(failure) if is_lenient => {
                wake.troubles
                    .insert(self.run.block(node).address().to_string(), failure);
                (Shape::unknown(), Vec::new())
            }
            expanded => expanded?,
        };
        self.open.insert(node, (shape, wake));
        Ok(if is_lenient {
            jobs.into_iter().map(Job::tolerant).collect()
        } else {
            jobs
        })
    }

    fn close(&mut self, node: usize, findings: Option<Vec<Finding>>) {
        let succeeded = findings.is_some();
        if let Some(((shape, mut wake), mut findings)) = self.open.remove(&node).zip(findings) {
            let block = self.run.block(node).address();
            let name = stage_of(block).map_or_else(|| block.to_string(), |stage| stage.to_string());
            if findings.iter().any(|finding| finding.pending) {
                wake.pending = BTreeSet::from([name.clone()]);
            }
            if stage_of(block).is_some() && self.pass != Pass::Preview && self.pass != Pass::Apply {
                let is_declared = matches!(&shape, Shape::Stage { instances, .. } if !declared(instances).is_empty());
                let all_absent = is_declared && findings.iter().all(|finding| finding.absent);
                let unreached = findings.iter().all(|finding| !finding.value.is_known());
                wake.absent = all_absent || (wake.absent && unreached);
            }
            for finding in &mut findings {
                wake.troubles.extend(
                    finding
                        .trouble
                        .take()
                        .map(|failure| (name.clone(), failure)),
                );
                if let Some(tunnel) = finding.tunnel.take() {
                    self.tunnels.hold(
                        tunnel,
                        self.run.analysis.graph.downstream(BTreeSet::from([node])),
                    );
                }
            }
            let (value, with_dropped) = match shape {
                Shape::Ready {
                    value,
                    with_dropped,
                } => (value, with_dropped),
                Shape::Source => (
                    findings
                        .pop()
                        .map_or_else(Value::unknown, |finding| finding.value),
                    None,
                ),
                Shape::Stage {
                    instances,
                    dropped,
                    leaving,
                } => {
                    let is_recorded =
                        |instance: &Instance| self.run.record(&instance.address).is_some();
                    if self.pass == Pass::Preview
                        && leaving.iter().any(is_recorded)
                        && !self.run.looks_for_drift()
                    {
                        wake.pending = BTreeSet::from([name]);
                    }
                    self.leaving
                        .extend((!leaving.is_empty()).then_some((node, leaving)));
                    let live = declared(&instances).iter().map(|one| one.address.clone());
                    let findings: Vec<_> = live.chain(dropped).zip(findings).collect();
                    if !matches!(instances, Instances::Unknown) {
                        let there = findings.iter().filter(|(_, finding)| !finding.absent);
                        self.found
                            .insert(node, there.map(|(stage, _)| stage.clone()).collect());
                    }
                    let values = findings
                        .into_iter()
                        .map(|(stage, finding)| (stage, finding.value));
                    stage_values(&instances, values.collect())
                }
            };
            if self.roles[node] == Role::Trace {
                // What could not be read may hold a secret anywhere.
                let is_unread = !wake.troubles.is_empty();
                self.values
                    .set(node, value.sensitive_if(is_unread), None, Wake::default());
            } else {
                self.values.set(node, value, with_dropped, wake);
            }
        }
        if let Some(ahead) = &mut self.ahead {
            let is_moving = !succeeded || !self.values.wake([node]).pending.is_empty();
            ahead.closed(node, self.values.value(node).cloned(), is_moving);
        }
        // After the other passes, the tunnels are still needed.
        if matches!(self.pass, Pass::Preview | Pass::Apply) {
            self.tunnels.release(node);
        }
    }

    fn errand(&mut self) -> Option<Errand> {
        self.ahead.as_mut()?.errand(&self.values)
    }

    fn sighted(&mut self, sighting: Sighting) {
        if let Some(ahead) = &mut self.ahead {
            ahead.sighted(sighting);
        }
    }

    fn acts_on(&self, node: usize) -> bool {
        self.roles[node] == Role::Act && !self.is_lenient()
    }
}
