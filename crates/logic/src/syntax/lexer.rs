//! Formula text to tokens.

use std::ops::Range;
use std::rc::Rc;

use crate::error::{Error, Position, excerpt};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    Word,
    /// Digits, with any fraction or unit.
    Number,
    /// In quotes, which the token's text includes.
    Text,
    /// `r"…"`.
    Regex,
    Symbol,
    End,
}

#[derive(Clone, Copy)]
pub(super) struct Token {
    pub class: Class,
    pub start: usize,
    pub end: usize,
    /// How ASCII writes it, if it is one of the [`PRINTED`] symbols.
    pub means: Option<&'static str>,
}

/// The symbols of books and papers, and their ways in ASCII. Longer ones come first.
#[rustfmt::skip]
const PRINTED: [(&str, &str); 42] = [
    ("∀", "forall"), ("∃", "exists"), ("¬", "!"), ("~", "!"),
    ("∧", "&"), ("/\\", "&"), ("∨", "|"), ("\\/", "|"),
    ("↔", "<->"), ("⇔", "<->"), ("⟷", "<->"), ("⟺", "<->"), ("<=>", "<->"),
    ("→", "->"), ("⇒", "->"), ("⟶", "->"), ("⟹", "->"), ("==>", "->"), ("=>", "->"),
    ("≤", "<="), ("≥", ">="), ("≠", "!="), ("←", "<-"), ("−", "-"), ("×", "*"), ("∞", "*"),
    ("⊤", "TRUE"), ("⊥", "FALSE"), ("∈", ":"), ("·", "."),
    ("□", "□"), ("◻", "□"), ("◇", "◇"), ("◊", "◇"), ("♢", "◇"), ("○", "○"), ("◯", "○"),
    ("■", "■"), ("◆", "◆"), ("⧫", "◆"), ("♦", "◆"), ("●", "●"),
];

/// Longer symbols come before their prefixes.
const SYMBOLS: [&str; 27] = [
    "<->", "<-", "<=", ">=", "->", "!=", "&&", "||", "(", ")", "[", "]", ",", ";", ":", ".", "+",
    "-", "*", "/", "=", "<", ">", "!", "&", "|", "?",
];

/// The tokens of `text`, the last of which is [`Class::End`].
pub(super) fn tokens(text: &Rc<str>) -> Result<Vec<Token>, Error> {
    let mut tokens = Vec::new();
    let mut rest = &**text;
    // MonPoly allows a colon inside a name, but in `forall x:p` it separates two.
    let mut before_colon = false;
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        let start = text.len() - rest.len();
        let fail = |message: &str| Position { text: text.clone(), offset: start }.error(message);
        let printed = PRINTED.iter().find(|(symbol, _)| rest.starts_with(symbol));
        let means = printed.map(|&(_, ascii)| ascii);
        let (class, length) = match rest.as_bytes() {
            _ if means.is_some() => (Some(Class::Symbol), printed.map_or(0, |found| found.0.len())),
            [] => {
                let end = tokens.last().map_or(0, |last: &Token| last.end);
                tokens.push(Token { class: Class::End, start: end, end, means: None });
                return Ok(tokens);
            }
            [b'#', ..] => (None, rest.find(['\n', '\r']).unwrap_or(rest.len())),
            [b'(', b'*', ..] => {
                (None, 4 + rest[2..].find("*)").ok_or_else(|| fail("this comment never ends"))?)
            }
            [b'"', body @ ..] | [b'r', b'"', body @ ..] => {
                let length = closing_quote(body).ok_or_else(|| fail("this string never ends"))?;
                let class = if rest.starts_with('r') { Class::Regex } else { Class::Text };
                (Some(class), rest.len() - body.len() + length + 1)
            }
            [b'0'..=b'9', ..] => {
                let inside = |c: char| c.is_ascii_alphanumeric() || c == '.';
                (Some(Class::Number), rest.find(|c| !inside(c)).unwrap_or(rest.len()))
            }
            [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => {
                (Some(Class::Word), word_length(rest, before_colon))
            }
            _ => match SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol)) {
                Some(symbol) => (Some(Class::Symbol), symbol.len()),
                None => {
                    let hint =
                        if rest.starts_with(['\'', '“', '”']) { "; quote with \"" } else { "" };
                    return Err(fail(&format!("cannot read {}{hint}", excerpt(rest.as_bytes()))));
                }
            },
        };
        match means.unwrap_or(&rest[..length]) {
            "forall" | "exists" => before_colon = true,
            ":" | "." => before_colon = false,
            _ => {}
        }
        tokens.extend(class.map(|class| Token { class, start, end: start + length, means }));
        rest = &rest[length..];
    }
}

/// Where the comments of a formula or a signature are.
pub fn comments(text: &str) -> Vec<Range<usize>> {
    let (mut found, mut at) = (Vec::new(), 0);
    while let Some(skipped) = text[at..].find(['"', '#', '(']) {
        let (start, rest) = (at + skipped, &text[at + skipped..]);
        let (length, is_comment) = match rest.as_bytes() {
            [b'#', ..] => (rest.find(['\n', '\r']), true),
            [b'(', b'*', ..] => (rest[2..].find("*)").map(|length| length + 4), true),
            [b'"', body @ ..] => (closing_quote(body).map(|length| length + 2), false),
            _ => (Some(1), false),
        };
        at = start + length.unwrap_or(rest.len());
        found.extend(is_comment.then_some(start..at));
    }
    found
}

/// Where the quote is that ends a string, given what follows the opening one.
#[inline]
pub(crate) fn closing_quote(body: &[u8]) -> Option<usize> {
    let mut at = 0;
    loop {
        match body.get(at)? {
            b'"' => return Some(at),
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
}

fn word_length(rest: &str, before_colon: bool) -> usize {
    let inside = |&(at, c): &(usize, char)| match c {
        '-' => !rest[at..].starts_with("->"),
        ':' => !before_colon && !rest[at + 1..].starts_with(char::is_whitespace),
        '/' => !rest[at..].starts_with("/\\"),
        _ => c.is_ascii_alphanumeric() || "_/'".contains(c),
    };
    rest.char_indices().find(|next| !inside(next)).map_or(rest.len(), |(at, _)| at)
}
