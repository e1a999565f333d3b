//! For a terminal.

use super::{plain, tally};
use crate::{Graded, Test, Verdict, Visibility};

/// How many lines of each kind are shown for one test.
const MAX_LINES: usize = 12;

/// A line for each test, the reasons for those that did not pass, and the headline.
pub fn summary(graded: &Graded) -> String {
    let mut text = String::new();
    let own_message = graded.message.as_deref().unwrap_or_default();
    for note in &graded.notes {
        text += &format!("note: {}\n", one_line(note));
    }
    if !own_message.is_empty() {
        text += &format!("{}:\n{}", graded.status, indented(own_message, "  ", usize::MAX));
    }
    text.extend(graded.diagnosis.iter().map(|cause| indented(cause, "  ", usize::MAX)));
    let mut last_message = own_message;
    for test in &graded.tests {
        let hidden = if test.visibility == Visibility::Visible { "" } else { " (hidden)" };
        let title = test.title.as_ref().map(|title| format!(": {title}")).unwrap_or_default();
        text +=
            &format!("{:14}{}{hidden}\n", test.status, one_line(&format!("{}{title}", test.name)));
        let message = test.message.as_deref().unwrap_or_default();
        // A class that does not compile says so once.
        let is_repeated = graded.status == test.status && own_message.contains(message)
            || test.status == Verdict::Ended(skep_run::Status::CompileError)
                && message == last_message;
        if test.status != Verdict::Passed && !is_repeated {
            text += &details(test);
        }
        last_message = message;
    }
    text + &headline(graded)
}

/// One line.
pub fn headline(graded: &Graded) -> String {
    let counts = tally(graded).into_iter().zip(["passed", "failed", "skipped"]);
    let mut parts: Vec<_> = counts
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{count} {what}"))
        .collect();
    if let Verdict::Ended(_) = graded.status {
        parts.insert(0, graded.status.to_string());
    }
    let round = |points: f64| (points * 100.0).round() / 100.0;
    parts.push(graded.score.map_or("no mark".into(), |score| {
        format!("{} of {} points", round(score), round(graded.max_score))
    }));
    format!("{}: {}\n", one_line(&graded.path), parts.join(", "))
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
    let text = plain(text);
    let more = text.lines().nth(max_lines).map(|_| "…");
    text.lines().take(max_lines).chain(more).map(|line| format!("{margin}{line}\n")).collect()
}

fn one_line(text: &str) -> String {
    plain(text).replace('\n', " ")
}
