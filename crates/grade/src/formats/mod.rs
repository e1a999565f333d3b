//! Results as people and other programs read them. Every text in them may be a stranger's.

mod gradescope;
mod summary;
mod xml;

use std::io::{self, Write};

use super::{Graded, Verdict};
pub use gradescope::gradescope;
pub use summary::{headline, summary};
pub use xml::JunitXml;

/// `{"version": 1, "submissions": [...]}`, written as the results arrive.
pub struct Json<W> {
    to: W,
    separator: &'static str,
}

/// A row for each submission.
pub struct Csv<W: Write>(csv::Writer<W>);

/// Takes submissions one at a time, so that none needs to be kept.
pub trait Format: Send {
    fn add(&mut self, graded: &Graded) -> io::Result<()>;
    fn finish(&mut self) -> io::Result<()>;
}

impl<W: Write> Json<W> {
    pub fn new(mut to: W) -> io::Result<Self> {
        to.write_all(br#"{"version":1,"submissions":["#).map(|()| Self { to, separator: "\n" })
    }
}

impl<W: Write + Send> Format for Json<W> {
    fn add(&mut self, graded: &Graded) -> io::Result<()> {
        self.to.write_all(std::mem::replace(&mut self.separator, ",\n").as_bytes())?;
        Ok(serde_json::to_writer(&mut self.to, graded)?)
    }

    fn finish(&mut self) -> io::Result<()> {
        self.to.write_all(b"\n]}\n").and_then(|()| self.to.flush())
    }
}

impl<W: Write> Csv<W> {
    pub fn new(to: W) -> io::Result<Self> {
        let mut writer =
            csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(to);
        writer.write_record([
            "submission",
            "status",
            "score",
            "max_score",
            "passed",
            "failed",
            "skipped",
            "message",
        ])?;
        Ok(Self(writer))
    }
}

impl<W: Write + Send> Format for Csv<W> {
    fn add(&mut self, graded: &Graded) -> io::Result<()> {
        let failure = graded.tests.iter().find(|test| test.status.is_failure());
        let failure = failure
            .map(|test| format!("{}: {}", test.name, test.message.as_deref().unwrap_or_default()));
        let message = graded.message.clone().or(failure).unwrap_or_default();
        let [passed, failed, skipped] = tally(graded).map(|count| count.to_string());
        self.0.write_record([
            cell(&graded.path),
            graded.status.to_string(),
            graded.score.map(|score| score.to_string()).unwrap_or_default(),
            graded.max_score.to_string(),
            passed,
            failed,
            skipped,
            cell(message.lines().next().unwrap_or_default()),
        ])?;
        self.0.flush()
    }

    fn finish(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Text that cannot steer a terminal. It keeps its line ends and tabs.
pub fn plain(text: &str) -> String {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let steers = |c: char| c.is_control() && !matches!(c, '\n' | '\t') || reorders(c);
    text.replace("\r\n", "\n").replace(steers, "\u{fffd}")
}

/// How many tests passed, failed and were skipped.
fn tally(graded: &Graded) -> [usize; 3] {
    let is = |wanted| graded.count(|verdict| verdict == wanted);
    [is(Verdict::Passed), graded.count(Verdict::is_failure), is(Verdict::Skipped)]
}

/// Text that no spreadsheet takes for a formula, even one that divides rows at `;` or at tabs.
fn cell(text: &str) -> String {
    const MAX_CHARS: usize = 1000;
    let (mut safe, mut may_start_cell) = (String::new(), true);
    for c in plain(text).chars().take(MAX_CHARS) {
        if may_start_cell && "=+-@＝＋－＠".contains(c) {
            safe.push('\'');
        }
        may_start_cell = c == ';' || may_start_cell && (c.is_whitespace() || c == '"');
        safe.push(if c.is_whitespace() { ' ' } else { c });
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cell_starts_a_formula() {
        let cells = ["=1+1", " \t@SUM(A1)", "a;-2", "a-b=c", "x\n=1"].map(cell);
        assert_eq!(cells, ["'=1+1", "  '@SUM(A1)", "a;'-2", "a-b=c", "x =1"]);
    }
}
