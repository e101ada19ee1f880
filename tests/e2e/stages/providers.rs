//! The modules of a stack share one download of each provider.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use stack_e2e::Test;
use walkdir::WalkDir;
use zip::write::SimpleFileOptions;

use crate::modules::*;

const MODULE: &str = "resource \"random_id\" \"x\" { byte_length = 2 }\n";
const LOCK: &str = ".terraform.lock.hcl";

fn program_in(t: &Test, dir: &str) -> PathBuf {
    let files = WalkDir::new(t.path(dir).join(".terraform/providers")).follow_links(true);
    let mut files = files.into_iter().map(Result::unwrap);
    let is_program = |name: &str| name.starts_with("terraform-provider-");
    let program = files.find(|file| is_program(&file.file_name().to_string_lossy()));
    program.unwrap().into_path()
}

/// From now on the provider comes as an archive, as it does from a registry.
fn use_a_packed_mirror(t: &Test) {
    t.write("probe/main.tf", MODULE)
        .terraform("probe", &["init"])
        .success();
    let program = program_in(t, "probe");
    let package = program
        .strip_prefix(t.path("probe/.terraform/providers"))
        .unwrap();
    let parts: Vec<_> = package.iter().map(|part| part.to_str().unwrap()).collect();
    let [host, namespace, name, version, platform, file] = parts[..] else {
        panic!("{parts:?}");
    };
    let archive = format!(
        "mirror/{host}/{namespace}/{name}/terraform-provider-{name}_{version}_{platform}.zip"
    );
    let archive = File::create(t.write(&archive, "").path(&archive)).unwrap();
    let mut archive = zip::ZipWriter::new(archive);
    let options = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    archive
        .start_file(file, options.unix_permissions(0o755))
        .unwrap();
    std::io::copy(&mut File::open(&program).unwrap(), &mut archive).unwrap();
    archive.finish().unwrap();
    let mirror = t.path("mirror");
    t.write(
        "cli.tfrc",
        format!("provider_installation {{\n  filesystem_mirror {{ path = {mirror:?} }}\n}}\n"),
    );
    t.set_env("TF_CLI_CONFIG_FILE", t.path("cli.tfrc"));
}

fn write_stages(t: &Test, names: &[&str]) {
    let mut stack = String::new();
    for name in names {
        t.write(format!("{name}/main.tf"), MODULE);
        stack += &format!("terraform \"{name}\" {{ source = \"./{name}\" }}\n");
    }
    t.write("stack.hcl", stack);
}

fn copies(t: &Test, names: &[&str]) -> usize {
    let file = |name: &&str| program_in(t, name).metadata().unwrap().ino();
    names.iter().map(file).collect::<BTreeSet<_>>().len()
}

#[test]
fn two_runs_at_once_unpack_a_provider_once_and_leave_plain_modules() {
    let t = Test::isolated();
    use_a_packed_mirror(&t);
    let names = ["a", "b", "pinned"];
    write_stages(&t, &names);
    t.write("plain/main.tf", MODULE)
        .terraform("plain", &["init"])
        .success();
    let lock = t.read(format!("plain/{LOCK}"));
    t.write(format!("pinned/{LOCK}"), &lock);

    let beside = t.stack_command(&["plan", "--only", "terraform.b"]).spawn();
    t.stack(&[
        "apply",
        "--auto-approve",
        "--only",
        "terraform.a",
        "--only",
        "terraform.pinned",
    ])
    .success();
    beside.wait().success();
    assert_eq!(copies(&t, &names), 1);
    for name in names {
        assert_eq!(t.read(format!("{name}/{LOCK}")), lock);
    }
    fs::remove_dir_all(t.path(".stack")).unwrap();
    assert_converged(&t, "a");
    assert_converged(&t, "pinned");
}

#[test]
fn a_new_lock_file_gets_every_checksum_and_a_wrong_one_is_still_refused() {
    let t = Test::isolated();
    use_a_packed_mirror(&t);
    write_stages(&t, &["first", "second", "wrong"]);
    t.terraform("first", &["init"]).success();
    fs::remove_dir_all(t.path("first/.terraform")).unwrap();
    // A registry also lists the archives of the other platforms.
    let other = format!("    \"zh:{}\",\n  ]", "f".repeat(64));
    t.edit(format!("first/{LOCK}"), "  ]", &other);
    let lock = t.read(format!("first/{LOCK}"));
    let hashes = regex::Regex::new(r#"(?s)hashes = \[.*\]"#).unwrap();
    let wrong = format!("hashes = [\"h1:{}=\"]", "A".repeat(43));
    t.write(format!("wrong/{LOCK}"), &*hashes.replace(&lock, wrong));

    for stage in ["terraform.first", "terraform.second"] {
        t.stack(&["plan", "--only", stage]).success();
    }
    assert_eq!(copies(&t, &["first", "second"]), 1);
    assert_eq!(
        t.read(format!("second/{LOCK}")),
        t.read(format!("first/{LOCK}"))
    );
    t.stack(&["plan", "--only", "terraform.wrong"])
        .exits(1)
        .says("checksums");
}
