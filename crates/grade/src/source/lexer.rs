//! Splits Java into tokens. It accepts anything: what is wrong is for javac to say.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'t> {
    /// An identifier, a keyword or a number.
    Word(&'t str),
    /// What is between a string's quotes.
    Text(&'t str),
    Mark(u8),
}

pub fn tokens(text: &str) -> Vec<Token<'_>> {
    let (bytes, mut tokens, mut at) = (text.as_bytes(), Vec::new(), 0);
    let is_word = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..);
    while at < bytes.len() {
        let rest = &text[at..];
        let through = |end: &str| rest[2..].find(end).map_or(rest.len(), |at| 2 + at + end.len());
        let is_number = matches!(bytes[at..], [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..]);
        at += match bytes[at] {
            b'/' if rest.starts_with("//") => rest.find(['\n', '\r']).unwrap_or(rest.len()),
            b'/' if rest.starts_with("/*") => through("*/"),
            b'"' | b'\'' => {
                let quote = if rest.starts_with("\"\"\"") { &rest[..3] } else { &rest[..1] };
                let (inside, length) = quoted(rest, quote);
                tokens.push(Token::Text(inside));
                length
            }
            first if is_word(first) || is_number => {
                let goes_on = |byte| is_word(byte) || byte == b'.' && is_number;
                let length = rest.bytes().take_while(|&byte| goes_on(byte)).count();
                tokens.push(Token::Word(&rest[..length]));
                length
            }
            space if space <= b' ' => 1,
            mark => {
                tokens.push(Token::Mark(mark));
                1
            }
        };
    }
    tokens
}

/// A literal's content, and its whole length.
fn quoted<'t>(text: &'t str, quote: &str) -> (&'t str, usize) {
    let (bytes, mut at) = (text.as_bytes(), quote.len());
    while at < bytes.len() {
        if bytes[at..].starts_with(quote.as_bytes()) {
            return (&text[quote.len()..at], at + quote.len());
        } else if bytes[at] == b'\n' && quote.len() == 1 {
            return ("", at);
        }
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    ("", text.len())
}

#[cfg(test)]
mod tests {
    use super::Token::*;
    use super::*;

    #[test]
    fn comments_and_literals_hide_what_is_in_them() {
        let text = "a /* b */ \"c\\\"d\" // e\r'\"' \"\"\"\n\"f\"\"\" 1.5é;/*";
        let expected =
            [Word("a"), Text("c\\\"d"), Text("\""), Text("\n\"f"), Word("1.5é"), Mark(b';')];
        assert_eq!(tokens(text), expected);
    }
}
