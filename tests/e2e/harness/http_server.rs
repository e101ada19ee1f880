//! A loopback HTTP server that records what it is sent.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use super::{Test, free_port, must};

/// A connection that did not speak HTTP has an empty method.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Request {
    pub method: String,
    /// With the query.
    pub path: String,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        let found = self
            .headers
            .iter()
            .find(|(n, _)| n.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }
}

pub struct HttpServer {
    pub url: String,
    pub port: u16,
    requests: Arc<Mutex<Vec<Request>>>,
    is_stopped: Arc<AtomicBool>,
}

impl Test {
    /// A server that nothing should reach. It records every connection and answers 404.
    pub fn decoy(&self) -> HttpServer {
        self.http_server(|_| (404, "{}"))
    }

    /// A server that answers each request with the status and body that `respond` gives.
    pub fn http_server<Body: AsRef<[u8]>>(
        &self,
        respond: impl Fn(&Request) -> (u16, Body) + Send + Sync + 'static,
    ) -> HttpServer {
        self.http_server_with_headers(move |request| {
            let (status, body) = respond(request);
            (status, Vec::new(), body)
        })
    }

    /// As [`Self::http_server`], with header lines such as `Location: /x`.
    pub fn http_server_with_headers<Body: AsRef<[u8]>>(
        &self,
        respond: impl Fn(&Request) -> (u16, Vec<String>, Body) + Send + Sync + 'static,
    ) -> HttpServer {
        let port = free_port();
        let listener = must(TcpListener::bind((Ipv4Addr::LOCALHOST, port)));
        let server = HttpServer {
            url: format!("http://127.0.0.1:{port}"),
            port,
            requests: Arc::default(),
            is_stopped: Arc::default(),
        };
        let (requests, is_stopped) = (server.requests.clone(), server.is_stopped.clone());
        let respond = Arc::new(respond);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                if is_stopped.load(Ordering::SeqCst) {
                    break;
                }
                let (requests, respond) = (requests.clone(), respond.clone());
                thread::spawn(move || {
                    let request = read_request(&stream).unwrap_or_default();
                    requests.lock().unwrap().push(request.clone());
                    let (status, headers, body) = respond(&request);
                    let _ = write_response(&stream, status, &headers, body.as_ref());
                });
            }
        });
        server
    }
}

impl HttpServer {
    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    #[track_caller]
    pub fn assert_untouched(&self) {
        assert_eq!(self.requests(), [], "the decoy at {} was reached", self.url);
    }
}

impl Drop for HttpServer {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::SeqCst);
        // Wakes the thread that waits for a connection.
        let _ = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port));
    }
}

fn read_request(stream: &TcpStream) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    // A TLS or PostgreSQL client would never send the end of a line.
    if !reader.fill_buf().ok()?.first()?.is_ascii_uppercase() {
        return None;
    }
    let mut lines = reader.by_ref().lines().map_while(Result::ok);
    let first = lines.next()?;
    let mut words = first.split(' ').map(str::to_owned);
    let headers = lines.map_while(|line| {
        let (name, value) = line.split_once(':')?;
        Some((name.to_ascii_lowercase(), value.trim().to_owned()))
    });
    let mut request = Request {
        method: words.next()?,
        path: words.next()?,
        headers: headers.collect(),
        body: Vec::new(),
    };
    let length = request
        .header("content-length")
        .unwrap_or("0")
        .parse()
        .ok()?;
    reader.take(length).read_to_end(&mut request.body).ok()?;
    Some(request)
}

fn write_response(
    mut stream: &TcpStream,
    status: u16,
    headers: &[String],
    body: &[u8],
) -> io::Result<()> {
    let headers: String = headers.iter().map(|line| format!("{line}\r\n")).collect();
    let length = body.len();
    let head = format!(
        "HTTP/1.1 {status} -\r\n{headers}Content-Length: {length}\r\nConnection: close\r\n\r\n"
    );
    stream.write_all(&[head.as_bytes(), body].concat())
}
