//! Defers what an earlier stage may change in a way that its plan does not tell.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::randomness;
use crate::failure::{Failure, FailureKind};
use crate::kinds::helm::forecast::{FutureCluster, Stages, footprint};
use crate::kinds::helm::kubernetes::{Manifest, Object, abridged};
use crate::kinds::helm::render::{NOT_OURS, Renderer, Rendering};
use crate::plan::{Deferred, Definition, StageAction, StagePlan};

/// What Helm says of a mistake that no cluster could mend.
const MISTAKES: [&str; 2] = ["parse error", "meet the specifications of the schema"];

pub(super) struct Doubts<'a> {
    pub renderer: &'a Renderer<'a>,
    pub cluster: &'a FutureCluster<'a>,
}

impl Doubts<'_> {
    /// Defers the release if an earlier stage may mend what its rendering failed on.
    pub(super) async fn excuse(
        &self,
        failure: Failure,
        plan: &mut StagePlan,
    ) -> Result<(), Failure> {
        let (forecast, said) = (self.cluster.forecast, failure.text());
        if failure.kind != FailureKind::Error || MISTAKES.iter().any(|it| said.contains(it)) {
            return Err(failure);
        }
        let lookups = self.cluster.take_lookups();
        let mut stages = Stages::new();
        if said.contains(NOT_OURS) {
            stages.clone_from(&forecast.may_delete);
        } else if self.renderer.mentions("lookup") {
            stages = self.cluster.unsettling(&lookups, &BTreeSet::new());
        }
        let lacks_an_api = said.contains("error calling lookup")
            || (!said.contains(NOT_OURS)
                && self.tests_for_apis()
                && (self.computes_a_name() || self.render_with_named_apis().await?.is_some()));
        stages.extend(forecast.open_ended.iter().filter(|_| lacks_an_api).cloned());
        let Some(why) = failure.diagnostics.first().filter(|_| !stages.is_empty()) else {
            return Err(failure);
        };
        plan.notes.push(format!("cannot be planned yet: {why}"));
        defer(plan, plan.address.to_string(), &stages);
        Ok(())
    }

    /// `old` is what the release has now, and `definitions` are the kinds that will be served.
    pub(super) async fn add_to(
        &self,
        plan: &mut StagePlan,
        rendering: &Rendering,
        old: &Manifest,
        definitions: &[Definition],
    ) -> Result<(), Failure> {
        let (new, open_ended) = (&rendering.manifest, &self.cluster.forecast.open_ended);
        let mut stages = Stages::new();
        if !rendering.lookups.is_empty() && self.renderer.mentions("lookup") {
            stages = (self.cluster).unsettling(&rendering.lookups, &footprint::ids([old, new]));
        }
        if !stages.is_empty() {
            plan.notes.push(format!(
                "the chart looks up what {} may change, so any value may yet differ",
                listed(&stages)
            ));
            plan.facts.values.clear();
        }
        let mut unsure = BTreeSet::new();
        if self.tests_for_apis() {
            plan.notes.push(format!(
                "the chart tests for APIs, and {} may bring more",
                listed(open_ended)
            ));
            stages.extend(open_ended.iter().cloned());
            unsure = self.differing_objects(plan, rendering, definitions).await?;
        }
        // Even its address is open, as the kind may turn out to have no namespaces.
        if new.all().any(|object| object.is_undefined(definitions)) {
            stages.extend(open_ended.iter().cloned());
        }
        if stages.is_empty() {
            return Ok(());
        }
        defer(plan, plan.address.to_string(), &stages);
        // No deferral covers a delete, so that stays in the plan.
        (plan.changes).retain(|it| it.action.is_destructive() || !unsure.contains(&it.address));
        for address in unsure {
            plan.facts.values.remove(&address);
            defer(plan, address, open_ended);
        }
        Ok(())
    }

    fn tests_for_apis(&self) -> bool {
        !self.cluster.forecast.open_ended.is_empty() && self.renderer.mentions("APIVersions")
    }

    /// Whether the chart may test for an API that it does not spell out.
    fn computes_a_name(&self) -> bool {
        (self.renderer.texts().iter()).any(|text| {
            text.matches("APIVersions").count() > text.matches("APIVersions.Has \"").count()
        })
    }

    /// The objects that come out otherwise once the APIs that the chart names are served.
    async fn differing_objects(
        &self,
        plan: &mut StagePlan,
        rendering: &Rendering,
        definitions: &[Definition],
    ) -> Result<BTreeSet<String>, Failure> {
        let (renderer, new) = (self.renderer, &rendering.manifest);
        let values = &renderer.helm.config.values.value;
        let (Some(mut other), Some(connection)) =
            (self.render_with_named_apis().await?, renderer.connection)
        else {
            plan.facts.values.clear();
            return Ok(BTreeSet::new());
        };
        other.locate(&connection.api, definitions).await?;
        let again = match renderer.chart.may_vary() {
            true => renderer.render_like(rendering, values).await?,
            false => None,
        };
        let again = again.as_ref().unwrap_or(new);
        let differs = |(own, again): &(&Object, &Object)| {
            !(other.find(own)).is_some_and(|other| randomness::is_chance(other, own, again))
        };
        let changed = new.all().zip(again.all()).filter(differs);
        let added: Vec<_> = other.all().filter(|it| new.find(it).is_none()).collect();
        plan.has_secret_keys |= !added.is_empty() && values.has_sensitive();
        let all = changed.map(|(own, _)| own).chain(added);
        Ok(all.map(Object::address).collect())
    }

    /// `None` if the chart fails.
    async fn render_with_named_apis(&self) -> Result<Option<Manifest>, Failure> {
        let served = self.cluster.served().await?;
        let cluster = (self.cluster).with(unserved_apis(&self.renderer.texts(), &served));
        let renderer = Renderer {
            cluster: Some(&cluster),
            ..*self.renderer
        };
        match renderer.render(&renderer.helm.config.values.value).await {
            Err(failure) if failure.kind == FailureKind::Error => Ok(None),
            rendered => Ok(Some(rendered?.manifest)),
        }
    }
}

/// The APIs that `texts` name, and that a definition could add to those that are `served`.
fn unserved_apis(texts: &[String], served: &[String]) -> Vec<Definition> {
    static API: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(
            r"(?-u)(((?:[a-z0-9-]+\.)+[a-z0-9-]+/)v\d+(?:(?:alpha|beta)\d+)?)(?:/([A-Z]\w*))?",
        )
        .ok()
    });
    let mut unserved = Vec::new();
    for found in API
        .iter()
        .flat_map(|api| texts.iter().flat_map(|it| api.captures_iter(it)))
    {
        let is_built_in =
            found[2].ends_with(".k8s.io/") && served.iter().any(|it| it.starts_with(&found[2]));
        // Helm knows an API version only by a kind in it.
        let kind = found.get(3).map_or("Unnamed", |kind| kind.as_str());
        let is_a_past_version = is_built_in && found[1].contains("beta");
        if !is_a_past_version && !served.iter().any(|it| *it == found[0]) {
            unserved.push(Definition::named(&found[1], kind));
        }
    }
    unserved
}

fn defer(plan: &mut StagePlan, address: String, stages: &Stages) {
    let waits_for = stages.iter().cloned().collect();
    plan.deferred.push(Deferred { address, waits_for });
    if plan.action == StageAction::None {
        plan.action = StageAction::Deferred;
    }
}

fn listed(stages: &Stages) -> String {
    abridged(&Vec::from_iter(stages.iter().cloned()))
}

#[test]
fn apis_are_found_by_their_shape() {
    let texts = [
        r#"if or (.Has "a.test/v1") (.Has "b.test/v2alpha1/Probe") (.Has "c.test/v1/Gear")"#,
        r#"default "networking.k8s.io/v1beta1" "policy/v1beta1" "c.test/v1" "gateway.networking.k8s.io/v1""#,
    ];
    let served = ["c.test/v1", "networking.k8s.io/v1"].map(String::from);
    let found = unserved_apis(&texts.map(String::from), &served);
    let name = |it: &Definition| format!("{}/{}/{}", it.group, it.versions[0], it.kind);
    assert_eq!(
        Vec::from_iter(found.iter().map(name)),
        [
            "a.test/v1/Unnamed",
            "b.test/v2alpha1/Probe",
            "c.test/v1/Gear",
            "gateway.networking.k8s.io/v1/Unnamed"
        ]
    );
}
