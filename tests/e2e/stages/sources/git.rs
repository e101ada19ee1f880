//! Modules that come from git.

use git2::{IndexAddOption, Repository, Signature};
use stack_e2e::Test;

/// Commits a module whose output is `version`, and tags it so.
fn release(t: &Test, version: &str) -> String {
    t.write(
        "upstream/modules/app/main.tf",
        r#"
module "version" { source = "../version" }
resource "terraform_data" "app" { input = module.version.value }
output "version" { value = terraform_data.app.output }
output "id" { value = terraform_data.app.id }"#,
    );
    t.write(
        "upstream/modules/version/main.tf",
        format!("output \"value\" {{ value = \"{version}\" }}"),
    );
    let repository = Repository::init(t.path("upstream")).unwrap();
    let mut index = repository.index().unwrap();
    index.add_all(["*"], IndexAddOption::DEFAULT, None).unwrap();
    let tree = repository.find_tree(index.write_tree().unwrap()).unwrap();
    let author = Signature::now("test", "test@example.com").unwrap();
    let parent = repository
        .head()
        .ok()
        .map(|head| head.peel_to_commit().unwrap());
    let id = repository
        .commit(
            Some("HEAD"),
            &author,
            &author,
            version,
            &tree,
            &Vec::from_iter(&parent),
        )
        .unwrap();
    repository
        .reference(&format!("refs/tags/{version}"), id, false, "")
        .unwrap();
    id.to_string()
}

fn use_source(t: &Test, url: &str, query: &str) {
    t.write(
        "stack.hcl",
        format!(r#"terraform "app" {{ source = "git::{url}//modules/app{query}" }}"#),
    );
}

fn upstream(t: &Test) -> String {
    format!("file://{}", t.path("upstream").display())
}

fn output(t: &Test, name: &str) -> String {
    t.stack(&["output", "--raw", &format!("terraform.app.outputs.{name}")])
        .success()
        .stdout
}

#[test]
fn state_outlives_the_commit_and_the_cache() {
    let t = Test::isolated();
    let first = release(&t, "v1");
    let second = release(&t, "v2");
    use_source(&t, &upstream(&t), "?ref=v1");
    t.stack(&["plan"]).success().says(&first[..7]);
    t.apply();
    let id = output(&t, "id");
    assert!(t.files_containing(".stack/git", &id).is_empty());

    use_source(&t, &upstream(&t), "");
    t.apply();
    assert_eq!(
        (output(&t, "version").as_str(), output(&t, "id")),
        ("v2", id)
    );

    std::fs::remove_dir_all(t.path(".stack")).unwrap();
    use_source(&t, &upstream(&t), &format!("?ref={second}"));
    t.stack(&["plan", "--detailed-exitcode"]).success();
    // A commit that is in the cache needs no server.
    std::fs::remove_dir_all(t.path("upstream")).unwrap();
    std::fs::remove_dir_all(t.path(".stack/git")).unwrap();
    t.destroy();
}

#[test]
#[ignore = "full tier"]
fn environments_fill_one_cache_at_the_same_time() {
    let t = Test::isolated();
    release(&t, "v1");
    use_source(&t, &upstream(&t), "?ref=v1");
    t.write(
        "stack.hcl",
        t.read("stack.hcl") + "\nenvironment \"dev-*\" {}\n",
    );
    let environments = ["dev-a", "dev-b", "dev-c"];
    for apply in environments.map(|name| {
        t.stack_command(&["apply", "--auto-approve", "-e", name])
            .spawn()
    }) {
        apply.wait().success();
    }
    let ids = environments.map(|name| {
        t.stack(&["output", "--raw", "terraform.app.outputs.id", "-e", name])
            .success()
            .stdout
    });
    assert_eq!(std::collections::BTreeSet::from(ids).len(), 3);
}

#[test]
fn a_wrong_source_is_explained_without_its_password() {
    let t = Test::isolated();
    release(&t, "v1.0.0");
    use_source(&t, &upstream(&t), "?ref=v1.0.1");
    t.stack(&["plan"])
        .exits(1)
        .says("did you mean `v1.0.0`")
        .says("stack.hcl");

    let server = t.decoy();
    use_source(
        &t,
        &format!(
            "http://deploy:canary-password@127.0.0.1:{}/app.git",
            server.port
        ),
        "",
    );
    t.stack(&["plan", "-v"])
        .exits(1)
        .says("cannot fetch")
        .says("404")
        .never_says("canary-password");
    assert!(t.files_containing(".stack", "canary-password").is_empty());
}
