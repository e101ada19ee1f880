//! Files, paths and templates. Relative paths start from the folder of the expression's file.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::signature::Kind::{Any, Bool, Text};
use super::signature::{Answer, Call, Fault, Function, function};
use crate::eval::limits::{MIB, TEXT_BYTES};
use crate::eval::values::{Type, Value};
use crate::syntax::{Diagnostic, SourceFile, drafts};

pub(super) const FUNCTIONS: &[Function] = &[
    function("abspath", &[Text], Text, absolute),
    function("basename", &[Text], Text, base_name),
    function("dirname", &[Text], Text, |call| {
        let path = call.text(0)?;
        Ok(Value::string(clean(path.trim_end_matches(|it| it != '/'))))
    }),
    function("file", &[Text], Text, |call| {
        read_text(call).map(Value::string)
    }),
    function("filebase64", &[Text], Text, |call| {
        Ok(Value::string(STANDARD.encode(read(call)?)))
    }),
    function("fileexists", &[Text], Bool, exists),
    function("fileset", &[Text, Text], Any, file_set),
    function("pathexpand", &[Text], Text, |call| {
        expand_home(call).map(Value::string)
    }),
    function("templatefile", &[Text, Any], Any, template_file)
        .unfiltered()
        .quick(),
    function("templatestring", &[Text, Any], Any, template_string)
        .unfiltered()
        .quick(),
];

/// How many steps one access to the file system counts as.
const STEPS_PER_FILE: usize = 20;

/// Drops `.`, `..` and repeated slashes, without looking at the disk.
fn clean(path: &str) -> String {
    path_clean::clean(path).to_string_lossy().into_owned()
}

fn base_name(call: &mut Call) -> Answer {
    let path = call.text(0)?;
    let last = path.rsplit('/').find(|part| !part.is_empty());
    let nameless = if path.is_empty() { "." } else { "/" };
    Ok(Value::string(last.unwrap_or(nameless)))
}

fn absolute(call: &mut Call) -> Answer {
    let path = Path::new(".").join(call.evaluator.dir).join(call.text(0)?);
    let path = std::path::absolute(path)
        .map_err(|error| Fault::new("cannot find the current folder").quoting(error))?;
    Ok(Value::string(clean(&path.to_string_lossy())))
}

fn expand_home(call: &Call) -> Answer<String> {
    let path = call.text(0)?;
    let Some(rest) = path.strip_prefix('~') else {
        return Ok(path.to_owned());
    };
    if !rest.is_empty() && !rest.starts_with('/') {
        let problem = "another user's home folder cannot be expanded";
        return Err(Fault::argument(0, problem));
    }
    let home = call.evaluator.scope.env("HOME").filter(|it| !it.is_empty());
    let home =
        home.ok_or_else(|| Fault::argument(0, "`~` cannot be expanded, since HOME is not set"))?;
    Ok(clean(&format!("{home}/{rest}")))
}

fn resolve(call: &mut Call) -> Answer<PathBuf> {
    call.evaluator.spend(STEPS_PER_FILE, call.node)?;
    let path = expand_home(call)?;
    Ok(Path::new(".").join(call.evaluator.dir).join(path))
}

fn locate(call: &mut Call) -> Answer<PathBuf> {
    resolve(call).inspect(|path| call.evaluator.scope.note_file(path))
}

fn about_path(call: &Call, problem: impl Into<String>) -> Fault {
    Fault::argument(0, problem).quoting(call.text(0).unwrap_or_default())
}

pub(super) fn unreadable(call: &Call, error: &io::Error) -> Fault {
    let problem = match error.kind() {
        io::ErrorKind::NotFound => "there is no such file (paths start from this file's folder)",
        kind => &format!("the file cannot be read ({kind})"),
    };
    about_path(call, problem)
}

fn require_regular(call: &Call, metadata: &std::fs::Metadata) -> Answer<()> {
    let what = match metadata {
        _ if metadata.is_file() => return Ok(()),
        _ if metadata.is_dir() => "a folder",
        _ => "a device, pipe or socket",
    };
    Err(about_path(call, format!("this is {what}, not a file")))
}

/// Opens the file that the first argument names. It is looked at first, since opening a pipe waits.
pub(super) fn open(call: &mut Call, limit: usize) -> Answer<impl Read + use<>> {
    let path = locate(call)?;
    let metadata = path.metadata().map_err(|error| unreadable(call, &error))?;
    require_regular(call, &metadata)?;
    if metadata.len() > limit as u64 {
        let problem = format!("the file is too large (the limit is {} MiB)", limit / MIB);
        return Err(Fault::limit(problem).quoting(call.text(0)?));
    }
    let file = File::open(path).map_err(|error| unreadable(call, &error))?;
    Ok(file.take(limit as u64 + 1))
}

fn read(call: &mut Call) -> Answer<Vec<u8>> {
    if let Some(text) = drafts::look_at(&locate(call)?) {
        return Ok(text.as_bytes().to_vec());
    }
    let mut bytes = Vec::new();
    open(call, TEXT_BYTES)?
        .read_to_end(&mut bytes)
        .map_err(|error| unreadable(call, &error))?;
    Ok(bytes)
}

fn read_text(call: &mut Call) -> Answer<String> {
    let problem = "the file is not UTF-8 text; save it as UTF-8, or use filebase64()";
    String::from_utf8(read(call)?).map_err(|_| about_path(call, problem))
}

fn exists(call: &mut Call) -> Answer {
    match locate(call)?.metadata() {
        Ok(metadata) => require_regular(call, &metadata).map(|()| Value::bool(true)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Value::bool(false)),
        Err(error) => Err(unreadable(call, &error)),
    }
}

/// The files that match, named from the given folder.
fn file_set(call: &mut Call) -> Answer {
    let pattern = clean(call.text(1)?.trim_start_matches('/'));
    let glob = globset::GlobBuilder::new(&pattern)
        .literal_separator(true)
        .empty_alternates(true)
        .build();
    let glob =
        glob.map_err(|error| Fault::argument(1, "the pattern is not valid").quoting(error.kind()))?;
    let matcher = globset::GlobSet::new([glob])
        .map_err(|error| Fault::argument(1, "the pattern is too complex").quoting(error.kind()))?;

    // Only the folders that the pattern can reach are read.
    let wildcards = ['*', '?', '[', '{', '\\'];
    let literal = pattern.split(wildcards).next().unwrap_or_default();
    let prefix = literal.trim_end_matches(|it| it != '/');
    let levels = pattern.matches('/').count() - prefix.matches('/').count() + 1;
    let folder = resolve(call)?;
    call.evaluator.scope.note_file(&folder.join(&pattern));
    let start = folder.join(prefix);
    let is_recursive = pattern.contains("**");
    let walk = walkdir::WalkDir::new(&start)
        .follow_links(true)
        .min_depth(1)
        .max_depth(if is_recursive { usize::MAX } else { levels });

    let mut names = Vec::new();
    // `.stack` changes on every run, and holds nothing of the user's.
    for entry in walk
        .into_iter()
        .filter_entry(|entry| entry.file_name() != ".stack")
    {
        call.evaluator.spend(STEPS_PER_FILE, call.node)?;
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) => match error.io_error().map(io::Error::kind) {
                Some(io::ErrorKind::PermissionDenied) => {
                    return Err(Fault::new("a folder cannot be read").quoting(error));
                }
                // A missing folder, a broken link or a loop of links holds no files.
                _ => continue,
            },
        };
        let inside = entry.path().strip_prefix(&start).unwrap_or(entry.path());
        let name = format!("{prefix}{}", inside.to_string_lossy());
        if entry.file_type().is_file() && matcher.is_match(&name) {
            call.evaluator.scope.note_file(entry.path());
            names.push(Value::string(name));
        }
    }
    Ok(Value::set(Type::String, names))
}

fn template_file(call: &mut Call) -> Answer {
    if !call.arguments.iter().all(Value::is_known) {
        if call.arguments.first().is_some_and(Value::is_known) {
            // It will be read once its variables are known.
            let text = read_text(call).unwrap_or_default();
            call.evaluator.report_skipped_reads(&text);
        }
        return Ok(call.undecided(Type::Any));
    }
    let (path, text) = (locate(call)?, read_text(call)?);
    let text = text.strip_prefix('\u{feff}').unwrap_or(&text);
    let source = SourceFile::new(path, call.text(0)?, text);
    render(call, &source)
}

fn template_string(call: &mut Call) -> Answer {
    if !call.arguments.iter().all(Value::is_known) {
        return Ok(call.undecided(Type::String));
    }
    let source = SourceFile::new(call.evaluator.file.path(), "(template)", call.text(0)?);
    let result = render(call, &source)?;
    result
        .convert(&Type::String)
        .map_err(|problem| Fault::new("the template must give a string").quoting(problem))
}

fn render(call: &mut Call, source: &Arc<SourceFile>) -> Answer {
    let variables = call.mapping(1)?.clone();
    let is_hidden = !call.evaluator.may_quote(call.value(0)?);
    let is_marked = call.arguments.iter().any(Value::is_sensitive);
    let (evaluator, node) = (&mut *call.evaluator, call.node);
    evaluator.spend(variables.len(), node)?;

    let outer = evaluator.within_sensitive;
    evaluator.within_sensitive |= is_marked;
    let outcome = evaluator.tentatively(|it| it.included_template(source, &variables, node));
    evaluator.within_sensitive = outer;
    let mut problems = match outcome {
        Ok(value) => return Ok(value.sensitive_if(is_marked)),
        Err(problems) => problems,
    };
    // An error in a template shows its name and its lines.
    if is_hidden {
        let span = evaluator.span(node);
        evaluator.relocate_exhaustion(&span);
        problems.sort_by_key(|problem| problem.catchable);
        problems.truncate(1);
        let label = "the reason is withheld, since the template is sensitive";
        for problem in &mut problems {
            problem.diagnostic = Diagnostic::error("the template failed")
                .at(&span, label)
                .with_help("to see it, wrap the first argument in nonsensitive()");
        }
    }
    Ok(evaluator.report_all(problems)?)
}
