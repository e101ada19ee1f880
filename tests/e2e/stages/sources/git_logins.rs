//! A git source is fetched with the logins and the settings that git has.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use stack_e2e::{HttpServer, Test};

use super::upstream::{git, push};

/// Serves `upstream` over git's dumb protocol to this `USER:PASSWORD`.
fn serve(t: &Test, login: &str) -> HttpServer {
    git(t, "upstream", "update-server-info");
    let wanted = format!("Basic {}", BASE64_STANDARD.encode(login));
    let files = t.path("upstream/.git");
    t.http_server_with_headers(move |request| {
        if request.header("authorization") != Some(&wanted) {
            let challenge = "WWW-Authenticate: Basic realm=\"git\"";
            return (401, vec![challenge.into()], Vec::new());
        }
        let path = request.path.split('?').next().unwrap();
        let file = std::fs::read(files.join(path.trim_start_matches("/app.git/")));
        let status = if file.is_ok() { 200 } else { 404 };
        (status, Vec::new(), file.unwrap_or_default())
    })
}

/// Fetches into an empty cache. With no engine on the `PATH`, that is all that a plan does.
#[track_caller]
fn fetches(t: &Test, source: &str) -> bool {
    let _ = std::fs::remove_dir_all(t.path(".stack"));
    t.set_env("STACK_CACHE_DIR", t.path(".stack/machine"));
    t.write(
        "stack.hcl",
        format!("terraform \"app\" {{ source = {source:?} }}"),
    );
    t.stack(&["plan", "-v"]).never_says("canary");
    assert!(t.files_containing(".stack", "canary").is_empty());
    !t.files_containing(".stack/git", "fetched").is_empty()
}

fn start() -> Test {
    let t = Test::isolated();
    t.remove_tool("terraform");
    t.remove_tool("tofu");
    t.write("gitconfig", "")
        .set_env("GIT_CONFIG_GLOBAL", t.path("gitconfig"));
    push(&t, "fetched");
    t
}

#[test]
fn a_login_comes_from_git_or_from_the_url_and_is_kept_nowhere() {
    let t = start();
    let server = serve(&t, "ci:canary@word");
    let source = |login: &str| format!("git::http://{login}127.0.0.1:{}/app.git//app", server.port);
    assert!(!fetches(&t, &source("")));

    let store = format!(
        "[credential]\nhelper = store --file {}",
        t.path("kept").display()
    );
    t.write("gitconfig", store).set_env("GIT_TRACE", "1");
    assert!(fetches(&t, &source("ci:canary%40word@")));
    assert!(!t.exists("kept"));
    let log = t.stack(&["plan", "-v"]).output();
    let traced = Vec::from_iter(log.lines().filter(|it| it.contains("remote-http")));
    assert!(
        !traced.is_empty() && !traced.concat().contains('@'),
        "{log}"
    );

    t.unset_env("GIT_TRACE");
    let kept = |user| format!("http://{user}:canary%40word@127.0.0.1:{}\n", server.port);
    t.write("kept", kept("other") + &kept("ci"));
    assert!(fetches(&t, &source("ci@")));

    let header = BASE64_STANDARD.encode("ci:canary@word");
    let header = format!("[http]\nextraheader = Authorization: Basic {header}");
    t.write("gitconfig", header);
    assert!(fetches(&t, &source("")));

    t.write("gitconfig", "");
    let server = serve(&t, "canary-token:");
    let source = format!("git::http://canary-token@127.0.0.1:{}/app.git", server.port);
    assert!(fetches(&t, &source));
}

#[test]
fn short_forms_follow_instead_of_and_ssh_gets_the_key() {
    let t = start();
    let upstream = t.path("upstream").display().to_string();
    for (source, spelling) in [
        (
            "github.com/acme/infra//app?ref=main&depth=1",
            "https://github.com/acme/infra.git",
        ),
        (
            "bitbucket.org/acme/infra",
            "https://bitbucket.org/acme/infra.git",
        ),
        (
            "git@example.com:acme/infra.git//app",
            "ssh://git@example.com/acme/infra.git",
        ),
        (
            "git::git@example.com:acme/infra.git",
            "git@example.com:acme/infra.git",
        ),
    ] {
        t.write(
            "gitconfig",
            format!("[url \"{upstream}\"]\ninsteadOf = {spelling}"),
        );
        t.set_env("GIT_SSH_COMMAND", "false");
        assert!(fetches(&t, source), "{source}");
    }

    let ssh = format!(
        "#!/bin/sh\n[ \"$1\" = -i ] && grep -q canary-key \"$2\" && exec git upload-pack {upstream}"
    );
    t.add_program("my-ssh", &ssh);
    t.set_env("GIT_SSH_COMMAND", "my-ssh")
        .set_env("GIT_SSH_VARIANT", "simple");
    let (source, key) = (
        "git::ssh://git@example.com/a.git",
        BASE64_STANDARD.encode("canary-key"),
    );
    assert!(!fetches(&t, source));
    assert!(fetches(&t, &format!("{source}?sshkey={key}")));
    t.stack(&["plan", "-v"]).never_says(&key);
    t.edit("stack.hcl", "?sshkey", "?ref=absent&sshkey");
    t.stack(&["plan"]).says("no branch").never_says(&key);
    assert!(t.files_containing(".stack", &key).is_empty());
}
