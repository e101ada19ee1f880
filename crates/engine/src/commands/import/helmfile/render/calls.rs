//! Finds where templates read the environment, run commands or fetch secrets.

use std::ops::Range;

/// These leave a value as it is, or change it in a way that shows in what is rendered.
const FOLLOWED: [&str; 16] = [
    "env",
    "requiredEnv",
    "default",
    "required",
    "quote",
    "squote",
    "b64enc",
    "indent",
    "nindent",
    "print",
    "printf",
    "toString",
    "toYaml",
    "toJson",
    "true",
    "false",
];
const COMPARING: [&str; 6] = ["eq", "ne", "has", "hasKey", "index", "get"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Token<'a> {
    Word(&'a str),
    Literal(&'a str),
    Symbol(u8),
}

/// What stands between `{{` and `}}`.
pub(super) struct Action<'a> {
    tokens: Vec<(usize, Token<'a>)>,
    /// The quote that a new literal has to use, as the action may be inside one.
    pub quote: char,
}

#[derive(Debug, PartialEq)]
pub(super) struct Call<'a> {
    pub function: &'a str,
    pub range: Range<usize>,
    /// Its only argument, if that is written out.
    pub argument: Option<&'a str>,
}

impl<'a> Action<'a> {
    pub fn calls(&self, functions: &[&str]) -> Vec<Call<'a>> {
        let token = |at: Option<usize>| Some(self.tokens.get(at?)?.1);
        let call = |(index, &(at, word)): (usize, &(usize, Token<'a>))| {
            let Token::Word(function) = word else {
                return None;
            };
            let around = [Some(index + 1), index.checked_sub(1), index.checked_sub(2)];
            let argument = match around.map(token) {
                [Some(Token::Literal(it)), ..]
                | [_, Some(Token::Symbol(b'|')), Some(Token::Literal(it))] => Some(it),
                _ => None,
            };
            functions.contains(&function).then(|| Call {
                function,
                range: at..at + function.len(),
                argument,
            })
        };
        self.tokens.iter().enumerate().filter_map(call).collect()
    }

    /// Whether it only prints what it reads, with at most one default.
    pub fn only_prints(&self) -> bool {
        let prints = |&(_, token): &(usize, Token<'_>)| match token {
            Token::Word(word) => !word.starts_with(char::is_alphabetic) || FOLLOWED.contains(&word),
            Token::Literal(_) => true,
            Token::Symbol(symbol) => symbol != b'=',
        };
        self.tokens.iter().all(prints) && self.calls(&["env"]).len() <= 1
    }

    /// The texts that it holds a value against.
    pub fn compared_texts(&self) -> Vec<&'a str> {
        let literal = |&(_, token): &(usize, Token<'a>)| match token {
            Token::Literal(text) => Some(text),
            _ => None,
        };
        match self.calls(&COMPARING).is_empty() {
            true => Vec::new(),
            false => self.tokens.iter().filter_map(literal).collect(),
        }
    }
}

/// Also those inside literals, which Helmfile renders in a second pass.
pub(super) fn actions(text: &str) -> Vec<Action<'_>> {
    let mut found = Vec::new();
    collect(text, 0, '`', &mut found);
    found
}

fn collect<'a>(text: &'a str, offset: usize, quote: char, found: &mut Vec<Action<'a>>) {
    let (bytes, mut at) = (text.as_bytes(), 0);
    let in_word = |c: u8| c.is_ascii_alphanumeric() || b"_.$".contains(&c) || !c.is_ascii();
    while let Some(start) = text.get(at..).and_then(|rest| rest.find("{{")) {
        at += start + 2;
        if text[at..].trim_start_matches(['-', ' ']).starts_with("/*") {
            at += text[at..].find("*/").unwrap_or_default();
            continue;
        }
        let mut tokens = Vec::new();
        while at < bytes.len() && !bytes[at..].starts_with(b"}}") {
            let (from, first) = (at, bytes[at]);
            at += 1;
            match first {
                b'"' | b'`' => {
                    while let Some(&c) = bytes.get(at)
                        && c != first
                        && (first == b'`' || c != b'\n')
                    {
                        at += 1 + usize::from(first == b'"' && c == b'\\');
                    }
                    let inner = text.get(from + 1..at).unwrap_or_default();
                    let other = if first == b'`' { '"' } else { '`' };
                    collect(inner, offset + from + 1, other, found);
                    tokens.push((offset + from, Token::Literal(inner)));
                    at += 1;
                }
                // The action is in a quoted string of YAML.
                b'\\' => at += usize::from(bytes.get(at) == Some(&b'"')),
                _ if in_word(first) => {
                    at += bytes[at..].iter().take_while(|c| in_word(**c)).count();
                    let word = text.get(from..at).unwrap_or_default();
                    tokens.push((offset + from, Token::Word(word)));
                }
                _ if first.is_ascii_whitespace() => {}
                _ => tokens.push((offset + from, Token::Symbol(first))),
            }
        }
        found.push(Action { tokens, quote });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Vec<(Option<&str>, bool)> {
        let mut found = Vec::new();
        for action in actions(text) {
            let calls = action.calls(&["env", "requiredEnv", "exec"]);
            found.extend(calls.iter().map(|it| (it.argument, action.only_prints())));
        }
        found
    }

    #[test]
    fn a_call_is_found_wherever_helmfile_would_make_it() {
        let printed = r#"a: {{ env "A" | default $b | quote }} {{- "B" | requiredEnv -}}"#;
        assert_eq!(read(printed), [(Some("A"), true), (Some("B"), true)]);
        let tested = r#"{{ if env "A" }}{{ $b := env "B" }}{{ env .c | upper }}"#;
        let expected = [(Some("A"), false), (Some("B"), false), (None, false)];
        assert_eq!(read(tested), expected);
        assert_eq!(read(r#"'{{`{{ exec "é" }}`}}'"#), [(Some("é"), false)]);
        assert_eq!(read(r#""{{ \"}\" | exec }}""#), [(None, false)]);
        assert_eq!(read(r#"exec {{/* exec */}} {{ .exec "exec" }} {{ "\"#), []);
    }
}
