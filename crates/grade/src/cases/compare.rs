//! Compares a program's output with what is expected.

/// A byte order mark on the expected output, and CRLF for LF, make no difference to any of these.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Comparison {
    Exact,
    /// Word by word, whatever white space is between them.
    #[default]
    Whitespace,
    /// The same, but numbers may differ by this much, absolutely or relative to the expected one.
    Float(f64),
}

/// How much of a line or word a message quotes.
const QUOTED_BYTES: usize = 60;

impl Comparison {
    /// Says where the first difference is.
    pub fn check(self, output: &[u8], expected: &[u8]) -> Result<(), String> {
        let expected = expected.strip_prefix("\u{feff}".as_bytes()).unwrap_or(expected);
        let difference = match self {
            _ if output == expected => None,
            Self::Exact => {
                differ(lines(output), lines(expected), |a, b| without_cr(a) == without_cr(b))
            }
            Self::Whitespace => differ(words(output), words(expected), |a, b| a == b),
            Self::Float(tolerance) => {
                differ(words(output), words(expected), |a, b| a == b || are_close(a, b, tolerance))
            }
        };
        let Some((got, wanted)) = difference else { return Ok(()) };
        let offset = got.map_or(output.len(), |got| got.as_ptr().addr() - output.as_ptr().addr());
        let line = 1 + output[..offset].iter().filter(|&&byte| byte == b'\n').count();
        let same =
            got.zip(wanted).map_or(0, |(a, b)| a.iter().zip(b).take_while(|(a, b)| a == b).count());
        let [got, wanted] =
            [got, wanted].map(|text| quoted(text, same.saturating_sub(QUOTED_BYTES / 2)));
        Err(format!("line {line}: expected {wanted}, got {got}"))
    }
}

type Piece<'t> = Option<&'t [u8]>;

fn differ<'t>(
    mut output: impl Iterator<Item = &'t [u8]>,
    mut expected: impl Iterator<Item = &'t [u8]>,
    is_same: impl Fn(&[u8], &[u8]) -> bool,
) -> Option<(Piece<'t>, Piece<'t>)> {
    loop {
        match (output.next(), expected.next()) {
            (None, None) => return None,
            (Some(got), Some(wanted)) if is_same(got, wanted) => {}
            different => return Some(different),
        }
    }
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|&byte| byte == b'\n')
}

/// A line's text, and whether it has an end.
fn without_cr(line: &[u8]) -> (&[u8], bool) {
    let text = line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n"));
    (text.unwrap_or(line), text.is_some())
}

fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}

fn are_close(got: &[u8], wanted: &[u8], tolerance: f64) -> bool {
    let number = |word| str::from_utf8(word).ok()?.parse::<f64>().ok().filter(|n| n.is_finite());
    let pair = number(got).zip(number(wanted));
    pair.is_some_and(|(got, wanted)| (got - wanted).abs() <= tolerance * wanted.abs().max(1.0))
}

fn quoted(text: Piece, from: usize) -> String {
    let Some(text) = text else { return "the end of the output".into() };
    let to = text.len().min(from + QUOTED_BYTES);
    let dots = |is_cut| if is_cut { "…" } else { "" };
    format!(
        "{}{:?}{}",
        dots(from > 0),
        String::from_utf8_lossy(&text[from..to]),
        dots(to < text.len())
    )
}

#[cfg(test)]
mod tests {
    use super::Comparison::*;

    #[test]
    fn each_comparison_forgives_what_it_says() {
        let verdicts = |output: &str, expected: &str| {
            [Exact, Whitespace, Float(1e-3)]
                .map(|way| way.check(output.as_bytes(), expected.as_bytes()).is_ok())
        };
        assert_eq!(verdicts("a b\n", "\u{feff}a b\r\n"), [true; 3]);
        assert_eq!(verdicts("a b", "a b\n"), [false, true, true]);
        assert_eq!(verdicts(" a\n\nb ", "a b"), [false, true, true]);
        assert_eq!(verdicts("0.0001 2.001e3", "0 2000"), [false, false, true]);
        for (output, expected) in [
            ("ab", "a b"),
            ("A", "a"),
            ("NaN", "1"),
            ("1", "inf"),
            ("1.01", "1"),
            ("", "1"),
            ("1 1", "1"),
        ] {
            assert_eq!(verdicts(output, expected), [false; 3], "{output} {expected}");
        }
    }

    #[test]
    fn a_message_names_the_line() {
        assert_eq!(
            Whitespace.check(b"1\n2 4\n", b"1 2 3").unwrap_err(),
            r#"line 2: expected "3", got "4""#
        );
        assert!(Exact.check(b"1\n", b"1\n2\n").unwrap_err().ends_with("got the end of the output"));
    }
}
