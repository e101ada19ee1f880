//! Has Helmfile render one environment as often as it takes to see where each secret lands.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::Value as Json;
use stack_hcl_parse::syntax::Diagnostic;

use super::follow::{Follower, Renders};
use super::markers::{Markers, Spelling};
use super::mirror::Mirror;
use super::program::{Program, State};
use super::releases::{Rendered, Source, releases};
use super::variables::{Filling, Variables};
use crate::commands::import::helmfile::files::{Files, is_helmfile, is_template};
use crate::commands::import::helmfile::lookups::Lookups;
use crate::commands::import::helmfile::model::Gap;
use crate::system::json::{items, text};
use crate::system::paths::normalize;

const NOW: Filling = Filling::AsNow(Spelling::Letters);

pub(crate) struct Renderer<'a> {
    pub files: Files,
    /// The environments that the renders have shown.
    pub environments: Vec<String>,
    markers: Markers,
    variables: Variables<'a>,
    mirror: Mirror,
    program: Program,
    gaps: Vec<Gap>,
}

impl<'a> Renderer<'a> {
    pub fn new(
        files: Files,
        host: &'a BTreeMap<String, String>,
        allows_exec: bool,
    ) -> Result<Self, Diagnostic> {
        let mirror = Mirror::new(allows_exec).map_err(|error| {
            Diagnostic::error(format!("cannot make a temporary folder: {error}"))
        })?;
        Ok(Self {
            program: Program::new(&files, &mirror, host, allows_exec)?,
            files,
            environments: Vec::new(),
            markers: Markers::default(),
            variables: Variables::new(host),
            mirror,
            gaps: Vec::new(),
        })
    }

    /// What is not carried over, and belongs to no one release.
    pub fn gaps(&self) -> Vec<Gap> {
        let private = self.mirror.private_templates.iter();
        let private = private
            .filter(|(path, is_named)| *is_named || self.files.used.contains(path))
            .map(|(path, _)| {
                let message = "git ignores this file or it is outside the repository, but what it \
                               spells out may have been copied; look for secrets before you commit";
                Gap::new(self.files.at(path, 1), message)
            });
        let variables = self.variables.gaps(&self.files);
        (self.gaps.iter().cloned())
            .chain(variables)
            .chain(private)
            .collect()
    }

    /// An error is what Helmfile printed.
    pub fn render(
        &mut self,
        environment: &str,
        lookups: &mut Lookups,
    ) -> Result<Vec<Rendered>, String> {
        let rendered = self.render_with_markers(environment, lookups);
        self.mirror
            .restore(&self.files)
            .map_err(|it| it.to_string())?;
        rendered.map_err(|error| self.markers.explained(&error))
    }

    fn render_with_markers(
        &mut self,
        environment: &str,
        lookups: &mut Lookups,
    ) -> Result<Vec<Rendered>, String> {
        let mut named = self.name_files(environment)?;
        let now = self.embed_values(environment, &named)?;
        let mut spelling = Spelling::Digits;
        let again = self
            .specs(environment, Filling::AsNow(spelling))
            .or_else(|_| {
                // A template has done to a number what only text allows.
                spelling = Spelling::OtherLetters;
                self.specs(environment, Filling::AsNow(spelling))
            })?;
        let (full, bare) = loop {
            let full = self.vary(environment, Filling::Full);
            match full.and_then(|full| Ok((full, self.vary(environment, Filling::Bare)?))) {
                Ok(both) => break both,
                Err(error) => self.variables.fix(&self.markers.variables_in(&error)),
            }
        };
        let others = [Some(&again), full.as_ref(), bare.as_ref()].map(|it| it.unwrap_or(&now));
        if now.len() != named.len() {
            return Err("the releases differ from one render to the next".to_owned());
        }
        if others.iter().any(|it| it.len() != now.len()) {
            let at = self.files.locate(&self.files.entry, "", "releases");
            let message = format!(
                "which releases {environment} has depends on a variable or a secret; check that \
                 these are all"
            );
            self.gaps.push(Gap::new(at, message));
        }
        for (index, (release, spec)) in named.iter_mut().zip(&now).enumerate() {
            let twin = |all: &'_ [Json]| match all.len() == now.len() {
                true => Some(index),
                false => (all.iter()).position(|it| {
                    it["name"] == spec["name"] && it["namespace"] == spec["namespace"]
                }),
            };
            let [again, full, bare] = others.map(|all| twin(all).map_or(spec, |at| &all[at]));
            let file_of = |source: &Source| match source {
                Source::File(file) => file.clone(),
                _ => release.file.clone(),
            };
            let name = self.markers.explained(text(&spec["name"]));
            let mut follower = Follower {
                files: &self.files,
                markers: &self.markers,
                variables: &self.variables,
                lookups: &mut *lookups,
                spelling: if again == spec {
                    Spelling::Letters
                } else {
                    spelling
                },
                environment,
                release: &name,
                is_installed: release.is_installed,
                helmfile: &release.file,
                layers: release.values.iter().map(file_of).collect(),
                path: Vec::new(),
                doubts: Vec::new(),
            };
            let again = Some(again);
            let followed = follower.follow(Renders {
                now: spec,
                again,
                full,
                bare,
            });
            (release.spec, release.doubts) = (followed, follower.doubts);
        }
        Ok(named)
    }

    /// The first render, which shows the files of each release.
    fn name_files(&mut self, environment: &str) -> Result<Vec<Rendered>, String> {
        let states = loop {
            match self.build(environment, false, NOW) {
                Ok(states) => break states,
                Err(error) if self.mend_variables(&error) => {}
                Err(error) if self.needs_old_rendering(&error) => self.program.renders_yaml = true,
                Err(error) => return Err(error),
            }
        };
        states
            .iter()
            .for_each(|state| self.note(state, environment));
        let mut named = releases(&states, environment);
        for release in &mut named {
            let prefix = text(&release.spec["valuesPathPrefix"]);
            let mut sources = |key: &str| -> Result<Vec<Source>, String> {
                let source = |item: &Json| self.source(item, prefix, release.dir());
                items(&release.spec[key]).map(source).collect()
            };
            (release.values, release.secrets) = (sources("values")?, sources("secrets")?);
        }
        Ok(named)
    }

    /// Whether a helmfile that is no `.gotmpl` holds templates, which Helmfile 1.0 stopped rendering.
    fn needs_old_rendering(&self, error: &str) -> bool {
        let is_old = |path: &PathBuf| {
            let text = self.files.text(path);
            !is_template(path) && is_helmfile(text) && text.contains("{{")
        };
        !self.program.renders_yaml && error.contains("yaml") && self.files.used.iter().any(is_old)
    }

    fn note(&mut self, state: &State, environment: &str) {
        let dir = state.file.parent().unwrap_or(&state.file);
        self.files.reach(&state.file, dir);
        let own = &state.body["environments"][environment]["values"];
        for name in items(own).chain(items(&state.body["bases"])) {
            drop(self.source(name, "", dir));
        }
        for name in (state.body["environments"].as_object())
            .into_iter()
            .flat_map(|it| it.keys())
        {
            if !self.environments.contains(name) {
                self.environments.push(name.clone());
            }
        }
        for hook in items(&state.body["hooks"]) {
            let at = self.files.locate(&state.file, "", "hooks");
            self.gaps
                .push(Gap::new(at, self.markers.explained(&hook_message(hook))));
        }
    }

    fn source(&mut self, item: &Json, prefix: &str, dir: &Path) -> Result<Source, String> {
        let Some(name) = item.as_str().map(|name| format!("{prefix}{name}")) else {
            return Ok(Source::Inline);
        };
        if let Some(variable) = self.markers.variables_in(&name).first() {
            return Err(format!(
                "{name} is not there: set {variable} so that it names a file"
            ));
        }
        if name.contains("://") {
            return Ok(Source::Remote);
        }
        let path = normalize(&dir.join(self.markers.explained(&name)));
        Ok(match self.files.matching(&path).into_iter().next() {
            Some(file) => {
                self.files.reach(&file, dir);
                Source::File(file)
            }
            None => Source::Missing(path),
        })
    }

    /// The render that the import is made from. A template that fails costs only its own layer.
    fn embed_values(&mut self, environment: &str, named: &[Rendered]) -> Result<Vec<Json>, String> {
        self.take_in_files()?;
        let names = |is_installed| {
            let releases = named.iter().filter(|it| it.is_installed == is_installed);
            BTreeSet::from_iter(releases.map(|it| text(&it.spec["name"]).to_owned()))
        };
        let skipped = &names(false) - &names(true);
        let mut files = BTreeMap::new();
        for release in named {
            let lists = [("values", &release.values), ("secrets", &release.secrets)];
            for (key, sources) in lists {
                for (source, name) in sources.iter().zip(items(&release.spec[key])) {
                    match source {
                        // `helmfile build` minds them where a sync would not.
                        Source::Missing(path) => self.mirror.replace(path, None),
                        Source::File(path) if key == "secrets" && is_template(path) => {
                            self.mirror.replace(path, None);
                        }
                        Source::File(path) if is_template(path) => {
                            self.mirror.wrap(path, &self.files, &skipped);
                            files.insert((path, text(name)), &release.file);
                        }
                        Source::File(path) if has_repeated_keys(self.files.text(path)) => {
                            self.mirror.replace(path, None);
                        }
                        _ => {}
                    }
                }
            }
        }
        loop {
            let error = match self.specs(environment, NOW) {
                Ok(specs) => return Ok(specs),
                Err(error) if self.mend_variables(&error) => continue,
                Err(error) => error,
            };
            // Helmfiles in several folders may each have a file of that name.
            let failed = files.iter().filter_map(|(&(path, name), helmfile)| {
                let (before, why) = error.split_once(&format!("values files \"{name}\": "))?;
                let folder = helmfile.parent()?.file_name()?.to_str()?;
                Some((!before.contains(folder), path, name, why))
            });
            let failed = failed.min().ok_or_else(|| error.clone())?;
            let (_, path, name, why) = failed;
            let why = why.rsplit("error calling tpl: ").next().unwrap_or(why);
            self.mirror
                .replace(path, Some(&self.markers.explained(why)));
            files.remove(&(path, name));
        }
    }

    /// Whether the error was about a variable, which now holds something else.
    fn mend_variables(&mut self, error: &str) -> bool {
        let missing = error.split("required env var `").nth(1);
        let missing = missing.and_then(|rest| rest.split('`').next());
        let refused = self.markers.variables_in(error);
        missing.is_some_and(|name| self.variables.require(name))
            || error.contains("cannot unmarshal !!str `Zq")
                && refused
                    .iter()
                    .any(|name| self.variables.reveal_number(name))
    }

    /// `None` if the variables would hold what they hold now.
    fn vary(&mut self, environment: &str, filling: Filling) -> Result<Option<Vec<Json>>, String> {
        let now = self.variables.values(NOW, &mut self.markers);
        let differs = self.variables.values(filling, &mut self.markers) != now;
        differs
            .then(|| self.specs(environment, filling))
            .transpose()
    }

    fn specs(&mut self, environment: &str, filling: Filling) -> Result<Vec<Json>, String> {
        let releases = releases(&self.build(environment, true, filling)?, environment);
        Ok(releases.into_iter().map(|it| it.spec).collect())
    }

    fn take_in_files(&mut self) -> Result<(), String> {
        self.variables.scan(&self.files);
        let filled = self
            .mirror
            .fill(&self.files, &self.variables, &mut self.markers);
        filled.map_err(|error| error.to_string())
    }

    fn build(
        &mut self,
        environment: &str,
        embeds: bool,
        filling: Filling,
    ) -> Result<Vec<State>, String> {
        if !embeds {
            self.take_in_files()?;
        }
        let variables = self.variables.values(filling, &mut self.markers);
        let written = self.mirror.write(&self.markers, filling.spelling());
        written.map_err(|error| error.to_string())?;
        self.program
            .build(&self.mirror, environment, embeds, &variables)
    }
}

/// Helm takes the last of them, but `helmfile build` refuses the file.
fn has_repeated_keys(text: &str) -> bool {
    serde_saphyr::from_multiple::<Json>(text).is_err()
}

pub(crate) fn hook_message(hook: &Json) -> String {
    let events = Vec::from_iter(items(&hook["events"]).map(text)).join(", ");
    let command = match text(&hook["command"]) {
        "" => "kubectl apply",
        command => command,
    };
    format!("a hook runs `{command}` on {events}; if it is still needed, make it a `task`")
}
