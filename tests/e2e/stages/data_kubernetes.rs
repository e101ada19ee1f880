//! `data "kubernetes"`.

use stack_e2e::Test;

fn source(name: &str, kind: &str, object: &str, more: &str) -> String {
    format!(
        "data \"kubernetes\" \"{name}\" {{\napi_version = \"v1\"\nkind = \"{kind}\"\nname = \"{object}\"\n{more}\n}}\n"
    )
}

#[test]
fn objects_are_read_and_a_secret_stays_one() {
    let t = Test::shared();
    t.kubernetes();
    let name = t.unique("data");
    t.run(
        "kubectl",
        &[
            "create",
            "secret",
            "generic",
            &name,
            "--from-literal=key=canary-in-a-secret",
        ],
    )
    .success();
    let task = r#"
task "use" {
  env = {
    KEY   = base64decode(data.kubernetes.secret.object.data.key)
    PHASE = data.kubernetes.namespace.object.status.phase
  }
  command = ["sh", "-c", "echo $KEY $PHASE | tee seen"]
}"#;
    t.write(
        "stack.hcl",
        source("secret", "Secret", &name, "")
            + &source("namespace", "Namespace", "default", "")
            + task,
    );
    t.stack(&["apply", "--auto-approve", "-v"])
        .success()
        .says("Active")
        .never_says("canary-in-a-secret");
    assert_eq!(t.read("seen"), "canary-in-a-secret Active\n");
    assert!(
        t.files_containing(".stack", "canary-in-a-secret")
            .is_empty()
    );
}

#[test]
fn errors_name_the_source_and_the_cause() {
    let t = Test::shared();
    let kubernetes = t.kubernetes();
    let task = "task \"use\" {\ncommand = [\"echo\", data.kubernetes.x.object.kind]\n}\n";
    let plan = |blocks: String| {
        t.write("stack.hcl", blocks + task)
            .stack(&["plan"])
            .exits(1)
    };
    plan(source("x", "ConfigMap", "absent", ""))
        .says("there is no ConfigMap `absent` in namespace default");
    plan(source("x", "Configmap", "absent", "")).says("did you mean `ConfigMap`?");
    let cluster = format!(
        "cluster \"c\" {{\nhost = {:?}\ntoken = \"expired\"\nca_certificate = file({:?})\n}}\n",
        kubernetes.url, kubernetes.certificates.ca
    );
    plan(cluster + &source("x", "ConfigMap", "absent", "cluster = cluster.c"))
        .says("data.kubernetes.x")
        .says("rejected the credentials");
}
