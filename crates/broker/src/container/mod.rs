//! What the broker does in place of namespaces.
//!
//! Landlock says nothing of a file's details, of its mode and dates, of sockets or of other
//! processes, and by its answers tells what exists. So in a cell without namespaces every call that
//! names a file is done by the broker, within the view, and none that names a process or an
//! address is let through unseen.

mod answer;
pub mod call;
mod details;
pub mod proc;
mod processes;
