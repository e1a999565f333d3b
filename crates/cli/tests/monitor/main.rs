//! `skep monitor`, and rules on live guests.

mod calls;
mod encodings;
mod follow;
mod formulas;
mod harness;
mod html;
mod live;
mod mappings;
mod order;
mod policies;
mod shipped;
mod state;
#[path = "../support/mod.rs"]
mod support;
