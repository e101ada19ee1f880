//! The `nomad` block.

use super::kind::{Findings, Kind, StageCheck};
use crate::stack::config::{Jobspec, NomadConfig, Source, ToolConfig};
use crate::stack::configure::arguments::Arguments;
use crate::stack::model::instance::Instance;
use crate::stack::model::stack::Block;
use crate::stack::schema::block::{Schema, named};
use crate::stack::schema::purpose::Purpose;
use crate::stack::schema::rule::{Shape, arguments, flag, rule, text};
use crate::stack::schema::stage::{every_stage, ready, retry};

arguments! {
    FILE = text("file",
        "The file that holds the jobspec, in HCL or JSON. Its `file()` calls start from its own \
         folder.").typed("path").excludes(&["jobspec", "pack"]);
    JOBSPEC = text("jobspec",
        "The text of the jobspec, in HCL or JSON. Its `file()` calls start from the folder of the \
         file that holds this block.").excludes(&["pack"]);
    PACK = text("pack",
        "A Nomad pack: a folder, or `git::URL//DIR?ref=REF`. The stage keeps all of its jobs. Its \
         `fileContents` and `file()` calls start from the folder of the file that holds this \
         argument.").typed("path");
    INPUTS = rule("inputs", Shape::Object,
        "Values for the variables of the jobspec or pack. They win over `var_files`.");
    VAR_FILES = rule("var_files", Shape::Texts,
        "Files of values for those variables, in HCL, JSON or YAML. A later file wins over an \
         earlier one, and all win over `NOMAD_VAR_*`, or `NOMAD_PACK_VAR_*` for a pack.")
        .typed("list of paths");
    ADDRESS = text("address", "The URL of the Nomad server. `unix://` addresses are not supported.")
        .connection().purpose(Purpose::Server)
        .otherwise("`NOMAD_ADDR`, else `http://127.0.0.1:4646`");
    TOKEN = text("token", "The ACL token to log in with.")
        .connection().secret().otherwise("`NOMAD_TOKEN`");
    NAMESPACE = text("namespace",
        "The job's namespace. It cannot be sensitive, because the ledger stores it.")
        .otherwise("The jobspec's, else `NOMAD_NAMESPACE`");
    REGION = text("region",
        "The job's region. It cannot be sensitive, because the ledger stores it.")
        .otherwise("The jobspec's, else `NOMAD_REGION`");
    PRESERVE_COUNTS = flag("preserve_counts", false,
        "Keeps the count of each group that exists already, in the plan too. Use it when something \
         else scales the job.");
    PROMOTE = flag("promote", false,
        "Promotes canaries once they are healthy. Without this or the job's `auto_promote`, \
         healthy canaries fail the stage: promote them, then apply again.");
    RUN_ONCE = flag("run_once", false,
        "A batch job that has completed is not run again after Nomad has garbage-collected it, \
         unless the job changes. It needs `wait`.");
    WAIT = flag("wait", true,
        "Waits until this version of the job is healthy or has completed. With `false`, the job is \
         only registered. `stack` gives up after 10 seconds in which no node fits, or 15 minutes \
         in which no further allocation becomes healthy or completes. The stage's `timeout` \
         replaces both limits.");
}

static SCHEMA: Schema = Schema {
    arguments: ARGUMENTS,
    shared: &every_stage(Purpose::Server),
    blocks: &[&retry::SCHEMA, &ready::SCHEMA],
    one_of: &[FILE.name, JOBSPEC.name, PACK.name],
    attributes: &[
        ("id", "The job's ID. It is null if a pack has several jobs."),
        ("jobs", "Only for a pack: the IDs of its jobs, sorted."),
        (
            "namespace",
            "The job's namespace. It is null if a pack's jobs are in several.",
        ),
        (
            "services",
            "The job's services, by name. `services[\"NAME\"]` is a list of `{ address, port }` for \
          the running allocations. It is unknown in a plan that changes a group.",
        ),
    ],
    ..named(
        "nomad",
        "A stage that keeps one Nomad job as its jobspec says, or the jobs of a pack.",
    )
};

pub static KIND: Kind = Kind {
    schema: &SCHEMA,
    must_name_cluster: false,
    may_write_files: false,
    needs_arguments_to_destroy: false,
    configure,
};

fn configure(arguments: &mut Arguments<'_>, _: &Block, _: &Instance) -> ToolConfig {
    arguments.refuse_sensitive(&[NAMESPACE.name, REGION.name]);
    let file = arguments.parsed(&FILE, |path| Ok(Jobspec::File(arguments.path(path))));
    let text = || {
        arguments.parsed(&JOBSPEC, |text| {
            Ok(Jobspec::Text {
                text: text.to_owned(),
                dir: arguments.dir().to_path_buf(),
            })
        })
    };
    if arguments.flag(&RUN_ONCE) && !arguments.flag(&WAIT) {
        let why = "with `wait = false`, `stack` does not see the job complete";
        arguments.reject(&RUN_ONCE, why);
    }
    ToolConfig::Nomad(Box::new(NomadConfig {
        pack: arguments.parsed(&PACK, |text| arguments.source(text)),
        run_once: arguments.flag(&RUN_ONCE),
        jobspec: arguments.or_unknown(file.or_else(text)),
        inputs: arguments.entries(&INPUTS),
        var_files: arguments.paths(&VAR_FILES),
        address: arguments.text(&ADDRESS),
        token: arguments.text(&TOKEN),
        namespace: arguments.text(&NAMESPACE),
        region: arguments.text(&REGION),
        preserve_counts: arguments.flag(&PRESERVE_COUNTS),
        promote: arguments.flag(&PROMOTE),
        wait: arguments.flag(&WAIT),
    }))
}

pub fn check(nomad: &NomadConfig, stage: &mut StageCheck<'_>) -> Findings {
    if let Some(mut files) = stage.files() {
        if let Some(Jobspec::File(path)) = nomad.jobspec.known() {
            files.file("jobspec", path, &nomad.jobspec);
        }
        if let Some(pack) = &nomad.pack
            && let Some(Source::Local(dir)) = pack.known()
            && !dir.join("metadata.hcl").is_file()
        {
            let help = "for a pack from a registry, write git::URL//packs/NAME?ref=REF";
            let help = Some(help).filter(|_| !dir.exists());
            files.report("pack", dir, pack, "holds no metadata.hcl", help);
        }
        files.each("var file", &nomad.var_files);
    }
    // The job's ID is only known once Nomad has rendered the jobspec.
    Findings::unknown()
}
