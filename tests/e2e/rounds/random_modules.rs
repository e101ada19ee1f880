//! Generated modules: each converges, and takes one round if plain Terraform can apply it.
//!
//! `STACK_E2E_SEEDS=FROM..TO` chooses other seeds.

use std::fmt::Write;

use stack_e2e::Test;

use crate::modules::*;
use crate::seeds::{self, Dice};

#[test]
fn a_few_seeds() {
    (0..2).for_each(converges);
}

#[test]
#[ignore = "full tier"]
fn many_seeds() {
    seeds::chosen(2..12).for_each(converges);
}

fn converges(seed: u64) {
    let t = Test::isolated();
    let source = Generator {
        dice: Dice(seed),
        t: &t,
    }
    .module(".", 2);
    println!("seed {seed}:\n{source}");
    t.terraform(".", &["init"]).success();
    let plain_can_apply = t.terraform(".", &["plan"]).code == 0;

    t.apply();
    assert_converged(&t, ".");
    assert_eq!(t.applies().len() == 1, plain_can_apply, "{:?}", t.applies());
    assert_eq!(t.applies().last(), Some(&vec![]));

    // Every number is drawn again, so counts and keys change.
    t.set_env("TF_VAR_number", "2").apply();
    assert_converged(&t, ".");
    t.destroy();
    assert_eq!(resources(&t, "."), [""; 0]);
}

struct Generator<'a> {
    dice: Dice,
    t: &'a Test,
}

impl Generator<'_> {
    /// Later values are likelier, which makes chains.
    fn pick(&mut self, numbers: &[String]) -> String {
        let position = self
            .dice
            .below(numbers.len())
            .max(self.dice.below(numbers.len()));
        numbers[position].clone()
    }

    /// Writes a module whose values are all 1 or 2, and returns its text and that of its children.
    fn module(&mut self, dir: &str, depth: usize) -> String {
        let mut text = "variable \"number\" {\n  type = number\n  default = 1\n}\nresource \"terraform_data\" \"always\" {}\n".to_owned();
        let mut children = String::new();
        let mut numbers = vec!["1".to_owned(), "var.number".to_owned()];
        for index in 0..2 + self.dice.below(3) {
            let (name, size, argument) = (
                format!("n{index}"),
                self.pick(&numbers),
                self.pick(&numbers),
            );
            let (repetition, first) = match self.dice.below(4) {
                0 => (format!("count = {size}"), "[0]"),
                1 => (
                    format!("for_each = toset([for i in range({size}) : \"k ${{i}}\"])"),
                    "[\"k 0\"]",
                ),
                _ => (String::new(), ""),
            };
            let (header, body, value) = match self.dice.below(if depth == 0 { 3 } else { 5 }) {
                0 => (
                    format!("resource \"random_integer\" \"{name}\""),
                    format!("min = 1\n  max = 2\n  seed = \"s${{{argument}}}\""),
                    format!("random_integer.{name}{first}.result"),
                ),
                1 => {
                    let attribute = ["input", "output"][self.dice.below(2)];
                    let header = format!("resource \"terraform_data\" \"{name}\"");
                    (
                        header,
                        format!("input = {argument}"),
                        format!("terraform_data.{name}{first}.{attribute}"),
                    )
                }
                2 => {
                    writeln!(text, "locals {{ {name} = max({size}, {argument}) }}").unwrap();
                    numbers.push(format!("local.{name}"));
                    continue;
                }
                _ => {
                    children += &self.module(&format!("{dir}/{name}"), depth - 1);
                    let body = format!("source = \"./{name}\"\n  number = {argument}");
                    (
                        format!("module \"{name}\""),
                        body,
                        format!("module.{name}{first}.number"),
                    )
                }
            };
            writeln!(text, "{header} {{\n  {repetition}\n  {body}\n}}").unwrap();
            numbers.push(value);
        }
        writeln!(
            text,
            "output \"number\" {{ value = {} }}",
            self.pick(&numbers)
        )
        .unwrap();
        self.t.write(format!("{dir}/main.tf"), &text);
        format!("# {dir}\n{text}{children}")
    }
}
