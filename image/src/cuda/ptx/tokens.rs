//! Cuts PTX into tokens, as "Syntax" in the PTX ISA describes them.

use std::fmt::Display;

use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Token<'a> {
    /// A word that starts with a dot. `.ptr.global` is two.
    Directive(&'a str),
    Name(&'a str),
    Number(&'a str),
    /// A string in quotes.
    Text,
    Mark(u8),
}

/// The tokens of a text, without its comments and preprocessor lines.
#[derive(Clone)]
pub(super) struct Tokens<'a> {
    text: &'a [u8],
    at: usize,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, at: 0 }
    }

    pub fn peek(&self) -> Option<Token<'a>> {
        self.clone().next()
    }

    /// Takes the next token if it is this mark.
    pub fn take_mark(&mut self, mark: u8) -> bool {
        let found = self.peek() == Some(Token::Mark(mark));
        if found {
            self.next();
        }
        found
    }

    pub fn expect_mark(&mut self, mark: u8) -> Result<()> {
        if self.take_mark(mark) { Ok(()) } else { Err(self.lacks(format!("`{}`", mark as char))) }
    }

    pub fn name(&mut self) -> Result<&'a str> {
        match self.next() {
            Some(Token::Name(name)) => Ok(name),
            _ => Err(self.lacks("a name")),
        }
    }

    /// A size, count or alignment.
    pub fn count(&mut self) -> Result<u64> {
        self.next().and_then(Token::integer).ok_or_else(|| self.lacks("a whole number"))
    }

    /// Passes over everything up to the `close` that matches an `open` just taken.
    pub fn skip_group(&mut self, open: u8, close: u8) -> Result<()> {
        let mut depth = 1_usize;
        while depth > 0 {
            match self.next() {
                Some(Token::Mark(mark)) if mark == open => depth += 1,
                Some(Token::Mark(mark)) if mark == close => depth -= 1,
                Some(_) => {}
                None => return Err(self.lacks(format!("`{}`", close as char))),
            }
        }
        Ok(())
    }

    /// The error for a text that should have `what` here.
    pub fn lacks(&self, what: impl Display) -> Error {
        let line = 1 + self.text[..self.at].iter().filter(|&&byte| byte == b'\n').count();
        Error::damaged("PTX", format!("expected {what} on line {line}"))
    }

    fn skip_past(&mut self, end: &[u8]) {
        let found = self.text[self.at..].windows(end.len()).position(|window| window == end);
        self.at = found.map_or(self.text.len(), |found| self.at + found + end.len());
    }

    fn skip_string(&mut self) {
        while let Some(&byte) = self.text.get(self.at) {
            self.at = self.text.len().min(self.at + if byte == b'\\' { 2 } else { 1 });
            if matches!(byte, b'"' | b'\n') {
                break;
            }
        }
    }

    /// The word whose first byte was just taken.
    fn word(&mut self, with_dots: bool) -> Option<&'a str> {
        let start = self.at - 1;
        let belongs = |&&byte: &&u8| {
            byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$') || with_dots && byte == b'.'
        };
        self.at += self.text[self.at..].iter().take_while(belongs).count();
        str::from_utf8(&self.text[start..self.at]).ok()
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        loop {
            let first = *self.text.get(self.at).filter(|&&byte| byte != 0)?;
            self.at += 1;
            match (first, self.text.get(self.at)) {
                (b'/', Some(b'/')) | (b'#', _) => self.skip_past(b"\n"),
                (b'/', Some(b'*')) => {
                    self.at += 1;
                    self.skip_past(b"*/");
                }
                (b'"', _) => {
                    self.skip_string();
                    return Some(Token::Text);
                }
                (b'.', _) => return self.word(false).map(Token::Directive),
                (b'0'..=b'9', _) => return self.word(true).map(Token::Number),
                (b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' | b'%', _) => {
                    return self.word(false).map(Token::Name);
                }
                _ if first.is_ascii_whitespace() => {}
                _ => return Some(Token::Mark(first)),
            }
        }
    }
}

impl Token<'_> {
    /// The value of an integer literal, in any of its four bases.
    pub fn integer(self) -> Option<u64> {
        let Token::Number(text) = self else { return None };
        let text = text.strip_suffix('U').unwrap_or(text);
        let (digits, base) = match text.as_bytes() {
            [b'0', b'x' | b'X', ..] => (&text[2..], 16),
            [b'0', b'b' | b'B', ..] => (&text[2..], 2),
            [b'0', ..] => (text, 8),
            _ => (text, 10),
        };
        u64::from_str_radix(digits, base).ok()
    }
}
