//! Runs, tests or checks what a request asks for, under the operator's ceiling.

mod ceiling;
mod check;
mod executor;
mod grade;

pub use executor::Executor;
