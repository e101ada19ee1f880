//! Modules that come from a registry.

use stack_e2e::{Engine, Test};

use super::upstream::{Registry, TOKEN, applied_version, module, push};

fn use_source(t: &Test, arguments: &str) {
    t.write(
        "stack.hcl",
        format!("terraform \"app\" {{\n{arguments}\n}}\n"),
    );
}

#[test]
fn a_private_registry_gives_the_newest_version_that_is_allowed() {
    let t = Test::isolated();
    let registry = Registry::start(&t, false);
    for version in ["1.0.0", "1.1.0", "1.2.0-rc1", "2.0.0"] {
        registry.publish(version);
    }
    use_source(
        &t,
        "source = \"registry.example.com/acme/app/any\"\nversion = \"~> 1.0\"",
    );
    (t.stack(&["plan"]).exits(1)).says("TF_TOKEN_registry_example_com");

    t.set_env("TF_TOKEN_registry_example_com", TOKEN);
    t.stack(&["plan", "--out", "saved"])
        .success()
        .says("module 1.1.0");
    registry.publish("1.3.0");
    (t.stack(&["apply", "saved"]).exits(3)).says("is 1.3.0, and was 1.1.0");
    assert_eq!(applied_version(&t), "1.3.0");
    assert!(t.files_containing(".stack", TOKEN).is_empty());

    // A version that is in the cache needs no server.
    drop(registry);
    use_source(
        &t,
        "source = \"tfr://registry.example.com/acme/app/any//inner?version=1.1.0\"",
    );
    assert_eq!(applied_version(&t), "inner 1.1.0");
}

#[test]
#[ignore = "full tier"]
fn the_default_registry_is_the_engines_and_may_point_at_git() {
    for (engine, host) in [
        (Engine::Terraform, "registry.terraform.io"),
        (Engine::Tofu, "registry.opentofu.org"),
    ] {
        let t = Test::isolated().with_engine(engine);
        let registry = Registry::start(&t, engine == Engine::Tofu);
        let login = format!("credentials \"{host}\" {{\n  token = \"{TOKEN}\"\n}}\n");
        t.write("cli.tfrc", t.read("cli.tfrc") + &login);
        let (commit, upstream) = (push(&t, "from git"), t.path("upstream"));
        let source = format!("git::file://{}//app?ref={commit}", upstream.display());
        registry.publish_from("1.0.0", &source);
        use_source(&t, "source = \"acme/app/any\"");
        assert_eq!(applied_version(&t), "from git");

        let archive = format!("{}/modules/acme/app/any/2.0.0", registry.server.url);
        registry.publish_from("2.0.0", &format!("{archive}/package.zip//top/inner"));
        assert_eq!(applied_version(&t), "inner 2.0.0");

        use_source(&t, "source = \"acme/app/any\"\nversion = \"> 2.0\"");
        (t.stack(&["plan"]).exits(1)).says(&format!("cannot fetch the module {host}/acme/app/any"));
    }
}

#[test]
fn a_folder_that_looks_like_an_address_is_a_folder() {
    let t = Test::isolated();
    let registry = Registry::start(&t, false);
    t.write("acme/app/any/main.tf", module("local"));
    use_source(&t, "source = \"acme/app/any\"");
    t.stack(&["plan"]).success().says("local");
    use_source(&t, "source = \"acme/app/other\"");
    (t.stack(&["plan"]).exits(1))
        .says("does not exist")
        .says("set `version`");
    use_source(&t, "source = \"./acme/app/any\"\nversion = \"1.0.0\"");
    (t.stack(&["validate"]).exits(1)).says("only for a module from a registry");
    registry.server.assert_untouched();
}
