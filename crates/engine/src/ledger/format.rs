//! The ledger as it is stored.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};
use stack_hcl_parse::stack::StageAddress;
use stack_hcl_parse::syntax::Diagnostic;

use super::scope::LockScope;

/// A ledger that is all in one file, which every release can read.
const WHOLE: u64 = 1;
/// A ledger with open journals. A release that would overlook them must not use it.
const JOURNALED: u64 = 2;

/// What a stage owns, such as `cluster`, `namespace` and `release`. Two stages never share one,
/// and it is stored in the ledger, so it holds no secret.
pub(crate) type Place = BTreeMap<String, String>;

pub(crate) type Records = BTreeMap<StageAddress, Record>;

/// Tells a state, release or job apart from another of the same name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Identity {
    /// Ids such as a state's lineage. Two identities that share one are of the same thing.
    pub marks: Vec<String>,
    /// The server's own id, where it has one that may be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    #[serde(flatten)]
    pub later_fields: Map<String, Json>,
}

impl Identity {
    pub(crate) fn is(&self, other: &Self) -> bool {
        !self.is_on_another_server(other) && self.marks.iter().any(|it| other.marks.contains(it))
    }

    pub(crate) fn is_on_another_server(&self, other: &Self) -> bool {
        self.server.is_some() && other.server.is_some() && self.server != other.server
    }
}

/// What is known of one stage instance. It never holds a sensitive value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Record {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place: Option<Place>,
    /// The identity of what was last seen in that place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identity: Option<Identity>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<StageAddress>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub prevent_destroy: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub applied_at: Option<Timestamp>,
    /// When the newest plan that was applied to the stage was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub planned_at: Option<Timestamp>,
    /// The stack's own git commit when the stage was applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// How long the last apply took.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
    /// Set while the stage is being changed, so it is still set after a crash.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub in_flight: bool,
    /// Its last change stopped half way, or it did not become ready.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
    /// The memos of the stage's kind, by key.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub memo: BTreeMap<String, Json>,
    /// The entries of `depends_on` whose kind only a later release knows.
    #[serde(skip)]
    pub later_dependencies: Vec<Json>,
    /// The fields that only a later release knows.
    #[serde(flatten)]
    pub later_fields: Map<String, Json>,
}

impl Record {
    /// Replaces the identity. If it is of the same thing, a later release's fields are kept.
    pub(crate) fn set_identity(&mut self, mut seen: Option<Identity>) {
        if let Some((then, now)) = self.identity.take().zip(seen.as_mut())
            && then.is(now)
        {
            now.later_fields = then.later_fields;
        }
        self.identity = seen;
    }
    /// Reads a record, setting aside the dependencies that this release cannot parse.
    pub(super) fn from_stored(mut json: Json) -> serde_json::Result<Self> {
        let is_later = |name: &mut Json| StageAddress::deserialize(&*name).is_err();
        let later_dependencies = (json.get_mut("depends_on").and_then(Json::as_array_mut))
            .map(|names| names.extract_if(.., is_later).collect())
            .unwrap_or_default();
        // serde can only flatten an integer of over 64 bits if it comes from text.
        let known = Self::deserialize(&json)
            .or_else(|error| serde_json::from_str(&json.to_string()).map_err(|_| error))?;
        Ok(Self {
            later_dependencies,
            ..known
        })
    }

    pub(super) fn to_stored(&self) -> serde_json::Result<Json> {
        let mut json = serde_json::to_value(self)?;
        if !self.later_dependencies.is_empty() {
            let known = self.depends_on.iter().map(|it| it.to_string().into());
            json["depends_on"] = known.chain(self.later_dependencies.clone()).collect();
        }
        Ok(json)
    }
}

/// A journal whose entries must be replayed over the stored records.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct OpenJournal {
    /// What its run has locked.
    pub scope: LockScope,
    /// How many of its entries the records already hold.
    pub included: usize,
}

#[derive(Clone, Debug)]
pub(super) struct Document {
    /// Counts the writes. Without it, two writes could have the same bytes and so the same ETag.
    pub serial: u64,
    pub salt: String,
    pub stages: Arc<Records>,
    pub journals: BTreeMap<String, OpenJournal>,
    /// The records whose kind only a later release knows.
    later_stages: Map<String, Json>,
    later_fields: Map<String, Json>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u64,
    serial: u64,
    salt: String,
    stages: Map<String, Json>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    journals: BTreeMap<String, OpenJournal>,
    #[serde(flatten)]
    later_fields: Map<String, Json>,
}

impl Document {
    pub(super) fn empty() -> Self {
        Self {
            serial: 0,
            salt: uuid::Uuid::new_v4().simple().to_string(),
            stages: Arc::default(),
            journals: BTreeMap::new(),
            later_stages: Map::new(),
            later_fields: Map::new(),
        }
    }

    pub(super) fn parse(bytes: &[u8], location: &str) -> Result<Self, Diagnostic> {
        #[derive(Deserialize)]
        struct Header {
            version: u64,
            journals: Option<serde::de::IgnoredAny>,
        }
        let damaged = |error| damaged(location, &error);
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let Header { version, journals } = serde_json::from_slice(bytes).map_err(damaged)?;
        if version > journals.map_or(WHOLE, |_| JOURNALED) {
            return Err(Diagnostic::error(format!(
                "the ledger {location} has format {version}, in a form that this release of `stack` cannot read"
            ))
            .with_help("a newer release wrote it: upgrade `stack`"));
        }
        let stored: Stored = serde_json::from_slice(bytes).map_err(damaged)?;
        let mut document = Self {
            serial: stored.serial,
            salt: stored.salt,
            journals: stored.journals,
            stages: Arc::default(),
            later_stages: Map::new(),
            later_fields: stored.later_fields,
        };
        for (name, record) in stored.stages {
            document.set_stored(name, record).map_err(damaged)?;
        }
        Ok(document)
    }

    /// Sets a record, or with `None` drops it.
    pub(super) fn set(&mut self, stage: &StageAddress, record: Option<Record>) {
        let stages = Arc::make_mut(&mut self.stages);
        match record {
            Some(record) => stages.insert(stage.clone(), record),
            None => stages.remove(stage),
        };
    }

    /// As [`set`](Self::set), where null drops the record.
    pub(super) fn set_stored(&mut self, name: String, record: Json) -> serde_json::Result<()> {
        match (name.parse(), record) {
            (Ok(stage), Json::Null) => self.set(&stage, None),
            (Ok(stage), record) => self.set(&stage, Some(Record::from_stored(record)?)),
            (Err(_), Json::Null) => drop(self.later_stages.shift_remove(&name)),
            (Err(_), record) => drop(self.later_stages.insert(name, record)),
        }
        Ok(())
    }

    pub(super) fn to_bytes(&self) -> std::io::Result<Vec<u8>> {
        let mut stages = Map::new();
        for (stage, record) in self.stages.iter() {
            stages.insert(stage.to_string(), record.to_stored()?);
        }
        stages.extend(self.later_stages.clone());
        let mut bytes = serde_json::to_vec_pretty(&Stored {
            version: if self.journals.is_empty() {
                WHOLE
            } else {
                JOURNALED
            },
            serial: self.serial,
            salt: self.salt.clone(),
            stages,
            journals: self.journals.clone(),
            later_fields: self.later_fields.clone(),
        })?;
        bytes.push(b'\n');
        Ok(bytes)
    }
}

pub(super) fn damaged(location: &str, error: &serde_json::Error) -> Diagnostic {
    Diagnostic::error(format!("the ledger {location} is damaged: {error}")).with_help(
        "restore an earlier copy, or move it away: states, releases and jobs are then found again, \
         but removed stages are forgotten and tasks without `unless` run again",
    )
}
