//! What the system's libraries look for by themselves, whatever the program, and do as well without.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use skep_broker::Need;

/// With all that is beneath them.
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

pub fn is_the_systems(need: Need, path: &Path) -> bool {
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
