//! The blocks that a stack file can hold.

use crate::stack::address::{DataKind, StageKind, is_name};
use crate::stack::kinds;
use crate::stack::model::body::Body;
use crate::stack::schema::block::Schema;
use crate::stack::schema::stage::{defaults, moved, removed};
use crate::stack::schema::values::{environment, locals, output, settings, variable};
use crate::stack::schema::{backend, cluster, data, policy, provider, tunnel};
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

pub(super) fn unknown_block(keyword: &str, span: &Span) -> Diagnostic {
    let help = match keyword {
        "generate" => "this belongs in a `terraform` block, or in `defaults \"terraform\"`".to_owned(),
        "resource" | "module" | "import" => {
            "this belongs in a Terraform module, which a `terraform \"NAME\" { source = … }` block then runs".to_owned()
        }
        _ => format!("the blocks are {}", keywords().join(", ")),
    };
    Diagnostic::error(format!("unknown block `{keyword}`"))
        .at(span, "")
        .with_help(help)
        .suggest(keyword, keywords())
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
