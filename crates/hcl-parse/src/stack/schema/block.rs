//! What the schema says of a block.

use super::purpose::Purpose;
use super::rule::{Rule, Shape, rule};

pub struct Schema {
    pub keyword: &'static str,
    /// What each label stands for. One in lower case is written as it is: `data "vault" "NAME"`.
    pub labels: &'static [&'static str],
    pub description: &'static str,
    pub arguments: &'static [Rule],
    /// The arguments that a stage has in common with every other stage.
    pub shared: &'static [Rule],
    pub blocks: &'static [&'static Schema],
    /// One of these arguments is required.
    pub one_of: &'static [&'static str],
    /// What a reference to the block can read: each name, with its description.
    pub attributes: &'static [(&'static str, &'static str)],
    /// A reference can read the block's arguments too.
    pub exposes_arguments: bool,
    /// The block may appear more than once in its parent.
    pub repeats: bool,
    /// The block takes any argument and any nested block, as a backend does.
    pub open: bool,
}

/// A block with no label, which holds nothing yet.
pub const fn block(keyword: &'static str, description: &'static str) -> Schema {
    Schema {
        keyword,
        labels: &[],
        description,
        arguments: &[],
        shared: &[],
        blocks: &[],
        one_of: &[],
        attributes: &[],
        exposes_arguments: false,
        repeats: false,
        open: false,
    }
}

/// A block whose one label is its name.
pub const fn named(keyword: &'static str, description: &'static str) -> Schema {
    Schema {
        labels: &["NAME"],
        ..block(keyword, description)
    }
}

static ANY_ARGUMENT: Rule =
    rule("", Shape::Any, "An argument of the backend.").purpose(Purpose::Server);
static ANY_BLOCK: Schema = Schema {
    open: true,
    ..block("backend", "A block of the backend.")
};

// As with a var file, a stage can be found without it, and is never planned with a guess for it.
static ANY_SETTING: Rule =
    rule("", Shape::Any, "An argument of the provider.").purpose(Purpose::InputFiles);
static ANY_SETTINGS: Schema = Schema {
    open: true,
    repeats: true,
    ..block("provider", "A block of the provider.")
};

impl Schema {
    /// The rule and the schema of whatever an open block does not list.
    fn unlisted(&self) -> Option<(&'static Rule, &'static Schema)> {
        match self.keyword {
            _ if !self.open => None,
            "provider" => Some((&ANY_SETTING, &ANY_SETTINGS)),
            _ => Some((&ANY_ARGUMENT, &ANY_BLOCK)),
        }
    }
    pub fn rules(&self) -> impl Iterator<Item = &'static Rule> + use<> {
        self.arguments.iter().chain(self.shared)
    }

    pub fn rule(&self, name: &str) -> Option<&'static Rule> {
        let listed = self.rules().find(|rule| rule.name == name);
        listed.or_else(|| Some(self.unlisted()?.0))
    }

    pub fn nested(&self, keyword: &str) -> Option<&'static Schema> {
        let listed = self.blocks.iter().find(|schema| schema.keyword == keyword);
        listed.copied().or_else(|| Some(self.unlisted()?.1))
    }

    pub fn attribute_names(&self) -> Vec<&'static str> {
        let arguments = self
            .rules()
            .filter(|rule| self.exposes_arguments && rule.shape != Shape::Dependencies);
        let listed = self.attributes.iter().map(|(name, _)| *name);
        listed.chain(arguments.map(|rule| rule.name)).collect()
    }
}
