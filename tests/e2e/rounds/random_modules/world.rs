//! What a generated module builds, kept as files so that it can be compared and put back.
//!
//! The folder `world` has `SERVER.HOST.up` for each server, `SERVER.HOST.KEY` for each of its keys,
//! and the files of `local_file` resources. A small server gives the consul provider the keys.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::{Captures, Regex};
use serde_json::{Value, json};
use stack_e2e::{HttpServer, Request, Test};

const STATE: &str = "terraform.tfstate";

pub struct World<'a> {
    t: &'a Test,
    server: HttpServer,
    complaints: Arc<Mutex<Vec<String>>>,
}

/// The state and the world at one moment.
pub struct Snapshot {
    state: Option<String>,
    files: BTreeMap<String, String>,
}

impl<'a> World<'a> {
    pub fn new(t: &'a Test) -> Self {
        fs::create_dir(t.path("world")).unwrap();
        let (project, complaints) = (t.dir().to_owned(), Arc::<Mutex<Vec<_>>>::default());
        let heard = complaints.clone();
        let server =
            t.http_server(move |request| answer(&project, request, &mut heard.lock().unwrap()));
        let list = format!(
            "case \" $* \" in *' apply '*) echo $(ls '{0}/world') >>'{0}/../listings';; esac",
            t.dir().display()
        );
        t.intercept(t.engine().program(), &list);
        Self {
            t,
            server,
            complaints,
        }
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.server.port)
    }

    pub fn snapshot(&self) -> Snapshot {
        let entries = fs::read_dir(self.t.path("world")).unwrap().flatten();
        let file = |entry: fs::DirEntry| {
            let name = entry.file_name().into_string().unwrap();
            (name, self.t.read(entry.path()))
        };
        Snapshot {
            state: self.t.exists(STATE).then(|| self.t.read(STATE)),
            files: entries.map(file).collect(),
        }
    }

    pub fn restore(&self, snapshot: &Snapshot) {
        fs::remove_dir_all(self.t.path("world")).unwrap();
        fs::create_dir(self.t.path("world")).unwrap();
        for (name, text) in &snapshot.files {
            self.t.write(format!("world/{name}"), text);
        }
        let _ = fs::remove_file(self.t.path(STATE));
        if let Some(state) = &snapshot.state {
            self.t.write(STATE, state);
        }
    }

    /// Runs `work`, and asserts that it kept the order that the servers need.
    #[track_caller]
    pub fn watch<T>(&self, work: impl FnOnce() -> T) -> T {
        let before = self.snapshot();
        self.complaints.lock().unwrap().clear();
        self.t.write("../listings", "").forget_calls();
        let result = work();
        assert_eq!(*self.complaints.lock().unwrap(), [""; 0]);

        // In one apply the grant and the keys would race, and the keys could win by luck.
        let (listings, after) = (self.t.read("../listings"), self.snapshot());
        let gone = before
            .files
            .keys()
            .filter(|name| !after.files.contains_key(*name));
        for server in gone.filter_map(|name| name.strip_prefix("grant-")) {
            let (grant, key) = (format!("grant-{server}"), format!("key-{server}"));
            let is_between = |line: &str| line.contains(&grant) && !line.contains(&key);
            // A server that is replaced takes its keys along.
            let mut hosts = before
                .files
                .keys()
                .filter(|name| name.starts_with(server) && name.ends_with(".up"));
            let was_replaced =
                !after.is_empty() && hosts.any(|host| !after.has_same(host, &before));
            assert!(
                was_replaced || listings.lines().any(is_between),
                "no apply began with {grant} still there and its keys gone:\n{listings}"
            );
        }
        result
    }
}

impl Snapshot {
    fn has_same(&self, name: &str, other: &Self) -> bool {
        self.files.get(name) == other.files.get(name)
    }

    /// Whether the state has no resource.
    pub fn is_empty(&self) -> bool {
        self.state()
            .get("resources")
            .is_none_or(|all| *all == json!([]))
    }

    fn state(&self) -> Value {
        let text = self.state.as_deref();
        text.map_or(Value::Null, |text| serde_json::from_str(text).unwrap())
    }

    pub fn file_names(&self) -> Vec<&str> {
        self.files.keys().map(String::as_str).collect()
    }

    /// A line for each instance, output and file. An id that `before` lacks is random, so it is
    /// only called new, which still tells what was replaced.
    pub fn lines(&self, before: &Self) -> Vec<String> {
        let state = self.state();
        let mut lines = vec![format!("outputs {}", state["outputs"])];
        for resource in state["resources"].as_array().unwrap() {
            for instance in resource["instances"].as_array().unwrap() {
                let address = ["module", "mode", "type", "name"].map(|part| &resource[part]);
                let rest =
                    ["index_key", "status", "deposed", "attributes"].map(|part| &instance[part]);
                lines.push(json!([address, rest]).to_string());
            }
        }
        lines.extend(
            self.files
                .iter()
                .map(|(name, text)| format!("{name}: {text}")),
        );

        let uuid = Regex::new("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}").unwrap();
        let known = before.state.as_deref().unwrap_or_default();
        let mask = |id: &Captures| {
            if known.contains(&id[0]) {
                &id[0]
            } else {
                "new"
            }
            .to_owned()
        };
        let masked = lines
            .iter()
            .map(|line| uuid.replace_all(line, mask).into_owned());
        let mut masked: Vec<_> = masked.collect();
        masked.sort();
        masked
    }
}

/// Consul's API for keys. The token names the host, and the key names its server.
fn answer(project: &Path, request: &Request, complaints: &mut Vec<String>) -> (u16, String) {
    let refusal = |why: &str| (403, why.to_owned());
    let Some(token) = request.header("x-consul-token") else {
        complaints.push(format!(
            "{} came from a provider with an unknown setting",
            request.path
        ));
        return refusal("no token");
    };
    let path = request.path.split('?').next().unwrap();
    let Some(key) = path.strip_prefix("/v1/kv/") else {
        return (404, String::new());
    };
    let (host, server) = (
        token.split(':').next().unwrap(),
        key.split('-').nth(1).unwrap(),
    );
    let world = project.join("world");
    if !world.join(format!("{server}.{host}.up")).exists() {
        return refusal("no such server");
    }
    if !world.join(format!("grant-{server}")).exists() {
        return refusal("no grant");
    }
    let file = world.join(format!("{server}.{host}.{key}"));
    let old = fs::read_to_string(&file).ok();
    let certificate = old.as_ref().filter(|old| old.starts_with("world/"));
    if let Some(lost) = certificate.filter(|path| !project.join(path).exists()) {
        complaints.push(format!("{lost} went while {key} still used it"));
    }
    match (request.method.as_str(), old) {
        ("GET", None) => return (404, String::new()),
        ("GET", Some(old)) => {
            let found = json!([{ "Key": key, "Value": BASE64_STANDARD.encode(old) }]);
            return (200, found.to_string());
        }
        ("PUT", _) => fs::write(file, &request.body).unwrap(),
        _ => drop(fs::remove_file(file)),
    }
    (200, "true".to_owned())
}
