//! Which Nomad, and as whom.

use stack_e2e::{NomadOptions, Test, free_port};

use super::{App, Job};

#[test]
#[ignore = "full tier"]
fn the_stage_beats_the_jobspec_which_beats_the_environment() {
    let app = App::new();
    let t = &app.t;
    let [stage, jobspec, environment] =
        ["stage", "jobspec", "environment"].map(|name| t.unique(name));
    app.idle_job("", "");
    t.set_env("NOMAD_NAMESPACE", &environment);
    t.stack(&["plan"])
        .exits(1)
        .says(&format!("nomad namespace apply {environment}"));
    for namespace in [&stage, &jobspec, &environment] {
        t.run("nomad", &["namespace", "apply", namespace]).success();
    }
    t.stack(&["plan"])
        .success()
        .says(&format!("in namespace {environment}"));
    app.edit_job("group", &format!("namespace = {jobspec:?}\n  group"));
    t.stack(&["plan"])
        .success()
        .says(&format!("in namespace {jobspec}"));

    app.stage(&format!("namespace = {stage:?}"), "");
    t.stack(&["plan"]).success().says("overrides the jobspec's");
    t.apply();
    assert_eq!(app.get(&format!("?namespace={stage}"))["Namespace"], *stage);
    t.destroy();
    assert!(!app.is_registered());
}

#[test]
#[ignore = "full tier"]
fn the_stages_address_or_env_beats_the_environment() {
    let app = App::new();
    let t = &app.t;
    let (url, decoy) = (t.nomad().url.clone(), t.decoy());
    app.idle_job("", "");
    for argument in [
        format!("address = {url:?}"),
        format!("env = {{ NOMAD_ADDR = {url:?} }}"),
    ] {
        app.stage(&argument, "");
        for (command, is_registered) in [("apply", true), ("destroy", false)] {
            t.stack_command(&[command, "--auto-approve"])
                .env("NOMAD_ADDR", &decoy.url)
                .run()
                .success();
            assert_eq!(app.is_registered(), is_registered);
        }
    }
    for argument in [r#"address = """#, r#"env = { NOMAD_ADDR = "" }"#] {
        app.stage(argument, "");
        t.stack_command(&["plan"])
            .env("NOMAD_ADDR", &decoy.url)
            .run()
            .exits(1)
            .says("empty");
    }
    decoy.assert_untouched();
}

#[test]
fn unreachable_never_means_absent() {
    let app = App::within(Test::isolated());
    let t = &app.t;
    app.idle_job("", "");
    let not_nomad = t.decoy();
    let nobody = format!("http://127.0.0.1:{}", free_port());
    for (address, words) in [(&not_nomad.url, "404"), (&nobody, "cannot reach Nomad")] {
        t.set_env("NOMAD_ADDR", address);
        t.stack(&["plan"]).exits(1).says(words).says(address);
        t.stack(&["destroy", "--auto-approve"]).exits(1).says(words);
    }
}

#[test]
#[ignore = "full tier"]
fn tokens_certificates_and_regions_come_from_the_usual_variables() {
    let app = App::within(Test::isolated());
    let t = &app.t;
    let config = "region = \"north\"\nserver { authoritative_region = \"north\" }".to_owned();
    let nomad = t.start_nomad(&NomadOptions {
        acl: true,
        mtls: true,
        config,
    });
    let token = nomad.token.clone().unwrap();
    t.point_at(nomad.env());
    app.job(Job::default());

    let plan = || t.stack_command(&["plan"]);
    plan()
        .env_remove("NOMAD_TOKEN")
        .run()
        .exits(1)
        .says("no ACL token was sent");
    let unknown = "11111111-2222-3333-4444-555555555555";
    plan()
        .env("NOMAD_TOKEN", unknown)
        .run()
        .exits(1)
        .says("403")
        .never_says(unknown);
    plan()
        .env_remove("NOMAD_CLIENT_CERT")
        .env_remove("NOMAD_CLIENT_KEY")
        .run()
        .exits(1)
        .says("NOMAD_CLIENT_CERT");
    plan()
        .env_remove("NOMAD_CACERT")
        .run()
        .exits(1)
        .says("NOMAD_CACERT");
    plan()
        .env_remove("NOMAD_CACERT")
        .env("NOMAD_SKIP_VERIFY", "true")
        .run()
        .success();
    plan()
        .env("NOMAD_TLS_SERVER_NAME", "other.nomad")
        .run()
        .exits(1);
    plan()
        .env("NOMAD_TLS_SERVER_NAME", "server.global.nomad")
        .run()
        .success();
    plan()
        .env("NOMAD_REGION", "south")
        .run()
        .exits(1)
        .says("No path to region");

    app.stage("region = \"north\"\ntoken = env(\"DEPLOY_TOKEN\")", "");
    t.set_env("DEPLOY_TOKEN", &token);
    let apply = t
        .stack_command(&["apply", "--auto-approve", "-v"])
        .env_remove("NOMAD_TOKEN");
    apply.run().success().never_says(&token);
    assert_eq!(app.get("")["Region"], "north");
    assert_eq!(app.planned()["action"], "none");
    assert_eq!(
        t.files_containing(".", &token),
        Vec::<std::path::PathBuf>::new()
    );
    t.destroy();
    assert!(!app.is_registered());
}
