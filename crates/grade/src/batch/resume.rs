//! Goes on with a batch whose file of results has some already.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use serde::Deserialize;
use skep_run::Error;

use super::fingerprint::Fingerprint;
use super::job::Batch;
use super::lines::{Jobs, Line};
use super::run::{Progress, VERSION};

/// A file of results that has been checked against the jobs and the options.
pub struct Resumed {
    /// How many results stand.
    pub kept: u64,
    /// How many of those are from a skep that did not record its options.
    pub without_options: u64,
    file: File,
    /// Of the results that are whole.
    length: u64,
    errors: Vec<Failed>,
    /// The text of their jobs, which may have come from a pipe.
    texts: Option<File>,
}

/// A result with the status `error`.
struct Failed {
    /// Where it lies among the results.
    place: std::ops::Range<u64>,
    /// Its job, without the text.
    line: Line,
    /// Where the text lies, and its length.
    text: Option<(u64, usize)>,
}

/// What is read back of a result.
#[derive(Deserialize)]
struct Earlier {
    version: u32,
    line: u64,
    checksum: u32,
    status: String,
    options: Option<Fingerprint>,
    #[serde(default)]
    tests: Vec<EarlierTest>,
}

#[derive(Deserialize)]
struct EarlierTest {
    status: String,
}

impl Resumed {
    /// Opens or makes the file, and passes over the jobs that it has answered. It changes nothing.
    pub fn open(path: &Path, batch: &Batch, jobs: &mut Jobs<impl BufRead>) -> Result<Self, Error> {
        let failed = |error| Error::Usage(format!("cannot write {path:?}: {error}"));
        let file = File::options().append(true).create(true).open(path).map_err(failed)?;
        let (kept, without_options, length, errors, texts) = Default::default();
        let mut this = Self { kept, without_options, file, length, errors, texts };
        let status = this.file.metadata().map_err(failed)?;
        if !status.is_file() {
            return Ok(this);
        }
        // The batch that held the lock may have put a new file in this one's place.
        if this.file.try_lock().is_err() || path.metadata().map_err(failed)?.ino() != status.ino() {
            return Err(Error::Usage(format!("another batch is writing {path:?}")));
        }
        let mut results = BufReader::new(File::open(path).map_err(failed)?);
        let (options, start) =
            (Fingerprint::of(batch)?, format!(r#"{{"version":{VERSION},"line":"#));
        for number in 1.. {
            let mut text = Vec::new();
            results.read_until(b'\n', &mut text).map_err(failed)?;
            // The last result may have been cut short.
            if !text.ends_with(b"\n") && text.iter().zip(start.as_bytes()).all(|(a, b)| a == b) {
                break;
            }
            let line = jobs.next();
            jobs.check()?;
            this.add(&text, line, &options).map_err(|problem| {
                let remedy = "to start afresh, remove it or name another file";
                Error::Usage(format!("{path:?}:{number}: {problem}\n{remedy}"))
            })?;
        }
        Ok(this)
    }

    /// How many results have the status `error`, and will be replaced.
    pub fn errors(&self) -> usize {
        self.errors.len()
    }

    /// Runs the jobs of those again, and gives the file to which the remaining results go. `path`
    /// is the one that was opened.
    pub fn repair(
        self,
        path: &Path,
        batch: &Batch,
        progress: impl FnMut(Progress) + Send,
    ) -> Result<File, Error> {
        let failed = |error| Error::Failed(format!("cannot write {path:?}: {error}"));
        if self.errors.is_empty() {
            if self.file.metadata().map_err(failed)?.is_file() {
                self.file.set_len(self.length).map_err(failed)?;
            }
            return Ok(self.file);
        }
        let (mut fresh, mut error) = (tempfile::tempfile().map_err(failed)?, None);
        let lines = self.errors.iter().map(|failed| self.job_of(failed));
        batch.run_lines(
            lines.map_while(|it| it.map_err(|e| error = Some(e)).ok()),
            &mut fresh,
            progress,
        )?;
        error.map_or(Ok(()), Err).and_then(|()| self.replace(path, fresh)).map_err(failed)
    }

    fn add(
        &mut self,
        text: &[u8],
        line: Option<Line>,
        options: &Fingerprint,
    ) -> Result<(), String> {
        let stranger = || "this is not the result of the next job".to_owned();
        let earlier =
            serde_json::from_slice::<Earlier>(text).ok().filter(|it| it.version == VERSION);
        let (earlier, line) =
            earlier.zip(line).filter(|(it, line)| it.line == line.number).ok_or_else(stranger)?;
        let place = self.length..self.length + text.len() as u64;
        self.length = place.end;
        // The first release called a job `failed` if one of its tests had the error.
        if earlier.status == "error" || earlier.tests.iter().any(|test| test.status == "error") {
            // It is no verdict, so its job may have been mended since, and so may the options.
            return self
                .add_error(place, line)
                .map_err(|error| format!("cannot keep its job: {error}"));
        } else if earlier.checksum != line.checksum {
            return Err(stranger());
        }
        match earlier.options {
            Some(own) if own != *options => {
                let names = own.differences(options);
                return Err(format!("this result was made with other options: {names}"));
            }
            Some(_) => {}
            None => self.without_options += 1,
        }
        self.kept += 1;
        Ok(())
    }

    fn add_error(&mut self, place: std::ops::Range<u64>, mut line: Line) -> io::Result<()> {
        let texts = match &mut self.texts {
            Some(texts) => texts,
            none => none.insert(tempfile::tempfile()?),
        };
        let offset = texts.stream_position()?;
        let text =
            line.text.take().map(|text| texts.write_all(&text).map(|()| (offset, text.len())));
        self.errors.push(Failed { place, line, text: text.transpose()? });
        Ok(())
    }

    fn job_of(&self, failed: &Failed) -> io::Result<Line> {
        let text = failed.text.zip(self.texts.as_ref()).map(|((offset, length), texts)| {
            let mut text = vec![0; length];
            texts.read_exact_at(&mut text, offset).map(|()| text)
        });
        Ok(Line { text: text.transpose()?, ..failed.line })
    }

    /// Writes all results to a new file, which takes the old one's place only when it is whole.
    fn replace(&self, path: &Path, mut fresh: File) -> io::Result<File> {
        let path = path.canonicalize()?;
        let mut new = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
        fresh.rewind()?;
        let (mut old, mut fresh) = (BufReader::new(File::open(&path)?), BufReader::new(fresh));
        let (mut to, mut offset) = (BufWriter::new(&mut new), 0);
        for Failed { place, .. } in &self.errors {
            io::copy(&mut (&mut old).take(place.start - offset), &mut to)?;
            old.seek_relative((place.end - place.start) as i64)?;
            let mut result = Vec::new();
            fresh.read_until(b'\n', &mut result)?;
            to.write_all(&result)?;
            offset = place.end;
        }
        io::copy(&mut old.take(self.length - offset), &mut to)?;
        to.into_inner()?;
        new.as_file().set_permissions(self.file.metadata()?.permissions())?;
        new.as_file().sync_all()?;
        new.as_file().lock()?;
        Ok(new.persist(path)?)
    }
}
