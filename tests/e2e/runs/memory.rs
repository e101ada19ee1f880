//! A run starts no more tools than a container's memory allows.

use std::fs;
use std::path::PathBuf;

use stack_e2e::{Engine, Run, Test};

const AWS: &str = r#"
provider "aws" {
  region                      = "us-east-1"
  skip_credentials_validation = true
  skip_requesting_account_id  = true
}
resource "aws_ssm_parameter" "this" {
  name  = "/${basename(abspath(path.root))}/value"
  type  = "String"
  value = "x"
}
"#;

/// A cgroup of version 1 with a limit of 2 GB, and one with no limit of its own inside it.
struct Capped(PathBuf);

impl Capped {
    fn new() -> Option<Self> {
        let own = fs::read_to_string("/proc/self/cgroup").ok()?;
        let own = own.lines().find_map(|line| line.split_once(":memory:"))?.1;
        // A run that was killed leaves its cgroup, so the name is random.
        let folder =
            tempfile::TempDir::with_prefix_in("stack-", format!("/sys/fs/cgroup/memory{own}"));
        let capped = Self(folder.ok()?.keep());
        fs::write(capped.0.join("memory.limit_in_bytes"), "2000000000").ok()?;
        fs::create_dir(capped.0.join("inner")).ok()?;
        Some(capped)
    }

    /// Also returns the most plans that ran at once.
    fn plan(&self, t: &Test, source: &str, stages: usize) -> (Run, usize) {
        let mut stack = String::new();
        for number in 0..stages {
            t.write(format!("s{number}/main.tf"), source);
            stack += &format!("terraform \"s{number}\" {{ source = \"./s{number}\" }}\n");
        }
        t.write("stack.hcl", stack).write("plans", "");
        let script = r#"echo $$ > "$0/inner/cgroup.procs" && exec "$1" plan"#;
        let run = t.command("sh", &["-c", script]).arg(&self.0);
        let run = run.arg(t.stack_binary()).run().success();
        let (mut running, mut most) = (0, 0);
        for line in t.read("plans").lines() {
            running = if line == "began" {
                running + 1
            } else {
                running - 1
            };
            most = most.max(running);
        }
        let events = fs::read_to_string(self.0.join("inner/memory.oom_control")).unwrap();
        assert!(events.contains("oom_kill 0"), "{events}");
        (run, most)
    }
}

impl Drop for Capped {
    fn drop(&mut self) {
        let _ = fs::remove_dir(self.0.join("inner"));
        let _ = fs::remove_dir(&self.0);
    }
}

/// Lists each plan's beginning and end in `plans`. None ends before `together` have begun.
fn count_plans(t: &Test, together: usize) {
    let file = t.path("plans").display().to_string();
    let code = format!(
        r#"if [ "$1" = plan ]; then
  echo began >> '{file}'
  until [ "$(grep -c began '{file}')" -ge {together} ]; do sleep 0.1; done
  "$real" "$@"; code=$?
  echo ended >> '{file}'
  exit $code
fi"#
    );
    t.intercept(t.engine().program(), &code);
}

#[test]
#[ignore = "full tier"]
fn eight_aws_stages_fit_in_two_gigabytes() {
    let t = Test::isolated();
    let Some(capped) = Capped::new() else {
        return t.skip("no memory cgroup of version 1 can be made");
    };
    let aws = t.decoy();
    t.set_env("AWS_ENDPOINT_URL", &aws.url)
        .set_env("AWS_ACCESS_KEY_ID", "test-user")
        .set_env("AWS_SECRET_ACCESS_KEY", "test-secret-key");
    count_plans(&t, 1);
    let (run, most) = capped.plan(&t, AWS, 8);
    let is_old = t.engine() == Engine::OldTerraform;
    assert_eq!(most, if is_old { 1 } else { 2 });
    assert_eq!(run.output().matches("memory limits this run").count(), 1);
}

#[test]
#[ignore = "full tier"]
fn small_stages_still_run_eight_at_a_time() {
    let t = Test::isolated();
    let Some(capped) = Capped::new() else {
        return t.skip("no memory cgroup of version 1 can be made");
    };
    count_plans(&t, 8);
    let (run, most) = capped.plan(&t, "resource \"random_id\" \"x\" { byte_length = 2 }", 24);
    assert_eq!(most, 8);
    run.never_says("memory limits");
}
