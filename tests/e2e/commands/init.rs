//! What `stack init` writes can be applied.

use stack_e2e::Test;

#[test]
fn the_file_applies_as_it_is_written() {
    let t = Test::isolated();
    let module = "variable \"size\" { type = object({ a = number, b = optional(number, 2) }) }\n\
                  output \"sum\" { value = var.size.a + var.size.b }\n";
    t.write("infra/main.tf", module);
    for args in [&["init"][..], &["validate"], &["fmt", "--check"]] {
        t.stack(args).success();
    }
    t.set_env("STACK_VAR_size", "{ a = 1 }").apply();
    let sum = t.stack(&["output", "--raw", "terraform.infra.outputs.sum"]);
    assert_eq!(sum.success().stdout, "3");
}
