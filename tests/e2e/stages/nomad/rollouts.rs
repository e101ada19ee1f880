//! Canaries, counts that others set, and changes that race with ours.

use stack_e2e::http;

use super::{App, Job, field};

#[test]
#[ignore = "full tier"]
fn canaries_are_promoted_only_when_asked() {
    let app = App::new();
    app.job(Job {
        update: "canary = 1",
        task: r#"env { TAG = "one" }"#,
        ..Job::default()
    });
    app.t.apply();

    app.edit_job("one", "two");
    app.failed_apply()
        .says("wait for promotion")
        .says("promote = true");
    assert_eq!(app.running().len(), 2);

    app.stage("promote = true", "");
    app.t.apply();
    let deployment = app.get("/deployment");
    assert_eq!(
        (&deployment["JobVersion"], &deployment["Status"]),
        (&1.into(), &"successful".into())
    );

    app.stage("", "");
    app.edit_job("canary = 1", "canary = 1\nauto_promote = true");
    app.edit_job("two", "three");
    app.t.apply();
    assert_eq!(app.get("/deployment")["TaskGroups"]["g"]["Promoted"], true);
}

#[test]
#[ignore = "full tier"]
fn preserve_counts_holds_in_the_plan_and_the_apply() {
    let app = App::new();
    app.job(Job {
        group: "count = 0",
        task: r#"env { TAG = "one" }"#,
        ..Job::default()
    });
    app.t.apply();
    app.edit_job("count = 0", "count = 3");
    assert_eq!(field(&app.planned(), "Count"), "0 -> 3");

    app.stage("preserve_counts = true", "");
    assert_eq!(app.planned()["action"], "none");
    app.edit_job("one", "two");
    app.t.apply();
    let group = &app.get("")["TaskGroups"][0];
    assert_eq!(
        (&group["Count"], &group["Tasks"][0]["Env"]["TAG"]),
        (&0.into(), &"two".into())
    );
}

#[test]
fn a_change_between_plan_and_register_is_not_overwritten() {
    let app = App::new();
    app.job(Job {
        job: "priority = 50",
        group: "count = 0",
        ..Job::default()
    });
    let nomad = app.t.nomad().url.clone();
    // In front of Nomad, it lets someone else register the job just before we do.
    let proxy = app.t.http_server(move |request| {
        let url = format!("{nomad}{}", request.path);
        let body = String::from_utf8_lossy(&request.body);
        if body.contains("EnforceIndex") {
            http::request(
                "POST",
                &url,
                &[],
                &body.replace(r#""Priority":50"#, r#""Priority":70"#),
            )
            .unwrap();
        }
        let answer = http::request(&request.method, &url, &[], &body).unwrap();
        (answer.status, answer.body)
    });
    app.stage(&format!("address = {:?}", proxy.url), "");
    app.failed_apply().says("was changed after it was planned");
    assert_eq!(app.get("")["Priority"], 70);
}

#[test]
#[ignore = "full tier"]
fn the_plan_says_what_becomes_of_the_allocations() {
    let app = App::new();
    app.job(Job {
        job: "priority = 50\nmeta { owner = \"one\" }",
        group: "count = 2",
        ..Job::default()
    });
    app.t.apply();
    for (from, to, fate) in [
        ("one", "two", "2 allocations will be replaced"),
        ("= 50", "= 60", "2 allocations will be updated in place"),
        ("count = 2", "count = 0", "2 allocations will be stopped"),
    ] {
        app.edit_job(from, to);
        assert_eq!(app.planned()["notes"][0], format!("group g: {fate}"));
        app.edit_job(to, from);
    }
}
