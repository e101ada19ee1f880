//! Plans the CRDs in a chart's `crds/`, which are no part of its release.

use futures::{StreamExt, TryStreamExt, stream};
use sha2::{Digest, Sha256};
use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::Crds;

use crate::failure::Failure;
use crate::kinds::helm::forecast::Forecast;
use crate::kinds::helm::kubernetes::precheck::Method;
use crate::kinds::helm::kubernetes::{Comparison, Live, Manifest, Object, abridged, definitions};
use crate::kinds::helm::release::Connection;
use crate::kinds::helm::render::Renderer;
use crate::plan::{Change, ChangeAction, Definition, PlannedValue, StagePlan, Warning};

/// A large CRD is a lot of work for the server.
const AT_ONCE: usize = 4;

/// Each CRD, how the cluster's compares with it, and why the cluster would refuse it.
pub(super) struct ComparedCrds(Vec<(Object, Live, Option<Warning>)>);

#[derive(Default)]
pub(super) struct CrdPlan {
    /// All that go to the cluster, changed or not.
    pub sent: Vec<Object>,
    /// Those that change it, in the order of `changes`.
    pub written: Vec<Object>,
    pub changes: Vec<Change>,
    pub refusals: Vec<Warning>,
    /// The names of those that Helm leaves as they are.
    new: Vec<String>,
    differing: Vec<String>,
    unchecked: Option<String>,
}

impl ComparedCrds {
    /// With the cluster as the earlier stages leave it.
    pub(super) async fn of(
        objects: Vec<Object>,
        connection: &Connection,
        forecast: &Forecast,
    ) -> Result<Self, Failure> {
        let hooks = Vec::new();
        let mut all = Manifest { objects, hooks };
        all.locate(&connection.api, &[]).await?;
        let each = (all.objects.iter()).map(|it| definitions::compare(&connection.api, it));
        let each = stream::iter(Vec::from_iter(each)).buffered(AT_ONCE);
        let answers: Vec<_> = each.try_collect().await?;
        let entry = |(object, (live, refusal)): (Object, _)| match forecast.deleter(&object.id()) {
            Some(_) => (object, Live::Missing, None),
            None => (object, live, refusal),
        };
        Ok(Self(
            all.objects.into_iter().zip(answers).map(entry).collect(),
        ))
    }

    /// For a cluster that is yet to be made.
    pub(super) fn all_missing(objects: Vec<Object>) -> Self {
        Self(Vec::from_iter(
            objects.into_iter().map(|it| (it, Live::Missing, None)),
        ))
    }

    /// The kinds that the cluster lacks, or has in another form.
    pub(super) fn changed_kinds(&self) -> Vec<Definition> {
        let changed = self.0.iter().filter(|it| !matches!(it.1, Live::Same));
        changed.filter_map(|it| it.0.definition()).collect()
    }

    /// `own` is what the templates render, and `stale` what the release drops.
    pub(super) fn plan(
        self,
        renderer: &Renderer,
        is_install: bool,
        own: &Manifest,
        stale: &mut Vec<Object>,
    ) -> Result<CrdPlan, Failure> {
        let helm = renderer.helm;
        let upgrades = helm.config.crds == Crds::Upgrade;
        let creates = upgrades || is_install;
        // With server-side apply, an install also updates the CRDs that are there.
        let updates = upgrades || (is_install && renderer.method() == Method::ServerSide);
        let (mut plan, nothing) = (CrdPlan::default(), Manifest::default());
        let comparison = Comparison::of(&nothing, helm.step.secrets());
        for (mut object, live, refusal) in self.0 {
            if object.find_in(&own.objects).is_some() {
                continue;
            }
            plan.sent.extend(creates.then(|| object.clone()));
            let mut change = None;
            match &live {
                Live::Unchecked(why) if upgrades => {
                    let message = format!("cannot upgrade {}: {why}", object.address());
                    return Err(helm.error(message).into());
                }
                Live::Unchecked(why) => plan.unchecked = Some(why.clone()),
                Live::Missing if !creates => plan.new.push(object.name().to_owned()),
                Live::Differs { .. } if !updates => plan.differing.push(object.name().to_owned()),
                _ => change = comparison.converge(None, &object, &live),
            }
            // Helm would delete a CRD that has moved here from the templates, with all its objects.
            if upgrades && object.find_in(stale).is_some() {
                stale.retain(|it| it.id() != object.id());
                object.mark("annotations", "helm.sh/resource-policy", "keep");
                let kept =
                    change.get_or_insert(Change::new(object.address(), ChangeAction::Update));
                kept.note = Some("moves to crds/, and is kept".to_owned());
            }
            if let Some(change) = change {
                plan.changes.push(change);
                plan.written.push(object);
                plan.refusals.extend(refusal);
            }
        }
        Ok(plan)
    }
}

impl CrdPlan {
    /// Ties the approval to each CRD that changes, and says which ones Helm leaves behind.
    pub(super) fn add_to(&self, plan: &mut StagePlan) {
        for object in &self.written {
            // A saved plan would otherwise hold a digest for each line of the schema.
            let digest = Value::string(hex::encode(Sha256::digest(object.body.to_string())));
            let value = Value::object([("definition".to_owned(), digest)].into());
            (plan.facts.values).insert(object.address(), PlannedValue::new(None, value));
        }
        if let Some(why) = &self.unchecked {
            let note = format!("the chart's crds/ was not compared with the cluster: {why}");
            plan.notes.push(note);
        }
        let lists = [("new", &self.new), ("different", &self.differing)];
        let lists = lists.iter().filter(|(_, names)| !names.is_empty());
        let lists = Vec::from_iter(lists.map(|(how, names)| format!("{how}: {}", abridged(names))));
        if lists.is_empty() {
            return;
        }
        let text = format!(
            "the chart's crds/ has changed, which Helm does not apply in an upgrade ({}); \
             `crds = \"upgrade\"` applies these CRDs",
            lists.join("; ")
        );
        match plan.action.is_pending() {
            true => plan.warn(Warning::new(text)),
            false => plan.notes.push(text),
        }
    }
}
