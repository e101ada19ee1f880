//! Makes one stage of the releases that are the same in each environment, and orders the stages.

use std::collections::BTreeSet;

use super::expressions::without_holes;
use crate::commands::authoring::identifiers::Taken;
use crate::commands::import::helmfile::lookups::Lookups;
use crate::commands::import::helmfile::model::{Environment, Gap, Release};

pub(super) struct Stage<'a> {
    pub name: String,
    /// By environment.
    releases: Vec<(usize, &'a Release)>,
    pub depends_on: BTreeSet<usize>,
    pub gaps: BTreeSet<Gap>,
}

impl<'a> Stage<'a> {
    pub fn installed(&self) -> Vec<(usize, &'a Release)> {
        self.releases
            .iter()
            .copied()
            .filter(|(_, it)| it.is_installed)
            .collect()
    }

    /// Those that its arguments are made from. There is at least one.
    pub fn releases(&self) -> Vec<(usize, &'a Release)> {
        Some(self.installed())
            .filter(|it| !it.is_empty())
            .unwrap_or_else(|| self.releases.clone())
    }
}

pub(super) fn stages<'a>(environments: &'a [Environment], lookups: &mut Lookups) -> Vec<Stage<'a>> {
    let mut stages: Vec<Stage<'a>> = Vec::new();
    let mut placements = Vec::new();
    for (at, environment) in environments.iter().enumerate() {
        let mut placed = vec![None; environment.releases.len()];
        // The closest likeness goes first, so that no release takes the stage of another.
        for likeness in 0..4 {
            let mut key = |at: usize, release: &Release| {
                let mut general = |text| lookups.for_any_environment(text, &environments[at].name);
                match likeness {
                    0 => [release.name.clone(), release.namespace.clone()],
                    1 => [general(&release.name), general(&release.namespace)],
                    2 => [release.name.clone(), String::new()],
                    _ => [general(&release.name), String::new()],
                }
            };
            for (release, place) in environment.releases.iter().zip(&mut placed) {
                let own = key(at, release);
                let mut free = stages
                    .iter_mut()
                    .enumerate()
                    .filter(|(_, stage)| stage.releases.iter().all(|(other, _)| *other != at));
                if place.is_none()
                    && let Some((index, stage)) =
                        free.find(|(_, it)| it.releases.iter().any(|(at, it)| key(*at, it) == own))
                {
                    stage.releases.push((at, release));
                    *place = Some(index);
                }
            }
        }
        let place = |(release, place): (&'a Release, Option<usize>)| {
            place.unwrap_or_else(|| {
                stages.push(Stage {
                    name: String::new(),
                    releases: vec![(at, release)],
                    depends_on: BTreeSet::new(),
                    gaps: BTreeSet::new(),
                });
                stages.len() - 1
            })
        };
        placements.push(Vec::from_iter(
            environment.releases.iter().zip(placed).map(place),
        ));
    }
    name(&mut stages, environments, lookups);
    let all = || {
        environments
            .iter()
            .map(|it| &it.releases[..])
            .zip(&placements)
    };
    all().for_each(|(releases, placed)| add_needs(&mut stages, releases, placed));
    all().for_each(|(releases, placed)| add_order(&mut stages, releases, placed));
    stages
}

fn name(stages: &mut [Stage<'_>], environments: &[Environment], lookups: &mut Lookups) {
    let wish = |stage: &Stage<'_>| {
        let (at, first) = stage.releases[0];
        let name = match stage.releases.iter().all(|(_, it)| it.name == first.name) {
            true => first.name.clone(),
            false => lookups.for_any_environment(&first.name, &environments[at].name),
        };
        without_holes(&name).trim_matches('-').replace("--", "-")
    };
    let wishes = Vec::from_iter(stages.iter().map(wish));
    let mut taken = Taken::default();
    for (stage, wish) in stages.iter_mut().zip(&wishes) {
        let namespace = without_holes(&stage.releases[0].1.namespace);
        let is_shared = wishes.iter().filter(|it| *it == wish).count() > 1;
        stage.name = match is_shared && !namespace.is_empty() && namespace != *wish {
            true => taken.take(&format!("{namespace}-{wish}")),
            false => taken.take(wish),
        };
        let gaps = stage.releases().into_iter().flat_map(|(_, it)| &it.gaps);
        stage.gaps = gaps.cloned().collect();
    }
}

fn add_needs(stages: &mut [Stage<'_>], releases: &[Release], placed: &[usize]) {
    for (release, &stage) in releases.iter().zip(placed) {
        for need in &release.needs {
            let is_added =
                needed(need, release, releases).is_some_and(|at| depend(stages, stage, placed[at]));
            if !is_added && release.is_installed {
                let message = format!(
                    "it needs {}, which is no release here or would close a cycle",
                    without_holes(need)
                );
                stages[stage]
                    .gaps
                    .insert(Gap::new(release.at.clone(), message));
            }
        }
    }
}

fn needed(need: &str, by: &Release, releases: &[Release]) -> Option<usize> {
    let mut words = need.rsplitn(3, '/');
    let (name, namespace) = (words.next()?, words.next().unwrap_or_default());
    let context = words.next().unwrap_or(&by.context);
    let named = (releases.iter().enumerate()).filter(|(_, it)| it.name == name);
    let best = named.min_by_key(|(_, it)| {
        (
            it.namespace != namespace,
            it.helmfile != by.helmfile,
            it.context != context,
        )
    });
    best.map(|(at, _)| at)
}

/// The first releases of each helmfile wait for the last ones of the helmfile before it.
fn add_order(stages: &mut [Stage<'_>], releases: &[Release], placed: &[usize]) {
    let all = Vec::from_iter(
        releases
            .iter()
            .map(|it| it.helmfile)
            .zip(placed.iter().copied()),
    );
    let groups = all.chunk_by(|a, b| a.0 == b.0);
    let groups = Vec::from_iter(groups.map(|it| BTreeSet::from_iter(it.iter().map(|it| it.1))));
    for (before, after) in groups.iter().zip(groups.iter().skip(1)) {
        let is_last = |it: &&usize| {
            before
                .iter()
                .all(|other| !stages[*other].depends_on.contains(it))
        };
        let last = Vec::from_iter(before.iter().filter(is_last));
        let first = Vec::from_iter(
            after
                .iter()
                .filter(|it| stages[**it].depends_on.is_disjoint(after)),
        );
        for &stage in first {
            for &&earlier in &last {
                if !reaches(stages, stage, earlier) {
                    depend(stages, stage, earlier);
                }
            }
        }
    }
}

/// False if that would close a cycle, as when two environments have opposite orders.
fn depend(stages: &mut [Stage<'_>], stage: usize, on: usize) -> bool {
    let is_possible = !reaches(stages, on, stage);
    stages[stage].depends_on.extend(is_possible.then_some(on));
    is_possible
}

fn reaches(stages: &[Stage<'_>], from: usize, to: usize) -> bool {
    let (mut seen, mut open) = (BTreeSet::from([from]), vec![from]);
    while let Some(at) = open.pop() {
        open.extend(stages[at].depends_on.iter().filter(|it| seen.insert(**it)));
    }
    seen.contains(&to)
}
