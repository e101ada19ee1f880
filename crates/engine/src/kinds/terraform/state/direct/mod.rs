//! Reads a remote state without the engine, which would need an `init` and hash every provider.
//!
//! Each backend lists the arguments and variables whose meaning is known. Anything else is a
//! [`Doubt`], and so is any answer but the expected state. The caller then asks the engine, so
//! nothing here is an error, and nothing here can say that there is no state.

mod azurerm;
mod gcs;
mod s3;
mod settings;
#[cfg(test)]
mod tests;
mod web;

use std::time::Duration;

use url::Url;

pub(crate) use self::settings::Settings;
use self::settings::{Address, Doubt, Login};
use crate::failure::Failure;
use crate::kinds::terraform::formats::state::State;
use crate::step::Step;
use crate::system::host::Host;
use crate::system::http;

const TIMEOUT: Duration = Duration::from_secs(30);

/// What is known of a state before it is read.
#[derive(Default)]
pub(crate) struct Expected {
    /// Empty if none is known.
    pub lineages: Vec<String>,
    pub least_serial: u64,
}

impl Expected {
    fn check(&self, bytes: &[u8]) -> Result<State, Doubt> {
        let state = State::parse(bytes)
            .ok()
            .filter(|it| !it.lineage().is_empty());
        let state = state.ok_or("what was found is not a plain state")?;
        let is_known = self.lineages.iter().any(|it| it == state.lineage());
        if !is_known && (!self.lineages.is_empty() || state.is_empty()) {
            Err("the lineage that was found is not a known one".to_owned())
        } else if state.serial() < self.least_serial {
            Err("the serial that was found is an old one".to_owned())
        } else {
            Ok(state)
        }
    }
}

/// `None` if the engine has to read it. The log then says why.
pub(crate) async fn read(
    step: &Step,
    kind: &str,
    mut settings: Settings,
    expected: &Expected,
) -> Result<Option<State>, Failure> {
    let read = async {
        let bytes = match address(kind, &mut settings, &step.shared().host)? {
            Address::Object { bucket, key } => {
                let buckets = &step.shared().buckets;
                buckets.read(&bucket, &key, &settings.host).await?
            }
            Address::Http { url, login } => get(url, login, &settings.host).await?,
        };
        expected.check(&bytes)
    };
    let read = step.until_stopped(read).await?;
    step.log(&match &read {
        Ok(_) => format!("read the state from the {kind} backend"),
        Err(doubt) => format!("no state was read directly: {doubt}"),
    });
    Ok(read.ok())
}

fn address(kind: &str, settings: &mut Settings, process: &Host) -> Result<Address, Doubt> {
    if settings.host.var("TF_ENCRYPTION").is_some() {
        return Err("TF_ENCRYPTION is set".to_owned());
    }
    if settings.host.var("HOME").is_none() {
        // The engine would ask the system for that folder, and find logins and endpoints in it.
        return Err("HOME is not set".to_owned());
    }
    match kind {
        "azurerm" => azurerm::address(settings),
        "consul" => web::consul_address(settings),
        "gcs" => gcs::address(settings),
        "http" => web::http_address(settings),
        "s3" => s3::address(settings, process),
        _ => Err(format!("its backend is `{kind}`")),
    }
}

async fn get(url: Url, login: Login, host: &Host) -> Result<Vec<u8>, Doubt> {
    // A redirect could take the login to another server.
    let builder = http::builder(host, &http::Tls::default()).map(|it| {
        it.timeout(TIMEOUT)
            .redirect(reqwest::redirect::Policy::none())
    });
    let request = builder
        .and_then(http::build)
        .map_err(|it| it.text())?
        .get(url);
    let request = match login {
        Login::None => request,
        Login::Basic(user, password) => request.basic_auth(user, password),
        Login::Header(name, value) => request.header(name, value),
    };
    let answer = request.send().await.map_err(|it| http::describe(&it))?;
    if answer.status() != reqwest::StatusCode::OK {
        return Err(format!("the server answered {}", answer.status()));
    }
    Ok(answer
        .bytes()
        .await
        .map_err(|it| http::describe(&it))?
        .into())
}
