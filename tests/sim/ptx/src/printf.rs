//! C's `printf` formats, for arguments that lie in device memory.

use crate::FaultKind;
use crate::error::Raised;
use crate::types::{Kind, Type};

/// The largest width or precision, which keeps a junk `*` from exhausting the host.
const MAX_FIELD: usize = 4096;

pub trait Arguments {
    /// The next argument, which has this many bytes.
    fn next(&mut self, size: usize) -> Result<u64, Raised>;
    /// At most `limit` bytes of the string at `address`.
    fn string(&mut self, address: u64, limit: usize) -> Result<Vec<u8>, Raised>;
}

pub fn format(mut format: &[u8], arguments: &mut impl Arguments) -> Result<Vec<u8>, Raised> {
    let mut text = Vec::new();
    while let Some(&byte) = format.split_off_first() {
        if byte == b'%' {
            text.extend(Conversion::parse(&mut format, arguments)?.convert(arguments)?);
        } else {
            text.push(byte);
        }
    }
    Ok(text)
}

fn take_while<'a>(text: &mut &'a [u8], allowed: &[u8]) -> &'a [u8] {
    let (taken, rest) = text.split_at(text.iter().take_while(|c| allowed.contains(c)).count());
    *text = rest;
    taken
}

/// A width or a precision.
fn number(format: &mut &[u8], arguments: &mut impl Arguments) -> Result<i64, Raised> {
    let value = if take_while(format, b"*").is_empty() {
        let digits = take_while(format, b"0123456789").iter();
        digits.fold(0i64, |n, digit| n.saturating_mul(10).saturating_add((digit - b'0').into()))
    } else {
        (arguments.next(4)? as i32).into()
    };
    if value.unsigned_abs() > MAX_FIELD as u64 {
        return Err(FaultKind::IllegalUse.raise(format!("printf field of {value} characters")));
    }
    Ok(value)
}

struct Conversion<'a> {
    flags: &'a [u8],
    /// Negative for a field that is padded on the right.
    width: i64,
    precision: Option<usize>,
    /// The width of an integer argument.
    bits: u32,
    letter: u8,
}

impl<'a> Conversion<'a> {
    fn parse(format: &mut &'a [u8], arguments: &mut impl Arguments) -> Result<Self, Raised> {
        let flags = take_while(format, b"-+ #0");
        let width = number(format, arguments)?;
        let width = if flags.contains(&b'-') { -width.abs() } else { width };
        let precision = match take_while(format, b".") {
            [] => None,
            _ => number(format, arguments)?.try_into().ok(),
        };
        let bits = match take_while(format, b"hlzjt") {
            b"hh" => 8,
            b"h" => 16,
            b"" => 32,
            _ => 64,
        };
        let letter = format.split_off_first().copied().unwrap_or(b' ');
        Ok(Self { flags, width, precision, bits, letter })
    }

    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    fn convert(&self, arguments: &mut impl Arguments) -> Result<Vec<u8>, Raised> {
        let mut text = match self.letter {
            b'%' => return Ok(vec![b'%']),
            b'c' => vec![arguments.next(4)? as u8],
            b's' => match arguments.next(8)? {
                0 => b"(null)".into(),
                address => arguments.string(address, self.precision.unwrap_or(usize::MAX))?,
            },
            b'p' => match arguments.next(8)? {
                0 => b"(nil)".into(),
                address => format!("{address:#x}").into(),
            },
            b'd' | b'i' | b'u' | b'o' | b'x' | b'X' => {
                self.integer(arguments.next(self.bits.max(32) as usize / 8)?).into()
            }
            b'f' | b'F' | b'e' | b'E' | b'g' | b'G' => {
                self.float(f64::from_bits(arguments.next(8)?)).into()
            }
            letter => {
                let message = format!("unsupported printf conversion %{}", letter.escape_ascii());
                return Err(FaultKind::IllegalUse.raise(message));
            }
        };
        if self.letter.is_ascii_uppercase() {
            text.make_ascii_uppercase();
        }
        let padding = vec![b' '; (self.width.unsigned_abs() as usize).saturating_sub(text.len())];
        Ok(if self.width < 0 { [text, padding] } else { [padding, text] }.concat())
    }

    fn sign(&self, negative: bool) -> &'static str {
        match () {
            () if negative => "-",
            () if self.has(b'+') => "+",
            () if self.has(b' ') => " ",
            () => "",
        }
    }

    fn join(&self, prefix: &str, digits: &str, may_fill: bool) -> String {
        let width = if may_fill && self.has(b'0') { self.width.max(0) as usize } else { 0 };
        format!("{prefix}{digits:0>0$}", width.saturating_sub(prefix.len()))
    }

    fn integer(&self, bits: u64) -> String {
        let kind = if matches!(self.letter, b'd' | b'i') { Kind::Signed } else { Kind::Unsigned };
        let ty = Type { kind, bits: self.bits };
        let value = ty.integer(ty.extend(bits));
        let digits = match self.letter {
            _ if value == 0 => String::new(),
            b'o' => format!("{value:o}"),
            b'x' | b'X' => format!("{value:x}"),
            _ => value.abs().to_string(),
        };
        let digits = format!("{digits:0>0$}", self.precision.unwrap_or(1));
        let prefix = match self.letter {
            b'd' | b'i' => self.sign(value < 0),
            b'o' if self.has(b'#') && !digits.starts_with('0') => "0",
            b'x' | b'X' if self.has(b'#') && value != 0 => "0x",
            _ => "",
        };
        self.join(prefix, &digits, self.precision.is_none())
    }

    fn float(&self, value: f64) -> String {
        let (sign, size) = (self.sign(value.is_sign_negative()), value.abs());
        if !size.is_finite() {
            return self.join(sign, if size.is_nan() { "nan" } else { "inf" }, false);
        }
        let precision = self.precision.unwrap_or(6);
        let fixed = |places: usize| (format!("{size:.places$}"), None);
        let scientific = |places: usize| {
            let text = format!("{size:.places$e}");
            let (digits, exponent) = text.split_once('e').expect("the format has an exponent");
            (digits.to_owned(), exponent.parse::<i64>().ok())
        };
        let (mut digits, exponent) = match self.letter.to_ascii_lowercase() {
            b'f' => fixed(precision),
            b'e' => scientific(precision),
            _ => {
                let places = precision.saturating_sub(1) as i64;
                match scientific(places as usize) {
                    (_, Some(e)) if (-4..=places).contains(&e) => fixed((places - e) as usize),
                    other => other,
                }
            }
        };
        if self.has(b'#') && !digits.contains('.') {
            digits.push('.');
        } else if !self.has(b'#') && matches!(self.letter, b'g' | b'G') && digits.contains('.') {
            digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len());
        }
        digits.extend(exponent.map(|exponent| format!("e{exponent:+03}")));
        self.join(sign, &digits, true)
    }
}
