//! What the table can say of a block and of an argument.

use super::purpose::Purpose;
pub struct Schema {
    pub keyword: &'static str,
    /// What each label stands for.
    pub labels: &'static [&'static str],
    pub groups: &'static [&'static [Rule]],
    pub blocks: &'static [&'static Schema],
    /// One of these arguments is required.
    pub one_of: &'static [&'static str],
    /// What a reference to the block can read.
    pub attributes: &'static [&'static str],
    /// May appear more than once in its parent.
    pub repeats: bool,
    /// Takes any argument and any nested block.
    pub open: bool,
}

impl Schema {
    pub fn rules(&self) -> impl Iterator<Item = &'static Rule> + use<> {
        self.groups.iter().copied().flatten()
    }

    pub fn rule(&self, name: &str) -> Option<&'static Rule> {
        static ANY: Rule = rule("", Shape::Any).purpose(Purpose::Server);
        self.rules()
            .find(|rule| rule.name == name)
            .or(self.open.then_some(&ANY))
    }

    pub fn nested(&self, keyword: &str) -> Option<&'static Schema> {
        let listed = self
            .blocks
            .iter()
            .copied()
            .find(|schema| schema.keyword == keyword);
        listed.or(self.open.then_some(&super::BACKEND_PART))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Any,
    /// A string that is not empty.
    Text,
    /// Text that a number cannot stand in for: 1.10 would become "1.1".
    Quoted,
    Flag,
    Integer,
    /// A whole number, or a list of them.
    Integers,
    Texts,
    Command,
    Object,
    Env,
    Cluster,
    /// `depends_on`: references that are never evaluated.
    Dependencies,
    /// `for_each` and `enabled`: evaluated before there is an instance.
    Count,
    /// Read once, when the file is loaded.
    Static,
}

pub struct Rule {
    pub name: &'static str,
    pub shape: Shape,
    pub purpose: Purpose,
    pub required: bool,
    /// Has no unknown form, so it cannot wait for a stage.
    pub early: bool,
    /// Says which server is meant, or who we are to it: null must not mean "the usual one".
    pub connection: bool,
    /// Sensitive whether or not its value is marked.
    pub secret: bool,
    /// Each group holds one argument that must be set as well.
    pub needs: &'static [&'static [&'static str]],
    pub excludes: &'static [&'static str],
}

pub const fn rule(name: &'static str, shape: Shape) -> Rule {
    Rule {
        name,
        shape,
        purpose: Purpose::Other,
        required: false,
        early: false,
        connection: false,
        secret: false,
        needs: &[],
        excludes: &[],
    }
}

impl Rule {
    pub const fn purpose(self, purpose: Purpose) -> Self {
        Self { purpose, ..self }
    }
    pub const fn required(self) -> Self {
        Self {
            required: true,
            ..self
        }
    }

    pub const fn early(self) -> Self {
        Self {
            early: true,
            ..self
        }
    }

    pub const fn connection(self) -> Self {
        Self {
            connection: true,
            ..self
        }
    }

    pub const fn secret(self) -> Self {
        Self {
            secret: true,
            ..self
        }
    }

    pub const fn needs(self, needs: &'static [&'static [&'static str]]) -> Self {
        Self { needs, ..self }
    }

    pub const fn excludes(self, excludes: &'static [&'static str]) -> Self {
        Self { excludes, ..self }
    }
}

pub const fn text(name: &'static str) -> Rule {
    rule(name, Shape::Text)
}

pub const fn flag(name: &'static str) -> Rule {
    rule(name, Shape::Flag).early()
}

pub const fn fixed(name: &'static str) -> Rule {
    rule(name, Shape::Static)
}
