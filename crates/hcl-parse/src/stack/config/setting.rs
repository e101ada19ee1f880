//! The values of arguments, which may be unknown or sensitive.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crate::eval::Value;
use crate::syntax::{Diagnostic, Span};

/// One argument's value, which may not be known yet.
#[derive(Clone)]
pub struct Setting<T> {
    value: Option<T>,
    sensitive: bool,
    span: Span,
}

impl<T> Setting<T> {
    pub fn new(value: Option<T>, sensitive: bool, span: Span) -> Self {
        Self {
            value,
            sensitive,
            span,
        }
    }

    /// The value, or `None` while any part of it is unknown. A sensitive value is returned too, so
    /// ask [`is_sensitive`](Self::is_sensitive) before showing it.
    pub fn known(&self) -> Option<&T> {
        self.value.as_ref()
    }

    pub(in crate::stack) fn into_known(self) -> Option<T> {
        self.value
    }

    /// As [`known`](Self::known), for a step that cannot go on without the value.
    pub fn required(&self) -> Result<&T, Diagnostic> {
        let unknown = || Diagnostic::error("this value is not known yet");
        self.known().ok_or_else(|| unknown().at(&self.span, ""))
    }

    pub fn is_sensitive(&self) -> bool {
        self.sensitive
    }

    /// The argument's expression, or its block's header for a default.
    pub fn span(&self) -> &Span {
        &self.span
    }
}

/// A sensitive value is equal to the same plain one, and unknown is equal to unknown.
impl<T: PartialEq> PartialEq for Setting<T> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl<T: fmt::Debug> fmt::Debug for Setting<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.value {
            None => f.write_str("(unknown)"),
            Some(_) if self.sensitive => f.write_str("(sensitive)"),
            Some(value) => value.fmt(f),
        }
    }
}

/// An object argument, such as `inputs` or `values`. It may be unknown as a whole or in parts.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Entries {
    /// An object or map, or unknown. Empty when the argument is left out.
    pub value: Value,
    pub span: Span,
    /// Where each top-level entry is written, if the argument is an object literal.
    pub entry_spans: BTreeMap<String, Span>,
    /// The names of the entries that only a `defaults` block gives.
    pub(crate) defaults: BTreeSet<String>,
}

impl Entries {
    /// Whether only a `defaults` block gives the entry. Such an input is left out if it is not declared.
    #[doc(hidden)]
    pub fn is_default(&self, key: &str) -> bool {
        self.defaults.contains(key)
    }
    pub fn span_of(&self, key: &str) -> &Span {
        self.entry_spans.get(key).unwrap_or(&self.span)
    }
}

/// The environment variables to add for a tool, without those that are null. The whole setting is
/// unknown if any name or value is.
pub type EnvSetting = Setting<BTreeMap<String, String>>;

/// A program and its arguments; never empty.
pub type CommandSetting = Setting<Vec<String>>;
