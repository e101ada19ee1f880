//! What other stages read of a stage's jobs: their IDs, their namespace, and where their services listen.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;
use stack_hcl_parse::eval::Value;

use super::api::{Allocation, Api, JobKey, JobState, Registration};
use crate::failure::Failure;
use crate::system::json::items;

/// The address and port of each allocation of each service. They are sorted, so that they only
/// change when the allocations do.
pub(crate) type Services = BTreeMap<String, BTreeSet<(String, i64)>>;

pub(super) fn add(all: &mut Services, more: Services) {
    for (name, endpoints) in more {
        all.entry(name).or_default().extend(endpoints);
    }
}

pub(super) fn object(keys: Option<&[JobKey]>, services: Option<Services>, is_pack: bool) -> Value {
    let distinct =
        |part: fn(&JobKey) -> &String| keys.map(|keys| BTreeSet::from_iter(keys.iter().map(part)));
    let shared = |part| match distinct(part) {
        Some(all) if all.len() > 1 => Value::null(),
        all => {
            (all.and_then(|all| all.first().copied())).map_or_else(Value::unknown, Value::string)
        }
    };
    let endpoint = |(address, port)| {
        let address = ("address".to_owned(), Value::string(address));
        Value::object([address, ("port".to_owned(), Value::int(port))].into())
    };
    let list = |(name, endpoints): (_, BTreeSet<_>)| {
        let endpoints = endpoints.into_iter().map(endpoint).collect();
        (name, Value::tuple(endpoints))
    };
    let services = services.map(|all| Value::object(all.into_iter().map(list).collect()));
    let mut entries = BTreeMap::from([
        ("id".to_owned(), shared(|key| &key.id)),
        ("namespace".to_owned(), shared(|key| &key.namespace)),
        (
            "services".to_owned(),
            services.unwrap_or_else(Value::unknown),
        ),
    ]);
    if is_pack {
        let ids = distinct(|key| &key.id).map(|ids| ids.into_iter().map(Value::string).collect());
        entries.insert(
            "jobs".to_owned(),
            ids.map_or_else(Value::unknown, Value::tuple),
        );
    }
    Value::object(entries)
}

pub(super) async fn services(api: &Api, job: &JobState) -> Result<Services, Failure> {
    let declared = job.task_groups.iter().flat_map(|group| {
        let of_tasks = group.tasks.iter().flat_map(|task| &task.services);
        let all = group.services.iter().chain(of_tasks);
        all.map(move |service| (&group.name, service))
    });
    let declared: Vec<_> = declared.collect();
    let mut found = Services::new();
    if declared.is_empty() {
        return Ok(found);
    }

    // A registration outlives its allocation for a moment.
    let mut running: Vec<Allocation> = api.list("allocations").await?;
    running.retain(|allocation| allocation.is_wanted() && allocation.client_status == "running");
    for registration in api.list::<Registration>("services").await? {
        if running.iter().any(|it| it.id == registration.allocation) {
            let endpoints = found.entry(registration.service_name).or_default();
            endpoints.insert((registration.address, registration.port));
        }
    }

    // A name with `${…}` is only known to the client that runs it.
    for (group, service) in declared.iter().filter(|it| !it.1.name.contains("${")) {
        let endpoints = found.entry(service.name.clone()).or_default();
        if service.provider == "nomad" {
            continue;
        }
        // Nomad does not list what it registered in Consul, but it knows the ports.
        for allocation in running.iter().filter(|it| it.task_group == **group) {
            let allocation: Allocation = api.get(&["allocation", &allocation.id]).await?;
            let resources = allocation.allocated_resources.as_ref();
            endpoints
                .extend(resources.and_then(|resources| host_port(resources, &service.port_label)));
        }
    }
    Ok(found)
}

fn host_port(resources: &Json, label: &str) -> Option<(String, i64)> {
    let port = items(&resources["Shared"]["Ports"]).find(|port| port["Label"] == label)?;
    Some((port["HostIP"].as_str()?.to_owned(), port["Value"].as_i64()?))
}
