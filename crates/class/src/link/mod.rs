//! Resolving every reference that code makes (JVMS 5.4.3), and following calls from entry points.

mod entry;
mod graph;
mod inheritance;
mod linker;
mod paths;
mod reference;
mod reflection;
mod resolve;
mod scan;
mod site;

pub use entry::{EntryPoints, Start};
pub use graph::Node;
pub use linker::Linker;
pub use paths::{Nearness, Paths};
pub use reference::{Access, Reference, Via};
pub use scan::is_compilers;
pub use site::Site;
