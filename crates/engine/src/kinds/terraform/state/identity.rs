//! Whether two sets of backend arguments name one state.

use std::collections::BTreeMap;
use std::path::Path;

use stack_hcl_parse::eval::{Value, View};

use super::names::{DEFAULT_WORKSPACE, local_file};
use crate::plan::StateName;
use crate::sources::real;

const SERVER: [&str; 6] = [
    "address",
    "config_context",
    "endpoint",
    "endpoints.s3",
    "host",
    "hostname",
];

/// Least alike first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Likeness {
    Other,
    /// Nothing tells.
    Open,
    /// The key is the same, and nothing that is known differs.
    Likely,
    Same,
}

pub(crate) fn compare(one: &StateName, other: &StateName) -> Likeness {
    let part = |one: &Option<String>, other: &Option<String>, if_unknown| match (one, other) {
        (Some(one), Some(other)) if one == other => Likeness::Same,
        (Some(_), Some(_)) => Likeness::Other,
        _ => if_unknown,
    };
    let server = |name| match (one.server.get(name), other.server.get(name)) {
        (None, None) => Likeness::Same,
        // A server may have several addresses.
        (Some(one), Some(other)) => part(one, other, Likeness::Likely).max(Likeness::Open),
        _ => Likeness::Likely,
    };
    let parts = [
        part(&one.backend, &other.backend, Likeness::Open),
        part(&one.key, &other.key, Likeness::Open),
        part(&one.container, &other.container, Likeness::Likely),
    ];
    (parts.into_iter().chain(SERVER.map(server))).fold(Likeness::Same, Ord::min)
}

/// The state that a `terraform_remote_state` with these arguments reads, in the root module in `dir`.
pub(crate) fn read_by([backend, config, workspace]: &[Value; 3], dir: &Path) -> StateName {
    let View::String(backend) = backend.expose() else {
        return StateName::default();
    };
    let workspace = match workspace.expose() {
        View::Null => Some(DEFAULT_WORKSPACE),
        View::String(name) => Some(name),
        _ => None,
    };
    name(backend, config, workspace, dir)
}

/// `workspace` is `None` if it is unknown, and so is an argument that the backend needs and lacks.
pub(crate) fn name(
    backend: &str,
    arguments: &Value,
    workspace: Option<&str>,
    dir: &Path,
) -> StateName {
    let given = |name: &str| match look_up(arguments, name)?.expose() {
        View::Null | View::String("") => None,
        View::String(text) => Some(Some(text.to_owned())),
        _ => Some(None),
    };
    let needed = |name: &str| given(name).flatten();
    let or = |name: &str, default: &str| given(name).unwrap_or(Some(default.to_owned()));
    let key = |workspace: &str| {
        let is_default = workspace == DEFAULT_WORKSPACE;
        let file = |path: &Path| real(&dir.join(path)).to_string_lossy().into_owned();
        Some(match backend {
            "local" if is_default => file(or("path", "terraform.tfstate")?.as_ref()),
            "local" => match given("workspace_dir") {
                Some(folder) => {
                    file(&Path::new(&folder?).join(format!("{workspace}/terraform.tfstate")))
                }
                None => file(&local_file(Some(workspace))),
            },
            "s3" | "azurerm" if is_default => needed("key")?,
            "s3" => {
                let prefix = or("workspace_key_prefix", "env:")?;
                format!("{prefix}/{workspace}/{}", needed("key")?)
            }
            "azurerm" => format!("{}env:{workspace}", needed("key")?),
            "consul" if is_default => needed("path")?,
            "consul" => format!("{}-env:{workspace}", needed("path")?),
            "http" => address(&needed("address")?),
            "kubernetes" => format!("{workspace}-{}", needed("secret_suffix")?),
            "pg" => {
                let schema = or("schema_name", "terraform_remote_state")?;
                format!("{}/{schema}/{workspace}", address(&or("conn_str", "")?))
            }
            "remote" | "cloud" => match given("workspaces.name") {
                Some(name) => name?,
                None => or("workspaces.prefix", "")? + workspace,
            },
            _ => {
                needed("bucket")?;
                let (prefix, key) = (or("prefix", "")?, or("key", "")?);
                format!("{}/{workspace}/{key}", prefix.trim_matches('/'))
            }
        })
    };
    let container = match backend {
        "local" | "consul" | "http" | "pg" => Some(String::new()),
        "azurerm" => (needed("storage_account_name").zip(needed("container_name")))
            .map(|(account, container)| format!("{account}/{container}")),
        "kubernetes" => needed("namespace"),
        "remote" | "cloud" => needed("organization"),
        _ => needed("bucket"),
    };
    let mut server = BTreeMap::new();
    for name in SERVER.into_iter().filter(|_| backend != "local") {
        let same_as = name.trim_end_matches("s.s3");
        let same_as = SERVER.into_iter().find(|it| *it == same_as);
        let text = given(name).map(|text| text.as_deref().map(address));
        server.extend(same_as.zip(text));
    }
    StateName {
        backend: Some(backend.replace("cloud", "remote")),
        key: workspace.and_then(key),
        container,
        server,
    }
}

/// A nested block is an object or a list of one, or has been flattened into names with a dot.
fn look_up(arguments: &Value, name: &str) -> Option<Value> {
    match arguments.expose() {
        View::Unknown => Some(Value::unknown()),
        View::Sequence(blocks) => look_up(blocks.first()?, name),
        _ => arguments.get(name).or_else(|| {
            let (outer, inner) = name.split_once('.')?;
            look_up(&arguments.get(outer)?, inner)
        }),
    }
}

/// A URL without what makes no difference to where it leads: its scheme, login and options.
fn address(url: &str) -> String {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let rest = rest.rsplit_once('@').map_or(rest, |(_, rest)| rest);
    let rest = match url.starts_with("postgres") {
        true => rest.split('?').next().unwrap_or(rest),
        false => rest,
    };
    rest.trim_end_matches('/').replace("localhost", "127.0.0.1")
}

#[test]
fn a_state_is_recognised_however_it_is_named() {
    use Likeness::{Likely, Open, Other, Same};
    // Each is a backend, its arguments and a workspace. `?` is unknown.
    let state = |text: &str| {
        let words: Vec<&str> = text.split(' ').collect();
        let entry = |word: &&str| {
            let (name, text) = word.split_once('=')?;
            let known = (text != "?").then(|| Value::string(text));
            Some((name.to_owned(), known.unwrap_or_else(Value::unknown)))
        };
        let arguments = Value::object(words.iter().filter_map(entry).collect());
        let workspace = words.iter().find_map(|word| word.strip_prefix('@'));
        let workspace = Some(workspace.unwrap_or("default")).filter(|it| *it != "?");
        name(words[0], &arguments, workspace, Path::new("/no/such"))
    };
    #[rustfmt::skip]
    let table = [
        ("local", "local path=../such/terraform.tfstate", Same),
        ("local @dev", "local path=terraform.tfstate.d/dev/terraform.tfstate", Same),
        ("local path=a @dev", "local path=a", Other),
        ("local", "local path=?", Open),
        ("local", "s3 bucket=? key=?", Other),
        ("s3 bucket=b key=k @dev", "s3 bucket=b key=env:/dev/k region=x", Same),
        ("s3 bucket=b key=k", "s3 bucket=c key=k", Other),
        ("s3 bucket=b key=k", "s3 bucket=c key=?", Other),
        ("s3 bucket=? key=k", "s3 bucket=b key=k", Likely),
        ("s3 bucket=b key=k", "s3 bucket=b key=k @?", Open),
        ("s3", "s3 bucket=b key=k", Open),
        ("s3 bucket=b key=k endpoint=http://m/", "s3 bucket=b key=k endpoints.s3=http://m", Same),
        ("consul path=p address=localhost:1", "consul path=p address=http://127.0.0.1:1", Same),
        ("consul path=p address=a", "consul path=p address=b", Open),
        ("consul path=p", "consul path=p address=b", Likely),
        ("consul path=p @dev", "consul path=p", Other),
        ("gcs bucket=b prefix=p/", "gcs bucket=b prefix=p", Same),
        ("pg conn_str=postgres://u:p@h/a", "pg conn_str=postgres://r@h/a?sslmode=x", Same),
        ("pg conn_str=postgres://h/a", "pg conn_str=postgres://h/b", Other),
        ("cloud organization=o workspaces.name=n", "remote organization=o workspaces.name=n", Same),
    ];
    for (one, other, likeness) in table {
        assert_eq!(
            compare(&state(one), &state(other)),
            likeness,
            "{one}, {other}"
        );
    }
}
