//! Unknown parts, references, and values as text and JSON.

use std::io::Read;

use base64::Engine;
use serde_json::json;

use super::{TABLE, eval, parse, table};
use crate::eval::{Value, references};

#[test]
fn known_parts_stay_known() {
    for (text, wanted) in [
        ("{ a = u, b = 1 }.b", "1"),
        ("length([u, u])", "2"),
        ("keys({ a = u })", r#"["a"]"#),
        ("merge({ a = u }, { b = 1 })", r#"{"a" = ?, "b" = 1}"#),
        (
            "deepmerge({ a = { b = u, c = [1] } }, null, { a = { c = [2], d = null } }).a",
            r#"{"b" = ?, "c" = [2], "d" = null}"#,
        ),
        (
            "deepmerge({ a = u, b = u, c = us }, { a = { x = 1 }, b = 1, c = {} })",
            r#"{"a" = ?, "b" = 1, "c" = {}}"#,
        ),
        ("concat([u], [1])", "[?, 1]"),
        ("flatten([[us], [1]])", "[?, 1]"),
        ("[for x in [u, 1] : x + 1]", "[?, 2]"),
        ("[{ a = u }, { a = 1 }][*].a", "[?, 1]"),
        ("lookup({ a = u, b = 1 }, \"b\", u)", "1"),
        (r#"tolist([u, "a"])"#, r#"tolist([?, "a"])"#),
        (
            "true ? { a = u, b = 1 } : { a = 1, b = 2 }",
            r#"{"a" = ?, "b" = 1}"#,
        ),
        (r#"true ? "a" : u"#, r#""a""#),
        ("true ? [] : u", "[]"),
        ("(false ? { a = 1 } : u).b", "?"),
        ("u && false", "false"),
        ("contains([u, 1], 1)", "true"),
        ("[u, 1] == [u, 2]", "false"),
        ("[for x in [{ a = [u] }] : try(x.a, 1)]", "[[?]]"),
        // The other result may yet make this a string.
        ("true ? 1 : u", "?"),
        ("toset([us, \"a\"])", "?"),
        ("try(u.a, 1)", "?"),
        ("\"a${u}${secret}\"", "sensitive(?)"),
        (
            r#"[env("HOME"), env("NOPE", 1), pathexpand("~/b")]"#,
            r#"["/home/a", 1, "/home/a/b"]"#,
        ),
    ] {
        assert_eq!(eval(text).unwrap().expose_hcl("?"), wanted, "{text}");
    }
}

#[test]
fn references_are_the_free_variables() {
    let text = r#"[for k, v in a.b["c"][0][d.e].f : "${v.x}%{for w in g[*].h}${w}${k}${i}%{endfor}"
        if { v = 1, (j) = convert(l, list(string)) }] == k"#;
    let found = references(&parse(text));
    let names: Vec<_> = found.iter().map(ToString::to_string).collect();
    assert_eq!(names, [r#"a.b["c"][0]"#, "d.e", "g", "i", "j", "l", "k"]);
    assert!(found.iter().all(|it| it.span.text() == it.to_string()));
}

#[test]
fn written_hcl_and_typed_json_read_back() {
    let awkward = [r#"join("", ["$", "$", "{", "%", "%", "{", "$"])"#.to_owned()];
    let texts = table::cases(TABLE)
        .into_iter()
        .map(|case| case.expression)
        .chain(awkward);
    for value in texts.filter_map(|text| eval(&text).ok()) {
        let hcl = value.expose_hcl("");
        assert_eq!(eval(&hcl).unwrap(), value, "{hcl}");
    }
    let ty = json!(["object", { "a": ["set", "number"], "b": ["map", "string"] }]);
    let value = Value::from_typed_json(&json!({ "a": [2, 1.5], "b": {} }), &ty);
    assert_eq!(value.ty().to_json(), ty);
    assert_eq!(value.expose_json(), Some(json!({ "a": [1.5, 2], "b": {} })));
}

#[test]
fn secrets_and_unknowns_are_found_and_masked() {
    let value =
        eval(r#"{ a = [secret, u], "b c" = { d = u }, e = sensitive({ f = 1, g = u }) }"#).unwrap();
    assert_eq!(value.expose_secrets(), ["canary", "1"]);
    assert_eq!(value.unknown_paths(), ["a[1]", r#"["b c"].d"#, "e"]);
    assert_eq!(value.expose_json(), None);
    assert_eq!(
        format!("{value:?}"),
        "{\n  a = [\n    (sensitive),\n    (known after apply),\n  ]\n  \"b c\" = {\n    d = (known after apply)\n  }\n  e = (sensitive)\n}"
    );
}

#[test]
fn a_heredoc_reads_the_same_with_crlf() {
    for text in ["<<T\n a ${1}\n b\nT", "<<-T\n  a ${1}\n   b\n  T"] {
        assert_eq!(
            eval(&format!("{}\r", text.replace('\n', "\r\n"))).unwrap(),
            eval(text).unwrap()
        );
    }
}

#[test]
fn gzip_reads_back() {
    let encoded = eval(r#"base64gzip("héllo")"#)
        .unwrap()
        .expose_json()
        .unwrap();
    let bytes = base64::engine::general_purpose::STANDARD
        .decode(encoded.as_str().unwrap())
        .unwrap();
    let mut text = String::new();
    flate2::read::GzDecoder::new(&bytes[..])
        .read_to_string(&mut text)
        .unwrap();
    assert_eq!(text, "héllo");
}
