//! How the ledger logs in to a cloud, against mocks of its bucket and its token services.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use serde_json::{Value, json};
use stack_e2e::{HttpServer, Minio, Request, Run, Test};

const LATER: &str = "2099-01-01T00:00:00Z";

fn with_ledger(t: &Test, url: &str) {
    let task = "task \"hello\" { command = [\"true\"] }";
    t.write(
        "stack.hcl",
        format!("stack {{\nname = \"shop\"\nledger = \"{url}\"\n}}\n{task}"),
    );
}

fn text(request: &Request) -> String {
    String::from_utf8_lossy(&request.body).into_owned()
}

/// The access key that signed an AWS request, or the token of another.
fn who(request: &Request) -> String {
    let header = request.header("authorization").unwrap_or_default();
    match header.split_once("Credential=") {
        Some((_, scope)) => scope.split('/').next().unwrap().to_owned(),
        None => header.trim_start_matches("Bearer ").to_owned(),
    }
}

/// Plans, and returns who read the empty bucket.
#[track_caller]
fn reader(t: &Test, bucket: &HttpServer) -> String {
    t.stack(&["plan"]).success().never_says("canary");
    who(bucket.requests().last().unwrap())
}

fn refused(t: &Test) -> Run {
    let run = t.stack(&["plan"]).exits(1);
    run.says("stack.hcl").never_says("canary");
    run
}

fn sts_answer(request: &Request, key: &str, expiry: &str) -> (u16, String) {
    let action = match text(request).contains("WebIdentityToken=") {
        true => "AssumeRoleWithWebIdentity",
        false => "AssumeRole",
    };
    let keys = format!(
        "<AccessKeyId>{key}</AccessKeyId><SecretAccessKey>canary-secret</SecretAccessKey>\
         <SessionToken>canary-token</SessionToken><Expiration>{expiry}</Expiration>"
    );
    let result = format!("<{action}Result><Credentials>{keys}</Credentials></{action}Result>");
    (
        200,
        format!("<{action}Response>{result}</{action}Response>"),
    )
}

/// STS, SSO, and the credentials of a container. A role's key is `CALLER+ROLE`.
fn aws(t: &Test) -> HttpServer {
    let server = t.http_server(|request| {
        let (body, path) = (text(request), request.path.as_str());
        let field = |name: &str| body.split('&').find_map(|it| it.strip_prefix(name));
        let keys = |key| json!({ "AccessKeyId": key, "SecretAccessKey": "canary-secret", "Token": "canary-token", "Expiration": LATER });
        if let Some(role) = field("RoleArn=").and_then(|arn| arn.rsplit("%2F").next()) {
            let caller = field("WebIdentityToken=").map_or_else(|| who(request), str::to_owned);
            return match role {
                "forbidden" => (403, "<ErrorResponse><Error><Code>AccessDenied</Code><Message>not trusted</Message></Error></ErrorResponse>".to_owned()),
                _ => sts_answer(request, &format!("{caller}+{role}"), LATER),
            };
        }
        let answer = match path {
            "/token" => json!({ "accessToken": "refreshed", "expiresIn": 3600, "refreshToken": "canary-next" }),
            "/container" => keys(who(request)),
            _ => {
                let key = request.header("x-amz-sso_bearer_token");
                json!({ "roleCredentials": { "accessKeyId": key, "secretAccessKey": "canary-secret", "sessionToken": "canary-token", "expiration": 4_000_000_000_000_u64 } })
            }
        };
        (200, answer.to_string())
    });
    t.set_env("AWS_ENDPOINT_URL", &server.url)
        .set_env("HOME", t.dir());
    server
}

const PROFILES: &str = r#"
[profile keys]
  AWS_ACCESS_KEY_ID     = "keys" # quoted and indented
  aws_secret_access_key = canary-secret
[profile process]
credential_process = cat keys.json
[profile role]
role_arn       = arn:aws:iam::111111111111:role/admin
source_profile = process
[profile sso]
sso_session    = work
sso_account_id = 111111111111
sso_role_name  = admin
[sso-session work]
sso_start_url = https://sso.test/start
sso_region    = eu-west-1
"#;

#[test]
fn s3_takes_profiles_of_every_kind_and_a_role_on_top() {
    let t = Test::isolated();
    let (sts, bucket) = (aws(&t), t.decoy());
    let keys =
        json!({ "Version": 1, "AccessKeyId": "process", "SecretAccessKey": "canary-secret" });
    t.write(".aws/config", PROFILES)
        .write("keys.json", keys.to_string());
    t.set_env("AWS_ACCESS_KEY_ID", "shell")
        .set_env("AWS_SECRET_ACCESS_KEY", "canary-secret")
        .set_env("AWS_RETRY_MODE", "legacy");
    let with = |query: &str| {
        with_ledger(
            &t,
            &format!("s3://ledgers/all?endpoint={}&{query}", bucket.url),
        )
    };
    let role = "role_arn=arn:aws:iam::222222222222:role";
    for (query, key) in [
        ("profile=keys", "keys"),
        ("profile=role", "process+admin"),
        (&format!("{role}/state"), "shell+state"),
        (
            &format!("profile=role&{role}/state&external_id=a+b"),
            "process+admin+state",
        ),
    ] {
        with(query);
        assert_eq!(reader(&t, &bucket), key);
    }
    assert!(text(sts.requests().last().unwrap()).contains("ExternalId=a%2Bb"));
    with(&format!("{role}/forbidden"));
    refused(&t)
        .says("role/forbidden failed")
        .says("not trusted");

    with("profile=sso");
    refused(&t)
        .says("the AWS profile `sso` failed")
        .says("aws sso login");
    let expired = json!({
        "accessToken": "canary-old", "expiresAt": "2020-01-01T00:00:00Z", "refreshToken": "canary-refresh",
        "clientId": "cli", "clientSecret": "canary-client", "registrationExpiresAt": LATER,
    });
    // The file is named by the SHA-1 of the session's name.
    t.write(
        ".aws/sso/cache/e274eeff768c6396088ec6eb091f4bf4d47ab1e0.json",
        expired.to_string(),
    );
    assert_eq!(reader(&t, &bucket), "refreshed");
}

#[test]
fn a_role_is_assumed_on_minio() {
    let t = Test::shared();
    t.minio();
    let (bucket, prefix) = (Minio::BUCKET, t.unique("ledgers"));
    with_ledger(
        &t,
        &format!("s3://{bucket}/{prefix}?role_arn=arn:aws:iam::111111111111:role/state"),
    );
    t.apply();
}

#[test]
fn s3_takes_a_containers_role_but_never_for_a_missing_profile() {
    let t = Test::isolated();
    let (server, bucket) = (aws(&t), t.decoy());
    with_ledger(&t, &format!("s3://ledgers/all?endpoint={}", bucket.url));
    t.set_env(
        "AWS_CONTAINER_CREDENTIALS_FULL_URI",
        format!("{}/container", server.url),
    )
    .set_env("AWS_CONTAINER_AUTHORIZATION_TOKEN", "task");
    assert_eq!(reader(&t, &bucket), "task");
    t.write("token", "pod")
        .set_env("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", t.path("token"));
    assert_eq!(reader(&t, &bucket), "pod");
    t.set_env("AWS_PROFILE", "prod");
    refused(&t).says("there is no AWS profile `prod`");
}

#[test]
fn credentials_that_expire_during_an_apply_are_renewed() {
    let t = Test::isolated();
    // Each key is good for one request, and says so by having expired.
    let issued = Mutex::new(0..);
    let sts = t.http_server(move |request| {
        let number = issued.lock().unwrap().next().unwrap();
        sts_answer(request, &format!("key-{number}"), "2020-01-01T00:00:00Z")
    });
    let state = Mutex::new((BTreeSet::new(), BTreeMap::new()));
    let bucket = t.http_server_with_headers(move |request| {
        let (used, objects) = &mut *state.lock().unwrap();
        let (status, body) = match (request.method.as_str(), objects.get(&request.path)) {
            _ if !used.insert(who(request)) => {
                (400, "<Error><Code>ExpiredToken</Code></Error>".to_owned())
            }
            ("GET", Some(object)) => (200, String::clone(object)),
            ("GET", None) => (404, String::new()),
            ("PUT", _) => {
                objects.insert(request.path.clone(), text(request));
                (200, String::new())
            }
            _ => (204, String::new()),
        };
        (status, vec!["ETag: \"0\"".to_owned()], body)
    });
    let task = r#"task "rotate" { command = ["sh", "-c", "printf second > token"] }"#;
    with_ledger(&t, &format!("s3://ledgers/all?endpoint={}", bucket.url));
    t.write("stack.hcl", format!("{}\n{task}", t.read("stack.hcl")))
        .write("token", "first")
        .set_env("AWS_WEB_IDENTITY_TOKEN_FILE", t.path("token"))
        .set_env("AWS_ROLE_ARN", "arn:aws:iam::111111111111:role/ci")
        .set_env("AWS_ENDPOINT_URL_STS", &sts.url);
    t.apply().never_says("canary");
    let exchanges = sts.requests();
    assert!(text(&exchanges[0]).contains("WebIdentityToken=first"));
    assert!(text(exchanges.last().unwrap()).contains("WebIdentityToken=second"));
    assert!(
        bucket
            .requests()
            .iter()
            .any(|it| it.method == "PUT" && text(it).contains("task.rotate"))
    );
}

#[test]
fn google_takes_users_federation_and_impersonation() {
    let t = Test::isolated();
    let tokens = t.http_server(|request| {
        let body = text(request);
        let token = ["of-user", "of-file", "of-program"].into_iter().find(|it| body.contains(it));
        match token {
            Some(token) => (200, json!({ "access_token": token, "expires_in": 3600, "token_type": "Bearer", "issued_token_type": "urn:ietf:params:oauth:token-type:access_token" }).to_string()),
            None if request.path.contains("generateAccessToken") => (200, json!({ "accessToken": who(request) + "+deployer", "expireTime": LATER }).to_string()),
            None => (400, "invalid_grant".to_owned()),
        }
    });
    let bucket = t.decoy();
    with_ledger(&t, "gs://ledgers/all");
    t.set_env("GOOGLE_BASE_URL", &bucket.url)
        .set_env("HOME", t.dir());
    refused(&t).says("no Google credentials");

    let user = |token| json!({ "type": "authorized_user", "client_id": "a", "client_secret": "canary-client", "refresh_token": token, "token_uri": tokens.url });
    let federation = |source: Value| {
        json!({
            "type": "external_account", "token_url": tokens.url, "credential_source": source,
            "audience": "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/ci/providers/ci",
            "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        })
    };
    let impersonation = format!(
        "{}/v1/projects/-/serviceAccounts/deployer@a.test:generateAccessToken",
        tokens.url
    );
    let printed = json!({ "version": 1, "success": true, "token_type": "urn:ietf:params:oauth:token-type:jwt", "id_token": "of-program", "expiration_time": 4_000_000_000_u64 });
    t.write(
        ".config/gcloud/application_default_credentials.json",
        user("of-user").to_string(),
    )
    .write("id", "of-file")
    .write("login", format!("#!/bin/sh\necho '{printed}'"))
    .set_env("GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES", "1");
    assert_eq!(reader(&t, &bucket), "of-user");
    for (credentials, token) in [
        (federation(json!({ "file": t.path("id") })), "of-file"),
        (
            federation(
                json!({ "executable": { "command": t.path("login"), "timeout_millis": 60_000 } }),
            ),
            "of-program",
        ),
        (
            json!({ "type": "impersonated_service_account", "source_credentials": user("of-user"), "service_account_impersonation_url": impersonation }),
            "of-user+deployer",
        ),
    ] {
        t.set_env("GOOGLE_CREDENTIALS", credentials.to_string());
        assert_eq!(reader(&t, &bucket), token);
    }
    t.set_env("GOOGLE_CREDENTIALS", user("canary-revoked").to_string());
    refused(&t)
        .says("GOOGLE_CREDENTIALS failed")
        .says("invalid_grant");
    t.set_env("GOOGLE_CREDENTIALS", "canary-in-base64");
    refused(&t).says("neither JSON nor");
    t.set_env("GOOGLE_OAUTH_ACCESS_TOKEN", "given\n");
    assert_eq!(reader(&t, &bucket), "given");
}

#[test]
fn azure_takes_the_login_of_az() {
    let t = Test::isolated();
    let bucket = t.decoy();
    with_ledger(&t, "az://ledgers/all?account=acme");
    t.set_env("AZURE_STORAGE_ENDPOINT", &bucket.url);
    let token =
        json!({ "accessToken": "of-az", "expires_on": 4_000_000_000_u64, "tokenType": "Bearer" });
    t.add_program("az", &format!("#!/bin/sh\necho '{token}'"));
    assert_eq!(reader(&t, &bucket), "of-az");
    t.add_program("az", "#!/bin/sh\necho The session has ended >&2; exit 1");
    refused(&t).says("The session has ended").says("az login");
}
