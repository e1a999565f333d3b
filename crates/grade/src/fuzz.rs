//! Targets of `fuzz/`.

use std::collections::{HashMap, HashSet};
use std::io;

use super::build::{self, Project};
use super::formats::{self, Csv, Format, JunitXml};
use super::junit::frame::{self, Heard};
use super::junit::tree::Tree;
use super::scheme::Scheme;
use super::{Files, Graded, Manifest, Selection, Submission, Test, Verdict};

/// All that is done with a submission before it is compiled. No path leads out of its folder,
/// and each source has a name of its own.
pub fn submission(files: Files) {
    let Ok(files) = Submission::new("", files).files else { return };
    assert!(files.iter().flat_map(|(name, _)| name.split('/')).all(|s| !matches!(s, "" | "..")));
    let staff = Project::new(vec![("Sum.java".into(), "public class Sum { Main m; }".into())]);
    let mut project = Project::new(files);
    project.defer_to(&[&staff], &mut Vec::new());
    let mut names = HashSet::new();
    for unit in project.units.iter().chain(&staff.units) {
        assert!(names.insert(&unit.source.name));
        _ = (unit.is_own_test(), staff.units[0].uses(unit));
    }
    project.class_path().for_each(drop);
}

/// No quotation from a test's source is left in javac's messages.
pub fn compiler_messages(messages: &str) {
    let units = HashMap::from([("Sum.java", 0), ("tests/SumTest.java", 1)]);
    for (unit, text) in build::errors_by_unit(messages, &units, 1) {
        assert!(unit == 0 || text.lines().all(|line| line.trim() != "^"));
    }
}

pub fn manifest(text: &str, test_name: &str) {
    let Ok(manifest) = Manifest::parse("grading.toml", text) else { return };
    let scheme = Scheme { selection: Selection::default(), manifest };
    let mut test = Test::new(test_name.into(), String::new());
    assert!(scheme.apply(&mut test) && test.max_score >= 0.0);
    _ = scheme.check([&test].into_iter());
}

/// Whatever a class's cells say, they come to an end, with a score that is within its maximum.
pub fn test_frames<'f>(mut frames: impl Iterator<Item = &'f [u8]>) {
    let manifest = Manifest::parse("", "[[test]]\nmatch = 'secret*'\nhidden = true");
    let scheme = Scheme { selection: Selection::default(), manifest: manifest.expect("valid") };
    let mut tree = Tree::new(&scheme, "SumTest");
    loop {
        frames.find(|frame| matches!(frame::hear(&mut tree, frame), Heard::End(_)));
        if !tree.is_planned {
            return;
        }
        tree.interrupt(Verdict::Failed, "the cell ended", 0.0);
        if !tree.end_cell(&[]) {
            break;
        }
    }
    let mut graded = Graded::new(String::new(), Vec::new());
    graded.tests = tree.results().0;
    graded.conclude();
    assert!((0.0..=graded.max_score).contains(&graded.score.unwrap_or_default()));
    _ = (formats::summary(&graded), formats::gradescope(&graded));
    JunitXml::new(io::sink()).and_then(|mut xml| xml.add(&graded)).expect("a sink takes all");
    Csv::new(io::sink()).and_then(|mut csv| csv.add(&graded)).expect("a sink takes all");
}
