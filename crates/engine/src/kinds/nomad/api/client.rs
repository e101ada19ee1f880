//! Nomad's HTTP API, for one job. Unlike the CLI, it never matches an ID by prefix.

use std::collections::BTreeMap;
use std::time::Duration;

use reqwest::header::HeaderValue;
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use stack_hcl_parse::syntax::{Diagnostic, Span};
use url::Url;

use super::connection::Connection;
use super::replies::{JobPlan, JobState, JobStub, Registered};
use crate::failure::Failure;
use crate::step::Step;
use crate::system::http;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
const LOG_TIMEOUT: Duration = Duration::from_secs(5);
const LOG_BYTES: usize = 8192;
/// Nomad's default `job_max_source_size`.
const SOURCE_BYTES: usize = 1_000_000;

/// Which job, on a given server.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct JobKey {
    pub id: String,
    pub namespace: String,
    pub region: Option<String>,
}

/// The source that Nomad keeps with a version of a job.
#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct Submission {
    pub source: String,
    pub format: &'static str,
    /// As in a var file.
    pub variables: String,
    pub variable_flags: BTreeMap<String, String>,
}

/// A registered job.
pub(crate) struct LiveJob {
    pub json: Json,
    pub state: JobState,
}

#[derive(Clone)]
pub(crate) struct Api {
    pub job: JobKey,
    step: Step,
    client: reqwest::Client,
    url: Url,
    token: Option<HeaderValue>,
    basic_auth: Option<(String, String)>,
    span: Span,
}

impl Api {
    pub(crate) fn new(step: &Step, connection: &Connection, job: JobKey) -> Result<Self, Failure> {
        let token = connection.token.as_deref().map(HeaderValue::from_str);
        let mut token = token.transpose().map_err(|_| {
            Diagnostic::error("the Nomad token holds a line break or a control character")
                .at(&connection.span, "")
                .with_help("give the token's secret ID alone, in `token` or NOMAD_TOKEN")
        })?;
        if let Some(token) = &mut token {
            token.set_sensitive(true);
        }
        Ok(Self {
            job,
            step: step.clone(),
            client: http::client(step, &connection.tls)?,
            url: connection.url.clone(),
            token,
            basic_auth: connection.basic_auth.clone(),
            span: connection.span.clone(),
        })
    }

    /// `None` only if Nomad itself says that there is no such job.
    pub(crate) async fn read(&self) -> Result<Option<LiveJob>, Failure> {
        let request = self.request(Method::GET, &["job", &self.job.id]);
        let (status, body) = self.exchange(request).await?;
        if status == StatusCode::NOT_FOUND && body.trim() == "job not found" {
            return Ok(None);
        }
        let json: Json = self.decode("read", status, &body)?;
        let state = JobState::deserialize(&json).map_err(|error| self.not_nomad(&error))?;
        Ok(Some(LiveJob { json, state }))
    }

    /// The job's `evaluations`, `deployments`, `allocations` or `services`.
    pub(crate) async fn list<T: DeserializeOwned>(&self, what: &str) -> Result<Vec<T>, Failure> {
        let list: Option<_> = self.get(&["job", &self.job.id, what]).await?;
        Ok(list.unwrap_or_default())
    }

    pub(crate) async fn get<T: DeserializeOwned>(&self, path: &[&str]) -> Result<T, Failure> {
        self.call("read", self.request(Method::GET, path)).await
    }

    /// The jobs that this periodic or parameterized job has launched.
    pub(crate) async fn children(&self) -> Result<Vec<Self>, Failure> {
        let request = self.request(Method::GET, &["jobs"]);
        let request = request.query(&[("prefix", format!("{}/", self.job.id))]);
        let jobs: Vec<JobStub> = self.call("list the launches of", request).await?;
        let children = jobs.into_iter().filter(|job| job.parent_id == self.job.id);
        let api_of = |child: JobStub| {
            let mut api = self.clone();
            api.job.id = child.id;
            api
        };
        Ok(children.map(api_of).collect())
    }

    pub(crate) async fn plan(&self, job: &Json) -> Result<JobPlan, Failure> {
        let request = self.request(Method::POST, &["job", &self.job.id, "plan"]);
        let body = json!({ "Job": job, "Diff": true });
        self.call("plan", request.json(&body)).await
    }

    /// Registers `job` if its modify index is still `index`, which is 0 for a job that is absent.
    pub(crate) async fn register(
        &self,
        job: &Json,
        submission: &Submission,
        index: u64,
    ) -> Result<Registered, Failure> {
        // Nomad drops a source that is too large, and files that of version 0 in its place.
        let submission = Some(json!(submission)).filter(|it| it.to_string().len() <= SOURCE_BYTES);
        let submission = submission.unwrap_or_else(|| {
            json!({ "Source": "# The source of this version is too large to keep.\n", "Format": "hcl2" })
        });
        let body = json!({
            "Job": job,
            "Submission": submission,
            "EnforceIndex": true,
            "JobModifyIndex": index,
        });
        let request = self.request(Method::POST, &["jobs"]).json(&body);
        let (status, body) = self.exchange(request).await?;
        if !status.is_success() && body.contains("Enforcing job modify index") {
            return Err(self.changed_since_plan());
        }
        let reply: Registered = self.decode("register", status, &body)?;
        if index > 0 && reply.warnings.contains("job source size") {
            let message = format!(
                "Nomad dropped the source of job `{}` as too large, and may show an older one for this version",
                self.job.id
            );
            let help = "raise `job_max_source_size` on the servers";
            self.step
                .notice(Diagnostic::warning(message).with_help(help));
        }
        Ok(reply)
    }

    pub(crate) async fn promote(&self, deployment: &str) -> Result<(), Failure> {
        let request = self.request(Method::POST, &["deployment", "promote", deployment]);
        let body = json!({ "DeploymentID": deployment, "All": true });
        let _: Json = self.call("promote", request.json(&body)).await?;
        Ok(())
    }

    pub(crate) async fn stop(&self) -> Result<(), Failure> {
        let request = self.request(Method::DELETE, &["job", &self.job.id]);
        self.call("stop", request).await.map(drop::<Json>)
    }

    pub(crate) async fn purge(&self) -> Result<(), Failure> {
        let request = self.request(Method::DELETE, &["job", &self.job.id]);
        let request = request.query(&[("purge", "true")]);
        self.call("purge", request).await.map(drop::<Json>)
    }

    /// The last whole lines of a task's `stdout` or `stderr`, if they can be had.
    pub(crate) async fn log_tail(
        &self,
        allocation: &str,
        task: &str,
        stream: &str,
    ) -> Option<String> {
        let request = self
            .request(Method::GET, &["client", "fs", "logs", allocation])
            .query(&[
                ("task", task),
                ("type", stream),
                ("origin", "end"),
                ("offset", &LOG_BYTES.to_string()),
                ("plain", "true"),
            ]);
        // Logs are wanted most once the stage's time is up.
        let (status, body) = self.send(request.timeout(LOG_TIMEOUT)).await.ok()?;
        if status == StatusCode::FORBIDDEN {
            return Some("(the token lacks the read-logs capability)".to_owned());
        }
        // A cut line could hold half a secret, which masking would miss.
        let whole = match body.split_once('\n') {
            _ if body.len() < LOG_BYTES => &body,
            Some((_, rest)) => rest,
            None => "",
        };
        status.is_success().then(|| whole.to_owned())
    }

    pub(crate) fn changed_since_plan(&self) -> Failure {
        Diagnostic::error(format!(
            "job `{}` was changed after it was planned",
            self.job.id
        ))
        .with_detail(
            "Its modify index is no longer the one that the plan saw, so it was left alone.",
        )
        .with_help("run again to plan against the job as it is now")
        .into()
    }

    fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().push("v1").extend(path);
        }
        let mut request = self.client.request(method, url).timeout(REQUEST_TIMEOUT);
        request = request.query(&[("namespace", &self.job.namespace)]);
        if let Some(region) = &self.job.region {
            request = request.query(&[("region", region)]);
        }
        if let Some(token) = &self.token {
            request = request.header("X-Nomad-Token", token.clone());
        }
        if let Some((user, password)) = &self.basic_auth {
            request = request.basic_auth(user, Some(password));
        }
        request
    }

    async fn call<T: DeserializeOwned>(
        &self,
        verb: &str,
        request: RequestBuilder,
    ) -> Result<T, Failure> {
        let (status, body) = self.exchange(request).await?;
        self.decode(verb, status, &body)
    }

    /// Any request may be cut short: each write is atomic, and the next run reads what is there.
    async fn exchange(&self, request: RequestBuilder) -> Result<(StatusCode, String), Failure> {
        let answer = self.step.until_stopped(self.send(request)).await?;
        answer.map_err(|error| self.unreachable(http::describe(&error)))
    }

    async fn send(&self, request: RequestBuilder) -> reqwest::Result<(StatusCode, String)> {
        let request = request.build()?;
        if request.method() != Method::GET {
            self.step
                .log(&format!("{} {}", request.method(), request.url()));
        }
        let response = self.client.execute(request).await?;
        Ok((response.status(), response.text().await?))
    }

    fn decode<T: DeserializeOwned>(
        &self,
        verb: &str,
        status: StatusCode,
        body: &str,
    ) -> Result<T, Failure> {
        if status.is_success() {
            return serde_json::from_str(body).map_err(|error| self.not_nomad(&error));
        }
        let words = self.step.secrets().mask(body.trim());
        let words: String = words.replace('\t', "  ").chars().take(4000).collect();
        if matches!(status.as_u16(), 429 | 502..=504) || words.contains("No cluster leader") {
            return Err(self.unreachable(format!("HTTP {status}: {words}")));
        }
        let JobKey { id, namespace, .. } = &self.job;
        let address = self.address();
        let refusal = Diagnostic::error(format!("Nomad at {address} refused to {verb} job `{id}`"));
        let refusal = refusal.at(&self.span, "");
        let help = if matches!(status, StatusCode::FORBIDDEN | StatusCode::UNAUTHORIZED) {
            match self.token {
                None => "no ACL token was sent: set `token` or NOMAD_TOKEN".to_owned(),
                Some(_) => {
                    let right = match verb {
                        "read" => "the `read-job` capability",
                        "plan" => "the `plan-job` or `submit-job` capability",
                        _ => "the write policy",
                    };
                    format!(
                        "the token has expired, is unknown, or lacks {right} in namespace `{namespace}`"
                    )
                }
            }
        } else if words.contains("nonexistent namespace") {
            // An earlier stage may be about to create it, so a preview can defer.
            return Err(Failure::unreachable(refusal.with_detail(words).with_help(format!(
                "create it with `nomad namespace apply {namespace}`, or depend on the stage that does"
            ))));
        } else if words.contains("nonexistent node pool") {
            return Err(Failure::unreachable(refusal.with_detail(words).with_help(
                "create the node pool, or depend on the stage that does",
            )));
        } else if words.contains("No path to region") {
            "check `region`, the jobspec's region and NOMAD_REGION against `nomad server members`"
                .to_owned()
        } else if words.contains("cannot update") {
            "Nomad cannot change this in place: destroy the stage with `--only`, then apply"
                .to_owned()
        } else if words.contains("HTTP request to an HTTPS server") {
            "use an https:// address".to_owned()
        } else if status == StatusCode::NOT_FOUND {
            "check that the address is that of a Nomad agent".to_owned()
        } else {
            return Err(refusal.with_detail(words).into());
        };
        Err(refusal
            .with_detail(format!("HTTP {status}: {words}"))
            .with_help(help)
            .into())
    }

    fn address(&self) -> &str {
        self.url.as_str().trim_end_matches('/')
    }

    fn unreachable(&self, cause: String) -> Failure {
        let help = match self.url.scheme() {
            "https" => {
                "check `address` or NOMAD_ADDR, and NOMAD_CACERT, NOMAD_CLIENT_CERT and NOMAD_CLIENT_KEY"
            }
            _ => "check that Nomad is running, and `address` or NOMAD_ADDR",
        };
        Failure::unreachable(
            Diagnostic::error(format!("cannot reach Nomad at {}", self.address()))
                .at(&self.span, "")
                .with_detail(cause)
                .with_help(help),
        )
    }

    fn not_nomad(&self, error: &serde_json::Error) -> Failure {
        Diagnostic::error(format!(
            "the server at {} does not answer as Nomad does",
            self.address()
        ))
        .at(&self.span, "")
        .with_detail(error.to_string())
        .with_help("check that the address is that of a Nomad agent")
        .into()
    }
}
