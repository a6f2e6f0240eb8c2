//! Parses a function's statements and their operands.

use super::lexer::Token;
use super::parser::Parser;
use super::{Instruction, Literal, Operand, Statement};
use crate::Error;

/// Bounds the parser's recursion.
const MAX_NESTING: u32 = 64;

impl<'a> Parser<'a> {
    /// The statements up to and including the `}` of a scope that is already open.
    pub fn scope(&mut self) -> Result<Vec<Statement<'a>>, Error> {
        let mut statements = Vec::new();
        while !self.mark('}')? {
            if self.skip_annotation()? || self.mark(';')? {
                continue;
            }
            if self.mark('{')? {
                statements.push(Statement::Scope(self.nested(Self::scope)?));
            } else if let Token::Dotted(_) = self.token {
                statements.extend(self.declarations()?.into_iter().map(Statement::Declaration));
            } else {
                statements.push(self.label_or_instruction()?);
            }
        }
        Ok(statements)
    }

    fn nested<T>(&mut self, parse: fn(&mut Self) -> Result<T, Error>) -> Result<T, Error> {
        if self.depth == MAX_NESTING {
            return Err(Error::at(self.lexer.line, "brackets are nested too deeply"));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    fn label_or_instruction(&mut self) -> Result<Statement<'a>, Error> {
        let line = self.lexer.line;
        let guard = match self.mark('@')? {
            true if self.mark('!')? => Some(Operand::Not(self.name()?)),
            true => Some(Operand::Name(self.name()?, 0)),
            false => None,
        };
        let name = self.name()?;
        if guard.is_none() && self.mark(':')? {
            return Ok(match self.token {
                Token::Dotted("branchtargets") => {
                    self.advance()?;
                    Statement::BranchTargets(name, self.list(';', Self::name)?)
                }
                // A call is checked against the function that it reaches instead.
                Token::Dotted("callprototype" | "calltargets") => {
                    self.skip_past(';')?;
                    Statement::Prototype(name)
                }
                _ => Statement::Label(line, name),
            });
        }
        let mut modifiers = Vec::new();
        while let Token::Dotted(modifier) = self.token {
            modifiers.push(modifier);
            self.advance()?;
        }
        let operands = self.list(';', Self::operand)?;
        Ok(Statement::Instruction(Instruction { line, guard, opcode: name, modifiers, operands }))
    }

    /// An operand of an instruction, or an initialiser.
    pub fn operand(&mut self) -> Result<Operand<'a>, Error> {
        self.nested(|parser| {
            let token = parser.token;
            match token {
                Token::Name(_) => parser.named_operand(),
                Token::Number(_) => match parser.literal()? {
                    Literal::Integer(mask) if parser.mark('(')? => {
                        Ok(Operand::Masked(mask, parser.enclosed(')')?))
                    }
                    Literal::Integer(value) => {
                        let value = value.wrapping_add_signed(parser.offset()?);
                        Ok(Operand::Literal(Literal::Integer(value)))
                    }
                    literal => Ok(Operand::Literal(literal)),
                },
                _ if parser.mark('-')? => Ok(Operand::Literal(match parser.literal()? {
                    Literal::Integer(value) => Literal::Integer(value.wrapping_neg()),
                    Literal::Single(bits) => Literal::Single(bits ^ (1 << 31)),
                    Literal::Double(bits) => Literal::Double(bits ^ (1 << 63)),
                })),
                _ if parser.mark('!')? => Ok(Operand::Not(parser.name()?)),
                _ if parser.mark('[')? => {
                    let parts = <[_; 1]>::try_from(parser.list(']', Self::operand)?);
                    Ok(Operand::Address(Box::new(parts.map_or_else(Operand::List, |[only]| only))))
                }
                _ if parser.mark('{')? => Ok(Operand::Vector(parser.list('}', Self::operand)?)),
                _ if parser.mark('(')? => Ok(Operand::List(parser.list(')', Self::operand)?)),
                _ => parser.unexpected("an operand"),
            }
        })
    }

    fn enclosed(&mut self, close: char) -> Result<Box<Operand<'a>>, Error> {
        let operand = self.operand()?;
        self.expect(close)?;
        Ok(Box::new(operand))
    }

    fn named_operand(&mut self) -> Result<Operand<'a>, Error> {
        let mut name = self.name()?;
        if let Token::Dotted(component) = self.token {
            self.advance()?;
            return Ok(Operand::Component(name, component));
        }
        if self.mark('|')? {
            return Ok(Operand::Pair(name, self.name()?));
        }
        // The address of an array's element. Compilers take only the first's in this way.
        if self.mark('[')? {
            if self.integer()? != 0 {
                return Err(Error::at(self.lexer.line, "only an array index of 0 is supported"));
            }
            self.expect(']')?;
        }
        // A global or constant variable has the same address in its own space as generically.
        if name == "generic" && self.mark('(')? {
            name = self.name()?;
            self.expect(')')?;
        }
        Ok(Operand::Name(name, self.offset()?))
    }

    /// The sum of any `+n`, `-n` and `+-n`.
    fn offset(&mut self) -> Result<i64, Error> {
        let mut sum = 0i64;
        while self.mark('+')? || self.token == Token::Mark('-') {
            let sign = if self.mark('-')? { -1 } else { 1 };
            sum = sum.wrapping_add((self.integer()? as i64).wrapping_mul(sign));
        }
        Ok(sum)
    }
}
