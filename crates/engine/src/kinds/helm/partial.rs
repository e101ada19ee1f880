//! Shows what can be said of a release while some of its arguments are unknown.
//!
//! Helm has no unknown values. So the chart is rendered with several sets of stand-ins, and only
//! what comes out the same each time is shown. Such a plan has no ticket, and names no delete.

use regex::Regex;
use stack_hcl_parse::eval::{Type, Value};

use super::changes::{self, Comparison};
use super::chart::Chart;
use super::cli::Cli;
use super::history::History;
use super::live::Live;
use super::manifest::{Manifest, Object};
use super::render::Renderer;
use super::site::Site;
use super::values::{self, ValuesFiles, map_leaves};
use super::{Helm, Ticket, plan};
use crate::failure::Failure;
use crate::kinds::driver::Planned;
use crate::plan::{Deferred, Goal, StageAction};

/// Such as `cluster` and `values.image.tag`.
pub(super) fn unknown_arguments(helm: &Helm) -> Vec<String> {
    let config = &helm.config;
    let optional = [
        ("version", &config.version),
        ("username", &config.username),
        ("password", &config.password),
    ];
    let arguments = [
        (
            "cluster",
            config
                .cluster
                .as_ref()
                .is_none_or(|cluster| cluster.known().is_some()),
        ),
        ("release", config.release.known().is_some()),
        ("namespace", config.namespace.known().is_some()),
        ("env", helm.common.env.known().is_some()),
        ("chart", config.chart.known().is_some()),
        ("values_files", config.values_files.known().is_some()),
    ];
    let optional = optional
        .map(|(name, setting)| (name, setting.as_ref().is_none_or(|it| it.known().is_some())));
    let names = arguments
        .into_iter()
        .chain(optional)
        .filter(|(_, known)| !known)
        .map(|(name, _)| name.to_owned());
    let values =
        config
            .values
            .value
            .unknown_paths()
            .into_iter()
            .map(|path| match path.chars().next() {
                None | Some('[') => format!("values{path}"),
                Some(_) => format!("values.{path}"),
            });
    names.chain(values).collect()
}

/// A plan that says only what it waits for.
pub(super) fn deferred(
    helm: &Helm,
    site: Option<&Site>,
    chart: Option<&Chart>,
    unknown: &[String],
) -> Planned<Ticket> {
    let mut planned = helm.planned(StageAction::Deferred, site, chart);
    let stages = &helm.situation.waits_for;
    let waits_for = if stages.is_empty() { unknown } else { stages };
    planned.plan.deferred.push(Deferred {
        address: helm.common.address.to_string(),
        waits_for: waits_for.to_vec(),
    });
    let named = unknown.iter().filter(|_| !stages.is_empty());
    planned.plan.deferred.extend(named.map(|name| Deferred {
        address: name.clone(),
        waits_for: stages.clone(),
    }));
    planned
}

/// `found` is `None` if the cluster cannot be asked yet.
pub(super) async fn plan(
    helm: &Helm,
    found: Option<(Site, Option<History>)>,
) -> Result<Planned<Ticket>, Failure> {
    let (site, history) = found.as_ref().map_or((None, None), |(site, history)| {
        (Some(site), history.as_ref())
    });
    let cli = Cli::find(
        &helm.step,
        &helm.common.env.known().cloned().unwrap_or_default(),
    )
    .await?;
    let chart = Chart::fetch(&cli, &helm.config).await?;
    let mut planned = deferred(helm, site, chart.as_ref(), &unknown_arguments(helm));
    let plan = &mut planned.plan;
    let is_new = history.is_none() && (site.is_some() || helm.situation.recorded.is_none());
    if is_new {
        plan.action = StageAction::Create;
    }
    let values = &helm.config.values.value;
    let (Some(chart), [Some(release), Some(namespace)], true) = (
        &chart,
        helm.names(Goal::Apply),
        values.is_known() && helm.config.values_files.known().is_some(),
    ) else {
        return Ok(planned);
    };

    helm.step.status("rendering the chart");
    let files = ValuesFiles::read(&helm.step, &helm.config.values_files)?;
    let renderer = Renderer {
        helm,
        cli: &cli,
        site,
        history,
        release,
        namespace,
        chart,
        files: &files,
    };
    let Some(mut renderings) = Renderings::make(&renderer, values).await? else {
        plan.notes
            .push("the chart does not render without what it waits for".to_owned());
        return Ok(planned);
    };
    let mut old = Manifest::default();
    if let Some(history) = history {
        plan::hide_old_secrets(helm, history);
        old = Manifest::of_release(&history.baseline().release, namespace);
    }
    let is_blind = site.is_none() && (chart.mentions("Capabilities") || chart.mentions("lookup"));
    if let Some(site) = site {
        for manifest in [&mut old, &mut renderings.first]
            .into_iter()
            .chain(&mut renderings.others)
        {
            manifest.locate(&site.api, &[]).await?;
        }
    } else if is_blind {
        plan.notes
            .push("the chart asks about the cluster, and was rendered without one, so any value may yet differ".to_owned());
    }

    let Renderings {
        first,
        others,
        secret,
    } = &renderings;
    let comparison = Comparison {
        new: first,
        unsettled: others,
        secret: secret.as_ref(),
        secrets: helm.step.secrets(),
    };
    let can_list = (is_new || site.is_some()) && !is_steered(chart, values);
    let is_in = |object: &Object, other: &Manifest| object.among(&other.objects).is_some();
    // An object that the second rendering lacks is named after a stand-in.
    for object in first
        .objects
        .iter()
        .filter(|object| others.first().is_none_or(|other| is_in(object, other)))
    {
        if !can_list || !others.iter().all(|other| is_in(object, other)) {
            plan.deferred.push(Deferred {
                address: object.address(),
                waits_for: helm.situation.waits_for.clone(),
            });
            continue;
        }
        plan.changes.extend(match object.among(&old.objects) {
            Some(old) => comparison.update(old, object, &Live::Same),
            None => Some(comparison.create(object)),
        });
    }
    plan.notes.extend(comparison.notes_on_hiding(&plan.changes));
    let values = comparison
        .values(&plan.changes, &old)
        .into_iter()
        .filter(|_| !is_blind);
    plan.terms.values = values
        .map(|(address, value)| (address, value.partial()))
        .collect();
    changes::hide_old_fields(&mut plan.changes, &helm.memo().secret_fields);
    if !is_new && !plan.changes.is_empty() {
        plan.action = StageAction::Update;
    }
    Ok(planned)
}

struct Renderings {
    first: Manifest,
    /// With other stand-ins and then, if the chart allows it, with empty ones.
    others: Vec<Manifest>,
    secret: Option<Manifest>,
}

#[derive(Clone, Copy)]
enum StandIn {
    /// Digits, which come through a conversion to a number.
    First,
    Second,
    Empty,
}

impl Renderings {
    async fn make(renderer: &Renderer<'_>, values: &Value) -> Result<Option<Self>, Failure> {
        let flags = [vec!["--skip-schema-validation"], renderer.lookup_flags()].concat();
        // An unknown of no known type is tried as text, then as a map.
        for guess in [Type::String, Type::map(Type::String)] {
            let with = |which| {
                map_leaves(values, false, &|leaf, _| match leaf.ty() {
                    _ if leaf.is_known() => leaf.clone(),
                    Type::Any => stand_in(&guess, which),
                    ty => stand_in(&ty, which),
                })
            };
            renderer.choose_integers(&with(StandIn::First)).await?;
            let Some(first) = renderer.try_template(&with(StandIn::First), &flags).await? else {
                continue;
            };
            let mut others = Vec::new();
            if !values.is_wholly_known() || renderer.chart.may_vary() {
                let Some(second) = renderer
                    .try_template(&with(StandIn::Second), &flags)
                    .await?
                else {
                    continue;
                };
                others.push(second);
            }
            if !values.is_wholly_known() {
                others.extend(renderer.try_template(&with(StandIn::Empty), &flags).await?);
            }
            let secret = match values.has_sensitive() {
                true => {
                    let others = values::with_other_secrets(&with(StandIn::First));
                    Some(
                        renderer
                            .try_template(&others, &flags)
                            .await?
                            .unwrap_or_default(),
                    )
                }
                false => None,
            };
            return Ok(Some(Self {
                first,
                others,
                secret,
            }));
        }
        Ok(None)
    }
}

fn stand_in(ty: &Type, which: StandIn) -> Value {
    let (text, number, count) = match which {
        StandIn::First => ("48271", 48271, 1),
        StandIn::Second => ("stack-unknown", 3, 2),
        StandIn::Empty => ("", 0, 0),
    };
    match ty {
        Type::Any | Type::String => Value::string(text),
        Type::Number => Value::int(number),
        Type::Bool => Value::bool(count > 0),
        Type::List(item) | Type::Set(item) => Value::tuple(vec![stand_in(item, which); count]),
        Type::Map(item) => Value::object(
            (0..count)
                .map(|n| (format!("key-{text}-{n}"), stand_in(item, which)))
                .collect(),
        ),
        Type::Tuple(items) => {
            Value::tuple(items.iter().map(|item| stand_in(item, which)).collect())
        }
        Type::Object(fields) => Value::object(
            fields
                .iter()
                .map(|(key, item)| (key.clone(), stand_in(item, which)))
                .collect(),
        ),
    }
}

/// Whether the chart compares an unknown value with something. Every stand-in would then take the
/// same branch, and the real value perhaps another.
fn is_steered(chart: &Chart, values: &Value) -> bool {
    let is_name = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
    let last_name = |path: &String| {
        let mut names = path.rsplit(|c| !is_name(c));
        names
            .find(|name| name.parse::<usize>().is_err() && !name.is_empty())
            .map(regex::escape)
    };
    let unknown = values.unknown_paths();
    let mut names: Vec<String> = unknown
        .iter()
        .filter_map(last_name)
        .map(|name| format!(r#"[."]{name}\b"#))
        .collect();
    if names.is_empty() {
        return false;
    }
    let actions = chart.actions();
    let reading = |names: &[String]| {
        let reads = Regex::new(&names.join("|")).ok();
        actions
            .iter()
            .filter(move |action| reads.as_ref().is_none_or(|reads| reads.is_match(action)))
    };
    // A value is also read through the variables that it is assigned to.
    let targets = reading(&names).filter_map(|action| Some(action.split_once('=')?.0));
    let variables = targets
        .flat_map(|target| target.split(|c| !is_name(c) && c != '$'))
        .filter(|word| word.len() > 1 && word.starts_with('$'));
    names.extend(
        variables
            .map(|variable| format!(r"{}\b", regex::escape(variable)))
            .collect::<Vec<_>>(),
    );
    let compares = |word: &str| {
        matches!(
            word,
            "eq" | "ne" | "lt" | "le" | "gt" | "ge" | "has" | "hasKey" | "hasPrefix" | "hasSuffix"
        ) || matches!(
            word,
            "contains" | "regexMatch" | "regexFind" | "semverCompare" | "deepEqual" | "get" | "dig"
        ) || matches!(
            word,
            "splitList" | "split" | "fromYaml" | "fromJson" | "urlParse" | "lookup"
        ) || word == "not" && unknown.len() > 1
    };
    reading(&names).any(|action| {
        action
            .split(|c: char| c.is_whitespace() || "(|".contains(c))
            .any(compares)
    })
}
