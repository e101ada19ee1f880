//! The HTTP client for a cluster, with the certificates and the proxies that Helm accepts.

use std::error::Error;
use std::path::Path;
use std::time::Duration;

use ::kube::client::{Body, ConfigExt as _};
use ::kube::config::{AuthInfo, Cluster};
use ::kube::{Client, Config};
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use http::header::AUTHORIZATION;
use http::{HeaderValue, Request, Uri};
use hyper_rustls::{
    FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder, MaybeHttpsStream,
};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::ClientConfig;
use stack_hcl_parse::syntax::SourceFile;
use tokio::net::TcpStream;
use tower::Service as _;
use url::Url;

use crate::secrets::Secrets;
use crate::system::context::ToolContext;
use crate::system::host::Host;
use crate::system::http::tls::{self, Tls};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// The `user`'s login command must have been run.
pub(super) fn client(
    tools: &ToolContext,
    cluster: &Cluster,
    mut user: AuthInfo,
    proxy: Option<Url>,
) -> Result<Client, Box<dyn Error>> {
    let tls = tls_config(tools.host(), cluster, &user)?;
    let dialer = Dialer::new(proxy, tls.clone());
    let mut https = HttpsConnectorBuilder::new()
        .with_tls_config(tls)
        .https_or_http();
    if let Some(name) = cluster.tls_server_name.clone() {
        https = https.with_server_name_resolver(FixedServerNameResolver::new(name.try_into()?));
    }
    let dial = tower::service_fn(move |server| dialer.clone().dial(server));
    let http = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
        .build(https.enable_http1().wrap_connector(dial));

    // The file is read for each request, as a pod's token is replaced while it runs.
    let (token_file, secrets) = (user.token_file.take(), tools.secrets().clone());
    if let Some(file) = token_file.as_deref().filter(|_| user.token.is_none()) {
        bearer(file, &secrets)?;
    }
    let with_token = move |mut request: Request<Body>| {
        if let Some(Ok(token)) = token_file.as_deref().map(|file| bearer(file, &secrets)) {
            request.headers_mut().insert(AUTHORIZATION, token);
        }
        request
    };
    let mut config = Config::new(cluster.server.as_deref().unwrap_or_default().parse()?);
    config.auth_info = user;
    let service = tower::ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_request(with_token)
        .map_err(tower::BoxError::from)
        .service(http);
    Ok(Client::new(service, config.default_namespace))
}

fn bearer(file: &str, secrets: &Secrets) -> Result<HeaderValue, String> {
    let source = SourceFile::read(Path::new(file), format!("the token file {file}"));
    let source = source.map_err(|problem| problem.message().to_owned())?;
    let token = source.text().trim();
    secrets.add(token);
    let mut header = (HeaderValue::try_from(format!("Bearer {token}")).ok())
        .filter(|_| !token.is_empty())
        .ok_or_else(|| format!("the token file {file} must hold one line, with the token"))?;
    header.set_sensitive(true);
    Ok(header)
}

fn tls_config(host: &Host, cluster: &Cluster, user: &AuthInfo) -> Result<ClientConfig, String> {
    // Serialising is the crate's way to read the key without another dependency.
    let fields = serde_json::json!({ "cluster": cluster, "user": user });
    let pem = |of: &str, name: &str| {
        let field = |name: &str| fields[of][name].as_str().filter(|text| !text.is_empty());
        let Some(data) = field(&format!("{name}-data")) else {
            return field(name)
                .map(|path| tls::read(Path::new(path)))
                .transpose();
        };
        match BASE64_STANDARD.decode(data.split_whitespace().collect::<String>()) {
            Ok(bytes) => Ok(Some(String::from_utf8_lossy(&bytes).into_owned())),
            Err(_) => Err(format!("`{name}-data` is not in base64")),
        }
    };
    let insecure = cluster.insecure_skip_tls_verify == Some(true);
    let tls = Tls {
        ca_text: pem("cluster", "certificate-authority")?.filter(|_| !insecure),
        insecure,
        ..Tls::default()
    };
    tls.config_with_login(
        host,
        pem("user", "client-certificate")?,
        pem("user", "client-key")?,
    )
}

type Stream = MaybeHttpsStream<TokioIo<TcpStream>>;

/// Opens the connection to the server, over which TLS then runs.
#[derive(Clone)]
struct Dialer {
    proxy: Option<Url>,
    tcp: HttpConnector,
    /// For a proxy that itself speaks TLS.
    tls: ClientConfig,
}

impl Dialer {
    fn new(proxy: Option<Url>, tls: ClientConfig) -> Self {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        Self { proxy, tcp, tls }
    }

    async fn dial(mut self, server: Uri) -> Result<Stream, String> {
        let Some(proxy) = self.proxy.take() else {
            let stream = self.tcp.call(server).await;
            return stream.map(Stream::from).map_err(|error| root_cause(&error));
        };
        let (scheme, host) = (proxy.scheme(), proxy.host_str().unwrap_or_default());
        let port = proxy.port_or_known_default().unwrap_or(1080);
        let address = format!("{scheme}://{host}:{port}");
        let failed = |cause: String| format!("through the proxy {host}:{port}: {cause}");
        let address = Uri::try_from(address).map_err(|error| failed(error.to_string()))?;
        let decoded = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy();
        let user = decoded(proxy.username()).into_owned();
        let password = decoded(proxy.password().unwrap_or_default()).into_owned();
        if scheme == "socks5h" {
            let mut socks = SocksV5::new(address, self.tcp);
            if !user.is_empty() {
                socks = socks.with_auth(user, password);
            }
            let stream = socks.call(server).await;
            return stream
                .map(Stream::from)
                .map_err(|error| failed(root_cause(&error)));
        }
        let mut tunnel = Tunnel::new(address, HttpsConnector::from((self.tcp, self.tls)));
        let login = format!(
            "Basic {}",
            BASE64_STANDARD.encode(format!("{user}:{password}"))
        );
        if let Some(login) = HeaderValue::try_from(login)
            .ok()
            .filter(|_| !user.is_empty())
        {
            tunnel = tunnel.with_auth(login);
        }
        let stream = tunnel.call(server).await;
        stream.map_err(|error| failed(root_cause(&error)))
    }
}

fn root_cause(error: &dyn Error) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.last().map(ToString::to_string).unwrap_or_default()
}
