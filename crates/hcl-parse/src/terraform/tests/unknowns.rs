use super::*;

const BLOCKS: &str = r#"
resource "t_r" "a" { given = ["p", "q"] }
resource "t_r" "many" { count = 2 }
resource "t_r" "off" { count = var.on ? 1 : 0 }
variable "on" { default = false }
variable "required" {}
data "t_d" "plain" {}
data "t_d" "late" { depends_on = [t_r.a] }
data "t_d" "after_off" { depends_on = [t_r.off] }
module "m" {; source = "./m"; rules = { r = { id = t_r.a.id } }; ids = [t_r.a.id];}
module "far" { source = "acme/far/aws" }
"#;

const CHILD: &str = r#"
variable "rules" { type = map(object({ id = string, on = optional(bool, true) })) }
variable "ids" { type = set(string) }
output "rules" { value = { for k, v in var.rules : k => v if v.on } }
output "ids" { value = var.ids }
"#;

fn foresee(expression: &str) -> Option<(Vec<String>, Confidence)> {
    let root = format!(r#"{BLOCKS} resource "t_r" "x" {{; for_each = {expression};}}"#);
    let it = sample(&[("main.tf", &root), ("m/main.tf", CHILD)]);
    let mut foresight = Foresight::new(&it.tree, RootValues::Defaults);
    let unknown = foresight.unknown_argument(it.id("t_r.x"), "for_each")?;
    Some((
        it.labels(unknown.causes.iter().copied()),
        unknown.confidence,
    ))
}

#[test]
fn a_reference_to_a_resource_is_not_always_unknown() {
    let known = [
        "{ k = t_r.a.id }",
        "t_r.many",
        "length(t_r.many[*].id)",
        "toset(t_r.a.given)",
        "{ for i, r in t_r.many : i => r.id }",
        "{ for name in data.t_d.plain.names : name => t_r.a.id }",
        "merge({ k = t_r.a.id }, var.required)",
        "length(concat([t_r.a.id], data.t_d.plain.ids))",
        "keys(zipmap([\"k\"], [t_r.a.id]))",
        "\"id-${t_r.a.id}\" != null",
        "var.on && t_r.a.id != \"\"",
        "var.on ? t_r.a.id : 1",
        "try(t_r.off[0].id, 0)",
        "data.t_d.after_off.id",
        "module.m.rules",
    ];
    for expression in known {
        assert_eq!(foresee(expression), None, "{expression}");
    }
}

#[test]
fn unknown_values_name_what_they_wait_for() {
    let unknown = [
        "toset([t_r.a.id])",
        "{ (t_r.a.id) = 1 }",
        "{ for id in [t_r.a.id] : id => 1 }",
        "{ for k, v in { k = t_r.a.id } : k => v if v != \"\" }",
        "length(compact([t_r.a.id]))",
        "length(cidrsubnets(t_r.a.cidr, 2, 2))",
        "t_r.a.id != null ? 1 : 0",
        "try(t_r.off[0].id, t_r.a.id)",
        "data.t_d.late.anything",
        "module.m.ids",
    ];
    for expression in unknown {
        assert_eq!(
            foresee(expression),
            Some((vec!["t_r.a".into()], Confidence::Certain)),
            "{expression}"
        );
    }
}

#[test]
fn what_the_source_does_not_show_lowers_the_confidence() {
    assert_eq!(foresee("t_r.a.tags").unwrap().1, Confidence::Likely);
    assert_eq!(
        foresee("module.far.subnets"),
        Some((vec!["module.far".into()], Confidence::Likely))
    );
    assert_eq!(
        foresee("var.required ? t_r.a.id : 1").unwrap().1,
        Confidence::Possible
    );
}

#[test]
fn long_chains_and_cycles_of_locals_need_no_deep_stack() {
    let chain: String = (0..5000)
        .map(|n| format!("l{n} = local.l{};", n + 1))
        .collect();
    let root = format!(
        r#"resource "t_r" "x" {{ count = local.l0 + local.loop }}; resource "t_r" "a" {{}}
        locals {{;{chain} l5000 = t_r.a.id; loop = local.loop;}}"#
    );
    let it = sample(&[("main.tf", &root)]);
    let unknown =
        Foresight::new(&it.tree, RootValues::Defaults).unknown_argument(it.id("t_r.x"), "count");
    assert_eq!(
        it.labels(unknown.unwrap().causes.iter().copied()),
        ["t_r.a"]
    );
}
