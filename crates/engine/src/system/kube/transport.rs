//! An HTTPS client that accepts the certificates that kubectl and Helm accept. Two common kinds
//! fail rustls's defaults: a self-signed server certificate that is its own authority, and an
//! X.509 version 1 client certificate.

use std::error::Error;
use std::sync::Arc;

use ::kube::client::ConfigExt as _;
use ::kube::{Client, Config};
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use rustls::pki_types::pem::PemObject as _;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};

use crate::system::http::tls::Verifier;

pub(super) fn client(mut config: Config) -> Result<Client, String> {
    crate::system::http::install_crypto();
    config.default_retry = false;
    if config.proxy_url.is_some() {
        return Client::try_from(config).map_err(|error| error.to_string());
    }
    direct_client(config).map_err(|error| error.to_string())
}

fn direct_client(mut config: Config) -> Result<Client, Box<dyn Error>> {
    let identity = take_identity(&mut config)?;
    let mut tls = config.rustls_client_config()?;
    if let Some((chain, key)) = identity {
        let key = tls.crypto_provider().key_provider.load_private_key(key)?;
        tls.client_auth_cert_resolver =
            Arc::new(SingleCertAndKey::from(CertifiedKey::new(chain, key)));
    }
    if let Some(roots) = config
        .root_cert
        .clone()
        .filter(|_| !config.accept_invalid_certs)
    {
        if roots.is_empty() {
            return Err("the CA certificate is not in PEM form".into());
        }
        let roots = roots.into_iter().map(CertificateDer::from).collect();
        let verifier = Verifier::new(Arc::clone(tls.crypto_provider()), roots);
        tls.dangerous().set_certificate_verifier(Arc::new(verifier));
    }

    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(config.connect_timeout);
    let mut https = HttpsConnectorBuilder::new()
        .with_tls_config(tls)
        .https_or_http();
    if let Some(name) = config
        .tls_server_name
        .clone()
        .filter(|name| !name.is_empty())
    {
        https = https.with_server_name_resolver(FixedServerNameResolver::new(name.try_into()?));
    }
    let http = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
        .build(https.enable_http1().wrap_connector(tcp));
    let service = tower::ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(tower::BoxError::from)
        .service(http);
    Ok(Client::new(service, config.default_namespace))
}

type Identity = (Vec<CertificateDer<'static>>, PrivateKeyDer<'static>);

fn take_identity(config: &mut Config) -> Result<Option<Identity>, Box<dyn Error>> {
    let user = &mut config.auth_info;
    // Serialising is the crate's way to read the key without another dependency.
    let fields = serde_json::to_value(&*user)?;
    (user.client_certificate, user.client_certificate_data) = (None, None);
    (user.client_key, user.client_key_data) = (None, None);
    let pem = |name: &str| -> Result<Option<Vec<u8>>, Box<dyn Error>> {
        let field = |name: &str| fields[name].as_str().filter(|text| !text.is_empty());
        Ok(match (field(&format!("{name}-data")), field(name)) {
            (Some(data), _) => Some(BASE64_STANDARD.decode(data.trim())?),
            (None, Some(path)) => Some(fs_err::read(path)?),
            (None, None) => None,
        })
    };
    let (certificate, key) = match (pem("client-certificate")?, pem("client-key")?) {
        (Some(certificate), Some(key)) => (certificate, key),
        (None, None) => return Ok(None),
        _ => return Err("a client certificate and its key must be given together".into()),
    };
    let chain: Vec<_> = CertificateDer::pem_slice_iter(&certificate)
        .flatten()
        .collect();
    if chain.is_empty() {
        return Err("the client certificate is not in PEM form".into());
    }
    let key =
        PrivateKeyDer::from_pem_slice(&key).map_err(|_| "the client key is not in PEM form")?;
    Ok(Some((chain, key)))
}
