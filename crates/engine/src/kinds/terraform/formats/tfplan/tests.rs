use std::collections::BTreeSet;

use prost::Message;
use rmpv::Value as Pack;
use serde_json::{Value as Json, json};
use stack_hcl_parse::terraform::Engine;

use super::as_shown;
use super::messages::{self, Change, Output, Packed, Path, Plan, Resource, Step};
use crate::kinds::terraform::formats::state::State;

const UNKNOWN: &str = "?";

fn pack(json: &Json) -> Pack {
    match json {
        Json::String(text) if text == UNKNOWN => Pack::Ext(0, vec![0]),
        Json::String(text) => text.as_str().into(),
        Json::Number(it) => (it.as_i64().map(Pack::from)).unwrap_or(it.as_f64().unwrap().into()),
        Json::Array(items) => Pack::Array(items.iter().map(pack).collect()),
        Json::Object(it) => Pack::Map(it.iter().map(|(k, v)| (k[..].into(), pack(v))).collect()),
        _ => json.as_bool().map_or(Pack::Nil, Pack::from),
    }
}

fn packed(pack: &Pack) -> Packed {
    let mut message_pack = Vec::new();
    rmpv::encode::write_value(&mut message_pack, pack).unwrap();
    Packed { message_pack }
}

fn typed(ty: Json, value: Json) -> Packed {
    let ty = Pack::Binary(ty.to_string().into_bytes());
    packed(&Pack::Array(vec![ty, pack(&value)]))
}

fn path(steps: Json) -> Path {
    let step = |step: &Json| Step {
        attribute: step.as_str().unwrap_or_default().to_owned(),
        key: (!step.is_string()).then(|| typed(json!("number"), step.clone())),
    };
    let steps = steps.as_array().unwrap().iter().map(step).collect();
    Path { steps }
}

fn resource(address: &str, action: i32, values: &[Json]) -> Resource {
    let change = Change {
        action,
        values: values.iter().map(|it| packed(&pack(it))).collect(),
        ..Change::default()
    };
    Resource {
        address: address.to_owned(),
        change,
        ..Resource::default()
    }
}

fn plan(resources: Vec<Resource>) -> Plan {
    Plan {
        format: 3,
        engine_version: "1.15.5".to_owned(),
        resources,
        ..Plan::default()
    }
}

/// Only `a_b.c` is in the state, and was refreshed.
fn read_as(engine: Engine, plan: &Plan, stored: Json) -> Option<Json> {
    let instances = json!([{ "attributes": stored }]);
    let resource = json!({ "mode": "managed", "type": "a_b", "name": "c", "instances": instances });
    let state = json!({ "version": 4, "resources": [resource] }).to_string();
    let state = State::parse(state.as_bytes()).unwrap();
    let refreshed = BTreeSet::from(["a_b.c".to_owned()]);
    as_shown(&plan.encode_to_vec(), engine, &state, &refreshed)
}

fn read(plan: &Plan) -> Option<Json> {
    read_as(Engine::Terraform, plan, Json::Null)
}

#[test]
fn unknowns_and_secrets_get_their_marks() {
    let after = json!({ "id": UNKNOWN, "size": 1.5, "users": [{ "key": "k" }, UNKNOWN] });
    let mut created = resource("a_b.c", messages::CREATE, &[after]);
    let paths = [json!(["id"]), json!(["users", 0, "key"]), json!(["gone"])];
    created.change.sensitive_after = paths.map(path).into();
    let shown = read(&plan(vec![created])).unwrap();
    let change = &shown["resource_changes"][0]["change"];
    assert_eq!(
        change["after"],
        json!({ "size": 1.5, "users": [{ "key": "k" }, null] })
    );
    assert_eq!(
        change["after_unknown"],
        json!({ "id": true, "users": [{}, true] })
    );
    assert_eq!(
        change["after_sensitive"],
        json!({ "id": true, "users": [{ "key": true }, false] })
    );
}

#[test]
fn a_text_that_may_be_a_number_is_settled_by_the_state_or_left_to_show() {
    let after = |text: &str, stored: Json| {
        let created = resource("a_b.c", messages::CREATE, &[json!({ "v": text })]);
        let shown = read_as(
            Engine::Terraform,
            &plan(vec![created]),
            json!({ "v": stored }),
        );
        shown.map(|it| it["resource_changes"][0]["change"]["after"]["v"].to_string())
    };
    for text in ["1.5", "12", "1.10", "01.1", "1.2.3", "1e3", ""] {
        assert_eq!(after(text, Json::Null), Some(format!("{text:?}")));
    }
    for text in ["1.29", "-0.1", "18446744073709551616"] {
        assert_eq!(after(text, Json::Null), None);
        assert_eq!(after(text, json!("old")), Some(format!("{text:?}")));
        assert_eq!(after(text, json!(7)), Some(text.to_owned()));
    }
}

#[test]
fn an_output_is_read_by_its_own_type() {
    let ty = json!(["object", { "n": ["list", "number"], "s": "string" }]);
    let change = Change {
        action: messages::CREATE,
        values: vec![typed(ty.clone(), json!({ "n": ["0.1"], "s": "0.1" }))],
        ..Change::default()
    };
    let mut plan = plan(Vec::new());
    plan.outputs.push(Output {
        name: "o".to_owned(),
        change,
        sensitive: true,
    });
    assert_eq!(
        read(&plan).unwrap()["planned_values"]["outputs"]["o"],
        json!({ "sensitive": true, "type": ty, "value": { "n": [0.1], "s": "0.1" } })
    );
}

#[test]
fn changes_come_in_the_order_of_show() {
    let order = [
        "data.z_z.z",
        "a_b.c[2]",
        "a_b.c[10]",
        "module.z.a_b.c",
        "module.a.module.a.a_b.c",
    ];
    let create = |address: &&str| resource(address, messages::CREATE, &[json!({})]);
    let shown = read(&plan(order.iter().rev().map(create).collect())).unwrap();
    let changes = shown["resource_changes"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(changes.iter().map(|it| it["address"].clone())),
        order
    );
}

#[test]
fn a_value_whose_secrets_may_be_unmarked_is_left_to_show() {
    let value = [json!({ "key": "k" })];
    let delete = |address| resource(address, messages::DELETE, &value);
    assert!(read(&plan(vec![delete("a_b.c")])).is_some());
    assert!(read(&plan(vec![delete("a_b.not_refreshed")])).is_none());

    for replacement in [6, 7] {
        let sides = [value[0].clone(), value[0].clone()];
        assert!(read(&plan(vec![resource("a_b.c", replacement, &sides)])).is_none());
    }

    let mut deposed = delete("a_b.c");
    deposed.deposed_key = "00000001".to_owned();
    assert!(read(&plan(vec![deposed])).is_none());

    let sides = [Json::Null, json!({ "key": "k" })];
    let mut reads = plan(vec![resource("data.a_b.c", messages::READ, &sides)]);
    assert!(read(&reads).is_some());
    reads.engine_version = "1.11.5".to_owned();
    assert!(read_as(Engine::Tofu, &reads, Json::Null).is_none());
}

#[test]
fn drift_takes_the_marks_of_what_was_refreshed() {
    let drifted = |now: Json| {
        let stored = json!({ "login": [{ "key": "old" }] });
        let mut drift = resource("a_b.c", messages::UPDATE, &[stored, now]);
        drift.change.sensitive_after = vec![path(json!(["login", 0, "key"]))];
        let mut plan = plan(Vec::new());
        plan.drift.push(drift);
        read(&plan).map(|it| it["resource_drift"][0]["change"]["before_sensitive"].clone())
    };
    assert_eq!(
        drifted(json!({ "login": [{ "key": "new" }] })),
        Some(json!({ "login": [{ "key": true }] }))
    );
    assert_eq!(drifted(json!({ "login": [] })), None);
}

#[test]
fn what_the_tests_have_not_seen_is_left_to_show() {
    let edits: [fn(&mut Plan); 7] = [
        |plan| plan.format = 4,
        |plan| plan.engine_version = "1.15.6".to_owned(),
        |plan| plan.engine_version = "1.11.5".to_owned(),
        |plan| plan.invocations.push(Vec::new()),
        |plan| plan.resources[0].change.action = 9,
        |plan| plan.resources[0].reason = 14,
        |plan| plan.resources[0].change.import = Some(Default::default()),
    ];
    for (at, edit) in edits.into_iter().enumerate() {
        let mut plan = plan(vec![resource("a_b.c", messages::CREATE, &[json!({})])]);
        assert!(read(&plan).is_some());
        edit(&mut plan);
        assert!(read(&plan).is_none(), "edit {at}");
    }
    let (state, none) = (State::default(), BTreeSet::new());
    assert!(as_shown(b"\xff\xff", Engine::Terraform, &state, &none).is_none());
}
