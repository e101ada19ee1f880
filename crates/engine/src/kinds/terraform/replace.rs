//! Reads `--replace STAGE:ADDRESS`.

use std::collections::BTreeMap;

use stack_hcl_parse::stack::{Checked, Stack, StageAddress, StageKind};
use stack_hcl_parse::syntax::{Diagnostic, Diagnostics};
use stack_hcl_parse::terraform::InstanceAddress;

use crate::system::shell::shell_word;

/// The resources to replace, by stage.
pub(crate) fn parse_replacements(
    flags: &[String],
    stack: &Stack,
    checked: &Checked,
) -> Result<BTreeMap<StageAddress, Vec<String>>, Diagnostics> {
    let stages: Vec<&StageAddress> = checked
        .stages
        .iter()
        .map(|stage| &stage.address)
        .filter(|stage| stage.kind == StageKind::Terraform)
        .collect();
    let mut diagnostics = Diagnostics::new();
    let mut replacements: BTreeMap<StageAddress, Vec<String>> = BTreeMap::new();
    for flag in flags {
        // Keys may hold colons, so the split is wherever both halves parse.
        let split = flag.match_indices(':').find_map(|(at, _)| {
            let (stage, resource) = (flag.get(..at)?, flag.get(at + 1..)?);
            Some((
                stage.parse::<StageAddress>().ok()?,
                resource.parse::<InstanceAddress>().ok()?,
            ))
        });
        let bare = || {
            Some((
                (*stages
                    .iter()
                    .find(|it| stack.passes_through_to(&it.block()))?)
                .clone(),
                flag.parse().ok()?,
            ))
        };
        let Some((stage, resource)) = split
            .or_else(bare)
            .filter(|(_, resource)| resource.resource.is_some())
        else {
            let error = Diagnostic::error(format!(
                "`--replace {flag}` does not name a resource of a stage"
            ));
            let is_resource = flag.parse::<InstanceAddress>();
            let is_resource = is_resource.is_ok_and(|it| it.resource.is_some())
                && flag.parse::<StageAddress>().is_err();
            let resource = if is_resource {
                flag.as_str()
            } else {
                "TYPE.NAME"
            };
            let stage = match stages.as_slice() {
                [only] => only.to_string(),
                _ => "terraform.NAME".to_owned(),
            };
            let value = shell_word(&format!("{stage}:{resource}"));
            diagnostics.push(error.with_help(format!("write `--replace {value}`")));
            continue;
        };
        let declared = stack
            .blocks()
            .iter()
            .any(|block| *block.address() == stage.block());
        let known_instances = stages.iter().any(|known| known.block() == stage.block());
        if stage.kind != StageKind::Terraform
            || !declared
            || (known_instances && !stages.contains(&&stage))
        {
            let error = Diagnostic::error(format!(
                "`--replace {flag}`: there is no Terraform stage `{stage}`"
            ));
            diagnostics
                .push(error.suggest(&stage.to_string(), stages.iter().map(ToString::to_string)));
        }
        replacements
            .entry(stage)
            .or_default()
            .push(resource.to_string());
    }
    diagnostics.or(replacements)
}
