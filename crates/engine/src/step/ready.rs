//! Waits until a stage's `ready` probes pass.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use stack_hcl_parse::stack::{Probe, Ready, Setting};
use stack_hcl_parse::syntax::Diagnostic;
use url::Url;

use super::Step;
use crate::event::Activity;
use crate::failure::{Failure, FailureKind};
use crate::system::durations::duration_text;
use crate::system::http;
use crate::system::process::Command;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// A connection to a server that is starting may hang where a new one would work.
const NETWORK_ATTEMPT: Duration = Duration::from_secs(15);
const BODY_READ: usize = 64 << 10;
const BODY_SHOWN: usize = 400;

/// Waits for each probe in turn. `env` is added to a command's environment.
pub(crate) async fn wait(
    step: &Step,
    probes: &[Ready],
    env: &BTreeMap<String, String>,
) -> Result<(), Failure> {
    for ready in probes {
        let check = Check::new(step, ready, env)?;
        let subject = step.secrets().mask(&check.subject());
        step.status(format!("waiting for {subject}"));
        let _timed = step.stopwatch(Activity::Wait);
        let limited = step.with_deadline(Some(ready.timeout));
        let mut last_seen = None;
        let Err(mut failure) = poll(&limited, &check, &mut last_seen).await else {
            continue;
        };
        if failure.kind != FailureKind::Interrupted {
            if limited.is_overdue() {
                let (name, timeout) = (step.name(), duration_text(ready.timeout));
                let problem = match step.is_overdue() {
                    true => step.timed_out(),
                    false => Diagnostic::error(format!("{name} was not ready after {timeout}")),
                };
                let last_seen = last_seen.unwrap_or_else(|| "no answer yet".to_owned());
                let detail = format!("last seen from {subject}: {last_seen}");
                failure.diagnostics = problem.with_detail(detail).into();
            }
            failure = failure.map(|problem| problem.at(&ready.span, ""));
            failure.log = step.log_path();
        }
        return Err(failure);
    }
    Ok(())
}

async fn poll(
    step: &Step,
    check: &Check<'_>,
    last_seen: &mut Option<String>,
) -> Result<(), Failure> {
    let mut pause = FIRST_PAUSE;
    loop {
        let Readiness::NotReady(seen) = check.attempt(step).await? else {
            return Ok(());
        };
        let seen = step.secrets().mask(&seen);
        if last_seen.as_ref() != Some(&seen) {
            step.log(&format!("not ready: {seen}"));
            *last_seen = Some(seen);
        }
        step.sleep(pause).await?;
        pause = (pause * 3 / 2).min(LONGEST_PAUSE);
    }
}

enum Readiness {
    Ready,
    NotReady(String),
}

enum Check<'a> {
    Http {
        client: reqwest::Client,
        url: Url,
        status: &'a [u16],
    },
    Tcp(&'a str),
    Command {
        list: &'a [String],
        dir: &'a Path,
        env: &'a BTreeMap<String, String>,
    },
}

impl<'a> Check<'a> {
    fn new(
        step: &Step,
        ready: &'a Ready,
        env: &'a BTreeMap<String, String>,
    ) -> Result<Self, Failure> {
        Ok(match &ready.probe {
            Probe::Http {
                url: setting,
                status,
            } => {
                let url = http::parse_url(known(setting)?).ok_or_else(|| {
                    Diagnostic::error("`http` must be a URL that starts with http:// or https://")
                        .at(setting.span(), "")
                })?;
                let authority = ready.ca_certificate.as_ref().map(known).transpose()?;
                let tls = http::Tls {
                    ca_text: authority.cloned(),
                    ..Default::default()
                };
                let mut builder = http::builder(step.host(), &tls)
                    .map_err(|failure| failure.or_at(&ready.span))?
                    .timeout(NETWORK_ATTEMPT);
                if status.iter().any(|code| (300..400).contains(code)) {
                    builder = builder.redirect(reqwest::redirect::Policy::none());
                }
                // A new connection may reach a new server behind the same address.
                Self::Http {
                    client: http::build(builder.pool_max_idle_per_host(0))?,
                    url,
                    status,
                }
            }
            Probe::Tcp(setting) => {
                let address = known(setting)?;
                let is_valid = |(host, port): (&str, &str)| {
                    !host.is_empty() && !host.contains('/') && port.parse::<u16>().is_ok()
                };
                if !address.rsplit_once(':').is_some_and(is_valid) {
                    return Err(Diagnostic::error("`tcp` must be HOST:PORT")
                        .at(setting.span(), "")
                        .into());
                }
                Self::Tcp(address)
            }
            Probe::Command { command, dir } => Self::Command {
                list: known(command)?,
                dir,
                env,
            },
        })
    }

    fn subject(&self) -> String {
        match self {
            // Parsing may have re-encoded a secret in the query, where masking would miss it.
            Self::Http { url, .. } => {
                format!("{}{}", url.origin().ascii_serialization(), url.path())
            }
            Self::Tcp(address) => (*address).to_owned(),
            Self::Command { list, .. } => format!("`{}`", list.first().map_or("", String::as_str)),
        }
    }

    async fn attempt(&self, step: &Step) -> Result<Readiness, Failure> {
        match self {
            Self::Http {
                client,
                url,
                status,
            } => step.until_stopped(get(step, client, url, status)).await,
            Self::Tcp(address) => {
                let connect =
                    tokio::time::timeout(NETWORK_ATTEMPT, tokio::net::TcpStream::connect(*address));
                Ok(match step.until_stopped(connect).await? {
                    Ok(Ok(_)) => Readiness::Ready,
                    Ok(Err(error)) => Readiness::NotReady(error.to_string()),
                    Err(_) => Readiness::NotReady("no answer in time".to_owned()),
                })
            }
            Self::Command { list, dir, env } => {
                let output = Command::from_list(step, list)
                    .dir(dir)
                    .envs(*env)
                    .read_only()
                    .run_logged()
                    .await?;
                Ok(if output.success() && !output.interrupted {
                    Readiness::Ready
                } else {
                    let seen = format!("{}\n{}", output.ending(), output.stderr);
                    Readiness::NotReady(seen.trim_end().to_owned())
                })
            }
        }
    }
}

async fn get(step: &Step, client: &reqwest::Client, url: &Url, wanted: &[u16]) -> Readiness {
    let mut response = match client.get(url.clone()).send().await {
        Ok(response) => response,
        Err(error) => return Readiness::NotReady(http::describe(&error)),
    };
    let status = response.status();
    if wanted.contains(&status.as_u16()) || (wanted.is_empty() && status.is_success()) {
        return Readiness::Ready;
    }
    let mut body = Vec::new();
    while body.len() < BODY_READ
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend(chunk);
    }
    let body = step.secrets().mask(&String::from_utf8_lossy(&body));
    let body: String = body.chars().take(BODY_SHOWN).collect();
    Readiness::NotReady(format!("HTTP {status}\n{body}").trim_end().to_owned())
}

fn known<T>(setting: &Setting<T>) -> Result<&T, Diagnostic> {
    setting.known().ok_or_else(|| {
        Diagnostic::error("this probe is still unknown when it must run").at(setting.span(), "")
    })
}
