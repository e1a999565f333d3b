//! JUnit XML, as Ant and Surefire write it and CI systems read it.

use std::io::{self, Write};

use skep_text::terminal;

use super::format::Format;
use crate::results::{Graded, Test, Verdict};

/// A `testsuite` for each submission.
pub struct JunitXml<W>(W);

impl<W: Write> JunitXml<W> {
    pub fn new(mut to: W) -> io::Result<Self> {
        to.write_all(b"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n")
            .map(|()| Self(to))
    }

    fn test(&mut self, test: &Test) -> io::Result<()> {
        let name =
            test.name.strip_prefix(&test.class).and_then(|rest| rest.strip_prefix(['.', '/']));
        let (class, name) = (escaped(&test.class), escaped(name.unwrap_or(&test.name)));
        write!(
            self.0,
            r#"    <testcase classname="{class}" name="{name}" time="{:.3}">"#,
            test.wall_ms / 1e3
        )?;
        let [message, trace] =
            [&test.message, &test.trace].map(|text| escaped(text.as_deref().unwrap_or_default()));
        match test.status {
            Verdict::Passed => Ok(()),
            Verdict::Skipped | Verdict::NotRun => {
                write!(self.0, r#"<skipped message="{message}"/>"#)
            }
            Verdict::Failed => write!(self.0, r#"<failure message="{message}">{trace}</failure>"#),
            status => {
                write!(self.0, r#"<error type="{status}" message="{message}">{trace}</error>"#)
            }
        }?;
        if !test.output.is_empty() {
            write!(self.0, "<system-out>{}</system-out>", escaped(&test.output))?;
        }
        writeln!(self.0, "</testcase>")
    }
}

impl<W: Write + Send> Format for JunitXml<W> {
    fn add(&mut self, graded: &Graded) -> io::Result<()> {
        // What befell the submission as a whole must show, even if no test says so.
        let is_explained = match graded.status {
            Verdict::Passed => true,
            Verdict::ERROR => graded.count(|verdict| verdict == Verdict::ERROR) > 0,
            _ => graded.count(Verdict::is_failure) > 0,
        };
        let whole = (!is_explained).then(|| Test {
            status: graded.status,
            message: super::marks::cause(graded),
            ..Test::new("submission".into(), String::new())
        });
        let tests = || graded.tests.iter().chain(&whole);
        let count = |wanted| tests().filter(|test| test.status == wanted).count();
        let (failures, passed) = (count(Verdict::Failed), count(Verdict::Passed));
        let skipped = count(Verdict::Skipped) + count(Verdict::NotRun);
        let (name, all, seconds) = (escaped(&graded.path), tests().count(), graded.wall_ms / 1e3);
        let errors = all - failures - skipped - passed;
        writeln!(
            self.0,
            r#"  <testsuite name="{name}" tests="{all}" failures="{failures}" errors="{errors}" skipped="{skipped}" time="{seconds:.3}">"#
        )?;
        tests().try_for_each(|test| self.test(test))?;
        writeln!(self.0, "  </testsuite>")
    }

    fn finish(&mut self) -> io::Result<()> {
        self.0.write_all(b"</testsuites>\n").and_then(|()| self.0.flush())
    }
}

/// For an attribute or an element. XML has no way to write most control characters.
fn escaped(text: &str) -> String {
    let entities = [
        ('&', "&amp;"),
        ('<', "&lt;"),
        ('>', "&gt;"),
        ('"', "&quot;"),
        ('\n', "&#10;"),
        ('\t', "&#9;"),
    ];
    let text = terminal::lines(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    entities.iter().fold(text, |text, (plain, entity)| text.replace(*plain, entity))
}
