//! Java sources as javac's own trees describe them, whether or not they compile.

pub mod edit;
pub mod members;
pub mod outline;
pub mod project;
pub mod unit;
pub mod usage;
