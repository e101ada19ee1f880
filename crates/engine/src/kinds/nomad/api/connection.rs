//! Which Nomad a stage talks to: its own arguments, then its `env`, then the usual variables.

use std::path::PathBuf;

use percent_encoding::percent_decode_str;
use stack_hcl_parse::stack::{NomadConfig, Setting, StageConfig};
use stack_hcl_parse::syntax::{Diagnostic, Span};
use url::Url;

use crate::failure::Failure;
use crate::step::Step;
use crate::system::http::{self, Tls};

const DEFAULT_ADDRESS: &str = "http://127.0.0.1:4646";

/// The variables that are read here. The CLI only renders, so it gets none of them.
pub(crate) const VARIABLES: [&str; 11] = [
    "NOMAD_ADDR",
    "NOMAD_TOKEN",
    "NOMAD_NAMESPACE",
    "NOMAD_REGION",
    "NOMAD_HTTP_AUTH",
    "NOMAD_CACERT",
    "NOMAD_CAPATH",
    "NOMAD_CLIENT_CERT",
    "NOMAD_CLIENT_KEY",
    "NOMAD_TLS_SERVER_NAME",
    "NOMAD_SKIP_VERIFY",
];

pub(crate) struct Connection {
    /// Without credentials.
    pub url: Url,
    pub token: Option<String>,
    pub basic_auth: Option<(String, String)>,
    pub tls: Tls,
    pub namespace: NameSetting,
    pub region: NameSetting,
    /// Where the address is written, or the stage's header.
    pub span: Span,
}

/// A namespace or a region, which the jobspec may name too.
pub(crate) struct NameSetting {
    pub argument: Option<String>,
    variable: Option<String>,
}

impl NameSetting {
    /// As with the CLI, the jobspec beats the environment.
    pub(crate) fn pick(&self, jobspec: Option<&str>) -> Option<String> {
        let jobspec = jobspec.filter(|name| !name.is_empty());
        let picked = self.argument.as_deref().or(jobspec);
        picked.or(self.variable.as_deref()).map(str::to_owned)
    }
}

/// The names of the connection arguments that are not known yet.
pub(crate) fn unknown_arguments(common: &StageConfig, config: &NomadConfig) -> Vec<String> {
    let arguments = [
        ("address", &config.address),
        ("token", &config.token),
        ("namespace", &config.namespace),
        ("region", &config.region),
    ];
    arguments
        .into_iter()
        .filter(|(_, setting)| setting.as_ref().is_some_and(|set| set.known().is_none()))
        .map(|(name, _)| name)
        .chain(common.env.known().is_none().then_some("env"))
        .map(str::to_owned)
        .collect()
}

impl Connection {
    /// `None` while an argument is unknown: falling back could reach the wrong server.
    pub(crate) fn resolve(
        step: &Step,
        common: &StageConfig,
        config: &NomadConfig,
    ) -> Result<Option<Self>, Failure> {
        if !unknown_arguments(common, config).is_empty() {
            return Ok(None);
        }
        let stage_variable = |name: &str| common.env.known().and_then(|env| env.get(name));
        let variable = |name: &str| {
            let value = stage_variable(name).map(String::as_str);
            let value = value.or_else(|| step.host().var(name));
            value.filter(|text| !text.is_empty()).map(str::to_owned)
        };
        let root = &step.shared().root;
        let path = |name: &str| {
            let path = PathBuf::from(variable(name)?);
            Some(match stage_variable(name) {
                Some(_) => root.join(path),
                None => path,
            })
        };

        let address = argument("address", &config.address)?;
        let span = match (&config.address, stage_variable("NOMAD_ADDR")) {
            (Some(setting), _) => setting.span(),
            (None, Some(text)) if text.is_empty() => {
                return Err(empty("NOMAD_ADDR", common.env.span()));
            }
            (None, Some(_)) => common.env.span(),
            (None, None) => &common.span,
        };
        let address = address.or_else(|| variable("NOMAD_ADDR"));
        let (url, login) = parse_address(address.as_deref().unwrap_or(DEFAULT_ADDRESS), span)?;

        let token = argument("token", &config.token)?.or_else(|| variable("NOMAD_TOKEN"));
        let token = token.map(|token| token.trim().to_owned());
        let basic_auth = login.or_else(|| {
            let text = variable("NOMAD_HTTP_AUTH")?;
            let (user, password) = text.split_once(':').unwrap_or((&text, ""));
            Some((user.to_owned(), password.to_owned()))
        });
        let password = basic_auth.iter().map(|(_, password)| password);
        for secret in token.iter().chain(password) {
            step.secrets().add(secret);
        }

        Ok(Some(Self {
            url,
            token,
            basic_auth,
            tls: Tls {
                ca_file: path("NOMAD_CACERT"),
                ca_text: None,
                ca_dir: path("NOMAD_CAPATH"),
                client_cert: path("NOMAD_CLIENT_CERT"),
                client_key: path("NOMAD_CLIENT_KEY"),
                server_name: variable("NOMAD_TLS_SERVER_NAME"),
                insecure: variable("NOMAD_SKIP_VERIFY")
                    .is_some_and(|text| matches!(&*text.to_lowercase(), "1" | "t" | "true")),
            },
            namespace: NameSetting {
                argument: argument("namespace", &config.namespace)?,
                // `*` is for listing, and no job can live in it.
                variable: variable("NOMAD_NAMESPACE").filter(|name| name != "*"),
            },
            region: NameSetting {
                argument: argument("region", &config.region)?,
                variable: variable("NOMAD_REGION"),
            },
            span: span.clone(),
        }))
    }

    /// The address in one spelling, for people and for the ledger.
    pub(crate) fn address(&self) -> &str {
        self.url.as_str().trim_end_matches('/')
    }

    pub(crate) fn is_one_of(&self, tunnels: &[String]) -> bool {
        tunnels.iter().any(|tunnel| tunnel == self.url.authority())
    }
}

fn argument(name: &str, setting: &Option<Setting<String>>) -> Result<Option<String>, Failure> {
    let Some(setting) = setting else {
        return Ok(None);
    };
    match setting.known() {
        Some(text) if text.trim().is_empty() => Err(empty(name, setting.span())),
        value => Ok(value.cloned()),
    }
}

fn empty(name: &str, span: &Span) -> Failure {
    Diagnostic::error(format!("`{name}` is empty"))
        .at(span, "")
        .with_help("give it a value, or leave it out to use the usual environment")
        .into()
}

fn parse_address(text: &str, span: &Span) -> Result<(Url, Option<(String, String)>), Failure> {
    let mut url = http::parse_url(text.trim()).ok_or_else(|| {
        Diagnostic::error("Nomad's address is not an http:// or https:// URL")
            .at(span, "from `address`, or else NOMAD_ADDR")
            .with_help("write it as in `https://nomad.example.com:4646`")
    })?;
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let login = (!url.username().is_empty() || url.password().is_some())
        .then(|| (decode(url.username()), decode(url.password().unwrap_or(""))));
    // These only fail for URLs without a host.
    let _ = url.set_username("");
    let _ = url.set_password(None);
    url.set_query(None);
    url.set_fragment(None);
    Ok((url, login))
}

#[cfg(test)]
mod tests {
    use stack_hcl_parse::syntax::SourceFile;

    use super::*;

    fn span() -> Span {
        Span::new(&SourceFile::new("stack.hcl", "stack.hcl", ""), 0..0)
    }

    #[test]
    fn credentials_leave_the_address() {
        let (url, login) = parse_address("https://me:p%40ss@Nomad.test:443/", &span()).unwrap();
        assert_eq!(url.as_str(), "https://nomad.test/");
        assert_eq!(login, Some(("me".into(), "p@ss".into())));
    }

    #[test]
    fn an_address_needs_a_scheme() {
        for text in ["127.0.0.1:4646", "nomad.test:4646", "unix:///nomad.sock"] {
            assert!(parse_address(text, &span()).is_err(), "{text}");
        }
    }

    #[test]
    fn the_argument_beats_the_jobspec_which_beats_the_environment() {
        let mut setting = NameSetting {
            argument: None,
            variable: Some("env".into()),
        };
        assert_eq!(setting.pick(None).as_deref(), Some("env"));
        assert_eq!(setting.pick(Some("spec")).as_deref(), Some("spec"));
        setting.argument = Some("stage".into());
        assert_eq!(setting.pick(Some("spec")).as_deref(), Some("stage"));
    }
}
