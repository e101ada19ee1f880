//! The versions of the tools that a pipeline installs.

use stack_e2e::{Run, Test};

use super::{FOLDER, ci, github, write_stack};

const STACK: &str = r#"
stack { name = "shop" }
terraform "a" {
  source = "./a"
  engine = "terraform"
}
terraform "b" {
  source = "./b"
  engine = "terraform"
}
"#;

/// A file that starts with `/` is at the top of the repository, and any other in the stack's folder.
fn repository(t: &Test, files: &[(&str, &str)]) {
    let _ = std::fs::remove_dir_all(t.path("repo"));
    write_stack(t, STACK);
    for (file, text) in [("a/main.tf", ""), ("b/main.tf", "")].iter().chain(files) {
        match file.strip_prefix('/') {
            Some(file) => t.write(format!("repo/{file}"), text),
            None => t.write(format!("repo/{FOLDER}/{file}"), text),
        };
    }
}

fn requires(constraint: &str) -> String {
    format!("terraform {{ required_version = \"{constraint}\" }}\n")
}

fn print(t: &Test, flags: &str) -> Run {
    ci(t, &format!("gitlab --allow-local --out -{flags}"))
}

fn installed(run: Run) -> String {
    let text = run.success().stdout;
    let calls = text
        .lines()
        .filter_map(|it| it.trim().strip_prefix("tool "));
    Vec::from_iter(calls.filter_map(|it| it.split(" https:").next())).join(", ")
}

#[test]
fn the_nearest_pin_counts_and_a_range_takes_a_version_that_is_known() {
    let t = Test::isolated();
    let (exact, range) = (requires("= 1.9.8"), requires("~> 1.9.0"));
    let with_env = STACK.replacen(
        "engine",
        "env = { TFENV_TERRAFORM_VERSION = \"1.6.6\" }\nengine",
        1,
    );
    let kustomized = "helm \"c\" { chart = \"./c\" }\n";
    for (files, expected) in [
        (vec![], "terraform 1.15.5"),
        (
            vec![("/.terraform-version", "\u{feff}v1.9.8\r\n")],
            "terraform 1.9.8",
        ),
        (vec![("/.opentofu-version", "1.8.0")], "terraform 1.15.5"),
        (
            vec![("/mise.toml", "[tools]\nterraform = \"1.15\"")],
            "terraform 1.15.5",
        ),
        (
            vec![("a/main.tf", &*exact), ("b/main.tf", &range)],
            "terraform 1.9.8",
        ),
        (
            vec![("a/main.tf", &range), ("a/override.tf", &requires("1.7.0"))],
            "terraform 1.7.0",
        ),
        (
            vec![("stack.hcl", &with_env)],
            "terraform 1.15.5, terraform 1.6.6",
        ),
        (
            vec![
                ("/.tool-versions", "# ours\nterraform 1.9.8 1.5.7 # two\n"),
                ("a/.tool-versions", "nodejs 22.0.0\n"),
                (
                    "b/.mise.toml",
                    "tools.'aqua:hashicorp/terraform' = [{ version = '1.7.5' }]",
                ),
            ],
            "terraform 1.9.8, terraform 1.7.5",
        ),
        (
            vec![
                ("stack.hcl", kustomized),
                ("c/kustomization.yaml", ""),
                ("/.tool-versions", "helm 3.19.0"),
            ],
            "helm 3.19.0, kustomize 5.8.1",
        ),
    ] {
        repository(&t, &files);
        assert_eq!(installed(print(&t, "")), expected, "{files:?}");
    }
}

#[test]
fn pins_that_name_no_one_version_are_refused() {
    let t = Test::isolated();
    let (range, newer) = (requires("~> 1.9.0"), requires(">= 1.10"));
    for (files, why) in [
        (
            vec![("a/main.tf", &*range)],
            "does not allow terraform 1.15.5",
        ),
        (
            vec![("/.terraform-version", "1.9")],
            "pins terraform to 1.9,",
        ),
        (
            vec![("/.terraform-version", "min-required")],
            "names no version",
        ),
        (vec![("/mise.toml", "[tools")], "is not TOML"),
        (
            vec![("/.terraform-version", "1.9.8"), ("b/main.tf", &newer)],
            "which .terraform-version chooses",
        ),
        (
            vec![
                ("/.terraform-version", "1.9.8"),
                ("/.tool-versions", "terraform 1.9.7"),
            ],
            "and .tool-versions to 1.9.7",
        ),
    ] {
        repository(&t, &files);
        print(&t, "")
            .exits(1)
            .says(why)
            .says("--tool terraform=VERSION");
        assert_eq!(
            installed(print(&t, " --tool terraform=1.9.5")),
            "terraform 1.9.5"
        );
    }
}

#[test]
fn a_job_runs_each_folders_version_and_notices_a_new_pin() {
    let t = Test::isolated();
    repository(&t, &[("b/.terraform-version", "1.9.8")]);
    let workflow = github(&t, "--allow-local");
    let steps = &workflow["jobs"]["plan-default"]["steps"];
    let script = |step: usize| steps[step]["run"].as_str().unwrap();
    let check = script(2).lines().find(|it| it.contains("--check")).unwrap();
    // In place of the download, a program that prints its version.
    let fake =
        r#"tool() { printf '#!/bin/sh\necho is %s "$@"\n' $2 > $bin/$1; chmod +x $bin/$1; }"#;
    let install = script(1).replacen(
        "\ntool terraform ",
        &format!("\n{fake}\ntool terraform "),
        1,
    );
    let run = |commands: &str| {
        let script = format!("PATH=${{0%/*}}:$PATH GITHUB_PATH=../path\n{install}\n{commands}");
        let bash = t.command("bash", &["-eo", "pipefail", "-c", &script]);
        bash.arg(t.stack_binary()).dir("repo").run()
    };
    run(&format!(
        "{check}\ncd in*/*/a; terraform 'in a'; cd ../b; terraform 'in b'"
    ))
    .success()
    .says("is 1.15.5 in a")
    .says("is 1.9.8 in b");
    t.write(format!("repo/{FOLDER}/b/.terraform-version"), "1.10.0");
    run(check).exits(1).says("to 1.10.0").says("--force");
}
