//! Gradescope's `results.json`, which hides tests by their `visibility`. Students read it.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use serde_json::{Value, json};
use skep_run::files::Folder;

use super::file_names::FileNames;
use super::format::Format;
use crate::results::{Graded, Test, Verdict};

pub struct Gradescope(Destination);

enum Destination {
    File(File),
    Folder(Folder, FileNames),
}

impl Gradescope {
    /// For one submission.
    pub fn to_file(path: &Path) -> io::Result<Self> {
        File::create(path).map(|file| Self(Destination::File(file)))
    }

    /// Writes `NAME.json` for each submission.
    pub fn to_folder(path: &Path) -> io::Result<Self> {
        std::fs::create_dir_all(path)?;
        Ok(Self(Destination::Folder(Folder::open(path)?, FileNames::default())))
    }
}

impl Format for Gradescope {
    fn add(&mut self, graded: &Graded) -> io::Result<()> {
        let text = format!("{}\n", gradescope(graded));
        match &mut self.0 {
            Destination::File(file) => file.write_all(text.as_bytes()),
            Destination::Folder(folder, names) => {
                let name = names.next(graded) + ".json";
                folder.create(name.as_ref(), 0o644)?.write_all(text.as_bytes())
            }
        }
    }

    fn finish(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn gradescope(graded: &Graded) -> Value {
    let output = graded.verdict.iter().chain(&graded.message).chain(&graded.notes);
    let mut results = json!({
        "execution_time": (graded.wall_ms / 1e3).ceil() as u64,
        "output": output.map(|text| text.trim_end()).collect::<Vec<_>>().join("\n"),
        "output_format": "text",
        "test_output_format": "text",
        "test_name_format": "text",
        "stdout_visibility": "hidden",
    });
    // With neither a score nor tests, Gradescope gives no mark, and says that the grader failed.
    let Some(score) = graded.score else { return results };
    results["tests"] = graded.tests.iter().map(test).collect();
    // Without a score, Gradescope adds up the tests, and withholds the sum while any is hidden.
    if graded.tests.is_empty() || graded.verdict.is_some() {
        results["score"] = score.into();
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
    let remark = match test.status {
        Verdict::Skipped => " (skipped)",
        Verdict::NotRun => " (not run)",
        _ => "",
    };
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
