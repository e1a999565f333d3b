//! Fills a cell's private work directory, and collects it.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use skep_jail::files::{Entry, Folder, Kind};
use skep_jail::view::{Area, TMP};
use skep_keeper::Cell;
use skep_text::units::show_size;

use crate::code;
use crate::code::tree::{self, Item};
use crate::{Error, Jdk, Job, Limit, Options, Remedy, Runner, Target, gated};

/// What was put in the work directory: each file's length and time of change, and what it copies.
#[derive(Default)]
pub(crate) struct Given(HashMap<PathBuf, ((u64, SystemTime), Option<Inode>)>);

type Inode = (u64, u64);

impl Given {
    /// If this file has the length and date that it was given with, the host's file that it is a copy of, if any.
    fn untouched(&self, entry: &Entry) -> Option<Option<Inode>> {
        let (state, origin) = self.0.get(entry.path)?;
        (*state == (entry.size(), entry.modified())).then_some(*origin)
    }
}

impl Runner {
    pub(crate) fn fill(
        &self,
        cell: &Cell,
        job: &Job,
        notes: &mut Vec<String>,
    ) -> Result<Given, Error> {
        let mut is_full = false;
        self.copy_in(cell, job, notes, &mut is_full).map_err(|error| {
            let disk = show_size(job.options.policy.limits.disk());
            let problem = format!("the job's files do not fit in the disk limit of {disk}");
            let remedy = Remedy::RaiseLimit { limit: Limit::Disk };
            if is_full { Error::Unmet(problem, remedy) } else { error }
        })
    }

    fn copy_in(
        &self,
        cell: &Cell,
        job: &Job,
        notes: &mut Vec<String>,
        is_full: &mut bool,
    ) -> Result<Given, Error> {
        let mut given = Given::default();
        let mut put = |path: &Path, content: &mut dyn Read, mode, modified, origin| {
            let created = match path.strip_prefix(TMP) {
                Ok(path) => {
                    cell.work.beside(Area::Tmp.name()).and_then(|tmp| tmp.create(path, mode))
                }
                Err(_) => cell.work.create(path, mode),
            };
            let copied = created.and_then(|mut file| {
                let length = io::copy(content, &mut file)?;
                given.0.insert(path.into(), ((length, modified), origin));
                file.set_modified(modified)
            });
            let kind = copied.as_ref().err().map(io::Error::kind);
            *is_full |= kind == Some(io::ErrorKind::StorageFull);
            copied
        };
        // Earlier than any write of the guest's, by the file system's coarse clock.
        let a_moment_ago = SystemTime::now() - Duration::from_secs(1);
        // One of them may be the program, or be started by it. A grant still decides that.
        let mode = if matches!(job.target, Target::Program(_)) { 0o755 } else { 0o644 };
        for (path, content) in &job.files {
            let failed = |error| Error::Usage(format!("cannot copy in {path:?}: {error}"));
            put(path, &mut &content[..], mode, a_moment_ago, None).map_err(failed)?;
        }
        let mut put_file = |path: &Path, mut file: File| {
            let status = file.metadata()?;
            put(
                path,
                &mut file,
                status.mode(),
                status.modified()?.min(a_moment_ago),
                Some((status.dev(), status.ino())),
            )
        };
        for (place, path) in &job.copy_in_as {
            let failed = |error| Error::Usage(format!("cannot copy in {place:?}: {error}"));
            File::open(path).and_then(|file| put_file(place, file)).map_err(failed)?;
        }
        for named in &job.copy_in {
            let (source, place) = (job.options.absolute(named), place_of(named));
            let failed = |error| Error::Usage(format!("cannot copy in {named:?}: {error}"));
            if !source.is_dir() {
                File::open(&source).and_then(|file| put_file(&place, file)).map_err(failed)?;
                continue;
            }
            source
                .metadata()
                .and_then(|it| cell.work.copy_folder(&place, it.mode()))
                .map_err(failed)?;
            tree::visit(
                &source,
                &self.withheld_paths(&job.options),
                notes,
                |_| true,
                |item| match item {
                    Item::Folder(path, mode) => cell.work.copy_folder(&place.join(path), mode),
                    Item::File(path, file) => put_file(&place.join(path), file),
                },
            )?;
        }
        Ok(given)
    }
}

/// Where a guest's files go.
pub(crate) struct Destination {
    folder: Folder,
    path: PathBuf,
    /// Relative paths at and beneath which nothing is written, as under a write grant.
    protected: Vec<PathBuf>,
    /// The folders and links that lead to those, which no file may replace.
    on_the_way: Vec<PathBuf>,
}

impl Runner {
    pub(crate) fn destination(&self, options: &Options, named: &Path) -> io::Result<Destination> {
        let path = options.absolute(named);
        std::fs::create_dir_all(&path)?;
        let (path, policy) = (path.canonicalize()?, &options.policy);
        let mut kept = self.withheld_paths(options);
        kept.extend(policy.files.iter().chain(&policy.deny.write).map(|p| options.absolute(p)));
        kept.extend(code::expand_wildcards(options, &options.java.libs));
        kept.extend(Jdk::find(options.java.home.as_deref()).map(|jdk| jdk.home));
        kept.push(self.keepers.binary().into());
        let real = gated::canonical(options, &kept);
        let entry = |step: &Path| Some(step.parent()?.canonicalize().ok()?.join(step.file_name()?));
        let steps = kept.iter().chain(&real).flat_map(|kept| kept.ancestors()).filter_map(entry);
        let inside = |kept: PathBuf| Some(kept.strip_prefix(&path).ok()?.to_owned());
        Ok(Destination {
            folder: Folder::open(&path)?,
            on_the_way: steps.filter_map(inside).collect(),
            protected: real
                .into_iter()
                .filter_map(inside)
                .filter(|kept| kept != Path::new(""))
                .collect(),
            path,
        })
    }
}

impl Destination {
    /// Whether the file would only replace its own original, with the same bytes and rights.
    fn has_already(&self, entry: &Entry, given: &Given) -> bool {
        let Some(origin) = given.untouched(entry).flatten() else { return false };
        let path = self.path.join(entry.path);
        let is_original = path.metadata().is_ok_and(|it| {
            (it.dev(), it.ino()) == origin && (it.mode() ^ entry.mode()) & 0o100 == 0
        });
        let bytes =
            |file: io::Result<File>| Some(BufReader::new(file.ok()?).bytes().map(Result::ok));
        let both = || bytes(File::open(&path)).zip(bytes(entry.open()));
        is_original && both().is_some_and(|(old, new)| old.map_while(|byte| byte).map(Some).eq(new))
    }

    fn protects(&self, entry: &Entry) -> bool {
        self.protected.iter().any(|kept| entry.path.starts_with(kept))
            || entry.kind() == Kind::File && self.on_the_way.iter().any(|step| step == entry.path)
    }
}

/// Copies the work directory's files and folders out. The cell's processes must be gone.
pub(crate) fn copy_out(
    cell: &Cell,
    given: &Given,
    destination: &Destination,
    disk: u64,
    notes: &mut Vec<String>,
) -> io::Result<()> {
    let (mut left_out, mut protected, mut room) = (Vec::new(), Vec::new(), disk);
    let to = &destination.folder;
    cell.work.unlock()?;
    walk(cell, |entry| {
        entry.unlock()?;
        match entry.kind() {
            _ if destination.protects(entry) => {
                protected.push(entry.path.to_owned());
                Ok(())
            }
            Kind::Folder => to.copy_folder(entry.path, entry.mode()),
            Kind::File if destination.has_already(entry, given) => Ok(()),
            // Holes and hard links take no room in the cell, and would outside.
            Kind::File if entry.size() > room => {
                Err(io::Error::other("the files are larger than the disk limit"))
            }
            Kind::File => {
                room -= entry.size();
                let mut copy = to.create(entry.path, entry.mode())?;
                io::copy(&mut entry.open()?, &mut copy).map(drop)
            }
            Kind::Other => {
                left_out.push(entry.path.to_owned());
                Ok(())
            }
        }
        .map_err(|error| io::Error::other(format!("{:?}: {error}", entry.path)))
    })?;
    for (paths, why) in [
        (left_out, "only files and folders are"),
        (protected, "the report, the policy, libraries and denied paths stay as they are"),
    ] {
        if !paths.is_empty() {
            notes.push(format!("did not copy out {}: {why}", tree::list(&paths, paths.len())));
        }
    }
    Ok(())
}

/// Tells the user of files that the guest wrote, and that end with the cell.
pub(crate) fn note_discarded(cell: &Cell, given: &Given, notes: &mut Vec<String>) {
    let (mut first, mut count) = (Vec::new(), 0);
    let walked = walk(cell, |entry| {
        if entry.kind() == Kind::File && given.untouched(entry).is_none() {
            count += 1;
            first.extend((first.len() < 10).then(|| entry.path.to_owned()));
        }
        Ok(())
    });
    if count > 0 || walked.is_err() {
        let what = if count > 0 { tree::list(&first, count) } else { "files".into() };
        let remedy = "keep such files with --copy-out DIR, or write in place with --write DIR";
        notes.push(format!(
            "discarded {what}, which the guest wrote in its work directory\n{remedy}"
        ));
    }
}

/// Visits all in the work directory but the mount points of grants.
fn walk(cell: &Cell, mut visit: impl FnMut(&Entry) -> io::Result<()>) -> io::Result<()> {
    let mount_points: Vec<_> = cell.view.mount_points_in_work().collect();
    cell.work.walk(|entry| match mount_points.contains(&entry.path) {
        true => Ok(false),
        false => visit(entry).map(|()| true),
    })
}

/// A path beneath the launch directory keeps its place, so the guest finds it as it would outside.
/// Any other goes in by its last name.
fn place_of(named: &Path) -> PathBuf {
    let steps = named.components().filter(|step| *step != Component::CurDir);
    match steps.clone().all(|step| matches!(step, Component::Normal(_))) {
        true => steps.collect(),
        false if named.as_os_str().as_encoded_bytes().ends_with(b"/.") => PathBuf::new(),
        false => named.file_name().unwrap_or_default().into(),
    }
}
