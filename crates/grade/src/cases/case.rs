//! One case, as a course gives it.

use super::compare::Comparison;
use super::content::Content;

#[derive(Clone, Debug, Default)]
pub struct Case {
    /// Those beneath `secret/` are hidden, as on Kattis, unless the manifest says otherwise.
    pub name: String,
    pub input: Content,
    pub args: Vec<String>,
    /// What the work directory starts with, by path.
    pub files: Vec<(String, Content)>,
    /// Without it, only a validator judges the output.
    pub expected: Option<Content>,
    /// What the work directory must end with, by path.
    pub expected_files: Vec<(String, Content)>,
    /// Without it, the program must exit with 0.
    pub exit_code: Option<u8>,
    /// Takes the place of the judge's own comparison.
    pub comparison: Option<Comparison>,
    /// These follow the validator's own arguments.
    pub validator_args: Vec<String>,
}

impl Case {
    /// Whether anything but a validator could fail a program that ends well.
    pub(super) fn expects_something(&self) -> bool {
        self.expected.is_some() || !self.expected_files.is_empty() || self.exit_code.is_some()
    }

    pub(super) fn contents(&self) -> impl Iterator<Item = &Content> {
        let files = self.files.iter().chain(&self.expected_files).map(|(_, content)| content);
        [&self.input].into_iter().chain(&self.expected).chain(files)
    }
}
