//! Edits the lists in which an API server says what it serves.

use serde_json::{Value as Json, json};

use crate::plan::Definition;
use crate::system::json::items;

/// The list of one API version, without the kinds that are `replaced` and with those that are `added`.
/// `None` if nothing is served there.
pub(super) fn resources(
    found: Option<Json>,
    api_version: &str,
    replaced: &[Definition],
    added: &[Definition],
) -> Option<Json> {
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    if replaced.iter().chain(added).all(|it| it.group != group) {
        return found;
    }
    let is_replaced =
        |old: &&Json| (replaced.iter()).any(|it| it.group == group && old["kind"] == it.kind);
    let found = found.unwrap_or_default();
    let kept = items(&found["resources"]).filter(|old| !is_replaced(old));
    let mut all: Vec<Json> = kept.cloned().collect();
    for new in replaced.iter().chain(added) {
        let is_served = new.group == group && new.versions.iter().any(|it| it == version);
        if is_served && all.iter().all(|old| old["kind"] != new.kind) {
            all.push(json!({
                "name": new.plural,
                "singularName": new.kind.to_lowercase(),
                "kind": new.kind,
                "namespaced": new.namespaced,
                "verbs": ["get", "list"],
            }));
        }
    }
    (!all.is_empty()).then(|| {
        json!({ "apiVersion": "v1", "kind": "APIResourceList", "groupVersion": api_version, "resources": all })
    })
}

/// Puts `versions` in the place of those that the list of groups has for `group`.
pub(super) fn set_versions(list: &mut Json, group: &str, versions: &[String]) {
    let Some(groups) = list.get_mut("groups").and_then(Json::as_array_mut) else {
        return;
    };
    groups.retain(|it| it["name"] != group);
    let entry =
        |version| json!({ "groupVersion": format!("{group}/{version}"), "version": version });
    let versions: Vec<Json> = versions.iter().map(entry).collect();
    if let Some(first) = versions.first() {
        groups.push(json!({ "name": group, "preferredVersion": first, "versions": versions }));
    }
}

#[test]
fn a_new_definition_replaces_the_versions_of_its_kind_alone() {
    let kinds = |found: &[&str], api_version, replaced: &Definition| {
        let found =
            json!({ "resources": Vec::from_iter(found.iter().map(|it| json!({ "kind": it }))) });
        let list = resources(
            Some(found),
            api_version,
            std::slice::from_ref(replaced),
            &[],
        )?;
        let kinds = items(&list["resources"]).map(|it| it["kind"].as_str().unwrap().to_owned());
        Some(kinds.collect::<Vec<_>>().join(" "))
    };
    let widget = Definition::named("a.test/v2", "Widget");
    assert_eq!(kinds(&[], "a.test/v2", &widget).unwrap(), "Widget");
    assert_eq!(
        kinds(&["Widget", "Gear"], "a.test/v1", &widget).unwrap(),
        "Gear"
    );
    assert_eq!(kinds(&["Widget"], "a.test/v1", &widget), None);
    assert_eq!(kinds(&["Widget"], "b.test/v1", &widget).unwrap(), "Widget");
}
