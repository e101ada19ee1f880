//! The arguments that only a `helm` block has.

use serde_json::json;
use stack_hcl_parse::stack::*;

use crate::folder::{Folder, Known, stages};

fn helm(arguments: &str) -> HelmConfig {
    let folder = Folder::new(&format!("helm \"h\" {{\n{arguments}\n}}"));
    let context = folder.context(&Assignments::default());
    let mut all = stages(&context, "helm.h", &Known::new()).unwrap();
    match all.remove(0).tool {
        ToolConfig::Helm(helm) => *helm,
        _ => panic!("it is not a helm stage"),
    }
}

#[test]
fn layers_merge_in_order_and_a_sensitive_one_hides_only_its_own_values() {
    let config = helm(
        r#"chart = "oci://r/c"
        values = [
          { a = { kept = 1, dropped = 2, list = [1, 2] }, b = { c = null } },
          null,
          sensitive({ a = { password = "x" } }),
          { a = { dropped = null, list = [3] }, b = { c = { d = 4 } } },
        ]"#,
    );
    let values = config.values.value;
    assert_eq!(
        values.expose_json().unwrap(),
        json!({"a": {"dropped": null, "kept": 1, "list": [3], "password": "x"}, "b": {"c": {"d": 4}}})
    );
    assert_eq!(values.expose_secrets(), ["x"]);
    assert_eq!(
        config.cleared_values.expose_json().unwrap(),
        json!({"b": {"c": null}})
    );
}

#[test]
fn ignored_fields_are_written_as_a_plan_shows_them() {
    let config = helm(
        r#"manifests = []
        ignore_changes = { "Job/ns/a" = ["a[*].b[2][\"c.d/e\"]"] }"#,
    );
    let key = |name: &str| FieldStep::Key(name.to_owned());
    let (every, third) = (FieldStep::Item(None), FieldStep::Item(Some(2)));
    let entry = &config.ignore_changes[0];
    assert_eq!(
        entry.paths,
        [[key("a"), every, key("b"), third, key("c.d/e")]]
    );
    assert_eq!(entry.namespace.as_deref(), Some("ns"));
}

#[test]
fn mistakes_are_explained() {
    let chart = r#"chart = "oci://r/c""#;
    for (first, second, said) in [
        (chart, "values = [{}, 1]", "`values` must be an object"),
        (chart, "values = toset([{}])", "order of the layers"),
        (chart, "manifests = []", "cannot be used together"),
        (chart, r#"crds = "yes""#, r#""upgrade" or "skip""#),
        (chart, r#"ignore_changes = ["a"]"#, "write it as"),
        (chart, "ignore_changes = { web = [] }", "Kind/NAME"),
        (chart, r#"ignore_changes = { A = ["/b"] }"#, "not a field"),
        (
            chart,
            r#"ignore_changes = { A = ["kind"] }"#,
            "which object",
        ),
        ("", "manifests = null", "must be a list"),
        ("", r#"manifests = ["", { kind = "A" }]"#, "item 2 has no"),
        (
            r#"chart = "https://r/c.tgz""#,
            r#"version = "1""#,
            "only for",
        ),
        (r#"chart = "https://r""#, "", "in `repository`"),
    ] {
        let folder = Folder::new(&format!("helm \"h\" {{\n{first}\n{second}\n}}"));
        let problems = folder.validate();
        assert!(problems.contains(said), "{second}: {problems}");
    }
}
