//! `stack lock`, and the runs that obey its file.

use std::fs;
use std::path::Path;

use serde_json::Value;
use stack_e2e::Test;
use walkdir::WalkDir;

use super::upstream::{Registry, TOKEN, applied_version, git, push};
use crate::modules::actions;

const OWN_FILE: &str = ".terraform.lock.hcl";

fn pins(t: &Test) -> Value {
    serde_json::from_str::<Value>(&t.read("stack.lock")).unwrap()["stages"].take()
}

const FROM_GIT: &str = r#"
variable "ref" { default = "main" }
environment "dev" {}
environment "prod" { variables = { ref = "stable" } }
terraform "app" { source = "git::file://${stack.root}/upstream//app?ref=${var.ref}" }
terraform "other" { source = "git::file://${stack.root}/upstream//app?ref=main" }
"#;

#[test]
fn a_ref_stays_where_it_was_pinned_until_it_is_upgraded() {
    let t = Test::isolated();
    let first = push(&t, "one");
    git(&t, "upstream", "branch stable");
    t.write("stack.hcl", FROM_GIT);
    t.stack(&["lock"]).success().says(&first);
    let (text, url) = (t.read("stack.lock"), "file://${stack.root}/upstream");
    assert_eq!(pins(&t)["terraform.app"]["git"][url]["stable"], first);

    let second = push(&t, "two");
    fs::remove_dir_all(t.path(".stack")).unwrap();
    t.stack(&["lock"]).success().says("No pin has changed");
    assert_eq!(t.read("stack.lock"), text);
    t.write(
        "stack.lock",
        format!("\u{feff}{}", text.replace('\n', "\r\n")),
    );
    t.set_env("STACK_ENV", "dev");
    assert_eq!(applied_version(&t), "one");

    t.write(".gitignore", "upstream\nsaved\n");
    for line in ["init -q", "add .", "commit -qm first"] {
        git(&t, ".", line);
    }
    t.stack(&["plan", "--changed", "--out", "saved"]).success();
    (t.stack(&["lock", "--upgrade", "--only", "terraform.app"])
        .success())
    .says(&format!("main: {first} -> {second}"));
    assert_eq!(pins(&t)["terraform.app"]["git"][url]["stable"], first);
    assert_eq!(pins(&t)["terraform.other"]["git"][url]["main"], first);
    (t.stack(&["apply", "saved"]).exits(3)).says("stack.lock has changed");
    let plan = t.stack(&["plan", "--since", "HEAD", "--changed", "--json"]);
    assert_eq!(actions(&plan.success().json()), ["update terraform.app"]);

    (t.stack(&["plan", "--var", "ref=next"]).exits(1))
        .says("stack.lock does not pin `next`")
        .says("run `stack lock`");
    t.write("stack.lock", "<<<<<<< HEAD");
    (t.stack(&["validate"]).exits(1)).says("stack.lock is damaged");
}

#[test]
#[ignore = "full tier"]
fn new_moved_and_unknown_stages_are_told_apart() {
    let t = Test::isolated();
    let registry = Registry::start(&t, false);
    t.set_env("TF_TOKEN_registry_example_com", TOKEN);
    registry.publish("1.0.0");
    let stage = |name: &str, version: &str| {
        let source = "source = \"registry.example.com/acme/app/any\"";
        format!("terraform \"{name}\" {{\n{source}\nversion = {version}\n}}\n")
    };
    t.write("stack.hcl", stage("old", "\"~> 1.0\""));
    t.stack(&["lock"]).success();
    registry.publish("1.1.0");

    let rest = r#"
moved {
  from = terraform.old
  to   = terraform.app
}
data "command" "version" { command = ["printf", "> 1.0"] }
"#;
    let late = stage("late", "data.command.version.stdout");
    t.write("stack.hcl", stage("app", "\"~> 1.0\"") + &late + rest);
    (t.stack(&["lock"]).success()).says("terraform.late is not fully pinned");
    assert_eq!(
        Vec::from_iter(pins(&t).as_object().unwrap().keys()),
        ["terraform.app"]
    );
    t.write("stack.hcl", t.read("stack.hcl") + &stage("new", "\"< 2\""));
    (t.stack(&["plan"]).success())
        .says("for terraform.new: run `stack lock`")
        .says("for terraform.late, as only a run can tell");
    assert_eq!(applied_version(&t), "1.0.0");
    t.stack(&["lock", "--upgrade"]).success();
    assert_eq!(applied_version(&t), "1.1.0");
}

/// Makes a mirror of the test's own, and returns what publishes the `random` provider in it.
fn mirror(t: &Test) -> impl Fn(&str) {
    t.write("probe/main.tf", "provider \"random\" {}");
    t.terraform("probe", &["init"]).success();
    let installed = t.path("probe/.terraform/providers");
    let files = WalkDir::new(&installed).follow_links(true).into_iter();
    let is_program = |file: &Path| file.to_string_lossy().contains("/terraform-provider-");
    let mut files = files.map(|it| it.unwrap().into_path());
    let program = files.find(|it| is_program(it)).unwrap();
    let mirror = t.path("mirror");
    let config =
        format!("provider_installation {{\n  filesystem_mirror {{ path = {mirror:?} }}\n}}\n");
    t.write("cli.tfrc", config)
        .set_env("TF_CLI_CONFIG_FILE", t.path("cli.tfrc"));
    move |version| {
        let parts = Vec::from_iter(program.strip_prefix(&installed).unwrap());
        let mut dir = mirror.clone();
        dir.extend(parts[..3].iter().chain([&version.as_ref(), &parts[4]]));
        fs::create_dir_all(&dir).unwrap();
        fs::copy(&program, dir.join("terraform-provider-random")).unwrap();
    }
}

fn require(t: &Test, dir: &str, constraint: &str) {
    let requirement = format!("random = {{ version = \"{constraint}\" }}");
    let settings = format!("terraform {{\nrequired_providers {{\n{requirement}\n}}\n}}\n");
    t.write(
        format!("{dir}/main.tf"),
        settings + "resource \"random_pet\" \"a\" {}",
    );
}

const LOCAL: &str = r#"
terraform "app" { source = "./app" }
terraform "own" { source = "./own" }
"#;

#[test]
fn providers_are_pinned_and_upgraded_with_or_without_a_file_of_their_own() {
    let t = Test::isolated();
    let publish = mirror(&t);
    publish("1.0.0");
    t.write("stack.hcl", LOCAL);
    require(&t, "app", ">= 1.0");
    require(&t, "own", ">= 1.0");
    t.terraform("own", &["init"]).success();
    t.stack(&["lock"]).success();
    assert_eq!(
        Vec::from_iter(pins(&t).as_object().unwrap().keys()),
        ["terraform.app"]
    );
    // The mirror's checksum would not hold on another platform.
    assert!(!t.read("stack.lock").contains("h1:") && !t.exists(format!("app/{OWN_FILE}")));

    publish("2.0.0");
    let has = |dir: &str, version: &str| t.read(format!("{dir}/{OWN_FILE}")).contains(version);
    t.stack(&["plan"]).success();
    assert!(has("app", "1.0.0") && has("own", "1.0.0"));

    require(&t, "own", ">= 2.0");
    let upgrade = ["lock", "--upgrade", "--only", "terraform.own"];
    (t.stack(&["plan", "--only", "terraform.own"]).exits(1)).says(&upgrade.join(" "));
    t.stack(&upgrade).success().says("1.0.0 -> 2.0.0");
    assert!(has("own", "2.0.0") && !t.read("stack.lock").contains("2.0.0"));

    t.stack(&["lock", "--upgrade"]).success();
    t.stack(&["plan"]).success();
    assert!(has("app", "2.0.0"));
}

#[test]
#[ignore = "full tier"]
fn a_fetched_modules_providers_follow_the_file_and_its_constraints() {
    let t = Test::isolated();
    let publish = mirror(&t);
    publish("1.0.0");
    let release = |constraint: &str, tag: &str| {
        require(&t, "upstream", constraint);
        for line in [
            "init -q",
            "add .",
            "commit -qm change",
            &format!("tag {tag}"),
        ] {
            git(&t, "upstream", line);
        }
        let source = format!("git::./upstream?ref={tag}");
        t.write(
            "stack.hcl",
            format!("terraform \"app\" {{ source = {source:?} }}"),
        );
        t.stack(&["lock"]).success();
    };
    let installed = |version: &str| {
        fs::remove_dir_all(t.path(".stack")).unwrap();
        let list = format!("grep -q {version} {OWN_FILE}");
        t.stack(&["exec", "terraform.app", "--", "sh", "-c", &list])
            .success();
    };
    release(">= 0.1", "v1");
    publish("2.0.0");
    installed("1.0.0");
    release(">= 1.0", "v2");
    installed("1.0.0");
    release(">= 2.0", "v3");
    installed("2.0.0");

    t.edit("stack.lock", "hashicorp/random", "hashicorp/other");
    for _ in 0..2 {
        (t.stack(&["plan"]).exits(1)).says("stack.lock does not pin the provider");
    }
}

#[test]
#[ignore = "full tier"]
fn each_environments_generated_requirements_are_pinned_apart() {
    let t = Test::isolated();
    let publish = mirror(&t);
    publish("1.0.0");
    publish("2.0.0");
    let stack = r#"
environment "old" {}
environment "new-*" { variables = { wanted = "~> 2.0" } }
variable "wanted" { default = "~> 1.0" }
terraform "app" {
  source = "./app"
  generate "versions.tf" {
    contents = "terraform {\nrequired_providers {\nrandom = { version = \"${var.wanted}\" }\n}\n}\n"
  }
}"#;
    t.write("stack.hcl", stack)
        .write("app/main.tf", "resource \"random_pet\" \"a\" {}");
    t.stack(&["lock"]).success();
    publish("1.1.0");
    publish("2.1.0");
    for (environment, version) in [("old", "1.0.0"), ("new-a", "2.0.0")] {
        let exec = [
            "exec",
            "-e",
            environment,
            "terraform.app",
            "--",
            "cat",
            OWN_FILE,
        ];
        t.stack(&exec).success().says(version).never_says("warning");
    }
}

#[test]
fn a_chart_and_a_pack_from_git_are_pinned_with_no_server() {
    let t = Test::isolated();
    let commit = push(&t, "one");
    let stack = r#"
helm "chart" { chart = "git::./upstream//app?ref=main" }
nomad "pack" { pack = "git::./upstream//app?ref=main" }
"#;
    t.write("stack.hcl", stack).stack(&["lock"]).success();
    for stage in ["helm.chart", "nomad.pack"] {
        assert_eq!(pins(&t)[stage]["git"]["./upstream"]["main"], commit);
    }
}
