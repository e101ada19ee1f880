//! One instance of a `nomad` stage: its arguments, and the way to its job.

use std::sync::{Mutex, OnceLock};

use sha2::{Digest, Sha256};

use stack_hcl_parse::stack::{NomadConfig, StageConfig};

use super::api::{Api, Connection, JobKey, LiveJob, Versions};
use super::jobspec::{Rendered, masking, render};
use crate::failure::Failure;
use crate::kinds::driver::Occupant;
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
    /// The modify index of the job that the plan found to be as it should be.
    pub in_sync: OnceLock<u64>,
    pub occupant: Mutex<Option<Occupant>>,
}

impl Nomad {
    pub(crate) fn connection(&self) -> Result<Option<Connection>, Failure> {
        Connection::resolve(&self.step, &self.common, &self.config)
    }

    pub(crate) async fn render(&self) -> Result<Option<Rendered>, Failure> {
        let rendered = render::render(&self.step, &self.common, &self.config).await?;
        if let Some(Rendered { job, sensitive, .. }) = &rendered {
            for secret in masking::derived_secrets(job, sensitive) {
                self.step.secrets().add(secret);
            }
        }
        Ok(rendered)
    }

    /// The job that this stage has, without rendering if the ledger knows.
    pub(crate) async fn find_job(
        &self,
        connection: &Connection,
    ) -> Result<Option<JobKey>, Failure> {
        if let Some(place) = &self.situation.recorded
            && let Some((id, namespace)) = place.get("job").zip(place.get("namespace"))
        {
            let region = place.get("region").cloned();
            return Ok(Some(JobKey {
                id: id.clone(),
                namespace: namespace.clone(),
                region,
            }));
        }
        let rendered = self.render().await?;
        Ok(rendered.and_then(|rendered| key_of(connection, &rendered)))
    }

    /// `None` while it is unknown where the job is.
    pub(crate) async fn api(&self) -> Result<Option<Api>, Failure> {
        let Some(connection) = self.connection()? else {
            return Ok(None);
        };
        let key = self.find_job(&connection).await?;
        key.map(|key| Api::new(&self.step, &connection, key))
            .transpose()
    }

    pub(crate) fn place(&self, connection: &Connection, key: &JobKey) -> Place {
        let is_tunnel = connection.is_one_of(&self.situation.tunnels);
        let address = if is_tunnel {
            A_TUNNEL
        } else {
            connection.address()
        };
        let mut place = Place::from([
            ("address".to_owned(), address.to_owned()),
            ("namespace".to_owned(), key.namespace.clone()),
            ("job".to_owned(), key.id.clone()),
        ]);
        place.extend(key.region.clone().map(|it| ("region".to_owned(), it)));
        place
    }

    /// Reads the job, and keeps its identity. Nomad has no id for a job or a cluster, but no two
    /// jobs were submitted in the same nanosecond.
    pub(crate) async fn read(&self, api: &Api) -> Result<Option<LiveJob>, Failure> {
        let live = api.read().await?;
        let mut identity = Identity::default();
        if let Some(live) = &live {
            let Versions { versions } = api.get(&["job", &api.job.id, "versions"]).await?;
            let times = versions.iter().map(|it| it.submit_time.to_string());
            identity.marks.extend(times);
            // Nomad keeps only the last few versions, so the index at which it was created counts too.
            let server = self
                .connection()?
                .filter(|it| !it.is_one_of(&self.situation.tunnels));
            let created = server.map(|it| format!("{} {}", it.address(), live.state.create_index));
            let digest = |text| hex::encode(Sha256::digest(text).split_at(8).0);
            identity.marks.extend(created.map(digest));
        }
        *locked(&self.occupant) = live.as_ref().map(|_| Occupant {
            identity,
            ..Occupant::default()
        });
        Ok(live)
    }
}

/// `None` if the part of the jobspec that says which job it is, is unknown.
pub(crate) fn key_of(connection: &Connection, rendered: &Rendered) -> Option<JobKey> {
    let namespace = connection.namespace.pick(rendered.text("Namespace")?);
    let region = connection.region.pick(rendered.text("Region")?);
    Some(JobKey {
        id: rendered.text("ID")??.to_owned(),
        namespace: namespace.unwrap_or_else(|| "default".to_owned()),
        // To Nomad, `global` in a job means the agent's own region.
        region: region.filter(|region| region != "global"),
    })
}
