//! The classes of the protocols that come with skep.

use std::collections::BTreeMap;

use skep_class::Jar;

/// The folders of their packages in a jar.
pub const PATHFINDER: &str = "skep/pathfinder/";
pub const ASK: &str = "skep/ask/";

pub fn classes(package: &str) -> BTreeMap<String, Vec<u8>> {
    let files = skep_jvm::shipped_classes().filter(|(path, _)| path.starts_with(package));
    files.map(|(path, bytes)| (path.into(), bytes.into())).collect()
}

/// Whether a template's copies can stand in for a jar's: it has this very Pathfinder, and all of
/// `ask` or nothing of it. A jar that another build of skep has packed may not, and loads its own.
pub fn can_stand_in(jar: &[u8]) -> bool {
    let Ok(jar) = Jar::new(jar) else { return false };
    let count = |package: &str| {
        let is_within = |path: &[u8]| path.starts_with(package.as_bytes());
        jar.entries()
            .filter(|entry| is_within(entry.versioned().map_or(entry.name(), |it| it.1)))
            .count()
    };
    let is_same = |package| {
        let own = classes(package);
        let has = |(path, bytes): (&String, &Vec<u8>)| {
            let entry = jar.get(path).filter(|entry| entry.size() == bytes.len() as u64);
            entry.is_some_and(|entry| entry.read().is_ok_and(|read| read == *bytes))
        };
        count(package) == own.len() && own.iter().all(has)
    };
    is_same(PATHFINDER) && (count(ASK) == 0 || is_same(ASK))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_very_same_classes_stand_in() {
        let stands_in = |change: fn(&mut BTreeMap<String, Vec<u8>>)| {
            let mut files = classes(PATHFINDER);
            change(&mut files);
            can_stand_in(&crate::package::jar(&files).unwrap())
        };
        assert!(stands_in(|files| drop(files.insert("Main.class".into(), Vec::new()))));
        assert!(stands_in(|files| files.extend(classes(ASK))));
        assert!(!stands_in(|files| files.clear()));
        assert!(!stands_in(|files| files.values_mut().next().unwrap()[20] ^= 1));
        assert!(!stands_in(|files| drop(files.insert(format!("{PATHFINDER}A.class"), Vec::new()))));
        assert!(!stands_in(|files| files.extend(classes(ASK).pop_first())));
    }
}
