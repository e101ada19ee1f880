//! `stack rounds`: the gates of each Terraform stage, and the rounds that follow from them.

use stack_engine::{GateReport, StageRounds};

use crate::view::plan::stage;
use crate::view::text::{Detail, Line, Page, Tone, words};

pub(crate) fn page(stages: &[StageRounds], detail: Detail) -> Page {
    if stages.is_empty() {
        let text = "The stack has no Terraform stage whose module is a local folder.";
        return Line::of(Tone::Plain, text).into();
    }
    let mut page = Page::new();
    for stage in stages {
        let verdict = if stage::has_targeted_rounds(&stage.rounds) {
            Line::of(Tone::Pending, words::counted(stage.rounds.len(), "round"))
        } else {
            Line::of(Tone::Good, "1 round, with no -target")
        };
        page.gap();
        let name = Line::of(Tone::Strong, stage.address.to_string());
        page.push(name.plain("  ").append(verdict));
        page.section(body(stage, detail).indented(2));
    }
    page
}

fn body(stage: &StageRounds, detail: Detail) -> Page {
    let mut page = Page::new();
    let (counted, possible): (Vec<_>, Vec<_>) = stage.gates.iter().partition(|gate| gate.in_rounds);
    counted
        .iter()
        .for_each(|one| page.section(gate(one, detail)));
    if stage::has_targeted_rounds(&stage.rounds) {
        // Every round here is a prediction, so none needs to be marked as one.
        let mut rounds = stage.rounds.clone();
        rounds.iter_mut().for_each(|round| round.predicted = false);
        page.section(stage::rounds(&rounds, detail));
        page.gap();
        page.push(Line::of(Tone::Strong, "The same by hand"));
        page.extend(stage.commands.iter().map(|it| Line::indented(2).plain(it)));
    }
    if detail == Detail::Full {
        possible
            .iter()
            .for_each(|one| page.section(gate(one, detail)));
    } else if !possible.is_empty() {
        page.gap();
        let heading = Line::of(Tone::Strong, "Possible, and not counted in the rounds");
        page.push(heading.faint(" (-v says more)"));
        let sign = || Line::indented(2).faint("? ").wrap_here();
        page.extend(possible.iter().map(|one| sign().plain(&one.message)));
    }
    page.section(stage::notes(&stage.notes));
    page
}

fn gate(gate: &GateReport, detail: Detail) -> Page {
    let certainty = match (gate.certain, gate.in_rounds) {
        (true, _) => "",
        (false, true) => "  (likely)",
        (false, false) => "  (possible)",
    };
    let lead = Line::of(Tone::Strong, "Gate").plain("  ").wrap_here();
    let mut page = Page::from(lead.plain(&gate.message).faint(certainty));
    let reference = |step: &stack_engine::ChainStep| {
        let at = format!("{}:{}", step.location.file, step.location.line);
        vec![
            Line::of(Tone::Faint, "→ ").plain(&step.address),
            Line::of(Tone::Faint, at),
        ]
    };
    page.table(6, gate.chain.iter().map(reference));
    let mut list = |label: &str, addresses: &[String]| {
        let names = words::listed(addresses, detail.limit(6));
        page.paragraph(Line::indented(6).faint(label), Tone::Plain, &names);
    };
    let chain_end = gate.chain.last().map(|step| &step.address);
    if !gate.fed_by.iter().eq(chain_end) {
        list("waits for ", &gate.fed_by);
    }
    list("blocks ", &gate.blocks);
    page
}
