//! The flagship example on its servers, and what must be true of them. It never asks `stack`.

use std::collections::BTreeSet;
use std::fs::File;

use serde_json::{Value, json};
use stack_e2e::{Running, Test, http, wait_until};
use walkdir::WalkDir;

/// What may be in the project between runs. Terraform's lock file is not among them.
const LASTING_FILES: [&str; 8] = [
    ".stack/.gitignore",
    ".stack/ledger/default.",
    ".stack/logs/",
    ".stack/versions",
    "vault/.run/",
    "vault/.terraform/",
    "vault/.terraform.lock.hcl",
    "vault/terraform.tfstate",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Goal {
    Apply,
    Destroy,
}

impl Goal {
    pub(super) fn command(self) -> &'static str {
        match self {
            Self::Apply => "apply",
            Self::Destroy => "destroy",
        }
    }
}

pub(super) struct World {
    t: Test,
    sources: BTreeSet<String>,
    reached: Goal,
    /// The latest root token and password.
    secrets: Vec<String>,
}

impl World {
    pub(super) fn new() -> Self {
        let t = Test::isolated();
        t.copy_example("flagship");
        t.kubernetes();
        t.nomad();
        Self {
            sources: files(&t),
            reached: Goal::Destroy,
            secrets: Vec::new(),
            t,
        }
    }

    pub(super) fn start(&self, goal: Goal) -> Running {
        let args = [goal.command(), "--auto-approve", "--json"];
        self.t.stack_command(&args).spawn()
    }

    /// Leaves `goal` all of its work to do.
    pub(super) fn prepare_for(&mut self, goal: Goal) {
        let opposite = match goal {
            Goal::Apply => Goal::Destroy,
            Goal::Destroy => Goal::Apply,
        };
        if self.reached != opposite {
            self.start(opposite).wait().success();
            self.assert_reached(opposite);
        }
    }

    pub(super) fn assert_reached(&mut self, goal: Goal) {
        let count = usize::from(goal == Goal::Apply);
        assert_eq!(self.processes("vault server"), count, "Vault servers");
        let state: Value = serde_json::from_str(&self.t.read("vault/terraform.tfstate")).unwrap();
        match goal {
            Goal::Apply => self.assert_vault_is_as_in(&state),
            Goal::Destroy => assert_eq!(state["resources"], json!([])),
        }
        self.assert_releases(count);
        self.assert_jobs(count);
        self.assert_tidy();
        self.reached = goal;
    }

    fn assert_vault_is_as_in(&mut self, state: &Value) {
        let resources = state["resources"].as_array().unwrap();
        assert_eq!(
            resources.len(),
            12,
            "the module's resources and data source"
        );
        for resource in resources {
            let instances = resource["instances"].as_array().unwrap();
            let is_sound = instances.len() == 1 && instances[0]["status"].is_null();
            assert!(is_sound, "tainted or doubled: {resource}");
        }
        let [token, password] = ["root_token", "database"].map(|name| {
            let is_it = |r: &&Value| r["type"] == "random_password" && r["name"] == name;
            let instance = &resources.iter().find(is_it).unwrap()["instances"][0];
            instance["attributes"]["result"]
                .as_str()
                .unwrap()
                .to_owned()
        });
        let read = |path: &str| {
            let url = format!("http://127.0.0.1:8200/v1/{path}");
            let reply = http::request("GET", &url, &[("X-Vault-Token", &token)], "").unwrap();
            assert_eq!(reply.status, 200, "{path}: {reply:?}");
            reply.json().unwrap()["data"].take()
        };
        let secret = read("apps/data/database");
        assert_eq!(secret["data"], json!({ "password": password }));
        assert_eq!(secret["metadata"]["version"], 1, "writes of the secret");
        let logins = read("sys/auth");
        let logins = BTreeSet::from_iter(logins.as_object().unwrap().keys().map(String::as_str));
        assert_eq!(logins, ["kubernetes/", "nomad/", "token/"].into());
        read("sys/policies/acl/read-database");
        read("auth/kubernetes/config");
        read("auth/nomad/config");
        for role in ["kubernetes/role/web", "nomad/role/billing"] {
            let role = read(&format!("auth/{role}"));
            assert_eq!(role["token_policies"], json!(["read-database"]));
        }

        // The job that runs has read this password, not an earlier one.
        let fingerprint = &state["outputs"]["password_fingerprint"]["value"];
        let allocation = self.running_allocations().pop().expect("a running job");
        let log = format!("client/fs/cat/{allocation}?path=alloc/logs/billing.stdout.0");
        wait_until("the job's line", || self.nomad(&log).body.contains('\n'));
        assert!(
            self.nomad(&log)
                .body
                .contains(fingerprint.as_str().unwrap())
        );
        self.secrets = vec![token, password];
    }

    fn assert_releases(&self, count: usize) {
        let kinds = "deployments,serviceaccounts,clusterrolebindings,secrets";
        let list =
            "-o=jsonpath={range .items[*]}{.kind}/{.metadata.name}/{.metadata.labels.status} {end}";
        let objects = self
            .t
            .run("kubectl", &["get", kinds, list])
            .success()
            .stdout;
        let objects = objects.split(' ').filter(|object| object.contains("web"));
        let (revisions, objects): (Vec<_>, Vec<_>) =
            objects.partition(|object| object.starts_with("Secret/sh.helm.release."));
        assert_eq!(objects.len(), 3 * count, "{objects:?}");
        let with = |status: &str| revisions.iter().filter(|r| r.contains(status)).count();
        assert_eq!(with("/deployed"), count, "{revisions:?}");
        // An interrupted revision stays in the history, but none is pending, which is Helm's lock.
        let past = with("/superseded") + with("/failed");
        assert_eq!(revisions.len(), count * (1 + past), "{revisions:?}");
    }

    fn assert_jobs(&self, count: usize) {
        let jobs = self.nomad("jobs").json().unwrap();
        assert_eq!(jobs.as_array().unwrap().len(), count, "{jobs}");
        assert_eq!(self.running_allocations().len(), count, "allocations");
        assert_eq!(self.processes("sleep 2147483647"), count, "the job's tasks");
    }

    /// No tool runs, no lock is held, and no temporary file or copy of a secret is left.
    pub(super) fn assert_tidy(&self) {
        for tool in ["/terraform ", "/tofu ", "terraform-provider-", "/helm "] {
            assert_eq!(self.processes(tool), 0, "{tool}: {:?}", self.t.processes());
        }
        for file in files(&self.t).difference(&self.sources) {
            let may_last = LASTING_FILES.iter().any(|start| file.starts_with(start));
            assert!(may_last, "{file} was left");
            if file.starts_with(".stack/") && file.ends_with(".lock") {
                let lock = File::open(self.t.path(file)).unwrap();
                assert!(lock.try_lock().is_ok(), "{file} is held");
            }
        }
        for secret in &self.secrets {
            for folder in [".stack", "../tmp", "../home"] {
                let copies = self.t.files_containing(folder, secret);
                assert!(copies.is_empty(), "a secret is in {copies:?}");
            }
        }
    }

    fn running_allocations(&self) -> Vec<String> {
        let all = self.nomad("allocations").json().unwrap();
        let all = all.as_array().unwrap().iter();
        let running = all.filter(|allocation| allocation["ClientStatus"] == "running");
        let ids = running.map(|allocation| allocation["ID"].as_str().unwrap().to_owned());
        ids.collect()
    }

    fn nomad(&self, path: &str) -> http::Response {
        http::get(&format!("{}/v1/{path}", self.t.nomad().url)).unwrap()
    }

    fn processes(&self, text: &str) -> usize {
        let lines = self.t.processes().into_iter();
        lines.filter(|line| line.contains(text)).count()
    }
}

fn files(t: &Test) -> BTreeSet<String> {
    let entries = WalkDir::new(t.dir()).into_iter().map(Result::unwrap);
    let files = entries.filter(|entry| !entry.file_type().is_dir());
    let names = files.map(|file| file.path().strip_prefix(t.dir()).unwrap().to_owned());
    names.map(|name| name.display().to_string()).collect()
}
