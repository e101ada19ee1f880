//! Converts a value to a type, by Terraform's rules.

use std::collections::BTreeMap;

use super::number::Number;
use super::quote::push_path_key;
use super::types::Type;
use super::unify::unify_values;
use super::value::{Value, View};

/// Why a conversion failed, and where in the value.
struct Mismatch {
    /// Innermost first.
    path: Vec<PathStep>,
    problem: String,
}

enum PathStep {
    Index(usize),
    Key(String),
}

impl<T: Into<String>> From<T> for Mismatch {
    fn from(problem: T) -> Self {
        Self {
            path: Vec::new(),
            problem: problem.into(),
        }
    }
}

impl Value {
    /// This value as a `target`. Marks are kept. The error says which part does not fit, and
    /// never quotes a value.
    pub fn convert(&self, target: &Type) -> Result<Value, String> {
        convert(self, target).map_err(|Mismatch { path, problem }| {
            let mut location = String::new();
            for step in path.iter().rev() {
                match step {
                    PathStep::Index(index) => location.push_str(&format!("[{index}]")),
                    PathStep::Key(key) => push_path_key(&mut location, key),
                }
            }
            if location.is_empty() {
                problem
            } else {
                format!("at `{location}`: {problem}")
            }
        })
    }
}

fn convert(value: &Value, target: &Type) -> Result<Value, Mismatch> {
    if *target == Type::Any || value.ty() == *target {
        return Ok(value.clone());
    }
    match convert_content(value, target) {
        Ok(converted) => Ok(converted.sensitive_if(value.is_sensitive())),
        // The keys of a sensitive value are sensitive too.
        Err(mismatch) if value.is_sensitive() => Err(mismatch.problem.into()),
        Err(mismatch) => Err(mismatch),
    }
}

fn convert_content(value: &Value, target: &Type) -> Result<Value, Mismatch> {
    let source = value.ty();
    Ok(match (value.expose(), target) {
        (View::Null, _) if may_convert(&source, target) => Value::null_of(filled(target, &source)),
        (View::Unknown, _) if may_convert(&source, target) => Value::unknown_of(target.clone()),
        (View::Bool(truth), Type::String) => Value::string(truth.to_string()),
        (View::Number(number), Type::String) => Value::string(number.to_string()),
        (View::String(text), Type::Number) => {
            Value::number(Number::parse(text).map_err(|error| error.to_string())?)
        }
        (View::String("true" | "1"), Type::Bool) => Value::bool(true),
        (View::String("false" | "0"), Type::Bool) => Value::bool(false),
        (View::String(_), Type::Bool) => {
            return Err(
                r#"a bool is required, and this text is neither "true" nor "false""#.into(),
            );
        }
        (View::Sequence(items), Type::List(element) | Type::Set(element)) => {
            let items = items.iter().enumerate();
            let items =
                items.map(|(index, item)| convert_at(item, element, || PathStep::Index(index)));
            let (element, items) = of_one_type(items.collect::<Result<_, _>>()?, element, &source)?;
            match target {
                Type::Set(_) => Value::set(element, items),
                _ => Value::list(element, items),
            }
        }
        (View::Sequence(items), Type::Tuple(types)) if matches!(source, Type::Tuple(_)) => {
            if items.len() != types.len() {
                return Err(format!("a tuple of {} elements is required", types.len()).into());
            }
            let items = items.iter().zip(types.iter()).enumerate();
            let items =
                items.map(|(index, (item, ty))| convert_at(item, ty, || PathStep::Index(index)));
            Value::tuple(items.collect::<Result<_, _>>()?)
        }
        (View::Mapping(items), Type::Map(element)) => {
            let parts = items
                .iter()
                .map(|(key, item)| convert_at(item, element, || PathStep::Key(key.clone())));
            let (element, parts) = of_one_type(parts.collect::<Result<_, _>>()?, element, &source)?;
            Value::map(element, items.keys().cloned().zip(parts).collect())
        }
        (View::Mapping(items), Type::Object(attributes)) => to_object(items, attributes)?,
        _ => return Err(format!("{} is required, not {}", target.noun(), source.noun()).into()),
    })
}

fn convert_at(
    value: &Value,
    target: &Type,
    step: impl Fn() -> PathStep,
) -> Result<Value, Mismatch> {
    convert(value, target).map_err(|mut mismatch| {
        mismatch.path.push(step());
        mismatch
    })
}

/// Attributes that the type does not name are dropped.
fn to_object(
    items: &BTreeMap<String, Value>,
    attributes: &BTreeMap<String, Type>,
) -> Result<Value, Mismatch> {
    let mut converted = BTreeMap::new();
    let mut missing = Vec::new();
    for (name, ty) in attributes {
        match items.get(name) {
            Some(item) => {
                let item = convert_at(item, ty, || PathStep::Key(name.clone()))?;
                converted.insert(name.clone(), item);
            }
            None => missing.push(format!("`{name}`")),
        }
    }
    match &missing[..] {
        [] => Ok(Value::object(converted)),
        [name] => Err(format!("the attribute {name} is required").into()),
        names => Err(format!("the attributes {} are required", names.join(", ")).into()),
    }
}

/// Decides any `any` in a collection's element type.
fn of_one_type(
    items: Vec<Value>,
    element: &Type,
    source: &Type,
) -> Result<(Type, Vec<Value>), Mismatch> {
    match source {
        _ if !element.has_any() => Ok((element.clone(), items)),
        Type::List(own) | Type::Set(own) | Type::Map(own) if items.is_empty() => {
            Ok((filled(element, own), items))
        }
        _ if items.is_empty() => Ok((element.clone(), items)),
        _ => unify_values(items).ok_or_else(|| "all elements must have the same type".into()),
    }
}

/// `target`, with each `any` decided by `source` where the two correspond.
fn filled(target: &Type, source: &Type) -> Type {
    match (target, source) {
        (Type::Any, _) => source.clone(),
        (Type::List(target), Type::List(own) | Type::Set(own)) => Type::list(filled(target, own)),
        (Type::Set(target), Type::List(own) | Type::Set(own)) => Type::set(filled(target, own)),
        (Type::Map(target), Type::Map(own)) => Type::map(filled(target, own)),
        _ => target.clone(),
    }
}

/// Whether some value of the type `source` converts to `target`.
fn may_convert(source: &Type, target: &Type) -> bool {
    match (source, target) {
        (Type::Any, _) | (_, Type::Any) => true,
        (Type::String, other) | (other, Type::String) => other.is_primitive(),
        (
            Type::List(_) | Type::Set(_) | Type::Tuple(_),
            Type::List(element) | Type::Set(element),
        )
        | (Type::Map(_) | Type::Object(_), Type::Map(element)) => {
            source.parts().iter().all(|part| may_convert(part, element))
        }
        (Type::Tuple(own), Type::Tuple(wanted)) => {
            let mut pairs = own.iter().zip(wanted.iter());
            own.len() == wanted.len() && pairs.all(|(own, wanted)| may_convert(own, wanted))
        }
        (Type::Object(own), Type::Object(wanted)) => wanted
            .iter()
            .all(|(name, wanted)| own.get(name).is_some_and(|own| may_convert(own, wanted))),
        (Type::Map(_), Type::Object(_)) => true,
        _ => source == target,
    }
}
