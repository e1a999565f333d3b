//! For a terminal.

use skep_run::Status;
use skep_text::terminal;

use super::marks::{cause, counts, rounded};
use crate::results::{Graded, Test, Verdict, Visibility};

/// How many lines of each kind are shown for one test.
const MAX_LINES: usize = 12;

/// The notes, a line for each test, the reasons for those that did not pass, and the headline.
pub fn summary(graded: &Graded) -> String {
    let notes = graded.notes.iter().chain(&graded.staff_notes);
    let mut text: String = notes.map(|note| format!("note: {}\n", one_line(note))).collect();
    let cause = cause(graded).unwrap_or_default();
    if !cause.is_empty() {
        text += &format!("{}:\n{}", graded.status, indented(&cause, "  ", usize::MAX));
    }
    let mut last_message = cause.as_str();
    for test in &graded.tests {
        let hidden = if test.visibility == Visibility::Visible { "" } else { " (hidden)" };
        let title = test.title.as_ref().map(|title| format!(": {title}")).unwrap_or_default();
        let name = one_line(&format!("{}{title}", test.name));
        text += &format!("{:14}{name}{hidden}\n", test.status);
        let message = test.message.as_deref().unwrap_or_default();
        // A class that does not compile says so once.
        let is_repeated = graded.status == test.status
            && matches!(test.status, Verdict::Ended(_))
            && cause.contains(message)
            || test.status == Verdict::Ended(Status::CompileError) && message == last_message;
        if !matches!(test.status, Verdict::Passed | Verdict::NotRun) && !is_repeated {
            text += &details(test);
        }
        last_message = message;
    }
    for group in &graded.groups {
        let score = group.score.map(|score| format!(": {}", points(score, group.max_score)));
        let name = one_line(&group.name);
        text += &format!("{:14}group {name}{}\n", group.verdict, score.unwrap_or_default());
    }
    text + &headline(graded)
}

/// For one of many submissions: the headline, the cause of an error, and the notes.
pub fn brief(graded: &Graded) -> String {
    let has_cause = graded.is_error() || graded.status == Verdict::Ended(Status::Rejected);
    let cause = cause(graded).filter(|_| has_cause).unwrap_or_default();
    let notes = graded.notes.iter().chain(&graded.staff_notes);
    let notes: String = notes.map(|note| format!("    note: {}\n", one_line(note))).collect();
    headline(graded) + &indented(&cause, "    ", MAX_LINES) + &notes
}

fn headline(graded: &Graded) -> String {
    let mut parts = Vec::new();
    match (&graded.verdict, graded.status) {
        (_, Verdict::ERROR) => parts.push("error".into()),
        (Some(verdict), _) => parts.push(verdict.clone()),
        (None, Verdict::Ended(_)) => parts.push(graded.status.to_string()),
        (None, _) => {}
    }
    match graded.score {
        Some(score) => {
            let [passed, failed, rest] = counts(graded);
            let not_run = graded.count(|verdict| verdict == Verdict::NotRun);
            let counts = [passed, failed, rest - not_run, not_run].into_iter();
            let counts = counts.zip(["passed", "failed", "skipped", "not run"]);
            let counts = counts.filter(|(count, _)| *count > 0);
            parts.extend(counts.map(|(count, what)| format!("{count} {what}")));
            // A contest's score may have no bound.
            let is_bounded = graded.verdict.is_none() || graded.max_score > 0.0;
            parts.push(points(score, is_bounded.then_some(graded.max_score)));
        }
        None => parts.push("no mark".into()),
    }
    let name = match &graded.student {
        Some(student) if student.late == Some(true) => {
            format!("{} ({}, late)", student.name, student.id)
        }
        Some(student) => format!("{} ({})", student.name, student.id),
        None => graded.path.clone(),
    };
    format!("{}: {}\n", one_line(&name), parts.join(", "))
}

fn points(score: f64, max_score: Option<f64>) -> String {
    let of = max_score.map(|max_score| format!(" of {}", rounded(max_score)));
    format!("{}{} points", rounded(score), of.unwrap_or_default())
}

fn details(test: &Test) -> String {
    let denials =
        test.denials.iter().map(|denial| format!("denied: {} {}\n", denial.action, denial.target));
    let texts =
        [test.message.clone(), test.diagnosis.clone(), test.trace.clone(), Some(denials.collect())];
    let text: String =
        texts.iter().flatten().map(|text| indented(text, "    ", MAX_LINES)).collect();
    text + &indented(&test.output, "    | ", MAX_LINES)
}

/// No line of it can pass for one of the summary's own.
fn indented(text: &str, margin: &str, max_lines: usize) -> String {
    let text = terminal::lines(text);
    let more = text.lines().nth(max_lines).map(|_| "…");
    text.lines().take(max_lines).chain(more).map(|line| format!("{margin}{line}\n")).collect()
}

fn one_line(text: &str) -> String {
    terminal::lines(text).replace('\n', " ")
}
