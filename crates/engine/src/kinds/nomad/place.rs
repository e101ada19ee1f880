//! Where a stage's jobs are, as the ledger writes it.

use super::api::JobKey;
use super::memo;
use crate::kinds::place::{LIST_SEPARATOR, PlaceKeys};
use crate::ledger::{Place, Record};

/// To Nomad, this region in a job means the agent's own.
pub(super) const OWN_REGION: &str = "global";

pub(super) const KEYS: PlaceKeys = PlaceKeys {
    server: &["address"],
    server_url_has_a_path: false,
    global: &[],
    region: Some("region"),
    file: None,
    lists: &["job", "namespace", "region"],
    may_delete: jobs_of_pack,
};

/// With those that an earlier run set out to purge, and may not have.
fn jobs_of_pack(record: &Record) -> Option<Place> {
    let (place, memos) = (record.place.as_ref()?, memo::of_pack_in(record)?);
    let mut jobs = jobs_in(place);
    jobs.extend(memos.into_values().filter_map(|it| it.dropped));
    Some(of(place.get("address")?, &jobs))
}

/// Nomad allows no space in a job's ID, a namespace or a region, so the lists can be read back.
pub(super) fn of(address: &str, jobs: &[JobKey]) -> Place {
    let mut jobs = Vec::from_iter(jobs);
    jobs.sort();
    let list = |part: fn(&JobKey) -> &str| {
        let mut items = Vec::from_iter(jobs.iter().map(|job| part(job)));
        if items.iter().all(|item| Some(item) == items.first()) {
            items.truncate(1);
        }
        items.join(LIST_SEPARATOR)
    };
    let mut place = Place::from([
        ("address".to_owned(), address.to_owned()),
        ("namespace".to_owned(), list(|job| &job.namespace)),
        ("job".to_owned(), list(|job| &job.id)),
    ]);
    if jobs.iter().any(|job| job.region.is_some()) {
        let regions = list(|job| job.region.as_deref().unwrap_or(OWN_REGION));
        place.insert("region".to_owned(), regions);
    }
    place
}

pub(super) fn jobs_in(place: &Place) -> Vec<JobKey> {
    let job = |mut part: Place| {
        Some(JobKey {
            id: part.remove("job")?,
            namespace: part.remove("namespace")?,
            region: part.remove("region").filter(|region| region != OWN_REGION),
        })
    };
    KEYS.parts(place).into_iter().filter_map(job).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pack_holds_a_dropped_job_until_it_is_purged() {
        let place = json!({"address": "x", "job": "a", "namespace": "n"});
        let mut record = Record {
            place: serde_json::from_value(place).unwrap(),
            ..Record::default()
        };
        assert_eq!(jobs_of_pack(&record), None);
        let memos =
            json!({"a": {}, "b": {"dropped": {"id": "b", "namespace": "n", "region": null}}});
        record.memo.insert("jobs".to_owned(), memos);
        assert_eq!(jobs_of_pack(&record).unwrap()["job"], "a, b");
    }

    #[test]
    fn the_form_in_the_ledger_is_stable() {
        let job = |id: &str, namespace: &str, region: Option<&str>| JobKey {
            id: id.into(),
            namespace: namespace.into(),
            region: region.map(Into::into),
        };
        for (jobs, stored) in [
            (
                vec![job("a", "n", None)],
                json!({"address": "x", "job": "a", "namespace": "n"}),
            ),
            (
                vec![job("a", "n", None), job("b,c", "n", Some("eu"))],
                json!({"address": "x", "job": "a, b,c", "namespace": "n", "region": "global, eu"}),
            ),
        ] {
            let stored: Place = serde_json::from_value(stored).unwrap();
            assert_eq!(of("x", &jobs), stored);
            assert_eq!(jobs_in(&stored), jobs);
        }
    }
}
