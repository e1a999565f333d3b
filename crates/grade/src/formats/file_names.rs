//! Names for the files that are written for each submission.

use std::collections::HashSet;

use crate::results::Graded;

/// With a number and an extension, this fits in a file's name even at four bytes a character.
const MAX_CHARS: usize = 60;

#[derive(Default)]
pub struct FileNames {
    /// In lower case, since the files may be copied to a system that ignores case.
    taken: HashSet<String>,
}

impl FileNames {
    /// A name that no earlier submission has, and that is safe in a path, a link and a command.
    pub fn next(&mut self, graded: &Graded) -> String {
        let name = match &graded.student {
            Some(student) => format!("{}_{}", student.name, student.id),
            None => graded.path.trim_end_matches('/').rsplit('/').next().unwrap_or_default().into(),
        };
        let is_safe = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_' | '.');
        let name = name.replace(|c| !is_safe(c), "_");
        let name: String = name.trim_start_matches(['.', '-']).chars().take(MAX_CHARS).collect();
        let name = if name.is_empty() { "submission".into() } else { name };
        let numbered = (2..).map(|number| format!("{name}-{number}"));
        let mut candidates = [name.clone()].into_iter().chain(numbered);
        candidates.find(|name| self.taken.insert(name.to_lowercase())).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_name_is_safe_and_new() {
        let mut names = FileNames::default();
        let found = ["a/Ada/", "b/ada", "..", "in/-rf <x>?#.zip"]
            .map(|path| names.next(&Graded::new(path.into(), Vec::new())));
        assert_eq!(found, ["Ada", "ada-2", "submission", "rf__x___.zip"]);
    }
}
