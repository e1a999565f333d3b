//! The file system as a cell sees it: what is in it, and how it is mounted.

mod compose;
mod id_map;
pub mod loader;
pub mod mount;
mod nodes;
mod resolve;
mod unmounted;

pub use compose::{Base, ResolvedBase};
pub use id_map::{is_private_under_root, lends_owner};
pub use nodes::{Area, CODE, Node, OWN_TMP, TMP, View, WORK};
pub use resolve::is_reserved;
