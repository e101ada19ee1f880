//! What other stages read of a job: its ID, its namespace, and where its services listen.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;
use stack_hcl_parse::eval::Value;

use super::api::{Allocation, Api, JobKey, JobState, Registration};
use crate::failure::Failure;
use crate::system::json::items;

pub(super) async fn of_live(api: &Api, job: &JobState) -> Result<Value, Failure> {
    Ok(object(Some(&api.job), services(api, job).await?))
}

/// For a job that does not run yet.
pub(super) fn without_services(key: Option<&JobKey>) -> Value {
    object(key, Value::unknown())
}

fn object(key: Option<&JobKey>, services: Value) -> Value {
    let known = |text: Option<&String>| text.map_or_else(Value::unknown, Value::string);
    Value::object(BTreeMap::from([
        ("id".to_owned(), known(key.map(|key| &key.id))),
        ("namespace".to_owned(), known(key.map(|key| &key.namespace))),
        ("services".to_owned(), services),
    ]))
}

/// A list of `{address, port}` for each service, sorted, so that it only changes when they do.
async fn services(api: &Api, job: &JobState) -> Result<Value, Failure> {
    let declared = job.task_groups.iter().flat_map(|group| {
        let of_tasks = group.tasks.iter().flat_map(|task| &task.services);
        let all = group.services.iter().chain(of_tasks);
        all.map(move |service| (&group.name, service))
    });
    let declared: Vec<_> = declared.collect();
    let mut found: BTreeMap<String, BTreeSet<(String, i64)>> = BTreeMap::new();
    if declared.is_empty() {
        return Ok(Value::object(BTreeMap::new()));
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

    let endpoint = |(address, port)| {
        let address = ("address".to_owned(), Value::string(address));
        Value::object([address, ("port".to_owned(), Value::int(port))].into())
    };
    let list = |(name, endpoints): (_, BTreeSet<_>)| {
        let endpoints = endpoints.into_iter().map(endpoint).collect();
        (name, Value::tuple(endpoints))
    };
    Ok(Value::object(found.into_iter().map(list).collect()))
}

fn host_port(resources: &Json, label: &str) -> Option<(String, i64)> {
    let port = items(&resources["Shared"]["Ports"]).find(|port| port["Label"] == label)?;
    Some((port["HostIP"].as_str()?.to_owned(), port["Value"].as_i64()?))
}
