//! The programs, variables and credentials that a pipeline's jobs need.

use std::collections::BTreeMap;
use std::path::Path;

use regex::Regex;
use stack_hcl_parse::stack::{BlockAddress, CommandSetting, DataSource, variable_env_names};
use stack_hcl_parse::syntax::Span;

use super::pin::Pin;
use super::pipeline::Pipeline;
use crate::graph::analysis::Analysis;
use crate::kinds::inspect::{Login, NO_LOGIN};
use crate::kinds::terraform::choose_engine;
use crate::system::host::Host;
use crate::{kinds, sources};

const TOOLS: [&str; 5] = ["terraform", "tofu", "helm", "kustomize", "nomad"];

pub(super) fn add(pipeline: &mut Pipeline, analysis: &Analysis, host: &Host) {
    let (context, checked) = (&analysis.context, &analysis.checked);
    let stack = context.stack();
    let root = stack.root();
    let samples = (stack.blocks().iter()).filter_map(|block| checked.stage_of(block.address()));
    for stage in checked.stages.iter().chain(samples) {
        let kind = kinds::of(stage);
        let needs = kind.needs(host);
        let code = kind
            .module()
            .and_then(|it| it.required_versions(root, host));
        let (dir, required) = code.unwrap_or((root, Vec::new()));
        let env = stage.env.known().filter(|_| !stage.env.is_sensitive());
        for tool in needs.tool.into_iter().chain(kind.second_tool()) {
            add_tool(pipeline, tool, root, dir, env, &required);
        }
        add_variables(pipeline, needs.login);
        for command in needs.commands {
            add_program(pipeline, command, root);
        }
    }
    let data =
        (stack.blocks().iter()).filter(|one| matches!(one.address(), BlockAddress::Data(..)));
    for config in data.filter_map(|block| context.data(block, &BTreeMap::new()).ok()) {
        match &config.source {
            DataSource::TerraformState(state) => {
                let engine = choose_engine(state.engine, None, host);
                add_tool(pipeline, engine.program(), root, root, None, &[]);
                add_login(pipeline, state.backend.known().map_or("", String::as_str));
            }
            DataSource::Vault(_) => add_login(pipeline, "vault"),
            DataSource::Command(data) => add_program(pipeline, &data.command, root),
            DataSource::Kubernetes(_) => {}
        }
    }

    for policy in stack.policies() {
        add_program_of(pipeline, &policy.command, root);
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

/// Notes that `tool` runs in `dir`, with a stage's `env`, on code that has these constraints.
fn add_tool(
    pipeline: &mut Pipeline,
    tool: &'static str,
    root: &Path,
    dir: &Path,
    env: Option<&BTreeMap<String, String>>,
    required: &[(String, Span)],
) {
    let top = pipeline.repository.as_deref().unwrap_or(root);
    let pin = Pin::find(tool, dir, top, |name| env?.get(name).cloned());
    pipeline.tools.insert(tool);
    pipeline.versions.add(tool, pin, required);
}

fn add_program(pipeline: &mut Pipeline, command: &CommandSetting, root: &Path) {
    if let Some(words) = command.known().filter(|_| !command.is_sensitive()) {
        add_program_of(pipeline, words, root);
    }
}

fn add_program_of(pipeline: &mut Pipeline, words: &[String], root: &Path) {
    let Some(program) = words.first() else {
        return;
    };
    if let Some(tool) = TOOLS.into_iter().find(|tool| tool == program) {
        add_tool(pipeline, tool, root, root, None, &[]);
    } else if !program.contains('/') && !matches!(program.as_str(), "sh" | "bash") {
        pipeline.programs.insert(program.clone());
    }
}
