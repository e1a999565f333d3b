//! Compiles a project in any language of the table, once for any number of runs.

mod built;
mod java;
mod kotlin;
mod shell;

pub use built::Built;

use crate::{Control, Error, Options, Project, Runner};

impl Runner {
    /// Sources that do not compile are no error yet: [`Built::job`] gives that.
    pub fn build(
        &self,
        project: &Project,
        options: &Options,
        control: &Control,
    ) -> Result<Built, Error> {
        let language = self.languages().named(&project.language).map_err(Error::Usage)?;
        match &project.entry {
            Some(entry) if !project.files.contains_key(entry) => {
                Err(Error::Usage(format!("the entry {entry:?} is not among the files")))
            }
            _ if language.is_java() => java::build(self, project, options, control),
            _ if language.is_kotlin() => kotlin::build(self, project, options, control),
            _ => shell::build(self, language, project, options, control),
        }
    }
}
