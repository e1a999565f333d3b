//! The engine through its public interface.

mod enforcer;
mod exact;
mod logs;
mod monitor;
mod naive;
mod notation;
mod order;
mod random;
mod saved;
mod support;
mod tables;
