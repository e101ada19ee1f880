//! One instance of a `nomad` stage: its arguments, and the way to its jobs.

use std::collections::BTreeMap;
use std::sync::Mutex;

use sha2::{Digest, Sha256};
use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::{NomadConfig, StageConfig};

use super::api::{Api, Connection, JobKey, LiveJob, Versions};
use super::jobspec::{Rendered, Rendering, masking, of_pack, render};
use super::memo::{self, JobMemo};
use super::place::{self, OWN_REGION};
use super::value::{self, Services};
use crate::failure::Failure;
use crate::kinds::driver::{Memos, Observed, Occupant};
use crate::kinds::place::A_TUNNEL;
use crate::kinds::situation::Situation;
use crate::ledger::{Identity, Place};
use crate::step::Step;
use crate::system::sync::locked;

pub(crate) struct Nomad {
    pub step: Step,
    pub common: StageConfig,
    pub config: NomadConfig,
    pub situation: Situation,
    pub seen: Mutex<Seen>,
}

/// What the latest plan and the reads since have found.
#[derive(Default)]
pub(crate) struct Seen {
    /// The marks of the identity of each job that is there, by its ID.
    pub marks: BTreeMap<String, Vec<String>>,
    /// `None` while it is unknown which jobs the stage has.
    pub jobs: Option<BTreeMap<String, Standing>>,
    /// The stage is where the ledger says, but has gained or lost jobs.
    pub has_other_jobs: bool,
}

#[derive(Clone)]
pub(crate) enum Standing {
    /// The job is as it should be, at this modify index.
    InSync {
        index: u64,
        completed: Option<String>,
    },
    Dropped(JobKey),
    /// Its memo stays as it is, or as the apply leaves it.
    Other,
}

impl Nomad {
    pub(crate) fn connection(&self) -> Result<Option<Connection>, Failure> {
        Connection::resolve(&self.step, &self.common, &self.config)
    }

    pub(crate) async fn render(&self) -> Result<Rendering, Failure> {
        let (step, common, config) = (&self.step, &self.common, &self.config);
        let rendering = match &config.pack {
            Some(pack) => of_pack::render(step, common, config, pack).await?,
            None => {
                let job = render::render(step, common, config).await?;
                Rendering {
                    is_whole: job.is_some(),
                    jobs: Vec::from_iter(job),
                    ..Rendering::default()
                }
            }
        };
        for Rendered { job, sensitive, .. } in &rendering.jobs {
            for secret in masking::derived_secrets(job, sensitive) {
                step.secrets().add(secret);
            }
        }
        Ok(rendering)
    }

    /// Whether the stage has a pack, or had one when it was last applied.
    pub(crate) fn may_drop_jobs(&self) -> bool {
        self.config.pack.is_some() || memo::of_pack(&self.step).is_some()
    }

    pub(crate) fn recorded_jobs(&self) -> Vec<JobKey> {
        (self.situation.recorded.iter().flat_map(place::jobs_in)).collect()
    }

    /// The jobs that an earlier run set out to purge, and may not have.
    pub(crate) fn leftover_jobs(&self) -> Vec<JobKey> {
        let memos = memo::of_pack(&self.step).unwrap_or_default();
        memos.into_values().filter_map(|it| it.dropped).collect()
    }

    /// The jobs that this stage has, without rendering if the ledger knows.
    pub(crate) async fn find_jobs(
        &self,
        connection: &Connection,
    ) -> Result<Option<Vec<JobKey>>, Failure> {
        let recorded = self.recorded_jobs();
        if !recorded.is_empty() {
            return Ok(Some(recorded));
        }
        Ok(keys_of(connection, &self.render().await?))
    }

    /// `None` while it is unknown where the jobs are.
    pub(crate) async fn locate(&self) -> Result<Option<(Connection, Vec<JobKey>)>, Failure> {
        let Some(connection) = self.connection()? else {
            return Ok(None);
        };
        let keys = self.find_jobs(&connection).await?;
        Ok(keys.map(|keys| (connection, keys)))
    }

    pub(crate) fn place(&self, connection: &Connection, keys: &[JobKey]) -> Place {
        match connection.is_one_of(&self.situation.tunnels) {
            true => place::of(A_TUNNEL, keys),
            false => place::of(connection.address(), keys),
        }
    }

    pub(crate) fn is_at_recorded_address(&self, connection: &Connection) -> bool {
        let (now, then) = (
            self.place(connection, &[]),
            self.situation.recorded.as_ref(),
        );
        then.is_some_and(|then| then.get("address") == now.get("address"))
    }

    pub(crate) fn memo(&self, id: &str) -> JobMemo {
        let recorded = self.recorded_jobs();
        match memo::of_pack(&self.step) {
            Some(mut jobs) => jobs.remove(id).unwrap_or_default(),
            None if self.config.pack.is_none() || recorded.iter().any(|job| job.id == id) => {
                memo::of_jobspec(&self.step)
            }
            None => JobMemo::default(),
        }
    }

    /// The digest of a job that has completed on this server, and that is to run only once.
    pub(crate) fn has_run_as(&self, connection: &Connection, id: &str) -> Option<String> {
        let counts = self.config.run_once && self.is_at_recorded_address(connection);
        self.memo(id).completed.filter(|_| counts)
    }

    pub(crate) fn memos(&self) -> Memos {
        let Some(jobs) = locked(&self.seen).jobs.clone() else {
            return Memos::new();
        };
        let is_pack = self.config.pack.is_some() || jobs.len() > 1;
        let memos = jobs.into_iter().map(|(id, standing)| {
            let mut memo = self.memo(&id);
            memo.dropped = None;
            match standing {
                Standing::InSync { index, completed } => {
                    (memo.applied_indices, memo.completed) = (vec![index], completed);
                }
                Standing::Dropped(key) => memo.dropped = Some(key),
                Standing::Other => {}
            }
            (id, memo)
        });
        memo::entries(&memos.collect(), is_pack)
    }

    pub(crate) fn occupant(&self) -> Option<Occupant> {
        let seen = locked(&self.seen);
        (seen.has_other_jobs || !seen.marks.is_empty()).then(|| Occupant {
            identity: Identity {
                marks: seen.marks.values().flatten().cloned().collect(),
                ..Identity::default()
            },
            is_where_recorded: seen.has_other_jobs,
            ..Occupant::default()
        })
    }

    /// Reads the job, and keeps its identity. Nomad has no id for a job or a cluster, but no two
    /// jobs were submitted in the same nanosecond.
    pub(crate) async fn read(&self, api: &Api) -> Result<Option<LiveJob>, Failure> {
        let Some(live) = api.read().await? else {
            locked(&self.seen).marks.remove(&api.job.id);
            return Ok(None);
        };
        let Versions { versions } = api.get(&["job", &api.job.id, "versions"]).await?;
        let mut marks = Vec::from_iter(versions.iter().map(|it| it.submit_time.to_string()));
        // Nomad keeps only the last few versions, so the index at which it was created counts too.
        let server = self
            .connection()?
            .filter(|it| !it.is_one_of(&self.situation.tunnels));
        let created = server.map(|it| format!("{} {}", it.address(), live.state.create_index));
        let digest = |text| hex::encode(Sha256::digest(text).split_at(8).0);
        marks.extend(created.map(digest));
        locked(&self.seen).marks.insert(api.job.id.clone(), marks);
        Ok(Some(live))
    }

    /// It is absent if a job is missing that an apply would bring back.
    pub(crate) async fn observe_jobs(
        &self,
        connection: &Connection,
        keys: &[JobKey],
    ) -> Result<Observed, Failure> {
        let (mut services, mut missing) = (Services::new(), 0);
        for key in keys {
            let api = Api::new(&self.step, connection, key.clone())?;
            match self.read(&api).await? {
                Some(live) => value::add(&mut services, value::services(&api, &live.state).await?),
                None => missing += usize::from(self.has_run_as(connection, &key.id).is_none()),
            }
        }
        let value = self.value(Some(keys), (missing < keys.len()).then_some(services));
        Ok(match missing {
            0 => Observed::Present(value),
            _ => Observed::Absent(value),
        })
    }

    /// What other stages read. Either argument may be unknown.
    pub(crate) fn value(&self, keys: Option<&[JobKey]>, services: Option<Services>) -> Value {
        value::object(keys, services, self.config.pack.is_some())
    }
}

/// `None` if the part of the jobspec that says which job it is, is unknown.
pub(crate) fn key_of(connection: &Connection, rendered: &Rendered) -> Option<JobKey> {
    let namespace = connection.namespace.pick(rendered.text("Namespace")?);
    let region = connection.region.pick(rendered.text("Region")?);
    Some(JobKey {
        id: rendered.text("ID")??.to_owned(),
        namespace: namespace.unwrap_or_else(|| "default".to_owned()),
        region: region.filter(|region| region != OWN_REGION),
    })
}

pub(crate) fn keys_of(connection: &Connection, rendering: &Rendering) -> Option<Vec<JobKey>> {
    let keys = rendering.jobs.iter().map(|job| key_of(connection, job));
    keys.collect::<Option<_>>().filter(|_| rendering.is_whole)
}
