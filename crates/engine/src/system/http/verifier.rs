//! Which server certificates are accepted: those that Go's tools accept.
//!
//! A certificate needs a valid chain to a trusted one, valid dates, and the server's name. rustls
//! checks that first. It cannot judge some certificates, such as those with P-521 keys or with
//! `CA:TRUE`, so OpenSSL makes the same checks on whatever rustls refuses. OpenSSL alone would not
//! do: it knows no Keychain, and takes a server that is named like its authority for self-signed.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use openssl::error::ErrorStack;
use openssl::hash::MessageDigest;
use openssl::stack::Stack;
use openssl::x509::store::X509StoreBuilder;
use openssl::x509::verify::{X509CheckFlags, X509VerifyFlags, X509VerifyParam};
use openssl::x509::{X509, X509PurposeId, X509StoreContext, X509VerifyResult};
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject as _;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, DigitallySignedStruct, RootCertStore, SignatureScheme};
use rustls_openssl::SUPPORTED_SIG_ALGS;

use crate::system::host::Host;

/// Where Linux distributions keep their roots. A vendored OpenSSL does not know.
const SYSTEM_BUNDLES: [&str; 3] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
];
const SYSTEM_FOLDERS: &str = "/etc/ssl/certs:/etc/pki/tls/certs";
/// 112 bits of security: no SHA-1, and no RSA key under 2048 bits.
const SECURITY_LEVEL: i32 = 2;

#[derive(Debug)]
pub(super) struct Verifier {
    provider: Arc<CryptoProvider>,
    authorities: Vec<CertificateDer<'static>>,
    system_bundles: Vec<PathBuf>,
    system_folders: Vec<PathBuf>,
    pub server_name: Option<ServerName<'static>>,
    pub insecure: bool,
    /// Both are built on first use: the system's roots are slow to load, and plain HTTP needs none.
    rustls: OnceLock<Result<Arc<dyn ServerCertVerifier>, rustls::Error>>,
    openssl_roots: OnceLock<Vec<X509>>,
}

impl Verifier {
    /// With no `authorities`, the system's are trusted.
    pub(super) fn new(
        provider: Arc<CryptoProvider>,
        authorities: Vec<CertificateDer<'static>>,
        host: &Host,
    ) -> Self {
        let folders = host.var("SSL_CERT_DIR").unwrap_or(SYSTEM_FOLDERS);
        Self {
            provider,
            authorities,
            system_bundles: match host.var("SSL_CERT_FILE") {
                Some(file) => vec![file.into()],
                None => SYSTEM_BUNDLES.map(PathBuf::from).into(),
            },
            system_folders: std::env::split_paths(folders).collect(),
            server_name: None,
            insecure: false,
            rustls: OnceLock::new(),
            openssl_roots: OnceLock::new(),
        }
    }

    fn rustls_verifier(&self) -> Result<Arc<dyn ServerCertVerifier>, rustls::Error> {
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

    fn load_openssl_roots(&self) -> Vec<X509> {
        let mut roots = BTreeSet::from_iter(self.authorities.iter().map(|root| root.to_vec()));
        if roots.is_empty() {
            let listed = self.system_folders.iter().flat_map(std::fs::read_dir);
            let files = listed.flatten().flatten().map(|file| file.path());
            let files = files.chain(self.system_bundles.iter().cloned());
            for pem in files.flat_map(std::fs::read) {
                let found = CertificateDer::pem_slice_iter(&pem).flatten();
                roots.extend(found.map(|root| root.to_vec()));
            }
        }
        roots.iter().flat_map(|root| X509::from_der(root)).collect()
    }

    fn openssl_verdict(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        now: UnixTime,
    ) -> Result<Result<(), X509VerifyResult>, ErrorStack> {
        let certificate = X509::from_der(certificate)?;
        let roots = self.openssl_roots.get_or_init(|| self.load_openssl_roots());
        let mut rules = X509VerifyParam::new()?;
        match name {
            ServerName::IpAddress(address) => rules.set_ip((*address).into())?,
            name => rules.set_host(name.to_str().trim_end_matches('.'))?,
        }
        rules.set_hostflags(
            X509CheckFlags::NEVER_CHECK_SUBJECT | X509CheckFlags::NO_PARTIAL_WILDCARDS,
        );
        rules.set_time(now.as_secs().try_into().unwrap_or_default());
        rules.set_auth_level(SECURITY_LEVEL);
        // A trusted certificate ends the chain, also if it is not self-signed.
        rules.set_flags(X509VerifyFlags::PARTIAL_CHAIN)?;
        // A server may present an authority's own certificate, which names only an authority's uses.
        if !roots.contains(&certificate) {
            rules.set_purpose(X509PurposeId::SSL_SERVER)?;
        }
        let mut store = X509StoreBuilder::new()?;
        store.set_param(&rules)?;
        for root in roots {
            store.add_cert(root.clone())?;
        }
        let mut chain = Stack::new()?;
        for intermediate in intermediates {
            chain.push(X509::from_der(intermediate)?)?;
        }
        X509StoreContext::new()?.init(&store.build(), &certificate, &chain, |context| {
            let is_valid = context.verify_cert()?;
            Ok(is_valid.then_some(()).ok_or(context.error()))
        })
    }
}

/// rustls gives more detail, where it could judge the certificate.
fn refusal(by_rustls: rustls::Error, by_openssl: X509VerifyResult) -> rustls::Error {
    use CertificateError::*;
    if let rustls::Error::InvalidCertificate(
        NotValidForNameContext { .. } | ExpiredContext { .. } | NotValidYetContext { .. },
    ) = by_rustls
    {
        return by_rustls;
    }
    // The numbers are those of OpenSSL's `X509_V_ERR_*`.
    match by_openssl.as_raw() {
        9 => NotValidYet.into(),
        10 => Expired.into(),
        18..=21 => UnknownIssuer.into(),
        26 => InvalidPurpose.into(),
        62 | 64 => NotValidForName.into(),
        _ => rustls::Error::General(format!("invalid peer certificate: {by_openssl}")),
    }
}

fn is_signed_with_ecdsa_sha512(
    message: &[u8],
    certificate: &CertificateDer<'_>,
    signature: &[u8],
) -> Result<bool, ErrorStack> {
    let key = X509::from_der(certificate)?.public_key()?;
    key.ec_key()?;
    openssl::sign::Verifier::new(MessageDigest::sha512(), &key)?.verify_oneshot(signature, message)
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
        (self.rustls.get_or_init(|| self.rustls_verifier()).clone())
            .and_then(|it| it.verify_server_cert(certificate, intermediates, name, ocsp, now))
            .or_else(
                |error| match self.openssl_verdict(certificate, intermediates, name, now) {
                    Ok(Ok(())) => Ok(ServerCertVerified::assertion()),
                    Ok(Err(reason)) => Err(refusal(error, reason)),
                    Err(_) => Err(error),
                },
            )
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        if self.insecure {
            return Ok(HandshakeSignatureValid::assertion());
        }
        if signed.scheme != SignatureScheme::ECDSA_NISTP521_SHA512 {
            return verify_tls12_signature(message, certificate, signed, &SUPPORTED_SIG_ALGS);
        }
        // In TLS 1.2 this scheme names only the digest, and goes with any curve.
        match is_signed_with_ecdsa_sha512(message, certificate, signed.signature()) {
            Ok(true) => Ok(HandshakeSignatureValid::assertion()),
            _ => Err(CertificateError::BadSignature.into()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        if self.insecure {
            return Ok(HandshakeSignatureValid::assertion());
        }
        verify_tls13_signature(message, certificate, signed, &SUPPORTED_SIG_ALGS)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        SUPPORTED_SIG_ALGS.supported_schemes()
    }
}
