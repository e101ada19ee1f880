//! Tunnels to real pods.

use std::net::TcpListener;

use stack_e2e::{IMAGE, Signal, Test, free_port, http};

use crate::stages::helm::App;

/// A web server that says its pod's UID and is never ready, behind a service's named port.
fn server(port: u16) -> String {
    format!(
        r#"
apiVersion: apps/v1
kind: StatefulSet
metadata: {{name: web}}
spec:
  selector: {{matchLabels: {{app: web}}}}
  template:
    metadata: {{labels: {{app: web}}}}
    spec:
      hostNetwork: true
      terminationGracePeriodSeconds: 0
      containers:
      - name: web
        image: {IMAGE}
        command: [sh, -c, 'echo $POD > /tmp/index.html; exec httpd -f -h /tmp -p {port}']
        env: [{{name: POD, valueFrom: {{fieldRef: {{fieldPath: metadata.uid}}}}}}]
        ports: [{{name: http, containerPort: {port}}}]
        readinessProbe: {{exec: {{command: ["false"]}}}}
---
{{apiVersion: v1, kind: Service, metadata: {{name: web}}, spec: {{selector: {{app: web}}, ports: [{{port: 80, targetPort: http}}]}}}}
"#
    )
}

/// The tests share a network, and the stack's name decides the local port.
fn tunnel(target: &str, port: u16) -> String {
    let test = std::thread::current().name().unwrap().replace("::", "-");
    let name = &test[..30];
    format!(
        "stack {{ name = \"{name}\" }}\ntunnel \"web\" {{\nnamespace = helm.app.namespace\ntarget = \"{target}\"\nremote_port = {port}\n}}\n"
    )
}

/// Tells the test the address, and keeps the tunnel open until the test is done with it.
const HOLD: &str = r#"
task "hold" {
  env     = { URL = tunnel.web.url }
  unless  = ["test", "-e", "done"]
  command = ["sh", "-c", "echo $URL > new; mv new url; cat gate; touch done"]
}"#;

#[test]
fn a_tunnel_waits_for_its_pod_and_outlives_it() {
    let port = free_port();
    let Some(app) = App::with_pods(&server(port)) else {
        return;
    };
    app.stack_file(&(tunnel("service/web", 80) + HOLD), "wait = false");
    app.run("mkfifo", &["gate"]).success();
    let mut run = app.stack_command(&["apply", "--auto-approve"]).spawn();
    run.wait_until("the tunnel", || app.exists("url"));
    let url = app.read("url").trim().to_owned();
    assert!(url.starts_with("http://127.0.0.1:"), "{url}");
    let uid = || {
        app.kubectl(&["get", "pod/web-0", "--output=jsonpath={.metadata.uid}"])
            .stdout
    };
    let mut reach = |not: &str| {
        let mut said = String::new();
        run.wait_until("the pod's answer", || {
            said = http::get(&url)
                .map(|answer| answer.body.trim().to_owned())
                .unwrap_or_default();
            !said.is_empty() && said != not
        });
        said
    };
    let first = reach("");
    assert_eq!(first, uid());
    app.kubectl(&["delete", "pod/web-0"]).success();
    assert_eq!(reach(&first), uid());
    std::fs::write(app.path("gate"), "").unwrap();
    run.wait().success();

    // It is open in a plan too, at the same address, or at another if that one is taken.
    let check = "task \"check\" {\nunless = [\"sh\", \"-c\", \"echo $0 > url\", tunnel.web.url]\ncommand = [\"false\"]\n}";
    app.stack_file(
        &(tunnel("pod/web-0", port) + HOLD + "\n" + check),
        "wait = false",
    )
    .plan();
    assert_eq!(app.read("url").trim(), url);
    let _taken = TcpListener::bind(url.trim_start_matches("http://")).unwrap();
    app.stack(&["plan", "--detailed-exitcode"]).success();
    assert_ne!(app.read("url").trim(), url);
}

#[test]
fn after_an_interrupt_a_tunnel_lasts_as_long_as_the_tool_that_uses_it() {
    let Some(app) = App::with_pods(&server(free_port())) else {
        return;
    };
    let stubborn = HOLD.replace("echo $URL", "trap '' INT; echo $URL");
    app.stack_file(&(tunnel("service/web", 80) + &stubborn), "wait = false");
    app.run("mkfifo", &["gate"]).success();
    let mut run = app.stack_command(&["apply", "--auto-approve"]).spawn();
    run.wait_until("the tunnel", || app.exists("url"));
    let url = app.read("url").trim().to_owned();
    run.signal_group(Signal::INT);
    run.wait_for_output("waiting for task.hold");
    for _ in 0..10 {
        run.wait_until("the pod's answer", || http::is_up(&url));
    }
    std::fs::write(app.path("gate"), "").unwrap();
    run.wait().exits(130);
    assert!(http::get(&url).is_err());
}

#[test]
fn a_tunnel_that_cannot_open_says_what_it_saw() {
    let t = Test::shared();
    t.kubernetes();
    let namespace = t.unique("tunnel");
    let plan = |arguments: &str| {
        let tunnel = format!(
            "tunnel \"web\" {{\nnamespace = \"{namespace}\"\nremote_port = 81\ntimeout = \"1s\"\n{arguments}\n}}"
        );
        t.write("stack.hcl", tunnel + HOLD)
            .stack(&["plan"])
            .exits(1)
    };
    plan("target = \"pod/web-0\"")
        .says("tunnel.web found no running pod in 1s")
        .says("there is no namespace");
    t.run("kubectl", &["create", "namespace", &namespace])
        .success();
    t.run(
        "kubectl",
        &[
            "create",
            "service",
            "clusterip",
            "web",
            "--tcp=80",
            "--namespace",
            &namespace,
        ],
    )
    .success();
    plan("target = \"service/web\"")
        .says("service web has no port 81")
        .says("its ports are: 80");
    let port = free_port();
    let _taken = TcpListener::bind(("127.0.0.1", port)).unwrap();
    plan(&format!("target = \"pod/web-0\"\nlocal_port = {port}"))
        .says(&format!("cannot listen on port {port}"));
}

#[test]
fn a_connection_that_the_pod_refuses_is_closed() {
    let Some(app) = App::with_pods(&server(free_port())) else {
        return;
    };
    app.stack_file(&(tunnel("pod/web-0", free_port()) + HOLD), "wait = false");
    app.run("mkfifo", &["gate"]).success();
    let mut run = app.stack_command(&["apply", "--auto-approve"]).spawn();
    run.wait_until("the tunnel", || app.exists("url"));
    for _ in 0..5 {
        let error = http::get(app.read("url").trim()).err().unwrap();
        let kind = error.downcast_ref().map(std::io::Error::kind);
        assert_ne!(kind, Some(std::io::ErrorKind::WouldBlock), "it hung");
    }
    std::fs::write(app.path("gate"), "").unwrap();
    run.wait().success();
}

#[test]
#[ignore = "full tier"]
fn a_tunnel_goes_through_the_clusters_proxy() {
    let port = free_port();
    let Some(app) = App::with_pods(&server(port)) else {
        return;
    };
    let proxy = super::cluster_access::Proxy::start();
    let kubeconfig = &app.pods().unwrap().kubeconfig;
    super::cluster_access::hide_cluster(&app, kubeconfig, &format!("socks5://{}", proxy.address));
    app.stack_file(&(tunnel("service/web", 80) + HOLD), "wait = false");
    app.run("mkfifo", &["gate"]).success();
    let mut run = app.stack_command(&["apply", "--auto-approve"]).spawn();
    run.wait_until("the pod's answer", || {
        app.exists("url") && http::get(app.read("url").trim()).is_ok_and(|it| !it.body.is_empty())
    });
    std::fs::write(app.path("gate"), "").unwrap();
    run.wait().success();
}
