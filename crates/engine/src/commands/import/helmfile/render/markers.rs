//! Words that stand in for secrets while Helmfile renders, and show where each one lands.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use regex::{Captures, Regex};
use serde_json::Value as Json;

use crate::commands::import::helmfile::files::{Location, pattern};

/// It has both cases, so that `upper` and `lower` spoil it, and is short enough for YAML's errors
/// to quote all of it.
static MARKER: LazyLock<Regex> = LazyLock::new(|| pattern("Zq([0-9]{5})Xq"));
static BASE64: LazyLock<Regex> = LazyLock::new(|| pattern("[A-Za-z0-9+/]{12,}={0,2}"));

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Marker {
    /// Keeps Helmfile from recognising the word that it is in.
    Disguise,
    EndOfReference,
    Variable(String),
    Key {
        file: PathBuf,
        path: Vec<Json>,
        kind: KeyKind,
    },
    File(PathBuf),
    /// What a template's `exec` would print.
    Output(Location),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum KeyKind {
    /// Text in a file that is not in git.
    Private,
    PrivateNumber,
    EncryptedText,
    EncryptedNumber,
    EncryptedFlag,
}

/// What differs between two renders, other than the spelling of markers, cannot be followed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Spelling {
    Letters,
    /// These come out as numbers where a template does not quote them.
    Digits,
    OtherLetters,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Piece {
    Text(String),
    /// With what stands in its place if its variable is not set, once that is known.
    Marker(usize, Option<String>),
    Base64(Vec<Piece>),
}

#[derive(Default)]
pub(super) struct Markers {
    all: Vec<Marker>,
    ids: HashMap<Marker, usize>,
}

impl Markers {
    /// Its spelling in letters.
    pub fn word(&mut self, marker: Marker) -> String {
        let id = *self.ids.entry(marker.clone()).or_insert(self.all.len());
        self.all.extend((id == self.all.len()).then_some(marker));
        self.spell(id, Spelling::Letters)
    }

    /// A marker has five digits.
    pub fn are_too_many(&self) -> bool {
        self.all.len() > 100_000
    }

    pub fn get(&self, id: usize) -> &Marker {
        self.all.get(id).unwrap_or(&Marker::Disguise)
    }

    pub fn spell(&self, id: usize, spelling: Spelling) -> String {
        let kind = match self.get(id) {
            Marker::Key { kind, .. } => Some(*kind),
            _ => None,
        };
        match (spelling, kind) {
            (Spelling::Letters, _) => format!("Zq{id:05}Xq"),
            // Any word counts as true, so this shows what depends on the flag.
            (_, Some(KeyKind::EncryptedFlag)) => "false".to_owned(),
            (Spelling::Digits, _)
            | (_, Some(KeyKind::EncryptedNumber | KeyKind::PrivateNumber)) => {
                format!("739{id:05}1")
            }
            (Spelling::OtherLetters, _) => format!("Wv{id:05}Kvk"),
        }
    }

    /// `text` with each marker replaced by what `word` gives for its number.
    pub fn replaced(&self, text: &str, word: impl Fn(usize) -> String) -> String {
        let word = |found: &Captures<'_>| word(found[1].parse().unwrap_or_default());
        MARKER.replace_all(text, word).into_owned()
    }

    pub fn variables_in(&self, text: &str) -> Vec<String> {
        let ids = MARKER
            .captures_iter(text)
            .filter_map(|it| it[1].parse().ok());
        let name = |id| match self.get(id) {
            Marker::Variable(name) => Some(name.clone()),
            _ => None,
        };
        ids.filter_map(name).collect()
    }

    /// For people to read.
    pub fn explained(&self, text: &str) -> String {
        self.replaced(text, |id| match self.get(id) {
            Marker::Disguise | Marker::EndOfReference => String::new(),
            Marker::Variable(name) => format!("${name}"),
            Marker::Key { .. } | Marker::File(_) => "(a secret)".to_owned(),
            Marker::Output(_) => "(the output of exec)".to_owned(),
        })
    }
}

/// Splits text at its markers, also those inside base64.
pub(super) fn pieces(text: &str) -> Vec<Piece> {
    let (mut all, mut from) = (Vec::new(), 0);
    for run in BASE64.find_iter(text) {
        let inner = decoded(run.as_str()).map(|it| pieces(&it));
        if let Some(inner) = inner.filter(|it| has_markers(it)) {
            push_plain(&text[from..run.start()], &mut all);
            all.push(Piece::Base64(inner));
            from = run.end();
        }
    }
    push_plain(&text[from..], &mut all);
    all
}

fn push_plain(text: &str, all: &mut Vec<Piece>) {
    let plain = |text: &str| (!text.is_empty()).then(|| Piece::Text(text.to_owned()));
    let mut from = 0;
    for found in MARKER.find_iter(text) {
        let id = found.as_str().trim_matches(char::is_alphabetic).parse();
        all.extend(plain(&text[from..found.start()]));
        all.push(Piece::Marker(id.unwrap_or_default(), None));
        from = found.end();
    }
    all.extend(plain(&text[from..]));
}

pub(super) fn has_markers(pieces: &[Piece]) -> bool {
    pieces.iter().any(|it| !matches!(it, Piece::Text(_)))
}

/// The text that the pieces make, if `word` gives each marker's from its number and its default.
pub(super) fn joined(pieces: &[Piece], word: &dyn Fn(usize, Option<&str>) -> String) -> String {
    let text = |piece: &Piece| match piece {
        Piece::Text(text) => text.clone(),
        Piece::Marker(id, default) => word(*id, default.as_deref()),
        Piece::Base64(inner) => encoded(&joined(inner, word)),
    };
    pieces.iter().map(text).collect()
}

pub(super) fn encoded(text: &str) -> String {
    STANDARD.encode(text)
}

pub(super) fn decoded(text: &str) -> Option<String> {
    String::from_utf8(STANDARD.decode(text).ok()?).ok()
}
