//! Tells a registry's module from a local folder, and joins `source` with `version`.

use super::schema::{SOURCE, VERSION};
use crate::stack::address::{BlockAddress, StageKind};
use crate::stack::config::{REGISTRY_SCHEME, Setting, Source};
use crate::stack::configure::arguments::Arguments;
use crate::stack::configure::remote_source;
use crate::stack::model::stack::Block;

pub fn of(arguments: &Arguments<'_>, block: &Block) -> Setting<Source> {
    let version = arguments.parsed(&VERSION, remote_source::version_constraint);
    let source = arguments.parsed(&SOURCE, |text| {
        let is_in_a_registry = text.starts_with(REGISTRY_SCHEME)
            || (remote_source::is_registry_address(text)
                && (version.is_some() || !may_be_local(arguments, block, text)));
        if is_in_a_registry {
            let version = version.as_ref().and_then(Setting::known);
            return remote_source::registry(text, version.map(String::as_str)).map(Source::Git);
        }
        if version.is_some() {
            let why = "it is only for a module from a registry; a git source takes `?ref=`";
            arguments.reject(&VERSION, why);
        }
        arguments.source(text)
    });
    match version {
        Some(version) if version.known().is_none() => {
            Setting::new(None, false, version.span().clone())
        }
        _ => arguments.or_unknown(source),
    }
}

/// `modules/aws/vpc` is a valid address too, and a stranger's module must not run in its place.
fn may_be_local(arguments: &Arguments<'_>, block: &Block, text: &str) -> bool {
    let mut waits_for = block.references.iter().map(|it| &it.target);
    let may_be_written = waits_for.any(|it| matches!(it, BlockAddress::Stage(StageKind::Task, _)));
    let stack = arguments.reader.context().stack();
    arguments.starts_in_a_folder(text) || may_be_written || stack.passes_through_to(&block.address)
}
