//! `stack render`.

use std::os::unix::fs::PermissionsExt;

use stack_e2e::Test;

use super::{PASSWORD, chart_and_job, policy};

#[test]
fn what_is_rendered_is_masked_or_fit_for_the_tools() {
    let t = Test::shared();
    t.write(
        "stack.hcl",
        chart_and_job(&t) + &policy("p", "", "touch asked"),
    );
    let loud = PASSWORD.to_uppercase();
    let all = t.stack(&["render"]).success();
    all.says("# helm.app\napiVersion: v1")
        .says("# nomad.app\n{");
    all.says("mode: open")
        .never_says(&loud)
        .never_says("b25seS1pbi10aGUtY2hhcnQ");
    let job = t.stack(&["render", "nomad.app"]).success().json();
    assert_eq!(
        job["Job"]["TaskGroups"][0]["Tasks"][0]["Env"]["LOUD"],
        "(sensitive)"
    );
    assert!(!t.exists("asked"));

    // A stage with no changes is rendered too.
    t.apply();
    t.stack(&["render", "--out", "out"])
        .success()
        .says("out/helm.app.yaml");
    assert!(t.read("out/helm.app.yaml").contains("mode: open"));
    assert!(t.files_containing("out", &loud).is_empty());
    t.stack(&["render", "--out", "out", "--show-sensitive"])
        .success();
    assert_eq!(t.files_containing("out", &loud).len(), 2);
    let file = t.path("out/helm.app.yaml").metadata().unwrap();
    assert_eq!(file.permissions().mode() & 0o777, 0o600);
    t.run(
        "kubectl",
        &["create", "--dry-run=server", "-f", "out/helm.app.yaml"],
    )
    .success();
    t.run("nomad", &["job", "validate", "-json", "out/nomad.app.json"])
        .success();
}

#[test]
fn a_stand_in_is_never_printed() {
    let t = Test::shared();
    t.write("m/main.tf", "output \"id\" { value = uuid() }");
    let stages = chart_and_job(&t).replace("\"open\"", "terraform.m.outputs.id");
    t.write(
        "stack.hcl",
        stages + "terraform \"m\" { source = \"./m\" }\n",
    );
    t.stack(&["render"]).exits(1).says("has not been applied");
    let run = t.stack(&["render", "--with-dependencies"]).exits(1);
    run.says("helm.app cannot be rendered")
        .says("values.mode waits for terraform.m");
    assert_eq!(run.stdout, "");
    t.stack(&["render", "terraform.m"])
        .exits(1)
        .says("no stage to render");
    t.stack(&["render", "helm.ap"])
        .exits(1)
        .says("matches no stage");
}
