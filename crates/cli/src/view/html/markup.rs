//! Text, lines and pages as HTML. All of other people's text comes through here.

use std::fmt::Write;

use stack_engine::Secrets;

use crate::view::inert;
use crate::view::page::{Line, Page, Tone};

const DEEPEST_INDENT: usize = 48;

/// Masks once more, as a run may have learnt of a secret after it showed the text.
pub(super) struct Markup<'a>(pub &'a Secrets);

impl Markup<'_> {
    /// Safe between tags and in a quoted attribute, and in a CI log.
    pub fn text(&self, text: &str) -> String {
        let mut safe = String::with_capacity(text.len());
        for c in inert::line(&self.0.mask_in_plan(text)).chars() {
            if matches!(c, '&' | '<' | '>' | '"' | '\'' | '#') {
                let _ = write!(safe, "&#{};", u32::from(c));
            } else {
                safe.push(c);
            }
        }
        safe
    }

    pub fn line(&self, line: &Line) -> String {
        let part = |(tone, text): &(Tone, String)| match tone {
            Tone::Plain => self.text(text),
            _ => format!(
                "<span class=\"{}\">{}</span>",
                class(*tone),
                self.text(text)
            ),
        };
        line.parts().iter().map(part).collect()
    }

    pub fn page(&self, page: &Page) -> String {
        let row = |line: &Line| match line.hang().filter(|hang| *hang > 0) {
            Some(hang) => {
                let indent = hang.min(DEEPEST_INDENT);
                format!("<div class=\"i{indent}\">{}</div>", self.line(line))
            }
            None => format!("<div>{}</div>", self.line(line)),
        };
        let rows: String = page.lines().iter().map(row).collect();
        format!("<div class=\"text\">{rows}</div>")
    }
}

pub(super) fn class(tone: Tone) -> &'static str {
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

/// Where wrapped lines go on. The page's policy allows no `style` attribute.
pub(super) fn indent_rules() -> String {
    let rule = |n| format!(".i{n}{{padding-left:{n}ch;text-indent:-{n}ch}}");
    (1..=DEEPEST_INDENT).map(rule).collect()
}
