use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::eval::{evaluate_constant, references};

fn argument(text: &str, name: &str) -> Expr {
    let file = SourceFile::new("test.hcl", "test.hcl", text);
    let body = parse_body(&file).unwrap_or_else(|error| panic!("{text}: {error:?}"));
    Expr::new(&file, body.get_attribute(name).expect(name).value.clone())
}

fn value(text: &str) -> serde_json::Value {
    let value = evaluate_constant(&argument(text, "a"));
    value
        .unwrap_or_else(|error| panic!("{text}: {error:?}"))
        .expose_json()
        .unwrap()
}

fn error(text: &str) -> Diagnostic {
    parse_body(&SourceFile::new("test.hcl", "test.hcl", text)).expect_err(text)
}

fn read(bytes: &[u8]) -> Result<String, Diagnostic> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    SourceFile::read(file.path(), "test.hcl").map(|file| file.text().to_owned())
}

#[test]
fn what_terraform_accepts_has_the_value_that_terraform_gives_it() {
    let cases = [
        ("\u{feff}a = 1\n", json!(1)),
        ("a = { k = 1, k = 2 }\n", json!({"k": 2})),
        (
            "a = {\n k = 1\n Z = 0 # c\n k : 2\n \"k\" = 3\n \"k\" = 4\n k = 5\n}\n",
            json!({"k": 5, "Z": 0}),
        ),
        (
            "a = { k = { j = 1, j = 2 }, k = { j = 3, j = 4 } }\n",
            json!({"k": {"j": 4}}),
        ),
        (
            "a = [for k in [\"x\"] : { (k) = 1, ( k ) = 2, \"${k}\" = 3, \"${k}\" = 4 }]\n",
            json!([{"x": 4}]),
        ),
        (
            "a = { for x in [true] : \"k\" => x # why\n ? 1\n : 2 }\n",
            json!({"k": 1}),
        ),
        ("a = [for x in true\n ? [1]\n : [] : x]\n", json!([1])),
        (
            "a = { for x in [1] : \"k\" => {\n p = 1\n q = x\n }\n if x\n > 0 }\n",
            json!({"k": {"p": 1, "q": 1}}),
        ),
        ("a = (!\n true)\n", json!(false)),
        (
            "a = <<E\nfirst\nE x\n  E.y ${1}\nZ\nE\n",
            json!("first\nE x\n  E.y 1\nZ\n"),
        ),
        (
            "a = <<-EOT\n  one\n  EOT two\n  EOT\n",
            json!("one\nEOT two\n"),
        ),
        ("a = <<E\nE\nb = <<E\nx\nE\n", json!("")),
        ("a = [<<E\nx\nE\n, <<E\ny\nE\n]\n", json!(["x\n", "y\n"])),
        (
            "a = <<E\n%{ if true\n && true }y%{ endif }\nE\n",
            json!("y\n"),
        ),
        ("a = [1, 2].01\n", json!(2)),
        ("a = <<E\nx\n\u{a0}E\n", json!("x\n")),
        ("a = { k = [1] # c\n -1 = 2 }\n", json!({"k": [1], "-1": 2})),
        ("a = 1e400 / 1e399\n", json!(10)),
    ];
    for (text, expected) in cases {
        assert_eq!(value(text), expected, "{text}");
    }
}

#[test]
fn spans_are_true_to_the_original_text() {
    let text = "\u{feff}a = { k = x.one, k = <<E\nE é\nE\n}\nb = { for v in x.two : v => v # é\n ? x.three : 1e400 }\n";
    let found = ["a", "b"]
        .into_iter()
        .flat_map(|name| references(&argument(text, name)));
    let found: Vec<_> = found
        .map(|it| (it.span.text().to_owned(), it.span.line()))
        .collect();
    assert_eq!(
        found,
        [
            ("x.one".into(), 1),
            ("x.two".into(), 5),
            ("x.three".into(), 6)
        ]
    );
}

#[test]
fn a_repeated_argument_is_still_an_error() {
    assert_eq!(error("b {\n k = 1\n k = 2\n}\n").labels()[0].0.line(), 3);
}

#[test]
fn syntax_errors_name_their_cause_and_line() {
    let cases = [
        ("x = 1\na = “b”\n", "curly quote", 2),
        ("a = \"b”\nc = \"d\"\n", "curly quote", 1),
        ("a = \"“fine”\"\nb =\u{a0}1\n", "non-breaking space", 2),
        ("a\u{200b} = 1\n", "invisible", 1),
        ("a = 'b'\n", "cannot be in single quotes", 1),
        ("a = 1 – 2\n", "dash", 1),
        ("a = 1; b = 2\n", "semicolon", 1),
        ("a = \"C:\\Users\\me\"\n", "backslash", 1),
        ("a = \"b\nc = \"d\"\n", "not closed on its line", 1),
        ("a = 1\n<<<<<<< HEAD\n", "merge conflict", 2),
        ("a = <<EOT \nx\nEOT\n", "heredoc does not start", 1),
        ("a = 1\nb = <<EOT\nx\nEOF\n", "`<<EOT` is never closed", 2),
        ("a = 1\n/* b\nc = 2\n", "comment is never closed", 2),
        ("b {\n a = 1\n", "`{` is never closed", 1),
    ];
    for (text, cause, line) in cases {
        let error = error(text);
        assert!(error.message().contains(cause), "{text}: {error:?}");
        assert_eq!(error.labels()[0].0.line(), line, "{text}");
    }
}

#[test]
fn encodings_and_line_ends_give_the_same_text() {
    let (text, windows) = ("a = <<E\né 😀\nE\n", "a = <<E\r\né 😀\r\nE\r\n");
    let marked = format!("\u{feff}{windows}");
    let utf16 =
        |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    let files: [Vec<u8>; 6] = [
        text.replace('\n', "\r").into(),
        windows.into(),
        marked.clone().into(),
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        utf16(windows, u16::to_le_bytes),
    ];
    for bytes in files {
        assert_eq!(read(&bytes).unwrap(), text);
    }
}

#[test]
fn a_file_that_is_not_text_is_refused_with_the_cause() {
    let latin = read(b"a = 1\nb = \"caf\xe9\"\n").unwrap_err();
    assert!(latin.message().contains("test.hcl:2") && latin.message().contains("Latin-1"));
    assert!(
        read(b"\xff\xfea\0b")
            .unwrap_err()
            .message()
            .contains("damaged")
    );
    let large = tempfile::NamedTempFile::new().unwrap();
    large.as_file().set_len(MAX_FILE_BYTES + 1).unwrap();
    assert!(
        SourceFile::read(large.path(), "big")
            .unwrap_err()
            .message()
            .contains("32 MiB")
    );
}

proptest! {
    #[test]
    fn any_text_parses_or_gives_a_place_inside_it(
        pieces in prop::collection::vec(prop::sample::select(vec![
            "a", " = ", "{", "}", "[", "]", "(", ")", "\"", "${", "%{", "$${", "\\", "\n", "\r\n",
            "<<E\n", "<<-é\n", "E", "é", "#", "/*", "*/", "for ", " in ", ":", ",", "1e400", "\u{feff}",
        ]), 0..24)
    ) {
        let file = SourceFile::new("test.hcl", "test.hcl", pieces.concat());
        if let Err(error) = parse_body(&file) {
            prop_assert!(file.text().get(error.labels()[0].0.range()).is_some());
            for span in salvage_body(&file).map(|(_, lost)| lost).unwrap_or_default() {
                prop_assert!(file.text().get(span.range()).is_some());
            }
        }
    }
}
