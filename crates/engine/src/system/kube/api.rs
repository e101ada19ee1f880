//! Requests for objects of any kind, as JSON, with errors that name the cluster and the cause.

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt;
use std::time::Duration;

use http::Method;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value as Json;
use stack_hcl_parse::syntax::Diagnostic;
use tokio::sync::Mutex;

use crate::failure::Failure;
use crate::system::host::Interrupts;
use crate::system::json::{items, text};

const ANSWER_WITHIN: Duration = Duration::from_secs(60);
const THROTTLED_RETRIES: u32 = 6;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
const JSON: &str = "application/json";

pub(crate) struct Api {
    client: ::kube::Client,
    cluster: String,
    interrupts: Interrupts,
    /// The resources of each API version that was asked about.
    served: Mutex<BTreeMap<String, Vec<Json>>>,
}

/// The objects of one kind, in one namespace unless the kind has none.
#[derive(Clone, Debug)]
pub(crate) struct Collection {
    path: String,
    pub namespaced: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Write {
    Create,
    Replace,
    /// Server-side, in the name of this manager, which takes over the fields of others.
    Apply(&'static str),
}

impl Collection {
    /// A namespaced kind of the core group, such as `pods`.
    pub(crate) fn core(plural: &str, namespace: &str) -> Self {
        Self::new("v1", plural, Some(namespace))
    }

    pub(crate) fn namespaces() -> Self {
        Self::new("v1", "namespaces", None)
    }

    /// The objects of a kind in all namespaces.
    pub(crate) fn everywhere(api_version: &str, plural: &str) -> Self {
        Self::new(api_version, plural, None)
    }

    fn new(api_version: &str, plural: &str, namespace: Option<&str>) -> Self {
        let scope = namespace
            .map(|name| format!("/namespaces/{}", escape(name)))
            .unwrap_or_default();
        let path = format!("{}{scope}/{}", version_path(api_version), escape(plural));
        Self {
            path,
            namespaced: namespace.is_some(),
        }
    }

    fn item(&self, name: &str) -> String {
        format!("{}/{}", self.path, escape(name))
    }
}

fn escape(text: &str) -> impl fmt::Display {
    utf8_percent_encode(text, ESCAPED)
}

pub(crate) fn version_path(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", escape(group), escape(version)),
        None => format!("/api/{}", escape(api_version)),
    }
}

impl Api {
    /// Makes requests go on after a signal, for a tool that needs them in order to stop cleanly.
    pub(crate) fn despite_interrupts(self) -> Self {
        Self {
            interrupts: Interrupts::default(),
            ..self
        }
    }

    pub(super) fn new(client: ::kube::Client, cluster: String, interrupts: Interrupts) -> Self {
        Self {
            client,
            cluster,
            interrupts,
            served: Mutex::default(),
        }
    }

    /// `None` if the cluster does not serve that kind.
    pub(crate) async fn collection(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &str,
    ) -> Result<Option<Collection>, ApiError> {
        let resources = self.resources(api_version).await?;
        let resource = resources.iter().find(|resource| resource["kind"] == kind);
        Ok(resource.map(|resource| {
            let namespace = (resource["namespaced"] == true).then_some(namespace);
            Collection::new(api_version, text(&resource["name"]), namespace)
        }))
    }

    pub(crate) async fn kinds(&self, api_version: &str) -> Result<Vec<String>, ApiError> {
        let resources = self.resources(api_version).await?;
        let kinds = resources.iter().filter_map(|it| it["kind"].as_str());
        Ok(kinds.map(String::from).collect())
    }

    async fn resources(&self, api_version: &str) -> Result<Vec<Json>, ApiError> {
        let mut served = self.served.lock().await;
        if let Some(resources) = served.get(api_version) {
            return Ok(resources.clone());
        }
        let list = self.read(&version_path(api_version)).await?;
        let mut resources = Vec::from_iter(items(&list.unwrap_or_default()["resources"]).cloned());
        // `pods/log` and the like repeat their parent's kind.
        resources.retain(|it| it["name"].as_str().is_some_and(|name| !name.contains('/')));
        served.insert(api_version.to_owned(), resources.clone());
        Ok(resources)
    }

    /// Such as `v1.34.3`.
    pub(crate) async fn server_version(&self) -> Result<Option<String>, ApiError> {
        let version = self.read("/version").await?.unwrap_or_default();
        Ok(version["gitVersion"].as_str().map(String::from))
    }

    pub(crate) async fn get(
        &self,
        from: &Collection,
        name: &str,
    ) -> Result<Option<Json>, ApiError> {
        self.read(&from.item(name)).await
    }

    /// `query` holds parameters such as `labelSelector`.
    pub(crate) async fn list(
        &self,
        from: &Collection,
        query: &[(&str, &str)],
    ) -> Result<Vec<Json>, ApiError> {
        self.list_as(from, query, JSON).await
    }

    /// As [`list`](Self::list), with only each object's `metadata`.
    pub(crate) async fn list_metadata(
        &self,
        from: &Collection,
        query: &[(&str, &str)],
    ) -> Result<Vec<Json>, ApiError> {
        let accept = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
        self.list_as(from, query, accept).await
    }

    async fn list_as(
        &self,
        from: &Collection,
        query: &[(&str, &str)],
        accept: &str,
    ) -> Result<Vec<Json>, ApiError> {
        let url = with_query(&from.path, query);
        let text = self
            .send(Method::GET, &url, ("accept", accept), None)
            .await?;
        match self.parse(&text)?.get_mut("items").map(Json::take) {
            Some(Json::Array(items)) => Ok(items),
            Some(Json::Null) => Ok(Vec::new()),
            _ => Err(self.error(Cause::Unreachable(
                "its answer is not a list of objects".to_owned(),
            ))),
        }
    }

    /// What the server would store after `write`. Changes nothing.
    pub(crate) async fn dry_run(
        &self,
        write: Write,
        within: &Collection,
        object: &Json,
    ) -> Result<Json, ApiError> {
        self.write(write, within, object, vec![("dryRun", "All")])
            .await
    }

    /// A server-side apply in the name of `manager`.
    pub(crate) async fn apply(
        &self,
        manager: &'static str,
        within: &Collection,
        object: &Json,
    ) -> Result<Json, ApiError> {
        self.write(Write::Apply(manager), within, object, Vec::new())
            .await
    }

    async fn write(
        &self,
        write: Write,
        within: &Collection,
        object: &Json,
        mut query: Vec<(&str, &str)>,
    ) -> Result<Json, ApiError> {
        let item = within.item(text(&object["metadata"]["name"]));
        let (method, path, content) = match write {
            Write::Create => (Method::POST, &within.path, JSON),
            Write::Replace => (Method::PUT, &item, JSON),
            Write::Apply(manager) => {
                query.extend([("force", "true"), ("fieldManager", manager)]);
                (Method::PATCH, &item, "application/apply-patch+yaml")
            }
        };
        let (url, header) = (with_query(path, &query), ("content-type", content));
        self.parse(&self.send(method, &url, header, Some(object)).await?)
    }

    /// Applies a JSON merge patch in the name of `manager`.
    pub(crate) async fn patch(
        &self,
        within: &Collection,
        name: &str,
        manager: &str,
        patch: &Json,
    ) -> Result<(), ApiError> {
        let url = with_query(&within.item(name), &[("fieldManager", manager)]);
        let header = ("content-type", "application/merge-patch+json");
        self.send(Method::PATCH, &url, header, Some(patch))
            .await
            .map(drop)
    }

    pub(crate) async fn delete(&self, from: &Collection, name: &str) -> Result<(), ApiError> {
        let url = with_query(&from.item(name), &[("propagationPolicy", "Background")]);
        match self
            .send(Method::DELETE, &url, ("accept", JSON), None)
            .await
        {
            Err(error) if error.code() != Some(404) => Err(error),
            _ => Ok(()),
        }
    }

    pub(crate) async fn pod_log(
        &self,
        namespace: &str,
        pod: &str,
        query: &[(&str, &str)],
    ) -> Result<String, ApiError> {
        let path = format!("{}/log", Collection::core("pods", namespace).item(pod));
        let url = with_query(&path, query);
        self.send(Method::GET, &url, ("accept", "*/*"), None).await
    }

    /// `None` if there is nothing at `path`.
    pub(crate) async fn read(&self, path: &str) -> Result<Option<Json>, ApiError> {
        match self.send(Method::GET, path, ("accept", JSON), None).await {
            Ok(text) => self.parse(&text).map(Some),
            Err(error) if error.code() == Some(404) => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn parse(&self, text: &str) -> Result<Json, ApiError> {
        let not_json = |_| self.error(Cause::Unreachable("its answer is not JSON".to_owned()));
        serde_json::from_str(text).map_err(not_json)
    }

    async fn send(
        &self,
        method: Method,
        url: &str,
        (header, value): (&str, &str),
        body: Option<&Json>,
    ) -> Result<String, ApiError> {
        let exchange = async {
            let mut retries = 0;
            loop {
                let request = http::Request::builder()
                    .method(&method)
                    .uri(url)
                    .header(header, value);
                let request =
                    request.body(body.map(Json::to_string).unwrap_or_default().into_bytes());
                let request = request.map_err(::kube::Error::HttpError)?;
                match self.client.request_text(request).await {
                    Err(::kube::Error::Api(status))
                        if status.code == 429 && retries < THROTTLED_RETRIES =>
                    {
                        tokio::time::sleep(Duration::from_millis(250 << retries)).await;
                        retries += 1;
                    }
                    answer => return answer,
                }
            }
        };
        let cause = tokio::select! {
            answer = tokio::time::timeout(ANSWER_WITHIN, exchange) => match answer {
                Ok(Ok(text)) => return Ok(text),
                Ok(Err(error)) => Cause::of(&error),
                Err(_) => Cause::Unreachable(format!("no answer in {} s", ANSWER_WITHIN.as_secs())),
            },
            () = self.interrupts.raised() => Cause::Interrupted,
        };
        Err(self.error(cause))
    }

    fn error(&self, cause: Cause) -> ApiError {
        ApiError {
            cluster: self.cluster.clone(),
            cause,
        }
    }
}

fn with_query(path: &str, query: &[(&str, &str)]) -> String {
    let pairs: Vec<_> = query
        .iter()
        .map(|(name, value)| format!("{name}={}", escape(value)))
        .collect();
    format!("{path}?{}", pairs.join("&"))
}

#[derive(Clone, Debug)]
pub(crate) struct ApiError {
    cluster: String,
    cause: Cause,
}

#[derive(Clone, Debug)]
enum Cause {
    Refused { code: u16, message: String },
    Unreachable(String),
    Interrupted,
}

impl Cause {
    fn of(error: &::kube::Error) -> Self {
        if let ::kube::Error::Api(status) = error {
            let message = status.message.trim().chars().take(2000).collect();
            return Self::Refused {
                code: status.code,
                message,
            };
        }
        let chain = std::iter::successors(Some(error as &dyn Error), |&error| error.source());
        Self::Unreachable(chain.last().map(ToString::to_string).unwrap_or_default())
    }
}

impl ApiError {
    /// The HTTP status, if the server answered.
    pub(crate) fn code(&self) -> Option<u16> {
        match self.cause {
            Cause::Refused { code, .. } => Some(code),
            _ => None,
        }
    }

    /// Whether asking again, with the same credentials, could go differently.
    pub(crate) fn is_transient(&self) -> bool {
        matches!(
            self.cause,
            Cause::Unreachable(_)
                | Cause::Refused {
                    code: 429 | 500..,
                    ..
                }
        )
    }
}

impl fmt::Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.cause {
            Cause::Refused { message, .. } | Cause::Unreachable(message) => f.write_str(message),
            Cause::Interrupted => f.write_str("interrupted"),
        }
    }
}

impl From<ApiError> for Failure {
    fn from(error: ApiError) -> Self {
        let cluster = &error.cluster;
        let problem = |message: String| Diagnostic::error(message).with_detail(error.to_string());
        match &error.cause {
            Cause::Interrupted => Self::interrupted(),
            Cause::Unreachable(cause) if cause.contains("certificate") => Self::unreachable(
                problem(format!(
                    "cannot reach {cluster}: its certificate is not trusted"
                ))
                .with_help("check the CA certificate and the server's name"),
            ),
            Cause::Unreachable(_)
            | Cause::Refused {
                code: 502..=504, ..
            } => Self::unreachable(
                problem(format!("cannot reach {cluster}"))
                    .with_help("check that the cluster is running and that this is its address"),
            ),
            Cause::Refused { code: 401, .. } => {
                problem(format!("{cluster} rejected the credentials"))
                    .with_help(
                        "they are missing, wrong or expired: log in again, or renew the token",
                    )
                    .into()
            }
            Cause::Refused { code: 403, .. } => problem(format!("{cluster} denied access"))
                .with_help("use credentials that are allowed to do this")
                .into(),
            Cause::Refused { code, .. } => {
                problem(format!("{cluster} answered with status {code}")).into()
            }
        }
    }
}
