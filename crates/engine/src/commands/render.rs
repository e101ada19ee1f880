//! `stack render`: what the stages would send.

use std::sync::Arc;

use stack_hcl_parse::stack::{BlockAddress, Stack, StageAddress, StageKind};
use stack_hcl_parse::syntax::{Diagnostic, Diagnostics};

use crate::event::Outcome;
use crate::failure::Failure;
use crate::graph::stage_of;
use crate::kinds;
use crate::plan::{Format, Sends, StageAction, StagePlan};
use crate::run::{self, Options, Run};

/// What one stage would send.
#[non_exhaustive]
pub struct RenderedStage {
    pub address: StageAddress,
    /// `yaml` or `json`.
    pub format: &'static str,
    /// With its secrets masked.
    pub text: String,
    unmasked: String,
}

impl RenderedStage {
    /// The text with its secrets in clear.
    pub fn expose_text(&self) -> &str {
        &self.unmasked
    }
}

fn can_be_rendered(kind: StageKind) -> bool {
    kinds::traits(kind).can_be_rendered
}

fn nothing_to_render() -> Diagnostic {
    let kinds = StageKind::ALL.into_iter().filter(|it| can_be_rendered(*it));
    let kinds = Vec::from_iter(kinds.map(StageKind::as_str)).join(" and ");
    Diagnostic::error("there is no stage to render").with_help(format!(
        "only {kinds} stages can be rendered; `stack plan` shows the others"
    ))
}

/// With no `only`, just the stages that can be rendered are planned.
pub(super) fn options(stack: &Stack, given: &Options) -> Result<Options, Diagnostic> {
    let blocks = stack.blocks().iter().map(|block| block.address());
    let stages =
        blocks.filter(|it| matches!(it, BlockAddress::Stage(kind, _) if can_be_rendered(*kind)));
    let stages: Vec<String> = stages.map(ToString::to_string).collect();
    if stages.is_empty() {
        return Err(nothing_to_render());
    }
    // The run would speak of `--only`, and suggest stages that cannot be rendered.
    for text in &given.only {
        let (pattern, _) = run::parse_pattern("stack render", text)?;
        let mut all = stack
            .blocks()
            .iter()
            .filter_map(|it| stage_of(it.address()));
        if !all.any(|it| pattern.is_match(&it.to_string())) {
            let problem =
                Diagnostic::error(format!("`{text}` matches no stage that can be rendered"));
            return Err(run::suggest_a_stage(problem, text, stages.into_iter()));
        }
    }
    let only = match given.only.is_empty() {
        true => stages,
        false => given.only.clone(),
    };
    Ok(Options {
        only,
        renders: true,
        changed: false,
        out: None,
        ..given.clone()
    })
}

/// All of the stages or none: a part of them could pass for the whole.
pub(super) async fn stages(run: &Arc<Run>) -> Result<Vec<RenderedStage>, Failure> {
    let selected = run.selection.nodes();
    let mut selected = selected.iter().filter_map(|node| run.graph().stage(*node));
    if !selected.any(|stage| can_be_rendered(stage.kind)) {
        return Err(nothing_to_render().into());
    }
    let (preview, documents) = run::preview_documents(run).await?;
    if run.is_interrupted() {
        return Err(Failure::interrupted());
    }
    let mut problems = Diagnostics::new();
    for step in preview.failures {
        if let Outcome::Failed(failure) = step.outcome {
            problems.extend(failure.diagnostics);
        }
    }
    let is_rendered = |plan: &&StagePlan| {
        let leaves = matches!(
            plan.action,
            StageAction::Delete | StageAction::Forget | StageAction::Orphaned
        );
        can_be_rendered(plan.address.kind) && !leaves
    };
    let mut stages = Vec::new();
    for plan in preview.plan.stages.iter().filter(is_rendered) {
        match documents.get(&plan.address) {
            Some(Sends::Document(document)) => stages.push(RenderedStage {
                address: plan.address.clone(),
                format: match document.format {
                    Format::Json => "json",
                    Format::Yaml => "yaml",
                },
                text: document.masked.clone().unwrap_or_default(),
                unmasked: document.text.clone(),
            }),
            Some(Sends::Nothing) => {}
            _ => problems.push(not_known(plan)),
        }
    }
    Ok(problems.or(stages)?)
}

fn not_known(plan: &StagePlan) -> Diagnostic {
    let waits = plan
        .deferred
        .iter()
        .map(|it| match it.waits_for.is_empty() {
            true => format!("{} is not known", it.address),
            false => format!("{} waits for {}", it.address, it.waits_for.join(", ")),
        });
    let lines = Vec::from_iter(waits.chain(plan.notes.clone()));
    let error = Diagnostic::error(format!("{} cannot be rendered", plan.address))
        .with_detail(lines.join("\n"));
    match plan.deferred.is_empty() {
        true => error,
        false => error.with_help("apply the stages that it waits for first"),
    }
}
