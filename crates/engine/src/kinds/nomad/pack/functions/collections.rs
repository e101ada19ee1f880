//! Lists, dicts, and the choice between values. A dict's keys are always in order.

use super::call::{Args, Function, Outcome};
use crate::kinds::nomad::pack::data::{Data, Dict, list};

pub(super) const FUNCTIONS: &[Function] = &[
    ("default", None, |args| {
        let given = args.after(0).first().filter(|it| it.is_truthy());
        given.map_or(args.get(0), Ok).cloned()
    }),
    ("empty", Some(1), |args| {
        Ok(Data::Bool(!args.get(0)?.is_truthy()))
    }),
    ("coalesce", None, |args| {
        Ok(or_nil(args.all().iter().find(|it| it.is_truthy())))
    }),
    ("all", None, |args| {
        Ok(Data::Bool(args.all().iter().all(Data::is_truthy)))
    }),
    ("any", None, |args| {
        Ok(Data::Bool(args.all().iter().any(Data::is_truthy)))
    }),
    ("ternary", Some(3), |args| match args.get(2)? {
        Data::Bool(truth) => args.get(usize::from(!truth)).cloned(),
        _ => Err(args.misfit(2, "true or false")),
    }),
    ("deepCopy", Some(1), |args| args.get(0).cloned()),
    ("deepEqual", Some(2), |args| {
        Ok(Data::Bool(args.get(0)? == args.get(1)?))
    }),
    ("kindOf", Some(1), |args| Ok(kind(args.get(0)?).into())),
    ("kindIs", Some(2), |args| {
        Ok(Data::Bool(args.text(0)? == kind(args.get(1)?)))
    }),
    ("list", None, |args| Ok(copied(args.all()))),
    ("tuple", None, |args| Ok(copied(args.all()))),
    ("append", Some(2), |args| {
        Ok(copied(args.list(0)?.iter().chain(args.after(0))))
    }),
    ("push", Some(2), |args| {
        Ok(copied(args.list(0)?.iter().chain(args.after(0))))
    }),
    ("prepend", Some(2), |args| {
        Ok(copied(args.after(0).iter().chain(args.list(0)?)))
    }),
    ("concat", None, |args| {
        let lists = (0..args.all().len()).map(|index| args.list(index));
        Ok(list(lists.collect::<Result<Vec<_>, _>>()?.concat()))
    }),
    ("first", Some(1), |args| Ok(or_nil(args.list(0)?.first()))),
    ("last", Some(1), |args| Ok(or_nil(args.list(0)?.last()))),
    ("rest", Some(1), |args| {
        Ok(copied(args.list(0)?.iter().skip(1)))
    }),
    ("initial", Some(1), |args| {
        Ok(copied(args.list(0)?.iter().rev().skip(1).rev()))
    }),
    ("reverse", Some(1), |args| {
        Ok(copied(args.list(0)?.iter().rev()))
    }),
    ("compact", Some(1), |args| {
        Ok(copied(args.list(0)?.iter().filter(|it| it.is_truthy())))
    }),
    ("uniq", Some(1), |args| {
        let mut seen = Vec::new();
        for item in args.list(0)? {
            if !seen.contains(item) {
                seen.push(item.clone());
            }
        }
        Ok(list(seen))
    }),
    ("without", None, |args| {
        Ok(copied(
            args.list(0)?
                .iter()
                .filter(|it| !args.after(0).contains(it)),
        ))
    }),
    ("has", Some(2), |args| match args.get(1)? {
        Data::Nil => Ok(Data::Bool(false)),
        _ => Ok(Data::Bool(args.list(1)?.contains(args.get(0)?))),
    }),
    ("dict", None, |args| {
        let entries = args.all().chunks(2).filter_map(|pair| {
            let value = pair.get(1).cloned().unwrap_or_else(|| "".into());
            Some((pair.first()?.to_string().into(), value))
        });
        Ok(entries.collect::<Dict>().into())
    }),
    ("get", Some(2), |args| {
        Ok(args
            .dict(0)?
            .get(args.text(1)?)
            .cloned()
            .unwrap_or_else(|| "".into()))
    }),
    ("hasKey", Some(2), |args| {
        Ok(Data::Bool(args.dict(0)?.contains_key(args.text(1)?)))
    }),
    ("set", Some(3), |args| {
        let mut entries = args.dict(0)?.clone();
        entries.insert(args.text(1)?.into(), args.get(2)?.clone());
        Ok(entries.into())
    }),
    ("unset", Some(2), |args| keep(args, false)),
    ("omit", None, |args| keep(args, false)),
    ("pick", None, |args| keep(args, true)),
    ("keys", None, |args| {
        Ok(list(
            args.dicts(0)?.into_iter().flat_map(Dict::keys).cloned(),
        ))
    }),
    ("values", Some(1), |args| Ok(copied(args.dict(0)?.values()))),
    ("pluck", None, |args| {
        let key = args.text(0)?;
        Ok(copied(
            args.dicts(1)?.into_iter().filter_map(|it| it.get(key)),
        ))
    }),
    ("dig", None, dig),
    ("merge", None, |args| merge(args, false)),
    ("mergeOverwrite", None, |args| merge(args, true)),
];

fn copied<'a>(items: impl IntoIterator<Item = &'a Data>) -> Data {
    list(items.into_iter().cloned())
}

fn or_nil(found: Option<&Data>) -> Data {
    found.cloned().unwrap_or(Data::Nil)
}

fn kind(data: &Data) -> &'static str {
    match data {
        Data::Nil => "invalid",
        Data::List(_) => "slice",
        other => other.type_name(),
    }
}

/// The entries whose keys are, or are not, among the further arguments.
fn keep(args: &Args, named: bool) -> Outcome {
    let mut entries = args.dict(0)?.clone();
    entries.retain(|key, _| args.after(0).iter().any(|it| it.as_str() == Some(key)) == named);
    Ok(entries.into())
}

fn dig(args: &Args) -> Outcome {
    let [keys @ .., default, dict @ Data::Map(_)] = args.all() else {
        return Err("it takes keys, a default and a dict".to_owned());
    };
    let found = (keys.iter()).try_fold(dict, |found, key| found.field(key.as_str()?));
    Ok(found.unwrap_or(default).clone())
}

fn merge(args: &Args, overwrites: bool) -> Outcome {
    fn into(target: &mut Dict, source: &Dict, overwrites: bool) {
        for (key, new) in source {
            match (target.get_mut(key), new) {
                (Some(Data::Map(old)), Data::Map(new)) => {
                    into(std::sync::Arc::make_mut(old), new, overwrites);
                }
                (Some(old), _) if old.is_truthy() && !overwrites => {}
                (_, Data::Nil) if !overwrites => {}
                _ => drop(target.insert(key.clone(), new.clone())),
            }
        }
    }
    let mut merged = args.dict(0)?.clone();
    for source in args.dicts(1)? {
        into(&mut merged, source, overwrites);
    }
    Ok(merged.into())
}
