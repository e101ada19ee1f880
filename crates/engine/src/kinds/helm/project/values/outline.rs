//! Where the keys of a YAML file are, which its parsed value no longer tells.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write as _;
use std::ops::Range;

use serde_saphyr::granit_parser::{Event, Parser};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Step {
    Key(String),
    Item(usize),
}

impl Step {
    pub(super) fn key(&self) -> Option<&str> {
        match self {
            Self::Key(key) => Some(key),
            Self::Item(_) => None,
        }
    }
}

/// Such as `ingress.hosts[0].name`.
pub(super) fn shown(path: &[Step]) -> String {
    let mut text = String::new();
    for step in path {
        let dot = if text.is_empty() { "" } else { "." };
        let _ = match step {
            Step::Item(index) => write!(text, "[{index}]"),
            Step::Key(key)
                if key.contains(['.', '[']) || key.contains(char::is_control) || key.is_empty() =>
            {
                write!(text, "{dot}{key:?}")
            }
            Step::Key(key) => write!(text, "{dot}{key}"),
        };
    }
    text
}

#[derive(Default)]
pub(super) struct Outline {
    /// The bytes of each key that is written out. One that comes through an alias is not.
    pub keys: BTreeMap<Vec<Step>, Range<usize>>,
    /// The values that have an anchor.
    pub anchors: BTreeSet<Vec<Step>>,
}

enum Open {
    /// With the key whose value comes next.
    Map(Option<String>),
    /// With the number of its items so far.
    List(usize),
}

impl Outline {
    /// As far as `text` parses.
    pub(super) fn of(text: &str) -> Self {
        let (mut outline, mut open) = (Self::default(), Vec::<Open>::new());
        let path = |open: &[Open]| {
            Vec::from_iter(open.iter().map(|it| match it {
                Open::Map(key) => Step::Key(key.clone().unwrap_or_default()),
                Open::List(index) => Step::Item(*index),
            }))
        };
        for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
            let has_anchor = event.is_node() && event.anchor_id().is_some();
            if let (Some(Open::Map(key @ None)), Some((name, _))) =
                (open.last_mut(), event.scalar())
            {
                *key = Some(name.to_owned());
                outline
                    .keys
                    .extend(span.byte_range().map(|it| (path(&open), it)));
                outline.anchors.extend(has_anchor.then(|| path(&open)));
                continue;
            }
            outline.anchors.extend(has_anchor.then(|| path(&open)));
            match event {
                Event::MappingStart { .. } => open.push(Open::Map(None)),
                Event::SequenceStart { .. } => open.push(Open::List(0)),
                Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                    open.pop();
                    step_on(&mut open);
                }
                Event::Scalar { .. } | Event::Alias { .. } => step_on(&mut open),
                _ => {}
            }
        }
        outline
    }

    /// `text` with blanks for all but its keys, since a message shows lines and a value may be secret.
    pub(super) fn only_keys(&self, text: &str) -> String {
        let mut kept = Vec::from_iter(text.bytes().map(|it| if it == b'\n' { it } else { b' ' }));
        for key in self.keys.values() {
            let has_colon = text.as_bytes().get(key.end) == Some(&b':');
            let range = key.start..key.end + usize::from(has_colon);
            if let (Some(to), Some(from)) = (kept.get_mut(range.clone()), text.get(range)) {
                to.copy_from_slice(from.as_bytes());
            }
        }
        String::from_utf8_lossy(&kept).into_owned()
    }
}

/// Moves past a node that has ended.
fn step_on(open: &mut [Open]) {
    match open.last_mut() {
        Some(Open::Map(key @ None)) => *key = Some(String::new()),
        Some(Open::Map(key)) => *key = None,
        Some(Open::List(index)) => *index += 1,
        None => {}
    }
}
