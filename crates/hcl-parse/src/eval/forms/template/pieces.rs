//! A template as a flat list of pieces, with strip markers and indentation applied.
//!
//! The parser's own text is not enough: it leaves escapes alone inside a quoted directive, and
//! unindents heredocs by other rules than Terraform's.

use hcl::edit::Span as _;
use hcl::edit::expr::Expression;
use hcl::edit::template::{Directive, Element, Strip, Template};
use std::sync::Arc;

use crate::eval::forms::iteration::Loop;
use crate::eval::values::quote::read_escape;
use crate::syntax::{SourceFile, Span};

#[doc(hidden)]
pub enum Piece<'a> {
    Text(String),
    Interpolation(&'a Expression),
    If(&'a Expression),
    Else,
    For(Loop<'a>),
    End,
}

#[derive(Clone, Copy)]
pub(super) enum Form<'a> {
    Quoted,
    Heredoc,
    /// `<<-`, with the text of its file.
    IndentedHeredoc(&'a str),
    File,
}

/// The pieces of a quoted template or a heredoc in `file`. Any other expression has none.
#[doc(hidden)]
pub fn template_pieces<'a>(node: &'a Expression, file: &'a Arc<SourceFile>) -> Vec<Piece<'a>> {
    match node {
        Expression::StringTemplate(template) => pieces(template, Form::Quoted),
        Expression::HeredocTemplate(heredoc) if Span::of(file, node).text().starts_with("<<-") => {
            pieces(&heredoc.template, Form::IndentedHeredoc(file.text()))
        }
        Expression::HeredocTemplate(heredoc) => pieces(&heredoc.template, Form::Heredoc),
        _ => Vec::new(),
    }
}

pub(super) fn pieces<'a>(template: &'a Template, form: Form<'a>) -> Vec<Piece<'a>> {
    let mut list = Flattener {
        form,
        pieces: Vec::new(),
        strip_next: false,
    };
    list.template(template, false);
    if let Form::IndentedHeredoc(_) = form {
        unindent(&mut list.pieces);
    }
    list.pieces
}

struct Flattener<'a> {
    form: Form<'a>,
    pieces: Vec<Piece<'a>>,
    strip_next: bool,
}

impl<'a> Flattener<'a> {
    fn template(&mut self, template: &'a Template, in_directive: bool) {
        for element in template.iter() {
            match element {
                Element::Literal(literal) => {
                    let text = match self.form {
                        Form::Quoted if in_directive => unescape(literal),
                        Form::Quoted | Form::File => literal.value().clone(),
                        Form::Heredoc => literal.replace("\r\n", "\n"),
                        Form::IndentedHeredoc(source) => literal
                            .span()
                            .and_then(|span| source.get(span))
                            .map_or(literal.value().clone(), |raw| {
                                raw.replace("$${", "${").replace("%%{", "%{")
                            })
                            .replace("\r\n", "\n"),
                    };
                    self.text(&text);
                }
                Element::Interpolation(it) => {
                    self.control(Piece::Interpolation(&it.expr), it.strip)
                }
                Element::Directive(directive) => self.directive(directive),
            }
        }
    }

    fn directive(&mut self, directive: &'a Directive) {
        match directive {
            Directive::If(it) => {
                self.control(Piece::If(&it.if_expr.cond_expr), it.if_expr.strip);
                self.template(&it.if_expr.template, true);
                if let Some(other) = &it.else_expr {
                    self.control(Piece::Else, other.strip);
                    self.template(&other.template, true);
                }
                self.control(Piece::End, it.endif_expr.strip);
            }
            Directive::For(it) => {
                let head = Loop {
                    key: it.for_expr.key_var.as_ref(),
                    value: &it.for_expr.value_var,
                    collection: &it.for_expr.collection_expr,
                };
                self.control(Piece::For(head), it.for_expr.strip);
                self.template(&it.for_expr.template, true);
                self.control(Piece::End, it.endfor_expr.strip);
            }
        }
    }

    /// Outside quotes each line is a piece, since a strip marker reaches no further than that.
    fn text(&mut self, text: &str) {
        let by_line = !matches!(self.form, Form::Quoted);
        for mut line in text.split_inclusive(|character| by_line && character == '\n') {
            if std::mem::take(&mut self.strip_next) {
                line = line.trim_start();
            }
            self.pieces.push(Piece::Text(line.to_owned()));
        }
    }

    fn control(&mut self, piece: Piece<'a>, strip: Strip) {
        if strip.strip_start()
            && let Some(Piece::Text(text)) = self.pieces.last_mut()
        {
            text.truncate(text.trim_end().len());
        }
        self.strip_next = strip.strip_end();
        self.pieces.push(piece);
    }
}

/// Removes the indentation that all lines share. Blank lines neither count nor change.
fn unindent(pieces: &mut [Piece<'_>]) {
    let mut indented = Vec::new();
    let mut shared = usize::MAX;
    let mut starts_line = true;
    for piece in pieces {
        let Piece::Text(text) = piece else {
            if std::mem::take(&mut starts_line) {
                return;
            }
            continue;
        };
        let ends_line = text.ends_with('\n');
        if starts_line && !(ends_line && text.trim().is_empty()) {
            shared = shared.min(text.chars().take_while(|it| it.is_whitespace()).count());
            indented.push(text);
        }
        starts_line = ends_line;
    }
    for text in indented {
        *text = text.chars().skip(shared).collect();
    }
}

fn unescape(text: &str) -> String {
    let mut out = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('\\') {
        let (character, after) = read_escape(after).unwrap_or(('\\', after));
        out.push_str(before);
        out.push(character);
        rest = after;
    }
    out + rest
}
