//! A small client of `stack lsp`, for the tests and the benchmark.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

/// This only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(180);

/// Files are named from the folder that it was started on.
pub struct Editor {
    server: Child,
    input: ChildStdin,
    output: Receiver<(Instant, Value)>,
    root: PathBuf,
    is_utf8: bool,
    /// The last number that was used, as a request's id or a text's version.
    counter: u64,
    texts: BTreeMap<String, String>,
    sent_at: Instant,
    edited_at: Instant,
    received_at: Instant,
    /// Every message from the server so far.
    pub received: Vec<Value>,
}

/// A message, and when its last byte came.
fn read_message(output: &mut impl BufRead) -> Option<(Instant, Value)> {
    let mut header = String::new();
    while !header.ends_with("\r\n\r\n") {
        output
            .read_line(&mut header)
            .ok()
            .filter(|read| *read > 0)?;
    }
    let mut body = vec![
        0;
        header
            .strip_prefix("Content-Length:")?
            .trim()
            .parse()
            .ok()?
    ];
    output.read_exact(&mut body).ok()?;
    Some((Instant::now(), serde_json::from_slice(&body).ok()?))
}

impl Editor {
    pub fn start(mut command: Command, root: &Path, capabilities: Value) -> Result<Self> {
        let mut server = (command.stdin(Stdio::piped()).stdout(Stdio::piped())).spawn()?;
        let mut stdout = BufReader::new(server.stdout.take().context("no stdout")?);
        let (sender, output) = mpsc::channel();
        thread::spawn(move || {
            std::iter::from_fn(|| read_message(&mut stdout)).try_for_each(|it| sender.send(it))
        });
        let mut editor = Self {
            input: server.stdin.take().context("no stdin")?,
            server,
            output,
            root: root.canonicalize()?,
            is_utf8: false,
            counter: 0,
            texts: BTreeMap::new(),
            sent_at: Instant::now(),
            edited_at: Instant::now(),
            received_at: Instant::now(),
            received: Vec::new(),
        };
        let params = json!({ "rootUri": editor.uri(""), "capabilities": capabilities });
        editor.is_utf8 =
            editor.request("initialize", params)?["capabilities"]["positionEncoding"] == "utf-8";
        editor.notify("initialized", json!({}))?;
        Ok(editor)
    }

    pub fn uri(&self, file: &str) -> String {
        let encoded = |byte: &u8| match byte.is_ascii_alphanumeric() || b"/.-_".contains(byte) {
            true => char::from(*byte).to_string(),
            false => format!("%{byte:02X}"),
        };
        let path = String::from_iter(
            self.root
                .join(file)
                .as_os_str()
                .as_bytes()
                .iter()
                .map(encoded),
        );
        format!("file://{path}")
    }

    pub fn file_of(&self, uri: &str) -> Result<String> {
        let mut pieces = uri.trim_start_matches("file://").split('%');
        let mut bytes = Vec::from(pieces.next().unwrap_or_default());
        for (code, rest) in pieces.filter_map(|it| it.split_at_checked(2)) {
            bytes.extend(hex::decode(code)?.into_iter().chain(rest.bytes()));
        }
        let path = PathBuf::from(OsString::from_vec(bytes));
        Ok(path.strip_prefix(&self.root)?.display().to_string())
    }

    /// Sends any text as a message.
    pub fn send(&mut self, text: &str) -> Result<()> {
        let message = format!("Content-Length: {}\r\n\r\n{text}", text.len());
        self.sent_at = Instant::now();
        Ok(self.input.write_all(message.as_bytes())?)
    }

    pub fn notify(&mut self, method: &str, params: Value) -> Result<()> {
        self.send(&json!({ "jsonrpc": "2.0", "method": method, "params": params }).to_string())
    }

    /// Takes messages up to the first that is wanted.
    pub fn wait_for(&mut self, wanted: impl Fn(&Value) -> bool) -> Result<Value> {
        loop {
            let (received_at, message) = self
                .output
                .recv_timeout(PATIENCE)
                .context("the server said no more")?;
            self.received_at = received_at;
            self.received.push(message.clone());
            if wanted(&message) {
                return Ok(message);
            }
        }
    }

    /// The result. An error reply is an error with its code and its message.
    pub fn request(&mut self, method: &str, params: Value) -> Result<Value> {
        self.counter += 1;
        let id = self.counter;
        self.send(
            &json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }).to_string(),
        )?;
        let mut reply = self.wait_for(|it| it["id"] == id && it["method"].is_null())?;
        if let Some(error) = reply.get("error") {
            bail!(
                "{}: {}",
                error["code"],
                error["message"].as_str().unwrap_or_default()
            );
        }
        Ok(reply["result"].take())
    }

    /// The open text, or else the one on the disk without its byte order mark.
    pub fn text(&self, file: &str) -> Result<String> {
        Ok(match self.texts.get(file) {
            Some(text) => text.clone(),
            None => fs::read_to_string(self.root.join(file))?
                .trim_start_matches('\u{feff}')
                .to_owned(),
        })
    }

    pub fn open(&mut self, file: &str) -> Result<u64> {
        self.set(file, &self.text(file)?)
    }

    /// Opens or changes a file, without saving it. Gives the text's version.
    pub fn set(&mut self, file: &str, text: &str) -> Result<u64> {
        self.counter += 1;
        let mut document = json!({ "uri": self.uri(file), "version": self.counter });
        if self
            .texts
            .insert(file.to_owned(), text.to_owned())
            .is_some()
        {
            let params = json!({ "textDocument": document, "contentChanges": [{ "text": text }] });
            self.notify("textDocument/didChange", params)?;
        } else {
            (document["languageId"], document["text"]) = (json!("hcl"), json!(text));
            self.notify("textDocument/didOpen", json!({ "textDocument": document }))?;
        }
        self.edited_at = self.sent_at;
        Ok(self.counter)
    }

    /// From the last edit to the last message. It leaves out this client's own work on their JSON,
    /// which is not optimised.
    pub fn latency(&self) -> Duration {
        self.received_at.duration_since(self.edited_at)
    }

    pub fn close(&mut self, file: &str) -> Result<()> {
        self.texts.remove(file);
        self.notify(
            "textDocument/didClose",
            json!({ "textDocument": { "uri": self.uri(file) } }),
        )
    }

    fn width(&self, text: &str) -> usize {
        if self.is_utf8 {
            text.len()
        } else {
            text.encode_utf16().count()
        }
    }

    /// The parameters of a request at the `|` of `place`, which is a piece of the file's text.
    pub fn at(&self, file: &str, place: &str) -> Result<Value> {
        let text = self.text(file)?;
        let start = text
            .find(&place.replace('|', ""))
            .with_context(|| format!("no {place:?} in {file}"))?;
        let before = &text[..start + place.find('|').context("no cursor")?];
        let character = self.width(before.rsplit('\n').next().unwrap_or_default());
        let position = json!({ "line": before.matches('\n').count(), "character": character });
        Ok(json!({ "textDocument": { "uri": self.uri(file) }, "position": position }))
    }

    /// The bytes of `text` that a range of the protocol stands for.
    pub fn range_in(&self, text: &str, range: &Value) -> Result<std::ops::Range<usize>> {
        let offset = |position: &Value| {
            let lines = text
                .split_inclusive('\n')
                .take(usize::try_from(position["line"].as_u64()?).ok()?);
            let start: usize = lines.map(str::len).sum();
            let mut ends = (start..=text.len()).filter(|end| text.is_char_boundary(*end));
            ends.find(|end| position["character"] == self.width(&text[start..*end]))
        };
        let (start, end) = offset(&range["start"])
            .zip(offset(&range["end"]))
            .with_context(|| format!("{range} is not in the text"))?;
        Ok(start..end)
    }

    pub fn edited(&self, file: &str, edits: &Value) -> Result<String> {
        let (text, mut result, mut done) = (self.text(file)?, String::new(), 0);
        for edit in edits.as_array().context("no edits")? {
            let range = self.range_in(&text, &edit["range"])?;
            ensure!(done <= range.start, "the edits overlap: {edits}");
            result.extend([
                &text[done..range.start],
                edit["newText"].as_str().unwrap_or_default(),
            ]);
            done = range.end;
        }
        Ok(result + &text[done..])
    }

    /// Renames what is at `place`, and saves each file that this changes.
    pub fn rename(&mut self, file: &str, place: &str, name: &str) -> Result<()> {
        let mut params = self.at(file, place)?;
        params["newName"] = json!(name);
        let result = self.request("textDocument/rename", params)?;
        for (uri, edits) in result["changes"].as_object().context("no changes")? {
            let file = self.file_of(uri)?;
            let text = self.edited(&file, edits)?;
            fs::write(self.root.join(&file), &text)?;
            if self.texts.contains_key(&file) {
                self.set(&file, &text)?;
            }
        }
        Ok(())
    }

    /// What is published for each file, once all edits so far have been checked.
    pub fn diagnostics(&mut self) -> Result<BTreeMap<String, Vec<Value>>> {
        self.request("workspace/symbol", json!({ "query": "\n" }))?;
        let mut latest = BTreeMap::new();
        for params in self.received.iter().map(|it| &it["params"]) {
            if let (Some(uri), Some(all)) =
                (params["uri"].as_str(), params["diagnostics"].as_array())
            {
                latest.insert(self.file_of(uri)?, all.clone());
            }
        }
        Ok(latest)
    }

    pub fn shut_down(&mut self) -> Result<ExitStatus> {
        self.request("shutdown", Value::Null)?;
        self.notify("exit", Value::Null)?;
        Ok(self.server.wait()?)
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}
