//! A plan as people and scripts see it. Once it is masked, nothing in it is a secret.

use serde::Serialize;
use stack_hcl_parse::stack::StageAddress;

use super::facts::ApprovalFacts;

/// Whether a plan brings the stages into line with the stack file, or destroys them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    Apply,
    Destroy,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Plan {
    pub stack: String,
    pub environment: String,
    pub goal: Goal,
    /// In the order in which they would run.
    pub stages: Vec<StagePlan>,
    pub notes: Vec<String>,
}

impl Plan {
    /// Whether applying it would, or might, do anything.
    pub fn has_changes(&self) -> bool {
        self.stages.iter().any(|stage| stage.action.is_pending())
    }
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StagePlan {
    pub address: StageAddress,
    pub action: StageAction,
    /// The tool and where it acts, such as `helm 4.2.0, release api in apps on https://…`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// The stages that come before this one, directly or through locals and data.
    pub depends_on: Vec<StageAddress>,
    pub changes: Vec<Change>,
    /// The data sources that are read during the apply, with the arguments that are known.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reads: Vec<Change>,
    /// The Terraform actions that the changes trigger.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub invocations: Vec<Change>,
    /// Changes to what other stages can read.
    pub outputs: Vec<FieldChange>,
    pub deferred: Vec<Deferred>,
    pub rounds: Vec<Round>,
    pub notes: Vec<String>,
    /// Each also has a line among the `notes`, for scripts that look for it there.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Warning>,
    /// What each policy that covers the stage made of this plan.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub policies: Vec<PolicyCheck>,
    /// Where the stage lives, and the commit and chart version that it resolved to.
    pub resolved: std::collections::BTreeMap<String, String>,
    /// What the refresh for a Terraform plan found, for a drift report to mask and show.
    #[serde(skip)]
    pub(crate) refresh_drift: Vec<Drift>,
    /// Its addresses may be made of secrets, even of those that read as ordinary words.
    #[serde(skip)]
    pub(crate) has_secret_keys: bool,
    #[serde(skip)]
    pub(crate) facts: Box<ApprovalFacts>,
}

impl StagePlan {
    /// Whether it deletes or replaces anything.
    pub fn is_destructive(&self) -> bool {
        self.action == StageAction::Delete
            || self
                .changes
                .iter()
                .any(|change| change.action.is_destructive())
    }

    /// Whether a policy forbids applying it.
    pub fn is_refused(&self) -> bool {
        (self.policies.iter()).any(|check| check.outcome == PolicyOutcome::Refused)
    }

    /// The reads, changes and invocations.
    #[doc(hidden)]
    pub fn all_changes(&self) -> impl Iterator<Item = &Change> {
        (self.reads.iter().chain(&self.changes)).chain(&self.invocations)
    }

    /// The notes that do not repeat a warning.
    #[doc(hidden)]
    pub fn other_notes(&self) -> Vec<String> {
        let is_own = |note: &&String| !self.warnings.iter().any(|it| note.contains(&it.message));
        self.notes.iter().filter(is_own).cloned().collect()
    }

    pub(crate) fn warn(&mut self, warning: Warning) {
        self.notes.push(warning.message.clone());
        self.warnings.push(warning);
    }

    pub(crate) fn new(address: StageAddress, action: StageAction) -> Self {
        Self {
            address,
            action,
            target: None,
            depends_on: Vec::new(),
            changes: Vec::new(),
            reads: Vec::new(),
            invocations: Vec::new(),
            outputs: Vec::new(),
            deferred: Vec::new(),
            rounds: Vec::new(),
            notes: Vec::new(),
            warnings: Vec::new(),
            policies: Vec::new(),
            resolved: Default::default(),
            refresh_drift: Vec::new(),
            has_secret_keys: false,
            facts: Box::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StageAction {
    None,
    Create,
    Update,
    Delete,
    Run,
    /// No change can be shown yet, and the stage cannot be called unchanged.
    Deferred,
    /// In the ledger, but no longer in the stack file.
    Orphaned,
    /// Dropped from the ledger and left as it is.
    Forget,
}

impl StageAction {
    pub fn is_pending(self) -> bool {
        !matches!(self, Self::None | Self::Orphaned)
    }
}

/// Something that the reader of a plan should see before deciding.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Warning {
    pub message: String,
    /// The tool's own words.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub detail: String,
    /// What it is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    #[serde(flatten)]
    pub location: Option<Location>,
    /// The server is expected to refuse the change.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub refusal: bool,
}

impl Warning {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            detail: String::new(),
            address: None,
            location: None,
            refusal: false,
        }
    }

    pub(crate) fn refusal(message: impl Into<String>) -> Self {
        Self {
            refusal: true,
            ..Self::new(message)
        }
    }

    /// For the `paths` that the tool's own plan has and ours lacks. The tests fail on it.
    pub(crate) fn of_omissions(paths: Vec<String>) -> Option<Self> {
        (!paths.is_empty()).then(|| Self {
            detail: paths.join("\n"),
            ..Self::new("the tool's own plan has changes that are not shown here; please report this as a bug in stack")
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PolicyCheck {
    pub name: String,
    pub outcome: PolicyOutcome,
    /// What its command printed, or why that could not run.
    pub output: String,
    /// The parts that it could not be shown.
    pub unchecked: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PolicyOutcome {
    Passed,
    Refused,
    /// It refused, but is advisory.
    Warned,
    /// There is nothing to show it yet.
    Deferred,
}

/// A change to one Terraform resource, Kubernetes object, or Nomad job or group.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Change {
    pub address: String,
    pub action: ChangeAction,
    pub fields: Vec<FieldChange>,
    /// A few words beside the address, such as `moved from x` or `changed outside`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// It repairs something that was changed outside `stack`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub drift: bool,
    /// What becomes of the old object when the new one is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replacement: Option<Replacement>,
    /// The id, or the identity, of the object that is imported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub import_id: Option<FieldValue>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Replacement {
    DeleteFirst,
    CreateFirst,
    /// The old object is dropped from the state and left as it is.
    Forget,
}

impl Change {
    pub(crate) fn new(address: impl Into<String>, action: ChangeAction) -> Self {
        Self {
            address: address.into(),
            action,
            fields: Vec::new(),
            note: None,
            drift: false,
            replacement: None,
            import_id: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ChangeAction {
    Create,
    Update,
    Delete,
    Replace,
    Import,
    Move,
    /// Dropped from the state and left as it is.
    Forget,
    /// Only among a stage's `reads`.
    Read,
    /// Only among a stage's `invocations`.
    Invoke,
}

impl ChangeAction {
    pub fn is_destructive(self) -> bool {
        matches!(self, Self::Delete | Self::Replace)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct FieldChange {
    /// Such as `spec.containers[0].image`.
    pub path: String,
    /// `None` where the field does not exist.
    pub before: Option<FieldValue>,
    pub after: Option<FieldValue>,
    pub forces_replacement: bool,
    /// The members of lists that the field is in, the outermost first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<Member>,
}

impl FieldChange {
    #[doc(hidden)]
    pub fn new(
        path: impl Into<String>,
        before: Option<FieldValue>,
        after: Option<FieldValue>,
    ) -> Self {
        Self {
            path: path.into(),
            before,
            after,
            forces_replacement: false,
            members: Vec::new(),
        }
    }
}

/// A member of a list or a set, and enough of it to tell which one it is.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Member {
    pub path: String,
    pub unchanged: serde_json::Map<String, serde_json::Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", content = "value", rename_all = "snake_case")]
#[non_exhaustive]
pub enum FieldValue {
    Known(serde_json::Value),
    Unknown,
    Sensitive,
}

/// One thing that is no longer as it was last applied.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Drift {
    pub address: String,
    pub kind: DriftKind,
    /// `before` is what was applied, and `after` what was found.
    pub fields: Vec<FieldChange>,
    pub note: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DriftKind {
    Changed,
    Deleted,
    Added,
    Stopped,
    /// A task's `unless` no longer holds.
    Undone,
}

/// Something that cannot be planned yet. Its address covers every instance below it; the stage's
/// own address stands for all of the stage.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Deferred {
    pub address: String,
    pub waits_for: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Round {
    /// Empty for the untargeted round.
    pub targets: Vec<String>,
    /// Why the rest has to wait for this round.
    pub reasons: Vec<Reason>,
    /// Read from the source, as it follows a round that has not run.
    pub predicted: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Reason {
    pub kind: GateKind,
    /// A sentence, such as `provider vault is configured from terraform_data.server`.
    pub message: String,
    #[serde(flatten)]
    pub location: Option<Location>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum GateKind {
    Provider,
    Count,
    ForEach,
    Import,
    Crd,
    Data,
    /// A `gate` block on a module or resource.
    Declared,
    /// An input that another stage has yet to give.
    Input,
    /// A file function, which would read a file before it is written.
    File,
    /// A resource whose refresh or dry run fails for now.
    Resource,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Location {
    pub file: String,
    pub line: usize,
}

impl From<&stack_hcl_parse::syntax::Span> for Location {
    fn from(span: &stack_hcl_parse::syntax::Span) -> Self {
        Self {
            file: span.file().name().to_owned(),
            line: span.line(),
        }
    }
}
