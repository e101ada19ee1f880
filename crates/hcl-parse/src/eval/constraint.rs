//! The `type` of a variable, with the defaults of its optional attributes.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use hcl::edit::expr::{Expression, FuncCall, Object, ObjectKey};

use super::evaluator::evaluate_constant;
use super::values::{Type, Value, View};
use crate::syntax::{Diagnostic, Diagnostics, Expr, SourceFile, Span};

const NAMES: [&str; 9] = [
    "any", "bool", "list", "map", "number", "object", "set", "string", "tuple",
];

/// A type as it is written in a `variable` block.
#[derive(Clone, Debug)]
pub struct Constraint {
    ty: Type,
    inside: Inside,
}

#[derive(Clone, Debug)]
enum Inside {
    Nothing,
    Elements(Box<Constraint>),
    Positions(Vec<Constraint>),
    Attributes(BTreeMap<String, Attribute>),
}

#[derive(Clone, Debug)]
struct Attribute {
    constraint: Constraint,
    /// Present if the attribute is optional; null if it has no default.
    default: Option<Value>,
}

/// Why a value that is not wholly known will not convert.
pub(crate) enum Misfit {
    Always(String),
    /// An empty collection converts whatever its elements would be.
    UnlessEmpty(String),
}

/// As it is written, but for the defaults of optional attributes.
impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = self.ty.kind();
        match &self.inside {
            Inside::Nothing => self.ty.fmt(f),
            Inside::Elements(each) => write!(f, "{kind}({each})"),
            Inside::Positions(each) => {
                let each: Vec<_> = each.iter().map(Self::to_string).collect();
                write!(f, "{kind}([{}])", each.join(", "))
            }
            Inside::Attributes(each) => {
                // A type takes no quoted key, so `for` must only not come first.
                let (last, first): (Vec<_>, _) = each.iter().partition(|(name, _)| *name == "for");
                let written = |(name, it): (&String, &Attribute)| match it.default {
                    Some(_) => format!("{name} = optional({})", it.constraint),
                    None => format!("{name} = {}", it.constraint),
                };
                let each: Vec<_> = first.into_iter().chain(last).map(written).collect();
                write!(f, "{kind}({{{}}})", each.join(", "))
            }
        }
    }
}

impl Constraint {
    pub fn any() -> Self {
        Self::plain(Type::Any)
    }

    /// The type of `constant`, if that is a string, a number or a bool.
    pub(crate) fn of_primitive(constant: &Expr) -> Option<Self> {
        let ty = evaluate_constant(constant).ok()?.ty();
        ty.is_primitive().then(|| Self::plain(ty))
    }

    fn plain(ty: Type) -> Self {
        Self {
            ty,
            inside: Inside::Nothing,
        }
    }

    pub fn parse(expr: &Expr) -> Result<Self, Diagnostics> {
        // Terraform still takes these two without an element type, at the top only.
        match expr.node().as_variable().map(|name| name.as_str()) {
            Some("list") => return Ok(Self::plain(Type::list(Type::Any))),
            Some("map") => return Ok(Self::plain(Type::map(Type::Any))),
            _ => {}
        }
        let mut parser = Parser {
            file: expr.file(),
            problems: Diagnostics::new(),
        };
        let constraint = parser.constraint(expr.node());
        parser.problems.or(constraint)
    }

    pub fn ty(&self) -> Type {
        self.ty.clone()
    }

    /// Fills in the defaults, then converts.
    pub fn apply(&self, value: &Value) -> Result<Value, String> {
        self.with_defaults(value).convert(&self.ty)
    }

    /// The type, with `any` for each attribute that is null when it is left out.
    pub(crate) fn sure_type(&self) -> Type {
        let of_attribute = |(name, it): (&String, &Attribute)| match &it.default {
            Some(default) if default.is_null() => (name.clone(), Type::Any),
            _ => (name.clone(), it.constraint.sure_type()),
        };
        match (&self.inside, &self.ty) {
            (Inside::Nothing, _) => self.ty(),
            (Inside::Elements(each), Type::Set(_)) => Type::set(each.sure_type()),
            (Inside::Elements(each), Type::Map(_)) => Type::map(each.sure_type()),
            (Inside::Elements(each), _) => Type::list(each.sure_type()),
            (Inside::Positions(each), _) => Type::tuple(each.iter().map(Self::sure_type)),
            (Inside::Attributes(each), _) => Type::object(each.iter().map(of_attribute)),
        }
    }

    /// Judges `value` by the types of its unknown parts too, for a tool that gets it as JSON.
    pub(crate) fn misfit(&self, value: &Value) -> Option<Misfit> {
        let why = |elements| self.apply(&self.example(value, elements)).err();
        let with_elements = why(1)?;
        Some(why(0).map_or(Misfit::UnlessEmpty(with_elements), Misfit::Always))
    }

    /// `value` as it may turn out, if each unknown collection has that many `elements`.
    fn example(&self, value: &Value, elements: usize) -> Value {
        let unknown = |ty: &Type| Value::unknown_of(ty.clone());
        let opened = match (&self.inside, value.ty()) {
            _ if value.is_known() => value.clone(),
            (_, ty) if ty.is_primitive() => value.clone(),
            (Inside::Nothing, _) if self.ty != Type::Any => value.clone(),
            (Inside::Nothing, _)
            | (Inside::Positions(_), Type::List(_) | Type::Set(_))
            | (Inside::Attributes(_), Type::Map(_)) => Value::unknown(),
            (_, Type::List(each) | Type::Set(each)) => Value::tuple(vec![unknown(&each); elements]),
            (_, Type::Map(each)) => {
                let entries = vec![("*".to_owned(), unknown(&each)); elements];
                Value::object(entries.into_iter().collect())
            }
            (_, Type::Tuple(each)) => Value::tuple(each.iter().map(unknown).collect()),
            (_, Type::Object(each)) => {
                let entries = each.iter().map(|(name, ty)| (name.clone(), unknown(ty)));
                Value::object(entries.collect())
            }
            _ => value.clone(),
        };
        let part = |position: usize, name: &str, item: &Value| {
            let constraint = match &self.inside {
                Inside::Nothing => None,
                Inside::Elements(each) => Some(&**each),
                Inside::Positions(each) => each.get(position),
                Inside::Attributes(each) => each.get(name).map(|it| &it.constraint),
            };
            constraint.map_or_else(|| item.clone(), |it| it.example(item, elements))
        };
        let example = match opened.expose() {
            View::Sequence(items) => {
                let items = items.iter().enumerate();
                Value::tuple(items.map(|(at, item)| part(at, "", item)).collect())
            }
            View::Mapping(items) => {
                let entries = items
                    .iter()
                    .map(|(key, it)| (key.clone(), part(0, key, it)));
                Value::object(entries.collect())
            }
            _ => opened.clone(),
        };
        example.sensitive_if(value.is_sensitive())
    }

    fn with_defaults(&self, value: &Value) -> Value {
        let filled = match (&self.inside, value.expose()) {
            (Inside::Elements(each), _) if matches!(each.inside, Inside::Nothing) => value.clone(),
            (Inside::Elements(each), View::Sequence(items)) => {
                Value::tuple(items.iter().map(|item| each.with_defaults(item)).collect())
            }
            (Inside::Elements(each), View::Mapping(items)) => {
                let items = items
                    .iter()
                    .map(|(key, item)| (key.clone(), each.with_defaults(item)));
                Value::object(items.collect())
            }
            (Inside::Positions(each), View::Sequence(items))
                if each.len() == items.len() && matches!(value.ty(), Type::Tuple(_)) =>
            {
                let items = each.iter().zip(items);
                Value::tuple(items.map(|(each, item)| each.with_defaults(item)).collect())
            }
            (Inside::Attributes(attributes), View::Mapping(items)) => {
                let items = attributes.iter().filter_map(|(name, attribute)| {
                    Some((name.clone(), attribute.with_defaults(items.get(name))?))
                });
                Value::object(items.collect())
            }
            (Inside::Nothing, _) => value.clone(),
            // A null or unknown value loses its type here, since that type may lack optional
            // attributes.
            (_, View::Null) => Value::null(),
            (_, View::Unknown) if !value.ty().is_primitive() => Value::unknown(),
            _ => value.clone(),
        };
        filled.sensitive_if(value.is_sensitive())
    }
}

impl Attribute {
    fn with_defaults(&self, given: Option<&Value>) -> Option<Value> {
        let value = given
            .filter(|it| !it.is_null())
            .or(self.default.as_ref())
            .or(given)?;
        Some(
            self.constraint
                .with_defaults(value)
                .sensitive_if(given.is_some_and(Value::is_sensitive)),
        )
    }
}

struct Parser<'a> {
    file: &'a Arc<SourceFile>,
    problems: Diagnostics,
}

impl Parser<'_> {
    fn constraint(&mut self, node: &Expression) -> Constraint {
        match node {
            Expression::Parenthesis(inner) => self.constraint(inner.inner()),
            Expression::Variable(name) => match name.as_str() {
                "any" => Constraint::any(),
                "bool" => Constraint::plain(Type::Bool),
                "number" => Constraint::plain(Type::Number),
                "string" => Constraint::plain(Type::String),
                name => self.misused(name, node),
            },
            Expression::FuncCall(call) => self.constructor(call, node),
            Expression::String(_) => self.invalid(node, "write the type without quotes"),
            _ => self.invalid(node, "a type such as string or list(number) is required"),
        }
    }

    fn constructor(&mut self, call: &FuncCall, node: &Expression) -> Constraint {
        let name = call.name.name.as_str();
        let collection = |parser: &mut Self, wrap: fn(Type) -> Type, element| {
            let element = parser.constraint(element);
            Constraint {
                ty: wrap(element.ty()),
                inside: Inside::Elements(Box::new(element)),
            }
        };
        match (name, call.args.get(0).filter(|_| call.args.len() == 1)) {
            ("list", Some(element)) => collection(self, Type::list, element),
            ("set", Some(element)) => collection(self, Type::set, element),
            ("map", Some(element)) => collection(self, Type::map, element),
            ("tuple", Some(Expression::Array(items))) => {
                let items: Vec<_> = items.iter().map(|item| self.constraint(item)).collect();
                Constraint {
                    ty: Type::tuple(items.iter().map(Constraint::ty)),
                    inside: Inside::Positions(items),
                }
            }
            ("object", Some(Expression::Object(items))) => self.object(items),
            _ => self.misused(name, node),
        }
    }

    fn object(&mut self, items: &Object) -> Constraint {
        let mut attributes = BTreeMap::new();
        for (key, value) in items.iter() {
            let attribute = self.attribute(value.expr());
            match key {
                ObjectKey::Ident(name) => {
                    attributes.insert(name.as_str().to_owned(), attribute);
                }
                ObjectKey::Expression(key) => {
                    self.invalid(key, "an attribute's name is required, without quotes");
                }
            }
        }
        let types = attributes
            .iter()
            .map(|(name, it)| (name.clone(), it.constraint.ty()));
        Constraint {
            ty: Type::object(types),
            inside: Inside::Attributes(attributes),
        }
    }

    fn attribute(&mut self, node: &Expression) -> Attribute {
        let optional = node
            .as_func_call()
            .filter(|call| call.name.name.as_str() == "optional" && call.args.len() <= 2);
        let Some((ty, default)) =
            optional.and_then(|call| Some((call.args.get(0)?, call.args.get(1))))
        else {
            return Attribute {
                constraint: self.constraint(node),
                default: None,
            };
        };
        let constraint = self.constraint(ty);
        let default = default.and_then(|node| {
            let expr = Expr::new(self.file, node.clone());
            let value = self.problems.keep(evaluate_constant(&expr))?;
            self.problems
                .keep(constraint.apply(&value).map_err(|problem| {
                    Diagnostic::error("the default does not fit the attribute's type")
                        .at(&expr.span(), problem)
                }))
        });
        Attribute {
            constraint,
            default: Some(default.unwrap_or_else(Value::null)),
        }
    }

    fn misused(&mut self, name: &str, node: &Expression) -> Constraint {
        let label = match name {
            "list" | "set" | "map" => format!("give one element type, as in {name}(string)"),
            "tuple" => "list the elements' types, as in tuple([string, number])".to_owned(),
            "object" => "name the attributes, as in object({ name = string })".to_owned(),
            "optional" => {
                "only an object's attribute can be optional(TYPE) or optional(TYPE, DEFAULT)"
                    .to_owned()
            }
            "any" | "bool" | "number" | "string" => format!("write {name} without arguments"),
            _ => {
                let diagnostic = Diagnostic::error(format!("there is no type `{name}`"))
                    .at(&Span::of(self.file, node), "")
                    .with_help(format!("the types are {}", NAMES.join(", ")));
                self.problems.push(diagnostic.suggest(name, NAMES));
                return Constraint::any();
            }
        };
        self.invalid(node, &label)
    }

    fn invalid(&mut self, node: &Expression, label: &str) -> Constraint {
        self.problems
            .push(Diagnostic::error("invalid type").at(&Span::of(self.file, node), label));
        Constraint::any()
    }
}
