//! Works out which values a chart may read, from the parse trees of its templates.
//!
//! It errs on one side only: whatever it cannot follow counts as read.

mod functions;
mod memory;
mod program;
mod shape;
mod state;
mod usage;
mod walk;

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value as Json;

use self::memory::{Additions, Memory};
use self::program::Program;
use self::shape::{Shape, Shapes};
pub(super) use self::usage::Usage;
use self::walk::{GaveUp, Parsed, Walk};
use super::tree::Tree;

const MOST_WALKS: usize = 8;

pub(super) struct Reads {
    pub usage: Usage,
    program: Program,
    additions: Additions,
    tpl_contexts: Shapes,
}

impl Reads {
    /// `None` if it may read anything.
    pub(super) fn of(tree: &Tree) -> Option<Self> {
        let program = Program::of(tree)?;
        let memory = Memory::new(&program, read_by_helm(tree), Additions::default());
        let mut walk = Walk::new(memory, Shapes::default());
        for (_, chart) in tree.all() {
            add_templates(chart.defaults.as_ref()?, &mut walk.texts);
        }
        settle(&mut walk, |walk| {
            for (number, chart) in program.charts.iter().enumerate() {
                for name in &chart.rendered {
                    walk.render(name, &Shape::Root(number).into())?;
                }
            }
            Ok(())
        })?;
        let (usage, additions) = (walk.memory.usage, walk.memory.additions);
        Some(Self {
            usage,
            additions,
            tpl_contexts: walk.tpl_contexts,
            program,
        })
    }

    /// Whether a text among the values may be run as a template.
    pub(super) fn runs_values(&self) -> bool {
        !self.tpl_contexts.is_empty()
    }

    /// What is read if the values also hold these `templates`.
    pub(super) fn with(&self, templates: BTreeSet<Arc<str>>) -> Option<Usage> {
        let memory = Memory::new(&self.program, self.usage.clone(), self.additions.clone());
        let mut walk = Walk::new(memory, self.tpl_contexts.clone());
        walk.texts = templates;
        settle(&mut walk, |_| Ok(()))?;
        Some(walk.memory.usage)
    }
}

/// Walks until a walk learns nothing that an earlier part of it should have known.
fn settle<'a>(
    walk: &mut Walk<'a>,
    render: impl Fn(&mut Walk<'a>) -> Result<(), GaveUp>,
) -> Option<()> {
    let mut parsed = Parsed::new();
    for _ in 0..MOST_WALKS {
        walk.restart();
        render(walk).ok()?;
        let texts = walk.texts.clone();
        if !walk.tpl_contexts.is_empty() {
            (texts.iter().try_for_each(|it| walk.tpl(it, &mut parsed))).ok()?;
        }
        if !walk.memory.is_stale && walk.texts.len() == texts.len() {
            return Some(());
        }
    }
    None
}

/// Adds the keys and strings in `values` that look like templates.
pub(super) fn add_templates(values: &Json, to: &mut BTreeSet<Arc<str>>) {
    match values {
        Json::String(text) if text.contains("{{") || text.contains(".Values.") => {
            to.insert(text.as_str().into());
        }
        Json::Array(items) => items.iter().for_each(|it| add_templates(it, to)),
        Json::Object(entries) => {
            to.extend(
                entries
                    .keys()
                    .filter(|it| it.contains("{{"))
                    .map(|it| it.as_str().into()),
            );
            entries.values().for_each(|it| add_templates(it, to));
        }
        _ => {}
    }
}

/// What `Chart.yaml` names, and all that goes to a subchart that is not at hand.
fn read_by_helm(tree: &Tree) -> Usage {
    let mut usage = Usage::default();
    for (scope, chart) in tree.all() {
        let mut read = |start: &[&str], rest: &[String], is_whole: bool| {
            let keys = start.iter().copied().chain(rest.iter().map(String::as_str));
            let path = Vec::from_iter(keys.map(|key| Some(key.into())));
            usage.at(&path).is_whole |= is_whole;
        };
        for dependency in &chart.dependencies {
            let own = [&scope[..], &[dependency.key.as_str()]].concat();
            read(&own, &[], dependency.chart.is_none());
            (dependency.conditions.iter()).for_each(|path| read(&scope, path, true));
            (dependency.imports.iter()).for_each(|(path, _)| read(&own, path, true));
            (dependency.tags.chunks(1)).for_each(|tag| read(&["tags"], tag, true));
            if dependency.chart.is_none() {
                read(&["tags"], &[], true);
                read(&scope, &["global".to_owned()], true);
            }
        }
    }
    usage
}
