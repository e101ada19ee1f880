//! A command line as it was typed, for advice that repeats parts of it.

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Item {
    /// A command, an argument, or the value of a flag that `stack` does not have.
    Word(String),
    Flag {
        /// The long name if it has one, without dashes.
        name: String,
        value: Option<String>,
        /// One word, or two with its value.
        typed: Vec<String>,
    },
}

impl Item {
    pub fn word(&self) -> Option<&str> {
        match self {
            Self::Word(word) => Some(word),
            Self::Flag { .. } => None,
        }
    }

    pub fn flag(&self) -> Option<&str> {
        match self {
            Self::Word(_) => None,
            Self::Flag { name, .. } => Some(name),
        }
    }

    /// A flag's value.
    pub fn value(&self) -> Option<&str> {
        match self {
            Self::Word(_) => None,
            Self::Flag { value, .. } => value.as_deref(),
        }
    }

    /// Whether it is a flag that chooses the stack, its environment or its variables. A `-f` for
    /// Helm's values or for a helmfile is none.
    pub fn chooses_the_stack(&self) -> bool {
        match (self.flag(), self.value()) {
            (Some("file"), Some(file)) => ![".yaml", ".yml"].iter().any(|it| file.contains(it)),
            (Some("chdir" | "env" | "var" | "var-file"), Some(_)) => true,
            _ => false,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Typed {
    /// The command, if `stack` has it. It is among the `items` too.
    pub command: Option<String>,
    /// All that stands before a `--`.
    pub items: Vec<Item>,
    /// All that stands after it.
    pub rest: Vec<String>,
}

impl Typed {
    /// The last value of a flag that chooses the stack.
    pub fn choice(&self, flag: &str) -> Option<&str> {
        let mut choices = self.items.iter().filter(|it| it.chooses_the_stack());
        choices.rfind(|it| it.flag() == Some(flag))?.value()
    }
}
