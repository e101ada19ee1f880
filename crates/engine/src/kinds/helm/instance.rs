//! One instance of a `helm` stage: its arguments, and the way to its release.

use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::{ClusterConfig, HelmConfig, Setting, StageConfig};
use stack_hcl_parse::syntax::Diagnostic;

use super::release::{
    AppliedRevision, Connection, History, MEMO, Memo, NAMESPACE, RELEASE, ownership,
};
use crate::failure::Failure;
use crate::kinds::driver::Occupant;
use crate::kinds::situation::Situation;
use crate::plan::Goal;
use crate::step::Step;
use crate::system::sync::locked;

/// Helm's own default.
const TIMEOUT: Duration = Duration::from_secs(300);

pub(crate) struct Helm {
    pub step: Step,
    pub common: StageConfig,
    pub config: HelmConfig,
    pub situation: Situation,
    /// The revision that the plan found to be as it should be.
    pub in_sync: OnceLock<AppliedRevision>,
    pub occupant: Mutex<Option<Occupant>>,
}

impl Helm {
    fn name_settings(&self) -> [(&str, &Setting<String>); 2] {
        [
            (RELEASE, &self.config.release),
            (NAMESPACE, &self.config.namespace),
        ]
    }

    /// The release and its namespace. A destroy takes them from the ledger, if that has them.
    pub(crate) fn names(&self, goal: Goal) -> [Option<&str>; 2] {
        let recorded = self.situation.recorded.as_ref();
        let recorded = recorded.filter(|_| goal == Goal::Destroy);
        self.name_settings().map(|(key, setting)| {
            recorded
                .and_then(|place| place.get(key))
                .or(setting.known())
                .map(String::as_str)
        })
    }

    /// `None` while it is unknown, and `Some(None)` if the environment chooses it.
    pub(crate) fn cluster(&self) -> Option<Option<&ClusterConfig>> {
        let cluster = self.config.cluster.as_ref();
        cluster.map_or(Some(None), |cluster| cluster.known().map(Some))
    }

    /// `None` while it is unknown where the release is.
    pub(crate) async fn connect(&self, goal: Goal) -> Result<Option<Connection>, Failure> {
        for (name, setting) in self.name_settings() {
            if setting.is_sensitive() {
                let help =
                    "it appears in commands, plans and the ledger: wrap it in nonsensitive()";
                let error = Diagnostic::error(format!("`{name}` cannot be sensitive"));
                return Err(error.at(setting.span(), "").with_help(help).into());
            }
        }
        let (Some(cluster), Some(env), [Some(release), Some(namespace)]) =
            (self.cluster(), self.common.env.known(), self.names(goal))
        else {
            return Ok(None);
        };
        let mut connection =
            Connection::connect(&self.step, cluster, env, (release, namespace)).await?;
        let arguments = &self.common.arguments;
        let host = arguments.get("cluster").and_then(|it| it.get("host"));
        connection.has_secret_address = host.is_some_and(|host| host.is_sensitive());
        Ok(Some(connection))
    }

    /// `revision` is null if there is no release, and unknown if it is about to change.
    pub(crate) fn value(&self, revision: Value) -> Value {
        let text =
            |setting: &Setting<String>| setting.known().map_or_else(Value::unknown, Value::string);
        let entry = |(key, setting): (&str, _)| (key.to_owned(), text(setting));
        let entries = self.name_settings().map(entry).into_iter();
        Value::object(entries.chain([("revision".to_owned(), revision)]).collect())
    }

    pub(crate) fn timeout(&self) -> Duration {
        self.common.timeout.unwrap_or(TIMEOUT)
    }

    pub(crate) fn memo(&self) -> Memo {
        self.step.memo(MEMO).unwrap_or_default()
    }

    /// An error that points at the stage's block.
    pub(crate) fn error(&self, message: String) -> Diagnostic {
        Diagnostic::error(message).at(&self.common.span, "")
    }

    /// Connects and reads the release's history, which is `None` if there is no release.
    pub(crate) async fn find(
        &self,
        goal: Goal,
    ) -> Result<Option<(Connection, Option<History>)>, Failure> {
        let Some(connection) = self.connect(goal).await? else {
            return Ok(None);
        };
        let history = connection.history().await?;
        self.update_occupant(&connection, history.as_ref()).await;
        Ok(Some((connection, history)))
    }

    pub(crate) async fn update_occupant(&self, connection: &Connection, history: Option<&History>) {
        let (situation, adopts) = (&self.situation, self.config.take_ownership);
        let found = match history {
            Some(it) => Some(ownership::occupant(connection, &it.latest, situation, adopts).await),
            None => None,
        };
        *locked(&self.occupant) = found;
    }
}
