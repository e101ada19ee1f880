//! `defaults` blocks: what a stage gets from them, and what it then waits for.

use serde_json::json;
use stack_hcl_parse::stack::{Assignments, Source, StageConfig, ToolConfig};

use crate::folder::{Folder, known, stages};

fn stage(folder: &Folder, address: &str) -> StageConfig {
    let context = folder.context(&Assignments::default());
    stages(&context, address, &known(&[])).unwrap().remove(0)
}

fn waits_for(folder: &Folder, address: &str) -> Vec<String> {
    let stack = folder.stack();
    let references = stack.block(&address.parse().unwrap()).unwrap().references();
    references.iter().map(|it| it.target.to_string()).collect()
}

#[test]
fn objects_are_merged_and_all_else_is_replaced() {
    let folder = Folder::new(
        r#"
defaults "helm" {
  chart     = "oci://registry.test/app"
  namespace = "shared"
  timeout   = "1m"
  env       = { A = "1", B = "1" }
  values    = { tags = { team = "a", stage = stage.id }, zones = [1, 2], size = 1, key = try(each.key, "-") }
  retry { attempts = 5 }
  ready { tcp = "default.test:1" }
}
helm "app" {
  namespace = "own"
  timeout   = null
  env       = { B = "2" }
  values    = [{ tags = { team = "b" } }, { zones = [3], size = null }]
  retry { delay = "1s" }
  ready { tcp = "own.test:1" }
}
"#,
    );
    let app = stage(&folder, "helm.app");
    let ToolConfig::Helm(helm) = app.tool else {
        panic!("another kind")
    };
    assert_eq!(
        helm.values.value.expose_json().unwrap(),
        json!({ "tags": { "team": "b", "stage": "app" }, "zones": [3], "size": null, "key": "-" })
    );
    let mut others = app.arguments.expose_json().unwrap();
    others.as_object_mut().unwrap().remove("values");
    assert_eq!(
        others,
        json!({
            "chart": "oci://registry.test/app",
            "namespace": "own",
            "env": { "A": "1", "B": "2" },
            "retry": { "attempts": 5, "delay": "1s" },
            "ready": [{ "tcp": "own.test:1" }],
        })
    );
}

#[test]
fn unknown_and_sensitive_parts_stay_what_they_are() {
    let folder = Folder::new(
        r#"
data "command" "a" { command = ["a"] }
defaults "task" {
  command  = ["a"]
  triggers = sensitive({ secret = "s", open = data.command.a.stdout, both = { a = 1 } })
}
task "a" { triggers = { plain = "p", open = { b = 1 }, both = { b = 2 } } }
"#,
    );
    let triggers = stage(&folder, "task.a").arguments.get("triggers").unwrap();
    let part = |name| triggers.get(name).unwrap();
    assert!(part("secret").is_sensitive() && !part("plain").is_sensitive());
    assert!(!part("open").is_known() && part("both").is_sensitive());
    assert_eq!(part("both").expose_json(), Some(json!({ "a": 1, "b": 2 })));
}

#[test]
fn only_a_default_that_has_an_effect_is_waited_for() {
    let reader = "variable \"vpc\" { type = string }\noutput \"id\" { value = 1 }";
    let folder = Folder::new(
        r#"
locals { vpc = terraform.net.outputs.id }
defaults "terraform" {
  source     = "./${stage.name}"
  inputs     = { vpc = local.vpc }
  depends_on = [terraform.first]
}
terraform "first" {}
terraform "net" {}
terraform "app" {}
terraform "own" { inputs = { vpc = terraform.app.outputs.id } }
"#,
    )
    .with("first/main.tf", "output \"id\" { value = 1 }")
    .with(
        "net/main.tf",
        reader.replace("type = string", "default = 1"),
    )
    .with("app/main.tf", reader)
    .with("own/main.tf", reader);
    assert_eq!(folder.validate(), "");
    assert!(waits_for(&folder, "terraform.first").is_empty());
    assert_eq!(waits_for(&folder, "terraform.net"), ["terraform.first"]);
    let first = "terraform.first";
    assert_eq!(waits_for(&folder, "terraform.app"), ["local.vpc", first]);
    assert_eq!(
        waits_for(&folder, "terraform.own"),
        ["terraform.app", first]
    );
}

#[test]
fn a_default_is_read_in_its_own_file() {
    let folder = Folder::new("stack { include = [\"shared/defaults.hcl\"] }\nterraform \"a\" {}")
        .with(
            "shared/defaults.hcl",
            "defaults \"terraform\" {\n  source = \"./module\"\n  inputs = { size = \"big\", other = 1 }\n}",
        )
        .with("shared/module/main.tf", "variable \"size\" { type = number }");
    let ToolConfig::Terraform(config) = stage(&folder, "terraform.a").tool else {
        panic!("another kind")
    };
    let module = Source::Local(folder.path("shared/module"));
    assert_eq!(config.source.known(), Some(&module));
    let found = folder.validate();
    assert!(
        found.contains("shared/defaults.hcl:3 `size = \"big\"`"),
        "{found}"
    );
    assert!(!found.contains("other"), "{found}");
}

#[test]
fn an_argument_that_rules_the_default_out_wins() {
    let folder =
        Folder::new("defaults \"nomad\" { file = \"job.hcl\" }\nnomad \"a\" { jobspec = \"job\" }");
    assert!(stage(&folder, "nomad.a").arguments.get("file").is_none());
}

#[test]
fn each_mistake_is_reported_once() {
    let found = Folder::new(
        r#"
defaults "task" {
  for_each = toset(["a"])
  comand   = ["a"]
  env      = { A = var.missing }
  triggers = each.key
}
defaults "task" {}
defaults "helm" { namespace = local.missing }
defaults "terrafrom" {}
task "a" {}
task "b" { for_each = toset(["a"]) }
"#,
    )
    .validate();
    let errors: Vec<_> = found
        .lines()
        .filter_map(|it| it.strip_prefix("error: "))
        .collect();
    assert_eq!(
        errors,
        [
            "`for_each` cannot have a default",
            "unknown argument `comand` in `defaults \"task\"`",
            "`var.missing` is not declared",
            "`defaults \"task\"` is declared twice",
            "`local.missing` is not declared",
            "unknown kind \"terrafrom\" of `defaults` block",
            "`each` cannot be used for `task.a`, which has no `for_each`",
        ]
    );
}
