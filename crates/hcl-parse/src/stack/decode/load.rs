//! Finds a stack's files and reads each once.

use std::collections::{HashSet, VecDeque};
use std::path::{Component, Path, PathBuf};

use globset::GlobBuilder;
use walkdir::WalkDir;

use super::decoder::Decoder;
use super::implicit;
use crate::stack::disk::module_folder;
use crate::stack::disk::paths::{self, STACK_FILE};
use crate::stack::model::stack::Stack;
use crate::syntax::{Diagnostic, Diagnostics, SourceFile, Span, did_you_mean};

impl Stack {
    /// A best-effort model, and every problem with it.
    ///
    /// Reads `file`; else the stack file in `dir`; else the Terraform files in `dir`, as a stack of
    /// one stage; else the nearest stack file above.
    pub fn load(dir: &Path, file: Option<&Path>) -> (Option<Stack>, Diagnostics) {
        find(dir, file).unwrap_or_else(|problem| (None, problem.into()))
    }
}

fn find(dir: &Path, file: Option<&Path>) -> Result<(Option<Stack>, Diagnostics), Diagnostic> {
    let dir = dir.canonicalize().map_err(|error| {
        Diagnostic::error(format!("cannot open the folder {}: {error}", dir.display()))
    })?;
    if let Some(file) = file {
        let path = dir.join(file);
        if !path.is_dir() {
            let found = read(&path);
            let is_hcl = match &found {
                Ok((stack, _)) => !stack.as_ref().is_some_and(Stack::has_syntax_errors),
                Err(problem) => problem.labels().is_empty(),
            };
            return match of_another_format(file) {
                Some(problem) if !is_hcl => Err(problem),
                _ => found,
            };
        }
        let folder = identity(&path);
        return match nearest_stack_file(&folder) {
            Some(own) if own.parent() == Some(&folder) => read(&own),
            above if module_folder::has_terraform_files(&folder) => {
                Ok(implicit::load(&folder, above.as_deref()))
            }
            _ => Err(no_stack(&folder, &file.display().to_string())),
        };
    }
    match nearest_stack_file(&dir) {
        Some(path) if path.parent() == Some(&dir) => read(&path),
        above if module_folder::has_terraform_files(&dir) => {
            Ok(implicit::load(&dir, above.as_deref()))
        }
        Some(path) => read(&path),
        None => Err(no_stack(&dir, &format!("{} or above it", dir.display()))),
    }
}

/// A broken link counts, so that it is reported and not passed over.
fn nearest_stack_file(dir: &Path) -> Option<PathBuf> {
    let mut paths = dir.ancestors().map(|dir| dir.join(STACK_FILE));
    paths.find(|path| path.symlink_metadata().is_ok())
}

/// `searched` says where no stack file was found.
fn no_stack(dir: &Path, searched: &str) -> Diagnostic {
    let names = paths::names_in(dir);
    let of_a_tool = names.iter().find_map(|name| importer_of(name));
    let in_another_format = |name: &&String| name.starts_with("stack.") && is_yaml_or_json(name);
    let others = names.iter().filter(|name| !is_yaml_or_json(name));
    let help = if let Some(close) = did_you_mean(STACK_FILE, others) {
        format!("rename {close} to {STACK_FILE}, or pass `-f {close}`")
    } else if let Some(tool) = of_a_tool {
        format!(
            "this folder has {tool} files: run `stack import {tool}` in it to write one from them"
        )
    } else if let Some(name) = names.iter().find(in_another_format) {
        format!(
            "{name} is not read, as a stack file is written in HCL; `stack init` writes a first one"
        )
    } else {
        "create one with `stack init`, or point at a stack with `-C DIR` or `-f FILE`".to_owned()
    };
    let message = format!("there is no {STACK_FILE} in {searched}, and no Terraform file");
    Diagnostic::error(message).with_help(help)
}

/// The tool that has files of this name, if `stack import` reads them.
fn importer_of(name: &str) -> Option<&'static str> {
    match name.split('.').next()? {
        "terragrunt" => Some("terragrunt"),
        "root" if name == "root.hcl" => Some("terragrunt"),
        "helmfile" => Some("helmfile"),
        _ => None,
    }
}

fn is_yaml_or_json(name: &str) -> bool {
    let endings = [".yaml", ".yml", ".json", ".gotmpl"];
    endings.iter().any(|ending| name.ends_with(ending))
}

/// Helm's `-f` names a values file, and Helmfile's a helmfile. Their text is not shown, as a values
/// file may hold secrets.
fn of_another_format(file: &Path) -> Option<Diagnostic> {
    let name = file.file_name()?.to_string_lossy();
    if !is_yaml_or_json(&name) {
        return None;
    }
    let file = file.display();
    let help = match importer_of(&name) {
        Some("helmfile") => format!("`stack import helmfile --from {file}` writes one from it"),
        _ => format!(
            "name a chart's values in its stage, as values_files = [\"{file}\"]; `--var-file {file}` sets the stack's variables"
        ),
    };
    let message = format!("`-f` names a stack file, which is HCL, and {file} is not");
    Some(Diagnostic::error(message).with_help(help))
}

fn read(path: &Path) -> Result<(Option<Stack>, Diagnostics), Diagnostic> {
    let path = in_real_folder(path)?;
    let root = path.parent().unwrap_or(&path);
    let mut decoder = Decoder::new(root);
    let mut patterns =
        VecDeque::from(decoder.file(&SourceFile::read(&path, paths::shown(root, &path))?)?);
    let mut seen = HashSet::from([identity(&path)]);
    while let Some((pattern, span)) = patterns.pop_front() {
        let found = expand(&pattern, &span).unwrap_or_else(|problem| {
            decoder.unreadable(problem);
            Vec::new()
        });
        for path in found.iter().filter(|path| seen.insert(identity(path))) {
            let file = in_real_folder(path)
                .and_then(|path| SourceFile::read(&path, paths::shown(root, &path)));
            let file = file.map_err(|problem| problem.at(&span, "included here"));
            match file.and_then(|file| decoder.file(&file)) {
                Ok(more) => patterns.extend(more),
                Err(problem) => decoder.unreadable(problem),
            }
        }
    }
    let (stack, problems) = decoder.finish();
    Ok((Some(stack), problems))
}

fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_path_buf())
}

/// Resolves the links in a file's folder. A file that is itself a link is not followed, so that one
/// file can serve several folders.
fn in_real_folder(path: &Path) -> Result<PathBuf, Diagnostic> {
    let (Some(dir), Some(name)) = (path.parent(), path.file_name()) else {
        let message = format!("{} is not a file", path.display());
        return Err(Diagnostic::error(message));
    };
    let dir = dir
        .canonicalize()
        .map_err(|error| Diagnostic::error(format!("cannot read {}: {error}", path.display())))?;
    Ok(dir.join(name))
}

/// The files that an `include` pattern names, in order. As in a shell, wildcards skip hidden names.
fn expand(pattern: &str, span: &Span) -> Result<Vec<PathBuf>, Diagnostic> {
    let is_plain = |part: &Component<'_>| {
        let name = part.as_os_str().to_string_lossy();
        !name.contains(['*', '?', '[', '{'])
    };
    let parts = Path::new(pattern).components();
    let plain: PathBuf = parts.clone().take_while(is_plain).collect();
    let base = paths::resolve(span.file().dir(), &plain);
    let wild: PathBuf = parts.skip_while(is_plain).collect();
    if wild.as_os_str().is_empty() {
        if !base.is_dir() {
            return Ok(vec![base]);
        }
        let message = format!("`include` takes files, and {pattern} is a folder");
        let help = format!("write \"{}/*.hcl\"", pattern.trim_end_matches('/'));
        return Err(Diagnostic::error(message).at(span, "").with_help(help));
    }
    let text = wild.to_string_lossy();
    let glob = GlobBuilder::new(&text)
        .literal_separator(true)
        .build()
        .map_err(|error| {
            Diagnostic::error(format!("invalid `include` pattern: {}", error.kind())).at(span, "")
        })?;
    let glob = glob.compile_matcher();
    let depth = if text.contains("**") {
        usize::MAX
    } else {
        wild.components().count()
    };
    let hidden_too = text.starts_with('.') || text.contains("/.");
    let walk = WalkDir::new(&base)
        .min_depth(1)
        .max_depth(depth)
        .follow_links(depth != usize::MAX)
        .sort_by_file_name();
    let found: Vec<_> = walk
        .into_iter()
        .filter_entry(|entry| hidden_too || !entry.file_name().as_encoded_bytes().starts_with(b"."))
        .flatten()
        .inspect(|entry| {
            if entry.file_type().is_dir() {
                crate::syntax::drafts::look_at(entry.path());
            }
        })
        .map(walkdir::DirEntry::into_path)
        .filter(|path| path.strip_prefix(&base).is_ok_and(|it| glob.is_match(it)) && path.is_file())
        .collect();
    if found.is_empty() {
        let message = format!("the `include` pattern {pattern:?} matches no file");
        return Err(Diagnostic::warning(message).at(span, ""));
    }
    Ok(found)
}
