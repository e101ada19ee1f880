//! The `http` and `consul` backends, whose state is one `GET` away.

use super::settings::{Address, Doubt, Login, Settings};
use crate::system::http::parse_url;

pub(super) fn http_address(settings: &mut Settings) -> Result<Address, Doubt> {
    let known = [
        "TF_HTTP_ADDRESS",
        "TF_HTTP_LOCK_*",
        "TF_HTTP_PASSWORD",
        "TF_HTTP_RETRY_*",
        "TF_HTTP_UNLOCK_*",
        "TF_HTTP_UPDATE_METHOD",
        "TF_HTTP_USERNAME",
    ];
    settings.allow_variables(&["TF_HTTP_*"], &known)?;
    if settings.workspace.is_some() {
        return Err("the backend has no workspaces".to_owned());
    }
    let url = settings.take_or("address", &["TF_HTTP_ADDRESS"]);
    let url = url.as_deref().and_then(parse_url);
    let url = url.ok_or("the backend's `address` is not a URL")?;
    let password = settings.take_or("password", &["TF_HTTP_PASSWORD"]);
    let login = match settings.take_or("username", &["TF_HTTP_USERNAME"]) {
        Some(user) => Login::Basic(user, password),
        None => Login::None,
    };
    settings.allow_arguments(&["lock_*", "retry_*", "unlock_*", "update_method"])?;
    Ok(Address::Http { url, login })
}

/// A state that is compressed or split comes back as something else than a state.
pub(super) fn consul_address(settings: &mut Settings) -> Result<Address, Doubt> {
    settings.allow_variables(&["CONSUL_*"], &["CONSUL_HTTP_ADDR", "CONSUL_HTTP_TOKEN"])?;
    let server = settings.take_or("address", &["CONSUL_HTTP_ADDR"]);
    let server = server.ok_or("the backend's `address` is not known")?;
    // A scheme in the variable also counts for an `address` that has none.
    let inherited = settings.host.var("CONSUL_HTTP_ADDR").unwrap_or_default();
    let may_be_secure = inherited.starts_with("https") && inherited != server;
    let server = match (server.split_once("://"), settings.take("scheme")) {
        (None, Some(scheme)) => format!("{scheme}://{server}"),
        (None, None) if !may_be_secure => format!("http://{server}"),
        (Some((own, _)), Some(scheme)) if own == scheme => server,
        (Some((own, _)), None) if own == "https" || !may_be_secure => server,
        _ => return Err("the backend's scheme is not clear".to_owned()),
    };
    let mut path = settings.need("path")?;
    path.extend(settings.workspace.iter().map(|name| format!("-env:{name}")));
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.:".contains(c);
    let is_plain = |part: &str| !part.trim_matches('.').is_empty() && part.chars().all(is_plain);
    let url = parse_url(&server).filter(|it| it.path() == "/" && path.split('/').all(is_plain));
    let mut url = url.ok_or("the backend's `address` or `path` is not a plain one")?;
    url.set_path(&format!("v1/kv/{path}"));
    url.set_query(Some("raw"));
    (url.query_pairs_mut()).extend_pairs(settings.take("datacenter").map(|name| ("dc", name)));
    let token = settings.take_or("access_token", &["CONSUL_HTTP_TOKEN"]);
    let login = token.map_or(Login::None, |it| Login::Header("X-Consul-Token", it));
    settings.allow_arguments(&["gzip", "lock"])?;
    Ok(Address::Http { url, login })
}
