//! Archives of a compiler's classes, with which a cold JVM starts sooner.
//!
//! An archive is made by the JDK's own `java`, from skep's samples alone. Only compilers use one,
//! and no guest can see or change it. A JVM checks that an archive fits it, and else starts without.

use std::ffi::CString;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::fd::IntoRawFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use skep_jail::template::OpenFile;

use crate::pack;
use crate::role::{Role, SAMPLES};
use crate::spec::{NO_LIBRARIES, Spec};

/// From this JDK on, an archive can hold classes that are linked already.
const FIRST_WITH_AOT_CACHE: u16 = 25;
const TRAINING: &str = include_str!("../../../java/training/Training.java");

/// The archive for `spec`, if one has been made.
pub fn find(spec: &Spec) -> Option<PathBuf> {
    let (folder, state) = place(spec)?;
    // A JVM crashes on an archive that has been cut short, so its length is in its name.
    let is_whole = |entry: &fs::DirEntry| {
        let name = |status: fs::Metadata| format!("{state}-{}", status.len());
        entry.metadata().map(name).is_ok_and(|name| entry.file_name() == *name)
    };
    folder.read_dir().ok()?.flatten().find(is_whole).map(|entry| entry.path())
}

/// Opens it for a cold JVM, and gives the option that names it. A cell with a user id of its own
/// and no mounts could not reach it by its path, which leads through a private folder.
pub(crate) fn open(spec: &Spec) -> Option<(OpenFile, String)> {
    let path = find(spec)?.canonicalize().ok()?;
    let fd = File::open(&path).ok()?.into_raw_fd();
    let name = if is_aot(spec) { "AOTCache" } else { "SharedArchiveFile" };
    let path = CString::new(path.into_os_string().into_vec()).ok();
    Some((OpenFile { fd, path, offset: 0 }, format!("-XX:{name}=/proc/self/fd/{fd}")))
}

/// Makes the archive for `spec`, unless it exists, and removes those of the same JDK's past.
pub fn make(spec: &Spec) -> io::Result<()> {
    let Some((folder, state)) = place(spec) else { return Ok(()) };
    fs::create_dir_all(&folder)?;
    let lock = File::create(folder.join("lock"))?;
    lock.lock()?;
    if find(spec).is_some() {
        return Ok(());
    }
    for stale in folder.read_dir()?.flatten().filter(|entry| entry.file_name() != "lock") {
        fs::remove_file(stale.path()).or_else(|_| fs::remove_dir_all(stale.path()))?;
    }
    let scratch = folder.join("training");
    fs::create_dir(&scratch)?;
    // A JVM must never see half an archive.
    let made = train(spec, &scratch).and_then(|archive| {
        fs::set_permissions(&archive, fs::Permissions::from_mode(0o644))?;
        File::open(&archive)?.sync_all()?;
        fs::rename(&archive, folder.join(format!("{state}-{}", archive.metadata()?.len())))
    });
    fs::remove_dir_all(scratch).and(made)
}

/// A folder for the compiler's place, and a name for its present state. Inodes and fractions
/// of a second are left out, since a container's image keeps neither.
fn place(spec: &Spec) -> Option<(PathBuf, String)> {
    let (mut place, mut state) = (DefaultHasher::new(), DefaultHasher::new());
    for file in spec.jdk.landmarks().iter().take(2).chain(own_jar(spec)) {
        let status = file.metadata().ok()?;
        file.hash(&mut place);
        (status.size(), status.mtime()).hash(&mut state);
    }
    let [place, state] = [place, state].map(|hash| format!("{:016x}", hash.finish()));
    Some((spec.archives.as_ref()?.join(place), state))
}

fn own_jar(spec: &Spec) -> Option<&PathBuf> {
    spec.libs.first().filter(|_| spec.role == Role::Kotlin)
}

fn is_aot(spec: &Spec) -> bool {
    spec.jdk.version >= FIRST_WITH_AOT_CACHE
}

/// Has the compiler compile the samples in `scratch`, and returns the archive of what it used.
fn train(spec: &Spec, scratch: &Path) -> io::Result<PathBuf> {
    let mut java = Command::new(spec.jdk.home.join("bin/java"));
    let option = if is_aot(spec) { "AOTCacheOutput" } else { "ArchiveClassesAtExit" };
    java.args(["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Xmx1g"]);
    java.arg(format!("-XX:{option}=archive")).arg("-cp");
    let ending = match own_jar(spec) {
        Some(jar) => {
            java.arg(jar).args(["org.jetbrains.kotlin.cli.jvm.K2JVMCompiler", "-d", "classes"]);
            "Stock.kt"
        }
        None => {
            // `java Training.java` would add modules, and the archive would then fit no cell.
            let launcher = if spec.jdk.version >= 22 { "SourceLauncher" } else { "Main" };
            fs::write(scratch.join("Training.java"), TRAINING)?;
            java.arg(NO_LIBRARIES).arg(format!("com.sun.tools.javac.launcher.{launcher}"));
            java.arg("Training.java").arg(spec.jdk.home.join("lib/jrt-fs.jar"));
            ".java"
        }
    };
    let samples = pack::read(SAMPLES).into_iter().flatten();
    for (name, text) in samples.filter(|(name, _)| name.ends_with(ending)) {
        fs::write(scratch.join(name), text)?;
        java.arg(name);
    }
    let output = java.current_dir(scratch).env_clear().stdin(Stdio::null()).output()?;
    let archive = scratch.join("archive");
    if output.status.success() && archive.is_file() {
        return Ok(archive);
    }
    let printed = String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into_owned();
    Err(io::Error::other(format!("java said {:?}", printed.lines().next().unwrap_or("nothing"))))
}
