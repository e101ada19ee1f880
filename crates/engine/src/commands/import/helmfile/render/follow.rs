//! Holds several renders of one release against each other, to turn markers into look-ups.

use std::path::{Path, PathBuf};

use regex::Regex;
use serde_json::{Map, Value as Json};

use super::markers::{
    KeyKind, Marker, Markers, Piece, Spelling, decoded, encoded, has_markers, joined, pieces,
};
use super::variables::{Held, Variables};
use crate::commands::import::helmfile::files::Files;
use crate::commands::import::helmfile::lookups::{
    END_OF_REFERENCE, Function, Lookup, Lookups, Unknown, has_holes,
};
use crate::commands::import::writer;
use crate::kinds::helm::yaml;

/// One value in each render.
#[derive(Clone, Copy)]
pub(super) struct Renders<'a> {
    pub now: &'a Json,
    /// With the markers spelled otherwise.
    pub again: Option<&'a Json>,
    pub full: &'a Json,
    pub bare: &'a Json,
}

pub(super) struct Follower<'a> {
    pub files: &'a Files,
    pub markers: &'a Markers,
    pub variables: &'a Variables<'a>,
    pub lookups: &'a mut Lookups,
    /// That of the second render.
    pub spelling: Spelling,
    pub environment: &'a str,
    pub release: &'a str,
    pub is_installed: bool,
    pub helmfile: &'a Path,
    /// The file of each layer of values.
    pub layers: Vec<PathBuf>,
    /// Where the value is that is being followed.
    pub path: Vec<String>,
    /// The values that depend on a variable in another way than by holding it.
    pub doubts: Vec<String>,
}

impl Follower<'_> {
    pub fn follow(&mut self, value: Renders<'_>) -> Json {
        let varies = value.full != value.now || value.bare != value.now;
        match (value.now, value.again) {
            // A variable may hold a list or a map.
            (Json::Object(_) | Json::Array(_), _) if value.full.is_string() => self.leaf(value),
            (Json::Object(now), Some(Json::Object(again))) => {
                let sizes = [value.full, value.bare].map(|it| it.as_object().map(Map::len));
                if sizes != [Some(now.len()); 2] || again.len() > now.len() {
                    self.doubt();
                }
                let mut entries = Map::new();
                for (key, item) in now {
                    let own = pieces(key);
                    let again = again.get(&self.respelled(&own));
                    let others = [value.full.get(key), value.bare.get(key)];
                    let item = self.below(self.markers.explained(key), item, again, others);
                    entries.insert(self.text(&own), item);
                }
                entries.into()
            }
            (Json::Array(now), Some(Json::Array(again))) if now.len() == again.len() => {
                let others = [value.full, value.bare].map(Json::as_array);
                let others = others.map(|it| it.filter(|it| it.len() == now.len()));
                if varies && others.contains(&None) {
                    self.doubt();
                }
                let item = |(at, item)| {
                    let others = others.map(|it| it.map_or(Some(item), |it| it.get(at)));
                    self.below(format!("{at}"), item, again.get(at), others)
                };
                now.iter().enumerate().map(item).collect()
            }
            _ => self.leaf(value),
        }
    }

    fn below(
        &mut self,
        key: String,
        now: &Json,
        again: Option<&Json>,
        others: [Option<&Json>; 2],
    ) -> Json {
        self.path.push(key);
        if others.contains(&None) {
            self.doubt();
        }
        let [full, bare] = others.map(|it| it.unwrap_or(now));
        let value = self.follow(Renders {
            now,
            again,
            full,
            bare,
        });
        self.path.pop();
        value
    }

    fn leaf(&mut self, value: Renders<'_>) -> Json {
        let mut own = pieces(&scalar(value.now));
        let is_explained = value.again.is_some_and(|again| match value.now {
            Json::String(_) => scalar(again) == self.respelled(&own),
            now => again == now,
        });
        if !is_explained {
            return self.unknown(value.now);
        }
        let is_unquoted = value.again.is_some_and(|it| !it.is_string());
        let mut is_typed = false;
        if value.full != value.now || value.bare != value.now {
            match self.with_defaults(value) {
                Some(found) => {
                    own = found;
                    is_typed = !value.now.is_string() || !value.bare.is_string();
                }
                None => self.doubt(),
            }
        }
        if !has_markers(&own) {
            return value.now.clone();
        }
        let is_quoted_key = matches!(&own[..], [Piece::Marker(id, _)] if !is_unquoted && matches!(
            self.markers.get(*id),
            Marker::Key { kind: KeyKind::PrivateNumber | KeyKind::EncryptedNumber | KeyKind::EncryptedFlag, .. }
        ));
        let text = self.text(&own);
        Json::String(match text {
            _ if is_typed || is_unquoted && self.lookups.may_have_a_type(&text) => {
                self.lookups.hole(Lookup::Call(Function::Yaml, text))
            }
            _ if is_quoted_key => self.lookups.hole(Lookup::Call(Function::Text, text)),
            _ => text,
        })
    }

    /// The pieces of the full render with the defaults of the bare one, if they give the present one.
    fn with_defaults(&self, value: Renders<'_>) -> Option<Vec<Piece>> {
        let mut found = pieces(value.full.as_str()?);
        self.find_defaults(&mut found, &scalar(value.bare))?;
        let as_now = joined(&found, &|id, default| self.as_now(id, default));
        (has_markers(&found) && as_now == scalar(value.now)).then_some(found)
    }

    fn find_defaults(&self, found: &mut [Piece], bare: &str) -> Option<()> {
        if let [Piece::Base64(inner)] = found {
            return self.find_defaults(inner, &decoded(bare)?);
        }
        let is_open = |piece: &Piece| {
            matches!(piece, Piece::Marker(id, _) if matches!(
                self.markers.get(*id),
                Marker::Variable(name) if self.variables.has_default(name)
            ))
        };
        let defaults = |any: &str| -> Option<Vec<String>> {
            let part = |piece: &Piece| match is_open(piece) {
                true => any.to_owned(),
                false => {
                    let piece = std::slice::from_ref(piece);
                    regex::escape(&joined(piece, &|id, _| self.as_now(id, None)))
                }
            };
            let whole = format!("(?s)^{}$", String::from_iter(found.iter().map(part)));
            let groups = Regex::new(&whole).ok()?.captures(bare)?;
            Some(
                groups
                    .iter()
                    .skip(1)
                    .flatten()
                    .map(|it| it.as_str().to_owned())
                    .collect(),
            )
        };
        // If the shortest and the longest differ, nothing says where one ends and the next begins.
        let defaults = defaults("(.*?)").filter(|it| Some(it) == defaults("(.*)").as_ref())?;
        for (piece, text) in found.iter_mut().filter(|it| is_open(it)).zip(defaults) {
            if let Piece::Marker(_, default) = piece {
                *default = Some(text);
            }
        }
        Some(())
    }

    fn as_now(&self, id: usize, default: Option<&str>) -> String {
        let held = match self.markers.get(id) {
            Marker::Variable(name) => self.variables.held(name),
            _ => &Held::Marker,
        };
        match held {
            Held::Nothing => default.unwrap_or_default().to_owned(),
            Held::Marker => self.markers.spell(id, Spelling::Letters),
            Held::Value(value) => value.clone(),
        }
    }

    fn respelled(&self, own: &[Piece]) -> String {
        joined(own, &|id, _| self.markers.spell(id, self.spelling))
    }

    /// With a hole for each look-up.
    fn text(&mut self, own: &[Piece]) -> String {
        let mut text = String::new();
        for piece in own {
            text += &match piece {
                Piece::Text(text) => text.clone(),
                Piece::Marker(id, default) => self.marker(*id, default.as_deref()),
                Piece::Base64(inner) => match self.text(inner) {
                    inner if has_holes(&inner) => {
                        self.lookups.hole(Lookup::Call(Function::Base64, inner))
                    }
                    inner => encoded(&inner),
                },
            };
        }
        let dir = writer::path(
            self.helmfile.parent().unwrap_or(self.helmfile),
            &self.files.base,
        );
        self.lookups.with_references(&text, &dir, self.environment)
    }

    fn marker(&mut self, id: usize, default: Option<&str>) -> String {
        let (markers, base) = (self.markers, &self.files.base);
        let lookup = match markers.get(id) {
            Marker::Disguise => return String::new(),
            Marker::EndOfReference => return END_OF_REFERENCE.into(),
            Marker::Variable(name) => {
                let set = self.variables.host.get(name).filter(|it| !it.is_empty());
                Lookup::Variable {
                    name: name.clone(),
                    is_text: set.map(String::as_str).or(default).is_some_and(is_text),
                    default: default.map(|it| self.text(&pieces(it))),
                }
            }
            Marker::Key { file, path, kind } => {
                let (file, path) = (writer::path(file, base), path.clone());
                let file = self.lookups.for_any_environment(&file, self.environment);
                match kind {
                    KeyKind::Private | KeyKind::PrivateNumber => Lookup::YamlFile { file, path },
                    _ => Lookup::Sops { file, path },
                }
            }
            Marker::File(file) => Lookup::File(writer::path(file, base)),
            Marker::Output(at) => Lookup::Unknown(Unknown {
                identity: format!("{}:{}:{}", at.file, at.line, self.release),
                name: self.name(),
                why: "the template runs a command, which only `--allow-exec` lets it".to_owned(),
                at: at.clone(),
                is_secret: true,
            }),
        };
        self.lookups.hole(lookup)
    }

    fn unknown(&mut self, now: &Json) -> Json {
        let layer = self.path.get(1).filter(|_| self.path[0] == "values");
        let file = layer.and_then(|it| self.layers.get(it.parse::<usize>().ok()?));
        let key = self.keys().last().map_or("", String::as_str);
        let at = (self.files).locate(file.map_or(self.helmfile, |it| it), self.release, key);
        let place = self.keys().join(".");
        // A long text that comes out the same in two places is one secret.
        let text = scalar(now);
        let is_distinct = self.is_installed && now.is_string() && text.len() >= 16;
        let unknown = Unknown {
            identity: if is_distinct {
                text
            } else {
                format!("{} {} {place}", self.is_installed, self.release)
            },
            name: self.name(),
            why: format!("`{place}` is random, or is worked out from a secret or a variable"),
            at,
            is_secret: true,
        };
        self.lookups.hole(Lookup::Unknown(unknown)).into()
    }

    /// The path, less the layer.
    fn keys(&self) -> &[String] {
        match &self.path[..] {
            [first, _, rest @ ..] if first == "values" && !rest.is_empty() => rest,
            all => all,
        }
    }

    fn name(&self) -> String {
        let keys = self.keys();
        let last = &keys[keys.len().saturating_sub(2)..];
        format!("{}_{}", self.release, last.join("_"))
    }

    fn doubt(&mut self) {
        let place = self.keys().join(".");
        if !self.doubts.contains(&place) {
            self.doubts.push(place);
        }
    }
}

/// As a template would have printed it.
fn scalar(value: &Json) -> String {
    match value {
        Json::String(text) => text.clone(),
        Json::Null => String::new(),
        other => other.to_string(),
    }
}

/// Whether YAML reads it as text. What is no YAML at all worked only where it was quoted.
pub(crate) fn is_text(value: &str) -> bool {
    yaml::documents(value).map_or(true, |it| it.first().is_some_and(Json::is_string))
}
