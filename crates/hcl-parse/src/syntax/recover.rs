//! Reads on after a syntax error, one top-level block at a time.

use std::ops::Range;
use std::sync::Arc;

use hcl::edit::structure::Body;

use super::diagnostic::Diagnostic;
use super::parse::{parse_body, parse_expression, salvage_body};
use super::scan::{Kind, Scanner, heredoc_start};
use super::source::{SourceFile, Span};

/// A file with more broken blocks than this is likely to be something else than HCL.
const MOST_BROKEN_BLOCKS: usize = 20;

pub(crate) struct Recovered {
    /// A value that could not be read is the bare name `_`.
    pub body: Body,
    pub errors: Vec<Diagnostic>,
    pub broken: Vec<BrokenBlock>,
}

/// A block with a syntax error, and what follows it up to the next block.
pub(crate) struct BrokenBlock {
    pub span: Span,
    /// The values that could not be read, if its mistakes are all in those. The body then has it.
    pub values: Option<Vec<Span>>,
}

/// All that can be read of `file`, whose top-level blocks start with one of `keywords`. It fails
/// with the first error if there is no telling the blocks apart.
pub(crate) fn recover_body(
    file: &Arc<SourceFile>,
    keywords: &[&str],
) -> Result<Recovered, Diagnostic> {
    file.check_size()?;
    let (mut errors, mut broken) = (Vec::new(), Vec::new());
    let first_error = match parse_body(file) {
        Ok(body) => {
            return Ok(Recovered {
                body,
                errors,
                broken,
            });
        }
        Err(error) => error,
    };
    let mut mended = file.text().to_owned();
    for range in blocks(file.text(), keywords) {
        let block = Span::new(file, range.clone());
        let Err(error) = parse_alone(&block, parse_body) else {
            continue;
        };
        if broken.len() == MOST_BROKEN_BLOCKS {
            return Err(first_error);
        }
        errors.push(error);
        let values = salvage_body(&alone(&block))
            .map(|(_, values)| Vec::from_iter(values.iter().map(|it| within(&block, it))));
        for (position, value) in values.iter().flatten().enumerate() {
            overwrite(&mut mended, value.range(), "_");
            if position > 0 {
                errors.extend(parse_alone(value, parse_expression).err());
            }
        }
        if values.is_none() {
            overwrite(&mut mended, range, "");
        }
        broken.push(BrokenBlock {
            span: block,
            values,
        });
    }
    match parse_body(&SourceFile::new(file.path(), file.name(), mended)) {
        Ok(body) if !errors.is_empty() => Ok(Recovered {
            body,
            errors,
            broken,
        }),
        _ => Err(first_error),
    }
}

fn alone(part: &Span) -> Arc<SourceFile> {
    SourceFile::new(part.file().path(), part.file().name(), part.text())
}

/// `inner` is a span of the text of `part` alone.
fn within(part: &Span, inner: &Span) -> Span {
    let (offset, Range { start, end }) = (part.range().start, inner.range());
    Span::new(part.file(), offset + start..offset + end)
}

fn parse_alone<T>(
    part: &Span,
    parse: fn(&Arc<SourceFile>) -> Result<T, Diagnostic>,
) -> Result<T, Diagnostic> {
    parse(&alone(part)).map_err(|error| error.map_spans(|span| within(part, span)))
}

/// Every other byte keeps its offset.
fn overwrite(text: &mut String, range: Range<usize>, word: &str) {
    let padding = " ".repeat(range.len().saturating_sub(word.len()));
    text.replace_range(range, &format!("{word}{padding}"));
}

/// Splits `text` before each block's header. Brackets and quotes cannot be trusted here, so a
/// header is known by its line alone: it is indented no further than the header before it.
fn blocks(text: &str, keywords: &[&str]) -> Vec<Range<usize>> {
    let (mut starts, mut at, mut deepest) = (vec![0], 0, usize::MAX);
    while let Some(line) = text
        .get(at..)
        .and_then(|it| it.split_inclusive('\n').next())
    {
        let indent = line.len() - line.trim_start().len();
        if indent <= deepest && is_header(line, keywords) {
            starts.push(at);
            deepest = indent;
        }
        let after = text.get(at + line.len()..).unwrap_or_default();
        at += line.len() + continuation(line, after).unwrap_or(0);
    }
    starts.push(text.len());
    starts.dedup();
    let ends = starts.iter().skip(1);
    starts.iter().zip(ends).map(|(a, b)| *a..*b).collect()
}

fn is_header(line: &str, keywords: &[&str]) -> bool {
    let mut words = line
        .split([' ', '\t', '"', '{'])
        .filter(|it| !it.is_empty());
    let before_brace = line.split_once('{').map(|(before, _)| before);
    words.next().is_some_and(|word| keywords.contains(&word))
        && before_brace.is_some_and(|it| !it.contains(['=', ':']))
}

/// The length of the lines of `after` that belong to a heredoc or a comment which `line` opens.
fn continuation(line: &str, after: &str) -> Option<usize> {
    if !line.contains("<<") && !line.contains("/*") {
        return None;
    }
    let last = Scanner::new(line).last()?;
    let token = line.get(last.range)?;
    let delimiter = match last.kind {
        Kind::OpenTemplate => Some(heredoc_start(token)?.0),
        Kind::Comment if token.starts_with("/*") && !token.contains("*/") => None,
        _ => return None,
    };
    let mut length = 0;
    for line in after.split_inclusive('\n') {
        length += line.len();
        if delimiter.map_or_else(|| line.contains("*/"), |it| line.trim() == it) {
            return Some(length);
        }
    }
    // It runs to the end of the file, so nothing after it is known to be code.
    Some(length)
}

/// The syntax errors in another tool's file. That tool's parser may know more than ours, so they
/// are warnings unless no parser could take the text.
pub(crate) fn foreign_errors(file: &Arc<SourceFile>, keywords: &[&str]) -> Vec<Diagnostic> {
    let errors = recover_body(file, keywords).map_or_else(|error| vec![error], |it| it.errors);
    if errors.is_empty() || is_unbalanced(file.text()) {
        return errors;
    }
    let note = "`stack` cannot check this part. It does no harm if the tool itself takes the file.";
    let doubtful = |error: Diagnostic| error.into_warning().with_detail(note);
    errors.into_iter().map(doubtful).collect()
}

/// Whether a bracket, a quote or a heredoc lacks its other half.
fn is_unbalanced(text: &str) -> bool {
    let mut depth = 0_usize;
    for token in Scanner::new(text) {
        match token.kind {
            Kind::Open | Kind::OpenTemplate | Kind::OpenSequence => depth += 1,
            Kind::Close | Kind::CloseTemplate | Kind::CloseSequence if depth == 0 => return true,
            Kind::Close | Kind::CloseTemplate | Kind::CloseSequence => depth -= 1,
            _ => {}
        }
    }
    depth > 0
}
