//! The patterns of `--only` and `--forget`.

use std::collections::BTreeSet;

use regex::Regex;
use stack_hcl_parse::stack::StageAddress;
use stack_hcl_parse::syntax::{Diagnostic, did_you_mean};

use crate::system::shell::shell_word;

/// The pattern that matches this stage alone.
pub(super) fn matching_only(stage: &StageAddress) -> String {
    let Some(key) = &stage.key else {
        return stage.to_string();
    };
    let key = serde_json::Value::from(key.as_str()).to_string();
    format!(
        "{}[{}]",
        stage.block(),
        key.replace('*', "\\u002a").replace('?', "\\u003f")
    )
}

/// Helps with `text`, which names none of `addresses`. It may lack its kind, or be a folder's name.
pub(crate) fn suggest_a_stage(
    problem: Diagnostic,
    text: &str,
    addresses: impl Iterator<Item = String>,
) -> Diagnostic {
    const MOST_LISTED: usize = 8;
    let addresses = BTreeSet::from_iter(addresses);
    let name_of = |address: &str| {
        let block = address.split('[').next().unwrap_or(address);
        let name = block.trim_end_matches('/').rsplit(['.', '/']).next();
        name.unwrap_or(block).to_owned()
    };
    let listed = |addresses: Vec<&String>, separator: &str| {
        let shown = addresses
            .iter()
            .take(MOST_LISTED)
            .map(|it| format!("`{}`", shell_word(it)));
        let more = (addresses.len() > MOST_LISTED).then(|| "…".to_owned());
        Vec::from_iter(shown.chain(more)).join(separator)
    };
    // The names are compared first, as the kind that they share makes all addresses seem close.
    let name = did_you_mean(&name_of(text), addresses.iter().map(|it| name_of(it)));
    let alike = Vec::from_iter(addresses.iter().filter(|it| Some(name_of(it)) == name));
    problem.with_help(match did_you_mean(text, &alike) {
        Some(close) => format!("did you mean `{}`?", shell_word(&close)),
        None if !alike.is_empty() => format!("did you mean {}?", listed(alike, " or ")),
        None if addresses.is_empty() => "the stack has no stages".to_owned(),
        None => format!(
            "the stages are {}; to act on one resource inside a stage, run its tool with `stack exec`",
            listed(addresses.iter().collect(), ", ")
        ),
    })
}

/// Splits `helm.app["a*"]` into patterns for the block and for the key.
pub(crate) fn parse(flag: &str, text: &str) -> Result<(Regex, Option<Regex>), Diagnostic> {
    let glob = |glob: &str, is_quoted: bool| {
        let piece = |piece: &str| {
            let literal = piece.trim_end_matches(['*', '?']);
            let unescaped = serde_json::from_str::<String>(&format!("\"{literal}\"")).ok();
            let wildcard = piece
                .get(literal.len()..)
                .unwrap_or_default()
                .replace('*', ".*")
                .replace('?', ".");
            regex::escape(
                unescaped
                    .as_deref()
                    .filter(|_| is_quoted)
                    .unwrap_or(literal),
            ) + &wildcard
        };
        let pattern: String = glob.split_inclusive(['*', '?']).map(piece).collect();
        Regex::new(&format!("(?s)^{pattern}$"))
            .map_err(|error| Diagnostic::error(format!("`{flag} {text}`: {error}")))
    };
    let Some((block, rest)) = text.split_once('[') else {
        return Ok((glob(text, false)?, None));
    };
    let Some(key) = rest.strip_suffix(']') else {
        return Err(Diagnostic::error(format!(
            "`{flag} {text}` lacks its closing `]`"
        )));
    };
    // A shell often eats the quotes, so they are optional.
    let quoted = key.strip_prefix('"').and_then(|key| key.strip_suffix('"'));
    Ok((
        glob(block, false)?,
        Some(glob(quoted.unwrap_or(key), quoted.is_some())?),
    ))
}

#[test]
fn the_matching_only_an_instance_matches_no_other() {
    let keys = ["a", "a*", "a?", "ab", "a\"b", "a\\", "a]"];
    for key in keys {
        let stage = StageAddress {
            key: Some(key.to_owned()),
            .."helm.app".parse().unwrap()
        };
        let (block, keys_pattern) = parse("--only", &matching_only(&stage)).unwrap();
        assert!(block.is_match("helm.app"));
        let keys_pattern = keys_pattern.unwrap();
        assert_eq!(
            Vec::from_iter(keys.into_iter().filter(|it| keys_pattern.is_match(it))),
            [key]
        );
    }
}
