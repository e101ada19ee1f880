//! Stages that leave the stack file, or change their name.

use stack_e2e::Test;

use crate::modules::*;

fn noted(name: &str, extra: &str) -> String {
    format!(
        "task \"{name}\" {{\n  command = [\"sh\", \"-c\", \"echo +$0 >> order\", stage.id]\n  \
         destroy = [\"sh\", \"-c\", \"echo -$0 >> order\", stage.id]\n  {extra}\n}}\n"
    )
}

fn order(t: &Test) -> String {
    let order = t
        .read("order")
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    t.write("order", "");
    order
}

#[test]
fn a_dropped_key_and_a_disabled_stage_are_destroyed() {
    let t = Test::isolated();
    let stack = r#"
variable "apps" { default = { a = "one", b = "two" } }
variable "on" { default = true }
terraform "app" {
  for_each = var.apps
  enabled  = var.on
  source   = "./app"
  inputs   = { note = each.value }
}
"#;
    t.write("stack.hcl", stack)
        .write("app/main.tf", THING)
        .apply();
    t.edit("stack.hcl", ", b = \"two\"", "");
    assert_eq!(
        actions(&t.plan()),
        ["none terraform.app[\"a\"]", "delete terraform.app[\"b\"]"]
    );
    t.stack(&["status"]).success().says("to be removed");
    t.apply();
    assert_eq!(
        resources(&t, "app/terraform.tfstate.d/default-app-b"),
        [""; 0]
    );
    assert_eq!(
        resources(&t, "app/terraform.tfstate.d/default-app-a").len(),
        1
    );
    t.edit("stack.hcl", "default = true", "default = false")
        .apply();
    assert_eq!(
        resources(&t, "app/terraform.tfstate.d/default-app-a"),
        [""; 0]
    );
    assert_eq!(actions(&t.plan()), [""; 0]);
}

#[test]
fn an_orphan_waits_for_a_removed_block_and_goes_before_its_upstream_changes() {
    let t = Test::isolated();
    let base = |version: u8| noted("base", &format!("triggers = {version}"));
    t.write(
        "stack.hcl",
        base(1)
            + &noted("old", "depends_on = [task.base]")
            + &noted("kept", "depends_on = [task.old]"),
    )
    .apply();
    assert_eq!(order(&t), "+base +old +kept");

    t.write("stack.hcl", base(1));
    assert_eq!(
        actions(&t.plan()),
        ["none task.base", "orphaned task.kept", "orphaned task.old"]
    );
    t.apply().says("task.old is orphaned");
    t.stack(&["status"]).success().says("orphaned");
    t.stack(&["destroy", "--auto-approve"])
        .exits(1)
        .says("task.old is orphaned, and depends on task.base");
    assert_eq!(order(&t), "");

    let removed = "removed \"task\" \"old\" { destroy = [\"sh\", \"-c\", \"echo -old >> order\"] }\nremoved \"task\" \"kept\" { destroy = false }\n";
    t.write("stack.hcl", base(2) + removed);
    assert_eq!(
        actions(&t.plan()),
        ["run task.base", "delete task.old", "forget task.kept"]
    );
    t.apply();
    assert_eq!(order(&t), "-old +base");
    t.stack(&["plan", "--detailed-exitcode"]).success();
}

#[test]
fn a_renamed_stage_rebuilds_nothing() {
    let t = Test::isolated();
    t.write("app/main.tf", THING)
        .write(
            "stack.hcl",
            "terraform \"old\" { source = \"./app\" }\n".to_owned() + &noted("first", ""),
        )
        .apply();
    let moves = "moved {\n  from = terraform.old\n  to = terraform.new\n}\nmoved {\n  from = task.first\n  to = task.second\n}\n";
    let task = noted("second", "").replace("stage.id", "\"first\"");
    t.write(
        "stack.hcl",
        format!("terraform \"new\" {{ source = \"./app\" }}\n{task}{moves}"),
    );
    assert_eq!(
        actions(&t.plan()),
        ["none terraform.new", "none task.second"]
    );
    t.apply();
    assert_eq!((t.applies().len(), order(&t).as_str()), (1, "+first"));
    t.stack(&["status"]).success().never_says("terraform.old");
}

#[test]
fn prevent_destroy_stops_the_run_before_anything_goes() {
    let t = Test::isolated();
    t.write(
        "stack.hcl",
        noted("base", "prevent_destroy = true") + &noted("top", "depends_on = [task.base]"),
    )
    .apply();
    t.stack(&["destroy", "--auto-approve"])
        .exits(1)
        .says("prevent_destroy");
    t.write(
        "stack.hcl",
        "removed \"task\" \"base\" { destroy = [\"true\"] }\n".to_owned() + &noted("top", ""),
    );
    t.stack(&["apply", "--auto-approve"])
        .exits(1)
        .says("prevent_destroy");
    assert_eq!(order(&t), "+base +top");
}

#[test]
fn destroy_gives_up_on_a_server_that_is_gone_only_when_told_to() {
    let t = Test::isolated();
    let vault = t.start_vault(8210);
    let config = "terraform \"config\" {\n  source = \"./config\"\n  depends_on = [task.base]\n}\n";
    let provider = vault_provider(&format!("{VAULT_URL:?}"))
        .replace("\"root\"", &format!("{:?}", vault.token));
    t.write("stack.hcl", noted("base", "") + config)
        .write("config/main.tf", provider + &policy("p"))
        .apply();
    drop(vault);
    t.stack(&["destroy", "--auto-approve"])
        .exits(1)
        .says("connection refused");
    assert_eq!(order(&t), "+base");

    let forget = ["--forget", "terraform.c*"];
    let plan = t
        .stack(&[&["plan", "--destroy", "--json"][..], &forget].concat())
        .success()
        .json();
    assert_eq!(
        actions(&plan),
        ["forget terraform.config", "delete task.base"]
    );
    t.stack(&[&["destroy"][..], &forget].concat()).exits(3);
    t.stack(&[&["destroy", "--auto-approve"][..], &forget].concat())
        .success();
    assert_eq!(order(&t), "-base");
    assert_eq!(
        resources(&t, "config"),
        ["vault_policy.p"],
        "the state is kept"
    );
}

fn keyed(name: &str, keys: &str, extra: &str) -> String {
    noted(name, &format!("for_each = {keys}\n  {extra}"))
}

const ON_DB: &str = "depends_on = [task.db]";
const KEYS: &str =
    "data \"command\" \"keys\" {\n  command = [\"cat\", \"keys\"]\n  sensitive = false\n}\n";
const READ_KEYS: &str = "toset(data.command.keys.json)";

#[test]
fn auto_approve_does_not_destroy_a_state_that_a_new_instance_takes() {
    let t = Test::isolated();
    t.write("app/main.tf", THING)
        .write("stack.hcl", "terraform \"a\" {\n  source = \"./app\"\n}\n")
        .apply();
    t.edit(
        "stack.hcl",
        "source",
        "for_each = toset([\"x\"])\n  workspace = \"default\"\n  source",
    );
    t.stack(&["apply", "--auto-approve"])
        .exits(1)
        .says("would share");
    assert_eq!(t.applies().len(), 1);
}

#[test]
fn destroy_only_spares_what_an_unselected_instance_stands_on() {
    let t = Test::isolated();
    let app = keyed("app", "toset([\"a\", \"b\"])", ON_DB);
    t.write("stack.hcl", noted("db", "") + &app).apply();
    order(&t);
    let db = ["destroy", "--auto-approve", "--only", "task.db"];
    t.stack(&[&db[..], &["--only", "task.app[a]"]].concat())
        .exits(1)
        .says("task.app[\"b\"] is not selected");
    for gone in [
        noted("app", "enabled = false"),
        "removed \"task\" \"app\" { destroy = [\"true\"] }\n".to_owned(),
    ] {
        t.write("stack.hcl", noted("db", "") + &gone);
        t.stack(&db).exits(1).says("is not selected");
    }
    assert_eq!(order(&t), "");

    t.write("stack.hcl", keyed("db", "toset([\"a\", \"b\"])", "") + &app)
        .apply();
    order(&t);
    t.stack(&["destroy", "--auto-approve", "--only", "*[a]"])
        .success();
    assert_eq!(order(&t), "-app-a -db-a");
}

#[test]
fn apply_spares_what_an_orphan_or_an_unselected_stage_stands_on() {
    let t = Test::isolated();
    t.write("stack.hcl", noted("db", "") + &noted("app", ON_DB))
        .apply();
    let off = noted("db", "enabled = false");
    t.write("stack.hcl", off.clone());
    t.stack(&["apply", "--auto-approve"])
        .exits(1)
        .says("task.app is orphaned, and depends on task.db");
    t.write("stack.hcl", off + &noted("app", "enabled = false"));
    t.stack(&["apply", "--auto-approve", "--only", "task.db"])
        .exits(1)
        .says("task.app is not selected");
    assert_eq!(order(&t), "+db +app");
}

#[test]
fn destroy_stops_at_keys_that_it_cannot_read() {
    let t = Test::isolated();
    let db = noted(
        "db",
        "unless = [\"grep\", \"-sq\", \"db\", \"order\"]\n  run_on = [1, 2]",
    );
    t.write("keys", "[\"a\"]")
        .write("stack.hcl", db + &keyed("app", READ_KEYS, ON_DB) + KEYS)
        .apply();
    std::fs::remove_dir_all(t.path(".stack")).unwrap();
    std::fs::remove_file(t.path("keys")).unwrap();
    t.stack(&["destroy", "--auto-approve"])
        .exits(1)
        .says("the instances of task.app are not known");
    t.stack(&["destroy", "--auto-approve", "--forget", "task.app"])
        .success();
    assert_eq!(order(&t), "+db +app-a -db");
}

#[test]
fn a_dropped_instance_reads_the_one_that_is_dropped_with_it() {
    let t = Test::isolated();
    let stack = r#"
variable "tenants" { default = ["a"] }
terraform "db" {
  for_each = toset(var.tenants)
  source   = "./db"
}
locals { ids = { for key, db in terraform.db : key => db.outputs.id } }
task "app" {
  for_each = terraform.db
  env      = { DIRECT = terraform.db[each.key].outputs.id, LOCAL = local.ids[each.key] }
  command  = ["true"]
  destroy  = ["sh", "-c", "echo $DIRECT $LOCAL > order"]
}
"#;
    t.write("db/main.tf", THING)
        .write("stack.hcl", stack)
        .apply();
    let state = "db/terraform.tfstate.d/default-db-a";
    let id = attribute(&t, state, "thing", "id");
    t.edit("stack.hcl", "[\"a\"]", "[]").apply();
    assert_eq!(order(&t), format!("{0} {0}", id.as_str().unwrap()));
    assert_eq!(resources(&t, state), [""; 0]);
}

#[test]
fn keys_that_come_at_run_time_go_dependents_first() {
    for (db_keys, keys_wait_for, expected) in [
        (READ_KEYS, "", "-app-b -db-b +first"),
        (
            "toset(jsondecode(file(\"keys\")))",
            "depends_on = [task.first]",
            "+first -app-b -db-b",
        ),
    ] {
        let t = Test::isolated();
        let stack = noted("first", "triggers = file(\"keys\")")
            + &KEYS.replace("sensitive", &format!("{keys_wait_for}\n  sensitive"))
            + &keyed("db", db_keys, "")
            + &keyed("app", READ_KEYS, ON_DB);
        t.write("keys", "[\"a\", \"b\"]")
            .write("stack.hcl", stack)
            .apply();
        order(&t);
        t.write("keys", "[\"a\"]").apply();
        assert_eq!(order(&t), expected);
    }
}

#[test]
fn prevent_destroy_holds_for_keys_that_come_at_run_time() {
    let t = Test::isolated();
    let stack =
        keyed("db", READ_KEYS, "prevent_destroy = true") + &keyed("app", READ_KEYS, ON_DB) + KEYS;
    t.write("keys", "[\"a\"]").write("stack.hcl", stack).apply();
    t.stack(&["destroy", "--auto-approve"])
        .exits(1)
        .says("prevent_destroy");
    t.write("keys", "[]")
        .stack(&["apply", "--auto-approve"])
        .exits(1)
        .says("prevent_destroy");
    assert_eq!(order(&t), "+db-a +app-a");
}

#[test]
fn a_before_destroy_task_needs_something_to_destroy_and_must_succeed() {
    let t = Test::isolated();
    let backup = "task \"backup\" {\n  before_destroy = true\n  unless = [\"false\"]\n  \
                  command = [\"sh\", \"-c\", \"echo backup >> order; test ! -e broken\"]\n}\n";
    t.write("order", "")
        .write(
            "stack.hcl",
            noted("db", "depends_on = [task.backup]") + backup,
        )
        .destroy();
    assert_eq!(order(&t), "");
    t.apply();
    t.write("broken", "")
        .stack(&["destroy", "--auto-approve"])
        .exits(1)
        .says("task.backup failed");
    t.stack(&["destroy", "--auto-approve", "--forget", "task.backup"])
        .success();
    assert_eq!(order(&t), "backup +db backup -db");
}

#[test]
fn a_removal_runs_only_the_tasks_that_its_plan_shows() {
    let t = Test::isolated();
    let stack = noted("drain", "before_destroy = true\n  triggers = 1")
        + &noted(
            "unseal",
            "before_destroy = true\n  unless = [\"false\"]\n  depends_on = [task.drain]",
        )
        + &keyed("app", "toset([\"a\"])", "depends_on = [task.unseal]");
    t.write("stack.hcl", stack).apply();
    order(&t);
    t.edit("stack.hcl", "triggers = 1", "triggers = 2")
        .edit("stack.hcl", "[\"a\"]", "[]");
    let plan = t
        .stack(&["plan", "--json", "--only", "task.app"])
        .success()
        .json();
    assert_eq!(
        actions(&plan),
        ["run task.unseal", "delete task.app[\"a\"]"]
    );
    t.stack(&["apply", "--auto-approve", "--only", "task.app"])
        .success();
    assert_eq!(order(&t), "+unseal -app-a");
}

#[test]
fn status_shows_a_failed_change_or_ready_check_until_the_next_success() {
    let t = Test::isolated();
    let stack = "task \"a\" {\n  command = [\"test\", \"1\"]\n  ready {\n    command = [\"true\"]\n    timeout = \"60s\"\n  }\n}\n";
    t.write("stack.hcl", stack).apply();
    for broken in [
        stack.replace("\"1\"", "\"\""),
        stack.replace("true", "false").replace("60s", "1s"),
    ] {
        t.write("stack.hcl", broken)
            .stack(&["apply", "--auto-approve"])
            .exits(1);
        t.stack(&["status"]).success().says("unfinished");
        t.write("stack.hcl", stack).apply();
        t.stack(&["status"]).success().never_says("unfinished");
    }
}

#[test]
fn a_disabled_stage_is_found_without_the_ledger() {
    let t = Test::isolated();
    let stack = "terraform \"a\" {\n  source = \"./app\"\n  enabled = false\n}\n";
    t.write("app/main.tf", THING).write("stack.hcl", stack);
    assert_eq!(actions(&t.plan()), [""; 0]);
    t.edit("stack.hcl", "false", "true").apply();
    std::fs::remove_dir_all(t.path(".stack")).unwrap();
    t.write("stack.hcl", stack).apply().says("no ledger");
    assert_eq!(resources(&t, "app"), [""; 0]);

    std::fs::remove_dir_all(t.path(".stack")).unwrap();
    t.write("stack.hcl", "removed \"task\" \"a\" { destroy = false }\n");
    t.stack(&["destroy", "--auto-approve"])
        .success()
        .says("no ledger");
}

#[test]
fn a_stage_that_gains_keys_is_pointed_to_moved() {
    let t = Test::isolated();
    t.write("stack.hcl", noted("a", "")).apply();
    t.write(
        "stack.hcl",
        keyed("a", "toset([\"x\"])", "").replace("stage.id", "each.key"),
    );
    t.stack(&["apply", "--auto-approve"])
        .exits(1)
        .says("`moved` block");
}

#[test]
fn a_saved_plan_neither_deletes_nor_forgets_an_instance_that_it_did_not_show() {
    for gone in [
        noted("a", "enabled = false"),
        "removed \"task\" \"a\" { destroy = false }\n".to_owned(),
    ] {
        let t = Test::isolated();
        t.write("stack.hcl", noted("a", "")).apply();
        t.write("stack.hcl", &gone)
            .stack(&["plan", "--out", "plan"])
            .success();
        t.write("stack.hcl", keyed("a", "toset([\"x\"])", ""))
            .apply();
        t.write("stack.hcl", &gone)
            .stack(&["apply", "plan"])
            .exits(3);
        t.stack(&["status"]).success().says("task.a[\"x\"]");
    }
}
