//! `skep serve` and `skep worker`, as their clients and operators meet them.

mod access;
mod api;
mod fusion;
mod grading;
mod harness;
mod health;
mod judge0;
mod languages;
mod lifecycle;
mod nats;
mod page;
mod proxy;
#[path = "../support/mod.rs"]
mod support;
mod upgrade;
#[path = "../support/web/mod.rs"]
mod web;
