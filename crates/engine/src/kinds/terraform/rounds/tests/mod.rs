mod case;
mod destroy;
mod errors;
mod explanations;
mod gates;
mod next;
mod prediction;

use stack_hcl_parse::stack::{DeclaredGate, GateDeclaration};
use stack_hcl_parse::syntax::{Diagnostics, SourceFile, Span};
use stack_hcl_parse::terraform::{Engine, ModuleTree};

use super::gates::find::gates;
use super::targets::frontier;
use super::{GateReport, StageRounds, behind, explain, predict};

/// In `files`, a semicolon stands for a line end.
fn tree(files: &[(&str, &str)]) -> ModuleTree {
    let dir = tempfile::TempDir::new().unwrap();
    for (name, text) in files {
        let path = dir.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text.replace(';', "\n")).unwrap();
    }
    ModuleTree::read(dir.path(), Engine::Terraform, None, dir.path())
}

fn declaration(subject: &str, after: &[&str]) -> DeclaredGate {
    let span = Span::new(&SourceFile::new("stack.hcl", "stack.hcl", ""), 0..0);
    let after = after
        .iter()
        .map(|address| ((*address).to_owned(), span.clone()))
        .collect();
    DeclaredGate::from(GateDeclaration {
        subject: subject.to_owned(),
        span,
        after,
    })
}

fn explained(
    files: &[(&str, &str)],
    declared: &[DeclaredGate],
) -> Result<StageRounds, Diagnostics> {
    explain(
        "terraform.main".parse().unwrap(),
        &tree(files),
        Engine::Terraform,
        declared,
    )
}

fn root(text: &str) -> StageRounds {
    explained(&[("main.tf", text)], &[]).unwrap()
}

impl StageRounds {
    /// Each gate as `SUBJECT < DEPENDENCIES`, with `?` after one that is not certain.
    fn summary(&self) -> Vec<String> {
        let line = |gate: &GateReport| {
            format!(
                "{} < {}{}",
                gate.subject,
                gate.fed_by.join(" "),
                if gate.certain { "" } else { "?" }
            )
        };
        self.gates.iter().map(line).collect()
    }

    /// The targets of each round but the last, which has none.
    fn targets(&self) -> Vec<String> {
        let (last, targeted) = self.rounds.split_last().unwrap();
        assert!(last.targets.is_empty());
        targeted
            .iter()
            .map(|round| round.targets.join(" "))
            .collect()
    }
}

const NONE: [&str; 0] = [];
