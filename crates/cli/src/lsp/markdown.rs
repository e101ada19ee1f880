//! The text of a hover.

use stack_engine::StageRounds;
use stack_hcl_parse::stack::editor::Hover;

use crate::view::results::rounds;
use crate::view::text::Detail;

const MOST_VALUES: usize = 20;
const LONGEST_VALUE: usize = 1_000;

pub(super) fn hover(hover: &Hover, rounds: Option<StageRounds>) -> String {
    let mut title = hover.title.clone();
    title.extend(
        hover
            .type_text
            .iter()
            .map(|it| format!(": {}", shortened(it))),
    );
    let mut parts = vec![fenced("hcl", &title)];
    parts.extend(hover.description.clone());
    parts.extend(hover.is_required.then(|| "Required.".to_owned()));

    let default = hover.default.iter().map(|value| ("its default", value));
    let values = hover
        .values
        .iter()
        .take(MOST_VALUES)
        .map(|(name, value)| (name.as_str(), value));
    let only_one = matches!(&hover.values[..], [(name, _)] if name == "default");
    let values = values.map(|(name, value)| (if only_one { "value" } else { name }, value));
    let mut lines = Vec::from_iter(
        values
            .chain(default)
            .map(|(name, value)| format!("{name}: {}", shortened(value))),
    );
    if let Some(more @ 1..) = hover.values.len().checked_sub(MOST_VALUES) {
        lines.push(format!("and {more} more"));
    }
    parts.extend((!lines.is_empty()).then(|| fenced("text", &lines.join("\n"))));

    if let Some(rounds) = rounds {
        let page = rounds::page(&[rounds], Detail::Brief);
        let lines = Vec::from_iter(page.lines().iter().map(|line| line.render(false)));
        parts.push(fenced("text", lines.join("\n").trim()));
    }
    parts.join("\n\n")
}

fn shortened(text: &str) -> String {
    match text.get(..text.floor_char_boundary(LONGEST_VALUE)) {
        Some(start) if start.len() < text.len() => format!("{start}…"),
        _ => text.to_owned(),
    }
}

/// The fence is longer than any in the text, so that the text stays text.
fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(3.max(longest + 1));
    format!("{fence}{language}\n{text}\n{fence}")
}
