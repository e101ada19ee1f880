//! Parses the sources that have to be fetched, in the forms that Terraform and Terragrunt take.
//! No message quotes the text, which may hold a credential.

use std::path::{Component, Path, PathBuf};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;

use crate::stack::config::{GitSource, REGISTRY_SCHEME};

/// The hosts whose repositories need no `git::https://`.
const SHORT_HOSTS: [&str; 2] = ["github.com/", "bitbucket.org/"];

pub fn is_git(text: &str) -> bool {
    let mut starts = ["git::", "git@"].into_iter().chain(SHORT_HOSTS);
    starts.any(|start| text.starts_with(start))
}

/// `git::URL//DIR?ref=REF`, or a short form of it.
pub fn git(text: &str) -> Result<GitSource, String> {
    let text = text.strip_prefix("git::").unwrap_or(text);
    let (repository, subdir, query) = split(text);
    if repository.is_empty() || repository.ends_with("://") || repository.starts_with('-') {
        return Err("a git source is git::URL//DIR?ref=REF, and this one has no URL".into());
    }
    let (mut url, mut subdir) = (repository.to_owned(), folder(subdir)?);
    if SHORT_HOSTS.iter().any(|host| repository.starts_with(host)) {
        let parts = Vec::from_iter(repository.splitn(4, '/'));
        let [host, owner, name, below @ ..] = parts.as_slice() else {
            return Err("a repository on that host is written HOST/OWNER/NAME".into());
        };
        let name = name.strip_suffix(".git").unwrap_or(name);
        url = format!("https://{host}/{owner}/{name}.git");
        subdir = folder(&below.concat())?.iter().chain(&subdir).collect();
    }
    let mut reference = None;
    for (name, value) in parameters(query) {
        match name {
            "ref" | "depth" if value.contains("//") => {
                return Err("the folder comes before `?ref=`: git::URL//DIR?ref=REF".into());
            }
            "ref" if !value.is_empty() => reference = Some(value),
            // A commit has the same files however much of its history is fetched.
            "depth" if value.parse::<u32>().is_ok() => {}
            "sshkey" => {
                let key: String = value.split_whitespace().collect();
                if key.is_empty() || STANDARD.decode(&key).is_err() {
                    return Err("`sshkey` must be a private key in base64".into());
                }
                url = format!("{url}?sshkey={key}");
            }
            _ => {
                return Err("a git source takes the parameters ref=BRANCH, TAG or COMMIT, depth=NUMBER and sshkey=KEY".into());
            }
        }
    }
    Ok(GitSource {
        url,
        subdir,
        reference,
    })
}

/// Whether `text` is `[HOST/]NAMESPACE/NAME/SYSTEM[//DIR]`. A local path can look the same.
pub fn is_registry_address(text: &str) -> bool {
    let (address, _, query) = split(text);
    !is_git(text) && query.is_empty() && registry_url(address).is_some()
}

/// A registry's address, or `tfr://[HOST]/NAMESPACE/NAME/SYSTEM//DIR?version=CONSTRAINT`.
pub fn registry(text: &str, version: Option<&str>) -> Result<GitSource, String> {
    let text = text.strip_prefix(REGISTRY_SCHEME).unwrap_or(text);
    let (address, subdir, query) = split(text);
    let url = registry_url(address.trim_matches('/')).ok_or(
        "a registry's module is tfr://HOST/NAMESPACE/NAME/SYSTEM, where HOST has a dot or is left out",
    )?;
    let mut reference = version.map(str::to_owned);
    for (name, value) in parameters(query) {
        reference = match name {
            "version" if reference.is_none() => Some(version_constraint(&value)?),
            "version" => return Err("the version is given twice".into()),
            _ => return Err("a tfr:// source takes one parameter: ?version=VERSION".into()),
        };
    }
    Ok(GitSource {
        url,
        subdir: folder(subdir)?,
        reference,
    })
}

/// Checks the syntax only, as the engine chooses the version.
pub fn version_constraint(text: &str) -> Result<String, String> {
    let is_valid = |part: &str| {
        let mut operators = ["~>", ">=", "<=", "!=", ">", "<", "="].into_iter();
        let part = part.trim();
        let version = operators.find_map(|it| part.strip_prefix(it));
        let version = version.unwrap_or(part).trim_start();
        let version = version.strip_prefix('v').unwrap_or(version);
        let (release, suffix) = version.split_once(['-', '+']).unwrap_or((version, ""));
        release.split('.').all(|it| it.parse::<u64>().is_ok())
            && (suffix.chars()).all(|c| c.is_ascii_alphanumeric() || "-+.".contains(c))
    };
    match text.split(',').all(is_valid) {
        true => Ok(text.trim().to_owned()),
        false => Err(
            "a version constraint is written as \"1.2.0\", \"~> 1.2\" or \">= 1.2, < 2\"".into(),
        ),
    }
}

fn registry_url(address: &str) -> Option<String> {
    let is_made_of = |text: &str, marks: &str| {
        let is_plain = |c: char| c.is_ascii_alphanumeric();
        text.starts_with(is_plain)
            && text.ends_with(is_plain)
            && text.chars().all(|c| is_plain(c) || marks.contains(c))
    };
    let parts = Vec::from_iter(address.split('/'));
    let (host, namespace, name, system) = match *parts.as_slice() {
        [namespace, name, system] => ("", namespace, name, system),
        [host, namespace, name, system] if host.contains('.') && is_made_of(host, ".-:") => {
            (host, namespace, name, system)
        }
        _ => return None,
    };
    let is_valid = is_made_of(namespace, "-_") && is_made_of(name, "-_") && is_made_of(system, "");
    is_valid.then(|| format!("{REGISTRY_SCHEME}{host}/{namespace}/{name}/{system}"))
}

/// The three parts of `PACKAGE//DIR?QUERY`.
fn split(text: &str) -> (&str, &str, &str) {
    let (location, query) = text.split_once('?').unwrap_or((text, ""));
    let (scheme, rest) = location.split_at(location.find("://").map_or(0, |at| at + "://".len()));
    let (package, subdir) = rest.split_once("//").unwrap_or((rest, ""));
    let (package, _) = location.split_at(scheme.len() + package.len());
    (package, subdir, query)
}

fn parameters(query: &str) -> impl Iterator<Item = (&str, String)> {
    let written = query.split('&').filter(|it| !it.is_empty());
    written.map(|parameter| {
        let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
        (name, percent_decode_str(value).decode_utf8_lossy().into())
    })
}

fn folder(subdir: &str) -> Result<PathBuf, String> {
    let mut parts: Vec<_> = Path::new(subdir).components().collect();
    parts.retain(|part| *part != Component::CurDir);
    if !parts.iter().all(|it| matches!(it, Component::Normal(_))) {
        return Err("the folder after `//` must stay inside the repository".into());
    }
    Ok(parts.iter().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(source: GitSource) -> String {
        let reference = source.reference.unwrap_or_default();
        format!("{} [{}] {reference}", source.url, source.subdir.display())
    }

    #[test]
    fn each_git_form_gives_a_url_a_folder_and_a_ref() {
        for (text, expected) in [
            ("github.com/a/b", "https://github.com/a/b.git [] "),
            (
                "github.com/a/b.git//dns?ref=v2",
                "https://github.com/a/b.git [dns] v2",
            ),
            (
                "git::github.com/a/b/c//d",
                "https://github.com/a/b.git [c/d] ",
            ),
            ("bitbucket.org/a/b//c", "https://bitbucket.org/a/b.git [c] "),
            ("git@host:a/b.git//c?ref=x%2Fy", "git@host:a/b.git [c] x/y"),
            (
                "git::ssh://me@host:22/b//c?depth=1&ref=v1",
                "ssh://me@host:22/b [c] v1",
            ),
            ("git::file:///srv/b//c", "file:///srv/b [c] "),
            (
                "git@host:b?sshkey=a%2B//&ref=v1",
                "git@host:b?sshkey=a+// [] v1",
            ),
        ] {
            assert!(is_git(text) && !is_registry_address(text), "{text}");
            assert_eq!(parts(git(text).unwrap()), expected);
        }
        for text in [
            "git::",
            "git::https://",
            "git::-x",
            "github.com/a",
            "github.com/a/b/../c",
            "git@host:b?depth=all",
            "git@host:b?ref=",
            "git@host:b?sshkey=!",
            "git@host:b?ref=v1//c",
        ] {
            assert!(git(text).is_err(), "{text}");
        }
    }

    #[test]
    fn each_registry_form_gives_an_address_a_folder_and_a_constraint() {
        for (text, version, expected) in [
            ("a/b/aws", Some("~> 1.0"), "tfr:///a/b/aws [] ~> 1.0"),
            (
                "r.io:8443/a/b/aws//c/d",
                None,
                "tfr://r.io:8443/a/b/aws [c/d] ",
            ),
            (
                "tfr:///a/b/aws//c?version=1.2.0",
                None,
                "tfr:///a/b/aws [c] 1.2.0",
            ),
            (
                "tfr://r.io/a/b/aws//.",
                Some("1"),
                "tfr://r.io/a/b/aws [] 1",
            ),
        ] {
            assert_eq!(parts(registry(text, version).unwrap()), expected);
        }
        for path in ["a/b", "./a/b", "../a/b/c", "/a/b/c", "a/b/c/d", "a/b/c-d"] {
            assert!(!is_registry_address(path), "{path}");
        }
        assert!(registry("tfr:///a/b/c?version=1.0.0", Some("2.0.0")).is_err());
        assert!(registry("tfr:///a/b/c?ref=v1", None).is_err());
        for valid in ["1", "v1.2.3", "= 2.0.0-rc.1", ">=1.2, < 2,!= 1.5.0"] {
            assert!(version_constraint(valid).is_ok(), "{valid}");
        }
        for invalid in ["^1.2", "1.x", "latest", ">= 1 < 2", "1,"] {
            assert!(version_constraint(invalid).is_err(), "{invalid}");
        }
    }
}
