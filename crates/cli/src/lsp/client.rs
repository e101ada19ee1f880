//! What is sent to the editor.

use std::panic::{AssertUnwindSafe, catch_unwind};

use lsp_server::{ErrorCode, Message, Notification, Request, RequestId, Response};
use serde::Serialize;
use serde_json::{Value, json};

/// The type of a message that the editor is to show.
const INFO: u8 = 3;

pub(super) type Reply = Result<Value, (ErrorCode, String)>;

/// A failure means that the editor is gone, which the end of stdin tells too.
fn send(message: Message) {
    let _ = message.write(&mut std::io::stdout().lock());
}

pub(super) fn notify(method: &str, params: impl Serialize) {
    send(Notification::new(method.to_owned(), params).into());
}

pub(super) fn show(message: &str) {
    notify(
        "window/showMessage",
        json!({ "type": INFO, "message": message }),
    );
}

/// Asks to be told of changes to the kinds of file that a stack is made of.
pub(super) fn watch_files() {
    let method = "workspace/didChangeWatchedFiles";
    let watchers = json!([{ "globPattern": "**/*.{hcl,tf,tofu,tfvars,json,yaml,yml,tpl,nomad}" }]);
    let one =
        json!({ "id": method, "method": method, "registerOptions": { "watchers": watchers } });
    let params = json!({ "registrations": [one] });
    send(Request::new(1.into(), "client/registerCapability".to_owned(), params).into());
}

/// Sends what `answer` gives. Not even a panic in it ends the server.
pub(super) fn reply(id: RequestId, answer: impl FnOnce() -> Reply) {
    let failed = |_| {
        Err((
            ErrorCode::InternalError,
            "this is a bug in `stack`".to_owned(),
        ))
    };
    let response = match catch_unwind(AssertUnwindSafe(answer)).unwrap_or_else(failed) {
        // `Response::new_ok` would copy the whole result.
        Ok(result) => Response {
            id,
            response_result: Ok(result),
        },
        Err((code, message)) => Response::new_err(id, code as i32, message),
    };
    send(response.into());
}

/// The reply to what is no message. Its `id` is null, which `lsp_server` cannot write.
pub(super) fn reject_unreadable() {
    use std::io::Write;
    let error =
        json!({ "code": ErrorCode::ParseError as i32, "message": "this is no JSON-RPC message" });
    let text = json!({ "jsonrpc": "2.0", "id": null, "error": error }).to_string();
    let mut stdout = std::io::stdout().lock();
    let _ = write!(stdout, "Content-Length: {}\r\n\r\n{text}", text.len())
        .and_then(|()| stdout.flush());
}
