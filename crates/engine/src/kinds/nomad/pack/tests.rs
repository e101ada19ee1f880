use serde_json::json;
use stack_hcl_parse::eval::Value;

use super::data::UNKNOWN;
use super::files::Pack;
use super::template::{Setup, expand};

/// The one template of a pack with the variable `x`.
fn run(template: &str, x: Value, setup: &Setup) -> Result<String, String> {
    let dir = tempfile::tempdir().unwrap();
    let write = |path: &str, text: &str| std::fs::write(dir.path().join(path), text).unwrap();
    std::fs::create_dir(dir.path().join("templates")).unwrap();
    write(
        "metadata.hcl",
        "pack {\n name = \"p\"\n version = \"1.0\"\n}",
    );
    write("variables.hcl", "variable \"x\" {}");
    write(
        "templates/_helpers.tpl",
        r#"[[ define "hi" ]]hi [[ . ]][[ end ]]"#,
    );
    write("templates/job.nomad.tpl", template);
    let pack = Pack::read(dir.path(), dir.path()).unwrap();
    let expansion = expand(&pack, &[("x".to_owned(), x)].into(), setup);
    let expansion = expansion.map_err(|problems| problems.first().unwrap().to_string())?;
    if let Some(problem) = expansion.problem {
        let line = problem.labels()[0].0.line();
        return Err(format!("{line}: {}", problem.detail().unwrap()));
    }
    let text: String = expansion.jobspecs.into_values().collect();
    Ok(text.trim_end().replace(UNKNOWN, "?"))
}

fn plain(template: &str) -> Result<String, String> {
    let x = json!({"list": ["a", "b\"c"], "n": 2, "none": null, "html": "<&>"});
    run(template, Value::from_json(&x), &Setup::default())
}

#[test]
fn functions_give_what_sprig_gives() {
    for (action, wanted) in [
        (r#"var "x.list" . | toStringList"#, r#"["a", "b\"c"]"#),
        (r#"var "x.n" . | quote"#, r#""2""#),
        (r#"var "x.none" . | quote | len"#, "0"),
        (r#"var "x.n.deeper" . | default "d""#, "d"),
        (r#"(var "x" .).html | toJson"#, r#""\u003c\u0026\u003e""#),
        (
            r#"dict "b" 1.0 "a" (list) | toPrettyJson"#,
            "{\n  \"a\": [],\n  \"b\": 1\n}",
        ),
        (
            r#"coalesce (var "y" .) (meta "pack.version" .) .Name"#,
            "1.0",
        ),
        (
            r#"template "hi" (concat (list 1) (prepend (list 3) 2))"#,
            "hi [1 2 3]",
        ),
        (r#"tpl "[[ template \"hi\" . ]]" 7 | upper"#, "HI 7"),
        (
            r#"merge (dict "a" 1 "b" "") (dict "a" 2 "b" 3)"#,
            "map[a:1 b:3]",
        ),
        (
            r#"mergeOverwrite (dict "m" (dict "a" 1)) (dict "m" (dict "b" 2))"#,
            "map[m:map[a:1 b:2]]",
        ),
        (
            r#"$d := dict ]][[ range until 2 ]][[ $_ := set $d (toString .) . ]][[ end ]][[ $d"#,
            "map[0:0 1:1]",
        ),
        (r#""a\nb" | indent 2 | trunc -3"#, "  b"),
        (
            r#"regexReplaceAll "(a+)" "baac" "<${1}>" | trimPrefix "b""#,
            "<aa>c",
        ),
        (r#"div (add 1 "6" 2.9) 2"#, "4"),
    ] {
        assert_eq!(
            plain(&format!("[[ {action} ]]")).as_deref(),
            Ok(wanted),
            "{action}"
        );
    }
}

#[test]
fn an_error_says_where_and_why() {
    for (template, wanted) in [
        (
            "[[ if false ]][[ bcrypt 1 ]][[ end ]]",
            "no template function `bcrypt`",
        ),
        (
            "\n[[ .my.count ]]",
            "2: `.my.count` is in the old v1 syntax",
        ),
        ("\n\n[[ fail \"no\" ]]", "3: fail: no"),
        (
            "[[ range until 1 ]][[ var \"x\" . ]][[ end ]]",
            "inside `range` or `with` is `$`",
        ),
        (
            "[[ $_ := set (vars .) \"a\" 1 ]]",
            "can change only a variable",
        ),
        ("[[ div 1 0 ]]", "divides by zero"),
        (
            "[[ $t := \"[[ tpl . . ]]\" ]][[ tpl $t $t ]]",
            "calls `tpl` on itself",
        ),
        (
            "[[ define \"a\" ]][[ template \"a\" . ]][[ end ]][[ template \"a\" . ]]",
            "recursion",
        ),
        ("[[ if ]]", "is not a valid template"),
    ] {
        let error = plain(template).unwrap_err();
        assert!(error.contains(wanted), "{error}");
    }
}

#[test]
fn an_unknown_value_reaches_all_that_is_made_of_it() {
    let template = r#"[[ var "x.a" . | b64enc | len ]] [[ var "x.b" . ]]
[[- if and (eq (var "x.a" .) "prod") true ]] yes[[ fail "no" ]][[ else ]] no[[ end ]]
[[- range var "x.a" . ]] [[ .port ]][[ end ]] [[ var "x" . | toJson ]]"#;
    let x = [("a", Value::unknown()), ("b", Value::int(1))];
    let x = Value::object(x.map(|(key, it)| (key.to_owned(), it)).into());
    for (skips_unknown_branches, wanted) in [
        (false, r#"? 1 yes ? {"a":"?","b":1}"#),
        (true, r#"? 1 no {"a":"?","b":1}"#),
    ] {
        let setup = Setup {
            skips_unknown_branches,
            ..Setup::default()
        };
        assert_eq!(run(template, x.clone(), &setup).unwrap(), wanted);
    }
}

#[test]
fn a_disguised_secret_shares_nothing_with_the_real_one() {
    let setup = Setup {
        disguises_secrets: true,
        ..Setup::default()
    };
    let x = Value::from_json(&json!({"key": "ax1\n9", "on": true})).sensitive();
    let text = run(r#"[[ var "x" . | toJson ]]"#, x, &setup).unwrap();
    assert_eq!(text, r#"{"key":"xxy2\n1","on":false}"#);
}

#[test]
fn a_change_that_would_be_lost_is_an_error() {
    let with_dict = |action: &str| {
        plain(&format!(
            r#"[[ $d := dict "in" (dict "a" 1) ]][[ {action} ]]"#
        ))
    };
    for action in [
        r#"$r := set $d.in "a" 2"#,
        r#"if unset $d.in "a" ]][[ end"#,
        r#"$r := set (get $d "in") "a" 2 ]][[ $r"#,
        r#"$r := set (set $d "b" 1) "c" 2"#,
        r#"$r := merge $d.in (dict "b" 2) ]][[ $r"#,
        r#"mergeOverwrite (index $d "in") (dict "a" 2)"#,
        r#"$r := merge (var "x" .) $d"#,
    ] {
        let error = with_dict(action).unwrap_err();
        assert!(error.contains("can change only a variable"), "{error}");
    }
    for (action, wanted) in [
        (r#"set (deepCopy $d.in) "a" 2"#, "map[a:2]"),
        (r#"set (set (dict) "a" 1) "b" 2"#, "map[a:1 b:2]"),
        (r#"$r := merge (var "x" .) $d ]][[ $r.in"#, "map[a:1]"),
        (r#"merge (var "x" .) $d | len"#, "5"),
    ] {
        assert_eq!(with_dict(action).as_deref(), Ok(wanted), "{action}");
    }
}
