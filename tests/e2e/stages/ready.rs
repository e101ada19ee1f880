//! A stage is not finished until its `ready` probes pass.

use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering};

use stack_e2e::{Signal, Test, free_port};

fn stack_with(t: &Test, probes: &[&str]) {
    let probes: String = probes
        .iter()
        .map(|probe| format!("ready {{\n{probe}\n}}\n"))
        .collect();
    t.write(
        "stack.hcl",
        format!(
            r#"
task "server" {{
  command = ["true"]
  env     = {{ FILE = "up" }}
  {probes}
}}
task "client" {{
  depends_on = [task.server]
  command    = ["touch", "client"]
}}"#
        ),
    );
}

#[test]
fn dependents_wait_for_every_probe() {
    let t = Test::isolated();
    let requests = AtomicUsize::new(0);
    let server = t.http_server(move |_| {
        (
            if requests.fetch_add(1, Ordering::SeqCst) < 2 {
                200
            } else {
                429
            },
            "",
        )
    });
    let port = free_port();
    stack_with(
        &t,
        &[
            &format!("http = \"{}/health\"\nstatus = [429]", server.url),
            &format!("tcp = \"127.0.0.1:{port}\""),
            r#"command = ["sh", "-c", "touch asked; test -e $FILE"]"#,
        ],
    );
    t.plan();
    server.assert_untouched();

    let mut apply = t.stack_command(&["apply", "--auto-approve", "-v"]).spawn();
    apply.wait_for_output("Connection refused");
    assert_eq!(server.requests().len(), 3);
    let _listener = TcpListener::bind(("127.0.0.1", port)).unwrap();
    apply.wait_until("the command probe", || t.exists("asked"));
    assert!(!t.exists("client"));
    t.write("up", "");
    apply.wait().success();
    assert!(t.exists("client"));
}

#[test]
fn a_time_out_says_what_it_last_saw() {
    let t = Test::isolated();
    let server = t.http_server(|_| (503, r#"{"sealed":true}"#));
    for (probe, seen) in [
        (
            format!("http = \"{}\"", server.url),
            r#"HTTP 503 Service Unavailable {"sealed":true}"#,
        ),
        (
            format!("tcp = \"127.0.0.1:{}\"", free_port()),
            "Connection refused",
        ),
        (
            r#"command = ["sh", "-c", "echo no quorum; exit 4"]"#.to_owned(),
            "exit code 4 no quorum",
        ),
        (r#"command = ["sleep", "600"]"#.to_owned(), "no answer yet"),
    ] {
        stack_with(&t, &[&format!("{probe}\ntimeout = \"2s\"")]);
        let run = t.stack(&["apply", "--auto-approve"]).exits(1);
        run.says("task.server was not ready after 2s").says(seen);
        assert!(!t.exists("client"));
    }
}

#[test]
fn a_probe_that_can_never_pass_fails_at_once() {
    let t = Test::isolated();
    for (probe, cause) in [
        (r#"command = ["no-such-probe"]"#, "not found on the PATH"),
        (r#"http = "localhost:8200""#, "http://"),
        (r#"tcp = "localhost""#, "HOST:PORT"),
    ] {
        stack_with(&t, &[&format!("{probe}\ntimeout = \"1h\"")]);
        t.stack(&["apply", "--auto-approve"])
            .exits(1)
            .says(cause)
            .says("stack.hcl");
    }
}

#[test]
fn an_interrupt_ends_the_wait() {
    let t = Test::isolated();
    let server = t.decoy();
    stack_with(
        &t,
        &[&format!("http = \"{}\"\ntimeout = \"1h\"", server.url)],
    );
    let mut apply = t.stack_command(&["apply", "--auto-approve"]).spawn();
    apply.wait_until("a probe", || !server.requests().is_empty());
    apply.signal(Signal::INT);
    apply.wait().exits(130);
    assert!(!t.exists("client"));
}

#[test]
#[ignore = "full tier"]
fn a_private_authority_is_trusted_when_the_probe_names_it() {
    let t = Test::shared();
    let kubernetes = t.kubernetes();
    let probe = format!("http = \"{}/livez\"\nstatus = [200, 401]", kubernetes.url);
    let trusting = |ca| format!("{probe}\nca_certificate = file({ca:?})");
    stack_with(
        &t,
        &[&(trusting(t.certificates().ca) + "\ntimeout = \"2s\"")],
    );
    t.stack(&["apply", "--auto-approve"])
        .exits(1)
        .says("invalid peer certificate");
    stack_with(&t, &[&trusting(kubernetes.certificates.ca.clone())]);
    t.apply();
}
