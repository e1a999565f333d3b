//! Takes a fork's page faults before its job arrives.
//!
//! Most of a short job's time is faults on pages that it shares with the template. A rehearsal
//! shows which pages those are, and every spare asks the kernel for them in bulk: at once for
//! those that any job needs, and for the rest if it is left waiting. The rest are only pages that
//! the template has, since a new page would count as the job's memory whether it used it or not.

use std::fs::File;
use std::os::unix::fs::FileExt;

use rustix::mm::Advice;

/// The most that [`primer`] gives.
pub const MAX_PRIMER_BYTES: usize = 2 * MAX_BYTES + 4;
/// 16,384 runs of pages.
const MAX_BYTES: usize = 128 << 10;

/// The first page's number, how many pages, and whether they were written.
type Run = (usize, usize, bool);

// Bits of an entry in `pagemap`.
const PRESENT: u64 = 1 << 63;
const FILE_BACKED: u64 = 1 << 61;
const EXCLUSIVE: u64 = 1 << 56;
/// A run is stored in one word, of which its length gets 19 bits.
const MAX_RUN: usize = (1 << 19) - 1;
/// Marks a run of which only the resident pages are to be copied.
const COPIES_ONLY: usize = 1 << 63;
/// A heap may be far larger, but a rehearsal touches only the start of each generation.
const MAX_PAGES_PER_MAPPING: usize = 4 << 20;

/// The kernel maps this much of a file at each fault.
const FAULT_AROUND: usize = 64 << 10;
/// A huge page is worth making once this share of it is resident.
const HUGE_FROM: usize = 8;

/// Joins what was [`touched`] by the smallest job, and what by larger ones too.
pub fn primer(smallest: &[u8], larger: &[u8]) -> Vec<u8> {
    let mark = |&run| (usize::from_ne_bytes(run) | COPIES_ONLY).to_ne_bytes();
    let larger: Vec<u8> = larger.as_chunks().0.iter().flat_map(mark).collect();
    [&(smallest.len() as u32).to_ne_bytes(), smallest, &larger].concat()
}

/// The two parts of a [`primer`].
pub fn parts(primer: &[u8]) -> (&[u8], &[u8]) {
    let split = |(length, rest): (&[u8; 4], _)| {
        <[u8]>::split_at_checked(rest, u32::from_ne_bytes(*length) as usize)
    };
    primer.split_first_chunk().and_then(split).unwrap_or_default()
}

/// The pages that this fork has written, and those of files that it has mapped in.
pub fn touched() -> Vec<u8> {
    let page = rustix::param::page_size();
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let Ok(pagemap) = File::open("/proc/self/pagemap") else { return Vec::new() };
    let mut runs: Vec<Run> = Vec::new();
    let mut entries = [0; 4096];
    for (first, end) in maps.lines().filter_map(|line| readable_pages(line, page)) {
        let mut previous = None;
        for chunk in (first..end.min(first + MAX_PAGES_PER_MAPPING)).step_by(entries.len() / 8) {
            let length = pagemap.read_at(&mut entries, chunk as u64 * 8).unwrap_or(0);
            for (number, entry) in (chunk..end).zip(entries[..length].as_chunks().0) {
                let entry = u64::from_ne_bytes(*entry);
                let is_own = entry & PRESENT != 0 && entry & (FILE_BACKED | EXCLUSIVE) != 0;
                let written = is_own.then_some(entry & FILE_BACKED == 0);
                match (written, runs.last_mut()) {
                    (Some(_), Some(run)) if written == previous => run.1 += 1,
                    (Some(written), _) => runs.push((number, 1, written)),
                    (None, _) => {}
                }
                previous = written;
            }
        }
    }
    let encode = |(first, count, written): Run| {
        (first << 20 | count.min(MAX_RUN) << 1 | usize::from(written)).to_ne_bytes()
    };
    runs.into_iter().flat_map(encode).take(MAX_BYTES).collect()
}

/// Faults in the pages that [`touched`] gave in another fork. It does not allocate.
pub fn populate(touched: &[u8], is_wanted: impl Fn() -> bool) {
    let page = rustix::param::page_size();
    for run in touched
        .as_chunks()
        .0
        .iter()
        .take_while(|_| is_wanted())
        .map(|&run| usize::from_ne_bytes(run))
    {
        let (first, count) = ((run & !COPIES_ONLY) >> 20, run >> 1 & MAX_RUN);
        match (run & 1 != 0, run & COPIES_ONLY != 0) {
            (false, _) => map_file(first * page..(first + count) * page, page),
            (true, false) => advise(first * page, count * page, Advice::LinuxPopulateWrite),
            (true, true) => copy_resident(first..first + count, page),
        }
    }
}

/// Asking for each page would cost more than the faults that it saves.
fn map_file(bytes: std::ops::Range<usize>, page: usize) {
    let mut next = bytes.start;
    while next < bytes.end {
        advise(next, page, Advice::LinuxPopulateRead);
        next = (next + 1).next_multiple_of(FAULT_AROUND);
    }
}

/// Moves a template's memory into huge pages, each of which is one entry for a fork to copy and to
/// remove. A fork that writes to one still copies only a small page.
pub fn make_huge() {
    const MADV_COLLAPSE: libc::c_int = 25;
    let page = rustix::param::page_size();
    // A huge page takes the place of one page table.
    let mut flags = vec![0u8; page / size_of::<usize>()];
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    // A mapping without a name has five fields.
    let anonymous = maps.lines().filter(|line| line.split_whitespace().count() == 5);
    for (first, end) in anonymous.filter_map(|line| readable_pages(line, page)) {
        let (count, end) = (flags.len(), end.min(first + MAX_PAGES_PER_MAPPING));
        for start in (first.next_multiple_of(count)..=end.saturating_sub(count)).step_by(count) {
            let (address, length) = ((start * page) as *mut libc::c_void, count * page);
            // SAFETY: the kernel writes one byte for each page, and the advice changes no content.
            // Where the kernel refuses it, forks are only slower.
            unsafe {
                let is_known = libc::mincore(address, length, flags.as_mut_ptr()) == 0;
                let resident = flags.iter().filter(|&flag| flag & 1 != 0).count();
                if is_known && resident >= count / HUGE_FROM {
                    libc::madvise(address, length, MADV_COLLAPSE);
                }
            }
        }
    }
}

fn copy_resident(pages: std::ops::Range<usize>, page: usize) {
    let mut flags = [0u8; 512];
    for mut next in pages.clone().step_by(flags.len()) {
        let count = flags.len().min(pages.end - next);
        // SAFETY: the kernel writes one byte for each page.
        if unsafe { libc::mincore((next * page) as *mut _, count * page, flags.as_mut_ptr()) } != 0
        {
            return;
        }
        for stretch in flags[..count].chunk_by(|one, other| one & 1 == other & 1) {
            if stretch[0] & 1 != 0 {
                advise(next * page, stretch.len() * page, Advice::LinuxPopulateWrite);
            }
            next += stretch.len();
        }
    }
}

fn advise(address: usize, length: usize, advice: Advice) {
    // SAFETY: this advice changes no page's content. It fails where the rehearsal mapped something new.
    let _ = unsafe { rustix::mm::madvise(address as *mut _, length, advice) };
}

fn readable_pages(line: &str, page: usize) -> Option<(usize, usize)> {
    let (range, rest) = line.split_once(' ')?;
    let (start, end) = range.split_once('-')?;
    let number = |address| usize::from_str_radix(address, 16).ok().map(|address| address / page);
    rest.starts_with('r').then_some((number(start)?, number(end)?))
}
