//! What syntax errors have cost a stack, so that nothing which only follows from them is reported.

use crate::syntax::{BrokenBlock, Diagnostic, ProblemKind, Span};

/// The blocks that decide something for others which do not name them.
const SHARED: [&str; 4] = ["stack", "defaults", "backend", "environment"];

#[derive(Default)]
pub(crate) struct Damage {
    pub errors: Vec<Diagnostic>,
    pub blocks: Vec<BrokenBlock>,
}

impl Damage {
    /// Whether a block that was left out may declare `name`, or a file that was to be included.
    pub fn may_declare(&self, name: &str) -> bool {
        self.blocks.iter().any(|block| {
            let has = |wanted: &str| words(&block.span).any(|word| word == wanted);
            (block.values.is_none() && has(name)) || (has("stack") && has("include"))
        })
    }

    /// Whether `problem` may go away once the syntax is right.
    pub fn may_cause(&self, problem: &Diagnostic) -> bool {
        let start = |it: &Diagnostic| Some(it.labels().first()?.0.start_key());
        let is_same =
            |it: &Diagnostic| it.message() == problem.message() && start(it) == start(problem);
        let causes = |block: &BrokenBlock| {
            let lost = (block.values.as_deref()).unwrap_or(std::slice::from_ref(&block.span));
            let holds = |(span, _): &(Span, String)| {
                span.file().path() == block.span.file().path()
                    && (lost.iter()).any(|it| it.range().contains(&span.range().start))
            };
            let text = block.span.text().trim_start();
            let has = |keyword: &&str| text.lines().any(|line| line.starts_with(keyword));
            // What a broken `include` names is not read, whether its block is kept or not.
            let missed: &[&str] = if block.values.is_some() {
                &["stack"]
            } else {
                &SHARED
            };
            (problem.kind() != ProblemKind::Independent && missed.iter().any(has))
                || problem.labels().iter().any(holds)
        };
        self.blocks.iter().any(causes) && !self.errors.iter().any(is_same)
    }
}

fn words(span: &Span) -> impl Iterator<Item = &str> {
    let ends_word = |c: char| !(c.is_alphanumeric() || c == '_' || c == '-');
    span.text().split(ends_word).filter(|it| !it.is_empty())
}
