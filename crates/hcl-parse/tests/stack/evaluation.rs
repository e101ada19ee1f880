use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::json;
use stack_hcl_parse::stack::*;

use crate::folder::{Folder, Known, known, stages};

fn tool(stack: &str, address: &str) -> ToolConfig {
    let context = Folder::new(stack).context(&Assignments::default());
    stages(&context, address, &Known::new())
        .unwrap()
        .remove(0)
        .tool
}

#[test]
fn a_stage_reads_its_instance_its_upstream_and_the_stacks_backend() {
    let folder = Folder::new(
        r#"stack {
  name   = "shop"
  engine = "tofu"
}
backend "s3" {
  key        = "${stack.name}/${stack.environment}/${stage.id}"
  secret_key = "plain"
  endpoints  = { s3 = "http://store" }
  assume_role { role_arn = "role" }
}
helm "up" { chart = "oci://r/c" }
terraform "db" {
  for_each  = { "eu/1" = 3 }
  source    = "git::ssh://git@host/r.git//mod/db?ref=feature%2Fx"
  inputs    = { size = each.value, namespace = helm.up.namespace }
  workspace = null
  env       = { N = 1 }
  timeout   = "1h30m"
  retry { on = ["thrott"] }
  ready {
    http   = "http://db/"
    status = 204
  }
}
"#,
    );
    let context = folder.context(&Assignments::default());
    let stage = stages(
        &context,
        "terraform.db",
        &known(&[("helm.up", json!({"namespace": "ns"}))]),
    )
    .unwrap()
    .remove(0);
    assert_eq!(stage.address.to_string(), r#"terraform.db["eu/1"]"#);
    assert_eq!(
        (stage.timeout, stage.env.known().unwrap()["N"].as_str()),
        (Some(Duration::from_secs(5400)), "1")
    );
    assert!(stage.retry.unwrap().on[0].is_match("throttled"));
    assert!(matches!(&stage.ready[0].probe, Probe::Http { status, .. } if status == &[204]));
    assert_eq!(stage.arguments.expose_secrets(), ["plain"]);
    let ToolConfig::Terraform(db) = stage.tool else {
        panic!()
    };
    let git = GitSource {
        url: "ssh://git@host/r.git".into(),
        subdir: "mod/db".into(),
        reference: Some("feature/x".into()),
    };
    assert_eq!(
        (db.source.known(), db.engine, db.workspace),
        (
            Some(&Source::Git(git)),
            Some(stack_hcl_parse::terraform::Engine::Tofu),
            None
        )
    );
    assert_eq!(
        db.inputs.value.expose_json(),
        Some(json!({"namespace": "ns", "size": 3}))
    );
    assert_eq!(db.inputs.span_of("size").text(), "size = each.value");
    let backend = json!({
        "assume_role": {"role_arn": "role"}, "endpoints": {"s3": "http://store"},
        "key": "shop/default/db-eu%2F1", "secret_key": "plain",
    });
    assert_eq!(
        db.backend.unwrap().arguments.value.expose_json(),
        Some(backend)
    );

    let ToolConfig::Terraform(early) = stages(&context, "terraform.db", &Known::new())
        .unwrap()
        .remove(0)
        .tool
    else {
        panic!()
    };
    assert_eq!(early.inputs.value.unknown_paths(), ["namespace"]);
}

#[test]
fn a_default_release_is_valid_and_its_own() {
    let long = "x".repeat(60);
    let keys =
        format!(r#"["api", "API", "a_b", "a-b", "a.b", "a b", "", "é", "{long}1", "{long}2"]"#);
    let context = Folder::new(&format!(
        "helm \"My_app\" {{\n  for_each = toset({keys})\n  chart = \"oci://r/c\"\n}}\n"
    ))
    .context(&Assignments::default());
    let releases = stages(&context, "helm.My_app", &Known::new())
        .unwrap()
        .into_iter()
        .map(|stage| match stage.tool {
            ToolConfig::Helm(helm) => helm.release.known().unwrap().clone(),
            _ => panic!(),
        });
    let releases: BTreeSet<_> = releases.collect();
    let valid = regex::Regex::new("^[a-z0-9]([-a-z0-9]{0,51}[a-z0-9])?$").unwrap();
    assert!(
        releases.iter().all(|release| valid.is_match(release)),
        "{releases:?}"
    );
    assert_eq!(releases.len(), 10);
    // A change to these names would orphan releases that exist.
    insta::assert_debug_snapshot!(releases);
}

#[test]
fn a_chart_is_found_in_a_repository_or_a_registry() {
    let chart = |arguments: &str| match tool(&format!("helm \"h\" {{\n{arguments}\n}}"), "helm.h") {
        ToolConfig::Helm(helm) => helm.chart.known().unwrap().clone(),
        _ => panic!(),
    };
    let repository = Chart::Repository {
        url: "https://r".into(),
        name: "c".into(),
    };
    assert_eq!(
        chart("chart = \"c\"\nrepository = \"https://r\""),
        repository
    );
    assert_eq!(
        chart("chart = \"c\"\nrepository = \"oci://r/\""),
        Chart::Oci("oci://r/c".into())
    );
    let git = GitSource {
        url: "git@host:r.git".into(),
        subdir: "c".into(),
        reference: None,
    };
    assert_eq!(
        chart("chart = \"git::git@host:r.git//c/\""),
        Chart::Source(Source::Git(git))
    );
}

#[test]
fn a_cluster_can_be_chosen_and_its_certificate_be_base64() {
    let folder = Folder::new(
        r#"cluster "file" { kubeconfig = "kube/config" }
cluster "cloud" {
  host           = "10.0.0.1"
  ca_certificate = base64encode("-----BEGIN CERTIFICATE-----\nx\n")
  token          = "t0ken\n"
}
task "t" {
  for_each = { a = true, b = false }
  cluster  = each.value ? cluster.cloud : cluster.file
  command  = ["true"]
}
"#,
    );
    let checked = folder.context(&Assignments::default()).check();
    let access = |position: usize| match &checked.stages[position].tool {
        ToolConfig::Task(task) => task
            .cluster
            .as_ref()
            .unwrap()
            .known()
            .unwrap()
            .access
            .clone(),
        _ => panic!(),
    };
    let cloud = ClusterAccess::Direct {
        host: "https://10.0.0.1".into(),
        ca_certificate: Some("-----BEGIN CERTIFICATE-----\nx\n".into()),
        login: ClusterLogin::Token("t0ken".into()),
    };
    assert_eq!(access(0), cloud);
    assert_eq!(
        access(1),
        ClusterAccess::Kubeconfig {
            path: Some(folder.path("kube/config")),
            context: None
        }
    );
    assert_eq!(checked.stages[0].arguments.expose_secrets(), ["t0ken"]);
}

#[test]
fn what_a_run_finds_missing_is_explained() {
    let folder = Folder::new(
        r#"terraform "up" { source = "git::https://host/r.git" }
helm "off" { chart = "oci://r/c" }
locals { slow = terraform.up.outputs.timeout }
task "misspelt" { command = [terraform.up.outputs.endpont, helm.off.release] }
task "guarded" { command = [try(terraform.up.outputs.endpont, helm.off.release, "fallback")] }
task "late" {
  command = ["true"]
  timeout = local.slow
}
nomad "nowhere" {
  jobspec = "job"
  address = terraform.up.outputs.endpoint
}
"#,
    );
    let context = folder.context(&Assignments::default());
    let results = known(&[
        ("terraform.up", json!({"outputs": {"endpoint": null}})),
        ("helm.off", json!(null)),
    ]);
    let failures = ["task.misspelt", "task.late", "nomad.nowhere"]
        .map(|stage| folder.show(&stages(&context, stage, &results).unwrap_err()));
    insta::assert_snapshot!(failures.concat());
    let ToolConfig::Task(guarded) = stages(&context, "task.guarded", &results)
        .unwrap()
        .remove(0)
        .tool
    else {
        panic!()
    };
    assert_eq!(guarded.command.known().unwrap(), &["fallback"]);
}

#[test]
fn a_dropped_key_can_still_be_evaluated() {
    let folder = Folder::new(
        r#"variable "apps" { default = { api = "1" } }
helm "app" {
  for_each  = var.apps
  chart     = "oci://r/c"
  namespace = each.key
  values    = { tag = var.apps[each.key] }
  wait      = each.value != "0"
}
"#,
    );
    let context = folder.context(&Assignments::default());
    let dropped = Instance::bare(r#"helm.app["web"]"#.parse().unwrap());
    let ToolConfig::Helm(helm) = context
        .stage(&context.stack().blocks()[0], &dropped, &Known::new())
        .unwrap()
        .tool
    else {
        panic!()
    };
    assert_eq!(
        (
            helm.release.known().unwrap().as_str(),
            helm.namespace.known().unwrap().as_str()
        ),
        ("app-web", "web")
    );
    assert!(!helm.values.value.is_wholly_known());
}

#[test]
fn a_removed_block_needs_little() {
    let ToolConfig::Helm(helm) = tool(
        r#"removed "helm" "old" { destroy = true }"#,
        "removed.helm.old",
    ) else {
        panic!()
    };
    assert_eq!(
        (helm.release.known().unwrap().as_str(), helm.chart.known()),
        ("old", None)
    );

    let stack = r#"removed "task" "old" { destroy = ["./undo.sh"] }"#;
    assert_eq!(
        Folder::new(stack).stack().blocks()[0].removal_destroys(),
        Some(true)
    );
    let ToolConfig::Task(task) = tool(stack, "removed.task.old") else {
        panic!()
    };
    assert_eq!(task.destroy.unwrap().known().unwrap(), &["./undo.sh"]);
}

#[test]
fn instances_wait_for_their_keys_but_not_their_values() {
    let stack = |count: &str| {
        format!(
            "nomad \"up\" {{ jobspec = \"job\" }}\ntask \"t\" {{\n  {count}\n  command = [\"true\"]\n}}\n"
        )
    };
    let instances = |count: &str| {
        let context = Folder::new(&stack(count)).context(&Assignments::default());
        context
            .instances(&context.stack().blocks()[1], &Known::new())
            .unwrap()
    };
    assert!(matches!(
        instances("for_each = nomad.up.services"),
        Instances::Unknown
    ));
    assert!(matches!(
        instances("for_each = toset([\"a\", nomad.up.id])"),
        Instances::Unknown
    ));
    assert!(matches!(
        instances("enabled = nomad.up.id != \"\""),
        Instances::Unknown
    ));
    assert!(matches!(
        instances("enabled = false\nfor_each = null"),
        Instances::Disabled
    ));
    assert!(matches!(instances("for_each = toset([])"), Instances::Keyed(none) if none.is_empty()));
    assert!(
        matches!(instances("for_each = { a = nomad.up.id, b = sensitive(1) }"), Instances::Keyed(two) if two.len() == 2)
    );
}

#[test]
fn tunnels_and_data_sources_get_their_defaults() {
    let folder = Folder::new(
        r#"tunnel "t" {
  target      = "svc/vault"
  remote_port = "8200"
}
data "command" "c" { command = ["sops", "-d", "x"] }
"#,
    );
    let context = folder.context(&Assignments::default());
    let blocks = context.stack().blocks();
    let tunnel = context.tunnel(&blocks[0], &Known::new()).unwrap();
    assert_eq!(
        tunnel.target.known(),
        Some(&TunnelTarget::Service("vault".into()))
    );
    assert_eq!(
        (
            tunnel.remote_port.known(),
            tunnel.namespace.known().unwrap().as_str()
        ),
        (Some(&8200), "default")
    );
    let DataSource::Command(command) = context.data(&blocks[1], &Known::new()).unwrap().source
    else {
        panic!()
    };
    assert_eq!(
        (command.sensitive, command.dir.known()),
        (true, Some(&folder.path("")))
    );
}

#[test]
fn an_argument_that_is_left_out_or_null_has_its_default() {
    let folder = Folder::new(
        r#"
tunnel "a" {
  target      = "pod/a"
  remote_port = 1
}
task "a" {
  command = ["true"]
  retry { delay = null }
  ready { tcp = "a:1" }
}
helm "a" {
  chart = "oci://a/b"
  wait  = null
}
"#,
    );
    let context = folder.context(&Assignments::default());
    let five_minutes = Duration::from_secs(300);
    let tunnel = context.tunnel(&context.stack().blocks()[0], &Known::new());
    assert_eq!(tunnel.unwrap().timeout, five_minutes);

    let stage = |address| stages(&context, address, &Known::new()).unwrap().remove(0);
    let (task, helm) = (stage("task.a"), stage("helm.a"));
    let retry = task.retry.unwrap();
    assert_eq!((retry.attempts, retry.delay), (3, Duration::from_secs(5)));
    assert_eq!((task.timeout, task.ready[0].timeout), (None, five_minutes));
    let (ToolConfig::Task(task), ToolConfig::Helm(helm)) = (task.tool, helm.tool) else {
        panic!()
    };
    assert_eq!((task.run_on, task.before_destroy), (vec![1], false));
    assert_eq!((helm.wait, helm.take_ownership), (true, false));
    assert_eq!(helm.namespace.known().unwrap(), "default");
}
