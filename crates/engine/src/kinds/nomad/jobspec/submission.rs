//! The source that Nomad keeps with a version of a job, less its secrets.

use std::collections::{BTreeMap, BTreeSet};

use stack_hcl_parse::eval::Value;

use crate::kinds::nomad::api::Submission;
use crate::secrets::{MASK, Secrets};

/// Nomad refuses a jobspec with a variable that has no value.
const SAFETY_CATCH: &str = r#"
# Secrets were left out of this source or its variables, so it must not be run as it stands.
variable "secrets_were_left_out" {}
"#;

/// What a jobspec is rendered with.
#[derive(Default)]
pub(super) struct Variables {
    pub values: BTreeMap<String, Value>,
    /// Those that an environment variable sets, whose text Nomad reads by their type.
    pub from_env: BTreeMap<String, Value>,
}

/// `source` is `None` if all of it is secret.
pub(super) fn of_jobspec(
    source: Option<&str>,
    is_api_json: bool,
    variables: &Variables,
    secrets: &Secrets,
) -> Submission {
    let mut is_whole = true;
    let mut plain = |value: &Value| {
        let json = value.expose_json().filter(|_| !value.has_sensitive());
        let json = json.filter(|json| !secrets.appears_in_plan(&json.to_string()));
        is_whole &= json.is_some();
        json
    };
    let lines = variables.values.iter().filter_map(|(name, value)| {
        let text = plain(value)?.to_string();
        Some(format!(
            "{name} = {}\n",
            text.replace("${", "$${").replace("%{", "%%{")
        ))
    });
    let mut submission = Submission {
        variables: lines.collect(),
        format: if is_api_json { "json" } else { "hcl2" },
        source: secrets.mask_in_code(source.unwrap_or_default()),
        ..Submission::default()
    };
    submission.variable_flags = (variables.from_env.iter())
        .filter_map(|(name, value)| Some((name.clone(), plain(value)?.as_str()?.to_owned())))
        .collect();
    if !is_whole || source != Some(&submission.source) {
        submission.source += SAFETY_CATCH;
        submission.format = "hcl2";
    }
    submission
}

/// `disguised` is what the template gave with other secrets. The lines that it lacks are left out.
pub(super) fn of_template(text: &str, disguised: Option<&str>, secrets: &Secrets) -> Submission {
    let whole = |source| of_jobspec(source, false, &Variables::default(), secrets);
    let Some(disguised) = disguised.filter(|disguised| *disguised != text) else {
        return whole(disguised);
    };
    let plain = BTreeSet::from_iter(disguised.lines());
    let lines = (text.lines()).map(|line| if plain.contains(line) { line } else { MASK });
    let source = Vec::from_iter(lines).join("\n") + "\n";
    Submission {
        source: secrets.mask_in_code(&source) + SAFETY_CATCH,
        format: "hcl2",
        ..Submission::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_that_lacks_a_secret_cannot_be_run() {
        let mut variables = Variables::default();
        variables.values.insert("a".into(), Value::string("${x}"));
        let of = |it: &Variables| of_jobspec(Some("job {}\n"), false, it, &Secrets::default());
        assert_eq!(of(&variables).source, "job {}\n");

        let secret = Value::string("1").sensitive();
        variables.values.insert("b".into(), secret);
        let submission = of(&variables);
        assert_eq!(submission.variables, "a = \"$${x}\"\n");
        assert_eq!(submission.source, format!("job {{}}\n{SAFETY_CATCH}"));
    }
}
