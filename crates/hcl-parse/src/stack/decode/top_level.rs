//! The blocks that a stack file can hold.

use hcl::edit::structure::Block;

use crate::stack::address::{DataKind, StageKind, is_name};
use crate::stack::kinds;
use crate::stack::model::body::Body;
use crate::stack::schema::block::Schema;
use crate::stack::schema::stage::{defaults, moved, removed};
use crate::stack::schema::values::{environment, locals, output, settings, variable};
use crate::stack::schema::{backend, cluster, data, habits, policy, provider, tunnel};
use crate::syntax::{Diagnostic, Span, did_you_mean};

/// In the order in which messages and the manual list them.
pub fn schemas() -> Vec<&'static Schema> {
    let mut all = vec![
        &settings::SCHEMA,
        &variable::SCHEMA,
        &locals::SCHEMA,
        &output::SCHEMA,
        &environment::SCHEMA,
        &backend::SCHEMA,
        &provider::SCHEMA,
        &cluster::SCHEMA,
    ];
    all.extend(StageKind::ALL.map(|kind| kinds::of(kind).schema));
    all.extend([&defaults::SCHEMA, &tunnel::SCHEMA]);
    all.extend(DataKind::ALL.map(data::of));
    all.extend([&policy::SCHEMA, &moved::SCHEMA, &removed::SCHEMA]);
    all
}

pub fn keywords() -> Vec<&'static str> {
    let mut keywords: Vec<_> = schemas().iter().map(|schema| schema.keyword).collect();
    keywords.dedup();
    keywords
}

pub(super) fn unknown_block(block: &Block, span: &Span) -> Diagnostic {
    let keyword = block.ident.as_str();
    let problem = Diagnostic::error(format!("unknown block `{keyword}`")).at(span, "");
    let advice = |name: &str| habits::advice("", name, block.labels.last().map(|it| it.as_str()));
    let of_its_type = block.labels.first();
    let of_its_type = of_its_type.and_then(|it| advice(&format!("{keyword} {}", it.as_str())));
    match of_its_type.or_else(|| advice(keyword)) {
        Some(advice) => problem.with_help(advice),
        None => problem
            .with_help(format!("the blocks are {}", keywords().join(", ")))
            .suggest(keyword, keywords()),
    }
}

pub(super) fn outside_any_block(name: &str, span: &Span) -> Diagnostic {
    let usual = "put a setting in `stack { … }` and a named value in `locals { … }`";
    Diagnostic::error(format!("`{name}` is outside any block"))
        .at(span, "")
        .with_help(habits::advice("", name, None).unwrap_or_else(|| usual.to_owned()))
}

/// Refuses a `terraform` block that holds Terraform's own settings: it has no label and no `source`.
pub(super) fn check_is_no_settings_block(block: &Block, span: &Span) -> Result<(), Diagnostic> {
    let is_settings = block.has_ident(StageKind::Terraform.as_str())
        && block.labels.is_empty()
        && !block.body.is_empty()
        && !block.body.has_attribute("source");
    if !is_settings {
        return Ok(());
    }
    let problem = Diagnostic::error("Terraform's own settings do not belong in a stack file");
    Err(problem.at(span, "").with_help(habits::MODULE_SETTINGS))
}

/// A type that is close to a known one is a typo. Any other may be new, so it gets only a warning.
pub(super) fn check_backend_type(backend: &Body) -> Option<Diagnostic> {
    const KNOWN: [&str; 13] = [
        "s3",
        "gcs",
        "azurerm",
        "consul",
        "cos",
        "http",
        "inmem",
        "kubernetes",
        "local",
        "oci",
        "oss",
        "pg",
        "remote",
    ];
    let name = backend.name();
    if KNOWN.contains(&name) {
        return None;
    }
    let message = format!("unknown backend type {name:?}");
    let is_typo = !is_name(name) || did_you_mean(name, KNOWN).is_some();
    let problem = if is_typo {
        Diagnostic::error(message)
    } else {
        Diagnostic::warning(message)
    };
    let help = format!("the usual ones are {}", KNOWN.join(", "));
    let problem = problem.at(&backend.header, "").with_help(help);
    Some(problem.suggest(name, KNOWN))
}
