//! Which problems are published, for which files, and when.

use super::*;

const STAGE: &str =
    "terraform \"net\" {\n  source = \"./net\"\n  inputs = { cidr = var.cidr }\n}\n";
const HEAD: &str = "stack {\n  include = [\"parts/*.hcl\"]\n}\nvariable \"cidr\" {}\n";

fn with_an_included_stage() -> Test {
    let t = project(HEAD);
    t.write("parts/net.hcl", STAGE.replace("./net", "../net"));
    t
}

#[test]
fn unsaved_text_wins_and_what_no_longer_holds_is_cleared() {
    let t = with_an_included_stage();
    let mut editor = start(&t, &[], json!({}));
    editor.open("parts/net.hcl").unwrap();
    assert_eq!(marked(&mut editor), [""; 0]);
    editor.set(MAIN, &HEAD.replace("cidr", "range")).unwrap();
    assert_eq!(marked(&mut editor), ["parts/net.hcl: var.cidr"]);
    editor.close(MAIN).unwrap();
    assert_eq!(marked(&mut editor), [""; 0]);

    editor
        .set("net/main.tf", "variable \"range\" {\n  default = 1\n}\n")
        .unwrap();
    assert_eq!(marked(&mut editor), ["parts/net.hcl: cidr = var.cidr"]);
    editor.close("parts/net.hcl").unwrap();
    editor.close("net/main.tf").unwrap();
    assert_eq!(marked(&mut editor), [""; 0]);
}

#[test]
fn a_change_on_the_disk_is_noticed_though_the_editor_says_nothing() {
    let t = with_an_included_stage();
    let mut editor = edit(&t);
    assert_eq!(marked(&mut editor), [""; 0]);
    t.write("net/more.tf", "variable \"zone\" {}\n");
    editor
        .wait_for(|it| it["params"]["diagnostics"].to_string().contains("zone"))
        .unwrap();
    t.write("net/more.tf", "variable \"zone\" { default = 1 }\n");
    t.write("parts/new.hcl", "locals {\n  a = local.b\n}\n");
    assert_eq!(marked(&mut editor), ["parts/new.hcl: local.b"]);
}

#[test]
fn each_file_is_checked_with_its_own_stack_and_other_hcl_is_left_alone() {
    let t = project("locals {\n  a = var.outer\n}\n");
    t.write(
        "one/stack.hcl",
        "stack {\n  include = [\"../shared/all.hcl\"]\n}\nvariable \"a\" {}\n",
    )
    .write("shared/all.hcl", "locals {\n  b = [var.a, var.b]\n}\n")
    .write(
        "live/terragrunt.hcl",
        "include \"root\" {\n  path = find_in_parent_folders()\n}\n",
    )
    .write("image.pkr.hcl", "source \"docker\" \"a\" {\n");
    let mut editor = start(&t, &[], json!({}));
    for file in ["live/terragrunt.hcl", "image.pkr.hcl", "job.nomad.hcl"] {
        editor.open(file).unwrap();
        assert_eq!(ask(&mut editor, "completion", file, "|"), Value::Null);
        assert_eq!(ask(&mut editor, "formatting", file, "|"), Value::Null);
    }
    assert!(editor.diagnostics().unwrap().is_empty());
    editor.open("shared/all.hcl").unwrap();
    assert_eq!(marked(&mut editor), ["shared/all.hcl: var.b"]);
    editor.open(MAIN).unwrap();
    assert_eq!(
        marked(&mut editor),
        ["shared/all.hcl: var.b", "stack.hcl: var.outer"]
    );
}

#[test]
fn the_unsaved_text_of_a_var_file_is_checked() {
    let t = project(
        "variable \"size\" {\n  type = number\n}\nterraform \"net\" {\n  source    = \"./net\"\n  var_files = [\"net.tfvars\"]\n}\n",
    );
    t.write("net.tfvars", "cidr = \"a\"\n")
        .write("prod.tfvars", "size = 1\n");
    let mut editor = edit(&t);
    editor.set("prod.tfvars", "size = 2\nsiez = 1\n").unwrap();
    assert_eq!(marked(&mut editor), ["prod.tfvars: siez = 1"]);
    editor.set("net.tfvars", "peers = []\n").unwrap();
    let found = editor.diagnostics().unwrap();
    assert_has(&json!(found[MAIN]).to_string(), &["cidr"]);
}

#[test]
fn a_stack_file_that_was_never_saved_is_checked() {
    let t = Test::new();
    let mut editor = start(&t, &[], json!({}));
    editor.set(MAIN, "locals {\n  a = local.b\n}\n").unwrap();
    assert_eq!(marked(&mut editor), ["stack.hcl: local.b"]);
}

#[test]
fn a_called_module_is_read_once_its_folder_exists() {
    let t = project("terraform \"a\" {\n  source = \"./outer\"\n}\n");
    t.write(
        "outer/main.tf",
        "module \"inner\" {\n  source = \"../inner\"\n}\n",
    );
    let mut editor = edit(&t);
    let is_about_it = |it: &Value| it.to_string().contains("could not be analysed");
    assert!(is_about_it(&json!(editor.diagnostics().unwrap())));
    t.write("inner/main.tf", "variable \"a\" {\n  default = 1\n}\n");
    assert!(!is_about_it(&json!(editor.diagnostics().unwrap())));
}
