//! Judging inputs without running them: are they well formed, will they link, what can they do?

mod constraints;
mod findings;
mod report;
mod uses;

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::classes::{ClassSet, InputError, View};
use crate::error::{ErrorKind, Result};
use crate::file::Dialect;
pub use crate::link::Start;
use crate::link::{EntryPoints, Linker, Paths};
use crate::namespace::{ClassId, INPUT_FIRST, Layer, Namespace};
use crate::pattern::Pattern;
use crate::platform::Platform;
use crate::{text, verify};
use constraints::Constraints;
use findings::Findings;
pub use report::{Category, Finding, Report, Severity, Use, Verdict};

/// Gives the JVM's verdict on each class, as if each were defined from its path and linked.
pub struct Judge<'p>(Dependencies<'p>);

/// Verifies and links inputs, and lists what they can do.
pub struct Checker<'p> {
    dependencies: Dependencies<'p>,
    entry_points: Vec<Pattern>,
}

struct Dependencies<'p> {
    platform: &'p Platform,
    class_path: ClassSet<'static>,
    view: View,
    uploads: Vec<PathBuf>,
}

/// Works on many inputs at once, and hands the results over in the order of the inputs.
pub fn in_order<T: Send, E>(
    inputs: &[PathBuf],
    work: impl Fn(&Path) -> T + Sync,
    mut deliver: impl FnMut(T) -> Result<(), E>,
) -> Result<(), E> {
    const AT_ONCE: usize = 256;
    inputs.chunks(AT_ONCE).try_for_each(|batch| {
        let results: Vec<T> = batch.par_iter().with_max_len(1).map(|input| work(input)).collect();
        results.into_iter().try_for_each(&mut deliver)
    })
}

impl<'p> Judge<'p> {
    pub fn new(platform: &'p Platform, class_path: &[PathBuf]) -> Result<Self, InputError> {
        Dependencies::new(platform, class_path, View::Flat, &[]).map(Judge)
    }

    /// The verdicts on a jar, a folder or a class file, sorted by name.
    pub fn verdicts(&self, path: &Path) -> Result<Vec<Verdict>, InputError> {
        let mut verdicts: Vec<Verdict> = match self.0.platform_part(path)? {
            Some(names) => {
                let verdicts = self
                    .0
                    .judge_platform(&names)
                    .into_iter()
                    .map(|verdict| verdict.err().map(|e| e.kind));
                names.iter().map(|name| text::plain(name)).zip(verdicts).collect()
            }
            None => {
                let input = self.0.open(path)?;
                let verdicts = verdicts(&self.0.namespace(&input));
                discard(input);
                verdicts
            }
        };
        verdicts.sort_unstable();
        Ok(verdicts)
    }
}

impl<'p> Checker<'p> {
    /// With no `entry_points`, each input's own are found.
    pub fn new(
        platform: &'p Platform,
        class_path: &[PathBuf],
        entry_points: Vec<Pattern>,
    ) -> Result<Self, InputError> {
        Ok(Checker {
            dependencies: Dependencies::new(platform, class_path, View::Packaged, &[])?,
            entry_points,
        })
    }

    /// For a stranger's jars and folders, which link against each other and the libraries. Their
    /// manifests are not followed, so that they learn nothing of this machine's other files.
    pub fn for_uploads(
        platform: &'p Platform,
        libraries: &[PathBuf],
        uploads: &[PathBuf],
    ) -> Result<Self, InputError> {
        let class_path = [libraries, if uploads.len() > 1 { uploads } else { &[] }].concat();
        let dependencies = Dependencies::new(platform, &class_path, View::Packaged, uploads)?;
        Ok(Checker { dependencies, entry_points: Vec::new() })
    }

    /// Checks a jar, a folder or a class file.
    pub fn check(&self, path: &Path) -> Result<Report, InputError> {
        let label = skep_text::terminal::line(&path.to_string_lossy()).into_owned();
        if let Some(names) = self.dependencies.platform_part(path)? {
            let failures =
                self.dependencies.judge_platform(&names).into_iter().filter_map(Result::err);
            let findings = failures
                .map(|error| findings::plain(Category::Verify, error, label.clone()))
                .collect();
            let blind_spots =
                vec!["The JDK's own classes are verified, and not linked or followed.".into()];
            let (classes, entry_points) = (names.len(), Start::Library);
            return Ok(Report {
                input: label,
                classes,
                entry_points,
                findings,
                capabilities: Vec::new(),
                blind_spots,
            });
        }
        let input = self.dependencies.open(path)?;
        let report = self.report(path, label, &input);
        discard(input);
        report
    }

    fn report(&self, path: &Path, label: String, input: &ClassSet) -> Result<Report, InputError> {
        let namespace = self.dependencies.namespace(input);
        let (linker, own) = (Linker::new(&namespace), judged(&namespace));
        linker.prepare(own.iter().copied());

        let mut entries = EntryPoints::new(&namespace);
        let entry_points = entries.find(&self.entry_points);
        if entries.nodes.is_empty() && !self.entry_points.is_empty() {
            return Err(InputError::new(path, "no method in it matches the entry points given"));
        }
        let paths = Paths::new(&linker, &entries.nodes);
        let mut others: Vec<_> = paths
            .classes()
            .filter(|&id| id.layer != Layer::Platform && !namespace.is_own(id))
            .collect();
        others.sort_unstable();
        others.dedup();
        let classes = [&own[..], &others].concat();

        let mut findings = Findings::new(&linker, &paths);
        findings.add_archive(&label, entries.problems);
        classes.iter().for_each(|&id| findings.add_class(id));
        let findings = findings.finish();
        let capabilities = uses::find(&linker, &paths, &classes);
        let blind_spots = uses::blind_spots(&capabilities, &findings);
        Ok(Report {
            input: label,
            classes: own.len(),
            entry_points,
            findings,
            capabilities,
            blind_spots,
        })
    }
}

impl<'p> Dependencies<'p> {
    fn new(
        platform: &'p Platform,
        class_path: &[PathBuf],
        view: View,
        uploads: &[PathBuf],
    ) -> Result<Self, InputError> {
        let dialect = Dialect { release: platform.release(), lenient: false };
        Ok(Dependencies {
            platform,
            class_path: ClassSet::class_path(class_path, dialect, view, uploads)?,
            view,
            uploads: uploads.into(),
        })
    }

    fn open(&self, path: &Path) -> Result<ClassSet<'static>, InputError> {
        let input = ClassSet::input(path, self.class_path.dialect, self.view, &self.uploads)?;
        if self.view != View::Flat && path.is_dir() && input.indexes().is_empty() {
            return Err(InputError::new(
                path,
                "the folder has no class files; name any jars in it one by one",
            ));
        }
        Ok(input)
    }

    fn namespace<'a>(&'a self, input: &'a ClassSet) -> Namespace<'a> {
        Namespace::new(self.platform, &self.class_path, input, INPUT_FIRST)
    }

    /// The names of the classes, if the input is the JDK's own `lib/modules` or one of its jmods.
    fn platform_part(&self, path: &Path) -> Result<Option<Vec<Vec<u8>>>, InputError> {
        let image = self.platform.path();
        let (module, expected) = match path.extension() {
            Some(extension) if extension == "jmod" => (
                path.file_stem(),
                image.with_file_name("../jmods").join(path.file_name().unwrap_or_default()),
            ),
            None if path.ends_with("modules") && path.is_file() => (None, image.into()),
            _ => return Ok(None),
        };
        let failed = |error| InputError::new(path, error);
        if Some(path.canonicalize().map_err(failed)?) != expected.canonicalize().ok() {
            return Err(InputError::new(
                path,
                "it is part of another JDK; name that JDK with --java",
            ));
        }
        self.platform
            .class_names(module.map(|module| module.as_encoded_bytes()))
            .map(Some)
            .map_err(failed)
    }

    fn judge_platform(&self, names: &[Vec<u8>]) -> Vec<Result<()>> {
        let nothing = ClassSet::new(self.class_path.dialect, self.view);
        let namespace = self.namespace(&nothing);
        let judge =
            |name: &Vec<u8>| verify::class(&namespace, namespace.load(Layer::Platform, name)?);
        names.par_iter().map(judge).collect()
    }
}

fn verdicts(namespace: &Namespace) -> Vec<Verdict> {
    let constraints = Constraints::new(namespace);
    let error = |id| match (namespace.link(id).and_then(|()| namespace.define(id)), &constraints) {
        (Err(error), _) => Some(error.kind),
        (Ok(class), Some(known)) if known.are_broken_by(class) => Some(ErrorKind::LinkageError),
        (Ok(_), _) => None,
    };
    let judge = |id: ClassId| (text::whole(namespace.input.name(id.index)), error(id));
    judged(namespace).into_par_iter().with_min_len(4).map(judge).collect()
}

/// Frees a large input on the side, so that a command need not wait for that before it exits.
fn discard(input: ClassSet<'static>) {
    const LARGE: usize = 256;
    if input.indexes().len() >= LARGE {
        _ = std::thread::Builder::new().spawn(move || drop(input));
    }
}

fn judged(namespace: &Namespace) -> Vec<ClassId> {
    // The set lists a jar's entries last to first, and reading is faster in the file's order.
    let mut judged: Vec<_> =
        namespace.own_classes().filter(|id| namespace.input.is_judged(id.index)).collect();
    judged.reverse();
    judged
}
