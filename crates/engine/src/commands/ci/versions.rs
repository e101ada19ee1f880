//! Chooses the versions of the tools that a pipeline installs.
//!
//! A job has a list of versions of each tool. Where nothing is pinned it runs the first, and
//! elsewhere the first that the pin allows.

use std::path::Path;

use stack_hcl_parse::syntax::{Diagnostic, Diagnostics, Span};

use super::constraint::Constraint;
use super::pin::Pin;

/// What the repository says of the tools' versions, in each place where one runs.
#[derive(Clone, Debug, Default)]
pub struct ToolVersions(Vec<Demand>);

#[derive(Clone, Debug)]
struct Demand {
    tool: &'static str,
    pin: Result<Option<Pin>, Diagnostic>,
    required: Vec<(Constraint, Span)>,
}

impl ToolVersions {
    pub(super) fn add(
        &mut self,
        tool: &'static str,
        pin: Result<Option<Pin>, Diagnostic>,
        required: &[(String, Span)],
    ) {
        // The tool itself refuses a constraint that it cannot read.
        let parse = |(text, span): &(String, Span)| Some((Constraint::parse(text)?, span.clone()));
        let required = required.iter().filter_map(parse).collect();
        self.0.push(Demand {
            tool,
            pin,
            required,
        });
    }

    fn of(&self, tool: &str) -> impl Iterator<Item = &Demand> {
        self.0.iter().filter(move |demand| demand.tool == tool)
    }

    /// The list to install. Only a version that the repository names, or else `tested`, is known
    /// to exist, so a range that allows none of those is an error.
    pub fn choose(&self, tool: &str, tested: &str) -> Result<Vec<String>, Diagnostics> {
        let pins = self.of(tool).filter_map(Demand::pin);
        let pinned = Vec::from_iter(pins.filter_map(|pin| pin.constraint.exact()));
        let required = self.of(tool).flat_map(|demand| &demand.required);
        let required = required.filter_map(|(constraint, _)| constraint.exact());
        let known = Vec::from_iter(required.chain([tested.to_owned()]).chain(pinned));

        // The places with no pin cannot be told apart, so they share one version.
        let unpinned = Vec::from_iter(self.of(tool).filter(|it| it.pin().is_none()));
        let mut chosen = Vec::new();
        if !unpinned.is_empty() {
            let suits_all = |version: &&String| unpinned.iter().all(|it| it.allows(version));
            chosen.extend(known.iter().find(suits_all).or(known.first()).cloned());
        }
        let is_exact = |demand: &&Demand| {
            demand
                .pin()
                .is_some_and(|it| it.constraint.exact().is_some())
        };
        let (exact, ranges): (Vec<_>, Vec<_>) = self.of(tool).partition(is_exact);
        for demand in exact.into_iter().chain(ranges) {
            if let Some(pin) = demand.pin().filter(|it| pick(Some(it), &chosen).is_none()) {
                let version = known.iter().find(|it| demand.allows(it)).cloned();
                chosen.extend(pin.constraint.exact().or(version));
            }
        }
        self.objections(tool, &chosen).or(chosen)
    }

    /// An error for each pin or constraint that a job with this list would not meet.
    pub fn objections(&self, tool: &str, installed: &[String]) -> Diagnostics {
        let mut found = Vec::<Diagnostic>::new();
        for error in self.of(tool).filter_map(|it| it.check(installed).err()) {
            if !found.iter().any(|it| it.message() == error.message()) {
                found.push(error);
            }
        }
        let file = match tool {
            "terraform" => ".terraform-version",
            "tofu" => ".opentofu-version",
            _ => ".tool-versions",
        };
        let help = format!(
            "pin one whole version that fits, as in a {file} in that folder, \
             or give one for all stages with `--tool {tool}=VERSION`"
        );
        found.into_iter().map(|it| it.with_help(&help)).collect()
    }

    /// The one of `installed` that a job runs in `dir`, with this process's variables.
    pub fn in_folder<'a>(
        tool: &str,
        installed: &'a [String],
        dir: &Path,
        top: &Path,
    ) -> Result<&'a str, Diagnostic> {
        let pin = Pin::find(tool, dir, top, |name| std::env::var(name).ok())?;
        pick(pin.as_ref(), installed).ok_or_else(|| not_installed(tool, pin.as_ref()))
    }
}

impl Demand {
    fn pin(&self) -> Option<&Pin> {
        self.pin.as_ref().ok()?.as_ref()
    }

    fn allows(&self, version: &str) -> bool {
        self.pin().is_none_or(|pin| pin.constraint.allows(version))
            && self.required.iter().all(|(it, _)| it.allows(version))
    }

    fn check(&self, installed: &[String]) -> Result<(), Diagnostic> {
        let (tool, pin) = (self.tool, self.pin.clone()?);
        let version = pick(pin.as_ref(), installed);
        let version = version.ok_or_else(|| not_installed(tool, pin.as_ref()))?;
        let Some((_, span)) = self.required.iter().find(|(it, _)| !it.allows(version)) else {
            return Ok(());
        };
        let why = pin.map_or_else(
            || "which the pipeline has for the folders with no pin".to_owned(),
            |pin| format!("which {} chooses", pin.origin),
        );
        let file = span.file().name();
        let error = Diagnostic::error(format!("{file} does not allow {tool} {version}, {why}"));
        Err(error.at(span, ""))
    }
}

fn pick<'a>(pin: Option<&Pin>, installed: &'a [String]) -> Option<&'a str> {
    let mut versions = installed.iter().map(String::as_str);
    versions.find(|version| pin.is_none_or(|pin| pin.constraint.allows(version)))
}

fn not_installed(tool: &str, pin: Option<&Pin>) -> Diagnostic {
    Diagnostic::error(match pin {
        Some(Pin { text, origin, .. }) => {
            format!("{origin} pins {tool} to {text}, and the pipeline has no such version")
        }
        None => format!("the pipeline has no version of {tool}"),
    })
}
