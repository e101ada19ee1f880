//! Text, paths, digests and regular expressions.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use regex::{NoExpand, Regex};
use sha2::{Digest, Sha256, Sha512};

use super::call::{Args, Function, Outcome};
use crate::kinds::nomad::pack::data::{Data, Dict, list};

const LONGEST_TEXT: usize = 64 << 20;

pub(super) const FUNCTIONS: &[Function] = &[
    ("quote", None, |args| {
        let texts = texts(args.all()).into_iter().map(|it| quoted(&it.into()));
        Ok(texts.collect::<Result<Vec<_>, _>>()?.join(" ").into())
    }),
    ("squote", None, |args| {
        let texts = texts(args.all()).into_iter().map(|it| format!("'{it}'"));
        Ok(texts.collect::<Vec<_>>().join(" ").into())
    }),
    ("toStringList", Some(1), |args| {
        let items = items(args.get(0)?).iter().map(quoted);
        Ok(format!("[{}]", items.collect::<Result<Vec<_>, _>>()?.join(", ")).into())
    }),
    ("cat", None, |args| Ok(texts(args.all()).join(" ").into())),
    ("toString", Some(1), |args| {
        Ok(args.get(0)?.to_string().into())
    }),
    ("toStrings", Some(1), |args| {
        Ok(list(texts(items(args.get(0)?))))
    }),
    ("join", Some(2), |args| {
        Ok(texts(items(args.get(1)?)).join(args.text(0)?).into())
    }),
    ("sortAlpha", Some(1), |args| {
        let mut texts = texts(items(args.get(0)?));
        texts.sort();
        Ok(list(texts))
    }),
    ("splitList", Some(2), |args| Ok(list(split(args)?))),
    ("split", Some(2), |args| {
        let parts = split(args)?.into_iter().enumerate();
        let parts = parts.map(|(index, part)| (format!("_{index}").into(), part.into()));
        Ok(parts.collect::<Dict>().into())
    }),
    ("indent", Some(2), |args| Ok(indented(args)?.into())),
    ("nindent", Some(2), |args| {
        Ok(format!("\n{}", indented(args)?).into())
    }),
    ("repeat", Some(2), |args| {
        Ok(repeated(args.text(1)?, args.count(0)?)?.into())
    }),
    ("replace", Some(3), |args| {
        Ok(args.text(2)?.replace(args.text(0)?, args.text(1)?).into())
    }),
    ("upper", Some(1), |args| {
        Ok(args.text(0)?.to_uppercase().into())
    }),
    ("lower", Some(1), |args| {
        Ok(args.text(0)?.to_lowercase().into())
    }),
    ("title", Some(1), title),
    ("trim", Some(1), |args| Ok(args.text(0)?.trim().into())),
    ("trimAll", Some(2), |args| {
        let unwanted = args.text(0)?;
        Ok(args
            .text(1)?
            .trim_matches(|it: char| unwanted.contains(it))
            .into())
    }),
    ("trimPrefix", Some(2), |args| {
        let text = args.text(1)?;
        Ok(text.strip_prefix(args.text(0)?).unwrap_or(text).into())
    }),
    ("trimSuffix", Some(2), |args| {
        let text = args.text(1)?;
        Ok(text.strip_suffix(args.text(0)?).unwrap_or(text).into())
    }),
    ("nospace", Some(1), |args| {
        Ok(args.text(0)?.replace(char::is_whitespace, "").into())
    }),
    ("trunc", Some(2), |args| {
        let (count, text) = (args.int(0)?, args.text(1)?);
        let kept =
            usize::try_from(count.unsigned_abs()).map_or(text.len(), |it| it.min(text.len()));
        match count < 0 {
            true => part(text, text.len() - kept, text.len()),
            false => part(text, 0, kept),
        }
    }),
    ("substr", Some(3), |args| {
        let text = args.text(2)?;
        let end = usize::try_from(args.int(1)?).map_or(text.len(), |it| it.min(text.len()));
        part(text, usize::try_from(args.int(0)?).unwrap_or_default(), end)
    }),
    ("contains", Some(2), |args| {
        Ok(Data::Bool(args.text(1)?.contains(args.text(0)?)))
    }),
    ("hasPrefix", Some(2), |args| {
        Ok(Data::Bool(args.text(1)?.starts_with(args.text(0)?)))
    }),
    ("hasSuffix", Some(2), |args| {
        Ok(Data::Bool(args.text(1)?.ends_with(args.text(0)?)))
    }),
    ("base", Some(1), |args| {
        let path = args.text(0)?;
        let last = path.rsplit('/').find(|name| !name.is_empty());
        Ok(last
            .unwrap_or(if path.is_empty() { "." } else { "/" })
            .into())
    }),
    ("ext", Some(1), |args| {
        let name = args.text(0)?.rsplit('/').next().unwrap_or_default();
        Ok(name
            .rfind('.')
            .map_or("", |dot| name.split_at(dot).1)
            .into())
    }),
    ("b64enc", Some(1), |args| {
        Ok(STANDARD.encode(args.text(0)?).into())
    }),
    ("b64dec", Some(1), |args| {
        let bytes = STANDARD
            .decode(args.text(0)?.replace(['\r', '\n'], ""))
            .ok();
        let text = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
        text.map(Data::from)
            .ok_or_else(|| "its argument is not the base64 of a text".to_owned())
    }),
    ("sha256sum", Some(1), |args| {
        Ok(hex::encode(Sha256::digest(args.text(0)?)).into())
    }),
    ("sha512sum", Some(1), |args| {
        Ok(hex::encode(Sha512::digest(args.text(0)?)).into())
    }),
    ("regexMatch", Some(2), |args| {
        Ok(Data::Bool(pattern(args)?.is_match(args.text(1)?)))
    }),
    ("regexFind", Some(2), |args| {
        Ok(pattern(args)?
            .find(args.text(1)?)
            .map_or("", |it| it.as_str())
            .into())
    }),
    ("regexFindAll", Some(3), |args| {
        let pattern = pattern(args)?;
        let found = pattern.find_iter(args.text(1)?).map(|it| it.as_str());
        Ok(list(found.take(limit(args)?)))
    }),
    ("regexSplit", Some(3), |args| {
        Ok(list(pattern(args)?.splitn(args.text(1)?, limit(args)?)))
    }),
    ("regexReplaceAll", Some(3), |args| {
        Ok(pattern(args)?
            .replace_all(args.text(1)?, args.text(2)?)
            .into_owned()
            .into())
    }),
    ("regexReplaceAllLiteral", Some(3), |args| {
        Ok(pattern(args)?
            .replace_all(args.text(1)?, NoExpand(args.text(2)?))
            .into_owned()
            .into())
    }),
];

/// Go's `%q`.
fn quoted(data: &Data) -> Result<String, String> {
    gotmpl::execute(r#"{{printf "%q" .}}"#, data).map_err(|error| error.to_string())
}

/// What is no list stands for a list of itself.
fn items(data: &Data) -> &[Data] {
    match data {
        Data::List(items) => items,
        one => std::slice::from_ref(one),
    }
}

fn texts(items: &[Data]) -> Vec<String> {
    let present = items.iter().filter(|item| !matches!(item, Data::Nil));
    present.map(Data::to_string).collect()
}

fn split(args: &Args) -> Result<Vec<&str>, String> {
    let (separator, text) = (args.text(0)?, args.text(1)?);
    let parts = text.split(separator);
    Ok(parts
        .filter(|part| !(separator.is_empty() && part.is_empty()))
        .collect())
}

fn repeated(text: &str, count: usize) -> Result<String, String> {
    match text.len().saturating_mul(count) > LONGEST_TEXT {
        true => Err("the text would be too long".to_owned()),
        false => Ok(text.repeat(count)),
    }
}

fn indented(args: &Args) -> Result<String, String> {
    let padding = repeated(" ", args.count(0)?)?;
    Ok(padding.clone() + &args.text(1)?.replace('\n', &format!("\n{padding}")))
}

fn title(args: &Args) -> Outcome {
    let (mut titled, mut starts_a_word) = (String::new(), true);
    for character in args.text(0)?.chars() {
        match starts_a_word {
            true => titled.extend(character.to_uppercase()),
            false => titled.push(character),
        }
        starts_a_word = !character.is_alphanumeric() && character != '_';
    }
    Ok(titled.into())
}

/// Go counts bytes.
fn part(text: &str, start: usize, end: usize) -> Outcome {
    let part = text.get(start..end).map(Data::from);
    part.ok_or_else(|| "the range is not in the text, or cuts a character".to_owned())
}

fn pattern(args: &Args) -> Result<Regex, String> {
    Regex::new(args.text(0)?).map_err(|error| error.to_string())
}

/// A negative one is none.
fn limit(args: &Args) -> Result<usize, String> {
    Ok(usize::try_from(args.int(2)?).unwrap_or(usize::MAX))
}
