//! Which proxy a request goes through, by the rules of Go's `net/http`, which all the tools follow.

use std::net::IpAddr;

use ipnet::IpNet;
use url::{Host, Url};

pub(crate) struct Proxies {
    http: Option<Url>,
    https: Option<Url>,
    /// The list in `NO_PROXY`.
    exceptions: String,
}

impl Proxies {
    pub(crate) fn from_variables<'a>(var: impl Fn(&str) -> Option<&'a str>) -> Self {
        let var = |name: &str| var(name).or_else(|| var(&name.to_lowercase()));
        Self {
            http: var("HTTP_PROXY").and_then(parse),
            https: var("HTTPS_PROXY").and_then(parse),
            exceptions: var("NO_PROXY").unwrap_or_default().to_lowercase(),
        }
    }

    pub(crate) fn choose(&self, url: &Url) -> Option<Url> {
        let (host, port) = (url.host()?, url.port_or_known_default());
        let is_loopback = host == Host::Domain("localhost")
            || address_of(&host).is_some_and(|address| address.is_loopback());
        let mut exceptions = self.exceptions.split(',').map(str::trim);
        if is_loopback || exceptions.any(|entry| covers(entry, &host, port)) {
            return None;
        }
        match url.scheme() {
            "https" => self.https.clone(),
            _ => self.http.clone(),
        }
    }
}

/// A proxy with no scheme speaks HTTP. A SOCKS proxy always resolves the names itself.
pub(crate) fn parse(text: &str) -> Option<Url> {
    let (scheme, rest) = text
        .trim()
        .split_once("://")
        .unwrap_or(("http", text.trim()));
    let scheme = if scheme == "socks5" {
        "socks5h"
    } else {
        scheme
    };
    Url::parse(&format!("{scheme}://{rest}"))
        .ok()
        .filter(Url::has_host)
}

/// An entry that makes no sense covers nothing.
fn covers(entry: &str, host: &Host<&str>, port: Option<u16>) -> bool {
    if entry == "*" {
        return true;
    }
    let address = address_of(host);
    if let Ok(network) = entry.parse::<IpNet>() {
        return address.is_some_and(|address| network.contains(&address));
    }
    if let Ok(listed) = entry.parse::<IpAddr>() {
        return address == Some(listed);
    }
    let name = match entry.rsplit_once(':') {
        Some((name, listed)) if listed.parse().ok() == port => name,
        Some(_) => return false,
        None => entry,
    };
    let Host::Domain(domain) = host else {
        return name.trim_matches(['[', ']']).parse().ok() == address;
    };
    match name.strip_prefix("*.").or_else(|| name.strip_prefix('.')) {
        Some(parent) => domain.ends_with(&format!(".{parent}")),
        None => !name.is_empty() && (*domain == name || domain.ends_with(&format!(".{name}"))),
    }
}

fn address_of(host: &Host<&str>) -> Option<IpAddr> {
    match *host {
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.into()),
        Host::Domain(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(vars: &[(&str, &str)], url: &str) -> Option<String> {
        let var = |name: &str| Some(vars.iter().find(|(own, _)| *own == name)?.1);
        let proxy = Proxies::from_variables(var).choose(&url.parse().unwrap());
        proxy.map(String::from)
    }

    #[test]
    fn a_proxy_is_chosen_by_the_scheme_and_never_for_loopback() {
        let vars = [
            ("https_proxy", "localhost:8888"),
            ("HTTP_PROXY", "socks5://bastion:1080"),
        ];
        assert_eq!(
            chosen(&vars, "https://a.test").unwrap(),
            "http://localhost:8888/"
        );
        assert_eq!(
            chosen(&vars, "http://a.test").unwrap(),
            "socks5h://bastion:1080"
        );
        for url in ["https://localhost", "https://127.0.0.2", "https://[::1]"] {
            assert_eq!(chosen(&vars, url), None);
        }
    }

    #[test]
    fn exceptions_are_read_as_go_reads_them() {
        for (list, host, is_direct) in [
            ("*", "a.test", true),
            ("b.test, A.test,", "a.test", true),
            ("a.test", "x.a.test", true),
            ("a.test", "xa.test", false),
            (".a.test", "a.test", false),
            ("*.a.test", "x.a.test", true),
            ("a.test:443", "a.test", true),
            ("a.test:443", "a.test:6443", false),
            ("192.0.2.0/24", "192.0.2.7", true),
            ("192.0.2.7:6443", "192.0.2.7:6443", true),
            ("2.7", "192.0.2.7", false),
            ("2001:db8::1", "[2001:db8::1]", true),
            ("[2001:db8::1]:443", "[2001:db8::1]", true),
            ("192.0/16,,a.test b.test", "192.0.2.7", false),
            ("192.0/16,,a.test b.test", "a.test", false),
        ] {
            let vars = [("HTTPS_PROXY", "proxy:3128"), ("NO_PROXY", list)];
            let proxy = chosen(&vars, &format!("https://{host}"));
            assert_eq!(proxy.is_none(), is_direct, "{host} with {list}");
        }
    }
}
