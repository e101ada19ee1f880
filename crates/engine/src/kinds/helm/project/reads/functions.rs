//! What the functions of templates do with their arguments. One that is not here reads all of them.

use super::memory::Memory;
use super::shape::{Dict, GAP, Shape, Shapes};

/// `site` tells this call from the others.
pub(super) fn call(memory: &mut Memory, name: &str, arguments: &[Shapes], site: usize) -> Shapes {
    // `mustMerge` is `merge` but for its errors.
    let name = name.strip_prefix("must").unwrap_or(name).to_lowercase();
    let followed = choice(memory, &name, arguments)
        .or_else(|| on_maps(memory, &name, arguments, site))
        .or_else(|| on_lists(memory, &name, arguments));
    followed.unwrap_or_else(|| {
        arguments.iter().for_each(|it| memory.escape(it));
        on_texts(&name, arguments).unwrap_or_else(Shapes::other)
    })
}

fn choice(memory: &mut Memory, name: &str, arguments: &[Shapes]) -> Option<Shapes> {
    let result = match (name, arguments) {
        ("and" | "or" | "default" | "coalesce", _) => Shapes::any_of(arguments),
        ("ternary", [yes, no, _]) => yes.or(no),
        ("required", [_, value]) => value.clone(),
        ("not" | "empty" | "all" | "any" | "eq" | "ne", _)
        | ("kindis" | "kindof" | "typeis" | "typeislike" | "typeof", _) => Shapes::other(),
        _ => return None,
    };
    arguments.iter().for_each(|it| memory.test(it));
    Some(result)
}

fn on_maps(memory: &mut Memory, name: &str, arguments: &[Shapes], site: usize) -> Option<Shapes> {
    let mut dict = Dict {
        site,
        ..Dict::default()
    };
    match (name, arguments) {
        ("index", [of, keys @ ..]) => {
            return Some(
                keys.iter()
                    .fold(of.clone(), |of, key| memory.index(&of, key)),
            );
        }
        ("get", [of, key]) => return Some(memory.index(of, key)),
        ("dig", [keys @ .., default, of]) => {
            let found = keys
                .iter()
                .fold(of.clone(), |of, key| memory.index(&of, key));
            return Some(found.or(default));
        }
        ("haskey", [of, key]) => {
            memory.index(of, key);
            return Some(Shapes::other());
        }
        ("keys" | "len", _) => {
            memory.entry(&Shapes::any_of(arguments), None);
            return Some(Shapes::other());
        }
        ("pluck", [key, maps @ ..]) => {
            let found = memory.index(&Shapes::any_of(maps), key);
            return Some(memory.make(Shape::List(found)));
        }
        ("set", [target, key, value]) => {
            put(memory, &mut dict, key, value);
            memory.add(target, dict);
            return Some(target.clone());
        }
        ("unset", [target, key]) => {
            memory.escape(key);
            return Some(target.clone());
        }
        ("merge" | "mergeoverwrite", [target, sources @ ..]) => {
            dict.like = Shapes::any_of(sources);
            memory.add(target, dict.clone());
            // Merging into nil makes a new map.
            return Some(match target.iter().any(|it| matches!(it, Shape::Text(_))) {
                true => target.or(&memory.make(Shape::Dict(dict.into()))),
                false => target.clone(),
            });
        }
        ("dict", _) => {
            for pair in arguments.chunks(2) {
                put(
                    memory,
                    &mut dict,
                    &pair[0],
                    pair.get(1).unwrap_or(&Shapes::text("")),
                );
            }
        }
        ("pick", [of, keys @ ..]) => {
            for key in keys {
                let value = memory.index(of, key);
                put(memory, &mut dict, key, &value);
            }
        }
        ("omit" | "deepcopy", [of, keys @ ..]) => {
            keys.iter().for_each(|it| memory.escape(it));
            dict.like = of.clone();
        }
        ("fromyaml" | "fromjson", [text]) => {
            memory.escape(text);
            dict.rest = Shapes::other();
        }
        _ => return None,
    }
    Some(memory.make(Shape::Dict(dict.into())))
}

fn put(memory: &mut Memory, dict: &mut Dict, key: &Shapes, value: &Shapes) {
    memory.escape(key);
    match key.texts().as_deref() {
        Some([key]) => drop(dict.entries.insert((*key).into(), value.clone())),
        _ => dict.rest = dict.rest.or(value),
    }
}

fn on_lists(memory: &mut Memory, name: &str, arguments: &[Shapes]) -> Option<Shapes> {
    let items = match (name, arguments) {
        ("list" | "tuple", _) => return Some(memory.make(Shape::Tuple(arguments.into()))),
        ("first" | "last", [list]) => return Some(memory.entry(list, None).or(&Shapes::text(""))),
        ("append", [list, item]) if matches!(list.only(), Some(Shape::Tuple(_))) => {
            let items = list.iter().flat_map(Shape::parts).chain([item]);
            return Some(memory.make(Shape::Tuple(items.cloned().collect())));
        }
        ("append" | "push" | "prepend", [list, item]) => memory.entry(list, None).or(item),
        ("concat" | "values" | "rest" | "initial" | "reverse" | "compact", _) => {
            let items = memory.entry(&Shapes::any_of(arguments), None);
            memory.test(&items);
            items
        }
        _ => return None,
    };
    Some(memory.make(Shape::List(items)))
}

/// Charts put together the names of keys and of templates.
fn on_texts(name: &str, arguments: &[Shapes]) -> Option<Shapes> {
    let each = |text: &Shapes, change: &dyn Fn(&str) -> Shape| {
        Some(text.texts()?.into_iter().map(change).collect())
    };
    match (name, arguments) {
        ("print" | "tostring", _) => {
            Some((arguments.iter()).fold(Shapes::text(""), |all, it| all.followed_by(it)))
        }
        ("printf", [format, rest @ ..]) => formatted(format, rest),
        ("trim", [text]) => each(text, &|it| Shape::text(it.trim())),
        // `split` gives a map, whose keys sort as the parts do if there are few.
        ("splitlist" | "split", [separator, text]) => {
            let separator = only(separator).filter(|it| !it.is_empty())?;
            let is_short = |it: &&str| it.matches(separator).count() < 10;
            text.texts()?.iter().all(is_short).then_some(())?;
            each(text, &|it| {
                Shape::Tuple(it.split(separator).map(Shapes::text).collect())
            })
        }
        _ => None,
    }
}

fn only(text: &Shapes) -> Option<&str> {
    text.texts().filter(|it| it.len() == 1)?.pop()
}

fn formatted(format: &Shapes, arguments: &[Shapes]) -> Option<Shapes> {
    let mut parts = only(format)?.split('%');
    let mut all = Shapes::text(parts.next()?);
    let mut arguments = arguments.iter();
    for part in parts {
        let (Some(after), Some(argument)) = (part.strip_prefix(['s', 'v']), arguments.next())
        else {
            return Some(all.followed_by(&Shapes::text(GAP)));
        };
        all = all.followed_by(argument).followed_by(&Shapes::text(after));
    }
    Some(all)
}
