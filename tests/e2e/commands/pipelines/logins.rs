//! A job's OIDC login outlasts an hour's apply. The clock is the mock's own, which the apply moves on.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};
use stack_e2e::{HttpServer, Minio, Test};

use super::jobs::{FLAGS, Project, codes};
use super::{FOLDER, github, gitlab};
use crate::modules::{THING, commit};

/// An hour passes in the middle of the Terraform run, which then waits for a token that is valid.
const MODULE: &str = r#"
resource "terraform_data" "slow" {
  provisioner "local-exec" {
    command = <<-END
      curl -f $AWS_ENDPOINT_URL_STS/an-hour-passes
      for try in $(seq 300); do
        curl -fs -d "WebIdentityToken=$(cat "$STACK_ID_TOKEN_FILE")" $AWS_ENDPOINT_URL_STS >/dev/null && break
        sleep 0.1
      done
    END
  }
}
"#;

fn token(issued: u64, life: u64) -> String {
    let claims = json!({ "iat": issued, "exp": issued + life }).to_string();
    format!("head.{}.signature", URL_SAFE_NO_PAD.encode(claims))
}

fn expiry(token: &str) -> Option<u64> {
    let claims = URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_u64()
}

/// GitHub's token service, and an STS that gives MinIO's keys for a token that has not expired.
fn token_services(t: &Test) -> HttpServer {
    let clock = Arc::new(AtomicU64::new(0));
    t.http_server(move |request| {
        let now = clock.load(Ordering::SeqCst);
        let body = String::from_utf8_lossy(&request.body);
        let given = body
            .split('&')
            .find_map(|it| it.strip_prefix("WebIdentityToken="));
        if request.path == "/token?v=2&audience=sts.example" {
            return (200, json!({ "value": token(now, 2) }).to_string());
        } else if request.path == "/an-hour-passes" {
            clock.fetch_add(3600, Ordering::SeqCst);
            return (200, String::new());
        } else if given.and_then(expiry).is_none_or(|expiry| expiry <= now) {
            let error = "<Error><Code>ExpiredTokenException</Code></Error>";
            return (400, format!("<ErrorResponse>{error}</ErrorResponse>"));
        }
        let (action, key, secret) = (
            "AssumeRoleWithWebIdentity",
            Minio::ACCESS_KEY,
            Minio::SECRET_KEY,
        );
        let keys = format!(
            "<AccessKeyId>{key}</AccessKeyId><SecretAccessKey>{secret}</SecretAccessKey>\
             <SessionToken></SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration>"
        );
        let result = format!("<{action}Result><Credentials>{keys}</Credentials></{action}Result>");
        (
            200,
            format!("<{action}Response>{result}</{action}Response>"),
        )
    })
}

/// A stack whose state and ledger can only be reached with the token, and the flags of its pipeline.
fn project() -> Option<(Project, HttpServer, String)> {
    let t = Test::shared();
    if !t.has_s3_locking() {
        return None;
    }
    let (arguments, name) = (t.minio().backend_arguments(), t.unique("logins"));
    // The second stage's engine starts after the hour, so it has to log in anew.
    let stages = format!(
        "backend \"s3\" {{\nkey = \"{name}/${{stage.name}}\"{arguments}}}\n\
         terraform \"a\" {{ source = \"./a\" }}\n\
         terraform \"b\" {{\nsource = \"./b\"\ndepends_on = [terraform.a]\n}}\n"
    );
    let services = token_services(&t);
    t.unset_env("AWS_ACCESS_KEY_ID")
        .unset_env("AWS_SECRET_ACCESS_KEY")
        .set_env("AWS_ROLE_ARN", "arn:aws:iam::111111111111:role/ci")
        .set_env("AWS_ENDPOINT_URL_STS", &services.url)
        .write(format!("repo/{FOLDER}/a/main.tf"), MODULE)
        .write(format!("repo/{FOLDER}/b/main.tf"), THING)
        .write(
            "repo/login.sh",
            "export AWS_WEB_IDENTITY_TOKEN_FILE=$STACK_ID_TOKEN_FILE\n",
        );
    let flags = format!("{FLAGS} --oidc sts.example --setup ../../login.sh");
    let project = Project::new(t, &format!("s3://{}/{name}", Minio::BUCKET), &stages)?;
    Some((project, services, flags))
}

#[test]
#[ignore = "full tier"]
fn on_github_the_token_is_renewed() {
    let Some((project, services, flags)) = project() else {
        return;
    };
    let (t, url) = (&project.t, format!("{}/token?v=2", services.url));
    t.set_env("ACTIONS_ID_TOKEN_REQUEST_URL", url)
        .set_env("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "request-token");
    let workflow = github(t, &flags);
    commit(t, "repo");
    project.approve("prod");
    let jobs = project.on_github(&workflow, "push");
    assert_eq!(codes(&jobs), "apply-prod=0 plan-prod=0", "{jobs:?}");
    // Terraform logged in with the later token, which no log has.
    let (later, requests) = (token(3600, 2), services.requests());
    let mut bodies = requests.iter().map(|it| String::from_utf8_lossy(&it.body));
    assert!(bodies.any(|body| body.contains("RoleArn") && body.contains(&later)));
    assert!(!jobs["apply-prod"].log.contains(&later));
}

#[test]
#[ignore = "full tier"]
fn on_gitlab_the_token_lasts_as_long_as_the_job_may() {
    let Some((project, _services, flags)) = project() else {
        return;
    };
    let pipeline = gitlab(&project.t, &flags);
    commit(&project.t, "repo");
    let timeout = pipeline[".stack-shop-job"]["timeout"]
        .as_str()
        .unwrap_or("5 minutes");
    let minutes: u64 = timeout.trim_end_matches(" minutes").parse().unwrap();
    project.t.set_env("STACK_ID_TOKEN", token(0, minutes * 60));
    let jobs = project.on_gitlab(&pipeline, "push", true);
    assert_eq!(codes(&jobs), "apply-prod=0 plan-prod=0", "{jobs:?}");
}
