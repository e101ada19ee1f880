//! Writes a plan as a pull-request comment, and a run as a CI job's summary. Untrusted text goes
//! only inside code spans and fenced blocks.

use stack_engine::event::{Outcome, StepReport, Summary};
use stack_engine::plan::{Goal, Plan, StageAction, StagePlan};
use stack_hcl_parse::syntax::Diagnostic;

use super::outputs;
use super::plan::{self, attention, stage};
use super::problems::ProblemView;
use super::results::graph::{self, Vertex};
use super::run::history::History;
use super::run::summary;
use super::screen::runner::Runner;
use super::text::{Appearance, Detail, Line, Page, escape, words};

/// GitHub takes 65,536 characters; the rest is left for what a pipeline adds.
const COMMENT_BYTES: usize = 64_000;
const TABLE_ROWS: usize = 60;
const LINE_BYTES: usize = 1000;
const GRAPH_NODES: usize = 40;
/// Mermaid refuses to draw more than 500.
const GRAPH_EDGES: usize = 200;
const CUT_NOTE: &str = "_Cut to fit in a comment. `stack plan` shows all of it._\n";

pub(crate) fn comment(
    plan: &Plan,
    failures: &[StepReport],
    problems: &ProblemView,
    detail: Detail,
) -> String {
    let unplanned = &plan::policies::unplanned(plan, failures);
    let mut listed = Vec::from_iter(&plan.stages);
    listed.retain(|stage| stage.action != StageAction::None);
    listed.sort_by_key(|stage| !stage.is_destructive());
    let mut comment = Comment::new(COMMENT_BYTES);
    let lead = plan::lead(plan.goal);
    comment.heading(lead, &plan::subject(plan), &plan::totals(plan, unplanned));
    let planned = listed.iter().map(|stage| {
        let (.., action) = stage::action(stage.action);
        let counts = words::signed_counts(stage::counts(stage));
        let name = stage.address.to_string();
        row(&name, action, &counts, &plan::remarks(stage))
    });
    let failed = unplanned.iter().map(|step| step_row(step, plan.goal));
    comment.table("Action", failed.chain(planned).collect());

    let destructive_changes = attention::destructive_changes(plan, detail);
    if !destructive_changes.is_empty() {
        comment.block("> [!WARNING]\n> This plan deletes or replaces:");
        comment.fenced("", "diff", &destructive_changes, "", COMMENT_BYTES / 4);
    }
    let warnings = attention::warnings(plan, detail);
    if !warnings.is_empty() {
        comment.block("> [!IMPORTANT]\n> This plan has warnings:");
        comment.text(&warnings, COMMENT_BYTES / 4);
    }
    comment.text(&problems.failed_steps(failures), COMMENT_BYTES / 4);
    comment.text(&stage::notes(&plan.notes), COMMENT_BYTES / 16);
    if let Some(chart) = chart(plan).filter(|_| !listed.is_empty()) {
        comment.block(&format!("```mermaid\n{chart}```"));
    }

    let diff = |stage: &&StagePlan| {
        let (.., action) = stage::action(stage.action);
        let counts = words::signed_counts(stage::counts(stage));
        let title = title(&stage.address.to_string(), action, &counts);
        (title, stage::details(stage, detail))
    };
    comment.diffs(&listed.iter().map(diff).collect::<Vec<_>>());
    comment.finish()
}

/// Describes how an apply or a destroy ended.
pub(crate) fn outcome(
    ended: &Summary,
    history: &History,
    notices: &[Diagnostic],
    problems: &ProblemView,
    detail: Detail,
) -> String {
    let mut listed: Vec<&StepReport> = (ended.steps.iter())
        .filter(|step| !matches!(step.outcome, Outcome::Unchanged))
        .collect();
    listed.sort_by_key(|step| !matches!(step.outcome, Outcome::Failed(_)));
    let mut comment = Comment::new(COMMENT_BYTES);
    let lead = format!("{} of", summary::run_name(ended.goal));
    if history.subject.is_empty() {
        comment.block(&format!("**{}**", summary::verdict(ended).render(false)));
    } else {
        comment.heading(&lead, &history.subject, &summary::verdict(ended));
    }
    let rows = listed.iter().map(|step| step_row(step, ended.goal));
    comment.table("Outcome", rows.collect());
    comment.text(&problems.failed_steps(&ended.steps), COMMENT_BYTES / 4);
    comment.text(&problems.diagnostics(notices), COMMENT_BYTES / 8);
    comment.text(&outputs::listing(&ended.outputs), COMMENT_BYTES / 16);

    let diff = |step: &&StepReport| {
        let (.., word) = summary::step_outcome(step, ended.goal);
        let counts = words::signed_counts(summary::counts(step));
        let page = history.changes(step, detail);
        (!page.is_empty()).then(|| (title(&step.step, word, &counts), page))
    };
    comment.diffs(&listed.iter().filter_map(diff).collect::<Vec<_>>());
    match &history.previewed {
        Some(refused) if ended.steps.is_empty() => {
            comment.finish() + "\n" + &self::comment(refused, &[], problems, detail)
        }
        _ => comment.finish(),
    }
}

/// Describes a run that ended with no plan and no summary.
pub(crate) fn stopped(verdict: &Line, errors: &Page) -> String {
    let mut comment = Comment::new(COMMENT_BYTES);
    comment.block(&format!("**{}**", verdict.render(false)));
    comment.text(errors, COMMENT_BYTES);
    comment.finish()
}

fn title(name: &str, word: &str, counts: &Line) -> String {
    let title = format!("{} {word} {}", code(name), counts.render(false));
    title.trim_end().to_owned()
}

fn row(name: &str, word: &str, counts: &Line, remark: &str) -> String {
    let (name, counts) = (code(name), counts.render(false));
    format!("| {name} | {word} | {counts} | {remark} |")
}

fn step_row(step: &StepReport, goal: Goal) -> String {
    let (sign, _, word) = summary::step_outcome(step, goal);
    let remark = match &step.outcome {
        Outcome::Skipped { cause } => format!("because of {}", code(cause)),
        _ => summary::time_and_remark(step),
    };
    let counts = words::signed_counts(summary::counts(step));
    row(&step.step, &format!("{sign} {word}"), &counts, &remark)
}

/// Draws all stages if they fit, or else only those with changes. Returns `None` if even those do
/// not fit.
fn chart(plan: &Plan) -> Option<String> {
    let draw = |is_drawn: fn(&&StagePlan) -> bool| {
        let stages: Vec<&StagePlan> = plan.stages.iter().filter(is_drawn).collect();
        let fits = (2..=GRAPH_NODES).contains(&stages.len());
        let vertices = fits.then(|| stages.iter().map(|stage| vertex(stage, &stages)))?;
        let vertices: Vec<Vertex> = vertices.collect();
        let edges: usize = vertices.iter().map(|one| one.depends_on.len()).sum();
        let chart = graph::flowchart(&vertices).render(Appearance::default());
        (edges <= GRAPH_EDGES && chart.len() <= COMMENT_BYTES / 8).then_some(chart)
    };
    draw(|_| true).or_else(|| draw(|stage| stage.action != StageAction::None))
}

/// A stage depends on a block, and so on each of its instances.
fn vertex(stage: &StagePlan, drawn: &[&StagePlan]) -> Vertex {
    let (.., action) = stage::action(stage.action);
    let is_before = |other: &&&StagePlan| {
        let block = other.address.block();
        block != stage.address.block() && stage.depends_on.iter().any(|one| one.block() == block)
    };
    Vertex {
        address: stage.address.to_string(),
        label: format!("{} ({action})", stage.address),
        rounded: !stage.action.is_pending(),
        depends_on: (drawn.iter().filter(is_before))
            .map(|other| other.address.to_string())
            .collect(),
    }
}

/// Inline code that is safe in a heading, a table cell and HTML alike.
fn code(text: &str) -> String {
    let escape = |c: char| {
        if c.is_alphanumeric() || " .-".contains(c) {
            c.to_string()
        } else {
            format!("&#{};", u32::from(c))
        }
    };
    let escaped: String = escape::line(text).chars().map(escape).collect();
    format!("<code>{escaped}</code>")
}

/// Markdown with a size limit. A block that does not fit is shortened or left out, so no fence or
/// tag is left open.
struct Comment {
    text: String,
    limit: usize,
    cut: bool,
}

impl Comment {
    fn new(limit: usize) -> Self {
        Self {
            text: String::new(),
            limit,
            cut: false,
        }
    }

    fn room(&self) -> usize {
        self.limit
            .saturating_sub(self.text.len() + CUT_NOTE.len() + 2)
    }

    fn block(&mut self, block: &str) {
        if block.len() > self.room() {
            self.cut = true;
        } else {
            self.text += block;
            self.text += "\n\n";
        }
    }

    fn heading(&mut self, lead: &str, subject: &Line, verdict: &Line) {
        self.block(&format!("### {lead} {}", code(&subject.render(false))));
        self.block(&format!("**{}**", verdict.render(false)));
    }

    fn table(&mut self, second_column: &str, rows: Vec<String>) {
        if rows.is_empty() {
            return;
        }
        let mut table = format!("| Stage | {second_column} | Changes | |\n|---|---|---|---|");
        for (index, row) in rows.iter().enumerate() {
            if index == TABLE_ROWS || table.len() + row.len() > COMMENT_BYTES / 5 {
                table += &format!("\n| and {} more | | | |", rows.len() - index);
                break;
            }
            table += &format!("\n{row}");
        }
        self.block(&table);
    }

    fn text(&mut self, page: &Page, share: usize) {
        self.fenced("", "text", page, "", share);
    }

    /// Adds each page as a collapsed section under its title. Room is reserved for the later pages,
    /// so that one large page cannot push them out.
    fn diffs(&mut self, diffs: &[(String, Page)]) {
        let size =
            |(title, page): &(String, Page)| title.len() + page.render(Appearance::default()).len();
        let sizes: Vec<usize> = diffs.iter().map(size).collect();
        for (index, (title, page)) in diffs.iter().enumerate() {
            let fair = self.room() / (diffs.len() - index);
            let later = sizes.iter().skip(index + 1);
            let reserved: usize = later.map(|size| (size + 200).min(fair)).sum();
            let share = self.room().saturating_sub(reserved).max(2 * LINE_BYTES);
            let open = format!("<details><summary>{title}</summary>\n\n");
            self.fenced(&open, "diff", page, "\n\n</details>", share);
        }
    }

    /// Adds as many whole lines of `page` as fit in `share` bytes, in a fence that the lines cannot
    /// close.
    fn fenced(&mut self, open: &str, language: &str, page: &Page, close: &str, share: usize) {
        let mut text = String::new();
        // Runner commands are escaped here, before printing, so that the added bytes count towards
        // the limit.
        let whole = page.render(Appearance::default());
        let whole = Runner::from_environment()
            .into_iter()
            .fold(whole, |text, runner| runner.escape_commands(text));
        for line in whole.lines() {
            let (head, rest) = line.split_at(line.floor_char_boundary(LINE_BYTES));
            text += head;
            text += if rest.is_empty() {
                "\n"
            } else {
                "… (cut to fit)\n"
            };
            self.cut |= !rest.is_empty();
        }
        if text.is_empty() && open.is_empty() {
            return;
        }
        let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(longest_run.max(2) + 1);
        let frame = open.len() + language.len() + close.len() + 2 * fence.len() + 32;
        let mut room = share.min(self.room()).saturating_sub(frame);
        let (mut kept, mut lines) = (String::new(), text.lines().peekable());
        while let Some(line) = lines.next_if(|line| line.len() < room) {
            room -= line.len() + 1;
            kept += &if language == "diff" {
                sign_first(line)
            } else {
                line.to_owned()
            };
            kept.push('\n');
        }
        if let left @ 1.. = lines.count() {
            kept += &format!("… {}\n", words::counted(left, "more line"));
            self.cut = true;
        }
        self.block(&format!("{open}{fence}{language}\n{kept}{fence}{close}"));
    }

    fn finish(self) -> String {
        if self.cut {
            self.text + CUT_NOTE
        } else {
            format!("{}\n", self.text.trim_end())
        }
    }
}

/// Moves a line's sign to the first column, which is where GitHub looks to colour a diff.
fn sign_first(line: &str) -> String {
    let text = line.trim_start_matches(' ');
    let indent = " ".repeat(line.len() - text.len());
    match text.split_once(' ') {
        Some((sign @ ("+" | "-"), rest)) => format!("{sign}{indent} {rest}"),
        Some(("~" | "±", rest)) => format!("!{indent} {rest}"),
        _ => line.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page(lines: impl IntoIterator<Item = String>) -> Page {
        let mut page = Page::new();
        lines
            .into_iter()
            .for_each(|line| page.push(Line::new().plain(line)));
        page
    }

    #[test]
    fn text_cannot_close_its_fence_or_its_cell() {
        let mut comment = Comment::new(1000);
        comment.fenced(
            "",
            "diff",
            &page(["````".to_owned(), "  + </details>".to_owned()]),
            "",
            1000,
        );
        assert_eq!(comment.finish(), "`````diff\n````\n+   </details>\n`````\n");
        assert_eq!(
            code("a|<b>@c\n"),
            "<code>a&#124;&#60;b&#62;&#64;c&#92;n</code>"
        );
    }

    #[test]
    fn a_long_comment_is_cut_between_lines_and_closed() {
        for limit in 200..500 {
            let mut comment = Comment::new(limit);
            for _ in 0..3 {
                let lines = page((0..20).map(|n| format!("+ é{n}")));
                comment.fenced("<details>\n\n", "diff", &lines, "\n\n</details>", limit);
            }
            let text = comment.finish();
            assert!(text.len() <= limit && text.ends_with(CUT_NOTE), "{text}");
            assert_eq!(
                text.matches("<details>").count(),
                text.matches("```\n\n</details>").count()
            );
        }
    }
}
