//! What the import makes of a repository, with no cluster.

use stack_e2e::{Run, Test};

const SECRET: &str = "k7Qm2xVb9TzR";

/// One release, `app`, with these keys and this template of values.
fn repository(before: &str, keys: &str, template: &str) -> Test {
    let t = super::with_helmfile(Test::isolated());
    let release =
        format!("releases:\n- name: app\n  chart: oci://registry.example.com/app\n{keys}");
    t.write(
        "helmfile.yaml.gotmpl",
        format!("{before}{release}\n  values: [app.yaml.gotmpl]\n"),
    )
    .write("app.yaml.gotmpl", template);
    t
}

/// The run, and the stack file with single spaces.
fn import(t: &Test) -> (Run, String) {
    let run = t.stack(&["import", "helmfile"]).success();
    t.stack(&["fmt", "--check"]).success();
    t.stack(&["validate"]).success();
    assert_eq!(
        t.files_containing(".", SECRET),
        [] as [std::path::PathBuf; 0]
    );
    let words = Vec::from_iter(t.read("stack.hcl").split_whitespace().map(str::to_owned));
    (run, words.join(" "))
}

#[track_caller]
fn assert_holds(file: &str, parts: &[&str]) {
    for part in parts {
        assert!(file.contains(part), "no `{part}` in {file}");
    }
}

#[test]
#[ignore = "full tier"]
fn no_hook_or_command_runs_and_each_is_listed() {
    let hook =
        |events| format!("[{{events: {events}, command: /bin/sh, args: [-c, '>$HOME/ran']}}]");
    let global = format!("hooks: {}\n", hook("[cleanup,prepare]"));
    let keys = format!("  hooks: {}\n  historyMax: 3", hook("['prepare']"));
    let template =
        "a: 1\nb: {{ exec \"/bin/sh\" (list \"-c\" \">$HOME/ran; echo printed\") | trim }}\n";
    let t = repository(&global, &keys, template);
    t.set_env("HOME", t.dir());
    let (run, file) = import(&t);
    assert!(!t.exists("ran"));
    run.says("helmfile.yaml.gotmpl:1")
        .says("on cleanup, prepare")
        .says("app.yaml.gotmpl:2");
    let marks = [
        "TODO helmfile.yaml.gotmpl:5: a hook",
        "TODO helmfile.yaml.gotmpl:6:",
        "b = var.app_b",
    ];
    assert_holds(&file, &marks);

    t.edit("app.yaml.gotmpl", ">$HOME/ran; ", "");
    t.stack(&["import", "helmfile", "--allow-exec", "--stdout"])
        .success()
        .says("b = \"printed\"");
    assert!(!t.exists("ran"));
}

#[test]
#[ignore = "full tier"]
fn variables_stay_lookups_or_are_listed() {
    let template = r#"
url: "https://{{ env "HOST" | default "shop.test" }}/{{ requiredEnv "SECRET" }}"
count: {{ requiredEnv "COUNT" }}
quoted: {{ requiredEnv "COUNT" | quote }}
hash: {{ requiredEnv "SECRET" | sha256sum }}
random: {{ randAlphaNum 20 }}
{{- if eq (env "MODE") "big" }}
size: large
{{- end }}
"#;
    let t = repository(
        "",
        "  namespace: {{ env \"SPACE\" | default \"shop\" }}",
        template,
    );
    t.set_env("SECRET", SECRET)
        .set_env("MODE", "big")
        .set_env("HOST", SECRET);
    let (run, file) = import(&t);
    run.says("app.yaml.gotmpl:7").says("MODE=big");
    assert_holds(
        &file,
        &[
            r#"host = sensitive(coalesce(env("HOST", ""), "shop.test"))"#,
            r#"namespace = coalesce(env("SPACE", ""), "shop")"#,
            r#"url = "https://${local.host}/${local.secret}""#,
            "count = yamldecode(local.count) quoted = local.count",
            "hash = var.app_hash random = var.app_random",
            r#"size = "large""#,
        ],
    );
}

#[test]
#[ignore = "full tier"]
fn sops_files_references_and_ignored_files_stay_lookups() {
    let before = "environments:\n  dev: {secrets: [dev.enc.yaml], values: [local.yaml]}\n  \
                  prod: {secrets: [prod.enc.yaml], values: [local.yaml]}\n---\n";
    let keys = "  secrets: ['app-{{ .Environment.Name }}.yaml']\n  missingFileHandler: Warn";
    let template = r#"
password: {{ .Values.db.password | quote }}
port: {{ .Values.db.port }}
key: {{ .Values.key }}
token: {{ fetchSecretValue "ref+awsssm://shop/token" | b64enc }}
"#;
    let t = repository(before, keys, template);
    let encrypted = "db:\n  password: ENC[AES256_GCM,data:x,type:str]\n  \
                     port: ENC[AES256_GCM,data:y,type:int]\nsops: {mac: z}\n";
    for name in ["dev.enc.yaml", "prod.enc.yaml", "app-prod.yaml"] {
        t.write(name, encrypted);
    }
    t.write(".gitignore", "local.yaml\n")
        .write("local.yaml", "key: not-for-git\n");
    assert_holds(
        &import(&t).1,
        &[
            r#"["sops", "--decrypt", "--output-type", "json", "./${stack.environment}.enc.yaml"]"#,
            "password = data.command.secrets.json.db.password port = data.command.secrets.json.db.port",
            r#"local = sensitive(yamldecode(file("./local.yaml")))"#,
            "key = local.local.key token = base64encode(data.command.shop_token.stdout)",
            r#"["vals", "get", "ref+awsssm://shop/token"]"#,
            r#"stack.environment == "prod" ? data.command.app.json : null"#,
        ],
    );
}

#[test]
#[ignore = "full tier"]
fn nested_helmfiles_keep_their_order_contexts_and_repositories() {
    let t = super::with_helmfile(Test::isolated());
    t.stack(&["import", "helmfile"])
        .exits(1)
        .says("has no helmfile.yaml");
    t.write(
        "all.yaml",
        "helmfiles: [first/helmfile.yaml, second.yaml]\r\n",
    )
    .write(
        "first/helmfile.yaml",
        "
repositories: [{name: own, url: 'https://charts.example.com'}]
helmDefaults: {kubeContext: east, atomic: true}
releases:
- {name: a, chart: own/a, version: 1.0.0, values: [a.yaml, {long: \"two\\nlines\"}]}
- {name: b, chart: 'git::https://example.com/charts.git@b?ref=v1', needs: [a]}
",
    )
    .write("first/a.yaml", "twice: 1\ntwice: 2\n")
    .write(
        "second.yaml",
        "releases: [{name: c, chart: own/c, values: [gone.yaml]}]",
    );
    t.stack(&["import", "helmfile"]).exits(1).says("--from");
    t.set_env("HELMFILE_FILE_PATH", "all.yaml");
    let (run, file) = import(&t);
    run.says("gone.yaml is not there");
    assert_holds(
        &file,
        &[
            r#"cluster "east" { context = "east" }"#,
            r#"defaults "helm" { cluster = cluster.east rollback_on_failure = true }"#,
            r#"values_files = ["./first/a.yaml", "./stack-values/a.yaml"]"#,
            r#"chart = "git::https://example.com/charts.git//b?ref=v1" depends_on = [helm.a]"#,
            r#"repository = "https://charts.example.com" chart = "c" cluster = cluster.current"#,
            "depends_on = [helm.b] values = var.c_values",
        ],
    );
}

#[test]
#[ignore = "full tier"]
fn an_ignored_file_stays_a_lookup_however_it_is_read() {
    let before = "environments:\n  default: {values: [private/a.json, private/b.yaml]}\n---\n";
    let template = r#"
worked: {{ readFile (printf "private/%s.txt" .Environment.Name) }}
parsed: {{ (readFile "private/login" | fromYaml).word }}
json: {{ .Values.json }}
pin: {{ .Values.pin }}
more: {{ add .Values.count 1 }}
"#;
    let t = repository(before, "", template);
    t.write(".gitignore", "private/\n")
        .write("private/default.txt", "hidden-1")
        .write("private/login", "word: hidden-2\n")
        .write("private/a.json", r#"{"json": "hidden-3"}"#)
        .write("private/b.yaml", "pin: 48151623\ncount: 2\n");
    let file = import(&t).1;
    assert!(
        !file.contains("hidden-") && !file.contains("48151623"),
        "{file}"
    );
    assert_holds(
        &file,
        &[
            "default.txt",
            "private/login",
            "a.json",
            "b.yaml",
            "more = 3",
        ],
    );
}

#[test]
#[ignore = "full tier"]
fn a_file_outside_the_repository_stays_a_lookup() {
    let home = tempfile::tempdir().unwrap();
    std::fs::write(home.path().join("token"), SECRET).unwrap();
    std::fs::write(home.path().join("own.yaml"), format!("word: {SECRET}\n")).unwrap();
    let dir = home.path().display();
    let before = format!("environments:\n  default:\n    values: [{dir}/own.yaml]\n---\n");
    let template = format!("a: {{{{ readFile \"{dir}/token\" }}}}\nb: {{{{ .Values.word }}}}\n");
    let t = repository(&before, "", &template);
    assert_holds(&import(&t).1, &["/token\"))", "/own.yaml\")))"]);
}

#[test]
#[ignore = "full tier"]
fn a_helmfile_or_template_that_is_not_utf8_stops_the_import() {
    for name in ["helmfile.yaml.gotmpl", "app.yaml.gotmpl"] {
        let t = repository("", "", "a: 1\n");
        t.set_env("HOME", t.dir());
        let start = b"# \xfc {{ exec \"/bin/sh\" (list \"-c\" \">$HOME/ran\") }}\n";
        let bytes = [&start[..], t.read(name).as_bytes()].concat();
        std::fs::write(t.dir().join(name), bytes).unwrap();
        t.stack(&["import", "helmfile"])
            .exits(1)
            .says(&format!("{name}:1 is not UTF-8"));
        assert!(!t.exists("ran") && !t.exists("stack.hcl"));
    }
}
