//! HCL's operations on terms. Each gives a constant where it can, and otherwise itself.

use stack_hcl_parse::eval::{Value, View};
use stack_hcl_parse::syntax::Span;

use super::model::{Kind, Problem, Term};
use super::today::{evaluated, leaf, reason};

/// The longest name that is made of a local's name and a key.
const LONGEST_NAME: usize = 32;

impl Term {
    /// A mistake that Terragrunt reports too.
    pub fn mistake(at: &Span, message: impl Into<String>) -> Self {
        Self::from(Problem {
            is_catchable: true,
            ..Problem::new(at, message)
        })
    }

    pub fn unsupported(at: &Span, message: impl Into<String>) -> Self {
        Problem::new(at, message).into()
    }

    /// An operation that needs all of its parts.
    pub fn apply(kind: Kind, parts: Vec<Self>, at: &Span) -> Self {
        let outline = Self::new(kind.clone(), (0..parts.len()).map(leaf).collect());
        let whole = Self::new(kind, parts);
        if let Some(problem) = whole.problem() {
            return problem.clone().into();
        }
        let value = |at: usize| {
            Ok(whole
                .parts()
                .get(at)
                .map_or(Value::unknown(), |it: &Self| it.value().clone()))
        };
        match evaluated(&outline, &value, None) {
            Ok(value) if value.is_wholly_known() && !value.has_sensitive() => Self::known(value),
            Ok(_) => whole,
            Err(errors) => Self::from(Problem {
                is_catchable: evaluated(&Self::call("can", [outline]), &value, None).is_ok(),
                ..Problem::new(at, reason(&errors))
            }),
        }
    }

    /// An operation that is left to a run, whatever its parts are.
    pub fn deferred(kind: Kind, parts: Vec<Self>) -> Self {
        let whole = Self::new(kind, parts);
        whole.problem().cloned().map_or(whole, Self::from)
    }

    pub fn attribute(&self, name: &str, at: &Span) -> Self {
        self.index(&Self::string(name), at)
    }

    pub fn index(&self, key: &Self, at: &Span) -> Self {
        let key = match key.is_constant() {
            true => Self::known(key.value().clone()),
            false => key.clone(),
        };
        let name = key.as_text();
        if let Some(found) = name.as_ref().and_then(|name| self.select(name)) {
            return found;
        }
        let layers = self.unnamed().parts();
        match (self.value().expose(), name) {
            (View::Mapping(_), Some(name)) => Self::mistake(at, format!("there is no `{name}`")),
            (View::Unknown, Some(_)) if self.unnamed().is_call("merge") => {
                let end = layers.iter().rposition(|it| it.entries().is_none());
                let base = match &layers[..end.map_or(0, |end| end + 1)] {
                    [only] => only.clone(),
                    some if some.len() == layers.len() => self.clone(),
                    some => Self::merged(some.to_vec()),
                };
                Self::deferred(Kind::Index, vec![base, key])
            }
            (View::Unknown, _) => Self::deferred(Kind::Index, vec![self.clone(), key]),
            _ => Self::apply(Kind::Index, vec![self.clone(), key], at),
        }
    }

    /// The part under `key`, if the way in which the term is written shows it.
    pub fn select(&self, key: &str) -> Option<Self> {
        match (self.kind(), self.parts()) {
            (Kind::Named(name, file), [inner]) => {
                let long = format!("{name}_{key}");
                let is_key_enough = long.len() > LONGEST_NAME || name.ends_with("inputs");
                Some(
                    inner
                        .select(key)?
                        .named(if is_key_enough { key } else { &long }, &file.0),
                )
            }
            (Kind::Object(keys), parts) => {
                parts.get(keys.iter().position(|it| it == key)?).cloned()
            }
            (Kind::List, parts) => parts.get(key.parse::<usize>().ok()?).cloned(),
            (Kind::Known, _) => self.value().get(key).map(Self::known),
            (_, layers) if self.is_call("merge") => {
                let may_have = |it: &&Self| !it.value().is_known() || it.value().get(key).is_some();
                layers.iter().rfind(may_have)?.select(key)
            }
            _ => None,
        }
    }

    /// A function that means the same in Terragrunt and in a stack file, and reads nothing.
    pub fn function(name: &str, arguments: Vec<Self>, at: &Span) -> Self {
        let is_layer = |it: &Self| {
            matches!(
                it.value().expose(),
                View::Mapping(_) | View::Null | View::Unknown
            )
        };
        let is_constant = arguments.iter().all(Self::is_constant);
        let spelt_out = match (name, &arguments[..]) {
            ("merge", layers) if layers.iter().all(is_layer) => Some(Self::merged(layers.to_vec())),
            ("lookup", [map, key, rest @ ..]) => key.as_text().and_then(|key| {
                let is_closed = matches!(map.value().expose(), View::Mapping(_));
                map.select(&key)
                    .or(rest.first().filter(|_| is_closed).cloned())
            }),
            ("concat", lists) if !is_constant => {
                Option::<Vec<_>>::from_iter(lists.iter().map(Self::items))
                    .map(|lists| Self::list(lists.concat()))
            }
            ("join", [separator, list]) if !is_constant => list.items().map(|items| {
                let pieces = items.into_iter().flat_map(|it| [separator.clone(), it]);
                Self::text(pieces.skip(1))
            }),
            ("jsondecode", [text]) if text.unnamed().is_call("jsonencode") => {
                text.unnamed().parts().first().cloned()
            }
            _ => None,
        };
        spelt_out.unwrap_or_else(|| Self::apply(Kind::Call(name.to_owned()), arguments, at))
    }

    /// `try`.
    pub fn first_success(arguments: Vec<Self>, at: &Span) -> Self {
        let mut open = Vec::new();
        for argument in arguments {
            match argument.problem() {
                Some(problem) if problem.is_catchable => {}
                Some(problem) => return problem.clone().into(),
                None if argument.is_certain() => {
                    open.push(argument);
                    break;
                }
                None => open.push(argument),
            }
        }
        match &open[..] {
            [] => Self::mistake(at, "no argument of `try` succeeds"),
            [only] => only.clone(),
            _ => Self::call("try", open),
        }
    }

    /// `can`.
    pub fn succeeds(&self) -> Self {
        match self.problem() {
            Some(problem) if problem.is_catchable => Self::bool(false),
            None if self.is_certain() => Self::bool(true),
            _ => Self::deferred(Kind::Call("can".to_owned()), vec![self.clone()]),
        }
    }

    /// Whether `try` has nothing to catch. What has a name is worked out elsewhere.
    fn is_certain(&self) -> bool {
        match self.kind() {
            Kind::Named(..) | Kind::Variable { .. } | Kind::Command { .. } | Kind::Outputs(..) => {
                true
            }
            Kind::List | Kind::Object(_) => self.parts().iter().all(Self::is_certain),
            _ if self.is_call("merge") && self.value().is_known() => {
                self.parts().iter().all(Self::is_certain)
            }
            _ if self.is_call("try") => self.parts().last().is_some_and(Self::is_certain),
            _ => self.is_constant(),
        }
    }

    /// A conditional whose test only a run can tell. A branch that fails does so only if it is taken.
    pub fn either(test: Self, branches: [Self; 2]) -> Self {
        // Where both are objects with the same keys, each entry can then be read by itself.
        if let [Some(yes), Some(no)] = branches.each_ref().map(Self::entries)
            && yes.len() == no.len()
            && yes.iter().all(|(key, _)| no.iter().any(|it| it.0 == *key))
            && branches
                .iter()
                .chain([&test])
                .all(|it| it.problem().is_none())
        {
            let entry = |(key, one): (String, Self)| {
                let other = branches[1].select(&key)?;
                let is_same = one.unnamed() == other.unnamed();
                Some((
                    key,
                    if is_same {
                        one
                    } else {
                        Self::either(test.clone(), [one, other])
                    },
                ))
            };
            return Self::object(yes.into_iter().filter_map(entry));
        }
        let [yes, no] = branches.map(|it| match it.problem().filter(|it| it.is_catchable) {
            Some(problem) => Self::call("tobool", [Self::string(&problem.message)]),
            None => it,
        });
        Self::deferred(Kind::Conditional, vec![test, yes, no])
    }

    pub fn negated(&self) -> Self {
        match (self.kind(), self.parts()) {
            (Kind::Unary("!"), [inner]) => inner.clone(),
            (Kind::Binary("==", level), parts) => {
                Self::new(Kind::Binary("!=", *level), parts.to_vec())
            }
            (Kind::Binary("!=", level), parts) => {
                Self::new(Kind::Binary("==", *level), parts.to_vec())
            }
            _ => Self::new(Kind::Unary("!"), vec![self.clone()]),
        }
    }

    /// The object without some of its keys. Its layers keep their names.
    pub fn without(&self, is_dropped: &dyn Fn(&str, &Self) -> bool) -> Self {
        match (self.kind(), self.parts(), self.entries()) {
            (Kind::Named(name, file), [inner], _) => inner.without(is_dropped).named(name, &file.0),
            (_, layers, _) if self.is_call("merge") => {
                Self::merged(layers.iter().map(|it| it.without(is_dropped)))
            }
            (.., Some(entries)) => {
                Self::object(entries.into_iter().filter(|(key, it)| !is_dropped(key, it)))
            }
            _ => self.clone(),
        }
    }

    /// The text that a string is known to start with.
    pub fn start(&self) -> String {
        let inner = self.unnamed();
        if !matches!(inner.kind(), Kind::Text) {
            return inner.as_text().unwrap_or_default();
        }
        let known = inner
            .parts()
            .iter()
            .take_while(|it| it.is_constant())
            .count();
        inner
            .parts()
            .iter()
            .take(known + 1)
            .map(Self::start)
            .collect()
    }
}
