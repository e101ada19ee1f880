//! The arguments of `stack ci`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

/// The tools that a pipeline installs, at the versions that it takes where none is pinned.
pub(crate) const TOOL_VERSIONS: [(&str, &str); 5] = [
    ("terraform", "1.15.5"),
    ("tofu", "1.11.5"),
    ("helm", "4.2.0"),
    ("kustomize", "5.8.1"),
    ("nomad", "1.11.3"),
];

/// The version that tells a pipeline to use the runner's own copy of a tool.
pub(crate) const ON_THE_RUNNER: &str = "runner";

#[derive(Debug, Args)]
pub(crate) struct CiArgs {
    /// The CI system
    #[arg(value_enum)]
    pub system: CiSystem,
    /// Apply each stage in a job of its own
    #[arg(long)]
    pub fan_out: bool,
    /// Write jobs for these environments of the stack [default: the one of -e, else all that are not patterns]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub environments: Vec<String>,
    /// Apply these environments with no approval; none may be protected
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub auto_apply: Vec<String>,
    /// Apply what is pushed to this branch [default: the repository's default branch]
    #[arg(long, value_name = "NAME", value_parser = branch)]
    pub branch: Option<String>,
    /// When to look for drift, in UTC; GitHub only [default: "17 5 * * *"]
    #[arg(long, value_name = "CRON", value_parser = cron)]
    pub schedule: Option<String>,
    /// Also give the jobs this secret, as an environment variable that counts as sensitive; may be repeated
    #[arg(long, value_name = "NAME", value_parser = secret)]
    pub secret: Vec<String>,
    /// Source this shell script before `stack` runs, to log in or install programs
    #[arg(long, value_name = "FILE")]
    pub setup: Option<PathBuf>,
    /// Give the jobs an OIDC token for this audience, in the file STACK_ID_TOKEN_FILE
    #[arg(long, value_name = "AUDIENCE", value_parser = literal)]
    pub oidc: Option<String>,
    /// End a job after this long, which on GitLab is also its token's life [default: 180 on GitLab, 360 on GitHub]
    #[arg(long, value_name = "MINUTES", value_parser = clap::value_parser!(u32).range(1..))]
    pub job_timeout: Option<u32>,
    /// Get `stack` from this .tar.gz, unless the CI variable STACK_ARCHIVE_URL is set
    #[arg(long, value_name = "URL")]
    pub stack_url: Option<String>,
    /// Install this version of terraform, tofu, helm, kustomize or nomad whatever is pinned, or with `runner` none; may be repeated
    #[arg(long, value_name = "NAME=VERSION", value_parser = tool)]
    pub tool: Vec<(String, String)>,
    /// Run on runners with this label or tag; may be repeated
    #[arg(long, value_name = "LABEL", value_parser = literal)]
    pub runner: Vec<String>,
    /// Run in this image; GitLab only [default: debian:stable-slim]
    #[arg(long, value_name = "IMAGE", value_parser = literal)]
    pub image: Option<String>,
    /// Name the pipeline, its jobs and its comments after this [default: the stack's name]
    #[arg(long, value_name = "NAME")]
    pub name: Option<String>,
    /// Write this file, or with - to stdout [default: where the CI system looks]
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    /// Replace the file if it differs
    #[arg(long)]
    pub force: bool,
    /// Write the pipeline although state or the ledger is in the checkout
    #[arg(long)]
    pub allow_local: bool,
    /// Write nothing, and fail if the pipeline that holds this digest has to be written again
    #[arg(long, value_name = "DIGEST")]
    pub check: Option<String>,
    /// A version that the pipeline installs for the repository's pins
    #[arg(long, hide = true, value_name = "NAME=VERSION", value_parser = tool)]
    pub installs: Vec<(String, String)>,
    /// Print which of those is pinned in the current folder of this checkout
    #[arg(long, hide = true, value_name = "DIR", requires = "installs")]
    pub pinned_in: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum CiSystem {
    Github,
    Gitlab,
}

fn consists_of(text: &str, punctuation: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || punctuation.contains(c);
    !text.is_empty() && text.chars().all(is_allowed)
}

/// Accepts only a name that neither CI system would read as a pattern or an expression.
pub(crate) fn branch(text: &str) -> Result<String, &'static str> {
    (consists_of(text, "._/-").then(|| text.to_owned()))
        .ok_or("expected letters, digits, `.`, `_`, `/` and `-`")
}

fn cron(text: &str) -> Result<String, &'static str> {
    let fields: Vec<&str> = text.split_whitespace().collect();
    let is_valid = fields.len() == 5 && fields.iter().all(|field| consists_of(field, "*,/-"));
    (is_valid.then(|| fields.join(" "))).ok_or("expected five fields, such as \"17 5 * * 1-5\"")
}

fn secret(text: &str) -> Result<String, &'static str> {
    let is_reserved = text.to_ascii_uppercase().starts_with("GITHUB_");
    let is_name = consists_of(text, "_") && !text.starts_with(|c: char| c.is_ascii_digit());
    ((is_name && !is_reserved).then(|| text.to_owned())).ok_or(
        "expected only a name, of letters, digits and `_`, that starts with neither a digit nor GITHUB_",
    )
}

fn literal(text: &str) -> Result<String, &'static str> {
    (consists_of(text, " ._/:@+=-").then(|| text.to_owned()))
        .ok_or("expected letters, digits, spaces and any of . _ / : @ + = -")
}

fn tool(text: &str) -> Result<(String, String), &'static str> {
    let (name, version) = (text.split_once('='))
        .filter(|(name, _)| TOOL_VERSIONS.iter().any(|(tool, _)| tool == name))
        .ok_or("expected terraform, tofu, helm, kustomize or nomad, then `=` and a version")?;
    let version = version.strip_prefix('v').unwrap_or(version);
    let is_release = consists_of(version, ".-") && version.split('.').count() >= 3;
    ((is_release || version == ON_THE_RUNNER).then(|| (name.to_owned(), version.to_owned())))
        .ok_or("expected a whole version, such as 1.9.8, or `runner`")
}
