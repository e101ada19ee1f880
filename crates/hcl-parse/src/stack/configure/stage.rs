//! The blocks that any stage can hold: `retry` and `ready`.

use super::arguments::{Arguments, integer};
use super::{literal, shape};
use crate::eval::Value;
use crate::stack::config::{Probe, Ready, Retry};
use crate::stack::schema::stage::{ready, retry};
use crate::syntax::regex_problem;

impl Arguments<'_> {
    /// These arguments must be those of a `retry` block.
    pub fn retry(&self) -> Retry {
        let on = self.known(&retry::ON, patterns);
        let attempts = self.known(&retry::ATTEMPTS, |value| integer(value, &(1..=1000)));
        let delay = self.known_text(&retry::DELAY, literal::duration);
        Retry {
            attempts: attempts.unwrap_or_default(),
            delay: delay.unwrap_or_default(),
            on: on.unwrap_or_default(),
        }
    }

    /// The `ready` blocks inside this block.
    pub fn ready_checks(&self) -> Vec<Ready> {
        self.nested(&ready::SCHEMA).map(Self::ready).collect()
    }

    fn ready(&self) -> Ready {
        let probe = if let Some(url) = self.parsed(&ready::HTTP, literal::http_url) {
            Probe::Http {
                url,
                status: self.integers(&ready::STATUS, 100..=599),
            }
        } else if let Some(address) = self.parsed(&ready::TCP, literal::host_and_port) {
            Probe::Tcp(address)
        } else {
            Probe::Command {
                command: self.or_unknown(self.command(&ready::COMMAND)),
                dir: self.dir().to_path_buf(),
            }
        };
        Ready {
            probe,
            ca_certificate: self.parsed(&ready::CA_CERTIFICATE, literal::pem),
            timeout: self.timeout(&ready::TIMEOUT).unwrap_or_default(),
            span: self.body.header.clone(),
        }
    }
}

fn patterns(value: &Value) -> Result<Vec<regex::Regex>, String> {
    let compile = |(pattern, number): (&String, usize)| {
        regex::Regex::new(pattern).map_err(|error| {
            let cause = regex_problem(&error);
            format!("item {number} is no regular expression: {cause}")
        })
    };
    let patterns = shape::as_texts(value);
    patterns.iter().zip(1..).map(compile).collect()
}
