//! Which of a module's files and data sources the pending stages change, or may.
//!
//! A file that one is expected to write is unknown, so that a replacement which follows from it is
//! shown. No more is made unknown, as that would show, and approve, replacements that never come.

use std::collections::BTreeSet;
use std::path::PathBuf;

use stack_hcl_parse::stack::StageKind;
use stack_hcl_parse::terraform::{ArgumentReads, Mode, Node, Rewrite};

use super::effects::is_written;
use super::written::Files;
use crate::kinds::terraform::instance::module::Module;
use crate::kinds::terraform::instance::pending_reads::PendingReads;
use crate::kinds::terraform::instance::request::Request;
use crate::kinds::terraform::instance::var_files::automatic_var_files;
use crate::kinds::terraform::rounds::facts::{PendingRead, Source};
use crate::plan::{Effects, PendingStage};
use crate::sources::real;

const LONGEST_PATH: usize = 1024;

pub(super) fn add(
    request: &Request,
    module: &Module,
    arguments: &[ArgumentReads],
    reads: &mut PendingReads,
    rewrite: &mut Rewrite,
) {
    let tree = &module.tree;
    let mut foresee = |argument: &ArgumentReads, stages: &BTreeSet<String>| {
        // The folder is rewritten for every call of its module.
        let is_same = |it: &&ArgumentReads| {
            it.span.range() == argument.span.range()
                && it.span.file().path() == argument.span.file().path()
        };
        let calls = arguments.iter().filter(is_same);
        reads.foreseen.extend(calls.map(|it| PendingRead {
            node: it.node,
            source: Source::File,
            unknown_in: [it.node].into(),
            waits_for: stages.iter().cloned().collect(),
        }));
    };
    let mut doubts = Vec::new();
    for argument in arguments {
        let (node, opened) = (tree.node(argument.node), opened(argument));
        let writers = stages(request, |effects| {
            let is_needed = argument.has_failed || effects.runs_a_command;
            (opened.iter()).any(|it| it.are_written_by(effects) || (is_needed && it.are_missing()))
        });
        if !writers.is_empty() {
            rewrite.unknown_files(tree, argument.node, &argument.span);
            foresee(argument, &writers);
        } else if !argument.files.is_empty() {
            let has_any_path = opened.len() < argument.files.len();
            let may_write =
                |it: &Effects| it.runs_a_command || (has_any_path && !it.files.is_empty());
            doubts.push((argument.node, stages(request, may_write)));
        }

        let named = named(module, node, argument);
        let is_data = node.mode() == Some(Mode::Data);
        let writers = stages(request, |it| {
            named.iter().any(|files| files.are_written_by(it))
        });
        if is_data && !writers.is_empty() {
            rewrite.unknown(&argument.span);
            foresee(argument, &writers);
        } else {
            doubts.push((argument.node, writers));
        }
    }
    for (id, node) in tree.nodes() {
        let type_name = node.resource_type().filter(|it| looks_outside(it));
        if let (Some(Mode::Data), Some(type_name)) = (node.mode(), type_name) {
            let pending = request.situation.pending.iter();
            let stages = pending.filter(|stage| may_change(stage, type_name));
            doubts.push((id, stages.map(|it| it.address.to_string()).collect()));
        }
    }
    for (node, stages) in doubts {
        let is_unknown = |it: &PendingRead| it.node == node && it.source == Source::File;
        let is_read_later =
            tree.node(node).mode() == Some(Mode::Data) && reads.foreseen.iter().any(is_unknown);
        if !stages.is_empty() && !is_read_later {
            reads.in_doubt.entry(node).or_default().extend(stages);
        }
    }
}

/// A var file that a pending stage is expected to write. No variable is known until then.
pub(crate) fn awaited_var_file(request: &Request, module: &Module) -> Option<PathBuf> {
    let pending = &request.situation.pending;
    if pending.is_empty() {
        return None;
    }
    let given = request.config.var_files.known().into_iter().flatten();
    let mut files = given.cloned().chain(automatic_var_files(&module.tree));
    files.find(|file| {
        let file = Files::at(real(file));
        file.are_missing() || pending.iter().any(|it| file.are_written_by(&it.effects))
    })
}

fn stages(request: &Request, test: impl Fn(&Effects) -> bool) -> BTreeSet<String> {
    let pending = request.situation.pending.iter();
    let found = pending.filter(|stage| test(&stage.effects));
    found.map(|stage| stage.address.to_string()).collect()
}

/// What the argument's file functions open, as far as the paths are known.
fn opened(argument: &ArgumentReads) -> Vec<Files> {
    argument
        .files
        .iter()
        .filter_map(|it| Files::matching(it))
        .collect()
}

/// The paths that a provider may take the argument for.
fn named(module: &Module, node: &Node, argument: &ArgumentReads) -> Vec<Files> {
    let is_for_a_provider = node.mode().is_some() || node.provider_type().is_some();
    let writer = node.resource_type().filter(|_| node.is_applied());
    if !is_for_a_provider || is_written(writer, &argument.name) {
        return Vec::new();
    }
    let could_be = |text: &&String| {
        text.len() < LONGEST_PATH && text.contains(['/', '.']) && !text.contains('\n')
    };
    let paths = argument.texts.iter().filter(could_be);
    let paths = paths.map(|text| real(&module.dir.join(text)));
    // `/` and `.` are in many an argument that is no path.
    paths
        .filter(|path| !module.dir.starts_with(path))
        .map(Files::at)
        .collect()
}

/// A policy document is only its arguments, and what a state will hold is known.
fn looks_outside(data_type: &str) -> bool {
    !data_type.ends_with("_policy_document") && data_type != "terraform_remote_state"
}

/// Whether the stage changes the sort of thing that the data source reads, as an `aws_subnet` is to
/// `aws_subnets`, or a release to any object of a cluster.
fn may_change(stage: &PendingStage, data_type: &str) -> bool {
    fn stem(name: &str) -> &str {
        name.trim_end_matches("_v1").trim_end_matches('s')
    }
    let (types, kind) = (&stage.effects.resource_types, stage.address.kind);
    let is_of_its_server = match data_type.split('_').next() {
        Some("kubernetes") => kind == StageKind::Helm || types.contains("helm_release"),
        Some("nomad") => kind == StageKind::Nomad || types.contains("nomad_job"),
        _ => false,
    };
    stage.effects.runs_a_command
        || is_of_its_server
        || types.iter().any(|it| stem(it) == stem(data_type))
}

#[test]
fn a_data_source_is_in_doubt_only_after_a_change_of_its_sort() {
    for (stage, changed, data_type, is_in_doubt) in [
        ("terraform.a", "aws_subnet", "aws_subnets", true),
        ("terraform.a", "aws_subnet", "aws_caller_identity", false),
        (
            "terraform.a",
            "kubernetes_secret",
            "kubernetes_secret_v1",
            true,
        ),
        ("terraform.a", "helm_release", "kubernetes_service", true),
        ("helm.a", "", "kubernetes_service", true),
        ("helm.a", "", "aws_region", false),
    ] {
        let effects = Effects {
            resource_types: [changed.to_owned()].into(),
            ..Effects::default()
        };
        let stage = PendingStage {
            address: stage.parse().unwrap(),
            effects: effects.into(),
        };
        assert_eq!(may_change(&stage, data_type), is_in_doubt, "{data_type}");
    }
}
