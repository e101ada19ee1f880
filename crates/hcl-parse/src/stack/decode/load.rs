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
        let mut path = dir.join(file);
        if path.is_dir() {
            path.push(STACK_FILE);
        }
        return read(&path);
    }
    // A broken link counts, so that it is reported and not passed over.
    let nearest = dir
        .ancestors()
        .map(|dir| dir.join(STACK_FILE))
        .find(|path| path.symlink_metadata().is_ok());
    match nearest {
        Some(path) if path.parent() == Some(&dir) => read(&path),
        above if module_folder::has_terraform_files(&dir) => {
            Ok(implicit::load(&dir, above.as_deref()))
        }
        Some(path) => read(&path),
        None => {
            let message = format!(
                "there is no {STACK_FILE} in {} or above it, and no Terraform file",
                dir.display()
            );
            let help = match did_you_mean(STACK_FILE, paths::names_in(&dir)) {
                Some(close) => format!("rename {close} to {STACK_FILE}, or pass `-f {close}`"),
                None => {
                    "create one with `stack init`, or point at a stack with `-C DIR` or `-f FILE`"
                        .to_string()
                }
            };
            Err(Diagnostic::error(message).with_help(help))
        }
    }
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
