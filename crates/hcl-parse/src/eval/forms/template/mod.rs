//! Templates: quoted strings, heredocs, and the text given to the template functions.

pub(in crate::eval) mod pieces;

use std::collections::BTreeMap;
use std::sync::Arc;

use hcl::edit::expr::Expression;
use hcl::edit::template::{HeredocTemplate, Template};

use super::iteration::Inherited;
use crate::eval::evaluator::{Evaluator, Outcome};
use crate::eval::limits::TEMPLATE_DEPTH;
use crate::eval::references::template_references;
use crate::eval::values::{Type, Value, View};
use crate::syntax::{Diagnostic, SourceFile, Span};
use pieces::{Form, Piece, pieces};

#[derive(Default)]
struct Output {
    text: String,
    inherited: Inherited,
    /// The condition or the collection of a directive is unknown.
    has_skipped: bool,
}

impl Evaluator<'_> {
    pub(in crate::eval) fn quoted_template(
        &mut self,
        template: &Template,
        node: &Expression,
    ) -> Outcome {
        self.template(template, Form::Quoted, node)
    }

    pub(in crate::eval) fn heredoc(
        &mut self,
        heredoc: &HeredocTemplate,
        node: &Expression,
    ) -> Outcome {
        let span = self.span(node);
        let form = if span.text().starts_with("<<-") {
            Form::IndentedHeredoc(span.file().text())
        } else {
            Form::Heredoc
        };
        self.template(&heredoc.template, form, node)
    }

    /// Renders `source`, which sees `variables` and nothing else. `call` is where it is used.
    pub(in crate::eval) fn included_template(
        &mut self,
        source: &Arc<SourceFile>,
        variables: &BTreeMap<String, Value>,
        call: &Expression,
    ) -> Outcome {
        if self.template_depth >= TEMPLATE_DEPTH {
            let label = format!("the limit is {TEMPLATE_DEPTH} levels");
            return self.refuse(
                Diagnostic::error("templates are nested too deeply")
                    .at(&self.span(call), label)
                    .with_help("check whether a template includes itself"),
            );
        }
        // Parsing is slow compared with a step, and the tree is far larger than its text.
        let controls = source.text().matches('{').count();
        self.spend(200 + source.text().len() / 8 + controls * 20, call)?;
        let template = parse(source).or_else(|diagnostic| self.report(diagnostic))?;
        self.check_variables(source, &template, variables, call)?;

        let bindings = std::mem::replace(&mut self.bindings, Vec::from_iter(variables.clone()));
        let file = std::mem::replace(&mut self.file, Arc::clone(source));
        self.template_depth += 1;
        let outcome = self.template(&template, Form::File, &template);
        self.template_depth -= 1;
        (self.bindings, self.file) = (bindings, file);
        outcome
    }

    fn check_variables(
        &mut self,
        source: &Arc<SourceFile>,
        template: &Template,
        variables: &BTreeMap<String, Value>,
        call: &Expression,
    ) -> Outcome<()> {
        let mut outcome = Ok(());
        let mut reported = std::collections::BTreeSet::new();
        for used in template_references(source, template) {
            if variables.contains_key(&used.root) || !reported.insert(used.root.clone()) {
                continue;
            }
            let names = variables.keys().filter(|_| !self.within_sensitive);
            let diagnostic = Diagnostic::error(format!("the template is given no `{}`", used.root))
                .at(&used.span, "used here")
                .at(&self.span(call), "rendered here")
                .with_help("add it to the second argument, or write `$${` for a literal `${`")
                .suggest(&used.root, names);
            outcome = self.report(diagnostic);
        }
        outcome
    }

    fn template(
        &mut self,
        template: &Template,
        form: Form<'_>,
        node: &impl hcl::edit::Span,
    ) -> Outcome {
        let span = self.span(node);
        let pieces = pieces(template, form);
        self.spend(pieces.len(), node)?;
        self.spend_on(span.range().len(), node)?;
        // A lone interpolation keeps its type.
        if let [Piece::Interpolation(only)] = pieces[..] {
            return self.evaluate(only);
        }
        let mut output = Output::default();
        self.write(&pieces, &mut output, &WholeTemplate(span.range()))?;
        if output.has_skipped {
            self.report_skipped_reads(match form {
                Form::File => span.file().text(),
                _ => span.text(),
            });
        }
        let value = if output.inherited.unknown {
            self.scope.note_partial_text(&output.text);
            Value::unknown_of(Type::String)
        } else {
            Value::string(output.text)
        };
        Ok(value.sensitive_if(output.inherited.sensitive))
    }

    fn write(
        &mut self,
        mut pieces: &[Piece<'_>],
        output: &mut Output,
        whole: &WholeTemplate,
    ) -> Outcome<()> {
        let mut outcome = Ok(());
        while let Some((piece, rest)) = pieces.split_first() {
            let (body, otherwise, rest) = match piece {
                Piece::If(_) | Piece::For(_) => split_block(rest),
                _ => (&[][..], &[][..], rest),
            };
            self.spend(1 + (body.len() + otherwise.len()) / 16, whole)?;
            let written = match piece {
                Piece::Text(text) => self.append(text, output, whole),
                Piece::Interpolation(node) => self.interpolate(node, output, whole),
                Piece::If(condition) => self.deeper(whole, |this| {
                    let condition =
                        this.evaluate_as(condition, &Type::Bool, "invalid condition")?;
                    output.inherited.absorb(&condition);
                    output.has_skipped |= !condition.is_known();
                    match condition.expose() {
                        View::Bool(true) => this.write(body, output, whole),
                        View::Bool(false) => this.write(otherwise, output, whole),
                        _ => Ok(()),
                    }
                }),
                Piece::For(head) => self.deeper(whole, |this| {
                    let collection =
                        this.repeat(*head, &mut |this| this.write(body, output, whole))?;
                    output.inherited.absorb(&collection);
                    output.has_skipped |= !collection.is_known();
                    Ok(())
                }),
                Piece::Else | Piece::End => Ok(()),
            };
            outcome = outcome.and(written);
            if output.text.len() > crate::eval::limits::TEXT_BYTES {
                break;
            }
            pieces = rest;
        }
        outcome
    }

    fn interpolate(
        &mut self,
        node: &Expression,
        output: &mut Output,
        whole: &WholeTemplate,
    ) -> Outcome<()> {
        let value = self.evaluate_as(node, &Type::String, "cannot put this value in a string")?;
        output.inherited.absorb(&value);
        self.append(value.as_str().unwrap_or("\0"), output, whole)
    }

    fn append(&mut self, text: &str, output: &mut Output, whole: &WholeTemplate) -> Outcome<()> {
        self.spend_on(text.len(), whole)?;
        output.text.push_str(text);
        self.admit_text(output.text.len(), whole)
    }
}

/// The whole template, for errors that no one piece causes.
struct WholeTemplate(std::ops::Range<usize>);

impl hcl::edit::Span for WholeTemplate {
    fn span(&self) -> Option<std::ops::Range<usize>> {
        Some(self.0.clone())
    }
}

type Pieces<'a, 'b> = &'a [Piece<'b>];

/// Splits what follows an `if` or `for` into its body, its `else` part, and what is after its end.
fn split_block<'a, 'b>(pieces: Pieces<'a, 'b>) -> (Pieces<'a, 'b>, Pieces<'a, 'b>, Pieces<'a, 'b>) {
    let mut open = 0usize;
    let mut otherwise = None;
    for (index, piece) in pieces.iter().enumerate() {
        match piece {
            Piece::If(_) | Piece::For(_) => open += 1,
            Piece::Else if open == 0 => otherwise = Some(index),
            Piece::End if open == 0 => {
                let (block, rest) = pieces.split_at(index);
                let (body, otherwise) = block.split_at(otherwise.unwrap_or(index));
                return (body, otherwise, rest);
            }
            Piece::End => open -= 1,
            _ => {}
        }
    }
    (pieces, &[], &[])
}

/// Parses on a thread of its own. The parser's recursion fits in an empty stack, but evaluation has
/// already used part of this one.
fn parse(source: &Arc<SourceFile>) -> Result<Template, Diagnostic> {
    let parsed = std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().stack_size(8 * crate::eval::limits::MIB);
        let thread =
            builder.spawn_scoped(scope, || hcl::edit::parser::parse_template(source.text()));
        thread.ok()?.join().ok()
    });
    let parsed =
        parsed.ok_or_else(|| Diagnostic::error("cannot start a thread to read a template"))?;
    parsed.map_err(|error| {
        let offset = error.location().offset();
        Diagnostic::error("invalid template")
            .at(&Span::new(source, offset..offset), error.message())
            .with_help("write `$${` for a literal `${`, and `%%{` for a literal `%{`")
    })
}
