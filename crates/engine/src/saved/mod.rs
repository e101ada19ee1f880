//! A plan that is approved now and applied later, perhaps elsewhere. It holds no secret.

mod choice;
mod digests;
mod variables;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use stack_hcl_parse::stack::{Assignments, StageAddress, variable_env_names};
use stack_hcl_parse::syntax::{Diagnostic, SourceFile};
use tempfile::NamedTempFile;

pub(crate) use self::choice::Choice;
use self::digests::Digests;
use crate::graph::analysis::Analysis;
use crate::ledger::{Record, Records};
use crate::plan::{Approved, ApprovedStage, ChangeAction, Goal, Plan, StageAction, StagePlan};
use crate::secrets::Secrets;
use crate::{kinds, sources};

const KIND: &str = "stack saved plan";
const FORMAT_VERSION: &str = "2";
/// The older format. It has no values, states or pinned versions, its addresses are masked, and it lists fewer files.
const FIRST_FORMAT: &str = "1";

/// What an approval covers, and what it is tied to. The changes themselves are planned afresh.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedPlan {
    kind: String,
    format_version: String,
    /// `None` where none was chosen.
    environment: Option<String>,
    goal: Goal,
    pub(crate) made_at: Timestamp,
    pub(crate) choice: Choice,
    /// Those that are not sensitive.
    variables: BTreeMap<String, serde_json::Value>,
    /// The names of the others that were given, as `var.NAME` or `TF_VAR_NAME`.
    to_give_again: BTreeSet<String>,
    sources: Digests,
    bounds: BTreeMap<StageAddress, ApprovedStage>,
}

impl SavedPlan {
    pub(crate) fn new(analysis: &Analysis, plan: &Plan, choice: Choice, secrets: &Secrets) -> Self {
        let context = &analysis.context;
        let sources = sources::of_stack(analysis, kinds::add_sources);
        let variables = variables::to_keep(analysis, plan, secrets);
        let mut to_give_again = variables::given(context, &sources);
        for name in variables.keys() {
            to_give_again.remove(&format!("var.{name}"));
        }
        let salt = uuid::Uuid::new_v4().to_string();
        let mut bounds = Approved::new(BTreeMap::new(), &salt, secrets);
        plan.stages.iter().for_each(|stage| bounds.approve(stage));
        Self {
            kind: KIND.to_owned(),
            format_version: FORMAT_VERSION.to_owned(),
            environment: Some(context.environment().to_owned())
                .filter(|name| name != "default" || !context.stack().environments().is_empty()),
            goal: plan.goal,
            choice,
            made_at: Timestamp::now(),
            variables,
            to_give_again,
            sources: Digests::of(context, &sources, salt),
            bounds: bounds.stages,
        }
    }

    pub(crate) fn approved(&self, secrets: &Secrets) -> Approved {
        let bounds = Approved::new(self.bounds.clone(), &self.sources.salt, secrets);
        match self.format_version == FIRST_FORMAT {
            true => bounds.with_masked_addresses(),
            false => bounds,
        }
    }

    /// The stages that `--changed` may skip in the apply, if only the apply has that flag. A stage
    /// that has drifted has its old fingerprint, and its repair may be just what was approved.
    pub(crate) fn skippable(&self) -> Option<BTreeSet<StageAddress>> {
        let shows_values = self.format_version != FIRST_FORMAT;
        let idle = (self.bounds.iter()).filter(|(_, it)| shows_values && it.has_nothing_to_do());
        (!self.choice.changed).then(|| idle.map(|(address, _)| address.clone()).collect())
    }

    pub fn read(path: &Path) -> Result<Self, Diagnostic> {
        let name = path.display();
        let not_a_plan = || {
            Diagnostic::error(format!("{name} is not a saved plan, or not all of one"))
                .with_help("make one with `stack plan --out FILE`")
        };
        if std::fs::read(path).is_ok_and(|bytes| bytes.starts_with(b"PK")) {
            return Err(not_a_plan());
        }
        let file = SourceFile::read(path, name.to_string())?;
        let json: serde_json::Value =
            serde_json::from_str(file.text()).map_err(|_| not_a_plan())?;
        match json["format_version"]
            .as_str()
            .filter(|_| json["kind"] == KIND)
        {
            Some(FORMAT_VERSION | FIRST_FORMAT) => {
                serde_json::from_value(json).map_err(|_| not_a_plan())
            }
            Some(version) => Err(Diagnostic::error(format!(
                "{name} has format version {version}, which this stack cannot read"
            ))
            .with_help("upgrade stack, or make the plan again")),
            None => Err(not_a_plan()),
        }
    }

    pub fn goal(&self) -> Goal {
        self.goal
    }

    /// The variables that were given and that the plan does not hold, as `var.NAME` or `TF_VAR_NAME`.
    #[doc(hidden)]
    pub fn to_give_again(&self) -> Vec<String> {
        self.to_give_again.iter().cloned().collect()
    }

    /// Only an earlier saved plan is overwritten.
    pub(crate) fn check_destination(path: &Path) -> Result<(), Diagnostic> {
        let is_other = |bytes: Vec<u8>| {
            !bytes.is_empty() && !String::from_utf8_lossy(&bytes).contains(&format!("\"{KIND}\""))
        };
        if path.is_dir() || (path.is_file() && std::fs::read(path).is_ok_and(is_other)) {
            let name = path.display();
            let error = Diagnostic::error(format!("{name} exists, and is not a saved plan"));
            return Err(error.with_help("give --out another name, or delete it"));
        }
        let folder = path.parent().filter(|it| !it.as_os_str().is_empty());
        if let Some(folder) = folder.filter(|it| !it.is_dir()) {
            let (name, folder) = (path.display(), folder.display());
            let error = format!("cannot save the plan as {name}: there is no folder {folder}");
            return Err(Diagnostic::error(error).with_help("create it, or give --out another name"));
        }
        Ok(())
    }

    pub(crate) fn write(&self, path: &Path) -> std::io::Result<()> {
        fs_err::write(path, format!("{:#}\n", serde_json::to_value(self)?))
    }

    /// Fills in the environment and the variables that are not given again. The file must outlive their use.
    pub(crate) fn complete(&self, assignments: &mut Assignments) -> std::io::Result<NamedTempFile> {
        assignments.environment = assignments.environment.take().or(self.environment.clone());
        let mut variables = self.variables.clone();
        variables.retain(|name, _| {
            let names = variable_env_names(name, |other| self.variables.contains_key(other));
            !names
                .iter()
                .any(|name| assignments.process_env.contains_key(name))
        });
        let mut file = tempfile::Builder::new()
            .prefix("saved-variables-")
            .suffix(".json")
            .tempfile()?;
        file.write_all(&serde_json::to_vec(&variables)?)?;
        assignments.var_files.insert(0, file.path().to_owned());
        Ok(file)
    }

    pub(crate) fn other_environment(&self, chosen: Option<&str>) -> Option<String> {
        let planned = self.environment.as_deref().unwrap_or("default");
        let chosen = chosen.filter(|chosen| *chosen != planned)?;
        Some(format!(
            "the environment is `{chosen}`, and the plan is for `{planned}`"
        ))
    }

    /// A line for each source, variable and flag that is not as it was.
    pub(crate) fn differences(&self, analysis: &Analysis, choice: &Choice) -> Vec<String> {
        let context = &analysis.context;
        let sources = sources::of_stack(analysis, kinds::add_sources);
        let mut differences =
            self.sources
                .differences(context, &sources, self.format_version == FIRST_FORMAT);
        if choice.skip_refresh && !self.choice.skip_refresh {
            differences
                .push("the plan was made with a refresh: leave `--refresh=false` out".to_owned());
        }
        let selection = |choice: &Choice| Choice {
            skip_refresh: false,
            changed: false,
            ..choice.clone()
        };
        if ![Choice::default(), selection(&self.choice)].contains(&selection(choice)) {
            differences.push("the selection is not the plan's: leave those flags out".to_owned());
        }
        let now = variables::unmarked(context);
        for (name, value) in &self.variables {
            if now.get(name).is_some_and(|now| now != value) {
                differences.push(format!("var.{name} has another value"));
            }
        }
        let given = variables::given(context, &sources);
        let missing = self.to_give_again.difference(&given);
        differences.extend(
            missing.map(|name| format!("{name} is sensitive, so it has to be given again")),
        );
        differences
    }

    /// A line for each stage where `plan` would undo a newer one, or lose what was built since.
    pub(crate) fn overtaken(&self, plan: &Plan, records: &Records) -> Vec<String> {
        let is_our_work = |record: &Record| {
            record.planned_at == Some(self.made_at) && !record.failed && !record.in_flight
        };
        let is_a_retry = (plan.stages.iter())
            .any(|it| it.action.is_pending() && !records.get(&it.address).is_some_and(is_our_work));
        // Every apply replaces a resource with `triggers_replace = timestamp()`, for example.
        let is_always_replaced = |stage: &StagePlan| {
            stage.action == StageAction::Update
                && self.choice.replace.is_empty()
                && stage
                    .changes
                    .iter()
                    .all(|it| it.action != ChangeAction::Delete)
        };
        let is_overtaken = |stage: &&StagePlan| {
            records.get(&stage.address).is_some_and(|record| {
                let has_newer = record.planned_at > Some(self.made_at) && stage.action.is_pending();
                let may_repeat = is_a_retry && is_our_work(record) && is_always_replaced(stage);
                has_newer
                    || (record.applied_at > Some(self.made_at)
                        && stage.is_destructive()
                        && !may_repeat)
            })
        };
        (plan.stages.iter().filter(is_overtaken))
            .map(|stage| format!("{} has been applied since the plan was made", stage.address))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = include_str!("samples/plan-v1.json");

    fn read(text: &str) -> Result<SavedPlan, Diagnostic> {
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        SavedPlan::read(file.path())
    }

    #[test]
    fn each_version_opens_whole() {
        for text in [SAMPLE, include_str!("samples/plan-v2.json")] {
            let sample: serde_json::Value = serde_json::from_str(text).unwrap();
            assert_eq!(serde_json::to_value(read(text).unwrap()).unwrap(), sample);
        }
    }

    #[test]
    fn a_newer_or_torn_file_is_refused() {
        let newer = SAMPLE.replace("\"format_version\": \"1\"", "\"format_version\": \"3\"");
        assert!(
            read(&newer)
                .unwrap_err()
                .message()
                .contains("format version 3")
        );
        assert!(
            read(&SAMPLE[..SAMPLE.len() / 2])
                .unwrap_err()
                .message()
                .contains("not all of one")
        );
    }
}
