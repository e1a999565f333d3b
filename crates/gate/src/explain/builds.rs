//! Advice for build tools. A build stops at its first refusal, and needs dozens of programs, so
//! narrow advice would take as many runs.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::remedy::Grant;
use crate::folders::is_broad;

/// A folder, and how the names in it begin that a tool needs.
type Prefix = (&'static str, &'static str);

struct Toolchain {
    programs: &'static [&'static str],
    exec: &'static [Prefix],
    read: &'static [Prefix],
    /// In the user's home.
    cache: Option<&'static str>,
}

const TOOLCHAINS: [Toolchain; 2] = [
    Toolchain {
        programs: &["make", "ninja", "cmake", "gcc", "g++", "clang"],
        exec: &[
            ("/usr", "bin"),
            ("/usr/lib", "gcc"),
            ("/usr/libexec", "gcc"),
            ("/usr/lib", "llvm"),
        ],
        read: &[("/usr", "include"), ("/usr/local", "include")],
        cache: None,
    },
    Toolchain {
        programs: &["mvn"],
        exec: &[("/usr", "bin"), ("/usr/lib", "jvm")],
        read: &[("/etc", "java"), ("/etc", "maven")],
        cache: Some(".m2"),
    },
];
const BUILD_FILES: [&str; 6] =
    ["Makefile", "makefile", "GNUmakefile", "CMakeLists.txt", "build.ninja", "pom.xml"];

/// Grants that include `narrow`, and what else the same tool will ask for next. It looks at the host.
pub fn widen(
    narrow: &Grant,
    programs: &[String],
    launch_directory: &Path,
    began: SystemTime,
) -> Option<Vec<Grant>> {
    let path = narrow.path()?;
    // Python finds its virtual environment by this file, and then loads libraries from there.
    if path.ends_with("pyvenv.cfg") {
        return Some(vec![Grant::Native(path.parent().filter(|it| !is_broad(it))?.into())]);
    }
    let is_used = |tools: &&Toolchain| programs.iter().any(|it| tools.programs.contains(&&**it));
    let tools = TOOLCHAINS.iter().find(is_used)?;
    if path.starts_with(launch_directory) {
        let is_project = BUILD_FILES.iter().any(|name| launch_directory.join(name).is_file());
        // A grant needs its file to be there, and what the build made is not after `make clean`.
        let is_built = path.metadata().and_then(|it| it.modified()).is_ok_and(|at| at >= began);
        let wide = match narrow {
            Grant::Read(_) | Grant::Write(_) => Grant::Write(launch_directory.into()),
            _ if is_built => narrow.on(launch_directory),
            _ => return None,
        };
        return (is_project && !is_broad(launch_directory)).then(|| vec![wide]);
    }
    let cache = tools.cache.and_then(|name| Some(std::env::home_dir()?.join(name)));
    let read = expand(tools.read).chain(cache.filter(|cache| cache.is_dir()));
    let all: Vec<_> = expand(tools.exec).map(Grant::Exec).chain(read.map(Grant::Read)).collect();
    let includes = |wide: &Grant| {
        (wide.key() == narrow.key() || matches!(narrow, Grant::Read(_)))
            && wide.path().is_some_and(|folder| path.starts_with(folder))
    };
    all.iter().any(includes).then_some(all)
}

fn expand(prefixes: &[Prefix]) -> impl Iterator<Item = PathBuf> {
    prefixes.iter().flat_map(|(folder, prefix)| {
        let entries = Path::new(folder).read_dir().into_iter().flatten().flatten();
        let named = entries.filter(|it| it.file_name().to_string_lossy().starts_with(prefix));
        let mut paths: Vec<_> = named.map(|it| it.path()).filter(|it| it.is_dir()).collect();
        paths.sort();
        paths
    })
}
