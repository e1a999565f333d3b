//! From a folder of sources to a protocol's jar.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use skep_run::gate::Gate;
use skep_run::{Code, Control, Io, Job, Options, Role, Runner, Source, Status, Target};

use crate::manifest::{self, CapsuleType, Class, Manifest, Part};
use crate::text::{self, Format};
use crate::{Error, Hash, Name, limits, shipped};

pub struct Packed {
    pub name: Name,
    pub version: u32,
    pub jar: Vec<u8>,
    /// javac's warnings.
    pub messages: String,
}

const FILE: &str = "protocol.toml";
const RESOURCES: &str = "resources";
const MAX_DEPTH: usize = 64;
const PATHFINDER: &str = include_str!("../../../java/pathfinder/protocol.toml");

/// Writes a small working protocol into a new folder, and names it after that.
pub fn create(folder: &Path) -> Result<(), Error> {
    let name: Name = folder.file_name().unwrap_or_default().to_string_lossy().parse()?;
    fs::create_dir(folder).map_err(Error::at("create", folder))?;
    let files = [
        (FILE, format!(include_str!("../templates/protocol.toml"), name)),
        ("Main.java", include_str!("../templates/Main.java").into()),
    ];
    files.iter().try_for_each(|(file, text)| {
        fs::write(folder.join(file), text).map_err(Error::at("write in", folder))
    })
}

/// Compiles a protocol and its companions, in a cell. The same sources and tools give the same jar.
pub fn pack(skep: &Runner, folder: &Path, java: Option<PathBuf>) -> Result<Packed, Error> {
    let mut packer = Packer::default();
    let version = packer.add(Some(folder), 0)?;
    let compiled = compile(
        skep,
        &packer.sources,
        api().into_iter().chain(packer.classes.clone()).collect(),
        java.clone(),
    )?;
    let name = packer.parts.last().expect("the primary was added").name.clone();
    let manifest = Manifest { format: Format, name, version, parts: packer.parts };
    let mut files = packer.resources;
    files.extend(packer.classes.into_iter().chain(compiled.classes));
    let wrong = |why| Error::Invalid(format!("{}: {why}", folder.join(FILE).display()));
    manifest.check(|file| files.contains_key(file)).map_err(wrong)?;
    let jar = assemble(&manifest, files)?;
    if let Some(fault) = fault_in_loading(skep, &manifest, &jar, java)? {
        return Err(wrong(fault));
    }
    Ok(Packed { name: manifest.name, version, jar, messages: compiled.messages })
}

/// The jar of a protocol that comes with skep: `description` is its `protocol.toml`, whose one
/// companion is Pathfinder, and `files` has its own classes.
pub(crate) fn pack_compiled(
    description: &str,
    name: Name,
    mut files: BTreeMap<String, Vec<u8>>,
) -> Result<Vec<u8>, Error> {
    let mut packer = Packer::default();
    packer.add(None, 0)?;
    let description: Description = text::parse_toml(FILE.as_ref(), description)?;
    let version = description.version;
    packer.add_part(description, vec![0], 0);
    files.extend(packer.classes);
    assemble(&Manifest { format: Format, name, version, parts: packer.parts }, files)
}

/// The authors' API, Pathfinder and the session client: for an editor, or an application's class path.
pub fn library(skep: &Runner, java: Option<PathBuf>) -> Result<Vec<u8>, Error> {
    let client = include_str!("../../../java/session/skep/mesh/NodeSession.java");
    let compiled = compile(skep, &[Source::new("NodeSession.java", client)], Vec::new(), java)?;
    let pathfinder = shipped::classes(shipped::PATHFINDER);
    jar(&api().into_iter().chain(pathfinder).chain(compiled.classes).collect())
}

pub fn read_jar(path: &Path) -> Result<Vec<u8>, Error> {
    text::read_bytes(path, limits::JAR_BYTES as u64)
}

/// The hash of a file that must be a protocol's jar, and not its token, say.
pub fn hash(path: &Path) -> Result<Hash, Error> {
    let jar = read_jar(path)?;
    Manifest::of_jar(&jar).map(|_| Hash::of(&jar))
}

/// A jar as a cell's class path.
pub(crate) fn code(name: &str, bytes: Vec<u8>) -> Arc<Code> {
    Arc::new(Code { parts: vec![skep_run::Part::Jar { name: format!("{name}.jar"), bytes }] })
}

/// The class with which a runnable jar starts.
pub(crate) fn main_class(jar: &Code) -> Result<String, Error> {
    Ok(jar.manifest_main_class().map_or_else(|| jar.find_main_class(None), Ok)?)
}

/// `protocol.toml`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Description {
    #[serde(default, rename = "format")]
    _format: Format,
    name: Name,
    version: u32,
    main: Class,
    /// `pathfinder`, or folders.
    #[serde(default)]
    companions: Vec<String>,
    #[serde(default, rename = "capsule")]
    capsules: Vec<CapsuleType>,
}

#[derive(Default)]
struct Packer {
    parts: Vec<Part>,
    /// Where each part came from. Pathfinder has no folder.
    folders: Vec<Option<PathBuf>>,
    sources: Vec<Source>,
    /// Pathfinder's, which need no compiling.
    classes: BTreeMap<String, Vec<u8>>,
    resources: BTreeMap<String, Vec<u8>>,
    bytes: usize,
}

impl Packer {
    /// Adds a part after its companions, and returns its version.
    fn add(&mut self, folder: Option<&Path>, depth: usize) -> Result<u32, Error> {
        let path = folder.unwrap_or("pathfinder".as_ref()).join(FILE);
        let wrong = |why: &str| Error::Invalid(format!("{}: {why}", path.display()));
        if depth.max(self.parts.len()) >= limits::PARTS {
            return Err(wrong("its companions name each other, or are too many"));
        }
        let text = folder.map_or_else(|| Ok(PATHFINDER.into()), |_| text::read(&path))?;
        let description: Description = text::parse_toml(&path, &text)?;
        let first_own = self.parts.len();
        let mut companions = Vec::new();
        for name in &description.companions {
            let named = folder.filter(|_| !name.eq_ignore_ascii_case("pathfinder"));
            let real =
                named.map(|folder| folder.join(name).canonicalize()).transpose().map_err(|_| {
                    wrong(&format!("the companion {name:?} is neither \"pathfinder\" nor a folder"))
                })?;
            let known = self.folders.iter().position(|known| *known == real);
            if known.is_none() {
                self.add(real.as_deref(), depth + 1)?;
            }
            companions.push(known.unwrap_or(self.parts.len() - 1));
        }
        match folder {
            Some(folder) => self.read_folder(folder, Path::new(""))?,
            None => self.classes = shipped::classes(shipped::PATHFINDER),
        }
        let version = description.version;
        self.add_part(description, companions, first_own);
        self.folders.push(folder.map(Path::to_owned));
        Ok(version)
    }

    /// The parts from `first_own` on were added for this one.
    fn add_part(&mut self, description: Description, companions: Vec<usize>, first_own: usize) {
        // A companion's capsule type that is listed again gets the new counters.
        let mut capsules = Vec::new();
        for capsule in description.capsules {
            let beneath = self.parts.iter_mut().enumerate();
            let beneath = beneath.filter(|(at, _)| *at >= first_own || companions.contains(at));
            match beneath
                .flat_map(|(_, part)| &mut part.capsules)
                .find(|c| c.class == capsule.class)
            {
                Some(theirs) => *theirs = capsule,
                None => capsules.push(capsule),
            }
        }
        let Description { name, main, .. } = description;
        self.parts.push(Part { name, main, companions, capsules });
    }

    /// Takes the Java sources, and all that is in `resources`. A link to a folder is not followed.
    fn read_folder(&mut self, root: &Path, within: &Path) -> Result<(), Error> {
        let folder = root.join(within);
        if within.components().count() > MAX_DEPTH {
            return Err(Error::Invalid(format!("{folder:?} is over {MAX_DEPTH} folders deep")));
        }
        let entries = folder.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let mut entries = entries.map_err(Error::at("read", &folder))?;
        entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        entries.sort_by_key(fs::DirEntry::file_name);
        for entry in entries {
            let (path, within) = (entry.path(), within.join(entry.file_name()));
            let is_source = path.extension().is_some_and(|extension| extension == "java");
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                if !path.join(FILE).exists() {
                    self.read_folder(root, &within)?;
                }
            } else if let Ok(resource) = within.strip_prefix(RESOURCES) {
                let bytes = self.read_file(&path)?;
                if self.resources.insert(resource.to_string_lossy().into(), bytes).is_some() {
                    return Err(Error::Invalid(format!("a companion has {within:?} too")));
                }
            } else if is_source {
                let bytes = self.read_file(&path)?;
                self.sources.push(Source::decode(
                    path.to_string_lossy().into(),
                    &bytes,
                    Default::default(),
                )?);
            }
        }
        Ok(())
    }

    fn read_file(&mut self, path: &Path) -> Result<Vec<u8>, Error> {
        let bytes = text::read_bytes(path, limits::JAR_BYTES as u64)?;
        self.bytes += bytes.len();
        if self.bytes > limits::JAR_BYTES { Err(too_large()) } else { Ok(bytes) }
    }
}

fn assemble(manifest: &Manifest, mut files: BTreeMap<String, Vec<u8>>) -> Result<Vec<u8>, Error> {
    let json = serde_json::to_vec(manifest).map_err(Error::doing("write the manifest"))?;
    files.insert(manifest::PATH.into(), json);
    Some(jar(&files)?).filter(|jar| jar.len() <= limits::JAR_BYTES).ok_or_else(too_large)
}

/// Admits the jar and loads its listed classes as a node would, in a cell with no grant.
fn fault_in_loading(
    skep: &Runner,
    manifest: &Manifest,
    jar: &[u8],
    java: Option<PathBuf>,
) -> Result<Option<String>, Error> {
    let mut job = Job::new(Target::Code(code(manifest.name.as_str(), jar.into())));
    // An author's machine has no other use for a protocol's template.
    (job.options.cold, job.options.java.home) = (true, java);
    job.options.policy.limits.time = Some(limits::START_TIME);
    job.args.push("check".into());
    for part in &manifest.parts {
        let capsules = part.capsules.iter().flat_map(|capsule| ["capsule", &capsule.class.0]);
        job.args.extend(["part", &part.main.0].into_iter().chain(capsules).map(Into::into));
    }
    let (mut output, mut errors) = (std::io::sink(), Vec::new());
    let (io, gate) =
        (Io::new(&mut output, &mut errors), Gate::new(&job.options.policy, Default::default()));
    let report = skep.run_as(&job, Role::Protocol, None, io, &gate).report;
    let message = report.message.unwrap_or_default();
    let last_line = errors.trim_ascii_end().rsplit(|&byte| byte == b'\n').next();
    match (report.status, last_line) {
        (Status::Ok, _) => Ok(None),
        (Status::Error, _) => Err(Error::Failed(format!("cannot load its classes: {message}"))),
        (Status::Exit, Some(line @ [_, ..])) => Ok(Some(text::printable(line))),
        (Status::Exit, _) => Ok(Some("a class exits while it is loaded".into())),
        _ => Ok(Some(format!("no node could load it: {message}"))),
    }
}

fn too_large() -> Error {
    Error::Invalid(format!("a protocol is limited to {} MiB", limits::JAR_BYTES >> 20))
}

fn api() -> Vec<(String, Vec<u8>)> {
    Role::Protocol.class_files().map(|(name, bytes)| (name.into(), bytes.into())).collect()
}

pub(crate) fn compile(
    skep: &Runner,
    sources: &[Source],
    class_path: Vec<(String, Vec<u8>)>,
    java: Option<PathBuf>,
) -> Result<skep_run::Compiled, Error> {
    let mut options = Options::default();
    options.java.home = java;
    // Any node's JDK can run the result. Concatenation by `invokedynamic` would slow each start.
    options.java.javac_options =
        ["--release 17", "-XDstringConcat=inline"].map(String::from).into();
    let class_path = Code { parts: vec![skep_run::Part::Files(class_path)] };
    let control = Control::new().map_err(Error::doing("make a pipe"))?;
    Ok(skep.compile(sources, &class_path, &options, &control)?)
}

pub(crate) fn jar(files: &BTreeMap<String, Vec<u8>>) -> Result<Vec<u8>, Error> {
    let mut archive = skep_class::JarWriter::default();
    let added = files.iter().try_for_each(|(name, bytes)| archive.add(name, bytes));
    added.and_then(|()| archive.finish()).map_err(Error::doing("write a jar"))
}
