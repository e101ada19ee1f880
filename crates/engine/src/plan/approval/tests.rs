use super::*;
use crate::plan::model::Deferred;

fn plan(stage: &str, changes: &[(&str, ChangeAction)], deferred: &[&str]) -> StagePlan {
    let mut plan = StagePlan::new(stage.parse().unwrap(), StageAction::Update);
    plan.facts.coverage = crate::kinds::traits(plan.address.kind).coverage;
    plan.changes = changes
        .iter()
        .map(|(address, action)| Change::new(*address, *action))
        .collect();
    plan.deferred = deferred
        .iter()
        .map(|address| Deferred {
            address: (*address).into(),
            waits_for: Vec::new(),
        })
        .collect();
    plan
}

fn exceeded(approved: &StagePlan, now: &StagePlan) -> Vec<String> {
    let mut bounds = Approved::default();
    bounds.approve(approved);
    bounds
        .unapproved_changes(now)
        .into_iter()
        .map(|change| change.address)
        .collect()
}

#[test]
fn deferred_parts_cover_creates_and_updates_only() {
    let approved = plan(
        "terraform.a",
        &[("x.shown", ChangeAction::Update)],
        &["module.m.x.later"],
    );
    let now = [
        ("x.shown", ChangeAction::Replace),
        ("module.m[\"p\"].x.later[0]", ChangeAction::Create),
        ("module.m[\"p\"].x.later[1]", ChangeAction::Delete),
        ("module.m[\"p\"].x.later_too", ChangeAction::Create),
    ];
    assert_eq!(
        exceeded(&approved, &plan("terraform.a", &now, &[])),
        [now[0].0, now[2].0, now[3].0]
    );
}

#[test]
fn an_unknown_for_each_covers_new_instances() {
    let approved = plan("helm.app", &[], &["helm.app"]);
    let now = [
        ("ConfigMap/a/b", ChangeAction::Create),
        ("Secret/a/b", ChangeAction::Delete),
    ];
    assert_eq!(
        exceeded(&approved, &plan("helm.app[\"api\"]", &now, &[])),
        ["Secret/a/b"]
    );
    assert_eq!(
        exceeded(&approved, &plan("helm.other", &now[..1], &[])),
        ["ConfigMap/a/b"]
    );
}
