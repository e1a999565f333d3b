//! The JDK's `lib/modules`: a perfect hash table of resources, read a few bytes at a time.
//!
//! Opening it reads only its header, since a launch needs just a handful of its classes.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::archive::inflate;
use crate::limits;

const MAGIC: u32 = 0xcafe_dada;
const VERSION_1_0: u32 = 0x0001_0000;
/// From JDK 27. It adds classes for `--enable-preview`, under paths of their own.
const VERSION_1_1: u32 = 0x0001_0001;
/// In version 1.1, the flags of a module that has a package with classes outside a preview.
const HAS_NORMAL_VERSION_AND_RESOURCES: u32 = 0x2 | 0x4;
const COMPRESSED_MAGIC: u32 = 0xcafe_fafa;
const HEADER_BYTES: u64 = 28;
const COMPRESSED_HEADER_BYTES: usize = 29;
const HASH_MULTIPLIER: u32 = 0x0100_0193;

pub struct Image {
    file: File,
    version: u32,
    /// The size of the hash table; every resource has an index below it.
    pub count: u32,
    locations: u64,
    strings: u64,
    resources: u64,
}

/// The attributes of a resource, by their number in the image.
pub struct Location([u64; 8]);

const MODULE: usize = 1;
const PARENT: usize = 2;
const BASE: usize = 3;
const EXTENSION: usize = 4;
const OFFSET: usize = 5;
const COMPRESSED_SIZE: usize = 6;
const SIZE: usize = 7;

impl Image {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let mut header = [0; HEADER_BYTES as usize];
        file.read_exact_at(&mut header, 0)?;
        let [magic, version, _, _, count, locations_size, strings_size] =
            std::array::from_fn(|field| word(&header, 4 * field));
        if magic != MAGIC || !matches!(version, VERSION_1_0 | VERSION_1_1) || count == 0 {
            return Err(io::Error::other("not a module image of a known version"));
        }
        let locations = HEADER_BYTES + 8 * u64::from(count);
        let strings = locations + u64::from(locations_size);
        Ok(Image {
            file,
            version,
            count,
            locations,
            strings,
            resources: strings + u64::from(strings_size),
        })
    }

    /// Finds a resource by its path, such as `/java.base/java/lang/Object.class`.
    pub fn find(&self, path: &[u8]) -> io::Result<Option<(u32, Location)>> {
        let slot = |seed: u32| {
            let step = |hash: u32, &byte: &u8| hash.wrapping_mul(HASH_MULTIPLIER) ^ u32::from(byte);
            (path.iter().fold(seed, step) & 0x7fff_ffff) % self.count
        };
        let index = match self.table(slot(HASH_MULTIPLIER).into())? as i32 {
            0 => return Ok(None),
            direct @ ..0 => !direct as u32,
            seed => slot(seed as u32),
        };
        let location = self.location(index)?;
        Ok((index < self.count && self.path(&location)? == path).then_some((index, location)))
    }

    pub fn location(&self, index: u32) -> io::Result<Location> {
        let offset = self.table(u64::from(self.count) + u64::from(index))?;
        let mut bytes = [0; 64];
        self.file.read_exact_at(&mut bytes, self.locations + u64::from(offset))?;
        let (mut attributes, mut rest) = ([0; 8], &bytes[..]);
        // Attributes come in order of their numbers. The eighth, of version 1.1, is not needed.
        while let [head @ 8..64, tail @ ..] = rest
            && let Some((value, tail)) = tail.split_at_checked(usize::from(head & 7) + 1)
        {
            attributes[usize::from(head >> 3)] =
                value.iter().fold(0, |sum, &byte| sum << 8 | u64::from(byte));
            rest = tail;
        }
        Ok(Location(attributes))
    }

    pub fn path(&self, Location(attributes): &Location) -> io::Result<Vec<u8>> {
        let mut path = Vec::new();
        for (separator, part) in [(b'/', MODULE), (b'/', PARENT), (b'/', BASE), (b'.', EXTENSION)] {
            if attributes[part] != 0 {
                path.push(separator);
                path.extend(self.string(attributes[part])?);
            }
        }
        Ok(path)
    }

    pub fn read(&self, Location(attributes): &Location) -> io::Result<Vec<u8>> {
        let (compressed, size) = (attributes[COMPRESSED_SIZE], attributes[SIZE]);
        if compressed.max(size) > limits::CLASS_BYTES {
            return Err(io::Error::other("a resource is too large"));
        }
        let mut bytes = vec![0; if compressed == 0 { size } else { compressed } as usize];
        self.file.read_exact_at(&mut bytes, self.resources.saturating_add(attributes[OFFSET]))?;
        if compressed == 0 {
            return Ok(bytes);
        }
        let stream =
            bytes.get(COMPRESSED_HEADER_BYTES..).filter(|_| word(&bytes, 0) == COMPRESSED_MAGIC);
        let content = stream.and_then(|stream| inflate(stream, size as usize, true));
        content
            .ok_or_else(|| io::Error::other("the image is compressed by a method other than zip"))
    }

    /// The module that holds the classes of a package, given with dots.
    pub fn module_of(&self, package: &[u8]) -> io::Result<Option<Vec<u8>>> {
        let Some((_, location)) = self.find(&[b"/packages/", package].concat())? else {
            return Ok(None);
        };
        let modules = self.read(&location)?;
        // A module is listed for a package even if it has only packages beneath that one.
        let has_classes = |flags| match self.version {
            VERSION_1_0 => flags == 0,
            _ => flags & HAS_NORMAL_VERSION_AND_RESOURCES == HAS_NORMAL_VERSION_AND_RESOURCES,
        };
        let holder = modules.chunks_exact(8).find(|row| has_classes(word(row, 0)));
        holder.map(|row| self.string(word(row, 4).into())).transpose()
    }

    /// A word of the two tables that follow the header.
    fn table(&self, position: u64) -> io::Result<u32> {
        let mut bytes = [0; 4];
        self.file.read_exact_at(&mut bytes, HEADER_BYTES + 4 * position)?;
        Ok(u32::from_ne_bytes(bytes))
    }

    fn string(&self, offset: u64) -> io::Result<Vec<u8>> {
        let (mut text, mut chunk) = (Vec::new(), [0; 128]);
        loop {
            let position = self.strings.saturating_add(offset).saturating_add(text.len() as u64);
            self.file.read_exact_at(&mut chunk, position)?;
            let end = memchr::memchr(0, &chunk);
            text.extend(&chunk[..end.unwrap_or(chunk.len())]);
            if end.is_some() {
                return Ok(text);
            }
        }
    }
}

/// The image is in the byte order of the machine that it is for.
fn word(bytes: &[u8], at: usize) -> u32 {
    u32::from_ne_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]])
}
