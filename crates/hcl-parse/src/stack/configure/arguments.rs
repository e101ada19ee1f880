//! A block's evaluated arguments, and their conversion to Rust's types.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::reader::{Mode, Reader};
use super::{defaults, literal, remote_source, shape};
use crate::eval::{Value, View};
use crate::stack::config::{CommandSetting, Entries, EnvSetting, Setting, Source};
use crate::stack::disk::paths;
use crate::stack::model::body::{Argument, Body, literal_entries};
use crate::stack::schema::backend;
use crate::stack::schema::block::Schema;
use crate::stack::schema::rule::{Needed, Rule, Shape};
use crate::syntax::{Diagnostic, Expr, ProblemKind, Span};
use crate::terraform::Engine;

pub(crate) struct Arguments<'a> {
    pub reader: &'a Reader<'a>,
    pub body: &'a Body,
    /// An optional argument that is null is left out.
    values: BTreeMap<String, Value>,
    /// For each argument with a default, the names of the entries that only the default has.
    added_by_default: BTreeMap<String, Vec<String>>,
    nested: Vec<Arguments<'a>>,
    /// The name of the argument that is being parsed, as its file is where its paths start.
    parsing: Cell<Option<&'static str>>,
}

impl Reader<'_> {
    pub fn arguments<'a>(&'a self, body: &'a Body) -> Arguments<'a> {
        let (mut values, mut added_by_default) = (BTreeMap::new(), BTreeMap::new());
        for argument in &body.arguments {
            let name = &argument.name;
            let Some(mut value) = self.argument(body, argument, &argument.expr) else {
                continue;
            };
            let default = argument.default.as_ref();
            if let Some(default) = default.and_then(|it| self.argument(body, argument, it)) {
                let added = defaults::added_names(&default, Some(&value));
                added_by_default.insert(name.clone(), added);
                value = defaults::merged(argument.rule, &default, &value);
            } else if argument.is_default {
                added_by_default.insert(name.clone(), defaults::added_names(&value, None));
            }
            values.insert(name.clone(), value);
        }
        Arguments {
            reader: self,
            body,
            values,
            added_by_default,
            parsing: Cell::default(),
            nested: body.blocks.iter().map(|it| self.arguments(it)).collect(),
        }
    }

    /// Whether the argument is true. `None` if it is left out, unknown or a mistake.
    pub fn truth(&self, body: &Body, rule: &Rule) -> Option<bool> {
        let expr = body.expr(rule)?;
        let conformed = shape::conform(rule.name, rule.shape, &self.evaluate(expr)?, &expr.span());
        self.keep(conformed)?.as_bool()
    }

    /// `text` from `dir`, or from the home folder after `~/`.
    pub fn path(&self, dir: &Path, text: &str) -> PathBuf {
        match (text.strip_prefix("~/"), self.context().env("HOME")) {
            (Some(rest), Some(home)) => dir.join(home).join(rest),
            _ => paths::resolve(dir, Path::new(text)),
        }
    }

    /// `expr` is the argument's own, or its default's.
    fn argument(&self, body: &Body, argument: &Argument, expr: &Expr) -> Option<Value> {
        let (name, rule) = (&argument.name, argument.rule);
        let is_read_elsewhere = matches!(rule.needed, Needed::AtLoad | Needed::ForInstances);
        if is_read_elsewhere || rule.shape == Shape::Dependencies {
            return None;
        }
        let Some(value) = self.evaluate(expr) else {
            return Some(Value::unknown());
        };
        let span = expr.span();
        let is_optional = !rule.required && !body.schema.one_of.contains(&rule.name);
        let conformed = match rule.shape {
            Shape::Any => Ok(value),
            _ if value.is_null() && rule.connection => Err(shape::invalid(name, "it is null", &span)
                .with_help("leave the argument out to use the default; a null would quietly reach another server")),
            _ if value.is_null() && is_optional => return None,
            wanted => shape::conform(name, wanted, &value, &span),
        };
        let Some(value) = self.keep(conformed) else {
            return Some(Value::unknown());
        };
        if self.mode == Mode::Run && rule.needed == Needed::BeforeRun && !value.is_wholly_known() {
            self.report(shape::needed_early(name, &span));
        }
        if self.mode == Mode::Check && rule.shape == Shape::Command && value.has_sensitive() {
            self.report(
                Diagnostic::warning(format!("`{name}` puts a sensitive value on a command line"))
                    .of_kind(ProblemKind::Sensitivity)
                    .at(&span, "other users of the machine can see it")
                    .with_help("pass it in `env`"),
            );
        }
        let is_secret =
            rule.secret || (body.schema.open && backend::SECRETS.contains(&name.as_str()));
        let is_secret = is_secret && !value.is_null();
        Some(value.sensitive_if(is_secret))
    }
}

impl<'a> Arguments<'a> {
    /// The value that is written in the block, and never the default.
    pub fn get(&self, rule: &Rule) -> Option<&Value> {
        #[cfg(test)]
        self.body.argument(rule);
        self.values.get(rule.name)
    }

    pub fn set(&mut self, rule: &Rule, value: Value) {
        self.values.insert(rule.name.to_owned(), value);
    }

    pub fn nested<'b>(&'b self, schema: &'b Schema) -> impl Iterator<Item = &'b Arguments<'a>> {
        (self.nested.iter()).filter(move |nested| nested.body.keyword == schema.keyword)
    }

    pub fn add_nested(&mut self, nested: Arguments<'a>) {
        self.nested.push(nested);
    }

    pub fn take_nested(&mut self, schema: &Schema) -> Vec<Arguments<'a>> {
        let is_wanted = |nested: &mut Arguments<'a>| nested.body.keyword == schema.keyword;
        self.nested.extract_if(.., is_wanted).collect()
    }

    /// Puts back the values of blocks that were taken out, each under a name.
    pub fn set_blocks(&mut self, schema: &Schema, blocks: BTreeMap<String, Value>) {
        if !blocks.is_empty() {
            let keyword = schema.keyword.to_owned();
            self.values.insert(keyword, Value::object(blocks));
        }
    }

    /// All of them as one object. A block that can repeat is a list.
    pub fn to_value(&self) -> Value {
        let mut all = self.values.clone();
        let mut repeated: BTreeMap<String, Vec<Value>> = BTreeMap::new();
        for nested in &self.nested {
            let keyword = nested.body.keyword.clone();
            if nested.body.schema.repeats {
                repeated.entry(keyword).or_default().push(nested.to_value());
            } else {
                all.insert(keyword, nested.to_value());
            }
        }
        for (keyword, blocks) in repeated {
            all.insert(keyword, Value::tuple(blocks));
        }
        Value::object(all)
    }

    /// The argument's expression, or the block's header.
    pub fn span(&self, rule: &Rule) -> Span {
        self.body
            .expr(rule)
            .map_or_else(|| self.body.header.clone(), |expr| expr.span())
    }

    /// The folder of the file that holds the argument that is being parsed, or else the block.
    /// The two differ for a default.
    pub fn dir(&self) -> &Path {
        let argument = self.parsing.get().and_then(|name| self.body.named(name));
        let span = argument.map_or(&self.body.header, |it| &it.name_span);
        span.file().dir()
    }

    pub fn path(&self, text: &str) -> PathBuf {
        self.reader.path(self.dir(), text)
    }

    pub fn reject(&self, rule: &Rule, why: &str) {
        self.reader
            .report(shape::invalid(rule.name, why, &self.span(rule)));
    }

    /// Reports each of these arguments that is sensitive. They name a stage's place, which the
    /// ledger stores and command lines show.
    pub fn refuse_sensitive(&self, names: &[&str]) {
        for &name in names {
            if self.values.get(name).is_some_and(Value::has_sensitive)
                && let Some(argument) = self.body.named(name)
            {
                let why = "it is sensitive, and would be kept in the ledger";
                let error = shape::invalid(name, why, &argument.expr.span())
                    .of_kind(ProblemKind::Sensitivity);
                self.reader
                    .report(error.with_help("if it is no secret, wrap it in nonsensitive()"));
            }
        }
    }

    /// `None` if the argument is left out, and the schema has no constant default for it.
    /// `parse` only sees a value that is wholly known.
    pub fn setting<T>(
        &self,
        rule: &Rule,
        parse: impl FnOnce(&Value) -> Result<T, String>,
    ) -> Option<Setting<T>> {
        let Some(value) = self.get(rule) else {
            return Some(self.or_default(None, parse(&rule.default.value()?).ok()?));
        };
        let outer = self.parsing.replace(Some(rule.name));
        let parsed = value.is_wholly_known().then(|| parse(value));
        self.parsing.set(outer);
        let parsed = parsed.and_then(|it| it.map_err(|why| self.reject(rule, &why)).ok());
        Some(Setting::new(parsed, value.has_sensitive(), self.span(rule)))
    }

    /// For a value that the config cannot hold as unknown. The default stands in for one that is
    /// unknown or invalid, which has been reported if it matters.
    pub fn known<T>(&self, rule: &Rule, parse: impl Fn(&Value) -> Result<T, String>) -> Option<T> {
        let value = self.setting(rule, &parse)?.into_known();
        value.or_else(|| parse(&rule.default.value()?).ok())
    }

    pub fn known_text<T>(&self, rule: &Rule, parse: fn(&str) -> Result<T, String>) -> Option<T> {
        self.known(rule, |value| parse(value.as_str().unwrap_or_default()))
    }

    /// For a required argument, which a `removed` block may leave out.
    pub fn or_unknown<T>(&self, setting: Option<Setting<T>>) -> Setting<T> {
        setting.unwrap_or_else(|| Setting::new(None, false, self.body.header.clone()))
    }

    pub fn or_default<T>(&self, setting: Option<Setting<T>>, default: T) -> Setting<T> {
        setting.unwrap_or_else(|| Setting::new(Some(default), false, self.body.header.clone()))
    }

    pub fn parsed<T>(
        &self,
        rule: &Rule,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Option<Setting<T>> {
        self.setting(rule, |value| parse(value.as_str().unwrap_or_default()))
    }

    pub fn text(&self, rule: &Rule) -> Option<Setting<String>> {
        self.parsed(rule, |text| Ok(text.to_owned()))
    }

    pub fn flag(&self, rule: &Rule) -> bool {
        self.known(rule, |value| Ok(value.as_bool())) == Some(Some(true))
    }

    pub fn timeout(&self, rule: &Rule) -> Option<Duration> {
        self.known_text(rule, literal::timeout)
    }

    /// The block's own engine, else the stack's.
    pub fn engine(&self, rule: &Rule) -> Option<Engine> {
        let own = self.known_text(rule, literal::engine);
        own.or(self.reader.context().stack().engine)
    }

    pub fn integers<T: TryFrom<i64>>(&self, rule: &Rule, range: RangeInclusive<i64>) -> Vec<T> {
        let all = self.known(rule, |value| match value.expose() {
            View::Sequence([]) => Err("the list is empty".to_owned()),
            View::Sequence(items) => items.iter().map(|item| integer(item, &range)).collect(),
            _ => Ok(vec![integer(value, &range)?]),
        });
        all.unwrap_or_default()
    }

    pub fn command(&self, rule: &Rule) -> Option<CommandSetting> {
        self.setting(rule, |value| Ok(shape::as_texts(value)))
    }

    pub fn paths(&self, rule: &Rule) -> Setting<Vec<PathBuf>> {
        let paths = self.setting(rule, |value| {
            let texts = shape::as_texts(value);
            Ok(texts.iter().map(|text| self.path(text)).collect())
        });
        self.or_default(paths, Vec::new())
    }

    /// The folder that a command runs in.
    pub fn working_dir(&self, rule: &Rule) -> Setting<PathBuf> {
        let written = self.parsed(rule, |text| Ok(self.path(text)));
        self.or_default(written, self.dir().to_path_buf())
    }

    pub fn env(&self, rule: &Rule) -> EnvSetting {
        let env = self.setting(rule, |value| match value.expose() {
            View::Mapping(entries) => Ok(entries
                .iter()
                .filter_map(|(name, value)| Some((name.clone(), shape::as_text(value)?)))
                .collect()),
            _ => Ok(BTreeMap::new()),
        });
        self.or_default(env, BTreeMap::new())
    }

    /// Whether `text` is a relative path whose first folder exists.
    pub fn starts_in_a_folder(&self, text: &str) -> bool {
        let first = text.split('/').next().unwrap_or_default();
        !first.is_empty() && self.dir().join(first).is_dir()
    }

    /// A folder or file, or a git repository in one of Terraform's forms.
    pub fn source(&self, text: &str) -> Result<Source, String> {
        if remote_source::is_git(text) && !self.starts_in_a_folder(text) {
            return remote_source::git(text).map(Source::Git);
        }
        if text.contains("://") || text.contains("::") {
            return Err(
                "it must be a local path, or a git repository written as git::URL//DIR?ref=REF"
                    .into(),
            );
        }
        Ok(Source::Local(self.path(text)))
    }

    pub fn entries(&self, rule: &Rule) -> Entries {
        let value = self.get(rule).cloned();
        let argument = self.body.argument(rule);
        let added = self.added_by_default.get(rule.name).into_iter().flatten();
        let mut entry_spans = BTreeMap::new();
        if let Some(default) = argument.and_then(Argument::default_expr) {
            let mut written = BTreeMap::from_iter(literal_entries(default));
            for name in added.clone() {
                let span = written.remove(name).unwrap_or_else(|| default.span());
                entry_spans.insert(name.clone(), span);
            }
        }
        let own = argument.filter(|it| !it.is_default).map(|it| &it.expr);
        entry_spans.extend(own.into_iter().flat_map(literal_entries));
        Entries {
            value: value.unwrap_or_else(|| Value::object(BTreeMap::new())),
            span: own.map_or_else(|| self.body.header.clone(), Expr::span),
            entry_spans,
            defaults: added.cloned().collect(),
        }
    }
}

pub fn integer<T: TryFrom<i64>>(value: &Value, range: &RangeInclusive<i64>) -> Result<T, String> {
    let (least, most) = (range.start(), range.end());
    let number = value.as_i64().filter(|number| range.contains(number));
    number
        .and_then(|number| T::try_from(number).ok())
        .ok_or_else(|| format!("it must be a whole number from {least} to {most}"))
}
