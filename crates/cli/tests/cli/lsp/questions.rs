//! Completion, hovers, definitions, references and symbols.

use super::*;

const STACK: &str = r#"variable "size" {
  type        = number
  description = "How large it is."
  default     = 1
}
environment "dev" {}
environment "prod" {
  variables = { size = 3 }
}
locals {
  twice = { size = var.size * 2 }
  bound = [for var in [{ size = 1 }] : var.size]
}
terraform "net" {
  source = "./net"
  inputs = { cidr = "10.${var.size}.0.0/16" }
}
helm "app" {
  chart  = "./app"
  values = { replicas = local.twice.size, image = { tag = terraform.net.outputs.id } }
}
nomad "job" {
  file   = "job.nomad.hcl"
  inputs = { count = 2 }
}
"#;

/// What is offered at the `|` of a text that is added to the stack.
#[track_caller]
fn offered(editor: &mut Editor, added: &str) -> Vec<String> {
    editor
        .set(MAIN, &(STACK.to_owned() + &added.replace('|', "")))
        .unwrap();
    let items = ask(editor, "completion", MAIN, added);
    let labels = items
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["label"].as_str());
    labels.map(|it| it.unwrap().to_owned()).collect()
}

#[test]
fn the_insides_of_modules_charts_and_jobspecs_are_completed_in_half_typed_text() {
    let t = project(STACK);
    let mut editor = edit(&t);
    let (module, chart) = (
        "terraform \"b\" {\n  source = \"./net\"\n",
        "helm \"b\" {\n  chart = \"./app\"\n",
    );
    let table: [(String, &[&str]); 11] = [
        (
            "output \"a\" {\n  value = terraform.net.outputs.|".into(),
            &["id"],
        ),
        (
            "output \"a\" {\n  value = \"x-${terraform.net.|\n}".into(),
            &["outputs", "resources"],
        ),
        (
            "output \"a\" {\n  value = upper(local.twice.|".into(),
            &["size"],
        ),
        (
            "environment \"b\" {\n  variables = { | }\n}".into(),
            &["size"],
        ),
        (format!("{module}  inputs = {{\n    |"), &["cidr", "peers"]),
        (
            format!("{module}  inputs = merge(local.twice, {{ cidr = 1, p| }})\n}}"),
            &["peers"],
        ),
        (
            format!("{module}  inputs = {{ peers = [{{ |"),
            &["name", "port"],
        ),
        (format!("{chart}  values = {{ |"), &["image", "replicas"]),
        (
            format!("{chart}  values = [{{ image = {{\n  t|\n}}"),
            &["pullPolicy", "tag"],
        ),
        (
            "nomad \"b\" {\n  inputs = { | }\n  file = \"job.nomad.hcl\"\n}".into(),
            &["count"],
        ),
        ("moved {\n  to = helm.|\n}".into(), &["app"]),
    ];
    for (added, expected) in table {
        assert_eq!(offered(&mut editor, &added), expected, "{added}");
    }
    editor.set("app/values.yaml", "unsaved: 1\n").unwrap();
    assert_eq!(
        offered(&mut editor, &format!("{chart}  values = {{ |")),
        ["unsaved"]
    );
    editor
        .set("job.nomad.hcl", "variable \"unsaved\" {}\n")
        .unwrap();
    assert_eq!(
        offered(
            &mut editor,
            "nomad \"b\" {\n  file = \"job.nomad.hcl\"\n  inputs = { |"
        ),
        ["unsaved"]
    );
}

#[test]
fn an_instances_key_is_completed_in_brackets() {
    let stack = "terraform \"net\" {\n  for_each = toset([\"eu\"])\n  source = \"./net\"\n}\nlocals {\n  a = terraform.net.e\n  b = terraform.net[\"eu\"].outputs.i\n}\n";
    let t = project(stack);
    let mut editor = edit(&t);
    for (place, expected) in [
        ("net.e|", "a = terraform.net[\"eu\"]\n"),
        ("outputs.i|", ".outputs.id\n"),
    ] {
        let items = ask(&mut editor, "completion", MAIN, place);
        assert_has(
            &editor.edited(MAIN, &json!([items[0]["textEdit"]])).unwrap(),
            &[expected],
        );
    }
}

#[test]
fn a_hover_has_the_type_the_description_each_environments_value_and_the_rounds() {
    let t = project(STACK);
    t.write("net/late.tf", "resource \"terraform_data\" \"a\" {}\nresource \"terraform_data\" \"b\" {\n  for_each = toset([terraform_data.a.id])\n}\n");
    let mut editor = edit(&t);
    let table: [(&str, &[&str]); 10] = [
        (
            "${var.si|ze}",
            &["var.size: number", "How large it is.", "dev: 1\nprod: 3"],
        ),
        ("twice.si|ze", &["dev: 2\nprod: 6"]),
        (
            "{ ci|dr",
            &[
                "cidr: string",
                "The range of addresses.",
                "Required.",
                "prod: \"10.3.0.0/16\"",
            ],
        ),
        ("outputs.i|d", &["outputs.id: string", "The network's ID."]),
        (
            "repl|icas",
            &[
                "replicas: number",
                "How many pods.",
                "prod: 6",
                "its default: 1",
            ],
        ),
        ("{ cou|nt", &["dev: 2", "its default: 1"]),
        ("cha|rt ", &["chart: string", "The chart: a folder"]),
        ("he|lm", &["A stage that installs"]),
        ("terraform \"n|et\"", &["2 rounds", "terraform_data.a"]),
        ("terraform.n|et", &["2 rounds"]),
    ];
    for (place, expected) in table {
        assert_has(&hover(&mut editor, place), expected);
    }
    assert_eq!(hover(&mut editor, ": var.si|ze]"), "");
}

#[test]
fn definitions_lead_into_the_code_and_references_leave_out_what_a_loop_binds() {
    let t = project(STACK);
    let mut editor = edit(&t);
    for (place, expected) in [
        ("{ ci|dr", "net/main.tf: variable \"cidr\""),
        ("outputs.i|d", "net/main.tf: output \"id\""),
        ("{ t|ag", "app/values.yaml: tag"),
        ("{ cou|nt", "job.nomad.hcl: variable \"count\""),
        ("local.tw|ice", "stack.hcl: twice"),
        ("\"./n|et\"", "net/main.tf: "),
    ] {
        let found = ask(&mut editor, "definition", MAIN, place);
        assert_eq!(located(&editor, &found), expected);
    }
    let found = ask(&mut editor, "references", MAIN, "variable \"s|ize\"");
    let lines = found
        .as_array()
        .unwrap()
        .iter()
        .map(|it| &it["range"]["start"]["line"]);
    assert_eq!(json!(Vec::from_iter(lines)), json!([0, 7, 10, 15]));

    let symbols = ask(&mut editor, "documentSymbol", MAIN, "|");
    let names = Vec::from_iter(
        symbols
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["name"].as_str().unwrap()),
    );
    assert_eq!(
        names.join(", "),
        "var.size, environment dev, environment prod, local.twice, local.bound, terraform.net, helm.app, nomad.job"
    );
    let found = editor
        .request("workspace/symbol", json!({ "query": "Helm." }))
        .unwrap();
    assert_eq!(located(&editor, &found[0]["location"]), "stack.hcl: app");
}
