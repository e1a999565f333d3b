//! A row for each submission, for a spreadsheet or for a learning platform to import.

use std::io::{self, Write};

use skep_text::terminal;

use super::format::Format;
use super::marks::{Marks, Row};
use crate::results::Graded;

/// It is written at the end, when every test's name is known.
pub struct Csv<W: Write> {
    to: csv::Writer<W>,
    layout: Layout,
    marks: Marks,
}

/// Each platform demands its own columns. Canvas would make an assignment of any further one.
#[derive(Clone, Debug)]
pub enum Layout {
    /// With a column for each test.
    Full,
    /// For the import into Canvas's gradebook.
    Canvas { assignment: String },
    /// The grading worksheet of a Moodle assignment.
    Moodle,
}

impl<W: Write> Csv<W> {
    pub fn new(to: W, layout: Layout) -> Self {
        let style = match layout {
            Layout::Full => csv::QuoteStyle::NonNumeric,
            _ => csv::QuoteStyle::Necessary,
        };
        let to = csv::WriterBuilder::new().quote_style(style).from_writer(to);
        Self { to, layout, marks: Marks::default() }
    }

    fn write_full(&mut self) -> csv::Result<()> {
        let header = "submission,status,score,max_score,passed,failed,skipped,message,\
                      notes,id,name,late,verdict";
        let tests = self.marks.columns.iter().map(|name| cell(name));
        self.to.write_record(header.split(',').map(String::from).chain(tests))?;
        for row in &self.marks.rows {
            let student = row.student.as_ref();
            let [passed, failed, skipped] = row.counts.map(|count| count.to_string());
            let late = student.and_then(|student| student.late);
            let fields = [
                cell(&row.path),
                row.status.to_string(),
                number(row.score),
                number(Some(row.max_score)),
                passed,
                failed,
                skipped,
                cell(&row.message),
                cell(&row.notes.join(" | ")),
                id(row),
                student.map(|student| cell(&student.name)).unwrap_or_default(),
                late.map_or("", |late| if late { "yes" } else { "no" }).into(),
                row.verdict.clone().unwrap_or_default(),
            ];
            let marks = (0..self.marks.columns.len()).map(|column| row.mark(column));
            let scores = marks.map(|mark| number(mark.map(|mark| mark.score)));
            self.to.write_record(fields.into_iter().chain(scores))?;
        }
        Ok(())
    }

    fn write_for_canvas(&mut self, assignment: &str) -> csv::Result<()> {
        let header = ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", assignment];
        self.to.write_record(header)?;
        let possible = marked(&self.marks).map(|row| row.max_score).reduce(f64::max);
        self.to.write_record(["Points Possible", "", "", "", "", &number(possible)])?;
        for row in marked(&self.marks) {
            self.to.write_record([&cell(row.name()), &id(row), "", "", "", &number(row.score)])?;
        }
        Ok(())
    }

    fn write_for_moodle(&mut self) -> csv::Result<()> {
        let header = ["Identifier", "Full name", "Grade", "Maximum Grade", "Last modified (grade)"];
        self.to.write_record(header)?;
        for row in marked(&self.marks) {
            let identifier = format!("Participant {}", id(row));
            let [score, max_score] = [row.score, Some(row.max_score)].map(number);
            self.to.write_record([&identifier, &cell(row.name()), &score, &max_score, "-"])?;
        }
        Ok(())
    }
}

impl<W: Write + Send> Format for Csv<W> {
    fn add(&mut self, graded: &Graded) -> io::Result<()> {
        self.marks.add(graded);
        Ok(())
    }

    fn finish(&mut self) -> io::Result<()> {
        match self.layout.clone() {
            Layout::Full => self.write_full(),
            Layout::Canvas { assignment } => self.write_for_canvas(&assignment),
            Layout::Moodle => self.write_for_moodle(),
        }?;
        self.to.flush()
    }
}

/// A row with no mark stays out of an import, where an empty field could erase a grade.
fn marked(marks: &Marks) -> impl Iterator<Item = &Row> {
    marks.rows.iter().filter(|row| row.score.is_some() && row.student.is_some())
}

fn id(row: &Row) -> String {
    row.student.as_ref().map(|student| cell(&student.id)).unwrap_or_default()
}

fn number(points: Option<f64>) -> String {
    points.map(|points| ((points * 1e6).round() / 1e6).to_string()).unwrap_or_default()
}

/// Text that no spreadsheet takes for a formula, even one that divides rows at `;` or at tabs.
fn cell(text: &str) -> String {
    const MAX_CHARS: usize = 2000;
    let (mut safe, mut may_start_cell) = (String::new(), true);
    for c in terminal::lines(text).chars().take(MAX_CHARS) {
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
