//! The function library, one family to a file. `try`, `can` and `convert` are part of the evaluator.

mod collections;
mod conversion;
mod date;
mod encoding;
mod file;
mod hash;
pub(super) mod json_reader;
mod network;
mod numeric;
mod signature;
mod text;
mod tfvars_reader;
mod yaml_writer;

use std::collections::BTreeMap;
use std::sync::LazyLock;

pub(super) use signature::{Accepts, Call, Fault, Function};

const FAMILIES: &[&[Function]] = &[
    conversion::FUNCTIONS,
    date::FUNCTIONS,
    encoding::FUNCTIONS,
    file::FUNCTIONS,
    text::format::FUNCTIONS,
    hash::FUNCTIONS,
    collections::list::FUNCTIONS,
    collections::map::FUNCTIONS,
    network::FUNCTIONS,
    numeric::FUNCTIONS,
    text::pattern::FUNCTIONS,
    collections::set::FUNCTIONS,
    text::string::FUNCTIONS,
];

static BY_NAME: LazyLock<BTreeMap<&str, &Function>> = LazyLock::new(|| {
    let functions = FAMILIES.iter().copied().flatten();
    functions
        .map(|function| (function.name, function))
        .collect()
});

pub(super) fn find(name: &str) -> Option<&'static Function> {
    BY_NAME.get(name).copied()
}

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    BY_NAME.keys().copied().chain(["can", "convert", "try"])
}

/// Each function, with the types that it takes and gives: `(string, [number]) string`.
pub(crate) fn signatures() -> impl Iterator<Item = (&'static str, Option<String>)> {
    let signature = |function: &Function| {
        let parameters = function.parameters.iter().enumerate();
        let parameters = parameters.map(|(at, kind)| match at < function.required {
            true => kind.ty().to_string(),
            false => format!("[{}]", kind.ty()),
        });
        let more = if function.is_variadic { "…" } else { "" };
        let parameters = Vec::from_iter(parameters).join(", ");
        format!("({parameters}{more}) {}", function.returns.ty())
    };
    names().map(move |name| (name, find(name).map(signature)))
}

/// If another tool has this function and the stack language does not: the reason, and what to do
/// instead.
pub(super) fn not_offered(name: &str) -> Option<(&'static str, &'static str)> {
    const CHANGES: &str = "its result differs on every run, so the stack would never settle";
    const IN_A_MODULE: &str = "call it in a Terraform module, and read the result from an output";
    const TERRAGRUNT: &str = "it is Terragrunt's";
    const TEMPLATES: &str = "it belongs to the templates of Helm and Helmfile";
    Some(match name {
        "get_env" => (
            TERRAGRUNT,
            "write env(\"NAME\"), or env(\"NAME\", \"DEFAULT\")",
        ),
        "run_cmd"
        | "sops_decrypt_file"
        | "get_aws_account_id"
        | "get_aws_account_alias"
        | "get_aws_caller_identity_arn"
        | "get_aws_caller_identity_user_id" => (
            TERRAGRUNT,
            "have a data \"command\" \"NAME\" block run the program that prints it",
        ),
        "find_in_parent_folders" | "read_terragrunt_config" => (
            TERRAGRUNT,
            "write stack { include = [\"FILE.hcl\"] }; the files then share their locals",
        ),
        "path_relative_to_include" | "get_path_from_repo_root" => (
            TERRAGRUNT,
            "write stage.id, which differs for each stage; the key of a state that exists must stay as it is",
        ),
        "get_terragrunt_dir"
        | "get_parent_terragrunt_dir"
        | "get_original_terragrunt_dir"
        | "get_repo_root"
        | "get_path_to_repo_root"
        | "path_relative_from_include"
        | "get_working_dir" => (
            TERRAGRUNT,
            "paths are relative to this file; `stack.root` is the stack's folder",
        ),
        "read_tfvars_file" => (TERRAGRUNT, "name the file in the stage's `var_files`"),
        "requiredEnv" => (TEMPLATES, "write env(\"NAME\")"),
        "readFile" => (TEMPLATES, "write file(\"PATH\")"),
        "tpl" => (TEMPLATES, "write templatefile(\"PATH\", { … })"),
        "toYaml" | "toJson" => (TEMPLATES, "write yamlencode(…) or jsonencode(…)"),
        "fromYaml" | "fromJson" => (TEMPLATES, "write yamldecode(…) or jsondecode(…)"),
        "b64enc" | "b64dec" => (TEMPLATES, "write base64encode(…) or base64decode(…)"),
        "default" => (
            TEMPLATES,
            "write coalesce(VALUE, DEFAULT) or try(VALUE, DEFAULT)",
        ),
        "timestamp" | "plantimestamp" => (
            CHANGES,
            "pass the time in as a variable, or keep it in a `time_static` resource",
        ),
        "uuid" => (
            CHANGES,
            "use uuidv5(), or keep one in a `random_uuid` resource",
        ),
        "bcrypt" => (
            CHANGES,
            "keep the hash in a Terraform module: `random_password` has `bcrypt_hash`",
        ),
        "rsadecrypt" => ("stack does no decryption of its own", IN_A_MODULE),
        "ephemeralasnull" => ("a stack has no ephemeral values", "use the value as it is"),
        "list" => ("Terraform dropped it in 0.15", "write tolist([a, b])"),
        "map" => ("Terraform dropped it in 0.15", "write tomap({ a = b })"),
        _ => return None,
    })
}
