//! Reads Spring Web Flow definitions, finds their defects, and checks CTL and LTL formulas.
//!
//! ```
//! use skep_flow::{Options, Project, Registry, Specs};
//!
//! let mut registry = Registry::default();
//! registry.add_text("door.xml", r#"<flow>
//!     <view-state id="shut"><transition on="push" to="open"/></view-state>
//!     <end-state id="open"/>
//! </flow>"#)?;
//! let project = Project::new(registry, Options::default())?;
//! let specs = Specs { ctl: vec!["AG state != open".into()], ..Specs::default() };
//! let report = project.check(&specs)?;
//! assert_eq!(report.specs[0].counterexample.as_ref().unwrap()[1].state, "open");
//! # Ok::<(), skep_flow::Error>(())
//! ```

#![forbid(unsafe_code)]

mod check;
mod draw;
mod error;
pub mod formula;
mod graph;
mod handler_loops;
pub mod http;
mod limits;
mod lint;
pub mod model;
mod options;
mod parallel;
mod project;
mod read;
pub mod report;
mod sarif;
mod smv;
mod specs;
mod subjects;

pub use draw::Open;
pub use error::{Error, Printable, Result, SourceLine, markup};
pub use limits::Limits;
pub use options::{Back, Options};
pub use project::{Listed, Project};
pub use read::{Kind, Registry};
pub use specs::Specs;

/// The XML namespace of skep's extension. Its last part is the version of the format.
pub const NAMESPACE: &str = "urn:skep:flow:1";
