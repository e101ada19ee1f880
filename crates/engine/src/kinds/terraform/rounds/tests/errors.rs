//! Tables of plans that fail, and what follows.

use super::case::{VAULT, check, module};
use super::next::{LOOK_UP, decide};

const COUNT: &str = r#"resource "random_integer" "n" {}
    resource "terraform_data" "x" { count = random_integer.n.result }"#;
const COUNT_FAILS: &str =
    "+ random_integer.n result; ! terraform_data.x count cannot be determined until apply";
const CRD: &str =
    r#"resource "helm_release" "operator" {}; resource "kubernetes_manifest" "widget" {}"#;

#[test]
fn an_error_is_a_matter_of_order_only_if_a_pending_change_may_cure_it() {
    let table = vec![
        (
            "count",
            module(COUNT).plan(COUNT_FAILS),
            "plan all, plan round random_integer.n",
        ),
        (
            "count in a preview",
            module(COUNT).plan(COUNT_FAILS).preview(),
            "plan all, show round random_integer.n",
        ),
        (
            "count after its round",
            module(COUNT).plan(COUNT_FAILS).applied("random_integer.n"),
            "plan all, no progress: the count of terraform_data.x is not known yet",
        ),
        (
            "for_each",
            module(COUNT.replace("count", "for_each")).plan(
                "+ random_integer.n; ! terraform_data.x for_each cannot be determined until apply",
            ),
            "plan all, plan round random_integer.n",
        ),
        (
            "nothing is pending",
            module(COUNT).plan("! terraform_data.x count cannot be determined until apply"),
            "plan all, never known",
        ),
        (
            "a mistake",
            module(COUNT).plan("+ random_integer.n; ! terraform_data.x Invalid index"),
            "plan all, mistake: Invalid index",
        ),
        (
            "a data source is read too early",
            module(LOOK_UP).plan("+ terraform_data.a; !! data.http.page 404"),
            "plan all, plan round terraform_data.a",
        ),
        (
            "a data source just fails",
            module(LOOK_UP).plan("!! data.http.page 404"),
            "plan all, mistake: 404",
        ),
        (
            "an earlier stage may start its server",
            module(LOOK_UP)
                .plan("!! data.http.page 404")
                .preview()
                .with(|it| it.scope.waits_for.push("task.other".into())),
            "plan all, defer",
        ),
        (
            "a chart may bring the CRD",
            module(CRD)
                .plan("+ helm_release.operator; !! kubernetes_manifest.widget no matches for kind"),
            "plan all, plan round helm_release.operator",
        ),
        (
            "nothing may bring the CRD",
            module(CRD).plan("!! kubernetes_manifest.widget no matches for kind"),
            "plan all, mistake: no matches for kind",
        ),
        (
            "the CRD is never served",
            module(CRD)
                .applied("helm_release.operator")
                .plan("!! kubernetes_manifest.widget no matches for kind"),
            "plan all, pause 1s, plan all, pause 3s, plan all, pause 8s, plan all, \
             no progress: kubernetes_manifest.widget needs a CRD that is not installed yet",
        ),
    ];
    check(table, decide);
}

#[test]
fn an_error_can_be_a_matter_of_order_only_where_the_plan_read_the_world() {
    let case = |rest: &str, plan| {
        module(format!(
            r#"variable "list" {{}}; resource "terraform_data" "a" {{ input = "a" }}
            resource "terraform_data" "other" {{}}; locals {{ name = terraform_data.a.input }}
            data "http" "page" {{ url = local.name }}; {rest}"#
        ))
        .plan(plan)
    };
    let with_input = |input: &str| {
        case(
            &format!(
                r#"resource "terraform_data" "x" {{; input = {input}; triggers_replace = data.http.page.id;}}"#
            ),
            "+ terraform_data.a; + terraform_data.other; ! terraform_data.x @[7] Invalid index",
        )
    };
    let mount = r#"resource "vault_mount" "kv" {; path = local.name; type = var.list[7];}"#;
    let import =
        r#"resource "vault_mount" "kv" {}; import {; to = vault_mount.kv; id = local.name;}"#;
    const ROUND: &str = "plan all, plan round terraform_data.a";
    const MISTAKE: &str = "plan all, mistake: @[7] Invalid index";
    let table = vec![
        ("a look-up", with_input("data.http.page.list[7]"), ROUND),
        ("a file", with_input("file(local.name)[7]"), ROUND),
        (
            "the first part of a file's path",
            with_input(r#"file("${data.http.page.id}/${local.name}")"#)
                .plan("+ terraform_data.a; <= data.http.page; ! terraform_data.x @data.http.page.id no file"),
            ROUND,
        ),
        (
            "a file that nothing pending is before",
            with_input("file(var.list)[7]"),
            MISTAKE,
        ),
        ("a variable", with_input("var.list[7]"), MISTAKE),
        (
            "beside a look-up",
            with_input("[data.http.page.id, upper(var.list[7])]"),
            MISTAKE,
        ),
        (
            "a loop over a look-up",
            with_input("[for it in data.http.page.list : it[7]]"),
            ROUND,
        ),
        (
            "a template that is given a pending value",
            with_input("templatefile(var.list, { a = local.name })[7]"),
            MISTAKE,
        ),
        (
            "a file whose user waits for a command",
            case(
                r#"resource "terraform_data" "build" {; provisioner "local-exec" {};}
                resource "terraform_data" "x" {; input = file(var.list)[7]; depends_on = [terraform_data.build, terraform_data.a];}"#,
                "+ terraform_data.a; + terraform_data.build; ! terraform_data.x @[7] Invalid index",
            ),
            "plan all, plan round terraform_data.build",
        ),
        (
            "a cloud's provider refuses a new resource",
            case(
                r#"resource "aws_subnet" "x" { vpc_id = local.name }"#,
                "+ terraform_data.a; !! aws_subnet.x exactly one of",
            ),
            "plan all, mistake: exactly one of",
        ),
        (
            "an argument of a pending resource",
            with_input("local.name[7]"),
            MISTAKE,
        ),
        (
            "a look-up that waits for the apply",
            with_input("data.http.page.list[7]").plan(
                "+ terraform_data.a; <= data.http.page; ! terraform_data.x @[7] Invalid index",
            ),
            MISTAKE,
        ),
        (
            "a look-up after its round",
            with_input("data.http.page.list[7]")
                .applied("terraform_data.a")
                .plan("+ terraform_data.other; ! terraform_data.x @[7] Invalid index"),
            MISTAKE,
        ),
        (
            "a refresh or a dry run",
            case(
                mount,
                "~ terraform_data.a; + terraform_data.other; !! vault_mount.kv denied",
            ),
            ROUND,
        ),
        (
            "the same with nothing before it",
            case(mount, "+ terraform_data.other; !! vault_mount.kv denied"),
            "plan all, mistake: denied",
        ),
        (
            "a provider refuses an argument",
            case(
                mount,
                "+ terraform_data.a; !! vault_mount.kv @[7] Invalid index",
            ),
            MISTAKE,
        ),
        (
            "the engine refuses a delete",
            case(
                mount,
                "+ terraform_data.a; ! vault_mount.kv Instance cannot be destroyed",
            ),
            "plan all, mistake: Instance cannot be destroyed",
        ),
        (
            "an import",
            case(import, "+ terraform_data.a; ? vault_mount.kv not found"),
            ROUND,
        ),
        (
            "a stored object that cannot be loaded",
            case(mount, "+ terraform_data.a; ? vault_mount.kv Plugin error")
                .state("vault_mount.kv"),
            ROUND,
        ),
        (
            "an error of no block",
            case(
                mount,
                "+ terraform_data.a; = vault_mount.kv; ? vault_mount.kv locked",
            )
            .state("vault_mount.kv"),
            "plan all, mistake: locked",
        ),
    ];
    check(table, decide);
}

#[test]
fn a_doubtful_round_takes_only_the_cures_and_what_hangs_on_them() {
    let source = format!(
        r#"{LOOK_UP}; resource "terraform_data" "other" {{}}
        resource "terraform_data" "firewall" {{ input = terraform_data.a.id }}"#
    );
    let table = vec![
        (
            "it may be a typo",
            module(&source).plan(
                "+ terraform_data.a; + terraform_data.firewall; + terraform_data.other; !! data.http.page 404",
            ),
            "plan all, plan round terraform_data.a terraform_data.firewall",
        ),
        (
            "a grant that the provider does not mention",
            module(format!(
                r#"{VAULT} resource "terraform_data" "other" {{}}
                resource "terraform_data" "grant" {{ input = terraform_data.server.id }}"#
            ))
            .state("terraform_data.server vault_mount.kv")
            .plan("+ terraform_data.grant; + terraform_data.other; !! vault_mount.kv 403"),
            "plan terraform_data.grant terraform_data.other terraform_data.server, plan all, \
             plan round terraform_data.grant",
        ),
        (
            "the server is not there",
            module(&source).plan(
                "+ terraform_data.a; + terraform_data.other; !! data.http.page connection refused",
            ),
            "plan all, plan round terraform_data.a terraform_data.other",
        ),
    ];
    check(table, decide);
}
