//! Cuts a field into more fields, by layouts or by regular expressions.
//!
//! A layout, such as `{user} from {ip}`, only searches for the texts between its fields. That makes
//! it faster than a regular expression with groups.

use regex::bytes::{CaptureLocations, Regex, RegexBuilder};

use super::fields::{Field, Fields, Names, Span, escapes_next};
use super::spec::Texts;
use crate::limits;
use crate::template::Template;

#[derive(Clone)]
pub(super) struct Splitter {
    pub from: Field,
    /// The first that fits is taken.
    ways: Vec<Way>,
    /// The fields that any of them gives.
    pub gives: Vec<Field>,
    /// What the way being tried has found so far.
    found: Found,
}

#[derive(Clone)]
enum Way {
    Layout {
        start: Box<[u8]>,
        parts: Vec<Part>,
    },
    /// With the field for each named group.
    Pattern(Regex, CaptureLocations, Vec<(usize, Field)>),
}

/// A field of a layout, and the text that ends it.
#[derive(Clone)]
struct Part {
    field: Option<Field>,
    end: Box<[u8]>,
    /// Its end is not looked for in so many bytes.
    least: usize,
    /// Whether it runs to the last place where the rest fits, and not to the first of its end.
    is_longest: bool,
    /// Whether its end is a quote that a backslash can escape.
    skips_escaped: bool,
}

type Found = Vec<(Field, Span)>;

impl Splitter {
    /// `None` if there is neither a layout nor a pattern.
    pub fn new(
        from: &str,
        [layouts, patterns]: [&Texts; 2],
        escapes: bool,
        names: &mut Names,
    ) -> Result<Option<Self>, String> {
        let (mut ways, mut gives) = (Vec::new(), Vec::new());
        let mut field = |name: &str| {
            gives.push(names.field(name));
            gives[gives.len() - 1]
        };
        for text in &layouts.0 {
            let way = layout(text, escapes, &mut field);
            ways.push(way.map_err(|reason| format!("in the layout {text:?}, {reason}"))?);
        }
        for text in &patterns.0 {
            let regex = regex(text)?;
            let named = regex.capture_names().enumerate();
            let groups = named.filter_map(|(group, name)| Some((group, field(name?)))).collect();
            ways.push(Way::Pattern(regex.clone(), regex.capture_locations(), groups));
        }
        gives.sort_unstable();
        gives.dedup();
        Ok((!ways.is_empty()).then(|| Self {
            from: names.field(from),
            ways,
            gives,
            found: Found::new(),
        }))
    }

    /// Sets the fields, and says whether any way fitted. `None` if the line lacks the field.
    #[inline]
    pub fn apply(&mut self, line: &[u8], fields: &mut Fields) -> Option<bool> {
        let whole = fields.spans[self.from]?;
        // A layout needs the line's last blanks if they stand before a field that is empty.
        let fits = self.cut(whole, line, fields)
            || whole.with_blanks(line).is_some_and(|padded| self.cut(padded, line, fields));
        if fits {
            self.gives.iter().for_each(|&field| fields.spans[field] = None);
            self.found.iter().for_each(|&(field, span)| fields.spans[field] = Some(span));
        }
        Some(fits)
    }

    /// Whether any way fits `whole`. Its fields are then in `found`.
    #[inline]
    fn cut(&mut self, whole: Span, line: &[u8], fields: &Fields) -> bool {
        let (text, found) = (whole.text(line, &fields.decoded), &mut self.found);
        self.ways.iter_mut().any(|way| {
            found.clear();
            match way {
                Way::Layout { start, parts } => {
                    starts_with(text, start) && fit(parts, text, start.len(), whole, found)
                }
                Way::Pattern(regex, places, groups) => {
                    let fits = regex.captures_read(places, text).is_some();
                    let span = |group| places.get(group).map(|(start, end)| whole.part(start, end));
                    found.extend(groups.iter().filter_map(|&(n, field)| Some((field, span(n)?))));
                    fits
                }
            }
        })
    }
}

pub(super) fn regex(text: &str) -> Result<Regex, String> {
    RegexBuilder::new(text).build().map_err(|error| {
        let report = error.to_string();
        format!(
            "cannot use the pattern {text:?}: {}",
            report.rsplit("error: ").next().unwrap_or(&report)
        )
    })
}

fn layout(text: &str, escapes: bool, field: &mut impl FnMut(&str) -> Field) -> Result<Way, String> {
    let Template { start, parts } = Template::parse(text)?;
    if parts.iter().rev().skip(1).any(|(_, end)| end.is_empty()) {
        return Err("two fields have no text between them".into());
    }
    if parts.iter().filter(|(name, _)| name.ends_with("...")).count() > 1 {
        return Err("only one field can have `...`".into());
    }
    let part = |(name, end): (String, String)| {
        let bare = name.trim_end_matches("...");
        let sized =
            bare.rsplit_once(':').and_then(|(bare, least)| Some((bare, least.parse().ok()?)));
        let (bare, least) = sized.unwrap_or((bare, 0));
        Part {
            field: (!matches!(bare, "" | "_")).then(|| field(bare)),
            least,
            is_longest: name.ends_with("..."),
            skips_escaped: escapes && end.starts_with('"'),
            end: end.into_bytes().into(),
        }
    };
    Ok(Way::Layout {
        start: start.into_bytes().into(),
        parts: parts.into_iter().map(part).collect(),
    })
}

/// Whether the parts fit all of the text from `at` on.
#[inline]
fn fit(mut parts: &[Part], text: &[u8], mut at: usize, whole: Span, found: &mut Found) -> bool {
    while let Some(part) = parts.split_off_first() {
        let rest = &text[at..];
        let ends_at = |&length: &usize| {
            length >= part.least
                && starts_with(&rest[length..], &part.end)
                && !(part.skips_escaped && escapes_next(&rest[..length]))
        };
        let length = if parts.is_empty() {
            rest.len().checked_sub(part.end.len()).filter(ends_at)
        } else if part.is_longest {
            let (ends, known) =
                (memchr::memrchr_iter(part.end[0], rest).filter(ends_at), found.len());
            return ends.take(limits::LAYOUT_TRIES).any(|length| {
                found.truncate(known);
                found.extend(part.field.map(|field| (field, whole.part(at, at + length))));
                fit(parts, text, at + length + part.end.len(), whole, found)
            });
        } else {
            find(part.end[0], rest, part.least, ends_at)
        };
        let Some(length) = length else { return false };
        if let Some(field) = part.field {
            found.push((field, whole.part(at, at + length)));
        }
        at += length + part.end.len();
    }
    at == text.len()
}

/// The first place from `at` on that has the byte and is `wanted`. Fields are short, so that eight
/// bytes at a time is faster than a call of `memchr`.
#[inline(always)]
fn find(byte: u8, text: &[u8], mut at: usize, wanted: impl Fn(&usize) -> bool) -> Option<usize> {
    const ONES: u64 = u64::MAX / 255;
    while let Some(eight) = text.get(at..)?.first_chunk() {
        // The lowest top bit that is set is that of the first byte which is equal.
        let word = u64::from_le_bytes(*eight) ^ (ONES * u64::from(byte));
        let equal = word.wrapping_sub(ONES) & !word & (ONES * 0x80);
        at += equal.trailing_zeros() as usize / 8;
        if equal != 0 {
            if wanted(&at) {
                return Some(at);
            }
            at += 1;
        }
    }
    (at..text.len()).find(|at| text[*at] == byte && wanted(at))
}

/// These texts are a few bytes long, for which a loop is faster than a call of `memcmp`.
#[inline(always)]
pub(super) fn starts_with(text: &[u8], start: &[u8]) -> bool {
    text.len() >= start.len() && text.iter().zip(start).all(|(a, b)| a == b)
}
