//! Generated modules that are built, edited twice and destroyed, with plain Terraform as the oracle.
//!
//! Each day, plain Terraform applies the module first. Then the state and the world are put back,
//! and `stack` applies it. It must converge. Where the plain apply did too, `stack` must reach the
//! same state, and in one untargeted apply with nothing deferred unless a promise stands in the way.
//!
//! `STACK_E2E_SEEDS=FROM..TO` chooses other seeds.

mod numbers;
mod servers;
mod world;

use std::panic;

use serde_json::Value;
use stack_e2e::Test;

use self::numbers::Module;
use self::servers::Server;
use self::world::World;
use crate::modules::*;
use crate::seeds::{self, Dice};

#[test]
fn a_few_seeds() {
    let days: Vec<_> = [4, 6].into_iter().flat_map(live).collect();
    // If a change to the generator loses one of these, choose other seeds.
    for demand in [Demand::Convergence, Demand::OneApply] {
        assert!(days.contains(&demand), "{days:?}");
    }
}

#[test]
#[ignore = "full tier"]
fn many_seeds() {
    let fails = |seed: &u64| panic::catch_unwind(|| live(*seed)).is_err();
    let failed: Vec<_> = seeds::chosen(0..20).filter(fails).collect();
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}

/// What is asked of `stack` on one day. Each includes those above it.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Demand {
    /// The plain apply failed, or left changes for the next plan.
    Convergence,
    /// A provider's settings are unknown or about to differ, or its server is created or replaced.
    SameState,
    /// Keys are deleted, and so is something that they may need unseen. They get their own round.
    SamePlan,
    OneApply,
}

/// Returns the demands of the days after the first.
fn live(seed: u64) -> Vec<Demand> {
    let t = Test::isolated();
    let world = World::new(&t);
    let mut dice = Dice(seed);
    let mut root = Root::generate(&mut dice);
    let mut demands = Vec::new();
    for day in 1..=3 {
        println!("seed {seed}, day {day}:");
        let yesterday = root.servers.clone();
        if day > 1 {
            root.edit(&mut dice);
        }
        root.write(&t, &world);
        let demand = apply_both_ways(&t, &world, &yesterday, &root.servers);
        demands.extend((day > 1).then_some(demand));
    }

    println!("seed {seed}, destroy:");
    if dice.one_in(2) {
        // Half of the destroys meet an edit that was never applied.
        root.number += 1;
        root.servers.iter_mut().for_each(Server::retag);
        root.write(&t, &world);
    }
    world.watch(|| t.destroy());
    let left = world.snapshot();
    assert!(left.is_empty(), "{:?}", resources(&t, "."));
    assert_eq!(left.file_names(), [""; 0]);
    demands
}

fn apply_both_ways(t: &Test, world: &World, yesterday: &[Server], today: &[Server]) -> Demand {
    let before = world.snapshot();
    let plain = PlainApply::run(t);
    let expected = world.snapshot();
    world.restore(&before);

    let unsettles = |(old, new): (&Server, &Server)| match plain
        .action_on(&format!("terraform_data.{}", new.name()))
    {
        Some("update") => new.is_unsettled_by_update(old),
        other => other.is_some(),
    };
    let demand = if !plain.has_converged {
        Demand::Convergence
    } else if yesterday.iter().zip(today).any(unsettles) {
        Demand::SameState
    } else if plain.deletes_keys_and_more() {
        Demand::SamePlan
    } else {
        Demand::OneApply
    };
    println!("demand: {demand:?}");

    if demand >= Demand::SamePlan {
        let plan = world.watch(|| t.plan());
        let mut shown = changes(&plan["stages"][0]);
        shown.sort();
        assert_eq!(shown, plain.changes);
        assert_eq!(deferred(&plan["stages"][0]), [""; 0]);
    }
    world.watch(|| t.apply());
    let applies = t.applies();
    assert!(applies.last().is_none_or(Vec::is_empty), "{applies:?}");
    if demand == Demand::OneApply {
        assert!(applies.len() <= 1, "{applies:?}");
    }
    if demand == Demand::Convergence {
        assert_converged(t, ".");
    } else {
        assert_eq!(world.snapshot().lines(&before), expected.lines(&before));
    }
    demand
}

struct Root {
    number: usize,
    module: Module,
    servers: Vec<Server>,
}

impl Root {
    fn generate(dice: &mut Dice) -> Self {
        let module = Module::generate(dice, 0);
        let servers = 0..dice.pick(&[0, 1, 1, 2]);
        let servers = servers.map(|index| Server::generate(dice, index, &module));
        Self {
            number: 1,
            servers: servers.collect(),
            module,
        }
    }

    fn edit(&mut self, dice: &mut Dice) {
        if dice.one_in(4) {
            self.number = 3 - self.number;
        }
        (0..1 + dice.below(3)).for_each(|_| self.module.edit(dice));
        let were_in_use = self.servers.iter().all(|server| server.is_in_use);
        for server in &mut self.servers {
            server.edit(dice, &self.module);
        }
        // A limit of rounds: deletes behind two gates lose their order if the same edit also takes
        // away the reference that chained the gates.
        if let [first, second] = &mut self.servers[..] {
            second.is_in_use |= were_in_use && !first.is_in_use;
        }
    }

    fn write(&self, t: &Test, world: &World) {
        println!("number = {}", self.number);
        t.write("terraform.tfvars", format!("number = {}\n", self.number));
        self.module.write(t, ".");
        let mut previous = None;
        for server in &self.servers {
            let text = server.source(&self.module, &world.address(), previous);
            println!("# {}.tf\n{text}", server.name());
            t.write(format!("{}.tf", server.name()), text);
            previous = Some(server);
        }
    }
}

/// One `terraform apply`.
struct PlainApply {
    /// Whether it succeeded, and left nothing for the next plan.
    has_converged: bool,
    /// What it planned, as `action address`, sorted.
    changes: Vec<String>,
}

impl PlainApply {
    fn run(t: &Test) -> Self {
        t.terraform(".", &["init", "-no-color"]).success();
        let run = t.terraform(".", &["apply", "-auto-approve", "-json"]);
        let line = |event: &Value| {
            let change = &event["change"];
            let (action, address) = (
                change["action"].as_str()?,
                change["resource"]["addr"].as_str()?,
            );
            let is_change = event["type"] == "planned_change" && action != "read";
            is_change.then(|| format!("{action} {address}"))
        };
        let mut changes: Vec<_> = run.events().iter().filter_map(line).collect();
        changes.sort();
        let plan = || t.terraform(".", &["plan", "-detailed-exitcode", "-no-color"]);
        Self {
            has_converged: run.code == 0 && plan().code == 0,
            changes,
        }
    }

    fn action_on(&self, address: &str) -> Option<&str> {
        let mut changes = self.changes.iter();
        changes.find_map(|change| change.strip_suffix(address)?.strip_suffix(' '))
    }

    fn deletes_keys_and_more(&self) -> bool {
        let changes = self
            .changes
            .iter()
            .filter_map(|change| change.split_once(' '));
        let removed = changes.filter(|(action, _)| matches!(*action, "delete" | "replace"));
        let (keys, more): (Vec<_>, Vec<_>) =
            removed.partition(|(_, address)| address.starts_with("consul_keys."));
        !keys.is_empty() && !more.is_empty()
    }
}
