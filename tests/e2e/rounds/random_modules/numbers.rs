//! A tree of modules in which each block makes a small number from earlier ones.
//!
//! A number may be unknown until apply, and may be a later block's `count` or `for_each`. None is
//! below 1, so every tree is valid, and only the order of work can make a plan of it fail.

use std::fmt::{self, Write};

use stack_e2e::Test;

use crate::seeds::Dice;

#[derive(Clone, Copy)]
pub enum Number {
    Literal(usize),
    /// The module's variable.
    Input,
    /// The value of the block with this index, or 1 once that is removed.
    Of(usize),
}

#[derive(Clone, Copy)]
enum Repetition {
    Once,
    Count,
    ForEach,
}

enum Kind {
    Random,
    /// Its `input` is known when it is planned, and its `output` is not.
    Data {
        attribute: &'static str,
        /// An earlier block whose changes replace it.
        trigger: Option<usize>,
    },
    Local,
    /// A data source that reads a file too early, as it gets the name through a local.
    Lookup,
    Call(Module),
}

struct Block {
    kind: Kind,
    repetition: Repetition,
    size: Number,
    argument: Number,
    /// A new one replaces the resource.
    generation: usize,
    creates_first: bool,
}

pub struct Module {
    /// 0 for the root.
    depth: usize,
    /// A removed block leaves a gap, so that the others keep their names.
    blocks: Vec<Option<Block>>,
    output: Number,
}

impl Module {
    pub fn generate(dice: &mut Dice, depth: usize) -> Self {
        let mut module = Self {
            depth,
            blocks: Vec::new(),
            output: Number::Input,
        };
        (0..2 + dice.below(3)).for_each(|_| module.add(dice));
        module.output = module.pick(dice);
        module
    }

    /// Any of the module's numbers. Later ones are likelier, which makes chains.
    pub fn pick(&self, dice: &mut Dice) -> Number {
        let choices = self.blocks.len() + 2;
        match dice.below(choices).max(dice.below(choices)) {
            0 => Number::Literal(1 + dice.below(2)),
            1 => Number::Input,
            position => Number::Of(position - 2),
        }
    }

    fn add(&mut self, dice: &mut Dice) {
        let index = self.blocks.len();
        let kind = match dice.below(8) {
            0 => Kind::Random,
            1 => Kind::Local,
            // The instances of a child would share the file.
            2 if self.depth == 0 => Kind::Lookup,
            3 | 4 if self.depth < 2 => Kind::Call(Self::generate(dice, self.depth + 1)),
            _ => Kind::Data {
                attribute: dice.pick(&["input", "output"]),
                trigger: (index > 0 && dice.one_in(3)).then(|| dice.below(index)),
            },
        };
        use Repetition::*;
        self.blocks.push(Some(Block {
            kind,
            repetition: dice.pick(&[Once, Once, Count, ForEach]),
            size: self.pick(dice),
            argument: self.pick(dice),
            generation: 0,
            creates_first: dice.one_in(3),
        }));
    }

    /// Makes one edit, here or in a child.
    pub fn edit(&mut self, dice: &mut Dice) {
        let index = dice.below(self.blocks.len());
        let Some(block) = &mut self.blocks[index] else {
            return self.add(dice);
        };
        match (&mut block.kind, dice.below(8)) {
            (_, 0) => self.add(dice),
            (_, 1) => self.blocks[index] = None,
            (Kind::Lookup, _) => block.generation += 1,
            (_, 2 | 3) if !matches!(block.repetition, Repetition::Once) => {
                block.size = block.size.other(dice);
            }
            (Kind::Call(child), 5..) => child.edit(dice),
            (Kind::Random | Kind::Data { .. }, 5..) => block.generation += 1,
            _ => block.argument = block.argument.other(dice),
        }
    }

    pub fn expression(&self, number: Number) -> String {
        let (index, block) = match number {
            Number::Literal(value) => return value.to_string(),
            Number::Input => return "var.number".to_owned(),
            Number::Of(index) => match &self.blocks[index] {
                Some(block) => (index, block),
                None => return "1".to_owned(),
            },
        };
        let first = match block.repetition {
            Repetition::Once => "",
            Repetition::Count => "[0]",
            Repetition::ForEach => "[\"k 0\"]",
        };
        match &block.kind {
            Kind::Random => format!("random_integer.n{index}{first}.result"),
            Kind::Data { attribute, .. } => format!("terraform_data.n{index}{first}.{attribute}"),
            Kind::Local => format!("local.n{index}"),
            Kind::Lookup => format!("tonumber(data.local_file.n{index}.content)"),
            Kind::Call(_) => format!("module.n{index}{first}.number"),
        }
    }

    /// Writes the module and its children, and prints them for a test that fails.
    pub fn write(&self, t: &Test, dir: &str) {
        let text = self.to_string();
        println!("# {dir}/main.tf\n{text}");
        t.write(format!("{dir}/main.tf"), text);
        for (index, block) in self.present() {
            if let Kind::Call(child) = &block.kind {
                child.write(t, &format!("{dir}/n{index}"));
            }
        }
    }

    fn present(&self) -> impl Iterator<Item = (usize, &Block)> {
        let blocks = self.blocks.iter().enumerate();
        blocks.filter_map(|(index, block)| Some((index, block.as_ref()?)))
    }

    fn write_block(&self, f: &mut impl Write, index: usize, block: &Block) -> fmt::Result {
        let (size, argument) = (self.expression(block.size), self.expression(block.argument));
        let repetition = match block.repetition {
            Repetition::Once => String::new(),
            Repetition::Count => format!("count = {size}"),
            Repetition::ForEach => {
                format!("for_each = toset([for i in range({size}) : \"k ${{i}}\"])")
            }
        };
        let generation = block.generation;
        let mut lifecycle = format!("create_before_destroy = {}", block.creates_first);
        match &block.kind {
            Kind::Random => writeln!(
                f,
                r#"resource "random_integer" "n{index}" {{
  {repetition}
  min  = 1
  max  = 2
  seed = "s${{{argument}}}-{generation}"
  lifecycle {{ {lifecycle} }}
}}"#
            ),
            Kind::Data { trigger, .. } => {
                let is_data = |index: &usize| {
                    let kind = self.blocks[*index].as_ref().map(|block| &block.kind);
                    matches!(kind, Some(Kind::Data { .. }))
                };
                if let Some(trigger) = trigger.filter(is_data) {
                    write!(
                        lifecycle,
                        "\n    replace_triggered_by = [terraform_data.n{trigger}]"
                    )?;
                }
                writeln!(
                    f,
                    r#"resource "terraform_data" "n{index}" {{
  {repetition}
  input            = {argument}
  triggers_replace = {generation}
  lifecycle {{
    {lifecycle}
  }}
}}"#
                )
            }
            Kind::Local => writeln!(f, "locals {{ n{index} = max({size}, {argument}) }}"),
            Kind::Lookup => writeln!(
                f,
                r#"resource "local_file" "n{index}" {{
  filename = "world/n{index}-{generation}"
  content  = {}
}}
locals {{ n{index} = local_file.n{index}.filename }}
data "local_file" "n{index}" {{ filename = local.n{index} }}"#,
                1 + generation % 2
            ),
            Kind::Call(_) => writeln!(
                f,
                r#"module "n{index}" {{
  {repetition}
  source = "./n{index}"
  number = {argument}
}}"#
            ),
        }
    }
}

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "variable \"number\" {{ type = number }}")?;
        writeln!(f, "resource \"terraform_data\" \"always\" {{}}")?;
        for (index, block) in self.present() {
            self.write_block(f, index, block)?;
        }
        let output = self.expression(self.output);
        writeln!(f, "output \"number\" {{ value = {output} }}")
    }
}

impl Number {
    /// A literal, which differs from this one if that is a literal too.
    pub fn other(self, dice: &mut Dice) -> Self {
        match self {
            Self::Literal(value) => Self::Literal(1 + (value + dice.below(2)) % 3),
            _ => Self::Literal(1 + dice.below(3)),
        }
    }
}
