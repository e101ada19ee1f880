//! Runs a tool against an API server on loopback that we answer for, and that takes only reads.
//!
//! It lasts as long as the tool. Its address has a random part, which only a private kubeconfig
//! holds, so no other user of the machine can read the cluster through it.

use std::net::Ipv4Addr;

use futures::{StreamExt, stream};
use serde_json::{Value as Json, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use super::api::ApiError;
use super::redirects::only_with;
use crate::failure::Failure;
use crate::system::context::ToolContext;
use crate::system::process::{Command, Output};

const LONGEST_REQUEST: u64 = 64 << 10;

pub(crate) trait Reader: Sync {
    /// `target` is a path with its query. `None` if there is nothing there.
    fn read(&self, target: &str) -> impl Future<Output = Result<Option<Json>, ApiError>> + Send;
}

pub(crate) async fn run(
    tools: &ToolContext,
    command: Command,
    reader: &impl Reader,
) -> Result<Output, Failure> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let prefix = format!("/{}", uuid::Uuid::new_v4().simple());
    let server = format!("http://{}{prefix}", listener.local_addr()?);
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "relay",
        "contexts": [{ "name": "relay", "context": { "cluster": "relay" } }],
        "clusters": [{ "name": "relay", "cluster": { "server": server } }],
    });
    let kubeconfig = tools.private_file(".kubeconfig", kubeconfig.to_string().as_bytes())?;
    // The tool would leave a cache for each new address in the user's home.
    let cache = tools.temp_dir()?;
    let command = only_with(command, &kubeconfig).env("KUBECACHEDIR", cache.path());
    let mut running = Box::pin(command.run());
    tokio::select! {
        output = &mut running => output,
        () = serve(listener, &prefix, reader) => running.await,
    }
}

async fn serve(listener: TcpListener, prefix: &str, reader: &impl Reader) {
    let accept = |listener: TcpListener| async move {
        let (connection, _) = listener.accept().await.ok()?;
        Some((connection, listener))
    };
    // The tool reports a connection that breaks.
    let each = |connection| async move { drop(reply(connection, prefix, reader).await) };
    (stream::unfold(listener, accept).for_each_concurrent(None, each)).await;
}

async fn reply(
    mut connection: TcpStream,
    prefix: &str,
    reader: &impl Reader,
) -> std::io::Result<()> {
    let mut lines = BufReader::new((&mut connection).take(LONGEST_REQUEST)).lines();
    let request = lines.next_line().await?.unwrap_or_default();
    while lines.next_line().await?.is_some_and(|it| !it.is_empty()) {}
    let (code, body) = match target_of(&request, prefix) {
        None => refusal(403, "a plan only reads"),
        Some(target) => match reader.read(target).await {
            Ok(Some(body)) => (200, body),
            Ok(None) => refusal(404, "the server could not find the requested resource"),
            Err(error) => refusal(error.code().unwrap_or(503), &error.to_string()),
        },
    };
    let body = body.to_string();
    let response = format!(
        "HTTP/1.1 {code} \r\ncontent-type: application/json\r\ncontent-length: {}\r\nconnection: close\r\n\r\n{body}",
        body.len()
    );
    connection.write_all(response.as_bytes()).await
}

fn target_of<'a>(request: &'a str, prefix: &str) -> Option<&'a str> {
    let target = request.strip_prefix("GET ")?.split(' ').next()?;
    target.strip_prefix(prefix).filter(|it| it.starts_with('/'))
}

fn refusal(code: u16, message: &str) -> (u16, Json) {
    let status = json!({
        "apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "message": message,
    });
    (code, status)
}

#[test]
fn only_a_read_under_the_random_prefix_is_passed_on() {
    let target = |request| target_of(request, "/abc");
    assert_eq!(target("GET /abc/apis?a=b HTTP/1.1"), Some("/apis?a=b"));
    for refused in [
        "GET /apis HTTP/1.1",
        "GET /abcd/apis HTTP/1.1",
        "DELETE /abc/api/v1/namespaces/a HTTP/1.1",
        "",
    ] {
        assert_eq!(target(refused), None, "{refused}");
    }
}
