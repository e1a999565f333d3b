//! One student's page.

use super::html::{badge, document, text};
use crate::formats::marks::rounded;
use crate::results::{Graded, Test, Verdict};

/// `graded` must be the student's view.
pub fn page(graded: &Graded) -> String {
    let score = match graded.score {
        Some(score) if graded.max_score > 0.0 => {
            format!("{} of {} points", rounded(score), rounded(graded.max_score))
        }
        Some(score) => format!("{} points", rounded(score)),
        None => "No mark yet".into(),
    };
    let is_late = graded.student.as_ref().is_some_and(|student| student.late == Some(true));
    let late = if is_late { r#" <span class="badge neutral">late</span>"# } else { "" };
    let status = badge(graded.status, graded.verdict.as_deref());
    let mut body = format!("<p class=\"score\">{score} {status}{late}</p>\n");
    body += &block("", graded.message.as_deref().unwrap_or_default());
    if !graded.notes.is_empty() {
        let notes = graded.notes.iter().map(|note| format!("<li>{}</li>", text(note)));
        body += &format!("<ul class=\"notes\">{}</ul>\n", notes.collect::<String>());
    }
    if !graded.is_error() && !graded.tests.is_empty() {
        body += "<h2>Tests</h2>\n";
        body.extend(graded.tests.iter().map(|it| test(it, graded.message.as_deref())));
    }
    let name = match &graded.student {
        Some(student) => &student.name,
        // The folders above it are the staff's business.
        None => graded.path.trim_end_matches('/').rsplit('/').next().unwrap_or_default(),
    };
    document(&format!("Results for {name}"), &body)
}

/// `said` is the submission's own message, which a test need not repeat.
fn test(test: &Test, said: Option<&str>) -> String {
    let title = test.title.as_ref().map(|title| format!(": {title}")).unwrap_or_default();
    let points = match test.score {
        Some(score) if test.worth() > 0.0 => {
            format!("{} / {}", rounded(score), rounded(test.max_score))
        }
        _ => String::new(),
    };
    let line = format!(
        r#"{}<span class="name">{}</span><span class="points">{points}</span>"#,
        badge(test.status, None),
        text(&format!("{}{title}", test.name)),
    );
    let message = test.message.as_deref().filter(|own| !said.is_some_and(|it| it.contains(own)));
    let denials = test.denials.iter().map(|it| format!("{} {}\n", it.action, it.target));
    let details = [
        block("", message.unwrap_or_default()),
        block("Trace", test.trace.as_deref().unwrap_or_default()),
        block("Not allowed", &denials.collect::<String>()),
        block("Output", &test.output),
    ]
    .concat();
    if details.is_empty() {
        return format!("<div class=\"test\"><div>{line}</div></div>\n");
    }
    let open = if test.status == Verdict::Passed { "" } else { " open" };
    format!("<details class=\"test\"{open}><summary>{line}</summary>\n{details}</details>\n")
}

fn block(heading: &str, content: &str) -> String {
    if content.trim().is_empty() {
        return String::new();
    }
    let heading = if heading.is_empty() { String::new() } else { format!("<h3>{heading}</h3>") };
    // A browser drops the first line end in a `pre`, which must not be the content's.
    format!("{heading}<pre>\n{}</pre>\n", text(content.trim_end()))
}
