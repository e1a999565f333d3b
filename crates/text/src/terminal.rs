//! Makes a stranger's text safe to print. What a terminal would act on is written as an escape.

use std::borrow::Cow;

/// The text as one line: line ends and tabs are escaped too.
pub fn line(text: &str) -> Cow<'_, str> {
    escape(text, steers)
}

/// The text with its line ends and tabs. CRLF becomes LF.
pub fn lines(text: &str) -> Cow<'_, str> {
    let is_escaped = |c| steers(c) && !matches!(c, '\n' | '\t');
    match text.contains("\r\n") {
        true => escape(&text.replace("\r\n", "\n"), is_escaped).into_owned().into(),
        false => escape(text, is_escaped),
    }
}

/// Control characters, the separators of lines and paragraphs, and the marks that reorder text.
fn steers(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}')
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape(text: &str, is_escaped: impl Fn(char) -> bool) -> Cow<'_, str> {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) || !text.contains(&is_escaped) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if is_escaped(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    escaped.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_steers_a_terminal_is_escaped() {
        let text = "é\x1b[2J\u{202e}\u{9b}\t\r\n日\r";
        assert_eq!(line(text), r"é\u{1b}[2J\u{202e}\u{9b}\t\r\n日\r");
        assert_eq!(lines(text), "é\\u{1b}[2J\\u{202e}\\u{9b}\t\n日\\r");
    }
}
