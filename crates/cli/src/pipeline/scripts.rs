//! The shell scripts that the jobs of both CI systems run.

use askama::Template;

use super::spec::Spec;
use super::tools;
use crate::args::CiSystem;

/// Installs `stack` and the tools into `$bin`, and puts that folder on `PATH`.
pub(super) fn install(spec: &Spec<'_>) -> String {
    #[derive(Template)]
    #[template(path = "pipeline/install.sh", syntax = "pipeline")]
    struct Install<'a> {
        spec: &'a Spec<'a>,
        /// The tools that need several versions, each with the flags that list them.
        shims: Vec<(&'a str, String)>,
    }
    let several = spec.tools.iter().filter(|(_, versions)| versions.len() > 1);
    let shims = several.map(|(tool, versions)| {
        let flags = tools::flags(&[(*tool, versions.clone())].into(), spec.args);
        (*tool, flags.join(" "))
    });
    let shims = shims.collect();
    Install { spec, shims }.to_string()
}

/// Marks the variables of `--secret` as sensitive, and sources the script of `--setup`.
pub(super) fn setup(spec: &Spec<'_>) -> String {
    #[derive(Template)]
    #[template(path = "pipeline/setup.sh", syntax = "pipeline")]
    struct Setup<'a> {
        spec: &'a Spec<'a>,
    }
    Setup { spec }.to_string()
}

/// Defines `comment MARKER FILE`, which keeps one pull-request comment up to date for each marker.
pub(super) fn comment(spec: &Spec<'_>) -> String {
    #[derive(Template)]
    #[template(path = "pipeline/comment.sh", syntax = "pipeline")]
    struct Comment {
        on_github: bool,
    }
    let on_github = spec.args.system == CiSystem::Github;
    Comment { on_github }.to_string()
}
