//! The arguments of the `terraform` block and of its gates.

use crate::stack::schema::block::{Schema, block, named};
use crate::stack::schema::purpose::Purpose;
use crate::stack::schema::rule::{Fallback, Needed, Shape, arguments, flag, rule, text};
use crate::stack::schema::stage::{every_stage, ready, retry};
use crate::stack::schema::{backend, common, provider};

arguments! {
    SOURCE = text("source",
        "The root module: a folder, a git repository such as `git::URL//DIR?ref=REF`, or a \
         registry's address. [Sources](sources.md) lists the forms.")
        .required();
    VERSION = rule("version", Shape::Quoted,
        "The version of a registry's module, or a constraint such as `~> 1.2`.")
        .otherwise("The newest");
    INPUTS = rule("inputs", Shape::Object,
        "Values for the module's variables. They win over `var_files`.")
        .purpose(Purpose::Inputs).per_entry();
    LOOSE_INPUTS = flag("loose_inputs", false,
        "Passes `inputs` as Terragrunt does, by the rules of `TF_VAR_` variables. An input is left \
         out if the module does not declare it, or if a var file or a `TF_VAR_` variable sets it, \
         though a `null` wins over that variable and over `terraform.tfvars`. A variable with no \
         `type` gets a string, which is JSON for a list or an object, and a string for a collection \
         is read as HCL.");
    VAR_FILES = rule("var_files", Shape::Texts,
        "Files of values for the module's variables, in HCL, JSON or YAML.")
        .typed("list of paths").purpose(Purpose::InputFiles);
    WORKSPACE = text("workspace",
        "The workspace that holds the state. It cannot be sensitive, because the ledger stores it.")
        .otherwise("[Chosen by `stack`](../guides/environments.md#where-a-state-is-kept)");
    ENGINE = common::ENGINE;
    CLUSTER = common::CLUSTER.described(
        "A cluster for the module's providers to use. The engine gets a private kubeconfig, named \
         in `KUBECONFIG` and `KUBE_CONFIG_PATH`.").default(Fallback::Nothing);
    PASSTHROUGH = flag("passthrough", false,
        "Makes the module's variables and outputs the stack's own, as in a folder that has no \
         stack file. Only one stage can set it. That stage cannot have `for_each`, and its \
         `source` must be a local path that is written out.").needed(Needed::AtLoad);
}

pub static SCHEMA: Schema = Schema {
    arguments: ARGUMENTS,
    shared: &every_stage(Purpose::Other),
    blocks: &[
        &backend::SCHEMA,
        &provider::SCHEMA,
        &generate::SCHEMA,
        &gate::SCHEMA,
        &retry::SCHEMA,
        &ready::SCHEMA,
    ],
    attributes: common::STATE_ATTRIBUTES,
    ..named(
        "terraform",
        "A stage that plans and applies one root module with Terraform or OpenTofu, in as many \
         rounds as the module needs.",
    )
};

pub mod generate {
    use super::*;

    arguments! {
        CONTENTS = rule("contents", Shape::Any,
            "The file's text. With `null`, no file is generated.")
            .typed("string").required();
    }

    pub static SCHEMA: Schema = Schema {
        arguments: ARGUMENTS,
        repeats: true,
        ..named(
            "generate",
            "[Adds a file](library-modules.md#generated-files) to the module for each run, without \
             writing it to the module's folder. The label is the file's path from that folder. If \
             the module has a file of that name, this one stands in its place.",
        )
    };
}

pub mod gate {
    use super::*;

    arguments! {
        AFTER = rule("after", Shape::Texts,
            "Addresses inside the module to wait for, in quotes: `[\"helm_release.vault\"]`.")
            .needed(Needed::AtLoad);
        ALONGSIDE = rule("alongside", Shape::Texts,
            "Addresses inside the module that finish only beside what the gate holds back, as nodes need their network plugin. They go in the same round.")
            .needed(Needed::AtLoad);
        DEPENDS_ON = common::DEPENDS_ON.described(
            "Blocks of the stack to wait for, such as `[task.unseal]`.");
        ENV = common::ENV.described(
            "Environment variables to add for the engine, from the round in which this gate opens.");
    }

    pub static SCHEMA: Schema = Schema {
        labels: &["SUBJECT"],
        arguments: ARGUMENTS,
        blocks: &[&ready::SCHEMA],
        repeats: true,
        ..block(
            "gate",
            "Makes a part of a module wait, where no reference in the module shows that it must. \
             The label names that part: `provider.NAME`, `provider.NAME.ALIAS`, `module.NAME` or a \
             resource's `TYPE.NAME`.",
        )
    };
}
