//! The arguments that several blocks take.

use super::purpose::Purpose;
use super::rule::{Needed, Rule, Shape, rule, text};

pub const DEPENDS_ON: Rule = rule(
    "depends_on",
    Shape::Dependencies,
    "Blocks to wait for, such as `[task.unseal]`. A block that an argument refers to is waited for anyway.",
).purpose(Purpose::Order);

pub const ENV: Rule = rule(
    "env",
    Shape::Env,
    "Environment variables to add for the program that runs. A `null` value unsets a variable.",
);

pub const CLUSTER: Rule = rule(
    "cluster",
    Shape::Cluster,
    "The cluster to connect to, such as `cluster.main`.",
)
.connection()
.otherwise("The current kubeconfig context");

pub const TIMEOUT: Rule = text("timeout", "How long to wait before failing.")
    .typed("duration")
    .needed(Needed::BeforeRun);

pub const ENGINE: Rule = text(
    "engine",
    "The program to run: `\"terraform\"` or `\"tofu\"`.",
)
.needed(Needed::BeforeRun)
.otherwise("The stack's `engine`");

pub const COMMAND: Rule = rule("command", Shape::Command, "The command to run.");

pub const DIR: Rule = text("dir", "The folder in which commands run.")
    .typed("path")
    .otherwise("The folder of the file that holds the block");

/// What others can read of a Terraform state.
pub const STATE_ATTRIBUTES: &[(&str, &str)] = &[
    (
        "outputs",
        "The outputs of the root module, by name: `outputs.NAME`.",
    ),
    (
        "resources",
        "The resources in the state, by address: `resources[\"ADDRESS\"]`.",
    ),
];

/// The values that no block declares: each one's root, its name and its description.
pub const BUILT_IN: &[(&str, &str, &str)] = &[
    ("stack", "name", "The stack's name."),
    (
        "stack",
        "environment",
        "The chosen environment, or `default`.",
    ),
    ("stack", "root", "The stack's folder."),
    ("stage", "name", "The block's name."),
    (
        "stage",
        "id",
        "The block's name, and for an instance its key too.",
    ),
    ("each", "key", "The instance's key."),
    ("each", "value", "The instance's value in `for_each`."),
];
