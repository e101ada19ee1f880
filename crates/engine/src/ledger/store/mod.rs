//! Where a ledger and its lock are kept: in a folder, or in an object store's bucket.

pub(super) mod bucket;
pub(super) mod buckets;
pub(super) mod cloud;
pub(super) mod folder;
pub(super) mod lease;
pub(super) mod retries;

use std::path::Path;
use std::sync::Arc;

use object_store::UpdateVersion as Version;
use stack_hcl_parse::syntax::{Diagnostic, Span};
use url::Url;

use self::bucket::Object;
use self::folder::Folder;
use crate::failure::Failure;
use crate::secrets::Secrets;
use crate::system::folders::file_name;
use crate::system::host::Host;
use crate::system::sync::off_thread;

/// How often a request to a bucket is tried again.
const RETRIES: usize = 12;

pub(super) enum Store {
    Folder(Folder),
    Bucket { ledger: Object, lock: Object },
}

impl Store {
    pub(super) fn open(
        url: Option<(&str, &Span)>,
        root: &Path,
        stack: &str,
        environment: &str,
        host: &Host,
    ) -> Result<Self, Failure> {
        let (stack, environment) = (file_name(stack), file_name(environment));
        let Some((url, span)) = url else {
            return Ok(Self::Folder(Folder::in_dot_stack(root, &environment)));
        };
        let invalid = |why: &str| {
            Diagnostic::error(format!("`ledger` {why}"))
                .at(span, "")
                .with_help("write s3://BUCKET/PREFIX, gs://BUCKET/PREFIX, az://CONTAINER/PREFIX or file:///FOLDER")
        };
        if let Some(path) = url.strip_prefix("file://") {
            let path = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
            if path.is_empty() {
                return Err(invalid("names no folder").into());
            }
            let dir = root.join(&*path).join(stack);
            return Ok(Self::Folder(Folder::shared(&dir, &environment)));
        }
        let url = Url::parse(url).map_err(|error| invalid(&format!("is not a URL: {error}")))?;
        let Some(allowed) = cloud::query_names(url.scheme()) else {
            return Err(invalid(&format!("cannot be kept in {}://", url.scheme())).into());
        };
        if let Some((name, _)) = url
            .query_pairs()
            .find(|(name, _)| !allowed.contains(&&**name))
        {
            return Err(invalid(&format!("has no setting `{name}`"))
                .suggest(&name, allowed)
                .into());
        }
        if !url.username().is_empty()
            || url.password().is_some()
            || url.port().is_some()
            || url.fragment().is_some()
        {
            return Err(invalid(
                "takes no credentials, port or fragment: those come from the environment variables",
            )
            .into());
        }
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        let is_name = |name: &&str| !name.is_empty() && name.chars().all(is_plain);
        let bucket = url
            .host_str()
            .filter(is_name)
            .ok_or_else(|| invalid("names no valid bucket"))?;
        let prefix = object_store::path::Path::from_url_path(url.path())
            .map_err(|error| invalid(&format!("has an invalid prefix: {error}")))?;
        let secrets = Secrets::default();
        let store = cloud::connect(&url, bucket, host, &secrets, RETRIES);
        let store = store.map_err(|failure| failure.or_at(span))?;
        let object = |extension| Object {
            store: Arc::clone(&store),
            bucket: format!("{}://{bucket}", url.scheme()),
            path: prefix
                .parts()
                .chain([
                    stack.as_str().into(),
                    format!("{environment}.{extension}").into(),
                ])
                .collect(),
            span: span.clone(),
            secrets: secrets.clone(),
        };
        Ok(Self::Bucket {
            ledger: object("json"),
            lock: object("lock"),
        })
    }

    pub(super) fn location(&self) -> String {
        match self {
            Self::Folder(folder) => folder.location(),
            Self::Bucket { ledger, .. } => ledger.location(),
        }
    }

    pub(super) async fn read(&self) -> Result<Option<(Vec<u8>, Version)>, Failure> {
        match self {
            Self::Folder(folder) => folder.read(),
            Self::Bucket { ledger, .. } => Ok(ledger
                .read()
                .await?
                .map(|stored| (stored.bytes, stored.version))),
        }
    }

    /// Replaces the content atomically. Returns `None` if it is not at the `expected` version.
    pub(super) async fn write(
        &self,
        bytes: Vec<u8>,
        expected: Option<Version>,
    ) -> Result<Option<Version>, Failure> {
        match self {
            Self::Bucket { ledger, .. } => ledger.write(bytes, expected).await,
            Self::Folder(folder) => {
                let folder = folder.clone();
                let write = off_thread(move || folder.write(&bytes, expected.as_ref()));
                write.await.map_err(std::io::Error::other)?
            }
        }
    }

    /// Adds the entry with that `number` to a journal, of which this run is the only writer.
    pub(super) async fn add_to_journal(
        &self,
        id: &str,
        number: usize,
        entry: Vec<u8>,
    ) -> Result<(), Failure> {
        match self {
            Self::Bucket { ledger, .. } => ledger.add_to_journal(id, number, entry).await,
            Self::Folder(folder) => {
                let (folder, id) = (folder.clone(), id.to_owned());
                let add = off_thread(move || folder.add_to_journal(&id, entry));
                add.await.map_err(std::io::Error::other)?
            }
        }
    }

    /// A journal's entries, from the number `first` on.
    pub(super) async fn journal_entries(
        &self,
        id: &str,
        first: usize,
    ) -> Result<Vec<Vec<u8>>, Failure> {
        match self {
            Self::Bucket { ledger, .. } => ledger.journal_entries(id, first).await,
            Self::Folder(folder) => folder.journal_entries(id, first),
        }
    }

    /// A failure is ignored: nothing reads the journal any more, and credentials may forbid deletes.
    pub(super) async fn discard_journal(&self, id: &str, entries: usize) {
        match self {
            Self::Bucket { ledger, .. } => ledger.discard_journal(id, entries).await,
            Self::Folder(folder) => folder.discard_journal(id),
        }
    }

    /// The other ledgers in this store, each as its stack (`None` for ours), its name and its store.
    pub(super) async fn neighbours(
        &self,
        denied: &mut Vec<String>,
    ) -> Result<Vec<(Option<String>, String, Self)>, Failure> {
        Ok(match self {
            Self::Folder(folder) => (folder.neighbours().into_iter())
                .map(|(stack, name, folder)| (stack, name, Self::Folder(folder)))
                .collect(),
            Self::Bucket { ledger, lock } => {
                let found = ledger.neighbours(denied).await?.into_iter();
                found
                    .map(|(stack, name, ledger)| {
                        let lock = lock.clone();
                        (stack, name, Self::Bucket { ledger, lock })
                    })
                    .collect()
            }
        })
    }
}
