//! Decides what starts when. It has no clock and does no I/O: inputs go in, effects come out.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use petgraph::Direction;
use petgraph::algo::toposort;

use super::node::{Edges, NodeId, NodeMap};

/// A node first expands into jobs, one for each instance, and ends when they all have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Input {
    Begin,
    Expanded {
        node: NodeId,
        jobs: usize,
    },
    ExpansionFailed {
        node: NodeId,
    },
    JobEnded {
        node: NodeId,
        succeeded: bool,
    },
    /// A slot from [`Scheduler::borrow_slot`] is free again.
    SlotReturned,
    /// Nothing new may start.
    Stop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    Expand {
        node: NodeId,
    },
    Start {
        node: NodeId,
        job: usize,
    },
    /// The job will never start.
    Cancel {
        node: NodeId,
        job: usize,
    },
    /// Comes once for each node, and before anything that depends on it expands.
    Close {
        node: NodeId,
        end: End,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum End {
    Succeeded,
    Failed,
    Skipped {
        cause: NodeId,
    },
    /// Stopped before it expanded.
    Cancelled,
}

#[derive(Clone, Copy)]
enum State {
    Waiting { dependencies: usize },
    Expanding,
    Running { jobs: usize, succeeded: bool },
    Closed,
}

pub(crate) struct Scheduler {
    states: NodeMap<State>,
    dependents: NodeMap<Vec<NodeId>>,
    /// The cost of the longest path that starts at each node.
    urgency: NodeMap<u64>,
    queue: BinaryHeap<(u64, Reverse<(NodeId, usize)>)>,
    expanding: usize,
    /// Jobs, and borrowed slots.
    running: usize,
    parallelism: usize,
    fail_fast: bool,
    stopped: bool,
}

impl Scheduler {
    /// `order` must have no cycle. `costs` only decides what starts first.
    pub(crate) fn new(
        order: &Edges,
        costs: NodeMap<u64>,
        parallelism: usize,
        fail_fast: bool,
    ) -> Self {
        let waiting = |node| State::Waiting {
            dependencies: order.neighbors_directed(node, Direction::Incoming).count(),
        };
        let dependents = |node| {
            let mut dependents = Vec::from_iter(order.neighbors(node));
            dependents.sort_unstable();
            dependents
        };
        Self {
            states: order.node_indices().map(waiting).collect(),
            urgency: longest_paths(order, costs),
            dependents: order.node_indices().map(dependents).collect(),
            queue: BinaryHeap::new(),
            expanding: 0,
            running: 0,
            parallelism: parallelism.max(1),
            fail_fast,
            stopped: false,
        }
    }

    pub(crate) fn handle(&mut self, input: Input) -> Vec<Effect> {
        let mut effects = Vec::new();
        match input {
            Input::Begin => self
                .states
                .ids()
                .for_each(|node| self.expand_if_free(node, &mut effects)),
            Input::Expanded { node, jobs } => {
                self.expanding -= 1;
                self.states[node] = State::Running {
                    jobs,
                    succeeded: true,
                };
                self.queue
                    .extend((0..jobs).map(|job| (self.urgency[node], Reverse((node, job)))));
                self.close_if_finished(node, &mut effects);
            }
            Input::ExpansionFailed { node } => {
                self.expanding -= 1;
                self.stopped |= self.fail_fast;
                self.close(node, End::Failed, &mut effects);
            }
            Input::JobEnded { node, succeeded } => {
                self.running -= 1;
                self.stopped |= self.fail_fast && !succeeded;
                self.end_job(node, succeeded, &mut effects);
            }
            Input::SlotReturned => self.running -= 1,
            Input::Stop => self.stopped = true,
        }
        if self.stopped {
            self.cancel(&mut effects)
        } else {
            self.dispatch(&mut effects)
        }
        effects
    }

    /// A slot that no job can use now.
    pub(crate) fn has_spare_slot(&self) -> bool {
        !self.stopped && self.expanding == 0 && self.running < self.parallelism
    }

    pub(crate) fn borrow_slot(&mut self) {
        self.running += 1;
    }

    fn expand_if_free(&mut self, node: NodeId, effects: &mut Vec<Effect>) {
        if matches!(self.states[node], State::Waiting { dependencies: 0 }) && !self.stopped {
            self.states[node] = State::Expanding;
            self.expanding += 1;
            effects.push(Effect::Expand { node });
        }
    }

    fn end_job(&mut self, node: NodeId, job_succeeded: bool, effects: &mut Vec<Effect>) {
        if let State::Running { jobs, succeeded } = &mut self.states[node] {
            *jobs -= 1;
            *succeeded &= job_succeeded;
        }
        self.close_if_finished(node, effects);
    }

    fn close_if_finished(&mut self, node: NodeId, effects: &mut Vec<Effect>) {
        if let State::Running { jobs: 0, succeeded } = self.states[node] {
            self.close(
                node,
                if succeeded {
                    End::Succeeded
                } else {
                    End::Failed
                },
                effects,
            );
        }
    }

    fn close(&mut self, node: NodeId, end: End, effects: &mut Vec<Effect>) {
        self.states[node] = State::Closed;
        effects.push(Effect::Close { node, end });
        let mut next = self.dependents[node].clone();
        next.reverse();
        while let Some(dependent) = next.pop() {
            let State::Waiting { dependencies } = &mut self.states[dependent] else {
                continue;
            };
            if end == End::Succeeded {
                *dependencies -= 1;
                self.expand_if_free(dependent, effects);
            } else {
                self.states[dependent] = State::Closed;
                effects.push(Effect::Close {
                    node: dependent,
                    end: End::Skipped { cause: node },
                });
                next.extend(&self.dependents[dependent]);
            }
        }
    }

    /// Waits for all expansions first, so that the most urgent job gets the free slot.
    fn dispatch(&mut self, effects: &mut Vec<Effect>) {
        while self.expanding == 0 && self.running < self.parallelism {
            let Some((_, Reverse((node, job)))) = self.queue.pop() else {
                return;
            };
            self.running += 1;
            effects.push(Effect::Start { node, job });
        }
    }

    fn cancel(&mut self, effects: &mut Vec<Effect>) {
        for node in self.states.ids() {
            if matches!(self.states[node], State::Waiting { .. }) {
                self.states[node] = State::Closed;
                effects.push(Effect::Close {
                    node,
                    end: End::Cancelled,
                });
            }
        }
        while let Some((_, Reverse((node, job)))) = self.queue.pop() {
            effects.push(Effect::Cancel { node, job });
            self.end_job(node, false, effects);
        }
    }
}

fn longest_paths(order: &Edges, mut lengths: NodeMap<u64>) -> NodeMap<u64> {
    for node in toposort(order, None).into_iter().flatten().rev() {
        let onward = order.neighbors(node).map(|next| lengths[next]).max();
        lengths[node] = lengths[node].saturating_add(onward.unwrap_or_default());
    }
    lengths
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet, VecDeque};

    use proptest::prelude::*;

    use super::*;

    #[derive(Clone, Debug)]
    struct Case {
        dependencies: Vec<Vec<usize>>,
        jobs: Vec<usize>,
        failing: Vec<bool>,
        parallelism: usize,
        fail_fast: bool,
        stop_after: Option<usize>,
        picks: Vec<usize>,
    }

    fn cases() -> impl Strategy<Value = Case> {
        let node = (
            prop::collection::vec(any::<usize>(), 0..3),
            0..4usize,
            prop::bool::weighted(0.15),
        );
        let picks = prop::collection::vec(any::<usize>(), 1..8);
        (
            prop::collection::vec(node, 1..14),
            1..4usize,
            any::<bool>(),
            prop::option::of(0..10usize),
            picks,
        )
            .prop_map(|(nodes, parallelism, fail_fast, stop_after, picks)| Case {
                dependencies: (nodes.iter().enumerate())
                    .map(|(index, node)| {
                        node.0
                            .iter()
                            .filter(|_| index > 0)
                            .map(|pick| pick % index)
                            .collect()
                    })
                    .collect(),
                jobs: nodes.iter().map(|node| node.1).collect(),
                failing: nodes.iter().map(|node| node.2).collect(),
                parallelism,
                fail_fast,
                stop_after,
                picks,
            })
    }

    /// Drives a case to its end, checking each effect as it comes.
    fn drive(case: &Case) -> (BTreeMap<usize, End>, Vec<usize>) {
        let mut order = Edges::new();
        for before in &case.dependencies {
            let node = order.add_node(());
            order.extend_with_edges(before.iter().map(|before| (NodeId::new(*before), node)));
        }
        let costs = case.jobs.iter().map(|_| 1).collect();
        let mut scheduler = Scheduler::new(&order, costs, case.parallelism, case.fail_fast);
        let mut effects = VecDeque::from(scheduler.handle(Input::Begin));
        let (mut ends, mut decided, mut running, mut started) =
            (BTreeMap::new(), BTreeSet::new(), vec![], vec![]);
        let mut stopped = false;
        for turn in 0.. {
            while let Some(effect) = effects.pop_front() {
                match effect {
                    Effect::Expand { node } => {
                        assert!(
                            case.dependencies[node.index()]
                                .iter()
                                .all(|before| ends[before] == End::Succeeded)
                        );
                        effects.extend(scheduler.handle(match case.jobs[node.index()] {
                            0 if case.failing[node.index()] => Input::ExpansionFailed { node },
                            jobs => Input::Expanded { node, jobs },
                        }));
                    }
                    Effect::Start { node, job } => {
                        assert!(decided.insert((node, job)) && !stopped);
                        running.push(node);
                        started.push(node.index());
                        assert!(running.len() <= case.parallelism);
                    }
                    Effect::Cancel { node, job } => assert!(decided.insert((node, job))),
                    Effect::Close { node, end } => {
                        assert!(
                            ends.insert(node.index(), end).is_none() && !running.contains(&node)
                        );
                    }
                }
            }
            if running.is_empty() {
                break;
            }
            let input = if case.stop_after == Some(turn) {
                stopped = true;
                Input::Stop
            } else {
                let node = running.swap_remove(case.picks[turn % case.picks.len()] % running.len());
                stopped |= case.fail_fast && case.failing[node.index()];
                Input::JobEnded {
                    node,
                    succeeded: !case.failing[node.index()],
                }
            };
            effects.extend(scheduler.handle(input));
        }
        (ends, started)
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::with_cases(2000)
        })]

        #[test]
        fn every_node_ends_once_and_none_starts_early(case in cases()) {
            prop_assert_eq!(drive(&case).0.len(), case.jobs.len());
        }

        #[test]
        fn a_failure_skips_only_its_dependents(case in cases()) {
            let case = Case { fail_fast: false, stop_after: None, ..case };
            let (ends, _) = drive(&case);
            for (node, end) in &ends {
                let free = case.dependencies[*node].iter().all(|before| ends[before] == End::Succeeded);
                match end {
                    End::Skipped { cause } => prop_assert!(!free && ends[&cause.index()] == End::Failed),
                    _ => prop_assert!(free && (*end == End::Failed) == case.failing[*node]),
                }
            }
        }
    }

    #[test]
    fn the_longest_path_starts_first() {
        let case = Case {
            dependencies: vec![vec![], vec![], vec![1], vec![2]],
            jobs: vec![1; 4],
            failing: vec![false; 4],
            parallelism: 1,
            fail_fast: false,
            stop_after: None,
            picks: vec![0],
        };
        assert_eq!(drive(&case).1, [1, 2, 0, 3]);
    }
}
