//! Finds the class to start.

use skep_class::{Jar, Outline};

use super::{Code, Part};
use crate::{Error, Remedy};

impl Code {
    /// The class that the first part's manifest names, if it is a jar that has one.
    pub fn manifest_main_class(&self) -> Option<String> {
        let Some(Part::Jar { bytes, .. }) = self.parts.first() else { return None };
        Jar::new(&bytes[..]).ok()?.manifest().ok()?.main_class()
    }

    /// Whether `java -jar` would run an agent before it loads the main class.
    pub(crate) fn starts_agent(&self) -> bool {
        let Some(Part::Jar { bytes, .. }) = self.parts.first() else { return false };
        let manifest = Jar::new(&bytes[..]).ok().and_then(|jar| jar.manifest().ok());
        manifest.is_some_and(|manifest| manifest.get("Launcher-Agent-Class").is_some())
    }

    /// The one class of the first part that has a main method. Of several, it is the one named
    /// `file_stem` or `Main`; in a lone source file, which has a `file_stem`, else the first.
    pub fn find_main_class(&self, file_stem: Option<&str>) -> Result<String, Error> {
        let named = |path: &[u8], bytes: &[u8]| {
            Outline::of(bytes).filter(|class| {
                format!("{}.class", class.name.replace('.', "/")).as_bytes() == path
            })
        };
        let mut classes: Vec<Outline> = match self.parts.first() {
            Some(Part::Files(files)) => {
                files.iter().filter_map(|(path, bytes)| named(path.as_bytes(), bytes)).collect()
            }
            Some(Part::Jar { name, bytes }) => {
                let jar = Jar::new(&bytes[..])
                    .map_err(|error| Error::Rejected(format!("{name:?}: {error}")))?;
                jar.entries()
                    .filter(|entry| entry.is_class())
                    .filter_map(|entry| named(entry.name(), &entry.read().ok()?))
                    .collect()
            }
            None => Vec::new(),
        };
        classes.retain(|class| class.main.is_some());
        // A classic main method comes before the newer forms, and a top-level class before others.
        let rank = |class: &Outline| {
            let simple = class.name.rsplit('.').next();
            (simple != file_stem, class.main, simple != Some("Main"), class.name.contains('$'))
        };
        classes.sort_by_key(rank);
        match &classes[..] {
            [] => Err(Error::NotFound("found no class with a main method".into())),
            [first, second, ..] if file_stem.is_none() && rank(first) == rank(second) => {
                let names: Vec<_> = classes
                    .iter()
                    .take(10)
                    .map(|class| class.name.escape_debug().to_string())
                    .collect();
                let problem = format!("several classes have a main method: {}", names.join(", "));
                Err(Error::Unmet(problem, Remedy::ChooseMainClass))
            }
            [first, ..] => Ok(first.name.clone()),
        }
    }

    /// Whether some part has a file for this class.
    pub fn has_class(&self, name: &str) -> bool {
        let path = format!("{}.class", name.replace('.', "/"));
        self.parts.iter().any(|part| match part {
            Part::Files(files) => files.iter().any(|(file, _)| *file == path),
            Part::Jar { bytes, .. } => Jar::new(&bytes[..]).is_ok_and(|jar| {
                jar.entries().any(|entry| {
                    entry.versioned().map_or(entry.name(), |(_, name)| name) == path.as_bytes()
                })
            }),
        })
    }
}
