//! `skep run`, `exec`, `warm`, `stop` and `doctor`, through the real binary, kernel and JDKs.

#[path = "../support/mod.rs"]
mod support;

mod apart;
mod contained;
mod deputies;
mod faults;
mod grants;
mod java;
mod languages;
mod limits;
mod saved;
mod targets;
mod templates;
mod walls;
