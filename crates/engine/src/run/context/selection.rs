//! Which stages a run acts on.

use std::collections::BTreeMap;

use regex::Regex;
use stack_hcl_parse::stack::{BlockAddress, StageAddress};
use stack_hcl_parse::syntax::{Diagnostic, Diagnostics};

use super::options::Options;
use super::part::Part;
use super::pattern;
use crate::graph::analysis::Analysis;
use crate::graph::{NodeId, NodeSet, stage_of};
use crate::ledger::Records;
use crate::saved::Choice;

/// Patterns for the keys of a block's instances. `None` takes them all.
type Keys = Vec<Option<Regex>>;

pub(crate) struct Selection {
    /// Only the nodes of stages are here.
    chosen: BTreeMap<NodeId, Keys>,
    forgotten: BTreeMap<NodeId, Keys>,
    /// The patterns of `--forget` that only the ledger can confirm.
    unconfirmed: Vec<Unconfirmed>,
    is_everything: bool,
    part: Option<Part>,
}

/// A pattern that names instance keys, or no block at all.
struct Unconfirmed {
    text: String,
    name: Regex,
    key: Option<Regex>,
    /// It matches no block, so it can only mean orphans.
    is_for_orphans: bool,
}

impl Unconfirmed {
    fn matches(&self, stage: &StageAddress) -> bool {
        self.name.is_match(&stage.block().to_string()) && takes(self.key.as_ref(), stage)
    }
}

impl Selection {
    pub(crate) fn new(
        choice: &Choice,
        options: &Options,
        analysis: &Analysis,
    ) -> Result<Self, Diagnostics> {
        let (graph, blocks) = (&analysis.graph, analysis.stack().blocks());
        let part = Part::of(options, blocks)?;
        let stages: Vec<_> = (blocks.iter())
            .filter_map(|block| Some((block.address(), stage_of(block.address())?.to_string())))
            .collect();
        let mut unconfirmed = Vec::new();
        for text in &choice.forget {
            let (name, key) = pattern::parse("--forget", text)?;
            let is_for_orphans = !stages.iter().any(|(_, address)| name.is_match(address));
            // If `--only` has the same pattern, a mistyped key leaves nothing to be destroyed.
            if is_for_orphans || (key.is_some() && !choice.only.contains(text)) {
                let text = text.clone();
                unconfirmed.push(Unconfirmed {
                    text,
                    name,
                    key,
                    is_for_orphans,
                });
            }
        }
        let of_blocks = |patterns: &[String]| {
            let is_for_orphans = |text: &String| {
                (unconfirmed.iter()).any(|it| it.is_for_orphans && it.text == *text)
            };
            Vec::from_iter(patterns.iter().filter(|it| !is_for_orphans(it)).cloned())
        };
        let forgotten = matching("--forget", &of_blocks(&choice.forget), &stages)?;
        let mut chosen = match choice.only.as_slice() {
            [] => stages
                .iter()
                .map(|(block, _)| (*block, vec![None]))
                .collect(),
            patterns => matching("--only", &of_blocks(patterns), &stages)?,
        };
        if let Some(within) = &choice.within {
            chosen.retain(|block, _| within.contains(&block.to_string()));
        }
        let named = graph.filter(|node| chosen.contains_key(graph.address(node)));
        let mut related = NodeSet::new();
        if choice.with_dependencies {
            related.extend(graph.upstream(named.clone()));
        }
        if choice.with_dependents {
            related.extend(graph.downstream(named.clone()));
        }
        let related = related
            .difference(&named)
            .filter(|node| graph.stage(**node).is_some());
        chosen.extend(related.map(|node| (graph.address(*node), vec![None])));
        if let Some(Part::Stages(blocks)) = &part {
            chosen.retain(|block, _| blocks.contains(block));
        }
        let by_node = |by_block: BTreeMap<&BlockAddress, Keys>| {
            let keys = |node| Some((node, by_block.get(graph.address(node))?.clone()));
            graph.ids().filter_map(keys).collect()
        };
        Ok(Self {
            chosen: by_node(chosen),
            forgotten: by_node(forgotten),
            unconfirmed,
            is_everything: choice.only.is_empty()
                && choice.within.is_none()
                && !matches!(part, Some(Part::Stages(_))),
            part,
        })
    }

    /// Whether the run ends after the moves, and the removals that come first.
    pub(crate) fn only_begins(&self) -> bool {
        matches!(self.part, Some(Part::Begin))
    }

    /// Whether the selected stages are brought up to date, and not only read for their keys.
    pub(crate) fn applies_stages(&self) -> bool {
        !matches!(self.part, Some(Part::End))
    }

    /// Whether what has to go is this run's to remove.
    pub(crate) fn removes(&self) -> bool {
        !matches!(self.part, Some(Part::Stages(_)))
    }

    pub(crate) fn is_everything(&self) -> bool {
        self.is_everything
    }

    /// The nodes of the stages of which at least some instances are selected.
    pub(crate) fn nodes(&self) -> NodeSet {
        self.chosen.keys().copied().collect()
    }

    pub(crate) fn has_block(&self, node: NodeId) -> bool {
        self.chosen.contains_key(&node)
    }

    pub(crate) fn has_instance(&self, node: NodeId, stage: &StageAddress) -> bool {
        includes(self.chosen.get(&node), stage)
    }

    /// Whether the block is selected by instance keys alone.
    pub(crate) fn names_keys(&self, node: NodeId) -> bool {
        // What the keys of a saved plan matched may have gone in an earlier part.
        self.part.is_none()
            && (self.chosen.get(&node)).is_some_and(|keys| keys.iter().all(Option::is_some))
    }

    pub(crate) fn forgets(&self, node: NodeId, stage: &StageAddress) -> bool {
        includes(self.forgotten.get(&node), stage)
    }

    pub(crate) fn forgets_orphan(&self, stage: &StageAddress) -> bool {
        (self.unconfirmed.iter()).any(|it| it.is_for_orphans && it.matches(stage))
    }

    /// A mistyped `--forget` would have the stage destroyed that it was meant to spare.
    pub(crate) fn check_forgotten(
        &self,
        records: &Records,
        analysis: &Analysis,
    ) -> Result<(), Diagnostics> {
        let known = || records.keys().chain(&analysis.known_instances);
        let is_mistyped = |pattern: &&Unconfirmed| !known().any(|stage| pattern.matches(stage));
        let refusal =
            |it: &Unconfirmed| no_match("--forget", &it.text, known().map(ToString::to_string));
        let mistyped = self.unconfirmed.iter().filter(is_mistyped);
        mistyped.map(refusal).collect::<Diagnostics>().or(())
    }

    /// Whether all that is selected of the node is also to be forgotten.
    pub(crate) fn only_forgets(&self, node: NodeId) -> bool {
        let is_forgotten = |keys: &Option<Regex>| {
            let mut forgotten = self.forgotten.get(&node).into_iter().flatten();
            forgotten.any(|it| it.as_ref().map(Regex::as_str) == keys.as_ref().map(Regex::as_str))
        };
        is_forgotten(&None)
            || (self.chosen.get(&node)).is_some_and(|keys| keys.iter().all(is_forgotten))
    }
}

fn includes(keys: Option<&Keys>, stage: &StageAddress) -> bool {
    (keys.into_iter().flatten()).any(|pattern| takes(pattern.as_ref(), stage))
}

fn takes(keys: Option<&Regex>, stage: &StageAddress) -> bool {
    keys.is_none_or(|keys| stage.key.as_ref().is_some_and(|key| keys.is_match(key)))
}

fn no_match(flag: &str, text: &str, addresses: impl Iterator<Item = String>) -> Diagnostic {
    let problem = Diagnostic::error(format!("`{flag} {text}` matches no stage"));
    pattern::suggest_a_stage(problem, text, addresses)
}

/// `stages` has each block of a stage, with the name that patterns are held against.
fn matching<'a>(
    flag: &str,
    patterns: &[String],
    stages: &[(&'a BlockAddress, String)],
) -> Result<BTreeMap<&'a BlockAddress, Keys>, Diagnostics> {
    let (mut chosen, mut diagnostics) = (BTreeMap::<_, Keys>::new(), Diagnostics::new());
    for text in patterns {
        let Some((name, key)) = diagnostics.keep(pattern::parse(flag, text)) else {
            continue;
        };
        let mut matches = stages
            .iter()
            .filter(|(_, address)| name.is_match(address))
            .peekable();
        if matches.peek().is_none() {
            let addresses = stages.iter().map(|(_, address)| address.clone());
            diagnostics.push(no_match(flag, text, addresses));
        }
        matches.for_each(|(block, _)| chosen.entry(*block).or_default().push(key.clone()));
    }
    diagnostics.or(chosen)
}
