//! Looks into shapes, changes them, and notes which values that reads.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::program::Program;
use super::shape::{BuiltIn, Dict, Shape, Shapes};
use super::usage::Usage;

const LONGEST_PATH: usize = 12;
const DEEPEST_SHAPE: usize = 6;
/// The methods of Helm's `Values` that may give any part of them.
const METHODS: [&str; 4] = ["YAML", "Table", "PathValue", "Encode"];

/// A map that templates can change.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Site(usize),
    Root(usize),
}

/// All that is ever put into each map, whenever and through whichever name.
#[derive(Clone, Default)]
pub(super) struct Additions(BTreeMap<Place, Dict>);

pub(super) struct Memory<'a> {
    pub program: &'a Program,
    pub usage: Usage,
    pub additions: Additions,
    /// A map has grown since it was looked into, so the walk has to be repeated.
    pub is_stale: bool,
    pub is_repeat: bool,
    /// Grows with the time that is spent.
    pub work: usize,
    looked_into: BTreeSet<Place>,
}

fn place(shape: &Shape) -> Option<Place> {
    match shape {
        Shape::Dict(dict) => Some(Place::Site(dict.site)),
        Shape::Root(chart) => Some(Place::Root(*chart)),
        _ => None,
    }
}

impl<'a> Memory<'a> {
    pub(super) fn new(program: &'a Program, usage: Usage, additions: Additions) -> Self {
        Self {
            program,
            usage,
            additions,
            is_stale: false,
            is_repeat: false,
            work: 0,
            looked_into: BTreeSet::new(),
        }
    }

    /// What was added to `shape`, unless that is among those `seen`.
    fn added(&mut self, shape: &Shape, seen: &mut Vec<Place>) -> Option<Dict> {
        self.work += 1;
        let place = place(shape).filter(|it| !seen.contains(it))?;
        seen.push(place);
        self.looked_into.insert(place);
        self.additions.0.get(&place).cloned()
    }

    /// It goes where it is not followed, so all of it counts as read.
    pub(super) fn escape(&mut self, shapes: &Shapes) {
        self.escape_unseen(shapes, &mut Vec::new());
    }

    fn escape_unseen(&mut self, shapes: &Shapes, seen: &mut Vec<Place>) {
        for shape in shapes.iter() {
            match shape {
                Shape::Value(path) => self.usage.at(path).is_whole = true,
                Shape::Root(chart) | Shape::BuiltIn(chart, BuiltIn::Subcharts) => {
                    self.usage.at(&self.program.charts[*chart].values).is_whole = true;
                }
                _ => {}
            }
            let added = self.added(shape, seen).map(|it| Shape::Dict(it.into()));
            for part in [shape].into_iter().chain(&added).flat_map(Shape::parts) {
                self.escape_unseen(part, seen);
            }
        }
    }

    /// It matters whether it is empty.
    pub(super) fn test(&mut self, shapes: &Shapes) {
        self.test_unseen(shapes, &mut Vec::new());
    }

    fn test_unseen(&mut self, shapes: &Shapes, seen: &mut Vec<Place>) {
        for shape in shapes.iter() {
            match shape {
                Shape::Value(path) => self.usage.at(path).is_tested = true,
                Shape::Dict(dict) => {
                    self.test_unseen(&dict.like, seen);
                    if let Some(added) = self.added(shape, seen) {
                        self.test_unseen(&added.like, seen);
                    }
                }
                _ => {}
            }
        }
    }

    /// The entry `key`, or any entry or item.
    pub(super) fn entry(&mut self, of: &Shapes, key: Option<&str>) -> Shapes {
        let mut found = Vec::new();
        self.collect(of, key, &mut found, &mut Vec::new());
        found.into_iter().collect()
    }

    /// As `index` and `get` do it.
    pub(super) fn index(&mut self, of: &Shapes, key: &Shapes) -> Shapes {
        self.escape(key);
        if let (Some(Shape::Tuple(items)), Some(Shape::Position(at))) = (of.only(), key.only())
            && let Some(item) = items.get(*at)
        {
            return item.clone();
        }
        let Some(keys) = key.texts() else {
            return self.entry(of, None).or(&Shapes::text(""));
        };
        let found = Vec::from_iter(keys.into_iter().map(|key| self.entry(of, Some(key))));
        Shapes::any_of(&found)
    }

    fn collect(
        &mut self,
        of: &Shapes,
        key: Option<&str>,
        to: &mut Vec<Shape>,
        seen: &mut Vec<Place>,
    ) {
        for shape in of.iter() {
            match shape {
                Shape::Other | Shape::Position(_) => to.push(Shape::Other),
                Shape::Text(_) => to.push(Shape::text("")),
                Shape::Value(_) if key == Some("AsMap") => to.push(shape.clone()),
                Shape::Value(path)
                    if path.len() >= LONGEST_PATH
                        || key.is_some_and(|it| METHODS.contains(&it)) =>
                {
                    self.usage.at(path).is_whole = true;
                    to.push(Shape::Other);
                }
                Shape::Value(path) => {
                    let path: Arc<[_]> = path.iter().cloned().chain([key.map(Arc::from)]).collect();
                    self.usage.at(&path);
                    to.push(Shape::Value(path));
                }
                Shape::Root(chart) => match key {
                    Some(key) => to.push(self.of_root(*chart, key)),
                    None => to.extend(
                        ["Values", "Subcharts", "Files", "Release"]
                            .map(|it| self.of_root(*chart, it)),
                    ),
                },
                Shape::BuiltIn(chart, object) => to.extend(self.of_built_in(*chart, *object, key)),
                Shape::Dict(dict) => {
                    if key.is_some_and(|key| !dict.entries.contains_key(key)) {
                        to.push(Shape::text(""));
                    }
                    self.collect_from(dict, key, to, seen);
                }
                Shape::Tuple(_) | Shape::List(_) => {
                    to.extend(shape.parts().into_iter().flat_map(Shapes::iter).cloned());
                }
            }
            if let Some(added) = self.added(shape, seen) {
                self.collect_from(&added, key, to, seen);
            }
        }
    }

    fn collect_from(
        &mut self,
        dict: &Dict,
        key: Option<&str>,
        to: &mut Vec<Shape>,
        seen: &mut Vec<Place>,
    ) {
        let named = (dict.entries.iter()).filter(|(name, _)| key.is_none_or(|it| it == &***name));
        let entries = named.map(|(_, it)| it).chain([&dict.rest]);
        to.extend(entries.flat_map(Shapes::iter).cloned());
        self.collect(&dict.like, key, to, seen);
    }

    fn of_root(&self, chart: usize, key: &str) -> Shape {
        match key {
            "Values" => Shape::Value(Arc::clone(&self.program.charts[chart].values)),
            "Chart" => Shape::BuiltIn(chart, BuiltIn::Chart),
            "Template" => Shape::BuiltIn(chart, BuiltIn::Template),
            "Subcharts" => Shape::BuiltIn(chart, BuiltIn::Subcharts),
            "Files" => Shape::BuiltIn(chart, BuiltIn::Files),
            "Release" | "Capabilities" => Shape::Other,
            _ => Shape::text(""),
        }
    }

    fn of_built_in(&self, chart: usize, object: BuiltIn, key: Option<&str>) -> Vec<Shape> {
        let scope = &self.program.charts[chart];
        vec![match (object, key) {
            (BuiltIn::Chart, Some("Name")) => Shape::text(&scope.name),
            (BuiltIn::Template, Some("BasePath")) => Shape::text(&scope.base),
            (BuiltIn::Files, Some(_)) => Shape::BuiltIn(chart, BuiltIn::FileReader),
            (BuiltIn::Subcharts, _) => {
                let charts = self.program.charts.iter().enumerate();
                let below = charts.filter(|(_, it)| {
                    it.values
                        .split_last()
                        .is_some_and(|(_, parent)| *parent == *scope.values)
                        && key.is_none_or(|key| key == it.name)
                });
                return below
                    .map(|(at, _)| Shape::Root(at))
                    .chain([Shape::text("")])
                    .collect();
            }
            _ => Shape::Other,
        }]
    }

    /// Adds the entries of `more` to each map that `target` may be.
    pub(super) fn add(&mut self, target: &Shapes, more: Dict) {
        for shape in target.iter().filter(|it| !matches!(it, Shape::Text(_))) {
            let Some(place) = place(shape) else {
                more.parts().for_each(|it| self.escape(it));
                continue;
            };
            let before = self.additions.0.get(&place).cloned().unwrap_or_default();
            let mut after = before.with(&more);
            // A text could grow with each walk.
            if self.is_repeat && after != before {
                after = before.with(&self.blur_dict(&more, false));
            }
            self.is_stale |= after != before && self.looked_into.contains(&place);
            self.additions.0.insert(place, after);
        }
    }

    /// A new map or list, unless it is nested too deeply to follow.
    pub(super) fn make(&mut self, shape: Shape) -> Shapes {
        let shapes = Shapes::from(shape);
        if shapes.depth() <= DEEPEST_SHAPE {
            return shapes;
        }
        self.escape(&shapes);
        Shapes::other()
    }

    /// Forgets its texts, and with `values` all but a chart's whole values, so that loops end.
    pub(super) fn blur(&mut self, shapes: &Shapes, values: bool) -> Shapes {
        let charts = &self.program.charts;
        let blurred = |shape: &Shape| match shape {
            Shape::Text(text) if !text.is_empty() => Shape::Other,
            Shape::Value(path) if values && !charts.iter().any(|it| it.values == *path) => {
                self.usage.at(path).is_whole = true;
                Shape::Other
            }
            Shape::Dict(dict) => Shape::Dict(self.blur_dict(dict, values).into()),
            Shape::Tuple(_) | Shape::List(_) => {
                Shape::List(self.blur(&Shapes::any_of(shape.parts()), values))
            }
            other => other.clone(),
        };
        shapes.iter().map(blurred).collect()
    }

    fn blur_dict(&mut self, dict: &Dict, values: bool) -> Dict {
        let entries = dict.entries.iter();
        let entries = entries.map(|(key, it)| (Arc::clone(key), self.blur(it, values)));
        Dict {
            site: dict.site,
            entries: entries.collect(),
            rest: self.blur(&dict.rest, values),
            like: self.blur(&dict.like, values),
        }
    }
}
