//! Private Helm settings for fetching charts. The user's own are read, and never written to.
//! Credentials travel in these files, not on a command line.

use std::io;
use std::path::{Path, PathBuf};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;
use serde_json::{Value as Json, json};
use tempfile::TempDir;

use crate::failure::Failure;
use crate::kinds::helm::cli::Cli;
use crate::kinds::helm::kubernetes::yaml;
use crate::system::json::{items, text};
use crate::system::process::Command;

const CACHE: &str = ".repository";

#[derive(Clone)]
pub(super) struct Login {
    pub username: String,
    pub password: String,
}

/// `url` without the credentials in it, and those.
pub(super) fn split_login(url: &str) -> (String, Option<Login>) {
    let Some(mut parsed) = url::Url::parse(url)
        .ok()
        .filter(|parsed| !parsed.username().is_empty())
    else {
        return (url.to_owned(), None);
    };
    let decoded = |part: &str| percent_decode_str(part).decode_utf8_lossy().into_owned();
    let username = decoded(parsed.username());
    let password = decoded(parsed.password().unwrap_or_default());
    // Both only fail for a URL with no host, which has no user either.
    let _ = (parsed.set_username(""), parsed.set_password(None));
    (parsed.into(), Some(Login { username, password }))
}

pub(super) fn host_of(url: &str) -> &str {
    url.split('/').nth(2).unwrap_or_default()
}

pub(super) struct Settings<'a> {
    cli: &'a Cli,
    dir: TempDir,
    /// What the user has added with `helm repo add`.
    user_entries: Vec<Json>,
    repositories: Vec<Json>,
    registries: serde_json::Map<String, Json>,
}

impl<'a> Settings<'a> {
    pub(super) fn new(cli: &'a Cli) -> Result<Self, Failure> {
        let user_entries = user_file(cli)
            .and_then(|file| std::fs::read(file).ok())
            .unwrap_or_default();
        Ok(Self {
            cli,
            dir: cli.step.temp_dir()?,
            user_entries: items(&yaml::document(&user_entries)["repositories"])
                .cloned()
                .collect(),
            repositories: Vec::new(),
            registries: serde_json::Map::new(),
        })
    }

    fn user_entry(&self, url: &str) -> Option<&Json> {
        let same =
            |entry: &&Json| text(&entry["url"]).trim_end_matches('/') == url.trim_end_matches('/');
        self.user_entries.iter().find(same)
    }

    /// Adds a repository whose only chart is the archive at `url`, and returns that chart's name.
    /// So the URL and its login stay off the command line.
    pub(super) fn add_archive(&mut self, url: &str, login: Option<&Login>) -> io::Result<String> {
        let holds_it = |known: &&str| url.starts_with(&format!("{}/", known.trim_end_matches('/')));
        let known = self.user_entries.iter().map(|entry| text(&entry["url"]));
        let known = known.filter(holds_it).max_by_key(|it| it.len());
        let origin = Vec::from_iter(url.split('/').take(3)).join("/");
        let name = self.add_repository(&known.map_or(origin, String::from), login);
        let entry = json!({"apiVersion": "v2", "name": "chart", "version": "1.0.0", "urls": [url]});
        let index = json!({"apiVersion": "v1", "entries": {"chart": [entry]}});
        self.add_index(&name, &self.write("index.yaml", &yaml::from_json(&index))?)?;
        Ok(format!("{name}/chart"))
    }

    /// Gives the repository `name` an index, so that Helm does not fetch one.
    pub(super) fn add_index(&self, name: &str, index: &Path) -> io::Result<()> {
        fs_err::create_dir_all(self.dir.path().join(CACHE))?;
        fs_err::copy(index, self.index_of(name)).map(drop)
    }

    pub(super) fn index_of(&self, name: &str) -> PathBuf {
        (self.dir.path().join(CACHE)).join(format!("{name}-index.yaml"))
    }

    /// Adds a repository, and returns the name that it goes by.
    pub(super) fn add_repository(&mut self, url: &str, login: Option<&Login>) -> String {
        let name = format!("stack-{}", self.repositories.len());
        let mut entry = self.user_entry(url).cloned().unwrap_or_else(|| json!({}));
        entry["name"] = name.as_str().into();
        entry["url"] = url.into();
        if let Some(Login { username, password }) = login {
            entry["username"] = username.as_str().into();
            entry["password"] = password.as_str().into();
        }
        self.cli.step.secrets().add(text(&entry["password"]));
        self.repositories.push(entry);
        name
    }

    /// Adds the user's repository of that name, if there is one, and returns its URL.
    pub(super) fn add_alias(&mut self, name: &str) -> Option<String> {
        let entry = self
            .user_entries
            .iter()
            .find(|entry| entry["name"] == name)?;
        self.repositories.push(entry.clone());
        Some(text(&entry["url"]).to_owned())
    }

    /// Without one of these, the user's own registry logins count.
    pub(super) fn add_registry(&mut self, url: &str, Login { username, password }: &Login) {
        self.cli.step.secrets().add(password);
        let auth = BASE64_STANDARD.encode(format!("{username}:{password}"));
        let host = match host_of(url) {
            "docker.io" | "registry-1.docker.io" => "https://index.docker.io/v1/",
            host => host,
        };
        self.registries
            .insert(host.to_owned(), json!({ "auth": auth }));
    }

    /// Helm in an empty folder, where no folder can be mistaken for the chart.
    pub(super) fn command(&self) -> Result<Command, Failure> {
        let dir = self.dir.path();
        let repositories =
            yaml::from_json(&json!({ "apiVersion": "v1", "repositories": self.repositories }));
        let repositories = self.write("repositories.yaml", &repositories)?;
        let mut command = (self.cli.command().dir(dir).read_only())
            .env("HELM_REPOSITORY_CONFIG", repositories)
            .env("HELM_REPOSITORY_CACHE", dir.join(CACHE))
            .env("HELM_CONTENT_CACHE", dir.join(".content"));
        if !self.registries.is_empty() {
            let registries = json!({ "auths": self.registries }).to_string();
            let registries = self.write("registries.json", &registries)?;
            command = command.env("HELM_REGISTRY_CONFIG", registries);
        }
        Ok(command)
    }

    fn write(&self, name: &str, content: &str) -> io::Result<PathBuf> {
        let path = self.dir.path().join(name);
        let file = self.cli.step.private_file("", content.as_bytes())?;
        file.persist(&path)?;
        Ok(path)
    }
}

fn user_file(cli: &Cli) -> Option<PathBuf> {
    let var = |name| cli.var(name).map(Path::new);
    let usual = if cfg!(target_os = "macos") {
        "Library/Preferences/helm"
    } else {
        ".config/helm"
    };
    let home = (var("HELM_CONFIG_HOME").map(Path::to_owned))
        .or_else(|| Some(var("XDG_CONFIG_HOME")?.join("helm")))
        .or_else(|| Some(var("HOME")?.join(usual)));
    var("HELM_REPOSITORY_CONFIG")
        .map(Path::to_owned)
        .or_else(|| Some(home?.join("repositories.yaml")))
}
