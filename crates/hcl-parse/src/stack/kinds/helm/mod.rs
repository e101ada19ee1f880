//! The `helm` block.

mod contents;
mod ignored;

use std::path::Path;

use sha2::{Digest, Sha256};

use super::kind::{Claim, Findings, Kind, StageCheck};
use crate::eval::{Type, Value};
use crate::stack::address::StageAddress;
use crate::stack::config::{Chart, Crds, HelmConfig, Setting, Source, StageConfig, ToolConfig};
use crate::stack::configure::arguments::Arguments;
use crate::stack::configure::{literal, shape};
use crate::stack::model::instance::Instance;
use crate::stack::model::stack::Block;
use crate::stack::schema::block::{Schema, named};
use crate::stack::schema::purpose::Purpose;
use crate::stack::schema::rule::{Fallback, Needed, Shape, arguments, flag, rule, text};
use crate::stack::schema::stage::{every_stage, ready, retry};
use crate::stack::schema::{cluster, common};

/// Helm's limit on the length of a release's name.
const LONGEST_RELEASE: usize = 53;
const REVISION: &str = "revision";
/// Ends the search in a folder that links to itself.
const DEEPEST_MANIFEST: usize = 8;

arguments! {
    CHART = text("chart",
        "The chart: a folder, an archive or its URL, `oci://…`, `git::URL//DIR?ref=REF`, or its \
         name in `repository`. A folder with no `Chart.yaml` is a kustomization or holds plain \
         manifests.");
    MANIFESTS = rule("manifests", Shape::Any,
        "The release's objects, in place of a chart. Each item is an object or YAML text, and is \
         never run as a template. A `null` item is left out.")
        .typed("list of objects and strings").purpose(Purpose::Inputs)
        .excludes(&["chart", "repository", "version", "values", "values_files"]);
    REPOSITORY = text("repository",
        "The URL of the repository or OCI registry that holds the chart. A name from \
         `helm repo add` is refused, since it would differ between machines.");
    VERSION = rule("version", Shape::Quoted,
        "The version of a published chart, or a range such as `\"~0.28\"`. A run fetches the chart \
         once, and installs the version that it planned.").otherwise("The newest");
    USERNAME = text("username",
        "The user to log in as, at the repository or registry. The login also serves the chart's \
         dependencies, if they all come from one host.")
        .needs(&[&["password"]]).otherwise("Helm's own logins");
    PASSWORD = text("password", "The password of that user.").secret().needs(&[&["username"]]);
    PLAIN_HTTP = flag("plain_http", false, "Reaches an OCI registry without TLS.");
    RELEASE = text("release",
        "The name of the release. In the default, the block's name is in lower case, with `-` for \
         `_`. If that is still not a valid name, `stack` drops what is invalid and adds a digest. \
         The name cannot be sensitive, because the ledger stores it.").otherwise("`stage.id`");
    NAMESPACE = text("namespace",
        "The namespace of the release. It cannot be sensitive, because the ledger stores it.")
        .default(Fallback::Text("default"));
    CREATE_NAMESPACE = flag("create_namespace", true,
        "Creates the namespace if it is missing. `stack` never deletes it.");
    CLUSTER = common::CLUSTER.described(
        "The cluster to install into, such as `cluster.main`. It is required once the stack \
         declares a cluster.").purpose(Purpose::Server);
    VALUES_FILES = rule("values_files", Shape::Texts,
        "Files of values for the chart. A later file wins over an earlier one.")
        .typed("list of paths").purpose(Purpose::InputFiles);
    VALUES = rule("values", Shape::Any,
        "Values for the chart. They win over `values_files`. A list is merged deeply and in order, \
         as Helm merges files. A `null` drops the chart's default.")
        .typed("object, or list of objects").layered().purpose(Purpose::Inputs);
    CRDS = text("crds",
        "What becomes of the CRDs in `crds/`. `\"create\"` leaves them to Helm, which applies them \
         only in an install. `\"upgrade\"` creates and updates them before each release. `\"skip\"` \
         leaves them out. None is ever deleted.")
        .needed(Needed::BeforeRun).default(Fallback::Text("create"));
    IGNORE_CHANGES = rule("ignore_changes", Shape::Any,
        "Fields that keep the value that the cluster has, once their object exists: \
         `{ \"Deployment/web\" = [\"spec.replicas\"] }`.")
        .typed("map of lists of strings").needed(Needed::BeforeRun);
    WAIT = flag("wait", true,
        "Passes `--wait` to Helm, for up to the stage's `timeout` or else 5 minutes. Helm does not \
         wait for an `OnDelete` StatefulSet, so use a `ready` block for one.");
    WAIT_FOR_JOBS = flag("wait_for_jobs", false,
        "With `wait`, also waits until the release's Jobs have completed.");
    PRECHECK = flag("precheck", true,
        "Stops the stage before Helm starts if the cluster refuses a dry run of a changed object, \
         or if the upgrade would delete a namespace that the release needs. \
         Turn it off for a chart whose hooks clear the way.");
    FORCE_REPLACE = flag("force_replace", false,
        "Has an upgrade replace each object as a whole instead of patching it, as Helm's \
         `--force-replace` does.");
    ROLLBACK_ON_FAILURE = flag("rollback_on_failure", false,
        "Rolls a failed upgrade back, and uninstalls a failed first install.");
    TAKE_OWNERSHIP = flag("take_ownership", false,
        "Adopts objects that exist already, or a release of another chart.");
}

static SCHEMA: Schema = Schema {
    arguments: ARGUMENTS,
    shared: &every_stage(Purpose::Server),
    blocks: &[&retry::SCHEMA, &ready::SCHEMA],
    one_of: &[CHART.name, MANIFESTS.name],
    attributes: &[
        (RELEASE.name, "The name of the release."),
        (NAMESPACE.name, "The namespace of the release."),
        (
            REVISION,
            "The number of the release's revision. It is unknown in a plan that changes the release.",
        ),
    ],
    ..named(
        "helm",
        "A stage that installs or upgrades one Helm release.",
    )
};

pub static KIND: Kind = Kind {
    schema: &SCHEMA,
    must_name_cluster: true,
    may_write_files: false,
    needs_arguments_to_destroy: false,
    configure,
};

fn configure(arguments: &mut Arguments<'_>, _: &Block, instance: &Instance) -> ToolConfig {
    arguments.refuse_sensitive(&[RELEASE.name, NAMESPACE.name]);
    let chart = chart(arguments);
    let chart = chart.unwrap_or_else(|| Setting::new(None, false, arguments.span(&MANIFESTS)));
    let is_versioned = chart.known().is_none_or(|chart| match chart {
        Chart::Source(_) => false,
        Chart::Repository { name, .. } => !name.is_empty(),
        Chart::Oci(_) => true,
    });
    // A local chart may still have a login, since its dependencies may need one.
    if !is_versioned && arguments.get(&VERSION).is_some() {
        let why = "it is only for a chart from a `repository` or an oci:// registry";
        arguments.reject(&VERSION, why);
    }
    let release = match arguments.parsed(&RELEASE, release) {
        None if instance.id().is_known() => {
            arguments.or_default(None, default_release(&instance.address))
        }
        given => arguments.or_unknown(given),
    };
    let (values, cleared_values) = contents::values(arguments, &VALUES);
    let ignore_changes = arguments.known(&IGNORE_CHANGES, |value| match value.is_null() {
        true => Ok(Vec::new()),
        false => ignored::parse(value),
    });
    ToolConfig::Helm(Box::new(HelmConfig {
        chart,
        manifests: contents::manifests(arguments, &MANIFESTS),
        version: arguments.text(&VERSION),
        username: arguments.text(&USERNAME),
        password: arguments.text(&PASSWORD),
        plain_http: arguments.flag(&PLAIN_HTTP),
        release,
        namespace: arguments.or_unknown(arguments.parsed(&NAMESPACE, literal::namespace)),
        cluster: arguments.cluster(&CLUSTER),
        values_files: arguments.paths(&VALUES_FILES),
        values,
        cleared_values,
        crds: arguments.known_text(&CRDS, crds).unwrap_or(Crds::Create),
        ignore_changes: ignore_changes.unwrap_or_default(),
        names_its_namespace: arguments.get(&NAMESPACE).is_some(),
        create_namespace: arguments.flag(&CREATE_NAMESPACE),
        wait_for_jobs: arguments.flag(&WAIT_FOR_JOBS),
        precheck: arguments.flag(&PRECHECK),
        force_replace: arguments.flag(&FORCE_REPLACE),
        wait: arguments.flag(&WAIT),
        rollback_on_failure: arguments.flag(&ROLLBACK_ON_FAILURE),
        take_ownership: arguments.flag(&TAKE_OWNERSHIP),
    }))
}

pub fn check(helm: &HelmConfig, stage: &mut StageCheck<'_>) -> Findings {
    // Helm uninstalls a release by its name, so a `removed` block needs no files.
    if stage.block.removal_destroys.is_none()
        && let Some(mut files) = stage.files()
    {
        if let Some(Chart::Source(Source::Local(path))) = helm.chart.known()
            && !path.is_file()
            && !holds_yaml(path, DEEPEST_MANIFEST)
        {
            let help =
                "for a published chart, give its URL as `repository` and its name as `chart`";
            let help = Some(help).filter(|_| !path.exists());
            let flaw = "holds no Chart.yaml, no kustomization and no manifests";
            files.report("chart", path, &helm.chart, flaw, help);
        }
        files.each("values file", &helm.values_files);
    }
    Findings {
        value: shape::object([
            (RELEASE.name, shape::text_value(&helm.release)),
            (NAMESPACE.name, shape::text_value(&helm.namespace)),
            (REVISION, Value::unknown_of(Type::Number)),
        ]),
        claim: claim(stage.config, helm),
        shared_by_environments: None,
    }
}

/// Whether it may be a chart, a kustomization or a folder of manifests.
fn holds_yaml(folder: &Path, depth: usize) -> bool {
    let mut entries = folder.read_dir().into_iter().flatten().flatten();
    entries.any(|entry| {
        let path = entry.path();
        path.extension()
            .is_some_and(|it| it == "yaml" || it == "yml")
            || path.ends_with("Kustomization")
            || (depth > 0 && holds_yaml(&path, depth - 1))
    })
}

fn crds(text: &str) -> Result<Crds, String> {
    match text {
        "create" => Ok(Crds::Create),
        "upgrade" => Ok(Crds::Upgrade),
        "skip" => Ok(Crds::Skip),
        _ => Err(r#"it must be "create", "upgrade" or "skip""#.into()),
    }
}

fn claim(stage: &StageConfig, helm: &HelmConfig) -> Option<Claim> {
    let cluster = match stage.arguments.get(CLUSTER.name) {
        Some(cluster) => cluster.get(cluster::NAME)?.expose_json()?.to_string(),
        None => {
            let mut env = stage.env.known()?.clone();
            env.retain(|name, _| name.contains("KUBE"));
            format!("{env:?}")
        }
    };
    let (namespace, release) = (helm.namespace.known()?, helm.release.known()?);
    Some(Claim {
        noun: "Helm release",
        help: "give each its own `release` or `namespace`",
        identity: vec![cluster, namespace.clone(), release.clone()],
    })
}

fn chart(arguments: &Arguments<'_>) -> Option<Setting<Chart>> {
    let Some(repository) = arguments.parsed(&REPOSITORY, repository) else {
        return arguments.parsed(&CHART, |chart| match chart.split_once("://") {
            Some(("oci", _)) => Ok(Chart::Oci(chart.to_owned())),
            Some(("http" | "https", rest)) if rest.contains('/') && !rest.ends_with('/') => {
                Ok(Chart::Repository {
                    url: chart.to_owned(),
                    name: String::new(),
                })
            }
            Some(("http" | "https", _)) => {
                Err("put the repository's URL in `repository`, and the chart's name here".into())
            }
            _ => arguments.source(chart).map(Chart::Source),
        });
    };
    let name = arguments.parsed(&CHART, |name| {
        let is_nested = repository
            .known()
            .is_none_or(|url| url.starts_with("oci://"));
        if name.starts_with(['-', '.', '/'])
            || name.contains("://")
            || (name.contains('/') && !is_nested)
        {
            return Err(
                "with a `repository`, it is only the chart's name, such as \"vault\"".into(),
            );
        }
        Ok(name.to_owned())
    })?;
    let in_repository = |(url, name): (&String, &String)| match url.strip_prefix("oci://") {
        Some(registry) => Chart::Oci(format!("oci://{}/{name}", registry.trim_end_matches('/'))),
        None => Chart::Repository {
            url: url.clone(),
            name: name.clone(),
        },
    };
    let chart = repository.known().zip(name.known()).map(in_repository);
    let is_sensitive = repository.is_sensitive() || name.is_sensitive();
    Some(Setting::new(chart, is_sensitive, arguments.span(&CHART)))
}

fn repository(url: &str) -> Result<String, String> {
    if url.starts_with('-') || !url.contains("://") {
        return Err(
            "it must be a URL; a name from `helm repo add` would differ between machines".into(),
        );
    }
    Ok(url.to_owned())
}

fn release(name: &str) -> Result<String, String> {
    if name.len() > LONGEST_RELEASE || !name.split('.').all(literal::is_dns_label) {
        return Err(
            "a release's name holds up to 53 lower-case letters, digits and inner dashes".into(),
        );
    }
    Ok(name.to_owned())
}

/// `stage.id` as a valid release name. The block's name is put in lower case with `-` for `_`, and
/// the checks catch any clash that this causes. If more has to be dropped, a digest keeps the name
/// unique.
fn default_release(address: &StageAddress) -> String {
    let name = address.name.to_ascii_lowercase().replace('_', "-");
    let plain = address
        .key
        .as_ref()
        .map_or(name.clone(), |key| format!("{name}-{key}"));
    if plain.len() <= LONGEST_RELEASE && literal::is_dns_label(&plain) {
        return plain;
    }
    let mut digest = hex::encode(Sha256::digest(address.id()));
    digest.truncate(8);
    let lower = plain.to_ascii_lowercase();
    let words: Vec<_> = lower
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let mut stem = words.join("-");
    stem.truncate(LONGEST_RELEASE - digest.len() - 1);
    match stem.trim_end_matches('-') {
        "" => format!("release-{digest}"),
        stem => format!("{stem}-{digest}"),
    }
}
