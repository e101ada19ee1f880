//! The patterns of `--only` and `--forget`.

use regex::Regex;
use stack_hcl_parse::stack::StageAddress;
use stack_hcl_parse::syntax::Diagnostic;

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

/// Splits `helm.app["a*"]` into patterns for the block and for the key.
pub(super) fn parse(flag: &str, text: &str) -> Result<(Regex, Option<Regex>), Diagnostic> {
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
