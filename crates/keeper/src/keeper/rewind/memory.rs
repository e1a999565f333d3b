//! Finds the pages that a guest has written, and writes back what they held at the snapshot.
//!
//! At the snapshot the guest was forked, and the copy never runs. A page that the two still
//! share is unchanged, and a page stops being shared only by a fault. So the guest's own pages are
//! looked for only when its count of faults has moved, and their first content is in the copy.
//!
//! That holds because the guest cannot map, unmap, protect or discard memory, nor fork, and because
//! [`Memory::save`] refuses a guest whose pages the kernel may merge or make huge.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use skep_jail::files::number_after;
use skep_jail::sys::check;

use super::arch::HAS_COHERENT_CODE;

const PAGE: usize = 4096;
/// Writing back more takes longer than making a new cell.
const MAX_PAGES: usize = (24 << 20) / PAGE;
/// The most ranges that one call of `process_vm_writev` takes.
const MAX_RANGES: usize = 1024;

// Bits of an entry in `pagemap`.
const PRESENT: u64 = 1 << 63;
const SWAPPED: u64 = 1 << 62;
const FILE_BACKED: u64 = 1 << 61;
const EXCLUSIVE: u64 = 1 << 56;

pub struct Memory {
    guest: i32,
    copy: i32,
    pagemap: File,
    stat: File,
    mem: File,
    /// The guest's `maps` at the snapshot, and the writable ranges in it.
    maps: String,
    writable: Vec<Range<usize>>,
    /// Those of them that may hold code, if a processor could keep that in its cache.
    cached_code: Vec<Range<usize>>,
    faults: u64,
    /// The first content of each page that any job has written, by its address.
    saved: BTreeMap<usize, Box<[u8; PAGE]>>,
    /// Those of them that held only zeros, as memory does that has not been used yet.
    blank: Vec<usize>,
}

impl Memory {
    /// Every thread of `guest` must be stopped, here and in each method.
    pub fn save(guest: i32, copy: i32) -> io::Result<Self> {
        let path = |name: &str| format!("/proc/{guest}/{name}");
        if rustix::param::page_size() != PAGE {
            return Err(io::Error::other("this kernel's pages are larger than 4K"));
        }
        if number_after(&fs::read_to_string(path("status"))?, "THP_enabled:") != Some(0) {
            return Err(io::Error::other("the kernel may give it huge pages"));
        }
        let merges = fs::read_to_string("/sys/kernel/mm/ksm/run").map_or(true, |run| run != "0\n");
        if merges && fs::read_to_string(path("smaps"))?.contains(" mg ") {
            return Err(io::Error::other("the kernel may merge its pages"));
        }
        let maps = fs::read_to_string(path("maps"))?;
        let code = maps.lines().filter(|line| !HAS_COHERENT_CODE && line.contains(" rwxp "));
        let mut memory = Self {
            guest,
            copy,
            pagemap: File::open(path("pagemap"))?,
            stat: File::open(path("stat"))?,
            mem: File::options().write(true).open(path("mem"))?,
            writable: writable_ranges(maps.lines())?,
            cached_code: writable_ranges(code)?,
            maps,
            faults: 0,
            saved: BTreeMap::new(),
            blank: Vec::new(),
        };
        memory.save_new_pages()?;
        Ok(memory)
    }

    /// Takes note of the pages that the last job was the first to write.
    pub fn find_written(&mut self) -> io::Result<()> {
        if self.count_faults()? == self.faults {
            return Ok(());
        }
        // The first thread's stack grows without a system call.
        if fs::read_to_string(format!("/proc/{}/maps", self.guest))? != self.maps {
            return Err(io::Error::other("its mappings have changed"));
        }
        self.save_new_pages()
    }

    /// How much memory the last job added. Pages stay resident from job to job, so the kernel
    /// cannot tell. Each stretch of blank pages counts up to the last one that is blank no more.
    pub fn added_bytes(&self) -> io::Result<u64> {
        let read = |addresses: &[usize]| {
            let mut pages = vec![[0; PAGE]; addresses.len()];
            let places = addresses.iter().copied().zip(&mut pages);
            transfer(libc::process_vm_readv, self.guest, places).map(|()| pages)
        };
        let stretches: Vec<_> = self.blank.chunk_by(|page, next| page + PAGE == *next).collect();
        let ends: Vec<_> = stretches.iter().filter_map(|pages| pages.last().copied()).collect();
        let mut used = 0;
        // Most jobs use as much as the largest did, and then the last page tells.
        for (stretch, end) in stretches.into_iter().zip(read(&ends)?) {
            let is_used = |page: &[u8; PAGE]| *page != [0; PAGE];
            used += match stretch.split_last() {
                Some((_, before)) if !is_used(&end) => {
                    read(before)?.iter().rposition(is_used).map_or(0, |last| last + 1)
                }
                _ => stretch.len(),
            };
        }
        Ok((used * PAGE) as u64)
    }

    pub fn restore(&mut self) -> io::Result<()> {
        // Only for a write through this file does the kernel flush the instruction caches.
        for (&address, content) in
            self.cached_code.iter().flat_map(|it| self.saved.range(it.clone()))
        {
            self.mem.write_all_at(&**content, address as u64)?;
        }
        let is_code = |address| self.cached_code.iter().any(|range| range.contains(address));
        let pages = self.saved.iter_mut().filter(|(address, _)| !is_code(*address));
        let pages = pages.map(|(address, content)| (*address, &mut **content));
        transfer(libc::process_vm_writev, self.guest, pages)
    }

    /// Saves each of the guest's own pages that is not saved yet, as the copy has it.
    fn save_new_pages(&mut self) -> io::Result<()> {
        self.faults = self.count_faults()?;
        let (mut new, mut entries) = (Vec::new(), vec![[0; 8]; 8192]);
        for range in &self.writable {
            for start in range.clone().step_by(entries.len() * PAGE) {
                let count = entries.len().min((range.end - start) / PAGE);
                let entries = &mut entries[..count];
                self.pagemap
                    .read_exact_at(entries.as_flattened_mut(), (start / PAGE * 8) as u64)?;
                for (index, entry) in entries.iter().enumerate() {
                    let address = start + index * PAGE;
                    if is_own(u64::from_ne_bytes(*entry)) && !self.saved.contains_key(&address) {
                        new.push(address);
                    }
                }
            }
        }
        if self.saved.len() + new.len() > MAX_PAGES {
            return Err(io::Error::other("it wrote too much memory"));
        }
        let mut pages: Vec<_> = new.into_iter().map(|at| (at, Box::new([0; PAGE]))).collect();
        let places = pages.iter_mut().map(|(address, content)| (*address, &mut **content));
        transfer(libc::process_vm_readv, self.copy, places)?;
        self.blank.extend(pages.iter().filter(|(_, page)| **page == [0; PAGE]).map(|(at, _)| at));
        self.blank.sort_unstable();
        self.saved.extend(pages);
        Ok(())
    }

    fn count_faults(&self) -> io::Result<u64> {
        let mut text = [0; 1024];
        let length = self.stat.read_at(&mut text, 0)?;
        let text = String::from_utf8_lossy(&text[..length]);
        let fields: Vec<_> = text.rsplit_once(") ").unwrap_or_default().1.split(' ').collect();
        // These are minflt and majflt.
        let counts = [7, 9].map(|at| fields.get(at)?.parse::<u64>().ok());
        counts.into_iter().sum::<Option<u64>>().ok_or(io::ErrorKind::InvalidData.into())
    }
}

/// The kernel does not say whether a page in swap is shared, so it counts as written.
fn is_own(entry: u64) -> bool {
    entry & (PRESENT | EXCLUSIVE | FILE_BACKED) == PRESENT | EXCLUSIVE || entry & SWAPPED != 0
}

fn writable_ranges<'m>(maps: impl Iterator<Item = &'m str>) -> io::Result<Vec<Range<usize>>> {
    let mut ranges = Vec::new();
    for line in maps {
        let mut words = line.splitn(3, ' ');
        let bounds = words.next().and_then(|range| range.split_once('-'));
        let address = |text| usize::from_str_radix(text, 16).ok();
        let range = bounds.and_then(|(start, end)| Some(address(start)?..address(end)?));
        match (range, words.next().map(str::as_bytes)) {
            (Some(range), Some([_, b'w', _, b'p'])) => ranges.push(range),
            (Some(_), Some([_, b'-', _, _])) => {}
            _ => return Err(io::Error::other("it has writable shared memory")),
        }
    }
    Ok(ranges)
}

type Transfer =
    unsafe extern "C" fn(i32, *const libc::iovec, u64, *const libc::iovec, u64, u64) -> isize;

/// Reads or writes whole pages of a process, given in the order of their addresses.
fn transfer<'p>(
    call: Transfer,
    process: i32,
    pages: impl Iterator<Item = (usize, &'p mut [u8; PAGE])>,
) -> io::Result<()> {
    let pages: Vec<_> = pages.map(|(address, content)| (address, content.as_mut_ptr())).collect();
    for batch in pages.chunks(MAX_RANGES) {
        let range =
            |start: *mut u8, pages| libc::iovec { iov_base: start.cast(), iov_len: pages * PAGE };
        let local: Vec<_> = batch.iter().map(|&(_, content)| range(content, 1)).collect();
        let stretches = batch.chunk_by(|page, next| page.0 + PAGE == next.0);
        let remote: Vec<_> = stretches.map(|pages| range(pages[0].0 as _, pages.len())).collect();
        // SAFETY: each local range is a page that `pages` lends. The others are in another process.
        let moved = unsafe {
            call(process, local.as_ptr(), local.len() as _, remote.as_ptr(), remote.len() as _, 0)
        };
        if check(moved as _)? as usize != batch.len() * PAGE {
            return Err(io::Error::other("a page of it is out of reach"));
        }
    }
    Ok(())
}
