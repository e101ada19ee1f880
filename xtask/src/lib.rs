//! The pinned tools and the private servers that the demo and the end-to-end tests share.

pub mod editor;
pub mod progress;
pub mod sandbox;
pub mod servers;
pub mod tools;
pub mod variant;

use std::path::Path;

/// The root of the checkout that this was built from.
pub fn workspace_root() -> &'static Path {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    package.parent().unwrap_or(package)
}
