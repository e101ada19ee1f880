//! Hands `~/.aws/config` and `~/.aws/credentials` to AWS's library, which is stricter about their
//! form than Terraform is.

#![expect(
    deprecated,
    reason = "the new names are in a crate that is internal to the library"
)]

use std::path::{Path, PathBuf};

use aws_config::ConfigLoader;
use aws_config::profile::profile_file::{ProfileFileKind, ProfileFiles};
use aws_config::profile::{ProfileFileCredentialsProvider, ProfileSet};
use aws_config::provider_config::ProviderConfig;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use stack_hcl_parse::syntax::Diagnostic;

use crate::ledger::store::cloud::settings::read_trimmed;
use crate::system::host::Host;

/// The library passes over a profile with a space or the like in its name.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'/');

#[derive(Clone)]
pub(super) struct Profile {
    pub name: String,
    files: ProfileFiles,
    all: ProfileSet,
}

impl Profile {
    pub(super) fn load(host: &Host, name: &str) -> Result<Self, Diagnostic> {
        let mut files = ProfileFiles::builder();
        for (variable, default) in [
            ("AWS_CONFIG_FILE", "~/.aws/config"),
            ("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"),
        ] {
            let path = host.var(variable).unwrap_or(default);
            let path = match path.strip_prefix("~/").zip(host.var("HOME")) {
                Some((rest, home)) => Path::new(home).join(rest),
                None => PathBuf::from(path),
            };
            // As in Terraform, a file that cannot be read counts as empty, and any bytes will do.
            let text = read_trimmed(&path).unwrap_or_else(|_| {
                String::from_utf8_lossy(&std::fs::read(&path).unwrap_or_default()).into_owned()
            });
            let text = tidied(&text);
            files = files.with_contents(ProfileFileKind::Config, text);
        }
        let (files, chosen) = (files.build(), Some(escaped(name).into()));
        let (fs, env) = Default::default();
        // The texts are in memory, so this does not wait.
        let all = futures::executor::block_on(aws_config::profile::load(&fs, &env, &files, chosen));
        let all = all
            .map_err(|error| Diagnostic::error(format!("cannot read the AWS profiles: {error}")))?;
        let name = name.to_owned();
        Ok(Self { name, files, all })
    }

    pub(super) fn exists(&self) -> bool {
        self.all.get_profile(self.all.selected_profile()).is_some()
    }

    pub(super) fn all_names(&self) -> impl Iterator<Item = &str> {
        self.all.profiles()
    }

    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.all.get(key)
    }

    /// A setting that may also be nested under `s3`.
    pub(super) fn get_for_s3(&self, key: &str) -> Option<&str> {
        (["s3.", "s3api.", ""].iter()).find_map(|parent| self.get(&format!("{parent}{key}")))
    }

    pub(super) fn provider(&self, config: &ProviderConfig) -> ProfileFileCredentialsProvider {
        ProfileFileCredentialsProvider::builder()
            .configure(config)
            .profile_files(self.files.clone())
            .profile_name(escaped(&self.name))
            .build()
    }

    pub(super) fn apply_to(&self, loader: ConfigLoader) -> ConfigLoader {
        (loader.profile_files(self.files.clone())).profile_name(escaped(&self.name))
    }
}

fn escaped(name: &str) -> String {
    utf8_percent_encode(unquoted(name), ESCAPED).to_string()
}

/// `text` without stray lines, indents and quotes, and with `profile` before each profile's name.
fn tidied(text: &str) -> String {
    let mut sections: Vec<Vec<String>> = Vec::new();
    // The indent and the key of a line such as `s3 =`, under which others are nested.
    let mut parent: Option<(usize, &str)> = None;
    for whole in text.lines() {
        let (line, indent) = (whole.trim(), whole.len() - whole.trim_start().len());
        if let Some((header, _)) = line.strip_prefix('[').and_then(|it| it.split_once(']')) {
            let header = match header.trim().split_once(char::is_whitespace) {
                Some(("sso-session" | "services", _)) => header.to_owned(),
                Some(("profile", name)) => format!("profile {}", escaped(name.trim())),
                _ => format!("profile {}", escaped(header.trim())),
            };
            sections.push(vec![format!("[{header}]")]);
            parent = None;
        } else if let Some(lines) = sections.last_mut()
            && let Some((key, value)) = line.split_once(['=', ':'])
            && line.starts_with(char::is_alphabetic)
        {
            let (key, value) = (key.trim(), unquoted(value.trim()));
            parent.take_if(|(outer, _)| indent <= *outer);
            match parent {
                Some((_, service)) if lines.iter().any(|it| it.starts_with("[services")) => {
                    lines.push(format!("{service} =\n  {key} = {value}"));
                }
                Some((_, parent)) => lines.push(format!("{parent}.{key} = {value}")),
                None if value.is_empty() => parent = Some((indent, key)),
                None if key.eq_ignore_ascii_case("source_profile") => {
                    let name = value.split(['#', ';']).next().unwrap_or_default();
                    lines.push(format!("{key} = {}", escaped(name.trim())));
                }
                None => lines.push(format!("{key} = {value}")),
            }
        }
    }
    for lines in &mut sections {
        // Some tools repeat these two from the session, which the library refuses.
        if lines.iter().any(|it| it.starts_with("sso_session ")) {
            lines.retain(|it| !it.starts_with("sso_start_url ") && !it.starts_with("sso_region "));
        }
    }
    sections.concat().join("\n")
}

/// What is between the quotes, if there is nothing else in `value` but a comment.
fn unquoted(value: &str) -> &str {
    let inside = |quote: char| {
        let (inside, rest) = value.strip_prefix(quote)?.split_once(quote)?;
        (rest.is_empty() || rest.trim_start().starts_with(['#', ';'])).then_some(inside)
    };
    inside('"').or_else(|| inside('\'')).unwrap_or(value)
}

#[test]
fn files_are_read_as_people_write_them() {
    let config = "\u{feff}stray\r\n[profile \"my team\"] # ours\r\n  REGION = eu-west-1 # the main one\r\n  \
        junk\r\n  s3 =\r\n    endpoint_url = https://s3.test\r\n  sso_session = all\r\n  sso_region = eu-west-1\r\n  \
        credential_process = \"/my tools/login\" \"a b\"\r\n[other]\r\nregion = no";
    let keys = "[my team]\naws_access_key_id=\"id\" ; old\naws_secret_access_key: 'a=b'\naws_session_token =\n";
    let home = tempfile::tempdir().unwrap();
    std::fs::create_dir(home.path().join(".aws")).unwrap();
    std::fs::write(home.path().join(".aws/config"), config).unwrap();
    std::fs::write(home.path().join(".aws/credentials"), keys).unwrap();
    let host = crate::system::http::testing::host(&[("HOME", home.path().to_str().unwrap())]);
    let profile = Profile::load(&host, "my team").unwrap();
    for (key, value) in [
        ("region", Some("eu-west-1")),
        ("endpoint_url", None),
        ("sso_session", Some("all")),
        ("sso_region", None),
        ("credential_process", Some("\"/my tools/login\" \"a b\"")),
        ("aws_access_key_id", Some("id")),
        ("aws_secret_access_key", Some("a=b")),
        ("aws_session_token", None),
    ] {
        assert_eq!(profile.get(key), value, "{key}");
    }
    assert_eq!(profile.get_for_s3("endpoint_url"), Some("https://s3.test"));
    assert!(Profile::load(&host, "other").unwrap().exists());
}
