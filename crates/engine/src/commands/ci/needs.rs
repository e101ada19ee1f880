//! The programs, variables and credentials that a pipeline's jobs need.

use std::collections::BTreeMap;

use regex::Regex;
use stack_hcl_parse::stack::{BlockAddress, CommandSetting, DataSource, variable_env_names};

use super::pipeline::Pipeline;
use crate::graph::analysis::Analysis;
use crate::kinds::inspect::{Login, NO_LOGIN};
use crate::kinds::terraform::choose_engine;
use crate::system::host::Host;
use crate::{kinds, sources};

const TOOLS: [&str; 4] = ["terraform", "tofu", "helm", "nomad"];

pub(super) fn add(pipeline: &mut Pipeline, analysis: &Analysis, host: &Host) {
    let (context, checked) = (&analysis.context, &analysis.checked);
    let stack = context.stack();
    let samples = (stack.blocks().iter()).filter_map(|block| checked.stage_of(block.address()));
    for stage in checked.stages.iter().chain(samples) {
        let needs = kinds::of(stage).needs(host);
        pipeline.tools.extend(needs.tool);
        add_variables(pipeline, needs.login);
        for command in needs.commands {
            add_program(pipeline, command);
        }
    }
    let data =
        (stack.blocks().iter()).filter(|one| matches!(one.address(), BlockAddress::Data(..)));
    for config in data.filter_map(|block| context.data(block, &BTreeMap::new()).ok()) {
        match &config.source {
            DataSource::TerraformState(state) => {
                let engine = choose_engine(state.engine, None, host);
                pipeline.tools.insert(engine.program());
                add_login(pipeline, state.backend.known().map_or("", String::as_str));
            }
            DataSource::Vault(_) => add_login(pipeline, "vault"),
            DataSource::Command(data) => add_program(pipeline, &data.command),
            DataSource::Kubernetes(_) => {}
        }
    }

    for policy in stack.policies() {
        add_program_of(pipeline, &policy.command);
    }

    for (name, value) in context.variables() {
        let (secret, required) = (value.has_sensitive(), !value.is_wholly_known());
        if secret || required {
            let mut names =
                variable_env_names(name, |other| context.variables().contains_key(other));
            add_input(pipeline, names.pop().unwrap_or_default(), secret, required);
        }
    }
    if stack.is_implicit() {
        for name in sources::of_stack(analysis, kinds::add_sources).secret_variables {
            add_input(pipeline, format!("TF_VAR_{name}"), true, false);
        }
    }
    if let Ok(call) = Regex::new(r#"\benv\(\s*"(\w+)""#) {
        for file in stack.files() {
            let names = call.captures_iter(file.text()).map(|it| it[1].to_owned());
            pipeline.env_reads.extend(names);
        }
    }
}

/// Adds the usual variables for reaching a backend, a ledger or a data source of this type.
pub(super) fn add_login(pipeline: &mut Pipeline, service: &str) {
    let login: Login = match service {
        "s3" => (
            &["AWS_REGION"],
            &["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"],
        ),
        "gs" | "gcs" => (&[], &["GOOGLE_CREDENTIALS"]),
        "az" | "azurerm" => (
            &["ARM_CLIENT_ID", "ARM_SUBSCRIPTION_ID", "ARM_TENANT_ID"],
            &["ARM_CLIENT_SECRET"],
        ),
        "cloud" | "remote" => (&[], &["TF_TOKEN_app_terraform_io"]),
        "consul" => (&["CONSUL_HTTP_ADDR"], &["CONSUL_HTTP_TOKEN"]),
        "http" => (&["TF_HTTP_USERNAME"], &["TF_HTTP_PASSWORD"]),
        "pg" => (&[], &["PG_CONN_STR"]),
        "vault" => (&["VAULT_ADDR"], &["VAULT_TOKEN"]),
        _ => NO_LOGIN,
    };
    add_variables(pipeline, login);
}

fn add_variables(pipeline: &mut Pipeline, (plain, secret): Login) {
    for name in plain.iter().chain(secret) {
        add_input(pipeline, (*name).to_owned(), secret.contains(name), false);
    }
}

fn add_input(pipeline: &mut Pipeline, name: String, secret: bool, required: bool) {
    let input = pipeline.inputs.entry(name).or_default();
    input.secret |= secret;
    input.required |= required;
}

fn add_program(pipeline: &mut Pipeline, command: &CommandSetting) {
    if let Some(words) = command.known().filter(|_| !command.is_sensitive()) {
        add_program_of(pipeline, words);
    }
}

fn add_program_of(pipeline: &mut Pipeline, words: &[String]) {
    let Some(program) = words.first() else {
        return;
    };
    if let Some(tool) = TOOLS.into_iter().find(|tool| tool == program) {
        pipeline.tools.insert(tool);
    } else if !program.contains('/') && !matches!(program.as_str(), "sh" | "bash") {
        pipeline.programs.insert(program.clone());
    }
}
