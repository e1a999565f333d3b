//! What the tests of servers and pages share: a raw HTTP client, and real browsers.
//!
//! A suite includes this folder by its path, as `web`. It needs only `serde_json` and `tempfile`.

#![allow(dead_code, unused_imports, unused_macros)]

mod browser;
mod client;
mod process;

pub(crate) use browser::in_each_browser;
pub use browser::{Browser, Engine, key};
pub use client::{Reply, read_head, send};
pub use process::{Server, eventually};
