use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use super::*;
use crate::eval::Value;

/// The provider's `address`. `None` is unknown.
fn address(files: &[(&str, &str)], variables: Json) -> Option<Json> {
    let it = sample(files);
    let variables: BTreeMap<_, _> = (variables.as_object().unwrap().iter())
        .map(|(name, json)| (name.clone(), Value::from_json(json)))
        .collect();
    let resources = |address: &InstanceAddress| {
        (address.to_string() == "t_r.server[0]").then(|| Value::from_json(&json!({"url": "own"})))
    };
    let settings =
        ModuleValues::new(&it.tree, &variables, &resources).provider_settings(it.id("provider.t"));
    let (_, value, _) = settings
        .iter()
        .find(|(name, ..)| name == "address")
        .unwrap();
    value.expose_json()
}

#[test]
fn a_setting_follows_a_count_through_a_child_module() {
    let root = r#"variable "on" { default = true }
module "m" {; source = "./m"; on = var.on;}
provider "t" { address = module.m.url }"#;
    let child = r#"variable "on" { type = bool }
resource "t_r" "server" { count = var.on ? 1 : 0 }
output "url" { value = try(t_r.server[0].url, "") }"#;
    let files = [("main.tf", root), ("m/main.tf", child)];
    assert_eq!(address(&files, json!({})), None);
    assert_eq!(address(&files, json!({"on": "false"})), Some(json!("")));
}

#[test]
fn a_setting_is_made_of_what_is_known_of_a_resource() {
    let root = r#"variable "n" {}
resource "t_r" "server" { count = var.n }
provider "t" { address = coalesce(one(t_r.server[*].url), "spare") }"#;
    let with = |n| address(&[("main.tf", root)], json!({ "n": n }));
    assert_eq!(
        [with(1), with(0)],
        [Some(json!("own")), Some(json!("spare"))]
    );
}

#[test]
fn a_cycle_and_a_long_chain_are_unknown() {
    let chain: String = (0..5000)
        .map(|n| format!("l{n} = local.l{};", n + 1))
        .collect();
    for locals in [
        "l0 = local.l1; l1 = local.l0;".to_owned(),
        chain + "l5000 = 1;",
    ] {
        let root = format!("locals {{;{locals}}};provider \"t\" {{ address = local.l0 }}");
        assert_eq!(address(&[("main.tf", &root)], json!({})), None);
    }
}
