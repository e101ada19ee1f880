//! The mock account: its bucket, and the parameters that the roots make.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde_json::json;
use xtask::sandbox::{Sandbox, http};
use xtask::servers::{Env, Moto};

pub(super) const BUCKET: &str = "bench";

pub(super) struct Account(Moto);

#[derive(PartialEq)]
pub(super) struct Parameter {
    pub value: String,
    pub version: u64,
}

impl Account {
    pub fn start(sandbox: &Sandbox) -> Result<Self> {
        let account = Self(Moto::start(sandbox)?);
        account.ask("s3", "PUT", BUCKET, &[], "")?;
        // moto loads a service when it is first called, which no contender should wait for.
        account.parameters("none")?;
        let form = [("Content-Type", "application/x-www-form-urlencoded")];
        for (service, action) in [("sts", "GetCallerIdentity"), ("iam", "ListRoles")] {
            account.ask(service, "POST", "", &form, &format!("Action={action}"))?;
        }
        Ok(account)
    }

    pub fn env(&self) -> Env {
        self.0.env()
    }

    /// A `backend` block for the state at `key`.
    pub fn backend(&self, key: &str) -> String {
        format!(
            r#"backend "s3" {{
  bucket         = "{BUCKET}"
  key            = "{key}"
  region         = "us-east-1"
  endpoints      = {{ s3 = "{}" }}
  use_path_style = true
  use_lockfile   = true
}}
"#,
            self.0.url
        )
    }

    /// The parameters in a folder, by their last name.
    pub fn parameters(&self, folder: &str) -> Result<BTreeMap<String, Parameter>> {
        let headers = [
            ("Content-Type", "application/x-amz-json-1.1"),
            ("X-Amz-Target", "AmazonSSM.GetParametersByPath"),
        ];
        let body = json!({ "Path": format!("/{folder}/") }).to_string();
        let listed = self.ask("ssm", "POST", "", &headers, &body)?.json()?;
        let all = listed["Parameters"].as_array().into_iter().flatten();
        Ok(BTreeMap::from_iter(all.filter_map(|one| {
            let parameter = Parameter {
                value: one["Value"].as_str()?.to_owned(),
                version: one["Version"].as_u64()?,
            };
            let name = one["Name"].as_str()?.rsplit('/').next()?;
            Some((name.to_owned(), parameter))
        })))
    }

    /// How many resources the state at `key` has.
    pub fn stored_resources(&self, key: &str) -> Result<usize> {
        let state = self.ask("s3", "GET", &format!("{BUCKET}/{key}"), &[], "")?;
        Ok(state.json()?["resources"].as_array().map_or(0, Vec::len))
    }

    /// moto takes the service from the signature, and does not check the rest of it.
    fn ask(
        &self,
        service: &str,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> Result<http::Response> {
        let signature = format!(
            "AWS4-HMAC-SHA256 Credential=bench/20260101/us-east-1/{service}/aws4_request, SignedHeaders=host, Signature=0"
        );
        let headers = [headers, &[("Authorization", &*signature)]].concat();
        let answer = http::request(method, &format!("{}/{path}", self.0.url), &headers, body)?;
        ensure!(answer.status == 200, "moto's {service} said {answer:?}");
        Ok(answer)
    }
}
