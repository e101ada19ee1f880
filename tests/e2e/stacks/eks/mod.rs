//! `stacks/examples/eks`, with the real providers, a mock of AWS and a real API server.

mod account;

use serde_json::json;
use stack_e2e::Test;

use self::account::{ADMIN, Account};
use crate::modules::*;

/// The API server has no nodes, so the chart's pods never become ready.
const NO_WAIT: &str = "resource \"helm_release\" \"sites\" {\n  wait = false\n}\n";

/// One test, as each command of the aws provider costs seconds.
#[test]
#[ignore = "full tier"]
fn it_is_built_in_rounds_changed_in_one_apply_and_destroyed_backwards() {
    let t = Test::isolated();
    let account = Account::open(&t);
    t.copy_example("eks")
        .write("platform/test_override.tf", NO_WAIT)
        .set_env("STACK_VAR_admin_arn", ADMIN);
    // Where a provider with an unknown address would go.
    let decoy = t.decoy();
    t.set_env("KUBE_HOST", &decoy.url);
    let at_first = account.inventory();

    build(&t, &account);
    change(&t, &account);
    destroy(&t, &account);

    assert_eq!(account.inventory(), at_first);
    decoy.assert_untouched();
}

fn build(t: &Test, account: &Account) {
    t.apply();
    let rounds = t.applies();
    let round_of = |address: &str| {
        let holds = |targets: &Vec<String>| targets.iter().any(|target| target == address);
        rounds.iter().position(holds)
    };
    for needed in [
        "aws_route.nat",
        "aws_eks_node_group.main",
        "aws_eks_access_policy_association.admin",
    ] {
        assert_eq!(round_of(needed), Some(0), "{needed} in {rounds:?}");
    }
    assert_eq!(round_of("helm_release.sites"), Some(1), "{rounds:?}");
    assert_eq!(rounds[2..], [[""; 0]]);

    assert_eq!(replicas_and_hostname(account), ["2", "shop.example.com"]);
    let built = account.inventory();
    for kind in ["nat-", "role/shop-nodes", "cluster/shop", "access-entry"] {
        assert!(built.iter().any(|id| id.starts_with(kind)), "{built:?}");
    }
}

fn change(t: &Test, account: &Account) {
    t.edit("stack.hcl", "{ team =", "{ tier = \"gold\", team =")
        .edit("stack.hcl", "= 2", "= 3")
        .edit("stack.hcl", "shop.example.com", "store.example.com")
        .forget_calls();
    let plan = t.plan();
    let planned = stage(&plan, "terraform.platform");
    let mut shown = changes(planned);
    shown.sort();
    assert_eq!(
        shown,
        [
            "update aws_eks_cluster.main",
            "update helm_release.sites",
            "update kubernetes_manifest.site",
        ]
    );
    assert_eq!(deferred(planned), [""; 0]);
    t.apply();
    assert_eq!(t.applies(), [[""; 0]]);

    let tags = json!({ "team": "platform", "tier": "gold" });
    assert_eq!(account.cluster_tags("shop"), tags);
    assert_eq!(replicas_and_hostname(account), ["3", "store.example.com"]);
}

fn destroy(t: &Test, account: &Account) {
    assert_ne!(account.in_cluster(), [""; 0]);
    t.destroy();
    let removals = account.removals();
    for removal in &removals {
        assert_eq!(removal.in_cluster, [""; 0], "at {}", removal.what);
    }
    for needed in ["DeleteRoute", "/node-groups/", "/access-entries/"] {
        let mut removed = removals.iter().map(|removal| &removal.what);
        assert!(removed.any(|what| what.contains(needed)), "{removals:?}");
    }
    assert_eq!(resources(t, "platform"), [""; 0]);
}

fn replicas_and_hostname(account: &Account) -> [String; 2] {
    [("deployment/sites", "replicas"), ("site/shop", "hostname")].map(|(object, field)| {
        account.kubectl(&format!(
            "get -n sites {object} -o jsonpath={{.spec.{field}}}"
        ))
    })
}
