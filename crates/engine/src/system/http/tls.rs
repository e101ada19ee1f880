//! The TLS settings of a client: whom it trusts, and the certificate that it logs in with.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use openssl::pkey::PKey;
use openssl::x509::X509;
use rustls::ClientConfig;
use rustls::crypto::{CryptoProvider, KeyProvider as _};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use stack_hcl_parse::syntax::SourceFile;

use super::verifier::Verifier;
use crate::system::host::Host;

/// With no authority of its own, the system's are trusted.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tls {
    /// As in HashiCorp's tools, the first of the three `ca_` settings that is given counts.
    pub ca_file: Option<PathBuf>,
    pub ca_text: Option<String>,
    pub ca_dir: Option<PathBuf>,
    pub client_cert: Option<PathBuf>,
    pub client_key: Option<PathBuf>,
    /// The name that the server's certificate must have, in place of the URL's.
    pub server_name: Option<String>,
    pub insecure: bool,
}

impl Tls {
    pub(crate) fn config(&self, host: &Host) -> Result<ClientConfig, String> {
        let read = |path: &Option<PathBuf>| path.as_deref().map(read).transpose();
        self.config_with_login(host, read(&self.client_cert)?, read(&self.client_key)?)
    }

    /// For a client whose certificate and key are PEM text, and not in files.
    pub(crate) fn config_with_login(
        &self,
        host: &Host,
        certificate: Option<String>,
        key: Option<String>,
    ) -> Result<ClientConfig, String> {
        // This is for libraries that build their own clients. It only fails if it has been done.
        let _ = crypto().install_default();
        let provider = Arc::new(crypto());
        let server_name = self.server_name.as_ref().map(|name| {
            ServerName::try_from(name.clone())
                .map_err(|_| format!("`{name}` is not a valid TLS server name"))
        });
        let mut verifier = Verifier::new(Arc::clone(&provider), self.authorities()?, host);
        verifier.server_name = server_name.transpose()?;
        verifier.insecure = self.insecure;
        let config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|error| format!("cannot set up TLS: {error}"))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        match (certificate, key) {
            (None, None) => Ok(config.with_no_client_auth()),
            (Some(certificate), Some(key)) => {
                let login = SingleCertAndKey::from(certified_key(&certificate, &key)?);
                Ok(config.with_client_cert_resolver(Arc::new(login)))
            }
            _ => Err("a client certificate and its key must be given together".to_owned()),
        }
    }

    fn authorities(&self) -> Result<Vec<CertificateDer<'static>>, String> {
        let in_file = |path: &Path| certificates(&read(path)?, &path.display().to_string());
        match (&self.ca_file, &self.ca_text, &self.ca_dir) {
            (Some(file), ..) => in_file(file),
            (_, Some(text), _) => certificates(text, "the CA certificate"),
            (.., Some(dir)) => {
                let files = fs_err::read_dir(dir).map_err(|error| error.to_string())?;
                let found = files
                    .flatten()
                    .filter_map(|file| in_file(&file.path()).ok());
                Some(found.flatten().collect::<Vec<_>>())
                    .filter(|found| !found.is_empty())
                    .ok_or_else(|| format!("{} holds no PEM certificate", dir.display()))
            }
            (None, None, None) => Ok(Vec::new()),
        }
    }
}

#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but is far quicker to build"
)]
fn crypto() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// OpenSSL reads the pair, as rustls takes neither a P-521 key nor a version 1 certificate.
fn certified_key(certificate: &str, key: &str) -> Result<CertifiedKey, String> {
    let chain = certificates(certificate, "the client certificate")?;
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes())
        .map_err(|_| "the client key is not in PEM form, or is encrypted")?;
    let public = (chain.first()).and_then(|own| X509::from_der(own).ok()?.public_key().ok());
    let pair = public.zip(PKey::private_key_from_der(key.secret_der()).ok());
    if !pair.is_some_and(|(public, private)| public.public_eq(&private)) {
        return Err("the client key does not belong to the client certificate".to_owned());
    }
    let key = rustls_openssl::KeyProvider.load_private_key(key);
    Ok(CertifiedKey::new(
        chain,
        key.map_err(|error| error.to_string())?,
    ))
}

/// The text of a PEM file. Its comments may be in any encoding.
pub(crate) fn read(path: &Path) -> Result<String, String> {
    match SourceFile::read(path, path.display().to_string()) {
        Ok(file) => Ok(file.text().to_owned()),
        Err(_) => match fs_err::read(path) {
            Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
            Err(error) => Err(error.to_string()),
        },
    }
}

fn certificates(pem: &str, name: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    match CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>() {
        Ok(found) if !found.is_empty() => Ok(found),
        _ => Err(format!("{name} is not in PEM form")),
    }
}
