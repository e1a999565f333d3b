//! Times our JSON scanner beside `serde_json`, on files of JSON Lines.
//!
//! A mapping's fields are known only at run time, so `serde_json` is given the least work that would
//! serve: to split the outer object into raw values, none of which is decoded or looked into.

#![allow(dead_code, reason = "only a part of the two included files is timed")]

#[path = "../src/limits.rs"]
mod limits;
#[path = "../src/outline.rs"]
mod outline;

use std::fmt;
use std::hint::black_box;
use std::time::Instant;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

struct CountFields;

impl<'de> Visitor<'de> for CountFields {
    type Value = usize;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<usize, A::Error> {
        let mut count = 0;
        while black_box(map.next_entry::<&str, &RawValue>()?).is_some() {
            count += 1;
        }
        Ok(count)
    }
}

/// The nanoseconds for a line, at best of five, and the fields that were found.
fn time(lines: &[&[u8]], mut fields: impl FnMut(&[u8]) -> usize) -> (f64, usize) {
    let run = |_| {
        let (start, found) = (Instant::now(), lines.iter().map(|line| fields(line)).sum::<usize>());
        (start.elapsed(), found)
    };
    let (least, found) = (0..5).map(run).min().unwrap_or_default();
    (least.as_nanos() as f64 / lines.len() as f64, found)
}

fn main() -> std::io::Result<()> {
    println!("| Log | Bytes a line | Ours, ns | `serde_json`, ns |\n|---|--:|--:|--:|");
    for file in std::env::args().skip(1) {
        let text = std::fs::read(&file)?;
        let lines: Vec<&[u8]> = text.trim_ascii_end().split(|&byte| byte == b'\n').collect();
        let mut outline = outline::Outline::default();
        let (ours, found) = time(&lines, |line| {
            outline.read(line).ok().and_then(|json| json.fields()).map_or(0, Iterator::count)
        });
        let (theirs, expected) = time(&lines, |line| {
            serde_json::Deserializer::from_slice(line).deserialize_map(CountFields).unwrap_or(0)
        });
        assert_eq!(found, expected);
        println!("| {file} | {} | {ours:.0} | {theirs:.0} |", text.len() / lines.len());
    }
    Ok(())
}
