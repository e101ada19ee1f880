//! Asks an OCI registry which archive a chart's name stands for today. Helm can only download it.

use std::collections::BTreeMap;
use std::time::Duration;

use reqwest::header::{ACCEPT, WWW_AUTHENTICATE};
use reqwest::{RequestBuilder, StatusCode};
use serde_json::Value as Json;

use super::range::is_exact;
use super::settings::Login;
use crate::kinds::helm::cli::Cli;
use crate::system::host::Host;
use crate::system::http::{self, Tls};

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const TIMEOUT: Duration = Duration::from_secs(10);

/// The manifest, which lists the archive's digest. With `None`, Helm pulls, and reports any problem.
pub(super) async fn manifest(
    cli: &Cli,
    chart: &str,
    version: Option<&str>,
    login: Option<&Login>,
    plain_http: bool,
) -> Option<Vec<u8>> {
    let url = manifest_url(chart, version, plain_http)?;
    let host = Host::new(cli.command().variables().clone(), Default::default());
    let builder = http::builder(&host, &Tls::default()).ok()?;
    let client = http::build(builder.timeout(TIMEOUT).https_only(!plain_http)).ok()?;
    let ask = || client.get(&url).header(ACCEPT, MANIFEST);
    let with_login = |request: RequestBuilder| match login {
        Some(login) => request.basic_auth(&login.username, Some(&login.password)),
        None => request,
    };
    let mut answer = ask().send().await.ok()?;
    // The login goes only where the registry itself asks for it, not where a redirect does.
    let is_own_answer = answer.url().origin() == http::parse_url(&url)?.origin();
    if answer.status() == StatusCode::UNAUTHORIZED && is_own_answer {
        let challenge = answer.headers().get(WWW_AUTHENTICATE)?.to_str().ok()?;
        let request = match bearer_parameters(challenge) {
            None => with_login(ask()),
            Some(mut parameters) => {
                let realm = parameters.remove("realm")?;
                let request = with_login(client.get(realm).query(&parameters));
                let granted: Json = request.send().await.ok()?.json().await.ok()?;
                let token = granted["token"]
                    .as_str()
                    .or(granted["access_token"].as_str())?;
                ask().bearer_auth(token)
            }
        };
        answer = request.send().await.ok()?;
    }
    Some(answer.error_for_status().ok()?.bytes().await.ok()?.into())
}

/// `None` for a range, which Helm has to resolve.
fn manifest_url(chart: &str, version: Option<&str>, plain_http: bool) -> Option<String> {
    let (host, path) = chart.strip_prefix("oci://")?.split_once('/')?;
    let (tagged, digest) = path.split_once('@').unzip();
    let tagged = tagged.unwrap_or(path);
    let (name, tag) = tagged.split_once(':').unzip();
    // A tag cannot hold a plus sign.
    let reference = (digest.or(tag.or(version).filter(|it| is_exact(it)))?).replace('+', "_");
    let scheme = if plain_http { "http" } else { "https" };
    let host = match host {
        "docker.io" => "registry-1.docker.io",
        host => host,
    };
    let name = name.unwrap_or(tagged);
    Some(format!("{scheme}://{host}/v2/{name}/manifests/{reference}"))
}

/// The `NAME="VALUE"` pairs of a challenge that asks for a token.
fn bearer_parameters(challenge: &str) -> Option<BTreeMap<String, String>> {
    let mut parts = challenge.strip_prefix("Bearer ")?.split('"');
    let pair = || {
        let name = parts.next()?.trim_matches([',', ' ', '=']);
        Some((name.to_owned(), parts.next()?.to_owned()))
    };
    Some(std::iter::from_fn(pair).collect())
}

#[test]
fn a_manifest_is_named_by_a_digest_a_tag_or_an_exact_version() {
    let reference = |chart: &str, version| {
        let url = manifest_url(
            &format!("oci://example.com:5000/a/b{chart}"),
            version,
            false,
        )?;
        let prefix = "https://example.com:5000/v2/a/b/manifests/";
        Some(url.strip_prefix(prefix).unwrap().to_owned())
    };
    assert_eq!(reference("", Some("1.2.3+x")).unwrap(), "1.2.3_x");
    assert_eq!(reference(":1.2.3", None).unwrap(), "1.2.3");
    assert_eq!(reference(":1.2.3@sha256:ab", None).unwrap(), "sha256:ab");
    assert_eq!(reference("", Some("~1.2")).or(reference("", None)), None);
}
