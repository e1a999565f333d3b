//! The file system as a cell sees it: what is in it, and how it is mounted.

mod compose;
mod id_map;
pub mod loader;
mod machine;
pub mod mount;
mod nodes;
mod resolve;
mod unmounted;

pub use compose::{Base, ResolvedBase};
pub use id_map::{is_private_under_root, lends_owner};
pub use machine::ENVIRONMENT;
pub use nodes::{Area, CODE, Content, HOME, INPUT_FILE, Node, OWN_TMP, TMP, View, WORK};
pub use resolve::is_reserved;
