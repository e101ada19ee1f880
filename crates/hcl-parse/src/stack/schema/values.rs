//! The blocks that set up a stack and name its values.

use super::block::{Schema, block, named};
use super::common;
use super::rule::{Needed, Rule, Shape, arguments, flag, rule, text};

pub mod settings {
    use super::*;

    arguments! {
        NAME = text("name",
            "The stack's name. It is required once the stack has a `ledger` or a top-level \
             `backend`, since another checkout's folder may be named differently.")
            .needed(Needed::AtLoad).otherwise("The folder's name");
        ENGINE = common::ENGINE.described(
            "The program that runs every module whose stage names none: `\"terraform\"` or \
             `\"tofu\"`. Without it, `stack` uses the engine that wrote the module's lock file, or \
             OpenTofu if the module has `.tofu` files. Failing that, it uses Terraform, unless \
             only OpenTofu is installed.")
            .needed(Needed::AtLoad).otherwise("Chosen for each module");
        INCLUDE = rule("include", Shape::Texts,
            "More files to read, as paths or globs such as `\"stages/**/*.hcl\"`. Each file is \
             read once, and all share one set of names. Wildcards skip hidden names. An included \
             file may set `include` too, but no other argument of this block.")
            .typed("list of paths").needed(Needed::AtLoad);
        LEDGER = text("ledger",
            "Where a team shares the ledger: a URL that starts with `s3://`, `gs://`, `az://` or \
             `file://`. It can use `stack.name`.")
            .needed(Needed::AtLoad).otherwise("`.stack/ledger` in the stack's folder");
    }

    pub static SCHEMA: Schema = Schema {
        arguments: ARGUMENTS,
        ..block(
            "stack",
            "Holds the settings of the whole stack. They are read before any variable has a \
             value, so the only reference that they can use is `stack.root`.",
        )
    };
}

pub mod variable {
    use super::*;

    arguments! {
        TYPE = rule("type", Shape::Any,
            "The type that the value is converted to, written as in Terraform: `list(string)`.")
            .typed("type").needed(Needed::AtLoad).otherwise("`any`");
        DEFAULT = rule("default", Shape::Any,
            "The value to use when none is given. It can use functions and `stack.*`, but no \
             other reference. A variable with no default must be given a value.");
        DESCRIPTION = text("description",
            "What the variable is for. `stack` shows this text when the variable has no value.")
            .needed(Needed::AtLoad);
        SENSITIVE = flag("sensitive", false,
            "Hides the value, and everything that is made from it, in plans and logs.")
            .needed(Needed::AtLoad);
        NULLABLE = flag("nullable", true,
            "Whether the value may be `null`. If it may not, a `null` gives way to the default, \
             and is an error when there is none.")
            .needed(Needed::AtLoad);
    }

    pub static SCHEMA: Schema = Schema {
        arguments: ARGUMENTS,
        blocks: &[&validation::SCHEMA],
        ..named(
            "variable",
            "Declares an input of the stack, which expressions read as `var.NAME`. Its value \
             comes from `default`, the environment's `variables`, `STACK_VAR_name`, `--var-file` \
             or `--var`. A later source in that list wins over an earlier one.",
        )
    };
}

pub mod validation {
    use super::*;

    arguments! {
        CONDITION = rule("condition", Shape::Flag,
            "What must be true of the value. It can use variables and locals.").required();
        ERROR_MESSAGE = text("error_message",
            "The text to show when the condition is false.").required();
    }

    pub static SCHEMA: Schema = Schema {
        arguments: ARGUMENTS,
        repeats: true,
        ..block(
            "validation",
            "Checks a variable's value before anything runs.",
        )
    };
}

pub mod locals {
    use super::*;

    /// Each entry becomes a block of its own, with this one argument.
    pub static VALUE: Rule = rule("value", Shape::Any, "The local's value.");

    pub static SCHEMA: Schema = block(
        "locals",
        "Gives names to values. Each `NAME = VALUE` in the block declares one, which expressions \
         read as `local.NAME`. A stack may have any number of these blocks.",
    );
}

pub mod output {
    use super::*;

    arguments! {
        VALUE = rule("value", Shape::Any, "The value to publish.").required();
        DESCRIPTION = text("description", "What the output is for, as a note to the reader.")
            .needed(Needed::AtLoad);
        SENSITIVE = flag("sensitive", false,
            "Hides the value. An output that holds anything sensitive must set this.");
        DEPENDS_ON = common::DEPENDS_ON;
    }

    pub static SCHEMA: Schema = Schema {
        arguments: ARGUMENTS,
        ..named(
            "output",
            "Publishes a value of the stack, which `stack output` prints. Other blocks cannot \
             read an output, so name the value in `locals` if they need it too.",
        )
    };
}

pub mod environment {
    use super::*;

    arguments! {
        VARIABLES = rule("variables", Shape::Object,
            "Values for the stack's variables in this environment. They win over a variable's \
             `default`, and lose to every other source. They can use functions and `stack.*`, but \
             no other reference.");
        PROTECTED = flag("protected", false,
            "Makes every change here need a person's approval or a saved plan. `--auto-approve` \
             does not count, and `stack watch` applies nothing.");
        LEDGER = settings::LEDGER.described(
            "Where this environment's ledger is kept, such as a bucket in its own account. It is \
             written as in the `stack` block.").otherwise("The stack's `ledger`");
    }

    pub static SCHEMA: Schema = Schema {
        arguments: ARGUMENTS,
        ..named(
            "environment",
            "Declares an environment. Once a stack declares any, each run must choose one with \
             `-e NAME` or `STACK_ENV`. The label is a name, or a glob such as `dev-*`. An exact \
             name wins over a glob, and a longer glob over a shorter one. A name has up to 63 \
             letters, digits, `-`, `_` and `.`, and begins and ends with a letter or a digit.",
        )
    };
}
