//! Calls untrusted Java as an object, many times, and offers it a few services in return.
//!
//! Start with a [`Builder`]. The guide of the `skep` crate has examples.

mod builder;
mod error;
#[cfg(any(feature = "fuzzing", clippy))]
pub mod fuzz;
pub mod java;
mod plugin;
mod services;
mod supervised;
mod value;
mod wire;

pub use builder::Builder;
pub use error::{Error, Thrown};
pub use plugin::Plugin;
pub use value::{Array, FromValue, Object, Service, Value};
