//! The aws workloads: a real provider, and state and ledger in S3, against Terragrunt.

mod account;
mod checkout;

use anyhow::Result;

use self::checkout::{Action, Checkout, World};
use super::report::{Row, Target};
use super::roots::Roots;
use super::track::{Contender, Track};

/// What `--rows` takes.
pub(super) const ROWS: [&str; 8] = [
    "look", "first", "plan", "apply", "clone", "leaf", "destroy", "gogc",
];

/// What `stack` sets to make the engine quicker, and anyone can.
const TUNING: [(&str, &str); 2] = [("GOGC", "400"), ("TF_LOG_SDK", "off")];

const MODULE: &str = r#"variable "first" { default = "none" }
variable "second" { default = "none" }

provider "aws" {}

resource "aws_ssm_parameter" "this" {
  name           = local.name
  description    = "Benchmark"
  type           = "String"
  insecure_value = "${var.first} ${var.second}"
}

output "id" { value = aws_ssm_parameter.this.arn }
"#;

/// Four roots that do not read each other.
pub(super) fn independent(track: &Track) -> Result<Vec<Row>> {
    let world = World::new(track, 1, 4, MODULE)?;
    let row = |title, target: Option<Target>| Row::new(format!("aws: {title}"), target);
    let mut look = row("look, then apply", Some(Target::OfRival(0.9)));
    let mut first = row("first `apply`", Some(Target::OfRival(1.55)));
    let mut destroy = row("`destroy`", Some(Target::OfRival(1.55)));
    let mut plan = row("no-op `plan`", Some(Target::Floor(0.85)));
    let mut apply = row("no-op `apply`", Some(Target::Floor(0.85)));
    let mut tuned_first = row("first `apply`, the floor tuned like `stack`", None);
    let mut tuned_plan = row("no-op `plan`, the floor tuned like `stack`", None);
    let mut unedited = Row::new(
        "aws, fresh clone: `plan --changed`, nothing edited",
        [Target::NoInit, Target::Rival(20.0)],
    );
    let mut leaf = LeafRows::new("aws", &world);

    let mut all = Vec::new();
    for run in 0..track.runs {
        // One first apply sets up all the rows that follow it, and later runs too if it may stay.
        let follows = ["first", "plan", "apply", "clone", "leaf", "destroy"];
        if follows.iter().any(|it| wants(track, it)) {
            if run == 0 || wants(track, "first") || wants(track, "destroy") {
                all = checkouts(&world, run, &Contender::ALL)?;
                race(&all, Action::FirstApply, &mut first)?;
            } else {
                all.rotate_left(1);
            }
            if wants(track, "plan") {
                race(&all, Action::Plan, &mut plan)?;
            }
            if wants(track, "apply") {
                race(&all, Action::Apply, &mut apply)?;
            }
            if wants(track, "clone") {
                plan_in_fresh_clones(&all, &mut unedited)?;
            }
            if wants(track, "leaf") {
                leaf.run(&all)?;
            }
            if wants(track, "destroy") {
                race(&all, Action::Destroy, &mut destroy)?;
            }
        }
        if wants(track, "look") {
            let both = checkouts(&world, run, &[Contender::Stack, Contender::Rival])?;
            race(&both, Action::LookThenApply, &mut look)?;
        }
        if wants(track, "gogc") {
            let mut tuned = checkouts(&world, run, &[Contender::Floor])?;
            (tuned.iter_mut()).for_each(|it| it.env.extend(TUNING));
            race(&tuned, Action::FirstApply, &mut tuned_first)?;
            race(&tuned, Action::Plan, &mut tuned_plan)?;
        }
    }
    for (tuned, usual) in [(&mut tuned_first, &first), (&mut tuned_plan, &plan)] {
        if tuned.has_samples() {
            tuned.share(Contender::Stack, usual);
        }
    }
    let first = wants(track, "first").then_some(first);
    let rest = [destroy, plan, apply, tuned_first, tuned_plan, unedited];
    let rows = [look].into_iter().chain(first).chain(rest).chain(leaf.rows);
    Ok(rows.filter(Row::has_samples).collect())
}

/// Two layers of two roots. Looking and then applying sets up the other rows.
pub(super) fn layers(track: &Track) -> Result<Vec<Row>> {
    let world = World::new(track, 2, 2, MODULE)?;
    let mut look = Row::new("aws layers: look, then apply", [Target::OfRival(0.9)]);
    let mut destroy = Row::new("aws layers: `destroy`", [Target::OfRival(1.55)]);
    let mut leaf = LeafRows::new("aws layers", &world);
    for run in 0..track.runs {
        let both = checkouts(&world, run, &[Contender::Stack, Contender::Rival])?;
        race(&both, Action::LookThenApply, &mut look)?;
        if wants(track, "leaf") {
            leaf.run(&both)?;
        }
        if wants(track, "destroy") {
            race(&both, Action::Destroy, &mut destroy)?;
        }
    }
    let rows = [look, destroy].into_iter().chain(leaf.rows);
    Ok(rows.filter(Row::has_samples).collect())
}

fn wants(track: &Track, row: &str) -> bool {
    track.rows.is_empty() || track.rows.iter().any(|it| it == row)
}

/// A new checkout for each of `some`, in the order of that run.
fn checkouts<'a>(
    world: &'a World<'a>,
    run: usize,
    some: &[Contender],
) -> Result<Vec<Checkout<'a>>> {
    let mut all = Contender::in_turn(run).to_vec();
    all.retain(|who| some.contains(who) && (!world.track.is_alone || *who == Contender::Stack));
    all.into_iter()
        .map(|who| Checkout::new(world, who))
        .collect()
}

fn race(checkouts: &[Checkout<'_>], action: Action, row: &mut Row) -> Result<()> {
    for checkout in checkouts {
        row.record(checkout.who, checkout.run(action)?);
    }
    Ok(())
}

fn plan_in_fresh_clones(applied: &[Checkout<'_>], row: &mut Row) -> Result<()> {
    let changed = ["plan", "--changed", "--detailed-exitcode"];
    for checkout in applied {
        let sample = match checkout.who {
            Contender::Stack => checkout
                .fresh_clone()?
                .stack_saying(&changed, "No changes")?,
            Contender::Rival => checkout.fresh_clone()?.run(Action::Plan)?,
            Contender::Floor => continue,
        };
        row.record(checkout.who, sample);
    }
    Ok(())
}

/// The commands of `stack` that are about the last root. Each gets a fresh clone of its own.
struct LeafRows {
    leaf: String,
    rows: [Row; 3],
}

impl LeafRows {
    fn new(workload: &str, world: &World<'_>) -> Self {
        let leaf = Roots::name(world.roots.count() - 1);
        let rows = [
            (
                "`plan --changed`, one leaf edited",
                Target::OnlyFor(leaf.clone()),
            ),
            ("`plan --only` one leaf", Target::OnlyFor(leaf.clone())),
            ("`output`", Target::NoToolProcess),
        ];
        let row = |(title, target)| Row::new(format!("{workload}, fresh clone: {title}"), [target]);
        Self {
            leaf,
            rows: rows.map(row),
        }
    }

    fn run(&mut self, applied: &[Checkout<'_>]) -> Result<()> {
        let (who, stage) = (Contender::Stack, format!("terraform.{}", self.leaf));
        let [edited, only, output] = &mut self.rows;
        for checkout in applied.iter().filter(|it| it.who == who) {
            let clone = checkout.fresh_clone()?;
            clone.edit(&self.leaf)?;
            edited.record(
                who,
                clone.stack_saying(&["plan", "--changed"], "1 to update")?,
            );

            let args = ["plan", "--detailed-exitcode", "--only", &stage];
            only.record(
                who,
                checkout.fresh_clone()?.stack_saying(&args, "No changes")?,
            );

            let args = ["output", "--raw", &format!("{stage}.outputs.id")];
            output.record(
                who,
                checkout.fresh_clone()?.stack_saying(&args, "arn:aws:ssm")?,
            );
        }
        Ok(())
    }
}
