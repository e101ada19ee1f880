//! Reads objects that are not the ledger's, with the same logins.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::sync::{Arc, Mutex};

use object_store::path::Path;
use object_store::{Error, ObjectStore, ObjectStoreExt};
use url::Url;

use super::cloud;
use crate::secrets::Secrets;
use crate::system::host::Host;
use crate::system::sync::locked;

/// The caller has another way to the object, so a store that is down is not waited for.
const RETRIES: usize = 1;

type Settings = (Url, BTreeMap<OsString, OsString>);

/// The buckets that a run has reached. Those with the same settings share one login.
#[derive(Default)]
pub(crate) struct Buckets {
    stores: Mutex<BTreeMap<Settings, Arc<dyn ObjectStore>>>,
    secrets: Secrets,
}

impl Buckets {
    /// `url` is written as a ledger's is, and `host` has the variables to log in with.
    pub(crate) async fn read(&self, url: &Url, key: &str, host: &Host) -> Result<Vec<u8>, String> {
        // The library would drop a slash at either end, and so read another object.
        let path = Path::parse(key).ok().filter(|path| path.as_ref() == key);
        let path = path.ok_or("its key is not a plain path")?;
        let store = self.store(url, host)?;
        match async { store.get(&path).await?.bytes().await }.await {
            Ok(bytes) => Ok(bytes.into()),
            Err(Error::NotFound { .. }) => Err("no object was found".to_owned()),
            Err(error) => Err(self.secrets.mask(&error.to_string())),
        }
    }

    fn store(&self, url: &Url, host: &Host) -> Result<Arc<dyn ObjectStore>, String> {
        let (mut stores, settings) = (locked(&self.stores), (url.clone(), host.env.clone()));
        if let Some(store) = stores.get(&settings) {
            return Ok(Arc::clone(store));
        }
        let bucket = url.host_str().unwrap_or_default();
        let store = cloud::connect(url, bucket, host, &self.secrets, RETRIES);
        // The failure speaks of the ledger.
        let store = store.map_err(|_| "its login could not be set up")?;
        Ok(Arc::clone(stores.entry(settings).or_insert(store)))
    }
}
