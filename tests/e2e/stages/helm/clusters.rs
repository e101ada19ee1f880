//! Which cluster a stage acts on, and how it logs in.

use stack_e2e::free_port;

use super::{App, SETTINGS};

impl App {
    fn cluster(&self, arguments: &str) -> &Self {
        self.stack_file(
            &format!("cluster \"main\" {{\n{arguments}\n}}"),
            "cluster = cluster.main",
        )
    }

    fn direct(&self, login: &str) -> &Self {
        let kubernetes = self.kubernetes();
        let ca = &kubernetes.certificates.ca;
        self.cluster(&format!(
            "host = {:?}\nca_certificate = file({ca:?})\n{login}",
            kubernetes.url
        ))
    }

    /// Logs in as a new service account that may do `verbs` to everything in the namespace.
    fn as_account(&self, name: &str, verbs: &str) -> &Self {
        let account = format!("--serviceaccount={}:{name}", self.namespace);
        self.kubectl(&["create", "serviceaccount", name]).success();
        self.kubectl(&[
            "create",
            "role",
            name,
            &format!("--verb={verbs}"),
            "--resource=*",
        ])
        .success();
        self.kubectl(&[
            "create",
            "rolebinding",
            name,
            &format!("--role={name}"),
            &account,
        ])
        .success();
        let token = self.kubectl(&["create", "token", name]).success().stdout;
        self.direct(&format!("token = {:?}", token.trim()))
    }
}

#[test]
fn the_environment_cannot_lead_a_declared_cluster_elsewhere() {
    let app = App::new(SETTINGS);
    let (kubernetes, decoy) = (app.kubernetes(), app.decoy());
    app.direct(&format!("token = {:?}", kubernetes.token));
    let run = |args: &[&str]| {
        (app.stack_command(args)
            .env("KUBECONFIG", app.kubeconfig_for(&decoy.url)))
        .env("HELM_KUBEAPISERVER", &decoy.url)
        .env("HELM_KUBECONTEXT", "other")
        .env("HELM_KUBETOKEN", "wrong")
        .env("HELM_NAMESPACE", "elsewhere")
        .run()
    };
    run(&["apply", "--auto-approve", "-v"])
        .success()
        .says("cluster.main")
        .never_says(&kubernetes.token);
    assert!(app.has("configmap/settings"));
    assert!(app.files_containing(".stack", &kubernetes.token).is_empty());
    run(&["destroy", "--auto-approve"]).success();
    assert!(!app.has("configmap/settings"));
    decoy.assert_untouched();
}

#[test]
#[ignore = "full tier"]
fn with_no_declared_cluster_the_plan_names_what_the_environment_chose() {
    let app = App::new(SETTINGS);
    let decoy = app.decoy();
    let files = std::env::join_paths([
        app.kubeconfig_for(&decoy.url),
        "missing".into(),
        "own".into(),
    ])
    .unwrap();
    std::fs::copy(&app.kubernetes().kubeconfig, app.path("own")).unwrap();
    app.set_env("KUBECONFIG", files)
        .set_env("HELM_KUBECONTEXT", "sandbox")
        .set_env("HELM_DRIVER", "configmap");
    app.apply()
        .says("context sandbox")
        .says("overrides the kubeconfig with HELM_KUBECONTEXT")
        .says("HELM_DRIVER");
    app.assert_settled();
    app.set_env("HELM_DRIVER", "memory")
        .stack(&["plan"])
        .exits(1)
        .says("HELM_DRIVER is `memory`");
    decoy.assert_untouched();
}

#[test]
#[ignore = "full tier"]
fn every_way_of_logging_in_works() {
    let app = App::new(SETTINGS);
    let kubernetes = app.kubernetes();
    app.cluster(&format!(
        "kubeconfig = {:?}\ncontext = \"sandbox\"",
        kubernetes.kubeconfig
    ))
    .apply();
    app.unset_env("KUBECONFIG");
    app.cluster(&format!(
        "kubeconfig_raw = file({:?})",
        kubernetes.kubeconfig
    ))
    .assert_settled();
    let (certificate, key) = (
        &kubernetes.certificates.client_certificate,
        &kubernetes.certificates.client_key,
    );
    app.direct(&format!(
        "client_certificate = file({certificate:?})\nclient_key = file({key:?})"
    ))
    .assert_settled();

    let answer = r#"{"apiVersion": "client.authentication.k8s.io/%s", "kind": "ExecCredential", "status": {"token": "%s"}}"#;
    app.write("token", &kubernetes.token).write(
        "bin/login",
        format!("#!/bin/sh\nprintf '{answer}' \"$1\" \"$(cat token)\"\n"),
    );
    for version in ["v1", "v1beta1"] {
        app.direct(&format!("exec = [\"./bin/login\", \"{version}\"]"))
            .assert_settled();
    }
    app.write("bin/login", "#!/bin/sh\necho session expired >&2; exit 1\n");
    app.stack(&["plan"])
        .exits(1)
        .says("the login command of cluster.main failed")
        .says("session expired");
}

#[test]
fn a_cluster_that_cannot_be_asked_is_never_taken_for_an_empty_one() {
    let app = App::new(SETTINGS);
    let url = &app.kubernetes().url;
    let refused = |why: &str| {
        app.stack(&["destroy", "--auto-approve"]).exits(1).says(why);
    };
    app.direct("token = \"expired\"");
    refused("rejected the credentials");
    app.edit(
        "stack.hcl",
        url,
        &format!("https://127.0.0.1:{}", free_port()),
    );
    refused("cannot reach cluster.main");
    app.cluster(&format!(
        "host = {url:?}\ntoken = \"t\"\nca_certificate = file({:?})",
        app.certificates().ca
    ));
    refused("its certificate is not trusted");
    app.cluster("context = \"nope\"");
    refused("has no context `nope`");
    app.cluster("kubeconfig = \"missing\"");
    refused("found no kubeconfig for cluster.main");
    app.write("missing", "users: [{name: a, user: {token: hunter2: x}}]");
    app.stack(&["plan"])
        .exits(1)
        .says("at line 1")
        .never_says("hunter2");
}

#[test]
#[ignore = "full tier"]
fn an_account_gets_as_far_as_its_rights_go() {
    let app = App::new(SETTINGS);
    app.kubectl(&["create", "namespace", &app.namespace])
        .success();
    app.as_account("owner", "*").apply();
    app.as_account("reader", "get,list").assert_settled();
    app.stack(&["destroy", "--auto-approve"])
        .exits(1)
        .says("cannot uninstall release app");
    app.as_account("nobody", "create")
        .stack(&["destroy", "--auto-approve"])
        .exits(1)
        .says("denied access");
    assert_eq!(app.revisions(), ["deployed"]);
}
