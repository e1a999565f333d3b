//! Gradescope's `results.json`, which hides tests by their `visibility`.

use serde_json::{Value, json};

use crate::{Graded, Test, Verdict};

pub fn gradescope(graded: &Graded) -> Value {
    let output: Vec<_> =
        graded.message.iter().chain(&graded.notes).map(|text| text.trim_end()).collect();
    let mut results = json!({
        "execution_time": (graded.wall_ms / 1e3).ceil() as u64,
        "output": output.join("\n"),
        "output_format": "text",
        "test_output_format": "text",
        "test_name_format": "text",
        "stdout_visibility": "hidden",
        "tests": graded.tests.iter().map(test).collect::<Vec<_>>(),
    });
    // Without it, Gradescope adds up the tests, and withholds the sum while any is hidden.
    if graded.tests.is_empty() {
        results["score"] = 0.into();
    }
    results
}

fn test(test: &Test) -> Value {
    let texts = [test.message.as_ref(), test.trace.as_ref(), Some(&test.output)];
    let output: Vec<_> = texts
        .into_iter()
        .flatten()
        .map(|text| text.trim_end())
        .filter(|text| !text.is_empty())
        .collect();
    let name = match &test.title {
        // One invocation's title may not say which test it belongs to.
        Some(title) if test.name.ends_with(']') => format!("{}: {title}", test.name),
        title => title.as_ref().unwrap_or(&test.name).clone(),
    };
    // Gradescope knows no third status.
    let remark = if test.status == Verdict::Skipped { " (skipped)" } else { "" };
    let mut result = json!({
        "name": name + remark,
        "score": test.score,
        "max_score": test.max_score,
        "status": if test.status == Verdict::Passed { "passed" } else { "failed" },
        "output": output.join("\n"),
        "tags": test.tags,
        "visibility": test.visibility,
    });
    if let Some(number) = &test.number {
        result["number"] = number.as_str().into();
    }
    result
}
