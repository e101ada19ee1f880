//! Certificates and an HTTPS server on loopback, for tests.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use openssl::asn1::Asn1Time;
use openssl::ec::{EcGroup, EcKey};
use openssl::hash::MessageDigest;
use openssl::nid::Nid;
use openssl::pkey::{PKey, Private};
use openssl::ssl::{SslAcceptor, SslAcceptorBuilder, SslMethod};
use openssl::x509::extension::{
    BasicConstraints, ExtendedKeyUsage, KeyUsage, SubjectAlternativeName,
};
use openssl::x509::{X509, X509Builder, X509NameBuilder};

use crate::system::host::Host;

pub(crate) fn host(vars: &[(&str, &str)]) -> Host {
    let vars = vars.iter().map(|(name, value)| (name.into(), value.into()));
    Host::new(vars.collect(), Default::default())
}

pub(crate) fn ec_key(curve: Nid) -> PKey<Private> {
    let key = EcKey::generate(&EcGroup::from_curve_name(curve).unwrap());
    key.unwrap().try_into().unwrap()
}

/// A certificate to make. The default is a usual one for 127.0.0.1.
pub(crate) struct Draft {
    pub name: &'static str,
    pub key: PKey<Private>,
    pub digest: MessageDigest,
    /// With no address, and no other extension, the certificate is of version 1.
    pub address: Option<&'static str>,
    pub is_authority: bool,
    pub only_signs_certificates: bool,
    pub only_for_clients: bool,
    /// From today.
    pub days: std::ops::Range<i64>,
}

impl Default for Draft {
    fn default() -> Self {
        Self {
            name: "server",
            key: ec_key(Nid::X9_62_PRIME256V1),
            digest: MessageDigest::sha256(),
            address: Some("127.0.0.1"),
            is_authority: false,
            only_signs_certificates: false,
            only_for_clients: false,
            days: -1..1,
        }
    }
}

#[derive(Clone)]
pub(crate) struct Issued {
    pub certificate: X509,
    pub key: PKey<Private>,
}

impl Draft {
    pub(crate) fn authority() -> Self {
        Self {
            name: "authority",
            is_authority: true,
            only_signs_certificates: true,
            ..Self::default()
        }
    }

    /// With no `issuer`, it is self-signed.
    pub(crate) fn issue(self, issuer: Option<&Issued>) -> Issued {
        let mut name = X509NameBuilder::new().unwrap();
        name.append_entry_by_text("CN", self.name).unwrap();
        let name = name.build();
        let day = |day| Asn1Time::from_unix(jiff::Timestamp::now().as_second() + day * 86_400_i64);
        let mut new = X509Builder::new().unwrap();
        new.set_subject_name(&name).unwrap();
        let issuer_name = issuer.map_or(&*name, |it| it.certificate.subject_name());
        new.set_issuer_name(issuer_name).unwrap();
        new.set_not_before(&day(self.days.start).unwrap()).unwrap();
        new.set_not_after(&day(self.days.end).unwrap()).unwrap();
        new.set_pubkey(&self.key).unwrap();
        let context = new.x509v3_context(None, None);
        let extensions = [
            (self.address).map(|it| SubjectAlternativeName::new().ip(it).build(&context)),
            (self.is_authority).then(|| BasicConstraints::new().critical().ca().build()),
            (self.only_signs_certificates).then(|| KeyUsage::new().key_cert_sign().build()),
            (self.only_for_clients).then(|| ExtendedKeyUsage::new().client_auth().build()),
        ];
        for extension in extensions.into_iter().flatten() {
            new.set_version(2).unwrap();
            new.append_extension(extension.unwrap()).unwrap();
        }
        let signer = issuer.map_or(&self.key, |it| &it.key);
        new.sign(signer, self.digest).unwrap();
        Issued {
            certificate: new.build(),
            key: self.key,
        }
    }
}

impl Issued {
    pub(crate) fn pem(&self) -> String {
        String::from_utf8(self.certificate.to_pem().unwrap()).unwrap()
    }

    pub(crate) fn key_pem(&self) -> String {
        String::from_utf8(self.key.private_key_to_pem_pkcs8().unwrap()).unwrap()
    }

    pub(crate) fn acceptor(&self) -> SslAcceptorBuilder {
        let mut acceptor = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls()).unwrap();
        acceptor.set_security_level(0);
        acceptor.set_certificate(&self.certificate).unwrap();
        acceptor.set_private_key(&self.key).unwrap();
        acceptor
    }
}

/// Answers each request, which is passed as text, with a body. Returns the server's URL.
pub(crate) fn serve(
    acceptor: SslAcceptorBuilder,
    respond: impl Fn(&str) -> String + Send + 'static,
) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    let acceptor = acceptor.build();
    std::thread::spawn(move || {
        for stream in listener
            .incoming()
            .flatten()
            .flat_map(|it| acceptor.accept(it))
        {
            let (mut stream, mut request) = (BufReader::new(stream), String::new());
            while stream
                .read_line(&mut request)
                .is_ok_and(|length| length > 2)
            {}
            let length = (request.lines())
                .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            let _ = (&mut stream)
                .take(length.unwrap_or(0))
                .read_to_string(&mut request);
            let body = respond(&request);
            let head = format!(
                "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}",
                body.len()
            );
            let _ = write!(stream.get_mut(), "{head}\r\n\r\n{body}");
            let _ = stream.get_mut().shutdown();
        }
    });
    url
}
