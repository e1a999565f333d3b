//! Which tests are run, what each is worth, and who may see it.

use skep_run::Error;
use skep_text::glob;

use crate::manifest::{Entry, Manifest};
use crate::results::Test;

#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Patterns over names. With none, every test is included.
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    /// A test needs one of these tags, if there are any, and none of those that start with `!`.
    pub tags: Vec<String>,
    /// Run tests that are marked `@Disabled` or `@Ignore`.
    pub run_disabled: bool,
}

#[derive(Default)]
pub(crate) struct Scheme {
    pub selection: Selection,
    pub manifest: Manifest,
}

impl Scheme {
    /// Gives a test method or a case what the manifest says of it, and says whether it is to run.
    pub fn apply(&self, test: &mut Test) -> bool {
        let mut is_extra = false;
        for entry in self.entries_for(test) {
            test.visibility = entry.visibility.unwrap_or(test.visibility);
            test.max_score = entry.points.unwrap_or(test.max_score);
            test.title = entry.title.clone().or(test.title.take());
            test.group = entry.group.clone().or(test.group.take());
            test.time_limit = entry.time.or(test.time_limit);
            is_extra = entry.extra_credit.unwrap_or(is_extra);
        }
        if is_extra {
            test.extra_credit = std::mem::take(&mut test.max_score);
        }
        let Selection { include, exclude, tags, .. } = &self.selection;
        let has = |tag: &str| test.tags.iter().any(|own| own == tag);
        let mut wanted = tags.iter().filter(|tag| !tag.starts_with('!')).peekable();
        (include.is_empty() || include.iter().any(|pattern| matches(pattern, test)))
            && !exclude.iter().any(|pattern| matches(pattern, test))
            && (wanted.peek().is_none() || wanted.any(|tag| has(tag)))
            && !tags.iter().filter_map(|tag| tag.strip_prefix('!')).any(has)
    }

    /// The manifest's entries that speak of a test, in their order.
    pub fn entries_for(&self, test: &Test) -> Vec<&Entry> {
        self.manifest.test.iter().filter(|entry| covers(entry, test)).collect()
    }

    /// A misspelt entry would show what it was meant to hide. `all` includes those not selected.
    pub fn check<'t>(&self, all: impl Iterator<Item = &'t Test> + Clone) -> Result<(), Error> {
        let unused = |entry: &&Entry| !all.clone().any(|test| covers(entry, test));
        self.manifest.test.iter().find(unused).map_or(Ok(()), |entry| {
            let named = entry.pattern.as_ref().or(entry.tag.as_ref()).map_or("", |name| name);
            Err(Error::Usage(format!("the manifest's entry {named:?} matches no test")))
        })
    }
}

fn covers(entry: &Entry, test: &Test) -> bool {
    entry.pattern.as_ref().is_none_or(|pattern| matches(pattern, test))
        && entry.tag.as_ref().is_none_or(|tag| test.tags.contains(tag))
}

/// Whether the pattern matches some run of the name's parts: a package, a class, `Class.method`.
fn matches(pattern: &str, test: &Test) -> bool {
    let dotted = |name: &str| {
        let name = name.split('(').next().unwrap_or_default().trim();
        name.replace("::", ".").replace(['#', '$', '/'], ".").trim_matches('.').to_owned()
    };
    let (pattern, name) = (dotted(pattern), dotted(&test.name));
    let fits = |before, after| {
        glob::matches([before, &*pattern, after].concat().as_bytes(), name.as_bytes())
    };
    let ends = |before| ["", ".*", "[*"].into_iter().any(|after| fits(before, after));
    !pattern.is_empty() && (ends("") || ends("*."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_whole_parts_of_a_name() {
        let test = Test::new("a.b.SumTest$Big.adds(int)[2]".into(), String::new());
        for pattern in ["a", "SumTest", "Big#adds", "adds()", "*Test", "a.*.add*", "SumTest$Big"] {
            assert!(matches(pattern, &test), "{pattern}");
        }
        for pattern in ["Sum", "add", "SumTest.adds", "int", ""] {
            assert!(!matches(pattern, &test), "{pattern}");
        }
    }

    #[test]
    fn a_name_of_many_parts_is_matched_at_once() {
        let test = Test::new("a.".repeat(100_000) + "last", String::new());
        assert!(matches("a.last", &test) && !matches("secret*", &test));
    }
}
