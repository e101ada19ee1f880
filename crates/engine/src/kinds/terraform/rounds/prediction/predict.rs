//! The rounds that gates add up to.

use stack_hcl_parse::terraform::{Foresight, ModuleTree, NodeId, NodeSet, RootValues};

use super::forecast::forecasts;
use super::obstacle::Obstacle;
use crate::kinds::terraform::rounds::gates::explanation::Explanation;
use crate::kinds::terraform::rounds::gates::gate::Gate;
use crate::kinds::terraform::rounds::gates::links::{Links, is_unread_module};
use crate::kinds::terraform::rounds::targets::covering;
use crate::plan::{Reason, Round};

/// The rounds expected for `remaining`, if all of it is still to be created and the rest exists.
/// The last is untargeted.
pub(crate) fn predict(tree: &ModuleTree, gates: &[Gate], remaining: &NodeSet) -> Vec<Round> {
    let links = Links::of(tree, gates);
    let forecasts = forecasts(tree, &links, RootValues::Defaults);
    let obstacles = Obstacle::all(gates, &forecasts);
    let schedule = Schedule::of(tree, &links, &obstacles, remaining.clone());
    schedule.rounds(tree, &obstacles, |target| vec![tree.label(target)])
}

pub(super) struct Schedule {
    /// All rounds but the last.
    pub targeted: Vec<Targeted>,
    /// The modules that could not be read, and whose round depends on what they hold.
    pub unplaced: NodeSet,
}

pub(super) struct Targeted {
    /// Resources and module calls.
    targets: NodeSet,
    /// The obstacles that it clears, by position, each with the cause that lies in this round.
    pub cleared: Vec<(usize, Explanation)>,
}

impl Schedule {
    pub fn of(
        tree: &ModuleTree,
        links: &Links,
        obstacles: &[Obstacle],
        mut remaining: NodeSet,
    ) -> Self {
        remaining.retain(|id| tree.node(*id).is_applied());
        let mut foresight = Foresight::new(tree, RootValues::Defaults);
        let mut present = remaining.clone();
        present.retain(|id| foresight.exists(*id).is_some());
        let mut closed = Vec::from_iter(obstacles.iter().copied().enumerate());
        closed.retain(|(_, it)| it.counts() && !it.dependencies().is_disjoint(&remaining));

        // An unread module may have gates of its own, so a round takes it only if a gate needs it.
        let needed = links.before(closed.iter().flat_map(|(_, it)| it.direct()).copied());
        let (early, spare): (NodeSet, NodeSet) = (present.iter())
            .filter(|id| is_unread_module(tree, **id))
            .partition(|id| needed.contains(id));
        let sure_links = links.without_guesses();
        let (mut targeted, mut unplaced, mut surely_blocked) =
            (Vec::new(), NodeSet::new(), NodeSet::new());
        while !closed.is_empty() {
            let subjects = || closed.iter().map(|(_, it)| it.subject());
            let blocked = links.behind(subjects().chain(spare.iter().copied()));
            let mut targets = covering(tree, remaining.iter().copied(), &blocked, &[]);
            if targets.is_empty() {
                break;
            }
            surely_blocked = sure_links.behind(subjects());
            unplaced.extend(&(&early & &blocked) - &surely_blocked);
            let applied = &remaining - &blocked;
            remaining.retain(|id| blocked.contains(id));
            let pending = &applied & &present;
            let opened = closed.extract_if(.., |(_, it)| it.dependencies().is_disjoint(&remaining));
            let explain = |(position, it): (usize, Obstacle)| {
                let is_off = it.direct().is_disjoint(&pending);
                (
                    position,
                    it.explanation(tree, if is_off { &applied } else { &pending }),
                )
            };
            let cleared = opened.map(explain).collect();
            targets.retain(|id| tree.address(*id).is_some());
            if !targets.is_empty() {
                targeted.push(Targeted { targets, cleared });
            }
        }
        unplaced.extend(&spare - &surely_blocked);
        Self { targeted, unplaced }
    }

    /// `spell` gives the `-target` addresses of a resource or a module call.
    pub fn rounds(
        &self,
        tree: &ModuleTree,
        obstacles: &[Obstacle],
        mut spell: impl FnMut(NodeId) -> Vec<String>,
    ) -> Vec<Round> {
        let reasons = |(position, explanation): &(usize, Explanation)| {
            let alongside = obstacles[*position].alongside_reason(tree);
            [explanation.reason(tree)].into_iter().chain(alongside)
        };
        let targeted = self.targeted.iter().map(|it| {
            let reasons = it.cleared.iter().flat_map(reasons).collect();
            predicted(it.targets.iter().copied().flat_map(&mut spell), reasons)
        });
        targeted.chain([predicted([], Vec::new())]).collect()
    }
}

pub(super) fn predicted(targets: impl IntoIterator<Item = String>, reasons: Vec<Reason>) -> Round {
    let mut targets = Vec::from_iter(targets);
    targets.sort();
    Round {
        targets,
        reasons,
        predicted: true,
    }
}
