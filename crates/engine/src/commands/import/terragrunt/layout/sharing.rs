//! Moves what the stages have in common to the top level and to `defaults`.

use std::collections::BTreeSet;
use std::path::Path;

use stack_hcl_parse::eval::View;

use super::names::shared_folder;
use crate::commands::import::terragrunt::config::Block;
use crate::commands::import::terragrunt::term::{Kind, Term};
use crate::commands::import::terragrunt::unit::Unit;

/// What may stand between the parts of a unit's path in the name of its state.
const SEPARATORS: [&str; 3] = ["/", "_", "-"];

/// Of the values that are alike, the first of the largest group, and the size of that.
fn commonest<T: PartialEq>(all: &[T]) -> Option<(&T, usize)> {
    let counted = all
        .iter()
        .map(|one| (one, all.iter().filter(|it| *it == one).count()));
    counted.rev().max_by_key(|(_, count)| *count)
}

/// Something that every stage waits for cannot read a stage.
fn reads_a_unit(terms: &[&Term]) -> bool {
    terms
        .iter()
        .any(|term| term.contains(|it| matches!(it, Kind::Outputs(..))))
}

/// The engine of most stages. The others keep theirs.
pub(super) fn engine(units: &mut [Unit]) -> Option<Term> {
    let all = Vec::from_iter(
        units
            .iter()
            .filter_map(|it| it.stage.get("engine").cloned()),
    );
    let engine = commonest(&all)?.0.clone();
    for unit in units
        .iter_mut()
        .filter(|it| it.stage.get("engine") == Some(&engine))
    {
        unit.stage.take("engine");
    }
    Some(engine)
}

/// The backend of most stages, if they differ only by their folders. The others get their own.
pub(super) fn backend(units: &mut [Unit], names: &[String], root: &Path) -> Option<Block> {
    let given = |unit: &Unit| unit.backend.as_ref()?.given.clone();
    let top = shared_folder(units.iter().map(|it| &*it.dir))?;
    let folders = units
        .iter()
        .map(|it| it.dir.strip_prefix(&top).unwrap_or(&it.dir));
    let folders = Vec::from_iter(folders.map(|it| it.to_string_lossy().into_owned()));
    let shared = SEPARATORS.iter().rev().filter_map(|separator| {
        let patterns = units.iter().zip(&folders).map(|(unit, folder)| {
            // The top-level block would be merged with what a module says itself.
            let backend =
                given(unit).filter(|it| unit.backend.as_ref().is_some_and(|all| all.whole == *it));
            backend.map(|it| {
                it.rewritten(&mut |term| with_hole(term, &folder.replace('/', separator), root))
            })
        });
        let patterns = Vec::from_iter(patterns);
        let (pattern, count) = commonest(&patterns)?;
        let members = Vec::from_iter(patterns.iter().map(|it| it == pattern));
        Some((
            pattern.clone().filter(|it| !reads_a_unit(&it.terms()))?,
            members,
            count,
            *separator,
        ))
    });
    // It would also serve a stage that has none, unless that is told to keep its local state.
    let local = |unit: &Unit| {
        let whole = unit.backend.as_ref().map(|it| it.whole.clone());
        whole.filter(|it| it.label.as_deref() == Some("local"))
    };
    let is_possible = units.iter().all(|it| given(it).or(local(it)).is_some());
    let shared = shared
        .max_by_key(|it| it.2)
        .filter(|it| is_possible && it.2 > 1);
    for (at, unit) in units.iter_mut().enumerate() {
        let own = given(unit).or(local(unit).filter(|_| shared.is_some()));
        if let Some(own) = own.filter(|_| shared.as_ref().is_none_or(|it| !it.1[at])) {
            unit.stage.blocks.insert(0, own);
        }
    }
    let (pattern, members, _, separator) = shared?;
    let folders = names.iter().zip(&folders).zip(members).filter(|it| it.1);
    let folders = Vec::from_iter(
        folders.map(|((name, folder), _)| (name.clone(), folder.replace('/', separator))),
    );
    let folder = match folders.iter().all(|(name, folder)| name == folder) {
        true => Term::raw("stage.name"),
        false => {
            let table = Term::object(
                folders
                    .into_iter()
                    .map(|(name, it)| (name, Term::string(it))),
            );
            Term::new(
                Kind::Index,
                vec![table.named(STATE_NAMES, root), Term::raw("stage.name")],
            )
        }
    };
    Some(
        pattern.rewritten(&mut |term| {
            term.rewritten(&mut |it| (*it == hole()).then(|| folder.clone()))
        }),
    )
}

/// The local that says what each stage is called in the backend.
pub(super) const STATE_NAMES: &str = "state_names";

fn hole() -> Term {
    Term::raw("folder")
}

/// `term`, with a hole for the last place at which a piece of its text has `folder` as whole words.
fn with_hole(term: &Term, folder: &str, root: &Path) -> Term {
    if folder.is_empty() {
        return term.clone();
    }
    term.rewritten(&mut |it| {
        let text = match (it.kind(), it.value().expose()) {
            (Kind::Known, View::String(text)) => text.to_owned(),
            (Kind::Path(path), _) if path.starts_with(root) => path.to_string_lossy().into_owned(),
            // A name that differs from unit to unit cannot be shared.
            (Kind::Named(..), View::String(text)) if text.contains(folder) => {
                return Some(with_hole(it.unnamed(), folder, root))
                    .filter(|new| new != it.unnamed())
                    .or(Some(it.clone()));
            }
            (Kind::Named(..) | Kind::Variable { .. } | Kind::Command { .. }, _) => {
                return Some(it.clone());
            }
            _ => return None,
        };
        let is_word = |c: char| c.is_alphanumeric();
        let (at, _) = text.rmatch_indices(folder).find(|(at, _)| {
            let after = &text[at + folder.len()..];
            !text[..*at].ends_with(is_word) && !after.starts_with(is_word)
        })?;
        let pieces = [
            Term::string(&text[..at]),
            hole(),
            Term::string(&text[at + folder.len()..]),
        ];
        Some(if text == folder {
            hole()
        } else {
            Term::text(pieces)
        })
    })
}

/// The providers that every stage has, each as most of them have it.
pub(super) fn providers(units: &mut [Unit]) -> Vec<Block> {
    let is_same =
        |one: &Block, other: &Block| one.is_like(other) && one.get("alias") == other.get("alias");
    let first = units
        .iter()
        .take(1)
        .flat_map(|it| it.stage.all("provider").cloned());
    let mut shared = Vec::new();
    for provider in Vec::from_iter(first) {
        let all = units
            .iter()
            .map(|unit| unit.stage.blocks.iter().find(|it| is_same(it, &provider)));
        let Some(all) = Option::<Vec<_>>::from_iter(all) else {
            continue;
        };
        let common = commonest(&all).filter(|(it, count)| *count > 1 && !reads_a_unit(&it.terms()));
        if let Some(common) = common.map(|(it, _)| (*it).clone()) {
            units
                .iter_mut()
                .for_each(|unit| unit.stage.blocks.retain(|it| *it != common));
            shared.push(common);
        }
    }
    shared
}

/// What is the same in every stage.
pub(super) fn defaults(units: &mut [Unit], mut defaults: Block) -> Block {
    let [first, _, ..] = &*units else {
        return defaults;
    };
    let first = first.stage.clone();
    for argument in first
        .arguments
        .iter()
        .filter(|it| it.name != "source" && it.name != "inputs")
    {
        let is_everywhere = units
            .iter()
            .all(|it| it.stage.get(&argument.name) == Some(&argument.term));
        if is_everywhere && !reads_a_unit(&[&argument.term]) {
            units
                .iter_mut()
                .for_each(|it| drop(it.stage.take(&argument.name)));
            defaults.put(argument.clone());
        }
    }
    let inputs = first
        .get("inputs")
        .and_then(Term::entries)
        .unwrap_or_default();
    let is_everywhere = |(key, term): &(String, Term)| {
        let has_it = |unit: &Unit| {
            let inputs = unit.stage.get("inputs").filter(|it| it.value().is_known());
            inputs
                .and_then(|it| it.select(key))
                .is_some_and(|it| it.unnamed() == term.unnamed())
        };
        units.iter().all(has_it) && !reads_a_unit(&[term])
    };
    let inputs = Vec::from_iter(inputs.into_iter().filter(is_everywhere));
    let keys = BTreeSet::from_iter(inputs.iter().map(|it| it.0.clone()));
    if !keys.is_empty() {
        for stage in units.iter_mut().map(|it| &mut it.stage) {
            let own = stage
                .get("inputs")
                .map(|it| it.without(&|key, _| keys.contains(key)));
            if let Some(own) = own {
                stage.set("inputs", own);
            }
        }
        defaults.set("inputs", Term::object(inputs));
    }
    for block in first
        .blocks
        .into_iter()
        .filter(|it| it.kind == "generate" || it.kind == "retry")
    {
        if units.iter().all(|it| it.stage.blocks.contains(&block)) && !reads_a_unit(&block.terms())
        {
            units
                .iter_mut()
                .for_each(|unit| unit.stage.blocks.retain(|it| *it != block));
            defaults.blocks.push(block);
        }
    }
    defaults
}
