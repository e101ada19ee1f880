//! The `.` that a pack's template starts with, and the functions that read it.

use crate::kinds::nomad::pack::data::{self, Data, Dict, dict, is_unknown, list};
use crate::kinds::nomad::pack::files::Pack;
use crate::kinds::nomad::pack::functions::{Args, Function, Outcome};
use crate::kinds::nomad::pack::values::Values;

/// The key of the pack's own data. The others are the aliases of its dependencies.
const OWN: &str = "_self";

pub(super) const FUNCTIONS: &[Function] = &[
    ("vars", Some(1), |args| own(args, 0, "vars").cloned()),
    ("metas", Some(1), |args| own(args, 0, "meta").cloned()),
    ("var", Some(2), |args| {
        Ok(look_up(args, "vars")?.unwrap_or_else(|| "".into()))
    }),
    ("meta", Some(2), |args| {
        Ok(metadata(args)?.unwrap_or_else(|| "".into()))
    }),
    ("must_var", Some(2), |args| {
        look_up(args, "vars")?.ok_or_else(|| absent(args))
    }),
    ("must_meta", Some(2), |args| {
        metadata(args)?.ok_or_else(|| absent(args))
    }),
    ("deps", Some(1), |args| {
        Ok(dependencies(args.dict(0)?).into())
    }),
    ("deps_tree", Some(1), |args| {
        Ok(list(paths_below(args.dict(0)?)))
    }),
];

/// `prefix` leads to the pack's own variables in `values`.
pub(super) fn of(pack: &Pack, values: &Values, prefix: &str, disguises: bool) -> Data {
    let variables = pack.variables.iter().filter_map(|variable| {
        let value = values.get(&format!("{prefix}{}", variable.name))?;
        Some((variable.name.as_str(), data::of(value, disguises)))
    });
    let mut metadata = data::of(&pack.metadata, false);
    if let Data::Map(sections) = &mut metadata
        && let Some(Data::Map(about)) = std::sync::Arc::make_mut(sections).get_mut("pack")
    {
        let path = pack.dir.display().to_string();
        std::sync::Arc::make_mut(about).insert("path".into(), path.into());
    }
    let own = dict([("vars", dict(variables)), ("meta", metadata)]);
    let below = pack.dependencies.iter().map(|(alias, dependency)| {
        let prefix = format!("{prefix}{alias}.");
        (alias.as_str(), of(dependency, values, &prefix, disguises))
    });
    dict(below.chain([(OWN, own)]))
}

/// The folder of the pack whose `.` is the argument at `index`.
pub(super) fn folder(args: &Args, index: usize) -> Result<String, String> {
    let about = own(args, index, "meta")?.field("pack");
    let path = about.and_then(|about| about.field("path")?.as_str());
    Ok(path.unwrap_or_default().to_owned())
}

/// `.a.b`, whose arguments are the value and the names.
pub(super) fn field(args: &Args) -> Outcome {
    let mut found = args.get(0)?;
    for index in 1..args.all().len() {
        let (name, is_last) = (args.text(index)?, index + 1 == args.all().len());
        found = match (found, found.field(name), found.field(OWN)) {
            (_, Some(inner), _) => inner,
            (_, None, Some(own)) if name == "Name" => {
                let path = ["meta", "pack", "name"];
                (path.iter().try_fold(own, |it, key| it.field(key))).unwrap_or(&Data::Nil)
            }
            (_, None, Some(_)) if !is_last => {
                return Err(format!(
                    "`.{name}.{0}` is in the old v1 syntax, which `stack` does not read: write `var \"{0}\" .` for a variable, and `meta \"pack.name\" .` for metadata",
                    args.text(index + 1)?
                ));
            }
            (Data::Map(_), ..) => &Data::Nil,
            (Data::Nil, ..) if index == 1 => break,
            _ if is_unknown(found) => break,
            _ => {
                return Err(format!(
                    "a value of type {} has no field `{name}`",
                    found.type_name()
                ));
            }
        };
    }
    Ok(found.clone())
}

fn own<'a>(args: &'a Args, index: usize, part: &str) -> Result<&'a Data, String> {
    let own = args.get(index)?.field(OWN).and_then(|own| own.field(part));
    own.ok_or_else(|| {
        "its last argument must be the pack's `.`, which inside `range` or `with` is `$`".to_owned()
    })
}

fn look_up(args: &Args, part: &str) -> Result<Option<Data>, String> {
    let mut keys = args.text(0)?.split('.');
    let found = keys.try_fold(own(args, 1, part)?, |found, key| match is_unknown(found) {
        true => Some(found),
        false => found.field(key),
    });
    Ok(found.cloned())
}

fn metadata(args: &Args) -> Result<Option<Data>, String> {
    Ok(look_up(args, "meta")?.filter(|found| found.as_str().is_some()))
}

fn absent(args: &Args) -> String {
    format!("the pack has no `{}`", args.text(0).unwrap_or_default())
}

fn dependencies(dot: &Dict) -> Dict {
    let mut all = dot.clone();
    all.remove(OWN);
    all
}

fn paths_below(dot: &Dict) -> Vec<String> {
    let mut paths = Vec::new();
    for (alias, inner) in dependencies(dot) {
        paths.push(format!(".{alias}"));
        if let Data::Map(inner) = inner {
            paths.extend(
                paths_below(&inner)
                    .iter()
                    .map(|path| format!(".{alias}{path}")),
            );
        }
    }
    paths
}
