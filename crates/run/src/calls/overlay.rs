//! Puts rewritten classes in the place of the originals, in the cell's copy of the code.
//!
//! They stay in their own jar, so its manifest still gives their packages' versions and seals.

use std::collections::{HashMap, HashSet};

use skep_class::rewrite::Rewritten;
use skep_class::{Jar, JarWriter};

use crate::code::MAX_BYTES;
use crate::{Code, Error, Part};

/// The new bytes of each class, by its old ones.
type Classes<'a> = HashMap<&'a [u8], &'a [u8]>;

pub(super) fn overlay(code: &Code, classes: &[Rewritten]) -> Result<Code, Error> {
    let classes: Classes =
        classes.iter().map(|class| (&class.original[..], &class.bytes[..])).collect();
    let mut room = MAX_BYTES;
    let part = |part: &Part| match part {
        Part::Files(files) => {
            let file = |(path, old): &(String, Vec<u8>)| {
                (path.clone(), classes.get(&old[..]).copied().unwrap_or(old).to_vec())
            };
            Ok(Part::Files(files.iter().map(file).collect()))
        }
        Part::Jar { name, bytes } => match repack(bytes, &classes, &mut room, true) {
            Ok(bytes) => Ok(Part::Jar { name: name.clone(), bytes }),
            Err(error) => Err(Error::Rejected(format!("cannot add events to {name:?}: {error}"))),
        },
    };
    Ok(Code { parts: code.parts.iter().map(part).collect::<Result<_, _>>()? })
}

/// `room` is how many more bytes may be unpacked.
fn repack(
    bytes: &[u8],
    classes: &Classes,
    room: &mut u64,
    is_outermost: bool,
) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
    let jar = Jar::new(bytes)?;
    let sizes: HashSet<_> = classes.keys().map(|old| old.len() as u64).collect();
    let may_change = |entry: skep_class::Entry| {
        skep_class::is_bundled_jar(entry.name())
            || entry.is_class() && sizes.contains(&entry.size())
    };
    if !jar.entries().any(may_change) {
        return Ok(bytes.to_vec());
    }
    let mut is_changed = false;
    let mut archive = JarWriter::default();
    // Of several entries with one name, the JDK finds the last.
    let last: HashMap<_, _> = jar.entries().enumerate().map(|(at, it)| (it.name(), at)).collect();
    for (_, entry) in jar.entries().enumerate().filter(|(at, entry)| last[entry.name()] == *at) {
        let name = str::from_utf8(entry.name())?;
        *room = room.checked_sub(entry.size()).ok_or("it is too large once unpacked")?;
        if name.ends_with('/') {
            archive.add(name, &[])?;
        } else if !is_signature(name) {
            let old = entry.read()?;
            let new = match is_outermost && skep_class::is_bundled_jar(entry.name()) {
                true => &repack(&old, classes, room, false)?[..],
                false => {
                    classes.get(&old[..]).filter(|_| entry.is_class()).copied().unwrap_or(&old)
                }
            };
            is_changed |= new != old;
            archive.add(name, new)?;
        }
    }
    Ok(if is_changed { archive.finish()? } else { bytes.to_vec() })
}

/// With its signature files, the JVM would refuse a changed class of a signed jar.
fn is_signature(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let file = name.strip_prefix("META-INF/").filter(|file| !file.contains('/'));
    file.is_some_and(|file| [".SF", ".RSA", ".DSA", ".EC"].iter().any(|end| file.ends_with(end)))
}
