//! Gives each variable of a pack and its dependencies its value.

use std::collections::BTreeMap;
use std::path::Path;

use hcl::edit::expr::ObjectKey;
use stack_hcl_parse::eval::{Type, Value, View, evaluate_constant};
use stack_hcl_parse::stack::{NomadConfig, read_var_file};
use stack_hcl_parse::syntax::{
    Diagnostic, Diagnostics, SourceFile, Span, parse_body, parse_expression,
};

use super::files::Pack;
use super::variables::{Variable, constant};
use crate::kinds::var_file;
use crate::system::paths::relative;

/// An environment variable with this prefix sets a variable of a pack.
pub(crate) const ENV_PREFIX: &str = "NOMAD_PACK_VAR_";

/// By name. That of a dependency's variable is `ALIAS.NAME`.
pub(crate) type Values = BTreeMap<String, Value>;

/// Each variable of `pack` and of those below it, by the name that [`Values`] has for it.
pub(crate) fn variables_of(pack: &Pack) -> BTreeMap<String, &Variable> {
    let own = pack.variables.iter().map(|it| (it.name.clone(), it));
    let below = pack.dependencies.iter().flat_map(|(alias, pack)| {
        let variables = variables_of(pack).into_iter();
        variables.map(move |(name, it)| (format!("{alias}.{name}"), it))
    });
    own.chain(below).collect()
}

/// `env` gives an environment variable as the stage sees it. Messages name files from `root`.
pub(crate) fn assign(
    pack: &Pack,
    config: &NomadConfig,
    root: &Path,
    env: &dyn Fn(&str) -> Option<Value>,
) -> Result<Values, Diagnostics> {
    let variables = variables_of(pack);
    let mut problems = Diagnostics::new();
    let undeclared = |name: &str| {
        Diagnostic::error(format!("the pack `{}` has no variable `{name}`", pack.name))
            .with_help("remove it, or declare it in the pack's variables.hcl")
            .suggest(name, variables.keys())
    };
    let all_unknown = || variables.keys().map(|it| (it.clone(), Value::unknown()));
    let mut values = Values::new();

    for path in config.var_files.known().into_iter().flatten() {
        let shown = relative(path, root);
        for (name, value) in read(path, &shown, &variables)? {
            for (name, value) in spread(&variables, name, value) {
                match variables.get(&name) {
                    Some(variable) => drop(values.insert(name, as_written(variable, &value))),
                    None => problems.push(
                        undeclared(&name)
                            .at(config.var_files.span(), format!("it is set in {shown}")),
                    ),
                }
            }
        }
    }
    let inputs = &config.inputs.value;
    if config.var_files.known().is_none() || !inputs.is_known() {
        values.extend(all_unknown());
    }
    for (key, value) in entries(inputs) {
        let span = config.inputs.span_of(&key);
        for (name, value) in spread(&variables, key.clone(), value) {
            match variables.get(&name).map(|it| it.converted(&value)) {
                Some(Ok(value)) => drop(values.insert(name, value)),
                Some(Err(why)) => {
                    problems.push(misfit(&name).at(span, why));
                    values.insert(name, Value::unknown());
                }
                None if config.inputs.is_default(&key) => {}
                None => problems.push(undeclared(&name).at(span, "")),
            }
        }
    }

    for (name, variable) in &variables {
        let inherited = || env(&format!("{ENV_PREFIX}{name}"));
        let value = match values.remove(name).map(Ok) {
            Some(given) => given,
            None => match (inherited(), &variable.default) {
                (Some(text), _) => from_env(name, variable, &text),
                (None, Some(default)) => Ok(default.clone()),
                (None, None) => Err(missing(pack, name, variable).at(&config.inputs.span, "")),
            },
        };
        if let Some(value) = problems.keep(value) {
            problems.keep(variable.validate(name, &value));
            values.insert(name.clone(), with_its_attributes(&value));
        }
    }
    problems.or(values)
}

fn misfit(name: &str) -> Diagnostic {
    Diagnostic::error(format!(
        "the value does not fit the type of the pack's variable `{name}`"
    ))
}

fn missing(pack: &Pack, name: &str, variable: &Variable) -> Diagnostic {
    Diagnostic::error(format!(
        "the pack `{}` needs a value for `{name}`",
        pack.name
    ))
    .with_detail(variable.description.clone().unwrap_or_default())
    .with_help("give it one in `inputs`, or `null` if the templates can do without")
}

fn entries(value: &Value) -> Vec<(String, Value)> {
    match value.expose() {
        View::Mapping(entries) => (entries.keys())
            .filter_map(|key| Some((key.clone(), value.get(key)?)))
            .collect(),
        _ => Vec::new(),
    }
}

/// An object under a dependency's alias sets that dependency's variables.
fn spread(
    variables: &BTreeMap<String, &Variable>,
    name: String,
    value: Value,
) -> Vec<(String, Value)> {
    let prefix = format!("{name}.");
    let below = Vec::from_iter(variables.keys().filter(|it| it.starts_with(&prefix)));
    match value.expose() {
        _ if below.is_empty() || variables.contains_key(&name) => vec![(name, value)],
        View::Unknown => (below.into_iter().map(|it| (it.clone(), Value::unknown()))).collect(),
        View::Mapping(_) => (entries(&value).into_iter())
            .flat_map(|(key, value)| spread(variables, format!("{prefix}{key}"), value))
            .collect(),
        _ => vec![(name, value)],
    }
}

/// nomad-pack does not hold a var file's value to the variable's type, and its users rely on that.
/// The value only gains the defaults of optional attributes.
fn as_written(variable: &Variable, value: &Value) -> Value {
    fn overlay(converted: &Value, written: &Value) -> Value {
        match (converted.expose(), written.expose()) {
            (View::Mapping(defaults), View::Mapping(own)) => {
                let mut all = defaults.clone();
                all.extend(own.iter().map(|(key, own)| {
                    let value = defaults.get(key).map(|default| overlay(default, own));
                    (key.clone(), value.unwrap_or_else(|| own.clone()))
                }));
                Value::object(all)
            }
            (View::Sequence(items), View::Sequence(own))
                if matches!(converted.ty(), Type::List(_)) =>
            {
                let pairs = items.iter().zip(own);
                Value::tuple(pairs.map(|(item, own)| overlay(item, own)).collect())
            }
            (_, View::Null) => converted.clone(),
            _ => written.clone(),
        }
    }
    let converted = variable.converted(value);
    converted.map_or_else(|_| value.clone(), |converted| overlay(&converted, value))
}

/// The text is the value itself for a string, a number or no type, and else an expression.
fn from_env(name: &str, variable: &Variable, text: &Value) -> Result<Value, Diagnostic> {
    let ty = variable.constraint.as_ref().map(|it| it.ty());
    let value = match (text.expose(), ty) {
        (View::String(source), Some(ty)) if !matches!(ty, Type::String | Type::Number) => {
            let expression = parse_expression(&SourceFile::new("", "", source)).ok();
            let value = expression.and_then(|it| evaluate_constant(&it).ok());
            value.ok_or_else(|| "it is not a constant in HCL".to_owned())
        }
        _ => Ok(text.clone()),
    };
    value
        .and_then(|value| variable.converted(&value.sensitive_if(text.is_sensitive())))
        .map_err(|why| misfit(name).with_detail(format!("{ENV_PREFIX}{name}: {why}")))
}

/// An unknown object has its attributes all the same, so a template can list them.
fn with_its_attributes(value: &Value) -> Value {
    match value.ty() {
        Type::Object(types) if !value.is_known() => Value::object(
            types
                .keys()
                .map(|it| (it.clone(), Value::unknown()))
                .collect(),
        ),
        _ => value.clone(),
    }
}

/// In HCL, a pack's var file is the inside of an object, so that a name may have dots.
fn read(
    path: &Path,
    shown: &str,
    variables: &BTreeMap<String, &Variable>,
) -> Result<Vec<(String, Value)>, Diagnostics> {
    if var_file::has_extension(path, &["json", "yaml", "yml"]) {
        let entries = read_var_file(path)?;
        let misread = (entries.iter())
            .filter_map(|it| it.misread_as(variables.get(&it.name)?.constraint.as_ref()?));
        misread.collect::<Diagnostics>().or(())?;
        return Ok(entries.into_iter().map(|it| (it.name, it.value)).collect());
    }
    let file = SourceFile::read(path, shown).map_err(Diagnostic::without_text)?;
    let text = format!("v = {{{}\n}}\n", file.text());
    let file = SourceFile::new(path, shown, text);
    let body = parse_body(&file).map_err(Diagnostic::without_text)?;
    let object = body.get_attribute("v").and_then(|it| it.value.as_object());
    let mut entries = Vec::new();
    for (key, value) in object.iter().flat_map(|it| it.iter()) {
        let name = match key {
            ObjectKey::Ident(name) => name.as_str().to_owned(),
            ObjectKey::Expression(key) => Span::of(&file, key).text().trim().replace('"', ""),
        };
        let value = constant(&file, value.expr()).map_err(|problems| {
            (problems.into_iter().map(Diagnostic::without_text)).collect::<Diagnostics>()
        })?;
        entries.push((name, value));
    }
    Ok(entries)
}
