//! Every block of the language: its labels, arguments and nested blocks, and what others can read.

mod purpose;
mod rule;

pub use purpose::Purpose;

pub(super) use rule::{Rule, Schema, Shape};
use rule::{fixed, flag, rule, text};

use super::{DataKind, StageKind};

const BLOCK: Schema = Schema {
    keyword: "",
    labels: &[],
    groups: &[],
    blocks: &[],
    one_of: &[],
    attributes: &[],
    repeats: false,
    open: false,
};
const NAMED: Schema = Schema {
    labels: &["NAME"],
    ..BLOCK
};
const DATA: Schema = Schema {
    keyword: "data",
    labels: &["KIND", "NAME"],
    ..BLOCK
};

const DEPENDS_ON: Rule = rule("depends_on", Shape::Dependencies).purpose(Purpose::Order);
const ENV: Rule = rule("env", Shape::Env);
const ON_CLUSTER: Rule = rule("cluster", Shape::Cluster).connection();
const TIMEOUT: Rule = text("timeout").early();
const ENGINE: Rule = text("engine").early();
const INPUTS: Rule = rule("inputs", Shape::Object);
const VAR_FILES: Rule = rule("var_files", Shape::Texts);
const ADDRESS: Rule = text("address").connection();
const TOKEN: Rule = text("token").connection().secret();
const COMMAND: Rule = rule("command", Shape::Command);

const fn every_stage(env: Rule) -> [Rule; 6] {
    [
        DEPENDS_ON,
        rule("for_each", Shape::Count).purpose(Purpose::Instances),
        rule("enabled", Shape::Count).purpose(Purpose::Enabled),
        env,
        TIMEOUT,
        flag("prevent_destroy"),
    ]
}

pub(super) const TOP_LEVEL: [&str; 15] = [
    "stack",
    "variable",
    "locals",
    "output",
    "environment",
    "backend",
    "cluster",
    "terraform",
    "helm",
    "nomad",
    "task",
    "tunnel",
    "data",
    "moved",
    "removed",
];

pub(super) static STACK: Schema = Schema {
    keyword: "stack",
    groups: &[&[
        fixed("name"),
        fixed("engine"),
        fixed("include"),
        fixed("ledger"),
    ]],
    ..BLOCK
};

pub(super) static VARIABLE: Schema = Schema {
    keyword: "variable",
    groups: &[&[
        fixed("type"),
        rule("default", Shape::Any),
        fixed("description"),
        fixed("sensitive"),
        fixed("nullable"),
    ]],
    blocks: &[&VALIDATION],
    ..NAMED
};

static VALIDATION: Schema = Schema {
    keyword: "validation",
    groups: &[&[
        rule("condition", Shape::Flag).required(),
        text("error_message").required(),
    ]],
    repeats: true,
    ..BLOCK
};

/// One entry of a `locals` block.
pub(super) static LOCAL: Schema = Schema {
    keyword: "locals",
    groups: &[&[rule("value", Shape::Any)]],
    ..BLOCK
};

pub(super) static OUTPUT: Schema = Schema {
    keyword: "output",
    groups: &[&[
        rule("value", Shape::Any).required(),
        fixed("description"),
        flag("sensitive"),
        DEPENDS_ON,
    ]],
    ..NAMED
};

pub(super) static ENVIRONMENT: Schema = Schema {
    keyword: "environment",
    groups: &[&[rule("variables", Shape::Object), flag("protected")]],
    ..NAMED
};

pub(super) static BACKEND: Schema = Schema {
    keyword: "backend",
    labels: &["TYPE"],
    open: true,
    ..BLOCK
};
static BACKEND_PART: Schema = Schema {
    keyword: "backend",
    open: true,
    ..BLOCK
};

pub(super) static MOVED: Schema = Schema {
    keyword: "moved",
    groups: &[&[fixed("from").required(), fixed("to").required()]],
    ..BLOCK
};

pub(super) static CLUSTER: Schema = Schema {
    keyword: "cluster",
    groups: &[&[
        text("kubeconfig")
            .connection()
            .excludes(&["kubeconfig_raw", "host"]),
        text("kubeconfig_raw")
            .connection()
            .secret()
            .excludes(&["host"]),
        text("context").connection().excludes(&["host"]),
        text("host")
            .connection()
            .needs(&[&["token", "exec", "client_certificate"]]),
        text("ca_certificate").connection().needs(&[&["host"]]),
        TOKEN
            .needs(&[&["host"]])
            .excludes(&["exec", "client_certificate"]),
        rule("exec", Shape::Command)
            .connection()
            .needs(&[&["host"]])
            .excludes(&["client_certificate"]),
        text("client_certificate")
            .connection()
            .needs(&[&["host"], &["client_key"]]),
        text("client_key")
            .connection()
            .secret()
            .needs(&[&["client_certificate"]]),
        DEPENDS_ON,
    ]],
    attributes: &[
        "name",
        "kubeconfig",
        "kubeconfig_raw",
        "context",
        "host",
        "ca_certificate",
        "token",
        "exec",
        "client_certificate",
        "client_key",
    ],
    ..NAMED
};

static RETRY: Schema = Schema {
    keyword: "retry",
    groups: &[&[
        rule("attempts", Shape::Integer).early(),
        text("delay").early(),
        rule("on", Shape::Texts).early(),
    ]],
    ..BLOCK
};

static READY: Schema = Schema {
    keyword: "ready",
    groups: &[&[
        text("http")
            .excludes(&["tcp", "command"])
            .purpose(Purpose::Readiness),
        text("tcp")
            .excludes(&["command"])
            .purpose(Purpose::Readiness),
        COMMAND.purpose(Purpose::Readiness),
        rule("status", Shape::Integers)
            .early()
            .needs(&[&["http"]])
            .purpose(Purpose::Readiness),
        TIMEOUT.purpose(Purpose::Readiness),
    ]],
    one_of: &["http", "tcp", "command"],
    repeats: true,
    ..BLOCK
};

static GATE: Schema = Schema {
    keyword: "gate",
    labels: &["SUBJECT"],
    groups: &[&[fixed("after"), DEPENDS_ON, ENV]],
    blocks: &[&READY],
    repeats: true,
    ..BLOCK
};

static TERRAFORM: Schema = Schema {
    keyword: "terraform",
    groups: &[
        &[
            text("source").required(),
            INPUTS.purpose(Purpose::Inputs),
            VAR_FILES.purpose(Purpose::InputFiles),
            text("workspace"),
            ENGINE,
            ON_CLUSTER,
            fixed("passthrough"),
        ],
        &every_stage(ENV),
    ],
    blocks: &[&BACKEND, &GATE, &RETRY, &READY],
    attributes: &["outputs", "resources"],
    ..NAMED
};

static HELM: Schema = Schema {
    keyword: "helm",
    groups: &[
        &[
            text("chart").required(),
            text("repository"),
            rule("version", Shape::Quoted),
            text("username").needs(&[&["password"]]),
            text("password").secret().needs(&[&["username"]]),
            flag("plain_http"),
            text("release"),
            text("namespace"),
            ON_CLUSTER.purpose(Purpose::Server),
            rule("values_files", Shape::Texts).purpose(Purpose::InputFiles),
            rule("values", Shape::Object).purpose(Purpose::Inputs),
            flag("wait"),
            flag("rollback_on_failure"),
            flag("take_ownership"),
        ],
        &every_stage(ENV.purpose(Purpose::Server)),
    ],
    blocks: &[&RETRY, &READY],
    attributes: &["release", "namespace"],
    ..NAMED
};

static NOMAD: Schema = Schema {
    keyword: "nomad",
    groups: &[
        &[
            text("file").excludes(&["jobspec"]),
            text("jobspec"),
            INPUTS,
            VAR_FILES,
            ADDRESS.purpose(Purpose::Server),
            TOKEN,
            text("namespace"),
            text("region"),
            flag("preserve_counts"),
            flag("promote"),
            flag("wait"),
        ],
        &every_stage(ENV.purpose(Purpose::Server)),
    ],
    blocks: &[&RETRY, &READY],
    one_of: &["file", "jobspec"],
    attributes: &["id", "namespace", "services"],
    ..NAMED
};

static TASK: Schema = Schema {
    keyword: "task",
    groups: &[
        &[
            COMMAND.required(),
            text("dir"),
            ON_CLUSTER.purpose(Purpose::Server),
            rule("destroy", Shape::Command),
            flag("before_destroy"),
            rule("unless", Shape::Command),
            rule("run_on", Shape::Integers)
                .early()
                .needs(&[&["unless"]]),
            rule("triggers", Shape::Any),
        ],
        &every_stage(ENV.purpose(Purpose::Server)),
    ],
    blocks: &[&RETRY, &READY],
    ..NAMED
};

pub(super) static TUNNEL: Schema = Schema {
    keyword: "tunnel",
    groups: &[&[
        ON_CLUSTER,
        text("namespace"),
        text("target").required(),
        rule("remote_port", Shape::Integer).required(),
        rule("local_port", Shape::Integer),
        TIMEOUT,
        DEPENDS_ON,
    ]],
    attributes: &["host", "port", "url"],
    ..NAMED
};

static STATE_DATA: Schema = Schema {
    groups: &[&[
        text("backend").required(),
        rule("config", Shape::Object),
        text("workspace"),
        ENGINE,
        ENV,
        DEPENDS_ON,
    ]],
    attributes: &["outputs", "resources"],
    ..DATA
};

static VAULT_DATA: Schema = Schema {
    groups: &[&[
        text("path").required(),
        ADDRESS,
        TOKEN,
        text("namespace"),
        DEPENDS_ON,
    ]],
    attributes: &["data"],
    ..DATA
};

static KUBERNETES_DATA: Schema = Schema {
    groups: &[&[
        ON_CLUSTER,
        text("api_version").required(),
        text("kind").required(),
        text("namespace"),
        text("name").required(),
        DEPENDS_ON,
    ]],
    attributes: &["object"],
    ..DATA
};

static COMMAND_DATA: Schema = Schema {
    groups: &[&[
        COMMAND.required(),
        ENV,
        text("dir"),
        flag("sensitive"),
        DEPENDS_ON,
    ]],
    attributes: &["stdout", "json"],
    ..DATA
};

pub(super) fn stage(kind: StageKind) -> &'static Schema {
    match kind {
        StageKind::Terraform => &TERRAFORM,
        StageKind::Helm => &HELM,
        StageKind::Nomad => &NOMAD,
        StageKind::Task => &TASK,
    }
}

pub(super) fn data(kind: DataKind) -> &'static Schema {
    match kind {
        DataKind::TerraformState => &STATE_DATA,
        DataKind::Vault => &VAULT_DATA,
        DataKind::Kubernetes => &KUBERNETES_DATA,
        DataKind::Command => &COMMAND_DATA,
    }
}
