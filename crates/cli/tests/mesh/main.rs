//! `skep node` and `skep protocol`, end to end: real nodes on loopback, with real cells.

#[path = "../support/mod.rs"]
mod support;

mod asking;
mod authority;
mod authors;
mod confinement;
mod facts;
mod fleet;
mod harness;
mod joining;
mod links;
mod reloading;
mod sessions;
mod spreading;
