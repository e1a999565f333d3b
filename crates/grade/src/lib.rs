//! Grades submissions against JUnit tests, or against inputs and their expected outputs.
//!
//! ```no_run
//! use skep_run::Runner;
//! use skep_grade::{Cancel, Grader, Settings, Submission};
//!
//! let test = "class SumTest { @org.junit.jupiter.api.Test void adds() { assert Sum.of(1, 2) == 3; } }";
//! let sum = "class Sum { static int of(int a, int b) { return a + b; } }";
//! let tests = vec![("SumTest.java".into(), test.into())];
//! let grader = Grader::junit(&Runner::new()?, tests, Settings::default())?;
//! let submission = Submission::new("ada", vec![("Sum.java".into(), sum.into())]);
//! assert!(grader.grade(submission, &Cancel::default()).passed());
//! # Ok::<(), skep_run::Error>(())
//! ```

#![forbid(unsafe_code)]

mod archive;
pub mod batch;
mod build;
mod cancel;
mod cases;
mod commands;
mod course;
mod coverage;
mod files;
pub mod formats;
#[cfg(any(feature = "fuzzing", clippy))]
pub mod fuzz;
mod grader;
mod hand_in;
mod junit;
mod manifest;
mod parallel;
mod peers;
mod problem;
pub mod request;
mod results;
mod scheme;
mod settings;
mod source;
mod staff_program;
mod unpack;

pub use cancel::Cancel;
pub use cases::{Case, CaseFolder, Comparison, Content, Judge, KattisFlags, Validator};
pub use coverage::{Counter, Coverage, FileCoverage};
pub use files::{Files, Submission};
pub use grader::{Grader, warm_all};
pub use hand_in::HandIn;
pub use manifest::{MANIFEST, Manifest};
pub use problem::Problem;
pub use results::{Graded, GroupResult, Student, Test, Verdict, Visibility};
pub use scheme::Selection;
pub use settings::{DEFAULT_OUTPUT, DEFAULT_TIME, DEFAULT_TOTAL_TIME, Settings};
pub use unpack::convert_7z;
