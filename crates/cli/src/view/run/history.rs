//! Collects a run's events, for the reports that are written when it has ended.

use crate::view::plan::{attention, changes};
use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use stack_engine::event::{Event, Outcome, StepReport};
use stack_engine::plan::{Plan, StagePlan};
use stack_hcl_parse::stack::StageAddress;

use super::timeline::{Timeline, Timings};
use crate::view::plan::{self, stage};
use crate::view::text::{Detail, Line, Page, Tone};

pub(crate) struct History {
    began: Instant,
    /// How long the approval prompt was open. This does not count as the run's time.
    pub time_at_prompt: Duration,
    /// The names of the stack and its environment. The line is empty if the run never opened.
    pub subject: Line,
    /// The blocks, in the order in which they would start.
    pub order: Vec<String>,
    needs: BTreeMap<String, Vec<String>>,
    /// The plan that was put up for approval.
    pub previewed: Option<Plan>,
    /// Each round that a stage began to apply.
    applied: BTreeMap<String, Vec<StagePlan>>,
    timeline: Timeline,
}

impl Default for History {
    fn default() -> Self {
        Self {
            began: Instant::now(),
            time_at_prompt: Duration::ZERO,
            subject: Line::new(),
            order: Vec::new(),
            needs: BTreeMap::new(),
            previewed: None,
            applied: BTreeMap::new(),
            timeline: Timeline::default(),
        }
    }
}

impl History {
    pub fn record(&mut self, event: &Event) {
        self.timeline.record(event, self.now());
        match event {
            Event::RunOpened {
                stack,
                environment,
                graph,
                ..
            } => {
                self.subject = plan::stack_and_environment(stack, environment);
                let nodes = || graph.nodes.iter();
                self.order = nodes().map(|node| node.address.clone()).collect();
                self.needs = nodes()
                    .map(|node| (node.address.clone(), node.depends_on.clone()))
                    .collect();
            }
            Event::Applying { plan } => {
                let rounds = self.applied.entry(plan.address.to_string()).or_default();
                rounds.push(plan.clone());
            }
            _ => {}
        }
    }

    fn now(&self) -> Duration {
        self.began.elapsed().saturating_sub(self.time_at_prompt)
    }

    pub fn timings(&self) -> Timings {
        let follows = |later: &str, earlier: &str| {
            let earlier = block_of(earlier);
            !(self.nearest(&block_of(later), |block| block == earlier)).is_empty()
        };
        (self.timeline).timings(self.now(), |a, b| follows(a, b) || follows(b, a))
    }

    /// Returns the `wanted` blocks that `block` depends on, directly or through blocks that are not
    /// wanted.
    pub fn nearest(&self, block: &str, wanted: impl Fn(&str) -> bool) -> BTreeSet<&str> {
        let (mut found, mut seen) = (BTreeSet::new(), BTreeSet::new());
        let mut next: Vec<&String> = self.needs.get(block).into_iter().flatten().collect();
        while let Some(before) = next.pop() {
            if wanted(before) {
                found.insert(before.as_str());
            } else if seen.insert(before) {
                next.extend(self.needs.get(before).into_iter().flatten());
            }
        }
        found
    }

    /// Returns the first plan that the step began to apply or, if there is none, its plan in the
    /// preview.
    pub fn plan_of(&self, step: &str) -> Option<&StagePlan> {
        let applied = self.applied.get(step).and_then(|rounds| rounds.first());
        applied.or_else(|| {
            let mut stages = self.previewed.as_ref()?.stages.iter();
            stages.find(|stage| stage.address.to_string() == step)
        })
    }

    /// The step's changes, round by round.
    pub fn changes(&self, step: &StepReport, detail: Detail) -> Page {
        let mut page = Page::new();
        let is_unchanged = matches!(step.outcome, Outcome::Unchanged);
        let Some(first) = self.plan_of(&step.step).filter(|_| !is_unchanged) else {
            return page;
        };
        page.append(stage::target_and_needs(first, detail));
        let Some(rounds) = self.applied.get(&step.step) else {
            page.section(Line::of(Tone::Warning, "Planned, and not applied:").into());
            page.append(stage::body(first, detail));
            page.section(attention::listed("", &first.warnings, detail));
            return page;
        };
        if !matches!(step.outcome, Outcome::Done) {
            page.section(Line::of(Tone::Warning, "Begun, and not finished:").into());
        }
        let has_targeted_rounds = rounds
            .iter()
            .any(|plan| stage::has_targeted_rounds(&plan.rounds));
        for (index, plan) in rounds.iter().enumerate() {
            page.gap();
            if let Some(round) = plan.rounds.first().filter(|_| has_targeted_rounds) {
                page.append(stage::round(index, round, detail));
            }
            page.append(changes::changes(plan, plan.all_changes(), detail));
            page.append(attention::listed("", &plan.warnings, detail));
        }
        page
    }
}

/// Removes the instance key from a step's address. Events name a step only as text.
fn block_of(step: &str) -> String {
    (step.parse::<StageAddress>())
        .map_or_else(|_| step.to_owned(), |stage| stage.block().to_string())
}
