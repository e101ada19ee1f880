//! Adds up what the stages that are applied first do to a release's cluster.

use std::collections::{BTreeMap, BTreeSet};

use stack_hcl_parse::stack::StageKind;

use super::footprint;
use crate::failure::Failure;
use crate::kinds::helm::release::Connection;
use crate::kinds::situation::Situation;
use crate::plan::{Definition, Footprint, ObjectId};

/// By name.
pub(crate) type Stages = BTreeSet<String>;

#[derive(Default)]
pub(crate) struct Forecast {
    /// Each object with the stage that touches it.
    pub(super) written: BTreeMap<ObjectId, String>,
    pub(super) deleted: BTreeMap<ObjectId, String>,
    /// Each new definition of a kind, with its stage.
    definitions: Vec<(Definition, String)>,
    /// The definitions that are deleted, which takes their objects along.
    emptied: Vec<(Definition, String)>,
    /// All the stages that change the cluster, or may.
    pub stages: Stages,
    /// Those that may add what no plan lists.
    pub open_ended: Stages,
    /// Those that may delete what no plan lists.
    pub may_delete: Stages,
}

impl Forecast {
    pub(crate) async fn of(
        situation: &Situation,
        connection: &Connection,
    ) -> Result<Self, Failure> {
        let mut forecast = Self::default();
        let mut removed = Vec::new();
        for stage in &situation.removed_first {
            let name = stage.address.to_string();
            match (stage.place.as_ref()).filter(|_| stage.address.kind == StageKind::Helm) {
                Some(place) => {
                    let other = connection.neighbour(place, &situation.tunnels).await?;
                    removed.extend(other.map(|it| (name, footprint::of([], &it.objects))));
                }
                None if stage.is_upstream => forecast.add_unknown(name),
                None => forecast.may_delete.extend([name]),
            }
        }
        let mut known = Vec::from_iter(removed.iter().map(|(name, it)| (name.clone(), it)));
        let mut own_id = None;
        for stage in situation.pending.iter() {
            let name = stage.address.to_string();
            let Some(footprint) = &stage.effects.footprint else {
                forecast.add_unknown(name);
                continue;
            };
            if footprint.server != connection.server() {
                if own_id.is_none() {
                    own_id = connection.cluster_id().await;
                }
                if own_id.is_none() || footprint.cluster_id.is_none() {
                    forecast.add_unknown(name);
                    continue;
                }
                if own_id != footprint.cluster_id {
                    continue;
                }
            }
            known.push((name, footprint));
        }
        known.iter().for_each(|(name, it)| forecast.add(name, it));
        Ok(forecast)
    }

    /// In any order: what one release deletes and another writes has moved, and is there.
    fn add(&mut self, stage: &str, footprint: &Footprint) {
        self.stages.insert(stage.to_owned());
        (self.open_ended).extend(footprint.is_open_ended.then(|| stage.to_owned()));
        let by_stage = |id: &ObjectId| (id.clone(), stage.to_owned());
        self.written.extend(footprint.written.iter().map(by_stage));
        self.deleted.extend(footprint.deleted.iter().map(by_stage));
        self.deleted.retain(|id, _| !self.written.contains_key(id));
        for new in &footprint.definitions {
            let entry = (new.clone(), stage.to_owned());
            if new.versions.is_empty() {
                self.emptied.push(entry.clone());
            } else {
                (self.definitions).retain(|(old, _)| !old.defines(&new.group, &new.kind));
            }
            if self.definer(&new.group, &new.kind).is_none() {
                self.definitions.push(entry);
            }
        }
    }

    fn add_unknown(&mut self, stage: String) {
        for stages in [&mut self.stages, &mut self.open_ended, &mut self.may_delete] {
            stages.insert(stage.clone());
        }
    }

    pub(crate) fn definitions(&self) -> impl Iterator<Item = &Definition> {
        self.definitions.iter().map(|(definition, _)| definition)
    }

    /// The stage that gives the kind a new definition.
    pub(crate) fn definer(&self, group: &str, kind: &str) -> Option<&String> {
        stage_of(&self.definitions, group, kind)
    }

    /// The stage after which the object is gone.
    pub(crate) fn deleter(&self, id: &ObjectId) -> Option<&String> {
        let with_its_kind = stage_of(&self.emptied, &id.group, &id.kind);
        let with_its_kind = with_its_kind.filter(|_| !self.written.contains_key(id));
        self.deleted.get(id).or(with_its_kind)
    }
}

fn stage_of<'a>(all: &'a [(Definition, String)], group: &str, kind: &str) -> Option<&'a String> {
    let found = all.iter().find(|(it, _)| it.defines(group, kind));
    found.map(|(_, stage)| stage)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kinds::helm::kubernetes::{Manifest, Object};

    fn objects(text: &str) -> Vec<Object> {
        Manifest::parse(text, "ns").objects
    }

    #[test]
    fn a_dropped_object_is_gone_unless_another_release_takes_it() {
        let account = objects("{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}");
        let mut forecast = Forecast::default();
        forecast.add("helm.one", &footprint::of([], &account));
        assert_eq!(forecast.deleter(&account[0].id()).unwrap(), "helm.one");
        forecast.add("helm.two", &footprint::of(&account, []));
        assert_eq!(forecast.deleter(&account[0].id()), None);
        assert!(forecast.open_ended.is_empty());
    }

    #[test]
    fn a_kept_object_stays() {
        let kept = objects(
            "{apiVersion: v1, kind: Secret, metadata: {name: a, annotations: {helm.sh/resource-policy: keep}}}",
        );
        assert!(footprint::of([], &kept).deleted.is_empty());
    }

    #[test]
    fn a_definition_that_moves_is_served_again_and_has_lost_its_objects() {
        let definition = objects(
            "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: ws.a.test},
              spec: {group: a.test, names: {kind: W, plural: ws}, versions: [{name: v1, served: true}, {name: v0, served: false}]}}",
        );
        let widget = objects("{apiVersion: a.test/v1, kind: W, metadata: {name: w}}");
        let mut forecast = Forecast::default();
        forecast.add("helm.one", &footprint::of([], &definition));
        forecast.add("helm.two", &footprint::of(&definition, []));
        let versions: Vec<_> = forecast.definitions().map(|it| &it.versions).collect();
        assert_eq!(versions, [&["v1"]]);
        assert_eq!(forecast.deleter(&widget[0].id()).unwrap(), "helm.one");
    }

    #[test]
    fn pods_and_custom_resources_may_bring_more() {
        for (object, is_open_ended) in [
            ("apiVersion: v1, kind: ConfigMap", false),
            (
                "apiVersion: rbac.authorization.k8s.io/v1, kind: Role",
                false,
            ),
            ("apiVersion: apps/v1, kind: Deployment", true),
            ("apiVersion: v1, kind: Pod", true),
            ("apiVersion: a.test/v1, kind: Provider", true),
        ] {
            let written = objects(&format!("{{{object}, metadata: {{name: a}}}}"));
            let footprint = footprint::of(&written, []);
            assert_eq!(footprint.is_open_ended, is_open_ended, "{object}");
        }
    }
}
