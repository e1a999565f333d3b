//! A class's marks as a table, with a column for each test method or case.

use std::collections::HashMap;

use skep_run::Remedy;

use crate::results::{Graded, Student, Test, Verdict};

#[derive(Default)]
pub struct Marks {
    /// The tests' names, in the order in which they were first seen.
    pub columns: Vec<String>,
    pub rows: Vec<Row>,
    column_by_name: HashMap<String, usize>,
}

pub struct Row {
    pub path: String,
    pub student: Option<Student>,
    pub status: Verdict,
    /// A contest's.
    pub verdict: Option<String>,
    pub score: Option<f64>,
    pub max_score: f64,
    /// How many tests passed, failed and were skipped.
    pub counts: [usize; 3],
    /// The first line of why it did not pass.
    pub message: String,
    pub notes: Vec<String>,
    /// By column. A submission with no mark has none.
    marks: Vec<Option<Mark>>,
}

#[derive(Clone, Copy, Default)]
pub struct Mark {
    pub score: f64,
    pub has_failed: bool,
}

impl Marks {
    pub fn add(&mut self, graded: &Graded) {
        let mut marks = Vec::new();
        for test in &graded.tests {
            let column = self.column(column_name(test));
            let Some(score) = test.score else { continue };
            marks.resize(marks.len().max(column + 1), None);
            let mark: &mut Mark = marks[column].get_or_insert_default();
            mark.score += score;
            mark.has_failed |= test.status.is_failure();
        }
        let failure = graded.tests.iter().find(|test| test.status.is_failure());
        let failure = failure
            .map(|test| format!("{}: {}", test.name, test.message.as_deref().unwrap_or_default()));
        let message = cause(graded).or(failure);
        self.rows.push(Row {
            path: graded.path.clone(),
            student: graded.student.clone(),
            status: graded.status,
            verdict: graded.verdict.clone(),
            score: graded.score,
            max_score: graded.max_score,
            counts: counts(graded),
            message: message.unwrap_or_default().lines().next().unwrap_or_default().into(),
            notes: graded.notes.iter().chain(&graded.staff_notes).cloned().collect(),
            marks,
        });
    }

    fn column(&mut self, name: &str) -> usize {
        if let Some(&column) = self.column_by_name.get(name) {
            return column;
        }
        self.column_by_name.insert(name.into(), self.columns.len());
        self.columns.push(name.into());
        self.columns.len() - 1
    }
}

impl Row {
    pub fn mark(&self, column: usize) -> Option<Mark> {
        self.marks.get(column).copied().flatten()
    }

    /// The student's name, or else the submission's.
    pub fn name(&self) -> &str {
        self.student.as_ref().map_or(&self.path, |student| &student.name)
    }
}

/// How many tests passed, failed and were skipped or not run.
pub fn counts(graded: &Graded) -> [usize; 3] {
    let passed = graded.count(|verdict| verdict == Verdict::Passed);
    let failed = graded.count(Verdict::is_failure);
    [passed, failed, graded.tests.len() - passed - failed]
}

/// Points as people read them, to two decimals.
pub fn rounded(points: f64) -> f64 {
    (points * 100.0).round() / 100.0
}

/// The invocations of a method share a column, since their number may depend on the submission.
fn column_name(test: &Test) -> &str {
    let method = test.name.strip_prefix(&test.class).filter(|rest| rest.starts_with('.'));
    match method.and_then(|method| method.find(['(', '['])) {
        Some(end) => &test.name[..test.class.len() + end],
        None => &test.name,
    }
}

/// What kept the submission from being tested, as fully as its reader may know.
pub fn cause(graded: &Graded) -> Option<String> {
    Some(Remedy::after(graded.diagnosis.as_ref().or(graded.message.as_ref())?, graded.remedy))
}
