//! The graph of stages, as text, Graphviz and Mermaid.

use std::collections::BTreeMap;
use std::fmt::Write;

use stack_engine::{GraphNode, StageGraph};
use stack_hcl_parse::stack::StageKind;

use crate::view::text::{Line, Page, Tone, escape, words};

/// Lists the blocks in run order. Blocks with the same number do not wait for each other.
pub(crate) fn text(graph: &StageGraph) -> Page {
    let mut levels: BTreeMap<&str, usize> = BTreeMap::new();
    let mut nodes = Vec::new();
    for node in &graph.nodes {
        let needs = node.depends_on.iter();
        let deepest = needs.filter_map(|name| levels.get(name.as_str())).max();
        let level = deepest.map_or(1, |level| level + 1);
        levels.insert(&node.address, level);
        nodes.push((level, node));
    }
    nodes.sort_by_key(|(level, _)| *level);

    let row = |(level, node): (usize, &GraphNode)| {
        let tone = if is_stage(node) {
            Tone::Strong
        } else {
            Tone::Plain
        };
        let needs = match node.depends_on.join(", ") {
            names if names.is_empty() => Line::new(),
            names => Line::of(Tone::Faint, "← ").wrap_here().plain(names),
        };
        let instances = instances(node)
            .map(|text| format!(" ({text})"))
            .unwrap_or_default();
        vec![
            Line::of(Tone::Faint, level.to_string()),
            Line::of(tone, &node.address).faint(instances),
            needs,
        ]
    };
    let mut page = Page::new();
    page.table(0, nodes.into_iter().map(row));
    page
}

/// Each arrow points from a block to one that runs after it.
pub(crate) fn dot(graph: &StageGraph) -> Page {
    let mut page = Page::new();
    let mut line = |text: String| page.push(Line::of(Tone::Plain, text));
    line("digraph stack {".to_owned());
    line("  rankdir = LR".to_owned());
    for node in &graph.nodes {
        let shape = if is_stage(node) { "box" } else { "ellipse" };
        let (name, label) = (dot_string(&node.address), dot_string(&label(node)));
        line(format!("  {name} [shape = {shape}, label = {label}]"));
    }
    for node in &graph.nodes {
        for upstream in &node.depends_on {
            let (from, to) = (dot_string(upstream), dot_string(&node.address));
            line(format!("  {from} -> {to}"));
        }
    }
    line("}".to_owned());
    page
}

pub(crate) fn mermaid(graph: &StageGraph) -> Page {
    let nodes = graph.nodes.iter().map(|node| Vertex {
        address: node.address.clone(),
        label: label(node),
        rounded: !is_stage(node),
        depends_on: node.depends_on.clone(),
    });
    flowchart(&nodes.collect::<Vec<_>>())
}

pub(crate) struct Vertex {
    pub address: String,
    pub label: String,
    pub rounded: bool,
    pub depends_on: Vec<String>,
}

/// Draws a Mermaid flowchart. Node ids are numbers, so that no name can be read as Mermaid syntax.
pub(crate) fn flowchart(vertices: &[Vertex]) -> Page {
    let ids: BTreeMap<&str, usize> = vertices.iter().map(|it| &*it.address).zip(0..).collect();
    let mut page = Page::from(Line::of(Tone::Plain, "flowchart LR"));
    for (id, vertex) in vertices.iter().enumerate() {
        let label = mermaid_string(&vertex.label);
        page.push(Line::indented(2).plain(match vertex.rounded {
            true => format!("n{id}([{label}])"),
            false => format!("n{id}[{label}]"),
        }));
    }
    for (id, vertex) in vertices.iter().enumerate() {
        let needs = vertex.depends_on.iter();
        for upstream in needs.filter_map(|name| ids.get(name.as_str())) {
            page.push(Line::indented(2).plain(format!("n{upstream} --> n{id}")));
        }
    }
    page
}

fn is_stage(node: &GraphNode) -> bool {
    StageKind::from_keyword(&node.kind).is_some()
}

fn instances(node: &GraphNode) -> Option<String> {
    Some(words::counted(node.instances.as_ref()?.len(), "instance"))
}

fn label(node: &GraphNode) -> String {
    instances(node).map_or_else(
        || node.address.clone(),
        |text| format!("{} ({text})", node.address),
    )
}

fn dot_string(text: &str) -> String {
    let text = escape::line(text).replace('\\', "\\\\");
    format!("\"{}\"", text.replace('"', "\\\"").replace('&', "&amp;"))
}

fn mermaid_string(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in escape::line(text).chars() {
        if c.is_alphanumeric() || " ._-(),+~±".contains(c) {
            quoted.push(c);
        } else {
            let _ = write!(quoted, "#{};", u32::from(c));
        }
    }
    quoted + "\""
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_cannot_leave_their_quotes() {
        let name = "a[\"<b>`\\\n\"]";
        assert_eq!(dot_string(name), r#""a[\"<b>`\\\\n\"]""#);
        assert_eq!(
            mermaid_string(name),
            "\"a#91;#34;#60;b#62;#96;#92;#92;n#34;#93;\""
        );
    }
}
