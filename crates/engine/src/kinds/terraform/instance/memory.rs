//! How much memory a command that starts a module's providers is expected to take.

use walkdir::WalkDir;

use super::engine::Version;
use super::module::Module;
use crate::system::context::TOOL_MEMORY;
use crate::system::folders::entries;

/// A provider's schema, which the engine holds too, takes about as much as its program does on
/// disk. What a program has beyond this size is debugging information.
const LARGEST_PROVIDER: u64 = 700_000_000;
/// A provider is installed at `HOST/NAMESPACE/TYPE`.
const PROVIDER_DEPTH: usize = 3;

/// An earlier engine has each provider process load the whole schema, and keeps a copy for each.
const FIRST_TO_SHARE_SCHEMAS: (u64, u64) = (1, 6);

/// In bytes, from the sizes of the providers that are installed.
pub(crate) fn with_providers(module: &Module, version: Option<&Version>) -> u64 {
    let providers = WalkDir::new(module.data_dir.join("providers"));
    let providers = providers
        .min_depth(PROVIDER_DEPTH)
        .max_depth(PROVIDER_DEPTH);
    let needs = providers.into_iter().flatten().map(|provider| {
        // Versions that are no longer locked stay installed.
        let versions = entries(provider.path()).into_iter().map(|version| {
            let files = WalkDir::new(version)
                .follow_links(true)
                .into_iter()
                .flatten();
            files
                .filter_map(|file| Some(file.metadata().ok()?.len()))
                .sum()
        });
        let blocks = module
            .tree
            .nodes()
            .filter(|(_, node)| node.provider_type() == provider.file_name().to_str());
        of_provider(versions.max().unwrap_or(0), blocks.count())
    });
    let copies_schemas = version.is_some_and(|it| it.release < FIRST_TO_SHARE_SCHEMAS);
    TOOL_MEMORY + needs.sum::<u64>() * if copies_schemas { 2 } else { 1 }
}

/// Each further configuration is a process of its own, which shares the code and the schema.
fn of_provider(size: u64, configurations: usize) -> u64 {
    let first = size.min(LARGEST_PROVIDER);
    first + first / 4 * (configurations as u64).saturating_sub(1)
}
