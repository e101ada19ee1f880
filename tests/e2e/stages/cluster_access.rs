//! `stack` reaches the clusters that Helm reaches: through proxies, and with a kubeconfig's logins.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};
use stack_e2e::free_port;

use super::helm::App;

const TEMPLATE: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: '{{ .Release.Name }}'}";

/// An HTTP and SOCKS5 proxy that takes every name for 127.0.0.1.
pub(super) struct Proxy {
    pub address: String,
    /// What each client sent before its connection was opened.
    pub greetings: Arc<Mutex<Vec<String>>>,
}

impl Proxy {
    pub(super) fn start() -> Self {
        let address = format!("127.0.0.1:{}", free_port());
        let (listener, greetings) = (TcpListener::bind(&address).unwrap(), Arc::default());
        let seen = Arc::clone(&greetings);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let seen = Arc::clone(&seen);
                thread::spawn(move || Self::serve(client, &seen));
            }
        });
        Self { address, greetings }
    }

    fn serve(client: TcpStream, seen: &Mutex<Vec<String>>) -> io::Result<()> {
        let read = |count: u8| {
            let mut bytes = vec![0; count.into()];
            (&client).read_exact(&mut bytes).map(|()| bytes)
        };
        let mut head = read(2)?;
        let (port, reply): (u16, &[u8]) = if head[0] == 5 {
            read(head[1])?;
            (&client).write_all(&[5, 0])?;
            head = read(read(5)?[4])?;
            let port = read(2)?;
            (
                u16::from_be_bytes([port[0], port[1]]),
                &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0],
            )
        } else {
            while !head.ends_with(b"\r\n\r\n") {
                head.extend(read(1)?);
            }
            let port = String::from_utf8_lossy(&head)
                .split([' ', ':'])
                .nth(2)
                .unwrap()
                .parse();
            (port.unwrap(), b"HTTP/1.1 200 OK\r\n\r\n")
        };
        seen.lock()
            .unwrap()
            .push(String::from_utf8_lossy(&head).into_owned());
        let server = TcpStream::connect(("127.0.0.1", port))?;
        (&client).write_all(reply)?;
        let copy = |mut from: &TcpStream, mut to: &TcpStream| {
            let _ = io::copy(&mut from, &mut to);
            let _ = to.shutdown(Shutdown::Write);
        };
        thread::scope(|scope| {
            scope.spawn(|| copy(&client, &server));
            copy(&server, &client);
        });
        Ok(())
    }
}

/// Points `KUBECONFIG` at a changed copy of the cluster's kubeconfig.
fn change_kubeconfig(app: &App, original: &std::path::Path, change: impl FnOnce(&mut Value)) {
    let mut config: Value = serde_saphyr::from_str(&app.read(original)).unwrap();
    change(&mut config);
    app.write("kubeconfig", config.to_string())
        .set_env("KUBECONFIG", app.path("kubeconfig"));
}

/// Gives the server a name that only a [`Proxy`] knows.
pub(super) fn hide_cluster(app: &App, original: &std::path::Path, proxy_url: &str) {
    change_kubeconfig(app, original, |config| {
        let cluster = &mut config["clusters"][0]["cluster"];
        cluster["server"] = cluster["server"]
            .as_str()
            .unwrap()
            .replace("127.0.0.1", "kube.test")
            .into();
        cluster["tls-server-name"] = "localhost".into();
        cluster["proxy-url"] = proxy_url.into();
    });
}

#[test]
fn a_cluster_is_reached_through_the_proxy_that_helm_would_use() {
    let (app, proxy) = (App::new(TEMPLATE), Proxy::start());
    let (kubeconfig, address) = (&app.kubernetes().kubeconfig, &proxy.address);
    hide_cluster(&app, kubeconfig, &format!("socks5://{address}"));
    app.set_env("NO_PROXY", "kube.test").apply();

    hide_cluster(&app, kubeconfig, "");
    let data = "data \"kubernetes\" \"own\" {\napi_version = \"v1\"\nkind = \"Namespace\"\nname = \"default\"\n}";
    let task = "task \"use\" { command = [\"echo\", data.kubernetes.own.object.kind] }";
    app.set_env("NO_PROXY", "a.test b.test,192.0/16,");
    app.stack_file("", &format!("env = {{ HTTPS_PROXY = \"{address}\" }}"))
        .plan();
    app.write("stack.hcl", format!("{data}\n{task}"));
    app.set_env("https_proxy", format!("http://me:p%40ss@{address}"));
    app.stack(&["plan", "--only", "task.use"]).success();
    assert!(
        proxy
            .greetings
            .lock()
            .unwrap()
            .last()
            .unwrap()
            .contains("Basic bWU6cEBzcw==")
    );

    app.set_env(
        "https_proxy",
        format!("me:canary@127.0.0.1:{}", free_port()),
    );
    let run = app.stack(&["plan", "--only", "task.use"]).exits(1);
    run.says("through the proxy")
        .says("refused")
        .never_says("canary");
}

#[test]
#[ignore = "full tier"]
fn token_files_and_unused_contexts_are_read_as_helm_reads_them() {
    let app = App::new(TEMPLATE);
    let kubernetes = app.kubernetes();
    app.write("token", format!("{}\r\n", kubernetes.token));
    for user in [
        json!({ "tokenFile": "token" }),
        json!({ "tokenFile": "token", "token": "stale" }),
        json!({ "tokenFile": "", "token": kubernetes.token, "exec": { "apiVersion": "client.authentication.k8s.io/v1beta1", "command": "false" } }),
    ] {
        change_kubeconfig(&app, &kubernetes.kubeconfig, |config| {
            config["users"][0]["user"] = user;
            let unused = json!({ "name": "unused", "context": { "namespace": "web" } });
            config["contexts"].as_array_mut().unwrap().push(unused);
        });
        app.run("helm", &["list"]).success();
        app.plan();
    }
    app.set_env("HELM_KUBECONTEXT", "unused");
    app.stack(&["plan"])
        .exits(1)
        .says("names no cluster for `unused`");
}

#[test]
fn a_login_that_asks_is_shown_at_once_and_asks_once() {
    let app = App::new(TEMPLATE);
    let kubernetes = app.kubernetes();
    let version = "client.authentication.k8s.io/v1";
    let answer = json!({ "apiVersion": version, "kind": "ExecCredential", "status": { "token": kubernetes.token } });
    let script = "cd \"${0%/*}\"; echo >> asked; printf 'Enter the code WXYZ' >&2\nuntil test -e signed-in; do sleep 0.05; done";
    app.write("login", format!("#!/bin/sh\n{script}\necho '{answer}'"));
    change_kubeconfig(&app, &kubernetes.kubeconfig, |config| {
        let exec = json!({ "apiVersion": version, "command": "./login", "interactiveMode": "IfAvailable" });
        config["users"][0]["user"] = json!({ "exec": exec });
    });
    let other = format!(
        "helm \"other\" {{\nchart = \"./chart\"\nnamespace = \"{}-b\"\n}}",
        app.namespace
    );
    let mut run = app
        .stack_file(&other, "")
        .stack_command(&["apply", "--auto-approve"])
        .spawn();
    run.wait_for_output("Enter the code WXYZ");
    app.write("signed-in", "");
    run.wait().success();
    assert_eq!(app.read("asked"), "\n");
    assert!(app.files_containing(".stack", &kubernetes.token).is_empty());
}
