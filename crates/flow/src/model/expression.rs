//! The Boolean part of Spring's expression languages. All the rest is a free choice.

use super::Values;
use crate::limits::EXPRESSION_DEPTH;

/// A condition over a model's variables.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub enum Expr {
    Const(bool),
    Var(usize),
    Not(Box<Expr>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
}

/// When an expression may be true, and when it may be false.
#[derive(Clone)]
pub(super) struct Test {
    pub yes: Expr,
    pub no: Expr,
    /// It has no free part, so `no` is the negation of `yes`.
    pub exact: bool,
}

impl Expr {
    pub fn holds(&self, values: &Values) -> bool {
        match self {
            Expr::Const(value) => *value,
            Expr::Var(variable) => values.get(*variable),
            Expr::Not(inner) => !inner.holds(values),
            Expr::And(parts) => parts.iter().all(|part| part.holds(values)),
            Expr::Or(parts) => parts.iter().any(|part| part.holds(values)),
        }
    }

    pub(super) fn and(self, other: Expr) -> Expr {
        match (self, other) {
            (Expr::Const(false), _) | (_, Expr::Const(false)) => Expr::Const(false),
            (Expr::Const(true), only) | (only, Expr::Const(true)) => only,
            (Expr::And(mut parts), last) => {
                parts.push(last);
                Expr::And(parts)
            }
            (first, last) => Expr::And(vec![first, last]),
        }
    }

    pub(super) fn or(self, other: Expr) -> Expr {
        match (self, other) {
            (Expr::Const(true), _) | (_, Expr::Const(true)) => Expr::Const(true),
            (Expr::Const(false), only) | (only, Expr::Const(false)) => only,
            (Expr::Or(mut parts), last) => {
                parts.push(last);
                Expr::Or(parts)
            }
            (first, last) => Expr::Or(vec![first, last]),
        }
    }

    pub(super) fn size(&self) -> usize {
        match self {
            Expr::Const(_) | Expr::Var(_) => 1,
            Expr::Not(inner) => inner.size(),
            Expr::And(parts) | Expr::Or(parts) => parts.iter().map(Expr::size).sum(),
        }
    }
}

impl Test {
    pub const FREE: Test = Test { yes: Expr::Const(true), no: Expr::Const(true), exact: false };

    pub fn constant(value: bool) -> Test {
        Test { yes: Expr::Const(value), no: Expr::Const(!value), exact: true }
    }

    pub fn variable(variable: usize) -> Test {
        let no = Expr::Not(Box::new(Expr::Var(variable)));
        Test { yes: Expr::Var(variable), no, exact: true }
    }

    /// Reads an expression, bare or in `#{}` or `${}`. `resolve` finds a tracked variable.
    pub fn parse(text: &str, resolve: &impl Fn(&str) -> Option<usize>) -> Test {
        parse(unwrap(text), resolve, 0)
    }

    pub fn and(self, other: Test) -> Test {
        let exact = self.exact && other.exact;
        Test { yes: self.yes.and(other.yes), no: self.no.or(other.no), exact }
    }

    pub fn or(self, other: Test) -> Test {
        self.negated().and(other.negated()).negated()
    }

    pub fn negated(self) -> Test {
        Test { yes: self.no, no: self.yes, exact: self.exact }
    }
}

/// The expression inside a template that is nothing else.
pub(super) fn unwrap(text: &str) -> &str {
    let text = text.trim();
    let inner = text.strip_prefix("#{").or(text.strip_prefix("${"));
    let inner = inner.and_then(|inner| inner.strip_suffix('}'));
    inner.filter(|inner| !inner.contains('}')).unwrap_or(text).trim()
}

pub(super) fn literal(text: &str) -> Option<bool> {
    let text = unwrap(text);
    [true, false].into_iter().find(|&v| text.eq_ignore_ascii_case(if v { "true" } else { "false" }))
}

/// The contents of a string literal.
pub(super) fn quoted(text: &str) -> Option<&str> {
    let inner = unwrap(text).strip_prefix('\'')?.strip_suffix('\'')?;
    Some(if inner.is_empty() { "null" } else { inner }).filter(|inner| !inner.contains('\''))
}

pub(crate) fn is_identifier(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_numeric()) && text.chars().all(is_word)
}

pub(super) fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn parse(text: &str, resolve: &impl Fn(&str) -> Option<usize>, depth: usize) -> Test {
    let text = text.trim();
    if let Some(value) = literal(text) {
        return Test::constant(value);
    }
    if let Some(variable) = resolve(text) {
        return Test::variable(variable);
    }
    // A conditional binds more loosely than all that is read here.
    if depth == EXPRESSION_DEPTH || split(text, &["?", "{"]).is_some() {
        return Test::FREE;
    }
    let part = |text| parse(text, resolve, depth + 1);
    if let Some(parts) = split(text, &["||", "or"]) {
        return parts.into_iter().map(part).fold(Test::constant(false), Test::or);
    }
    if let Some(parts) = split(text, &["&&", "and"]) {
        return parts.into_iter().map(part).fold(Test::constant(true), Test::and);
    }
    for (operators, equal) in [(["==", "eq"], true), (["!=", "ne"], false)] {
        let Some(parts) = split(text, &operators) else { continue };
        let &[left, right] = parts.as_slice() else { return Test::FREE };
        let (left, right) = (part(left), part(right));
        // Both sides are copied, so nested comparisons would double at each level.
        if left.yes.size().min(right.yes.size()) > 1 || left.yes.size() + right.yes.size() > 64 {
            return Test::FREE;
        }
        let same = left.clone().and(right.clone()).or(left.negated().and(right.negated()));
        return if equal { same } else { same.negated() };
    }
    if let Some(rest) = text.strip_prefix('!').or(operator(text, 0, "not").map(|end| &text[end..]))
    {
        return part(rest).negated();
    }
    let inner = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    inner.filter(|inner| split(inner, &[")"]).is_none()).map_or(Test::FREE, part)
}

/// Cuts at the operators that are outside brackets and strings, if there are any.
fn split<'a>(text: &'a str, operators: &[&str]) -> Option<Vec<&'a str>> {
    let (mut parts, mut start, mut depth, mut quote) = (Vec::new(), 0, 0, None);
    for (at, c) in text.char_indices() {
        if quote.is_some() {
            quote = quote.filter(|&open| open != c);
            continue;
        }
        let found = operators.iter().find_map(|name| operator(text, at, name));
        if let Some(end) = found.filter(|_| depth == 0 && at >= start) {
            parts.push(&text[start..at]);
            start = end;
        }
        match c {
            '\'' | '"' => quote = Some(c),
            '(' | '[' => depth += 1,
            ')' | ']' => depth -= 1,
            _ => {}
        }
    }
    (!parts.is_empty()).then(|| parts.into_iter().chain([&text[start..]]).collect())
}

/// Where the operator ends, if it stands at `at`.
fn operator(text: &str, at: usize, name: &str) -> Option<usize> {
    let end = at + name.len();
    let joins = |c: char| is_word(c) || c == '.';
    let found = text.get(at..end)?.eq_ignore_ascii_case(name);
    let in_word = || text[..at].ends_with(joins) || text[end..].starts_with(joins);
    (found && !(name.starts_with(is_word) && in_word())).then_some(end)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For a = b = false, then a alone, b alone and both: `t`rue, `f`alse or `?` for either.
    fn table(text: &str) -> String {
        let test = Test::parse(text, &|name| ["a", "b"].iter().position(|&known| known == name));
        let cell = |values| match (test.yes.holds(&values), test.no.holds(&values)) {
            (true, true) => '?',
            (true, false) => 't',
            (false, true) => 'f',
            (false, false) => '!',
        };
        (0..4).map(|bits| cell(Values([bits].into()))).collect()
    }

    #[test]
    fn tracks_what_it_can_and_frees_the_rest() {
        for (text, expected) in [
            ("#{a}", "ftft"),
            ("${ not a AND b }", "fftf"),
            ("!(a || b)", "tfff"),
            ("(a) and (b)", "ffft"),
            ("a or b and false", "ftft"),
            ("a == false", "tftf"),
            ("a ne b", "fttf"),
            ("a and order.isValid(b or a)", "f?f?"),
            ("a or name == 'x or y'", "?t?t"),
            ("a != null", "????"),
            ("a and b ? x : y", "????"),
            ("#{a}#{b}", "????"),
            ("nota", "????"),
        ] {
            assert_eq!(table(text), expected, "{text}");
        }
    }
}
