//! A page that draws a run: its rules, events, verdicts, violations and their causes.
//!
//! The page has no script. Choosing a violation is following a link, and styles do the rest.

mod chart;
mod html;
mod page;
mod record;

pub use page::Heading;
pub use record::{RuleCard, Timeline};
