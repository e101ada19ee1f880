//! The stack file is read and checked before anything runs.

use crate::Test;

const MODULE: &str = r#"
variable "name" { type = string }
output "endpoint" { value = "https://${var.name}" }
"#;

#[test]
fn a_stack_that_is_not_valid_runs_nothing() {
    let t = Test::with_programs(&["touch"]);
    t.write("infra/main.tf", MODULE).write(
        "stack.hcl",
        r#"
task "first" { command = ["touch", "ran"] }

terraform "infra" {
  for_each  = toset(["a", "b"])
  source    = "./infra"
  workspace = "shared"
  inputs    = { name = each.key }
}
"#,
    );
    t.stack(&["apply", "--auto-approve"])
        .exits(1)
        .says("would share one Terraform state");
    assert!(!t.exists("ran"));
}

#[test]
fn a_stack_file_is_read_as_editors_save_it() {
    let text =
        "locals {\n\tname = \"é\"\n}\noutput \"text\" {\n\tvalue = <<EOT\n${local.name}\nEOT\n}";
    let crlf = text.replace('\n', "\r\n");
    let utf16 = format!("\u{feff}{crlf}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let t = Test::new();
    for bytes in [
        format!("\u{feff}{text}").into_bytes(),
        crlf.into_bytes(),
        utf16,
    ] {
        t.write("é dir/stack.hcl", bytes);
        assert_eq!(
            t.stack(&["-C", "é dir", "output", "--raw", "text"])
                .success()
                .stdout,
            "é\n"
        );
    }
}
