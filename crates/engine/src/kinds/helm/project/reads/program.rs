//! The parsed templates of a chart and its subcharts, which share one set of names.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use gotmpl::parse::{DefineNode, ListNode, Parser};
use regex::Regex;

use super::usage::Step;
use crate::kinds::helm::project::tree::Tree;

pub(super) struct Program {
    /// The top chart comes first.
    pub charts: Vec<Scope>,
    /// Files and `define`s. Where a name has several bodies, any may be the one that wins.
    pub named: BTreeMap<String, Vec<ListNode>>,
    /// A subchart is missing, and so are the templates that it defines.
    pub is_incomplete: bool,
}

/// One use of a chart.
pub(super) struct Scope {
    pub name: String,
    pub values: Arc<[Step]>,
    /// `.Template.BasePath`
    pub base: String,
    /// The names of the templates that Helm renders.
    pub rendered: Vec<String>,
    /// The other files that hold `{{`.
    pub files: BTreeMap<String, Arc<str>>,
}

pub(super) fn parse(text: &str) -> Option<(ListNode, Vec<DefineNode>)> {
    // Go takes a `|` at the end of a pipeline, and `gotmpl` does not.
    static LAST_PIPE: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"(?-u)\|(\s*(?:-?\}\}|\)))").ok());
    let parse = |text: &str| Parser::new(text, "{{", "}}").ok()?.parse().ok();
    parse(text).or_else(|| parse(&LAST_PIPE.as_ref()?.replace_all(text, "$1")))
}

impl Program {
    /// `None` if a template does not parse.
    pub(super) fn of(tree: &Tree) -> Option<Self> {
        let mut program = Self {
            charts: Vec::new(),
            named: BTreeMap::new(),
            is_incomplete: false,
        };
        // Subcharts often bring the same library.
        let mut seen = std::collections::HashSet::new();
        for (path, chart) in tree.all() {
            program.is_incomplete |= chart.dependencies.iter().any(|it| it.chart.is_none());
            let folder = [&[tree.name.as_str()], &path[..]].concat().join("/charts/");
            let mut scope = Scope {
                name: path.last().map_or(chart.name.clone(), |it| (*it).into()),
                values: path.iter().map(|key| Some((*key).into())).collect(),
                base: format!("{folder}/templates"),
                rendered: Vec::new(),
                files: BTreeMap::new(),
            };
            for (name, content) in &chart.files {
                let text = String::from_utf8_lossy(content);
                if !name.starts_with("templates/") {
                    if text.contains("{{") {
                        scope.files.insert(name.clone(), text.into());
                    }
                    continue;
                }
                let is_partial = name
                    .rsplit('/')
                    .next()
                    .is_some_and(|it| it.starts_with('_'));
                let (body, defines) = parse(&text)?;
                let name = format!("{folder}/{name}");
                scope.rendered.extend((!is_partial).then(|| name.clone()));
                program.named.entry(name).or_default().push(body);
                if seen.insert(content) {
                    for define in defines {
                        let bodies = program.named.entry(define.name.to_string()).or_default();
                        bodies.push(define.body);
                    }
                }
            }
            program.charts.push(scope);
        }
        Some(program)
    }
}
