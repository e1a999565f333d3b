//! `skep run`, `exec`, `warm`, `stop` and `doctor`, through the real binary, kernel and JDKs.

#[path = "../support/mod.rs"]
mod support;

mod apart;
mod compiler;
mod contained;
mod deputies;
mod distributions;
mod faults;
mod grants;
mod java;
mod jdks;
mod kotlin;
mod languages;
mod limits;
mod release;
mod resident;
mod rewind;
mod same;
mod saved;
mod targets;
mod templates;
mod trusted;
mod walls;
