//! Commits memory ahead, for a JVM that may no longer map any.
//!
//! Loading a class or compiling a method commits a little more of the memory that the JVM has
//! reserved. Here some of each reservation is committed ahead, and the call that would do so is
//! skipped. None of this is trusted: where it falls short, the job runs again in a fresh cell.

use std::ffi::{c_int, c_void};
use std::io;
use std::ops::Range;
use std::sync::OnceLock;

use rustix::mm::{MprotectFlags, mprotect};

/// How much of each reservation is committed ahead. Pages cost nothing until they are written.
const HEADROOM: usize = 8 << 20;
/// HotSpot commits in steps of this size. Smaller inaccessible ranges are guards, which must stay.
const COMMIT_STEP: usize = 64 << 10;

static COMMITTED: OnceLock<Vec<Range<usize>>> = OnceLock::new();

struct Mapping<'m> {
    range: Range<usize>,
    permissions: &'m str,
    /// Empty for anonymous memory.
    path: &'m str,
}

pub fn commit_ahead() -> io::Result<()> {
    // SAFETY: these only choose how `malloc` gets memory: by growing its heaps, and for good.
    unsafe {
        libc::mallopt(libc::M_MMAP_MAX, 0);
        libc::mallopt(libc::M_TRIM_THRESHOLD, c_int::MAX);
    }
    let maps = std::fs::read_to_string("/proc/self/maps")?;
    let mappings: Vec<_> = maps.lines().filter_map(Mapping::parse).collect();
    let mut committed = Vec::new();
    for Mapping { range, .. } in mappings.iter().filter(|mapping| mapping.is_reservation()) {
        let length = range.len().min(HEADROOM);
        let access = MprotectFlags::READ | MprotectFlags::WRITE | MprotectFlags::EXEC;
        // SAFETY: this only adds rights, to memory that nothing uses yet.
        unsafe { mprotect(range.start as *mut c_void, length, access) }?;
        committed.push(range.start..range.start + length);
    }
    COMMITTED.get_or_init(|| committed);
    redirect(&mappings, "/libjvm.so", libc::mmap64 as *const (), map as *const ())?;
    redirect(&mappings, "/libjava.so", libc::fstat64 as *const (), file_status as *const ())
}

impl<'m> Mapping<'m> {
    fn parse(line: &'m str) -> Option<Self> {
        let [range, permissions, _, _, _, path] = line.splitn(6, ' ').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let (start, end) = range.split_once('-')?;
        let address = |text| usize::from_str_radix(text, 16).ok();
        Some(Self { range: address(start)?..address(end)?, permissions, path: path.trim() })
    }

    fn is_reservation(&self) -> bool {
        self.permissions == "---p" && self.path.is_empty() && self.range.len() >= COMMIT_STEP
    }
}

/// Makes a library call `new` where it has been linked to `old`. The linker's table is in the
/// library's last two mappings: the data that is read-only once linked, and the rest.
fn redirect(mappings: &[Mapping], library: &str, old: *const (), new: *const ()) -> io::Result<()> {
    let data = mappings.iter().rev().filter(|mapping| mapping.path.ends_with(library)).take(2);
    for Mapping { range, permissions, .. } in data.filter(|data| data.permissions.starts_with('r'))
    {
        for word in range.clone().step_by(size_of::<usize>()).map(|at| at as *mut *const ()) {
            // SAFETY: the mapping is readable, and stays. Its page is made writable first, and
            // `new` has the signature of `old`.
            unsafe {
                if word.read_volatile() == old && !permissions.contains('x') {
                    let page = word.map_addr(|at| at & !(rustix::param::page_size() - 1));
                    mprotect(page.cast(), 1, MprotectFlags::READ | MprotectFlags::WRITE)?;
                    word.write_volatile(new);
                }
            }
        }
    }
    Ok(())
}

/// `mmap`, which does nothing if it is to commit what has been committed ahead.
unsafe extern "C" fn map(
    address: *mut c_void,
    length: usize,
    access: c_int,
    flags: c_int,
    fd: c_int,
    offset: i64,
) -> *mut c_void {
    const COMMIT: c_int = libc::MAP_PRIVATE | libc::MAP_FIXED | libc::MAP_ANONYMOUS;
    let holds = |range: &Range<usize>| {
        range.start <= address.addr() && address.addr() + length <= range.end
    };
    let is_committed = COMMITTED.get().is_some_and(|ranges| ranges.iter().any(holds));
    if flags == COMMIT && access & libc::PROT_WRITE != 0 && is_committed {
        return address;
    }
    // SAFETY: the arguments are those that the caller meant for it.
    unsafe { libc::mmap64(address, length, access, flags, fd, offset) }
}

/// `fstat`. Some versions of the C library use a call that could also name a path.
unsafe extern "C" fn file_status(fd: c_int, status: *mut libc::stat64) -> c_int {
    // SAFETY: the arguments are those that the caller meant for it.
    unsafe { libc::syscall(libc::SYS_fstat, fd, status) as c_int }
}
