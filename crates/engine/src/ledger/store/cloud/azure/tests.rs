//! Azure's logins, against a mock of Entra ID, which has to speak HTTPS.

use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use object_store::azure::{AzureCredential, MicrosoftAzure};
use openssl::pkcs12::Pkcs12;
use openssl::rsa::Rsa;
use serde_json::json;
use tempfile::TempDir;

use crate::ledger::store::cloud::settings::Settings;
use crate::system::http::testing::{Draft, host, serve};
use crate::system::http::{self, Tls};

struct Entra {
    url: String,
    tls: Tls,
    requests: Arc<Mutex<Vec<String>>>,
    dir: TempDir,
}

impl Entra {
    /// It also stands for the CI system and a managed identity. Its tokens expire at once.
    fn start() -> Self {
        let (own, requests) = (
            Draft::authority().issue(None),
            Arc::new(Mutex::new(Vec::new())),
        );
        let seen = Arc::clone(&requests);
        let url = serve(own.acceptor(), move |request| {
            let mut seen = seen.lock().unwrap();
            seen.push(request.to_owned());
            let token = format!("token-{}", seen.len());
            let answer = match request.starts_with("GET /identity") {
                true => json!({ "access_token": "of-the-machine", "expires_on": "4000000000" }),
                false => {
                    json!({ "access_token": token, "expires_in": 0, "value": token, "oidcToken": token })
                }
            };
            answer.to_string()
        });
        let tls = Tls {
            ca_text: Some(own.pem()),
            ..Tls::default()
        };
        let dir = tempfile::tempdir().unwrap();
        Self {
            url,
            tls,
            requests,
            dir,
        }
    }

    fn store(&self, vars: &[(&str, &str)]) -> Result<MicrosoftAzure, String> {
        let identity = format!("{}/identity", self.url);
        let always = [
            ("AZURE_STORAGE_ACCOUNT", "acme"),
            ("AZURE_AUTHORITY_HOST", &self.url),
            ("ARM_MSI_ENDPOINT", &identity),
            ("ARM_USE_MSI", "false"),
            ("ARM_TENANT_ID", "acme"),
            ("ARM_CLIENT_ID", "deploy"),
            ("PATH", self.dir.path().to_str().unwrap()),
        ];
        let host = host(&[&always, vars].concat());
        let store = super::store(&Settings {
            bucket: "ledgers",
            query: Default::default(),
            host: &host,
            secrets: &Default::default(),
            client: http::build(http::builder(&host, &self.tls).unwrap()).unwrap(),
            retry: Default::default(),
        });
        store.map_err(|problem| problem.message().to_owned())
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.dir.path().join(name);
        std::fs::write(&path, content).unwrap();
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o700)).unwrap();
        path.to_str().unwrap().to_owned()
    }

    #[track_caller]
    fn assert_request(&self, number: usize, parts: &[&str]) {
        let request = self.requests.lock().unwrap()[number - 1].clone();
        assert!(parts.iter().all(|part| request.contains(part)), "{request}");
    }
}

async fn token(store: &MicrosoftAzure) -> String {
    match store.credentials().get_credential().await.as_deref() {
        Ok(AzureCredential::BearerToken(token)) => token.clone(),
        other => format!("{other:?}"),
    }
}

const OIDC: (&str, &str) = ("ARM_USE_OIDC", "true");

#[tokio::test]
async fn oidc_takes_a_fresh_id_token_for_each_renewal() {
    let entra = Entra::start();
    let url = format!("{}/id?job=1", entra.url);
    let github = [
        OIDC,
        ("ACTIONS_ID_TOKEN_REQUEST_URL", &url),
        ("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "job"),
    ];
    let store = entra.store(&github).unwrap();
    assert_eq!(
        [token(&store).await, token(&store).await],
        ["token-2", "token-4"]
    );
    entra.assert_request(3, &["GET /id?job=1&audience=api", "Bearer job"]);
    entra.assert_request(
        4,
        &[
            "/acme/oauth2",
            "client_assertion=token-3&",
            "client_id=deploy",
        ],
    );

    let pipelines = [
        &github[..],
        &[("ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID", "prod")],
    ]
    .concat();
    assert_eq!(token(&entra.store(&pipelines).unwrap()).await, "token-6");
    entra.assert_request(5, &["POST /id", "serviceConnectionId=prod"]);

    let file = entra.write("id", "first\n");
    let store = entra
        .store(&[OIDC, ("ARM_OIDC_TOKEN_FILE_PATH", &file)])
        .unwrap();
    token(&store).await;
    entra.write("id", "second\n");
    token(&store).await;
    entra.assert_request(8, &["client_assertion=second&"]);

    token(&entra.store(&[OIDC, ("ARM_OIDC_TOKEN", "given")]).unwrap()).await;
    entra.assert_request(9, &["client_assertion=given&"]);
    assert!(
        entra
            .store(&github[1..])
            .unwrap_err()
            .contains("no Azure credentials")
    );
}

#[tokio::test]
async fn an_application_logs_in_with_a_secret_or_a_certificate() {
    let entra = Entra::start();
    let file = entra.write("secret", "hunter-two\r\n");
    let store = entra
        .store(&[("ARM_CLIENT_SECRET_FILE_PATH", &file)])
        .unwrap();
    assert_eq!(token(&store).await, "token-1");
    entra.assert_request(1, &["client_secret=hunter-two&"]);

    let key = Rsa::generate(2048).unwrap().try_into().unwrap();
    let own = Draft {
        key,
        ..Draft::default()
    }
    .issue(None);
    let bundle = Pkcs12::builder()
        .pkey(&own.key)
        .cert(&own.certificate)
        .build2("word")
        .unwrap();
    let bundle = BASE64_STANDARD.encode(bundle.to_der().unwrap());
    let store = entra.store(&[
        ("ARM_CLIENT_CERTIFICATE", &bundle),
        ("ARM_CLIENT_CERTIFICATE_PASSWORD", "word"),
    ]);
    assert_eq!(token(&store.unwrap()).await, "token-2");
    entra.assert_request(2, &["client_assertion=ey"]);
}

#[tokio::test]
async fn az_comes_before_the_machines_identity_and_a_run_never_switches() {
    let entra = Entra::start();
    let unset = ("ARM_USE_MSI", "");
    let logged_in = r#"#!/bin/sh
printf '{"accessToken": "of-%s", "expires_on": 1, "tokenType": "Bearer"}' "$8""#;
    entra.write("az", logged_in);
    let store = entra.store(&[unset]).unwrap();
    assert_eq!(token(&store).await, "of-acme");
    for switch in [("ARM_USE_MSI", "true"), ("ARM_USE_CLI", "false")] {
        assert_eq!(
            token(&entra.store(&[unset, switch]).unwrap()).await,
            "of-the-machine"
        );
    }

    entra.write("az", "#!/bin/sh\necho no account >&2; exit 1");
    assert!(token(&store).await.contains("no account"));
    assert!(token(&entra.store(&[]).unwrap()).await.contains("az login"));
    let store = entra.store(&[unset]).unwrap();
    assert_eq!(token(&store).await, "of-the-machine");
    entra.write("az", logged_in);
    assert_eq!(token(&store).await, "of-the-machine");
}
