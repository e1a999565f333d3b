//! Gives `Set.of` and `Map.of` the same order of iteration in every JVM.
//!
//! The JDK draws that order from the clock, so a program's output could differ from run to run. It
//! does so early in its start, and the JIT then folds the value into code: it cannot be changed
//! afterwards. But first the JDK asks HotSpot for a fixed seed, which it gets while an archive of
//! classes is being made. Here that call is led to a function that always gives one.

use std::ffi::c_void;
use std::path::Path;

use crate::hotspot;

// Tags of a library's dynamic section: the address and size of each table of relocations.
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_JMPREL: usize = 23;
const DT_PLTRELSZ: usize = 2;

/// The public start of glibc's `link_map`.
#[repr(C)]
struct Library {
    base: usize,
    name: *const libc::c_char,
    /// Pairs of a tag and a value. The last has the tag 0.
    dynamic: *const [usize; 2],
}

/// Call it after HotSpot is loaded and before it starts.
pub fn fix(libjava: &Path) -> Result<(), String> {
    let handle = hotspot::load(libjava)?;
    // SAFETY: the address is only compared.
    let Ok(real) = (unsafe { hotspot::function::<usize>(c"JVM_GetRandomSeedForDumping") }) else {
        // Such a JDK still runs. `SkepState.checkSalt` keeps it from being a template.
        return Ok(());
    };
    let page = rustix::param::page_size();
    // SAFETY: the handle is a loaded library's, whose relocations name slots in its own data. The
    // new function has the old one's type, and no other thread is in the library yet.
    unsafe {
        for slot in relocated_slots(handle).filter(|slot| slot.read_unaligned() == real) {
            let start = slot.map_addr(|address| address / page * page);
            if libc::mprotect(start.cast(), page, libc::PROT_READ | libc::PROT_WRITE) == 0 {
                slot.write(seed as *const () as usize);
            }
        }
    }
    Ok(())
}

/// `SkepState.checkSalt` knows this number.
extern "system" fn seed() -> i64 {
    1
}

/// The words of a library that the dynamic loader has filled in.
///
/// # Safety
///
/// `handle` must come from `dlopen`, and stay open.
unsafe fn relocated_slots(handle: *mut c_void) -> impl Iterator<Item = *mut usize> {
    // SAFETY: the loader has checked these tables, and has made their addresses absolute.
    unsafe {
        let mut library: *const Library = std::ptr::null();
        libc::dlinfo(handle, libc::RTLD_DI_LINKMAP, (&raw mut library).cast());
        let Library { base, dynamic, .. } = *library;
        let value = move |wanted| {
            let mut entries = (0..).map(|at| *dynamic.add(at)).take_while(|&[tag, _]| tag != 0);
            entries.find(|&[tag, _]| tag == wanted).map(|[_, value]| value)
        };
        // A relocation is three words, of which the first is the slot's offset.
        let table = move |(address, size)| {
            let length = value(size)? / size_of::<[usize; 3]>();
            Some(std::slice::from_raw_parts(value(address)? as *const [usize; 3], length))
        };
        let tables = [(DT_RELA, DT_RELASZ), (DT_JMPREL, DT_PLTRELSZ)].into_iter().filter_map(table);
        tables.flatten().map(move |&[offset, ..]| (base + offset) as *mut usize)
    }
}
