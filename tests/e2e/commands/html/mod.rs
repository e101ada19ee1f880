//! `plan --format html` and `--report`.

mod browser;

use stack_e2e::{Signal, Test};

use self::browser::Browser;

const MARKUP: &str = r#"</script></title><img src=x onerror="alert(1)">'&amp;"#;

const STACK: &str = r#"
stack { name = "shop" }
variable "text" { default = "plain" }
terraform "infra" { source = "./infra" }
task "announce" {
  for_each = toset(["first", var.text])
  command  = ["sh", "-c", "echo \"$0\" >&2; exit $(cat code)", each.key]
  depends_on = [terraform.infra]
}
task "last" {
  command    = ["true", terraform.infra.outputs.seed]
  depends_on = [task.announce]
}
"#;

const INFRA: &str = r#"
resource "terraform_data" "seed" {}
resource "terraform_data" "shard" {
  count = length(terraform_data.seed.id) > 0 ? 2 : 0
}
output "seed" { value = terraform_data.seed.id }
"#;

/// What a reader sees of the page, near enough.
fn words(page: &str) -> String {
    let (_, body) = page.split_once("<main>").unwrap();
    let (body, _) = body.split_once("</main>").unwrap();
    let text = regex::Regex::new("<[^>]*>").unwrap().replace_all(body, " ");
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_reads(page: &str, phrases: &[&str]) {
    let words = words(page);
    for phrase in phrases {
        assert!(words.contains(phrase), "no {phrase:?} in {words}");
    }
}

#[test]
fn a_report_is_written_however_the_run_ends() {
    let t = Test::isolated();
    t.write("stack.hcl", STACK).write("infra/main.tf", INFRA);
    let apply = ["apply", "--auto-approve", "--report", "report.html"];

    t.stack(&["apply", "--report", "report.html"]).exits(3);
    let refused = ["Apply not approved", "terraform.infra create", "Round 2"];
    assert_reads(&t.read("report.html"), &refused);

    t.write("code", "7").stack(&apply).exits(1);
    let failed = [
        "Apply of shop Apply failed",
        "terraform.infra applied +3",
        "Round 1 terraform_data.seed",
        "Round 2 everything else + terraform_data.shard[0]",
        "task.last skipped because of task.announce",
        "Timeline",
    ];
    assert_reads(&t.read("report.html"), &failed);

    t.stack(&["destroy", "--auto-approve", "--report", "report.html"])
        .success();
    let destroyed = ["Destroy complete", "terraform.infra destroyed -3"];
    assert_reads(&t.read("report.html"), &destroyed);

    t.write("stack.hcl", "task {").stack(&apply).exits(1);
    assert_reads(&t.read("report.html"), &["Apply failed.", "stack.hcl"]);

    let waits = r#"task "slow" { command = ["sh", "-c", "touch started; exec sleep 600"] }"#;
    let mut run = t.write("stack.hcl", waits).stack_command(&apply).spawn();
    run.wait_until("the task", || t.exists("started"));
    assert_reads(&t.read("report.html"), &["Not finished"]);
    run.signal(Signal::TERM);
    run.wait().exits(143);
    let interrupted = ["Apply interrupted", "task.slow cancelled"];
    assert_reads(&t.read("report.html"), &interrupted);
}

#[test]
fn a_bad_place_for_the_report_stops_the_run_before_it_begins() {
    let t = Test::isolated();
    let stack = r#"task "a" { command = ["touch", "ran"] }"#;
    t.write("stack.hcl", stack);
    for (path, why) in [
        ("stack.hcl", "is not a report"),
        (".", "is not a report"),
        ("nowhere/report.html", "cannot write the report"),
    ] {
        let run = t.stack(&["apply", "--auto-approve", "--report", path]);
        run.exits(1).says(why);
    }
    assert!(!t.exists("ran"));
    assert_eq!(t.read("stack.hcl"), stack);
}

#[test]
fn a_report_beside_the_module_is_no_change_to_a_saved_plan() {
    let t = Test::isolated();
    t.write("main.tf", r#"resource "terraform_data" "x" {}"#);
    t.stack(&["plan", "--out", "saved.plan"]).success();
    t.stack(&["apply", "saved.plan", "--report", "report.html"])
        .success();
    assert_reads(&t.read("report.html"), &["+ terraform_data.x"]);
}

#[test]
fn markup_is_inert_and_no_secret_shows_in_a_page_a_summary_or_an_annotation() {
    let t = Test::isolated();
    t.write(
        "stack.hcl",
        r#"
variable "text" {}
variable "password" { sensitive = true }
terraform "a" {
  source = "./module"
  inputs = { password = var.password, text = var.text }
}
task "say" {
  for_each = toset([var.text])
  command  = ["sh", "-c", "echo \"$0 $1\" >&2; exit $(cat code)", var.text, var.password]
}
output "text" { value = var.text }
output "password" {
  value     = var.password
  sensitive = true
}"#,
    );
    t.write(
        "module/main.tf",
        r#"
variable "text" {}
variable "password" {}
resource "terraform_data" "x" {
  for_each = toset([var.text])
  input    = { (var.text) = var.text }
}
resource "terraform_data" "secret" {
  input = { plain = var.password, derived = upper(var.password) }
}"#,
    );
    t.set_env("STACK_VAR_text", format!("{MARKUP}\u{1b}[2J\u{202e}"))
        .set_env("STACK_VAR_password", "<canarybird>")
        .set_env("GITHUB_ACTIONS", "true")
        .set_env("GITHUB_STEP_SUMMARY", "summary.md")
        .set_env("STACK_CODE_QUALITY", "quality.json");
    let plan = t.stack(&["plan", "-v", "--format", "html"]).success();
    let mut pages = vec![plan.stdout];
    for code in [1, 0] {
        t.write("code", code.to_string());
        let apply = t.stack(&["apply", "-v", "--auto-approve", "--report", "r.html"]);
        apply.exits(code).never_says("canarybird");
        pages.push(t.read("r.html"));
    }
    for page in &pages {
        assert!(
            page.contains("&#60;img src=x onerror=") && page.contains("&#34;&#62;&#39;&#38;amp;")
        );
        assert!(!page.contains("<img") && !page.contains(['\u{1b}', '\u{202e}']));
        assert_eq!(page.matches("</script>").count(), 1);
        assert!(page.contains("default-src 'none'") && !page.contains("unsafe-"));
    }
    pages.extend([t.read("summary.md"), t.read("quality.json")]);
    for text in pages {
        assert!(text.contains("(sensitive)"), "{text}");
        assert!(!text.to_lowercase().contains("canarybird"), "{text}");
    }
}

#[test]
#[ignore = "full tier"]
fn the_page_works_in_a_browser() {
    let t = Test::isolated();
    let Some(mut browser) = Browser::start(&t) else {
        return;
    };
    t.write("stack.hcl", STACK).write("infra/main.tf", INFRA);
    t.set_env("STACK_VAR_text", MARKUP).write("code", "1");
    let plan = t.stack(&["plan", "--format", "html"]).success();
    browser.open(t.write("plan.html", plan.stdout), "plan.html");
    let names = browser.visible(".card .name");
    assert_eq!(names.len(), 4);
    assert!(
        names[1].contains("</script></title><img src=x"),
        "{names:?}"
    );
    assert_eq!(browser.visible(".stage .name"), names);
    assert_eq!(browser.visible("#arrows path").len(), 3);
    let rounds = ["terraform_data.seed", "everything else"];
    assert_eq!(browser.visible(".rounds span"), rounds);

    browser.click(".card");
    assert_eq!(browser.visible(".stage .name"), ["terraform.infra"]);
    assert!(browser.visible(".stage")[0].contains("+ terraform_data.seed"));
    assert_eq!(browser.visible("#arrows .lit").len(), 2);
    browser.press("ArrowRight");
    assert!(browser.visible(".stage .name")[0].starts_with("task."));
    browser.press("Escape");
    assert_eq!(browser.visible(".stage .name"), names);

    browser.click(".chip[data-kind=run]");
    assert_eq!(browser.visible(".card .name"), names[1..]);
    browser.click(".chip[data-kind=run]");
    browser.press("/");
    browser.type_in("DATA.SHARD");
    assert_eq!(browser.visible(".card .name"), ["terraform.infra"]);
    assert_eq!(browser.visible("#shown"), ["1 of 4 stages"]);
    assert_eq!(browser.visible("#arrows path").len(), 0);

    t.stack(&["apply", "--auto-approve", "--report", "report.html"])
        .exits(1);
    browser.open(&t, "report.html");
    assert_eq!(browser.visible(".card.error").len(), 2);
    assert_eq!(browser.visible("#timeline tbody tr").len(), 3);
    browser.click("#timeline .critical a");
    assert_eq!(browser.visible(".stage .name"), ["terraform.infra"]);

    let task = |n: usize| {
        let before = n.checked_sub(20).map(|before| format!("task.t{before}"));
        let before = before.unwrap_or_default();
        format!("task \"t{n}\" {{\n command = [\"true\"]\n depends_on = [{before}]\n}}\n")
    };
    t.write("large/stack.hcl", (0..200).map(task).collect::<String>());
    t.unset_env("STACK_VAR_text");
    let large = t.stack(&["plan", "-C", "large", "--format", "html"]);
    browser.open(t.write("large.html", large.success().stdout), "large.html");
    assert_eq!(browser.visible("#arrows path").len(), 180);
    browser.click(".card[title^='task.t199']");
    assert_eq!(browser.visible(".stage .name"), ["task.t199"]);
    assert_eq!(browser.complaints(), [] as [&serde_json::Value; 0]);

    // The policy holds even against markup that got in.
    let tampered = t.read("plan.html");
    let tampered = tampered.replace("<main>", "<main><script>document.title = 'ran'</script>");
    browser.open(t.write("tampered.html", tampered), "tampered.html");
    assert_eq!(browser.evaluate("document.title"), "Plan for shop");
    assert_eq!(browser.complaints().len(), 1);
}
