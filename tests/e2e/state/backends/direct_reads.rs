//! A remote state is read without the engine, unless there is any doubt.

use stack_e2e::Test;

use super::{ID, consul, s3, write_stack};
use crate::modules::*;

/// The calls since this was last asked, each with its module's folder if it ran in one.
pub(super) fn calls(t: &Test) -> Vec<String> {
    let all = t.calls().into_iter().filter(|it| it.subcommand() != "show");
    let line = |call: stack_e2e::Call| {
        let is_a_module = call.dir.join("main.tf").is_file();
        let folder = call.dir.file_name().filter(|_| is_a_module);
        let folder = folder.map(|name| format!(" {}", name.display()));
        format!("{}{}", call.subcommand(), folder.unwrap_or_default())
    };
    let lines = all.map(line).collect();
    t.forget_calls();
    lines
}

/// The output, and whether the engine had to read it.
fn read(t: &Test) -> (String, bool) {
    t.forget_calls();
    (output(t, ID), calls(t).contains(&"state app".to_owned()))
}

fn by_the_engine(t: &Test) -> String {
    let engine = t.engine().program();
    let args = [
        "exec",
        "terraform.app",
        "--",
        engine,
        "output",
        "-raw",
        "id",
    ];
    t.stack(&args).success().stdout
}

#[test]
#[ignore = "full tier"]
fn no_process_reads_the_state_around_a_plan_an_apply_or_a_destroy() {
    let t = Test::shared();
    if !t.has_s3_locking() {
        return;
    }
    write_stack(&t, &s3(&t, "app"));
    let known_at_once = "output \"plain\" { value = 1 }\n";
    t.write("app/main.tf", [THING, known_at_once].concat())
        .apply();
    assert_eq!(
        calls(&t),
        ["version", "init app", "init", "plan app", "apply app"]
    );
    t.plan();
    assert_eq!(calls(&t), ["version", "init", "plan app"]);
    t.apply();
    assert_eq!(calls(&t), ["version", "init", "plan app"]);
    t.edit(
        "stack.hcl",
        "\"./app\" }",
        "\"./app\"\ninputs = { note = \"new\" }\n}",
    )
    .edit("stack.hcl", "{ source", "{\nsource")
    .apply();
    assert_eq!(calls(&t), ["version", "init", "plan app", "apply app"]);
    t.destroy();
    assert_eq!(calls(&t), ["version", "init", "plan app", "apply app"]);
}

#[test]
#[ignore = "full tier"]
fn each_backend_gives_the_state_that_the_engine_reads() {
    let own_s3 = |t: &Test| {
        let key = format!(
            "key = \"a b+c/ü.tfstate\"\nworkspace_key_prefix = \"{}/x\"",
            t.unique("spaces")
        );
        format!(
            "backend \"s3\" {{\n{key}\n{}\n}}",
            t.minio().backend_arguments()
        )
    };
    let own_consul = |t: &Test| consul(t).replace("${stack.name}/${stage.id}", &t.unique("own"));
    let backends: [&dyn Fn(&Test) -> String; 2] = [&own_s3, &own_consul];
    for backend in backends {
        let t = Test::shared();
        if !t.has_s3_locking() {
            return;
        }
        let module = format!("terraform {{\n{}\n}}\n{THING}", backend(&t));
        let stage = "terraform \"app\" {\nsource = \"./app\"\nworkspace = \"dev\"\n}\n";
        t.write("app/main.tf", module)
            .write("stack.hcl", stage)
            .apply();
        let id = by_the_engine(&t);
        assert_eq!(read(&t), (id.clone(), false));

        std::fs::remove_dir_all(t.path("app/.terraform")).unwrap();
        std::fs::remove_dir_all(t.path(".stack")).unwrap();
        assert_eq!(read(&t), (id, false));
    }
}

#[test]
#[ignore = "full tier"]
fn in_any_doubt_the_engine_reads_it() {
    let t = Test::shared();
    if !t.has_s3_locking() {
        return;
    }
    write_stack(&t, &s3(&t, "app"));
    t.write("app/main.tf", THING).apply();
    let id = by_the_engine(&t);
    assert_eq!(read(&t), (id.clone(), false));

    t.set_env("AWS_OF_A_LATER_RELEASE", "1");
    assert_eq!(read(&t), (id.clone(), true));
    t.unset_env("AWS_OF_A_LATER_RELEASE");
    t.edit(
        "stack.hcl",
        "use_path_style",
        "insecure = false\nuse_path_style",
    );
    assert_eq!(read(&t), (id.clone(), true));
    t.edit("stack.hcl", "insecure = false\n", "");

    let ledger = t
        .files_containing(".stack/ledger", "state_serial")
        .remove(0);
    let text = t.read(&ledger);
    for (pointer, value) in [
        ("/memo/state_serial", 99.into()),
        ("/identity/marks/0", "other".into()),
    ] {
        let mut json: serde_json::Value = serde_json::from_str(&text).unwrap();
        *json["stages"]["terraform.app"]
            .pointer_mut(pointer)
            .unwrap() = value;
        t.write(&ledger, json.to_string());
        assert_eq!(read(&t), (id.clone(), true), "{pointer}");
    }
    t.write(&ledger, text);

    t.set_env("AWS_SECRET_ACCESS_KEY", "not-the-secret-key");
    t.stack(&["output", ID]).exits(1).says("cannot be used");
}

#[test]
#[ignore = "full tier"]
fn a_state_that_the_engine_did_not_write_is_not_taken_for_the_result() {
    let t = Test::shared();
    if !t.has_s3_locking() {
        return;
    }
    let backend = s3(&t, "app").replace("use_path", "workspace_key_prefix = stack.name\nuse_path");
    write_stack(&t, &backend);
    t.write("app/main.tf", THING).apply();
    let first = output(&t, ID);

    std::fs::remove_dir_all(t.path(".stack")).unwrap();
    let wrapper = r#"[ "$1" = init ] || export TF_WORKSPACE=wrapped"#;
    t.intercept(t.engine().program(), wrapper);
    t.apply();
    let (second, by_the_engine) = read(&t);
    assert!(second != first && by_the_engine);
}

#[test]
#[ignore = "full tier"]
fn an_encrypted_state_is_left_to_opentofu() {
    let t = Test::shared().with_engine(stack_e2e::Engine::Tofu);
    let encryption = r#"
key_provider "pbkdf2" "key" { passphrase = "correct-horse-battery-staple" }
method "aes_gcm" "all" { keys = key_provider.pbkdf2.key }
state { method = method.aes_gcm.all }
"#;
    write_stack(&t, &s3(&t, "app"));
    let module = format!("terraform {{\nencryption {{{encryption}}}\n}}\n{THING}");
    t.write("app/main.tofu", module)
        .write("app/main.tf", "")
        .apply();
    assert_eq!(read(&t), (by_the_engine(&t), true));
}

/// The mock has one object, and answers as much of Google's two APIs as a read takes.
#[test]
#[ignore = "full tier"]
fn gcs_is_asked_for_the_object_that_the_engine_asks_for() {
    let t = Test::isolated();
    let state = r#"{"version":4,"terraform_version":"1.5.0","lineage":"l","serial":1,"resources":[],
        "outputs":{"id":{"value":"from-gcs","type":"string"}}}"#;
    let server = t.http_server_with_headers(move |request| {
        let path = request.path.replace("%2F", "/").replace("%2E", ".");
        let object = r#"{"name":"team/app/dev.tfstate","bucket":"states"}"#;
        let (status, body) = match path.split('?').next().unwrap() {
            _ if request.header("authorization") != Some("Bearer the-token") => {
                (401, String::new())
            }
            "/states/team/app/dev.tfstate" => (200, state.to_owned()),
            "/storage/v1/b/states/o/team/app/dev.tfstate" => (200, object.to_owned()),
            "/storage/v1/b/states/o" => (200, format!(r#"{{"items":[{object}]}}"#)),
            _ => (404, String::new()),
        };
        let headers = [
            "ETag: \"1\"",
            "Last-Modified: Thu, 01 Jan 2026 00:00:00 GMT",
        ];
        (status, headers.map(str::to_owned).to_vec(), body)
    });
    let stack = format!(
        r#"
data "terraform_state" "app" {{
  backend   = "gcs"
  workspace = "dev"
  config = {{
    bucket                  = "states"
    prefix                  = "/team/app/"
    access_token            = "the-token"
    storage_custom_endpoint = "{}/storage/v1/"
  }}
}}
output "id" {{ value = data.terraform_state.app.outputs.id }}
"#,
        server.url
    );
    t.write("stack.hcl", stack);
    assert_eq!(
        (output(&t, "id"), calls(&t)),
        ("from-gcs".to_owned(), vec![])
    );
    t.set_env("GOOGLE_OF_A_LATER_RELEASE", "1");
    assert_eq!(output(&t, "id"), "from-gcs");
    assert_eq!(calls(&t), ["init", "state"]);
}

#[test]
#[ignore = "full tier"]
fn the_env_of_a_data_block_may_lead_the_engine_elsewhere() {
    let t = Test::isolated();
    let server = t.http_server_with_headers(|request| {
        let state = serde_json::json!({
            "version": 4, "terraform_version": "1.5.0", "lineage": "l", "serial": 1, "resources": [],
            "outputs": { "id": { "value": request.path, "type": "string" } },
        });
        (200, Vec::new(), state.to_string())
    });
    let stack = format!(
        r#"
data "terraform_state" "app" {{
  backend = "http"
  config  = {{ username = "reader" }}
  env = {{
    TF_HTTP_ADDRESS  = "{0}/usual"
    TF_CLI_ARGS_init = "-backend-config=address={0}/meant"
  }}
}}
output "id" {{ value = data.terraform_state.app.outputs.id }}
"#,
        server.url
    );
    t.write("stack.hcl", stack);
    assert_eq!(output(&t, "id"), "/meant");
}
