//! Changes a source at positions that javac gave, and keeps the numbers of its lines.

/// Puts `text` in the place of a span of UTF-16 units.
#[derive(Clone, Debug)]
pub struct Edit {
    pub start: usize,
    pub end: usize,
    pub text: String,
}

impl Edit {
    pub fn cut(start: usize, end: usize) -> Self {
        Self { start, end, text: String::new() }
    }
}

/// An edit within an earlier one is dropped. What is cut leaves its line ends, and as many spaces
/// as fit, so that the positions of a source which has only been cut stay true.
pub fn apply(text: &str, mut edits: Vec<Edit>) -> String {
    if edits.is_empty() {
        return text.into();
    }
    let is_line_end = |unit: &u16| matches!(unit, 0x0a | 0x0d);
    let old: Vec<_> = text.encode_utf16().collect();
    let (mut new, mut done) = (Vec::with_capacity(old.len()), 0);
    edits.sort_by_key(|edit| (edit.start, edit.start != edit.end, usize::MAX - edit.end));
    for edit in edits {
        let Some(replaced) = old.get(edit.start..edit.end).filter(|_| edit.start >= done) else {
            continue;
        };
        new.extend(&old[done..edit.start]);
        new.extend(edit.text.encode_utf16());
        new.extend(replaced.iter().map(|unit| if is_line_end(unit) { *unit } else { 0x20 }));
        done = edit.end;
    }
    new.extend(&old[done..]);
    String::from_utf16_lossy(&new)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_keep_their_numbers_and_positions_count_utf_16() {
        let insert = Edit { start: 3, end: 3, text: "+".into() };
        let edits = vec![Edit::cut(4, 5), Edit::cut(3, 7), insert, Edit::cut(7, 99)];
        assert_eq!(apply("😀;a\r\nb;", edits), "😀;+ \r\n ;");
    }
}
