//! Fills the templates in `templates/html`.

use std::fmt;

use askama::Template;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha2::{Digest, Sha256};
use stack_engine::Secrets;

use super::cards::{self, Card, Filter};
use super::context::Context;
use super::graph::Graph;
use super::layout::Slot;
use super::timeline::Chart;
use crate::view::run::timeline::{ACTIVITIES, Timings};
use crate::view::text::{Line, Page, Tone, escape};

/// Every page has this tag, by which `--report` knows a file that it may overwrite.
pub(crate) const GENERATOR: &str = r#"<meta name="generator" content="stack">"#;
const STYLE: &str = include_str!("../../../templates/html/page.css");
const SCRIPT: &str = include_str!("../../../templates/html/page.js");
const DEEPEST_INDENT: usize = 48;
/// With more stages than this, each takes only one line in the graph.
const MOST_FULL_CARDS: usize = 24;

#[derive(Default)]
pub(super) struct Content<'a> {
    pub heading: Line,
    pub verdict: Line,
    /// The tone, title and text of each box at the top of the page.
    pub alerts: Vec<(Tone, &'static str, Page)>,
    pub cards: Vec<Card>,
    pub is_teardown: bool,
    pub timings: Option<&'a Timings>,
    pub outputs: Page,
}

impl Content<'_> {
    pub fn render(&self, context: &Context<'_>) -> String {
        // The page's security policy allows no `style` attribute, so each indent has a class.
        let indent_rule = |n| format!(".i{n}{{padding-left:{n}ch;text-indent:-{n}ch}}");
        let indent_rules: String = (1..=DEEPEST_INDENT).map(indent_rule).collect();
        let timings = self.timings.filter(|timings| !timings.steps.is_empty());
        Document {
            content: self,
            secrets: &context.problems.secrets,
            style: format!("{STYLE}{indent_rules}"),
            filters: cards::filters(&self.cards),
            graph: Graph::new(&self.cards, context.history, self.is_teardown),
            timeline: timings.map(|timings| Chart::new(timings, &self.cards)),
        }
        .to_string()
    }
}

#[derive(Template)]
#[template(path = "html/page.html")]
struct Document<'a> {
    content: &'a Content<'a>,
    secrets: &'a Secrets,
    style: String,
    filters: Vec<Filter>,
    graph: Graph<'a>,
    timeline: Option<Chart<'a>>,
}

impl Document<'_> {
    /// Text is masked again here, because a run may learn of a secret after the text was made.
    fn mask(&self, text: impl AsRef<str>) -> String {
        self.secrets.mask_in_plan(text.as_ref())
    }

    fn digest(text: impl AsRef<str>) -> String {
        STANDARD.encode(Sha256::digest(text.as_ref()))
    }

    /// The column at which the line continues when it wraps.
    fn indent(line: &Line) -> Option<usize> {
        let column = line.wrap_column().filter(|column| *column > 0)?;
        Some(column.min(DEEPEST_INDENT))
    }

    fn class(tone: &Tone) -> &'static str {
        match tone {
            Tone::Plain => "plain",
            Tone::Strong => "strong",
            Tone::Faint => "faint",
            Tone::Good => "good",
            Tone::Changed => "changed",
            Tone::Bad => "bad",
            Tone::Pending => "pending",
            Tone::Error => "error",
            Tone::Warning => "warning",
        }
    }
}

/// Makes text safe between tags and in a quoted attribute. A page may also be printed to a terminal
/// or a CI log, so control characters and the `#` of a runner's command are escaped too.
#[derive(Clone, Copy)]
pub(crate) struct Escaper;

impl askama::filters::Escaper for Escaper {
    fn write_escaped_str<W: fmt::Write>(&self, mut out: W, text: &str) -> fmt::Result {
        escape::line(text).chars().try_for_each(|c| match c {
            '&' | '<' | '>' | '"' | '\'' | '#' => write!(out, "&#{};", u32::from(c)),
            _ => out.write_char(c),
        })
    }
}
