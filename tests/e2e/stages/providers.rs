//! The modules of all stacks on a machine share one download of each provider.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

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

fn use_a_packed_mirror(t: &Test) -> PathBuf {
    use_another_build(t, "mirror", "")
}

/// From now on the provider comes as an archive, as it does from a registry. Returns that file.
fn use_another_build(t: &Test, mirror: &str, notes: &str) -> PathBuf {
    if !t.exists("probe") {
        t.write("probe/main.tf", MODULE)
            .terraform("probe", &["init"])
            .success();
    }
    let program = program_in(t, "probe");
    let package = program
        .strip_prefix(t.path("probe/.terraform/providers"))
        .unwrap();
    let parts: Vec<_> = package.iter().map(|part| part.to_str().unwrap()).collect();
    let [host, namespace, name, version, platform, file] = parts[..] else {
        panic!("{parts:?}");
    };
    let path = format!(
        "{mirror}/{host}/{namespace}/{name}/terraform-provider-{name}_{version}_{platform}.zip"
    );
    let archive = File::create(t.write(&path, "").path(&path)).unwrap();
    let mut archive = zip::ZipWriter::new(archive);
    let options = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    archive
        .start_file(file, options.unix_permissions(0o755))
        .unwrap();
    std::io::copy(&mut File::open(&program).unwrap(), &mut archive).unwrap();
    archive.start_file("NOTES", options).unwrap();
    std::io::copy(&mut notes.as_bytes(), &mut archive).unwrap();
    archive.finish().unwrap();
    let mirror = t.path(mirror);
    t.write(
        "cli.tfrc",
        format!("provider_installation {{\n  filesystem_mirror {{ path = {mirror:?} }}\n}}\n"),
    );
    t.set_env("TF_CLI_CONFIG_FILE", t.path("cli.tfrc"));
    t.path(path)
}

/// Any later download fails, though the mirror looks the same.
fn spoil(archive: &Path) {
    let (before, file) = (archive.metadata().unwrap(), File::create(archive).unwrap());
    file.set_len(before.len()).unwrap();
    file.set_modified(before.modified().unwrap()).unwrap();
}

/// Plans a stack of its own in `dir`, whose module has `lock`.
#[track_caller]
fn plan_in(t: &Test, dir: &str, lock: Option<&str>) -> stack_e2e::Run {
    t.write(format!("{dir}/main.tf"), MODULE);
    t.write(
        format!("{dir}/stack.hcl"),
        "terraform \"app\" { source = \"./\" }",
    );
    if let Some(lock) = lock {
        t.write(format!("{dir}/{LOCK}"), lock);
    }
    t.stack_command(&["plan"]).dir(dir).run()
}

fn notes_in(t: &Test, dir: &str) -> String {
    t.read(program_in(t, dir).with_file_name("NOTES"))
}

/// `lock` with these hashes alone.
fn with_hashes(lock: &str, hashes: &[&str]) -> String {
    let lines = String::from_iter(hashes.iter().map(|it| format!("    \"{it}\",\n")));
    let list = regex::Regex::new(r"(?s)hashes = \[.*\]").unwrap();
    list.replace(lock, format!("hashes = [\n{lines}  ]")).into()
}

fn hash_of_zeros(scheme: &str) -> String {
    match scheme {
        "h1" => format!("h1:{}=", "A".repeat(43)),
        _ => format!("zh:{}", "0".repeat(64)),
    }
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
fn other_stacks_download_nothing_whatever_platform_their_lock_file_is_from() {
    let t = Test::isolated();
    let archive = use_a_packed_mirror(&t);
    plan_in(&t, "first", None).success();
    let lock = t.read(format!("first/{LOCK}"));
    let sum = t
        .run("sha256sum", &[archive.to_str().unwrap()])
        .success()
        .stdout;
    let (other_package, other_archive) = (hash_of_zeros("h1"), hash_of_zeros("zh"));
    let from_a_mac = with_hashes(
        &lock,
        &[&other_package, &other_archive, &format!("zh:{sum:.64}")],
    );
    t.write("plain/main.tf", MODULE)
        .write(format!("plain/{LOCK}"), &from_a_mac);
    t.terraform("plain", &["init"]).success();
    plan_in(&t, "mac", Some(&from_a_mac)).success();
    let wrong = with_hashes(&lock, &[&other_package, &other_archive]);
    plan_in(&t, "wrong", Some(&wrong))
        .exits(1)
        .says("checksums");

    spoil(&archive);
    plan_in(&t, "unlocked", None).success();
    plan_in(&t, "second-mac", Some(&from_a_mac)).success();
    assert_eq!(copies(&t, &["first", "mac", "unlocked", "second-mac"]), 1);
    assert_eq!(t.read(format!("unlocked/{LOCK}")), lock);
    assert_eq!(
        t.read(format!("second-mac/{LOCK}")),
        t.read(format!("plain/{LOCK}"))
    );
    assert_eq!(t.read(format!("wrong/{LOCK}")), wrong);
}

#[test]
#[ignore = "full tier"]
fn another_build_of_a_version_never_stands_in_for_the_one_that_is_meant() {
    let t = Test::isolated();
    let builds = [("one", "first"), ("two", "second"), ("two", "pushed again")];
    for (number, (mirror, notes)) in builds.into_iter().enumerate() {
        use_another_build(&t, mirror, notes);
        plan_in(&t, &format!("s{number}"), None).success();
        assert_eq!(notes_in(&t, &format!("s{number}")), notes);
    }
    let lock = t.read(format!("s0/{LOCK}"));
    plan_in(&t, "locked", Some(&lock)).success();
    assert_eq!(notes_in(&t, "locked"), "first");

    // One lock file's word that a package and an archive belong together is not passed on.
    use_another_build(&t, "three", "forged");
    t.write("plain/main.tf", MODULE)
        .terraform("plain", &["init"])
        .success();
    let forged = t.read(format!("plain/{LOCK}"));
    let package = forged.split('"').find(|it| it.starts_with("h1:")).unwrap();
    let archive = hash_of_zeros("zh");
    plan_in(
        &t,
        "forged",
        Some(&with_hashes(&lock, &[package, &archive])),
    )
    .success();
    let honest = with_hashes(&lock, &[&archive]);
    plan_in(&t, "honest", Some(&honest))
        .exits(1)
        .says("checksums");
}

#[test]
#[ignore = "full tier"]
fn a_damaged_package_is_downloaded_again() {
    let t = Test::isolated();
    use_another_build(&t, "mirror", "whole");
    plan_in(&t, "first", None).success();
    let lock = t.read(format!("first/{LOCK}"));
    for (last, next, given) in [
        ("first", "unlocked", None),
        ("unlocked", "locked", Some(&*lock)),
    ] {
        t.write(program_in(&t, last).with_file_name("NOTES"), "damaged");
        plan_in(&t, next, given).success();
        assert_eq!(notes_in(&t, next), "whole");
        assert_eq!(t.read(format!("{next}/{LOCK}")), lock);
    }
}

#[test]
#[ignore = "full tier"]
fn a_cache_on_another_file_system_is_not_copied_and_may_be_deleted() {
    let t = Test::isolated();
    let device = |dir: &Path| dir.metadata().unwrap().dev();
    let cache = tempfile::tempdir_in("/dev/shm").ok();
    let Some(cache) = cache.filter(|it| device(it.path()) != device(t.dir())) else {
        return t.skip("/dev/shm is no second file system");
    };
    use_a_packed_mirror(&t);
    write_stages(&t, &["a", "b"]);
    t.set_env("STACK_CACHE_DIR", cache.path());
    let init = |t: &Test| t.stack(&["exec", "terraform.a", "--", "true"]).success();
    t.stack(&["exec", "terraform.b", "--", "true"]).success();
    init(&t);
    assert_eq!(copies(&t, &["a", "b"]), 1);
    assert_eq!(device(&program_in(&t, "a")), device(cache.path()));
    fs::remove_dir_all(cache.path().join("v1")).unwrap();
    init(&t);
    assert!(program_in(&t, "a").is_file());

    t.unset_env("STACK_CACHE_DIR").unset_env("HOME");
    fs::remove_dir_all(cache.path().join("v1")).unwrap();
    t.apply();
    assert_eq!(copies(&t, &["a", "b"]), 1);
    assert!(t.exists(".stack/cache/v1/providers"));
}
