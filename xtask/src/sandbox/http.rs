//! Plain HTTP to a server on loopback. HTTP/1.0 keeps answers free of chunks.

use std::io::{Read, Write};
use std::net::TcpStream;

use anyhow::{Context, Result};

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub body: String,
}

impl Response {
    pub fn json(&self) -> Result<serde_json::Value> {
        serde_json::from_str(&self.body).with_context(|| format!("not JSON: {self:?}"))
    }
}

pub fn get(url: &str) -> Result<Response> {
    request("GET", url, &[], "")
}

/// Whether `url` answers 200.
pub fn is_up(url: &str) -> bool {
    get(url).is_ok_and(|response| response.status == 200)
}

pub fn request(method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> Result<Response> {
    let rest = url.strip_prefix("http://");
    let rest = rest.with_context(|| format!("{url} is not an http:// URL"))?;
    let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
    let headers: String = headers
        .iter()
        .map(|(name, value)| format!("{name}: {value}\r\n"))
        .collect();
    let length = body.len();
    let request = format!(
        "{method} /{path} HTTP/1.0\r\nHost: {host}\r\nContent-Length: {length}\r\n{headers}\r\n{body}"
    );

    let mut stream = TcpStream::connect(host).with_context(|| format!("cannot reach {url}"))?;
    stream.set_read_timeout(Some(super::wait::PATIENCE))?;
    stream.write_all(request.as_bytes())?;
    let mut answer = Vec::new();
    stream.read_to_end(&mut answer)?;

    let answer = String::from_utf8_lossy(&answer);
    let parse = || {
        let (head, body) = answer.split_once("\r\n\r\n")?;
        Some(Response {
            status: head.split(' ').nth(1)?.parse().ok()?,
            body: body.to_owned(),
        })
    };
    parse().with_context(|| format!("{url} did not answer in HTTP: {answer:?}"))
}
