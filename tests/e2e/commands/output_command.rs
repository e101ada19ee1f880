//! `stack output`.

use stack_e2e::{Engine, Test};

use crate::transcript;

#[test]
fn outputs_print_as_terraforms_do() {
    let t = Test::isolated().with_engine(Engine::Terraform);
    t.write(
        "main.tf",
        r#"
output "name" { value = "web" }
output "ports" { value = toset([443, 80]) }
output "site" { value = { host = "example.org", tls = true } }
output "token" {
  value     = "correct-horse"
  sensitive = true
}
"#,
    );
    t.apply().never_says("correct-horse");
    let lines = [
        "output",
        "output token",
        "output --raw name",
        "output --json site",
        "output --raw site",
        "output nme",
    ];
    let runs = lines.map(|line| transcript::of(&t, &t.stack(&line.split(' ').collect::<Vec<_>>())));
    insta::assert_snapshot!(runs.join("\n"));

    let theirs = t.terraform(".", &["output", "-json"]).success().json();
    assert_eq!(t.stack(&["output", "--json"]).success().json(), theirs);
}
