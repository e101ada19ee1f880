//! Files as editors and shells save them.

use serde_json::Value;

use crate::Test;

/// The same text, which ends in a newline, as editors and shells write it.
pub fn ways_to_save(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let crlf = text.replace('\n', "\r\n");
    let utf16 = |order: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{crlf}")
            .encode_utf16()
            .flat_map(order)
            .collect()
    };
    vec![
        ("plain", text.into()),
        ("BOM", format!("\u{feff}{text}").into()),
        ("CRLF", crlf.clone().into()),
        ("CR", text.replace('\n', "\r").into()),
        (
            "tabs",
            text.replace(": ", ":\t").replace(" = ", "\t=\t").into(),
        ),
        ("no final newline", text.trim_end().into()),
        ("UTF-16 LE", utf16(u16::to_le_bytes)),
        ("UTF-16 BE", utf16(u16::to_be_bytes)),
    ]
}

const VAR_FILES: [(&str, &str); 3] = [
    ("tfvars", "# é\nNAME = <<E\ncrème\nE\n"),
    ("json", "{\n  \"NAME\": \"crème\\n\"\n}\n"),
    ("yaml", "# é\nNAME: \"crème\\n\"\n"),
];

/// Writes a var file of each kind in each way, for the variables `v0`, `v1`…, and gives their names.
pub fn write_var_files(t: &Test) -> Vec<String> {
    let mut names = Vec::new();
    for (extension, text) in VAR_FILES {
        for way in 0..ways_to_save(text).len() {
            let text = text.replace("NAME", &format!("v{}", names.len()));
            let (way, bytes) = ways_to_save(&text).swap_remove(way);
            names.push(format!("é, {way}.{extension}"));
            t.write(names.last().unwrap(), bytes);
        }
    }
    names
}

/// Declares that many variables, and an output that lists them.
pub fn declarations(count: usize) -> String {
    let variables: String = (0..count)
        .map(|n| format!("variable \"v{n}\" {{}}\n"))
        .collect();
    let all: String = (0..count).map(|n| format!("var.v{n}, ")).collect();
    format!("{variables}output \"all\" {{ value = [{all}] }}\n")
}

pub fn output(t: &Test, args: &[&str]) -> Value {
    t.stack(&[&["output", "--json"], args].concat())
        .success()
        .json()
}
