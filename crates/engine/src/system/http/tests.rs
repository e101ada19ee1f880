//! Which certificates pass a real handshake.

use openssl::hash::MessageDigest;
use openssl::nid::Nid;
use openssl::rsa::Rsa;
use openssl::ssl::{SslAcceptorBuilder, SslVerifyMode, SslVersion};

use super::testing::{Draft, Issued, ec_key, host, serve};
use super::{Tls, build, builder, describe};
use crate::system::host::Host;

async fn connect(server: SslAcceptorBuilder, tls: &Tls, host: &Host) -> Result<(), String> {
    let url = serve(server, |_| "hello".to_owned());
    let client = build(builder(host, tls).map_err(|failure| failure.text())?).unwrap();
    let answer = client.get(url).send().await;
    answer.map(drop).map_err(|error| describe(&error))
}

fn trusting(authority: &Issued) -> Tls {
    Tls {
        ca_text: Some(authority.pem()),
        ..Tls::default()
    }
}

async fn verdict(server: &Issued, authority: &Issued) -> Result<(), String> {
    connect(server.acceptor(), &trusting(authority), &Host::default()).await
}

type Change = fn(&mut Draft);

fn draft(changes: &[Change]) -> Draft {
    let mut draft = Draft::default();
    changes.iter().for_each(|change| change(&mut draft));
    draft
}

const ACCEPTED: [Change; 4] = [
    |_| {},
    |it| it.key = ec_key(Nid::SECP521R1),
    |it| it.digest = MessageDigest::sha512(),
    |it| it.is_authority = true,
];

#[tokio::test]
async fn every_kind_of_certificate_is_held_to_its_name_dates_and_chain() {
    let faults: [(Change, &str); 6] = [
        (|it| it.address = Some("127.0.0.2"), "name"),
        (
            |it| (it.name, it.address) = ("127.0.0.1", None),
            "certificate",
        ),
        (|it| it.days = -2..-1, "xpired"),
        (|it| it.days = 1..2, "alid"),
        (|it| it.only_for_clients = true, "InvalidPurpose"),
        (|it| it.digest = MessageDigest::sha1(), "too weak"),
    ];
    for curve in [Nid::X9_62_PRIME256V1, Nid::SECP521R1] {
        let key = ec_key(curve);
        let authority = Draft {
            key,
            ..Draft::authority()
        }
        .issue(None);
        let namesake = Draft::authority().issue(None);
        for kind in ACCEPTED {
            let good = draft(&[kind]).issue(Some(&authority));
            assert_eq!(verdict(&good, &authority).await, Ok(()));
            assert!(verdict(&good, &namesake).await.is_err());
            assert!(
                verdict(&draft(&[kind]).issue(None), &authority)
                    .await
                    .is_err()
            );
            for (fault, reason) in faults {
                let bad = draft(&[kind, fault]).issue(Some(&authority));
                let error = verdict(&bad, &authority).await.unwrap_err();
                assert!(
                    error.to_lowercase().contains(&reason.to_lowercase()),
                    "{reason}: {error}"
                );
            }
        }
    }
}

#[tokio::test]
async fn only_an_authority_with_a_strong_key_may_sign() {
    let root = Draft::authority().issue(None);
    let weak: Change = |it| it.key = Rsa::generate(1024).unwrap().try_into().unwrap();
    let authority: Change = |it| it.is_authority = true;
    let named: Change = |it| it.name = "middle";
    for (changes, is_accepted) in [
        (vec![named, authority], true),
        (vec![named], false),
        (vec![named, authority, weak], false),
    ] {
        let middle = draft(&changes).issue(Some(&root));
        for kind in ACCEPTED {
            let mut server = draft(&[kind]).issue(Some(&middle)).acceptor();
            server
                .add_extra_chain_cert(middle.certificate.clone())
                .unwrap();
            let verdict = connect(server, &trusting(&root), &Host::default()).await;
            assert_eq!(verdict.is_ok(), is_accepted, "{verdict:?}");
        }
    }
}

#[tokio::test]
async fn a_server_may_be_its_own_authority_or_be_named_like_it() {
    let own = Draft::authority().issue(None);
    assert_eq!(verdict(&own, &own).await, Ok(()));
    let namesake = draft(&[|it| it.name = "authority"]).issue(Some(&own));
    assert_eq!(verdict(&namesake, &own).await, Ok(()));

    let mut elsewhere = trusting(&own);
    elsewhere.server_name = Some("localhost".to_owned());
    assert!(
        connect(own.acceptor(), &elsewhere, &Host::default())
            .await
            .is_err()
    );
    let expired = Draft {
        days: -2..-1,
        ..Draft::authority()
    }
    .issue(None);
    assert!(verdict(&expired, &expired).await.is_err());
}

#[tokio::test]
async fn the_systems_roots_count_only_when_no_authority_is_given() {
    let authority = Draft::authority().issue(None);
    let server = draft(&[|it| it.is_authority = true]).issue(Some(&authority));
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("private.pem");
    std::fs::write(&file, authority.pem()).unwrap();
    let other = trusting(&Draft::authority().issue(None));
    for (name, path) in [("SSL_CERT_FILE", &*file), ("SSL_CERT_DIR", dir.path())] {
        let host = host(&[(name, path.to_str().unwrap())]);
        assert_eq!(
            connect(server.acceptor(), &Tls::default(), &host).await,
            Ok(())
        );
        assert!(connect(server.acceptor(), &other, &host).await.is_err());
    }
    let error = connect(server.acceptor(), &Tls::default(), &Host::default()).await;
    assert!(error.unwrap_err().contains("UnknownIssuer"));
}

#[tokio::test]
async fn tls_1_2_may_sign_with_sha_512_on_a_smaller_curve() {
    let authority = Draft::authority().issue(None);
    let mut server = Draft::default().issue(Some(&authority)).acceptor();
    server
        .set_max_proto_version(Some(SslVersion::TLS1_2))
        .unwrap();
    server.set_sigalgs_list("ECDSA+SHA512").unwrap();
    let verdict = connect(server, &trusting(&authority), &Host::default()).await;
    assert_eq!(verdict, Ok(()));
}

#[tokio::test]
async fn a_client_logs_in_with_a_version_1_certificate_and_its_own_key() {
    let authority = Draft::authority().issue(None);
    let server = Draft::default().issue(Some(&authority));
    let client = draft(&[|it| (it.address, it.key) = (None, ec_key(Nid::SECP521R1))]);
    let client = client.issue(Some(&authority));
    let dir = tempfile::tempdir().unwrap();
    let file = |name: &str, text: String| {
        let saved_on_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        std::fs::write(dir.path().join(name), saved_on_windows).unwrap();
        Some(dir.path().join(name))
    };
    let log_in = async |key_of: &Issued| {
        let mut server = server.acceptor();
        server.set_verify(SslVerifyMode::PEER | SslVerifyMode::FAIL_IF_NO_PEER_CERT);
        server
            .cert_store_mut()
            .add_cert(authority.certificate.clone())
            .unwrap();
        let mut tls = trusting(&authority);
        tls.client_cert = file("certificate", client.pem());
        tls.client_key = file("key", key_of.key_pem());
        connect(server, &tls, &Host::default()).await
    };
    assert_eq!(log_in(&client).await, Ok(()));
    assert!(
        log_in(&server)
            .await
            .unwrap_err()
            .contains("does not belong")
    );
}
