//! Lays out what `stack render` prints and writes.

use stack_hcl_parse::stack::StageAddress;

use crate::view::text::escape;

/// One stage's text as it is, or several as one stream of YAML, of which JSON is a part.
pub(crate) fn stream(stages: &[(&StageAddress, String)]) -> String {
    if let [(_, text)] = stages {
        return text.clone();
    }
    let part = |(address, text): &(&StageAddress, String)| {
        let (address, text) = (address.to_string(), text.trim_start_matches("---\n"));
        format!("---\n# {}\n{text}", escape::line(&address))
    };
    stages.iter().map(part).collect()
}

/// Such as `helm.app.api.yaml`. A key can be any text, so it is percent-encoded.
pub(crate) fn file_name(stage: &StageAddress, extension: &str) -> String {
    let encode = |byte: u8| match byte.is_ascii_alphanumeric() || b"-_.".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    let key =
        (stage.key.iter()).map(|key| format!(".{}", String::from_iter(key.bytes().map(encode))));
    format!("{}{}.{extension}", stage.block(), String::from_iter(key))
}

#[test]
fn a_key_stays_inside_the_name_of_its_file() {
    let name = |address: &str| file_name(&address.parse().unwrap(), "yaml");
    assert_eq!(name("helm.app"), "helm.app.yaml");
    assert_eq!(
        name(r#"helm.app["../a b%"]"#),
        "helm.app...%2Fa%20b%25.yaml"
    );
}
