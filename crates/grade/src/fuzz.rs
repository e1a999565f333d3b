//! Targets of `fuzz/`.

use std::collections::HashSet;
use std::io;

use skep_run::{Error, Options, Report};

use crate::build::sift;
use crate::files::{Files, Submission};
use crate::formats::{self, Csv, Format, JunitXml, Layout};
use crate::junit::frame::{End, Frame};
use crate::junit::plan::{Class, Method};
use crate::junit::tree::Tree;
use crate::manifest::Manifest;
use crate::results::{Graded, Outcome, Test, Verdict};
use crate::scheme::Scheme;
use crate::source::outline::TestMethod;
use crate::source::project::Project;

/// All that is done with a submission outside a cell. No path leads out of its folder, and each
/// source has a name of its own.
pub fn submission(files: Files) {
    let Ok(files) = Submission::new("", files).files else { return };
    assert!(files.iter().flat_map(|(name, _)| name.split('/')).all(|s| !matches!(s, "" | "..")));
    let mut project = Project::new(files, &Options::default()).expect("the default encoding");
    project.find_root();
    sift::drop_copies(&mut project, &[], &mut Vec::new());
    let mut names = HashSet::new();
    assert!(project.units.iter().all(|unit| names.insert(&unit.source.name)));
    project.class_path().for_each(drop);
}

pub fn manifest(text: &str, test_name: &str) {
    let Ok(manifest) = Manifest::parse("grading.toml", text) else { return };
    let scheme = Scheme { manifest, ..Scheme::default() };
    let mut test = Test::new(test_name.into(), String::new());
    assert!(scheme.apply(&mut test) && test.max_score >= 0.0);
    _ = scheme.check([&test].into_iter());
}

/// Whatever a class's cells say, they come to an end, with a score that is within its maximum.
pub fn test_frames<'f>(mut frames: impl Iterator<Item = &'f [u8]>) {
    let (scheme, name) = (Scheme::default(), || String::from("SumTest"));
    let adds = TestMethod {
        class: name(),
        shown_class: name(),
        signature: "adds()".into(),
        ..TestMethod::default()
    };
    let methods = vec![Method::new(adds, &scheme)];
    let class = Class { unit: 0, name: name(), selected: vec![name()], methods: methods.clone() };
    let mut tree = Tree::new(&scheme, &class, methods, false);
    loop {
        frames.find(|frame| !hear(&mut tree, frame));
        tree.interrupt(&Outcome::new(Verdict::Failed, "the cell ended"), 0.0);
        if !tree.end_cell(&Report::from(Error::Rejected(String::new()))) {
            break;
        }
    }
    let mut graded = Graded::new(String::new(), Vec::new());
    graded.tests = tree.results().into_iter().map(|(_, test)| test).collect();
    graded.conclude();
    assert!((0.0..=graded.max_score).contains(&graded.score.unwrap_or_default()));
    _ = (formats::summary(&graded), formats::gradescope(&graded));
    JunitXml::new(io::sink()).and_then(|mut xml| xml.add(&graded)).expect("a sink takes all");
    let mut csv = Csv::new(io::sink(), Layout::Full);
    csv.add(&graded).and_then(|()| csv.finish()).expect("a sink takes all");
}

/// Returns whether the cell may go on.
fn hear(tree: &mut Tree, frame: &[u8]) -> bool {
    match Frame::read(frame) {
        Some(Frame::Node(node)) => return tree.add(&node).is_some(),
        Some(Frame::Plan) => return tree.plan().is_some(),
        Some(Frame::Started(id)) => _ = tree.start(id),
        Some(Frame::Finished(it)) => {
            let verdict = if it.end == End::Passed { Verdict::Passed } else { Verdict::Failed };
            tree.finish(it.id, &Outcome::new(verdict, it.message), it.trace, it.wall_ms);
        }
        Some(Frame::Printed(bytes)) => tree.print(bytes),
        _ => return false,
    }
    true
}
