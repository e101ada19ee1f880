//! Following a repository.

use std::fs;

use git2::{IndexAddOption, Repository, Signature};
use stack_e2e::Test;
use walkdir::WalkDir;

use super::{Cycle, Watch};

/// Commits all that is in `upstream/`.
fn commit(t: &Test) -> String {
    let repository = Repository::init(t.path("upstream")).unwrap();
    let mut index = repository.index().unwrap();
    index.add_all(["*"], IndexAddOption::FORCE, None).unwrap();
    let tree = repository.find_tree(index.write_tree().unwrap()).unwrap();
    let author = Signature::now("test", "test@example.com").unwrap();
    let branch = "refs/heads/live";
    let parent = repository.find_reference(branch).ok();
    let parent = parent.map(|tip| tip.peel_to_commit().unwrap());
    let parents = Vec::from_iter(&parent);
    let id = repository.commit(Some(branch), &author, &author, "change", &tree, &parents);
    id.unwrap().to_string()
}

fn follow(t: &Test, args: &[&str]) -> Watch {
    let url = format!("file://{}", t.path("upstream").display());
    Watch::start(t, &[&["--git", &url, "--ref", "live"], args].concat())
}

#[track_caller]
fn publish(t: &Test, watch: &mut Watch) -> Cycle {
    let id = commit(t);
    watch.next_that(|end| end["commit"] == id)
}

#[test]
fn state_outlives_commits_and_restarts() {
    let t = Test::isolated();
    t.write(
        "upstream/infra/stack.hcl",
        r#"
variable "size" {}
terraform "app" {
  source = "./app"
  inputs = { size = var.size }
}"#,
    );
    t.write(
        "upstream/infra/app/main.tf",
        r#"
variable "size" {}
resource "terraform_data" "app" { input = var.size }
output "app" { value = "${terraform_data.app.id} ${terraform_data.app.output}" }"#,
    );
    t.write("upstream/infra/app/old.tf", "locals { old = 1 }");
    t.write("upstream/live.tfvars", "size = 1");
    let args = ["-f", "infra/stack.hcl", "--var-file", "live.tfvars"];
    let args = [&args[..], &["--approve", "safe", "--interval", "1h"]].concat();
    let in_tree = |args: &[&str]| {
        let args = [&["-C", "stack-watch/tree/infra", "--var", "size=0"], args].concat();
        t.stack(&args).success()
    };
    let app = || in_tree(&["output", "--raw", "terraform.app.outputs.app"]).stdout;
    commit(&t);
    let mut watch = follow(&t, &args);
    assert_eq!(watch.next().told(), "start: applied");
    follow(&t, &args)
        .process
        .wait()
        .exits(1)
        .says("in use by another");
    watch.stop();
    let first = app();

    // Neither the cache nor a commit's own idea of the state counts.
    fs::remove_dir_all(t.path("stack-watch/cache")).unwrap();
    fs::remove_file(t.path("upstream/infra/app/old.tf")).unwrap();
    t.write("upstream/infra/app/terraform.tfstate", "{}");
    t.write("upstream/infra/.stack/ledger/default.json", "{}");
    t.write("upstream/live.tfvars", "size = 2");
    let second = commit(&t);
    let mut watch = follow(&t, &args);
    assert_eq!(watch.next().told(), "start: applied");
    watch.stop();
    assert_eq!(app(), first.replace(" 1", " 2"));
    assert!(!t.exists("stack-watch/tree/infra/app/old.tf"));
    assert_eq!(
        in_tree(&["status", "--json"]).json()["stages"][0]["commit"],
        second
    );

    t.stack(&["watch", "--git", "./another"])
        .exits(1)
        .says("holds the state of file://");
}

const MARK: &str = r#"
task "mark" {
  unless  = ["test", "-e", "one"]
  command = ["touch", "one"]
}"#;

#[test]
fn drift_is_corrected_through_a_bad_commit_and_a_lost_remote() {
    let t = Test::isolated();
    // It must not be taken for the repository's.
    t.write(
        "stack.hcl",
        r#"task "outer" { command = ["touch", "outer"] }"#,
    );
    let mut watch = follow(&t, &["--approve", "safe", "--interval", "50ms"]);
    watch.until(|event| event["type"] == "fetch_failed");
    t.write("upstream/stack.hcl", MARK);
    assert_eq!(publish(&t, &mut watch).told(), "start: applied");

    fs::remove_file(t.path("upstream/stack.hcl")).unwrap();
    t.write("upstream/README", "");
    let waits = [publish(&t, &mut watch), watch.next(), watch.next()]
        .map(|cycle| format!("{} {}", cycle.told(), cycle.end()["retry_seconds"]));
    assert_eq!(
        waits,
        [
            "commit: failed 0.1",
            "retry: failed 0.2",
            "retry: failed 0.4"
        ]
    );
    assert!(!t.exists("outer"));

    t.write("upstream/stack.hcl", MARK.replace("one", "two"));
    assert_eq!(publish(&t, &mut watch).told(), "commit: applied");
    fs::rename(t.path("upstream"), t.path("away")).unwrap();
    watch.until(|event| event["type"] == "fetch_failed");
    fs::remove_file(t.path("stack-watch/tree/two")).unwrap();
    let cycle = watch.next_that(|end| end["outcome"] == "applied");
    assert_eq!(cycle.told(), "interval: applied");
    assert!(t.exists("stack-watch/tree/two"));

    fs::rename(t.path("away"), t.path("upstream")).unwrap();
    t.edit(
        "upstream/stack.hcl",
        "\"mark\" {",
        "\"mark\" {\nenabled = false",
    );
    assert_eq!(publish(&t, &mut watch).told(), "commit: held destructive");
    watch.stop();
}

#[test]
#[ignore = "full tier"]
fn hundreds_of_cycles_take_no_more_memory_or_disk() {
    let t = Test::isolated();
    let mut watch = follow(&t, &["--approve", "auto", "--interval", "1ms"]);
    let process = format!("/proc/{}", watch.process.pid());
    let mut run_commits = |numbers: std::ops::Range<usize>| {
        let mut cycles = 0;
        for number in numbers {
            t.write(
                "upstream/stack.hcl",
                MARK.replace("touch\"", &format!("touch\", \"-d@{number}\"")),
            );
            let last = publish(&t, &mut watch).end()["cycle"].as_u64().unwrap();
            fs::remove_file(t.path("stack-watch/tree/one")).unwrap();
            watch.next_that(|end| end["outcome"] == "applied");
            cycles = last;
        }
        let status = fs::read_to_string(format!("{process}/status")).unwrap();
        let resident = status
            .lines()
            .find_map(|line| line.strip_prefix("RssAnon:"));
        let kib: usize = resident
            .unwrap()
            .trim_end_matches("kB")
            .trim()
            .parse()
            .unwrap();
        let open = fs::read_dir(format!("{process}/fd")).unwrap().count();
        let files = WalkDir::new(t.path("stack-watch")).into_iter().count();
        eprintln!("after {cycles} cycles: {kib} KiB, {open} open files, {files} files on disk");
        (kib, open, files)
    };
    let (early, late) = (run_commits(0..45), run_commits(45..190));
    // Under load the allocator takes another arena or two.
    assert!(late.0 < early.0 + 3072, "memory: {early:?} {late:?}");
    assert!(late.1 < early.1 + 16, "open files: {early:?} {late:?}");
    // Up to 100 pack files come and go. One lost file for each commit would add 145.
    assert!(late.2 < early.2 + 110, "disk: {early:?} {late:?}");
    watch.stop();
}

#[test]
fn a_commit_touches_no_state_of_any_name_and_no_other_modules_lock_file() {
    let t = Test::isolated();
    let stack = r#"
terraform "app" {
  source = "./app"
  backend "local" { path = "state.json" }
}
terraform "other" { source = "./other" }
stack { name = "shop" }
output "name" { value = stack.name }
"#;
    t.write("upstream/stack.hcl", stack)
        .write(
            "upstream/app/main.tf",
            r#"resource "terraform_data" "first" {}"#,
        )
        .write(
            "upstream/other/main.tf",
            r#"resource "random_id" "x" { byte_length = 1 }"#,
        );
    t.stack(&[
        "-C",
        "upstream",
        "apply",
        "--auto-approve",
        "--only",
        "terraform.app",
    ])
    .success();
    fs::remove_dir_all(t.path("upstream/other/.terraform")).ok();
    commit(&t);
    let mut watch = follow(&t, &["--approve", "safe", "--interval", "1s"]);
    assert_eq!(watch.next().told(), "start: applied");
    let lock = "stack-watch/tree/other/.terraform.lock.hcl";
    t.write(lock, t.read(lock) + "# kept\n");

    t.write(
        "upstream/app/more.tf",
        r#"resource "terraform_data" "second" {}"#,
    );
    assert_eq!(publish(&t, &mut watch).told(), "commit: applied");
    t.write("upstream/README.md", "");
    assert_eq!(publish(&t, &mut watch).told(), "commit: in_sync");
    fs::remove_file(t.path("upstream/state.json")).unwrap();
    assert_eq!(publish(&t, &mut watch).told(), "commit: in_sync");
    assert!(t.read(lock).contains("# kept"));

    let unnamed = "output \"name\" { value = stack.name }\n";
    t.write("upstream/stack.hcl", unnamed);
    assert!(
        publish(&t, &mut watch).end()["diagnostics"]
            .to_string()
            .contains("set `name`")
    );
    watch.stop();
}
