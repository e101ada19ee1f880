//! `stack rounds`: the gates of each Terraform stage, and the rounds that follow from them.

use std::collections::BTreeSet;

use stack_engine::plan::{GateKind, Round};
use stack_engine::{CauseReport, ChainStep, GateReport, StageRounds};

use crate::view::plan::stage;
use crate::view::text::{Detail, Line, Page, Tone, words};

pub(crate) fn page(stages: &[StageRounds], detail: Detail) -> Page {
    if stages.is_empty() {
        let text = "The stack has no Terraform stage whose module is a local folder.";
        return Line::of(Tone::Plain, text).into();
    }
    let mut page = Page::new();
    for stage in stages {
        page.gap();
        let name = Line::of(Tone::Strong, stage.address.to_string());
        page.push(name.plain("  ").append(verdict(stage)));
        page.section(body(stage, detail).indented(2));
    }
    page
}

fn verdict(stage: &StageRounds) -> Line {
    let rounds = words::counted(stage.rounds.len(), "round");
    if !stage.opaque_modules.is_empty() {
        let modules = words::counted(stage.opaque_modules.len(), "module");
        Line::of(
            Tone::Warning,
            format!("{rounds} so far, with {modules} unknown"),
        )
    } else if stage::has_targeted_rounds(&stage.rounds) {
        Line::of(Tone::Pending, rounds)
    } else {
        Line::of(Tone::Good, "1 round, with no -target")
    }
}

fn body(stage: &StageRounds, detail: Detail) -> Page {
    let mut page = Page::new();
    let (counted, possible): (Vec<_>, Vec<_>) =
        (stage.causes.iter()).partition(|cause| gates_of(stage, cause).any(|it| it.in_rounds));
    for one in counted {
        page.section(cause(stage, one, detail));
    }
    if stage::has_targeted_rounds(&stage.rounds) {
        page.section(apply(stage, detail));
    }
    page.section(destroy(stage, detail));
    if detail == Detail::Full {
        for one in possible {
            page.section(cause(stage, one, detail));
        }
    } else if !possible.is_empty() {
        page.gap();
        let heading = Line::of(Tone::Strong, "Possible, and not counted in the rounds");
        page.push(heading.faint(" (-v says more)"));
        let sign = || Line::indented(2).faint("? ").wrap_here();
        let reasons = possible.iter().flat_map(|cause| &cause.reasons);
        page.extend(reasons.map(|it| sign().plain(&it.reason.message)));
    }
    page.section(stage::notes(&stage.notes));
    page
}

fn gates_of<'a>(
    stage: &'a StageRounds,
    cause: &'a CauseReport,
) -> impl Iterator<Item = &'a GateReport> {
    cause.gates.iter().filter_map(|it| stage.gates.get(*it))
}

fn apply(stage: &StageRounds, detail: Detail) -> Page {
    let mut rounds = unmarked(&stage.rounds);
    if detail != Detail::Full {
        for (index, round) in rounds.iter_mut().enumerate() {
            let causes = stage.causes.iter().filter(|it| it.round == Some(index));
            let reasons = causes.flat_map(|cause| &cause.reasons);
            round.reasons = reasons.map(|it| it.reason.clone()).collect();
        }
    }
    let mut page = stage::rounds(&rounds, detail);
    if !stage.unplaced.is_empty() {
        let modules = words::listed(&stage.unplaced, detail.limit(6));
        let text = format!("the round of {modules}, which the commands hold back to be safe");
        page.paragraph(
            Line::of(Tone::Warning, "Unknown").plain("  "),
            Tone::Plain,
            &text,
        );
    }
    page.section(by_hand(&stage.commands));
    page
}

/// It is empty if no gate bears on a destroy.
fn destroy(stage: &StageRounds, detail: Detail) -> Page {
    if stage.destroy_rounds.is_empty() {
        let text = "The order of a destroy is unknown until those modules can be read.";
        return Line::new().wrap_here().plain(text).into();
    }
    if !stage::has_targeted_rounds(&stage.destroy_rounds) {
        let kinds = [GateKind::Provider, GateKind::Declared, GateKind::Crd];
        let bears = |gate: &GateReport| {
            !gate.fed_by.is_empty() && gate.in_rounds && kinds.contains(&gate.kind)
        };
        let line = Line::of(Tone::Strong, "A destroy").plain(" takes 1 round, with no -target");
        return Page::from_iter(stage.gates.iter().any(bears).then_some(line));
    }
    let mut rounds = unmarked(&stage.destroy_rounds);
    if detail != Detail::Full {
        // They are the gates above.
        rounds.iter_mut().for_each(|round| round.reasons.clear());
    }
    let heading = Line::new().wrap_here().add(Tone::Strong, "A destroy");
    let mut page = Page::from(
        heading.plain(" takes the users of a gate first, while all that they need is there"),
    );
    page.append(stage::rounds(&rounds, detail));
    page.section(by_hand(&stage.destroy_commands));
    page
}

/// Every round here is a prediction, so none needs to be marked as one.
fn unmarked(rounds: &[Round]) -> Vec<Round> {
    let mut rounds = rounds.to_vec();
    rounds.iter_mut().for_each(|round| round.predicted = false);
    rounds
}

fn by_hand(commands: &[String]) -> Page {
    let mut page = Page::from(Line::of(Tone::Strong, "The same by hand"));
    page.extend(commands.iter().map(|it| Line::indented(2).plain(it)));
    page
}

/// The gates of one cause as one, or with `-v` each by itself.
fn cause(stage: &StageRounds, cause: &CauseReport, detail: Detail) -> Page {
    let gates = Vec::from_iter(gates_of(stage, cause));
    if detail != Detail::Full {
        let sentences = (cause.reasons.iter()).map(|it| (&*it.reason.message, it.certain));
        return told_once(&gates, sentences, detail);
    }
    let mut page = Page::new();
    for gate in gates {
        page.section(told_once(&[gate], [(&*gate.message, gate.certain)], detail));
    }
    page
}

/// Each sentence comes with whether it is certain. The chain is that of the first gate.
fn told_once<'a>(
    gates: &[&GateReport],
    sentences: impl IntoIterator<Item = (&'a str, bool)>,
    detail: Detail,
) -> Page {
    let mut page = Page::new();
    let Some(first) = gates.first() else {
        return page;
    };
    let doubt = if first.in_rounds {
        "  (likely)"
    } else {
        "  (possible)"
    };
    for (sentence, certain) in sentences {
        let lead = Line::of(Tone::Strong, words::when(page.is_empty(), "Gate")).pad_to(6);
        page.push(
            lead.wrap_here()
                .plain(sentence)
                .faint(words::when(!certain, doubt)),
        );
    }
    page.table(6, first.chain.iter().map(reference));
    let all = |of: fn(&GateReport) -> &Vec<String>| {
        Vec::from_iter(BTreeSet::from_iter(gates.iter().flat_map(|it| of(it))))
    };
    let mut list = |label: &str, addresses: Vec<&String>| {
        let names = words::listed(&addresses, detail.limit(6));
        page.paragraph(Line::indented(6).faint(label), Tone::Plain, &names);
    };
    let fed_by = all(|gate| &gate.fed_by);
    if !(fed_by.iter().copied()).eq(first.chain.last().map(|step| &step.address)) {
        list("waits for ", fed_by);
    }
    list("blocks ", all(|gate| &gate.blocks));
    if detail == Detail::Full {
        list("of which `alongside` names ", all(|gate| &gate.alongside));
    }
    page
}

fn reference(step: &ChainStep) -> Vec<Line> {
    let at = format!("{}:{}", step.location.file, step.location.line);
    vec![
        Line::of(Tone::Faint, "→ ").plain(&step.address),
        Line::of(Tone::Faint, at).faint(words::when(step.depends_on, " (depends_on)")),
    ]
}
