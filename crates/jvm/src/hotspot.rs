//! Loads HotSpot, and finds its functions, flags and fields. It finds the last two as a debugger
//! does, in the tables that HotSpot exports for that.

use std::ffi::{CStr, CString, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

/// The counts at which a method gets the optimising compiler.
const THRESHOLDS: [&CStr; 4] = [
    c"Tier4InvocationThreshold",
    c"Tier4MinInvocationThreshold",
    c"Tier4CompileThreshold",
    c"Tier4BackEdgeThreshold",
];
const EAGERNESS: i32 = 8;

/// Loads one of the JDK's libraries, so that [`function`] finds its functions, and returns its handle.
pub fn load(library: &Path) -> Result<*mut c_void, String> {
    let path = CString::new(library.as_os_str().as_bytes()).unwrap_or_default();
    // SAFETY: the path ends in NUL, and `dlerror` has a message after a failure.
    unsafe {
        match libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL) {
            handle if handle.is_null() => {
                Err(CStr::from_ptr(libc::dlerror()).to_string_lossy().into_owned())
            }
            handle => Ok(handle),
        }
    }
}

/// A function that HotSpot, or another loaded library, exports.
///
/// # Safety
///
/// `F` must be a pointer to a function of that one's type.
pub unsafe fn function<F: Copy>(name: &CStr) -> Result<F, String> {
    // SAFETY: the name ends in NUL, and the rest is the caller's promise.
    unsafe {
        match libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) {
            address if address.is_null() => Err(format!("this JVM has no function {name:?}")),
            address => Ok(std::mem::transmute_copy(&address)),
        }
    }
}

/// While this lives, the JIT optimises methods at other counts than usual.
pub struct Thresholds(Vec<(&'static AtomicI32, i32)>);

impl Thresholds {
    /// A method that a warm-up left just short of a threshold would be compiled again by every fork,
    /// which costs a short job more than its own work. This way each is done, or far from it.
    pub fn lower() -> Self {
        Self::change(|usual| usual / EAGERNESS)
    }

    /// No method is optimised, though each is still counted and profiled.
    pub fn out_of_reach() -> Self {
        Self::change(|_| 1 << 30)
    }

    fn change(new: impl Fn(i32) -> i32) -> Self {
        let flags: Vec<_> = THRESHOLDS.into_iter().filter_map(flag).collect();
        // A JVM without them is only slower.
        debug_assert_eq!(flags.len(), THRESHOLDS.len());
        let change = |flag: &'static AtomicI32| (flag, flag.swap(new(flag.load(SeqCst)), SeqCst));
        Self(flags.into_iter().map(change).collect())
    }
}

impl Drop for Thresholds {
    fn drop(&mut self) {
        self.0.iter().for_each(|(flag, usual)| flag.store(*usual, SeqCst));
    }
}

/// The offset of a thread's `OSThread`, and that of the id in it.
///
/// HotSpot reads a thread's user time from `/proc` by that id, which a fork without a pid namespace
/// must therefore correct.
pub fn thread_id_offsets() -> Option<[i64; 2]> {
    static OFFSETS: LazyLock<Option<[i64; 2]>> = LazyLock::new(|| {
        let os_thread =
            [c"JavaThread", c"Thread"].into_iter().find_map(|t| offset(t, c"_osthread"));
        Some([os_thread?, offset(c"OSThread", c"_thread_id")?].map(|offset| offset as i64))
    });
    *OFFSETS
}

/// The low half of a numeric flag, which is all of a threshold.
pub fn flag(name: &CStr) -> Option<&'static AtomicI32> {
    let (name_at, value_at) = (offset(c"JVMFlag", c"_name")?, offset(c"JVMFlag", c"_addr")?);
    let size = look_up("Type", &[("TypeName", c"JVMFlag")], "Size")?;
    // SAFETY: these are the addresses of the array of flags and of its length. Each flag points to
    // its name and to its value, which is aligned and lives as long as the process.
    unsafe {
        let [first, count] = [c"flags", c"numFlags"].map(|name| field(c"JVMFlag", name, "Address"));
        let (first, count) = (word(first?), word(count?));
        let mut flags = (0..count).map(|index| first + index * size);
        let found = flags.find(|flag| text(flag + name_at) == Some(name))?;
        Some(AtomicI32::from_ptr(word(found + value_at) as *mut i32))
    }
}

fn offset(of_type: &CStr, name: &CStr) -> Option<usize> {
    field(of_type, name, "Offset")
}

fn field(of_type: &CStr, name: &CStr, column: &str) -> Option<usize> {
    look_up("Struct", &[("TypeName", of_type), ("FieldName", name)], column)
}

/// One column of the entry that has these texts, in the table of types or in that of their fields.
fn look_up(table: &str, keys: &[(&str, &CStr)], column: &str) -> Option<usize> {
    let exported = |name: &str| {
        let name = CString::new(format!("gHotSpotVM{table}{name}")).ok()?;
        // SAFETY: the name ends in NUL, and each symbol of such a name is a word.
        unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()).cast::<usize>().as_ref().copied() }
    };
    let place = |column: &str| exported(&format!("Entry{column}Offset"));
    let keys: Vec<_> =
        keys.iter().map(|&(key, wanted)| Some((place(key)?, wanted))).collect::<Option<_>>()?;
    let (name_at, column) = (place("TypeName")?, place(column)?);
    let entries = (exported("s")?..).step_by(exported("EntryArrayStride")?);
    // SAFETY: each entry has these words at those places, and one with no type's name is the last.
    unsafe {
        let mut entries = entries.take_while(|entry| text(entry + name_at).is_some());
        let found =
            entries.find(|entry| keys.iter().all(|&(at, wanted)| text(entry + at) == Some(wanted)));
        Some(word(found? + column))
    }
}

/// # Safety
///
/// There must be a word at `address`.
unsafe fn word(address: usize) -> usize {
    // SAFETY: the caller's promise.
    unsafe { *(address as *const usize) }
}

/// # Safety
///
/// At `address` there must be null, or a pointer to one of HotSpot's constant strings.
unsafe fn text(address: usize) -> Option<&'static CStr> {
    // SAFETY: the caller's promise.
    unsafe { (word(address) as *const c_char).as_ref().map(|first| CStr::from_ptr(first)) }
}
