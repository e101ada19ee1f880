//! What a local module, chart, jobspec or pack takes and gives.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use regex::Regex;
use stack_hcl_parse::eval::{Value, View};
use stack_hcl_parse::stack::editor::{Code, Field, Interface, Role};
use stack_hcl_parse::syntax::SourceFile;
use stack_hcl_parse::syntax::drafts::{look_at, remembered};
use stack_hcl_parse::terraform::{Engine, ModuleTree};
use walkdir::WalkDir;

use crate::kinds::helm::declared_values;
use crate::kinds::terraform::project::variables::secret_inputs;

pub(super) fn of(code: &Code) -> Arc<Interface> {
    let read = || {
        Arc::new(match code {
            Code::Module(dir) => module(dir),
            Code::Chart(dir) => chart(dir),
            Code::Pack(dir) => {
                let file = SourceFile::read(&dir.join("variables.hcl"), "");
                file.map(|file| jobspec(&file)).unwrap_or_default()
            }
            Code::Jobspec(file) => jobspec(file),
        })
    };
    match code {
        Code::Jobspec(_) => read(),
        _ => remembered(|| format!("{code:?}"), read),
    }
}

fn variables(tree: &ModuleTree) -> Vec<Field> {
    let secrets = secret_inputs(tree);
    let variables = tree.root_variables().iter().map(|it| Field {
        ty: Some(it.constraint.ty()),
        description: it.description.clone(),
        default: (tree.variable(&it.name)).and_then(|id| tree.constant_argument(id, "default")),
        is_required: it.required,
        is_secret: secrets.contains(&it.name),
        span: Some(it.span.clone()),
        ..Field::new(&it.name, Role::Argument)
    });
    variables.collect()
}

fn module(dir: &Path) -> Interface {
    look_at(dir);
    let tree = ModuleTree::read(dir, Engine::Tofu, None, dir);
    let description = |name| match tree
        .constant_argument(tree.output(name)?, "description")?
        .expose()
    {
        View::String(text) => Some(text.to_owned()),
        _ => None,
    };
    let outputs = tree.root_outputs().iter().zip(tree.output_types());
    let outputs = outputs.map(|(it, ty)| Field {
        ty: Some(ty),
        description: description(&it.name),
        is_secret: it.sensitive,
        span: Some(it.span.clone()),
        ..Field::new(&it.name, Role::Attribute)
    });
    let (files, real) = (tree.files(), dir.canonicalize().ok());
    let own = files
        .into_iter()
        .filter(|it| it.parent() == real.as_deref());
    Interface {
        inputs: variables(&tree),
        outputs: outputs.collect(),
        entry: own.min_by_key(|it| !it.ends_with("main.tf")),
    }
}

fn jobspec(file: &Arc<SourceFile>) -> Interface {
    Interface {
        inputs: ModuleTree::of_jobspec(file)
            .map(|tree| variables(&tree))
            .unwrap_or_default(),
        outputs: Vec::new(),
        entry: Some(file.path().to_owned()),
    }
}

fn chart(dir: &Path) -> Interface {
    look_at(dir);
    let mut inputs = Vec::new();
    for declared in declared_values(dir, dir) {
        if let Some(field) = field_at(&mut inputs, &declared.path) {
            field.default = declared.default.as_ref().map(Value::from_json);
            let of_default = field.default.as_ref().filter(|it| !it.is_null());
            let noun = of_default.and_then(|it| it.noun().rsplit(' ').next());
            field.type_name = declared.ty.or(noun.map(str::to_owned));
            (field.description, field.span) = (declared.description, declared.span);
        }
    }
    for path in secret_values(dir) {
        if let Some(field) = field_at(&mut inputs, &path) {
            hide(field);
        }
    }
    let entries = ["values.yaml", "Chart.yaml"].map(|name| dir.join(name));
    Interface {
        inputs,
        outputs: Vec::new(),
        entry: entries.into_iter().find(|it| it.is_file()),
    }
}

fn hide(field: &mut Field) {
    field.is_secret = true;
    field.fields.iter_mut().for_each(hide);
}

/// The field at `path`, which is added if it is missing.
fn field_at<'a>(fields: &'a mut Vec<Field>, path: &[String]) -> Option<&'a mut Field> {
    let (name, rest) = path.split_first()?;
    if fields.iter().rev().all(|it| it.name != *name) {
        fields.push(Field::new(name, Role::Argument));
    }
    let field = fields.iter_mut().rfind(|it| it.name == *name)?;
    match rest {
        [] => Some(field),
        _ => field_at(&mut field.fields, rest),
    }
}

/// The values that the chart's templates put into a Secret, apart from its metadata and conditions.
fn secret_values(chart: &Path) -> Vec<Vec<String>> {
    static VALUE: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"\.Values((?:\.\w+)+)").ok());
    let mut found = Vec::new();
    let paths = WalkDir::new(chart.join("templates")).into_iter().flatten();
    let paths = paths
        .map(walkdir::DirEntry::into_path)
        .inspect(|path| drop(look_at(path)));
    for file in paths
        .filter(|it: &PathBuf| it.is_file())
        .flat_map(|it| SourceFile::read(&it, ""))
    {
        let is_secret =
            |text: &&str| (text.lines()).any(|it| it.replace(['"', ' '], "") == "kind:Secret");
        for document in file.text().split("\n---").filter(is_secret) {
            let mut is_metadata = false;
            for line in document.lines() {
                if line.starts_with(char::is_alphabetic) {
                    is_metadata = !line.starts_with("data:") && !line.starts_with("stringData:");
                }
                let action = line.trim_start_matches([' ', '{', '-']);
                let is_test = (action.starts_with("if ") || action.starts_with("else if "))
                    && line.matches("{{").count() == 1;
                let uses = VALUE.iter().flat_map(|it| it.captures_iter(line));
                let paths = uses
                    .filter(|_| !is_metadata && !is_test)
                    .filter_map(|it| it.get(1));
                found.extend(
                    paths.map(|it| it.as_str().split('.').skip(1).map(str::to_owned).collect()),
                );
            }
        }
    }
    found
}
