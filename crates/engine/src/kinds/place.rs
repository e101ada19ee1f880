//! How the keys of a kind's places are to be read.

use crate::ledger::{Place, Record};

/// What stands in a place for a server that is reached through a tunnel, whose port varies.
pub(crate) const A_TUNNEL: &str = "a tunnel";

/// What stands between the items of one of [`PlaceKeys::lists`].
pub(crate) const LIST_SEPARATOR: &str = ", ";

pub(crate) struct PlaceKeys {
    /// These name a server, which may get another address or be replaced.
    pub server: &'static [&'static str],
    /// A server's URL goes on to name the place itself, as that of a state or a database does.
    pub server_url_has_a_path: bool,
    /// These mean the same to every client, though they name no server.
    pub global: &'static [&'static str],
    /// This one may be left out or given for one and the same place.
    pub region: Option<&'static str>,
    /// This one holds the path of a local file, from the stack's folder.
    pub file: Option<&'static str>,
    /// If a place can hold several things, these have an item for each, or one for all.
    pub lists: &'static [&'static str],
    /// For a stage whose apply deletes the things that it no longer declares: all that it may delete.
    pub may_delete: fn(&Record) -> Option<Place>,
}

impl PlaceKeys {
    pub(crate) fn differ_only_in_server(&self, one: &Place, other: &Place) -> bool {
        let mut keys = one.keys().chain(other.keys());
        keys.all(|key| self.agree_on(key, one, other))
    }

    /// The place of each thing that is in `place`.
    pub(crate) fn parts(&self, place: &Place) -> Vec<Place> {
        let lists = place
            .iter()
            .filter(|(key, _)| self.lists.contains(&key.as_str()));
        let count = lists
            .clone()
            .map(|(_, list)| list.split(LIST_SEPARATOR).count());
        let part = |index| {
            let mut part = place.clone();
            part.extend(lists.clone().filter_map(|(key, list)| {
                Some((
                    key.clone(),
                    list.split(LIST_SEPARATOR).nth(index)?.to_owned(),
                ))
            }));
            part
        };
        (0..count.max().unwrap_or(1)).map(part).collect()
    }

    /// Whether the two have a part in common, in the same words.
    pub(crate) fn overlap(&self, one: &Place, other: &Place) -> bool {
        let others = self.parts(other);
        self.parts(one).iter().any(|part| others.contains(part))
    }

    /// Whether the two, or a part of each, could be names for one place.
    pub(crate) fn may_be_one(&self, one: &Place, other: &Place) -> bool {
        let agree = |one: &Place, other: &Place| {
            let mut keys = one.keys().chain(other.keys());
            keys.all(|key| Some(key.as_str()) == self.region || self.agree_on(key, one, other))
        };
        let others = self.parts(other);
        (self.parts(one).iter()).any(|one| others.iter().any(|other| agree(one, other)))
    }

    /// Whether the same words mean the same place, whatever the environment variables and tunnels are.
    pub(crate) fn names_its_server(&self, place: &Place) -> bool {
        let keys = self.server.iter().chain(self.global).chain(&self.file);
        keys.filter_map(|key| place.get(*key))
            .any(|name| name != A_TUNNEL)
    }

    pub(crate) fn file_of<'a>(&self, place: &'a Place) -> Option<&'a String> {
        place.get(self.file?)
    }

    fn agree_on(&self, key: &str, one: &Place, other: &Place) -> bool {
        let path = |place: &Place| url_path(place.get(key)?);
        match self.server.contains(&key) {
            true => !self.server_url_has_a_path || path(one) == path(other),
            false => one.get(key) == other.get(key),
        }
    }
}

fn url_path(text: &str) -> Option<String> {
    let url = url::Url::parse(text).ok().filter(url::Url::has_host)?;
    Some(url.path().trim_matches('/').to_owned()).filter(|path| !path.is_empty())
}

pub(crate) fn describe_place(place: &Place) -> String {
    let parts = place.iter().map(|(key, value)| format!("{key} {value}"));
    parts.collect::<Vec<_>>().join(", ")
}
