//! Results as people and other programs read them. Every text in them may be a stranger's.
//!
//! A submission with the status `error` has no score in any of them.

mod file_names;
mod format;
mod gradescope;
mod marks;
mod pages;
mod spreadsheets;
mod summary;
mod xml;

pub use format::{Format, Json};
pub use gradescope::{Gradescope, gradescope};
pub use marks::cause;
pub use pages::Feedback;
pub use spreadsheets::{Csv, Layout};
pub use summary::{brief, summary};
pub use xml::JunitXml;
