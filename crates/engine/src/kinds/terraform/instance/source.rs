//! Brings a stage's module onto this machine.

use std::path::PathBuf;

use stack_hcl_parse::stack::Source;
use stack_hcl_parse::syntax::Diagnostic;
use stack_hcl_parse::terraform::Engine;

use super::engine::choose_engine;
use super::module::Revision;
use super::registry;
use super::request::Request;
use crate::failure::{Failure, FailureKind};
use crate::system::git;

pub(crate) struct Fetched {
    /// It has no links.
    pub dir: PathBuf,
    pub engine: Engine,
    pub revision: Option<Revision>,
}

/// `None` while the source, or what it takes to fetch it, is unknown.
pub(crate) async fn fetch(request: &Request) -> Result<Option<Fetched>, Failure> {
    let Request { step, config, .. } = request;
    let (Some(source), span) = (config.source.known(), config.source.span()) else {
        return Ok(None);
    };
    let mut engine = config.engine;
    let (dir, revision) = match source {
        Source::Git(module) if module.registry_address().is_some() => {
            let engine = *engine.insert(choose_engine(config.engine, None, step.host()));
            match registry::fetch(request, engine, module).await {
                Ok((dir, version)) => (dir, Some(Revision::Version(version))),
                // The registry's token may be in it.
                Err(it)
                    if it.kind == FailureKind::Error && request.common.env.known().is_none() =>
                {
                    return Ok(None);
                }
                Err(failure) => return Err(failure.or_at(span)),
            }
        }
        _ => {
            let checkout = git::checkout(step, source, span).await?;
            (checkout.dir, checkout.commit.map(Revision::Commit))
        }
    };
    let dir = fs_err::canonicalize(dir)
        .map_err(|error| Diagnostic::error(error.to_string()).at(span, "this module"))?;
    Ok(Some(Fetched {
        engine: choose_engine(engine, Some(&dir), step.host()),
        dir,
        revision,
    }))
}
