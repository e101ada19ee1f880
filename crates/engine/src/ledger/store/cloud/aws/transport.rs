//! Sends the requests of AWS's library through our client, for its certificates and proxies.

use std::time::Duration;

use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;

use crate::ledger::store::cloud::login::Cause;

pub(super) fn client(client: reqwest::Client) -> SharedHttpClient {
    http_client_fn(move |settings, _| {
        let connect = settings.connect_timeout().unwrap_or_default();
        SharedHttpConnector::new(Connector {
            client: client.clone(),
            timeout: settings.read_timeout().map(|read| connect + read),
        })
    })
}

#[derive(Clone, Debug)]
struct Connector {
    client: reqwest::Client,
    /// The library waits only briefly for an instance's metadata, as there may be no instance.
    timeout: Option<Duration>,
}

impl Connector {
    async fn send(self, request: HttpRequest) -> Result<HttpResponse, Cause> {
        let request = request.try_into_http1x()?;
        let request = request.map(|body| body.bytes().unwrap_or_default().to_vec());
        let mut request = reqwest::Request::try_from(request)?;
        *request.timeout_mut() = self.timeout;
        let answer = self.client.execute(request).await?;
        let (status, mut headers) = (answer.status(), answer.headers().clone());
        headers.remove(http::header::CONTENT_LENGTH);
        let body = without_role_user(answer.text().await?);
        let mut response = http::Response::new(SdkBody::from(body));
        (*response.status_mut(), *response.headers_mut()) = (status, headers);
        Ok(response.try_into()?)
    }
}

/// MinIO's STS leaves the user's ARN empty. The library refuses that, though only the keys matter.
fn without_role_user(mut body: String) -> String {
    const END: &str = "</AssumedRoleUser>";
    if let Some(start) = body.find("<AssumedRoleUser>")
        && let Some(end) = body.rfind(END).filter(|end| *end > start)
    {
        body.replace_range(start..end + END.len(), "");
    }
    body
}

impl HttpConnector for Connector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let sending = self.clone().send(request);
        HttpConnectorFuture::new(async { sending.await.map_err(ConnectorError::io) })
    }
}
