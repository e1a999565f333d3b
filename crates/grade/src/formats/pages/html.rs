//! What the pages share.

use skep_text::terminal;

use crate::results::Verdict;

/// The policy forbids scripts and every request, so that a slip in escaping can do no harm.
pub fn document(title: &str, body: &str) -> String {
    let (title, style) = (text(title), include_str!("style.css"));
    format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
{style}</style>
<main>
<h1>{title}</h1>
{body}</main>
</html>
"#
    )
}

/// For an element, or an attribute in quotes. Control characters show as escapes.
pub fn text(text: &str) -> String {
    html_escape::encode_quoted_attribute(&terminal::lines(text)).into_owned()
}

/// A verdict in words and in colour.
pub fn badge(status: Verdict, contest_verdict: Option<&str>) -> String {
    let class = match status {
        Verdict::Passed => "good",
        Verdict::Skipped | Verdict::NotRun => "neutral",
        Verdict::ERROR => "error",
        _ => "bad",
    };
    let words = contest_verdict.map_or_else(|| status.to_string().replace('-', " "), text);
    format!(r#"<span class="badge {class}">{words}</span>"#)
}
