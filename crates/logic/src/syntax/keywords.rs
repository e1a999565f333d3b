//! The operators, and how tightly each binds.

use crate::formula::Direction::{self, Future, Past};

#[derive(Clone, Copy)]
pub(super) enum Infix {
    Span(Direction),
    WeakUntil,
    Equivalent,
    Implies,
    Or,
    And,
}

#[derive(Clone, Copy)]
pub(super) enum Prefix {
    Not,
    Shift(Direction),
    Sometime(Direction),
    Always(Direction),
}

/// MonPoly's prefix operators take in all but `SINCE` and `UNTIL`.
pub(super) const LOOSE: u8 = 2;
/// `NOT` and the letters of LTL take in no infix operator.
pub(super) const TIGHT: u8 = 8;

/// An operator, its level, and the lowest level that its right operand may hold.
pub(super) fn infix(word: &str) -> Option<(Infix, u8, u8)> {
    Some(match word {
        "SINCE" => (Infix::Span(Past), 1, 1),
        "UNTIL" => (Infix::Span(Future), 1, 1),
        "EQUIV" | "<->" => (Infix::Equivalent, 3, 4),
        "IMPLIES" | "->" => (Infix::Implies, 4, 4),
        "OR" | "or" | "||" | "|" => (Infix::Or, 5, 6),
        "AND" | "and" | "&&" | "&" => (Infix::And, 6, 7),
        "U" => (Infix::Span(Future), 7, 7),
        "S" => (Infix::Span(Past), 7, 7),
        "W" => (Infix::WeakUntil, 7, 7),
        _ => return None,
    })
}

pub(super) fn prefix(word: &str) -> Option<(Prefix, u8)> {
    Some(match word {
        "NOT" | "not" | "!" => (Prefix::Not, TIGHT),
        "PREV" | "PREVIOUS" => (Prefix::Shift(Past), LOOSE),
        "NEXT" => (Prefix::Shift(Future), LOOSE),
        "ONCE" => (Prefix::Sometime(Past), LOOSE),
        "EVENTUALLY" | "SOMETIMES" => (Prefix::Sometime(Future), LOOSE),
        "HISTORICALLY" | "PAST_ALWAYS" => (Prefix::Always(Past), LOOSE),
        "ALWAYS" => (Prefix::Always(Future), LOOSE),
        "X" | "○" => (Prefix::Shift(Future), TIGHT),
        "F" | "◇" => (Prefix::Sometime(Future), TIGHT),
        "G" | "□" => (Prefix::Always(Future), TIGHT),
        "●" => (Prefix::Shift(Past), TIGHT),
        "◆" => (Prefix::Sometime(Past), TIGHT),
        "■" => (Prefix::Always(Past), TIGHT),
        _ => return None,
    })
}

/// Whether MonPoly reserves the word. Those of LTL, such as `F` and `not`, remain valid names.
pub(super) fn is_keyword(word: &str) -> bool {
    let operator = infix(word).is_some() || prefix(word).is_some();
    let other = ["LET", "IN", "EXISTS", "FORALL", "TRUE", "FALSE", "MATCHES", "SUBSTRING", "MOD"];
    operator && word.len() > 1 && word.starts_with(char::is_uppercase) || other.contains(&word)
}
