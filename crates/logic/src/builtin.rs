//! Functions and computed predicates, on plain values.

use std::net::IpAddr;
use std::sync::LazyLock;

use ipnet::IpNet;
use num_bigint::BigInt;
use num_traits::{FromPrimitive, Zero};
use regex::bytes::Regex;
use skep_text::terminal;

use crate::error::{Fault, excerpt};
use crate::term::{Function, Syntax};
use crate::value::{Type, Value, significant, unescape};

/// Applies a function to one argument, or to two. The types have been checked.
pub(crate) fn apply(function: Function, a: &Value, b: &Value) -> Result<Value<'static>, Fault> {
    match (function, a.to_big().zip(b.to_big())) {
        (Function::Convert(kind), _) => Ok(convert(a, kind)),
        (Function::Year | Function::Month | Function::Day | Function::Date, _) => {
            calendar(function, a.to_float().unwrap_or_default())
        }
        (Function::Divide | Function::Modulo, Some((_, b))) if b.is_zero() => {
            Err(Fault::DivisionByZero)
        }
        (_, Some((a, b))) => Ok(Value::integer(arithmetic(function, a, b))),
        (_, None) => {
            let [a, b] = [a, b].map(|value| value.to_float().unwrap_or_default());
            Ok(Value::Float(arithmetic(function, a, b)))
        }
    }
}

pub(crate) fn arithmetic<T: num_traits::Signed>(function: Function, a: T, b: T) -> T {
    match function {
        Function::Add => a + b,
        Function::Subtract => a - b,
        Function::Multiply => a * b,
        Function::Divide => a / b,
        Function::Modulo => a % b,
        _ => -a,
    }
}

/// As in MonPoly, what cannot be converted to a number becomes zero.
fn convert(value: &Value, kind: Type) -> Value<'static> {
    match (value, kind) {
        (Value::Text(text) | Value::Regex(text), _) => Value::parse(kind, text)
            .map_or_else(|| convert(&Value::Int(0), kind), Value::into_owned),
        (Value::Float(number), Type::Int) => {
            Value::integer(BigInt::from_f64(*number).unwrap_or_default())
        }
        (Value::Float(number), Type::Text) => {
            let digits = significant(*number, 12);
            let point = if digits.parse::<i64>().is_ok() { "." } else { "" };
            Value::Text(format!("{digits}{point}").into_bytes().into())
        }
        (_, Type::Text) => Value::Text(value.to_string().into_bytes().into()),
        (_, Type::Float) => Value::Float(value.to_float().unwrap_or_default()),
        _ => value.clone().into_owned(),
    }
}

fn calendar(function: Function, seconds: f64) -> Result<Value<'static>, Fault> {
    let date = jiff::Timestamp::from_second(seconds as i64)
        .map(|moment| jiff::tz::Offset::UTC.to_datetime(moment))
        .map_err(|_| Fault::Argument(format!("{seconds} is too large for a date")))?;
    let (year, month, day) = (date.year(), date.month(), date.day());
    Ok(match function {
        Function::Year => Value::Int(year.into()),
        Function::Month => Value::Int(month.into()),
        Function::Day => Value::Int(day.into()),
        _ => Value::Text(format!("{year:04}-{month:02}-{day:02}").into_bytes().into()),
    })
}

pub(crate) fn is_prime(value: &Value) -> Result<bool, Fault> {
    let number = value.to_big().unwrap_or_default().max(BigInt::ZERO);
    let too_large = |_| Fault::Argument("prime takes numbers of at most 64 bits".into());
    u64::try_from(number).map(primal_check::miller_rabin).map_err(too_large)
}

/// Whether `path` is `directory` or lies beneath it.
pub(crate) fn is_under(path: &[u8], directory: &[u8]) -> bool {
    let directory = directory.strip_suffix(b"/").unwrap_or(directory);
    matches!(path.strip_prefix(directory), Some([] | [b'/', ..]))
}

/// Whether `host` is an address inside `range`. A name is in no range.
pub(crate) fn is_in_range(host: &[u8], range: &[u8]) -> Result<bool, Fault> {
    let range = address_range(range)?;
    let address = String::from_utf8_lossy(host).trim_matches(['[', ']']).parse::<IpAddr>();
    Ok(address.is_ok_and(|ip| range.contains(&ip) || range.contains(&ip.to_canonical())))
}

pub(crate) fn address_range(range: &[u8]) -> Result<IpNet, Fault> {
    let text = String::from_utf8_lossy(range);
    let parsed = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
    parsed.map_err(|_| invalid(range, "it is not a range of addresses such as 10.0.0.0/8"))
}

pub(crate) fn pattern(syntax: Syntax, source: &[u8]) -> Result<Regex, Fault> {
    let text = String::from_utf8_lossy(source);
    let translated = match syntax {
        Syntax::Perl => text.into_owned(),
        Syntax::Ocaml => from_ocaml(source)?,
        Syntax::Glob => {
            static BEYOND_ASCII: LazyLock<Regex> =
                LazyLock::new(|| Regex::new(r"\\x[89a-f][0-9a-f]").expect("it is valid"));
            let glob = skep_text::glob::to_regex(&text);
            let glob = glob.map_err(|error| invalid(source, &error.kind().to_string()))?;
            // Its expression is over bytes, and a line break would stop its `*`.
            let for_bytes = glob.replacen("(?-u)", "(?s)", 1).replace(r"\\", r"\x5c");
            String::from_utf8_lossy(&unescape(&BEYOND_ASCII, for_bytes.as_bytes())).into()
        }
    };
    Regex::new(&translated).map_err(|error| {
        let report = error.to_string();
        invalid(source, report.rsplit("error: ").next().unwrap_or(&report))
    })
}

/// Refuses characters that are operators in most regular expressions but literal in MonPoly's,
/// since a rule that relied on them would silently match nothing.
pub(crate) fn unambiguous(source: &[u8]) -> Result<(), Fault> {
    let doubtful = |piece: &&[u8]| match piece {
        [b'\\', letter] => letter.is_ascii_alphabetic() && *letter != b'b',
        [symbol] => b"|(){".contains(symbol),
        _ => false,
    };
    let Some(piece) = pieces(source).find(doubtful) else { return Ok(()) };
    let advice = "has no special meaning after MATCHES; for the usual syntax write regex(x, \"…\")";
    Err(invalid(source, &format!("{} {advice}", excerpt(piece))))
}

/// Rewrites the syntax of OCaml's `Str` module, which works on bytes and lines.
fn from_ocaml(source: &[u8]) -> Result<String, Fault> {
    let literal = |byte: &u8| format!("\\x{byte:02x}");
    let mut out = String::from("(?m-u)");
    let mut at_start = true;
    for piece in pieces(source) {
        match piece {
            [b'\\', b'1'..=b'9'] => {
                return Err(invalid(source, "back-references are not supported"));
            }
            [b'\\', b'b'] => out += "\\b",
            // `*?` is a repetition made optional, not a lazy one.
            [b'?'] if out.ends_with(['*', '+', '?']) => out += "{0,1}",
            [b'*' | b'+' | b'?'] if at_start => out += &literal(&piece[0]),
            [b'\\', symbol @ (b'(' | b')' | b'|')]
            | [symbol @ (b'.' | b'*' | b'+' | b'?' | b'^' | b'$')] => out.push(char::from(*symbol)),
            [b'[', set @ .., b']'] => {
                out.push('[');
                for (at, byte) in set.iter().enumerate() {
                    let special = *byte == b'^' && at == 0 || *byte == b'-';
                    out += &if special { char::from(*byte).to_string() } else { literal(byte) };
                }
                out.push(']');
            }
            [b'[', ..] => return Err(invalid(source, "a `[` is never closed")),
            _ => out.extend(piece.last().map(literal)),
        }
        at_start = matches!(piece, [b'\\', b'(' | b'|']);
    }
    Ok(out)
}

/// Splits a `Str` pattern into escapes, character sets and single bytes.
fn pieces(mut rest: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let length = match rest {
            [b'\\', _, ..] => 2,
            [b'[', b'^', _, tail @ ..] | [b'[', _, tail @ ..] => {
                let close = tail.iter().position(|&byte| byte == b']');
                close.map_or(rest.len(), |close| rest.len() - tail.len() + close + 1)
            }
            _ => 1,
        };
        rest.split_off(..length)
    })
}

fn invalid(pattern: &[u8], reason: &str) -> Fault {
    Fault::Argument(terminal::line(&format!("cannot use {}: {reason}", excerpt(pattern))).into())
}
