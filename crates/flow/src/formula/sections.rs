//! Splits a text into formulas, as an SMV file has them: `SPEC …`, `LTLSPEC …`, `FAIRNESS …`.

use super::Logic;
use super::lex::{self, CTL_PREFIXES, Class, LTL_INFIXES, LTL_PREFIXES, Token, error_at};
use crate::{Result, SourceLine};

/// One formula, without its keyword, its name and its comments.
#[derive(Clone, Debug)]
pub struct Stated {
    pub(crate) section: Section,
    pub(crate) text: String,
    /// Where it begins, if it is in a file.
    pub(crate) place: Option<SourceLine>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Section {
    Fairness,
    Ctl,
    Ltl,
    /// It must hold at every position that can be reached, fairly or not.
    Invariant,
}

/// `logic` is that of a formula with no keyword. If it is `None`, the operators decide, and
/// such a formula also ends with a line that does not lead on to the next.
pub(crate) fn split(
    text: &str,
    logic: Option<Logic>,
    place: Option<&SourceLine>,
) -> Result<Vec<Stated>> {
    let failed = |at, problem: &str| error_at(text, at, place, problem);
    if let Some(at) = text.find("MODULE main").filter(|&at| at == 0 || text[..at].ends_with('\n')) {
        return Err(failed(at, "the model comes from the flow; give only the formulas"));
    }
    let mut tokens = lex::tokens(text).map_err(|(at, problem)| failed(at, &problem))?;
    tokens.pop();
    let (mut rest, mut stated) = (tokens.as_slice(), Vec::new());
    let (mut offset, mut lines_before) = (0, 0);
    while let Some(first) = rest.first() {
        let keyword = keyword(first);
        rest = &rest[usize::from(keyword.is_some())..];
        if let [name, _, sign, after @ ..] = rest
            && is(name, &["NAME"])
            && is(sign, &[":="])
        {
            rest = after;
        }
        let (own, after) = rest.split_at(length(text, rest, keyword.is_none() && logic.is_none()));
        rest = after
            .split_first()
            .filter(|(next, _)| is(next, &[";"]))
            .map_or(after, |(_, rest)| rest);
        let Some(start) = own.first().map(|token| token.span.start) else {
            return Err(failed(first.span.start, "a formula is missing"));
        };
        lines_before += skep_text::decode::line_at(&text[offset..], start - offset) as u32 - 1;
        offset = start;
        stated.push(Stated {
            section: keyword.unwrap_or_else(|| logic.unwrap_or_else(|| logic_of(own)).into()),
            text: without_comments(text, own),
            place: place
                .map(|place| SourceLine { line: place.line + lines_before, ..place.clone() }),
        });
    }
    Ok(stated)
}

impl From<Logic> for Section {
    fn from(logic: Logic) -> Self {
        match logic {
            Logic::Ctl => Self::Ctl,
            Logic::Ltl => Self::Ltl,
            Logic::Plain => Self::Fairness,
        }
    }
}

fn keyword(token: &Token) -> Option<Section> {
    match token.text {
        _ if token.class != Class::Word => None,
        "SPEC" | "CTLSPEC" => Some(Section::Ctl),
        "LTLSPEC" => Some(Section::Ltl),
        "INVARSPEC" => Some(Section::Invariant),
        "FAIRNESS" | "JUSTICE" => Some(Section::Fairness),
        _ => None,
    }
}

/// How many of the tokens belong to the first formula.
fn length(text: &str, tokens: &[Token], ends_with_line: bool) -> usize {
    let mut depth = 0;
    for (at, token) in tokens.iter().enumerate() {
        let before = at.checked_sub(1).map(|before| &tokens[before]);
        let starts_line = |before: &Token| {
            text[before.span.end..token.span.start].contains(['\n', '\r'])
                && (is(before, &[")", "]", "}"]) || is_operand(before) || is_name(tokens, at - 1))
                && (is(token, &["(", "!"]) || token.class != Class::Symbol && !is_infix(token))
        };
        if is(token, &[";"])
            || (keyword(token).is_some() && !is_name(tokens, at))
            || (ends_with_line && depth == 0 && before.is_some_and(starts_line))
        {
            return at;
        }
        depth += i32::from(is(token, &["(", "[", "{"])) - i32::from(is(token, &[")", "]", "}"]));
    }
    tokens.len()
}

fn logic_of(tokens: &[Token]) -> Logic {
    let has = |words| (0..tokens.len()).any(|at| is(&tokens[at], words) && !is_name(tokens, at));
    if !has(CTL_PREFIXES) && (has(LTL_PREFIXES) || has(LTL_INFIXES)) {
        Logic::Ltl
    } else {
        Logic::Ctl
    }
}

/// The text of the tokens. Its lines stay, so that an error can name its own.
fn without_comments(text: &str, tokens: &[Token]) -> String {
    let mut kept = String::from(&text[tokens[0].span.clone()]);
    for pair in tokens.windows(2) {
        let gap = &text[pair[0].span.end..pair[1].span.start];
        match skep_text::decode::line_at(gap, gap.len()) - 1 {
            0 => kept += if gap.trim().is_empty() { gap } else { " " },
            ends => kept += &"\n".repeat(ends),
        }
        kept += &text[pair[1].span.clone()];
    }
    kept
}

/// Whether the token names a state or an event, which may be spelt like a keyword.
fn is_name(tokens: &[Token], at: usize) -> bool {
    tokens[at].class != Class::Symbol
        && match &tokens[..at] {
            [.., subject, sign] if is(sign, &["=", "!=", "in"]) => is(subject, &["state", "event"]),
            [.., before] => is(before, &["{", ","]),
            [] => false,
        }
}

fn is_operand(token: &Token) -> bool {
    token.class != Class::Symbol
        && !is_infix(token)
        && ![CTL_PREFIXES, LTL_PREFIXES].iter().any(|words| is(token, words))
}

fn is_infix(token: &Token) -> bool {
    is(token, LTL_INFIXES) || is(token, &["xor", "xnor", "in"])
}

fn is(token: &Token, words: &[&str]) -> bool {
    token.class != Class::Quoted && words.contains(&token.text)
}
