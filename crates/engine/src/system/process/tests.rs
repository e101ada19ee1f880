use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use super::*;
use crate::failure::FailureKind;
use crate::system::context::testing::context;
use crate::system::context::{ToolContext, surviving_tool};

fn sh(context: &ToolContext, script: &str) -> Command {
    // Started in the background, the tests ignore SIGINT, and so would the script. `stack` has a handler.
    drop(tokio::signal::unix::signal(tokio::signal::unix::SignalKind::interrupt()).unwrap());
    Command::new(context, "sh").args(["-c", script])
}

fn log(context: &ToolContext) -> String {
    std::fs::read_to_string(context.log_path().unwrap()).unwrap()
}

async fn problem(command: Command) -> String {
    let failure = command.run().await.err().unwrap();
    let problem = &failure.diagnostics[0];
    format!("{problem}; {}", problem.help().unwrap_or_default())
}

#[tokio::test]
async fn output_is_kept_and_logged_without_secrets() {
    let (context, _root) = context();
    context.secrets().add("it's-a-secret");
    let command = sh(
        &context,
        r#"cat; printf '\033[31m%s\033[0m\r\n' "$0" >&2; exit 3"#,
    )
    .arg("it's-a-secret");
    let output = command.stdin(b"given\n".to_vec()).run().await.unwrap();
    assert_eq!(
        (output.code, output.stdout.as_slice()),
        (Some(3), &b"given\n"[..])
    );
    assert!(
        !output.failure("failed").diagnostics[0]
            .detail()
            .unwrap()
            .contains("a-secret")
    );
    let log = log(&context);
    assert!(
        log.ends_with(" '(sensitive)'\n(sensitive)\ngiven\n(sh ended with exit code 3)\n"),
        "{log}"
    );
}

#[tokio::test]
async fn secret_stdout_is_not_logged() {
    let (context, _root) = context();
    let output = sh(&context, "echo $((6 * 7))")
        .secret_stdout()
        .run()
        .await
        .unwrap();
    assert_eq!(output.stdout, b"42\n");
    assert!(!log(&context).contains("42"));
}

#[tokio::test]
async fn lines_arrive_while_the_tool_runs() {
    let (context, root) = context();
    let mut lines = Vec::new();
    let command = sh(
        &context,
        "echo one; until [ -e seen ]; do sleep 0.01; done; printf 'two\\r\\nthree'",
    );
    let on_line = |line: &str| {
        std::fs::write(root.path().join("seen"), "").unwrap();
        lines.push(line.to_owned());
    };
    assert!(command.stream(on_line).await.unwrap().success());
    assert_eq!(lines, ["one", "two", "three"]);
}

#[tokio::test]
async fn reopening_a_stream_does_not_hide_the_last_words() {
    let (context, _root) = context();
    let output = sh(&context, "seq 500 >&2; sleep 0.1; echo why > /dev/stderr")
        .run_logged()
        .await
        .unwrap();
    assert!(output.stderr.ends_with("why"), "{}", output.stderr);
    let output = sh(&context, "echo a > /dev/stdout; echo b > /dev/stdout")
        .read_only()
        .run()
        .await
        .unwrap();
    assert_eq!(output.stdout, b"a\nb\n");
}

#[tokio::test]
async fn endless_output_is_refused() {
    let (context, _root) = context();
    let endless = || Command::new(&context, "yes").stdout_limit(1 << 20);
    assert!(problem(endless()).await.contains("printed more than 1 MiB"));
    assert!(
        problem(endless().read_only())
            .await
            .contains("printed more than 1 MiB")
    );
}

#[tokio::test]
async fn a_huge_line_is_cut() {
    let (context, _root) = context();
    let output = sh(
        &context,
        "head -c 5000000 /dev/zero | tr '\\0' x; echo; echo end",
    )
    .run_logged()
    .await
    .unwrap();
    assert_eq!(output.stderr, "end");
    assert!(log(&context).len() < 100_000);
}

#[tokio::test]
async fn a_daemon_holds_nobody_up() {
    let (context, root) = context();
    let daemon = "(while [ -e alive ]; do sleep 0.05; done) & echo started";
    std::fs::write(root.path().join("alive"), "").unwrap();
    assert_eq!(
        sh(&context, daemon).run().await.unwrap().stdout,
        b"started\n"
    );
    assert_eq!(
        sh(&context, daemon).read_only().run().await.unwrap().stdout,
        b"started\n"
    );
    assert_eq!(surviving_tool(context.shared().work.temp()), None);
}

#[tokio::test]
async fn two_interrupts_are_passed_on_and_the_third_kills() {
    let (context, _root) = context();
    let mut lines = Vec::new();
    let on_line = |line: &str| {
        lines.push(line.to_owned());
        assert!(
            surviving_tool(context.shared().work.temp())
                .unwrap()
                .contains("of task.test")
        );
        context.host().interrupts.raise();
    };
    let command = sh(
        &context,
        "trap 'echo INT' INT; echo up; while :; do sleep 0.01; done",
    );
    let output = command.stream(on_line).await.unwrap();
    assert_eq!(lines, ["up", "INT", "INT"]);
    assert_eq!(
        (output.ending().as_str(), output.interrupted),
        ("signal 9", true)
    );
    assert_eq!(output.failure("stopped").kind, FailureKind::Interrupted);
    assert_eq!(
        sh(&context, "true").run().await.err().unwrap().kind,
        FailureKind::Interrupted
    );
}

#[tokio::test]
async fn a_deadline_interrupts_and_says_so() {
    let (context, _root) = context();
    let limited = context
        .with_deadline(Some(Duration::from_millis(200)))
        .with_deadline(Some(Duration::MAX));
    let message = problem(sh(&limited, "sleep 600; true").signal_group()).await;
    assert!(
        message.starts_with("task.test timed out after 200ms"),
        "{message}"
    );
    assert!(limited.sleep(Duration::from_secs(600)).await.is_err());
}

#[tokio::test]
async fn a_program_that_cannot_start_says_why() {
    let (context, root) = context();
    std::fs::write(root.path().join("run.sh"), "#!/bin/sh\r\ntrue\r\n").unwrap();
    for (program, expected) in [
        ("no-such-tool", "install no-such-tool"),
        ("echo hello", "a command is a list"),
        ("run.sh", "write `./run.sh`"),
        ("./other.sh", "no such file"),
        ("./run.sh", "chmod +x"),
    ] {
        let message = problem(Command::new(&context, program)).await;
        assert!(message.contains(expected), "{message}");
    }
    std::fs::set_permissions(root.path().join("run.sh"), PermissionsExt::from_mode(0o755)).unwrap();
    assert!(
        problem(Command::new(&context, "./run.sh"))
            .await
            .contains("CRLF")
    );
    assert!(
        problem(Command::new(&context, "true").dir(root.path().join("gone")))
            .await
            .contains("is not a folder")
    );
}

#[tokio::test]
async fn a_file_lock_has_one_holder() {
    let (context, root) = context();
    let first = FileLock::acquire(root.path(), &context).await.unwrap();
    let impatient = context.with_deadline(Some(Duration::from_millis(50)));
    assert!(FileLock::acquire(root.path(), &impatient).await.is_err());
    drop(first);
    assert!(FileLock::acquire(root.path(), &context).await.is_ok());
}

#[tokio::test]
async fn a_tool_that_stops_for_the_terminal_is_not_waited_for() {
    let (context, _root) = context();
    let message = problem(sh(&context, "kill -TTIN $$; sleep 600").signal_group()).await;
    assert!(message.contains("on the terminal"), "{message}");
}
