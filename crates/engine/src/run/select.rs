//! Which stages a run acts on, and what it has to read for them.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;
use stack_hcl_parse::stack::{Block, BlockAddress, Reference, StageAddress, StageKind};
use stack_hcl_parse::syntax::{Diagnostic, Diagnostics};

use super::Run;
use super::expand::stage_of;
use super::options::Choice;
use super::part::Part;
use crate::graph::Graph;
use crate::kinds::terraform;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    Skip,
    /// Read only to learn which parts of its value are sensitive.
    Trace,
    /// Evaluated, or read as it stands.
    Read,
    Act,
}

/// By block: the patterns for instance keys, of which `None` takes all.
type Chosen = BTreeMap<usize, Vec<Option<Regex>>>;

pub(super) struct Selection {
    /// `None` selects every stage.
    chosen: Option<Chosen>,
    forgotten: Chosen,
    part: Option<Part>,
}

impl Selection {
    pub(super) fn new(
        choice: &Choice,
        graph: &Graph,
        blocks: &[Block],
    ) -> Result<Self, Diagnostics> {
        let forgotten = matching("--forget", &choice.forget, blocks)?;
        if choice.only.is_empty() && choice.within.is_none() {
            return Ok(Self {
                chosen: None,
                forgotten,
                part: None,
            });
        }
        let mut chosen = match choice.only.as_slice() {
            [] => (0..blocks.len()).map(|block| (block, vec![None])).collect(),
            patterns => matching("--only", patterns, blocks)?,
        };
        if let Some(within) = &choice.within {
            chosen.retain(|block, _| {
                within.contains(&blocks[*block].address().to_string())
                    && stage_of(blocks[*block].address()).is_some()
            });
        }
        let named: BTreeSet<usize> = (0..graph.nodes.len())
            .filter(|node| chosen.contains_key(&graph.nodes[*node].block))
            .collect();
        let dependencies = choice
            .with_dependencies
            .then(|| graph.upstream(named.clone()));
        let dependents = choice
            .with_dependents
            .then(|| graph.downstream(named.clone()));
        for node in dependencies
            .into_iter()
            .chain(dependents)
            .flatten()
            .filter(|node| !named.contains(node))
        {
            chosen.insert(graph.nodes[node].block, vec![None]);
        }
        Ok(Self {
            chosen: Some(chosen),
            forgotten,
            part: None,
        })
    }

    /// Narrows a saved plan's selection to one job's part of it.
    pub(super) fn for_part(mut self, part: Option<Part>) -> Self {
        if let Some(Part::Stages(blocks)) = &part {
            let all = || blocks.iter().map(|block| (*block, vec![None])).collect();
            let chosen = self.chosen.get_or_insert_with(all);
            chosen.retain(|block, _| blocks.contains(block));
        }
        Self { part, ..self }
    }

    /// Whether the run ends after the moves, and the removals that come first.
    pub(super) fn only_begins(&self) -> bool {
        matches!(self.part, Some(Part::Begin))
    }

    /// Whether the selected stages are brought up to date, and not only read for their keys.
    pub(super) fn converges(&self) -> bool {
        !matches!(self.part, Some(Part::End))
    }

    /// Whether what has to go is this run's to remove.
    pub(super) fn removes(&self) -> bool {
        !matches!(self.part, Some(Part::Stages(_)))
    }

    pub(super) fn forgets(&self, run: &Run, node: usize, stage: &StageAddress) -> bool {
        includes(&self.forgotten, run.analysis.graph.nodes[node].block, stage)
    }

    /// Whether all that is selected of the node is also to be forgotten.
    pub(super) fn only_forgets(&self, run: &Run, node: usize) -> bool {
        let block = &run.analysis.graph.nodes[node].block;
        let Some(forgotten) = self.forgotten.get(block) else {
            return false;
        };
        let is_forgotten = |keys: &Option<Regex>| {
            let text = keys.as_ref().map(Regex::as_str);
            forgotten
                .iter()
                .any(|it| it.as_ref().map(Regex::as_str) == text)
        };
        let chosen = self.chosen.as_ref().and_then(|chosen| chosen.get(block));
        is_forgotten(&None) || chosen.is_some_and(|keys| keys.iter().all(is_forgotten))
    }

    pub(super) fn is_everything(&self) -> bool {
        self.chosen.is_none()
    }

    pub(super) fn has_block(&self, run: &Run, node: usize) -> bool {
        stage_of(run.block(node).address()).is_some()
            && self
                .chosen
                .as_ref()
                .is_none_or(|chosen| chosen.contains_key(&run.analysis.graph.nodes[node].block))
    }

    pub(super) fn has_instance(&self, run: &Run, node: usize, stage: &StageAddress) -> bool {
        self.chosen
            .as_ref()
            .is_none_or(|chosen| includes(chosen, run.analysis.graph.nodes[node].block, stage))
    }

    /// Whether the block is selected by instance keys alone.
    pub(super) fn names_keys(&self, run: &Run, node: usize) -> bool {
        let patterns = self
            .chosen
            .as_ref()
            .and_then(|chosen| chosen.get(&run.analysis.graph.nodes[node].block));
        // What the keys of a saved plan matched may have gone in an earlier part.
        self.part.is_none() && patterns.is_some_and(|patterns| patterns.iter().all(Option::is_some))
    }

    /// The roles for a plan or an apply.
    pub(super) fn roles(&self, run: &Run) -> Vec<Role> {
        let role = |node| match run.block(node).address() {
            BlockAddress::Output(_) if self.is_everything() => Role::Read,
            _ if self.has_block(run, node) => Role::Act,
            _ => Role::Skip,
        };
        with_reads(run, (0..run.analysis.graph.nodes.len()).map(role).collect())
    }
}

/// Adds all that has to be read for the given roles.
pub(super) fn with_reads(run: &Run, mut roles: Vec<Role>) -> Vec<Role> {
    for node in (0..roles.len()).rev() {
        let (role, block) = (roles[node], run.block(node));
        for (reference, answer) in block
            .references()
            .iter()
            .zip(&run.analysis.graph.nodes[node].answers)
        {
            let needed = match role {
                Role::Skip => continue,
                Role::Act => Role::Read,
                _ if says_where(block.address(), reference) => role,
                _ if reference.argument == "depends_on" || reference.argument == "ready" => {
                    continue;
                }
                _ if backend_reads_inputs(run, node) => role,
                _ if lacks_a_note_of_its_secrets(run, node) => Role::Trace,
                _ => continue,
            };
            if let Some(before) = *answer {
                roles[before] = roles[before].max(needed);
            }
        }
    }
    roles
}

fn backend_reads_inputs(run: &Run, node: usize) -> bool {
    let config = run.analysis.checked.stage_of(run.block(node).address());
    config.is_some_and(|config| terraform::backend_may_read_inputs(config, &run.shared.host))
}

/// The ledger notes which outputs of a Terraform stage are made of secrets. Without it, the inputs tell.
fn lacks_a_note_of_its_secrets(run: &Run, node: usize) -> bool {
    let records = run.records_at(node);
    matches!(
        run.block(node).address(),
        BlockAddress::Stage(StageKind::Terraform, _)
    ) && (records.is_empty() || records.values().any(|record| record.applied_at.is_none()))
}

/// Whether a block that is only read needs `reference`: a stage is found without its contents.
fn says_where(block: &BlockAddress, reference: &Reference) -> bool {
    let contents: &[&str] = match block {
        BlockAddress::Stage(StageKind::Terraform, _) => {
            &["depends_on", "ready", "inputs", "var_files", "gate"]
        }
        BlockAddress::Stage(StageKind::Helm, _) => {
            &["depends_on", "ready", "values", "values_files"]
        }
        BlockAddress::Stage(..) => &["depends_on", "ready"],
        _ => &[],
    };
    !contents.contains(&reference.argument.as_str())
}

fn includes(chosen: &Chosen, block: usize, stage: &StageAddress) -> bool {
    let takes = |pattern: &Regex| stage.key.as_ref().is_some_and(|key| pattern.is_match(key));
    chosen
        .get(&block)
        .into_iter()
        .flatten()
        .any(|pattern| pattern.as_ref().is_none_or(takes))
}

fn matching(flag: &str, patterns: &[String], blocks: &[Block]) -> Result<Chosen, Diagnostics> {
    let stages = || {
        (blocks.iter().enumerate()).filter_map(|(position, block)| {
            Some((position, stage_of(block.address())?.to_string()))
        })
    };
    let (mut chosen, mut diagnostics) = (Chosen::new(), Diagnostics::new());
    for text in patterns {
        let Some((name, key)) = diagnostics.keep(parse_pattern(flag, text)) else {
            continue;
        };
        let mut matches = stages()
            .filter(|(_, address)| name.is_match(address))
            .peekable();
        if matches.peek().is_none() {
            let error = Diagnostic::error(format!("`{flag} {text}` matches no stage")).with_help(
                "give an address such as `helm.app`, `helm.app[\"api\"]` or `terraform.*`",
            );
            diagnostics.push(error.suggest(text, stages().map(|(_, address)| address)));
        }
        matches.for_each(|(block, _)| chosen.entry(block).or_default().push(key.clone()));
    }
    diagnostics.or(chosen)
}

/// The pattern that matches this stage alone.
pub(super) fn pattern_for(stage: &StageAddress) -> String {
    let Some(key) = &stage.key else {
        return stage.to_string();
    };
    let key = serde_json::Value::from(key.as_str()).to_string();
    format!(
        "{}[{}]",
        stage.block(),
        key.replace('*', "\\u002a").replace('?', "\\u003f")
    )
}

/// Splits `helm.app["a*"]` into patterns for the block and for the key.
fn parse_pattern(flag: &str, text: &str) -> Result<(Regex, Option<Regex>), Diagnostic> {
    let glob = |glob: &str, is_quoted: bool| {
        let piece = |piece: &str| {
            let literal = piece.trim_end_matches(['*', '?']);
            let unescaped = serde_json::from_str::<String>(&format!("\"{literal}\"")).ok();
            let wildcard = piece
                .get(literal.len()..)
                .unwrap_or_default()
                .replace('*', ".*")
                .replace('?', ".");
            regex::escape(
                unescaped
                    .as_deref()
                    .filter(|_| is_quoted)
                    .unwrap_or(literal),
            ) + &wildcard
        };
        let pattern: String = glob.split_inclusive(['*', '?']).map(piece).collect();
        Regex::new(&format!("(?s)^{pattern}$"))
            .map_err(|error| Diagnostic::error(format!("`{flag} {text}`: {error}")))
    };
    let Some((block, rest)) = text.split_once('[') else {
        return Ok((glob(text, false)?, None));
    };
    let Some(key) = rest.strip_suffix(']') else {
        return Err(Diagnostic::error(format!(
            "`{flag} {text}` lacks its closing `]`"
        )));
    };
    // A shell often eats the quotes, so they are optional.
    let quoted = key.strip_prefix('"').and_then(|key| key.strip_suffix('"'));
    Ok((
        glob(block, false)?,
        Some(glob(quoted.unwrap_or(key), quoted.is_some())?),
    ))
}

#[test]
fn the_pattern_for_an_instance_matches_no_other() {
    let keys = ["a", "a*", "a?", "ab", "a\"b", "a\\", "a]"];
    for key in keys {
        let stage = StageAddress::new(StageKind::Helm, "app", Some(key.to_owned()));
        let (block, keys_pattern) = parse_pattern("--only", &pattern_for(&stage)).unwrap();
        assert!(block.is_match("helm.app"));
        let keys_pattern = keys_pattern.unwrap();
        assert_eq!(
            Vec::from_iter(keys.into_iter().filter(|it| keys_pattern.is_match(it))),
            [key]
        );
    }
}
