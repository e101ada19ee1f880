//! The flagship example is killed or interrupted at a random moment, and the same command is rerun.
//!
//! An even seed breaks an apply and an odd one a destroy, so each leaves what the next one needs.

mod moment;
mod world;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};

use stack_e2e::Signal;

use self::moment::{Timeline, Whereabouts};
use self::world::{Goal, World};
use crate::seeds::{self, Dice};

const SIGNALS: [(Signal, &str); 4] = [
    (Signal::KILL, "SIGKILL"),
    (Signal::KILL, "SIGKILL"),
    (Signal::INT, "SIGINT"),
    (Signal::TERM, "SIGTERM"),
];

#[test]
fn a_few_moments() {
    survives(0..2);
}

#[test]
fn many_moments() {
    survives(seeds::chosen(2..4));
}

fn survives(seeds: Range<u64>) {
    let mut world = World::new();
    let timelines = [Goal::Apply, Goal::Destroy].map(|goal| {
        let timeline = Timeline::record(world.start(goal));
        world.assert_reached(goal);
        (goal, timeline)
    });

    let mut counts = BTreeMap::<String, usize>::new();
    let mut failed = Vec::new();
    for seed in seeds {
        let (goal, timeline) = &timelines[usize::from(seed % 2 == 1)];
        let trial = AssertUnwindSafe(|| break_and_rerun(&mut world, *goal, timeline, seed));
        if let Ok(facts) = panic::catch_unwind(trial) {
            for fact in facts {
                *counts.entry(fact).or_default() += 1;
            }
        } else {
            say(&format!("seed {seed}: FAILED"));
            failed.push(seed);
            drop(world);
            world = World::new();
        }
    }
    for (fact, count) in counts {
        say(&format!("{count:4}  {fact}"));
    }
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}

/// Returns what there is to count about the trial.
fn break_and_rerun(world: &mut World, goal: Goal, timeline: &Timeline, seed: u64) -> Vec<String> {
    let mut dice = Dice(seed);
    let (signal, name) = SIGNALS[dice.below(SIGNALS.len())];
    let mut facts = vec![format!("{name} in {}", goal.command())];
    let (broken, at) = loop {
        world.prepare_for(goal);
        let mut running = world.start(goal);
        let is_in_time = timeline.moment(&mut dice).wait(&mut running);
        let so_far = running.output();
        if is_in_time {
            running.signal_group(signal);
        }
        let run = running.wait();
        if run.code != 0 {
            break (run, Whereabouts::after(&so_far));
        }
        // The run was over first, which tests nothing, so the seed draws another moment.
        world.assert_reached(goal);
        facts.push("moments that came too late and were drawn again".to_owned());
    };
    say(&format!("seed {seed}: {} at {at}", facts[0]));
    facts.push(format!("at {at}"));

    if signal == Signal::KILL {
        broken.exits(-signal.as_raw());
    } else {
        broken.exits(128 + signal.as_raw());
        world.assert_tidy();
    }
    // At once, so that a killed run's tools may still be going.
    let rerun = world.start(goal).wait().success();
    if rerun.stdout.contains("which a killed run left running") {
        facts.push("reruns that waited for a killed run's tool".to_owned());
    }
    world.assert_reached(goal);
    facts.push("reruns that converged".to_owned());
    facts
}

/// Not `eprintln!`, whose output is hidden for a test that passes.
fn say(line: &str) {
    let line = format!("chaos: {line}\n");
    io::stderr().write_all(line.as_bytes()).unwrap();
}
