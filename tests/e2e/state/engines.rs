//! What decides which engine runs a module, and what its `init` installs.

use stack_e2e::{Engine, Test};

use crate::modules::*;

/// As a version manager's shim: the nearest file that names the tool decides.
const SHIM: &str = r#"
dir=$PWD
until grep -qs '^terraform ' "$dir/.tool-versions"; do
  [ "$dir" != / ] || { echo "no version is set" >&2; exit 126; }
  dir=$(dirname "$dir")
done
if [ "$1" = version ]; then
  echo "{\"terraform_version\": \"$(cut -d' ' -f2 "$dir/.tool-versions")\"}"
  exit
fi
"#;

#[test]
fn each_command_has_the_version_that_its_module_pins() {
    let t = Test::isolated().with_engine(Engine::Terraform);
    t.intercept("terraform", SHIM);
    t.write("old/.tool-versions", "terraform 1.6.1\n")
        .write("old/a/.tool-versions", "helm 3.0.0\n")
        .write("new/b/.tool-versions", "terraform 1.9.2\n")
        .write("new/c/.tool-versions", "terraform 1.9.2\n");
    let mut stack =
        "defaults \"terraform\" {\n  backend \"local\" { path = \"${stage.id}.tfstate\" }\n}\n"
            .to_owned();
    for (name, dir) in [("a", "old/a"), ("b", "new/b"), ("c", "new/c")] {
        t.write(format!("{dir}/main.tf"), THING);
        stack += &format!("terraform \"{name}\" {{ source = \"./{dir}\" }}\n");
    }
    t.write("stack.hcl", stack)
        .stack(&["plan"])
        .success()
        .says("terraform 1.6.1, state a.tfstate")
        .says("terraform 1.9.2, state b.tfstate");
    let calls = t.calls();
    let asked = calls.iter().filter(|it| it.subcommand() == "version");
    assert_eq!(asked.count(), 2);
}

#[test]
fn const_inputs_choose_each_instances_modules() {
    let t = Test::isolated().with_engine(Engine::Terraform);
    for size in ["small", "large"] {
        let output = format!("output \"size\" {{ value = {size:?} }}");
        t.write(format!("app/{size}/main.tf"), output);
    }
    t.write(
        "app/main.tf",
        r#"
variable "size" {
  type  = string
  const = true
}
module "servers" { source = "./${var.size}" }
output "size" { value = module.servers.size }
"#,
    )
    .write(
        "choice/main.tf",
        "resource \"terraform_data\" \"a\" { input = \"large\" }\noutput \"size\" { value = terraform_data.a.output }",
    )
    .write(
        "stack.hcl",
        r#"
terraform "choice" { source = "./choice" }
terraform "app" {
  for_each = { a = "small", b = terraform.choice.outputs.size }
  source   = "./app"
  inputs   = { size = each.value }
}
output "sizes" { value = join(" ", [for app in terraform.app : app.outputs.size]) }
"#,
    );
    t.stack(&["plan"]).success().says("deferred");
    t.apply();
    assert_eq!(output(&t, "sizes"), "small large");
    t.edit("stack.hcl", "\"small\"", "\"large\"").apply();
    assert_eq!(output(&t, "sizes"), "large large");
}
