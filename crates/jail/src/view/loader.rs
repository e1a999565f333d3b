//! What the kernel and the dynamic loader open in order to start a program or load a library.
//!
//! The files are read, never run. A name in them is followed only to a shared library for the
//! same machine, or to a script's interpreter, so a hostile file cannot bring in a document.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use elf::abi;
use elf::endian::NativeEndian;

use crate::Rights;

/// Where a system keeps its libraries, and the files that they read.
pub const SYSTEM_LIBRARIES: [&str; 5] =
    ["/usr/lib", "/usr/lib64", "/lib", "/lib64", "/usr/local/lib"];

/// Above any real program: LibreOffice loads about 150.
const MAX_LIBRARIES: usize = 1000;
/// The kernel reads this much of a script, and follows this many interpreters.
const SCRIPT_HEADER_BYTES: usize = 256;
const MAX_INTERPRETERS: usize = 4;
const MAX_STRING_TABLE_BYTES: u64 = 64 << 20;

/// What else must be in a cell for `rights` on the canonical `path` to be of use.
pub(super) fn needs(path: &Path, rights: Rights) -> Vec<(PathBuf, Rights)> {
    let loadable = |path| (path, Rights::LOAD);
    if !rights.load {
        return Vec::new();
    }
    if path.is_dir() && rights.exec {
        // The folder may hold thousands of programs, or ones yet to be built.
        let loader = Object::read(Path::new("/bin/sh")).and_then(|shell| shell.interpreter);
        let system = SYSTEM_LIBRARIES.into_iter().map(PathBuf::from).map(loadable);
        return system.chain(loader.map(|loader| (loader, Rights::EXEC))).collect();
    }
    if path.is_dir() {
        return libraries(shared_objects(path)).into_iter().map(loadable).collect();
    }
    let mut programs = vec![path.to_owned()];
    for first in [path.to_owned()].into_iter().chain(started_by_env(path)).filter(|_| rights.exec) {
        let chain = std::iter::successors(Some(first), |last| interpreter(last));
        programs.extend(chain.take(MAX_INTERPRETERS + 1).filter(|program| program != path));
    }
    let libraries = libraries(programs.iter().cloned()).into_iter().map(loadable);
    libraries.chain(programs.into_iter().skip(1).map(|path| (path, Rights::EXEC))).collect()
}

/// The files in `folder` that are named as shared libraries are.
pub fn shared_objects(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_name().to_string_lossy().contains(".so")).map(|e| e.path())
}

/// The libraries that `objects` need, directly or not, by the paths that the loader will use.
pub fn libraries(objects: impl IntoIterator<Item = PathBuf>) -> BTreeSet<PathBuf> {
    let mut found = BTreeSet::new();
    let mut pending: Vec<_> = objects.into_iter().filter_map(|path| Object::read(&path)).collect();
    while let Some(object) = pending.pop() {
        for name in &object.needed {
            let Some((path, mut library)) = object.find(name, &found) else { continue };
            if found.len() < MAX_LIBRARIES && found.insert(path) {
                library.search.extend(object.search.iter().cloned());
                pending.push(library);
            }
        }
    }
    found
}

/// Where `dlopen(name)`, called by the library `caller`, would find it.
pub fn find(caller: &Path, name: &str) -> Option<PathBuf> {
    Some(Object::read(caller)?.find(name.as_ref(), &BTreeSet::new())?.0)
}

/// What the kernel starts in place of `program`: a script's interpreter, or the dynamic loader.
fn interpreter(program: &Path) -> Option<PathBuf> {
    let named = match first_line(program) {
        Some(words) => words.into_iter().next()?,
        None => Object::read(program)?.interpreter?,
    };
    Some(named).filter(|named| is_program(named))
}

/// What `#!/usr/bin/env NAME` finds in a cell, which has no `PATH`.
fn started_by_env(script: &Path) -> Option<PathBuf> {
    let words = first_line(script)?;
    let (env, arguments) = words.split_first()?;
    let is_name = |word: &[u8]| !word.starts_with(b"-") && !word.contains(&b'=');
    let name = arguments.iter().find(|word| is_name(word.as_os_str().as_bytes()))?;
    Some(Path::new("/usr/bin").join(name)).filter(|named| env.ends_with("env") && is_program(named))
}

/// The words after a script's `#!`.
fn first_line(program: &Path) -> Option<Vec<PathBuf>> {
    let mut header = [0; SCRIPT_HEADER_BYTES];
    let length = open(program)?.read_at(&mut header, 0).ok()?;
    let line = header[..length].strip_prefix(b"#!")?.split(|&byte| byte == b'\n').next()?;
    let words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    Some(words.map(|word| OsStr::from_bytes(word).into()).collect())
}

fn is_program(path: &Path) -> bool {
    let is_executable = path.metadata().is_ok_and(|it| it.permissions().mode() & 0o111 != 0);
    path.is_absolute() && is_executable && Object::read(path).is_some()
}

/// The loader's view of an ELF file.
struct Object {
    machine: u16,
    is_shared: bool,
    interpreter: Option<PathBuf>,
    needed: Vec<PathBuf>,
    search: Vec<PathBuf>,
}

impl Object {
    fn read(path: &Path) -> Option<Self> {
        let file = open(path)?;
        let mut elf = elf::ElfStream::<NativeEndian, _>::open_stream(&file).ok()?;
        let segments = elf.segments().clone();
        let bytes = |offset, length: u64| {
            let mut bytes = vec![0; length.min(MAX_STRING_TABLE_BYTES) as usize];
            file.read_exact_at(&mut bytes, offset).ok().map(|()| bytes)
        };
        let text = |bytes: &[u8]| {
            bytes.split(|&b| b == 0).next().map(|s| PathBuf::from(OsStr::from_bytes(s)))
        };
        let interpreter = segments.iter().find(|segment| segment.p_type == abi::PT_INTERP);
        let mut object = Self {
            machine: elf.ehdr.e_machine,
            is_shared: elf.ehdr.e_type == abi::ET_DYN,
            interpreter: interpreter.and_then(|at| text(&bytes(at.p_offset, at.p_filesz)?)),
            needed: Vec::new(),
            search: Vec::new(),
        };
        let Some(dynamic) = elf.dynamic().ok()? else { return Some(object) };
        let entries: Vec<_> = dynamic.iter().map(|entry| (entry.d_tag, entry.d_val())).collect();
        let values = |tag| entries.iter().filter(move |entry| entry.0 == tag).map(|entry| entry.1);
        let address = values(abi::DT_STRTAB).next()?;
        let offset = segments.iter().filter(|s| s.p_type == abi::PT_LOAD).find_map(|s| {
            address.checked_sub(s.p_vaddr).filter(|&at| at < s.p_filesz)?.checked_add(s.p_offset)
        })?;
        let strings = bytes(offset, values(abi::DT_STRSZ).next()?)?;
        let string = |at: u64| text(strings.get(at as usize..)?);
        object.needed = values(abi::DT_NEEDED).take(MAX_LIBRARIES).filter_map(string).collect();
        let origin =
            if object.interpreter.is_some() { path.canonicalize().ok()? } else { path.into() };
        let origin = origin.parent()?.to_string_lossy();
        for list in values(abi::DT_RPATH).chain(values(abi::DT_RUNPATH)).take(2).filter_map(string)
        {
            let list =
                list.to_string_lossy().replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin);
            object.search.extend(list.split(':').take(64).map(PathBuf::from));
        }
        Some(object)
    }

    /// The library that `name` stands for, unless it is among those `known`.
    fn find(&self, name: &Path, known: &BTreeSet<PathBuf>) -> Option<(PathBuf, Self)> {
        for path in self.search.iter().chain(&*SEARCH_PATH).map(|folder| folder.join(name)) {
            if known.contains(&path) {
                return None;
            }
            let library =
                Self::read(&path).filter(|found| found.is_shared && found.machine == self.machine);
            if let Some(library) = library.filter(|_| path.is_absolute()) {
                return Some((path, library));
            }
        }
        None
    }
}

/// The folders that `ldconfig` indexes, then the loader's defaults.
static SEARCH_PATH: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let included = std::fs::read_dir("/etc/ld.so.conf.d").into_iter().flatten().flatten();
    let mut files: Vec<_> = included.map(|entry| entry.path()).collect();
    files.sort();
    files.push("/etc/ld.so.conf".into());
    let text: Vec<_> = files.iter().filter_map(|file| std::fs::read_to_string(file).ok()).collect();
    let lines = text.iter().flat_map(|text| text.lines()).map(str::trim);
    let defaults = ["/lib64", "/usr/lib64", "/lib", "/usr/lib"];
    lines.filter(|line| line.starts_with('/')).chain(defaults).map(PathBuf::from).collect()
});

/// Opens a regular file, and nothing that could block or act on being opened.
fn open(path: &Path) -> Option<File> {
    path.is_file()
        .then(|| File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok())?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_brings_its_interpreter_with_the_loader_and_libraries() {
        let folder = tempfile::tempdir().unwrap();
        let script = folder.path().join("script");
        std::fs::write(&script, "#! /bin/sh -e\ntrue\n").unwrap();
        let needs = needs(&script, Rights::EXEC);
        let has = |name: &str, rights| {
            needs.iter().any(|(path, r)| path.to_string_lossy().contains(name) && *r == rights)
        };
        assert!(has("/bin/sh", Rights::EXEC) && has("ld-linux", Rights::EXEC), "{needs:?}");
        assert!(has("libc.so", Rights::LOAD), "{needs:?}");
    }

    #[test]
    fn a_script_cannot_bring_a_document() {
        let folder = tempfile::tempdir().unwrap();
        let script = folder.path().join("script");
        std::fs::write(&script, "#!/etc/passwd\n").unwrap();
        assert_eq!(needs(&script, Rights::EXEC), []);
    }
}
