//! Opens the archives in a submission.

use std::io::{self, Cursor, Read, Write};
use std::path::Path;
use std::time::Duration;

use skep_run::code::tree;
use skep_run::{Blame, Error, Input, Io, Job, Options, Runner, Status, Target, has_extension};

use crate::archive::{self, is_archive};
use crate::files::{Collector, Files, MAX_BYTES, Submission};

/// A platform may wrap a student's archive in its own, and that may hold another.
const MAX_DEPTH: usize = 3;
/// A tar archive also has headers and padding, and files that are left out.
const MAX_TAR_BYTES: u64 = 2 * MAX_BYTES;
const TIME_FOR_7Z: Duration = Duration::from_secs(120);
/// How [`convert_7z`] says that the archive may be sound.
const EXIT_UNSUPPORTED: u8 = 3;
const EXIT_PANIC: u8 = 101;

pub(crate) struct Unpacker<'u> {
    pub is_source: &'u dyn Fn(&str) -> bool,
    /// Where a 7z archive is read. Only the course's own is read without a cell.
    pub cells: Option<(&'u Runner, &'u Options)>,
}

impl Submission {
    /// Reads a course's own file, folder or archive.
    pub fn read_files(path: &Path) -> Result<Files, Error> {
        let mut collector = Collector::default();
        let read = collector.read(path, &[]);
        let mut submission = collector.finish(String::new(), read);
        if !path.is_dir() && !has_extension(&path.to_string_lossy(), "jar") {
            let unpacker = Unpacker { is_source: &|name| !is_archive(name), cells: None };
            submission = unpacker.open(submission);
        }
        let incomplete = submission.notes.into_iter().next();
        let files = incomplete.map_or(submission.files, |note| Err(Error::Usage(note)));
        files.map_err(|error| Error::Usage(error.to_string()))
    }
}

impl Unpacker<'_> {
    /// Puts the content of archives in their place, unless there is a source beside them. On a
    /// learning platform, each file is handed in by itself, so there a source hinders nothing.
    pub fn open(&self, submission: Submission) -> Submission {
        let Submission { path, student, files, notes } = submission;
        let files = match files {
            Ok(files) => files,
            Err(_) => return Submission { path, student, files, notes },
        };
        let mut collector = Collector::resume(files, notes);
        let opened = self.open_all(&mut collector, student.is_some());
        let is_code = |(name, _): &(String, _)| (self.is_source)(name) || is_archive(name);
        if opened.is_ok() && !collector.files.is_empty() && !collector.files.iter().any(is_code) {
            let names: Vec<_> = collector.files.iter().map(|(name, _)| name.into()).collect();
            collector.notes.push(format!("found no source in {}", tree::list(&names, names.len())));
        }
        Submission { student, ..collector.finish(path, opened) }
    }

    fn open_all(&self, collector: &mut Collector, has_uploads: bool) -> Result<(), Error> {
        let mut kept = Files::new();
        for depth in 0..MAX_DEPTH {
            let has_source = collector.files.iter().any(|(name, _)| (self.is_source)(name));
            let is_upload = |name: &str| has_uploads && depth == 0 && !name.contains('/');
            let archives = collector.files.extract_if(.., |(name, _)| {
                is_archive(name) && (!has_source || is_upload(name) && !has_extension(name, "jar"))
            });
            for (name, bytes) in archives.collect::<Vec<_>>() {
                let first = collector.files.len();
                match self.unpack(&name, &bytes, collector) {
                    // It may be the data of the sources beside it.
                    Err(error) if has_source && error.blame() != Blame::Skep => {
                        collector.files.truncate(first);
                        collector.notes.push(format!("did not open {error}"));
                    }
                    unpacked => unpacked?,
                }
                let has_more = collector.files[first..].iter().any(|(it, _)| (self.is_source)(it));
                // A jar with no source is a compiled program or a library.
                if !has_more && (has_source || has_extension(&name, "jar")) {
                    collector.files.truncate(first);
                    kept.push((name, bytes));
                }
            }
        }
        collector.files.append(&mut kept);
        Ok(())
    }

    fn unpack(&self, name: &str, bytes: &[u8], into: &mut Collector) -> Result<(), Error> {
        let tar = match self.cells.filter(|_| archive::is_7z(bytes)) {
            Some((runner, options)) => Some(convert_in_cell(runner, options, name, bytes)?),
            None => None,
        };
        let (kind, bytes) = tar.as_ref().map_or((name, bytes), |tar| (".tar", tar));
        let visited =
            archive::visit(kind, Cursor::new(bytes), MAX_TAR_BYTES, &mut |path, content| {
                match content {
                    Err(error) if error.kind() == io::ErrorKind::InvalidInput => {
                        const MAX_NOTES: usize = 20;
                        if into.notes.len() < MAX_NOTES {
                            into.notes.push(format!("left out {path:?} in {name:?}: {error}"));
                        }
                        Ok(())
                    }
                    content => into.add(path, content?),
                }
            });
        visited.map_err(|error| match error.kind() {
            io::ErrorKind::Unsupported => Error::Usage(format!("{name:?}: {error}")),
            _ => Error::Rejected(format!("{name:?}: {error}")),
        })
    }
}

/// What `skep test --convert-7z` does: it turns a 7z archive into a tar archive, and gives the code
/// to exit with.
pub fn convert_7z(mut from: impl Read, to: impl Write, mut errors: impl Write) -> u8 {
    let (mut bytes, mut tar) = (Vec::new(), tar::Builder::new(to));
    let converted = from.read_to_end(&mut bytes).and_then(|_| {
        archive::visit("", Cursor::new(&bytes), MAX_TAR_BYTES, &mut |path, content| {
            let (mut header, mut file) = (tar::Header::new_gnu(), Vec::new());
            header.set_size(content?.take(MAX_BYTES + 1).read_to_end(&mut file)? as u64);
            tar.append_data(&mut header, path, &file[..])
        })?;
        tar.into_inner()?.flush()
    });
    let Err(error) = converted else { return 0 };
    let _ = writeln!(errors, "{error}");
    if error.kind() == io::ErrorKind::Unsupported { EXIT_UNSUPPORTED } else { 1 }
}

fn convert_in_cell(
    runner: &Runner,
    options: &Options,
    name: &str,
    archive: &[u8],
) -> Result<Vec<u8>, Error> {
    let mut job = Job::new(Target::Program(runner.binary().into()));
    job.args = ["test", "--convert-7z"].map(Into::into).into();
    (job.options.cold, job.options.isolation) = (options.cold, options.isolation);
    job.options.policy.limits.cpu = Some(TIME_FOR_7Z);
    job.options.policy.limits.output = Some(MAX_TAR_BYTES);
    let (mut tar, mut errors) = (Vec::new(), Vec::new());
    let io = Io { input: Input::Bytes(archive), ..Io::new(&mut tar, &mut errors) };
    let report = runner.run(&job, io).report;
    let said = format!("{name:?}: {}", String::from_utf8_lossy(&errors).trim_end());
    match (report.status, report.exit_code) {
        (Status::Ok, _) => Ok(tar),
        (Status::Exit, Some(EXIT_UNSUPPORTED)) => Err(Error::Usage(said)),
        (Status::Exit, Some(1)) => Err(Error::Rejected(said)),
        // The reader panicked, aborted for want of memory, or reached a limit.
        (Status::Exit, Some(EXIT_PANIC))
        | (Status::Signal | Status::CpuLimit | Status::MemoryLimit | Status::OutputLimit, _) => {
            Err(Error::Rejected(format!("{name:?} is damaged, or too large to unpack")))
        }
        _ => Err(Error::Failed(format!(
            "cannot unpack {said}{}",
            report.message.unwrap_or_default()
        ))),
    }
}
