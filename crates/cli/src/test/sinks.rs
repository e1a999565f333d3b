//! Everywhere that the results of `skep test` go.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use skep_grade::formats::{self, Csv, Feedback, Format, Gradescope, Json, JunitXml, Layout};
use skep_grade::{Graded, Grader, HandIn, Problem};
use skep_run::Error;
use skep_text::terminal;

use super::args::Results;
use crate::terminal::say;

pub struct Sinks<'r> {
    results: &'r Results,
    formats: Vec<Box<dyn Format>>,
    /// It hides tests by itself, and so gets all of them.
    gradescope: Option<Gradescope>,
    is_many: bool,
    /// The problem whose own submissions these are.
    checked: Option<Arc<Problem>>,
    bar: ProgressBar,
    /// What has been said of the course, which is the same for most submissions.
    said: HashSet<String>,
    counts: Counts,
}

#[derive(Default)]
struct Counts {
    all: usize,
    failed: usize,
    errors: usize,
}

/// Refuses results that could not be written as asked. `own` are all of the course's paths,
/// those of the results among them.
pub fn check(results: &Results, hand_ins: &[HandIn], own: &[&Path]) -> Result<(), Error> {
    let real = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
    for path in results.paths().filter(|path| !path.starts_with("/dev")) {
        let named = hand_ins.iter().map(|hand_in| Path::new(&hand_in.path));
        let written = real(path);
        if own.iter().copied().chain(named).filter(|other| real(other) == written).count() > 1 {
            return Err(Error::Usage(format!(
                "{path:?} is named twice, and would be written over"
            )));
        }
    }
    // Only Canvas says who is late.
    let is_from = |canvas| {
        hand_ins.iter().flat_map(|it| &it.student).any(|student| student.late.is_some() == canvas)
    };
    for (path, platform, is_canvas) in
        [(&results.canvas, "Canvas", true), (&results.moodle, "Moodle", false)]
    {
        if path.is_some() && !is_from(is_canvas) {
            let problem = format!("marks for {platform} need its ids; give --each its download");
            return Err(Error::Usage(problem));
        }
        // Canvas would read the anonymous id `7Yq2x` as 7, and give that student the mark.
        let is_number = |id: &str| id.parse::<u64>().is_ok();
        let has_other_id = |it: &&HandIn| it.student.as_ref().is_some_and(|it| !is_number(&it.id));
        if let Some(HandIn { path, .. }) = path.as_ref().and(hand_ins.iter().find(has_other_id)) {
            return Err(Error::Usage(format!(
                "{path:?} is anonymous or a team's, so it has no id by which {platform} imports a mark\n\
                 write the marks with --csv"
            )));
        }
    }
    Ok(())
}

impl<'r> Sinks<'r> {
    /// Files are opened before any guest runs, so that none can put a link in their place.
    pub fn open(
        results: &'r Results,
        is_many: bool,
        checked: Option<Arc<Problem>>,
    ) -> Result<Self, Error> {
        let mut formats = Vec::<Box<dyn Format>>::new();
        let create = |path: &Path| File::create(path).map(BufWriter::new);
        let assignment = results.assignment.clone().unwrap_or_default();
        for (path, layout) in [
            (&results.csv, Layout::Full),
            (&results.canvas, Layout::Canvas { assignment }),
            (&results.moodle, Layout::Moodle),
        ] {
            formats.extend(open(path, create)?.map(|file| Box::new(Csv::new(file, layout)) as _));
        }
        let xml = open(&results.junit_xml, |path| JunitXml::new(create(path)?))?;
        formats.extend(xml.map(|xml| Box::new(xml) as _));
        formats.extend(open(&results.feedback, Feedback::new)?.map(|pages| Box::new(pages) as _));
        let gradescope = if is_many { Gradescope::to_folder } else { Gradescope::to_file };
        let gradescope = open(&results.gradescope, gradescope)?;
        if results.json {
            let json = Json::new(BufWriter::new(io::stdout()));
            formats.push(Box::new(json.map_err(Error::doing("write the results"))?));
        }
        let (bar, (said, counts)) = (ProgressBar::no_length(), Default::default());
        let bar = bar.with_finish(ProgressFinish::AndClear);
        Ok(Self { results, formats, gradescope, is_many, checked, bar, said, counts })
    }

    /// On a terminal, counts the submissions, or the cases of a single one.
    pub fn show_progress(&self, grader: &mut Grader, submissions: usize) {
        if self.bar.is_hidden() {
            return;
        }
        let bar = self.bar.clone();
        let (length, what) = match self.is_many {
            true => (Some(submissions), "submissions"),
            false => (grader.on_case(move || bar.inc(1)), "cases"),
        };
        let template = match length {
            Some(_) => format!("{{wide_bar}} {{pos}} of {{len}} {what}, {{elapsed}}"),
            None => "{spinner} grading, {elapsed}".into(),
        };
        self.bar.set_style(ProgressStyle::with_template(&template).expect("it is valid"));
        self.bar.set_length(length.unwrap_or_default() as u64);
        self.bar.enable_steady_tick(Duration::from_millis(100));
    }

    pub fn add(&mut self, mut graded: Graded) -> io::Result<()> {
        self.gradescope.iter_mut().try_for_each(|gradescope| gradescope.add(&graded))?;
        let unmet = self.checked.as_ref().map(|problem| problem.unmet(&graded));
        if self.results.student_view {
            graded = graded.into_student_view();
        }
        self.counts.all += 1;
        match unmet {
            _ if graded.is_error() => self.counts.errors += 1,
            Some(unmet) => {
                self.counts.failed += usize::from(!unmet.is_empty());
                graded.notes.extend(unmet.iter().map(|how| format!("not as expected: {how}")));
            }
            None => self.counts.failed += usize::from(!graded.passed()),
        }
        self.formats.iter_mut().try_for_each(|format| format.add(&graded))?;
        if self.results.json {
            let cause = formats::cause(&graded).filter(|_| graded.is_error());
            if let Some(cause) = cause.filter(|cause| self.said.insert(cause.clone())) {
                self.bar.suspend(|| say(terminal::lines(cause.trim_end())));
            }
        } else {
            graded.staff_notes.retain(|note| self.said.insert(note.clone()));
            let text =
                if self.is_many { formats::brief(&graded) } else { formats::summary(&graded) };
            self.bar.suspend(|| io::stdout().write_all(text.as_bytes()))?;
        }
        self.bar.inc(self.is_many.into());
        Ok(())
    }

    /// Gives the code to exit with.
    pub fn finish(mut self) -> io::Result<u8> {
        self.bar.finish_and_clear();
        self.formats.iter_mut().try_for_each(|format| format.finish())?;
        let Counts { all, failed, errors } = self.counts;
        if self.checked.is_some() {
            say(format!("{} of {all} submissions got what is expected", all - failed - errors));
        }
        if errors > 0 && self.is_many {
            say(format!("{errors} of {all} submissions have the status \"error\", and no mark"));
        }
        Ok(if errors > 0 { 2 } else { u8::from(failed > 0) })
    }
}

fn open<T>(
    path: &Option<PathBuf>,
    open: impl Fn(&Path) -> io::Result<T>,
) -> Result<Option<T>, Error> {
    let opened = path.as_ref().map(|path| {
        open(path).map_err(|error| Error::Usage(format!("cannot write {path:?}: {error}")))
    });
    opened.transpose()
}
