use std::os::unix::fs::symlink;
use std::path::PathBuf;

use stack_hcl_parse::stack::Assignments;
use tempfile::TempDir;

use super::*;
use crate::commands::project::Project;
use crate::system::host::Host;
use crate::system::paths::normalize;

const MODULE: &str = r#"terraform "a" { source = "./a" }"#;

struct Repository(TempDir);

impl Repository {
    /// The stack is in `live`, and the paths of `files` start from there.
    fn new(stack: &str, files: &[(&str, &str)]) -> Self {
        let it = Self(TempDir::new().unwrap());
        for (name, text) in [("stack.hcl", stack), ("../other/file", "")]
            .iter()
            .chain(files)
        {
            std::fs::create_dir_all(it.path(name).parent().unwrap()).unwrap();
            std::fs::write(it.path(name), text).unwrap();
        }
        it
    }

    fn path(&self, name: &str) -> PathBuf {
        normalize(&real(self.0.path()).join("live").join(name))
    }

    fn sources(&self) -> Sources {
        let project = Project::load(
            &self.path(""),
            None,
            Assignments::default(),
            Host::default(),
        );
        let analysis = project.unwrap().analysis().unwrap();
        by_block(&analysis, crate::kinds::add_sources)
            .into_values()
            .next_back()
            .unwrap()
    }

    #[track_caller]
    fn assert_made_of(&self, names: &[&str]) {
        let sources = self.sources();
        assert!(!sources.is_unsure);
        for name in names {
            assert!(sources.includes(&self.path(name)), "{name} is missed");
        }
        assert!(!sources.includes(&self.path("../other/file")));
    }
}

#[test]
fn a_path_is_followed_through_locals_variables_and_child_modules() {
    let root = r#"
variable "name" { default = "unused" }
locals { folder = "${path.module}/../../common" }
module "child" {
  source   = "../child"
  for_each = toset(["x", "y"])
  path     = "${local.folder}/${var.name}-${each.key}.json"
}"#;
    let child = "variable \"path\" {}\noutput \"text\" { value = file(var.path) }\n";
    let it = Repository::new(
        "terraform \"a\" {\nsource = \"./a\"\ninputs = { name = \"web\" }\n}\n",
        &[
            ("a/main.tf", root),
            ("child/main.tf", child),
            ("../common/web-x.json", ""),
            ("../common/web-y.json", ""),
        ],
    );
    it.assert_made_of(&[
        "child/new.tf",
        "../common/web-x.json",
        "../common/web-y.json",
    ]);
    assert!(!it.sources().includes(&it.path("../common/unused-x.json")));
}

#[test]
fn a_pattern_counts_for_files_that_come_later() {
    let module = r#"locals { all = fileset("../../policies", "*.json") }"#;
    let it = Repository::new(
        MODULE,
        &[("a/main.tf", module), ("../policies/old.json", "")],
    );
    it.assert_made_of(&["../policies/old.json", "../policies/new.json"]);
    assert!(!it.sources().includes(&it.path("../policies/README.md")));
}

#[test]
fn what_a_template_reads_counts() {
    let module = r#"locals { text = templatefile("t.tftpl", { name = "key" }) }"#;
    let template = r#"${file("../../keys/${name}.pub")}"#;
    Repository::new(
        MODULE,
        &[
            ("a/main.tf", module),
            ("a/t.tftpl", template),
            ("../keys/key.pub", ""),
        ],
    )
    .assert_made_of(&["../keys/key.pub"]);
}

#[test]
fn a_link_counts_with_its_target() {
    let it = Repository::new(
        MODULE,
        &[
            ("a/main.tf", ""),
            ("../common/providers.tf", ""),
            ("../assets/logo", ""),
        ],
    );
    symlink("../../common/providers.tf", it.path("a/providers.tf")).unwrap();
    symlink("../../assets", it.path("a/assets")).unwrap();
    it.assert_made_of(&["../common/providers.tf", "../assets/logo", "../assets/new"]);
}

#[test]
fn a_provisioners_script_counts_with_what_it_names() {
    let module = "resource \"terraform_data\" \"x\" {\nprovisioner \"local-exec\" { command = \"sh ../../bin/up.sh\" }\n}\n";
    let script = "#!/bin/sh\n. \"$(dirname \"$0\")/lib.sh\"\n";
    Repository::new(
        MODULE,
        &[
            ("a/main.tf", module),
            ("../bin/up.sh", script),
            ("../bin/lib.sh", ""),
        ],
    )
    .assert_made_of(&["../bin/up.sh", "../bin/lib.sh"]);
}

#[test]
fn a_chart_counts_with_its_local_dependencies_and_theirs() {
    let chart = |name: &str, needs: &str| {
        format!(
            "apiVersion: v2\nname: {name}\nversion: 1.0.0\ndependencies:\n- {{name: {needs}, version: 1.0.0, repository: 'file://../{needs}'}}\n"
        )
    };
    Repository::new(
        r#"helm "a" { chart = "./charts/app" }"#,
        &[
            ("charts/app/Chart.yaml", &chart("app", "library")),
            ("charts/library/Chart.yaml", &chart("library", "base")),
            ("charts/base/Chart.yaml", &chart("base", "library")),
        ],
    )
    .assert_made_of(&[
        "charts/library/templates/_all.tpl",
        "charts/base/values.yaml",
    ]);
}

#[test]
fn a_jobspec_counts_with_the_files_that_it_reads() {
    let job = "locals { name = \"app\" }\njob \"a\" {\nmeta { text = file(\"../../conf/${local.name}.conf\") }\n}\n";
    Repository::new(
        r#"nomad "a" { file = "./jobs/a.nomad.hcl" }"#,
        &[("jobs/a.nomad.hcl", job), ("../conf/app.conf", "")],
    )
    .assert_made_of(&["../conf/app.conf"]);
}

#[test]
fn a_path_that_cannot_be_worked_out_makes_the_stage_unsure() {
    let module =
        "resource \"terraform_data\" \"x\" {}\nlocals { text = file(terraform_data.x.output) }\n";
    assert!(
        Repository::new(MODULE, &[("a/main.tf", module)])
            .sources()
            .is_unsure
    );
}

#[test]
fn a_task_counts_with_what_its_commands_its_env_and_its_probes_name() {
    let task = r#"task "a" {
  command = ["sh", "seed"]
  env     = { FILE = "./conf/env.txt" }
  ready { command = ["./probe.sh"] }
}"#;
    let files = [
        ("seed", "cd migrations && cat *.sql\n"),
        ("migrations/1.sql", ""),
        ("conf/env.txt", ""),
        ("probe.sh", ""),
    ];
    Repository::new(task, &files).assert_made_of(&[
        "seed",
        "migrations/2.sql",
        "conf/env.txt",
        "probe.sh",
    ]);
}
