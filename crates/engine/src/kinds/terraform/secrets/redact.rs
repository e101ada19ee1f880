//! Hides what the engine prints of values that the module made from a sensitive input.
//!
//! No plan may have shown such a value yet, so it is recognised by where it stands.

use std::sync::{LazyLock, OnceLock};

use regex::{Captures, Regex};
use stack_hcl_parse::syntax::Span;
use stack_hcl_parse::terraform::{InstanceAddress, NodeKind};

use super::sensitivity::Sensitivity;
use crate::kinds::terraform::formats::problem::Problem;
use crate::kinds::terraform::instance::module::Module;
use crate::secrets::MASK;

/// The summaries of the diagnostics whose detail is the module's own `error_message`.
const CONDITIONS: [&str; 3] = [INVALID_VARIABLE, "condition failed", "assertion failed"];
const INVALID_VARIABLE: &str = "Invalid value for variable";

pub(crate) struct Redactor<'a> {
    module: &'a Module,
    sensitivity: Sensitivity<'a>,
    source: OnceLock<String>,
}

impl<'a> Redactor<'a> {
    pub(crate) fn new(module: &'a Module) -> Self {
        Self {
            module,
            sensitivity: Sensitivity::new(module),
            source: OnceLock::new(),
        }
    }

    /// A resource's address for the live display.
    pub(crate) fn address(&self, address: &str) -> String {
        match self.sensitivity.reaches_keys {
            true => self.module.step.secrets().mask(address),
            false => address.to_owned(),
        }
    }

    /// A line about a resource, without its ID or its provisioner's command if it holds a secret.
    pub(crate) fn progress(&self, address: &str, message: &str) -> String {
        let address = address.parse::<InstanceAddress>().ok();
        let Some(node) = address.and_then(|address| self.module.tree.resource(&address)) else {
            return message.to_owned();
        };
        let cut = [(" [id=", "]"), ("): Executing: ", "")]
            .into_iter()
            .filter(|_| self.sensitivity.ever_reached(node))
            .filter_map(|(start, end)| Some((message.split_once(start)?.0, start, end)))
            .min_by_key(|(before, ..)| before.len());
        match cut {
            Some((before, start, end)) => format!("{before}{start}{MASK}{end}"),
            None => message.to_owned(),
        }
    }

    pub(crate) fn problem(&self, problem: &mut Problem) {
        // A provider from the stack file computes nothing, and its secrets are known as they are.
        let added = |span: Span| self.module.tree.added_file(span.file().path());
        let is_in_given_provider = || {
            let file = self.module.span_of(problem).and_then(added);
            file.is_some_and(|file| !file.is_generated())
        };
        if self.sensitivity.is_empty() || is_in_given_provider() {
            return;
        }
        // A variable is blamed where it is given: in a module call, or in a variables file.
        let reads_secret = problem.summary == INVALID_VARIABLE
            || self.module.nodes_of(problem).into_iter().any(|node| {
                self.sensitivity.touches(node) || self.module.tree.node(node).kind == NodeKind::Call
            });
        if !reads_secret {
            return;
        }
        if CONDITIONS.iter().any(|end| problem.summary.ends_with(end)) {
            problem.detail = self.without_computed_lines(&problem.detail);
        } else if problem.summary.ends_with("provisioner error") {
            problem.detail = without_command(&problem.detail);
        } else if problem.address.is_none() || !problem.is_error() {
            problem.detail = self.without_computed_quotes(&problem.detail);
        }
    }

    fn without_computed_lines(&self, detail: &str) -> String {
        let lines = detail.lines().map(|line| {
            if line.starts_with("This was checked by") || self.is_in_source(line.trim()) {
                line
            } else {
                "(the error_message is hidden, as it may quote a sensitive input)"
            }
        });
        let mut lines: Vec<&str> = lines.collect();
        lines.dedup();
        lines.join("\n")
    }

    fn without_computed_quotes(&self, detail: &str) -> String {
        static QUOTED: LazyLock<Option<Regex>> =
            LazyLock::new(|| Regex::new(r#""((?:[^"\\]|\\.)*)"( parameter)?"#).ok());
        let replace = |found: &Captures<'_>| {
            if found.get(2).is_some() || self.is_in_source(&found[1]) {
                found[0].to_owned()
            } else {
                MASK.to_owned()
            }
        };
        match &*QUOTED {
            Some(quoted) => quoted.replace_all(detail, replace).into_owned(),
            None => MASK.to_owned(),
        }
    }

    /// What the module spells out was not computed. Escapes are left out on both sides.
    fn is_in_source(&self, text: &str) -> bool {
        let source = self.source.get_or_init(|| {
            let files = self.module.tree.files().into_iter();
            let tree = &self.module.tree;
            let plain = files.filter(|it| !tree.added_file(it).is_some_and(|it| it.is_sensitive));
            let text: String = plain.filter_map(|it| tree.text_of(&it)).collect();
            text.replace('\\', "")
        });
        source.contains(&text.replace('\\', ""))
    }
}

/// `local-exec` says `Error running command 'COMMAND': exit status 1. Output: OUTPUT`.
fn without_command(detail: &str) -> String {
    const START: &str = "Error running command '";
    let Some(rest) = detail.strip_prefix(START) else {
        return detail.to_owned();
    };
    let end = (rest.find(". Output: ")).and_then(|output| rest.get(..output)?.rfind("': "));
    let ending = end.and_then(|end| rest.get(end..)).unwrap_or("'");
    format!("{START}{MASK}{ending}")
}

#[test]
fn a_failed_command_is_hidden_and_its_output_is_kept() {
    assert_eq!(
        without_command("Error running command 'echo 'key': x': exit status 1. Output: no"),
        format!("Error running command '{MASK}': exit status 1. Output: no")
    );
}
