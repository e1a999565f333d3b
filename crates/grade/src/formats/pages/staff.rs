//! The page for staff: the spread of marks, the tests that most fail, and every submission.

use super::html::{badge, document, text};
use crate::formats::marks::{Marks, Row, rounded};

/// The spread has a bar for each tenth of the maximum, and one for full marks.
const STEPS: usize = 10;
const MAX_TESTS_SHOWN: usize = 20;

/// `links` has the path of each row's own page.
pub fn page(marks: &Marks, links: &[String]) -> String {
    let mut scores: Vec<_> = marks.rows.iter().filter_map(|row| row.score).collect();
    scores.sort_by(f64::total_cmp);
    let mut body = String::from("<p>For staff only: this page includes hidden tests.</p>\n");
    let unmarked = marks.rows.len() - scores.len();
    if unmarked > 0 {
        body += &format!(
            "<p class=\"warning\">Submissions with no mark: {unmarked}. They come first in the \
             list below, each with the cause, and count in no figure.</p>\n"
        );
    }
    if let Some(&highest) = scores.last() {
        let max_score = marks.rows.iter().map(|row| row.max_score).fold(0.0, f64::max);
        let max_score = if max_score > 0.0 { max_score } else { highest };
        body += &figures(&scores, max_score);
        body += &spread(&scores, max_score);
        body += &most_failed(marks, scores.len());
    }
    body += "<h2>Submissions</h2>\n<div class=\"wide\"><table>\n\
             <tr><th>Name<th>Status<th class=\"number\">Points<th>First problem, and notes\n";
    let mut rows: Vec<_> = marks.rows.iter().zip(links).collect();
    rows.sort_by_key(|(row, _)| row.score.is_some());
    body.extend(rows.into_iter().map(|(row, link)| submission(row, link)));
    document("Results of the class", &(body + "</table></div>\n"))
}

/// `scores` are sorted, and there is at least one.
fn figures(scores: &[f64], max_score: f64) -> String {
    let count = scores.len();
    let figures = [
        ("marked", count as f64),
        ("mean", scores.iter().sum::<f64>() / count as f64),
        ("median", (scores[(count - 1) / 2] + scores[count / 2]) / 2.0),
        ("lowest", scores[0]),
        ("highest", scores[count - 1]),
        ("out of", max_score),
    ];
    let figure = |(name, value)| format!("<div><dt>{name}<dd>{}</div>", rounded(value));
    format!("<dl>{}</dl>\n", figures.map(figure).concat())
}

fn spread(scores: &[f64], max_score: f64) -> String {
    let mut counts = [0; STEPS + 1];
    for score in scores {
        // Without the small addend, rounding could put 0.3 of 1 below 30%.
        let step = (score / max_score * STEPS as f64 + 1e-9) as usize;
        counts[step.min(STEPS)] += 1;
    }
    let most = counts.into_iter().max().unwrap_or_default();
    let rows = counts.iter().enumerate().rev().map(|(step, &count)| {
        let from = step * 100 / STEPS;
        let to = from + 100 / STEPS - 1;
        let label = if step == STEPS { "100%".into() } else { format!("{from}–{to}%") };
        bar(&label, count, most)
    });
    format!(
        "<h2>Spread of marks</h2>\n<table class=\"bars\">\n{}</table>\n",
        String::from_iter(rows)
    )
}

fn most_failed(marks: &Marks, marked: usize) -> String {
    let failures = |column| {
        marks.rows.iter().filter(|row| row.mark(column).is_some_and(|it| it.has_failed)).count()
    };
    let mut tests: Vec<_> = (0..).map(failures).zip(&marks.columns).collect();
    tests.retain(|(count, _)| *count > 0);
    tests.sort_by_key(|(count, _)| std::cmp::Reverse(*count));
    if tests.is_empty() {
        return String::new();
    }
    let rows = tests.iter().take(MAX_TESTS_SHOWN).map(|(count, name)| bar(name, *count, marked));
    let rows = String::from_iter(rows);
    format!("<h2>Tests that most fail</h2>\n<table class=\"bars failures\">\n{rows}</table>\n")
}

fn bar(label: &str, count: usize, full: usize) -> String {
    let (label, width) = (text(label), 100.0 * count as f64 / full as f64);
    format!(
        "<tr><th scope=\"row\">{label}<td class=\"number\">{count}\
         <td><div style=\"width:{width:.1}%\"></div>\n"
    )
}

fn submission(row: &Row, link: &str) -> String {
    let about = row.student.as_ref().map(|student| {
        let late = if student.late == Some(true) { ", late" } else { "" };
        format!("<br><small>{}{late}</small>", text(&student.id))
    });
    let notes = row.notes.iter().map(|note| format!("<div><small>{}</small></div>", text(note)));
    format!(
        "<tr><td><a href=\"{}\">{}</a>{}<td>{}<td class=\"number\">{}<td>{}{}\n",
        text(link),
        text(row.name()),
        about.unwrap_or_default(),
        badge(row.status, row.verdict.as_deref()),
        row.score.map_or("–".into(), |score| rounded(score).to_string()),
        text(&row.message),
        String::from_iter(notes),
    )
}
