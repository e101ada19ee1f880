//! HTTP clients, set up from the host's environment.

pub(super) mod proxy;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;
pub(super) mod tls;
mod verifier;

use std::error::Error;
use std::time::Duration;

use stack_hcl_parse::syntax::Diagnostic;
use url::Url;

use self::proxy::Proxies;
pub(crate) use self::tls::Tls;
use super::host::Host;
use crate::failure::Failure;
use crate::system::context::ToolContext;

/// A client with a time limit on connecting only.
pub(crate) fn client(context: &ToolContext, tls: &Tls) -> Result<reqwest::Client, Failure> {
    build(builder(context.host(), tls)?)
}

pub(crate) fn build(builder: reqwest::ClientBuilder) -> Result<reqwest::Client, Failure> {
    builder.build().map_err(|error| {
        Diagnostic::error(format!("cannot set up HTTP: {}", describe(&error))).into()
    })
}

pub(crate) fn builder(host: &Host, tls: &Tls) -> Result<reqwest::ClientBuilder, Failure> {
    let proxies = Proxies::from_variables(|name| host.var(name));
    Ok(reqwest::Client::builder()
        .user_agent(concat!("stack/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(15))
        .tls_backend_preconfigured(tls.config(host).map_err(Diagnostic::error)?)
        .proxy(reqwest::Proxy::custom(move |url| proxies.choose(url))))
}

/// The cause of an error, such as `Connection refused`, without the URL.
pub(crate) fn describe(error: &reqwest::Error) -> String {
    if error.is_timeout() {
        return "no answer in time".to_owned();
    }
    match std::iter::successors(error.source(), |&cause| cause.source()).last() {
        Some(cause) => cause.to_string(),
        None => error.status().map_or_else(
            || "the request could not be made".to_owned(),
            |status| status.to_string(),
        ),
    }
}

/// `None` unless `text` is an `http://` or `https://` URL.
pub(crate) fn parse_url(text: &str) -> Option<Url> {
    let url = Url::parse(text).ok()?;
    matches!(url.scheme(), "http" | "https").then_some(url)
}
