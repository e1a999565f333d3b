//! The formulas that a user asks about.

use crate::formula::{Logic, Stated, split};
use crate::{Result, SourceLine};

/// Formulas as a user wrote them. Each may be written as in an SMV file, after its keyword.
#[derive(Clone, Debug, Default)]
pub struct Specs {
    pub ctl: Vec<String>,
    pub ltl: Vec<String>,
    /// Only runs on which each of these holds infinitely often count.
    pub fair: Vec<String>,
    /// Those that came from files.
    pub stated: Vec<Stated>,
}

impl Specs {
    /// Adds the formulas in the text of a file. One without a keyword takes a line, and is LTL
    /// if its operators are.
    pub fn read(&mut self, name: &str, text: &str) -> Result<()> {
        let place = SourceLine { file: name.into(), line: 1 };
        self.stated.extend(split(text.trim_start_matches('\u{feff}'), None, Some(&place))?);
        Ok(())
    }

    /// Adds a formula that a flow states.
    pub(crate) fn state(&mut self, logic: Logic, text: &str, place: &SourceLine) -> Result<()> {
        self.stated.extend(split_one(text, logic, Some(place))?);
        Ok(())
    }

    /// Every formula: those of CTL, of LTL, of fairness, and then those of files.
    pub fn list(&self) -> Result<Vec<Stated>> {
        let mut all = Vec::new();
        for (logic, texts) in
            [(Logic::Ctl, &self.ctl), (Logic::Ltl, &self.ltl), (Logic::Plain, &self.fair)]
        {
            for text in texts {
                all.extend(split_one(text, logic, None)?);
            }
        }
        all.extend_from_slice(&self.stated);
        Ok(all)
    }
}

/// A text that was given as a formula. If it holds none, the parser will say so.
fn split_one(text: &str, logic: Logic, place: Option<&SourceLine>) -> Result<Vec<Stated>> {
    let mut stated = split(text, Some(logic), place)?;
    if stated.is_empty() {
        stated.push(Stated { section: logic.into(), text: text.to_owned(), place: place.cloned() });
    }
    Ok(stated)
}
