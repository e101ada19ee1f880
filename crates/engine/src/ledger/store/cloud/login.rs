//! Keeps the credentials of a login, and renews them before they expire.

use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::FutureExt;
use futures::future::BoxFuture;
use object_store::CredentialProvider;
use tokio::sync::Mutex;

use super::settings::is_plain;
use crate::secrets::Secrets;

/// Credentials are renewed this long before they expire, or at half of a shorter life.
const MARGIN: Duration = Duration::from_secs(300);
const AFTER_FAILURE: Duration = Duration::from_secs(10);
/// Long enough for a credential process that waits for a browser.
const TIMEOUT: Duration = Duration::from_secs(120);

pub(super) type Cause = Box<dyn Error + Send + Sync>;
type Request<T> = BoxFuture<'static, Result<Issued<T>, Cause>>;

pub(super) struct Issued<T> {
    pub credential: Arc<T>,
    pub expires: Option<SystemTime>,
}

pub(super) struct Login<T> {
    /// Such as ``the AWS profile `prod` ``.
    name: String,
    help: String,
    issue: Box<dyn Fn() -> Request<T> + Send + Sync>,
    /// With the time at which to renew it.
    current: Mutex<Option<(Issued<T>, Option<SystemTime>)>>,
}

impl<T> Login<T> {
    pub(super) fn new<Issuing>(
        name: impl Into<String>,
        help: impl Into<String>,
        issue: impl Fn() -> Issuing + Send + Sync + 'static,
    ) -> Arc<Self>
    where
        Issuing: Future<Output = Result<Issued<T>, Cause>> + Send + 'static,
    {
        Arc::new(Self {
            name: name.into(),
            help: help.into(),
            issue: Box::new(move || issue().boxed()),
            current: Mutex::new(None),
        })
    }

    /// By the wall clock, which goes on while a laptop sleeps.
    async fn credential_at(&self, now: SystemTime) -> Result<Arc<T>, LoginFailed> {
        let is_ahead = |time: Option<SystemTime>| time.is_none_or(|time| time > now);
        let mut current = self.current.lock().await;
        current.take_if(|(issued, _)| !is_ahead(issued.expires));
        if let Some((issued, _)) = current.as_ref().filter(|(_, renew_at)| is_ahead(*renew_at)) {
            return Ok(Arc::clone(&issued.credential));
        }
        let issued = tokio::time::timeout(TIMEOUT, (self.issue)()).await;
        let issued = issued.unwrap_or_else(|_| Err("no answer in time".into()));
        let (issued, renew_at) = match (issued, current.take()) {
            (Ok(new), _) => {
                let life = |expires: SystemTime| expires.duration_since(now).unwrap_or_default();
                let renew_at = (new.expires).map(|it| it - MARGIN.min(life(it) / 2));
                (new, renew_at)
            }
            (Err(_), Some((old, _))) => (old, Some(now + AFTER_FAILURE)),
            (Err(cause), None) => return Err(self.failed(&*cause)),
        };
        Ok(Arc::clone(&current.insert((issued, renew_at)).0.credential))
    }

    fn failed(&self, cause: &dyn Error) -> LoginFailed {
        let mut causes: Vec<String> = Vec::new();
        for cause in std::iter::successors(Some(cause), |&error| error.source()) {
            let cause = cause.to_string().trim().to_owned();
            if !causes.iter().any(|outer| outer.contains(&cause)) {
                causes.push(cause);
            }
        }
        LoginFailed {
            name: self.name.clone(),
            detail: causes.join(": "),
            help: self.help.clone(),
        }
    }
}

#[async_trait::async_trait]
impl<T: Send + Sync> CredentialProvider for Login<T> {
    type Credential = T;

    async fn get_credential(&self) -> object_store::Result<Arc<T>> {
        let credential = self.credential_at(SystemTime::now()).await;
        credential.map_err(|failed| object_store::Error::Generic {
            store: "login",
            source: Box::new(failed),
        })
    }
}

impl<T> fmt::Debug for Login<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// `token` as it can go into a header. From now on it is masked.
pub(super) fn header_token(token: &str, secrets: &Secrets) -> Result<String, Cause> {
    secrets.add(token);
    match is_plain(token) {
        true => Ok(token.to_owned()),
        false => Err("its token has a stray space or line break".into()),
    }
}

#[derive(Debug)]
pub(crate) struct LoginFailed {
    name: String,
    pub detail: String,
    pub help: String,
}

impl fmt::Display for LoginFailed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the login with {} failed", self.name)
    }
}

impl Error for LoginFailed {}

#[tokio::test]
async fn credentials_are_renewed_early_and_outlast_a_failed_renewal() {
    let at = |second: u64| SystemTime::UNIX_EPOCH + Duration::from_secs(second);
    let expiries = std::sync::Mutex::new(vec![None, None, Some(7200), Some(3600)]);
    let login = Login::new("a role", "", move || {
        let issued = expiries
            .lock()
            .unwrap()
            .pop()
            .unwrap()
            .map(|expiry| Issued {
                credential: Arc::new(expiry),
                expires: Some(at(expiry)),
            });
        std::future::ready(issued.ok_or_else(|| Cause::from("denied")))
    });
    for (now, expiry) in [
        (0, 3600),
        (3299, 3600),
        (3300, 7200),
        (7000, 7200),
        (7009, 7200),
    ] {
        assert_eq!(
            *login.credential_at(at(now)).await.unwrap(),
            expiry,
            "at {now}"
        );
    }
    assert_eq!(
        login.credential_at(at(7200)).await.unwrap_err().detail,
        "denied"
    );
}
