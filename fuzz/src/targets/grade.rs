//! What students and courses hand to the grader.

use skep_grade::{Comparison, fuzz};

use super::{halves, parts, saved, text};

pub fn source(input: &[u8]) {
    fuzz::submission(vec![("src/Main.java".into(), input.into())]);
}

/// A zip, or else files that each begin with a line that names them.
pub fn submission(input: &[u8]) {
    let file = |part: &[u8]| {
        let (name, content) = part.split_at(part.iter().take_while(|&&b| b != b'\n').count());
        (text(name).into(), content.into())
    };
    fuzz::submission(match input.starts_with(b"PK") {
        true => vec![("handin.zip".into(), input.into())],
        false => parts(input).map(file).collect(),
    });
}

pub fn manifest(input: &[u8]) {
    fuzz::manifest(&text(input), "a.b.SumTest$Big.adds(int)[2]");
}

/// An output, and the expected one. What a stricter comparison accepts, a looser one does.
pub fn compare(input: &[u8]) {
    let (output, expected) = halves(input);
    let ways = [Comparison::Exact, Comparison::Whitespace, Comparison::Float(1e-6)];
    assert!(ways.map(|way| way.check(output, expected).is_ok()).is_sorted());
}

/// Jobs, and the results so far.
pub fn batch(input: &[u8]) {
    let (jobs, results) = halves(input);
    skep_grade::batch::fuzz::jobs(jobs, &saved("results.jsonl", results));
}
