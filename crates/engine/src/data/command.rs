//! `data "command"`: what a program prints.

use std::collections::BTreeMap;

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::CommandData;
use stack_hcl_parse::syntax::Diagnostic;

use crate::failure::Failure;
use crate::step::Step;
use crate::system::process::Command;

const OUTPUT_LIMIT: u64 = 16 << 20;

/// `{stdout, json}`. `json` is null if the output is not JSON.
pub(crate) async fn read(step: &Step, data: &CommandData) -> Result<Value, Failure> {
    let span = data.command.span();
    let error = |what: String| Diagnostic::error(format!("{} {what}", step.name())).at(span, "");
    let (Some(list), Some(env), Some(dir)) =
        (data.command.known(), data.env.known(), data.dir.known())
    else {
        return Err(error("has an argument that is still unknown".to_owned()).into());
    };
    let mut command = Command::from_list(step, list)
        .envs(env)
        .dir(dir)
        .read_only()
        .stdout_limit(OUTPUT_LIMIT);
    if data.sensitive {
        // Its stderr may repeat the secret, as under `set -x`, before we know what to mask.
        command = command.secret_output();
    }
    let output = command.run().await.map_err(|failure| failure.or_at(span))?;

    let value =
        value_of(&String::from_utf8_lossy(&output.stdout), data.sensitive).map_err(|limit| {
            error(format!("printed JSON that cannot be read: {limit}"))
                .with_help("have it print only what the stack needs")
        })?;
    if data.sensitive {
        step.secrets().add_value(&value);
        output.stderr.lines().for_each(|line| step.log(line));
    }
    let program = list.first().map_or("", String::as_str);
    if !output.success() || output.interrupted {
        let what = format!("failed: `{program}` ended with {}", output.ending());
        return Err(output.failure_from(error(what)));
    }
    if std::str::from_utf8(&output.stdout).is_err() {
        let what = format!("failed: `{program}` printed bytes that are not UTF-8 text");
        let help = "have it encode them, as with base64";
        return Err(error(what).with_help(help).into());
    }
    Ok(value)
}

fn value_of(stdout: &str, sensitive: bool) -> Result<Value, String> {
    let text = stdout
        .strip_suffix("\r\n")
        .or_else(|| stdout.strip_suffix('\n'))
        .unwrap_or(stdout);
    let json =
        Value::from_json_text(text.trim_start_matches('\u{feff}'))?.unwrap_or_else(Value::null);
    let mark = |value: Value| if sensitive { value.sensitive() } else { value };
    Ok(Value::object(BTreeMap::from([
        ("stdout".to_owned(), mark(Value::string(text))),
        ("json".to_owned(), mark(json)),
    ])))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn one_final_newline_is_cut() {
        for (printed, stdout) in [
            ("a\n", "a"),
            ("a\r\n", "a"),
            ("a\n\n", "a\n"),
            (" a ", " a "),
            ("", ""),
        ] {
            assert_eq!(
                value_of(printed, false).unwrap().expose_json(),
                Some(json!({ "stdout": stdout, "json": null }))
            );
        }
    }

    #[test]
    fn json_is_decoded_and_marked() {
        let value = value_of("\u{feff}{\"token\": \"abc\"}\n", true).unwrap();
        assert_eq!(
            value.get("json").unwrap().get("token"),
            Some(Value::string("abc").sensitive())
        );
        assert!(value.get("stdout").unwrap().is_sensitive());
    }
}
