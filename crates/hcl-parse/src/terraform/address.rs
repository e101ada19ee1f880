//! Addresses of modules, resources and their instances, written as Terraform writes them.

use std::fmt::{self, Write as _};
use std::str::FromStr;

use crate::eval::read_escape;

/// A module or a resource, or one instance of either: anything that `-target` takes.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InstanceAddress {
    pub module: Vec<ModuleStep>,
    pub resource: Option<ResourceStep>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModuleStep {
    pub name: String,
    pub key: Option<InstanceKey>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResourceStep {
    pub mode: Mode,
    pub type_name: String,
    pub name: String,
    pub key: Option<InstanceKey>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Mode {
    Managed,
    Data,
    Ephemeral,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum InstanceKey {
    Index(u64),
    Name(String),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{text}` is not a Terraform address: expected {expected}")]
pub struct AddressError {
    text: String,
    expected: &'static str,
}

impl InstanceAddress {
    /// The address of the block that this is an instance of.
    #[must_use]
    pub fn keyless(&self) -> Self {
        let mut address = self.clone();
        for step in &mut address.module {
            step.key = None;
        }
        if let Some(resource) = &mut address.resource {
            resource.key = None;
        }
        address
    }

    /// Whether `-target=self` selects `other`. Only the last step may leave out its key.
    pub fn contains(&self, other: &Self) -> bool {
        if let Some(ours) = &self.resource {
            return self.module == other.module
                && other.resource.as_ref().is_some_and(|theirs| {
                    (ours.mode, &ours.type_name, &ours.name)
                        == (theirs.mode, &theirs.type_name, &theirs.name)
                        && (ours.key.is_none() || ours.key == theirs.key)
                });
        }
        let Some((last, above)) = self.module.split_last() else {
            return true;
        };
        other.module.starts_with(above)
            && other.module.get(above.len()).is_some_and(|theirs| {
                last.name == theirs.name && (last.key.is_none() || last.key == theirs.key)
            })
    }
}

impl fmt::Display for InstanceAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut dot = "";
        for step in &self.module {
            write!(f, "{dot}{step}")?;
            dot = ".";
        }
        self.resource
            .iter()
            .try_for_each(|resource| write!(f, "{dot}{resource}"))
    }
}

impl fmt::Display for ModuleStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "module.{}", self.name)?;
        self.key.iter().try_for_each(|key| write!(f, "{key}"))
    }
}

impl fmt::Display for ResourceStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = match (self.mode, self.type_name.as_str()) {
            (Mode::Managed, "module" | "data" | "ephemeral" | "resource") => "resource.",
            (Mode::Managed, _) => "",
            (Mode::Data, _) => "data.",
            (Mode::Ephemeral, _) => "ephemeral.",
        };
        write!(f, "{prefix}{}.{}", self.type_name, self.name)?;
        self.key.iter().try_for_each(|key| write!(f, "{key}"))
    }
}

/// With its brackets: `[0]`, `["a"]`.
impl fmt::Display for InstanceKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Index(index) => write!(f, "[{index}]"),
            Self::Name(name) => write!(f, "[{}]", Quoted(name)),
        }
    }
}

/// Displays as an HCL string literal.
pub(super) struct Quoted<'a>(pub &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        let mut characters = self.0.chars().peekable();
        while let Some(character) = characters.next() {
            match character {
                '\n' => f.write_str("\\n"),
                '\r' => f.write_str("\\r"),
                '\t' => f.write_str("\\t"),
                '"' | '\\' => write!(f, "\\{character}"),
                '$' | '%' if characters.peek() == Some(&'{') => write!(f, "{character}{character}"),
                _ if is_printable(character) => f.write_char(character),
                '\0'..='\u{ffff}' => write!(f, "\\u{:04x}", u32::from(character)),
                _ => write!(f, "\\U{:08x}", u32::from(character)),
            }?;
        }
        f.write_char('"')
    }
}

/// Go's `unicode.IsPrint`. Rust has the same table, but shows it only through `escape_debug`,
/// which also escapes a combining mark that comes first.
fn is_printable(character: char) -> bool {
    if character.is_ascii() {
        return !character.is_ascii_control();
    }
    format!("a{character}").escape_debug().count() == 2
}

impl FromStr for InstanceAddress {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let address = Cursor(text.trim()).address();
        address.map_err(|expected| AddressError {
            text: text.to_owned(),
            expected,
        })
    }
}

/// The text that is still to be read.
struct Cursor<'a>(&'a str);

/// The error says what was expected.
type Parsed<T> = Result<T, &'static str>;

impl Cursor<'_> {
    fn address(mut self) -> Parsed<InstanceAddress> {
        let mut address = InstanceAddress::default();
        while self.eat("module.") {
            address.module.push(ModuleStep {
                name: self.name()?,
                key: self.key()?,
            });
            if self.0.is_empty() {
                return Ok(address);
            }
            self.require(".", "a dot after the module")?;
        }
        let mode = if self.eat("data.") {
            Mode::Data
        } else if self.eat("ephemeral.") {
            Mode::Ephemeral
        } else {
            self.eat("resource.");
            Mode::Managed
        };
        let type_name = self.name()?;
        self.require(".", "`TYPE.NAME` or `module.NAME`")?;
        let (name, key) = (self.name()?, self.key()?);
        address.resource = Some(ResourceStep {
            mode,
            type_name,
            name,
            key,
        });
        if self.0.is_empty() {
            Ok(address)
        } else {
            Err("nothing after the resource's name and key")
        }
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.0
            .strip_prefix(prefix)
            .map(|rest| self.0 = rest)
            .is_some()
    }

    fn require(&mut self, prefix: &str, expected: &'static str) -> Parsed<()> {
        self.eat(prefix).then_some(()).ok_or(expected)
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &str {
        let end = self.0.find(|it| !wanted(it)).unwrap_or(self.0.len());
        let (taken, rest) = self.0.split_at(end);
        self.0 = rest;
        taken
    }

    fn name(&mut self) -> Parsed<String> {
        let name = self.take_while(|character| !matches!(character, '.' | '['));
        hcl::edit::Ident::try_new(name)
            .map(|_| name.to_owned())
            .map_err(|_| "a name")
    }

    fn key(&mut self) -> Parsed<Option<InstanceKey>> {
        if !self.eat("[") {
            return Ok(None);
        }
        self.take_while(char::is_whitespace);
        let key = if self.eat("\"") {
            InstanceKey::Name(self.string()?)
        } else {
            let index = self.take_while(|it| it.is_ascii_digit()).parse();
            InstanceKey::Index(index.map_err(|_| "a number or a quoted string as the key")?)
        };
        self.take_while(char::is_whitespace);
        self.require("]", "`]` after the key")?;
        Ok(Some(key))
    }

    fn string(&mut self) -> Parsed<String> {
        let mut text = String::new();
        loop {
            if self.eat("$${") {
                text.push_str("${");
            } else if self.eat("%%{") {
                text.push_str("%{");
            } else if self.eat("${") || self.eat("%{") {
                return Err("a key with no template in it");
            } else {
                match self.next()? {
                    '"' => return Ok(text),
                    '\\' => text.push(self.escape()?),
                    other => text.push(other),
                }
            }
        }
    }

    fn escape(&mut self) -> Parsed<char> {
        let (character, rest) = match read_escape(self.0) {
            Some(read) => read,
            None if self.0.is_empty() => return Err("a closing quote"),
            None => return Err("a valid escape in the key"),
        };
        self.0 = rest;
        Ok(character)
    }

    fn next(&mut self) -> Parsed<char> {
        let mut characters = self.0.chars();
        let character = characters.next().ok_or("a closing quote")?;
        self.0 = characters.as_str();
        Ok(character)
    }
}
