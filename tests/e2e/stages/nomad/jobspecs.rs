//! Rendering: where a jobspec and its variables come from, and that text stays text.

use serde_json::{Value, json};

use super::{App, Job, jobspec};

fn environment(app: &App) -> Value {
    app.get("")["TaskGroups"][0]["Tasks"][0]["Env"].clone()
}

#[test]
fn text_reaches_the_task_unchanged() {
    let app = App::new();
    app.share_project();
    let text = "-${x} $${y} %{ if } {{ .x }} \"a\", 'b' \\n\nsecond line é 🚀 yes";
    let script = format!("printf %s \"$TEXT\" >{}/seen", app.t.dir().display());
    app.job(Job {
        batch: true,
        head: r#"variable "text" {}"#,
        task: "env { TEXT = var.text }",
        script: &script,
        ..Job::default()
    });
    app.t.write("text", text);
    app.stage(r#"inputs = { text = file("text") }"#, "");
    app.t.apply();
    assert_eq!(environment(&app)["TEXT"], text);
    assert_eq!(app.t.read("seen"), text);
    assert_eq!(app.planned()["action"], "none");
}

#[test]
#[ignore = "full tier"]
fn inputs_beat_var_files_which_beat_the_environment() {
    let app = App::new();
    let t = &app.t;
    let head = "variables {\na = \"\"\nb = \"\"\nc = \"\"\nd = \"\"\n}\nvariable \"n\" { type = list(number) }";
    let env = "env {\nALL = \"${var.a} ${var.b} ${var.c} ${var.d} ${jsonencode(var.n)}\"\nFILE = file(\"beside.txt\")\n}";
    app.idle_job(head, env);
    t.write("jobs/beside.txt", "beside the jobspec");
    t.write(
        "first.hcl",
        "\u{feff}b = \"first\"\r\nc = \"first\"\r\nd = \"first\"",
    );
    t.write("second.yaml", "c: second\nd: second\n")
        .write("empty.json", "");
    let arguments = r#"
  env       = { NOMAD_VAR_a = "env", NOMAD_VAR_b = "env" }
  var_files = ["first.hcl", "second.yaml", "empty.json"]
  inputs    = { d = "input", n = [1000000, 2] }"#;
    app.stage(arguments, "");
    t.apply();
    assert_eq!(
        environment(&app),
        json!({ "ALL": "env first second input [1000000,2]", "FILE": "beside the jobspec" })
    );
}

#[test]
fn a_jobspec_is_the_same_however_it_is_saved() {
    let app = App::new();
    let t = &app.t;
    app.idle_job("", "env {\nA = <<-T\n  é\n  two\nT\n}");
    t.apply();
    let text = t.read("jobs/app.nomad.hcl");
    let windows = format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let json = t
        .run("nomad", &["job", "run", "-output", "jobs/app.nomad.hcl"])
        .success()
        .stdout;
    for content in [windows.into_bytes(), utf16, json.into_bytes()] {
        t.write("jobs/app.nomad.hcl", content);
        assert_eq!(app.planned()["action"], "none");
    }
}

#[test]
#[ignore = "full tier"]
fn a_command_may_render_the_jobspec() {
    let app = App::new();
    app.t.write(
        "rendered",
        jobspec(
            &app.id,
            Job {
                group: "count = 0",
                task: r#"env { A = "${NOMAD_ALLOC_ID}" }"#,
                ..Job::default()
            },
        ),
    );
    let stack = r#"
data "command" "pack" {
  command = ["cat", "rendered"]
}
nomad "app" {
  jobspec = data.command.pack.stdout
}"#;
    app.t.write("stack.hcl", stack);
    app.t.apply();
    assert_eq!(environment(&app)["A"], "${NOMAD_ALLOC_ID}");
    assert_eq!(app.planned()["action"], "none");
    app.t.destroy();
    assert!(!app.is_registered());
}

#[test]
#[ignore = "full tier"]
fn mistakes_say_where_they_are() {
    let app = App::new();
    let plan = || app.t.stack(&["plan"]).exits(1);
    plan().says("jobs/app.nomad.hcl").says("stack.hcl:2");

    app.idle_job(r#"variable "image" {}"#, "");
    plan().says("Unset variable \"image\"");
    app.stage(r#"inputs = { imag = "a" }"#, "");
    plan()
        .says("has no variable `imag`")
        .says("did you mean `image`?");

    app.stage("", "");
    app.job(Job {
        job: "colour = 1",
        ..Job::default()
    });
    plan().says("jobs/app.nomad.hcl:4").says("colour");
    app.job(Job {
        job: "priority = 1000",
        ..Job::default()
    });
    plan()
        .says("refused to plan")
        .says("priority must be between");

    app.t.remove_tool("nomad");
    plan().says("nomad").says("PATH");
}
