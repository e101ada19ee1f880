//! Which release is in a stage's place, and whose it is.

use super::connection::Connection;
use super::history::Revision;
use super::labels::{ENVIRONMENT_LABEL, STACK_LABEL};
use crate::kinds::driver::{Occupant, Owner};
use crate::kinds::situation::Situation;
use crate::ledger::Identity;
use crate::system::json::text;

/// With `adopts`, the stage takes over another stack's release, so that stack is not named.
pub(crate) async fn occupant(
    connection: &Connection,
    latest: &Revision,
    situation: &Situation,
    adopts: bool,
) -> Occupant {
    // Each Helm writes the time in its own zone.
    let installed = text(&latest.release["info"]["first_deployed"]);
    let installed = installed
        .parse::<jiff::Timestamp>()
        .map_or(installed.to_owned(), |it| it.to_string());
    let label = |name| Some(latest.label(name)?.to_owned()).filter(|it| !it.is_empty());
    let owner = label(ENVIRONMENT_LABEL).map(|environment| Owner {
        stack: label(STACK_LABEL).filter(|_| !adopts),
        environment,
        release_command: format!(
            "kubectl label {} --namespace {} --selector owner=helm,name={} {ENVIRONMENT_LABEL}-",
            connection.store().storage.resource(),
            connection.namespace,
            connection.release
        ),
    });
    let identity = Identity {
        marks: vec![installed],
        server: connection.cluster_id().await,
        ..Identity::default()
    };
    let recorded = situation.recorded.as_ref();
    let is_where_recorded =
        recorded.is_some_and(|place| connection.is_at(place, &situation.tunnels));
    Occupant {
        identity,
        owner,
        objection: None,
        is_where_recorded,
    }
}
