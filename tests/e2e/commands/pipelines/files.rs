//! What `stack ci` writes, and what it refuses to.

use serde_json::json;
use stack_e2e::Test;

use super::runner::strings;
use super::{FOLDER, ci, github, gitlab, write_stack};

const SHARED: &str = "stack {\n  name = \"shop\"\n  ledger = \"s3://state/ledgers\"\n}\n";

fn task(name: &str, rest: &str) -> String {
    format!("task \"{name}\" {{\n  command = [\"true\"]\n  {rest}\n}}\n")
}

#[test]
fn every_example_gets_a_pipeline_that_both_systems_accept() {
    let t = Test::isolated();
    for (example, tools) in [
        ("eks", vec![]),
        ("flagship", vec!["helm", "nomad"]),
        ("one-root", vec![]),
        ("teams", vec![]),
        ("vault-on-kubernetes", vec!["helm", "nomad"]),
    ] {
        let _ = std::fs::remove_dir_all(t.path("repo"));
        write_stack(&t, "");
        t.copy(
            &format!("../../stacks/examples/{example}"),
            format!("repo/{FOLDER}"),
        );
        for fan_out in ["", " --fan-out"] {
            let flags = format!("--allow-local --name stack-shop{fan_out}");
            for text in [
                github(&t, &flags).to_string(),
                gitlab(&t, &flags).to_string(),
            ] {
                for tool in tools.iter().chain([&t.engine().program()]) {
                    assert!(
                        text.contains(&format!("\\ntool {tool} ")),
                        "{example}: {tool}"
                    );
                }
            }
        }
    }
}

#[test]
fn only_an_approved_apply_gets_the_credentials_that_write() {
    let t = Test::isolated();
    let environments = "environment \"dev\" {}\nenvironment \"dev-*\" {}\nenvironment \"on\" { protected = true }\n";
    write_stack(&t, &format!("{SHARED}{environments}{}", task("a", "")));
    t.write("repo/ci/log in.sh", "");
    std::os::unix::fs::symlink(t.path("repo/ci/log in.sh"), t.path("link")).unwrap();
    let flags = format!(
        "--auto-apply dev --oidc sts.example --setup {}",
        t.path("link").display()
    );
    let jobs = &github(&t, &flags)["jobs"];
    assert_eq!(jobs.as_object().unwrap().len(), 8);
    for (id, environment, more) in [
        ("review-on", "on-plan", Some(("pull-requests", "write"))),
        ("plan-on", "on-plan", None),
        ("drift-on", "on-plan", None),
        ("apply-on", "on", Some(("actions", "read"))),
        ("apply-dev", "dev", Some(("actions", "read"))),
    ] {
        let mut permissions = json!({ "contents": "read", "id-token": "write" });
        more.into_iter()
            .for_each(|(name, level)| permissions[name] = level.into());
        assert_eq!(jobs[id]["permissions"], permissions, "{id}");
        assert_eq!(jobs[id]["environment"], environment);
        assert!(jobs[id].to_string().contains(". './ci/log in.sh'"));
    }
    let pipeline = gitlab(&t, &flags);
    assert_eq!(
        pipeline["stack-shop-apply-on"]["rules"][0]["when"],
        "manual"
    );
    assert!(pipeline["stack-shop-apply-dev"]["rules"][0]["when"].is_null());
    assert_eq!(
        pipeline["stack-shop-plan-on"]["environment"]["name"],
        "on-plan"
    );

    assert!(github(&t, "--environments dev-ci")["jobs"]["apply-dev-ci"].is_object());
    for (flags, why) in [
        ("--auto-apply on", "`on` is protected"),
        ("--auto-apply dve", "no such environment"),
        ("--environments prod", "unknown environment `prod`"),
        (
            "--stack-url https://me:word@example.com/s.tar.gz",
            "no credentials",
        ),
        ("--branch a'b", "expected letters"),
        ("--setup /", "outside the repository"),
    ] {
        ci(&t, &format!("github {flags}")).exits(1).says(why);
    }
}

#[test]
fn a_file_is_replaced_only_when_asked_and_its_first_lines_write_it_again() {
    let t = Test::isolated();
    write_stack(
        &t,
        &format!("{SHARED}variable \"n\" {{}}\n{}", task("a", "")),
    );
    t.write("repo/ci.json", "{\"n\": 1}");
    t.write("repo/.gitlab-ci.yml", "ours");
    let line = "gitlab --fan-out --var-file ../../ci.json --secret EXTRA --runner big";
    ci(&t, line)
        .exits(1)
        .says("exists, and differs")
        .says("--force");
    assert_eq!(t.read("repo/.gitlab-ci.yml"), "ours");
    let printed = ci(&t, &format!("{line} --out -")).success().stdout;
    ci(&t, &format!("{line} --force"))
        .success()
        .says("EXTRA (secret)")
        .never_says("STACK_VAR_n");
    assert_eq!(t.read("repo/.gitlab-ci.yml"), printed);

    let again = printed
        .lines()
        .nth(1)
        .unwrap()
        .replacen("#   stack", "\"$0\"", 1);
    let shell = t.command("sh", &["-c", &again]).arg(t.stack_binary());
    shell.dir("repo").run().success().says("is up to date");
    let document = ci(&t, &format!("{line} --json")).success().json();
    assert_eq!(
        (&document["written"], &document["text"]),
        (&json!(false), &json!(printed))
    );
}

#[test]
fn state_that_a_runner_would_lose_is_refused() {
    let t = Test::isolated();
    let stage = "stack { name = \"shop\" }\nterraform \"a\" { source = \"./a\" }\n";
    write_stack(&t, stage);
    t.write(format!("repo/{FOLDER}/a/main.tf"), "");
    ci(&t, "github")
        .exits(1)
        .says("terraform.a keeps its state in the checkout")
        .says("--allow-local");
    assert!(!t.exists("repo/.github"));
    ci(&t, "github --allow-local --out -")
        .success()
        .says("terraform.a keeps its state");

    t.write(
        format!("repo/{FOLDER}/a/main.tf"),
        "terraform {\n  backend \"gcs\" {}\n}\n",
    );
    ci(&t, "github --fan-out")
        .exits(1)
        .says("the ledger is in the checkout");
    ci(&t, "github")
        .success()
        .says("the ledger is in the checkout")
        .says("GOOGLE_CREDENTIALS");
}

#[test]
fn jobs_wait_through_data_and_locals_and_a_wide_stack_fits() {
    let t = Test::isolated();
    let mut text = format!(
        "{SHARED}data \"command\" \"d\" {{\n  command = [\"true\"]\n  depends_on = [task.a]\n}}\n\
         locals {{ l = data.command.d.stdout }}\n\
         removed \"task\" \"old\" {{ destroy = false }}\n"
    );
    text += &task("c", "depends_on = [task.a, task.b]");
    text += &task("b", "triggers = local.l");
    for name in ["a", "A", "é", "ü"]
        .map(String::from)
        .into_iter()
        .chain((0..60).map(|n| format!("n{n}")))
    {
        text += &task(&name, "");
    }
    write_stack(&t, &text);
    let jobs = &github(&t, "--fan-out")["jobs"];
    let needs = |stage: &str| strings(&jobs[format!("apply-default-task-{stage}")]["needs"]);
    assert_eq!(needs("a"), ["begin-default"]);
    assert_eq!(needs("b"), ["apply-default-task-a"]);
    assert_eq!(needs("c"), ["apply-default-task-b"]);
    assert_eq!(strings(&jobs["end-default"]["needs"]).len(), 64);
    assert_eq!(
        strings(&jobs["begin-default"]["needs"]),
        ["approve-default"]
    );
    assert_eq!(
        strings(&gitlab(&t, "--fan-out")["stack-shop-end-default"]["needs"]).len(),
        3
    );
}

#[test]
fn a_tool_is_installed_only_if_its_checksum_holds_and_haskells_stack_is_not_taken() {
    let t = Test::isolated();
    write_stack(&t, &format!("{SHARED}{}", task("a", "")));
    let workflow = github(&t, "--tool helm=9.9.9");
    let install = workflow["jobs"]["plan-default"]["steps"][1]["run"]
        .as_str()
        .unwrap();
    t.write("maker/linux/helm", "#!/bin/sh\necho fetched\n");
    let archive = "helm-v9.9.9-linux-amd64.tar.gz";
    let publish =
        format!("cd maker; tar -czf {archive} linux; sha256sum {archive} > {archive}.sha256sum");
    t.run("sh", &["-c", &publish]).success();
    // In place of the network: `curl -fsSL --retry 3 [-o FILE] URL`.
    let curl = r#"curl() { if [ "$4" = -o ]; then cp "maker/${6##*/}" "$5"; else cat "maker/${4##*/}"; fi; }"#;
    let run = |version: &str| {
        let script =
            format!("{curl}\nstack() {{ echo {version}; }}\nGITHUB_PATH=path\n{install}\nhelm");
        t.run("bash", &["-eo", "pipefail", "-c", &script])
    };
    run("stack 0.1.0").success().says("fetched");
    run("Version 3.7.1")
        .exits(1)
        .says("Set the variable STACK_ARCHIVE_URL");
    t.run("sh", &["-c", &format!("echo >> maker/{archive}")])
        .success();
    run("stack 0.1.0")
        .exits(1)
        .says("did NOT match")
        .never_says("fetched");
}

#[test]
fn a_pipeline_is_the_same_from_any_shell_and_knows_when_it_is_out_of_date() {
    let t = Test::isolated();
    let stack = |more: &str| {
        let head = "stack { name = \"shop\" }\nvariable \"api\" {}\n";
        let task = "task \"a\" {\ncommand = [\"echo\", var.api, env(\"TOKEN\")]\n}\n";
        write_stack(&t, &format!("{head}{task}{more}"));
    };
    stack("environment \"prod\" {}");
    let line = "github --auto-apply prod --secret TOKEN --secret STACK_VAR_api --out -";
    let plain = ci(&t, "github --out -").success().stdout;
    t.set_env("STACK_VAR_api", "canary-one")
        .set_env("TOKEN", "canary-two");
    assert_eq!(ci(&t, "github --out -").success().stdout, plain);

    let text = ci(&t, line).success().stdout;
    let word_after = |start: &str| {
        text.split_once(start)
            .unwrap()
            .1
            .split_whitespace()
            .next()
            .unwrap()
    };
    t.set_env("STACK_SECRET_ENV", word_after("export STACK_SECRET_ENV="));
    let folder = format!("repo/{}", super::FOLDER);
    let plan = t.stack(&[
        "-C", &folder, "plan", "-e", "prod", "--format", "markdown", "--out", "p",
    ]);
    plan.success().says("(sensitive)").never_says("canary");
    assert!(t.files_containing("repo", "canary").is_empty());

    let check = format!(
        "github --check {}",
        word_after("--check=").trim_matches('\'')
    );
    ci(&t, &check).success();
    for more in [
        "environment \"prod\" { protected = true }",
        "environment \"prod\" {}\nvariable \"new\" {\nsensitive = true\ndefault = \"\"\n}",
    ] {
        stack(more);
        ci(&t, &check).exits(1).says("no longer match");
    }
    stack("environment \"prod\" {}\nenvironment \"Prod-plan\" {}");
    ci(&t, "github")
        .exits(1)
        .says("would share its credentials");
}

#[test]
fn a_pipeline_without_the_order_of_a_remote_state_still_runs() {
    let t = Test::isolated();
    let stages = "terraform \"a\" { source = \"./a\" }\nterraform \"b\" { source = \"./b\" }\n";
    write_stack(&t, &format!("{SHARED}{stages}"));
    let reader = format!("repo/{FOLDER}/b/main.tf");
    t.write(format!("repo/{FOLDER}/a/main.tf"), "")
        .write(&reader, "");
    let text = ci(&t, "github --fan-out --allow-local --out -")
        .success()
        .stdout;
    let digest = text
        .split_once("--check=")
        .unwrap()
        .1
        .split(['\'', ' ', '\n'])
        .next();
    let check = format!("github --fan-out --check {}", digest.unwrap());
    ci(&t, &check).success().never_says("warning");

    let read = "data \"terraform_remote_state\" \"a\" {\n  backend = \"local\"\n  \
                config = { path = \"../a/terraform.tfstate\" }\n}\n";
    t.write(&reader, read);
    ci(&t, &check)
        .success()
        .says("does not wait for a stage whose state it reads");
}
