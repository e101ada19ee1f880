//! A card holds what the page shows of one stage, both in the graph and in the details below it.

use stack_engine::event::{Outcome, StepReport};
use stack_engine::plan::{Goal, Round, StagePlan};

use super::context::Context;
use crate::view::plan::{self, stage};
use crate::view::run::summary;
use crate::view::text::{Line, Page, Tone, words};

pub(super) struct Card {
    pub name: String,
    /// The address without its instance key.
    pub block: String,
    pub sign: &'static str,
    pub tone: Tone,
    /// The action or the outcome.
    pub word: &'static str,
    pub counts: Line,
    pub remark: String,
    /// What each round applies. The list is empty if no round uses `-target`.
    pub rounds: Vec<String>,
    pub body: Page,
}

impl Card {
    pub fn planned(context: &Context<'_>, planned: &StagePlan) -> Self {
        let (sign, tone, word) = stage::action(planned.action);
        Self {
            name: planned.address.to_string(),
            block: planned.address.block().to_string(),
            sign,
            tone,
            word,
            counts: words::signed_counts(stage::counts(planned)),
            remark: plan::remarks(planned),
            rounds: round_scopes(&planned.rounds),
            body: stage::details(planned, context.detail),
        }
    }

    pub fn ended(context: &Context<'_>, step: &StepReport, goal: Goal) -> Self {
        let (sign, tone, word) = summary::step_outcome(step, goal);
        let action = (context.history.plan_of(&step.step))
            .filter(|_| matches!(step.outcome, Outcome::Done))
            .map(|planned| stage::action(planned.action));
        let mut body = match &step.outcome {
            Outcome::Failed(failure) => context.problems.failure(failure),
            _ => Page::new(),
        };
        body.section(context.history.changes(step, context.detail));
        Self {
            name: step.step.clone(),
            block: (step.stage.as_ref())
                .map_or_else(|| step.step.clone(), |stage| stage.block().to_string()),
            sign: action.map_or(sign, |(sign, ..)| sign),
            tone: match (action, &step.outcome) {
                (Some((_, tone, _)), _) => tone,
                // The usual tone of these outcomes would make the card look like an update.
                (_, Outcome::Skipped { .. } | Outcome::Cancelled) => Tone::Plain,
                _ => tone,
            },
            word,
            counts: words::signed_counts(summary::counts(step)),
            remark: summary::time_and_remark(step),
            rounds: round_scopes(&step.rounds),
            body,
        }
    }
}

fn round_scopes(rounds: &[Round]) -> Vec<String> {
    if !stage::has_targeted_rounds(rounds) {
        return Vec::new();
    }
    let scope = |(index, round)| stage::scope(index, round, 1);
    rounds.iter().enumerate().map(scope).collect()
}

/// A toolbar button that shows only the cards with one action or outcome.
pub(super) struct Filter {
    pub word: &'static str,
    pub sign: &'static str,
    pub tone: Tone,
    pub count: usize,
}

pub(super) fn filters(cards: &[Card]) -> Vec<Filter> {
    let mut filters: Vec<Filter> = Vec::new();
    for card in cards {
        if let Some(filter) = filters.iter_mut().find(|filter| filter.word == card.word) {
            filter.count += 1;
            // The signs of applied stages differ, as some were created and some updated.
            if filter.sign != card.sign {
                (filter.sign, filter.tone) = ("✓", Tone::Good);
            }
        } else {
            let Card {
                word, sign, tone, ..
            } = *card;
            filters.push(Filter {
                word,
                sign,
                tone,
                count: 1,
            });
        }
    }
    filters
}
