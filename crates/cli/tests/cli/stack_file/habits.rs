//! What users of other tools write in a stack file.

use crate::Test;

const NETWORK: &str = "terraform \"network\" { source = \"./network\" }\n";
const MODULE: &str = r#"
variable "cidr" { default = "" }
variable "name" { default = "" }
output "id" { value = var.cidr }
"#;

fn project(stack: &str) -> Test {
    let t = Test::new();
    t.write("stack.hcl", format!("{NETWORK}{stack}\n"))
        .write("network/main.tf", MODULE)
        .write("other/main.tf", MODULE)
        .write("values.yaml", "a: 1\n");
    t
}

fn module(body: &str) -> String {
    format!("terraform \"b\" {{\nsource = \"./other\"\n{body}\n}}")
}

fn release(body: &str) -> String {
    format!("helm \"b\" {{\nchart = \"oci://registry.invalid/b\"\n{body}\n}}")
}

fn local(expression: &str) -> String {
    format!("locals {{ a = {expression} }}")
}

#[test]
fn the_help_has_what_to_write_and_that_is_valid() {
    type Place = fn(&str) -> String;
    let cases: [(Place, &str, &str); 14] = [
        (module, "cidr = 1", "inputs = { cidr = … }"),
        (module, "variables = {}", "inputs = { … }"),
        (module, "terraform_binary = \"tofu\"", "engine = \"tofu\""),
        (release, "atomic = true", "rollback_on_failure = true"),
        (release, "skip_crds = true", "crds = \"skip\""),
        (release, "replicas = 2", "values = { replicas = … }"),
        (release, "set {}", "values = { image = { tag = \"1.2\" } }"),
        (
            release,
            "values = [file(\"values.yaml\")]",
            "values_files = [\"values.yaml\"]",
        ),
        (
            local,
            "dependency.network.outputs.id",
            "terraform.network.outputs.id",
        ),
        (local, "module.network.id", "terraform.network.outputs.id"),
        (local, "terraform.workspace", "stack.environment"),
        (local, "get_env(\"A\", \"b\")", "env(\"NAME\", \"DEFAULT\")"),
        (local, "get_terragrunt_dir()", "stack.root"),
        (local, "'text'", "\"text\""),
    ];
    for (within, habit, advice) in cases {
        let run = project(&within(habit)).stack(&["validate"]).exits(1);
        let help = run.stderr.lines().find(|it| it.contains("help: "));
        assert!(help.unwrap_or("").contains(advice), "{}", run.stderr);
        let followed = advice.replace("{ … }", "{}").replace('…', "1");
        project(&within(&followed)).stack(&["validate"]).success();
    }
}

#[test]
fn another_tools_block_is_translated() {
    for (habit, advice) in [
        (module("name = 1"), "it is a variable of the module"),
        (
            module("zone = 1"),
            "inputs = { zone = … }; the block itself",
        ),
        (module("sorce = 1"), "did you mean `source`?"),
        (module("destroy = true"), "removed \"KIND\" \"NAME\" {"),
        (module("lifecycle {}"), "`prevent_destroy = true`"),
        (module("dependency \"db\" {}"), "terraform.db.outputs"),
        (release("name = 1"), "the release's name is `release`"),
        (local("aws_vpc.main.id"), "resources[\"aws_vpc.main\"]"),
        ("module \"db\" {}".into(), "terraform \"db\" { source"),
        (
            "resource \"helm_release\" \"db\" {}".into(),
            "helm \"db\" {",
        ),
        ("include \"root\" {}".into(), "stack { include ="),
        ("remote_state {}".into(), "backend \"TYPE\""),
        ("inputs = {}".into(), "`defaults \"terraform\"`"),
        (
            "data \"terraform_remote_state\" \"db\" {}".into(),
            "data \"terraform_state\" \"db\"",
        ),
        (
            "terraform { required_version = \">= 1\" }".into(),
            "stay in the module's own .tf files",
        ),
        (
            "removed \"terraform\" \"db\" { destroy = true }".into(),
            "the `source`, `inputs` and other arguments that the stage had",
        ),
    ] {
        project(&habit).stack(&["validate"]).exits(1).says(advice);
    }
}
