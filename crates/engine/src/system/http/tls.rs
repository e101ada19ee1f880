//! Which server certificates are accepted: those that Go's tools accept.

use std::sync::{Arc, OnceLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, RootCertStore, SignatureScheme};

#[derive(Debug)]
pub(crate) struct Verifier {
    provider: Arc<CryptoProvider>,
    authorities: Vec<CertificateDer<'static>>,
    pub server_name: Option<ServerName<'static>>,
    pub insecure: bool,
    /// Built on first use: the system's roots are slow to load, and plain HTTP works without any.
    chain: OnceLock<Result<Arc<dyn ServerCertVerifier>, rustls::Error>>,
}

impl Verifier {
    /// With no `authorities`, the system's are trusted.
    pub(crate) fn new(
        provider: Arc<CryptoProvider>,
        authorities: Vec<CertificateDer<'static>>,
    ) -> Self {
        Self {
            provider,
            authorities,
            server_name: None,
            insecure: false,
            chain: OnceLock::new(),
        }
    }

    fn algorithms(&self) -> &rustls::crypto::WebPkiSupportedAlgorithms {
        &self.provider.signature_verification_algorithms
    }

    fn chain_verifier(&self) -> Result<Arc<dyn ServerCertVerifier>, rustls::Error> {
        let provider = Arc::clone(&self.provider);
        if self.authorities.is_empty() {
            return Ok(Arc::new(rustls_platform_verifier::Verifier::new(provider)?));
        }
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(self.authorities.iter().cloned());
        match WebPkiServerVerifier::builder_with_provider(Arc::new(roots), provider).build() {
            Ok(verifier) => Ok(verifier),
            Err(error) => Err(rustls::Error::General(error.to_string())),
        }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.insecure {
            return Ok(ServerCertVerified::assertion());
        }
        let name = self.server_name.as_ref().unwrap_or(name);
        let chain = self.chain.get_or_init(|| self.chain_verifier()).clone()?;
        match chain.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            // A server may present an authority's own certificate. Both errors come after the dates were checked.
            Err(rustls::Error::InvalidCertificate(
                CertificateError::Other(_) | CertificateError::UnknownIssuer,
            )) if self.authorities.contains(certificate) => {
                verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, self.algorithms())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, self.algorithms())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms().supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use rustls::pki_types::pem::PemObject;

    use super::*;

    /// Both as `openssl req -x509` makes them: for 127.0.0.1, and for 30 days.
    const OWN: &str = "-----BEGIN CERTIFICATE-----
MIIBfjCCASSgAwIBAgIUBxmzj1Eh7EjIFCWHLL5+x08NL3UwCgYIKoZIzj0EAwIw
DDEKMAgGA1UEAwwBYTAeFw0yNjEyMjUwNzQwMDNaFw0yNzAxMjQwNzQwMDNaMAwx
CjAIBgNVBAMMAWEwWTATBgcqhkjOPQIBBggqhkjOPQMBBwNCAAShi5Jlu9EC+KOw
d2HqJsfdMDrAIVYXOTKdBXm1f+hMwrpo/xely1itnLh3J2N3x8Mka3KxV/O0B4Po
qUYlNqIFo2QwYjAdBgNVHQ4EFgQU3GBKswpNcxvE6CsZRBUSENW6GJYwHwYDVR0j
BBgwFoAU3GBKswpNcxvE6CsZRBUSENW6GJYwDwYDVR0TAQH/BAUwAwEB/zAPBgNV
HREECDAGhwR/AAABMAoGCCqGSM49BAMCA0gAMEUCIFiYCGPbGF+Ibe19Kih6GAr4
LAAFYw9qBAadoIWTQXrzAiEAm939ISDjffhDWYDChlFFh3kHCEJM2+wrpOSwff0D
XXM=
-----END CERTIFICATE-----";
    const OTHER: &str = "-----BEGIN CERTIFICATE-----
MIIBfzCCASSgAwIBAgIUPqfinsTVG3tkLbZ5AZTxQoTi8f4wCgYIKoZIzj0EAwIw
DDEKMAgGA1UEAwwBYjAeFw0yNjEyMjUwNzQwMDNaFw0yNzAxMjQwNzQwMDNaMAwx
CjAIBgNVBAMMAWIwWTATBgcqhkjOPQIBBggqhkjOPQMBBwNCAAR807ybKYF/6TeN
zYzQuYspXk8K3sgMxYkYaIocdf5m7J218E80WpG5AnRfqd6vhTiMLrAahz5DZ6j5
vPxJAaOio2QwYjAdBgNVHQ4EFgQUx/4S3B+ljZOKRNtDneTESsZX1WcwHwYDVR0j
BBgwFoAUx/4S3B+ljZOKRNtDneTESsZX1WcwDwYDVR0TAQH/BAUwAwEB/zAPBgNV
HREECDAGhwR/AAABMAoGCCqGSM49BAMCA0kAMEYCIQDVQBPuWZuWpL3WX+xgpfA7
JaInliOvy/Ndbnksgh2RawIhAPG9x3KBE4q0i/u5c+m7aCkri1lh/jkTJwwonz27
45vV
-----END CERTIFICATE-----";
    const MADE_AT: u64 = 1798184403;

    fn accepts(presented: &str, name: &str, days_later: u64) -> bool {
        crate::system::http::install_crypto();
        let der = |pem: &str| CertificateDer::from_pem_slice(pem.as_bytes()).unwrap();
        let provider = Arc::clone(CryptoProvider::get_default().unwrap());
        let verifier = Verifier::new(provider, vec![der(OWN)]);
        let now = UnixTime::since_unix_epoch(Duration::from_secs(MADE_AT + days_later * 86_400));
        let name = ServerName::try_from(name).unwrap();
        verifier
            .verify_server_cert(&der(presented), &[], &name, &[], now)
            .is_ok()
    }

    #[test]
    fn a_server_that_is_its_own_authority_is_still_held_to_its_name_and_dates() {
        assert!(accepts(OWN, "127.0.0.1", 1));
        assert!(!accepts(OWN, "localhost", 1));
        assert!(!accepts(OWN, "127.0.0.1", 31));
        assert!(!accepts(OTHER, "127.0.0.1", 1));
    }
}
