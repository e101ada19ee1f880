//! A task has drifted if the `unless` that held after its last apply no longer does.

use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use super::instance::Task;
use crate::kinds::driver::Memos;
use crate::ledger::Record;
use crate::plan::{Drift, DriftCheck, DriftKind, StageAction, StagePlan, comparable};

/// The memo that tells an edit to `unless` or its variables from a change in what it finds.
const UNLESS_DIGEST: &str = "unless";
/// The digests of `unless` alone and of its folder, which tell what was edited.
const PART_DIGESTS: &str = "unless_parts";

pub(super) fn memos(task: &Task) -> Memos {
    vec![
        (UNLESS_DIGEST, unless_digest(task).map(Into::into)),
        (PART_DIGESTS, part_digests(task).map(|parts| json!(parts))),
    ]
}

/// A digest of `unless` and its variables, without the secrets among them.
fn unless_digest(task: &Task) -> Option<String> {
    let unless = task.config.unless.as_ref()?;
    let arguments = json!([
        unless.known().filter(|_| !unless.is_sensitive()),
        task.env.known().filter(|_| !task.env.is_sensitive()),
    ]);
    digest(task, &arguments)
}

fn part_digests(task: &Task) -> Option<[String; 2]> {
    let (unless, dir) = (task.config.unless.as_ref()?, &task.config.dir);
    let unless = json!([unless.known().filter(|_| !unless.is_sensitive())]);
    let dir = dir.known().filter(|_| !dir.is_sensitive());
    let dir = json!([dir.map(|dir| dir.to_string_lossy())]);
    Some([digest(task, &unless)?, digest(task, &dir)?])
}

fn digest(task: &Task, arguments: &Json) -> Option<String> {
    let root = &task.step.shared().root;
    let text = comparable::texts(arguments, root, &task.situation.tunnels).pop()?;
    Some(hex::encode(Sha256::digest(text)))
}

pub(super) fn find(task: &Task, plan: &StagePlan, applied: Option<&Record>) -> DriftCheck {
    let has_succeeded = applied.is_some_and(|record| !record.failed && !record.in_flight);
    let recorded: Option<String> = task.step.memo(UNLESS_DIGEST);
    let parts = task
        .step
        .memo::<[String; 2]>(PART_DIGESTS)
        .zip(part_digests(task));
    let is_same = |part: usize| parts.as_ref().map(|(then, now)| then[part] == now[part]);
    let (is_same_check, is_same_dir) = (is_same(0), is_same(1));
    if !has_succeeded || recorded.is_none() || plan.action != StageAction::Run {
        DriftCheck::default()
    } else if !plan.deferred.is_empty() {
        DriftCheck::unchecked("it needs a value that does not exist now")
    } else if recorded == unless_digest(task) && is_same_dir != Some(false) {
        let undone = Drift::new("command", DriftKind::Undone);
        DriftCheck::of(vec![undone.with_note("`unless` no longer holds")])
    } else if is_same_check == Some(true) {
        DriftCheck::unchecked(
            "`unless` no longer holds, and the cause may be drift or the edit of `env` or `dir`",
        )
    } else {
        DriftCheck::default()
    }
}
