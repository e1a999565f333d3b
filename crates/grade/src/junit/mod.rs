//! Grading by JUnit: list the course's tests, compile, admit, and a cell for each test class.

mod cells;
mod coverage;
mod fixtures;
mod folders;
pub mod frame;
mod hidden;
mod honesty;
mod invocations;
mod layout;
mod libraries;
mod node;
mod owed;
pub mod plan;
mod reading;
mod reference;
mod settling;
mod setup;
mod shadows;
mod shares;
mod slips;
mod stand_ins;
mod student_tests;
mod submission;
mod suite;
mod test_set;
pub mod tree;

pub use libraries::with_junit;
pub use suite::Suite;
