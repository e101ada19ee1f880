//! `stack ci`: the files that it writes, and their jobs when they are run.

mod files;
mod jobs;
mod logins;
mod runner;
mod turns;
mod versions;

use serde_json::Value;
use stack_e2e::{Run, Test};

/// Means something to the shell, to YAML and to both systems.
const FOLDER: &str = "in fra/it's: \"${{ github.sha }}\" $[[ x ]] $(touch ran) `touch ran` #é";

fn write_stack(t: &Test, text: &str) {
    t.write(format!("repo/{FOLDER}/stack.hcl"), text);
    t.run("git", &["init", "-q", "-b", "main", "repo"])
        .success();
}

fn ci(t: &Test, line: &str) -> Run {
    let words = ["-C", FOLDER, "ci"].into_iter().chain(line.split(' '));
    t.stack_command(&words.collect::<Vec<_>>())
        .dir("repo")
        .run()
}

/// The workflow that `stack ci github` writes, once actionlint has passed it.
fn github(t: &Test, flags: &str) -> Value {
    ci(t, format!("github --force {flags}").trim()).success();
    t.command("actionlint", &["-no-color"])
        .dir("repo")
        .run()
        .success();
    runner::yaml(&t.read("repo/.github/workflows/stack-shop.yml"))
}

/// The file that `stack ci gitlab` writes, once it has passed the rules of GitLab's YAML reference.
fn gitlab(t: &Test, flags: &str) -> Value {
    const KEYWORDS: &str = "artifacts before_script environment extends id_tokens image interruptible \
                            needs resource_group rules script stage tags timeout variables";
    ci(t, format!("gitlab --force {flags}").trim()).success();
    let text = t.read("repo/.gitlab-ci.yml");
    assert!(!text.contains("$[["));
    let pipeline = runner::yaml(&text);
    let plain = regex::Regex::new(r"(?-u)^[\w./ -]{1,255}$").unwrap();
    let one_of =
        |value: &Value, words: &str| value.is_null() || words.split(' ').any(|word| *value == word);
    for (name, job) in pipeline.as_object().unwrap() {
        assert!(plain.is_match(name), "{name}");
        for keyword in job.as_object().unwrap().keys() {
            assert!(
                KEYWORDS.split(' ').any(|known| known == keyword),
                "{keyword}"
            );
        }
        if name.starts_with('.') {
            continue;
        }
        assert_eq!(
            pipeline[job["extends"].as_str().unwrap()]["stage"],
            "deploy"
        );
        assert!(!runner::strings(&job["script"]).is_empty());
        assert!(one_of(&job["rules"][0]["when"], "manual"));
        assert!(one_of(
            &job["environment"]["action"],
            "start prepare access"
        ));
        for text in [&job["environment"]["name"], &job["resource_group"]] {
            assert!(
                text.as_str().is_none_or(|text| plain.is_match(text)),
                "{text}"
            );
        }
        for path in runner::strings(&job["artifacts"]["paths"]) {
            assert!(!path.starts_with('/') && !path.contains(".."), "{path}");
        }
        let needs = runner::strings(&job["needs"]);
        assert!(needs.len() <= 50, "{name} needs {}", needs.len());
        for need in needs {
            // A job cannot need one that its pipeline lacks. The earlier mention rules out a cycle.
            assert_eq!(pipeline[need]["rules"][0]["if"], job["rules"][0]["if"]);
            assert!(text.find(&format!("\n{need}:")) < text.find(&format!("\n{name}:")));
        }
    }
    pipeline
}
