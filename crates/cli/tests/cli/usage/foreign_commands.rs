//! The commands and flags of Terraform, Terragrunt, Helm and Helmfile.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use super::{help, quoted, typed};
use crate::Test;

static MANUAL: LazyLock<String> = LazyLock::new(|| {
    std::fs::read_to_string(xtask::workspace_root().join("docs/migrating.md")).unwrap()
});

const STACK: &str = r#"
terraform "network" {
  source = "./modules/vpc"
  engine = "tofu"
}
helm "app" {
  for_each = toset(["api", "web"])
  chart    = "oci://registry.invalid/app"
}
"#;

fn project() -> Test {
    let t = Test::new();
    t.write("stack.hcl", STACK).write("modules/vpc/main.tf", "");
    t
}

/// The cells of each row of the manual's table with this heading.
fn rows(heading: &str) -> Vec<Vec<&'static str>> {
    let lines = MANUAL.lines().skip_while(|it| !it.starts_with(heading));
    let lines = lines.skip(2).take_while(|it| it.starts_with('|'));
    let rows = lines.map(|it| Vec::from_iter(it.trim_matches('|').split('|').map(str::trim)));
    let rows = Vec::from_iter(rows);
    assert!(rows.len() > 20, "the manual has no table {heading}");
    rows
}

fn plain(text: &str) -> String {
    text.replace('`', "").to_lowercase()
}

#[test]
fn the_manual_has_the_answers_that_the_program_gives() {
    let t = Test::new();
    for row in rows("| Tool | Command |") {
        for command in quoted(row[1]) {
            let run = typed(&t, &format!("stack {} {command}", plain(row[0]))).exits(1);
            let answer = row[2].replace("COMMAND", command);
            assert_eq!(plain(help(&run)), plain(&answer), "{command}");
        }
    }
    for row in rows("| Flag | With") {
        for flag in quoted(row[0]) {
            let run = t.stack(&["apply", flag]).exits(1);
            assert_eq!(plain(help(&run)), plain(row[1]), "{flag}");
        }
    }
}

#[test]
fn each_command_that_an_answer_names_is_one_that_stack_takes() {
    let t = Test::new();
    let all = [rows("| Tool | Command |"), rows("| Flag | With")].concat();
    let answers = all.iter().flat_map(|row| quoted(row.last().unwrap()));
    for line in BTreeSet::from_iter(answers.filter(|it| it.starts_with("stack "))) {
        // The folder is looked for only once the arguments have been accepted.
        let line = line.replacen("stack", "stack -C nowhere", 1);
        typed(&t, &line).says("cannot use the folder nowhere");
    }
}

#[test]
fn an_answer_has_the_users_own_stages_and_arguments() {
    let t = project();
    for (line, expected) in [
        ("diff", "run `stack plan`"),
        ("up -e prod", "run `stack -e prod apply`"),
        ("run --all plan", "run `stack plan`"),
        ("run-all destroy", "run `stack destroy`"),
        (
            "state rm -dry-run 'a.b[\"x y\"]'",
            "run `stack exec terraform.network -- tofu state rm -dry-run 'a.b[\"x y\"]'`",
        ),
        (
            "import -eprod aws_vpc.main vpc-1",
            "run `stack -eprod exec terraform.network -- tofu import aws_vpc.main vpc-1`",
        ),
        (
            "taint a.b",
            "run `stack apply --replace terraform.network:a.b`",
        ),
        ("workspace select prod", "`stack plan -e prod`"),
        (
            "get values app-web -o json",
            "run `stack exec 'helm.app[\"web\"]' -- helm get values app-web -o json`",
        ),
        (
            "upgrade app-api ./chart -f values.yaml",
            "run `stack apply --only 'helm.app[\"api\"]'`",
        ),
        (
            "history",
            "for STAGE, the stack has 'helm.app[\"api\"]' and 'helm.app[\"web\"]'",
        ),
        ("plan network", "run `stack plan --only terraform.network`"),
        (
            "apply ./modules/vpc -auto-approve",
            "run `stack apply --only terraform.network -auto-approve`",
        ),
        ("destroy app", "run `stack destroy --only helm.app`"),
        ("drift 'helm.*'", "run `stack drift --only 'helm.*'`"),
        ("plan . -e dev", "run `stack plan -e dev`"),
        ("status app", "it covers every stage, so run `stack status`"),
        ("apply tfplan", "`stack plan --out tfplan` saves one"),
        (
            "exec network terraform plan -out x",
            "run `stack exec terraform.network -- terraform plan -out x`",
        ),
        (
            "exec network",
            "run `stack exec terraform.network -- COMMAND`",
        ),
        (
            "rounds terraform.network",
            "it covers every stage, so run `stack rounds`",
        ),
        ("rounds stack.hcl", "run `stack rounds -f stack.hcl`"),
        ("rounds gone", "check the spelling"),
        ("exec network -- ls", "did you mean `terraform.network`?"),
        ("plan --only network", "did you mean `terraform.network`?"),
        ("plan --only aws_vpc.main", "`stack exec`"),
        (
            "plan -replace=aws_vpc.main",
            "`--replace terraform.network:aws_vpc.main`",
        ),
        (
            "plan -target aws_vpc.main",
            "`stack exec terraform.network -- tofu plan -target=aws_vpc.main`",
        ),
        ("plan -target=network", "pass `--only terraform.network`"),
        ("apply -l name=app", "pass `--only helm.app`"),
        ("plan --environment prod", "pass `-e prod`"),
        ("init -upgrade", "run `stack lock --upgrade`"),
        (
            "plan -auto-approve",
            "it is for `stack apply` and `stack destroy`",
        ),
    ] {
        let run = typed(&t, &format!("stack {line}")).exits(1);
        assert!(help(&run).contains(expected), "{line}: {}", run.stderr);
    }
}

#[test]
fn no_stage_or_environment_is_guessed_and_no_secret_is_repeated() {
    let t = Test::new();
    let stack = "environment \"prod\" {}\nhelm \"app\" { chart = \"oci://registry.invalid/app\" }";
    t.write("stack.hcl", stack);
    let run = typed(&t, "stack uninstall other").exits(1);
    assert_eq!(
        help(&run),
        "run `stack -e ENVIRONMENT destroy --only STAGE`; for ENVIRONMENT, it has prod"
    );
    for line in [
        "upgrade app --set password=hunter2",
        "plan app --set password=hunter2",
        "plan app --var password=hunter2",
        "diff -var=password=hunter2",
        "registry login -p hunter2",
        "init -backend-config=password=hunter2",
    ] {
        let run = typed(&t, &format!("stack {line}")).exits(1);
        run.says("help: ").never_says("hunter2");
    }
}

#[test]
fn each_way_to_ask_for_the_version_works() {
    let t = Test::new();
    let version = t.stack(&["--version"]).success().stdout;
    for word in ["version", "-version", "-v", "-V"] {
        assert_eq!(t.stack(&[word]).success().stdout, version);
    }
}

#[test]
fn render_suggests_only_stages_that_it_can_render() {
    let t = project();
    for (word, expected) in [
        ("app", "did you mean `helm.app`?"),
        ("network", "`helm.app`"),
        ("nomad.*", "`helm.app`"),
    ] {
        t.stack(&["render", word])
            .exits(1)
            .says("matches no stage that can be rendered")
            .says(expected)
            .never_says("--only")
            .never_says("terraform.network");
    }
}
