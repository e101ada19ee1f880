//! Parses the formats that strings hold, such as durations and URLs. No message quotes the text,
//! which may be sensitive.

use std::time::Duration;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use super::duration::{DurationError, parse_duration};
use crate::stack::config::TunnelTarget;
use crate::terraform::Engine;

pub fn engine(text: &str) -> Result<Engine, String> {
    match text {
        "terraform" => Ok(Engine::Terraform),
        "tofu" => Ok(Engine::Tofu),
        _ => Err("it must be \"terraform\" or \"tofu\"".into()),
    }
}

pub fn duration(text: &str) -> Result<Duration, String> {
    parse_duration(text).map_err(|error| match error {
        DurationError::LongerThanAYear => "it is longer than a year".into(),
        DurationError::Malformed => {
            "it must be a duration with a unit, such as \"30s\", \"5m\" or \"1h30m\"".into()
        }
    })
}

pub fn timeout(text: &str) -> Result<Duration, String> {
    Some(duration(text)?)
        .filter(|duration| !duration.is_zero())
        .ok_or_else(|| "it must be longer than zero".into())
}

pub fn http_url(text: &str) -> Result<String, String> {
    let rest = text
        .strip_prefix("http://")
        .or(text.strip_prefix("https://"));
    match rest {
        Some(rest) if rest.is_empty() || rest.starts_with(['/', ':']) => {
            Err("the URL has no host".into())
        }
        Some(_) => Ok(text.to_owned()),
        None => Err("it must be a URL that starts with http:// or https://".into()),
    }
}

/// Some clouds give an API server's address with no scheme.
pub fn server_url(text: &str) -> Result<String, String> {
    let text = text.trim();
    if text.contains("://") {
        http_url(text)
    } else {
        http_url(&format!("https://{text}"))
    }
}

pub fn host_and_port(text: &str) -> Result<String, String> {
    match text.rsplit_once(':') {
        Some((host, port))
            if !host.is_empty() && !host.contains('/') && port.parse::<u16>().is_ok() =>
        {
            Ok(text.to_owned())
        }
        _ => Err("it must be HOST:PORT, such as \"127.0.0.1:5432\"".into()),
    }
}

/// PEM, or PEM in base64 as kubeconfig files and most clouds give it.
pub fn pem(text: &str) -> Result<String, String> {
    let is_pem = |text: &String| text.contains("-----BEGIN ");
    let decoded = || {
        let packed: String = text.split_whitespace().collect();
        String::from_utf8(STANDARD.decode(packed).ok()?).ok()
    };
    let pem = Some(text.to_owned())
        .filter(is_pem)
        .or_else(|| decoded().filter(is_pem));
    pem.ok_or_else(|| {
        "it must be PEM text, plain or in base64; to read a file, use file(\"PATH\")".into()
    })
}

pub fn workspace(text: &str) -> Result<String, String> {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || "-_.~$&+=:@".contains(c);
    if text.contains('%') {
        return Err(r#"Terraform allows no `%` in it; try replace(stage.id, "%", ".")"#.into());
    }
    if text.starts_with(['-', '.']) || !text.chars().all(is_safe) {
        return Err("a workspace's name holds letters, digits, `-`, `_` and `.`, and starts with neither `-` nor `.`".into());
    }
    Ok(text.to_owned())
}

pub fn is_dns_label(text: &str) -> bool {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    text.len() <= 63
        && text.starts_with(plain)
        && text.ends_with(plain)
        && text.chars().all(|c| plain(c) || c == '-')
}

pub fn namespace(text: &str) -> Result<String, String> {
    if !is_dns_label(text) {
        return Err(
            "a namespace holds up to 63 lower-case letters, digits and inner dashes".into(),
        );
    }
    Ok(text.to_owned())
}

pub fn tunnel_target(text: &str) -> Result<TunnelTarget, String> {
    let parts = text.split_once('/');
    match parts.filter(|(_, name)| name.split('.').all(is_dns_label)) {
        Some(("pod" | "pods" | "po", name)) => Ok(TunnelTarget::Pod(name.to_owned())),
        Some(("service" | "services" | "svc", name)) => Ok(TunnelTarget::Service(name.to_owned())),
        _ => Err("it must be \"pod/NAME\" or \"service/NAME\"".into()),
    }
}
