//! HTTP clients, set up from the host's environment.

pub(super) mod tls;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rustls::ClientConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use stack_hcl_parse::syntax::Diagnostic;
use url::Url;

use self::tls::Verifier;
use super::host::Host;
use crate::failure::Failure;
use crate::system::context::ToolContext;

/// With no authority of its own, the system's are trusted.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tls {
    pub ca_file: Option<PathBuf>,
    pub ca_dir: Option<PathBuf>,
    pub client_cert: Option<PathBuf>,
    pub client_key: Option<PathBuf>,
    /// The name that the server's certificate must have, in place of the URL's.
    pub server_name: Option<String>,
    pub insecure: bool,
}

/// Chooses the cryptography for libraries that build their own TLS clients.
pub(crate) fn install_crypto() {
    // It only fails if it has been done.
    let _ = crypto().install_default();
}

#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but is far quicker to build"
)]
fn crypto() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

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
    install_crypto();
    Ok(reqwest::Client::builder()
        .user_agent(concat!("stack/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(15))
        .tls_backend_preconfigured(tls_config(tls)?)
        .proxy(proxy(host)))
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

fn proxy(host: &Host) -> reqwest::Proxy {
    let var = |name: &str| {
        host.var(name)
            .or_else(|| host.var(&name.to_lowercase()))
            .map(str::to_owned)
    };
    let (http, https) = (var("HTTP_PROXY"), var("HTTPS_PROXY"));
    let choose = move |url: &Url| match url.scheme() {
        _ if is_loopback(url) => None,
        "https" => https.clone(),
        _ => http.clone(),
    };
    reqwest::Proxy::custom(choose)
        .no_proxy(var("NO_PROXY").and_then(|list| reqwest::NoProxy::from_string(&list)))
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(url::Host::Ipv4(address)) => address.is_loopback(),
        Some(url::Host::Ipv6(address)) => address.is_loopback(),
        Some(url::Host::Domain(name)) => name == "localhost",
        None => false,
    }
}

fn tls_config(tls: &Tls) -> Result<ClientConfig, Diagnostic> {
    let invalid = |error: rustls::Error| Diagnostic::error(format!("cannot set up TLS: {error}"));
    let provider = Arc::new(crypto());
    let server_name = tls.server_name.as_ref().map(|name| {
        ServerName::try_from(name.clone())
            .map_err(|_| Diagnostic::error(format!("`{name}` is not a valid TLS server name")))
    });
    let mut verifier = Verifier::new(Arc::clone(&provider), authorities(tls)?);
    verifier.server_name = server_name.transpose()?;
    verifier.insecure = tls.insecure;
    let config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(invalid)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    match (&tls.client_cert, &tls.client_key) {
        (None, None) => Ok(config.with_no_client_auth()),
        (Some(certificate), Some(key)) => {
            let key = PrivateKeyDer::from_pem_file(key).map_err(|error| {
                Diagnostic::error(format!(
                    "cannot read a private key from {}: {error}",
                    key.display()
                ))
            })?;
            config
                .with_client_auth_cert(certificates(certificate)?, key)
                .map_err(invalid)
        }
        _ => Err(Diagnostic::error(
            "a client certificate and its key must be given together",
        )),
    }
}

/// As in HashiCorp's tools, the file wins over the folder.
fn authorities(tls: &Tls) -> Result<Vec<CertificateDer<'static>>, Diagnostic> {
    match (&tls.ca_file, &tls.ca_dir) {
        (Some(file), _) => certificates(file),
        (None, Some(dir)) => {
            let files =
                fs_err::read_dir(dir).map_err(|error| Diagnostic::error(error.to_string()))?;
            let found: Vec<_> = files
                .flatten()
                .filter_map(|file| certificates(&file.path()).ok())
                .flatten()
                .collect();
            if found.is_empty() {
                return Err(no_certificate(dir));
            }
            Ok(found)
        }
        (None, None) => Ok(Vec::new()),
    }
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, Diagnostic> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if !found.is_empty() => Ok(found),
        Ok(_) => Err(no_certificate(path)),
        Err(error) => Err(Diagnostic::error(format!(
            "cannot read a certificate from {}: {error}",
            path.display()
        ))),
    }
}

/// `None` unless `text` is an `http://` or `https://` URL.
pub(crate) fn parse_url(text: &str) -> Option<Url> {
    let url = Url::parse(text).ok()?;
    matches!(url.scheme(), "http" | "https").then_some(url)
}

fn no_certificate(path: &Path) -> Diagnostic {
    Diagnostic::error(format!("{} holds no PEM certificate", path.display()))
}
