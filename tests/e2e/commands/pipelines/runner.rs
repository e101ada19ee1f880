//! Runs a pipeline's jobs as its CI system would: in order, each in a clone of its own.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::Value;
use stack_e2e::{Run, Test};

pub type Variables = BTreeMap<String, String>;

pub fn variables(pairs: &[(&str, &str)]) -> Variables {
    let owned = |(name, value): &(&str, &str)| ((*name).to_owned(), (*value).to_owned());
    pairs.iter().map(owned).collect()
}

pub fn yaml(text: &str) -> Value {
    let options = serde_saphyr::options! { budget: serde_saphyr::budget! { enforce_alias_anchor_ratio: false } };
    serde_saphyr::from_str_with_options(text, options).unwrap()
}

pub fn strings(list: &Value) -> Vec<&str> {
    let items = list.as_array().into_iter().flatten();
    items.map(|item| item.as_str().unwrap()).collect()
}

/// What became of a job that was started.
#[derive(Debug, Default)]
pub struct Ended {
    pub code: i32,
    pub log: String,
}

/// One event's run of the pipeline of the repository in `repo`.
pub struct Runner<'a> {
    pub t: &'a Test,
    /// The environment of every job, which for GitLab holds the project's variables too.
    pub env: Variables,
    /// GitHub's contexts, such as `secrets.NAME`.
    pub contexts: Mutex<Variables>,
    /// Whether someone starts GitLab's manual jobs.
    pub plays: bool,
}

impl Runner<'_> {
    pub fn github(&self, workflow: &Value) -> BTreeMap<String, Ended> {
        self.in_order(&workflow["jobs"], |id, job| {
            let condition = job["if"].as_str().unwrap_or("'true'");
            let contexts = self.contexts.lock().unwrap().clone();
            (!evaluate(condition, &contexts).is_empty()).then(|| self.github_job(id, job, contexts))
        })
    }

    pub fn gitlab(&self, pipeline: &Value) -> BTreeMap<String, Ended> {
        self.in_order(pipeline, |id, job| {
            let rule = &job["rules"][0];
            let applies = !evaluate(rule["if"].as_str()?, &self.env).is_empty();
            (applies && (self.plays || rule["when"] != "manual"))
                .then(|| self.gitlab_job(id, job, &pipeline[job["extends"].as_str().unwrap()]))
        })
    }

    /// All the jobs that may start do so together.
    fn in_order(
        &self,
        jobs: &Value,
        run: impl Fn(&str, &Value) -> Option<Ended> + Sync,
    ) -> BTreeMap<String, Ended> {
        let mut waiting: Vec<_> = jobs.as_object().unwrap().iter().collect();
        let mut ended = BTreeMap::<String, Ended>::new();
        loop {
            let has_passed = |need: &&str| ended.get(*need).is_some_and(|job| job.code == 0);
            let ready: Vec<_> = waiting
                .extract_if(.., |(_, job)| strings(&job["needs"]).iter().all(has_passed))
                .collect();
            if ready.is_empty() {
                return ended;
            }
            std::thread::scope(|scope| {
                let run = &run;
                let threads: Vec<_> = (ready.into_iter())
                    .map(|(id, job)| scope.spawn(move || Some((id.clone(), run(id, job)?))))
                    .collect();
                ended.extend(threads.into_iter().filter_map(|one| one.join().unwrap()));
            });
        }
    }

    fn github_job(&self, id: &str, job: &Value, mut contexts: Variables) -> Ended {
        let (t, dir) = (self.t, self.workplace(id));
        let full = |name: &str| t.path(format!("{dir}/{name}")).display().to_string();
        for file in ["temp/.keep", "path", "output"] {
            t.write(format!("{dir}/{file}"), "");
        }
        contexts.insert("runner.temp".into(), full("temp"));
        let expand = |text: &Value| interpolate(text.as_str().unwrap(), &contexts);
        let mut ended = Ended::default();
        for step in job["steps"].as_array().unwrap() {
            if ended.code != 0 && step["if"] != "${{ !cancelled() }}" {
                continue;
            }
            let artifact = || format!("artifacts/{}", expand(&step["with"]["name"]));
            match step["uses"]
                .as_str()
                .map(|action| action.split('@').next().unwrap())
            {
                Some("actions/checkout") => self.check_out(&dir),
                Some("actions/upload-artifact") => {
                    t.run("mkdir", &["-p", &artifact()]).success();
                    t.run("cp", &[&expand(&step["with"]["path"]), &artifact()])
                        .success();
                }
                Some("actions/download-artifact") => {
                    t.run("cp", &["-RT", &artifact(), &expand(&step["with"]["path"])])
                        .success();
                }
                Some(other) => panic!("an unknown action: {other}"),
                None => {
                    let own = step["env"].as_object().into_iter().flatten();
                    let mut env: Variables = own
                        .map(|(name, value)| (name.clone(), expand(value)))
                        .collect();
                    for (name, file) in [
                        ("RUNNER_TEMP", "temp"),
                        ("GITHUB_PATH", "path"),
                        ("GITHUB_OUTPUT", "output"),
                    ] {
                        env.insert(name.into(), full(file));
                    }
                    let added = t.read(format!("{dir}/path")).replace('\n', ":");
                    let script = format!("PATH={added}$PATH\n{}", expand(&step["run"]));
                    let run = self.shell(&dir, &script, &env);
                    ended.code = ended.code.max(run.code);
                    ended.log += &run.output();
                }
            }
        }
        for (name, value) in t
            .read(format!("{dir}/output"))
            .lines()
            .filter_map(|line| line.split_once('='))
        {
            contexts.insert(format!("steps.stack.outputs.{name}"), value.into());
        }
        for (name, value) in job["outputs"].as_object().into_iter().flatten() {
            let value = interpolate(value.as_str().unwrap(), &contexts);
            self.contexts
                .lock()
                .unwrap()
                .insert(format!("needs.{id}.outputs.{name}"), value);
        }
        ended
    }

    fn gitlab_job(&self, id: &str, job: &Value, template: &Value) -> Ended {
        let (t, dir) = (self.t, self.workplace(id));
        let clone = format!("{dir}/clone");
        self.check_out(&dir);
        let artifacts = strings(&job["needs"])
            .into_iter()
            .map(|need| format!("artifacts/{need}"));
        for artifact in artifacts.filter(|artifact| t.exists(artifact)) {
            t.run("cp", &["-RT", &artifact, &clone]).success();
        }
        let before = job
            .get("before_script")
            .unwrap_or(&template["before_script"]);
        let script = [strings(before), strings(&job["script"])]
            .concat()
            .join("\n");
        let env = variables(&[("CI_PROJECT_DIR", &t.path(&clone).display().to_string())]);
        let run = self.shell(&dir, &script, &env);
        for path in strings(&job["artifacts"]["paths"])
            .iter()
            .filter(|_| run.code == 0)
        {
            t.write(
                format!("artifacts/{id}/{path}"),
                t.read(format!("{clone}/{path}")),
            );
        }
        Ended {
            code: run.code,
            log: run.output(),
        }
    }

    fn workplace(&self, id: &str) -> String {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        let dir = format!("jobs/{}-{id}", NEXT.fetch_add(1, Ordering::Relaxed));
        std::fs::create_dir_all(self.t.path(&dir).join("clone")).unwrap();
        dir
    }

    fn check_out(&self, dir: &str) {
        self.t
            .run("git", &["clone", "-q", "repo", &format!("{dir}/clone")])
            .success();
    }

    fn shell(&self, dir: &str, script: &str, env: &Variables) -> Run {
        self.t.write(format!("{dir}/script"), script);
        let bash = self.t.command(
            "bash",
            &["--noprofile", "--norc", "-eo", "pipefail", "../script"],
        );
        let bash = self
            .env
            .iter()
            .chain(env)
            .fold(bash, |bash, (name, value)| bash.env(name, value));
        bash.dir(format!("{dir}/clone")).run()
    }
}

fn interpolate(text: &str, contexts: &Variables) -> String {
    let expression = regex::Regex::new(r"\$\{\{(.*?)\}\}").unwrap();
    let value = |found: &regex::Captures<'_>| evaluate(&found[1], contexts);
    expression.replace_all(text, value).into_owned()
}

/// What the pipelines use of both systems' expressions. False is the empty string.
fn evaluate(text: &str, known: &Variables) -> String {
    let (text, truth) = (text.trim(), |is: bool| {
        if is { "true" } else { "" }.to_owned()
    });
    if let Some((inner, rest)) = text.strip_prefix('(').and_then(|rest| rest.split_once(')')) {
        return evaluate(&format!("'{}'{rest}", evaluate(inner, known)), known);
    }
    for operator in [" || ", " && ", " == ", " != "] {
        if let Some((left, right)) = text.split_once(operator) {
            let (left, right) = (evaluate(left, known), evaluate(right, known));
            return match operator.trim() {
                "||" if left.is_empty() => right,
                "||" => left,
                "&&" => truth(!left.is_empty() && !right.is_empty()),
                same => truth((left == right) == (same == "==")),
            };
        }
    }
    if text.starts_with(['\'', '"']) {
        return text[1..text.len() - 1].to_owned();
    }
    known
        .get(text.trim_start_matches('$'))
        .cloned()
        .unwrap_or_default()
}
