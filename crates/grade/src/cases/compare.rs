//! Compares a program's output with what is expected, as two streams of any length.

use std::io::{self, BufRead};

/// A longer word or line is compared a piece at a time, and never as a number.
const MAX_PIECE_BYTES: usize = 64 << 10;
/// How much of a line or word a message quotes.
const QUOTED_BYTES: usize = 60;

/// A byte order mark on the expected output makes no difference to any of these.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Comparison {
    /// Byte by byte, but for CRLF in place of LF.
    Exact,
    /// Word by word, whatever white space is between them.
    #[default]
    Whitespace,
    /// The same, but numbers may differ by this much, absolutely or relative to the expected one.
    Float(f64),
    /// As the default output validator of Kattis's problem packages does.
    Kattis(KattisFlags),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct KattisFlags {
    pub case_sensitive: bool,
    pub space_change_sensitive: bool,
    pub absolute_tolerance: Option<f64>,
    pub relative_tolerance: Option<f64>,
}

/// Reads a text as the words or lines that a comparison looks at.
struct Pieces<R> {
    from: R,
    comparison: Comparison,
    /// The current piece, which is empty at the end of the text.
    piece: Vec<u8>,
    /// Whether the word or line began in an earlier piece, and whether it goes on in a later one.
    is_rest: bool,
    is_cut: bool,
    /// The line on which the current piece begins.
    line: usize,
}

impl Comparison {
    /// Says where the first difference is.
    pub fn check(self, output: &[u8], expected: &[u8]) -> Result<(), String> {
        let difference = self.difference(output, expected).expect("memory can be read");
        difference.map_or(Ok(()), Err)
    }

    pub(super) fn difference(
        self,
        output: impl BufRead,
        mut expected: impl BufRead,
    ) -> io::Result<Option<String>> {
        const MARK: &[u8] = "\u{feff}".as_bytes();
        if expected.fill_buf()?.starts_with(MARK) {
            expected.consume(MARK.len());
        }
        let (mut output, mut expected) = (Pieces::new(output, self), Pieces::new(expected, self));
        loop {
            output.advance()?;
            expected.advance()?;
            let (got, wanted) = (&output.piece, &expected.piece);
            let is_whole = !output.is_cut && !output.is_rest;
            let is_same = got == wanted || self.forgives(got, wanted, is_whole);
            if !is_same || output.is_cut != expected.is_cut {
                let same = got.iter().zip(wanted).take_while(|(a, b)| a == b).count();
                let from = same.saturating_sub(QUOTED_BYTES / 2);
                let (got, wanted) = (output.quoted(from), expected.quoted(from));
                return Ok(Some(format!("line {}: expected {wanted}, got {got}", output.line)));
            } else if got.is_empty() {
                return Ok(None);
            }
        }
    }

    fn forgives(self, got: &[u8], wanted: &[u8], is_whole: bool) -> bool {
        // Infinities and NaN are words like any other.
        let number = |word| str::from_utf8(word).ok()?.parse().ok().filter(|n: &f64| n.is_finite());
        let are_close = |absolute: Option<f64>, relative: Option<f64>| {
            let Some((got, wanted)) = number(got).zip(number(wanted)) else { return false };
            let bounds = [absolute, relative.map(|relative| relative * wanted.abs())];
            is_whole && bounds.into_iter().flatten().any(|bound| (got - wanted).abs() <= bound)
        };
        match self {
            Self::Exact | Self::Whitespace => false,
            Self::Float(tolerance) => are_close(Some(tolerance), Some(tolerance)),
            Self::Kattis(flags) => {
                !flags.case_sensitive && got.eq_ignore_ascii_case(wanted)
                    || are_close(flags.absolute_tolerance, flags.relative_tolerance)
            }
        }
    }

    fn is_space(self, byte: u8) -> bool {
        const VERTICAL_TAB: u8 = 0x0b;
        byte.is_ascii_whitespace() || byte == VERTICAL_TAB && matches!(self, Self::Kattis(_))
    }

    fn skips_space(self) -> bool {
        !matches!(
            self,
            Self::Exact | Self::Kattis(KattisFlags { space_change_sensitive: true, .. })
        )
    }
}

impl KattisFlags {
    /// Reads the arguments of the default output validator.
    pub fn parse<'w>(words: impl IntoIterator<Item = &'w str>) -> Result<Self, String> {
        let (mut flags, mut words) = (Self::default(), words.into_iter());
        while let Some(word) = words.next() {
            let mut tolerance = || match words.next().map(str::parse) {
                Some(Ok(tolerance @ 0.0..=f64::MAX)) => Ok(Some(tolerance)),
                _ => Err(format!("{word} needs a number from 0 up")),
            };
            match word {
                "case_sensitive" => flags.case_sensitive = true,
                "space_change_sensitive" => flags.space_change_sensitive = true,
                "float_absolute_tolerance" => flags.absolute_tolerance = tolerance()?,
                "float_relative_tolerance" => flags.relative_tolerance = tolerance()?,
                "float_tolerance" => {
                    flags.absolute_tolerance = tolerance()?;
                    flags.relative_tolerance = flags.absolute_tolerance;
                }
                _ => return Err(format!("the default validator has no flag {word:?}")),
            }
        }
        Ok(flags)
    }
}

impl<R: BufRead> Pieces<R> {
    fn new(from: R, comparison: Comparison) -> Self {
        Self { from, comparison, piece: Vec::new(), is_rest: false, is_cut: false, line: 1 }
    }

    fn advance(&mut self) -> io::Result<()> {
        let comparison = self.comparison;
        self.line += line_ends(&self.piece);
        self.piece.clear();
        self.is_rest = std::mem::take(&mut self.is_cut);
        if comparison == Comparison::Exact {
            return self.take_line();
        }
        while comparison.skips_space() {
            let bytes = self.from.fill_buf()?;
            let spaces = bytes.iter().take_while(|&&byte| comparison.is_space(byte)).count();
            let is_done = spaces < bytes.len() || bytes.is_empty();
            self.line += line_ends(&bytes[..spaces]);
            self.from.consume(spaces);
            if is_done {
                break;
            }
        }
        // Where white space counts, a run of it is a piece too.
        let is_space = self.from.fill_buf()?.first().is_some_and(|&it| comparison.is_space(it));
        self.take_while(|byte| comparison.is_space(byte) == is_space)
    }

    /// With LF for CRLF. A CR by itself is an ordinary byte.
    fn take_line(&mut self) -> io::Result<()> {
        loop {
            self.take_while(|byte| byte != b'\n' && byte != b'\r')?;
            let Some(&byte) = self.from.fill_buf()?.first() else { return Ok(()) };
            if self.piece.len() == MAX_PIECE_BYTES {
                self.is_cut = true;
                return Ok(());
            }
            self.from.consume(1);
            if byte == b'\n' || self.from.fill_buf()?.first() != Some(&b'\n') {
                self.piece.push(byte);
            }
            if byte == b'\n' {
                return Ok(());
            }
        }
    }

    fn take_while(&mut self, belongs: impl Fn(u8) -> bool) -> io::Result<()> {
        loop {
            let (bytes, room) = (self.from.fill_buf()?, MAX_PIECE_BYTES - self.piece.len());
            let length = bytes.iter().take(room + 1).take_while(|&&byte| belongs(byte)).count();
            let is_done = length < bytes.len() || bytes.is_empty();
            self.piece.extend_from_slice(&bytes[..length.min(room)]);
            self.from.consume(length.min(room));
            self.is_cut = length > room;
            if is_done || self.is_cut {
                return Ok(());
            }
        }
    }

    fn quoted(&self, from: usize) -> String {
        if self.piece.is_empty() {
            return "the end of the output".into();
        }
        let to = self.piece.len().min(from + QUOTED_BYTES);
        let dots = |is_cut| if is_cut { "…" } else { "" };
        // Stray bytes are shown by their values, or two words that differ could look the same.
        let text = self.piece[from..to].utf8_chunks().map(|chunk| {
            let valid = format!("{:?}", chunk.valid());
            format!("{}{}", &valid[1..valid.len() - 1], chunk.invalid().escape_ascii())
        });
        let (before, after) = (from > 0 || self.is_rest, to < self.piece.len() || self.is_cut);
        format!("{}\"{}\"{}", dots(before), String::from_iter(text), dots(after))
    }
}

fn line_ends(bytes: &[u8]) -> usize {
    bytes.iter().filter(|&&byte| byte == b'\n').count()
}

/// Whether two streams have the very same bytes. That is far quicker to tell than a difference.
pub(super) fn are_identical(mut a: impl BufRead, mut b: impl BufRead) -> io::Result<bool> {
    loop {
        let (left, right) = (a.fill_buf()?, b.fill_buf()?);
        let length = left.len().min(right.len());
        if length == 0 || left[..length] != right[..length] {
            return Ok(left.is_empty() && right.is_empty());
        }
        a.consume(length);
        b.consume(length);
    }
}

#[cfg(test)]
mod tests {
    use super::Comparison::*;
    use super::*;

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

    #[test]
    fn kattis_forgives_letter_case_and_takes_infinities_as_words() {
        let is_right = |flags: &str, output: &str, expected: &str| {
            let flags = KattisFlags::parse(flags.split_whitespace()).unwrap();
            Kattis(flags).check(output.as_bytes(), expected.as_bytes()).is_ok()
        };
        for (flags, output, expected, verdict) in [
            ("", "YES\x0b1", "Yes 1\n", true),
            ("", "É", "é", false),
            ("", "1.0", "1", false),
            ("case_sensitive", "YES", "Yes", false),
            ("space_change_sensitive", "A b\n", "a b\n", true),
            ("space_change_sensitive", "a b", "a b\n", false),
            ("space_change_sensitive", "a  b", "a b", false),
            ("float_tolerance 1e-3", "INF nan 1e3", "inf NaN 1000.5", true),
            ("float_tolerance 1e-3", "Infinity", "inf", false),
            ("float_tolerance 1e9", "nan", "1", false),
            ("float_absolute_tolerance 1e-3", "1000", "1000.5", false),
            ("float_relative_tolerance 1e-3", "0.0001", "0", false),
        ] {
            assert_eq!(is_right(flags, output, expected), verdict, "{flags} {output}");
        }
        for flags in ["float_tolerance", "float_tolerance -1", "ignore_case"] {
            assert!(KattisFlags::parse(flags.split(' ')).is_err(), "{flags}");
        }
    }

    #[test]
    fn the_length_of_a_word_or_a_line_changes_nothing() {
        for length in MAX_PIECE_BYTES - 2..MAX_PIECE_BYTES + 2 {
            let word = "x".repeat(length);
            let check = |way: Comparison, output: &str, expected: &str| {
                let [output, expected] = [output, expected].map(|end| word.clone() + end);
                way.check(output.as_bytes(), expected.as_bytes()).is_ok()
            };
            assert!(check(Whitespace, " a", "\na\n") && check(Exact, "\r\na", "\na"), "{length}");
            assert!(!check(Whitespace, " a", "a") && !check(Exact, "\ra", "a"), "{length}");
            assert!(!check(Float(1.0), "1.0", "1.5"), "{length}");
        }
    }
}
