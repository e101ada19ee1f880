//! What every stage takes, and the blocks that rename and remove stages.

use super::block::{Schema, block};
use super::common;
use super::purpose::Purpose;
use super::rule::{Fallback, Needed, Rule, Shape, arguments, flag, rule, text};

pub const FOR_EACH: Rule = rule(
    "for_each",
    Shape::Any,
    "Makes one instance of the stage for each key, and sets `each.key` and `each.value` in it. \
     Others read the stage as an object by key: `helm.app[\"api\"].release`. The keys cannot be \
     sensitive, because addresses show them.",
)
.typed("map, or set of strings")
.needed(Needed::ForInstances)
.purpose(Purpose::Instances);

pub const ENABLED: Rule = flag(
    "enabled",
    true,
    "With `false`, an apply destroys the stage and all its instances, and others read the stage \
     as `null`.",
)
.needed(Needed::ForInstances)
.purpose(Purpose::Enabled);

pub const ENV: Rule = common::ENV.described(
    "Environment variables to add for the stage's tool and its `ready` commands. A `null` value \
     unsets a variable. If one of them names an AWS or Google login, as `AWS_PROFILE` and \
     `GOOGLE_APPLICATION_CREDENTIALS` do, `stack` unsets the keys, tokens and profile that it \
     inherited for that cloud, since they might overrule the login.",
);

pub const TIMEOUT: Rule = common::TIMEOUT.described(
    "How long the stage may take. When the time is up, `stack` sends the running tool one SIGINT, \
     waits for it to stop, and fails the stage. It never kills the tool.")
    .otherwise("No limit, except as `wait` says for Helm and Nomad");

pub const PREVENT_DESTROY: Rule = flag(
    "prevent_destroy",
    false,
    "Makes a run fail if it would destroy the stage. It fails before it destroys the stages that \
     depend on this one. The ledger keeps the flag, so it also holds against a `removed` block.",
);

pub const LABELS: Rule = rule(
    "labels",
    Shape::Texts,
    "Names to select the stage by, with `--label NAME`. They hold for all its instances.",
)
.needed(Needed::AtLoad);

/// `env` is what the environment variables are for in this kind of stage.
pub const fn every_stage(env: Purpose) -> [Rule; 7] {
    [
        common::DEPENDS_ON,
        FOR_EACH,
        ENABLED,
        ENV.purpose(env),
        TIMEOUT,
        PREVENT_DESTROY,
        LABELS,
    ]
}

pub mod retry {
    use super::*;

    arguments! {
        ATTEMPTS = rule("attempts", Shape::Integer,
            "How many times to try in all, from 1 to 1000. The first try counts.")
            .needed(Needed::BeforeRun).default(Fallback::Integer(3));
        DELAY = text("delay", "How long to wait between two tries.")
            .typed("duration").needed(Needed::BeforeRun).default(Fallback::Text("5s"));
        ON = rule("on", Shape::Texts,
            "Regular expressions. A failure is tried again only if its text matches one of them.")
            .needed(Needed::BeforeRun).otherwise("Every failure");
    }

    pub static SCHEMA: Schema = Schema {
        arguments: ARGUMENTS,
        ..block("retry", "Plans and applies a stage again after it fails.")
    };
}

pub mod ready {
    use super::*;

    arguments! {
        HTTP = text("http", "A URL that must answer.")
            .purpose(Purpose::Readiness).excludes(&["tcp", "command"]);
        TCP = text("tcp", "A `HOST:PORT` that must accept a connection.")
            .purpose(Purpose::Readiness).excludes(&["command"]);
        COMMAND = common::COMMAND.described(
            "A command that must exit with 0. It gets the stage's `env`.")
            .purpose(Purpose::Readiness);
        STATUS = rule("status", Shape::Integers, "The HTTP status codes that count as ready.")
            .purpose(Purpose::Readiness).needed(Needed::BeforeRun).needs(&[&["http"]])
            .otherwise("Any 2xx");
        CA_CERTIFICATE = text("ca_certificate",
            "The certificate that signed the server's own, as PEM text, plain or in base64.")
            .purpose(Purpose::Readiness).needs(&[&["http"]]).otherwise("The system's roots");
        TIMEOUT = common::TIMEOUT.described("How long to keep trying before the stage fails.")
            .purpose(Purpose::Readiness).default(Fallback::Text("5m"));
    }

    pub static SCHEMA: Schema = Schema {
        arguments: ARGUMENTS,
        one_of: &[HTTP.name, TCP.name, COMMAND.name],
        repeats: true,
        ..block(
            "ready",
            "Waits until a service answers. In a stage, the check runs after the apply, and the \
             stages that depend on it wait. In a gate, it runs before the gate opens. Several \
             checks run in order, and each is tried at least once a second. A check cannot read \
             its own stage.",
        )
    };
}

pub mod defaults {
    use super::*;

    /// The block is decoded with the schema of its kind.
    pub static SCHEMA: Schema = Schema {
        labels: &["KIND"],
        ..block(
            "defaults",
            "Gives arguments and nested blocks to every stage of one kind, and to its `removed` \
             blocks. It takes all that the kind takes, except `for_each` and `passthrough`. A \
             stage's own argument wins, and objects are merged at every depth. A default input is \
             left out where the module or jobspec does not declare it. \
             [Defaults](language.md#defaults) has the rules.",
        )
    };
}

pub mod moved {
    use super::*;

    arguments! {
        FROM = rule("from", Shape::Any, "The old address, without quotes: `helm.api`.")
            .typed("address").needed(Needed::AtLoad).required();
        TO = rule("to", Shape::Any,
            "The new address, which must be of the same kind: `helm.app[\"api\"]`.")
            .typed("address").needed(Needed::AtLoad).required();
    }

    pub static SCHEMA: Schema = Schema {
        arguments: ARGUMENTS,
        ..block(
            "moved",
            "Says that a stage or an instance has a new address, so that `stack` keeps what it \
             made under the old one.",
        )
    };
}

pub mod removed {
    use super::*;

    arguments! {
        DESTROY = rule("destroy", Shape::Flag,
            "`true` destroys what the stage made. `false` forgets the stage and leaves it \
             running. For a task, this may be the command that undoes it, which counts as `true`.")
            .needed(Needed::AtLoad).required();
    }

    /// The rest of the block is decoded with the schema of its kind.
    pub static SCHEMA: Schema = Schema {
        labels: &["KIND", "NAME"],
        arguments: ARGUMENTS,
        ..block(
            "removed",
            "Says what becomes of a stage whose block you have deleted. It also takes the \
             arguments of that kind of stage, `for_each` included, but it needs only those that \
             find the stage, such as `cluster`. To destroy a Terraform stage, it needs `source`.",
        )
    };
}
