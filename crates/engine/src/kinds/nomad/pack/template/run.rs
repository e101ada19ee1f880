//! Parses and executes templates, with the functions that need more than their arguments.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use gotmpl::parse::Parser;
use gotmpl::{FuncMap, Template, TemplateError};
use sha2::{Digest, Sha256};
use stack_hcl_parse::syntax::{Diagnostic, Diagnostics, SourceFile, Span};

use super::context;
use super::rewrite::{AT, DECIDE, FIELD, GUARD, ITERATE, Rewriter};
use super::state::{Run, Trees};
use crate::kinds::nomad::pack::data::{self, Data, UNKNOWN, dict, holds_unknown, is_unknown};
use crate::kinds::nomad::pack::functions::{self, Args, Outcome};
use crate::system::sync::locked;

const GO_FUNCTIONS: [&str; 19] = [
    "and", "call", "eq", "ge", "gt", "html", "index", "js", "le", "len", "lt", "ne", "not", "or",
    "print", "printf", "println", "slice", "urlquery",
];

/// What these give for a list or dict depends on each of its items.
const COMPARING_FUNCTIONS: [&str; 9] = [
    "compact",
    "deepEqual",
    "has",
    "sortAlpha",
    "uniq",
    "without",
    "merge",
    "mergeOverwrite",
    "dig",
];

const DEEPEST_TPL: usize = 8;
const MOST_ITERATIONS: u64 = 1_000_000;

type Function = (&'static str, Option<usize>, fn(&Arc<Run>, &Args) -> Outcome);

const FUNCTIONS: &[Function] = &[
    (AT, None, at),
    (FIELD, None, |_, args| context::field(args)),
    (GUARD, None, guard),
    (DECIDE, None, |run, args| guess(run, args, UNKNOWN.into())),
    (ITERATE, None, |run, args| {
        guess(run, args, dict([(UNKNOWN, UNKNOWN.into())]))
    }),
    ("fileContents", Some(1), |run, args| {
        read(run, run.setup.dir.join(args.text(0)?))
    }),
    ("fileRelative", Some(2), |run, args| {
        let folder = context::folder(args, 1)?;
        read(
            run,
            Path::new(&folder).join(args.text(0)?.trim_start_matches('/')),
        )
    }),
    ("packPath", Some(0), |run, _| {
        Ok(run.setup.pack.display().to_string().into())
    }),
    ("tpl", Some(2), tpl),
    ("env", Some(1), env),
    ("uuidv4", Some(0), uuid),
    // A branch that a guess or a disguise leads to may never be taken.
    ("fail", Some(1), |run, args| {
        match locked(&run.trace).has_guessed || run.setup.disguises_secrets {
            true => Ok("".into()),
            false => Err(args.text(0)?.to_owned()),
        }
    }),
];

fn has_function(name: &str) -> bool {
    GO_FUNCTIONS.contains(&name)
        || FUNCTIONS.iter().any(|it| it.0 == name)
        || context::FUNCTIONS.iter().any(|it| it.0 == name)
        || functions::all().any(|(known, _)| known == name)
}

/// The file itself, under its name, and each template that it defines.
pub(super) fn parse(file: &Arc<SourceFile>) -> Result<Trees, Diagnostics> {
    let parsed = Parser::new(file.text(), "[[", "]]").and_then(Parser::parse);
    let (whole, defined) = parsed.map_err(|error| {
        let problem = Diagnostic::error(format!("{} is not a valid template", file.name()));
        match error {
            TemplateError::Parse { line, message, .. }
            | TemplateError::Lex { line, message, .. } => {
                let before = file
                    .text()
                    .split_inclusive('\n')
                    .take(line.saturating_sub(1));
                problem.at(&span_from(file, before.map(str::len).sum(), "\n"), message)
            }
            other => problem.with_detail(other.to_string()),
        }
    })?;
    let defined = defined.into_iter().map(|it| (it.name.to_string(), it.body));
    let (mut trees, mut problems) = (Trees::new(), Diagnostics::new());
    for (name, mut tree) in defined.chain([(file.name().to_owned(), whole)]) {
        let mut rewriter = Rewriter {
            template: &name,
            has_function,
            problems: Vec::new(),
            variables: 0,
            unread: Vec::new(),
        };
        rewriter.list(&mut tree);
        for (offset, message) in rewriter.problems {
            problems.push(Diagnostic::error(message).at(&span_from(file, offset, "]]"), ""));
        }
        trees.insert(name, (tree, Arc::clone(file)));
    }
    problems.or(trees)
}

/// Up to `end`, or to the end of the line.
fn span_from(file: &Arc<SourceFile>, offset: usize, end: &str) -> Span {
    let start = file.text().floor_char_boundary(offset);
    let line = file
        .text()
        .split_at(start)
        .1
        .lines()
        .next()
        .unwrap_or_default();
    let length = line.split(end).next().unwrap_or_default().trim_end().len();
    Span::new(file, start..start + length)
}

pub(super) fn execute(
    run: &Arc<Run>,
    trees: &Trees,
    name: &str,
    dot: &Data,
) -> Result<String, String> {
    let mut all = FuncMap::new();
    let of_context = context::FUNCTIONS.iter().map(|it| (it.0.to_owned(), it));
    for (name, &(_, arity, function)) in functions::all().chain(of_context) {
        // The real secret passed, so a disguise that fails has to give just any other result.
        let is_lenient = run.setup.disguises_secrets;
        let function = move |args: &Args| match function(args) {
            Err(_) if is_lenient => Ok("x".into()),
            outcome => outcome,
        };
        all.insert(name.clone(), functions::checked(name, arity, function));
    }
    for &(name, arity, function) in FUNCTIONS {
        let run = Arc::clone(run);
        let function = move |args: &Args| function(&run, args);
        all.insert(
            name.to_owned(),
            functions::checked(name.to_owned(), arity, function),
        );
    }
    let mut template = Template::new("")
        .max_range_iters(MOST_ITERATIONS)
        .funcs(all);
    for (name, (tree, _)) in trees {
        template = template.add_parse_tree(name, tree.clone());
    }
    match template.execute_template_to_string(name, dot) {
        Ok(text) => Ok(text.replace("<no value>", "")),
        Err(TemplateError::Exec(why)) => Err(why),
        Err(other) => Err(other.to_string()),
    }
}

/// The text of `tpl` is not among the trees, so its errors point at the call.
fn at(run: &Arc<Run>, args: &Args) -> Outcome {
    if let Some((_, file)) = run.trees.get(args.text(0)?) {
        let offset = args.text(1)?.parse().unwrap_or_default();
        locked(&run.trace).action = Some(span_from(file, offset, "]]"));
    }
    Ok("".into())
}

fn guard(run: &Arc<Run>, args: &Args) -> Outcome {
    let name = args.text(0)?;
    let plain = name.strip_prefix("must").unwrap_or(name);
    let compares = COMPARING_FUNCTIONS
        .iter()
        .any(|it| it.eq_ignore_ascii_case(plain));
    let is_open = if compares { holds_unknown } else { is_unknown };
    if !args.all().iter().any(is_open) {
        return Ok(Data::Nil);
    }
    locked(&run.trace).reads_an_unknown_file |= matches!(name, "fileContents" | "fileRelative");
    Ok(UNKNOWN.into())
}

fn guess(run: &Arc<Run>, args: &Args, taken: Data) -> Outcome {
    let value = args.get(0)?;
    if !is_unknown(value) {
        return Ok(value.clone());
    }
    locked(&run.trace).has_guessed = true;
    Ok(if run.setup.skips_unknown_branches {
        Data::Nil
    } else {
        taken
    })
}

fn read(run: &Run, path: PathBuf) -> Outcome {
    let file = SourceFile::read(&path, path.display().to_string());
    locked(&run.trace).files.insert(path);
    file.map(|file| file.text().into())
        .map_err(|problem| problem.to_string())
}

fn tpl(run: &Arc<Run>, args: &Args) -> Outcome {
    let file = SourceFile::new("", "the text", args.text(0)?);
    let own = parse(&file).map_err(|problems| {
        let lines = problems
            .iter()
            .map(|problem| problem.clone().without_text().to_string());
        lines.collect::<Vec<_>>().join("\n")
    })?;
    if locked(&run.trace).depth >= DEEPEST_TPL {
        return Err("its text calls `tpl` on itself".to_owned());
    }
    let mut trees = run.trees.clone();
    trees.extend(own);
    locked(&run.trace).depth += 1;
    let text = execute(run, &trees, file.name(), args.get(1)?);
    locked(&run.trace).depth -= 1;
    text.map(Data::from)
}

fn env(run: &Arc<Run>, args: &Args) -> Outcome {
    locked(&run.trace).reads_env = true;
    let Some(env) = &run.setup.env else {
        return Ok(UNKNOWN.into());
    };
    let value = env.get(args.text(0)?);
    Ok(value.map_or_else(|| "".into(), |it| data::of(it, run.setup.disguises_secrets)))
}

fn uuid(run: &Arc<Run>, _: &Args) -> Outcome {
    let mut trace = locked(&run.trace);
    trace.uuids += 1;
    let digest = Sha256::digest(format!("{} {}", run.setup.seed, trace.uuids));
    let bytes = digest.first_chunk().copied().unwrap_or_default();
    Ok(uuid::Builder::from_random_bytes(bytes)
        .into_uuid()
        .to_string()
        .into())
}
