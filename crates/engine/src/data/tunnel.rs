//! A port on this machine's loopback that leads to a pod.
//!
//! Each connection looks the pod up afresh, so the tunnel outlives a restart or a replacement.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use serde_json::Value as Json;
use sha2::{Digest, Sha256};
use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::{Setting, TunnelConfig, TunnelTarget};
use stack_hcl_parse::syntax::Diagnostic;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::Instant;

use crate::failure::Failure;
use crate::step::Step;
use crate::system::durations::duration_text;
use crate::system::json::{items, text};
use crate::system::kube::{Access, ApiError, Collection, pod};

const POLL: Duration = Duration::from_millis(250);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// How long what has arrived may take to reach the client, once the pod's side has failed.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);
/// Below the ports that Linux hands out by itself, and below Kubernetes's node ports.
const DEFAULT_PORTS: std::ops::Range<u16> = 12_000..20_000;

pub(crate) struct Tunnel {
    local: SocketAddr,
    listener: JoinHandle<()>,
}

impl Tunnel {
    /// Waits for a running pod. The arguments must be known.
    pub(crate) async fn open(step: Step, config: &TunnelConfig) -> Result<Self, Failure> {
        let cluster = config.cluster.as_ref().map(Setting::required).transpose()?;
        let route = Route {
            access: Access::new(&step, cluster, &BTreeMap::new())?,
            namespace: config.namespace.required()?.clone(),
            target: config.target.required()?.clone(),
            port: *config.remote_port.required()?,
            config: config.clone(),
            step,
        };
        let listener = listen(&route.step, config).await?;
        route.step.until_stopped(route.wait_for_pod()).await??;
        let local = listener.local_addr()?;
        Ok(Self {
            local,
            listener: tokio::spawn(serve(listener, Arc::new(route))),
        })
    }

    pub(crate) fn value(&self) -> Value {
        let entries = [
            ("host", Value::string(self.local.ip().to_string())),
            ("port", Value::int(self.local.port().into())),
            ("url", Value::string(format!("http://{}", self.local))),
        ];
        Value::object(entries.map(|(name, value)| (name.to_owned(), value)).into())
    }

    /// `host:port`
    pub(crate) fn address(&self) -> String {
        self.local.to_string()
    }
}

impl Drop for Tunnel {
    fn drop(&mut self) {
        self.listener.abort();
    }
}

async fn listen(step: &Step, config: &TunnelConfig) -> Result<TcpListener, Failure> {
    let shared = step.shared();
    let port = match &config.local_port {
        Some(setting) => *setting.required()?,
        None => default_port(&[&shared.stack_name, &shared.environment, &config.name]),
    };
    let mut bound = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    if bound.is_err() {
        // This run's last tunnel of that name may still be closing.
        step.sleep(POLL).await?;
        bound = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    }
    match (bound, &config.local_port) {
        (Ok(listener), _) => Ok(listener),
        (Err(_), None) => Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?),
        (Err(error), Some(setting)) => Err(Diagnostic::error(format!(
            "cannot listen on port {port}: {error}"
        ))
        .at(setting.span(), "")
        .with_help("stop what is using the port, or leave `local_port` out to get a free one")
        .into()),
    }
}

/// The port is the same on each run, so that a stage which stores the address sees no change.
fn default_port(names: &[&str]) -> u16 {
    let digest = Sha256::digest(names.join("\0"));
    let number = u16::from_be_bytes([digest[0], digest[1]]);
    DEFAULT_PORTS.start + number % (DEFAULT_PORTS.end - DEFAULT_PORTS.start)
}

async fn serve(listener: TcpListener, route: Arc<Route>) {
    // The set is dropped with this task, which closes the connections too.
    let mut connections = JoinSet::new();
    loop {
        let Ok((client, _)) = listener.accept().await else {
            tokio::time::sleep(POLL).await;
            continue;
        };
        while connections.try_join_next().is_some() {}
        let route = Arc::clone(&route);
        connections.spawn(async move {
            if let Err(why) = route.forward(client).await {
                route.step.log(&format!("a connection was dropped: {why}"));
            }
        });
    }
}

struct Route {
    step: Step,
    access: Access,
    namespace: String,
    target: TunnelTarget,
    port: u16,
    config: TunnelConfig,
}

/// Why there is no pod to connect to.
enum NoPod {
    /// What was seen, which may yet change.
    Waiting(String),
    Api(ApiError),
    Fatal(Failure),
}

impl From<ApiError> for NoPod {
    fn from(error: ApiError) -> Self {
        Self::Api(error)
    }
}

impl Route {
    async fn wait_for_pod(&self) -> Result<(String, u16), Failure> {
        let began = Instant::now();
        let mut last_seen: Option<String> = None;
        loop {
            let seen = match self.find_pod().await {
                Ok(found) => return Ok(found),
                Err(NoPod::Waiting(seen)) => seen,
                // A cluster that never answered is not worth the wait.
                Err(NoPod::Api(error)) if error.is_transient() && last_seen.is_some() => {
                    error.to_string()
                }
                Err(NoPod::Api(error)) => return Err(error.into()),
                Err(NoPod::Fatal(failure)) => return Err(failure),
            };
            if began.elapsed() >= self.config.timeout {
                let waited = duration_text(self.config.timeout);
                return Err(self.unreachable(&format!("found no running pod in {waited}"), &seen));
            }
            if last_seen.as_ref() != Some(&seen) {
                self.step.status(format!("waiting: {seen}"));
            }
            last_seen = Some(seen);
            self.step.sleep(POLL).await?;
        }
    }

    fn unreachable(&self, what: &str, seen: &str) -> Failure {
        Failure::unreachable(
            Diagnostic::error(format!("tunnel.{} {what}", self.config.name))
                .at(self.config.target.span(), "")
                .with_detail(format!("last seen: {seen}"))
                .with_help("check `target` and `namespace`, or raise `timeout`"),
        )
    }

    /// A pod's name, and the port on it.
    async fn find_pod(&self) -> Result<(String, u16), NoPod> {
        // A tool that was interrupted may have to connect again, to save its state.
        let api = self.access.api().await.map_err(NoPod::Fatal)?;
        let api = api.despite_interrupts();
        let (pods, namespace) = (Collection::core("pods", &self.namespace), &self.namespace);
        let (kind, name) = match &self.target {
            TunnelTarget::Pod(name) => ("pod", name),
            TunnelTarget::Service(name) => ("service", name),
        };
        let collection = Collection::core(&format!("{kind}s"), namespace);
        let Some(found) = api.get(&collection, name).await? else {
            return Err(NoPod::Waiting(
                match api.get(&Collection::namespaces(), namespace).await {
                    Ok(None) => format!("there is no namespace {namespace}"),
                    _ => format!("there is no {kind} {name} in {namespace}"),
                },
            ));
        };
        let (candidates, port) = match &self.target {
            TunnelTarget::Pod(_) => (vec![found], Json::from(self.port)),
            TunnelTarget::Service(_) => {
                let (selector, port) = self
                    .service_backend(name, &found)
                    .map_err(|why| NoPod::Fatal(why.into()))?;
                let selected = api.list(&pods, &[("labelSelector", &selector)]).await?;
                (selected, port)
            }
        };
        let name_of = |pod: &Json| text(&pod["metadata"]["name"]).to_owned();
        // The first ready one, so that successive connections reach the same pod.
        let running = candidates.iter().filter(|it| pod::is_running(it));
        let Some(chosen) =
            running.min_by_key(|candidate| (!pod::is_ready(candidate), name_of(candidate)))
        else {
            return Err(NoPod::Waiting(match candidates.first() {
                Some(first) => format!("pod {} is {}", name_of(first), pod::state(first)),
                None => format!("service {name} selects no pod"),
            }));
        };
        let number = port_number(chosen, &port);
        let lacks_port =
            || NoPod::Waiting(format!("pod {} has no port named {port}", name_of(chosen)));
        Ok((name_of(chosen), number.ok_or_else(lacks_port)?))
    }

    /// The selector of a service's pods, and the number or name of the port on them.
    fn service_backend(&self, name: &str, service: &Json) -> Result<(String, Json), Diagnostic> {
        let selector = pod::selector(&service["spec"]["selector"]).ok_or_else(|| {
            Diagnostic::error(format!("service {name} has no selector"))
                .at(self.config.target.span(), "")
                .with_help("name a pod instead")
        })?;
        let ports = || items(&service["spec"]["ports"]);
        let port = ports()
            .find(|port| port["port"] == self.port)
            .ok_or_else(|| {
                let all: Vec<_> = ports().map(|port| port["port"].to_string()).collect();
                Diagnostic::error(format!("service {name} has no port {}", self.port))
                    .at(self.config.remote_port.span(), "")
                    .with_help(format!("its ports are: {}", all.join(", ")))
            })?;
        let target = port.get("targetPort").unwrap_or(&port["port"]);
        Ok((selector, target.clone()))
    }

    async fn forward(&self, mut client: TcpStream) -> Result<(), String> {
        let reason = |failure: Failure| {
            let first = failure.diagnostics.first();
            first.map(ToString::to_string).unwrap_or_default()
        };
        let (name, port) = self.wait_for_pod().await.map_err(reason)?;
        let cluster = self.access.client().await.map_err(reason)?;
        let pods = ::kube::Api::<Pod>::namespaced(cluster, &self.namespace);
        let mut forward = tokio::time::timeout(CONNECT_TIMEOUT, pods.portforward(&name, &[port]))
            .await
            .map_err(|_| "the API server did not open the connection".to_owned())?
            .map_err(|error| error.to_string())?;
        let (mut remote, refusal) = forward
            .take_stream(port)
            .zip(forward.take_error(port))
            .ok_or("no stream")?;
        let _ = client.set_nodelay(true);
        let copying = tokio::io::copy_bidirectional(&mut client, &mut remote);

        // The pod's side can fail without closing the stream, and the client would wait for ever.
        let refused = async {
            let Some(why) = refusal.await else {
                return std::future::pending().await;
            };
            self.step.log(&format!("a connection was dropped: {why}"));
            tokio::time::sleep(DRAIN_TIMEOUT).await;
        };
        let result = tokio::select! {
            copied = copying => copied.map(drop).map_err(|error| error.to_string()),
            () = refused => Ok(()),
        };
        forward.abort();
        result
    }
}

fn port_number(pod: &Json, port: &Json) -> Option<u16> {
    let mut ports = items(&pod["spec"]["containers"]).flat_map(|it| items(&it["ports"]));
    let named = ports
        .find(|own| own["name"] == *port)
        .map(|own| &own["containerPort"]);
    named.unwrap_or(port).as_u64()?.try_into().ok()
}
