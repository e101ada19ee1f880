//! Renames. Those with real states and releases are among the end-to-end tests.

use super::*;

#[track_caller]
fn assert_valid(t: &Test) {
    t.stack(&["validate"]).success();
}

#[test]
fn a_variable_is_renamed_in_included_files_environments_and_the_stacks_var_files() {
    let t = project(
        "stack {\n  include = [\"more.hcl\"]\n}\nvariable \"cidr\" {\n  default = \"a\"\n}\nenvironment \"dev\" {\n  variables = { \"cidr\" = \"cidr\" }\n}\n",
    );
    t.write("more.hcl", "terraform \"net\" {\r\n  source    = \"./net\"\r\n  var_files = [\"of_stage.tfvars\"]\r\n  inputs    = { cidr = \"é${var.cidr}${var[\"cidr\"]}\" } # var.cidr\r\n}\r\n")
        .write("vars/prod.tfvars", "# cidr\ncidr = \"cidr\"\n")
        .write("vars/test.yaml", "cidr: b\n");
    let others = ["of_stage.tfvars", "net/terraform.tfvars"];
    for file in others {
        t.write(file, "cidr = \"c\"\n");
    }
    edit(&t)
        .rename(MAIN, "variable \"c|idr\"", "range")
        .unwrap();
    assert_has(
        &t.read(MAIN),
        &["variable \"range\"", "{ \"range\" = \"cidr\" }"],
    );
    assert_has(
        &t.read("more.hcl"),
        &["{ cidr = \"é${var.range}${var[\"range\"]}\" } # var.cidr\r\n"],
    );
    assert_eq!(t.read("vars/prod.tfvars"), "# cidr\nrange = \"cidr\"\n");
    assert_eq!(t.read("vars/test.yaml"), "range: b\n");
    assert_eq!(others.map(|file| t.read(file)), ["cidr = \"c\"\n"; 2]);
    assert_valid(&t);
}

#[test]
fn a_name_in_a_shared_file_is_renamed_in_every_stack_that_includes_it() {
    let stack = "stack {\n  include = [\"../all.hcl\"]\n}\nlocals {\n  b = [data.command.a.stdout, [for local in [{ a = 1 }] : local.a], local.a]\n}\n";
    let t = Test::new();
    t.write("one/stack.hcl", stack)
        .write("two/stack.hcl", stack);
    t.write(
        "all.hcl",
        "locals {\n  a = 1\n}\ndata \"command\" \"a\" {\n  command = [\"x\"]\n}\n",
    );
    let mut editor = start(&t, &[], json!({}));
    editor.open("one/stack.hcl").unwrap();
    editor.rename("one/stack.hcl", "], local.|a", "x").unwrap();
    editor.rename("one/stack.hcl", "command.|a", "y").unwrap();
    for file in ["one/stack.hcl", "two/stack.hcl"] {
        assert_has(
            &t.read(file),
            &["[data.command.y.stdout, [for local in [{ a = 1 }] : local.a], local.x]"],
        );
    }
    assert_has(&t.read("all.hcl"), &["x = 1", "\"command\" \"y\""]);
}

#[test]
fn a_stage_keeps_its_record_through_a_chain_of_renames_and_back() {
    let t = Test::with_programs(&["sh"]);
    t.write(MAIN, "defaults \"task\" {\n  env = { ID = stage.id }\n}\n\ntask \"a\" {\n  for_each = toset([\"x y\"])\n  command  = [\"sh\", \"-c\", \"echo ${stage.name} $ID >> log\"]\n}\n\ntask \"last\" {\n  command    = [\"sh\", \"-c\", \"echo $ID >> log\"]\n  depends_on = [task.a]\n}\n");
    t.apply();
    let mut editor = edit(&t);
    // Only some of the steps are applied, as happens to an environment.
    for (old, new, applies) in [
        ("a", "b", false),
        ("b", "c", true),
        ("c", "d", false),
        ("d", "b", false),
        ("b", "a", true),
    ] {
        editor.rename(MAIN, &format!("[task.|{old}]"), new).unwrap();
        assert_has(
            &t.read(MAIN),
            &[&format!("from = task.{old}\n  to   = task.{new}\n")],
        );
        t.stack(&["plan", "--detailed-exitcode"])
            .success()
            .never_says("rphan");
        if applies {
            t.apply();
        }
    }
    assert_eq!(t.read("log"), "a a-x%20y\nlast\n");
    t.stack(&["fmt", "--check"]).success();
}

#[test]
fn what_is_made_from_a_stages_name_keeps_its_value() {
    let t = project(
        r#"stack {
  name = "s"
}
backend "local" {
  path = "${stack.environment}/${stage.id}.tfstate"
}
policy "p" {
  command = ["true"]
  stages  = ["helm.My_App", "terraform.n*"]
}
terraform "net" {
  source = "./${stage.name}"
  inputs = { cidr = stage.id }
}
terraform "new" {
  source = "./net"
  inputs = { cidr = helm.My_App.release }
}
helm "My_App" { chart = "./app" }
"#,
    );
    t.write(
        "stack.lock",
        "{\n  \"version\": 1,\n  \"stages\": {\n    \"terraform.net\": {}\n  }\n}\n",
    );
    let mut editor = edit(&t);
    editor.rename(MAIN, "terraform \"|net\"", "vpc").unwrap();
    editor.rename(MAIN, "= helm.|My_App", "web").unwrap();
    assert_has(
        &t.read(MAIN),
        &[
            "/${stage.name == \"vpc\" ? \"net\" : stage.id}.tfstate",
            "source = \"./net\"\n  inputs = { cidr = \"net\" }",
            "[\"helm.web\", \"terraform.n*\", \"terraform.vpc\"]",
            "helm \"web\" {\n  chart = \"./app\"\n\n  release = \"my-app\"\n}\n\nmoved {",
        ],
    );
    assert_has(&t.read("stack.lock"), &["\"terraform.vpc\""]);
    assert_valid(&t);
}

#[test]
fn a_stage_that_was_given_keys_is_moved_key_by_key() {
    let t = project(
        "task \"a\" {\n  for_each = toset([\"x\"])\n  command  = [\"true\"]\n}\n\nmoved {\n  from = task.a\n  to   = task.a[\"x\"]\n}\n",
    );
    edit(&t).rename(MAIN, "task \"|a\"", "b").unwrap();
    assert_has(
        &t.read(MAIN),
        &[
            "to   = task.a[\"x\"]\n}\n\nmoved {\n  from = task.a[\"x\"]\n  to   = task.b[\"x\"]\n}\n",
        ],
    );
    assert_valid(&t);
}

#[test]
fn a_name_that_is_taken_or_invalid_is_refused_and_so_is_what_would_break() {
    let stack = r#"task "a" { command = ["true"] }
task "b" { command = ["true"] }
removed "task" "c" { destroy = false }
moved {
  from = task.d
  to   = task.b
}
variable "v" {}
environment "dev" { variables = jsondecode("{\"v\": 1}") }
output "o" { value = 1 }
"#;
    let t = project(stack);
    let mut editor = edit(&t);
    for (place, name, why) in [
        ("\"|a\"", "b", "`task.b` is taken, at stack.hcl:2"),
        ("\"|a\"", "c", "is taken"),
        ("\"|a\"", "d", "taken by a `moved` block"),
        ("\"|a\"", "1 x", "cannot be a name"),
        ("\"|a\"", "", "cannot be a name"),
        ("\"|v\" {}", "w", "would break the stack"),
        ("\"|o\"", "p", "only variables"),
        ("com|mand", "p", "nothing to rename"),
    ] {
        assert_has(
            &editor.rename(MAIN, place, name).unwrap_err().to_string(),
            &[why],
        );
    }
    editor.set(MAIN, &format!("{stack}locals {{")).unwrap();
    assert_has(
        &editor.rename(MAIN, "\"|a\"", "z").unwrap_err().to_string(),
        &["syntax error"],
    );
    assert_eq!(t.read(MAIN), stack);
}
