//! A git repository and a module registry for the tests to fetch from.

use std::io::{Cursor, Write};
use std::sync::{Arc, Mutex};

use serde_json::json;
use stack_e2e::{HttpServer, Test};
use zip::write::SimpleFileOptions;

pub const TOKEN: &str = "canary-registry-token";

/// Runs git in `dir`, with `line` split at its spaces.
pub fn git(t: &Test, dir: &str, line: &str) -> String {
    let line = format!("-C {dir} -c user.name=test -c user.email=test@example.com {line}");
    let run = t.run("git", &Vec::from_iter(line.split(' '))).success();
    run.stdout.trim().to_owned()
}

pub fn module(version: &str) -> String {
    format!("output \"version\" {{ value = \"{version}\" }}\n")
}

/// Commits a module in `upstream/app` on the branch `main`, and returns the commit.
pub fn push(t: &Test, version: &str) -> String {
    t.write("upstream/app/main.tf", module(version));
    for line in ["init -q -b main", "add .", "commit -qm change"] {
        git(t, "upstream", line);
    }
    git(t, "upstream", "rev-parse HEAD")
}

pub fn applied_version(t: &Test) -> String {
    t.apply();
    let output = ["output", "--raw", "terraform.app.outputs.version"];
    t.stack(&output).success().stdout
}

/// Serves `acme/app/any` by the module registry protocol, as `registry.example.com` and as both
/// engines' own registries. It wants [`TOKEN`].
pub struct Registry {
    /// Each version, and the source that its download names.
    versions: Arc<Mutex<Vec<(String, String)>>>,
    pub server: HttpServer,
}

impl Registry {
    /// With `answers_in_json`, a download's source is in the body, as OpenTofu's registry has it.
    pub fn start(t: &Test, answers_in_json: bool) -> Self {
        let versions: Arc<Mutex<Vec<(String, String)>>> = Arc::default();
        let published = Arc::clone(&versions);
        let server = t.http_server_with_headers(move |request| {
            let versions = published.lock().unwrap();
            let path = request.path.strip_prefix("/modules/acme/app/any/");
            let plain = |status, body: String| (status, Vec::new(), body.into_bytes());
            match Vec::from_iter(path.unwrap_or_default().split('/'))[..] {
                [version, "package.zip"] => (200, Vec::new(), archive(version)),
                _ if request.header("authorization") != Some(&format!("Bearer {TOKEN}")) => {
                    plain(401, String::new())
                }
                ["versions"] => {
                    let list = versions.iter().map(|(it, _)| json!({ "version": it }));
                    let list = json!({ "modules": [{ "versions": Vec::from_iter(list) }] });
                    plain(200, list.to_string())
                }
                [version, "download"] => {
                    let (_, source) = versions.iter().find(|(it, _)| it == version).unwrap();
                    match answers_in_json {
                        true => plain(200, json!({ "location": source }).to_string()),
                        false => (204, vec![format!("X-Terraform-Get: {source}")], Vec::new()),
                    }
                }
                _ => plain(404, String::new()),
            }
        });
        let hosts = ["example.com", "terraform.io", "opentofu.org"].map(|host| {
            let services = format!("{{ \"modules.v1\" = \"{}/modules/\" }}", server.url);
            format!("host \"registry.{host}\" {{\n  services = {services}\n}}\n")
        });
        t.write("cli.tfrc", hosts.concat())
            .set_env("TF_CLI_CONFIG_FILE", t.path("cli.tfrc"));
        Self { versions, server }
    }

    /// Its download is an archive at a relative address.
    pub fn publish(&self, version: &str) {
        self.publish_from(version, "./package.zip//top");
    }

    pub fn publish_from(&self, version: &str, source: &str) {
        (self.versions.lock().unwrap()).push((version.into(), source.into()));
    }
}

fn archive(version: &str) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    // No child module may have an `import` block.
    let import = "resource \"terraform_data\" \"a\" {}\nimport {\n  to = terraform_data.a\n  id = \"a\"\n}\n";
    for (name, text) in [
        ("top/main.tf", module(version) + import),
        ("top/inner/main.tf", module(&format!("inner {version}"))),
    ] {
        archive.start_file(name, options).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}
