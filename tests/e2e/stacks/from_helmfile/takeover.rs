//! Releases that Helmfile has synced.

use stack_e2e::Test;

const PASSWORD: &str = "k7Qm2xVb9TzR";
const TOKEN: &str = "p4Wd8nLc3HsY";

fn revisions(t: &Test) -> String {
    let all = [
        "get",
        "secrets",
        "-A",
        "--selector=owner=helm",
        "--output=name",
    ];
    t.run("kubectl", &all).success().stdout
}

#[test]
#[ignore = "full tier"]
fn what_helmfile_synced_is_taken_over_with_no_new_revision() {
    let t = super::with_helmfile(Test::isolated());
    t.kubernetes();
    t.vault();
    t.run(
        "vault",
        &["kv", "put", "secret/shop", &format!("token={TOKEN}")],
    )
    .success();
    t.copy("fixtures/helmfile", ".")
        .set_env("DB_PASSWORD", PASSWORD);
    t.stack(&["init"]).says("stack import helmfile");
    std::fs::remove_file(t.path("stack.hcl")).unwrap();
    for environment in ["dev", "prod"] {
        t.run("helmfile", &["--environment", environment, "sync"])
            .success();
    }
    let synced = revisions(&t);
    assert_eq!(synced.lines().count(), 7);

    let run = t.stack(&["import", "helmfile", "--verify"]).success();
    run.says("Proved 7 of 7").never_says("TODO");
    insta::assert_snapshot!(t.read("stack.hcl").split_once('\n').unwrap().1);
    t.stack(&["fmt", "--check"]).success();
    for environment in ["dev", "prod"] {
        t.stack(&["plan", "-e", environment, "--detailed-exitcode"])
            .success();
        t.stack(&["apply", "-e", environment, "--auto-approve"])
            .success();
    }
    assert_eq!(revisions(&t), synced);
    for secret in [PASSWORD, TOKEN] {
        assert_eq!(
            t.files_containing(".", secret),
            [] as [std::path::PathBuf; 0]
        );
    }

    // The look-ups are live, and the proof notices another value and another release.
    // The ledger would refuse the other release first.
    std::fs::remove_dir_all(t.path(".stack")).unwrap();
    t.set_env("DB_POOL", "9").edit(
        "stack.hcl",
        "helm \"web\" {",
        "helm \"web\" {\nrelease = \"www\"",
    );
    let run = t
        .stack(&["import", "helmfile", "--verify", "-e", "prod"])
        .exits(2);
    run.says("its plan has changes")
        .says("its release is www, and was web")
        .says("Proved 1 of 3");
}
