//! In GitHub Actions and GitLab CI: folds, annotations and the summary.

use regex::Regex;
use serde_json::{Value, json};
use stack_e2e::{Run, Test};

/// Each prints a line, waits for the other's, and prints one more.
const OVERLAPPING: &str = r#"
task "t" {
  for_each = { a = "b", b = "a" }
  command = ["sh", "-c",
    "echo one$0; touch $0; until test -e $1; do sleep 0.02; done; echo two$0", each.key, each.value]
}"#;

fn on_github(t: &Test) {
    t.set_env("GITHUB_ACTIONS", "true")
        .set_env("GITHUB_WORKSPACE", t.dir())
        .set_env("GITHUB_STEP_SUMMARY", t.path("summary.md"));
}

/// The lines that GitHub's runner would obey, or might.
fn commands(run: &Run) -> Vec<String> {
    let obeyed = |line: &&str| line.trim_start().starts_with("::") || line.contains("##[");
    let output = run.output();
    let lines = output.split(['\n', '\r']);
    lines.filter(obeyed).map(str::to_owned).collect()
}

fn annotations(run: &Run) -> Vec<String> {
    let mut all = commands(run);
    all.retain(|line| !line.starts_with("::group::") && line != "::endgroup::");
    all
}

#[test]
fn stages_that_overlap_fold_apart() {
    let github = r"(?s)::group::(?<title>[^\n]*)\n(?<body>.*?)::endgroup::\n";
    let gitlab = r"(?s)\x1b\[0Ksection_start:\d+:(?<name>[\w.-]+)\[collapsed=true\]\r\x1b\[0K(?<title>[^\n]*)\n(?<body>.*?)\x1b\[0Ksection_end:\d+:(?<end>[\w.-]+)\r\x1b\[0K\n";
    for (variable, fold) in [("GITHUB_ACTIONS", github), ("GITLAB_CI", gitlab)] {
        let t = Test::isolated();
        t.write("stack.hcl", OVERLAPPING).set_env(variable, "true");
        let run = t.stack(&["apply", "--auto-approve", "-v"]).success();
        let (fold, mut folded) = (Regex::new(fold).unwrap(), String::new());
        for found in fold.captures_iter(&run.stderr) {
            let (step, _) = found["title"].split_once(' ').unwrap();
            assert!(found["body"].lines().all(|line| line.starts_with(step)));
            let names = ["name", "end"].map(|name| found.name(name).map(|one| one.as_str()));
            assert_eq!(names[0], names[1]);
            folded += &found["body"];
        }
        for line in ["│ onea", "│ twoa", "│ oneb", "│ twob"] {
            assert!(folded.contains(line), "{line} in {variable}");
        }
        run.says("[task.t[\"a\"]] ✓ done");
        assert!(!run.stdout.contains("::") && !run.stdout.contains('\x1b'));
    }
}

#[test]
fn a_long_stage_is_heard_before_it_ends() {
    let t = Test::isolated();
    on_github(&t);
    let waits = r#"["sh", "-c", "until test -e release; do sleep 0.2; done"]"#;
    t.write(
        "stack.hcl",
        format!("task \"slow\" {{ command = {waits} }}"),
    );
    let mut apply = t.stack_command(&["apply", "--auto-approve"]).spawn();
    apply.wait_for_output("::group::[task.slow] still running");
    apply.wait_for_output(
        "[task.slow] running the command `sh` (-v shows its output)\n::endgroup::",
    );
    t.write("release", "");
    apply.wait().success().says("[task.slow] ✓ done");
}

#[test]
fn errors_are_marked_on_their_lines_from_the_root_of_the_repository() {
    let t = Test::isolated();
    on_github(&t);
    // Checked out below the workspace.
    t.write("clone/.git/HEAD", "")
        .set_env("STACK_CODE_QUALITY", "quality.json");
    let stack = "\nterraform \"a\" {\n  source = \"../m, n\"\n  inptus = {}\n}";
    t.write("clone/live/stack.hcl", stack).write(
        "clone/m, n/main.tf",
        "\n\nresource \"terraform_data\" \"x\" {\n  colour = 1\n}",
    );
    for command in ["validate", "plan"] {
        let run = t.stack(&[command, "-C", "clone/live", "--json"]).exits(1);
        run.json();
        let [found] = &annotations(&run)[..] else {
            panic!("not one annotation")
        };
        let place = "::error file=live/stack.hcl,line=4,col=3,endColumn=9,title=stack::";
        assert!(found.starts_with(place) && found.contains("%0Ahelp: "));
    }
    assert!(
        t.read("summary.md")
            .starts_with("**Plan failed.**\n\n```text\nerror: ")
    );

    t.edit("clone/live/stack.hcl", "inptus", "inputs");
    for line in ["plan", "apply --auto-approve"] {
        let args: Vec<&str> = line.split(' ').chain(["-C", "clone/live"]).collect();
        let found = annotations(&t.stack(&args).exits(1));
        let place = "::error file=m%2C n/main.tf,line=4,col=3,endColumn=9,title=terraform.a::Unsupported argument%0A";
        assert!(found.len() == 1 && found[0].starts_with(place), "{found:?}");
    }
    let report: Vec<Value> = serde_json::from_str(&t.read("quality.json")).unwrap();
    let places: Vec<&Value> = report.iter().map(|entry| &entry["location"]).collect();
    let on_line_4 = |path| json!({ "path": path, "lines": { "begin": 4 } });
    assert_eq!(
        places,
        [&on_line_4("live/stack.hcl"), &on_line_4("m, n/main.tf")]
    );
}

#[test]
fn nobody_elses_text_is_a_command() {
    const TEXT: &str = "x\n::add-mask::a\r::stop-commands::b\n  ::endgroup:: ##[error]c %0A::error::d \
                        \u{1b}[0Ksection_end:1:step_script\r\u{1b}[0K";
    let t = Test::isolated();
    t.write(
        "stack.hcl",
        r#"
variable "text" {}
task "say" {
  for_each = toset([var.text])
  command  = ["sh", "-c", "echo \"$0\"; echo \"$0\" >&2; exit $(cat code)", var.text]
}
output "text" { value = var.text }"#,
    );
    t.set_env("STACK_VAR_text", TEXT);
    let lines = [
        ("plan -v", 0),
        ("plan --json", 0),
        ("plan --format markdown -v", 0),
        ("plan --format html -v", 0),
        ("apply --auto-approve -v --timings", 1),
        ("apply --auto-approve -v --json", 1),
        ("apply --auto-approve -v", 0),
        ("output", 0),
        ("output text", 0),
    ];
    let ours = r"^::(group::\[task\.say|endgroup::$|error [^:]*title=task\.say[^:]*::)";
    let ours = Regex::new(ours).unwrap();
    on_github(&t);
    for (line, code) in lines {
        t.write("code", code.to_string());
        let run = t.stack(&line.split(' ').collect::<Vec<_>>()).exits(code);
        run.says("add-mask");
        for command in commands(&run) {
            assert!(
                ours.is_match(&command) && !command.contains("##["),
                "{command}"
            );
        }
        assert_eq!(annotations(&run).len(), usize::from(code == 1));
        if line == "apply --auto-approve -v --json" {
            assert_eq!(run.events().last().unwrap()["type"], "summary");
        }
    }
    let json = t.stack(&["output", "--json", "text"]).success();
    assert_eq!((commands(&json).len(), json.json()), (0, json!(TEXT)));

    t.unset_env("GITHUB_ACTIONS").set_env("GITLAB_CI", "true");
    let destroy = t.stack(&["destroy", "--auto-approve", "-v"]).success();
    let apply = t.stack(&["apply", "--auto-approve", "-v"]).success();
    apply.says("step_script");
    assert!(!(destroy.output() + &apply.output()).contains("step_script\r"));
}

#[test]
fn the_summary_has_the_plan_and_then_the_outcome() {
    let t = Test::isolated();
    on_github(&t);
    t.write(
        "stack.hcl",
        "stack { name = \"shop\" }\ntask \"a\" { command = [\"true\"] }",
    );
    t.write("summary.md", "From an earlier command\n\n");
    let comment = t.stack(&["plan", "--format", "markdown"]).success().stdout;
    t.stack(&["apply", "--auto-approve", "--json"]).success();
    let summary = t.read("summary.md");
    let (earlier, outcome) = summary.split_once(&comment).unwrap();
    assert_eq!(earlier, "From an earlier command\n\n");
    assert!(outcome.starts_with("\n### Apply of <code>shop</code>\n\n**Apply complete"));
    assert!(outcome.contains("| <code>task.a</code> | ✓ done |"));

    let full = "x".repeat(1 << 20);
    t.write("summary.md", &full);
    t.stack(&["plan"]).success().says("larger than 1 MiB");
    assert!(t.read("summary.md") == full);
}
