//! What a stage's `env` takes away from the environment that it inherits.

use stack_e2e::Test;

const MODULE: &str = r#"
resource "terraform_data" "x" {
  provisioner "local-exec" { command = "env > ../module.env" }
}"#;

#[test]
fn a_named_login_is_not_overruled_and_null_unsets() {
    let t = Test::isolated();
    t.write("module/main.tf", MODULE).write(
        "stack.hcl",
        r#"
locals { env = { AWS_PROFILE = "workload", INHERITED = null } }
terraform "a" {
  source = "./module"
  env    = local.env
}
task "named" {
  command = ["sh", "-c", "env > task.env"]
  env     = local.env
}
task "plain" { command = ["sh", "-c", "env > plain.env"] }
data "command" "d" {
  command = ["sh", "-c", "env > data.env"]
  env     = local.env
}
output "d" { value = nonsensitive(data.command.d.stdout) }"#,
    );
    let inherited = [
        "AWS_ACCESS_KEY_ID",
        "AWS_SECRET_ACCESS_KEY",
        "AWS_SESSION_TOKEN",
        "INHERITED",
    ];
    for name in inherited {
        t.set_env(name, "of-the-shell");
    }
    t.apply();
    t.stack(&["exec", "terraform.a", "--", "sh", "-c", "env > ../exec.env"])
        .success();
    for file in ["module.env", "task.env", "data.env", "exec.env"] {
        let seen = t.read(file);
        assert!(
            seen.contains("AWS_PROFILE=workload") && !seen.contains("of-the-shell"),
            "{file}: {seen}"
        );
    }
    assert_eq!(
        t.read("plain.env").matches("of-the-shell").count(),
        inherited.len()
    );
}
