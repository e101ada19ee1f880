//! Plays many seeded histories. `STACK_SEEDS=FROM..TO` chooses them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

use tokio::runtime::{Builder, Runtime};

use super::history::History;

const HISTORIES: u64 = 10_000;

/// Each of these has to happen in some history, or the simulation has stopped testing it.
const TO_BE_REACHED: usize = 12;

/// One thread and a paused clock, so that a seed always plays out the same.
fn runtime() -> Runtime {
    let mut builder = Builder::new_current_thread();
    builder.enable_time().start_paused(true).build().unwrap()
}

fn chosen_seeds() -> Option<Range<u64>> {
    let text = std::env::var("STACK_SEEDS").ok()?;
    let (from, to) = text.split_once("..").expect("STACK_SEEDS is FROM..TO");
    Some(from.parse().unwrap()..to.parse().unwrap())
}

#[test]
fn random_histories_keep_the_invariants() {
    let seeds = Mutex::new(chosen_seeds().unwrap_or(0..HISTORIES));
    let next_seed = || seeds.lock().unwrap().next();
    let reached = Mutex::new(BTreeMap::<_, usize>::new());
    let failures = Mutex::new(BTreeMap::new());
    let play = || {
        let runtime = runtime();
        while let Some(seed) = next_seed() {
            let mut history = History::new(seed);
            if let Err(broken) = runtime.block_on(history.play()) {
                failures
                    .lock()
                    .unwrap()
                    .insert(seed, (broken, history.story));
            }
            for sign in history.reached {
                *reached.lock().unwrap().entry(sign).or_default() += 1;
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(play);
        }
    });
    let (reached, failures) = (
        reached.into_inner().unwrap(),
        failures.into_inner().unwrap(),
    );
    println!("histories that reached each: {reached:#?}");
    for (seed, (broken, _)) in failures.iter().take(20) {
        println!("seed {seed}: {broken}");
    }
    if let Some((seed, (broken, story))) = failures.first_key_value() {
        let (count, story, next) = (failures.len(), story.join("\n"), seed + 1);
        panic!(
            "{story}\n\n{count} histories failed. Seed {seed} broke {broken}\nPlay it again with STACK_SEEDS={seed}..{next}"
        );
    }
    assert!(chosen_seeds().is_some() || reached.len() == TO_BE_REACHED);
}

#[test]
fn a_seed_always_plays_out_the_same() {
    let story = |seed| {
        let mut history = History::new(seed);
        runtime().block_on(history.play()).ok();
        history.story
    };
    for seed in 0..50 {
        assert_eq!(story(seed), story(seed), "seed {seed}");
    }
}
