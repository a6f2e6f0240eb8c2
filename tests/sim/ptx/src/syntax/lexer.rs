//! Splits PTX text into tokens.

use super::Literal;
use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    Name(&'a str),
    /// A directive or a modifier, without its dot.
    Dotted(&'a str),
    Number(&'a str),
    Text,
    Mark(char),
    End,
}

#[derive(Clone)]
pub struct Lexer<'a> {
    rest: &'a str,
    /// The line of the token last returned.
    pub line: u32,
}

impl<'a> Lexer<'a> {
    pub fn new(source: &'a str) -> Self {
        Self { rest: source, line: 1 }
    }

    pub fn next(&mut self) -> Result<Token<'a>, Error> {
        self.skip_blanks()?;
        let Some(first) = self.rest.chars().next() else { return Ok(Token::End) };
        Ok(match first {
            '.' => {
                let mut end = self.word_end(1);
                while self.rest[end..].starts_with("::") {
                    end = self.word_end(end + 2);
                }
                Token::Dotted(&self.take(end)[1..])
            }
            '0'..='9' => Token::Number(self.take(self.number_end())),
            'a'..='z' | 'A'..='Z' | '_' | '$' | '%' => Token::Name(self.take(self.word_end(1))),
            '"' => {
                let length = self.rest[1..].find(['"', '\n']);
                let length = length.filter(|length| self.rest[1 + length..].starts_with('"'));
                self.take(length.ok_or_else(|| Error::at(self.line, "unclosed string"))? + 2);
                Token::Text
            }
            _ => {
                self.take(first.len_utf8());
                Token::Mark(first)
            }
        })
    }

    pub fn skip_line(&mut self) {
        self.take(self.rest.find('\n').unwrap_or(self.rest.len()));
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    fn word_end(&self, start: usize) -> usize {
        let in_word = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$');
        start + self.rest.bytes().skip(start).take_while(in_word).count()
    }

    fn number_end(&self) -> usize {
        let mut end = self.word_end(1);
        if self.rest[end..].starts_with('.') {
            end = self.word_end(end + 1);
        }
        let mantissa = self.rest[..end].strip_suffix(['e', 'E']);
        if mantissa.is_some_and(|digits| digits.parse::<f64>().is_ok())
            && self.rest[end..].starts_with(['+', '-'])
        {
            end = self.word_end(end + 1);
        }
        end
    }

    fn skip_blanks(&mut self) -> Result<(), Error> {
        loop {
            match self.rest.as_bytes() {
                [b'/', b'/', ..] => self.skip_line(),
                [b'/', b'*', ..] => {
                    let length = self.rest[2..].find("*/");
                    let length = length.ok_or_else(|| Error::at(self.line, "unclosed comment"))?;
                    self.line += self.take(length + 4).matches('\n').count() as u32;
                }
                [byte, ..] if byte.is_ascii_whitespace() => {
                    self.line += u32::from(*byte == b'\n');
                    self.take(1);
                }
                _ => return Ok(()),
            }
        }
    }
}

/// The value of a [`Token::Number`].
pub fn literal(text: &str) -> Option<Literal> {
    let integer = |digits: &str, radix| {
        let digits = digits.strip_suffix('U').unwrap_or(digits);
        u64::from_str_radix(digits, radix).ok().map(Literal::Integer)
    };
    match text.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => integer(digits, 16),
        Some(("0b" | "0B", digits)) => integer(digits, 2),
        Some(("0f" | "0F", digits)) if digits.len() == 8 => {
            u32::from_str_radix(digits, 16).ok().map(Literal::Single)
        }
        Some(("0d" | "0D", digits)) if digits.len() == 16 => {
            u64::from_str_radix(digits, 16).ok().map(Literal::Double)
        }
        _ if text.contains(['.', 'e', 'E']) => {
            text.parse().ok().map(|value: f64| Literal::Double(value.to_bits()))
        }
        _ => integer(text, if text.starts_with('0') { 8 } else { 10 }),
    }
}
