//! Writes the stack file, and the values files that it needs.

mod arguments;
mod environments;
mod expressions;
mod stages;
mod values;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;
use stack_hcl_parse::eval::quote;
use stack_hcl_parse::stack::{StageAddress, StageKind};
use stack_hcl_parse::syntax::Diagnostic;

use self::arguments::Arguments;
use self::environments::Environments;
use self::expressions::{Expressions, without_holes};
use self::stages::Stage;
use super::lookups::{Lookup, Lookups};
use super::model::{Environment, Gap, Release};
use crate::commands::import::result::{Import, ImportedFile, ImportedStage, LeftOver, Request};
use crate::commands::import::writer::{self, Body};
use crate::system::paths::normalize;

/// `gaps` are those that belong to no one release.
pub(super) fn import(
    request: &Request<'_>,
    found: &[Environment],
    gaps: BTreeSet<Gap>,
    mut lookups: Lookups,
) -> Result<Import, Diagnostic> {
    let environments = Environments(found.iter().map(|it| it.name.clone()).collect());
    let stages = stages::stages(found, &mut lookups);
    let mut needed_in = BTreeMap::<usize, BTreeSet<usize>>::new();
    for (at, release) in stages.iter().flat_map(Stage::installed) {
        for id in needed_by(release, &lookups) {
            needed_in.entry(id).or_default().insert(at);
        }
    }
    let mut expressions = Expressions::new(&mut lookups, &environments, needed_in);
    let arguments = Arguments::of(&stages, &mut expressions);
    let mut import = Import::default();
    if environments.0 != ["default"] {
        import.environments.clone_from(&environments.0);
    }

    let mut blocks = Vec::new();
    for (index, stage) in stages.iter().enumerate() {
        let mut body = Body::default();
        arguments.write(index, &mut body);
        add_relations(&mut body, stage, &stages, &environments);
        let releases = stage.releases();
        let values = Vec::from_iter(releases.iter().map(|(at, it)| (*at, &it.values)));
        for (path, text) in values::write(&mut body, &stage.name, &values, &mut expressions) {
            let path = normalize(&request.base.join(path));
            import.files.push(ImportedFile { path, text });
        }
        let imported = imported(stage, request, &expressions);
        let gaps = stage_gaps(stage, &mut expressions).into_iter();
        let left = Vec::from_iter(gaps.map(|it| left_over(it, vec![imported.address.clone()])));
        import.stages.push(imported);
        blocks.push((&stage.name, body, left));
    }

    let mut file = Body::default();
    import
        .left_over
        .extend(gaps.into_iter().map(|it| left_over(it, Vec::new())));
    import
        .left_over
        .iter()
        .for_each(|it| _ = file.mark_missing(it));
    declare(
        &mut file,
        request,
        &import.environments,
        &expressions,
        &arguments,
    );
    for (name, body, left) in blocks {
        left.iter().for_each(|it| _ = file.mark_missing(it));
        file.block("helm", &[name], &body);
        import.left_over.extend(left);
    }
    import.notes = notes(&stages, &import, &expressions);
    let (path, text) = (request.file.to_owned(), file.file()?);
    import.files.insert(0, ImportedFile { path, text });
    Ok(import)
}

fn needed_by(release: &Release, lookups: &Lookups) -> BTreeSet<usize> {
    let values = &release.values;
    let place = [&release.name, &release.namespace, &release.context];
    let all = json!([
        place,
        release.arguments,
        values.overlay,
        values.layers,
        values.set
    ]);
    let mut found = BTreeSet::new();
    lookups.needed_by(&all, &mut found);
    found
}

fn add_relations(
    body: &mut Body,
    stage: &Stage<'_>,
    stages: &[Stage<'_>],
    environments: &Environments,
) {
    let installed = Vec::from_iter(stage.installed().iter().map(|(at, _)| *at));
    if let Some(condition) = environments.condition(&installed, &environments.all()) {
        body.attribute("enabled", condition);
    }
    let labels = BTreeSet::from_iter(stage.releases().into_iter().flat_map(|(_, it)| &it.labels));
    if !labels.is_empty() {
        body.attribute("labels", writer::list(labels.iter().map(|it| quote(it))));
    }
    if !stage.depends_on.is_empty() {
        let others = stage
            .depends_on
            .iter()
            .map(|it| format!("helm.{}", stages[*it].name));
        body.attribute("depends_on", writer::list(others));
    }
}

fn stage_gaps(stage: &Stage<'_>, expressions: &mut Expressions<'_>) -> BTreeSet<Gap> {
    let mut gaps = stage.gaps.clone();
    let releases = stage.releases();
    for (_, release) in &releases {
        if release.labels != releases[0].1.labels {
            let message = "its labels differ between environments, and the stage has all of them";
            gaps.insert(Gap::new(release.at.clone(), message));
        }
        for id in needed_by(release, expressions.lookups) {
            if let Lookup::Unknown(unknown) = expressions.lookups.get(id).clone() {
                let variable = expressions.lookup(id, true);
                let message = format!("{}; give {variable} its value", unknown.why);
                gaps.insert(Gap::new(unknown.at, message));
            }
        }
    }
    gaps
}

fn left_over(gap: Gap, stages: Vec<StageAddress>) -> LeftOver {
    LeftOver {
        file: gap.at.file,
        line: gap.at.line,
        message: without_holes(&gap.message),
        stages,
    }
}

fn imported(
    stage: &Stage<'_>,
    request: &Request<'_>,
    expressions: &Expressions<'_>,
) -> ImportedStage {
    let place = |(at, release): (usize, &Release)| {
        let keys = [
            ("release", &release.name),
            ("namespace", &release.namespace),
            ("context", &release.context),
        ];
        let known = keys.into_iter().filter_map(|(key, text)| {
            let text = expressions
                .lookups
                .filled(text, &request.assignments.process_env)?;
            (!text.is_empty()).then(|| (key.to_owned(), text))
        });
        (expressions.environments.0[at].clone(), known.collect())
    };
    let at = &stage.releases()[0].1.at;
    ImportedStage {
        address: StageAddress::new(StageKind::Helm, &stage.name, None),
        origin: format!("{}:{}", at.file, at.line),
        place: BTreeMap::new(),
        releases: Some(stage.installed().into_iter().map(place).collect()),
    }
}

/// All that comes before the stages.
fn declare(
    file: &mut Body,
    request: &Request<'_>,
    environments: &[String],
    expressions: &Expressions<'_>,
    arguments: &Arguments,
) {
    let mut settings = Body::default();
    let name = request
        .base
        .file_name()
        .unwrap_or_default()
        .to_string_lossy();
    settings.attribute(
        "name",
        quote(&crate::commands::authoring::identifiers::identifier(&name)),
    );
    file.block("stack", &[], &settings);
    for (at, name) in environments.iter().enumerate() {
        let mut body = Body::default();
        if let Some(unused) = expressions.unused.get(&at) {
            let entries = unused.iter().map(|it| (it.clone(), "null".to_owned()));
            body.attribute("variables", writer::object(entries));
        }
        file.block("environment", &[name], &body);
    }
    for (name, body) in &expressions.variables {
        file.block("variable", &[name], body);
    }
    if !expressions.locals.is_empty() {
        file.comment("Take `sensitive` off those that are no secret, and plans will show them.");
        file.block("locals", &[], &expressions.locals);
    }
    for (kind, name, body) in &expressions.data {
        file.block("data", &[kind, name], body);
    }
    for (name, body) in &arguments.clusters {
        file.block("cluster", &[name], body);
    }
    if !arguments.defaults().is_empty() {
        file.block("defaults", &["helm"], &arguments.defaults());
    }
}

fn notes(stages: &[Stage<'_>], import: &Import, expressions: &Expressions<'_>) -> Vec<String> {
    let mut notes = Vec::new();
    let installed = || stages.iter().flat_map(Stage::installed);
    if installed().any(|(_, it)| it.namespace.is_empty()) {
        notes.push(
            "A release with no namespace goes to `default`. Helmfile used the namespace of your \
             kubeconfig's context, so write it into the stage if that is another.",
        );
    }
    if installed().count() < stages.len() * expressions.environments.0.len() {
        notes.push(
            "`enabled = false` uninstalls only what `stack` has applied. Sync with Helmfile once \
             more if a release with `installed: false` may still be there.",
        );
    }
    if import
        .files
        .iter()
        .any(|it| it.path.extension().is_some_and(|it| it == "yaml"))
    {
        notes.push("stack-values/ holds what templates and long inline values come to. Edit those files from now on.");
    }
    let mut notes = Vec::from_iter(notes.into_iter().map(str::to_owned));
    let programs = expressions.programs.iter();
    notes.extend(programs.map(|it| {
        format!("Each plan runs `{it}` to look secrets up, so it has to be on the PATH.")
    }));
    notes
}
