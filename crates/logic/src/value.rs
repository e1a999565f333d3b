//! The values that events carry, and how a log writes them.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::sync::LazyLock;

use num_bigint::BigInt;
use num_traits::ToPrimitive;
use regex::bytes::{Captures, Regex};
use serde::{Serialize, Serializer};
use skep_text::terminal;

use crate::limits;

/// An argument of an event.
///
/// Text is held as a log writes it, escapes included, because MonPoly never decodes them. So a
/// rule means the same on a live guest and on its trace. [`Value::text`] does the escaping.
#[derive(Debug, Clone, PartialEq)]
pub enum Value<'a> {
    Int(i64),
    /// An integer outside the range of [`Value::Int`].
    Big(BigInt),
    Float(f64),
    Text(Cow<'a, [u8]>),
    Regex(Cow<'a, [u8]>),
}

/// The type of a column or variable.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Type {
    Int,
    Float,
    Text,
    Regex,
}

impl Type {
    /// The type that a signature calls `name`.
    pub fn named(name: &str) -> Option<Self> {
        let all = [Self::Int, Self::Float, Self::Text, Self::Regex];
        all.into_iter().find(|kind| kind.to_string().eq_ignore_ascii_case(name))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Int => "int",
            Self::Float => "float",
            Self::Text => "string",
            Self::Regex => "regexp",
        })
    }
}

impl<'a> Value<'a> {
    /// Writes any bytes as log text: `\\`, `\"`, and `\xNN` for control bytes and invalid UTF-8.
    pub fn text(raw: &'a [u8]) -> Self {
        let special = |byte: u8| byte.is_ascii_control() || byte == b'"' || byte == b'\\';
        if !raw.iter().any(|&byte| special(byte)) && str::from_utf8(raw).is_ok() {
            return Self::Text(raw.into());
        }
        let mut written = Vec::new();
        let hex = |byte: &u8| format!("\\x{byte:02x}").into_bytes();
        for chunk in raw.utf8_chunks() {
            for &byte in chunk.valid().as_bytes() {
                match byte {
                    b'"' | b'\\' => written.extend([b'\\', byte]),
                    _ if special(byte) => written.extend(hex(&byte)),
                    _ => written.push(byte),
                }
            }
            written.extend(chunk.invalid().iter().flat_map(hex));
        }
        Self::Text(written.into())
    }

    /// Undoes [`text`](Self::text), but for the bytes that are not UTF-8.
    pub(crate) fn unescaped(written: &[u8]) -> Cow<'_, [u8]> {
        static ESCAPE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"\\(["\\]|x[0-7][0-9a-f])"#).expect("it is valid"));
        if written.contains(&b'\\') { unescape(&ESCAPE, written) } else { written.into() }
    }

    /// Reads a value of a log as `kind`.
    pub(crate) fn parse(kind: Type, written: &'a [u8]) -> Option<Self> {
        match kind {
            Type::Text => Some(Self::Text(written.into())),
            Type::Regex => Some(Self::Regex(written.into())),
            Type::Float => str::from_utf8(written).ok()?.parse().ok().map(Self::Float),
            Type::Int if written.len() > limits::DIGITS => None,
            Type::Int => {
                let negative = written.strip_prefix(b"-");
                if let Some(size) = decimal(negative.unwrap_or(written)).map(u64::cast_signed) {
                    return Some(Self::Int(if negative.is_some() { -size } else { size }));
                }
                let (radix, digits) = match negative.unwrap_or(written) {
                    [b'0', b'x' | b'X', digits @ ..] => (16, digits),
                    [b'0', b'o' | b'O', digits @ ..] => (8, digits),
                    [b'0', b'b' | b'B', digits @ ..] => (2, digits),
                    digits => (10, digits),
                };
                let size = BigInt::parse_bytes(digits, radix).filter(|_| digits[0] != b'-')?;
                Some(Self::integer(if negative.is_some() { -size } else { size }))
            }
        }
    }

    pub(crate) fn integer(number: BigInt) -> Self {
        number.to_i64().map_or(Self::Big(number), Self::Int)
    }

    pub(crate) fn to_big(&self) -> Option<BigInt> {
        match self {
            Self::Int(number) => Some((*number).into()),
            Self::Big(number) => Some(number.clone()),
            _ => None,
        }
    }

    pub(crate) fn to_float(&self) -> Option<f64> {
        match self {
            Self::Float(number) => Some(*number),
            _ => self.to_big()?.to_f64(),
        }
    }

    pub fn kind(&self) -> Type {
        match self {
            Self::Int(_) | Self::Big(_) => Type::Int,
            Self::Float(_) => Type::Float,
            Self::Text(_) => Type::Text,
            Self::Regex(_) => Type::Regex,
        }
    }

    pub fn into_owned(self) -> Value<'static> {
        match self {
            Self::Int(number) => Value::Int(number),
            Self::Big(number) => Value::Big(number),
            Self::Float(number) => Value::Float(number),
            Self::Text(text) => Value::Text(text.into_owned().into()),
            Self::Regex(text) => Value::Regex(text.into_owned().into()),
        }
    }

    /// Orders two values of one type.
    pub(crate) fn compare(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Float(a), Self::Float(b)) => a.total_cmp(b),
            (Self::Text(a), Self::Text(b)) | (Self::Regex(a), Self::Regex(b)) => a.cmp(b),
            (Self::Int(a), Self::Int(b)) => a.cmp(b),
            _ => self.to_big().cmp(&other.to_big()),
        }
    }

    /// Appends the value as MonPoly prints it.
    pub fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::Int(number) => out.extend(itoa::Buffer::new().format(*number).as_bytes()),
            Self::Big(number) => out.extend(number.to_string().as_bytes()),
            Self::Float(number) => out.extend(significant(*number, 6).as_bytes()),
            Self::Text(text) | Self::Regex(text) => {
                out.extend(if self.kind() == Type::Regex { &b"r\""[..] } else { b"\"" });
                out.extend(text.iter());
                out.push(b'"');
            }
        }
    }
}

/// An integer too large for 64 bits becomes a string.
impl Serialize for Value<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Int(number) => out.serialize_i64(*number),
            Self::Big(number) => out.collect_str(number),
            Self::Float(number) => out.serialize_f64(*number),
            Self::Text(text) | Self::Regex(text) => {
                out.serialize_str(&String::from_utf8_lossy(text))
            }
        }
    }
}

/// As MonPoly prints it, but safe for a terminal.
impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Int(number) => f.write_str(itoa::Buffer::new().format(*number)),
            _ => {
                let mut out = Vec::with_capacity(64);
                self.write(&mut out);
                f.write_str(&terminal::line(&String::from_utf8_lossy(&out)))
            }
        }
    }
}

/// Replaces each match, which is a backslash and then a byte or `xNN`, by its byte.
pub(crate) fn unescape<'t>(escape: &Regex, text: &'t [u8]) -> Cow<'t, [u8]> {
    escape.replace_all(text, |found: &Captures| {
        let number = u8::from_str_radix(&String::from_utf8_lossy(&found[0][2..]), 16);
        [number.unwrap_or(found[0][1])]
    })
}

/// Reads the commonest kind of value at speed: up to 18 plain digits.
#[inline(always)]
pub(crate) fn decimal(written: &[u8]) -> Option<u64> {
    leading_decimal(written)
        .filter(|&(_, length)| length == written.len())
        .map(|(number, _)| number)
}

/// The number that `text` starts with, and its length, which is at most 18 digits.
#[inline(always)]
pub(crate) fn leading_decimal(text: &[u8]) -> Option<(u64, usize)> {
    let digits = text.iter().take(18).take_while(|byte| byte.is_ascii_digit());
    let read =
        digits.fold((0, 0), |(n, length), byte| (n * 10 + u64::from(byte - b'0'), length + 1));
    (read.1 > 0).then_some(read)
}

/// C's `%.{digits}g`.
pub(crate) fn significant(number: f64, digits: usize) -> String {
    let scientific = format!("{number:.*e}", digits - 1);
    let Some((mantissa, Ok(exponent))) =
        scientific.split_once('e').map(|(mantissa, exponent)| (mantissa, exponent.parse::<i32>()))
    else {
        return scientific.to_lowercase();
    };
    let trim = |text: &str| match text.contains('.') {
        true => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => text.to_owned(),
    };
    if (-4..digits as i32).contains(&exponent) {
        trim(&format!("{number:.*}", (digits as i32 - 1 - exponent) as usize))
    } else {
        format!("{}e{exponent:+03}", trim(mantissa))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_print_as_in_c() {
        let numbers = [0.0, 100.0, 1.5, 1e-4, 1e-5, 999999.5, 1234567.0, f64::NEG_INFINITY];
        let printed = numbers.map(|number| significant(number, 6));
        assert_eq!(printed, ["0", "100", "1.5", "0.0001", "1e-05", "1e+06", "1.23457e+06", "-inf"]);
    }

    #[test]
    fn any_bytes_can_be_escaped() {
        assert_eq!(Value::text(b"a\"\\\n\xff\xc3\xa9").to_string(), r#""a\"\\\x0a\xffé""#);
    }

    #[test]
    fn integers_are_read_in_any_base() {
        let read = |text: &'static str| Value::parse(Type::Int, text.as_bytes());
        assert_eq!([read("0x10"), read("-0b11")], [Some(Value::Int(16)), Some(Value::Int(-3))]);
        assert_eq!([read(""), read("--1"), read("1.5"), read("0x")], [None, None, None, None]);
    }
}
