//! Charts from archives, repositories, registries and git, and their dependencies.

mod manifests;

use std::fs;

use stack_e2e::{HttpServer, Running, Terminal, free_port, http};

use super::{App, SETTINGS};

/// `ann:open-sesame`
const AUTHORIZATION: &str = "Basic YW5uOm9wZW4tc2VzYW1l";
const LOGIN: &str = "username = \"ann\"\npassword = env(\"PASSWORD\")";

const PUSHED_AGAIN: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: pushed-again}}";

impl App {
    /// Packs a chart `app` that says its version, into `repository/`.
    fn publish(&self, version: &str) -> String {
        self.chart(
            "packed",
            "app",
            version,
            &SETTINGS.replace("\"hello\"", ".Chart.Version"),
        );
        self.run("helm", &["package", "packed", "--destination=repository"])
            .success();
        self.run("helm", &["repo", "index", "repository"]).success();
        format!("repository/app-{version}.tgz")
    }

    fn serve_repository(&self, needs_login: bool) -> HttpServer {
        let dir = self.path("repository");
        self.set_env("PASSWORD", "open-sesame");
        self.http_server(
            move |request| match fs::read(dir.join(&request.path[1..])) {
                _ if needs_login && request.header("authorization") != Some(AUTHORIZATION) => {
                    (401, Vec::new())
                }
                Ok(content) => (200, content),
                Err(_) => (404, Vec::new()),
            },
        )
    }

    /// Debian's build of the reference registry, which lets only `ann` in.
    fn start_registry(&self) -> Option<(Running, String)> {
        let program = self.registry_program()?;
        let address = format!("127.0.0.1:{}", free_port());
        self.write(
            "htpasswd",
            "ann:$2a$10$RLTVInqJkxyqWzs.5qbr2.g80DjGPAE3cj7n0HguWcf06V2oiUf22\n",
        );
        let config = serde_json::json!({
            "version": "0.1",
            "storage": { "filesystem": { "rootdirectory": self.path("blobs") } },
            "http": { "addr": address },
            "auth": { "htpasswd": { "realm": "tests", "path": self.path("htpasswd") } },
        });
        self.write("registry.json", config.to_string())
            .set_env("PASSWORD", "open-sesame");
        let mut registry = self.command(program, &["serve", "registry.json"]).spawn();
        registry.wait_until("the registry", || {
            http::get(&format!("http://{address}/v2/")).is_ok()
        });
        Some((registry, address))
    }

    fn message(&self) -> serde_json::Value {
        self.object("configmap/settings")["data"]["message"].clone()
    }

    fn assert_password_was_not_seen(&self) {
        assert!(
            !self
                .calls()
                .iter()
                .any(|call| call.args.join(" ").contains("open-sesame"))
        );
        assert!(self.files_containing(".stack", "open-sesame").is_empty());
    }
}

#[test]
#[ignore = "full tier"]
fn a_version_range_is_resolved_in_a_repository_that_wants_a_login() {
    let app = App::new(SETTINGS);
    for version in ["0.1.5", "0.2.0"] {
        app.publish(version);
    }
    let server = app.serve_repository(true);
    let source = format!(
        "chart = \"app\"\nrepository = \"{}\"\nversion = \"~0.1\"",
        server.url
    );
    app.stage(&source)
        .stack(&["plan"])
        .exits(1)
        .says("cannot fetch the chart app")
        .says("`username` and `password`");
    app.stage(&format!("{source}\n{LOGIN}"))
        .apply()
        .says("chart app 0.1.5");
    assert_eq!(app.message(), "0.1.5");
    app.assert_password_was_not_seen();
}

#[test]
fn a_run_warns_once_of_a_value_that_a_fetched_chart_never_reads() {
    let app = App::new(SETTINGS);
    let archive = app.publish("0.1.0").replace("repository", "");
    let server = app.serve_repository(false);
    let fetched = format!("chart = \"{}{archive}\"", server.url);
    let warnings = |run: stack_e2e::Run| run.output().matches("never reads `mesage`").count();
    app.stage(&format!("{fetched}\nvalues = {{ mesage = 1 }}"));
    assert_eq!(warnings(app.stack(&["validate"]).success()), 0);
    assert_eq!(
        warnings(app.stack(&["apply", "--auto-approve", "--json"]).success()),
        1
    );
    app.stage("values = { mesage = 1 }");
    assert_eq!(warnings(app.stack(&["plan", "--out=saved"]).success()), 1);
    assert!(!app.read("saved").contains("never reads"));
    app.stack(&["apply", "saved"]).success();
}

#[test]
#[ignore = "full tier"]
fn a_range_stays_at_its_pinned_version() {
    let app = App::new(SETTINGS);
    app.publish("0.1.0");
    let server = app.serve_repository(true);
    let repository = server.url.replace("//", "//ann:open-sesame@");
    app.stage(&format!(
        "chart = \"app\"\nrepository = \"{repository}\"\nversion = \"~0.1\""
    ));
    app.stack(&["lock"]).success();
    assert!(!app.read("stack.lock").contains("open-sesame"));
    app.publish("0.1.5");
    app.apply().says("chart app 0.1.0");
    (app.stack(&["plan", "--changed", "-v"]).success()).says("skipped by --changed");
    (app.stack(&["lock", "--upgrade"]).success()).says("~0.1: 0.1.0 -> 0.1.5");
    (app.stack(&["plan", "--changed"]).success()).says("chart app 0.1.5");
    app.edit("stack.hcl", "~0.1", "~0.2");
    (app.stack(&["plan"]).exits(1)).says("does not pin `~0.2`");
}

#[test]
#[ignore = "full tier"]
fn the_planned_version_is_installed_though_a_newer_one_appears() {
    let app = App::new(SETTINGS);
    app.publish("0.1.0");
    let server = app.serve_repository(false);
    fs::rename(app.path("repository/index.yaml"), app.path("old.yaml")).unwrap();
    app.publish("0.1.9");
    fs::rename(app.path("repository/index.yaml"), app.path("new.yaml")).unwrap();
    fs::rename(app.path("old.yaml"), app.path("repository/index.yaml")).unwrap();
    // Helm 3 would prefer this folder to the repository.
    app.chart("app", "app", "6.6.6", SETTINGS);
    let publish =
        "task \"publish\" {\ncommand = [\"cp\", \"new.yaml\", \"repository/index.yaml\"]\n}";
    app.stack_file(
        publish,
        &format!(
            "chart = \"app\"\nrepository = \"{}\"\nversion = \"~0.1\"\ndepends_on = [task.publish]",
            server.url
        ),
    );
    let mut run = Terminal::start(app.stack_command(&["apply"]), 120);
    run.wait_for("yes");
    run.type_in("yes\n");
    assert_eq!(run.wait(), Some(0));
    assert_eq!(app.message(), "0.1.0");
    app.planned()
        .notes("the chart changes from app 0.1.0 to app 0.1.9");

    app.edit("stack.hcl", "~0.1", "~9.9")
        .stack(&["plan"])
        .exits(1)
        .says("cannot fetch the chart app")
        .says("~9.9");
}

#[test]
#[ignore = "full tier"]
fn a_chart_comes_from_an_archive_or_from_git() {
    let app = App::new(SETTINGS);
    let archive = app.publish("0.3.0");
    app.stage(&format!("chart = \"./{archive}\"")).apply();
    assert_eq!(app.message(), "0.3.0");

    app.chart("remote/charts/app", "app", "0.4.0", SETTINGS);
    let script = "cd remote && git init -q && git add . && git -c user.name=t -c user.email=t@example.com commit -qm c && git tag v1 && git rev-parse HEAD";
    let commit = app.run("sh", &["-c", script]).success().stdout;
    app.stage(&format!(
        "chart = \"git::file://{}//charts/app?ref=v1\"",
        app.path("remote").display()
    ));
    assert!(
        app.planned().0["target"]
            .as_str()
            .unwrap()
            .contains(commit.trim())
    );
    app.apply();
    assert_eq!(app.message(), "hello");

    app.write(&archive, "not an archive");
    app.stage(&format!("chart = \"./{archive}\""))
        .stack(&["plan"])
        .exits(1)
        .says("cannot read the chart");
}

#[test]
#[ignore = "full tier"]
fn a_chart_comes_from_a_registry_that_wants_a_login() {
    let app = App::new(SETTINGS);
    let Some((_registry, address)) = app.start_registry() else {
        return;
    };
    let push = |version: &str| {
        let push = [
            "push",
            &app.publish(version),
            &format!("oci://{address}/charts"),
            "--plain-http",
        ];
        app.run(
            "helm",
            &[&push[..], &["--username=ann", "--password=open-sesame"]].concat(),
        )
        .success();
    };
    push("0.1.5");
    push("0.2.0");
    let source =
        format!("chart = \"oci://{address}/charts/app\"\nversion = \"~0.1\"\nplain_http = true");
    app.stage(&source)
        .stack(&["plan"])
        .exits(1)
        .says("`username` and `password`");
    app.stage(&format!("{source}\n{LOGIN}"))
        .apply()
        .says("chart app 0.1.5");
    assert_eq!(app.message(), "0.1.5");
    app.assert_settled();
    app.assert_password_was_not_seen();

    let pulls = |text: &str| {
        app.forget_calls();
        app.stack(&["plan"]).success().says(text);
        app.calls().iter().filter(|it| it.has("pull")).count()
    };
    app.edit("stack.hcl", "~0.1", "0.2.0");
    assert_eq!([pulls("app 0.2.0"), pulls("app 0.2.0")], [1, 0]);
    app.write("packed/templates/new.yaml", PUSHED_AGAIN);
    push("0.2.0");
    assert_eq!([pulls("pushed-again"), pulls("pushed-again")], [1, 0]);
}

#[test]
#[ignore = "full tier"]
fn dependencies_are_built_without_touching_the_chart_or_helms_settings() {
    let app = App::new("");
    app.publish("0.1.0");
    let server = app.serve_repository(true);
    let named = |name| format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}");
    app.chart("library/inner", "inner", "1.0.0", &named("inner"))
        .chart("shared", "shared", "1.0.0", &named("shared"));
    let depend = |chart: &str, list: &str| {
        let path = format!("{chart}/Chart.yaml");
        app.write(
            &path,
            format!("{}dependencies: [{list}]\n", app.read(&path)),
        );
    };
    depend(
        "shared",
        "{name: inner, version: 1.0.0, repository: 'file://../library/inner'}",
    );
    depend(
        "chart",
        &format!(
            "{{name: shared, version: 1.0.0, repository: 'file://../shared'}}, {{name: app, version: '~0.1', repository: '{}'}}",
            server.url
        ),
    );
    app.edit("chart/Chart.yaml", "name: app\nv", "name: top\nv");
    for name in ["HELM_CONFIG_HOME", "HELM_CACHE_HOME"] {
        app.set_env(name, app.path("helm-home"));
    }
    app.stage(LOGIN).apply();
    assert!(app.has("configmap/inner") && app.has("configmap/shared"));
    assert!(
        ![
            "chart/charts",
            "chart/Chart.lock",
            "shared/charts",
            "helm-home"
        ]
        .iter()
        .any(|path| app.exists(path))
    );
    app.assert_password_was_not_seen();

    // With a lock file, Helm wants the repository added. The user's own login for it counts.
    app.run(
        "helm",
        &[
            "repo",
            "add",
            "mine",
            &server.url,
            "--username=ann",
            "--password=open-sesame",
        ],
    )
    .success();
    app.run("helm", &["dependency", "build", "chart"]).success();
    fs::remove_dir_all(app.path("chart/charts")).unwrap();
    app.publish("0.1.9");
    app.stage("").assert_settled();
}

#[test]
#[ignore = "full tier"]
fn an_index_is_fetched_once_for_all_stages_and_not_at_all_for_a_url() {
    let app = App::new(SETTINGS);
    for version in ["0.1.0", "0.2.0"] {
        app.publish(version);
    }
    let server = app.serve_repository(true);
    let (url, namespace) = (&server.url, &app.namespace);
    let indexes = || {
        let requests = server.requests();
        requests
            .iter()
            .filter(|it| it.path == "/index.yaml")
            .count()
    };
    app.stage(&format!("chart = \"{url}/app-0.1.0.tgz\"\n{LOGIN}"))
        .apply();
    assert_eq!((app.message(), indexes()), ("0.1.0".into(), 0));

    let parent = app.release("parent", "", LOGIN);
    let parent = parent.replace(namespace, &format!("{namespace}-parent"));
    let about = app.read("parent/Chart.yaml");
    let dependency = format!("dependencies: [{{name: app, version: 0.1.0, repository: '{url}'}}]");
    app.write("parent/Chart.yaml", about + &dependency);
    let source = format!("chart = \"app\"\nrepository = \"{url}\"\n{LOGIN}");
    app.stack_file(&parent, &source).apply();
    assert_eq!((app.message(), indexes()), ("0.2.0".into(), 1));
    app.assert_password_was_not_seen();
}

#[test]
#[ignore = "full tier"]
fn an_archive_is_downloaded_once_until_it_is_pushed_again() {
    let app = App::new(SETTINGS);
    app.publish("0.1.0");
    let server = app.serve_repository(true);
    let downloads_of_a_fresh_plan = || {
        let _ = fs::remove_dir_all(app.path(".stack"));
        let before = server.requests().len();
        let plan = app.stack(&["plan"]).success();
        let requests = server.requests().into_iter().skip(before);
        (
            requests.filter(|it| it.path.ends_with(".tgz")).count(),
            plan,
        )
    };
    let is_downloaded_once = || {
        assert_eq!(downloads_of_a_fresh_plan().0, 1);
        let (count, plan) = downloads_of_a_fresh_plan();
        assert_eq!(count, 0);
        plan
    };
    let source = format!("chart = \"app\"\nrepository = \"{}\"\n{LOGIN}", server.url);
    app.stage(&format!("{source}\nversion = \"~0.1\""));
    is_downloaded_once().says("app 0.1.0");
    app.publish("0.1.1");
    is_downloaded_once().says("app 0.1.1");

    app.stage(&format!("{source}\nversion = \"0.1.0\""));
    is_downloaded_once();
    app.publish("0.2.0");
    assert_eq!(downloads_of_a_fresh_plan().0, 0);
    app.write("packed/templates/new.yaml", PUSHED_AGAIN);
    app.publish("0.1.0");
    is_downloaded_once().says("pushed-again");

    let dependency = format!(
        "dependencies: [{{name: app, version: 0.1.0, repository: '{}'}}]",
        server.url
    );
    app.chart("chart", "top", "1.0.0", "");
    app.write(
        "chart/Chart.yaml",
        app.read("chart/Chart.yaml") + &dependency,
    );
    let add = [
        "repo",
        "add",
        "mine",
        &server.url,
        "--username=ann",
        "--password=open-sesame",
    ];
    app.run("helm", &add).success();
    app.run("helm", &["dependency", "build", "chart"]).success();
    fs::remove_dir_all(app.path("chart/charts")).unwrap();
    app.stage(LOGIN);
    is_downloaded_once().says("pushed-again");
    assert!(
        app.files_containing("../home/.cache/stack-cli", "open-sesame")
            .is_empty()
    );
}

#[test]
#[ignore = "full tier"]
fn what_helmignore_leaves_out_is_not_read() {
    let app = App::new(SETTINGS);
    app.write("chart/.helmignore", ".venv/\n*.old.tgz\n")
        .write("chart/.venv/kept", "")
        .write("chart/charts/broken.old.tgz", "not an archive");
    std::os::unix::fs::symlink("../gone", app.path("chart/.venv/python")).unwrap();
    assert_eq!(app.saved().changes(), ["create ConfigMap/NS/settings"]);
    app.apply_saved();
}
