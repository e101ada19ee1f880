//! A job has one owner.

use super::*;
use crate::state::owners::follow_advice;

#[test]
fn one_environment_leaves_the_job_of_another() {
    let app = App::new();
    app.idle_job("variable \"of\" {}", "env { OF = var.of }");
    app.stage(
        "inputs = { of = stack.environment }",
        "environment \"dev\" {}\nenvironment \"prod\" {}",
    );
    let run = |command, environment| app.t.stack(&[command, "--auto-approve", "-e", environment]);
    let of = || app.get("")["TaskGroups"][0]["Tasks"][0]["Env"]["OF"].clone();
    run("apply", "prod").success();
    let refusal = run("apply", "dev").exits(1);
    refusal.says("the environment `prod`");
    // It stays prod's when someone has made it again by hand.
    app.t
        .run("nomad", &["job", "stop", "-purge", "-detach", &app.id])
        .success();
    app.t
        .run(
            "nomad",
            &[
                "job",
                "run",
                "-detach",
                "-var=of=prod",
                "jobs/app.nomad.hcl",
            ],
        )
        .success();
    run("apply", "dev").exits(1);
    run("destroy", "dev");
    assert_eq!((of(), &app.get("")["Stop"]), ("prod".into(), &false.into()));

    follow_advice(&app.t, &refusal);
    run("apply", "dev").success();
    assert_eq!(of(), "dev");
}

#[test]
fn two_stages_cannot_name_one_job_even_by_two_names_of_its_server() {
    let app = App::new();
    app.idle_job("", "");
    app.t.apply();
    app.t.write(
        "jobs/other.nomad.hcl",
        jobspec(
            &app.id,
            Job {
                group: "count = 0",
                script: "true",
                ..Job::default()
            },
        ),
    );
    for address in [
        "",
        r#"address = replace(env("NOMAD_ADDR"), "127.0.0.1", "localhost")"#,
    ] {
        app.stage(
            "",
            &format!("nomad \"other\" {{\nfile = \"./jobs/other.nomad.hcl\"\n{address}\n}}"),
        );
        app.failed_apply().says("would share");
        assert_eq!(app.get("")["Version"], 0);
    }
}
