//! Advice, when it is followed, works the first time.

use super::{help, quoted, typed};
use crate::Test;

const TASKS: &str = r#"
task "first" { command = ["sh", "-c", "echo first >> ran"] }
task "second" { command = ["sh", "-c", "echo second >> ran"] }
"#;

#[test]
fn a_stage_or_a_folder_as_an_argument_leads_to_a_line_that_works() {
    for (line, ran) in [
        ("stack -C infra apply first -auto-approve", "first\n"),
        ("stack apply -f infra task.second -auto-approve", "second\n"),
        ("stack apply infra -auto-approve", "first\nsecond\n"),
        (
            "stack -C infra exec first sh -c 'echo by hand > ran'",
            "by hand\n",
        ),
    ] {
        let t = Test::with_programs(&["sh"]);
        t.write("infra/stack.hcl", TASKS);
        let run = typed(&t, line).exits(1);
        assert!(!t.exists("infra/ran"));
        typed(&t, quoted(help(&run)).next().unwrap()).success();
        // The tasks run side by side.
        let mut lines = Vec::from_iter(t.read("infra/ran").lines().map(|it| format!("{it}\n")));
        lines.sort();
        assert_eq!(lines.concat(), ran, "{line}");
    }
}

#[test]
fn the_output_of_a_stage_without_its_kind_leads_to_a_line_that_works() {
    let t = Test::with_programs(&["sh"]);
    t.write("stack.hcl", TASKS).apply();
    for name in ["second", "second.id", "dependency.second.outputs.id"] {
        let run = t.stack(&["output", name]).exits(1);
        let line = quoted(help(&run)).next().unwrap();
        assert_eq!(line, "stack output task.second");
        typed(&t, line).success();
    }
}

#[test]
fn a_saved_plan_says_how_to_apply_it() {
    let t = Test::with_programs(&["sh"]);
    let variables = "variable \"size\" {}\nvariable \"token\" { sensitive = true }";
    t.write("infra/stack.hcl", format!("{TASKS}{variables}"));
    let plan = "stack -C infra plan -e dev --var size=2 --var token=hunter2 --out 'my plan'";
    let run = typed(&t, plan).success();
    run.says("Saved the plan to my plan.")
        .says("does not hold var.token")
        .never_says("hunter2");
    assert!(!run.stdout.contains("Saved"));
    let line = run.stderr.lines().find(|it| it.starts_with("  stack "));
    typed(&t, &line.unwrap().replace('…', "hunter2")).success();
    assert!(t.read("infra/ran").contains("second"));

    let run = typed(&t, &format!("{plan} --json")).success();
    assert_eq!(run.json()["status"], "succeeded");
    run.never_says("Saved");
    let run = typed(&t, &format!("{plan} --out gone/plan")).exits(1);
    run.says("there is no folder gone").never_says("Planning");
}

#[test]
fn the_advice_for_a_deleted_block_destroys_or_forgets_its_stage() {
    let body = "\ncommand = [\"sh\", \"-c\", \":\"]\n";
    let undo = "destroy = [\"sh\", \"-c\", \": > undone\"]\n";
    for (own_destroy, destroys) in [(undo, true), ("", true), (undo, false)] {
        let t = Test::with_programs(&["sh"]);
        t.write("stack.hcl", format!("task \"old\" {{{body}{own_destroy}}}"))
            .apply();
        let run = t.write("stack.hcl", "").apply();
        let advice = Vec::from_iter(quoted(help(&run)));
        let [first_line, flag, _, forget, _] = advice[..] else {
            panic!("{advice:?}")
        };
        let destroy = if own_destroy.is_empty() {
            flag
        } else {
            own_destroy
        };
        let block = match destroys {
            true => format!("{first_line}{body}{destroy}\n}}"),
            false => forget.to_owned(),
        };
        t.write("stack.hcl", block).apply();
        assert_eq!(t.exists("undone"), destroys && !own_destroy.is_empty());
        t.write("stack.hcl", "").apply().never_says("orphan");
    }
}

#[test]
fn an_environment_that_is_new_is_said_to_be_and_can_still_be_applied() {
    let t = Test::with_programs(&["sh"]);
    t.write("stack.hcl", TASKS);
    t.apply().never_says("is new");
    let apply = ["apply", "-e", "prod", "--auto-approve"];
    t.stack(&apply).success().says("`prod` is new");
    t.stack(&apply).success().never_says("is new");
    t.stack(&["plan", "-e", "prdo"])
        .success()
        .says("the environment `prdo` is new")
        .says("has been applied in default, prod")
        .says("did you mean `prod`?");
}

#[test]
fn a_folder_stands_for_its_stack_or_module() {
    let t = Test::new();
    let (messy, tidy) = ("locals {\na=1\n}\n", "locals {\n  a = 1\n}\n");
    let files = [
        "stack.hcl",
        "a/b/stack.hcl",
        ".hidden/stack.hcl",
        "m/main.tf",
    ];
    for file in files {
        t.write(file, messy);
    }
    assert_eq!(t.stack(&["fmt", "."]).success().stdout, "stack.hcl\n");
    let run = t.stack(&["fmt", "-check", "-recursive"]).exits(1);
    assert_eq!(run.stdout, "a/b/stack.hcl\n");
    t.stack(&["fmt", "-recursive", "a"]).success();
    assert_eq!(files.map(|it| t.read(it)), [tidy, tidy, messy, messy]);
    t.stack(&["fmt", "m"]).exits(1).says("`terraform fmt`");

    t.stack(&["graph", "-f", "m"])
        .success()
        .says("terraform.main");
    t.stack(&["graph", "-f", "a"])
        .exits(1)
        .says("there is no stack.hcl in a,");
}

#[test]
fn another_tools_files_lead_to_its_importer() {
    for (file, line, expected) in [
        ("terragrunt.hcl", "plan", "`stack import terragrunt`"),
        ("helmfile.yaml.gotmpl", "plan", "`stack import helmfile`"),
        ("stack.yaml", "plan", "stack.yaml is not read"),
        (
            "helmfile.yaml",
            "plan -f helmfile.yaml",
            "--from helmfile.yaml",
        ),
        (
            "values.yaml",
            "apply -f values.yaml",
            "values_files = [\"values.yaml\"]",
        ),
    ] {
        let t = Test::new();
        t.write(file, "password: hunter2\n");
        let run = typed(&t, &format!("stack {line}")).exits(1);
        run.says(expected)
            .never_says("hunter2")
            .never_says("rename");
    }
    let t = Test::new();
    t.write("main.tf", "").write("terragrunt.hcl", "");
    t.stack(&["validate"])
        .success()
        .says("without the inputs and the backend of terragrunt.hcl");
}
