//! Reads the editor's messages, from the first to the last.

use std::io::{self, ErrorKind};
use std::sync::Mutex;
use std::sync::mpsc::{self, Sender};
use std::thread;

use gen_lsp_types::{
    DidChangeTextDocumentParams, DidCloseTextDocumentParams, DidOpenTextDocumentParams,
    TextDocumentContentChangeEvent as Change,
};
use lsp_server::{ErrorCode, Message, Notification};
use serde_json::{Value, from_value, json};
use stack_engine::{EditorSettings, Workspace};

use super::checker::{self, Cause, Job};
use super::documents::{Documents, path_of};
use super::{client, requests};
use crate::session::THREAD_STACK;
use crate::sync::locked;

/// Serves until `exit` or the end of stdin. Says whether the editor asked for a shutdown first.
pub(crate) fn serve(mut settings: EditorSettings) -> io::Result<bool> {
    let Some(params) = initialize() else {
        return Ok(false);
    };
    let folders = params["workspaceFolders"].as_array().into_iter().flatten();
    let uris = folders.map(|it| &it["uri"]).chain([&params["rootUri"]]);
    settings.folders = Vec::from_iter(
        uris.filter_map(|it| path_of(&it.as_str()?.parse().ok()?)?.canonicalize().ok()),
    );
    settings.folders.dedup();
    let watching = &params["capabilities"]["workspace"]["didChangeWatchedFiles"];
    let latest = &Mutex::new(Workspace::new(settings));
    thread::scope(|scope| {
        let (jobs, received) = mpsc::channel();
        let builder = thread::Builder::new().stack_size(THREAD_STACK);
        builder.spawn_scoped(scope, move || checker::run(&received, latest))?;
        let mut server = Server {
            documents: Documents::default(),
            can_watch: watching["dynamicRegistration"] == true,
            latest,
            jobs,
        };
        server.documents.is_utf8 = offers_utf8(&params);
        Ok(server.run())
    })
}

/// `None` once the editor has said `exit`, or is gone.
fn next_message() -> Option<Message> {
    loop {
        match Message::read(&mut io::stdin().lock()) {
            Ok(Some(Message::Notification(it))) if it.method == "exit" => return None,
            Ok(message) => return message,
            Err(error) if error.kind() == ErrorKind::InvalidData => client::reject_unreadable(),
            Err(_) => return None,
        }
    }
}

fn offers_utf8(params: &Value) -> bool {
    let offered = params["capabilities"]["general"]["positionEncodings"].as_array();
    offered.is_some_and(|all| all.iter().any(|it| it == "utf-8"))
}

/// Answers `initialize`, and gives its parameters. Only a few are read, so no other can be in the way.
fn initialize() -> Option<Value> {
    loop {
        let Message::Request(request) = next_message()? else {
            continue;
        };
        if request.method == "initialize" {
            let capabilities = requests::capabilities(offers_utf8(&request.params));
            let info = json!({ "name": "stack", "version": env!("CARGO_PKG_VERSION") });
            client::reply(request.id, || {
                Ok(json!({ "capabilities": capabilities, "serverInfo": info }))
            });
            return Some(request.params);
        }
        let why = "`initialize` has to come first".to_owned();
        client::reply(request.id, || Err((ErrorCode::ServerNotInitialized, why)));
    }
}

struct Server<'a> {
    documents: Documents,
    can_watch: bool,
    latest: &'a Mutex<Workspace>,
    jobs: Sender<Job>,
}

impl Server<'_> {
    fn run(mut self) -> bool {
        let mut is_shut_down = false;
        while let Some(message) = next_message() {
            match message {
                Message::Request(request) if is_shut_down => {
                    let why = "the server has been shut down".to_owned();
                    client::reply(request.id, || Err((ErrorCode::InvalidRequest, why)));
                }
                Message::Request(request) if request.method == "shutdown" => {
                    is_shut_down = true;
                    client::reply(request.id, || Ok(Value::Null));
                }
                Message::Request(request) => {
                    let mut workspace = locked(self.latest).clone();
                    if requests::can_skip_the_check(&request, &workspace) {
                        workspace.open(self.documents.texts());
                        requests::answer(request, &workspace, &self.documents);
                    } else {
                        self.hand_over(Cause::Request(request));
                    }
                }
                Message::Notification(notification) => match self.take(notification) {
                    Ok(cause) => cause.into_iter().for_each(|it| self.hand_over(it)),
                    Err(error) => {
                        client::show(&format!("`stack` could not read a notification: {error}"))
                    }
                },
                Message::Response(_) => {}
            }
        }
        is_shut_down
    }

    fn hand_over(&self, cause: Cause) {
        // The checker ends only after this sender is dropped.
        let _ = self.jobs.send(Job(self.documents.clone(), cause));
    }

    /// Gives the reason to check again, if there is one.
    fn take(
        &mut self,
        Notification { method, params }: Notification,
    ) -> serde_json::Result<Option<Cause>> {
        match method.as_str() {
            "textDocument/didOpen" => {
                let DidOpenTextDocumentParams { text_document: it } = from_value(params)?;
                self.documents.set(it.uri, it.version, &it.text);
            }
            "textDocument/didChange" => {
                let mut params: DidChangeTextDocumentParams = from_value(params)?;
                let Some(Change::TextDocumentContentChangeWholeDocument(whole)) =
                    params.content_changes.pop()
                else {
                    return Err(serde::de::Error::custom(
                        "a change must have the whole text",
                    ));
                };
                let it = params.text_document;
                self.documents
                    .set(it.text_document_identifier.uri, it.version, &whole.text);
            }
            "textDocument/didClose" => {
                let params: DidCloseTextDocumentParams = from_value(params)?;
                self.documents.close(&params.text_document.uri);
            }
            "textDocument/didSave" => {}
            "workspace/didChangeWatchedFiles" => return Ok(Some(Cause::Disk)),
            "initialized" if self.can_watch => {
                client::watch_files();
                return Ok(None);
            }
            _ => return Ok(None),
        }
        Ok(Some(Cause::Edit))
    }
}
