//! Plain HTTP to a server on loopback.

use anyhow::{Context, Result};
use ureq::Agent;
use ureq::http::Request;

use super::wait::PATIENCE;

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

/// Any status is an answer. No redirect is followed, and the user's proxy is not used.
pub fn request(method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> Result<Response> {
    let config = Agent::config_builder()
        .http_status_as_error(false)
        .max_redirects(0)
        .proxy(None)
        .timeout_recv_response(Some(PATIENCE))
        .timeout_recv_body(Some(PATIENCE));
    let mut request = Request::builder().method(method).uri(url);
    for (name, value) in headers {
        request = request.header(*name, *value);
    }
    let answer = config.build().new_agent().run(request.body(body)?);
    let mut answer = answer.with_context(|| format!("cannot reach {url}"))?;
    Ok(Response {
        status: answer.status().as_u16(),
        body: String::from_utf8_lossy(&answer.body_mut().read_to_vec()?).into_owned(),
    })
}
