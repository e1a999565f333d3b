//! Tells what a guest wanted from what its runtime looks for by itself.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use skep_broker::{Attempt, Need};
use skep_jail::view::HOME;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Intent {
    /// Nothing suggests that anyone but the guest's author chose this path.
    Wanted,
    /// A search, a test or a look for settings, which programs mostly do well without. It is told
    /// only if the job fails.
    Optional,
    /// A runtime does this whatever the program, and never needs the answer.
    Harmless,
}

/// `programs` are the [`stem`]s of those that the job has started.
pub fn intent(attempt: &Attempt, programs: &[String]) -> Intent {
    let (need, path) = (attempt.need, &*attempt.path);
    let only_reads = matches!(need, Need::Look | Need::Read);
    if is_the_systems(need, path) || only_reads && !programs.is_empty() && seeks_a_project(path) {
        Intent::Harmless
    } else if only_reads && attempt.is_linked_from_runtime {
        // A package links to its settings and to other packages' data. Python's hook for the
        // administrator and a font's character maps are never needed.
        let is_extra = |link: &PathBuf| {
            link.ends_with("sitecustomize.py") || link.iter().any(|it| it == "fonts")
        };
        if attempt.links.iter().any(is_extra) { Intent::Harmless } else { Intent::Optional }
    } else if need == Need::TestExec
        || only_reads && (path.starts_with(HOME) || is_own_setting(path, programs))
        || only_reads && !programs.is_empty() && asks_what_is_installed(path)
        || need == Need::Look && !programs.is_empty() && path.starts_with("/usr")
    {
        Intent::Optional
    } else {
        Intent::Wanted
    }
}

/// A program's name without its version: `python` for `/usr/bin/python3.11`.
pub fn stem(program: &Path) -> String {
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || matches!(c, '.' | '-'));
    // As in `x86_64-linux-gnu-gcc`.
    name.rsplit("-linux-gnu-").next().unwrap_or(name).into()
}

/// Whether a tool's search for its project has come up to a folder of the system's or of the
/// cell's own, which is none.
fn seeks_a_project(path: &Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    match path.parent().and_then(Path::to_str) {
        Some("/" | "/skep") => PROJECT_FILES.contains(&name),
        Some("/usr" | "/usr/bin") => name == "pyvenv.cfg",
        _ => false,
    }
}

/// Whether `path` is a folder for add-on software, a package's state, or the name of the distribution.
fn asks_what_is_installed(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_bytes();
    let names_system = name.ends_with(b"-release") || name.ends_with(b"_version");
    matches!(path.to_str(), Some("/opt" | "/snap" | "/nix"))
        || path.starts_with("/var/lib")
        || names_system && path.parent() == Some("/etc".as_ref())
}

/// Whether `path` is among the system's settings or add-ons for one of `programs`, as
/// `/etc/gitconfig` and `/usr/local/share/perl` are.
fn is_own_setting(path: &Path, programs: &[String]) -> bool {
    let folders = ["/etc", "/usr/etc", "/usr/local/etc", "/usr/local/share"];
    let top =
        folders.iter().find_map(|folder| path.strip_prefix(folder).ok()?.iter().next()?.to_str());
    let is_for = |program: &String| {
        top.and_then(|top| top.strip_prefix(program)).is_some_and(|rest| {
            // `hostname` does not merely prefer to have /etc/hostname, nor `sh` /etc/shadow.
            ["rc", "config", "attributes"].contains(&rest)
                || rest.starts_with(|first: char| !first.is_alphabetic())
                || rest.is_empty() && !path.ends_with(program)
        })
    };
    programs.iter().any(is_for)
}

/// What Node and pytest look for in each folder above a program.
const PROJECT_FILES: [&str; 9] = [
    "package.json",
    "pytest.ini",
    ".pytest.ini",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
    "setup.py",
    "conftest.py",
    "__init__.py",
];
/// The C library's own settings and the kernel's tuning, with all that is beneath them.
const PLACES: [&str; 14] = [
    "/etc/gai.conf",
    "/etc/host.conf",
    "/etc/ld.so.preload",
    "/etc/locale.alias",
    "/etc/localtime",
    "/etc/selinux",
    "/etc/timezone",
    "/selinux",
    "/sys/devices/system",
    "/sys/fs/cgroup",
    "/sys/fs/selinux",
    "/sys/kernel/mm",
    "/usr/lib/locale",
    "/usr/share/locale",
];
/// Wherever they are: character sets, what font libraries try, and libraries tuned to a processor.
const NAMES: [&str; 8] = [
    "libfreetype.so",
    "gconv",
    "fontconfig",
    ".fontconfig",
    ".fonts",
    ".fonts.conf",
    ".fonts.conf.d",
    "glibc-hwcaps",
];
/// Before version 2.37 the loader also tries these beneath each of its folders.
const LOADER_FOLDERS: [&str; 6] = ["tls", "x86_64", "haswell", "avx512_1", "aarch64", "atomics"];

fn is_the_systems(need: Need, path: &Path) -> bool {
    let is_listed = || {
        let folder = if is_library(path) { path.parent().unwrap_or(path) } else { path };
        PLACES.iter().any(|place| path.starts_with(place))
            || path.iter().any(|name| NAMES.iter().any(|listed| name == *listed))
            || path.ends_with("share/fonts")
            // Java asks whether a library exists before it loads one, so its own are still told.
            || ((need == Need::Look) == (folder == path) && LOADER_FOLDERS.iter().any(|name| folder.ends_with(name)))
    };
    (matches!(need, Need::Look | Need::Read) && is_listed())
        || path == Path::new("/dev/tty")
        || is_font_cache(need, path)
}

/// Where its cache is stale, the font library tries to write another in each place that it knows.
/// It first asks whether the folder above exists.
fn is_font_cache(need: Need, path: &Path) -> bool {
    let places = ["cache/fontconfig", ".cache/fontconfig", ".fontconfig"];
    path.ancestors().take(2).any(|folder| places.iter().any(|place| folder.ends_with(place)))
        || (need == Need::Look && path.ends_with(".cache"))
}

pub fn is_library(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.trim_end_matches(|c: char| c == '.' || c.is_ascii_digit()).ends_with(".so")
}

/// Whether `asked` may stand for `library`, as `libz.so.1` does for `libz.so.1.2.13`.
pub fn is_name_of(asked: &Path, library: &Path) -> bool {
    let names = asked.file_name().zip(library.file_name());
    is_library(asked)
        && names.is_some_and(|(asked, library)| library.as_bytes().starts_with(asked.as_bytes()))
}
