//! Jobs and their results, in SQLite.

mod database;
mod migrate;
mod read;
mod schema;
#[cfg(test)]
mod tests;

pub use database::Store;
