//! Compares a rendering with the release and the cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use stack_hcl_parse::stack::Crds;

use super::crds::{ComparedCrds, CrdPlan};
use super::notes::{self, ReleaseChanges};
use super::randomness;
use super::tunnels::{tunnel_moves, with_moved_tunnels};
use crate::failure::Failure;
use crate::kinds::helm::forecast::{Forecast, FutureCluster, footprint};
use crate::kinds::helm::kubernetes::{
    Comparison, FieldsByObject, Ignored, Live, Manifest, Object, Written, abridged, changes,
    document, live, masking, precheck,
};
use crate::kinds::helm::release::{Condition, Connection, History, Revision};
use crate::kinds::helm::render::{Renderer, Rendering, integers, with_other_secrets};
use crate::plan::{
    Change, ChangeAction, Definition, Footprint, PlannedValue, Sends, StageAction, StagePlan,
    Warning,
};

pub(super) struct Planner<'a> {
    renderer: &'a Renderer<'a>,
    connection: &'a Connection,
    forecast: &'a Forecast,
    /// Without the ignored fields, as are `old` and every other rendering.
    pub rendering: Rendering,
    /// The objects with those fields.
    pub whole: Manifest,
    ignored: Ignored<'a>,
    /// What Helm upgrades from; empty for a new release.
    pub old: Manifest,
    pub crds: CrdPlan,
    /// The changed objects that the server can judge only once `crds` are applied.
    pub unchecked: Vec<Object>,
    pub objections: Vec<Warning>,
    /// The kinds that the chart or an earlier stage defines.
    pub kinds: Vec<Definition>,
    /// Objects of earlier revisions that the chart no longer has.
    pub stale: Vec<Object>,
    /// The first install failed and is repeated as an install, since an upgrade would skip its hooks.
    pub as_new: bool,
    pub secret_fields: FieldsByObject,
    pub has_secret_names: bool,
    values: BTreeMap<String, PlannedValue>,
    pub notes: Vec<String>,
}

impl<'a> Planner<'a> {
    pub(super) async fn new(
        renderer: &'a Renderer<'a>,
        connection: &'a Connection,
        cluster: &'a FutureCluster<'a>,
    ) -> Result<Self, Failure> {
        let (history, values) = (renderer.history, &renderer.helm.config.values.value);
        integers::choose(renderer, values).await?;
        let crds = renderer.definitions(values).await?;
        let crds = ComparedCrds::of(crds, connection, cluster.forecast).await?;
        let config = &renderer.helm.config;
        let mut kinds = Vec::new();
        if config.crds == Crds::Upgrade || history.is_none_or(|it| !it.ever_deployed) {
            kinds = crds.changed_kinds();
        }
        // `crds/` is applied before Helm renders, though not in a dry run.
        if renderer.mentions("APIVersions") {
            cluster.assume(kinds.clone());
        }
        let mut rendering = renderer.render(values).await?;
        let as_new = history.is_some_and(|history| !history.ever_deployed)
            && rendering.manifest.hooks_of("install").next().is_some();
        let new = &mut rendering.manifest;
        kinds.extend(
            new.definitions()
                .chain(cluster.forecast.definitions().cloned()),
        );
        new.locate(&connection.api, &kinds).await?;
        let (mut old, mut stale) = (Manifest::default(), Vec::<Object>::new());
        // A failed revision may have made objects that Helm would not think of removing.
        let failed = history
            .map(|history| &history.latest)
            .filter(|latest| latest.condition() != Condition::Deployed);
        for revision in failed.into_iter().chain(history.map(History::baseline)) {
            old = Manifest::of_release(&revision.release, &connection.namespace);
            old.locate(&connection.api, &kinds).await?;
            let gone = |it: &&Object| it.find_in(&new.objects).or(it.find_in(&stale)).is_none();
            stale.extend(old.objects.iter().filter(gone).cloned().collect::<Vec<_>>());
        }
        let crds = crds.plan(renderer, history.is_none() || as_new, new, &mut stale)?;
        let ignored = Ignored::read(&connection.api, &config.ignore_changes, &new.objects).await?;
        let (whole, notes) = (new.clone(), notes::about_ignored(renderer, new));
        ignored.strip(new);
        ignored.strip(&mut old);
        Ok(Self {
            renderer,
            connection,
            forecast: cluster.forecast,
            rendering,
            whole,
            ignored,
            old,
            objections: crds.refusals.clone(),
            crds,
            unchecked: Vec::new(),
            kinds,
            stale,
            as_new,
            secret_fields: FieldsByObject::new(),
            has_secret_names: false,
            values: BTreeMap::new(),
            notes,
        })
    }

    pub(super) fn show(&mut self, mut changes: Vec<Change>, plan: &mut StagePlan) {
        let helm = self.renderer.helm;
        masking::hide_old_fields(&mut changes, &helm.memo().secret_fields);
        if helm.situation.recorded.is_none() && helm.config.values.value.has_sensitive() {
            masking::hide_unrecorded_fields(&mut changes, &self.secret_fields);
        }
        plan.has_secret_keys = self.has_secret_names;
        plan.facts.values = std::mem::take(&mut self.values);
        plan.action = match self.renderer.history {
            Some(_) => StageAction::Update,
            None => StageAction::Create,
        };
        plan.changes = changes;
    }

    pub(super) fn footprint(&self, plan: &StagePlan) -> Footprint {
        let new = &self.rendering.manifest;
        let changed: BTreeSet<_> = plan.changes.iter().map(|it| &it.address).collect();
        let is_changed = |object: &&Object| changed.contains(&object.address());
        let written = new
            .objects
            .iter()
            .filter(is_changed)
            .chain(&self.crds.written);
        let mut footprint =
            footprint::of(written.chain(new.hooks_of(self.operation())), &self.stale);
        footprint.is_open_ended |= !plan.deferred.is_empty();
        footprint
    }

    fn operation(&self) -> &'static str {
        match self.renderer.history.is_none() || self.as_new {
            true => "install",
            false => "upgrade",
        }
    }

    /// With the cluster as the earlier stages leave it.
    async fn compare(&self, objects: &[Object], written: Written) -> Result<Vec<Live>, Failure> {
        let filled = self.ignored.filled(objects);
        let mut found = live::compare_all(&self.connection.api, &filled, written).await?;
        for (object, live) in objects.iter().zip(&mut found) {
            if self.forecast.deleter(&object.id()).is_some() {
                *live = Live::Missing;
            }
        }
        Ok(found)
    }

    fn note(&mut self, note: &str) {
        self.notes.push(note.to_owned());
    }

    /// The revision that is deployed, if nothing has been tried since.
    fn deployed(&self) -> Option<&'a Revision> {
        let latest = self.renderer.history.map(|history| &history.latest);
        latest.filter(|latest| latest.condition() == Condition::Deployed)
    }

    /// `None` if the release is as it should be.
    pub(super) async fn changes(&mut self) -> Result<Option<Vec<Change>>, Failure> {
        let helm = self.renderer.helm;
        helm.step.status("comparing with the cluster");
        let tunnels = tunnel_moves(helm);
        let Some(deployed) = self.deployed() else {
            let again = self.render_again().await?;
            return self.list(&[], again).await.map(Some);
        };
        let live = self.compare(&self.old.objects, Written::Last).await?;
        for (object, live) in self.old.objects.iter().zip(&live) {
            if let Live::Unchecked(why) = live {
                let note = format!("{} was not checked for drift: {why}", object.address());
                self.notes.push(note);
            }
        }
        for object in self.old.objects.iter_mut().chain(&mut self.old.hooks) {
            object.body = with_moved_tunnels(&object.body, &tunnels);
        }
        let own_changes = ReleaseChanges::since(self.renderer, &self.rendering, deployed, &tunnels);
        let unchanged = Comparison::of(&self.old, helm.step.secrets());
        let mut pairs = self.old.objects.iter().zip(&live);
        let drifted = !self.crds.changes.is_empty()
            || pairs.any(|(old, live)| unchanged.update(old, old, live).is_some());
        let new = &self.rendering.manifest;
        // Helmfile, and the copy that keeps ignored fields, lay the same objects out otherwise.
        let may_be_laid_out =
            self.renderer.chart.is_plain() || !helm.config.ignore_changes.is_empty();
        let bodies = new.all().map(|it| &it.body);
        let same_rendering = bodies.eq(self.old.all().map(|it| &it.body))
            || (may_be_laid_out && new.has_same_objects(&self.old));
        if same_rendering && own_changes.is_empty() && !drifted {
            return Ok(None);
        }

        let same_input = own_changes.is_empty()
            && !same_rendering
            && notes::is_same_chart(self.renderer, &self.rendering, deployed);
        if same_input && self.renderer.chart.mentions("now") {
            // A chart that prints the time shows that only in another second.
            helm.step.sleep(Duration::from_secs(1)).await?;
        }
        let again = self.render_again().await?;
        let new = &self.rendering.manifest;
        let second = again.as_ref().unwrap_or(new);
        // Otherwise a `v1` that becomes `v2` would pass for the number of the revision.
        let revision = self
            .renderer
            .mentions("Revision")
            .then_some(deployed.number);
        if same_input && !drifted && randomness::explains(&self.old, new, second, revision) {
            if again.is_none_or(|again| randomness::differing_objects(new, &again).is_empty()) {
                self.note("the chart renders differently each time: it prints the revision");
            }
            self.note("its files and values are as deployed, so the release is left alone");
            return Ok(None);
        }
        if same_input {
            self.note("the chart and its values are as deployed, yet it now renders differently");
        }
        let changes = self.list(&live, again).await?;
        if changes.is_empty() && own_changes.is_empty() {
            self.note("only hooks that do not run now, or the order of the objects, change");
        }
        // Where the objects change, they show the values better than their names would.
        self.notes.extend(own_changes.chart);
        self.notes
            .extend(own_changes.values.filter(|_| changes.is_empty()));
        Ok(Some(changes))
    }

    pub(super) async fn document(&self, plan: &mut StagePlan) -> Result<Sends, Failure> {
        let secret = self.render_with_other_secrets().await?;
        let comparison = Comparison {
            secret: secret.as_ref(),
            ..Comparison::of(&self.whole, self.renderer.helm.step.secrets())
        };
        Ok(document::of(&comparison, &self.crds.sent, plan))
    }

    /// `None` if no value is secret.
    async fn render_with_other_secrets(&self) -> Result<Option<Manifest>, Failure> {
        let values = &self.renderer.helm.config.values.value;
        if !values.has_sensitive() {
            return Ok(None);
        }
        let others = with_other_secrets(values);
        let rendered = self.renderer.render_like(&self.rendering, &others).await?;
        Ok(Some(rendered.unwrap_or_default()))
    }

    async fn render_again(&mut self) -> Result<Option<Manifest>, Failure> {
        if !self.renderer.chart.may_vary() {
            return Ok(None);
        }
        let values = &self.renderer.helm.config.values.value;
        let mut again = self.renderer.render_like(&self.rendering, values).await?;
        again.iter_mut().for_each(|it| self.ignored.strip(it));
        let differing = again
            .iter()
            .flat_map(|again| randomness::differing_objects(&self.rendering.manifest, again));
        let differing: Vec<_> = differing.collect();
        if !differing.is_empty() {
            self.notes.push(format!(
                "the chart renders differently each time, in {}",
                abridged(&differing)
            ));
        }
        Ok(again)
    }

    /// `live` is how each old object compares with the cluster, if the release is deployed.
    async fn list(
        &mut self,
        live: &[Live],
        again: Option<Manifest>,
    ) -> Result<Vec<Change>, Failure> {
        let (renderer, api) = (self.renderer, &self.connection.api);
        let mut secret = self.render_with_other_secrets().await?;
        secret.iter_mut().for_each(|it| self.ignored.strip(it));
        let new = &self.rendering.manifest;
        let secrets = renderer.helm.step.secrets();
        let comparison = Comparison {
            new,
            varying: again.as_slice(),
            secret: secret.as_ref(),
            secrets,
        };

        self.secret_fields = comparison.secret_fields();

        let mut changes = self.crds.changes.clone();

        let deployed = |object: &Object| {
            let mut pairs = self.old.objects.iter().zip(live);
            pairs.find(|(old, _)| object.find_in(std::slice::from_ref(old)).is_some())
        };
        let mut others = new.objects.clone();
        others.retain(|object| deployed(object).is_none());
        let mut found = self.compare(&others, Written::Unsure).await?.into_iter();
        let (mut to_check, mut redefined) = (Vec::new(), Vec::new());
        let mut omissions = Vec::new();
        for (object, whole) in new.objects.iter().zip(&self.whole.objects) {
            let change = match deployed(object) {
                Some((old, live)) => {
                    let change = comparison.update(old, object, live);
                    omissions.extend(changes::omissions(old, object, change.as_ref()));
                    change
                }
                None => {
                    let live = found.next().unwrap_or(Live::Missing);
                    let old = object.find_in(&self.old.objects);
                    let change = comparison.converge(old, object, &live);
                    let exists = matches!(live, Live::Same | Live::Differs { .. });
                    let is_foreign = exists
                        && old.is_none()
                        && renderer.history.is_none_or(|_| self.deployed().is_some());
                    if is_foreign {
                        Some(adoption(object, change))
                    } else {
                        change
                    }
                }
            };
            let id = object.id();
            let deleter = self.forecast.deleter(&id);
            // The server would judge it by an object or a schema that is about to go.
            if deleter
                .or(self.forecast.definer(&id.group, &id.kind))
                .is_none()
            {
                to_check.extend(change.as_ref().map(|_| whole.clone()));
            }
            redefined.extend(change.as_ref().and_then(|_| object.definition()));
            changes.extend(change.map(|change| after(deleter, change)));
        }
        let operation = self.operation();
        changes.extend(comparison.hooks(&self.old, operation));
        let found = live::compare_all(api, &self.stale, Written::Unsure).await?;
        for (object, live) in self.stale.iter().zip(found) {
            if !matches!(live, Live::Missing) {
                let mut removal = changes::removal(object);
                removal
                    .note
                    .get_or_insert("the chart no longer renders it".to_owned());
                changes.push(removal);
                let own = &self.connection.namespace;
                let loss = notes::about_dropped(object, own, new, &self.stale);
                self.objections.extend(loss);
            }
        }

        self.notes.extend(comparison.notes_on_hiding(&changes));
        self.has_secret_names = comparison.has_secret_names();
        self.values = comparison.values(&changes, &self.old);
        to_check.retain(|it| it.defined_by(&redefined).is_none());
        let upgraded = Vec::from_iter(self.crds.written.iter().filter_map(Object::definition));
        let to_check = self.ignored.filled(&to_check).into_iter();
        let (later, now): (Vec<_>, Vec<_>) =
            to_check.partition(|it| it.defined_by(&upgraded).is_some());
        self.unchecked = later;
        let objections = precheck::objections(api, &now, &self.secret_fields, renderer.method());
        self.objections.extend(objections.await);
        self.objections.extend(Warning::of_omissions(omissions));
        let remarks =
            notes::about_upgrade(renderer, self.connection, new, &self.crds.sent, operation);
        self.notes.extend(remarks.await?);
        Ok(changes)
    }
}

fn after(deleter: Option<&String>, change: Change) -> Change {
    match deleter {
        Some(stage) => Change {
            note: Some(format!("after {stage} deletes it")),
            drift: false,
            ..change
        },
        None => change,
    }
}

fn adoption(object: &Object, change: Option<Change>) -> Change {
    let change = change.unwrap_or_else(|| Change::new(object.address(), ChangeAction::Import));
    Change {
        note: Some("exists already, and is adopted".to_owned()),
        ..change
    }
}
