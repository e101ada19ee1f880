//! A ledger in an object store. Every write is conditional, so none can overwrite another.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, future, stream};
use object_store::path::Path;
use object_store::{Error, ObjectStore, ObjectStoreExt, PutMode, UpdateVersion as Version};
use stack_hcl_parse::syntax::{Diagnostic, Span};

use super::cloud::LoginFailed;
use crate::failure::Failure;
use crate::secrets::Secrets;

/// One object: the ledger, or its lock.
#[derive(Clone)]
pub(crate) struct Object {
    pub store: Arc<dyn ObjectStore>,
    /// Such as `s3://bucket`.
    pub bucket: String,
    pub path: Path,
    /// The `ledger` argument.
    pub span: Span,
    /// The store's credentials, which its errors may quote.
    pub secrets: Secrets,
}

pub(crate) struct Stored {
    pub bytes: Vec<u8>,
    pub version: Version,
    /// Since it was written, by the store's clock and ours.
    pub age_seconds: i64,
}

impl Object {
    pub(crate) fn location(&self) -> String {
        format!("{}/{}", self.bucket, self.path)
    }

    pub(crate) async fn read(&self) -> Result<Option<Stored>, Failure> {
        let found = match self.store.get(&self.path).await {
            Err(error) if is_missing_object(&error) => return Ok(None),
            found => found.map_err(|error| self.cannot("read", &error))?,
        };
        let version = Version {
            e_tag: found.meta.e_tag.clone(),
            version: found.meta.version.clone(),
        };
        let age_seconds = jiff::Timestamp::now().as_second() - found.meta.last_modified.timestamp();
        let bytes = found
            .bytes()
            .await
            .map_err(|error| self.cannot("read", &error))?;
        Ok(Some(Stored {
            bytes: bytes.into(),
            version,
            age_seconds,
        }))
    }

    /// `None` if the object is not at the `expected` version.
    pub(crate) async fn write(
        &self,
        bytes: Vec<u8>,
        expected: Option<Version>,
    ) -> Result<Option<Version>, Failure> {
        let is_update = expected.is_some();
        let mode = expected.map_or(PutMode::Create, PutMode::Update);
        let put = self.store.put_opts(&self.path, bytes.into(), mode.into());
        match put.await {
            Ok(written) => Ok(Some(written.into())),
            Err(Error::AlreadyExists { .. } | Error::Precondition { .. }) => Ok(None),
            Err(error) if is_update && is_missing_object(&error) => Ok(None),
            Err(error) => Err(self.cannot("write", &error)),
        }
    }

    pub(crate) async fn add_to_journal(
        &self,
        id: &str,
        number: usize,
        entry: Vec<u8>,
    ) -> Result<(), Failure> {
        let path = self.journal_entry(id, number).path;
        let written = self.store.put(&path, entry.into()).await;
        written.map_err(|error| self.cannot("write", &error))?;
        Ok(())
    }

    pub(crate) async fn journal_entries(
        &self,
        id: &str,
        first: usize,
    ) -> Result<Vec<Vec<u8>>, Failure> {
        const READS_AT_ONCE: usize = 16;
        let read = |number| {
            let entry = self.journal_entry(id, number);
            async move { entry.read().await }
        };
        (stream::iter(first..).map(read).buffered(READS_AT_ONCE))
            .try_take_while(|entry| future::ok(entry.is_some()))
            .try_filter_map(|entry| future::ok(entry.map(|entry| entry.bytes)))
            .try_collect()
            .await
    }

    pub(crate) async fn discard_journal(&self, id: &str, entries: usize) {
        let paths: Vec<_> = (0..entries)
            .map(|number| Ok(self.journal_entry(id, number).path))
            .collect();
        let deletes = self.store.delete_stream(stream::iter(paths).boxed());
        let _ = deletes.try_collect::<Vec<_>>().await;
    }

    fn journal_entry(&self, id: &str, number: usize) -> Self {
        let path = Path::parse(format!("{}.journal", self.path)).unwrap_or_default();
        self.at(path
            .parts()
            .chain([id.into(), number.to_string().into()])
            .collect())
    }

    /// The other `PREFIX/STACK/NAME.json`, each with its stack unless that is ours, and its name.
    pub(crate) async fn neighbours(
        &self,
        denied: &mut Vec<String>,
    ) -> Result<Vec<(Option<String>, String, Self)>, Failure> {
        let parent = |path: &Path| {
            Path::from_iter(path.parts().take(path.parts().count().saturating_sub(1)))
        };
        let own = parent(&self.path);
        let stacks = self.store.list_with_delimiter(Some(&parent(&own))).await;
        let mut folders = stacks
            .map(|found| found.common_prefixes)
            .unwrap_or_default();
        folders.retain(|folder| *folder != own);

        let mut found = Vec::new();
        for folder in folders.iter().chain([&own]) {
            let stack = folder.filename().filter(|_| *folder != own);
            let stack = stack.map(str::to_owned);
            let listed = match self.store.list_with_delimiter(Some(folder)).await {
                Ok(listed) => listed.objects,
                Err(_) => {
                    denied.extend(stack.is_none().then(|| self.at(own.clone()).location()));
                    continue;
                }
            };
            for other in listed.into_iter().map(|object| self.at(object.location)) {
                let name = (other.path.filename()).and_then(|name| name.strip_suffix(".json"));
                let Some(name) = name.filter(|_| other.path != self.path) else {
                    continue;
                };
                match self.store.head(&other.path).await {
                    Err(Error::PermissionDenied { .. }) => {
                        denied.extend(stack.is_none().then(|| other.location()))
                    }
                    _ => found.push((stack.clone(), name.to_owned(), other.clone())),
                }
            }
        }
        Ok(found)
    }

    fn at(&self, path: Path) -> Self {
        Self {
            path,
            ..self.clone()
        }
    }

    fn cannot(&self, verb: &str, error: &Error) -> Failure {
        let root_cause = std::iter::successors(Some(error as &dyn std::error::Error), |error| {
            error.source()
        })
        .last();
        let login = root_cause.and_then(|cause| cause.downcast_ref::<LoginFailed>());
        let text = login.map_or_else(|| error.to_string(), |login| login.detail.clone());
        let (cause, help) = match error {
            _ if let Some(login) = login => (login.to_string(), login.help.as_str()),
            _ if is_missing_bucket(&text) => (
                "the bucket does not exist".to_owned(),
                "create it first: the ledger is read before any stage runs",
            ),
            _ if text.contains("ExpiredToken") => {
                ("the credentials have expired".to_owned(), "log in again")
            }
            Error::PermissionDenied { .. } | Error::Unauthenticated { .. } => (
                "the credentials were refused".to_owned(),
                "they must be valid, and allow listing the bucket and reading and writing under the prefix",
            ),
            _ => (
                root_cause
                    .map(ToString::to_string)
                    .filter(|cause| cause.len() < 120)
                    .unwrap_or_else(|| "the request failed".to_owned()),
                "check the store's endpoint, region and credentials in the environment variables",
            ),
        };
        Diagnostic::error(format!("cannot {verb} {}: {cause}", self.location()))
            .at(&self.span, "")
            .with_detail(text)
            .with_help(help)
            .map_text(|text| self.secrets.mask(text))
            .into()
    }
}

fn is_missing_object(error: &Error) -> bool {
    matches!(error, Error::NotFound { .. }) && !is_missing_bucket(&error.to_string())
}

/// The stores answer 404 for this too, and it must not pass for an empty ledger.
fn is_missing_bucket(error: &str) -> bool {
    error.contains("NoSuchBucket") || error.contains("ContainerNotFound")
}
