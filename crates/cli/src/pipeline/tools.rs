//! The versions of the tools that the jobs install.

use std::collections::BTreeMap;

use stack_engine::Pipeline;
use stack_hcl_parse::syntax::{Diagnostic, Diagnostics};

use crate::args::{CiArgs, ON_THE_RUNNER, TOOL_VERSIONS};

/// Each tool's versions. The first is for the folders with no pin.
pub(super) type Tools<'a> = BTreeMap<&'a str, Vec<String>>;

pub(super) fn choose<'a>(
    requirements: &Pipeline,
    args: &'a CiArgs,
    warnings: &mut Diagnostics,
) -> Result<Tools<'a>, Diagnostics> {
    let (mut tools, mut problems) = (Tools::new(), Diagnostics::new());
    for (tool, version) in &args.tool {
        tools.insert(tool, vec![version.clone()]);
    }
    for (tool, tested) in TOOL_VERSIONS {
        if requirements.tools.contains(tool) && !is_given(args, tool) {
            let versions = problems.keep(requirements.versions.choose(tool, tested));
            tools.insert(tool, versions.unwrap_or_default());
        }
    }
    tools.retain(|_, versions| *versions != [ON_THE_RUNNER]);
    for (tool, versions) in tools.iter().filter(|(tool, _)| is_given(args, tool)) {
        for objection in requirements.versions.objections(tool, versions) {
            let message = format!("`--tool {tool}` goes against the repository");
            warnings.push(Diagnostic::warning(message).with_detail(objection.message()));
        }
    }
    problems.or(tools)
}

/// The flags that tell a job's `stack ci` which versions were installed for the pins.
pub(super) fn flags(tools: &Tools<'_>, args: &CiArgs) -> Vec<String> {
    let chosen = tools.iter().filter(|(tool, _)| !is_given(args, tool));
    let each = chosen.flat_map(|(tool, all)| all.iter().map(move |version| (tool, version)));
    each.map(|(tool, version)| format!("--installs={tool}={version}"))
        .collect()
}

/// Reads those flags back.
pub(crate) fn installed(args: &CiArgs) -> Tools<'_> {
    let mut tools = Tools::new();
    for (tool, version) in &args.installs {
        tools.entry(tool).or_default().push(version.clone());
    }
    tools
}

fn is_given(args: &CiArgs, tool: &str) -> bool {
    args.tool.iter().any(|(name, _)| name == tool)
}
