//! A job as batches and the server's clients ask for it, in JSON.
//!
//! A request names nothing on the host. It runs under the options of whoever serves it, whose
//! limits it can lower and never raise.

mod ceiling;
mod json;
mod model;
mod run;

pub use json::{content, from_base64};
pub use model::{Case, Invalid, Kind, Request, Wanted, add_file, tidy_path};
pub use run::{Ran, Tap};
