//! Writes YAML byte for byte as Terraform's `yamlencode` does, so that hashes of it agree.

use super::signature::{Answer, check_length};
use crate::eval::values::{Value, View};

/// A quoted string is folded at the first space beyond this column.
const WIDTH: usize = 80;
const SIMPLE_KEY_BYTES: usize = 128;

pub(super) fn write(value: &Value) -> Answer<String> {
    let mut writer = Writer::default();
    writer.node(value, 0, Position::Root)?;
    writer.end_line();
    let is_plain = matches!(value.expose(), View::Null | View::Bool(_) | View::Number(_));
    if is_plain {
        writer.out.push_str("...\n");
    }
    Ok(writer.out)
}

#[derive(Clone, Copy, PartialEq)]
enum Position {
    Root,
    /// After `- `, `? ` or a lone `: `, where a collection may start on the same line.
    Item,
    /// After `key:`.
    Value,
}

#[derive(Default)]
struct Writer {
    out: String,
    column: usize,
}

impl Writer {
    fn push(&mut self, text: &str) {
        self.out.push_str(text);
        self.column += text.chars().count();
    }

    fn end_line(&mut self) {
        if std::mem::take(&mut self.column) > 0 {
            self.out.push('\n');
        }
    }

    fn start_line(&mut self, indent: usize) -> Answer<()> {
        self.end_line();
        self.push(&" ".repeat(indent));
        check_length(self.out.len())
    }

    /// `indent` is that of the collection which holds `value`.
    fn node(&mut self, value: &Value, indent: usize, position: Position) -> Answer<()> {
        let inner = match (position, value.expose()) {
            (Position::Root, _) => 0,
            // A sequence is not indented under its key.
            (Position::Value, View::Sequence(_)) => indent,
            _ => indent + 2,
        };
        match value.expose() {
            View::Sequence(items) if !items.is_empty() => {
                for (index, item) in items.iter().enumerate() {
                    if index > 0 || position == Position::Value {
                        self.start_line(inner)?;
                    }
                    self.push("- ");
                    self.node(item, inner, Position::Item)?;
                }
            }
            View::Mapping(items) if !items.is_empty() => {
                for (index, (key, item)) in items.iter().enumerate() {
                    if index > 0 || position == Position::Value {
                        self.start_line(inner)?;
                    }
                    self.entry(key, item, inner)?;
                }
            }
            view => {
                self.push(if position == Position::Value { " " } else { "" });
                match view {
                    View::String(text) => self.string(text, indent + 2)?,
                    _ => self.push(&value.expose_json_text().unwrap_or_default()),
                }
            }
        }
        Ok(())
    }

    fn entry(&mut self, key: &str, value: &Value, indent: usize) -> Answer<()> {
        if key.len() <= SIMPLE_KEY_BYTES && !key.contains(is_break) {
            self.quoted(key, None)?;
            self.push(":");
            return self.node(value, indent, Position::Value);
        }
        self.push("? ");
        self.string(key, indent + 2)?;
        self.start_line(indent)?;
        self.push(": ");
        self.node(value, indent, Position::Item)
    }

    fn string(&mut self, text: &str, indent: usize) -> Answer<()> {
        let suits_a_block = text.contains('\n')
            && text.chars().all(|it| it == '\n' || is_printable(it))
            && !text.contains(" \n")
            && !text.ends_with(' ');
        if !suits_a_block {
            return self.quoted(text, Some(indent));
        }
        self.push("|");
        if text.starts_with([' ', '\n']) {
            self.push("2");
        }
        if text == "\n" || text.ends_with("\n\n") {
            self.push("+");
        } else if !text.ends_with('\n') {
            self.push("-");
        }
        self.end_line();
        for line in text.split_terminator('\n') {
            if line.is_empty() {
                self.out.push('\n');
                continue;
            }
            self.start_line(indent)?;
            self.push(line);
            self.end_line();
        }
        Ok(())
    }

    /// Folds long lines if there is an indentation to fold them to.
    fn quoted(&mut self, text: &str, fold_to: Option<usize>) -> Answer<()> {
        self.push("\"");
        let mut characters = text.chars().peekable();
        let mut may_fold = false;
        while let Some(character) = characters.next() {
            match (character, fold_to, characters.peek()) {
                (' ', Some(indent), Some(next)) if may_fold && self.column > WIDTH => {
                    self.start_line(indent)?;
                    self.push(if *next == ' ' { "\\" } else { "" });
                }
                ('"' | '\\', ..) => self.push(&format!("\\{character}")),
                _ if is_printable(character) => self.push(character.encode_utf8(&mut [0; 4])),
                _ => self.push(&escape(character)),
            }
            may_fold = character != ' ';
        }
        self.push("\"");
        Ok(())
    }
}

fn is_break(character: char) -> bool {
    matches!(character, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn is_printable(character: char) -> bool {
    matches!(character, ' '..='~' | '\u{a0}'..='\u{fffd}')
        && character != '\u{feff}'
        && !is_break(character)
}

fn escape(character: char) -> String {
    let letter = match u32::from(character) {
        0 => '0',
        7 => 'a',
        8 => 'b',
        9 => 't',
        10 => 'n',
        11 => 'v',
        12 => 'f',
        13 => 'r',
        27 => 'e',
        0x85 => 'N',
        0x2028 => 'L',
        0x2029 => 'P',
        code @ ..=0xff => return format!("\\x{code:02X}"),
        code @ ..=0xffff => return format!("\\u{code:04X}"),
        code => return format!("\\U{code:08X}"),
    };
    format!("\\{letter}")
}
