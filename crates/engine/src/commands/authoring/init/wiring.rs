//! Guesses, from names alone, which stage reads which.

use std::cmp::Reverse;

use crate::kinds::starter::{Candidate, Input};

/// Outputs so usual that the name alone says nothing.
const VAGUE: [&str; 3] = ["id", "name", "arn"];

/// The output that `input` of `stage` most likely takes, as an expression.
pub(super) fn source_of(input: &Input, stage: &Candidate, all: &[Candidate]) -> Option<String> {
    let wanted = letters(&input.name());
    let last_key = letters(input.keys.last()?);
    let mut matches = Vec::new();
    for producer in others(stage, all) {
        for output in &producer.outputs {
            // It only hands on what it was given.
            if producer.inputs.iter().any(|its| its.name() == *output) {
                continue;
            }
            let (name, by) = (letters(output), letters(&producer.name));
            // `vault_role` of the stage `web` is the output `web_role` of the stage `vault`.
            let ours = name.strip_prefix(&letters(&stage.name));
            let fits = [
                wanted == format!("{by}{name}"),
                wanted == name && !VAGUE.contains(&&*name),
                ours.is_some_and(|rest| wanted == rest || wanted == format!("{by}{rest}")),
                last_key == name && output.contains('_'),
            ];
            let rank = fits.iter().position(|fits| *fits);
            matches.extend(rank.map(|rank| (rank, producer, output)));
        }
    }
    let (_, producer, output) =
        (matches.into_iter()).min_by_key(|(rank, it, _)| (Reverse(nearness(stage, it)), *rank))?;
    Some(format!("{}.outputs.{output}", producer.address()))
}

/// The stages whose states `stage` reads through `terraform_remote_state`.
pub(super) fn read_by<'a>(stage: &'a Candidate, all: &'a [Candidate]) -> Vec<&'a Candidate> {
    let owner = |state| {
        others(stage, all)
            .filter(|it| it.state.as_ref() == Some(state))
            .max_by_key(|it| nearness(stage, it))
    };
    let mut owners: Vec<_> = stage.states_read.iter().filter_map(owner).collect();
    owners.sort_by_key(|it| &it.name);
    owners.dedup_by_key(|it| &it.name);
    owners
}

fn others<'a>(stage: &'a Candidate, all: &'a [Candidate]) -> impl Iterator<Item = &'a Candidate> {
    (all.iter()).filter(move |it| !std::ptr::eq(*it, stage))
}

/// `prod/app` is nearer to `prod/network` than to `dev/network`.
fn nearness(one: &Candidate, other: &Candidate) -> usize {
    let parts = one.path.iter().zip(&other.path);
    parts.take_while(|(a, b)| a == b).count()
}

/// The same for `vpc_id`, `vpc-id` and `vpcId`.
fn letters(name: &str) -> String {
    name.to_lowercase().replace(['_', '-'], "")
}
