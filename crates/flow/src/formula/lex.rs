//! SMV's tokens. A name that is not an SMV identifier goes in quotes.

use std::ops::Range;

use crate::SourceLine;

pub struct Token<'a> {
    /// Empty at the end of the formula.
    pub text: &'a str,
    pub class: Class,
    pub span: Range<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Word,
    Quoted,
    Symbol,
}

pub const CTL_PREFIXES: &[&str] = &["EX", "AX", "EF", "AF", "EG", "AG", "E", "A"];
pub const LTL_PREFIXES: &[&str] = &["X", "F", "G", "Y", "Z", "O", "H"];
pub const LTL_INFIXES: &[&str] = &["U", "V", "S", "T"];
const SYMBOLS: &[&str] =
    &["<->", "->", "!=", "!", "&", "|", "=", "(", ")", "[", "]", "{", "}", ",", ";", ":="];

/// On failure, the offset and the problem.
pub fn tokens(text: &str) -> Result<Vec<Token<'_>>, (usize, String)> {
    let mut tokens = Vec::new();
    let mut rest = skip_blank(text);
    while let Some(first) = rest.chars().next() {
        let at = text.len() - rest.len();
        if let Some(doubled) = ["==", "&&", "||"].into_iter().find(|pair| rest.starts_with(pair)) {
            return Err((at, format!("SMV writes `{doubled}` as `{first}`")));
        }
        let (class, length) = if let Some(symbol) = SYMBOLS.iter().find(|s| rest.starts_with(**s)) {
            (Class::Symbol, symbol.len())
        } else if matches!(first, '"' | '\'') {
            let inner =
                rest[1..].find(first).ok_or((at, "this quote is never closed".to_owned()))?;
            (Class::Quoted, inner + 2)
        } else if first.is_alphanumeric() || first == '_' {
            let ends = |&(at, c): &(usize, char)| {
                !(c.is_alphanumeric() || "_$#-./".contains(c)) || rest[at..].starts_with("->")
            };
            (Class::Word, rest.char_indices().find(ends).map_or(rest.len(), |(at, _)| at))
        } else {
            return Err((at, format!("`{first}` has no meaning here")));
        };
        let quotes = usize::from(class == Class::Quoted);
        tokens.push(Token { text: &rest[quotes..length - quotes], class, span: at..at + length });
        rest = skip_blank(&rest[length..]);
    }
    // A specification in an SMV file may end with a semicolon.
    tokens.pop_if(|last| last.text == ";" && last.class == Class::Symbol);
    tokens.push(Token { text: "", class: Class::Symbol, span: text.len()..text.len() });
    Ok(tokens)
}

/// An error that quotes the line in which `at` lies.
pub fn error_at(text: &str, at: usize, place: Option<&SourceLine>, problem: &str) -> crate::Error {
    let start = text[..at].rfind(['\n', '\r']).map_or(0, |end| end + 1);
    let line = text[start..].split(['\n', '\r']).next().unwrap_or_default();
    let column = text[start..at].chars().count() + 1;
    let below = skep_text::decode::line_at(text, at) as u32 - 1;
    let place = place.map(|place| SourceLine { line: place.line + below, ..place.clone() });
    crate::Error { place, message: format!("in `{line}`, column {column}: {problem}") }
}

/// The text after any white space and comments.
fn skip_blank(mut text: &str) -> &str {
    loop {
        text = text.trim_start();
        text = match text.strip_prefix("/--").and_then(|rest| rest.split_once("--/")) {
            Some((_, rest)) => rest,
            None if text.starts_with("--") => text.trim_start_matches(|c| c != '\n' && c != '\r'),
            None => return text,
        };
    }
}
