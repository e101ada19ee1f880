//! How soon `stack lsp` answers someone who types in a large stack, measured through the protocol.

use anyhow::{Result, ensure};
use serde_json::json;
use xtask::editor::Editor;

use super::report::{Row, Target};
use super::scale::layered_roots;
use super::track::{Contender, Sample, Track};

const FILE: &str = "stack.hcl";
const EDITS_IN_A_RUN: usize = 5;
/// A reference in the last layer, and one in its place that is half typed.
const WHOLE: &str = "second = terraform.root949.outputs.id";
const HALF_TYPED: &str = "second = terraform.root949.outputs.";

pub(super) fn typing(track: &Track) -> Result<Vec<Row>> {
    let dir = layered_roots(track, 1_000, Contender::Stack)?;
    let row = |what, most| {
        let targets = [Target::Milliseconds(most), Target::NoToolProcess];
        Row::new(format!("`lsp`, 1,000 stages: {what}"), targets)
    };
    let mut first = Row::new("`lsp`, 1,000 stages: the first diagnostics", []);
    let mut diagnostics = row("diagnostics after an edit", 200.0);
    let mut outputs = row("completing an output", 50.0);
    let mut stages = row("completing a stage's name", 50.0);
    for _ in 0..track.runs {
        let mut editor = Editor::start(track.stack(&dir, &["lsp"]), &dir, json!({}))?;
        let text = editor.text(FILE)?;
        let sample = measure(track, &mut editor, |editor| check(editor, &text, None))?;
        first.record(Contender::Stack, sample);
        for edit in 0..EDITS_IN_A_RUN {
            let mistake = format!("has no output `id{edit}`");
            let wrong = text.replacen(WHOLE, &format!("{WHOLE}{edit}"), 1);
            let sample = measure(track, &mut editor, |editor| {
                check(editor, &wrong, Some(&mistake))
            })?;
            diagnostics.record(Contender::Stack, sample);

            // Each edit starts a check, which the completion after it must not wait for.
            let places = [
                (&mut outputs, HALF_TYPED, 1),
                (&mut stages, "second = terraform.", 1_000),
            ];
            for (row, typed, expected) in places {
                let place = format!("{typed}| }}");
                let sample = measure(track, &mut editor, |editor| {
                    editor.set(FILE, &text.replacen(WHOLE, typed, 1))?;
                    let items =
                        editor.request("textDocument/completion", editor.at(FILE, &place)?)?;
                    ensure!(
                        items.as_array().map(Vec::len) == Some(expected),
                        "{place} was offered {items}"
                    );
                    Ok(())
                })?;
                row.record(Contender::Stack, sample);
                editor.diagnostics()?;
            }
        }
        editor.shut_down()?;
    }
    Ok(vec![first, diagnostics, outputs, stages])
}

/// `work` makes an edit, and waits for an answer.
fn measure(
    track: &Track,
    editor: &mut Editor,
    work: impl FnOnce(&mut Editor) -> Result<()>,
) -> Result<Sample> {
    let mut sample = track.sample(|| work(editor).map(|()| None))?;
    sample.time = editor.latency();
    Ok(sample)
}

/// Sets the text, and waits for its diagnostics: that one `mistake`, or none.
fn check(editor: &mut Editor, text: &str, mistake: Option<&str>) -> Result<()> {
    let version = editor.set(FILE, text)?;
    let message = editor.wait_for(|it| it["params"]["version"] == version)?;
    let found = message["params"]["diagnostics"].to_string();
    ensure!(
        mistake.map_or(found == "[]", |it| found.contains(it)),
        "the diagnostics were {found}"
    );
    Ok(())
}
