use serde_json::{Value as Json, json};
use stack_hcl_parse::terraform::{Engine, ModuleTree};

use super::moves;
use super::plan_file::{PlanFile, Verb};
use super::state::State;

fn tree(source: &str) -> ModuleTree {
    let dir = tempfile::TempDir::new().unwrap();
    std::fs::write(dir.path().join("main.tf"), source.replace(';', "\n")).unwrap();
    ModuleTree::read(dir.path(), Engine::Terraform, None, dir.path())
}

fn plan(changes: &[Json]) -> PlanFile {
    let entries = changes
        .iter()
        .map(|it| json!({ "address": "a_b.c", "change": it }));
    let document = json!({ "resource_changes": entries.collect::<Json>() });
    PlanFile::parse(document.to_string().as_bytes(), &tree("")).unwrap()
}

#[test]
fn an_action_that_is_not_known_counts_as_a_replacement() {
    for (actions, verb) in [
        (json!(["no-op"]), Verb::Keep),
        (json!(["forget"]), Verb::Forget),
        (json!(["create", "delete"]), Verb::Replace),
        (json!(["teleport"]), Verb::Replace),
    ] {
        assert_eq!(
            plan(&[json!({ "actions": actions })]).resources[0].verb,
            verb
        );
    }
}

#[test]
fn a_planned_value_carries_its_marks() {
    let plan = plan(&[json!({
        "actions": ["create"],
        "after": { "name": "n", "key": "k" },
        "after_unknown": { "id": true },
        "after_sensitive": { "key": true },
    })]);
    let attribute = |name| plan.resources[0].sides.after().get(name).unwrap();
    assert!(!attribute("id").is_known());
    assert!(attribute("key").is_sensitive());
    assert!(attribute("name").is_known() && !attribute("name").is_sensitive());
}

#[test]
fn a_create_takes_the_place_of_a_delete_with_the_same_name() {
    let create = |name| json!({ "actions": ["create"], "after": { "name": name, "size": 2 } });
    let delete = json!({ "actions": ["delete"], "before": { "name": "a", "size": 1 } });
    let changes = plan(&[delete, create("a"), create("b")]).resources;
    assert!(changes[1].takes_the_place_of(&changes[0]));
    assert!(!changes[2].takes_the_place_of(&changes[0]));
}

#[test]
fn a_state_is_read_by_instance_and_can_be_copied_in_part() {
    let instances = json!([
        { "index_key": 0, "attributes": { "db_password": "p" } },
        { "index_key": 1, "attributes": {} },
    ]);
    let resource = json!({ "mode": "managed", "type": "a_b", "name": "c", "instances": instances });
    let document = json!({ "version": 4, "resources": [resource] });
    let state = State::parse(document.to_string().as_bytes()).unwrap();
    assert!(state.resources()["a_b.c[0]"].has_sensitive());
    let copy = state.copy_with(|object| object.address.to_string() == "a_b.c[1]");
    let copy = State::parse(&copy).unwrap().resources();
    assert_eq!(Vec::from_iter(copy.keys()), ["a_b.c", "a_b.c[1]"]);
    assert!(State::parse(b" \n").unwrap().is_empty());
    assert!(State::parse(br#"{ "version": 3 }"#).is_err());
}

#[test]
fn an_address_follows_moved_blocks_and_a_new_count() {
    let tree = tree(
        r#"resource "a_b" "last" { count = 2 }
        moved {; from = a_b.first; to = a_b.second;}
        moved {; from = a_b.second; to = a_b.last;}"#,
    );
    for (old, new) in [
        ("a_b.first[1]", "a_b.last[1]"),
        ("a_b.second", "a_b.last[0]"),
        ("a_b.other", "a_b.other"),
    ] {
        assert_eq!(
            moves::new_address(&tree, &old.parse().unwrap()).to_string(),
            new
        );
    }
}
