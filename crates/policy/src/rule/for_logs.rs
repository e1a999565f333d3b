//! A policy's rules for `skep monitor`. Its grants and limits mean nothing there.

use std::path::{Path, PathBuf};

use super::rules::Rules;
use super::tables::{LogTable, Placed, Tables};
use crate::document::Document;
use crate::error::PolicyError;
use crate::files::read_text;

impl Rules {
    /// Also returns the files that were read. No guest can change what a log says, so these rules
    /// may depend on any event and any argument.
    pub fn load_for_logs(file: &Path) -> Result<(Self, Vec<PathBuf>), PolicyError> {
        let absolute = std::path::absolute(file).map_err(|error| PolicyError::new(file, error))?;
        let Document { rule, event, table, log, monitor, .. } =
            Document::parse(&read_text(file)?, file)?;
        let (tables, mut files) = (Tables { rule, event, table, log, monitor }, vec![file.into()]);
        let rules =
            Self::for_logs().resolve(tables, absolute.parent().unwrap_or(&absolute), &mut files);
        Ok((rules.map_err(|message| PolicyError::new(file, message))?, files))
    }

    /// The shipped mappings of these names, with their rules.
    pub fn of_formats(names: &[String]) -> Result<Self, String> {
        let log = |name: &String| {
            Placed::new(LogTable { r#use: Some(name.clone()), ..LogTable::default() })
        };
        let tables = Tables { log: names.iter().map(log).collect(), ..Tables::default() };
        Self::for_logs().resolve(tables, Path::new("/"), &mut Vec::new())
    }

    fn for_logs() -> Self {
        Self { are_for_logs: true, ..Self::default() }
    }
}
