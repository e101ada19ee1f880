//! The `task` block.

use super::kind::Kind;
use crate::eval::Value;
use crate::stack::config::{TaskConfig, ToolConfig};
use crate::stack::configure::arguments::Arguments;
use crate::stack::model::instance::Instance;
use crate::stack::model::stack::Block;
use crate::stack::schema::block::{Schema, named};
use crate::stack::schema::common;
use crate::stack::schema::purpose::Purpose;
use crate::stack::schema::rule::{Fallback, Needed, Shape, arguments, flag, rule};
use crate::stack::schema::stage::{every_stage, ready, retry};

arguments! {
    COMMAND = common::COMMAND.described(
        "The command that makes the change. It may run again after a failure or a crash, so make \
         it safe to repeat.").required();
    DIR = common::DIR;
    CLUSTER = common::CLUSTER.described(
        "A cluster for the commands to use. They get a private kubeconfig, named in `KUBECONFIG` \
         and `KUBE_CONFIG_PATH`.").purpose(Purpose::Server);
    DESTROY = rule("destroy", Shape::Command,
        "The command that undoes the task. It runs when the task is destroyed, if the ledger or \
         `unless` says that the task was done.");
    BEFORE_DESTROY = flag("before_destroy", false,
        "Also runs the task, if it is due, before the stages that depend on it are destroyed. Use \
         it to unseal or start what their teardown needs.");
    UNLESS = rule("unless", Shape::Command,
        "A check of whether the task is done, which `plan` runs too, so it must change nothing. \
         Exit code 0 means done, a code in `run_on` means that the task must run, and any other \
         code is an error.");
    RUN_ON = rule("run_on", Shape::Integers,
        "The exit codes of `unless` that mean that the task must run.")
        .needed(Needed::BeforeRun).needs(&[&["unless"]]).default(Fallback::Integers(&[1]));
    TRIGGERS = rule("triggers", Shape::Any,
        "A value whose change makes a task without `unless` run again. `stack` does not look \
         inside scripts, so to follow one, write `triggers = filesha256(\"seed.sh\")`.");
}

static SCHEMA: Schema = Schema {
    arguments: ARGUMENTS,
    shared: &every_stage(Purpose::Server),
    blocks: &[&retry::SCHEMA, &ready::SCHEMA],
    ..named(
        "task",
        "A stage that runs a command, with an empty stdin and no terminal. Without `unless`, the \
         task runs when its `command`, `dir`, `env`, `cluster` or `triggers` differ from those of \
         its last success. Others can read nothing from a task: they wait for it with \
         `depends_on`.",
    )
};

pub static KIND: Kind = Kind {
    schema: &SCHEMA,
    must_name_cluster: false,
    may_write_files: true,
    needs_arguments_to_destroy: false,
    configure,
};

fn configure(arguments: &mut Arguments<'_>, _: &Block, _: &Instance) -> ToolConfig {
    ToolConfig::Task(Box::new(TaskConfig {
        command: arguments.or_unknown(arguments.command(&COMMAND)),
        dir: arguments.working_dir(&DIR),
        cluster: arguments.cluster(&CLUSTER),
        destroy: arguments.command(&DESTROY),
        before_destroy: arguments.flag(&BEFORE_DESTROY),
        unless: arguments.command(&UNLESS),
        run_on: arguments.integers(&RUN_ON, 1..=255),
        triggers: arguments.get(&TRIGGERS).cloned().unwrap_or(Value::null()),
    }))
}
